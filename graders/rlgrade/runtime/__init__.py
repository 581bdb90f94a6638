"""Run untrusted code and talk to it. Source text goes in, and only size-capped msgpack comes out.

nbclient does one job: `async_execute_cell` sends the needed statements as one cell and waits.
Starting, timing and ending kernels is ours, and calls and reruns go over a socket pair. ipykernel
supplies only the shell behind `get_ipython()` and `display`, and outputs are discarded. Off Linux,
a kernel is a new Python on loopback, with no confinement.

Unlike in Jupyter, a failed statement does not stop its cell, annotations are not evaluated, and no
event loop runs between statements. tests/runtime/test_like_nbclient.py compares the rest.
"""

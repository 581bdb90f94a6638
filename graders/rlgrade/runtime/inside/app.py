"""The Jupyter kernel that hosts the agent. It answers only `execute_request`.

ipykernel's own server, with its seven sockets and four threads, costs more to start than a light
notebook does to run. Run as a module, this is the plain kernel for systems that cannot fork.
"""

import builtins
import os
import socket
import sys
from pathlib import Path
from typing import Any, NoReturn

import zmq
from ipykernel.zmqshell import ZMQInteractiveShell
from IPython.core.profiledir import ProfileDir
from jupyter_client.session import Session
from traitlets.config import Config

# Confined code cannot import these later.
import rlgrade.runtime.inside.calls
import rlgrade.runtime.inside.course_tests
import rlgrade.runtime.inside.imported
import rlgrade.runtime.inside.luck
import rlgrade.runtime.inside.performing
import rlgrade.runtime.inside.sampling.sampler
import rlgrade.runtime.probes.adapters
import rlgrade.runtime.probes.features
import rlgrade.runtime.probes.model
import rlgrade.runtime.probes.playback
import rlgrade.runtime.probes.rates
import rlgrade.runtime.probes.record
import rlgrade.runtime.probes.staging
import rlgrade.runtime.probes.survey
import rlgrade.runtime.probes.tiles
import rlgrade.runtime.recipes.plan  # noqa: F401
from rlgrade.runtime import old_numpy, seeding
from rlgrade.runtime.inside import (
    experience,
    forwarding,
    libraries,
    old_gymnasium,
    pytorch,
    unattended,
    watching,
)
from rlgrade.runtime.inside.agent import Agent
from rlgrade.runtime.inside.deferred import defer
from rlgrade.runtime.inside.messages import Ready
from rlgrade.runtime.inside.old_gym import modules as old_gym
from rlgrade.runtime.probes import deep


def prepare(folder: Path) -> Session:
    """Do all that starts no thread and opens no socket, so that forked kernels inherit it."""
    _provide_ipython(folder)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)  # or torch makes one that all users share
    for module in (seeding, unattended, experience, pytorch, old_gym, old_gymnasium, old_numpy):
        module.install()
    defer(deep)
    defer(watching)
    defer(forwarding)
    session = Session()
    session.serialize(session.msg("status"))  # fills in the session's lazy defaults
    return session


def _provide_ipython(folder: Path) -> None:
    """Notebooks call `get_ipython` and `display`. Nobody sees the output, so none is rendered."""

    def ignore(*args: object, **kwargs: object) -> None:
        pass

    os.environ["IPYTHONDIR"] = str(folder)
    shell = ZMQInteractiveShell.instance(
        config=Config({"HistoryManager": {"enabled": False}}),
        ipython_dir=str(folder),
        profile_dir=ProfileDir(location=str(folder)),
    )
    vars(shell).update(enable_gui=ignore)
    vars(shell.display_pub).update(publish=ignore, clear_output=ignore)
    assert shell.display_formatter
    shell.display_formatter.active_types = []
    vars(builtins).update(get_ipython=shell.get_ipython)


def serve(session: Session, channel: socket.socket, scratch: Path, sockets: str | None) -> NoReturn:
    """Run the kernel on Unix sockets whose names start with `sockets`, or else on loopback."""
    os.chdir(scratch)
    os.environ.update(dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME"), str(scratch)))
    sys.argv, sys.dont_write_bytecode = [""], True
    session.key, session.pid = os.environ.pop("RLGRADE_KEY").encode(), os.getpid()
    context, poller, agent = zmq.Context(), zmq.Poller(), Agent(channel, scratch)
    shell, iopub = context.socket(zmq.ROUTER), context.socket(zmq.XPUB)
    agent.send(
        Ready({"shell_port": _bind(shell, sockets, 1), "iopub_port": _bind(iopub, sockets, 2)})
    )
    poller.register(channel, zmq.POLLIN)
    poller.register(iopub, zmq.POLLIN)
    while True:
        for source, _ in poller.poll():
            if source is iopub:  # the grader has subscribed, so no status will be lost
                iopub.recv()
                poller.register(shell, zmq.POLLIN)
            elif source is shell:
                _execute(session, shell, iopub, agent)
            else:
                agent.serve()


def _bind(listener: Any, sockets: str | None, port: int) -> int:
    if sockets is None:
        return int(listener.bind_to_random_port("tcp://127.0.0.1"))
    listener.bind(f"ipc://{sockets}-{port}")
    return port


def _execute(session: Session, shell: Any, iopub: Any, agent: Agent) -> None:
    sender, request = session.recv(shell, mode=0)
    assert request
    session.send(iopub, "status", {"execution_state": "busy"}, request)
    agent.run_cell(request["content"]["code"])
    session.send(shell, "execute_reply", {"status": "ok", "execution_count": 0}, request, sender)
    session.send(iopub, "status", {"execution_state": "idle"}, request)


if __name__ == "__main__":
    connection = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    connection.sendall(os.environ["RLGRADE_KEY"].encode())
    prepared = prepare(Path.cwd() / ".ipython")
    libraries.warm(sys.argv[2:])
    serve(prepared, connection, Path.cwd(), None)

"""A fresh process that has imported what kernels need, and forks one on each request.

It never sees a check or a submission. When its grader goes, it ends its kernel and cleans up.
"""

import os
import signal
import socket
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path

import gymnasium
from msgspec import msgpack

from rlgrade.runtime.confinement import remove_scratch
from rlgrade.runtime.confinement.cage import find_cage
from rlgrade.runtime.inside import app as kernel
from rlgrade.runtime.inside.libraries import warm
from rlgrade.runtime.inside.messages import SOCKETS, WARMABLE, Fork, Setup, Standing

ALWAYS_WARM = ("numpy.linalg", "numpy.ma", "numpy.random", "gymnasium.wrappers")


def main(grader: socket.socket, root: Path) -> None:
    setup = msgpack.decode(grader.recv(1 << 20), type=Setup)
    cage, obstacle = None, ""
    if setup.confine:
        try:
            cage = find_cage(root, [Path(path) for path in setup.hidden], trusted=setup.trusted)
        except OSError as error:
            obstacle = str(error)
    session = kernel.prepare(root / "ipython")
    gymnasium.make("FrozenLake-v1").reset()
    warm([*ALWAYS_WARM, *setup.modules])
    grader.send(msgpack.encode(Standing(cage.guards if cage else [], obstacle)))
    data, descriptors, _, _ = socket.recv_fds(grader, 1 << 16, 1)
    while data:
        request = msgpack.decode(data, type=Fork)
        scratch, channel = Path(request.scratch), descriptors[0]
        warm(name for name in WARMABLE if name in request.modules)
        if (pid := os.fork()) == 0:
            try:
                grader.close()
                os.setsid()
                scratch.mkdir(0o700)
                tempfile.tempdir, os.environ["RLGRADE_KEY"] = request.scratch, request.key
                _silence()
                if cage:
                    cage.enter(scratch, request.limits)
                kernel.serve(
                    session, socket.socket(fileno=channel), scratch, str(scratch / SOCKETS)
                )
            except BaseException:
                # An impossible length, after which the grader reads the rest as text.
                os.write(channel, b"\xff" * 4 + traceback.format_exc().encode())
            finally:
                os._exit(1)
        os.close(channel)
        try:
            grader.send(msgpack.encode(pid))
            data, descriptors, _, _ = socket.recv_fds(grader, 1 << 16, 1)
        finally:
            _end(pid)
        remove_scratch(scratch)


def _silence() -> None:
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    os.close(null)


def _end(pid: int) -> None:
    os.kill(pid, signal.SIGKILL)
    with suppress(ProcessLookupError):  # it has not yet made its own group
        os.killpg(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    try:
        with suppress(ConnectionError):
            main(socket.socket(fileno=int(sys.argv[1])), folder)
    finally:
        remove_scratch(folder)
    os._exit(0)

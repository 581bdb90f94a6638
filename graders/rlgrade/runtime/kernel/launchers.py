"""Two ways to start a kernel: forked warm from a template, or plainly where there is no fork."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from msgspec import msgpack

from rlgrade.errors import GraderError
from rlgrade.runtime.confinement import Limits, remove_scratch
from rlgrade.runtime.inside.messages import SOCKETS, WARMABLE, Fork, Setup, Standing

START_SECONDS = 300
INHERITED = ("PYTHONPATH", "LD_LIBRARY_PATH", "SYSTEMROOT", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
LONGEST_TEMP_FOLDER = 60  # a Unix socket's whole path must fit in 107 bytes


@dataclass
class Process:
    pid: int
    channel: socket.socket
    scratch: Path
    connection: dict[str, Any]
    end: Callable[[], None]


class Template:
    """Starts at once and in the background, so that its imports overlap the grader's.

    It has one kernel at a time. Ordering the next ends the last, and the new one then starts while
    the grader is busy with other things.
    """

    def __init__(
        self, confine: bool, hidden: Iterable[Path], trusted: bool, modules: Iterable[str] = ()
    ) -> None:
        roomy = len(os.fsencode(tempfile.gettempdir())) <= LONGEST_TEMP_FOLDER
        self.root = Path(
            tempfile.mkdtemp(prefix="rlgrade-", dir=None if roomy else "/tmp")
        ).resolve()
        self.socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.socket.settimeout(START_SECONDS)
        with theirs:
            self.process = subprocess.Popen(
                [*_python("template"), str(theirs.fileno()), str(self.root)],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                cwd=self.root,
                env=_environment(),
                start_new_session=True,
            )
        self._warm = set(modules)
        setup = Setup(confine, [str(path.resolve()) for path in hidden], trusted, self._warm)
        self.socket.send(msgpack.encode(setup))
        self._ordered: tuple[Fork, socket.socket] | None = None

    @cached_property
    def standing(self) -> Standing:
        """Waits until the template is ready."""
        return msgpack.decode(self._receive(), type=Standing)

    def launch(self, limits: Limits, modules: Iterable[str]) -> Process:
        _ = self.standing  # the first message, which must be read before any other
        self._warm.update(modules)
        if self._ordered:
            request, process = self._collect()
            if (request.limits, request.modules) == (limits, self._warm):
                return process
            process.channel.close()
        self._order(limits)
        return self._collect()[1]

    def _order(self, limits: Limits) -> None:
        scratch = self.root / f"k{secrets.token_hex(4)}"
        request = Fork(str(scratch), secrets.token_hex(), limits, set(self._warm))
        ours, theirs = socket.socketpair()
        self._ordered = request, ours
        with theirs:
            socket.send_fds(self.socket, [msgpack.encode(request)], [theirs.fileno()])

    def _collect(self) -> tuple[Fork, Process]:
        assert self._ordered
        pid = msgpack.decode(self._receive(), type=int)
        (request, channel), self._ordered = self._ordered, None
        scratch, end = Path(request.scratch), partial(self._order, request.limits)
        connection = {"transport": "ipc", "ip": str(scratch / SOCKETS), "key": request.key}
        return request, Process(pid, channel, scratch, connection, end)

    def _receive(self) -> bytes:
        if data := self.socket.recv(1 << 16):
            return data
        raise GraderError("The process that starts kernels has died.")

    def close(self) -> None:
        if self._ordered:
            self._ordered[1].close()
        self.socket.close()
        self.process.wait()
        if self.root.exists():
            remove_scratch(self.root)


class PlainLauncher:
    standing = Standing([], "confinement needs Linux")

    def __init__(self, modules: Iterable[str] = ()) -> None:
        self._warm = set(modules)

    def launch(self, limits: Limits, modules: Iterable[str]) -> Process:
        scratch, key = Path(tempfile.mkdtemp(prefix="rlgrade-")).resolve(), secrets.token_hex()
        with socket.create_server(("127.0.0.1", 0)) as server:
            process = subprocess.Popen(
                [*_python("app"), str(server.getsockname()[1]), *self._warm],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=scratch,
                env=_environment() | {"RLGRADE_KEY": key},
            )
            server.settimeout(1)
            channel = None
            while channel is None and process.poll() is None:
                with suppress(TimeoutError):
                    channel = server.accept()[0]

        def end() -> None:
            import psutil

            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
            process.kill()
            process.wait()
            remove_scratch(scratch)

        if channel is None or channel.recv(len(key), socket.MSG_WAITALL) != key.encode():
            end()
            raise GraderError("The kernel did not start.")
        channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        connection = {"transport": "tcp", "ip": "127.0.0.1", "key": key}
        return Process(process.pid, channel, scratch, connection, end)

    def close(self) -> None:
        pass


Launcher = Template | PlainLauncher


def make_launcher(
    *,
    confine: bool,
    hidden: Iterable[Path] = (),
    trusted: bool = False,
    modules: Iterable[str] = (),
) -> Launcher:
    """Those of `modules` that can be warmed are ready in every kernel."""
    warm = [name for name in modules if name in WARMABLE]
    if sys.platform == "linux":
        return Template(confine, hidden, trusted, warm)
    return PlainLauncher(warm)


def _python(module: str) -> list[str]:
    return [sys.executable, "-P", "-m", f"rlgrade.runtime.inside.{module}"]


def _environment() -> dict[str, str]:
    """Return only what Python needs, so that no secret of the instructor's reaches a kernel."""
    import site

    from platformdirs import user_cache_path

    return {
        **{name: os.environ[name] for name in INHERITED if name in os.environ},
        **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
        "CUDA_VISIBLE_DEVICES": "-1",
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "MPLBACKEND": "agg",
        "MPLCONFIGDIR": str(user_cache_path("rlgrade") / "matplotlib"),
        "PATH": os.defpath,
        "USER": "student",
        "RLGRADE_GRADING": "1",
    }

"""Run programs and evaluate expressions for the grader."""

import builtins
import errno
import os
import signal
import socket
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from msgspec import json, msgpack

from rlgrade.runtime import seeding
from rlgrade.runtime.inside import experience, pytorch, values
from rlgrade.runtime.inside.absent import InertFinder
from rlgrade.runtime.inside.messages import (
    HEADER,
    MAX_REPLY_BYTES,
    Evaluate,
    Evaluated,
    Fault,
    Files,
    Loaded,
    Program,
    Relayed,
    Reply,
    Request,
    Started,
    Trace,
    framed,
)
from rlgrade.runtime.inside.old_gym import core as old_gym
from rlgrade.runtime.inside.scope import GRADER_CODE, HelperFinder, Scope

MAX_NAMES = 2000  # reported for one statement
_requests = msgpack.Decoder(Request)
_cells = json.Decoder(Program)


class OutOfTime(BaseException):
    """Not an Exception, so that `except Exception` lets it through."""


class Agent:
    running: ClassVar["Agent"]  # a kernel has one

    def __init__(self, channel: socket.socket, folder: Path) -> None:
        self.channel, self.requests = channel, channel.makefile("rb")
        Agent.running = self
        self.folder = f"{folder}{os.sep}"
        self.scopes: dict[int, Scope] = {}
        self.scope = Scope()
        self.places: set[str] = set()
        self.on_relay: Callable[[bytes], Relayed] | None = None  # in the solution's kernel
        finder = HelperFinder(self._is_own, lambda module: self.scope.run_helper(module))
        inert = InertFinder(lambda place: place in self.places or self._is_own(place))
        sys.meta_path[:0] = [finder, inert]
        sys.path.insert(0, str(folder))
        vars(builtins)["__file__"] = str(folder / "submission.py")  # a script may look beside it

    def send(self, reply: Reply) -> None:
        self.channel.sendall(framed(reply))

    def run_cell(self, cell: str) -> None:
        self._run(_cells.decode(cell))

    def _run(self, program: Program) -> None:
        scope = self.scopes[program.scope] = Scope()
        old_gym.release = program.gym_release
        try:
            edits = program.overrides
            scope.edit({e.name: eval(e.expression, scope.namespace(e.setup)) for e in edits})
        except Exception as error:
            self.send(Loaded({}, {}, problem=self.fault(error).text))
            return
        self._enter(program.scope)
        loaded = Loaded({}, {})
        seeding.forget_own_seeds()
        pytorch.record_gradients()
        for step in program.steps:
            self.send(Started(step.index))
            if program.lockstep:
                self._request()
            self.places.add(step.place)
            if step.taken_from is not None:
                scope.take(step.index, self.scopes[step.taken_from])
                continue
            seeding.reseed(program.seed + step.index, keep_own=True)
            _quieten()
            pytorch.expect(step.source)
            started = time.process_time()
            with experience.counted(program.counted) as counts:
                try:
                    with scope.noting(step.index), _time_limit(step.seconds):
                        scope.run(step.source, step.place, step.line)
                except BaseException as error:
                    loaded.faults[step.index] = self.fault(error)
            names = [str(name)[:100] for name in islice(scope.bound[step.index], MAX_NAMES)]
            loaded.traces[step.index] = Trace(time.process_time() - started, names, *counts)
        experience.count_draws(False)
        self.send(loaded)

    def serve(self) -> None:
        """Answer the request that waits on the channel."""
        request = self._request()
        if isinstance(request, Program):
            self._run(request)
        elif isinstance(request, Files):
            self.send(Evaluated(values.encode([]), self._write(request.contents)))
        elif isinstance(request, Evaluate):
            self.send(self._evaluate(request))
        elif isinstance(request, Relayed) and self.on_relay:
            self.send(self.on_relay(request.data))

    def exchange(self, message: Relayed) -> bytes:
        self.send(message)
        reply = self._request()
        assert isinstance(reply, Relayed)
        return reply.data

    def _write(self, files: dict[str, bytes]) -> Fault | None:
        for name, data in files.items():
            if name.endswith(".py"):
                pytorch.expect(data.decode(errors="replace"))
            try:
                path = Path(self.folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            except (OSError, ValueError) as error:  # a bad name fails later, where it is used
                if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EIO):
                    return self.fault(error)
        return None

    def _request(self) -> Request:
        if not (header := self.requests.read(HEADER.size)):
            os._exit(0)  # the grader has gone
        request: Request = _requests.decode(self.requests.read(*HEADER.unpack(header)))
        return request

    def _evaluate(self, request: Evaluate) -> Evaluated:
        encoded: list[bytes] = []
        size, fault = 0, None
        uses_networks = "rlgrade.runtime.probes.deep" in request.setup
        try:
            with _time_limit(request.seconds), pytorch.single_precision(uses_networks):
                namespace = self._enter(request.scope).namespace(request.setup)
                if any("torch." in expression for expression in request.expressions):
                    namespace.setdefault("torch", import_module("torch"))
                pytorch.record_gradients()
                if request.seed is not None:
                    seeding.reseed(request.seed)
                _quieten()
                for expression in request.expressions:
                    data = values.encode(eval(compile(expression, GRADER_CODE, "eval"), namespace))
                    if (size := size + len(data)) > MAX_REPLY_BYTES - 100_000:
                        raise ValueError("the result is far larger than any right answer")
                    encoded.append(data)
        except BaseException as error:
            fault = self.fault(error)
        return Evaluated(values.joined(encoded), fault)

    def _enter(self, number: int) -> Scope:
        scope = self.scopes[number]
        if scope is not self.scope:
            scope.activate(self.scope)
            self.scope = scope
        return scope

    def fault(self, error: BaseException) -> Fault:
        frames = [
            # A time limit may strike at a jump, which has no line.
            (name.removeprefix(self.folder)[:200], line or frame.f_code.co_firstlineno)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if (name := frame.f_code.co_filename) in self.places or self._is_own(name)
        ]
        code: Literal["exception", "timeout", "crash"] = "exception"
        if isinstance(error, OutOfTime):
            code = "timeout"
        elif isinstance(error, SystemExit | MemoryError):
            code = "crash"
        text = ""
        with suppress(Exception):
            text = str(error).replace(self.folder, "")[:500].encode(errors="replace").decode()
        return Fault(code, type(error).__name__[:100], text, list(dict.fromkeys(frames))[-6:])

    def _is_own(self, path: str) -> bool:
        return path.startswith(self.folder)


def _quieten() -> None:
    """The notebook may have turned warnings into errors."""
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Interrupt slow code where it stands. The grader enforces the same limit from outside."""
    if sys.platform == "win32" or not seconds:
        yield
        return

    def interrupt(*_: object) -> None:
        raise OutOfTime

    signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)

"""One running kernel. nbclient runs its cells; calls go over a socket; a deadline covers both."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import msgspec
import zmq.asyncio
from jupyter_client.asynchronous.client import AsyncKernelClient
from nbclient import NotebookClient
from nbformat import NotebookNode

from rlgrade import progress
from rlgrade.errors import GraderError
from rlgrade.runtime.confinement import Limits, overuse
from rlgrade.runtime.inside import values
from rlgrade.runtime.inside.messages import (
    HEADER,
    MAX_REPLY_BYTES,
    Evaluate,
    Evaluated,
    Fault,
    Files,
    Loaded,
    Proceed,
    Program,
    Ready,
    Relayed,
    Reply,
    Request,
    Started,
    Step,
    framed,
)
from rlgrade.runtime.kernel.clock import TICK, Clock
from rlgrade.runtime.kernel.launchers import START_SECONDS, Launcher

GRACE = 1.0  # for the kernel to interrupt itself, which shows where the code stood
NOTICED = 3  # seconds, after which a statement is named while it runs
FORWARDING, FORWARDING_A_BYTE = 1e-3, 3e-7  # seconds that a stub may take, which are not charged
NONSENSE = "it interfered with the grader's connection"

R = TypeVar("R", Ready, Evaluated, Relayed)
_replies = msgspec.msgpack.Decoder(Reply)
_silent = logging.Logger("nbclient", logging.CRITICAL)


class Lost(Exception):
    """Student code has hung or wrecked the kernel, which must be closed."""

    def __init__(self, reason: str, *, timeout: bool = False) -> None:
        self.fault = Fault("timeout" if timeout else "crash", "", reason)
        self.index: int | None = None  # the statement that was running


class _Client(NotebookClient):
    """Keeps no output: verdicts never rest on it, and there may be any amount."""

    def process_message(self, msg: dict[str, Any], cell: NotebookNode, cell_index: int) -> None:
        if msg["msg_type"] == "status":
            super().process_message(msg, cell, cell_index)


class Kernel:
    def __init__(self, launcher: Launcher, limits: Limits, modules: Iterable[str]) -> None:
        self.limits = limits
        self.process = launcher.launch(limits, modules)
        self.buffer = bytearray()
        self.relay: Callable[[Relayed], Relayed] | None = None  # answers its stand-ins
        self.loop = asyncio.SelectorEventLoop()
        self.loop.set_exception_handler(lambda loop, context: None)
        self.context = zmq.asyncio.Context()
        try:
            self.clock = Clock(self.process.pid)
            self.client = self._connect(self._await(Ready, START_SECONDS))
        except BaseException as error:
            self.close()
            if isinstance(error, Lost):
                detail = self.buffer[HEADER.size :].decode(errors="replace") or error.fault.text
                raise GraderError(f"The kernel did not start: {detail}") from error
            raise

    def _connect(self, ready: Ready) -> _Client:
        self.context.setsockopt(zmq.MAXMSGSIZE, MAX_REPLY_BYTES * 16)
        self.context.setsockopt(zmq.RCVHWM, 8)
        self.context.setsockopt(zmq.RECONNECT_IVL, -1)  # the student may swap the socket's file
        connection = AsyncKernelClient(context=self.context)
        connection.load_connection_info(self.process.connection | ready.ports)  # type: ignore[arg-type]
        connection.start_channels(stdin=False, hb=False, control=False)
        client = _Client(
            NotebookNode(cells=[None]),
            allow_errors=True,
            record_timing=False,
            iopub_timeout=START_SECONDS,
            log=_silent,
        )
        client.kc = connection
        return client

    def load(self, program: Program, statement_seconds: float, seconds: float) -> Loaded:
        """Run the statements, each of which may fail alone.

        The notebook as written goes through nbclient, as one cell. Its many reruns with edited
        names take the socket, which is cheaper.
        """
        cell = None if program.overrides or program.lockstep else self._execute(program)
        if cell is None:
            self._send(program, statement_seconds)
        upcoming = (step.index for step in program.steps)
        interruptible = {step.index for step in program.steps if step.seconds}
        running: int | None = None
        loaded: Loaded | None = None
        start = since = self.clock.resume()
        steps = {step.index: step for step in program.steps}
        try:
            while True:
                earlier = running
                if cell and not cell.done():
                    self.loop.run_until_complete(asyncio.wait([cell], timeout=TICK))
                    self._receive(0)
                else:
                    self._receive(TICK)
                while reply := self._next():
                    if program.lockstep:
                        self._refuse_overuse()
                    if isinstance(reply, Started) and reply.index == next(upcoming, None):
                        running = reply.index
                        if program.lockstep:
                            self._send(Proceed(), statement_seconds)
                    elif isinstance(reply, Loaded) and loaded is None:
                        loaded = reply
                    else:
                        raise Lost(NONSENSE)
                if cell and cell.done() and (cell.cancelled() or cell.exception()):
                    raise Lost(NONSENSE)
                if loaded and loaded.problem:
                    raise Lost(loaded.problem)
                if loaded and (cell is None or cell.done()):
                    return loaded
                since = since if running == earlier else self.clock.seconds
                taken = int(self.clock.seconds - since)
                if running is not None and taken >= NOTICED:
                    progress.say(_still_running(steps[running], taken, statement_seconds))
                grace = GRACE if running in interruptible else 0.0
                self._police(since, min(statement_seconds, start + seconds - since), grace)
        except Lost as lost:
            lost.index = running
            raise

    def _execute(self, program: Program) -> asyncio.Task[NotebookNode]:
        source = msgspec.json.encode(program).decode()
        cell = NotebookNode(cell_type="code", source=source, metadata={}, outputs=[])
        return self.loop.create_task(self.client.async_execute_cell(cell, 0, store_history=False))

    def write_files(self, contents: dict[str, bytes]) -> None:
        try:
            self._send(Files(contents), START_SECONDS)
            fault = self._await(Evaluated, START_SECONDS).fault
        except Lost as lost:
            fault = lost.fault
        if fault:
            raise GraderError(f"The submitted files do not fit a kernel: {fault.text}")

    def evaluate(self, request: Evaluate) -> tuple[list[Any], Fault | None]:
        self._send(request, request.seconds)
        reply = self._await(Evaluated, request.seconds, GRACE)
        try:
            results = values.decode(reply.values)
        except ValueError:
            raise Lost(NONSENSE) from None
        counts = range(len(request.expressions)) if reply.fault else [len(request.expressions)]
        if type(results) is not list or len(results) not in counts:
            raise Lost(NONSENSE)
        return results, reply.fault

    def exchange(self, message: Relayed, seconds: float) -> Relayed:
        self._send(message, seconds)
        return self._await(Relayed, seconds)

    def _send(self, request: Request, seconds: float) -> None:
        unsent, start = memoryview(framed(request)), self.clock.resume()
        self._wait_at_most(TICK)
        while unsent:
            try:
                unsent = unsent[self.process.channel.send(unsent) :]
            except TimeoutError:
                self._police(start, seconds)
            except OSError:
                raise Lost("it ended the kernel") from None

    def _await(self, kind: type[R], seconds: float, grace: float = 0.0) -> R:
        start = self.clock.resume()
        while (reply := self._next()) is None:
            self._police(start, seconds, grace)
            self._receive(TICK)
        if not isinstance(reply, kind):
            raise Lost(NONSENSE)
        return reply

    def _receive(self, seconds: float) -> None:
        self._wait_at_most(seconds)
        try:
            data = self.process.channel.recv(1 << 16)
        except (TimeoutError, BlockingIOError):
            return
        except OSError:
            data = b""
        if not data:
            raise Lost("it ended the kernel")
        self.buffer += data

    def _wait_at_most(self, seconds: float) -> None:
        if self.process.channel.gettimeout() != seconds:  # setting it is a system call
            self.process.channel.settimeout(seconds)

    def _next(self) -> Reply | None:
        if len(self.buffer) < HEADER.size:
            return None
        end = HEADER.size + HEADER.unpack_from(self.buffer)[0]
        if end > MAX_REPLY_BYTES:
            raise Lost(NONSENSE)
        if len(self.buffer) < end:
            return None
        body, self.buffer = self.buffer[HEADER.size : end], self.buffer[end:]
        try:
            reply: Reply = _replies.decode(body)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise Lost(NONSENSE) from None
        if isinstance(reply, Relayed) and self.relay:
            self.clock.excused += FORWARDING + len(body) * FORWARDING_A_BYTE
            self._send(self.relay(reply), START_SECONDS)
            return None
        return reply

    def _police(self, start: float, seconds: float, grace: float = 0.0) -> None:
        if self.clock.tick():
            self._refuse_overuse()
            if self.clock.seconds - start > seconds + grace:
                raise Lost(f"it did not finish within {seconds:.3g} seconds", timeout=True)

    def _refuse_overuse(self) -> None:
        if reason := overuse(self.process.pid, self.process.scratch, self.limits):
            raise Lost(reason)

    def close(self) -> None:
        try:
            self.process.end()
        finally:
            self.process.channel.close()
            tasks = asyncio.all_tasks(self.loop)
            for task in tasks:
                task.cancel()
            if tasks:
                self.loop.run_until_complete(asyncio.wait(tasks))
            self.context.destroy(linger=0)
            self.loop.close()


def _still_running(step: Step, seconds: int, limit: float) -> str:
    return (
        f"Still running {step.place}, line {step.line}: {seconds} s of the {limit:.0f} allowed."
        " If it should be quicker, stop this and look there for a loop that never ends."
    )

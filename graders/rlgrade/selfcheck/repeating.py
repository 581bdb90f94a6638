"""`rlgrade.repeat`: run a finding's code on a copy of the notebook, and not for long."""

import ast
import builtins
import ctypes
import io
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import ExitStack, redirect_stdout
from importlib import import_module
from types import FrameType
from typing import Any

import numpy as np

from rlgrade.notebook.selection.needs import Depth
from rlgrade.runtime import seeding
from rlgrade.runtime.inside.scope import Scope, compiled
from rlgrade.runtime.probes import narrated
from rlgrade.runtime.probes.env import Stop
from rlgrade.runtime.probes.record import step
from rlgrade.selfcheck import editing

SECONDS = 4.0  # for the code itself
SETUP_SECONDS = 10.0  # for the notebook's statements that it needs
IMPORT_SECONDS = 60.0  # on top of those. PyTorch imports a great deal for its first optimiser
MAX_PRINTED = 5000  # characters
PLACE = "<the pasted code>"


class OutOfTime(BaseException):
    """Not an `Exception`, which the student's loop might catch."""


def repeat(caller: FrameType, code: str, names: Iterable[str]) -> object:
    """Return the value of the code's last line, or print where it stopped."""
    if editing.is_rerunning():
        return None
    run, printed = _Repetition(editing.Original(caller), code, names), _Capped()
    with redirect_stdout(printed):
        is_stuck = _on_its_own_thread(run.run, lambda: run.deadline)
    print(printed.getvalue(), end="")
    if is_stuck:
        print("Your code does not stop. Restart the kernel to end it.")
    elif run.error:
        print(_told(run.error, run.original))
    return run.value


class _Names(dict[str, Any]):
    """The code's own names, and behind them those of the notebook's copy."""

    def __missing__(self, name: str) -> Any:
        return vars(builtins)[name] if name in vars(builtins) else vars(self.get("nb", self))[name]


class _Repetition:
    def __init__(self, original: editing.Original, code: str, names: Iterable[str]) -> None:
        self.original, self.tree = original, ast.parse(code, PLACE)
        nodes = list(ast.walk(self.tree))
        self.space = _Names(np=np, given=self.given, test_world=narrated.Narrated, test_step=step)
        self.space["__name__"] = "__main__"
        self.used = {node.id for node in nodes if isinstance(node, ast.Name)}
        own = {node.arg for node in nodes if isinstance(node, ast.arg)} | {"nb", "torch"}
        own |= {getattr(node, "asname", None) or getattr(node, "name", "") for node in nodes}
        own |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        self.graded = list(names)
        self.wanted = {*self.graded, *self.used - own - self.space.keys() - vars(builtins).keys()}
        attributes = (node for node in nodes if isinstance(node, ast.Attribute))
        self.wanted |= {node.attr for node in attributes if ast.unparse(node.value) == "nb"}
        self.deadline = time.monotonic() + SETUP_SECONDS
        self.stack = ExitStack()
        self.value: object = None
        self.error: BaseException | None = None

    def given(self, **values: Any) -> None:
        """Make the copy, as if the lines that set these names were edited."""
        self.deadline = time.monotonic() + SETUP_SECONDS
        scope = Scope()
        scope.edit(values)
        self.space["nb"] = scope.module
        self.stack.enter_context(self.original.copied(scope, self.wanted, Depth.LEAN, self.graded))
        self.deadline = time.monotonic() + SECONDS

    def run(self) -> None:
        try:
            with self.stack:
                if "torch" in self.used:
                    self.space["torch"] = import_module("torch")
                if torch := sys.modules.get("torch"):  # on a busy machine, threads slow it greatly
                    self.stack.callback(torch.set_num_threads, torch.get_num_threads())
                    torch.set_num_threads(1)
                self.stack.enter_context(seeding.borrowed())
                self.stack.callback(narrated.close_all)
                if "given" not in self.used:
                    self.given()
                self.value = self._evaluated()
        except BaseException as error:
            self.error = error

    def _evaluated(self) -> object:
        body = self.tree.body
        last = body[-1].value if body and isinstance(body[-1], ast.Expr) else None
        del body[len(body) - bool(last) :]
        exec(compiled(ast.unparse(self.tree), PLACE, 1), self.space)
        return last and eval(compile(ast.Expression(last), PLACE, "eval"), self.space)


def _on_its_own_thread(work: Callable[[], None], deadline: Callable[[], float]) -> bool:
    """Return whether it could not be stopped. From there, a test world sees none of our callers."""
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    importing = 0.0
    try:
        while thread.is_alive() and (now := time.monotonic()) < deadline() + importing:
            thread.join(0.05)
            if importing < IMPORT_SECONDS and _is_importing(thread):
                importing += time.monotonic() - now
    finally:  # also when the student interrupts the cell
        for _ in range(8):
            if thread.is_alive():
                stop = ctypes.c_ulong(thread.ident or 0), ctypes.py_object(OutOfTime)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(*stop)
                thread.join(0.25)
    return thread.is_alive()


def _is_importing(thread: threading.Thread) -> bool:
    """A library that is stopped half way stays broken until the kernel is restarted."""
    top = sys._current_frames().get(thread.ident or 0)
    frames = traceback.walk_stack(top) if top else ()
    return any(frame.f_code.co_filename.startswith("<frozen importlib") for frame, _ in frames)


def _told(error: BaseException, original: editing.Original) -> str:
    if isinstance(error, Stop):
        said = "The test world stopped your code, which went on for more steps than it should."
    elif isinstance(error, OutOfTime):
        said = "Your code had not finished after several seconds, so it was stopped."
    else:
        said = f"Your code raised {type(error).__name__}: {error}"[:1000]
    frames = traceback.extract_tb(error.__traceback__)
    lines = [original.line(frame.filename, frame.lineno or 0) for frame in frames]
    where = [f"  > {line}" for line in dict.fromkeys(lines) if line][-3:]
    return "\n".join([said, *(["It was at:", *where] if where else [])])


class _Capped(io.StringIO):
    """An endless loop may print without end."""

    def write(self, text: str) -> int:
        if self.tell() < MAX_PRINTED:
            super().write(text[:MAX_PRINTED])
            if self.tell() >= MAX_PRINTED:
                super().write("\n(The rest of what was printed is left out.)\n")
        return len(text)

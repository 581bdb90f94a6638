"""One submission's time in kernels: which statements run, and starting again after a loss."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from msgspec import Struct

from rlgrade.confinement import Limits
from rlgrade.errors import GraderError
from rlgrade.inside.messages import WARMABLE, Evaluate, Fault, Override, Program, Step
from rlgrade.kernel.kernel import Kernel, Lost
from rlgrade.kernel.launchers import Launcher
from rlgrade.selection.notebook import Notebook

MAX_LEFT_OUT = 20  # statements that may hang or end the kernel, before a scope is given up
RERUN_DISCOUNT = 5  # the grader chose to run edited statements again, so they count for less
NEVER_ASKED_FOR = (Override("", ""),)


class Budget(Struct, frozen=True):
    call_seconds: float
    statement_seconds: float
    submission_seconds: float
    limits: Limits


@dataclass
class Scope:
    """A namespace in the current kernel."""

    number: int
    statements: set[int]
    overrides: tuple[Override, ...]
    faults: dict[int, Fault] = field(default_factory=dict)
    env_steps: dict[int, int] = field(default_factory=dict)


class Session:
    def __init__(self, launcher: Launcher, notebook: Notebook, seed: int, budget: Budget) -> None:
        self.launcher, self.notebook, self.seed, self.budget = launcher, notebook, seed, budget
        self.faults: dict[int, Fault] = {}  # of statements in the notebook as it was written
        self.hiding = False  # a hidden check is running
        self.knows_secrets = False  # this kernel has seen a hidden check's inputs, and could tell
        self._kernel: Kernel | None = None
        self._stand_ins: tuple[Override, ...] = ()
        self._scopes: list[Scope] = []
        self._numbers = count()
        self._left_out: dict[tuple[Override, ...], dict[int, Fault]] = {}
        self._spent = 0.0
        self._libraries: list[str] = []

    def expect(self, statements: Iterable[int]) -> None:
        """Say what may run, so that kernels start with the heavy libraries that it imports."""
        words = self.notebook.words(statements)
        words |= {"matplotlib", "pyplot"} if words & {"pylab", "seaborn"} else set()
        self._libraries = [name for name in WARMABLE if words.issuperset(name.split("."))]

    @property
    def has_stand_ins(self) -> bool:
        return bool(self._stand_ins)

    def use_stand_ins(self, stand_ins: tuple[Override, ...]) -> None:
        """A kernel that has seen a stand-in is never used for anything else."""
        if stand_ins != self._stand_ins:
            self.close()
            self._stand_ins = stand_ins

    def scope(
        self, names: Iterable[str], overrides: tuple[Override, ...] = (), also: Iterable[int] = ()
    ) -> Scope:
        """Return a namespace in which `names` are as the whole notebook would leave them."""
        taken = {override.name for override in overrides}
        overrides += tuple(item for item in self._stand_ins if item.name not in taken)
        # A stand-in may read given names that the answer it replaces never mentions.
        read = re.findall(r"\bnb\.(\w+)", "\n".join(item.setup for item in self._stand_ins))
        names = {*names, *read}
        needed = self.notebook.needs(names).statements
        for scope in self._scopes:
            if scope.overrides == overrides and scope.statements >= needed and not also:
                return scope
        before = self._seconds_left()
        scope = self._load(needed | set(also), overrides)
        if taken:
            self._spent -= (before - self._seconds_left()) * (1 - 1 / RERUN_DISCOUNT)
        self._scopes.append(scope)
        if not overrides:
            for index, fault in scope.faults.items():
                safe = Fault(fault.code, "", "it failed") if self.knows_secrets else fault
                self.faults.setdefault(index, safe)
        self.notebook.mark_failed(scope.faults)
        if self.notebook.needs(names).statements <= scope.statements:
            return scope
        return self.scope(names, overrides, scope.statements)

    def private_scope(self, statements: set[int], *, one_stream: bool = False) -> Scope:
        """Return a fresh namespace of just these statements, which nothing else will use."""
        scope = self._load(set(statements), self._stand_ins, one_stream)
        self._scopes.append(Scope(scope.number, set(), NEVER_ASKED_FOR))
        if not self._stand_ins:
            self.faults |= scope.faults
        return scope

    def _load(
        self, statements: set[int], overrides: tuple[Override, ...], one_stream: bool = False
    ) -> Scope:
        scope = Scope(next(self._numbers), statements, overrides)
        left_out = self._left_out.setdefault(overrides, {})
        lockstep = False
        while True:
            # Only a stand-in can cure a statement: other edits need not wait for it again.
            lost = self._left_out.get(self._stand_ins, {}) | left_out
            steps = [
                Step(index, statement.place, statement.line, statement.source)
                for index, statement in enumerate(self.notebook.statements)
                if index in statements and index not in lost
            ]
            if len(left_out) > MAX_LEFT_OUT or self._seconds_left() <= 0:
                scope.faults = {step.index: self._out_of_time() for step in steps} | lost
                steps = []
            try:
                program = Program(
                    scope.number, self.seed, steps, list(overrides), lockstep, one_stream
                )
                seconds = max(self._seconds_left(), self.budget.call_seconds)
                loaded = self._started().load(program, self.budget.statement_seconds, seconds)
            except Lost as loss:
                fresh = not self._scopes
                self.close()
                if loss.fault.code == "crash" and not lockstep:
                    lockstep = True  # the cause may be an earlier statement, or the machine
                elif loss.index is not None:
                    left_out[loss.index] = loss.fault
                elif fresh:  # no student code has run in this kernel
                    raise GraderError(f"The kernel failed: {loss.fault.text}") from loss
                continue
            faults = scope.faults | loaded.faults | lost
            scope.faults = {index: faults[index] for index in sorted(statements & faults.keys())}
            scope.env_steps = loaded.env_steps
            return scope

    def evaluate(
        self,
        scope: Callable[[], Scope],
        seed: int | None,
        setup: str,
        expressions: list[str],
        seconds: float | None = None,
    ) -> tuple[list[Any], Fault | None]:
        """Return the expressions' values, up to the first that fails, and its fault.

        A crash gets a second try in a fresh kernel: another question may have left the cause.
        """
        for _ in range(2):
            number = scope().number
            if self._seconds_left() <= 0:
                return [], self._out_of_time()
            request = Evaluate(
                number, seed, seconds or self.budget.call_seconds, setup, expressions
            )
            if self.hiding and not all(re.fullmatch(r"nb\.\w+", text) for text in expressions):
                self.knows_secrets = True
            try:
                results, fault = self._started().evaluate(request)
            except Lost as loss:
                results, fault = [], loss.fault
            if fault and (fault.code == "crash" or not fault.kind):
                self.close()
            if not fault or fault.code != "crash":
                break
        return results, fault

    def _started(self) -> Kernel:
        if self._kernel is None:
            self._kernel = Kernel(self.launcher, self.budget.limits, self._libraries)
            if self.notebook.files:
                self._kernel.write_files(self.notebook.files)
        return self._kernel

    def _seconds_left(self) -> float:
        running = self._kernel.clock.seconds if self._kernel else 0.0
        return self.budget.submission_seconds - self._spent - running

    def _out_of_time(self) -> Fault:
        return Fault("timeout", "", "the notebook as a whole had used up its time")

    def close(self) -> None:
        kernel, self._kernel, self._scopes = self._kernel, None, []
        self.knows_secrets = False
        if kernel:
            self._spent += kernel.clock.resume()
            kernel.close()

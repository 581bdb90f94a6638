"""One submission's time in kernels: which statements run, and starting again after a loss."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from math import inf
from time import monotonic
from typing import Any, Protocol

from msgspec import Struct, structs

from rlgrade.errors import GraderError
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.selection.needs import Depth, Needs, Request
from rlgrade.runtime.confinement import Limits
from rlgrade.runtime.inside.messages import (
    WARMABLE,
    Evaluate,
    Fault,
    Override,
    Program,
    Relayed,
    Step,
)
from rlgrade.runtime.kernel.kernel import Kernel, Lost
from rlgrade.runtime.kernel.launchers import Launcher
from rlgrade.runtime.kernel.room import require_room
from rlgrade.runtime.kernel.scopes import Scope, to_take

MAX_LEFT_OUT = 20  # statements that may hang or end the kernel, before a scope is given up
RERUN_DISCOUNT = 5  # reruns with edits are the grader's choice, so they are charged a fifth
HURRIED = 0.1
ROOM_FOR_TORCH_MB = 1024
OUT_OF_TIME = Fault("timeout", "", "the notebook as a whole had used up its time")


class OutOfPatience(BaseException):
    """Not an `Exception`, which a check might catch and take for the student's mistake."""


class Budget(Struct, frozen=True):
    call_seconds: float
    statement_seconds: float
    submission_seconds: float
    limits: Limits
    patience: float = inf  # for all that is left, once an answer has run out of time


class Relay(Protocol):
    """Answers the calls of stand-ins that run in another kernel."""

    def __call__(self, message: Relayed) -> Relayed: ...
    def reset(self) -> None: ...
    @property
    def spent(self) -> float:
        """What this question has forwarded, where 1 is enough."""


class Session:
    def __init__(self, launcher: Launcher, notebook: Notebook, seed: int, budget: Budget) -> None:
        self.launcher, self.notebook, self.seed, self.budget = launcher, notebook, seed, budget
        self.faults: dict[int, Fault] = {}  # of statements in the notebook as it was written
        self.seconds: dict[int, float] = {}  # the longest that each statement has taken
        self.hiding = False  # a hidden check is running
        self.knows_secrets = False  # this kernel has seen a hidden check's inputs
        self.depth = Depth.LEAN
        self.doubts: set[int] | None = None  # if set, all that a deeper search may add
        self.variables: frozenset[str] = frozenset()  # being graded: they share one run
        self.expects_variables = False  # they may take over what runs for the functions
        self.relay: Relay | None = None
        self._kernel: Kernel | None = None
        self._stand_ins: tuple[Override, ...] = ()
        self._scopes: list[Scope] = []
        self._numbers = count()
        self._left_out: dict[tuple[Override, ...], dict[int, Fault]] = {}
        self._spent = 0.0
        self._libraries: set[str] = set()
        self._deadline = inf

    def expect(self, statements: Iterable[int]) -> None:
        """Say what may run, so that kernels start with the heavy libraries that it imports."""
        words = self.notebook.words(statements)
        if words & {"pylab", "seaborn"}:
            words |= {"matplotlib", "pyplot"}
        libraries = {name for name in WARMABLE if words.issuperset(name.split("."))}
        if self.budget.limits.memory_mb < ROOM_FOR_TORCH_MB:
            libraries.discard("torch")  # it would use up the memory of every later submission
        if libraries - self._libraries:
            self._libraries |= libraries
            self.close()

    @property
    def has_stand_ins(self) -> bool:
        return bool(self._stand_ins)

    def has_forwarded_enough(self, share: float = 0.08) -> bool:
        """Whether this share of the limit is used. By default, enough to stop seeking a cause."""
        return bool(self.relay and self.relay.spent > share)

    @property
    def may_forward(self) -> bool:
        return bool(self.relay and self._stand_ins)

    def use_stand_ins(self, stand_ins: tuple[Override, ...]) -> None:
        """A kernel that has seen a stand-in is never used for anything else."""
        if stand_ins != self._stand_ins:
            self.close()
            self._stand_ins = stand_ins

    def needs(
        self,
        names: Iterable[str],
        edited: Iterable[str] = (),
        depth: Depth | None = None,
        notebook: Notebook | None = None,
    ) -> Needs:
        """Return what must run for these names, in this notebook or in a part of it."""
        names, edited = frozenset(names), frozenset(edited)
        depth = self.depth if depth is None else depth
        variables = names & self.variables
        # A stand-in may read given names that the answer it replaces never mentions.
        read = frozenset[str]().union(*(item.reads for item in self._stand_ins)) - names
        if variables:
            names, read = names | read, frozenset()
        replaced = frozenset(item.name for item in self._stand_ins if variables)
        reach = min(depth, Depth.CAREFUL) if edited else depth
        request = Request(names, reach, edited, variables, read)
        select = (notebook or self.notebook).select
        found = select(request, replaced)
        if depth and self.doubts is not None and notebook in (None, self.notebook):
            lean = select(replace(request, depth=Depth.LEAN), replaced).statements
            kept = lean | (found.statements & self.doubts)
            reasons = {index: why for index, why in found.reasons.items() if index in kept}
            return replace(found, statements=kept, reasons=reasons)
        return found

    def scope(
        self,
        names: Iterable[str],
        edits: tuple[Override, ...] = (),
        also: Iterable[int] = (),
        *,
        counted: bool = False,
        supplied: Iterable[str] = (),
    ) -> Scope:
        """Return a namespace in which `names` are set, with some given names edited.

        No experiment is run for the sake of names that the caller has `supplied` values for.
        Steps and draws are `counted` on request, and for a graded variable in any case.
        """
        names, edited = set(names), {edit.name for edit in edits}
        overrides = edits + tuple(item for item in self._stand_ins if item.name not in edited)
        for_variables = not names.isdisjoint(self.variables)
        if for_variables and not edits:
            names |= self.variables
        counted = counted or for_variables or (self.expects_variables and not edits)
        while True:  # a run may show that more is needed
            needs = self.needs(names, edited.union(supplied))
            statements = needs.statements.union(also)
            if supplied:  # the notebook may derive others from them
                statements |= self.needs(names, edited, Depth.LEAN).statements
            # Lean calls take the oldest scope, so that they leave a later, broad run untouched.
            for scope in self._scopes[:: -1 if for_variables or self.depth else 1]:
                if not scope.covers(statements, overrides, counted=counted):
                    continue
                if not for_variables:
                    scope.spoiled |= needs.spoils
                    return scope
                if scope.spoiled.isdisjoint(statements):
                    return scope
            before = self._seconds_left()
            self._keep(self._load(statements, overrides, counted=counted, taking=True))
            if edits:
                self._spent -= (before - self._seconds_left()) * (1 - 1 / RERUN_DISCOUNT)

    def run_broadly(self, statements: set[int], needed: set[int]) -> bool:
        """Run more than is plainly `needed`, on time of its own. Return whether that sufficed."""
        counted = self.expects_variables
        for scope in self._scopes:
            if scope.covers(statements, self._stand_ins, counted=counted) and not scope.spoiled:
                return True
        self.expect(statements)
        if self.knows_secrets:
            self.close()
        with self._extra_time():
            scope = self._load(statements, self._stand_ins, statements - needed, counted=counted)
        if OUT_OF_TIME in scope.faults.values():
            return False
        self._keep(scope)
        return True

    @contextmanager
    def _extra_time(self) -> Iterator[None]:
        left, lost = self._seconds_left(), dict(self._left_out.get(self._stand_ins, {}))
        self._spent -= self.budget.submission_seconds - left
        try:
            yield
        finally:
            if self._seconds_left() <= 0:  # the statement that it stopped at is not to blame
                self._left_out[self._stand_ins] = lost
            self._spent += self._seconds_left() - left

    def scope_of(self, statements: set[int]) -> Scope:
        """Return a namespace of just these statements, for code that changes nothing in it."""
        for scope in self._scopes:
            if (scope.statements, scope.overrides) == (statements, self._stand_ins):
                return scope
        return self._keep(self._load(set(statements), self._stand_ins, taking=True))

    def private_scope(self, statements: set[int]) -> Scope:
        """Return a fresh namespace of just these statements, which nothing else will use."""
        scope = self._keep(self._load(statements, self._stand_ins))
        self._scopes.remove(scope)
        return scope

    @contextmanager
    def visited_by(self, notebook: Notebook) -> Iterator[None]:
        """Let another notebook by the same author, with the same files, share the kernel."""
        kernel, scopes = self._kernel, self._scopes
        own = self.notebook, self.faults, self._left_out
        self.notebook, self.faults, self._left_out, self._scopes = notebook, {}, {}, []
        try:
            yield
        finally:
            self.notebook, self.faults, self._left_out = own
            self._scopes = scopes if self._kernel is kernel else []

    def _keep(self, scope: Scope) -> Scope:
        self._scopes.append(scope)
        for index, trace in scope.traces.items():
            self.seconds[index] = max(trace.seconds, self.seconds.get(index, 0.0))
        if not scope.overrides:
            for index in scope.statements - scope.faults.keys():
                self.faults.pop(index, None)  # it failed only because another was left out
            for index, fault in scope.faults.items():
                safe = Fault(fault.code, "", "it failed") if self.knows_secrets else fault
                self.faults.setdefault(index, safe)
        ended = scope.traces.keys() - scope.faults.keys()
        self.notebook.learn(scope.faults, {index: scope.traces[index].names for index in ended})
        return scope

    def _load(
        self,
        statements: set[int],
        overrides: tuple[Override, ...],
        spare: Iterable[int] = (),
        *,
        counted: bool = False,
        taking: bool = False,
    ) -> Scope:
        """A `spare` statement that hangs is interrupted. Any other is left out, in a new kernel."""
        scope = Scope(next(self._numbers), statements, overrides, counted)
        left_out = self._left_out.setdefault(overrides, {})
        suspects = self.notebook.interrupted()
        limits = dict.fromkeys(spare, self.budget.statement_seconds)
        limits |= dict.fromkeys(suspects, self.budget.call_seconds)
        lockstep = False
        while True:
            # A statement that hung without edits is left out under edits too.
            lost = self._left_out.get(self._stand_ins, {}) | left_out
            taken = to_take(self.notebook, scope, self._scopes if taking else [])
            steps = [
                Step(index, item.place, item.line, item.source, limits.get(index, 0.0))
                for index, item in enumerate(self.notebook.statements)
                if index in statements and index not in lost
            ]
            for step in steps:
                step.taken_from = taken[step.index].number if step.index in taken else None
            if len(left_out) > MAX_LEFT_OUT or self._seconds_left() <= 0:
                scope.faults = {step.index: OUT_OF_TIME for step in steps} | lost
                steps = []
            is_fresh = self._kernel is None
            try:
                program = Program(scope.number, self.seed, steps, [*overrides], lockstep, counted)
                program.gym_release = self.notebook.gym_release
                seconds = max(self._seconds_left(), self.budget.call_seconds)
                with self._within_patience(seconds) as seconds:
                    loaded = self._started().load(program, self.budget.statement_seconds, seconds)
            except Lost as loss:
                self.close()
                if loss.fault.code == "crash" and not lockstep:
                    lockstep = True  # the cause may be an earlier statement, or the machine
                elif loss.index is not None:
                    left_out[loss.index] = loss.fault
                elif is_fresh:  # no student code has run in this kernel
                    raise GraderError(f"The kernel failed: {loss.fault.text}") from loss
                continue
            hung = (
                i for i in suspects & loaded.faults.keys() if loaded.faults[i].code == "timeout"
            )
            left_out.update({index: loaded.faults[index] for index in hung})
            faults = scope.faults | loaded.faults | lost
            scope.faults = {index: faults[index] for index in sorted(statements & faults.keys())}
            scope.traces = {i: loaded.traces[i] for i in statements & loaded.traces.keys()}
            scope.traces |= {index: other.traces[index] for index, other in taken.items()}
            for fault in scope.faults.values():
                self.require_room(fault)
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
                return [], OUT_OF_TIME
            if self.hiding and not all(re.fullmatch(r"nb\.\w+", text) for text in expressions):
                self.knows_secrets = True
            try:
                with self._within_patience(seconds or self.budget.call_seconds) as limit:
                    request = Evaluate(number, seed, limit, setup, expressions)
                    results, fault = self._started().evaluate(request)
            except Lost as loss:
                results, fault = [], loss.fault
            if fault:
                self.require_room(fault)
            if fault and (fault.code == "crash" or not fault.kind):
                self.close()
            if not fault or fault.code != "crash":
                break
        return results, fault

    def evaluate_once(
        self, scope: Scope, setup: str, expressions: list[str], seconds: float
    ) -> tuple[list[Any], Fault | None]:
        """For what builds on earlier requests: no reseeding, and no new kernel after a loss."""
        if self._kernel is None:
            return [], Fault("crash", "", "it ended the kernel")
        try:
            return self._kernel.evaluate(Evaluate(scope.number, None, seconds, setup, expressions))
        except Lost as loss:
            self.close()
            return [], loss.fault

    @contextmanager
    def hurried(self) -> Iterator[None]:
        """Give calls a small share of their time. One that runs out of it shows nothing."""
        usual = self.budget
        self.budget = structs.replace(usual, call_seconds=usual.call_seconds * HURRIED)
        try:
            yield
        finally:
            self.budget = usual

    def lose_patience(self) -> None:
        self._deadline = min(self._deadline, monotonic() + self.budget.patience)

    @contextmanager
    def _within_patience(self, seconds: float) -> Iterator[float]:
        """Provide a time limit. Whatever ends after the deadline has had too little to count."""
        if (left := self._deadline - monotonic()) <= 0:
            raise OutOfPatience
        try:
            yield min(seconds, left)
        finally:
            if monotonic() >= self._deadline:
                self.close()
                raise OutOfPatience

    def exchange(self, message: Relayed) -> Relayed:
        return self._started().exchange(message, self.budget.call_seconds)

    def require_room(self, fault: Fault | None = None) -> None:
        if self._kernel:
            require_room(self._kernel.process.scratch, self.budget.limits, fault)

    def _started(self) -> Kernel:
        if self._kernel is None:
            self._kernel = Kernel(self.launcher, self.budget.limits, self._libraries)
            self._kernel.relay = self.relay if self._stand_ins else None
            if self.notebook.files:
                self._kernel.write_files(self.notebook.files)
        return self._kernel

    @property
    def seconds_used(self) -> float:
        return self._spent + (self._kernel.clock.seconds if self._kernel else 0.0)

    def _seconds_left(self) -> float:
        return self.budget.submission_seconds - self.seconds_used

    def close(self) -> None:
        kernel, self._kernel, self._scopes = self._kernel, None, []
        self.knows_secrets = False
        if self.relay:
            self.relay.reset()
        if kernel:
            self._spent += kernel.clock.resume()
            kernel.close()

"""The `student` fixture: a notebook that lives in another process."""

import re
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from rlgrade.checks.faults import explain, from_fault
from rlgrade.checks.mismatch import Mismatch, interference
from rlgrade.checks.source import literal, names_set, names_used, override, shipped
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.selection.needs import Depth, Needs
from rlgrade.runtime.inside.messages import Override
from rlgrade.runtime.kernel.scopes import Scope
from rlgrade.runtime.kernel.session import Session

T = TypeVar("T")
Asked = tuple[frozenset[str], frozenset[str], Notebook]  # names, edited names, and where
WATCH = "from rlgrade.runtime.inside.calls import watched"
MAX_TIMEOUTS = 2  # in one question, after which its other checks do not wait again
FEWEST_CASES = 4
NEARLY_ALL = 0.6  # of what may be forwarded


class Driven:
    """`driver(callee, *first, *args)`: a rule's own way to call a name or an adapter.

    A driver that only a kernel can import is given by its full name, as text.
    """

    def __init__(self, driver: Callable[..., Any] | str, callee: "Callee", *first: Any) -> None:
        self.driver, self.callee, self.first = driver, callee, first


Callee = str | Callable[..., Any] | Driven  # a name in the notebook, or an adapter


@dataclass
class Attempt:
    """One pass over one question's checks."""

    session: Session
    names: Sequence[str]
    check: str = ""
    folder: Path = Path()  # the assignment's
    notes: list[str] = field(default_factory=list)
    mutation: Mismatch | None = None
    form: str = ""  # which of several accepted forms the answer takes; see `stand_in`
    timeouts: list[Mismatch] = field(default_factory=list)
    consulted: set[str] = field(default_factory=set)  # every name that a check has asked for
    sent: set[str] = field(default_factory=set)  # the code in which they asked
    last_call: Callable[[], str] = str  # pasteable, for a plain assertion that then fails
    remembered: dict[Hashable, Any] = field(default_factory=dict)
    asked: dict[Asked, set[int]] = field(default_factory=dict)  # with the statements that ran
    supplied: set[Asked] = field(default_factory=set)  # for calls that bring all their inputs


class Student:
    def __init__(self, attempt: Attempt, edits: tuple[Override, ...] = ()) -> None:
        self.attempt, self._edits = attempt, edits
        self._supplied: frozenset[str] | None = None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """`student.f(1)` is `student.call("f", 1)`."""
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self.call, name)

    def given(self, **values: Any) -> "Student":
        """Return the notebook as it would be with the lines that set these names edited."""
        kept = tuple(edit for edit in self._edits if edit.name not in values)
        return Student(self.attempt, kept + tuple(override(*item) for item in values.items()))

    def supplying(self, names: Iterable[str]) -> "Student":
        """Return the notebook for calls that bring their own values of these globals."""
        student = Student(self.attempt, self._edits)
        student._supplied = frozenset(names)
        return student

    def seed(self, label: str | None = None) -> int:
        """Return a seed that is the same for the whole class; by default, this check's own."""
        return (
            zlib.crc32(f"{self.attempt.session.seed} {label or self.attempt.check}".encode()) >> 1
        )

    def rng(self, label: str | None = None) -> np.random.Generator:
        return np.random.default_rng(self.seed(label))

    def note(self, text: str) -> None:
        """Give advice that costs no marks."""
        self.attempt.notes.append(text)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Share a result, or its Mismatch, among the checks of this question."""
        remembered, key = self.attempt.remembered, (key, self._edits)
        if key not in remembered:
            try:
                remembered[key] = compute()
            except Mismatch as mismatch:
                remembered[key] = mismatch
        result: T = remembered[key]
        if isinstance(result, Mismatch):
            raise result
        return result

    def in_batches(self, cases: list[T]) -> Iterator[list[T]]:
        """Yield them all at once, unless a stand-in runs in another kernel.

        They then come singly, so that none is begun for which the limit leaves no room.
        """
        session = self.attempt.session
        for count, batch in enumerate([[c] for c in cases] if session.may_forward else [cases]):
            if count < FEWEST_CASES or not session.has_forwarded_enough(NEARLY_ALL):
                yield batch

    def value(self, name: str) -> Any:
        """Return a variable as the notebook leaves it."""
        return self.evaluate([f"nb.{name}"])[0]

    def call(self, callee: Callee, /, *args: Any, **kwargs: Any) -> Any:
        return self.call_each(callee, [args], **kwargs)[0]

    def call_each(self, callee: Callee, cases: Iterable[Sequence[Any]], **kwargs: Any) -> list[Any]:
        """Make many calls in one round trip."""
        results, failure = self.try_each(callee, [arguments(args, kwargs) for args in cases])
        if failure:
            raise failure
        return results

    def try_each(self, callee: Callee, cases: list[str]) -> tuple[list[Any], Mismatch | None]:
        """Return the results up to the first call that fails, and why it failed."""
        function, setup = self._parts(callee)
        if len(cases) == 1:
            self.attempt.last_call = partial(self.pasteable, callee, cases[0])
        if not isinstance(callee, str):
            return self.try_evaluate([f"{function}{args})" for args in cases], setup)
        calls = [f"watched(nb.{callee}, {args})" for args in cases]
        pairs, failure = self.try_evaluate(calls, f"{WATCH}\n{setup}")
        if failure:
            failure.finding.call = self.pasteable(callee, cases[len(pairs)])
        if not all(type(pair) is tuple and len(pair) == 2 for pair in pairs):
            raise interference()
        for args, (_, changed) in zip(cases, pairs, strict=False):
            if changed != [] and not self.attempt.mutation:
                self.attempt.mutation = self._mutation(callee, args, changed)
        return [result for result, _ in pairs], failure

    def draws(
        self, callee: Callee, cases: Sequence[tuple[Sequence[Any], int]], turn: int = 0
    ) -> Any:
        """For each (arguments, count), return the results of that many calls."""
        function, setup = self._parts(callee, turn)
        loops = [f"[{function}{arguments(args)}) for _ in range({count})]" for args, count in cases]
        return self.evaluate(loops, setup, label=f"{self.attempt.check} {turn}")

    def evaluate(self, expressions: list[str], setup: str = "", **options: Any) -> list[Any]:
        """Return the values of expressions in which `nb` is the notebook and `np` is NumPy."""
        results, failure = self.try_evaluate(expressions, setup, **options)
        if failure:
            raise failure
        return results

    def try_evaluate(
        self,
        expressions: list[str],
        setup: str = "",
        *,
        names: Iterable[str] = (),
        label: str | None = None,
        seconds: float | None = None,
    ) -> tuple[list[Any], Mismatch | None]:
        attempt = self.attempt
        if len(attempt.timeouts) >= MAX_TIMEOUTS:
            raise attempt.timeouts[-1]
        mentioned = re.findall(r"\bnb\.(\w+)", "\n".join(expressions))
        wanted = {*attempt.names, *names, *mentioned, *names_used(setup)}
        attempt.sent.update([setup, *expressions])
        # Other calls meet other luck, or code that draws from a global source would repeat itself.
        seed = self.seed(label or f"{attempt.check} {expressions}")
        scope = partial(self.scope, wanted)
        if own := names_set(setup).difference(attempt.names):  # so no training need make them
            scope = partial(self.supplying(own.union(self._supplied or ())).scope, wanted - own)
        results, fault = attempt.session.evaluate(scope, seed, setup, expressions, seconds)
        if fault is None:
            return results, None
        failure = from_fault(fault, attempt.session, "Your code")
        failure.finding.call = self.snippet(expressions[len(results)], setup)
        if fault.kind in ("NameError", "AttributeError"):
            explain(failure, fault, attempt.session, scope())
        if fault.code == "timeout":
            attempt.timeouts.append(failure)
        return results, failure

    def scope(self, names: Iterable[str], *, counted: bool = False) -> Scope:
        attempt, names = self.attempt, frozenset(names)
        attempt.consulted |= names
        supplied = self._supplied or frozenset()
        scope = attempt.session.scope(names, self._edits, counted=counted, supplied=supplied)
        asked = names, supplied.union(edit.name for edit in self._edits), attempt.session.notebook
        attempt.asked[asked] = scope.statements
        if self._supplied is not None:
            attempt.supplied.add(asked)
        return scope

    def rests_on(self, names: Iterable[str]) -> Needs:
        """Return the statements and names that these are made from."""
        return self.attempt.session.needs(names, depth=Depth.CAREFUL)

    def pasteable(self, callee: Callee, args: str, wrapper: str = "{}", turn: int = 0) -> str:
        function, setup = self._parts(callee, turn)
        return self.snippet(wrapper.format(f"{function}{args})"), setup)

    def snippet(self, expression: str, setup: str = "") -> str:
        """Return code that repeats an evaluation, for a finding's `call`.

        `grading/snippets` later makes it short and safe. Code that differs little from what a
        student would write comes out best; `setup` may hold any statements.
        """
        # The check's own generator follows from the grading seed, which no student may learn.
        setup = re.sub(r"(?m)^rng = np.random.default_rng\(\d+\)$", "", setup.replace(WATCH, ""))
        lines = []
        if differing := self.once("differing edits", self._differing):
            edits = ", ".join(f"{edit.name}={edit.expression}" for edit in differing)
            lines += [*dict.fromkeys(edit.setup for edit in differing), f"given({edits})"]
        if re.search(r"\brng\b", expression):
            lines.append("rng = np.random.default_rng(0)")
        return "\n".join(filter(None, [*lines, setup.strip(), expression]))

    def _differing(self) -> list[Override]:
        """Return the edits that the notebook does not already agree with."""
        if not self._edits:
            return []
        session, names = self.attempt.session, [edit.name for edit in self._edits]
        if session.needs(names).statements & session.notebook.graph().experiments:
            return list(self._edits)  # not worth an experiment
        scope = partial(session.scope, names)
        # What needs code of its own, or is a name, is not plain data, and so always differs.
        values = [
            "len" if e.setup or e.expression.isidentifier() else e.expression for e in self._edits
        ]
        tests = [
            f"already(nb, {name!r}, {value})" for name, value in zip(names, values, strict=True)
        ]
        same, _ = session.evaluate(
            scope, 0, "from rlgrade.runtime.inside.calls import already", tests, None
        )
        return [edit for edit, agrees in zip_longest(self._edits, same) if agrees is not True]

    def _parts(self, callee: Callee, turn: int = 0) -> tuple[str, str]:
        return opening(callee, f"rng = np.random.default_rng({(self.seed() + turn) % 10_000})")

    def _mutation(self, name: str, args: str, changed: Any) -> Mismatch:
        message = f"`{name}` changed an argument that it should only read."
        match changed:
            case [int(position), *_] if 0 <= position < 100 and "=" not in args:
                return Mismatch(
                    "mutates-argument",
                    f"{message} It is argument number {position + 1}.",
                    call=self.pasteable(Driven(argument_after, name, position), args),
                    expected="the argument as it was before the call",
                )
        return Mismatch("mutates-argument", message, expected="the arguments as they were")


def argument_after(function: Callable[..., Any], position: int, *args: Any) -> Any:
    function(*args)
    return args[position]


def opening(callee: Callee, setup: str = "") -> tuple[str, str]:
    """Return the start of a call, and the code that it needs before `setup`."""
    if isinstance(callee, str):
        return f"nb.{callee}(", setup
    if isinstance(callee, Driven):
        inner, setup = as_function(callee.callee, setup)
        first = "".join(f"{literal(value)}, " for value in callee.first)
        if isinstance(callee.driver, str):
            module, _, name = callee.driver.rpartition(".")
            return f"{name}({inner}, {first}", f"from {module} import {name}\n{setup}"
        assert isinstance(callee.driver, FunctionType)
        return f"{callee.driver.__name__}({inner}, {first}", f"{shipped(callee.driver)}\n{setup}"
    assert isinstance(callee, FunctionType)
    return f"{callee.__name__}(nb, ", f"{shipped(callee)}\n{setup}"


def as_function(callee: Callee, setup: str = "") -> tuple[str, str]:
    """Return an expression for the callee as a plain function, and the code that it needs."""
    start, setup = opening(callee, setup)
    return start[:-1] if start.endswith("(") else f"lambda *args: {start}*args)", setup


def arguments(args: Sequence[Any], kwargs: dict[str, Any] | None = None) -> str:
    named = [f"{name}={literal(value)}" for name, value in (kwargs or {}).items()]
    return ", ".join([*map(literal, args), *named])

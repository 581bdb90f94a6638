"""The rule for a function whose right result is known: a reference, claims and named mistakes."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rlgrade.checks.budgets import Budget
from rlgrade.checks.criteria import Criterion, Rule
from rlgrade.checks.flags import with_numpy_flags
from rlgrade.checks.mismatch import Mismatch, shown
from rlgrade.checks.properties import WRONG, Args, Cases, Mistake, agrees, holds
from rlgrade.checks.settings import is_within, require
from rlgrade.checks.student import Callee, Driven, Student, argument_after, arguments
from rlgrade.recording import is_recording


@dataclass(frozen=True)
class Claim:
    """One criterion of a function, and the cases that put it to the test."""

    title: str
    cases: Cases
    weight: float = 1
    _: KW_ONLY
    mistakes: Sequence[Mistake] = ()  # tried before those of the whole function
    flagged: Args | None = None  # a case to try again with NumPy's booleans
    telling: Args | None = None  # a case on which most mistakes show, for the clues

    def __post_init__(self) -> None:
        require("cases", self.cases, isinstance(self.cases, Cases), "Cases(...)")


@dataclass(frozen=True)
class Clue:
    """Places an unknown mistake: it shows on a telling case, but not on `without(*case)`."""

    code: str
    message: str
    without: Callable[..., Args]


class Function(Rule):
    """Requires the reference's results, compared as in `agrees`. Each keyword names a `Claim`.

    With `in_place`, the result is the argument at that position as the call leaves it, and the
    others must not change. References and mistakes may then work in place, or return the new value.
    `resized(fit, *args)` gives a case with `fit(n)` for its `budget` n. Where no mistake fits, the
    `clues` take one feature at a time out of a claim's `telling` case.
    """

    partly = True  # see `agrees`

    def __init__(
        self,
        callee: Callee,
        reference: Callable[..., Any],
        mistakes: Sequence[Mistake] = (),
        *,
        accuracy: float | None = None,
        same: Callable[[Any, Any], bool] | None = None,
        in_place: int | None = None,
        budget: Budget | None = None,
        resized: Callable[..., Args] | None = None,
        clues: Sequence[Clue] = (),
        **claims: Claim,
    ) -> None:
        for name, claim in claims.items():
            require(name, claim, isinstance(claim, Claim), "a Claim, as it is no setting")
        is_position = in_place is None or is_within(in_place, 0, kind=int)
        require("in_place", in_place, is_position, "an argument's position, from 0")
        require("resized", resized, bool(budget) == bool(resized), "given with `budget`")
        self.callee, self.reference, self.mistakes = callee, reference, list(mistakes)
        self.accuracy, self.same, self.in_place = accuracy, same, in_place
        self.budget, self.resized, self.claims, self.clues = budget, resized, claims, clues

    def criteria(self) -> dict[str, Criterion]:
        if not self.claims:
            raise ValueError("this Function has no Claim, so every answer would pass")
        return {
            name: Criterion(claim.title, claim.weight, partial(self.check, claim=claim))
            for name, claim in self.claims.items()
        }

    def check(self, student: Student, claim: Claim) -> None:
        def fitted(cases: Cases) -> None:
            compare = partial(self._compare, student, claim)
            if self.budget and self.resized:
                self.budget.check(student, cases, self.resized, compare)
            else:
                compare(cases)

        if claim.telling and is_recording():
            for case in claim.telling, *(clue.without(*claim.telling) for clue in self.clues):
                self._passes(student, case)  # only a wrong answer needs these
        try:
            fitted(claim.cases)
        except Mismatch as failure:
            self.explain(student, claim, failure)
            raise
        if claim.flagged is not None:
            with_numpy_flags(student, claim.flagged, fitted)

    def glance(self, student: Student) -> None:
        claim = next(iter(self.claims.values()))
        cases = [claim.telling] if claim.telling else claim.cases.examples[:12]
        self._agree(student, Cases(examples=cases), [])

    def observed(self, result: Any, args: Args) -> tuple[Any, Args]:
        """See `agrees`."""
        return result, args

    def explain(self, student: Student, claim: Claim, failure: Mismatch) -> None:
        """Rename a vague finding after the first clue that holds."""
        finding, case = failure.finding, claim.telling
        is_vague = finding.message.startswith(WRONG["wrong-value"])
        is_broken = finding.code in ("wrong-shape", "exception")
        clues = [c for c in self.clues if is_vague or (is_broken and c.code == "hard-coded")]
        if not (case and clues) or self._passes(student, case):
            return
        if clue := next((c for c in clues if self._passes(student, c.without(*case))), None):
            failure.rename(clue.code, clue.message + ("" if is_vague else f" {finding.message}"))

    def _passes(self, student: Student, case: Args) -> bool:
        if self.budget and self.resized:
            case = self.resized(self.budget.fit(student), *case)
        try:
            self._agree(student, Cases(examples=[case]), [])
        except Mismatch:
            return False
        return True

    def _compare(self, student: Student, claim: Claim, cases: Cases) -> None:
        if claim is next(iter(self.claims.values())):  # a changed argument costs once
            self._only_reads(student, cases)
        self._agree(student, cases, [*claim.mistakes, *self.mistakes])

    def _only_reads(self, student: Student, cases: Cases) -> None:
        if self.in_place is not None:
            watched = Driven(others_changed, self.callee, self.in_place)
            holds(student, watched, cases, partial(_none_changed, student, self.callee))

    def _agree(self, student: Student, cases: Cases, mistakes: Sequence[Mistake]) -> None:
        callee, reference = self.callee, self.reference
        if (position := self.in_place) is not None:
            callee, result = Driven(argument_after, callee, position), partial(_result, position)
            reference = partial(result, reference)
            mistakes = [replace(m, gives=m.gives and partial(result, m.gives)) for m in mistakes]
        how: dict[str, Any] = {"accuracy": self.accuracy, "same": self.same, "partly": self.partly}
        agrees(student, callee, cases, reference, mistakes, observed=self.observed, **how)


def adapted(cases: Cases, change: Callable[..., Args]) -> Cases:
    """Return the cases that `change(*args)` makes of these, as a convention may need."""
    strategy = None if cases.strategy is None else cases.strategy.map(lambda args: change(*args))
    return Cases(strategy, [change(*args) for args in cases.examples], cases.count)


def _result(position: int, reference: Callable[..., Any], *args: Any) -> Any:
    """A reference may work in place too, or return the argument's new value."""
    returned = reference(*args)
    return args[position] if returned is None else returned


def others_changed(function: Callable[..., Any], position: int, *args: Any) -> list[int]:
    def texts() -> list[str]:
        return [repr(arg.tolist() if isinstance(arg, np.ndarray) else arg) for arg in args]

    before = texts()
    function(*args)
    return [i for i, text in enumerate(texts()) if i != position and text != before[i]]


def _none_changed(student: Student, callee: Callee, positions: Any, *args: Any) -> None:
    if positions != []:
        failure = Mismatch("mutates-argument", "It changed an argument that it should only read.")
        match positions:
            case [int(at), *_] if 0 <= at < len(args):
                failure.finding.message += f" It is argument number {at + 1}."
                failure.finding.expected = shown(args[at])
                after = Driven(argument_after, callee, at)
                failure.finding.call = student.pasteable(after, arguments(args))
        raise failure

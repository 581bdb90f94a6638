"""Checks ask for far less work than a course does, and code may fail for that reason alone.

A progress line every `num_episodes // 10` is no mistake. So after an exception the check is made
again with larger budgets, up to the course's, and the first that the code accepts judges it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeVar

from rlgrade.checks.faults import failed_statement
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.properties import Cases
from rlgrade.checks.settings import is_within, require
from rlgrade.checks.student import Student

T = TypeVar("T")
ROUND_NUMBERS = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)


@dataclass(frozen=True)
class Fit:
    """Turns the budget that a check would like into one that the student's code accepts."""

    least: int = 0
    whole: bool = False  # only multiples of `least` will do, as for means of whole blocks

    def __call__(self, count: int) -> int:
        if self.whole:
            return -(-count // self.least) * self.least
        # Adding keeps budgets that differ apart, and an odd one odd.
        return count if count >= self.least else count + self.least


@dataclass
class _Known:
    """What one question's checks have found out."""

    fit: Fit
    real: dict[object, Mismatch | None]  # exceptions that no budget cures


@dataclass(frozen=True)
class Budget:
    """An argument that says how much work to do, with the most that the course asks for.

    After an exception, `run` and `check` try larger budgets, and leave a note if one is accepted.
    """

    unit: str  # such as "episodes"
    usual: int

    def __post_init__(self) -> None:
        require(self.unit, self.usual, is_within(self.usual, 1, kind=Integral), "1 or more")

    def fit(self, student: Student) -> Fit:
        return self._known(student).fit

    def run(self, student: Student, attempt: Callable[[Callable[[int], int]], T]) -> T:
        """Return `attempt(fit)`, which must ask for `fit(n)` wherever it would like `n`."""
        while True:
            try:
                return attempt(self.fit(student))
            except Mismatch as failure:
                self.excuse(student, failure, attempt)

    def check(
        self,
        student: Student,
        cases: Cases,
        resized: Callable[..., Sequence[Any]],
        check: Callable[[Cases], None],
    ) -> None:
        """Run `check(cases)`. `resized(fit, *args)` gives one case with a budget that fits."""

        def attempt(fit: Callable[[int], int]) -> None:
            if fit == Fit():
                return check(cases)
            made = cases.made(student.seed("cases")).values()
            return check(Cases(examples=[resized(fit, *args) for args in made]))

        self.run(student, attempt)

    def excuse(
        self, student: Student, failure: Mismatch, attempt: Callable[[Callable[[int], int]], Any]
    ) -> None:
        """Move on to budgets with which `attempt` raises no exception, or raise the real one."""
        known, key = self._known(student), (failure.finding.message, *_place(failure))
        if failure.finding.code != "exception":
            raise failure
        if key not in known.real:
            fit, last = self._cure(known.fit, failure, attempt)
            if fit:
                known.fit = fit
                student.note(self._advice(failure))
                return
            # Another exception may have been waiting behind the one that the budget caused.
            known.real[key] = None if _place(last) == _place(failure) else last
        raise known.real[key] or failure

    def _cure(
        self, tried: Fit, failure: Mismatch, attempt: Callable[[Callable[[int], int]], Any]
    ) -> tuple[Fit | None, Mismatch]:
        fits = [Fit(), *(Fit(n) for n in ROUND_NUMBERS if n < self.usual), Fit(self.usual)]
        fits += [Fit(n, whole=True) for n in (10, 100) if n < self.usual]
        fits.append(Fit(self.usual, whole=True))
        for fit in fits[fits.index(tried) + 1 :]:
            # Code that can do the very least, and fails on an odd number, is simply wrong.
            if fit.whole and not _exception(attempt, lambda _: 2):
                break
            if not (found := _exception(attempt, fit)):
                return fit, failure
            failure = found
        return None, failure

    def _known(self, student: Student) -> _Known:
        known: _Known = student.attempt.remembered.setdefault(self, _Known(Fit(), {}))
        return known

    def _advice(self, failure: Mismatch) -> str:
        where = "".join(f" in {place}, line {line}," for place, line in failure.frames[-1:])
        return (
            f"Your code raises an exception{where} with far fewer {self.unit} than the course "
            "uses. That costs nothing: it was judged with more."
        )


def require_ran(edited: Student, name: str) -> None:
    """Raise the failure of a statement behind a variable, which may have left it half made."""
    faults = edited.scope([name]).faults
    if failed := faults.keys() & edited.rests_on([name]).statements:
        raise failed_statement(edited.attempt.session, min(failed), faults[min(failed)])


def _place(failure: Mismatch) -> list[tuple[str, int]]:
    return failure.frames[-1:]


def _exception(
    attempt: Callable[[Callable[[int], int]], Any], fit: Callable[[int], int]
) -> Mismatch | None:
    try:
        attempt(fit)
    except Mismatch as mismatch:
        return mismatch if mismatch.finding.code == "exception" else None
    return None

"""A function that draws from a known law, afresh at each call."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from rlgrade.checks.chance.choices import frequency_mismatch
from rlgrade.checks.chance.evidence import Events, Test, judge_sequentially
from rlgrade.checks.criteria import Criterion, Rule
from rlgrade.checks.mismatch import Mismatch, interference
from rlgrade.checks.numbers import Floats, as_array, as_index, close, numeric
from rlgrade.checks.properties import Args, Cases, Mistake, holds, on_record
from rlgrade.checks.settings import is_within, require
from rlgrade.checks.student import Callee, Student, arguments

COUNTS = "np.bincount([{} for _ in range(2000)], minlength=%d) / 2000"
SEVERAL = "[{} for _ in range(20)]"


def as_indices(drawn: Any, count: int, size: int) -> list[int]:
    if type(drawn) is not list or len(drawn) != count:
        raise interference()
    if set(map(type, drawn)) == {int} and min(drawn) >= 0 and max(drawn) < size:
        return drawn
    return [as_index(value, size) for value in drawn]


def judge_frequencies(
    draw: Callable[[int], list[int]], law: Sequence[float], report: Callable[[list[int]], Mismatch]
) -> None:
    """Require that each `draw(turn)` holds index i with chance `law[i]`, whatever came before.

    `report(seen)` makes the finding, as `frequency_mismatch` does.
    """
    seen: list[int] = []

    def more(turn: int) -> None:
        seen.extend(draw(turn))
        if any(law[index] == 0 for index in set(seen)):
            raise report(seen)

    def tests() -> list[Test]:
        repeats = Events()
        for (first, second), count in Counter(pairwise(seen)).items():
            repeats.add(count * (first == second), count, law[first])
        each = [Events().add(seen.count(i), len(seen), chance) for i, chance in enumerate(law)]
        return [(events, partial(report, seen)) for events in [*each, repeats]]

    judge_sequentially(more, tests)


def check_frequencies(
    student: Student,
    callee: Callee,
    args: Args,
    law: Sequence[float],
    name: Callable[[Floats], tuple[str, str]] | tuple[str, str],
    draws: int = 400,
) -> None:
    """Require that `callee(*args)` returns index i with chance `law[i]`.

    `name` is the finding's (code, message), or makes them from the observed shares.
    """

    def draw(turn: int) -> list[int]:
        (drawn,) = student.draws(callee, [(args, draws)], turn)
        try:
            return as_indices(drawn, draws, len(law))
        except Mismatch as mismatch:
            mismatch.finding.call = student.pasteable(callee, arguments(args), SEVERAL)
            raise

    def report(seen: list[int]) -> Mismatch:
        shares = np.bincount(seen, minlength=len(law)) / len(seen)
        call = student.pasteable(callee, arguments(args), COUNTS % len(law))
        return frequency_mismatch(*(name(shares) if callable(name) else name), seen, law, call)

    judge_frequencies(draw, law, report)


@dataclass(eq=False)
class Distribution(Rule):
    """`callee(*case)` makes one draw, from the law that `reference(*case)` gives.

    A law is chances by index, a dictionary of results, or `(result, chance)` pairs. A mistake
    `gives` the law that it draws from, or `fits(shares, *case)`, with shares in the law's order.

    Criteria: `results`, that every case gives a possible one, and `chances`, for which each example
    is drawn `draws` times or more. `counted` limits that to the first so many.

    Example:

        never = Mistake("ignores-probabilities", "It never slips.", lambda s, *_: {s + 1: 1})
        test_move = Distribution(
            "move",
            lambda s, slip, rng: {s + 1: 1 - slip, s - 1: slip},
            Cases(examples=[(3, 0.2, RNG), (0, 0.5, RNG)]),
            [never],
        ).checks("move")
    """

    callee: Callee
    reference: Callable[..., Any]
    cases: Cases
    mistakes: Sequence[Mistake] = ()
    _: KW_ONLY
    counted: int | None = None  # of the examples, which are then called many times; None for all
    draws: int = 400

    def __post_init__(self) -> None:
        has_examples = isinstance(self.cases, Cases) and bool(self.cases.examples)
        require("cases", self.cases, has_examples, "Cases with examples")
        is_count = self.counted is None or is_within(self.counted, 1, kind=int)
        require("counted", self.counted, is_count, "1 or more")
        require("draws", self.draws, is_within(self.draws, 100, kind=int), "100 or more")

    def criteria(self) -> dict[str, Criterion]:
        chances = "The results come with the right chances, afresh at each call."
        return {
            "results": Criterion("Every result is a possible one.", 1, self.check_results),
            "chances": Criterion(chances, 1, self.check_chances),
        }

    def check_results(self, student: Student) -> None:
        holds(student, self.callee, self.cases, lambda r, *args: self._law(student, args).place(r))
        for args in self.cases.examples[: self.counted]:
            self._drawn(student, args, 0, by_rank=False)

    def check_chances(self, student: Student) -> None:
        for args in self.cases.examples[: self.counted]:
            law, draw = self._law(student, args), partial(self._drawn, student, args, by_rank=True)
            call = partial(student.pasteable, self.callee, arguments(args), SEVERAL)
            judge_frequencies(draw, list(law.right.values()), partial(law.report, call))

    def _law(self, student: Student, args: Args) -> "_Law":
        """The mistakes' laws are asked for even if none is needed, so that a kit records them."""
        reference, mistakes = on_record(student, self.callee, self.reference, self.mistakes)
        wrong = {mistake: mistake.gives and mistake.gives(*args) for mistake in mistakes}
        return _Law(args, _tidied(reference(*args)), wrong)

    def _drawn(self, student: Student, args: Args, turn: int, *, by_rank: bool) -> list[int]:
        """A wrong scale is the other criterion's finding, so numbers may be matched by rank."""
        draw = partial(student.draws, self.callee, [(args, self.draws)], turn)
        (drawn,), law = student.once((self, arguments(args), turn), draw), self._law(student, args)
        try:
            places = {text: law.place(r) for text, r in {repr(r): r for r in drawn}.items()}
        except Mismatch as mismatch:
            theirs, ours = numeric(drawn), numeric(list(law.right))
            if by_rank and theirs is not None and ours is not None and theirs.ndim + ours.ndim == 2:
                levels, ranks = np.unique(theirs.round(4), return_inverse=True)
                if len(levels) == len(ours):
                    return list(np.argsort(ours)[ranks].tolist())
            mismatch.finding.call = student.pasteable(self.callee, arguments(args), SEVERAL)
            raise
        return [places[repr(result)] for result in drawn]


@dataclass
class _Law:
    """The right law of one case, and those of the mistakes that give one."""

    args: Args
    right: dict[Any, float]
    wrong: dict[Mistake, Any]

    def place(self, result: Any) -> int:
        possible = list(self.right)
        if (place := _place(result, possible)) is not None:
            return place
        if (numbers := numeric(possible)) is not None:
            as_array(result, numbers.shape[1:])
        details: dict[str, Any] = {"expected": f"one of {_labels(possible)}", "actual": result}
        for mistake, law in self.wrong.items():
            if mistake.gives and _place(result, list(_tidied(law))) is not None:
                raise mistake.found(**details)
        raise Mismatch("wrong-value", "No draw can give this result.", **details)

    def report(self, call: Callable[[], str], seen: list[int]) -> Mismatch:
        shares = np.bincount(seen, minlength=len(self.right)) / len(seen)

        def explains(mistake: Mistake) -> bool:
            if mistake.fits:
                return mistake.fits(shares, *self.args)
            pairs = _tidied(self.wrong[mistake]).items()
            chances = [sum(p for r, p in pairs if close(r, known)) for known in self.right]
            return close(shares, chances, 2 / len(seen) ** 0.5)  # four standard errors or more

        code, message, about = "wrong-value", "The results do not come with the right chances.", {}
        if known := next(filter(explains, self.wrong), None):
            code, message = known.code, known.message
            about = {"hint": known.hint, "other_algorithm": known.other_algorithm}
        message += f" The shares below are those of {_labels(list(self.right))}."
        return frequency_mismatch(code, message, seen, list(self.right.values()), call(), **about)


def _labels(results: list[Any]) -> list[Any]:
    return [round(float(r), 6) if isinstance(r, float) else r for r in results]


def _place(result: Any, possible: list[Any]) -> int | None:
    if type(result) is int and all(type(known) is int for known in possible):  # far quicker
        return possible.index(result) if result in possible else None
    return next((place for place, known in enumerate(possible) if close(result, known)), None)


def _tidied(law: Any) -> dict[Any, float]:
    """Return the possible results with their chances. Results that agree count as one."""
    pairs = law.items() if isinstance(law, Mapping) else law
    merged: dict[Any, float] = {}
    for result, chance in enumerate(law) if np.isscalar(next(iter(pairs))) else pairs:
        place = _place(result, [*merged])
        known = result if place is None else [*merged][place]
        merged[known] = merged.get(known, 0.0) + float(chance)
    is_law = min(merged.values()) >= 0 and abs(sum(merged.values()) - 1) < 1e-6
    require("law", law, is_law, "chances that add up to 1")
    return {result: min(chance, 1.0) for result, chance in merged.items() if chance}

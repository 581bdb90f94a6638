"""Properties of small functions: generated once for a class, replayed in a batch, then shrunk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from hypothesis.strategies import SearchStrategy

from rlgrade.checks.generation import generate, shrink
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import as_array, close
from rlgrade.checks.source import literal
from rlgrade.checks.student import Callee, Student, arguments

Args = Sequence[Any]
REPEATS = 16


@dataclass(eq=False)
class Cases:
    """Argument tuples: `examples` first, then `count` from `strategy`. Define them at top level."""

    strategy: SearchStrategy[Any] | None = None
    examples: Sequence[Args] = ()
    count: int = 25
    _made: dict[int, dict[str, Args]] = field(default_factory=dict, init=False)

    def made(self, seed: int) -> dict[str, Args]:
        if seed not in self._made:
            drawn = [] if self.strategy is None else generate(self.strategy, self.count, seed)
            self._made = {seed: {arguments(args): args for args in [*self.examples, *drawn]}}
        return self._made[seed]


@dataclass(frozen=True)
class Mistake:
    """A known wrong answer: what it `gives` for the arguments, or whether a result `fits` it."""

    code: str
    message: str
    gives: Callable[..., Any] | None = None
    fits: Callable[..., bool] | None = None  # called with the result, then the arguments
    hint: str | None = None


def remembered(reference: Callable[..., Any]) -> Callable[..., Any]:
    """Like `functools.cache`, for arguments that are arrays or tables: solve each case once."""
    known: dict[str, Any] = {}

    def solve(*args: Any) -> Any:
        if (key := arguments(args)) not in known:
            known[key] = reference(*args)
        return known[key]

    return solve


def holds(student: Student, callee: Callee, cases: Cases, judge: Callable[..., None]) -> None:
    """Require that `judge(result, *args)` raises no Mismatch, for every case."""
    _, failure = _search(student, callee, cases, judge)
    if failure:
        raise failure


def agrees(
    student: Student,
    callee: Callee,
    cases: Cases,
    reference: Callable[..., Any],
    mistakes: Sequence[Mistake] = (),
    *,
    accuracy: float | None = None,
    same: Callable[[Any, Any], bool] | None = None,
) -> None:
    """Require the reference's result for every case, and name the mistake that explains a miss."""

    def judge(actual: Any, *args: Any) -> None:
        expected = reference(*args)
        if not (same(actual, expected) if same else close(actual, expected, accuracy)):
            if not same:
                as_array(actual, np.shape(expected))
            message = "The result is not what the task defines."
            raise Mismatch("wrong-value", message, expected=expected, actual=actual)

    def explains(mistake: Mistake, actual: Any, args: Args) -> bool:
        if mistake.fits:
            return mistake.fits(actual, *args)
        assert mistake.gives
        return (same or _roughly)(actual, mistake.gives(*args))

    results, failure = _search(student, callee, cases, judge)
    if failure is None:
        return
    if failure.finding.code == "wrong-value":
        wrong = [pair for pair in results if _failure(judge, *pair)]
        # A mistake that explains every result is surer than one that explains only the misses.
        for evidence in (results, wrong):
            for mistake in mistakes:
                if all(explains(mistake, *pair) for pair in evidence) and (
                    mistake.fits or not any(_agree(mistake, judge, args) for _, args in wrong)
                ):
                    named = Mismatch(mistake.code, mistake.message, hint=mistake.hint).finding
                    failure.finding.code, failure.finding.message = named.code, named.message
                    failure.finding.hint = named.hint
                    raise failure
    raise failure


def _agree(mistake: Mistake, judge: Callable[..., None], args: Args) -> bool:
    """Whether the mistake would itself pass, in which case it explains no near miss."""
    assert mistake.gives
    return _failure(judge, mistake.gives(*args), args) is None


def _roughly(actual: Any, expected: Any) -> bool:
    return close(actual, expected, 1e-4 * (1 + float(np.max(np.abs(expected), initial=0))))


def whatever_the_constants(
    student: Student, variants: Sequence[dict[str, Any]], check: Callable[[Student, int], None]
) -> None:
    """Run `check(edited student, index)` on each set of given names. The course's comes first."""
    for index, values in enumerate(variants):
        try:
            check(student.given(**values), index)
        except Mismatch as mismatch:
            changed = [n for n, v in values.items() if literal(v) != literal(variants[0].get(n))]
            if not changed:
                raise
            raise mismatch.as_hard_coded(f"when {', '.join(changed)} is edited") from None


def _failure(judge: Callable[..., None], result: Any, args: Args) -> Mismatch | None:
    try:
        judge(result, *args)
    except Mismatch as mismatch:
        return mismatch
    return None


def _search(
    student: Student, callee: Callee, cases: Cases, judge: Callable[..., None]
) -> tuple[list[tuple[Any, Args]], Mismatch | None]:
    """Return each case's result, and the simplest failure."""
    seed = student.seed("cases")
    made = cases.made(seed)
    results, fault = student.try_each(callee, list(made))
    verdicts: dict[str, Mismatch | None] = {}
    for (text, args), result in zip(made.items(), results, strict=False):
        verdicts[text] = _failure(judge, result, args)
    if fault:
        verdicts[list(made)[len(results)]] = fault
    pairs = list(zip(results, made.values(), strict=False))
    text, simplest = next(((t, found) for t, found in verdicts.items() if found), ("", None))
    if simplest is None:
        return pairs, None
    code, smallest = simplest.finding.code, made[text]

    def fails(args: Args) -> bool:
        nonlocal text, simplest, smallest
        if (tried := arguments(args)) not in verdicts:
            results, fault = student.try_each(callee, [tried])
            verdicts[tried] = fault or _failure(judge, results[0], args)
        if (found := verdicts[tried]) and found.finding.code == code:
            text, simplest, smallest = tried, found, args
            return True
        return False

    is_example = list(made).index(text) < len(cases.examples)
    if cases.strategy is not None and not is_example and code not in ("timeout", "crash"):
        shrink(cases.strategy, cases.count, seed, fails)
    if not simplest.finding.call:
        around = "{}"
        # No more calls than have just finished in time, so that this cannot cost a timeout.
        again = [] if fault else [smallest] * min(REPEATS, len(pairs))
        if _passes_by_chance(student, callee, judge, again):
            around = f"[{{}} for _ in range({REPEATS})]"
            simplest.finding.message += " This happens on some calls only."
        simplest.finding.call = student.pasteable(callee, text, around)
    return pairs, simplest


def _passes_by_chance(
    student: Student, callee: Callee, judge: Callable[..., None], again: list[Args]
) -> bool:
    """Whether a call that failed can also pass, so that pasting it once may show nothing."""
    notebook = student.attempt.session.notebook
    if not again or "random" not in notebook.words(
        notebook.needs(student.attempt.names).statements
    ):
        return False
    results, _ = student.try_each(callee, list(map(arguments, again)))
    return any(_failure(judge, result, again[0]) is None for result in results)

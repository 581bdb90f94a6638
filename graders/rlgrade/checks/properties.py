"""Properties of small functions: generated once for a class, replayed in a batch, then shrunk."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import Context
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from itertools import product
from typing import Any

import numpy as np
from hypothesis.strategies import SearchStrategy

from rlgrade.checks.contrast import contrast
from rlgrade.checks.generation import generate, shrink
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Difference, as_array, difference, numeric
from rlgrade.checks.source import literal
from rlgrade.checks.student import Callee, Student, arguments
from rlgrade.recording import NotRecorded, current, is_recording, recorded, withheld

Args = Sequence[Any]
REPEATS = 16
WRONG = {
    "wrong-value": "The result is not what the task defines.",
    "wrong-shape": "The result is not of the kind that the task asks for.",
}


@dataclass(eq=False)
class Cases:
    """Argument tuples: `examples` first, then `count` from `strategy`. Define them at top level."""

    strategy: SearchStrategy[Any] | None = None
    examples: Sequence[Args] = ()
    count: int = 25
    _made: dict[int, dict[str, Args]] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.strategy, SearchStrategy | None):
            raise TypeError("Cases takes a Hypothesis strategy first; give a list as `examples=`")
        if self.count < 0:
            raise ValueError(f"the count of Cases must be 0 or more, not {self.count}")
        self.examples = list(map(_as_arguments, self.examples))
        if not self.examples and not (self.strategy is not None and self.count):
            raise ValueError("these Cases are empty, so every answer would pass")

    def made(self, seed: int) -> dict[str, Args]:
        """A kit has its cases on record, since another Hypothesis would generate others."""
        generated = self._generated
        if self.strategy is not None and (recording := current.get()):
            generated = recorded(generated, (recording.check, self.examples, self.count))
        return generated(seed)

    def _generated(self, seed: int) -> dict[str, Args]:
        if seed not in self._made:
            cases = list(self.examples)
            if self.strategy is not None and self.count:
                cases += map(_as_arguments, generate(self.strategy, self.count, seed))
            self._made = {seed: {arguments(args): args for args in cases}}
        return self._made[seed]


def _as_arguments(case: Any) -> Args:
    if not isinstance(case, tuple | list):
        raise TypeError(f"a case is a tuple of arguments, such as (x,), not {case!r:.60}")
    return case


@dataclass(frozen=True)
class Mistake:
    """A known wrong answer: what it `gives` for the arguments, or whether a result `fits` it."""

    code: str
    message: str
    gives: Callable[..., Any] | None = field(default=None, repr=False)
    fits: Callable[..., bool] | None = None  # called with the result, then the arguments
    hint: str | None = None
    other_algorithm: bool | None = None  # see Mismatch

    def __post_init__(self) -> None:
        tests = [test for test in (self.gives, self.fits) if test is not None]
        if len(tests) != 1 or not callable(tests[0]):
            raise TypeError(f"the Mistake {self.code!r} needs one function, as `gives=` or `fits=`")

    def found(self, **details: Any) -> Mismatch:
        about: Any = {"hint": self.hint, "other_algorithm": self.other_algorithm}
        return Mismatch(self.code, self.message, **about, **details)


def remembered(reference: Callable[..., Any]) -> Callable[..., Any]:
    """Like `functools.cache`, for arguments that are arrays or tables: solve each case once.

    A kit holds the results of such a function, and not its body.
    """
    known: dict[str, Any] = {}

    @wraps(reference)
    def solve(*args: Any) -> Any:
        if (key := arguments(args)) not in known:
            known[key] = reference(*args)
        return known[key]

    return recorded(solve, reference)


def holds(student: Student, callee: Callee, cases: Cases, judge: Callable[..., Any]) -> None:
    """Require that `judge(result, *args)` neither raises a Mismatch nor returns False."""

    def strictly(result: Any, *args: Any) -> None:
        verdict = judge(result, *args)
        if isinstance(verdict, bool | np.bool_) and not verdict:
            raise Mismatch("wrong-value", WRONG["wrong-value"], actual=result)

    _, failure = _search(student, callee, cases, strictly)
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
    observed: Callable[[Any, Args], tuple[Any, Args]] = lambda result, args: (result, args),
    partly: bool = True,
) -> None:
    """Require the reference's result for every case, and name the mistake that explains a miss.

    Where a call decides part of its own case, `observed` gives its result and the case as it was.
    Unless `partly`, a mistake's `gives` must match every result, and not only the wrong ones.

    Results are compared by `close`, or else by `same(actual, expected)`. Where the reference gives
    NaN, so must the answer. The reference gets copies of the arguments.
    """
    if same and accuracy is not None:
        raise TypeError("give agrees either `same` or `accuracy`: `same` replaces the comparison")
    if not all(isinstance(mistake, Mistake) for mistake in mistakes):
        raise TypeError("the `mistakes` of agrees are a list of Mistake(...)")
    if current.get():
        reference, mistakes = on_record(student, callee, reference, mistakes)

    def judge(actual: Any, *args: Any) -> None:
        expected = reference(*_copied(args))
        if same:
            code = _difference_by(same, actual, expected)
        else:
            code = difference(actual, expected, accuracy, nan_agrees=True)
            if code == "wrong-shape" and _is_one_array(expected):
                as_array(actual, np.shape(expected))  # whose message gives both shapes
        if code:
            mismatch = Mismatch(code, WRONG[code], expected=expected, actual=actual)
            mismatch.compared = args, expected, actual
            raise mismatch

    unknown: list[Mistake] = []

    def explains(mistake: Mistake, actual: Any, args: Args) -> bool:
        try:
            if mistake.fits:
                return mistake.fits(actual, *_copied(args))
            assert mistake.gives
            return bool(np.all((same or _roughly)(actual, mistake.gives(*_copied(args)))))
        except (ArithmeticError, LookupError, ValueError):
            return False  # this wrong answer would have raised here, and the student's did not
        except NotRecorded:
            if mistake.fits:  # a `gives` that is not on record is one that raised
                unknown.append(mistake)
            return False

    def judge_observed(result: Any, *args: Any) -> None:
        actual, case = observed(result, args)
        judge(actual, *case)

    results, failure = _search(student, callee, cases, judge_observed)
    results = [observed(*pair) for pair in results]
    if is_recording():
        for mistake, pair in product(mistakes, results):
            with suppress(Exception):
                explains(mistake, *pair)
    if failure is None:
        return
    if failure.finding.code == "wrong-value":
        wrong = [pair for pair in results if _failure(judge, *pair)]
        # A mistake that explains every result is surer than one that explains only the misses.
        for evidence in (results, wrong):
            for mistake in (m for m in mistakes if partly or m.fits or evidence is results):
                if all(explains(mistake, *pair) for pair in evidence) and (
                    mistake.fits or not any(_agree(mistake, judge, args) for _, args in wrong)
                ):
                    failure.rename(mistake.code, mistake.message, mistake.hint)
                    failure.other_algorithm = mistake.other_algorithm
                    raise failure
            if unknown:  # a kit cannot rule that mistake out, so it names no less sure one
                break
        if failure.compared:
            failure.finding.hint = contrast(*failure.compared[1:])
    raise failure


def on_record(
    student: Student, callee: Callee, reference: Callable[..., Any], mistakes: Sequence[Mistake]
) -> tuple[Callable[..., Any], list[Mistake]]:
    """Return the reference and the mistakes, with their results filed for a kit."""

    def named(value: Any) -> str:
        if isinstance(value, Student):  # what a reference learns from the master holds for no other
            withheld()
        return getattr(value, "__qualname__", type(value).__name__)

    def filed(function: Callable[..., Any], *which: object) -> Callable[..., Any]:
        label = student.attempt.names, callee, reference, which
        return recorded(lambda *args: function(*_copied(args)), label, named)

    # In an empty context, the many calls that a wrong answer makes on its way are not recorded.
    return filed(reference), [
        replace(m, gives=m.gives and filed(partial(Context().run, m.gives), index, m.message))
        for index, m in enumerate(mistakes)
    ]


def _agree(mistake: Mistake, judge: Callable[..., None], args: Args) -> bool:
    """Whether the mistake would itself pass, in which case it explains no near miss."""
    assert mistake.gives
    return _failure(judge, mistake.gives(*_copied(args)), args) is None


def _roughly(actual: Any, expected: Any) -> bool:
    numbers = numeric(expected)
    accuracy = None
    if numbers is not None:
        accuracy = 1e-4 * (1 + np.abs(numbers[np.isfinite(numbers)]).max(initial=0))
    return not difference(actual, expected, accuracy, nan_agrees=True)


def _is_one_array(value: Any) -> bool:
    return not isinstance(value, Mapping) and numeric(value) is not None


def _copied(args: Args) -> Args:
    """The whole class shares the cases, and a reference may work in place."""
    return [
        deepcopy(arg) if isinstance(arg, np.ndarray | list | dict | set) else arg for arg in args
    ]


def _difference_by(same: Callable[[Any, Any], Any], actual: Any, expected: Any) -> Difference:
    try:
        return "" if np.all(same(actual, expected)) else "wrong-value"
    except (TypeError, ValueError, LookupError, AttributeError):
        same(expected, expected)  # if this raises too, the fault is the check's
        return "wrong-shape"


def whatever_the_constants(
    student: Student, variants: Sequence[dict[str, Any]], check: Callable[[Student, int], None]
) -> None:
    """Run `check(edited student, index)` on each set of given names. The course's comes first."""
    if not variants:
        raise ValueError("whatever_the_constants has no variants, so every answer would pass")
    for index, values in enumerate(variants):
        try:
            check(student.given(**values), index)
        except Mismatch as mismatch:
            changed = [n for n, v in values.items() if literal(v) != literal(variants[0].get(n))]
            if not changed:
                raise
            raise mismatch.as_hard_coded(f"with other values of {', '.join(changed)}") from None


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
    results, fault = list[Any](), None
    for batch in student.in_batches(list(made)):
        more, fault = student.try_each(callee, batch)
        results += more
        if fault:
            break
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
            if student.attempt.session.has_forwarded_enough():
                return False
            results, fault = student.try_each(callee, [tried])
            verdicts[tried] = fault or _failure(judge, results[0], args)
        if (found := verdicts[tried]) and found.finding.code == code:
            text, simplest, smallest = tried, found, args
            return True
        return False

    is_example = list(made).index(text) < len(cases.examples)
    if cases.strategy is not None and not is_example and code not in ("timeout", "crash"):
        try:
            shrink(cases.strategy, cases.count, seed, fails)
        except NotRecorded:  # a kit can only offer the shortest of its own cases
            alike = [t for t in made if (found := verdicts.get(t)) and found.finding.code == code]
            fails(made[min(alike, key=len)])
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
    words = notebook.words(notebook.needs(student.attempt.names).statements) if again else set()
    if words.isdisjoint(["random", "rng"]) or student.attempt.session.has_forwarded_enough():
        return False
    results, _ = student.try_each(callee, list(map(arguments, again)))
    return any(_failure(judge, result, again[0]) is None for result in results)

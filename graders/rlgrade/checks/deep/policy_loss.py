"""What the losses of a policy share: a mean or a sum over steps, judged one part at a time."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.deep.loss import Loss
from rlgrade.checks.deep.observations import Gradients, Seen
from rlgrade.checks.deep.proportion import Proportion
from rlgrade.checks.deep.tensors import tensor_text
from rlgrade.checks.functions import Claim
from rlgrade.checks.mismatch import Mismatch, Words
from rlgrade.checks.numbers import Floats, numeric
from rlgrade.checks.properties import Args, Cases, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee, Student, as_function

Random = np.random.RandomState  # whose draws, unlike a Generator's, are the same in every NumPy
Draw = Callable[[Random, int], Args]  # a case with this many steps
TOLERANCE = 2e-3  # leaves room for a guard such as log(p + 1e-5)
REDUCTIONS = {"mean": ["mean"], "sum": ["sum"], "either": ["mean", "sum"], "any": []}
REPEATS = 32


@dataclass(frozen=True)
class Part(Claim):
    """A claim that judges the gradient of one argument alone."""

    about: str = ""


class PolicyLoss(Loss):
    """A `Loss` whose reference is a mean over the rows of its first argument.

    `reduction` is "mean", "sum", "either", or "any" for any positive factor; with "exact", every
    part has its own fixed weight. Claims go from simple to subtle, and one fault that fails several
    is reported once. A `standardised` loss may take either kind of deviation.

    Gradients must agree to 0.2%, which allows a guard such as `log(p + 1e-8)`.
    """

    def __init__(
        self,
        callee: Callee,
        reference: Callable[..., Gradients],
        mistakes: Sequence[Mistake] = (),
        *,
        reduction: str,
        standardised: bool = False,
        **settings: Any,
    ) -> None:
        if reduction != "exact":
            require_one_of("reduction", reduction, *REDUCTIONS)
        factor = Proportion(exact=reduction == "exact", tolerance=TOLERANCE)
        super().__init__(callee, reference, mistakes, factor=factor, **settings)
        self.reductions, self.standardised = REDUCTIONS.get(reduction, []), standardised
        if self.reductions:
            self.leeway = ", as a mean" if reduction != "sum" else ", times the number of steps"

    def check(self, student: Student, claim: Claim) -> None:
        if failure := self._failure(student, claim):
            raise failure
        # A wrong direction has no size to speak of.
        if self.reductions and not any(self._failure(student, c) for c in self.claims.values()):
            self._check_size(student, claim)

    def check_flow(self, student: Student) -> None:
        if len(self.reductions) > 1:
            student.attempt.form = self._reduction(student)
        super().check_flow(student)

    def _failure(self, student: Student, claim: Claim) -> Mismatch | None:
        try:
            student.once((self, claim.title), partial(super().check, student, claim))
        except Mismatch as failure:
            return failure
        return None

    def diagnosis(self, student: Student, claim: Claim, wrong: list[Seen]) -> Mismatch | None:
        """The claim's own mistakes need fit only its cases, and a `fits` is the last resort."""
        seen = sorted(self._all_seen(student), key=lambda case: len(case.text))
        for fault in (fault for case in seen for fault in case.faults()):
            if fault.finding.code == "wrong-shape":
                return fault
        reference, mistakes = self._filed(student, claim)
        known = [mistake for mistake in mistakes if mistake.gives]
        # One step has no deviation, so many mistakes do something else there.
        several = [case for case in seen if len(case.args[0]) > 1]
        own = [case for case in self.calls.seen(student, claim.cases) if case in several]
        if not set(own).isdisjoint(wrong):
            turned = [] if self.proportion.exact else list(map(_turned, known))
            for_claim = [mistake for mistake in mistakes[: len(claim.mistakes)] if mistake.gives]
            named = self._named([*known, *turned], reference, several)
            if named := named or self._named(for_claim, reference, own):
                return named
        claims = list(self.claims.values())
        for earlier in claims[: claims.index(claim)]:
            is_apart = isinstance(claim, Part) and claim.about != getattr(earlier, "about", "")
            if not is_apart and (failure := self._failure(student, earlier)):
                raise failure
        if not all(case.is_finite for case in wrong):
            return None
        return self._named([mistake for mistake in mistakes if mistake.fits], reference, wrong)

    def _filed(
        self, student: Student, claim: Claim | None = None
    ) -> tuple[Callable[..., Gradients], list[Mistake]]:
        reference, mistakes = super()._filed(student, claim)
        if not isinstance(claim, Part):
            return reference, mistakes
        return lambda *case: {claim.about: reference(*case)[claim.about]}, mistakes

    def _check_size(self, student: Student, claim: Claim) -> None:
        reference, _ = self._filed(student, claim)
        sized = []
        for case in self.calls.seen(student, claim.cases):
            actual, expected, _ = self._pair(case, reference(*case.args), reference)
            if np.abs(expected).max() > 1e-3:
                sized.append((case, float(actual @ expected / (expected @ expected))))
        misses = [[pair for pair in sized if not self._is(r, *pair)] for r in self.reductions]
        if all(misses):
            nearest = min(misses, key=len)
            case, factor = min(nearest, key=lambda pair: len(pair[0].text))
            wanted = " or the ".join(self.reductions)
            message = (
                f"The gradient points the right way, but its size is not that of the {wanted}."
            )
            call = self.calls.pasteable(student, case)
            size = Words(f"{factor:.3g} times the gradient of the mean")
            raise Mismatch("wrong-weight", message, call=call, actual=size, credit=0.5)

    def _is(self, reduction: str, case: Seen, factor: float) -> bool:
        steps = len(case.args[0])
        wanted = [1.0, np.sqrt(steps / (steps - 1))] if self.standardised else [1.0]
        size = factor / steps if reduction == "sum" else factor
        return bool(np.isclose(size, wanted, rtol=2 * TOLERANCE).any())

    def _reduction(self, student: Student) -> str:
        """Only a sum grows when its steps are repeated, however wrong its terms are."""
        if student.attempt.timeouts or self.calls.steps:
            return ""
        case = next(iter(self.claims.values())).cases.examples[0]
        longer = [np.concatenate([a] * REPEATS) if isinstance(a, np.ndarray) else a for a in case]
        function, setup = as_function(self.calls.callee)
        calls = [f"({function})(*{tensor_text(list(args))})" for args in (case, longer)]
        results, failure = student.try_evaluate(calls, setup)
        losses = numeric(results)
        if failure or losses is None or losses.size != 2 or not np.isfinite(losses).all():
            return ""
        short, long = np.abs(losses.ravel())
        return "" if short < 1e-4 else "sum" if long > REPEATS / 3 * short else "mean"


def _turned(mistake: Mistake) -> Mistake:
    def gives(*case: Any) -> Gradients:
        assert mistake.gives
        return {name: -part for name, part in mistake.gives(*case).items()}

    return replace(mistake, message=f"{mistake.message} The sign is reversed too.", gives=gives)


def taking(change: Callable[..., Args], mistake: Mistake) -> Mistake:
    """Return the mistake for a rule whose cases `change` turns into the mistake's own."""
    gives, fits = mistake.gives, mistake.fits
    return replace(
        mistake,
        gives=gives and (lambda *case: gives(*change(*case))),
        fits=fits and (lambda gradients, *case: fits(gradients, *change(*case))),
    )


def drawn(draw: Draw, sizes: Sequence[int], *examples: Args) -> Cases:
    """Return a fixed case of each size, these examples, and a few that follow the grading seed."""
    fixed = [draw(Random(seed), steps) for seed, steps in enumerate(sizes)]
    seeds = st.integers(len(sizes), 2**31)
    fresh = seeds.map(lambda seed: draw(Random(seed), sizes[0]))
    return Cases(fresh, [*fixed, *examples], count=3)


def single_step(draw: Draw) -> Claim:
    return Claim("It works for a single step.", drawn(draw, [1, 1]), 0.5)


def spread(random: Random, bound: float, *shape: int) -> Floats:
    """Return short numbers of either sign, none of them near 0."""
    sizes = random.uniform(0.1 * bound, bound, shape).round(2)
    return np.asarray(sizes * random.choice([-1, 1], shape))


def slopes(function: Callable[[Floats], Any], at: Floats) -> Floats:
    """Return the gradient of the function's mean, so that a mistake need only give its terms."""
    steps = 1e-5 * np.eye(at.size).reshape(-1, *at.shape)
    changes = [np.mean(function(at + step) - function(at - step)) for step in steps]
    return np.reshape(changes, at.shape) / 2e-5


def anything(*_: Any) -> bool:
    """For the `fits` of a last resort: the claim's cases leave only one part to be wrong."""
    return True


def note_overflow(rule: Loss, student: Student, cases: Cases) -> None:
    """Such logits are beyond the task, so they cost no marks."""
    with suppress(Mismatch):
        if not any(case.is_finite for case in rule.calls.seen(student, cases)):
            student.note(
                "With logits that lie far apart, the gradient holds NaN. `log_softmax` stays "
                "finite where the logarithm of a softmax does not."
            )

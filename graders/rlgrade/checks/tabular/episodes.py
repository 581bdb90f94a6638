"""What rules for prediction share. Episodes are lists of (s, a, reward, s_next, terminated)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.functions import Claim, Clue, Function
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import difference, numeric
from rlgrade.checks.properties import WRONG, Args, Mistake
from rlgrade.checks.student import Callee, Driven, Student, argument_after, arguments
from rlgrade.checks.tabular.targets import DISCOUNTS, QUARTERS
from rlreference.episodes import Episode

Fit = Callable[[int], int]
UNDISCOUNTED = Clue(
    "wrong-discount",
    "It is right when gamma is 1, but not with a discount.",
    lambda *case: (*case[:-1], 1.0),
)
NAN = Mistake(
    "wrong-value",
    "It gives NaN, as 0 / 0 does.",
    fits=lambda actual, *_: (found := numeric(actual)) is not None and bool(np.isnan(found).any()),
    hint="Look at each division. What should the result be when its divisor is 0?",
)


def chain(*steps: tuple[int, int, float], last: int = 0, ends: bool = True) -> Episode:
    """Chain (state, action, reward) triples into an episode that leads to the state `last`."""
    reached = [state for state, _, _ in steps[1:]] + [last]
    return [(*step, reached[t], ends and t == len(steps) - 1) for t, step in enumerate(steps)]


def finishing(episode: Episode, last: int | None = None, ends: bool = True) -> Episode:
    """Return the episode with another last flag, and perhaps another last state."""
    *step, reached, _ = episode[-1]
    final: Any = (*step, reached if last is None else last, ends)
    return [*episode[:-1], final]


def without_repeats(episode: Episode, first: int = 0) -> Episode:
    """Give each step a state of its own, counting from `first`."""
    return [(first + t, a, r, first + t + 1, ends) for t, (_, a, r, _, ends) in enumerate(episode)]


@st.composite
def random_episodes(draw: st.DrawFn, repeats: bool = True, ends: bool = True) -> Args:
    shape = draw(st.integers(1, 4)), draw(st.integers(1, 3))
    states = st.integers(0, shape[0] - 1)
    step = st.tuples(states, st.integers(0, shape[1] - 1), QUARTERS)
    steps = st.lists(step, min_size=1, max_size=6, unique_by=None if repeats else lambda s: s[0])
    played = draw(st.lists(st.tuples(steps, states, st.booleans()), min_size=1, max_size=3))
    episodes = [chain(*steps, last=last, ends=ends and flag) for steps, last, flag in played]
    return episodes, shape, draw(DISCOUNTS)


class Prediction(Function):
    """A function of episodes, which must keep nothing from one call to the next."""

    partly = False  # among so many mistakes, one would fit a lone miss by chance

    def explain(self, student: Student, claim: Claim, failure: Mismatch) -> None:
        finding = failure.finding
        cases = [claim.telling] if claim.telling else []
        if finding.code == "exception":
            # What was kept may fit only the course's table, the first one tried or the largest.
            cases += [
                c.without(*case) for case in cases for c in self.clues if c.code == "hard-coded"
            ]
            examples = next(iter(self.claims.values())).cases.examples
            cases += [examples[0], examples[-1]]
        is_vague = finding.code == "exception" or finding.message.startswith(WRONG["wrong-value"])
        if is_vague and (case := next((c for c in cases if self._remembers(student, c)), None)):
            failure.rename("leak-across-episodes", "Its result depends on the calls before it.")
            calls = "[{} for _ in range(2)]"
            finding.call = student.pasteable(self._driven, arguments(case), calls)
        else:
            super().explain(student, claim, failure)

    @property
    def _driven(self) -> Callee:
        if self.in_place is None:
            return self.callee
        return Driven(argument_after, self.callee, self.in_place)

    def _remembers(self, student: Student, case: Args) -> bool:
        between = UNDISCOUNTED.without(*case)
        results, fault = student.try_each(self._driven, [*map(arguments, (case, between, case))])
        if fault:
            return False
        (first, played), (again, replayed) = (self.observed(r, case) for r in results[::2])
        try:
            changed = difference(again, first, nan_agrees=True)
        except TypeError:  # not numbers
            return False
        return bool(changed) and arguments(played) == arguments(replayed)

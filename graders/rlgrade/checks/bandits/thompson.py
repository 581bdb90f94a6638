"""Thompson sampling: the best of one draw from each arm's Beta posterior."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from rlgrade.checks import Criterion, Mismatch, Student
from rlgrade.checks.bandits.histories import History, Picker, history, one_apart
from rlgrade.checks.chance.choices import frequency_mismatch
from rlgrade.checks.chance.distribution import judge_frequencies
from rlgrade.checks.settings import is_within, require

POINTS = 5000
# An arm, its (wins, count), and that of the rest.
# Among many doubtful arms, a sure one's share moves far with a slight change in their tails.
RECORDS = [
    (-1, (900, 1000), (0, 0)),
    (0, (450, 1000), (0, 3)),
    (1, (980, 1000), (1, 1)),
    (2, (370, 1000), (30, 100)),
    (0, (0, 0), (0, 0)),
    (3, (0, 0), (30, 100)),  # the doubtful arm's low draws matter too
    (0, (499, 500), (499, 500)),  # the draws differ only in late digits
    (1, (90, 100), (10, 100)),  # no doubt is left, so any added exploring shows
]

HINT = (
    "Print the two parameters of each belief. If they are right, print the draws: is there one for "
    "each arm, and is anything done to them before the largest is taken?"
)


@dataclass(eq=False, kw_only=True)
class ThompsonSampling(Picker):
    """`callee(wins, count, t, rng)` picks the best of one draw from each arm's Beta posterior.

    See `rlgrade.checks.bandits` for adapters. Criteria: `sampling`, `posterior`, `variants`.
    """

    REPEATED = ("posterior",)

    prior: tuple[float, float] = (1, 1)

    def check_settings(self) -> None:
        is_pair = isinstance(self.prior, tuple | list) and len(self.prior) == 2
        is_prior = is_pair and all(is_within(part, 0.5, 100) for part in self.prior)
        require("prior", self.prior, is_prior, "two numbers from 0.5 to 100")

    def own_criteria(self) -> dict[str, Criterion]:
        title = "The draws are from Beta({:g} + wins, {:g} + losses), one for each arm."
        return {
            "sampling": Criterion("The choice comes from random draws.", 1, self.check_sampling),
            "posterior": Criterion(title.format(*self.prior), 2, self.check_posterior),
        }

    def glance(self, student: Student) -> None:
        quick = replace(self)
        quick.is_variant = True
        quick.check_posterior(student)

    def check_sampling(self, student: Student) -> None:
        # One arm has the best mean, but wins the draw at most 6 times in 10.
        doubtful = np.resize([(2, 3), (1, 2), (0, 1), (2, 4), (1, 3), (2, 5)], (self.size - 1, 2))
        shown = history(*np.insert(doubtful, self.size // 2, (3, 4), axis=0).T)
        arms = student.once((self, "doubt"), lambda: next(self.pulled(student, [shown], 60)))
        if len(set(arms)) == 1:
            message = "Although every arm is in doubt, the same one is pulled every time."
            call = self.call(student, shown, 20)
            raise Mismatch("posterior-not-sampled", message, call=call, actual=arms[0])

    def check_posterior(self, student: Student) -> None:
        def draw(shown: History, turn: int) -> list[int]:
            return next(self.pulled(student, [shown], 60 if self.is_variant else 300, turn))

        def report(shown: History, law: list[float], seen: list[int]) -> Mismatch:
            message = "The arms are not pulled as often as each one's belief gives the best draw."
            call = self.call(student, shown, 2000)
            return frequency_mismatch("wrong-posterior", message, seen, law, call, hint=HINT)

        if not self.is_variant:
            self.check_sampling(student)
        for shown, law in self._plan:
            judge_frequencies(partial(draw, shown), law, partial(report, shown, law))

    @cached_property
    def _plan(self) -> list[tuple[History, list[float]]]:
        records = RECORDS[:2] if self.is_variant else RECORDS
        histories = [one_apart(self.size, *record) for record in records]
        return [(shown, self._law(shown)) for shown in histories]

    def _law(self, shown: History) -> list[float]:
        """Return each arm's chance of the best draw, by quadrature."""
        angle = (np.arange(POINTS) + 0.5) * np.pi / POINTS
        x = (1 - np.cos(angle)) / 2  # dense at the ends, where sure arms are narrowest
        a, b = self.prior[0] + shown.wins, self.prior[1] + shown.count - shown.wins
        logs = np.outer(a - 1, np.log(x)) + np.outer(b - 1, np.log1p(-x))
        mass = np.exp(logs - logs.max(axis=1, keepdims=True)) * np.sin(angle)
        mass /= mass.sum(axis=1, keepdims=True)
        below = (mass.cumsum(axis=1) - mass / 2).clip(min=1e-300)
        law = (mass / below * below.prod(axis=0)).sum(axis=1)
        return [float(chance) for chance in law / law.sum()]

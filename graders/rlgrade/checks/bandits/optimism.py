"""A greedy rule whose estimates start too high."""

from dataclasses import dataclass
from functools import cached_property

from rlgrade.checks import Criterion, Student
from rlgrade.checks.bandits.histories import (
    Picker,
    Ranking,
    Scores,
    Slip,
    awkward_means,
    means,
    one_apart,
)
from rlgrade.checks.settings import is_within, require


def _averages(initial: float, imagined: int) -> Scores:
    return lambda wins, count, t: means(wins + imagined * initial, count + imagined, initial)


def _stepped(initial: float, step: float) -> Scores:
    """The estimates after constant steps. Each arm's wins come before its losses."""
    kept = 1 - step
    return lambda wins, count, t: (1 - (1 - initial) * kept**wins) * kept ** (count - wins)


@dataclass(eq=False, kw_only=True)
class OptimisticStart(Picker):
    """`callee(wins, count, t, rng, initial)` picks an arm whose optimistic estimate is the best.

    `imagined` pulls paid `initial`, and stay in the mean; with 0, the first real pull replaces it.
    `step` is a constant step size in place of the mean. An adapter must take `initial`; see
    `rlgrade.checks.bandits`. Criteria: `estimates`, `variants`.
    """

    SIGNATURE = (*Picker.SIGNATURE, "initial")
    OFFERED = (*Picker.OFFERED, "initial")
    REPEATED = ("estimates",)

    imagined: int = 1  # pulls that paid `initial`; with 0, the first real pull replaces it
    step: float | None = None  # a constant step size, in place of the average

    def check_settings(self) -> None:
        require("callee", self.takes, "initial" in self.takes, "a function that takes `initial`")
        require("imagined", self.imagined, is_within(self.imagined, 0, kind=int), "0 or more")
        is_step = self.step is None or (is_within(self.step, 1e-9, 1) and "pulls" in self.takes)
        require("step", self.step, is_step, "above 0 and at most 1, for an adapter with `pulls`")

    def own_criteria(self) -> dict[str, Criterion]:
        title = "The arm has the best estimate, given the optimistic start."
        return {"estimates": Criterion(title, 3, self.check_estimates)}

    def check_estimates(self, student: Student) -> None:
        for initial, ranking in self._rankings.items():
            self.check_ranking(student, ranking, initial=initial)

    @cached_property
    def _rankings(self) -> dict[float, Ranking]:
        starts = [2.0] if self.is_variant else [3, 0.5, 0.0, -2.0]
        return {initial: self._ranking(initial) for initial in starts}

    def _scores(self, initial: float) -> Scores:
        return _stepped(initial, self.step) if self.step else _averages(initial, self.imagined)

    def _ranking(self, initial: float) -> Ranking:
        size = self.size
        kept = "The optimistic value is averaged in as if it were one pull."
        slips = [
            Slip("hard-coded", "The optimistic value is not used.", self._scores(1.0)),
            Slip(
                "wrong-value",
                "It drops the optimistic value after an arm's first pull, though that should "
                "stay in the mean.",
                _averages(initial, 0),
            ),
            Slip("wrong-value", kept, _averages(initial, 1)),
        ]
        if self.imagined and not self.step:
            message, paid = "The imagined pull is not counted.", self.imagined * initial
            slips.append(
                Slip("wrong-visit-count", message, lambda w, n, t: means(w + paid, n, paid))
            )
        unexplained = "not-greedy", "The arm does not have the best optimistic estimate."
        examples = [one_apart(size, 1, (0, 0), (3, 4)), one_apart(size, 2, (1, 9), (0, 1))]
        return Ranking(
            size, self._scores(initial), slips, unexplained, awkward_means(size) + examples
        )

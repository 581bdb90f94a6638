"""Epsilon-greedy on the arms' empirical means, with an epsilon that may follow a schedule."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import mode
from typing import Any, Literal

import numpy as np

from rlgrade.checks import Code, Criterion, Mismatch, Student
from rlgrade.checks.bandits.histories import (
    History,
    Picker,
    Ranking,
    Slip,
    awkward_means,
    history,
    means,
)
from rlgrade.checks.chance.choices import Choices, Situation
from rlgrade.checks.settings import is_within, require, require_one_of


def _rate(epsilon: float) -> dict[str, Any]:
    return {"epsilon": epsilon, "schedule": Code(f"lambda t: {epsilon}")}


@dataclass(eq=False, kw_only=True)
class EpsilonGreedyBandit(Picker):
    """`callee(wins, count, t, rng, epsilon)` picks an arm, epsilon-greedily on the means.

    An adapter takes `epsilon`, or `schedule`, a function of `t`; see `rlgrade.checks.bandits`.
    `explores` is "all" or "others". `untried` is an untried arm's mean; `math.inf` tries it first.
    Criteria: `greedy`, `exploration`, `variants`, and `schedule` if the adapter takes one.
    """

    SIGNATURE = (*Picker.SIGNATURE, "epsilon")
    OFFERED = (*Picker.OFFERED, "epsilon", "schedule")
    REPEATED = ("greedy", "exploration")

    explores: Literal["all", "others"] = "all"
    untried: float = 0.0  # the mean of an arm that was never pulled

    def check_settings(self) -> None:
        is_told = not {"epsilon", "schedule"}.isdisjoint(self.takes)
        require("callee", self.takes, is_told, "a function that takes `epsilon` or `schedule`")
        require_one_of("explores", self.explores, "all", "others")
        require("untried", self.untried, is_within(self.untried, -1e9), "a number, or infinity")

    def own_criteria(self) -> dict[str, Criterion]:
        greedy = "With epsilon 0, the arm has the best empirical mean."
        among = "all arms" if self.explores == "all" else "the other arms"
        exploring = f"With probability epsilon, the arm is uniform over {among}."
        criteria = {
            "greedy": Criterion(greedy, 2, self.check_greedy),
            "exploration": Criterion(exploring, 2, self.check_exploration),
            "schedule": Criterion(
                "Epsilon is the schedule's at each pull.", 1, self.check_schedule
            ),
        }
        if "schedule" not in self.takes:
            del criteria["schedule"]
        return criteria

    def check_greedy(self, student: Student) -> None:
        shown, draws = self._ranked(), 50 if self.is_variant else 1500
        if len(seen := set(next(self.pulled(student, [shown], draws, **_rate(0.0))))) > 1:
            message = "Epsilon is 0 and one arm is best, yet several are pulled."
            call = self.call(student, shown, draws, **_rate(0.0))
            raise Mismatch("wrong-exploration-rate", message, call=call, actual=sorted(seen))
        self.check_ranking(student, self._ranking, **_rate(0.0))
        if not self.is_variant:
            tied = history(np.zeros(self.size), np.zeros(self.size))
            if len(set(next(self.pulled(student, [tied], 30, **_rate(0.0))))) == 1:
                student.note("Among tied arms you always take the same one; a random one is safer.")

    def check_exploration(self, student: Student) -> None:
        shown = self._ranked()
        row, others = tuple(means(shown.wins, shown.count).tolist()), self.explores == "others"
        rates, draws = ([1.0], 200) if self.is_variant else ([1.0, 0.4, 0.1], 600)
        choices = Choices(lambda met: self.call(student, shown, draws, **_rate(met.epsilon)))

        def draw(turn: int) -> None:
            for part, epsilon in enumerate(rates):
                (arms,) = self.pulled(student, [shown], draws, 3 * turn + part, **_rate(epsilon))
                choices.actions[Situation(row, epsilon, spares_best=others)] += arms

        choices.judge_as_the_whole_task(draw)

    def check_schedule(self, student: Student) -> None:
        """A rate that is a little out is another criterion's finding, so a quarter decides."""
        draws = max(40, 400 // self.size)  # which luck misjudges less than once in 1e12
        histories = [self._ranked(), self._ranked(25)]
        times, usual = tuple(shown.t for shown in histories), None
        for now in (0.0, 1.0):
            schedule = Code(f"lambda t: {now} if t in {times} else {1 - now}")
            pulled = list(self.pulled(student, histories, draws, epsilon=now, schedule=schedule))
            usual = usual or list(map(mode, pulled))
            for shown, arms, greedy in zip(histories, pulled, usual, strict=True):
                if (arms.count(greedy) < 0.75 * draws) != bool(now):
                    raise Mismatch(
                        "wrong-exploration-rate",
                        f"After {shown.t} pulls, epsilon is not the schedule's value at {shown.t}.",
                        call=self.call(student, shown, draws, epsilon=now, schedule=schedule),
                        expected="any arms" if now else "always the same arm",
                        actual=arms[:20],
                    )

    def _ranked(self, times: int = 1) -> History:
        """Equal counts and one best arm: nearly any idea of a mean ranks these arms alike."""
        wins = np.roll(np.arange(self.size) + 1, 2)
        return history(times * wins, np.full(self.size, times * max(20, self.size)))

    @cached_property
    def _ranking(self) -> Ranking:
        untried = f"An untried arm's mean does not count as {self.untried:g}."
        slips = [
            Slip("not-greedy", "Arms are ranked by their wins, not their means.", lambda w, *_: w),
            Slip("not-greedy", "The mean divides by a pull too many.", lambda w, n, t: w / (n + 1)),
            Slip("not-greedy", untried, lambda w, n, t: means(w, n, math.inf)),
            Slip("not-greedy", untried, lambda w, n, t: means(w, n)),
        ]
        return Ranking(
            self.size,
            lambda w, n, t: means(w, n, self.untried),
            slips,
            ("not-greedy", "With epsilon 0, the arm does not have the best empirical mean."),
            awkward_means(self.size),
        )

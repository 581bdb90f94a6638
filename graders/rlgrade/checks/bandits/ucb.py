"""Upper confidence bounds: the mean plus kappa * sqrt(ln t / count)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from rlgrade.checks import Criterion, Mismatch, Student
from rlgrade.checks.bandits.histories import History, Picker, Ranking, Slip, history, one_apart
from rlgrade.checks.numbers import Floats
from rlgrade.checks.settings import is_within, require, require_one_of


@dataclass(eq=False, kw_only=True)
class UCB(Picker):
    """`callee(wins, count, t, rng)` picks any arm with the best mean + kappa sqrt(ln t / count).

    `log_of` is "t" or "t + 1". `untried` arms come "first"; "in order" if arm `t` may be pulled at
    time `t`; or "padded" if the bonus divides by count + 1 instead. `kappa` is varied if `given`
    names it or an adapter takes it. Criteria: `untried`, `bounds`, `variants`.

    Example, for an agent; `help(rlgrade.checks.bandits)` describes adapters and `arms`:

        def trained(nb, num_arms, pulls, kappa):
            agent = nb.Confident(num_arms, kappa)
            for arm, reward in pulls:
                agent.observe(arm, reward)
            return agent.act

        test_confident = UCB(trained, kappa=2, log_of="t + 1").checks("Confident")
    """

    OFFERED = (*Picker.OFFERED, "kappa")
    REPEATED = ("bounds", "untried")
    OTHER_VALUES = Picker.OTHER_VALUES | {"kappa": (2.4, 0.15)}

    kappa: float = 2**0.5
    log_of: Literal["t", "t + 1"] = "t"
    untried: Literal["first", "in order", "padded"] = "first"  # padded: divide by count + 1

    def check_settings(self) -> None:
        require("kappa", self.kappa, is_within(self.kappa, 1e-9, 1e9), "above 0")
        require_one_of("log_of", self.log_of, "t", "t + 1")
        require_one_of("untried", self.untried, "first", "in order", "padded")

    def own_criteria(self) -> dict[str, Criterion]:
        title = "Once all are tried, the arm has the highest mean plus bonus."
        criteria = {
            "untried": Criterion("An untried arm comes first.", 1, self.check_untried),
            "bounds": Criterion(title, 2, self.check_bounds),
        }
        if self.untried == "padded":
            del criteria["untried"]
        return criteria

    def glance(self, student: Student) -> None:
        self.check_ranking(student, replace(self._ranking, slips=()), kappa=self.kappa)

    def check_untried(self, student: Student) -> None:
        pulled = self.pulled(student, self._starts, 1, kappa=self.kappa)
        for shown, (arm,) in zip(self._starts, pulled, strict=True):
            if shown.count[arm]:
                raise Mismatch(
                    "untried-arm-skipped",
                    "A tried arm is pulled while another has never been.",
                    call=self.call(student, shown, 1, kappa=self.kappa),
                    expected=f"one of {np.flatnonzero(shown.count == 0).tolist()}",
                    actual=arm,
                )

    def check_bounds(self, student: Student) -> None:
        self.check_ranking(student, self._ranking, kappa=self.kappa)

    @cached_property
    def _starts(self) -> list[History]:
        size = self.size
        if self.untried == "in order":
            firsts = [np.arange(size) < t for t in range(size)]
            return [history(won * tried, tried) for tried in firsts for won in (1, 0)]
        return [
            *(one_apart(size, at, (won, 1), (0, 0)) for at in (0, -1) for won in (1, 0)),
            *(one_apart(size, at, (0, 0), (1, 1)) for at in range(size)),
            one_apart(size, 0, (0, 0), (0, 0)),
            history([0, 1, *[5000] * (size - 2)], [0, 1, *[9000] * (size - 2)]),
        ]

    @cached_property
    def _ranking(self) -> Ranking:
        kappa, later, padding = self.kappa, self.log_of == "t + 1", self.untried == "padded"

        def width(n: Floats, t: Any) -> Floats:
            return np.asarray(np.sqrt(np.log(t + later) / (n + padding)))

        def bonus(message: str, changed: Callable[[Floats, Any], Floats]) -> Slip:
            return Slip("wrong-bonus", message, lambda w, n, t: w / n + kappa * changed(n, t))

        def scaled(message: str, factor: float) -> Slip:
            return bonus(message, lambda n, t: factor * width(n, t))

        def mean(message: str, changed: Callable[[Floats, Floats], Floats]) -> Slip:
            return Slip("wrong-value", message, lambda w, n, t: changed(w, n) + kappa * width(n, t))

        def optimistic(initial: float) -> Slip:
            message = "This is an optimistic start: it has no bonus that grows with time."
            return Slip("wrong-bonus", message, lambda w, n, t: (w + initial) / (n + 1), True)

        right = scaled("", 1).scores
        slips = [
            scaled("There is no bonus.", 0)._replace(other_algorithm=True),
            scaled("The bonus is subtracted.", -1),
            scaled("The bonus has the wrong size, as if its constant were left out.", 1 / kappa),
            scaled(
                "The bonus has the wrong size, as if a factor were under the root.", kappa**-0.5
            ),
            scaled("The logarithm has base 10.", np.log(10) ** -0.5),
            scaled("The logarithm has base 2.", np.log(2) ** -0.5),
            bonus("The logarithm counts a pull too many.", lambda n, t: width(n, t + 1)),
            bonus("The logarithm counts a pull too few.", lambda n, t: width(n, t - 1)),
            bonus("The bonus divides by a pull too many.", lambda n, t: width(n + 1, t)),
            bonus("The root is missing.", lambda n, t: width(n, t) ** 2),
            bonus("The count is outside the root.", lambda n, t: width(n * n, t)),
            bonus("The logarithm is missing.", lambda n, t: np.sqrt(t / n)),
            mean("The bonus is added to the wins, not to their mean.", lambda w, n: w),
            mean("The mean divides by a pull too many.", lambda w, n: w / (n + 1)),
            mean("The mean is divided by the count twice.", lambda w, n: w / n**2),
            Slip("not-greedy", "The lowest bound is taken.", lambda w, n, t: -right(w, n, t)),
            *map(optimistic, (1, 2, 5, 10)),
        ]
        message = "The arm does not have the highest mean plus bonus."
        return Ranking(self.size, right, slips, ("wrong-bonus", message))

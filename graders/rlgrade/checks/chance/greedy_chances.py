"""The chances with which an epsilon-greedy policy takes each action."""

from functools import partial
from typing import Any

import numpy as np

from rlgrade.checks.chance.epsilon_greedy import ROWS, TIED_ROWS, sized
from rlgrade.checks.criteria import Criterion, Rule
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, as_array
from rlgrade.checks.properties import Cases, holds
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee, Student

ROUNDING = 1e-5
UNTIED_ROWS = [row for (row,) in ROWS.examples if len(row) > 1 and np.ptp(row) > 0.01]


class EpsilonGreedyChances(Rule):
    """`callee(q, epsilon)` returns each action's chance. Without `explores`, epsilon is 0.

    `ties` is "random" for equal shares, or "any". `actions` fixes their number.
    Criteria: `greedy`, `exploration` and `ties`, 1 each.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        ties: str = "random",
        actions: int | None = None,
        explores: bool = True,
    ) -> None:
        require_one_of("ties", ties, "random", "any")
        self.callee, self.ties, self.actions, self.explores = callee, ties, actions, explores

    def criteria(self) -> dict[str, Criterion]:
        def criterion(title: str, rows: Any, *rates: float) -> Criterion:
            cases = [(np.array(sized(q, self.actions), float), e) for e in rates for q in rows]
            return Criterion(title, 1, partial(self._check, Cases(examples=cases)))

        rates = (0.3, 1.0, 0.05) if self.explores else (0.0,)
        tied = "equally" if self.ties == "random" else "in any way"
        criteria = {
            "greedy": criterion("With epsilon 0, the best action is certain.", UNTIED_ROWS, 0.0),
            "exploration": criterion("All actions share epsilon equally.", UNTIED_ROWS, *rates),
            "ties": criterion(f"Tied best actions share the rest {tied}.", TIED_ROWS, *rates),
        }
        if not self.explores:
            del criteria["exploration"]
        return criteria

    def glance(self, student: Student) -> None:
        self.criteria()["exploration" if self.explores else "greedy"].check(student)

    def _check(self, cases: Cases, student: Student) -> None:
        holds(student, self.callee, cases, self._judge)

    def _judge(self, result: Any, q: Floats, epsilon: float) -> None:
        chances, is_best = as_array(result, q.shape), q == q.max()
        least, worse, best = epsilon / len(q), chances[~is_best], chances[is_best]
        if not abs(chances.sum() - 1) < ROUNDING or chances.min() < -ROUNDING:
            code, message = "wrong-expectation", "The chances do not add up to 1."
        elif worse.size and worse.max() > least + ROUNDING and (not epsilon or np.ptp(worse)):
            code, message = "not-greedy", "An action that is not a best one is preferred."
        elif not np.allclose(worse, least, rtol=0, atol=ROUNDING):
            code, message = "wrong-exploration-rate", "A worse action has the wrong chance."
        elif best.min() < least - ROUNDING:
            code, message = "uneven-exploration", "A best action lacks its share of epsilon."
        elif self.ties == "random" and np.ptp(best) > ROUNDING:
            code, message = "biased-ties", "Equally good actions have different chances."
        else:
            return
        raise Mismatch(code, message, actual=result)

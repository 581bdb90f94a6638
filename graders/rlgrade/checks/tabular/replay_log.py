"""Q-learning from a fixed log, whose steps are (s, a, reward, s_next, terminated)."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.budgets import Budget
from rlgrade.checks.functions import Claim, Function, adapted
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Args, Cases, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee, Student
from rlgrade.checks.tabular.episodes import Fit, random_episodes
from rlgrade.checks.tabular.targets import (
    QUARTERS,
    RATES,
    UPDATE_SLIPS,
    Slip,
    Step,
    slipping,
)
from rlgrade.checks.walks import episode_walk
from rlreference.episodes import Episode


@st.composite
def _replays(draw: st.DrawFn, ends: bool) -> Args:
    episodes, shape, gamma = draw(random_episodes(ends=ends))
    Q = np.reshape([draw(QUARTERS) for _ in range(math.prod(shape))], shape)
    log = [step for steps in episodes for step in steps]
    return Q, log, draw(st.integers(1, 3)), draw(RATES), gamma


_START = np.array([[1.0, 0.0], [-4.0, -2.0], [8.0, 3.0]])
_GOING_ON = [
    (_START, [(0, 0, 1.0, 1, False)], 1, 0.25, 0.5),
    (_START, [(0, 1, 1.0, 2, False), (2, 1, 2.0, 0, False)], 1, 0.25, 0.5),
    (_START, [(0, 1, 1.0, 1, False), (1, 0, 9.0, 2, False)], 3, 0.75, 0.5),
    (_START, [(2, 0, 1.0, 2, False)] * 2 + [(1, 1, 0.0, 0, False)], 2, 0.25, 0.75),
]
_ENDING = [
    (_START, [(0, 0, 3.0, 2, True)], 1, 0.25, 0.5),
    (_START, [(0, 0, 0.0, 1, True), (0, 1, -1.0, 1, False), (1, 1, 2.0, 0, True)], 2, 0.5, 0.5),
    (_START, [(2, 1, 1.0, 0, False), (0, 1, 9.0, 2, False), (2, 0, 0.0, 0, True)] * 2, 2, 0.5, 0.5),
]


class LogReplay(Function):
    """`callee(Q, log, num_sweeps, alpha, gamma)` applies Q-learning to each step, in place.

    A step is `(s, a, reward, s_next, terminated)`. `steps` is the course's budget, and `terminal`
    is "masked" or "zero". Criteria: `updates` 2, `endings` 1.
    """

    def __init__(self, callee: Callee, *, terminal: str = "masked", steps: int = 5000) -> None:
        require_one_of("terminal", terminal, "masked", "zero")
        going_on = Cases(_replays(False), _GOING_ON, count=12)
        endings = Cases(_replays(True), _ENDING, count=12)
        endings = adapted(endings, _ending_in_zeros) if terminal == "zero" else endings
        wrong: list[tuple[str, str, Callable[..., Floats]]] = [
            ("hard-coded", "It makes one sweep only.", lambda Q, L, _, *r: _replayed(Q, L, 1, *r)),
            (
                "wrong-value",
                "It goes through the steps backwards, not in the order in which they happened.",
                lambda Q, L, *r: _replayed(Q, L[::-1], *r),
            ),
            ("on-policy-target", "The log's next action is used.", partial(_replayed, sarsa=True)),
        ]
        ending = "The target of a terminated step has no next value."
        super().__init__(
            callee,
            _replayed,
            slipping(_replayed, UPDATE_SLIPS) + [Mistake(*row) for row in wrong],
            in_place=0,
            budget=Budget("transitions or sweeps", steps),
            resized=_longer_log,
            updates=Claim("Each sweep applies Q-learning's update in order.", going_on, 2),
            endings=Claim(ending, endings, flagged=endings.examples[1]),
        )

    def explain(self, student: Student, claim: Claim, failure: Mismatch) -> None:
        super().explain(student, claim, failure)
        if failure.compared:
            (Q, log, sweeps, alpha, gamma), expected, actual = failure.compared
            settings = {"gamma": gamma, "alpha": alpha, "num_sweeps": sweeps}
            failure.finding.picture = episode_walk(Q, log, settings, expected, actual, cuts=False)


def _replayed(*case: Any, slip: Slip | None = None, sarsa: bool = False) -> Any:
    Q, log, num_sweeps, alpha, gamma = case
    for t, (s, a, reward, s_next, terminated) in list(enumerate(log)) * num_sweeps:
        row = [Q[s_next, log[t + 1][1]]] if sarsa and t + 1 < len(log) else Q[s_next]
        Q[s, a] = Step(Q[s, a], reward, row, terminated, alpha, gamma).result(slip)
    return Q


def _ending_in_zeros(Q: Floats, log: Episode, *rest: Any) -> Args:
    log = [(s, a, reward, len(Q) if ends else to, ends) for s, a, reward, to, ends in log]
    return np.pad(Q, [(0, 1), (0, 0)]), log, *rest


def _longer_log(fit: Fit, Q: Floats, log: Episode, sweeps: int, *rest: Any) -> Args:
    """The added steps keep to a state of their own. Code may also need three sweeps."""
    added = [(len(Q), 0, 1.0, len(Q), False)] * (fit(len(log)) - len(log))
    return np.pad(Q, [(0, 1), (0, 0)]), log + added, sweeps if sweeps >= 3 else sweeps + 2, *rest

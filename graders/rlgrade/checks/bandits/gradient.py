"""The gradient bandit: preferences that climb the expected reward."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.functions import Claim, Function
from rlgrade.checks.mismatch import HINTS, Mismatch
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Cases, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee, Student
from rlreference.bandits import gradient_update
from rlreference.policies import softmax

Pulls = Sequence[tuple[int, float]]
Update = Callable[[Floats, int, float, float, float], Floats]  # as `gradient_update`
# Each takes the rewards so far, the newest included.
BASELINES: dict[str, tuple[str, Callable[[list[float]], Any]]] = {
    "mean": ("the mean of all rewards, the newest included", np.mean),
    "earlier": ("the mean of the earlier rewards, or the first", lambda r: np.mean(r[:-1] or r)),
    "earlier or 0": ("the mean of the earlier rewards, or 0", lambda r: np.mean(r[:-1] or 0)),
    "none": ("0", lambda r: 0.0),
}
_OTHER_BASELINES: list[tuple[str, Callable[[list[float]], Any]]] = [
    ("the sum of the rewards", sum),
    ("the reward before", lambda r: [0.0, *r][-2]),
    ("the newest reward, so nothing is learned", lambda r: r[-1]),
]
_PULL = st.tuples(st.integers(0, 2), st.integers(-12, 12).map(lambda n: n / 4))
_HISTORIES = Cases(
    st.tuples(st.integers(3, 6), st.sampled_from([0.5, 0.1]), st.lists(_PULL, max_size=8)),
    examples=[
        (2, 0.5, [(0, 1.0)]),
        (2, 0.5, [(0, 1.0), (1, 3.0)]),
        (3, 0.25, [(1, 4.0), (0, -1.0), (1, 2.5), (2, 6.0), (2, 0.0)]),
        (12, 0.4, [(11, 1), (0, 0), (11, 1), (3, 1)]),
    ],
    count=8,
)
_EXTREMES = Cases(examples=[(2, 1.0, [(0, 0.0), (1, 8000.0), (0, 0.0), (1, 4000.0)])])


class GradientBandit(Function):
    """`callee(num_arms, alpha, pulls)` returns the preferences after the `(arm, reward)` pairs.

    They start at zero. The `baseline` is the mean of the "earlier" rewards, which at the first pull
    is that reward; "earlier or 0"; the "mean" of all, with the newest; or "none".
    Criteria: `updates` 3, `extremes` 1. Judge the choice of arm with `Softmax` or `Distribution`.

    Example:

        def preferences(nb, num_arms, alpha, pulls):
            agent = nb.Climber(num_arms, alpha)
            for arm, reward in pulls:
                agent.update(arm, reward)
            return agent.H

        test_climber = GradientBandit(preferences, baseline="mean").checks("Climber")
    """

    def __init__(self, callee: Callee, *, baseline: str = "earlier") -> None:
        require_one_of("baseline", baseline, *BASELINES)
        right = partial(_preferences, gradient_update, BASELINES[baseline][1])
        others = [each for name, each in BASELINES.items() if name != baseline] + _OTHER_BASELINES
        hint = "Which rewards does the task average, and when?"
        mistakes = [
            *(
                Mistake(code, message, partial(_preferences, update, BASELINES[baseline][1]))
                for code, message, update in _wrong_updates()
            ),
            *(
                Mistake(
                    "wrong-value",
                    f"The baseline is {words}.",
                    partial(_preferences, gradient_update, compute),
                    hint=hint,
                )
                for words, compute in others
            ),
        ]
        super().__init__(
            callee,
            right,
            mistakes,
            updates=Claim("Each pull moves every preference along the gradient.", _HISTORIES, 3),
            extremes=Claim("Large preferences do no harm.", _EXTREMES),
        )

    def check(self, student: Student, claim: Claim) -> None:
        student.once(self, partial(super().check, student, self.claims["updates"]))
        if claim is self.claims["extremes"]:
            try:
                super().check(student, claim)
            except Mismatch as mismatch:
                if (found := mismatch.finding).code in ("wrong-value", "exception"):
                    found.code, found.hint = "overflow", HINTS["overflow"]
                    found.message = f"It breaks down on large preferences. {found.message}"
                raise


def _preferences(
    update: Update, baseline: Callable[..., Any], num_arms: int, alpha: float, pulls: Pulls
) -> Floats:
    H, rewards = np.zeros(num_arms), []
    for arm, reward in pulls:
        rewards.append(reward)
        H = update(H, arm, reward, baseline(rewards), alpha)
    return H


def _wrong_updates() -> Iterator[tuple[str, str, Update]]:
    def along(direction: Callable[[Floats, Floats], Floats]) -> Update:
        """`direction(chosen, chances)` stands for the gradient, which is their difference."""

        def update(H: Floats, arm: int, reward: float, baseline: float, alpha: float) -> Floats:
            return H + alpha * (reward - baseline) * direction(np.eye(len(H))[arm], softmax(H, 1))

        return update

    def sized(size: float) -> Update:
        return lambda H, arm, reward, baseline, _: gradient_update(H, arm, reward, baseline, size)

    def one_by_one(H: Floats, *rest: Any) -> Floats:
        for arm in range(len(H)):
            H = np.where(np.arange(len(H)) == arm, gradient_update(H, *rest), H)
        return H

    directions: dict[str, Callable[[Floats, Floats], Floats]] = {
        "The preferences move against the gradient.": lambda one, p: p - one,
        "Only the pulled arm's preference moves.": lambda one, p: one * (1 - p),
        "The other arms move in the same direction.": lambda one, p: np.abs(one - p),
        "The other arms move by the pulled arm's probability.": lambda one, p: one - one @ p,
        "The pulled arm also takes the other arms' update.": lambda one, p: one * (1 - p) - p,
        "The probabilities are left out.": lambda one, p: one,
        "The probabilities stay uniform.": lambda one, p: one - 1 / len(p),
    }
    for message, direction in directions.items():
        yield "wrong-value", message, along(direction)
    yield "wrong-value", "The probabilities change part-way through one update.", one_by_one
    yield "wrong-step-size", "The step size is left out.", sized(1.0)
    yield "hard-coded", "The step size is always 0.1.", sized(0.1)

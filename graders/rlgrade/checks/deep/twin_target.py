"""The targets of TD3 and SAC, which bootstrap on the smaller of two critics."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rlgrade.checks.criteria import Criterion
from rlgrade.checks.deep.policy_loss import Random, drawn, spread
from rlgrade.checks.functions import Claim, Function, adapted
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Args, Cases, Mistake, holds
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee, Student
from rlgrade.checks.tabular.targets import wrong_discounts
from rlgrade.runtime.inside.tensors import Tensor
from rlreference.continuous import sac_target

NETWORK, ENTROPY = "wrong-network", "wrong-entropy"


class Batch(NamedTuple):
    rewards: Floats
    next_q1: Floats
    next_q2: Floats
    next_log_probs: Floats
    terminated: Any
    gamma: float
    alpha: float

    def valued(self, values: Any) -> dict[str, Any]:
        return {"next_q1": values, "next_q2": values}


Slip = Callable[[Batch], dict[str, Any]]  # gives the parts that it gets wrong
_CRITICS: dict[str, Slip] = {
    "min": lambda b: b.valued(np.minimum(b.next_q1, b.next_q2)),
    "mean": lambda b: b.valued((b.next_q1 + b.next_q2) / 2),
}


def _discounting(used: Callable[[float], float], batch: Batch) -> dict[str, Any]:
    return {"gamma": used(batch.gamma)}


_SLIPS: list[tuple[str, str, Slip]] = [
    (NETWORK, "It takes the larger critic.", lambda b: b.valued(np.maximum(b.next_q1, b.next_q2))),
    (NETWORK, "It takes the mean of the critics.", _CRITICS["mean"]),
    (NETWORK, "It takes the smaller critic.", _CRITICS["min"]),
    (NETWORK, "It uses the first critic alone.", lambda b: b.valued(b.next_q1)),
    (NETWORK, "It uses the second critic alone.", lambda b: b.valued(b.next_q2)),
    (
        "wrong-broadcast",
        "Every row gets the smallest value of the whole batch.",
        lambda b: b.valued(min(*b.next_q1, *b.next_q2)),
    ),
    ("missing-terminal-mask", "An ending counts the next value.", lambda b: {"terminated": False}),
    (
        "missing-terminal-mask",
        "The next value counts at an ending, and nowhere else.",
        lambda b: {"terminated": ~b.terminated},
    ),
    (
        "final-update-lost",
        "An ending's reward is lost.",
        lambda b: {"rewards": b.rewards * ~b.terminated},
    ),
    ("wrong-discount", "The reward is discounted too.", lambda b: {"rewards": b.gamma * b.rewards}),
    *((code, text, partial(_discounting, used)) for code, text, used in wrong_discounts()),
]
_SOFT_SLIPS: list[tuple[str, str, Slip]] = [
    (ENTROPY, "The entropy bonus has the wrong sign.", lambda b: {"alpha": -b.alpha}),
    (ENTROPY, "The entropy bonus is left out.", lambda b: {"alpha": 0}),
    (ENTROPY, "The entropy bonus is not weighed by alpha.", lambda b: {"alpha": 1}),
    ("hard-coded", "Alpha is always 0.2.", lambda b: {"alpha": 0.2}),
    (ENTROPY, "The entropy bonus is not discounted.", lambda b: {"alpha": b.alpha / b.gamma}),
    (
        ENTROPY,
        "The entropy bonus is added to the reward, so it is neither discounted nor masked.",
        lambda b: {"alpha": 0, "rewards": b.rewards - b.alpha * b.next_log_probs},
    ),
    (
        ENTROPY,
        "The entropy bonus uses the probability, and not its logarithm.",
        lambda b: {"next_log_probs": np.exp(b.next_log_probs)},
    ),
    (
        "missing-terminal-mask",
        "An ending still gets the next state's entropy bonus.",
        lambda b: {"rewards": b.rewards - b.terminated * b.gamma * b.alpha * b.next_log_probs},
    ),
]


def _target(critics: str, slip: Slip, *case: Any) -> Floats:
    batch = Batch(*case)
    return sac_target(*batch._replace(**_CRITICS[critics](batch) | slip(batch)))


def _batch(ends: bool, random: Random, size: int) -> Args:
    first, gaps = spread(random, 5, size), np.abs(spread(random, 2, size))
    second = (first + gaps * np.resize([1, -1], size)).round(2)
    terminated = ends & (np.arange(size) % 3 == 0)
    gamma, alpha = random.randint(30, 85, 2) / 100
    rewards, log_probs = spread(random, 2, 2, size)
    return rewards, first, second, log_probs, terminated, float(gamma), float(alpha)


class _TwinTarget(Function):
    """`critics` are combined by their "min" or "mean". With `live`, they carry a gradient."""

    is_soft: bool

    def __init__(self, callee: Callee, *, critics: str = "min", live: bool = True) -> None:
        require_one_of("critics", critics, *_CRITICS)
        self.is_live = live

        def reference(*case: Any) -> Floats:
            return _target(critics, lambda _: {}, *case)

        def cases(*, ends: bool) -> Cases:
            return adapted(drawn(partial(_batch, ends), [2, 3, 7, 1]), self._laid_out)

        slips = _SLIPS + _SOFT_SLIPS * self.is_soft
        super().__init__(
            callee,
            reference,
            [Mistake(code, text, partial(_target, critics, slip)) for code, text, slip in slips],
            ordinary=Claim(
                "It is the reward plus the discounted next value.", cases(ends=False), 2
            ),
            endings=Claim("When the episode has ended, it is the reward.", cases(ends=True)),
        )

    def _laid_out(self, *case: Any) -> Args:
        b = Batch(*case)
        made = [Tensor(part, requires_grad=self.is_live) for part in b[1 : 3 + self.is_soft]]
        return Tensor(b.rewards), *made, Tensor(b.terminated), *b[5 : 6 + self.is_soft]

    def observed(self, result: Any, args: Args) -> tuple[Any, Args]:
        """TD3's target is SAC's without a bonus."""
        return result, args if self.is_soft else (*args[:3], 0 * args[0], *args[3:], 0.0)

    def criteria(self) -> dict[str, Criterion]:
        held = Criterion("The target carries no gradient.", 1, self.check_held)
        return super().criteria() | ({"held": held} if self.is_live else {})

    def check_held(self, student: Student) -> None:
        def judge(result: Any, *_: Any) -> None:
            if getattr(result, "requires_grad", False):
                message = "The target carries a gradient, so the loss would train it too."
                raise Mismatch("gradient-through-target", message)

        first = self.claims["ordinary"].cases.examples[:1]
        holds(student, self.callee, Cases(examples=first), judge)


class TD3Target(_TwinTarget):
    """`callee(rewards, next_q1, next_q2, terminated, gamma)` gives the critics' target.

    `critics` are combined by their "min" or "mean". With `live`, they carry a gradient to stop.
    """

    is_soft = False


class SACTarget(_TwinTarget):
    """`callee(rewards, next_q1, next_q2, next_log_probs, terminated, gamma, alpha)` gives it.

    That is the critics' target, with the settings of `TD3Target`.
    """

    is_soft = True

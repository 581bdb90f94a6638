"""A critic's squared error, plain or clipped as in many versions of PPO."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rlgrade.checks.deep.observations import Gradients
from rlgrade.checks.deep.policy_loss import PolicyLoss, Random, anything, drawn, slopes, spread
from rlgrade.checks.functions import Claim
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Args, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee
from rlreference.policy_gradient import clipped_value_loss, value_loss

CODE = "wrong-loss"
OTHER_ERROR = Mistake(CODE, "The values do not learn from their squared errors.", fits=anything)
HELD = "The values move towards it, and it must not move towards them."
# From the errors, what stands for their squares.
_ERRORS: dict[str, Callable[[Floats], Any]] = {
    "The critic's errors are absolute, and not squared.": np.abs,
    "The critic has a Huber loss, and not a squared error.": lambda e: np.where(
        np.abs(e) < 1, e**2 / 2, np.abs(e) - 0.5
    ),
    "It takes the root of the critic's mean squared error.": lambda e: np.sqrt(np.mean(e**2)),
    "It squares the mean of the critic's errors, which lets them cancel.": lambda e: e.mean() ** 2,
    "The critic's errors are not squared.": np.positive,
    "The critic's errors are not squared, so the values only rise.": np.negative,
}
# From the plain and the clipped squared errors.
_CLIPS: dict[str, Callable[[Floats, Floats], Any]] = {
    "The values are not clipped.": lambda plain, near: plain,
    "It uses the clipped values alone.": lambda plain, near: near,
    "It takes the smaller of the two errors.": np.minimum,
    "It compares the two means, and not each step's errors.": lambda plain, near: max(
        plain.mean(), near.mean()
    ),
}


def critic_mistakes() -> list[Mistake]:
    """Return mistakes that take `(values, targets)`."""
    away = "The values are pushed away from their targets."
    return [
        Mistake("wrong-sign", away, lambda *case: {"values": -value_loss(*case)[1]}),
        *(Mistake(CODE, text, partial(_replaced, used)) for text, used in _ERRORS.items()),
    ]


def _replaced(used: Callable[[Floats], Any], values: Floats, targets: Floats) -> Gradients:
    return {"values": slopes(used, values - targets)}


def _clipping(
    used: Callable[..., Any], values: Floats, old: Floats, targets: Floats, clip: float
) -> Gradients:
    def terms(v: Floats) -> Any:
        return used((v - targets) ** 2, (v.clip(old - clip, old + clip) - targets) ** 2)

    return {"values": slopes(terms, values)}


def _plain_case(random: Random, steps: int) -> Args:
    targets = spread(random, 3, steps)
    return (targets + spread(random, 3, steps)).round(2), targets


def _clipped_case(random: Random, steps: int) -> Args:
    """No value lies on a bound, and no two errors tie, where either gradient would be right."""
    clip, old = float(random.choice([0.2, 0.5])), spread(random, 3, steps)
    moves = np.resize([2.0, 2.0, -3.0, -3.0, 0.5, -0.8], steps) * clip
    targets = old + np.resize([1, -1], steps) * np.abs(spread(random, 2, steps)) * 10 * clip
    return (old + moves).round(3), old, (targets + 0.003).round(3), clip


class ValueLoss(PolicyLoss):
    """`callee(values, targets)` gives the critic's squared error, by default times any factor.

    If `clipped`, the call is `callee(values, old_values, targets, clip)`. `targets` is "constant",
    or "live" if it carries a gradient that the loss must stop.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        clipped: bool = False,
        targets: str = "constant",
        reduction: str = "any",
    ) -> None:
        require_one_of("targets", targets, "constant", "live")

        def reference(*case: Any) -> Gradients:
            return {"values": (clipped_value_loss if clipped else value_loss)(*case)[1]}

        clips = [Mistake("wrong-clip", t, partial(_clipping, used)) for t, used in _CLIPS.items()]
        cases = drawn(_clipped_case, [6, 6, 9]) if clipped else drawn(_plain_case, [3, 3, 5, 1])
        super().__init__(
            callee,
            reference,
            clips if clipped else [*critic_mistakes(), OTHER_ERROR],
            arguments="values old_values targets clip" if clipped else "values targets",
            carrying="values targets" if targets == "live" else "values",
            held={"targets": HELD},
            reduction=reduction,
            errors=Claim("Each value moves towards its own target.", cases, 3),
        )

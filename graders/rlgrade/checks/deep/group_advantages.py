"""GRPO's advantages: each reward against the others that the same prompt got."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from rlgrade.checks.deep.policy_loss import Random, drawn, spread
from rlgrade.checks.functions import Claim, Function, adapted
from rlgrade.checks.numbers import Floats, close, numeric
from rlgrade.checks.properties import Args, Cases, Mistake
from rlgrade.checks.settings import is_within, require, require_one_of
from rlgrade.checks.student import Callee
from rlgrade.runtime.inside.tensors import Tensor
from rlreference.preferences import group_advantages

CODE = "wrong-advantage"
ACCURACY = 2e-3  # leaves room for any usual epsilon, up to 1e-4
Scaling = Callable[[Floats], Floats]  # the right one, for a table with a row for each group
_SLIPS: dict[str, Callable[[Scaling, Floats], Any]] = {
    "It compares each reward with all groups, and not with its own.": lambda right, r: right(
        r.reshape(1, -1)
    ),
    "It compares the rewards that have the same place in their groups.": lambda right, r: (
        right(r.T).T
    ),
    "A group is a run of neighbouring rewards, but it takes every n-th.": lambda right, r: (
        right(r.reshape(r.shape[::-1]).T).T
    ),
    "The advantages have the wrong sign.": lambda right, r: -right(r),
    "The group's mean is not subtracted.": lambda right, r: r / r.std(1, ddof=1, keepdims=True),
    "It divides by the variance.": lambda right, r: right(r) / r.std(1, ddof=1, keepdims=True),
    "It divides by the deviation of all groups together.": lambda right, r: (
        group_advantages(r, divided=False) / r.std(ddof=1)
    ),
    "It does not divide by the group's deviation.": lambda _, r: group_advantages(r, divided=False),
    "It divides by the group's deviation.": lambda _, r: group_advantages(r),
    "Its deviation divides by the group's size.": lambda _, r: group_advantages(r, ddof=0),
    "Its deviation divides by one less than the group's size.": lambda _, r: group_advantages(r),
}
ZERO_DEVIATION = Mistake(
    "overflow",
    "A group of equal rewards has deviation 0, and dividing by it gives NaN.",
    fits=lambda actual, *_: bool(np.isnan(np.asarray(actual, float)).any()),
    hint="What should such a group's advantages be, and what keeps the division safe?",
)


def same_but_for_ddof(actual: Any, expected: Floats) -> bool:
    """Allow for a deviation over the last axis that divides by its size, and not by one less."""
    if (numbers := numeric(actual)) is None or numbers.shape != expected.shape:
        raise ValueError("another shape")
    size = expected.shape[-1]
    return any(close(numbers, k * expected, ACCURACY) for k in (1, np.sqrt(size / (size - 1))))


def _slipped(slip: Callable[[Scaling, Floats], Any], right: Scaling, rewards: Floats) -> Floats:
    return np.reshape(slip(right, rewards), rewards.shape)


def _groups(random: Random, size: int) -> Args:
    rewards = spread(random, 1, 3, size) + np.array([[0], [1], [-2]])
    rewards[:, 0] = rewards[:, 1:].max(axis=1) + random.uniform(1, 3, 3)  # a wide deviation
    return (np.array([random.permutation(row) for row in rewards]).round(2),)


class GroupAdvantages(Function):
    """`callee(rewards, group_size)` gives an advantage for each reward. A group's are neighbours.

    With `layout="table"`, the call is `callee(rewards)`, with a row for each group. Unless
    `divided`, the group's mean is only subtracted. `ddof` is 0, 1 or "either", and `epsilon` is
    what is added to the deviation; any up to 1e-4 counts as the default.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        layout: str = "flat",
        divided: bool = True,
        ddof: int | str = "either",
        epsilon: float = 1e-6,
    ) -> None:
        require_one_of("layout", layout, "flat", "table")
        require("ddof", ddof, ddof in (0, 1, "either"), "0, 1 or 'either'")
        require("epsilon", epsilon, is_within(epsilon, 0) and epsilon > 0, "above 0")
        self.is_flat, is_free = layout == "flat", divided and ddof == "either"

        def reference(rewards: Floats) -> Floats:
            return group_advantages(rewards, divided=divided, ddof=int(ddof != 0), epsilon=epsilon)

        kinds: list[Scaling] = (
            [reference, partial(group_advantages, ddof=0)] if is_free else [reference]
        )

        def laid_out(table: Any) -> Args:
            rewards = np.array(table, float)
            return (
                (Tensor(rewards.ravel()), rewards.shape[1]) if self.is_flat else (Tensor(rewards),)
            )

        equal = Cases(examples=[([[1, 1, 1], [0, 1, 1]],), ([[0, 0, 0, 0]],), ([[2, 2], [0, 0]],)])
        super().__init__(
            callee,
            reference,
            [
                Mistake(CODE, text, partial(_slipped, slip, kind))
                for (text, slip), kind in product(_SLIPS.items(), kinds)
            ],
            accuracy=None if is_free else ACCURACY,
            same=same_but_for_ddof if is_free else None,
            groups=Claim(
                "Each reward is compared with its own group.",
                adapted(drawn(_groups, [4, 2, 3, 8]), laid_out),
                3,
            ),
            equal=Claim(
                "A group of equal rewards has no advantages.",
                adapted(equal, laid_out),
                mistakes=[ZERO_DEVIATION],
            ),
        )

    def observed(self, result: Any, args: Args) -> tuple[Any, Args]:
        """Both sides are compared as tables."""
        table = np.asarray(args[0]).reshape(-1, args[1]) if self.is_flat else np.asarray(args[0])
        numbers = numeric(result)
        is_whole = numbers is not None and numbers.shape == args[0].shape
        return np.reshape(result, table.shape) if is_whole else result, (table,)

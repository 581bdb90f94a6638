"""State aggregation: runs of neighbouring states share a feature."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.functions import Claim, Function
from rlgrade.checks.numbers import close
from rlgrade.checks.properties import Args, Cases, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee
from rlreference.linear import group_features

# A state's group, from the state, the size of a group, and the numbers of states and of groups.
Grouping = Callable[[int, int, int, int], float]
WRONG: dict[str, Grouping] = {
    "A group holds every so-many-th state, not neighbours.": lambda s, size, n, m: s % m,
    "The 1 marks the state's place within its group.": lambda s, size, n, m: s % size,
    "The states are counted from 1.": lambda s, size, n, m: (s - 1) // size % m,
    "Each group starts one state late.": lambda s, size, n, m: max(s - 1, 0) // size,
    "Each group starts one state early.": lambda s, size, n, m: (s + 1) // size,
    "The groups are numbered one too low.": lambda s, size, n, m: (s // size - 1) % m,
    "The groups are numbered one too high.": lambda s, size, n, m: s // size + 1,
    "The group is found by rounding to the nearest.": lambda s, size, n, m: round(s / size),
    "The group is found by rounding up.": lambda s, size, n, m: -(-s // size),
    "The state is divided by the number of groups.": lambda s, size, n, m: s // m,
    "The states are spread evenly, whatever a group's size.": lambda s, size, n, m: s * m // n,
    "A group's size is worked out from their number.": lambda s, size, n, m: s // (n // m),
    "The last states join the group before.": lambda s, size, n, m: min(s, n - size) // size,
}


@st.composite
def _cases(draw: st.DrawFn, even: bool) -> Args:
    size = draw(st.integers(2 - even, 12))
    states = size * draw(st.integers(1, 9)) - (0 if even else draw(st.integers(1, size - 1)))
    return draw(st.integers(0, states - 1)), states, size


EVEN = Cases(
    _cases(True),
    [*((s, 12, 3) for s in range(12)), (4, 5, 1), (0, 1, 1), (5, 6, 6), (29, 100, 1), (57, 100, 1)],
    count=8,
)
UNEVEN = Cases(
    _cases(False),
    [*((s, 13, 3) for s in range(13)), (1, 2, 5), (10, 11, 4), (49, 1000, 49)],
    count=8,
)


class StateAggregation(Function):
    """`callee(s, num_states, group_size)` returns the one-hot vector, or index, of s's group.

    Groups are consecutive states, counted from 0. `result` is "vector" or "index". The `last` group
    may be "smaller", or is always "full". Criteria: `groups` and `last`, 1 each.
    """

    def __init__(self, callee: Callee, *, result: str = "vector", last: str = "smaller") -> None:
        require_one_of("result", result, "vector", "index")
        require_one_of("last", last, "smaller", "full")
        claims = {"groups": Claim("Neighbouring states share a group.", EVEN)}
        if last == "smaller":
            claims["last"] = Claim("The last group may be smaller.", UNEVEN)
        mistakes = [
            Mistake("wrong-tiling", message, fits=partial(_fits, grouping))
            for message, grouping in WRONG.items()
        ]
        mistakes.append(
            Mistake("wrong-tiling", "A state is in no group, or in two.", fits=_not_one)
        )
        reference = group_features if result == "vector" else _index
        super().__init__(callee, reference, mistakes, **claims)  # type: ignore[arg-type]


def _index(*case: int) -> int:
    return int(group_features(*case).argmax())


def _not_one(result: Any, *_: int) -> bool:
    return np.ndim(result) == 1 and set(result) <= {0, 1} and sum(result) != 1


def _fits(grouping: Grouping, result: Any, s: int, states: int, size: int) -> bool:
    groups = len(range(0, states, size))
    group = grouping(s, size, states, groups)
    ways = group, min(group, groups - 1), group % groups
    return any(close(result, np.arange(groups) == way if np.ndim(result) else way) for way in ways)

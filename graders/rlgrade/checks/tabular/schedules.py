"""A value, such as epsilon, that follows a straight line and then stays flat."""

from collections.abc import Callable
from typing import Any

from hypothesis import strategies as st

from rlgrade.checks.functions import Claim, Function, adapted
from rlgrade.checks.properties import Args, Cases, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee, Driven
from rlgrade.checks.tabular.targets import QUARTERS
from rlreference.schedules import linear_schedule

_ON_THE_LINE = Cases(
    st.integers(1, 5000).flatmap(
        lambda n: st.tuples(QUARTERS, QUARTERS, st.just(n), st.integers(0, n))
    ),
    [*((1.0, 0.0, 4, t) for t in (0, 1, 4)), (0.0, 1.0, 4, 1), (3.0, -2.0, 7, 6), (1, 0, 1, 0)],
)
_AFTERWARDS = Cases(
    st.tuples(QUARTERS, QUARTERS, st.integers(1, 50), st.integers(50, 10_000)),
    [(1.0, 0.5, 2, 3), (0.0, 1.0, 2, 3), (1.0, 0.05, 2000, 3999)],
    count=10,
)


def value_at(make: Callable[..., Any], start: float, end: float, num_steps: int, step: int) -> Any:
    schedule = make(start, end, num_steps)
    make(0.5, 0.25, 3)(1)  # must not disturb the first
    schedule(num_steps + 1)  # nor must asking about another step
    return schedule(step)


def _line(start: float, end: float, num_steps: int, step: int) -> float:
    return linear_schedule(start, end, num_steps)(step)


def _unclamped(start: float, end: float, num_steps: int, step: int) -> float:
    return start + step * (_line(start, end, num_steps, 1) - start)


def _falling(start: float, end: float, *rest: int) -> Args:
    return max(start, end), min(start, end), *rest


_MISTAKES = [
    Mistake(
        "wrong-value", "Its line runs on past `end`, instead of staying flat there.", _unclamped
    ),
    Mistake(
        "wrong-value",
        "Its line only works downwards, but `end` may also lie above `start`.",
        lambda *case: max(case[1], _unclamped(*case)),
    ),
    Mistake(
        "wrong-value",
        "Its line is a step ahead: step 0 should give `start`.",
        lambda a, b, n, t: _line(a, b, n, t + 1),
    ),
    Mistake("hard-coded", "It always goes from 1 to 0.05.", lambda a, b, *r: _line(1, 0.05, *r)),
]


class LinearSchedule(Function):
    """`callee(start, end, num_steps)` returns a function of the step.

    With `slope="falling"`, `start` is never below `end`. Criteria: `line` and `flat`, 1 each.
    """

    def __init__(self, callee: Callee, *, slope: str = "any") -> None:
        require_one_of("slope", slope, "any", "falling")
        line, flat = (
            c if slope == "any" else adapted(c, _falling) for c in (_ON_THE_LINE, _AFTERWARDS)
        )
        super().__init__(
            Driven(value_at, callee),
            _line,
            _MISTAKES,
            line=Claim("It goes from its start to its end in a straight line.", line),
            flat=Claim("Afterwards it stays at its end.", flat),
        )

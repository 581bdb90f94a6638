"""Probabilities proportional to exp(q / temperature), also where that overflows."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.criteria import Criterion, Rule
from rlgrade.checks.mismatch import HINTS, Mismatch
from rlgrade.checks.numbers import Floats, as_array
from rlgrade.checks.properties import Cases, Mistake, agrees, holds
from rlgrade.checks.settings import is_within, require
from rlgrade.checks.student import Callee, Student
from rlreference.policies import softmax


def _in_floats(*cases: tuple[list[float], float]) -> list[tuple[Floats, float]]:
    return [(np.array(q, dtype=float), temperature) for q, temperature in cases]


ORDINARY = Cases(
    st.tuples(
        st.lists(st.integers(-12, 12).map(lambda n: n / 4), min_size=1, max_size=12).map(np.array),
        st.sampled_from([1.0, 0.5, 0.1, 4.0, 100.0]),
    ),
    [
        *_in_floats(([0, 1], 0.5), ([0.2, 0.9, 0.55, 0.1], 0.3), ([-1, -3, -1], 2.0)),
        *_in_floats(([0, 0], 1.0), ([2], 1.0)),
        (np.array([1, 0, 3]), 2.0),  # in integers
    ],
    count=14,
)
# Exact in single precision, and finite after the division: either order of the steps is right.
EXTREME = Cases(
    examples=_in_floats(
        ([1000, 1001], 1.0),
        ([-1000, -1001], 1.0),
        ([0.25, 0.75, 0.5], 2.0**-16),
        ([-4000, 0, 4000, 4000], 0.5),
        ([2**20, 2**21], 2.0**20),
        ([0, 1e6, 2e6], 1.0),
        ([-1e30, 1e30, 0], 0.25),
        ([-2e30, -1e30], 4.0),
    )
)


@dataclass(eq=False)
class Softmax(Rule):
    """`callee(q, temperature)` returns the probabilities.

    Give the course's `temperature`, so that a typed one is named. Criteria: `values`, `extremes`.
    """

    callee: Callee
    _: KW_ONLY
    temperature: float = 1.0  # one that the course uses, which a student may have typed in

    def __post_init__(self) -> None:
        require("temperature", self.temperature, is_within(self.temperature, 1e-9), "above 0")

    def criteria(self) -> dict[str, Criterion]:
        values = "The probabilities are proportional to exp(q / temperature)."
        extremes = "They stay right for very large and very negative values."
        return {
            "values": Criterion(values, 1.5, self.check_values),
            "extremes": Criterion(extremes, 1, self.check_extremes),
        }

    def check_values(self, student: Student) -> None:
        unused, typed = "The temperature is not used.", self.temperature
        mistakes = [
            Mistake(
                "wrong-value",
                "It multiplies the values by the temperature, instead of dividing them.",
                lambda q, t: softmax(q, 1 / t),
            ),
            Mistake("hard-coded", unused, lambda q, _: softmax(q, 1.0)),
            Mistake("hard-coded", unused, lambda q, _: softmax(q, typed)),
            Mistake(
                "wrong-value",
                "It makes the lower values likelier, instead of the higher ones.",
                lambda q, t: softmax(-q, t),
            ),
            Mistake("wrong-value", "The probabilities do not add up to 1.", fits=_is_unscaled),
        ]
        student.once(self, lambda: agrees(student, self.callee, ORDINARY, softmax, mistakes))

    def check_extremes(self, student: Student) -> None:
        try:
            self.check_values(student)
        except Mismatch:  # a wrong formula costs once, so its results need only be finite
            return holds(student, self.callee, EXTREME, _require_finite)
        try:
            agrees(student, self.callee, EXTREME, softmax, accuracy=1e-3)
        except Mismatch as mismatch:
            if (found := mismatch.finding).code in ("wrong-value", "exception"):
                found.code, found.hint = "overflow", HINTS["overflow"]
                found.message = f"It breaks down on extreme values. {found.message}"
            raise


def _is_unscaled(actual: Any, *_: Any) -> bool:
    return bool(abs(np.sum(actual) - 1) > 1e-4)


def _require_finite(actual: Any, q: Floats, _: float) -> None:
    if not np.isfinite(as_array(actual, q.shape)).all():
        raise Mismatch("overflow", "The probabilities are not finite.", actual=actual)

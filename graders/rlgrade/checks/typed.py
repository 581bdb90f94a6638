"""Typed answers and reported numbers."""

from typing import Any

import numpy as np

from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import as_array
from rlgrade.checks.spelling import normal, numbers_in, says
from rlgrade.checks.student import Student


def check_number(student: Student, name: str, expected: float, tolerance: float) -> None:
    """Accept a number, also typed as text: "0,73", "73%" and "1/574" all count."""
    if not np.all(np.greater_equal(tolerance, 0)):
        raise ValueError(f"the tolerance for `{name}` must be 0 or more, not {tolerance}")
    spread = np.where(np.isinf(expected), 0, tolerance)
    check_within(student, name, np.subtract(expected, spread), np.add(expected, spread))


def typed_number(student: Student, name: str) -> float:
    """Return a variable's number, also if it was typed as text."""
    return float(as_array(_readings(student.value(name))[0], (), f"`{name}`"))


def check_within(student: Student, name: str, low: Any, high: Any, hint: str | None = None) -> None:
    """Require a number, or an array of them, between bounds that correct code never leaves."""
    if not np.all(np.less_equal(low, high)):
        raise ValueError(f"no value of `{name}` lies from {low} to {high}")
    value, shape = student.value(name), np.broadcast(low, high).shape
    readings = [as_array(reading, shape, f"`{name}`") for reading in _readings(value)]
    if not any(_between(reading, low, high) for reading in readings):
        message = f"`{name}` is outside the range that a correct answer gives."
        bounds = f"from {np.round(low, 4).tolist()} to {np.round(high, 4).tolist()}"
        raise Mismatch("wrong-value", message, hint=hint, call=name, expected=bounds, actual=value)


def check_choice(student: Student, name: str, *right: Any, hint: str | None = None) -> None:
    """Accept any of the `right` answers, whatever its case, spacing or decoration.

    A right answer that is a set needs all its members, in any order, as a list or as text.

    "(B)." is "b", and "Q learning" is "q-learning". Symbols count, so "Q" is not "Q*". Numbers are
    compared by value.
    """
    if not right or any(isinstance(key, str) and not normal(key) for key in right):
        raise ValueError(f"give check_choice the right answers for `{name}`, none of them blank")
    value = student.value(name)
    if not any(says(value, key) for key in right):
        message = f"`{name}` is not the right choice."
        raise Mismatch("wrong-value", message, hint=hint, actual=value)


def _between(value: Any, low: Any, high: Any) -> bool:
    slack = 1e-9 * np.abs(value).clip(max=1e300)  # so that a bound itself counts, after rounding
    return bool(np.all((value >= np.subtract(low, slack)) & (value <= np.add(high, slack))))


def _readings(value: Any) -> list[Any]:
    numbers = numbers_in(value) if isinstance(value, str) else []
    return numbers or [value]

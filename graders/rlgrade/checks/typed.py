"""Typed answers and reported numbers."""

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import as_array
from rlgrade.checks.student import Student

SYNONYMS = {"true": "yes", "y": "yes", "false": "no", "n": "no"}


def check_number(student: Student, name: str, expected: float, tolerance: float) -> None:
    """Accept a number, also typed as text: "0,73", "73%" and "1/574" all count."""
    check_within(student, name, expected - tolerance, expected + tolerance)


def typed_number(student: Student, name: str) -> float:
    """Return a variable's number, also if it was typed as text."""
    value = student.value(name)
    return float(
        as_array(_readings(value)[0] if isinstance(value, str) else value, (), f"`{name}`")
    )


def check_within(student: Student, name: str, low: Any, high: Any, hint: str | None = None) -> None:
    """Require a number, or an array of them, between bounds that correct code never leaves."""
    value = student.value(name)
    readings = _readings(value) if isinstance(value, str) else [value]
    inside = [
        _between(as_array(reading, np.shape(low), f"`{name}`"), low, high) for reading in readings
    ]
    if not any(inside):
        message = f"`{name}` is outside the range that a correct answer gives."
        bounds = f"from {np.round(low, 4).tolist()} to {np.round(high, 4).tolist()}"
        raise Mismatch("wrong-value", message, hint=hint, call=name, expected=bounds, actual=value)


def check_choice(student: Student, name: str, *right: Any, hint: str | None = None) -> None:
    """Accept any of the `right` answers, whatever its case, spacing or punctuation.

    A right answer that is a set needs all its members, in any order, as a list or as text.
    """
    value = student.value(name)
    for answer in right:
        if isinstance(answer, set | frozenset):
            if _members(value) == _members(answer):
                return
        elif _normal(value) == _normal(answer):
            return
    raise Mismatch("wrong-value", f"`{name}` is not the right choice.", hint=hint, actual=value)


def _between(value: Any, low: Any, high: Any) -> bool:
    slack = 1e-9 * np.abs(value).clip(max=1e300)  # so that a bound itself counts, after rounding
    return bool(np.all((value >= np.subtract(low, slack)) & (value <= np.add(high, slack))))


def _readings(text: str) -> list[Any]:
    """Return each number that the text may mean: a comma marks either decimals or thousands."""
    compact = re.sub(r"[\s_]", "", text[:100]).replace("\N{MINUS SIGN}", "-")
    scale = 100 if compact.endswith("%") else 1
    readings = []
    for comma in (".", "") if re.search(r"[1-9]\d*,\d{3}\b", compact) else (".",):
        plain = compact.removesuffix("%").replace(",", comma)
        try:
            readings.append(float(Fraction(plain) if "/" in plain else plain) / scale)
        except (ValueError, ZeroDivisionError):
            continue
    return readings or [text]


def _normal(value: Any) -> str:
    if isinstance(value, list | tuple | frozenset) and len(value) == 1:
        (value,) = value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = re.sub(r"(?<!\d)\.|\.(?!\d)|-(?!\d)|[^\w.-]|_", "", str(value).casefold())
    return SYNONYMS.get(text, text)


def _members(value: Any) -> set[str]:
    items: Iterable[Any] = [value]
    if isinstance(value, str):
        items = re.split(r"(?i)\band\b|[,;&\s]", value)
    elif isinstance(value, list | tuple | set | frozenset) or np.ndim(value):
        items = value
    return {_normal(item) for item in items} - {""}

"""Changes to an input that are too slight to matter, unless rounding or a tie decides."""

from typing import Any

import numpy as np

from rlgrade.authoring.drafting.comparison.places import (
    Place,
    is_table,
    like,
    numbers_in,
    transitions,
    with_rows,
)
from rlgrade.authoring.drafting.comparison.shown import INDICES
from rlgrade.checks.numbers import Floats


def jittered(place: Place, direction: int) -> Any:
    """Equal numbers stay equal, so that only a threshold met by rounding shows."""
    if not (place.is_number or is_table(place.value)) or type(place.value) is tuple:
        return None
    numbers = numbers_in(place.value)
    is_real = isinstance(place.value, float) or np.nansum(numbers % 1) > 0
    is_exact = place.role in (
        *INDICES[2:],
        "exploration",
        "terminal",
        "truncated",
        "percentile",
    )
    if not is_real or is_exact or numbers.size > 5000 or transitions(place.value):
        return None
    is_single = (numbers == numbers.astype(np.float32)).all() and (numbers * 64 % 1).any()

    def jitter(rows: Floats) -> Floats:
        wobble = direction * np.cos(rows * 12345.678) * (2e-7 if is_single else 1e-10)
        return np.asarray(rows + wobble * np.where(rows, np.abs(rows), place.role != "values"))

    if place.is_number:
        return like(place.value, float(jitter(numbers)[0]))
    return with_rows(place.value, jitter)


def ramped(place: Place, direction: int) -> Any:
    if place.role not in ("values", "reward", "priority") or not is_table(place.value):
        return None
    if len(np.unique(numbers := numbers_in(place.value))) == len(numbers):
        return None

    def ramp(rows: Floats) -> Floats:
        return np.asarray(
            rows + direction * 1e-6 * np.linspace(0, 1, rows.shape[1]) * (1 + abs(rows))
        )

    return with_rows(place.value, ramp)

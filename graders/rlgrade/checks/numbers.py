"""Read a student's value as numbers, or say why it is not."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlgrade.checks.mismatch import Mismatch

Floats = NDArray[np.float64]
TOLERANCE = 2e-5  # wide enough for single precision


def numeric(value: object) -> Floats | None:
    if isinstance(value, dict) and set(value) == set(range(len(value))):
        value = [value[key] for key in range(len(value))]
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return None
    return array.astype(float) if array.dtype.kind in "biuf" else None


def as_array(value: object, shape: tuple[int | None, ...], what: str = "The result") -> Floats:
    """Return the value as floats. A `None` in `shape` stands for any length."""
    array = numeric(value)
    wanted = f"an array of shape {shape}".replace("None", "n") if shape else "a single number"
    if array is None:
        raise Mismatch("wrong-shape", f"{what} should be {wanted}.", actual=value)
    if array.ndim != len(shape) or any(
        size not in (None, actual) for size, actual in zip(shape, array.shape, strict=True)
    ):
        message = f"{what} should be {wanted}, but has shape {array.shape}."
        raise Mismatch("wrong-shape", message, actual=value)
    return array


def as_index(value: object, size: int, what: str = "The result") -> int:
    if type(value) is not int:
        raise Mismatch("wrong-shape", f"{what} should be one whole number, an index.", actual=value)
    if not 0 <= value < size:
        raise Mismatch("wrong-value", f"{what} should be from 0 to {size - 1}.", actual=value)
    return value


def close(actual: object, expected: Any, accuracy: float | None = None) -> bool:
    """Whether they agree, to rounding or to an absolute `accuracy`. NaN agrees with nothing."""
    theirs, ours = numeric(actual), np.asarray(expected, dtype=float)
    if theirs is None or theirs.shape != ours.shape:
        return False
    allowed = TOLERANCE * (1 + np.abs(ours)) if accuracy is None else accuracy
    return bool(np.all(np.abs(theirs - ours) <= allowed))

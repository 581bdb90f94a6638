"""Read a student's value as numbers, or say why it is not; and compare it with ours."""

from collections.abc import Iterable, Mapping, Set
from numbers import Number
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rlgrade.checks.mismatch import Mismatch

Floats = NDArray[np.float64]
Difference = Literal["", "wrong-shape", "wrong-value"]
TOLERANCE = 2e-5  # wide enough for single precision


def numeric(value: object) -> Floats | None:
    if isinstance(value, dict) and (rows := _listed(value)) is not None:
        value = [numeric(row) if isinstance(row, dict) else row for row in rows]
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
    """Return the value as an index below `size`, or raise `wrong-shape`."""
    if type(value) is not int:
        raise Mismatch("wrong-shape", f"{what} should be one whole number, an index.", actual=value)
    if not 0 <= value < size:
        raise Mismatch("wrong-value", f"{what} should be from 0 to {size - 1}.", actual=value)
    return value


def close(actual: object, expected: Any, accuracy: float | None = None) -> bool:
    """Whether they agree, to rounding or to an absolute `accuracy`. NaN agrees with nothing.

    Containers are compared part by part, and any will do for the same items. Floats agree to single
    precision. Two integers, text, `None` and infinities must be equal.
    """
    return not difference(actual, expected, accuracy)


def difference(
    actual: object, expected: Any, accuracy: float | None = None, *, nan_agrees: bool = False
) -> Difference:
    """Compare part by part, and return the code of the worst difference, or "" if there is none."""
    if accuracy is not None and not accuracy >= 0:
        raise ValueError(f"an accuracy must be 0 or more, not {accuracy}")

    def compare(theirs: Any, ours: Any) -> Difference:
        if isinstance(ours, Mapping):
            return compare_tables(theirs, ours)
        if isinstance(ours, Set):
            return _compare_sets(theirs, ours)
        if ours is None or isinstance(ours, str):
            return "" if isinstance(theirs, str | None) and theirs == ours else "wrong-value"
        if numeric(ours) is not None:
            return _compare_numbers(theirs, ours, accuracy, nan_agrees)
        if isinstance(ours, Number) and not isinstance(ours, complex):  # such as a Fraction
            return compare(theirs, float(ours))  # type: ignore[arg-type]
        if (parts := _listed(ours)) is None:
            raise TypeError(f"a {type(ours).__name__} cannot be compared: expect plain data")
        if (given := _listed(theirs)) is None or len(given) != len(parts):
            return "wrong-shape"
        return _worst(map(compare, given, parts))

    def compare_tables(theirs: Any, ours: Mapping[Any, Any]) -> Difference:
        if not isinstance(theirs, Mapping):
            rows = _listed(ours)
            return "wrong-shape" if rows is None else compare(theirs, rows)
        if theirs.keys() != ours.keys():
            return "wrong-value"
        return _worst(compare(theirs[key], ours[key]) for key in ours)

    return compare(actual, expected)


def _compare_numbers(
    actual: Any, expected: Any, accuracy: float | None, nan_agrees: bool
) -> Difference:
    theirs, ours = numeric(actual), np.asarray(expected, dtype=float)
    if theirs is None or theirs.shape != ours.shape:
        return "wrong-shape"
    allowed: Any = TOLERANCE * (1 + np.abs(ours)) if accuracy is None else accuracy
    with np.errstate(invalid="ignore"):
        near = np.where(np.isfinite(ours), np.abs(theirs - ours) <= allowed, theirs == ours)
    if accuracy is None and all(np.asarray(v).dtype.kind in "iu" for v in (actual, expected)):
        near = theirs == ours  # counts and indices are not rounded
    if nan_agrees:
        near |= np.isnan(theirs) & np.isnan(ours)
    return "" if near.all() else "wrong-value"


def _compare_sets(theirs: Any, ours: Set[Any]) -> Difference:
    members = list(theirs) if isinstance(theirs, Set) else _listed(theirs)
    if members is None:
        return "wrong-shape"
    try:
        found = {tuple(m) if isinstance(m, list | np.ndarray) else m for m in members}
    except TypeError:
        return "wrong-shape"
    return "" if found == ours and len(members) == len(ours) else "wrong-value"


def _listed(value: Any) -> list[Any] | None:
    """Return a sequence's items. A dictionary with the keys 0, 1, 2 and so on counts as one."""
    if isinstance(value, Mapping):
        numbered = set(value) == set(range(len(value)))
        return [value[key] for key in range(len(value))] if numbered else None
    if isinstance(value, np.ndarray):
        return list(value) if value.ndim else None
    is_sequence = isinstance(value, Iterable) and not isinstance(value, str | Set)
    return list(value) if is_sequence else None


def _worst(found: Iterable[Difference]) -> Difference:
    codes = set(found)
    return "wrong-shape" if "wrong-shape" in codes else max(codes, default="")

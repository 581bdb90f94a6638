"""Say how a wrong result differs from the right one, where no known mistake explains it."""

from typing import Any

import numpy as np

from rlgrade.checks.numbers import Floats, close, numeric

BY_HAND = "Work that out by hand from the task, and print each step of your code beside it."


def contrast(expected: Any, actual: Any) -> str:
    """Return a hint, or nothing if the two are not arrays of one shape."""
    ours, theirs = numeric(expected), numeric(actual)
    if ours is None or theirs is None or ours.shape != theirs.shape or not ours.size:
        return ""
    if not np.isfinite(ours).all():
        return ""
    if not np.isfinite(theirs).all():
        return "Yours holds NaN or an infinity. Look for a division by 0, or a huge exponent."
    if pattern := _pattern(ours, theirs):
        return pattern
    wrong = np.argwhere(~np.isclose(ours, theirs, rtol=1e-5, atol=1e-7))
    if ours.size == 1 or not len(wrong):
        return ""
    at = tuple(wrong[0])
    which = "The only wrong entry" if len(wrong) == 1 else "The first wrong entry"
    return f"{which} is {wrong[0].tolist()}, which should be {ours[at]:.6g}. {BY_HAND}"


def _pattern(ours: Floats, theirs: Floats) -> str:
    """One number fits any pattern by chance, so most need several different ones."""
    if ours.any() and close(theirs, -ours):
        return "Yours has the opposite sign. Which way round is each subtraction?"
    if len(np.unique(ours)) < 2:
        return ""
    if not theirs.any():
        return "Yours is all zeros. Is each value stored where it is then returned from?"
    if np.array_equal(theirs, theirs.round()) and not close(ours, ours.round()):
        return "Yours holds only whole numbers. An array made like one of integers drops fractions."
    if close(theirs, ours[::-1]):
        return "Yours has the right values in reverse order."
    if ours.ndim == 2 and close(theirs, ours.T):
        return "Yours has its rows and columns swapped."
    gaps = theirs - ours
    if close(gaps, np.full(ours.shape, gaps.flat[0])):
        return f"Each of your values is off by {gaps.flat[0]:.4g}. What do you add, or leave out?"
    factor = float(np.vdot(theirs, ours) / np.vdot(ours, ours))
    if np.count_nonzero(ours) > 1 and close(theirs, factor * ours):
        return f"Yours is {factor:.4g} times the right result. What do you multiply or divide by?"
    return ""

"""The bundled assignments, as parameters of a test."""

import pytest

from rlgrade.grading.assignment.settings import bundled

ALL = {assignment.name for assignment in bundled()}


def names(long=()):
    """An assignment's tests go to one worker, and share its warm grader."""
    return [
        pytest.param(
            name, marks=[pytest.mark.xdist_group(name), *[pytest.mark.long] * (name in long)]
        )
        for name in sorted(ALL)
    ]

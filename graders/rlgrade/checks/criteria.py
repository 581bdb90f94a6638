"""Tie tests to the questions that they mark."""

from collections.abc import Callable
from typing import NamedTuple

import pytest

from rlgrade.checks.student import Student


class Ready(NamedTuple):
    """A criterion that the library provides."""

    title: str
    weight: float
    check: Callable[[Student], None]


def question(
    id: str, weight: float = 1, *, hidden: bool = False, title: str = ""
) -> pytest.MarkDecorator:
    """Make a test one criterion of a question, with this share of the question's points."""
    if not isinstance(id, str):
        raise TypeError('write the id of the question in brackets, as in @question("id")')
    return pytest.mark.question(id, weight=weight, hidden=hidden, title=title)


def as_test(id: str, ready: dict[str, Ready], weights: dict[str, float]) -> Callable[..., None]:
    """Return one test with a case for each criterion that has a weight."""
    if unknown := weights.keys() - ready.keys():
        raise TypeError(f"there is no criterion {min(unknown)!r}, only {', '.join(ready)}")
    cases = [
        pytest.param(check, id=name, marks=question(id, weights.get(name, weight), title=title))
        for name, (title, weight, check) in ready.items()
        if weights.get(name, weight)
    ]

    @pytest.mark.parametrize("check", cases)
    def test(student: Student, check: Callable[[Student], None]) -> None:
        check(student)

    return test

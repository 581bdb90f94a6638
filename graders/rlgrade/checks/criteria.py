"""Tie tests to the questions that they mark."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pytest

from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.student import Student


class Criterion(NamedTuple):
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


class Rule(ABC):
    """All that is known about one algorithm, bound to a notebook's code."""

    @abstractmethod
    def criteria(self) -> dict[str, Criterion]:
        """Return what can be judged, by the names that `checks` takes."""

    def glance(self, student: Student) -> None:
        """Raise a Mismatch, soon and perhaps without naming it, if this is not the algorithm."""
        next(iter(self.criteria().values())).check(student)

    def allowing(self, *messages: str) -> "Rule":
        """Return the rule, with no cost for the mistakes whose findings start in these words."""
        return _Allowing(self, messages)

    def checks(self, id: str, **weights: float) -> Callable[..., None]:
        """Return a test with a case for each criterion. Give it a name that starts with `test_`."""
        criteria = self.criteria()
        if unknown := weights.keys() - criteria.keys():
            raise TypeError(f"there is no criterion {min(unknown)!r}, only {', '.join(criteria)}")
        cases = [
            pytest.param(check, id=name, marks=question(id, weights.get(name, weight), title=title))
            for name, (title, weight, check) in criteria.items()
            if weights.get(name, weight)
        ]

        @pytest.mark.parametrize("check", cases)
        def test(student: Student, check: Callable[[Student], None]) -> None:
            check(student)

        return test


class _Allowing(Rule):
    def __init__(self, rule: Rule, messages: tuple[str, ...]) -> None:
        self.rule, self.messages = rule, messages

    def criteria(self) -> dict[str, Criterion]:
        return {
            name: criterion._replace(check=partial(self._check, criterion.check))
            for name, criterion in self.rule.criteria().items()
        }

    def glance(self, student: Student) -> None:
        self.rule.glance(student)

    def _check(self, check: Callable[[Student], None], student: Student) -> None:
        try:
            check(student)
        except Mismatch as mismatch:
            if not self._is_allowed(mismatch):
                raise
        except ExceptionGroup as group:
            # Python 3.11 takes a function here, but no method.
            if rest := group.split(lambda error: self._is_allowed(error))[1]:
                raise rest from None

    def _is_allowed(self, error: Exception) -> bool:
        return isinstance(error, Mismatch) and error.finding.message.startswith(self.messages)

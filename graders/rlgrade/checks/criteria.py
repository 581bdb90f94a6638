"""Tie tests to the questions that they mark."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import pytest

from rlgrade.checks.mismatch import Mismatch, raise_all
from rlgrade.checks.resizing import check_other_size, names_read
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

    _again: Callable[..., "Rule"]  # makes it anew, with some settings changed

    def __new__(cls, *args: Any, **settings: Any) -> Self:
        rule = super().__new__(cls)
        rule._again = partial(cls, *args, **settings)
        return rule

    @abstractmethod
    def criteria(self) -> dict[str, Criterion]:
        """Return what can be judged, by the names that `checks` takes."""

    def glance(self, student: Student) -> None:
        """Raise a Mismatch, soon and perhaps without naming it, if this is not the algorithm."""
        next(iter(self.criteria().values())).check(student)

    def allowing(self, *messages: str) -> "Rule":
        """Return the rule, with no cost for the mistakes whose findings start in these words."""
        return _Around(self, partial(_allowing, messages))

    def naming(self, **names: str) -> "Rule":
        """Return the rule, with the course's names for those that its findings quote."""
        return _Around(self, partial(_naming, names), partial(_renamed, names))

    def also_at(self, **sizes: Any) -> "Rule":
        """Return the rule, with a brief trial under these settings that shows a typed size.

        An answer that may take its sizes from the notebook's own variables is excused.
        """
        other = self._again(**sizes)
        main = max(self.criteria().values(), key=lambda criterion: criterion.weight)

        def around(criterion: Criterion, student: Student) -> None:
            criterion.check(student)
            if criterion.title == main.title:
                check_other_size(student, self.glance, other.glance)

        return _Around(self, around)

    def unless_reading(self, names: str, instead: Callable[[Student], None]) -> "Rule":
        """Return the rule, which an answer that reads these names may pass by a `LikeSolution`.

        They are the attributes, globals and numbers that hold of the course's real objects, but
        not of those which the adapter makes. Spaces separate them.
        """
        return _Around(self, Fallback(frozenset(names.split()), instead))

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


@dataclass(frozen=True)
class Fallback:
    names: frozenset[str]
    instead: Callable[[Student], None]

    def __call__(self, criterion: Criterion, student: Student) -> None:
        attempt = student.attempt
        read = (names_read(attempt.session.notebook, name) for name in attempt.names)
        if not student.once(self, lambda: any(self.names & each for each in read)):
            criterion.check(student)
        elif compared := student.once(self.instead, lambda: mismatches(self.instead, student)):
            found = mismatches(criterion.check, student)
            is_our_doing = any(each.finding.code in ("exception", "timeout") for each in found)
            raise_all(compared if is_our_doing else found)


class _Around(Rule):
    """A rule whose criteria are checked through `around`."""

    def __init__(
        self,
        rule: Rule,
        around: Callable[[Criterion, Student], None],
        titled: Callable[[str], str] = str,
    ) -> None:
        self.rule, self.around, self.titled = rule, around, titled

    def criteria(self) -> dict[str, Criterion]:
        return {
            name: Criterion(self.titled(each.title), each.weight, partial(self.around, each))
            for name, each in self.rule.criteria().items()
        }

    def glance(self, student: Student) -> None:
        self.rule.glance(student)


def mismatches(check: Callable[[Student], None], student: Student) -> list[Mismatch]:
    found: list[Any] = []
    try:
        check(student)
    except* Mismatch as group:
        found = list(group.exceptions)
    return found


def _allowing(messages: tuple[str, ...], criterion: Criterion, student: Student) -> None:
    found = mismatches(criterion.check, student)
    raise_all([each for each in found if not each.finding.message.startswith(messages)])


def _naming(names: dict[str, str], criterion: Criterion, student: Student) -> None:
    found = mismatches(criterion.check, student)
    for each in found:
        each.finding.message = _renamed(names, each.finding.message)
        each.finding.hint = _renamed(names, each.finding.hint)
    raise_all(found)


def _renamed(names: dict[str, str], text: str) -> str:
    return re.sub(r"`(\w+)`", lambda word: f"`{names.get(word[1], word[1])}`", text)

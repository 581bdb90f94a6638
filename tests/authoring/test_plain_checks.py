"""Ordinary pytest in checks, and stand-ins that come from the master."""

import pytest

from authored import write
from graded import grade, verdicts

SETTINGS = """
title = "t"
[questions]
double = { points = 8 }
Base = { points = 1 }
Child = { points = 1 }
"""
MASTER = """
RATE = 2

def double(x):
    return 2 * x  # SOLUTION

class Base:
    rate = RATE

    def scaled(self, x, rate=RATE):
        return rate * x  # SOLUTION

class Child(Base):
    def shifted(self, x):
        return self.scaled(x) + isinstance(self, Base) + Base.rate  # SOLUTION
"""
CHECKS = '''
import numpy as np
import pytest
from hypothesis import given, strategies as st
from rlgrade.checks import question

@pytest.fixture
def twice(student):
    yield student.double

@pytest.fixture(scope="module")
def row():
    return np.array([1.0, -2.0])

@question("double")
@pytest.mark.parametrize("x", [0, 2, 3])
def test_small(twice, x):
    """It doubles."""
    assert twice(x) == 2 * x

@question("double", weight=2)
@given(x=st.integers(0, 1000))
def test_any_number(student, x):
    assert student.double(x) == x + x

@question("double")
class TestArrays:
    def test_row(self, student, row):
        np.testing.assert_allclose(student.double(row), [2, -4])

    def test_shape(self, student, row):
        assert student.double(row).shape == (2,)

    def test_approximately(self, student):
        assert student.double(0.15) == pytest.approx(0.3)

@question("Base")
def test_base(student):
    assert student.evaluate(["nb.Base().scaled(3)"]) == [6]

@question("Child")
def test_child(student):
    assert student.evaluate(["nb.Child().shifted(3)"]) == [9]
'''


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return write(folder, assignment_toml=SETTINGS, master_py=MASTER, checks_py=CHECKS)


def test_each_submission_gets_its_own_verdicts(folder):
    def marked(body):
        (question,) = grade(folder, [f"def double(x):\n    return {body}"], ["double"]).questions
        assert not question.fault
        return question

    assert marked("x + x").score == 8
    squared = marked("x * x")
    assert [c.credit for c in squared.criteria] == [1, 1, 0, 0, 0, 1, 0]
    first, shrunk = squared.findings[:2]
    assert (first.criterion, first.call) == ("It doubles. [3]", "double(3)")
    assert "9 == (2 * 3)" in first.actual
    assert shrunk.call == "double(1)"
    assert marked("None").score == 0
    assert marked("1 / 0").findings[0].code == "exception"
    assert marked("2 * x").score == 8


def test_a_class_from_the_master_stands_in_for_a_broken_one(folder):
    broken = MASTER.replace("rate * x", "x")
    assert verdicts(grade(folder, [broken])) == {
        "double": "passed",
        "Base": "wrong-value",
        "Child": "passed",
    }
    both = grade(folder, [broken.replace("+ Base.rate", "")], ["Child"])
    assert verdicts(both) == {"Child": "wrong-value"}

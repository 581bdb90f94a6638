"""Grade cells or source text in tests, with one warm grader for each assignment."""

import atexit
from functools import cache

from msgspec import json

from rlgrade.grading.assignment.settings import find
from rlgrade.grading.grader import Grader
from rlgrade.grading.job import Job
from rlgrade.submission import Cell, Submission

SEED = 2026


@cache
def grader(assignment):
    found = find(str(assignment))
    made = Grader(Job(found, SEED, confinement="preferred"))
    atexit.register(made.close)
    return made


def grade(assignment, cells, questions=None, files=None, seed=None):
    cells = [Cell("code", cell) if isinstance(cell, str) else cell for cell in cells]
    return grader(assignment).grade(Submission("student", cells, files or {}), questions, seed)


def verdicts(result):
    """Return each question's first finding, or else its status."""
    json.encode(result)  # as `grade` will
    for question in result.questions:
        assert not question.fault, question.fault
    assert result.status == "graded", result.problem
    return {q.id: q.findings[0].code if q.findings else q.status for q in result.questions}

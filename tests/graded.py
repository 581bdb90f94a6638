"""Grade cells or source text in tests, with a warm grader for each assignment and few templates."""

import atexit
from functools import cache

from msgspec import json

from rlgrade.grading.assignment.settings import find
from rlgrade.grading.grader import Grader
from rlgrade.grading.job import Job
from rlgrade.runtime.kernel.launchers import make_launcher
from rlgrade.submission import Cell, Submission, code_of

SEED = 2026


@cache
def template(with_torch):
    """Starting one costs as much as many tests. PyTorch would slow every other test's fork."""
    made = make_launcher(confine=True, trusted=True, modules=["torch"] * with_torch)
    atexit.register(made.close)
    return made


@cache
def grader(assignment, with_torch=False):
    found = find(str(assignment))
    shared = template(with_torch or found.uses_torch)
    made = Grader(Job(found, SEED, confinement="preferred"), shared)
    atexit.register(made.close)
    return made


def grade(assignment, cells, questions=None, files=None, seed=None):
    cells = [Cell("code", cell) if isinstance(cell, str) else cell for cell in cells]
    marker = grader(assignment, "torch" in code_of(cells))
    return marker.grade(Submission("student", cells, files or {}), questions, seed)


def verdicts(result):
    """Return each question's first finding, or else its status."""
    json.encode(result)  # as `grade` will
    for question in result.questions:
        assert not question.fault, question.fault
    assert result.status == "graded", result.problem
    return {q.id: q.findings[0].code if q.findings else q.status for q in result.questions}

"""What a finding says and quotes, beyond its code."""

import numpy as np
import pytest

from graded import grade
from rlgrade.checks.contrast import contrast
from rlgrade.grading.assignment.bank import Bank
from rlgrade.grading.assignment.settings import find
from rlgrade.grading.pointing import pointed
from rlgrade.notebook.notebook import Notebook
from rlgrade.results import Finding
from rlgrade.submission import Cell

UPDATE = """\
RATE = 0.3
def f(Q, s, reward, gamma):
    ahead = Q[s].max()
    target = reward + gamma * ahead
    Q[s, 0] += 0.3 * (target - Q[s, 0])
"""


def findings(name, answer):
    bank = Bank(find(name))
    return grade(name, bank.cells(answer), [bank.answers[answer].question]).questions[0].findings


def quoted(code, name, kind, message=""):
    notebook = Notebook([Cell("code", "import numpy as np"), Cell("code", code)])
    finding = Finding(kind, message, excerpts=[notebook.definition(name)])
    return pointed(finding, [name], notebook).excerpts[0]


@pytest.mark.parametrize(
    ("name", "answer", "said"),
    [
        ("network-lab", "learner-takes-the-first-tie", "always takes the first of the tied"),
        ("frozen-lake", "ties-go-to-the-least-tried", "depends on which was taken"),
        ("frozen-lake", "never-explores-the-first-action", "never takes action 0."),
        ("frozen-lake", "explores-only-worse-actions", "never takes the best action"),
        ("network-lab", "explores-only-at-first", "does not explore after an episode's first"),
    ],
)
def test_the_simplest_cause_that_fits_is_named(name, answer, said):
    assert said in findings(name, answer)[0].message


def test_a_learners_steps_agree_up_to_the_marked_one():
    (finding,) = findings("frozen-lake", "masks-the-time-limit")
    steps = finding.picture.steps
    first = next(step for step in steps if step.expected != step.actual)
    assert [step for step in steps if step.is_marked] == [first]
    assert first.truncated and not first.terminated and finding.picture.states <= 4


@pytest.mark.parametrize(
    ("code", "kind", "message", "line"),
    [
        (UPDATE, "wrong-discount", "", 4),
        (UPDATE + "    Q *= gamma", "wrong-discount", "", None),  # two lines could be meant
        (UPDATE, "hard-coded", "It works, but not with other values of RATE.", 5),
        (UPDATE, "wrong-value", "", None),
    ],
)
def test_a_line_is_marked_only_where_one_can_be_meant(code, kind, message, line):
    assert quoted(code, "f", kind, message).line == line


def test_a_trained_table_is_quoted_with_its_training():
    code = "Q = np.zeros(3)\nfor n in range(9):\n    Q[n % 3] += 1\nprint(Q)"
    assert quoted(code, "Q", "far-from-optimal").code == code.removesuffix("\nprint(Q)")


@pytest.mark.parametrize(
    ("actual", "said"),
    [
        ([-0.5, -2.0, -4.5], "opposite sign"),
        ([0, 2, 4], "whole numbers"),
        ([4.5, 2.0, 0.5], "reverse order"),
        ([0.25, 1.0, 2.25], "0.5 times"),
        ([0.5, np.nan, 4.5], "NaN"),
        ([0.5, 2.1, 4.5], "The only wrong entry is [1], which should be 2."),
    ],
)
def test_an_unknown_mistake_is_told_by_how_its_result_differs(actual, said):
    assert said in contrast([0.5, 2.0, 4.5], actual)

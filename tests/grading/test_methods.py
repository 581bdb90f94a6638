"""A question may be one method of a class, or code that is marked by hand."""

import pytest
from msgspec.structs import replace

from authored import write
from graded import grade, verdicts
from rlgrade.authoring.specimens import mutants
from rlgrade.grading.assignment.bank import Bank
from rlgrade.grading.assignment.description import describe
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import load
from rlgrade.submission import code_of

SETTINGS = """
title = "Methods"
helpers = ["Table.row"]
[questions]
"Agent.best" = { points = 1 }
"Agent.target" = { points = 1 }
shrink = { points = 1, written = true, names = ["shrink"] }
twice = { points = 1 }
"""
MASTER = """
# %%
GAMMA = 0.5
class Table:
    def row(self): return [1, 4]
def shrink(x):
    ### BEGIN SOLUTION
    return GAMMA * x
    ### END SOLUTION
class Agent(Table):
    def best(self):
        ### BEGIN SOLUTION
        return self._top(super().row())
        ### END SOLUTION
    ### BEGIN SOLUTION NO PROMPT
    def _top(self, row): return max(row)
    ### END SOLUTION
    def target(self, reward):
        ### BEGIN SOLUTION
        return reward + shrink(self.best())
        ### END SOLUTION
def twice(agent):
    ### BEGIN SOLUTION
    return 2 * agent.target(0)
    ### END SOLUTION
"""
CHECKS = """
from rlgrade.checks import Code, question
@question("Agent.best")
def test_best(student): assert student.call("Agent.best", Code("nb.Agent()")) == 4
@question("Agent.target")
def test_target(student): assert student.evaluate(["nb.Agent().target(3)"]) == [5]
@question("twice")
def test_twice(student): assert student.twice(Code("nb.Agent()")) == 4
"""
BANK = '[least]\nquestion = "Agent.best"\ncode = "def best(self):\\n    return 1"'
RIGHT = {"Agent.best": "passed", "Agent.target": "passed", "shrink": "manual", "twice": "passed"}
BEST = "self._top(super().row())"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    files = {"assignment_toml": SETTINGS, "master_py": MASTER, "checks_py": CHECKS}
    return write(tmp_path_factory.mktemp("methods"), bank_toml=BANK, **files)


@pytest.mark.parametrize(
    ("edits", "lost"),
    [
        ({}, {}),
        ({BEST: "1", "def _top": "def other"}, {"Agent.best": "wrong-value"}),
        ({"def best": "def bets"}, {"Agent.best": "missing"}),
        ({BEST: "<YOUR CODE>"}, {"Agent.best": "missing"}),
        ({"reward + ": "reward - "}, {"Agent.target": "wrong-value"}),
        ({"[1, 4]": "[]"}, {}),
        ({"GAMMA * x": "x"}, {}),
        ({"def shrink": "def shrunk"}, {"shrink": "missing"}),
        ({"class Agent": "class Agnet"}, {"Agent.best": "missing", "Agent.target": "missing"}),
    ],
)
def test_a_mistake_costs_once(lab, edits, lost):
    code = code_of(Master(load(lab)).solved)
    for old, new in edits.items():
        code = code.replace(old, new)
    assert verdicts(grade(lab, [code])) == RIGHT | lost


def test_a_bank_answers_imports_and_helpers_go_above_the_class(lab):
    bank = Bank(load(lab))
    code = "import functools, math\n@functools.cache\ndef down(x): return math.floor(x)\n"
    code += "def best(self):\n    return down(late())\ndef late(): return 4.5"
    bank.answers["least"] = replace(bank.answers["least"], code=code, edits={})
    assert verdicts(grade(lab, bank.cells("least"))) == RIGHT


def test_a_method_may_be_added_later_and_is_shown_alone(lab):
    added = "%%add_to Agent\ndef target(self, reward):\n    return 0"
    result = grade(lab, [*Bank(load(lab)).cells("least"), added])
    best, target, shrink, _ = result.questions
    assert best.findings[0].excerpts[0].code == "    def best(self):\n        return 1"
    assert best.notes == []
    assert target.findings[0].excerpts[0].place == "cell 2"
    assert shrink.shown[0].source == "def shrink(x):\n    return GAMMA * x"
    assert "GAMMA * x" in describe(load(lab), ["shrink"])[0].model_answer


def test_handing_the_job_to_a_blank_method_earns_nothing(lab):
    passing_on = "def best(self): return self.target(2)\nAgent.best = best"
    result = grade(lab, [*Master(load(lab)).blank, passing_on])
    assert result.score == 0
    assert verdicts(result)["shrink"] == "missing"


def test_each_method_has_its_own_mutants(lab):
    diffs = [mutant.diff for mutant in mutants(load(lab), ["Agent.target"])]
    assert diffs and all("-        return reward + " in diff for diff in diffs)
    assert any("min(row)" in m.diff for m in mutants(load(lab), ["Agent.best"]))

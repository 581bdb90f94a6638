"""A drafted question's loss is confirmed with what it may rest on, but not by training again."""

import pytest

from authored import write
from graded import grade, verdicts
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import load
from rlgrade.runtime.kernel.kernel import Kernel
from rlgrade.submission import code_of

SETTINGS = """
title = "Doubts"
stand_ins = "remote"
[questions]
"Agent.value" = { points = 1 }
"""
MASTER = """
# %%
import random
import course
world, TABLE = course.World(), {}
class Agent:
    def value(self, x):
        ### BEGIN SOLUTION
        return course.double(x) * world.size
        ### END SOLUTION
    def explore(self):
        return random.random() < epsilon
epsilon = 1.0
# %%
course.fill(TABLE)
# %%
agent = Agent()
course.train(world, agent)  # training
for episode in range(3):  # training
    epsilon *= 0.5 + agent.explore()
    world.size += 0
    TABLE["last"] = agent.value(1)
"""
COURSE = """
SCALE = {}
class World:
    size = 3
def double(x): return 2 * x
def fill(table): table["six"] = 6
def prepare(): SCALE["six"] = 6
def train(world, agent): agent.value(world.size)
"""
CHECKS = """
from rlgrade.checks import question
@question("Agent.value")
def test_value(student): assert student.evaluate(["nb.Agent().value(5)"]) == [30]
"""
ANSWER = "course.double(x) * world.size"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    files = {"assignment_toml": SETTINGS, "master_py": MASTER, "checks_py": CHECKS}
    folder = write(tmp_path_factory.mktemp("doubts"), **files)
    (folder / "files").mkdir()
    (folder / "files" / "course.py").write_text(COURSE)
    return folder


def judged(lab, monkeypatch, answer, *cells):
    """Return the verdict, and whether any training was run for it."""
    ran, run = [], Kernel.load

    def noted(kernel, program, *limits):
        ran.extend(step.source for step in program.steps)
        return run(kernel, program, *limits)

    monkeypatch.setattr(Kernel, "load", noted)
    code = code_of(Master(load(lab)).solved).replace(ANSWER, answer)
    verdict = verdicts(grade(lab, [code, *cells]))["Agent.value"]
    return verdict, any("course.train" in source or "episode" in source for source in ran)


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (ANSWER, "passed"),
        ("course.double(x) + world.size", "wrong-value"),
        ("course.double(x) * world.width", "exception"),
    ],
)
def test_training_is_not_run(lab, monkeypatch, answer, verdict):
    assert judged(lab, monkeypatch, answer) == (verdict, False)


@pytest.mark.parametrize(
    ("answer", "cell"),
    [
        ("x * course.SCALE.get('six', 0)", "course.prepare()"),
        ("x * self.SIX if x > 3 else 0", "Agent.SIX = sum(2 + Agent().value(1) for _ in range(3))"),
    ],
)
def test_what_prepares_an_answer_is_run_without_the_training(lab, monkeypatch, answer, cell):
    assert judged(lab, monkeypatch, answer, cell) == ("passed", False)


def test_training_is_not_run_for_a_name_from_a_star(lab, monkeypatch):
    star = "from course import *"
    assert judged(lab, monkeypatch, "double(x) + 1", star) == ("wrong-value", False)


def test_training_is_not_run_for_a_log_that_it_would_add_to(lab, monkeypatch):
    log = "history = []\ndef noted(x): history.append(x); return 0"
    training = "for episode in range(3): Agent().value(random.random())"
    assert judged(lab, monkeypatch, "noted(x)", log, training) == ("wrong-value", False)


def test_training_is_not_run_for_a_name_of_its_own_that_was_never_reached(lab, monkeypatch):
    training = "for episode in range(3): pick = lambda: 1; Agent().value(random.random())"
    assert judged(lab, monkeypatch, "pick() if x < 0 else 0", training) == ("wrong-value", False)


@pytest.mark.parametrize(
    "answer", ["x * TABLE['six']", "30 + 0 * TABLE['last'] if x > 3 else 0", "28 + episode"]
)
def test_a_global_that_only_the_answer_reads_gets_its_value(lab, monkeypatch, answer):
    assert judged(lab, monkeypatch, answer)[0] == "passed"

"""A teacher's own inventions are compared with the solution, and the drafts grade other answers."""

import shutil

import pytest
from msgspec.structs import replace

from drafts import edited, lab
from pasting import pasted
from rlgrade.authoring.drafting.comparison import compare, drafting, measuring
from rlgrade.authoring.drafting.comparison.varying import Varier
from rlgrade.authoring.drafting.witness import Solution, witness
from rlgrade.checks import LikeSolution
from rlgrade.checks.solution.records import read_record
from rlgrade.checks.solution.trials import perform
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.copies import write_files
from rlgrade.grading.assignment.settings import load
from rlgrade.grading.snippets.packing import with_snippet
from rlgrade.grading.suite import Suite
from rlgrade.notebook.notebook import Notebook
from rlgrade.submission import Cell
from untimed import lift_time_budgets

SOLVED = """
import random
from collections import deque
import numpy as np

FUEL_COST = 0.25

def shaped(distance, speed, landed, gamma=1.0):
    payoff = -distance - FUEL_COST * min(speed, 3.0)
    return payoff if landed else payoff + gamma * speed

for i in range(6):
    shaped(i / 3, 0.1 + i / 4, i == 5)

def nudge(Q, s, a, reward, alpha):
    Q[s, a] += alpha * (reward - Q[s].mean())
    return Q

nudge(np.zeros((3, 3)), 0, 0, 1.0, 0.5)

def favourite(values):
    return int(np.argmax(values))

favourite([0.0, 0.0, 0.0])

def restless(values, epsilon):
    if random.random() < epsilon:
        return random.randrange(len(values))
    return random.choice([a for a, value in enumerate(values) if value == max(values)])

restless([0.1, 0.7, 0.3], 0.1)

def settle(rewards, gamma, tol=1e-4):
    V = np.zeros(len(rewards))
    while True:
        old = V.copy()
        for s in range(len(V)):
            V[s] = rewards[s] + gamma * V[s - 1]
        if abs(V - old).max() < tol:
            return V

settle([1.0, 0.0, 2.0], 0.9)

def fare(hand):
    return 0 if hand >= 17 else 1

fare(4)

def relearn(memory, gamma):
    return sum(gamma * reward for reward in memory.sample())

class Diary:
    def sample(self):
        return [random.random() for _ in range(5)]

relearn(Diary(), 0.9)

class Corridor:
    def reset(self):
        self.at = 0
        return self.at
    def step(self, action):
        self.at = max(self.at + (1 if action else -1), 0)
        return self.at, -1.0, self.at == 3

def wander(world, num_episodes, gamma):
    totals = np.zeros((4, 2))
    for _ in range(num_episodes):
        state, done, weight = world.reset(), False, 1.0
        while not done:
            action = random.randrange(2)
            next_state, reward, done = world.step(action)
            totals[state, action] += weight * reward
            weight *= gamma
            state = next_state
    return totals

wander(Corridor(), 200, 0.9)

class Memory:
    def __init__(self, capacity):
        self.steps = deque(maxlen=capacity)
    def add(self, state, reward):
        self.steps.append((state, reward))
    def sample(self, batch_size):
        return tuple(zip(*random.sample(list(self.steps), batch_size)))

memory = Memory(1000)
for i in range(30):
    memory.add(i, 1.0)
print(memory.sample(8))
"""
NAMES = (
    "shaped",
    "nudge",
    "favourite",
    "restless",
    "settle",
    "wander",
    "Memory",
    "fare",
    "relearn",
)
pytestmark = pytest.mark.xdist_group("comparison")


@pytest.fixture(scope="module")
def drafted(tmp_path_factory, _template):
    folder = tmp_path_factory.mktemp("compared")
    assignment = lab(folder, SOLVED, NAMES)
    with pytest.MonkeyPatch.context() as patch, Solution(assignment, _template) as solution:
        lift_time_budgets(patch)
        patch.setattr(measuring, "SECONDS", 0)
        patch.setattr(measuring, "DEEP_RUNS", 400)
        patch.setattr(drafting, "MOST", 24)
        patch.setattr(drafting, "MOST_RANDOM", 8)
        seen = witness(solution, list(NAMES))
        proposals = {}
        for name in NAMES:
            is_random = any(outcome.drew or outcome.then for outcome in seen[name].outcomes)
            patch.setattr(measuring, "FEWEST", 6 if is_random else 30)
            patch.setattr(Varier, "samples", name == "relearn")  # as if it had an optimiser
            proposals[name] = compare(solution, seen[name])
        lines = ["from rlgrade.checks import LikeSolution"]
        for proposal in proposals.values():
            write_files(folder, proposal.files)
            lines.append(proposal.checks)
        (folder / "checks.py").write_text("\n".join(lines))
        yield solution, proposals


def finding(drafted, name, old, new, **settings):
    return edited(drafted[0], SOLVED, name, old, new, **settings)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("shaped", "return payoff if", "return np.float32(payoff) if"),
        ("nudge", "    return Q\n", ""),
        ("favourite", "np.argmax(values)", "len(values) - 1 - np.argmax(values[::-1])"),
        ("restless", "random.random() < epsilon", "np.random.rand() >= 1 - epsilon"),
        ("settle", "gamma * V[s - 1]", "gamma * old[s - 1]"),
        ("wander", "random.randrange(2)", "int(np.random.rand() < 0.5)"),
        ("wander", "return totals", "return dict(enumerate(totals))"),
        ("wander", "    return totals", "    1 % (num_episodes // 10)\n    return totals"),
        ("Memory", "sample(list(self.steps), batch_size)", "choices(self.steps, k=batch_size)"),
    ],
)
def test_accidents_are_not_held_against_an_answer(drafted, name, old, new):
    assert finding(drafted, name, old, new) is None


@pytest.mark.parametrize(
    ("name", "old", "new", "code"),
    [
        ("shaped", "FUEL_COST * min", "0.25 * min", "hard-coded"),
        ("shaped", "gamma * speed", "speed", "wrong-discount"),
        ("shaped", "min(speed, 3.0)", "speed", "wrong-value"),
        ("nudge", "+= alpha *", "+= 0.5 *", "hard-coded"),
        ("nudge", "+= alpha *", "-= alpha *", "wrong-sign"),
        ("favourite", "np.argmax(values)", "np.argmin(values)", "not-greedy"),
        ("favourite", "return int(np", "values.sort()\n    return int(np", "mutates-argument"),
        ("restless", "random.choice([a for", "min([a for", "biased-ties"),
        ("restless", "random.random() < eps", "random.random() > eps", "wrong-exploration-rate"),
        ("restless", "randrange(len(values))", "randrange(1, len(values))", "uneven-exploration"),
        ("settle", "abs(V - old).max() < tol", "True", "stops-early"),
        ("settle", "return V", "return V[:-1]", "wrong-shape"),
        ("wander", "weight *= gamma", "pass", "wrong-discount"),
        ("wander", "state = next_state", "pass", "state-not-advanced"),
        ("fare", "hand >= 17", "hand > 17", "wrong-value"),
        ("relearn", "gamma * reward for", "reward for", "wrong-discount"),
        ("Memory", "maxlen=capacity", "", "wrong-eviction"),
    ],
)
def test_mistakes_are_named(drafted, name, old, new, code):
    assert finding(drafted, name, old, new).code == code


def test_the_call_in_a_finding_gives_what_it_says(drafted):
    found = finding(drafted, "shaped", "gamma * speed", "speed")
    cells = [Cell("code", SOLVED)]
    call = with_snippet(found, "shaped", ["shaped"], Notebook(cells)).call
    seen = pasted(cells, {}, call, ["shaped"])
    assert found.expected == f"result = {float(seen.value):.7g}"


def test_a_teacher_can_loosen_the_check(drafted):
    answer = "shaped", "payoff = -distance", "payoff = 0.001 - distance"
    assert finding(drafted, *answer)
    assert not finding(drafted, *answer, accuracy=0.01)
    assert not finding(drafted, *answer, ignore=["result"])
    with pytest.raises(ValueError, match="`ignore` must be"):
        LikeSolution("cases/f.cases", ignore="result")


def test_the_draft_says_what_it_holds_students_to(drafted):
    proposals = drafted[1]
    assert "`FUEL_COST`" in proposals["shaped"].conventions[0]
    assert "Ties are broken uniformly at random." in proposals["restless"].conventions
    caught, planted = map(
        sum, zip(*(proposal.faults for proposal in proposals.values()), strict=True)
    )
    assert 0.8 * planted < caught < planted


def test_an_episode_that_is_too_long_can_be_cut(drafted):
    case = read_record(drafted[0].assignment.folder / "cases/wander.all").trials[0].plan.case
    [outcome] = perform(drafted[0].student("wander"), [replace(case, step_limit=2)])
    assert outcome.env_steps == 2 * case.call.arguments["num_episodes"]


def test_a_kit_has_only_some_of_the_cases(drafted):
    cases = drafted[0].assignment.folder / "cases"
    kit, whole = (
        {t.call for t in read_record(cases / f"shaped.{e}").trials} for e in ("cases", "all")
    )
    assert kit < whole


def test_cases_are_refused_once_the_solution_is_edited(drafted, tmp_path):
    folder = shutil.copytree(drafted[0].assignment.folder, tmp_path / "lab")
    master = folder / "master.py"
    master.write_text(master.read_text().replace("3.0)", "3.0)  # a remark"))
    Suite(load(folder)).require_checks(["shaped"])
    master.write_text(master.read_text().replace("3.0)", "4.0)"))
    (suite := Suite(load(folder))).require_checks(["nudge"])
    with pytest.raises(UsageError, match=r"rlgrade record .* --questions shaped"):
        suite.require_checks(["shaped"])

"""A name gets valid calls, even if the notebook reaches it late or never."""

from importlib.util import find_spec

import pytest

from drafts import compared, edited, lab
from optional import needs_torch
from rlgrade.authoring.drafting.folder import from_folder
from rlgrade.authoring.drafting.trial import written
from rlgrade.authoring.drafting.witness import Solution, witness
from rlgrade.grading.assignment.copies import write_files
from rlgrade.runtime.recipes.model import plain
from rlgrade.runtime.recipes.packing import pack

pytestmark = pytest.mark.xdist_group("reaching")

SOLVED = """
import numpy as np

class First:
    def __init__(self, levers): self.levers = levers
    def reset(self): self.pulls = [0] * self.levers
    def choose(self): return 0
    def note(self, lever, payout): self.pulls[lever] += payout
class Last(First):
    def choose(self):
        return 1
class Unused(First):
    def choose(self):
        return self.pulls.index(min(self.pulls))
def play(player):
    player.reset()
    for _ in range(200): player.note(player.choose(), 7)
def compare(players):
    for place, player in enumerate(players):
        for _ in range(10**6): play(player)
compare([*(First(4) for _ in range(8)), Last(4)])

def learn(step):
    return step + 1
def sync(step):
    return step
def train(learning_starts):
    for step in range(10**9):
        print(end="")
        if step > learning_starts: learn(step)
        if (step + 1) % 10**8 == 0: sync(step)
        if step > 2000: break
train(10**8)

def mean_gain(states, gains, count):
    return gains[states > 0].sum() / count
mean_gain(np.ones(10**6), np.ones(10**6), 10**6)

def gap(lower, chance):
    return chance - lower
def widest(probs): return max(gap(p / 2, p) for p in probs)

def back_up(tprob, u):
    return np.tensordot(u, tprob, axes=1).max(axis=1)
def plan(tprob): return back_up(tprob, back_up(tprob, np.ones(tprob.shape[1])))

class Maze:
    def __init__(self): self.n_states, self.exits = 11, [10]
def value_at_exit(problem, V):
    return V[problem.exits[0]]

def first_cost(mdp, a):
    return mdp[3][0, a] + mdp[4] * mdp[2][a][0].sum()

class Counter:
    def reset(self, arms): self.wins = dict.fromkeys(arms, 0)
    def count(self, arm_index, reward):
        self.wins[arm_index] += reward
        return np.random.beta(1 + self.wins[arm_index], 1)
"""
REACHED = ["Last.choose", "learn", "sync", "mean_gain"]
MADE_UP = ["Unused.choose", "gap", "back_up", "value_at_exit", "first_cost", "Counter.count"]


@pytest.fixture(scope="module")
def seen(tmp_path_factory, _template):
    names = REACHED + MADE_UP
    with Solution(lab(tmp_path_factory.mktemp("reaching"), SOLVED, names), _template) as solution:
        return witness(solution, names)


def passed(found, parameter):
    return [plain(case.call.arguments[parameter]) for case in found.cases]


def test_the_last_agent_and_a_late_update_are_reached(seen):
    assert all(found.cases for found in seen.values())
    assert [name for name in seen if seen[name].inferred] == MADE_UP


def test_a_long_record_is_shortened_with_its_count(seen):
    assert len(passed(seen["mean_gain"], "gains")[0]) < 1000
    assert seen["mean_gain"].outcomes[0].result == 1


def test_an_unused_agent_takes_the_place_of_one_that_was_run(seen):
    pulls = [agent["pulls"] for agent in passed(seen["Unused.choose"], "self")]
    assert all(len(row) == 4 and max(row) - min(row) in (0, 7) for row in pulls)
    assert max(map(sum, pulls)) > 100


def test_a_helper_gets_what_its_caller_passes(seen):
    assert [2 * lower for lower in passed(seen["gap"], "lower")] == passed(seen["gap"], "chance")
    for table in passed(seen["back_up"], "tprob"):
        assert table.sum(axis=0) == pytest.approx(1) and table.sum(axis=1) == pytest.approx(1)


def test_made_up_values_fit_the_courses_objects(seen):
    assert {len(values) for values in passed(seen["value_at_exit"], "V")} == {11}
    assert set(passed(seen["Counter.count"], "reward")) == {0, 1}


AGENT = "class Agent(Base):\n    def act(self, x):\n        return 4711 * x + self.bonus\n"
BASE = "class Base:\n    bonus = 1"
FOLDERS = {
    "its modules import what it hands on": {
        "lab/__init__.py": "from .base import Base\nfrom .other import *\nfrom .agent import Agent",
        "lab/base.py": BASE,
        "lab/other.py": "from . import Base\nclass Other(Base): pass",
        "lab/agent.py": f"from . import Base, Other\n{AGENT}",
        "lab.py": "from lab.lab import Agent, Other\nAgent().act(2)",
    },
    "only a subfolder names the package": {
        "core/base.py": BASE,
        "week/agent.py": f"from lab.core.base import Base\n{AGENT}Agent().act(2)",
    },
    "a given module uses a setting that is gone": {
        "base.py": f"import numpy\nnumpy.set_old_printing(True)\n{BASE}",
        "agent.py": f"from base import Base\n{AGENT}Agent().act(2)",
    },
    "its script exits": {
        "agent.py": f"import sys\n{BASE}\n{AGENT}sys.exit(Agent().act(2))",
    },
    "its script imports another version": {
        "agent.py": f"{BASE}\n{AGENT}",
        "extra.py": "SIZE = 2\nclass Agent:\n    def act(self, x):\n        return x * 4711 + 1",
        "run.py": "from extra import SIZE\nfrom agent import Agent\nAgent().act(SIZE)",
    },
}


@pytest.mark.parametrize("kind", FOLDERS)
def test_a_folder_shows_its_calls(tmp_path, _template, kind):
    folder = write_files(tmp_path / "lab", {n: text.encode() for n, text in FOLDERS[kind].items()})
    homework = from_folder(folder, "agent.Agent.act")
    with written(homework) as assignment, Solution(assignment, _template) as solution:
        found = witness(solution, ["Agent.act"])["Agent.act"]
    assert (found.inferred, found.outcomes[0].result) == (False, 9423)
    assert b"4711" not in b"".join(homework.given.values())


def test_calls_are_made_up_where_a_script_gives_up(tmp_path, _template):
    code = "def f(reward):\n    return 2 * reward\ndef main(): raise SystemExit(2); f(1)\nmain()"
    with Solution(lab(tmp_path, f"\n{code}", ["f"]), _template) as solution:
        assert witness(solution, ["f"])["f"].inferred


LANDER = """
import gym, numpy as np
class Four(gym.Wrapper):
    def step(self, action):
        state, reward, ended, cut, info = self.env.step(action)
        return state, reward, ended or cut, info
env = Four(gym.make("LunarLander-v2"))
SIZE = env.action_space.n
def steer(state):
    return int(np.argmax(state[:4]))
state, _ = env.reset()
for _ in range(5):
    state, reward, done, info = env.step(steer(state))
    state, reward, done, info = env.step(0)
"""


@pytest.mark.skipif(bool(find_spec("Box2D")), reason="the real simulator is installed")
def test_a_world_without_its_simulator_is_sketched(tmp_path, _template):
    with Solution(lab(tmp_path, LANDER, ["steer"]), _template) as solution:
        found = witness(solution, ["steer"])["steer"]
    assert (solution.sketched, solution.failures, found.inferred) == (["LunarLander"], [], False)
    assert {state.shape for state in passed(found, "state")} == {(8,)}
    assert found.cases[0].context["SIZE"] == 4  # which an answer's own notebook cannot set


CUT = """
import numpy as np
def regret(best, got):
    return (best - got).sum()
best = np.array([np.random.choice([1.0]) for _ in range(10_000)])
regret(best, np.zeros(10_000))

class Memory:
    def __init__(self):
        self.steps = []
    def add(self, step):
        self.steps.append(step)
    def latest(self, batch_size):
        return [self.steps[-n - 1] for n in range(batch_size)]
memory = Memory()
for step in range(200): memory.add(step)
memory.latest(128)
"""


def test_a_cut_that_breaks_a_call_is_undone_and_a_long_life_condensed(tmp_path, _template):
    with Solution(lab(tmp_path, CUT, ["regret", "Memory"]), _template) as solution:
        regret, memory = witness(solution, ["regret", "Memory"]).values()
    assert regret.outcomes[0].result == 10_000
    assert memory.outcomes[0].then[-1].result == [23, 22, 21, 20]


WIDE = """
import copy, torch
from torch import nn
net = nn.Sequential(nn.Linear(3, 700), nn.Dropout(0.5), nn.Linear(700, 700), nn.Linear(700, 2))
old, optimizer = copy.deepcopy(net), torch.optim.Adam(net.parameters())
def fit(x):
    optimizer.zero_grad(); (net(x) - old(x).detach() - 1).square().mean().backward()
    optimizer.step()
for _ in range(2): fit(torch.randn(4, 3))
"""


@needs_torch
def test_a_large_network_is_kept_small_and_learns_without_chance(tmp_path, _template):
    with Solution(lab(tmp_path, WIDE, ["fit"]), _template) as solution:
        found = witness(solution, ["fit"])["fit"]
    assert len(found.cases) == 2 and len(pack(found.cases)) < 500_000
    for case, outcome in zip(found.cases, found.outcomes, strict=True):
        before, after = (plain(each.globals["net"])["2"]["weight"] for each in (case, outcome))
        assert 0 < abs(after - before).max() < 0.002  # one step of Adam
        assert not outcome.drew and "old" not in outcome.globals


STUCK = """
from collections import deque
class Greedy:
    def __init__(self, n_arms): self.totals, self.counts = [0] * n_arms, [1] * n_arms
    def note(self, arm, reward): self.totals[arm] += reward; self.counts[arm] += 1
    def act(self):
        return max(range(len(self.counts)), key=lambda a: self.totals[a] / self.counts[a])
class Memory:
    def __init__(self, capacity): self.capacity, self.items = capacity, deque(maxlen=capacity)
    def __iter__(self): return self
    def __next__(self): return self.items.pop()
    def push(self, item):
        self.items.append(item)
agent, memory = Greedy(4), Memory(900)
for step in range(50): agent.note(agent.act(), int(step % 5 > 0)); memory.push(step)
"""


def test_a_stuck_agent_meets_other_actions_and_an_iterable_memory_is_seen(tmp_path, _template):
    with compared(tmp_path, _template, STUCK, ["Greedy.act", "Memory.push"]) as solution:
        assert edited(solution, STUCK, "Greedy.act", " / self.counts[a]", "")
        assert not edited(
            solution, STUCK, "Greedy.act", " / self.counts[a]", " / self.counts[a] - 1"
        )
        push = "self.items.append(item)"
        unless_full = f"if len(self.items) < self.capacity: {push}"
        assert edited(solution, STUCK, "Memory.push", push, unless_full)


@pytest.mark.parametrize(("shown", "run"), [("", "fast"), ("python main.py --way slow", "slow")])
def test_a_script_gets_real_arguments_and_imports_a_notebooks_twin(tmp_path, _template, shown, run):
    files = {
        "rates.py": "def rate(way, base):\n    return base * len(way)",
        "world.py": "from ipynb.fs.defs.constants import BASE",
        "constants.py": "BASE = 3",
        "main.py": "import argparse, rates, world\nparser = argparse.ArgumentParser()\n"
        "parser.add_argument('--way', required=True, choices=['fast', 'slow'])\n"
        "rates.rate(parser.parse_args().way, world.BASE)",
        "README.md": f"python main.py --way {{way}} [--quiet]\n{shown}",
    }
    write_files(tmp_path, {name: text.encode() for name, text in files.items()})
    with written(from_folder(tmp_path, "rate")) as made, Solution(made, _template) as solution:
        [case] = witness(solution, ["rate"])["rate"].cases
    assert case.call.arguments == {"way": run, "base": 3}

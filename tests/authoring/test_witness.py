"""A solved notebook's calls are recorded, and made again on other notebooks."""

import json
from contextlib import closing

import numpy as np
import pytest

from authored import write
from optional import needs_torch
from rlgrade.authoring.drafting.witness import Solution, witness
from rlgrade.checks.solution.trials import perform, repeat
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.settings import load
from rlgrade.runtime.recipes.cases import Call, Case
from rlgrade.runtime.recipes.model import Made, at, attribute, plain, replaced
from rlgrade.runtime.recipes.packing import from_text, pack, unpack
from rlgrade.submission import Cell

pytestmark = pytest.mark.xdist_group("torch")

ODD = """
# %%
!pip install imageio
import enum, itertools, random, types
from collections import Counter, defaultdict, deque, namedtuple
from dataclasses import dataclass
from functools import partial
import gym, gymnasium, imageio, numpy as np
import tools, gym.utils.seeding
GAMMA = 0.5
Step = namedtuple("Step", "s r")
class Move(enum.IntEnum): LEFT = 0; RIGHT = 1
@dataclass(frozen=True, slots=True)
class Config: rate: float
class Line:
    def reset(self): self.x = 0; return 0
    def step(self, a): self.x += 1; return self.x, 1.0, self.x == 3
def total(things):
    nested, steps, config, move, counts, space, shift, f, rows = things
    return (nested["a"]["b"] + steps[0].r + config.rate + move + counts["x"]  # SOLUTION
        + space.scale + shift(1) + f(2) + rows["v"].sum())
def bump(Q, alias, s):
    Q[s] += GAMMA  # SOLUTION
    return alias[s]
def make_policy(Q):
    return lambda s: "zebra" and int(np.argmax(Q[s]))  # SOLUTION
def play(env, policy, rng):
    s = env.reset()  # SOLUTION
    for _ in range(3):
        s = env.step(policy(s))[0]  # SOLUTION
        yield s + rng.random()
def explore(env, old):
    env.reset(); old.reset()  # SOLUTION
    return len(env.step(0)), len(old.step(0))
class Memory:
    def __init__(self, size):
        self.zebra, self.added = deque(maxlen=size), 0  # SOLUTION
    def add(self, item):
        self.zebra.append(item); self.added += 1  # SOLUTION
    def __len__(self):
        return len(self.zebra)  # SOLUTION
def fill(memory):
    memory.add(0)  # SOLUTION
    return len(memory)
class Agent:
    def __init__(self, alpha): self.alpha, self.V = alpha, {}
    def learn(self, s):
        self.V[s] = self.scratch = self.alpha  # SOLUTION
def train(env, episodes=10**9):
    returns = []
    for _ in range(episodes):
        env.reset(); imageio.mimsave("film.gif")  # SOLUTION
        returns.append(env.step(0)[1])  # SOLUTION
    return tools.Stats(returns)
def lengths(num_episodes, log):
    for i in range(num_episodes):
        log.add(i); yield i  # SOLUTION
def mean(values): return 0
def lonely(rewards, gamma):
    return rewards[0] + gamma  # SOLUTION
class Base:
    def __init__(self, action_space, bonus): self.n = action_space.n + bonus
class Heir(Base):
    def __init__(self, **settings): super().__init__(**settings)
    def learn(self, obses: list[int], rewards):
        return {s: r + self.n for s, r in zip(obses, rewards)}  # SOLUTION
SETTINGS = {"bonus": 100}
def hopeless(zork):
    return zork.quux  # SOLUTION
# %%
def shifter(by): return lambda x: x + by
total([defaultdict(lambda: defaultdict(lambda: 1)), deque([Step(0, 2)]), Config(4), Move.RIGHT,
    Counter("xx"), types.SimpleNamespace(scale=10), shifter(20), partial(pow, 2),
    np.array([(100,)], [("v", "i2")])])
Q = np.zeros((4, 2))
bump(Q, Q, 1)
GAMMA = 0.9
policy = make_policy(Q)
Q[0, 1] = 1
list(play(Line(), policy, np.random.default_rng(0)))
explore(gymnasium.make("CartPole-v1"), gym.make("FrozenLake-v0"))
memory = Memory(2)
for i in range(3): memory.add(i)
print(len(memory), memory.added, fill(memory))
stats = train(Line())
Agent(0.25).learn(len(stats.returns) > 0)
mean([1, 3])
import wandb
next(lengths(5000, wandb.init()))
# %%
def mean(values):
    return sum(values) / len(values)  # SOLUTION
1 / 0
"""
TOOLS = "import no_such_plotting, collections\nStats = collections.namedtuple('Stats', 'returns')"
NAMES = ["total", "bump", "make_policy", "play", "explore", "Memory", "fill", "Agent.learn"]
NAMES += ["train", "mean", "lonely", "hopeless", "lengths", "Heir.learn"]


def solution_of(folder, master, names, launcher):
    questions = "".join(f"{json.dumps(name)} = {{ points = 1 }}\n" for name in names)
    write(folder, assignment_toml=f'title = "Lab"\n[questions]\n{questions}', master_py=master)
    write(folder / "files", tools_py=TOOLS, utils_py="")
    return Solution(load(folder), launcher)


@pytest.fixture(scope="module")
def seen(tmp_path_factory, _template):
    with solution_of(tmp_path_factory.mktemp("odd"), ODD, NAMES, _template) as solution:
        return witness(solution, NAMES)


@pytest.fixture
def solution(tmp_path, _template):
    with closing(solution_of(tmp_path, ODD, NAMES, _template)) as made:
        yield made


def test_odd_values_are_built_again(seen):
    assert seen["total"].outcomes[0].result == 1 + 2 + 4 + 1 + 2 + 10 + 21 + 4 + 100
    [case], [outcome] = seen["explore"].cases, seen["explore"].outcomes
    assert (outcome.result, outcome.env_steps) == ((5, 4), 2)
    assert len(attribute(case.call.arguments["old"], "P")) == 16


def test_aliases_and_globals_are_as_they_were_at_the_call(seen):
    [case], [outcome] = seen["bump"].cases, seen["bump"].outcomes
    assert case.globals == {"GAMMA": 0.5}
    assert outcome.result.tolist() == outcome.changed["Q"][1].tolist() == [0.5, 0.5]


def test_a_closure_is_known_by_its_maker_and_its_calls(seen):
    assert {1, 0} == {
        later.result for outcome in seen["make_policy"].outcomes for later in outcome.then
    }
    [case], [outcome] = seen["play"].cases, seen["play"].outcomes
    assert case.call.arguments["policy"].name == "make_policy"
    assert (np.floor(plain(outcome.result)).tolist(), outcome.drew) == ([1, 2, 3], True)


def test_nothing_of_the_solutions_code_or_private_state_is_recorded(seen):
    recorded = pack([[found.cases, found.outcomes] for found in seen.values()])
    assert b"x + by" in recorded  # a given lambda
    assert b"zebra" not in recorded
    assert plain(seen["Agent.learn"].outcomes[0].changed) == {
        "self": {"alpha": 0.25, "V": {True: 0.25}}
    }


def test_a_class_written_whole_is_built_by_its_calls(seen, solution):
    assert seen["Memory"].public == ["added"]
    assert [call.method for call in seen["Memory"].cases[0].then][:4] == [*["add"] * 3, "__len__"]
    other = """
class Memory:
    def __init__(self, size): self.items, self.size, self.added = [], size, 0
    def add(self, item): self.items = [*self.items, item][-self.size:]; self.added += 1
    def __len__(self): return len(self.items)
def fill(memory): memory.add(0); return len(memory)"""
    with solution.variant("fill", [Cell("code", other)]) as student:
        [outcome] = perform(student, seen["fill"].cases)
    assert (outcome.result, plain(outcome.changed)) == (2, {"memory": {"added": 4}})


def test_training_is_cut_short_and_its_budget_shrunk(seen):
    [case], [path] = seen["train"].cases, seen["train"].budgets
    assert path == ("call", "arguments", "episodes")
    assert seen["train"].outcomes[0].env_steps == at(case, path) <= 500
    assert plain(seen["lengths"].outcomes[0].result) == list(range(30))


def test_names_that_nothing_calls_are_told_apart(seen):
    assert (seen["mean"].inferred, seen["mean"].outcomes[0].result) == (True, 2)
    assert seen["lonely"].inferred
    assert "never calls it" in seen["lonely"].problem
    assert min(seen["Heir.learn"].outcomes[0].result.values()) > 100
    assert not seen["hopeless"].cases
    assert "never calls it" in seen["hopeless"].problem


LONG = """
# %%
import logging, queue, threading
import numpy as np
from tqdm import tqdm
log, bar = logging.getLogger("lab"), tqdm(total=3)
def settle(gamma):
    V = 0.0
    while True:
        for _ in range(200):
            W = min(1 + gamma * V, abs(np.inf))  # SOLUTION
        if W - V < 1e-9:
            return V
        V = W
def double(V):
    log.info("doubling"); bar.update()
    return 2 * V  # SOLUTION
class Sweeper:
    def __init__(self): self.waiting = queue.PriorityQueue()
    def push(self, s):
        self.waiting.put(s)  # SOLUTION
        return self.waiting.qsize()
class Ring:
    def __init__(self, capacity): self.rows = np.zeros((capacity, 8))
    def put(self, row):
        self.rows[0] = row  # SOLUTION
class Walker:
    def __init__(self):
        self.steps = 0  # SOLUTION
    def train(self, episodes):
        for _ in range(episodes):
            self.steps += len([min(a, abs(a), round(a)) for a in range(300)])  # SOLUTION
def last(table):
    return table[-1]  # SOLUTION
# %%
table = []
for s in range(30_000): table.append(min(s, abs(s), round(s)))
last(table[-5:])
double(settle(0.99999))
Sweeper().push(1)
Ring(10**7).put(np.ones(8))
Walker().train(10**6)
"""


def test_long_and_large_things_are_recorded_small_and_alike(tmp_path, _template):
    names = ["settle", "double", "Sweeper.push", "Ring.put", "Walker", "last"]
    with solution_of(tmp_path, LONG, names, _template) as solution:
        seen, again = (witness(solution, names) for _ in range(2))
    assert not any(found.problem for found in seen.values())
    assert all(pack(seen[name].cases) == pack(again[name].cases) for name in names)
    assert seen["settle"].outcomes[0].result == pytest.approx(1 / 0.3)
    assert seen["Sweeper.push"].outcomes[0].result == 1
    assert seen["Walker"].cases[0].then[0].arguments["episodes"] <= 500
    assert seen["last"].outcomes[0].result == 29_999


def test_one_bad_case_does_not_stop_the_rest(solution):
    code = "import random\ndef f(x):\n    while x < 0: pass\n    return random.random() / x"
    cases = [Case("f", Call({"x": x}, 1)) for x in (0, -1, 1)]
    with solution.variant("f", [Cell("code", code)]) as student:
        outcomes = perform(student, cases, seconds=0.05)
        assert len(set(repeat(student, cases[2], 20))) == 20
    codes = [outcome.failure and outcome.failure.finding.code for outcome in outcomes]
    assert codes == ["exception", "timeout", None]


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        (["x = missing", "def f(y=x): return y"], "cell 1, line 1, raised NameError"),
        (["def f(x): return 1 / x", "x = 1\nf(0)"], "cell 2, line 2, raised ZeroDivisionError"),
        (
            ["def f(x): return x", "def main(): print f(1)", "f(main())"],
            "cell 2, line 1, is not Py",
        ),
        (["import no_such", "def f(z): return z", "f(no_such.x)"], "Install it beside rlgrade"),
        (["x = y", "def f(x): return x", "x = f(x)", "x = y", "x = f(x)"], "cell 1, line 1, "),
        (["x = 1", "def f(x): return +"], "cell 2, line 1, is not Python"),
        (["def f(x): return x", "import os\nf(os._exit(1))"], "cell 2, line 2, was stopped"),
    ],
)
def test_a_notebook_that_does_not_run_is_refused(tmp_path, _template, cells, problem):
    master = "".join(f"# %%\n{cell}\n" for cell in cells)
    solution = solution_of(tmp_path, master, ["f"], _template)
    with solution, pytest.raises(UsageError, match=problem):
        witness(solution, ["f"])


def test_calls_are_made_up_where_only_a_package_is_lacking(tmp_path, _template):
    master = "import no_such\ndef f(reward): return 2 * reward\nf(no_such.step())"
    with solution_of(tmp_path, master, ["f"], _template) as solution:
        assert witness(solution, ["f"])["f"].inferred
        assert "no_such" in solution.failures[0]


UNCALLED = """
import numpy as np
class Corridor:
    def reset(self): return 0
    def step(self, action): return 1, 7.0, True
class Planner:
    def __init__(self, T, R, env_name):
        assert T.shape[1] == T.shape[2] and R.shape == T.shape[:2] and "Cart" in env_name
        self.T, self.R = T, R
    def back_up(self, initialV): return (self.R + self.T @ initialV).max(0)
def first_reward(env): return env.reset() + env.step(0)[1]
def size(planner): return planner.T.ndim
"""


def test_made_up_calls_get_tables_and_the_notebooks_own_objects(tmp_path, _template):
    names = ["Planner.back_up", "first_reward", "size"]
    with solution_of(tmp_path, UNCALLED, names, _template) as solution:
        values, reward, size = (
            each.outcomes[0].result for each in witness(solution, names).values()
        )
    assert (values.shape, reward, size) == ((5,), 7, 3)


def test_a_slow_start_still_gets_the_rounds_that_a_report_needs(tmp_path, _template):
    master = """
def train(episodes):
    for i in range(episodes):
        for _ in range(30_000 * (i < 3)): print(end="")
    return max(range(episodes // 100))
train(5000)"""
    with solution_of(tmp_path, master, ["train"], _template) as solution:
        assert witness(solution, ["train"])["train"].cases[0].call.arguments == {"episodes": 100}


def test_a_hidden_comment_leaves_a_constructor_given(tmp_path, _template):
    master = """
class Agent:
    def __init__(self):
        ### BEGIN SOLUTION NO PROMPT
        # return len(self.memory)
        ### END SOLUTION
        self.memory = []
    def size(self):
        return len(self.memory)  # SOLUTION
agent = Agent()
agent.memory.append(1)
agent.size()"""
    with solution_of(tmp_path, master, ["Agent.size"], _template) as solution:
        assert witness(solution, ["Agent.size"])["Agent.size"].outcomes[0].result == 1


def test_a_changed_recipe_keeps_its_aliases():
    table = np.zeros(2)
    loop = Made("object", "A", {"table": table, "pair": (table, 1)})
    loop.parts["itself"] = loop
    changed = unpack(pack(replaced(loop, {("table",): np.ones(2), ("pair", 1): 5})))
    assert changed.parts["itself"] is changed
    assert changed.parts["pair"] == (changed.parts["table"], 5)
    assert (changed.parts["table"].sum(), table.sum()) == (2, 0)


def test_what_would_swamp_the_grader_is_refused():
    nested = [0]
    for _ in range(60):
        nested = [nested, nested]
    for read, data in [(unpack, pack(nested)), (unpack, b"\x92\x63\x01"), (from_text, "nonsense")]:
        with pytest.raises(ValueError):
            read(data)


DEEP = """
# %%
import torch
class Policy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = torch.nn.Linear(2, 3), torch.nn.Linear(3, 1)  # SOLUTION
    def forward(self, x):
        return self.b(self.a(x).tanh())  # SOLUTION
def loss(net, x):
    return net(x).pow(2).mean()  # SOLUTION
def update(net, optimizer, x):
    optimizer.zero_grad(); loss(net, x).backward(); optimizer.step()  # SOLUTION
net = Policy()
optimizer = torch.optim.SGD(net.parameters(), 0.1, momentum=0.9)
for _ in range(2): update(net, optimizer, torch.randn(4, 2))
def descend(outputs, optimizer):
    optimizer.zero_grad(); sum(outputs).sum().backward(); optimizer.step()  # SOLUTION
descend([net(torch.ones(2)), net(torch.zeros(2))], optimizer)
"""


@needs_torch
def test_another_network_gets_the_same_weights_and_gradients(tmp_path, _template):
    names = ["Policy", "loss", "update", "descend"]
    other = DEEP.replace("self.a, self.b = ", "self.z, self.y = (").replace(
        "(3, 1)", "(3, 1))[::-1]"
    )
    other = other.replace("self.b(self.a", "self.z(self.y")
    with solution_of(tmp_path, DEEP, names, _template) as solution:
        seen = witness(solution, names)
        with solution.variant("update", [Cell("code", other)]) as student:
            made = {name: perform(student, seen[name].cases)[0] for name in names}
    ours = {name: seen[name].outcomes[0] for name in names}
    assert (len(ours["loss"].gradients), ours["update"].optimizer_steps) == (4, 1)
    assert "optimizer" in ours["descend"].changed  # the outputs still lead to its weights
    np.testing.assert_equal(made["loss"].gradients, ours["loss"].gradients)
    np.testing.assert_equal(*(plain(o["update"].changed["optimizer"]) for o in (made, ours)))
    np.testing.assert_equal(*(plain(o["Policy"].then[0].result) for o in (made, ours)))

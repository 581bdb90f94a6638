"""The DQN rules under other conventions. The bundled bank tries the default ones."""

import pytest

from authored import write
from graded import grade, verdicts
from optional import needs_torch
from rlgrade.checks.deep import DQNLoop, DQNLoss, ReplayBuffer, TargetUpdate
from rlgrade.grading.assignment.bank import Bank
from rlgrade.grading.assignment.settings import find
from rlgrade.submission import Cell

CHECKS = """
from rlgrade.checks.deep import *


def push(nb, memory, *step):
    memory.push(step)


FORM = {"shape": "columns", "flags": "float", "target": "separate", "actions": 2}
LOOP = {"sync": "episodes", "needs": "more", "time_limit": "ending", "api": "gym", "clips": True}
test_memory = ReplayBuffer("Memory", returns="steps", add=push).checks("Memory")
test_learn = DQNLoss("learn", result="update", **FORM).checks("learn")
test_polyak = TargetUpdate("polyak", tau="kept").checks("polyak")
test_copy = TargetUpdate("copy_over", tau=None).checks("copy_over")
test_train = DQNLoop("train", double=True, **LOOP).checks("train")
"""
IMPORTS = "import copy, random, torch, numpy as np"
# Each of these would fail under the default settings.
RIGHT = {
    "Memory": """
class Memory(list):
    def __init__(self, capacity, rng): self.capacity = capacity
    def push(self, step): self[:] = [*self, step][-self.capacity:]
    def sample(self, size): return random.sample(self, size)""",
    "learn": """
def learn(online, target, batch, gamma, optimizer):
    s, a, r, s2, done = batch
    y = r + gamma * (1 - done) * target(s2).amax(1, keepdim=True)
    optimizer.zero_grad()
    (online(s).view(-1, 2).gather(1, a) - y).square().mean().backward()
    optimizer.step()""",
    "polyak": """
def polyak(target, online, rho):
    for old, new in zip(target.parameters(), online.parameters()):
        old.data.mul_(rho).add_((1 - rho) * new.data)""",
    "copy_over": "def copy_over(target, online): target.load_state_dict(online.state_dict())",
    "train": """
def train(env, online, optimizer, steps, gamma, epsilon, size, every, rng):
    target, memory, s, episodes = copy.deepcopy(online), [], env.reset(), 0
    for _ in range(steps):
        a = rng.integers(3) if rng.random() < epsilon else int(online(torch.tensor(s)).argmax())
        s2, r, done, _ = env.step(a)
        memory.append((s, a, r, s2, done))
        if len(memory) > size:
            x, u, r, x2, d = (torch.tensor(np.array(p)) for p in zip(*random.sample(memory, size)))
            y = r + gamma * ~d * target(x2)[range(size), online(x2).argmax(1)].detach()
            optimizer.zero_grad()
            (online(x)[range(size), u] - y).square().mean().backward()
            torch.nn.utils.clip_grad_norm_(online.parameters(), 10)
            optimizer.step()
        s, episodes = env.reset() if done else s2, episodes + done
        if done and episodes % every == 0:
            target = copy.deepcopy(online)""",
}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    settings = "title = 'Conventions'\nrequires = ['torch']\n"
    settings += "".join(f"questions.{id}.points = 1\n" for id in RIGHT)
    return write(tmp_path_factory.mktemp("dqn"), assignment_toml=settings, checks_py=CHECKS)


@needs_torch
def test_what_a_convention_allows_passes(course):
    assert verdicts(grade(course, [IMPORTS, *RIGHT.values()])) == dict.fromkeys(RIGHT, "passed")


@needs_torch
@pytest.mark.parametrize(
    ("id", "old", "new", "code"),
    [
        ("Memory", "[-self.capacity:]", "[:self.capacity]", "wrong-eviction"),
        ("learn", ", keepdim=True", "", "wrong-broadcast"),
        ("polyak", "mul_(rho).add_((1 - rho)", "mul_(1 - rho).add_(rho", "wrong-step-size"),
        ("copy_over", "state_dict())", "state_dict(), assign=True)", "shared-parameters"),
        ("train", " and episodes % every == 0", "", "wrong-sync"),
    ],
)
def test_a_mistake_is_still_named(course, id, old, new, code):
    assert verdicts(grade(course, [IMPORTS, RIGHT[id].replace(old, new)], [id])) == {id: code}


@needs_torch
def test_a_wrong_buffer_and_a_wrong_loss_cost_the_loop_nothing():
    cells = Bank(find("dqn")).cells("buffer-shuffles-rewards")
    cells = [Cell(cell.kind, cell.source.replace(" * ~terminated", "")) for cell in cells]
    assert verdicts(grade("dqn", cells, ["train_dqn"])) == {"train_dqn": "passed"}


@pytest.mark.parametrize(
    ("rule", "setting"),
    [
        (ReplayBuffer, {"push": print}),
        (DQNLoss, {"double": True, "target": "online"}),
        (DQNLoss, {"actions": 1}),
        (TargetUpdate, {"tau": 0.01}),
        (DQNLoop, {"sync": "frames"}),
    ],
)
def test_an_unknown_setting_is_refused(rule, setting):
    with pytest.raises(ValueError, match="must be"):
        rule("f", **setting)

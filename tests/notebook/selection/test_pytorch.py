"""Training is left out for a function, even when a loss is confirmed, and kept for its results."""

import pytest

from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.selection.needs import Depth, Request
from rlgrade.submission import Cell

LESSON = """import collections, gymnasium as gym, torch, torch.nn.functional as F
from copy import deepcopy
from torch import nn
torch.manual_seed(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
Step = collections.namedtuple("Step", "obs action")
env = gym.make("CartPole-v1")
SIZE, ACTIONS = env.observation_space.shape[0], env.action_space.n
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(SIZE, 8), nn.ReLU(), nn.Linear(8, ACTIONS))
    def forward(self, obs): return self.layers(obs.to(device))
def loss(net, batch):
    batch = Step(*batch)
    q = net(batch.obs).gather(1, batch.action.long().unsqueeze(1)).squeeze(1)
    with torch.no_grad(): target = torch.zeros_like(q, device=device).clamp(0, 1).detach()
    return F.smooth_l1_loss(q, target)
def update(net, optimizer, batch):
    optimizer.zero_grad(); loss(net, batch).backward()
    nn.utils.clip_grad_norm_(net.parameters(), 1); optimizer.step()
def frozen(net, obs): return deepcopy(net)(obs)
def copy(target, net): target.load_state_dict(net.state_dict())
class Agent:
    def __init__(self):
        self.net = Net().to(device); self.optimizer = torch.optim.Adam(self.net.parameters())
    def train(self, env):
        for _ in range(9): update(self.net, self.optimizer, env.step(0)[:2])
net = Net().to(device)
optimizer = torch.optim.Adam(net.parameters())
agent = Agent()"""
TRAINING = [
    "for _ in range(9): update(net, optimizer, Step(*env.step(0)[:2])); torch.save(net, 'a.pt')",
    "for _ in range(9): net(torch.ones(4, device=device)).sum().backward(); optimizer.step()",
    "agent.train(gym.vector.SyncVectorEnv([lambda: env]))",
    "scores = agent.train(env)",
]
CHANGES = {
    "in place": "x = torch.zeros(2); x.add_(1)",
    "through a view": "x = torch.zeros(2); y = x.detach().view(1, 2).unsqueeze(0); y[0] = 1",
    "through NumPy": "import numpy; x = numpy.zeros(2); y = torch.from_numpy(x); y.mul_(2)",
    "an initialiser": "x = nn.Linear(1, 1); nn.init.zeros_(x.weight)",
    "an output": "x = torch.zeros(2); y = torch.add(x, 1, out=x)",
    "a step": "x = torch.ones(1); sgd = torch.optim.SGD([x])\nfor _ in 'ab': sgd.step()",
    "a layer's step": "x = net.layers\nfor _ in 'ab': optimizer.step()",
    "an agent's training": "x = agent.net; agent.train(env)",
    "loading": "x = Net(); copy(x, net)",
    "parameters": "x = Net()\nfor p in x.parameters(): p.data.copy_(p * 2)",
    "a mode": "x = Net(); x.eval()",
    "a conversion": "x = Net(); y = x.double()",
    "a hook": "x = []; net.register_forward_hook(lambda *_: x.append(1)); net(1)",
    "an inner module": "x = []\nclass Spy(nn.Module):\n def forward(self, t): x.append(t)\n"
    "both = nn.Sequential(Spy(), nn.ReLU()); both(1)",
    "the default dtype": "def x(): return torch.ones(1)\ntorch.set_default_dtype(torch.double)",
}


def last_is_needed(source, request):
    notebook = Notebook([Cell("code", LESSON), Cell("code", source)])
    return len(notebook.statements) - 1 in notebook.select(request).statements


@pytest.mark.parametrize("training", TRAINING)
def test_no_function_waits_for_training(training):
    names = frozenset(["Net", "loss", "update", "copy", "frozen", "Agent"])
    assert not last_is_needed(training, Request(names, Depth.CAREFUL))


@pytest.mark.parametrize("change", CHANGES)
def test_what_changes_a_value_runs(change):
    x = frozenset("x")
    assert last_is_needed(CHANGES[change], Request(x, Depth.LEAN, variables=x))


@pytest.mark.parametrize("reading", ["torch.load('a.pt')", "import tools; tools.Agent().restore()"])
def test_a_function_that_may_read_a_checkpoint_waits_for_it(reading):
    source = f"def x(): {reading}\n{TRAINING[0]}"
    assert last_is_needed(source, Request(frozenset("x"), Depth.CAREFUL))


def test_a_gradient_needs_the_pass_that_made_it():
    cells = [LESSON, "w = torch.ones(1, requires_grad=True); (w * 2).sum().backward(); x = w.grad"]
    notebook = Notebook([Cell("code", source) for source in cells])
    assert len(notebook.statements) - 2 in notebook.needs(["x"]).statements

"""Code that steps an optimiser is held to the step, and not to when it tidies up."""

from drafts import compared, edited

DEEP = """
import torch

policy = torch.nn.Linear(2, 2)
optimizer = torch.optim.Adam(policy.parameters())

def fit(x, y):
    loss = lambda: ((policy(x) - y) ** 2).mean().backward()
    optimizer.zero_grad()
    loss()
    optimizer.step()

for _ in range(3):
    fit(torch.rand(4, 2), torch.rand(4, 2))

def reinforce(log_probs, returns):
    optimizer.zero_grad()  # first
    (-log_probs * returns).sum().backward()
    optimizer.step()  # last

reinforce(policy(torch.rand(4, 2)).log_softmax(1)[:, 0], torch.rand(4))

class Critic(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)
    def forward(self, x):
        return self.layer(x)

def descend(critic, steps, x, gamma):
    steps.zero_grad()
    (critic(x) - gamma).square().mean().backward()
    steps.step()

critic = Critic()
descend(critic, torch.optim.SGD(critic.parameters(), 0.1), torch.rand(4, 2), 0.9)
"""


def test_gradients_may_be_cleared_at_any_time_but_must_be(tmp_path, _template):
    with compared(tmp_path, _template, DEEP, ["fit", "reinforce", "Critic", "descend"]) as solution:
        steps = "    optimizer.zero_grad()\n    loss()\n    optimizer.step()\n"
        with_closure = "    optimizer.step(loss)\n    optimizer.zero_grad()\n"
        assert edited(solution, DEEP, "fit", steps, with_closure) is None
        late = DEEP.replace("# last", "; policy.zero_grad(set_to_none=False)")
        assert edited(solution, late, "reinforce", "optimizer.zero_grad()  # first", "pass") is None
        found = edited(solution, DEEP, "reinforce", "optimizer.zero_grad()  # first", "pass")
        assert found.code == "stale-gradients"
        assert edited(solution, DEEP, "reinforce", "(-log_probs", "(log_probs").code == "wrong-sign"
        # A varied network that students write is still the one that its optimiser moves.
        assert edited(
            solution,
            DEEP,
            "descend",
            ".mean().backward()\n    steps",
            ".mean().neg().backward()\n    steps",
        )

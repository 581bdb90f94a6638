"""The rules for Dyna-Q and Dyna-Q+, on conventions and slips that no bundled bank shows."""

import pytest

from authored import with_questions
from graded import grade, verdicts
from rlgrade.checks.tabular import DynaQ, DynaQPlus

CHECKS = """
from types import SimpleNamespace
from rlgrade.checks.tabular import DynaQ, DynaQPlus


def make(nb, states, actions, alpha, gamma, epsilon, planning_steps, rng):
    agent = nb.Old(states, actions, alpha, gamma, epsilon, planning_steps, rng)
    return SimpleNamespace(Q=agent.Q, act=agent.act, learn=agent.learn)


test_plain = DynaQ("Plain").checks("Plain")
test_old = DynaQ(make, terminal="zero", ties="first").checks("Old")
test_plus = DynaQPlus("Plus").checks("Plus")
test_wary = DynaQPlus("Wary", untried="ignored", ties="any").checks("Wary")
"""
AGENT = """
import random
class NAME:
    def __init__(self, states, actions, alpha, gamma, epsilon, steps, rng, kappa=0):
        self.Q = {s: [0.0] * actions for s in range(states)}
        self.alpha, self.gamma, self.epsilon, self.steps = alpha, gamma, epsilon, steps
        self.model, self.kappa, self.now, self.visited = {}, kappa, 0, []
    def act(self, s):
        order = random.sample(range(len(self.Q[s])), len(self.Q[s]))
        return order[0] if random.random() < self.epsilon else max(order, key=self.Q[s].__getitem__)
    def update(self, s, a, r, t, done):
        self.Q[s][a] += self.alpha * (r + self.gamma * max(self.Q[t]) * (not done) - self.Q[s][a])
    def learn(self, s, a, r, t, done):
        self.update(s, a, r, t, done)
        self.now += 1
        self.visited.append(s)
        self.model.setdefault(s, {})[a] = r, t, done, self.now
        for _ in range(self.steps):
            s = random.choice(list(self.model))
            a = random.choice(list(self.model[s]))
            r, t, end, then = self.model[s][a]
            self.update(s, a, r + self.kappa * (self.now - then) ** 0.5, t, end)
"""
STAYS = "(s, {b: (0, s, False, 1) for b in range(len(self.Q[s]))})"
RIGHT = {
    "Plain": AGENT,
    "Old": AGENT.replace(" * (not done)", "").replace("max(order,", "max(sorted(order),"),
    "Plus": AGENT.replace("(s, {})", STAYS),
    "Wary": AGENT,
}
SLIPS = [
    {
        "Plain": ("choice(list(self.model))", "choice(self.visited)", "biased-sample"),
        "Old": ("sorted(order)", "order", "biased-ties"),
        "Plus": (STAYS, "(s, {})", "wrong-model"),
        "Wary": (" ** 0.5", "", "wrong-bonus"),
    },
    {
        "Plain": ("t, end)", "t, done)", "wrong-model"),
        "Old": ("range(self.steps)", "range(1, self.steps)", "wrong-planning-count"),
        "Plus": ("self.now += 1", "self.now = 1", "wrong-bonus"),
        "Wary": ("(s, {})", STAYS, "wrong-model"),
    },
    {
        "Plain": ("self.gamma * max", "float('nan') * max", "wrong-value"),
        "Old": ("{s: [0.0] * actions for s in range(states)}", "[[0] * 9] * 9", "wrong-shape"),
        "Plus": ("t, end)", "t, False)", "missing-terminal-mask"),
        "Wary": ("< self.epsilon", "< self.epsilon / 2", "wrong-exploration-rate"),
    },
]


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    return with_questions(tmp_path_factory.mktemp("dyna"), RIGHT, CHECKS)


def test_agents_that_follow_the_conventions_pass(assignment):
    cells = [code.replace("NAME", id) for id, code in RIGHT.items()]
    assert verdicts(grade(assignment, cells)) == dict.fromkeys(RIGHT, "passed")


@pytest.mark.parametrize("slips", SLIPS)
def test_mistakes_are_named(assignment, slips):
    cells = [RIGHT[id].replace(old, new).replace("NAME", id) for id, (old, new, _) in slips.items()]
    assert verdicts(grade(assignment, cells)) == {id: code for id, (_, _, code) in slips.items()}


def test_q_learning_alone_earns_under_half(assignment):
    cell = AGENT.replace("NAME", "Plain").replace("range(self.steps)", "[]")
    assert 0 < grade(assignment, [cell], ["Plain"]).score < 0.5


@pytest.mark.parametrize(
    ("rule", "setting"), [(DynaQ, "terminal"), (DynaQ, "ties"), (DynaQPlus, "untried")]
)
def test_an_unknown_setting_is_refused(rule, setting):
    with pytest.raises(ValueError, match="must be"):
        rule("f", **{setting: "other"})

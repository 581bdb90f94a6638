"""The parts of policy iteration under other conventions, and the gradient bandit."""

import numpy as np
import pytest

from authored import with_questions
from documented import example
from graded import grade, verdicts
from rlgrade.checks import tabular
from rlgrade.checks.bandits import GradientBandit
from rlgrade.checks.tabular import policy_iteration

CHECKS = f"""
import numpy as np
from rlgrade.checks.bandits import GradientBandit
from rlgrade.checks.tabular import PolicyEvaluation, PolicyImprovement, PolicyIteration

{example(tabular.PolicyEvaluation)}
{example(GradientBandit)}

def improve(nb, P, V, gamma):
    return np.eye(len(P[0]))[nb.improve(P, V, gamma)]

def iterate(nb, P, gamma):
    actions, V = nb.iterate(P, gamma)
    return np.eye(len(P[0]))[actions], V

test_improve = PolicyImprovement(improve, terminal="zero").checks("improve")
test_iterate = PolicyIteration(iterate, terminal="zero", accuracy=1e-4).checks("iterate")
"""
RIGHT = {
    "evaluate": """import numpy as np
def q(P, s, a, V, gamma): return sum(p * (r + gamma * V[t]) for p, t, r, _ in P[s][a])
def evaluate(P, actions, gamma):
    V, change = np.zeros(len(P)), 1
    while change > 1e-7:
        old, V = V, np.array([q(P, s, actions[s], V, gamma) for s in P])
        change = abs(V - old).max()
    return V""",
    "improve": """
def improve(P, V, gamma): return [np.argmax([q(P, s, a, V, gamma) for a in P[s]]) for s in P]""",
    "iterate": """
def iterate(P, gamma):
    old, actions = None, [0] * len(P)
    while old != actions:
        V = evaluate(P, actions, gamma)
        old, actions = actions, improve(P, V, gamma)
    return actions, V""",
    "Climber": """
class Climber:
    def __init__(self, k, alpha): self.H, self.alpha, self.rewards = np.zeros(k), alpha, []
    def update(self, arm, reward):
        self.rewards.append(reward)
        p = np.exp(self.H - self.H.max())
        step = self.alpha * (reward - np.mean(self.rewards))
        self.H -= step * p / p.sum()
        self.H[arm] += step""",
}
SLIPS = [
    ("evaluate", "abs(V - old)", "(V - old)", "stops-early"),
    ("improve", "a, V, gamma)", "a, V, 1)", "wrong-discount"),
    ("iterate", "old != actions", "old is None or old[-1] != actions[-1]", "stops-early"),
    ("Climber", " - self.H.max()", "", "overflow"),
]


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    return with_questions(tmp_path_factory.mktemp("planning"), RIGHT, CHECKS)


def test_answers_that_follow_the_conventions_pass(assignment):
    assert verdicts(grade(assignment, RIGHT.values())) == dict.fromkeys(RIGHT, "passed")


@pytest.mark.parametrize("slips", [SLIPS[:2], SLIPS[2:]])  # `iterate` calls the first two
def test_mistakes_are_named_under_the_conventions(assignment, slips):
    cells = RIGHT | {id: RIGHT[id].replace(old, new) for id, old, new, _ in slips}
    codes = {id: code for id, _, _, code in slips}
    assert verdicts(grade(assignment, cells.values(), list(codes))) == codes


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("self.rewards))", "self.rewards[:-1] or 0))", "earlier rewards, or 0"),
        ("self.H -= step * p", "self.H[arm] -= step * p[arm]", "Only the pulled arm"),
    ],
)
def test_a_gradient_bandits_slip_is_described(assignment, old, new, words):
    cells = ["import numpy as np", RIGHT["Climber"].replace(old, new)]
    (finding,) = grade(assignment, cells, ["Climber"]).questions[0].findings
    assert words in finding.message


def test_rounding_decides_no_tie_in_policy_iteration():
    for cases in (policy_iteration._ANY, policy_iteration._ENDINGS):
        assert all(map(policy_iteration._has_no_near_tie, cases.examples))


@pytest.mark.parametrize(
    ("rule", "settings"),
    [
        (tabular.PolicyEvaluation, {"policies": "greedy"}),
        (tabular.PolicyEvaluation, {"accuracy": 0}),
        (tabular.PolicyImprovement, {"terminal": "absorbing"}),
        (tabular.PolicyIteration, {"accuracy": np.nan}),
        (GradientBandit, {"baseline": "median"}),
    ],
)
def test_an_unknown_setting_is_refused(rule, settings):
    with pytest.raises(ValueError, match="must be"):
        rule("f", **settings)

"""The rules for whole loops, under the conventions that no bundled assignment sets."""

import re

import pytest

from authored import write
from graded import grade, verdicts
from rlgrade.checks import Course
from rlgrade.checks.tabular import DoubleQLearning, MonteCarloControl, NStepSarsa, SarsaLambda

CHECKS = """
from rlgrade.checks import Course
from rlgrade.checks.tabular import DoubleQLearning, MonteCarloControl, SarsaLambda

GRID, UPDATES = Course(12, 4, 0.9, episodes=100), {"exploration": 0, "ties": 0}
CALL = "traced(env, episodes, lam, alpha, gamma, epsilon)"
test_traced = SarsaLambda(CALL, GRID).checks("traced")
test_replacing = SarsaLambda(CALL, GRID, trace="replacing").checks("replacing", **UPDATES)
test_zero = SarsaLambda(CALL, GRID, terminal="zero").checks("zero", **UPDATES)

CALL = "every(env, episodes, alpha, gamma, epsilon)"
test_every = MonteCarloControl(CALL, GRID, visit="every").checks("every", **UPDATES)

CALL = "double(env, episodes, alpha, gamma, epsilon)"
test_double = DoubleQLearning(CALL, GRID, api="gym", terminal="zero").checks("double", **UPDATES)
"""
ANSWERS = """
import random
from collections import defaultdict
import numpy as np

def act(row, epsilon):
    best = [a for a, value in enumerate(row) if value == max(row)]
    return random.choice(range(len(row)) if random.random() < epsilon else best)

def traced(env, episodes, lam, alpha, gamma, epsilon):
    Q, z = np.zeros((2, env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        z[:] = 0
        s, done = env.reset()[0], False
        a = act(Q[s], epsilon)
        while not done:
            s2, r, ended, cut, _ = env.step(a)
            a2 = act(Q[s2], epsilon)
            z[s, a] += 1
            Q += alpha * (r + gamma * Q[s2, a2] * (not ended) - Q[s, a]) * z
            z *= gamma * lam
            s, a, done = s2, a2, ended or cut
    return Q

def every(env, episodes, alpha, gamma, epsilon):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        s, steps, done = env.reset()[0], [], False
        while not done:
            a = act(Q[s], epsilon)
            s2, r, ended, cut, _ = env.step(a)
            steps.append((s, a, r))
            s, done = s2, ended or cut
        for t in range(len(steps)):
            G = sum(gamma**k * step[2] for k, step in enumerate(steps[t:]))
            Q[steps[t][:2]] += alpha * (G - Q[steps[t][:2]])
    return Q

def double(env, episodes, alpha, gamma, epsilon):
    tables = [defaultdict(lambda: np.zeros(env.action_space.n)) for _ in range(2)]
    for _ in range(episodes):
        s, done = env.reset(), False
        while not done:
            a = act(tables[0][s] + tables[1][s], epsilon)
            s2, r, done, _ = env.step(a)
            one, other = random.sample(tables, 2)
            one[s][a] += alpha * (r + gamma * other[s2][one[s2].argmax()] - one[s][a])
            s = s2
    return tables
"""
REPLACES, STEPS = ("z[s, a] += 1", "z[s, a] = 1"), "in range(len(steps)):"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    names = {"replacing": "traced", "zero": "traced"}
    ids = re.findall(r'checks\("(\w+)"', CHECKS)
    questions = [f'{id} = {{ points = 1, names = ["{names.get(id, id)}"] }}' for id in ids]
    settings = "\n".join(['title = "t"', "[questions]", *questions])
    return write(tmp_path_factory.mktemp("loops"), assignment_toml=settings, checks_py=CHECKS)


@pytest.mark.parametrize(
    ("id", "edit", "verdict"),
    [
        ("traced", ("", ""), "passed"),
        ("replacing", REPLACES, "passed"),
        ("replacing", ("", ""), "wrong-trace"),
        ("zero", (" * (not ended)", ""), "passed"),
        ("zero", ("gamma * lam", "lam"), "wrong-trace"),
        ("zero", ("z[:] = 0", "pass"), "leak-across-episodes"),
        ("zero", ("Q[s2, a2]", "Q[s2].max()"), "off-policy-target"),
        ("every", ("", ""), "passed"),
        ("every", (STEPS, "in reversed(range(len(steps))):"), "passed"),
        ("every", ("+= alpha *", "+= 0.5 *"), "hard-coded"),
        ("double", ("", ""), "passed"),
        ("double", ("random.sample(tables, 2)", "tables[:: 1 - 2 * (a % 2)]"), "biased-sample"),
    ],
)
def test_verdict(folder, id, edit, verdict):
    assert edit[0] in ANSWERS
    result = grade(folder, [ANSWERS.replace(*edit)], [id])
    assert verdicts(result) == {id: verdict}, result.questions[0].findings


@pytest.mark.parametrize(
    ("rule", "arguments", "settings", "complaint"),
    [
        (NStepSarsa, "alpha, gamma", {}, "must take `n`"),
        (DoubleQLearning, "alpha, gamma, Q", {}, "makes its own tables"),
        (MonteCarloControl, "gamma, lam", {}, "may take only"),
        (MonteCarloControl, "gamma", {"visit": "last"}, "`visit` must be"),
        (SarsaLambda, "alpha, gamma, lam", {"initial": 1.0}, "starts from zeros"),
    ],
)
def test_a_setting_that_cannot_be_judged_is_refused(rule, arguments, settings, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        rule(f"learn(env, episodes, epsilon, {arguments})", Course(4, 2, 0.9), **settings)

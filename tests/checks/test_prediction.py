"""The rules for prediction under other conventions, and on code that plays its own episodes.

The bundled bank tries the default settings on many more answers.
"""

import numpy as np
import pytest

from authored import with_questions
from graded import grade, verdicts
from rlgrade.checks import Playback, tabular

CHECKS = """
from rlgrade.checks import Playback
from rlgrade.checks.tabular import *


def as_tuple(state):
    return (state, "hand")


def predict(nb, episodes, shape, gamma):
    env = Playback(episodes, shape, api="gym", label=as_tuple)
    return env.report(nb.predict(env, len(episodes), gamma))


def sample(nb, episodes, target, behaviour, gamma):
    env = Playback(episodes, target.shape)
    return env.report(nb.sample(env, len(episodes), target, behaviour, gamma))


def trace(nb, V, episodes, lam, alpha, gamma):
    env = Playback(episodes, V.shape)
    V[:] = nb.trace(env, len(episodes), lam, alpha, gamma)


test_returns = Returns("returns", rewards="list").checks("returns")
test_predict = MonteCarlo(predict, longest=100).checks("predict")
test_sample = ImportanceSampling(sample, average="ordinary", values="V").checks("sample")
test_trace = TDLambda(
    trace, traces="replacing", terminal="zero", initial="zero", episodes=100
).checks("trace")
"""
RIGHT = {
    "returns": """
def returns(rewards, gamma):
    later = returns(rewards[1:], gamma) if rewards[1:] else []
    return [rewards[0] + gamma * sum(later[:1])] + later""",
    "predict": """
def predict(env, count, gamma):
    found = {}
    for _ in range(count):
        state, steps, done = env.reset(), [], False
        while not done and len(steps) < 100:
            action = env.action_space.sample()
            reached, reward, done, _ = env.step(action)
            steps, state = [((state, action), reward), *steps], reached
        G, first = 0, {}
        for pair, reward in steps:
            first[pair] = G = reward + gamma * G
        for pair in first:
            found.setdefault(pair, []).append(first[pair])
    return {pair: sum(found[pair]) / len(found[pair]) for pair in found}""",
    "sample": """
import numpy as np
def sample(env, count, target, behaviour, gamma):
    V, N = np.zeros((2, env.observation_space.n))
    for _ in range(count):
        s, steps, done = env.reset()[0], [], False
        while not done:
            a = np.random.choice(env.action_space.n, p=behaviour[s])
            reached, reward, done, _, _ = env.step(a)
            steps, s = [(s, a, reward), *steps], reached
        G, W = 0, 1
        for s, a, reward in steps:
            G, W = reward + gamma * G, W * target[s, a] / behaviour[s, a]
            N[s] += 1
            V[s] += (W * G - V[s]) / N[s]
    return V""",
    "trace": """
import numpy as np
def trace(env, count, lam, alpha, gamma):
    V, z = np.zeros((2, env.observation_space.n))
    for episode in range(count):
        if episode % (count // 10) == 0:
            print(episode)
        s, done, z = env.reset()[0], False, 0 * z
        while not done:
            reached, reward, terminated, truncated, _ = env.step(0)
            z[s] = 1
            V += alpha * (reward + gamma * V[reached] - V[s]) * z
            s, done, z = reached, terminated or truncated, gamma * lam * z
    return V""",
}
SLIPS = [
    {
        "returns": ("gamma * sum", "0.9 * sum", "hard-coded"),
        "predict": (
            "[((state, action), reward), *steps]",
            "[((state, action), gamma * reward), *steps]",
            "wrong-discount",
        ),
        "sample": ("N[s] += 1", "N[s] += W + 1e-300", "wrong-importance-ratio"),
        "trace": ("z[s] = 1", "z[s] += 1", "wrong-trace"),
    },
    {
        "returns": ("later[:1]", "later", "wrong-horizon"),
        "predict": ("range(count)", "range(count + 1)", "exception"),
        "sample": (" / behaviour[s, a]", "", "wrong-importance-ratio"),
        "trace": ("0 * z", "z", "leak-across-episodes"),
    },
]


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    return with_questions(tmp_path_factory.mktemp("prediction"), RIGHT, CHECKS)


def test_answers_that_follow_the_conventions_pass(assignment):
    assert verdicts(grade(assignment, RIGHT.values())) == dict.fromkeys(RIGHT, "passed")


@pytest.mark.parametrize("slips", SLIPS)
def test_mistakes_are_named_under_the_conventions(assignment, slips):
    result = grade(assignment, [RIGHT[id].replace(old, new) for id, (old, new, _) in slips.items()])
    assert verdicts(result) == {id: code for id, (_, _, code) in slips.items()}


@pytest.mark.parametrize(
    ("update", "share"),
    [
        ("alpha * (r + gamma * V[to] - V[s])", 0.8),
        ("alpha * (r + (not ends) * V[to] - V[s])", 0.4),
        ("alpha * (r + V[to] - V[s])", 0.2),
        ("alpha * (r - V[s])", 0),
        ("0", 0),
        ("float('nan')", 0),
    ],
)
def test_a_slip_in_the_update_costs_one_criterion(update, share):
    code = f"def td0(V, steps, alpha, gamma):\n for s, _, r, to, ends in steps: V[s] += {update}"
    (question,) = grade("prediction", [code], ["td0"]).questions
    assert question.score == pytest.approx(share * question.max_score)


def test_playback_reads_any_kind_of_dictionary():
    env = Playback([[(0, 0, 1.0, 1, True)]], (2, 2), label=str)
    for values in {"1": np.array([0, 3])}, {"1": {1: 3}}, {("1", 1): 3}:
        assert env.table(values).tolist() == [[0, 0], [0, 3]]


@pytest.mark.parametrize(
    ("rule", "settings"),
    [
        (tabular.Returns, {"rewards": "tuple"}),
        (tabular.MonteCarlo, {"size": "count"}),
        (tabular.MonteCarlo, {"longest": 2}),
        (tabular.ImportanceSampling, {"average": "per-decision"}),
        (tabular.TD0, {"initial": 0.5}),
        (tabular.NStepTD, {"time_limit": "ending"}),
        (tabular.TDLambda, {"traces": "dutch"}),
    ],
)
def test_an_unknown_setting_is_refused(rule, settings):
    with pytest.raises(ValueError, match="must be"):
        rule("f", **settings)

"""The rules for planners, targets, updates, schedules and logs, under their conventions.

The bundled banks try the default settings on many more answers.
"""

import pytest

from authored import with_questions
from graded import grade, verdicts
from rlgrade.checks import tabular

CHECKS = """
from types import SimpleNamespace
from rlgrade.checks.tabular import *


def plan(nb, P, gamma):
    return nb.plan(SimpleNamespace(P=P, nS=len(P), nA=len(P[0])), gamma)


def target(nb, reward, row, gamma, terminated, truncated):
    return nb.target(reward, row, gamma)


def update(nb, Q, s, a, reward, s_next, terminated, alpha, gamma):
    nb.update(Q, s, a, reward, s_next, alpha, gamma)


def schedule(nb, start, end, num_steps):
    return lambda step: nb.schedule(step, start, end, num_steps)


test_plan = ValueIteration(plan, values="V", terminal="zero", accuracy=1e-3).checks("plan")
test_target = TDTarget(target, terminal="zero").checks("target")
test_update = QUpdate(update, terminal="zero").checks("update")
test_double = DoubleQUpdate("double", terminal="zero").checks("double")
test_bonus = BonusUpdate("bonus", terminal="zero").checks("bonus")
test_replay = LogReplay("replay", terminal="zero").checks("replay")
test_schedule = LinearSchedule(schedule, slope="falling").checks("schedule")
test_predict = MonteCarlo("predict", visits="every", values="V").checks("predict")
"""
# None of these has a terminal mask, and each would fail under the default settings.
RIGHT = {
    "plan": """
def plan(env, gamma):
    V, change = [0.0] * env.nS, 1
    while change > 1e-6:
        old = list(V)
        for s in range(env.nS):
            V[s] = max([sum(p * (r + gamma * V[t]) for p, t, r, _ in o) for o in env.P[s].values()])
        change = max(abs(v - w) for v, w in zip(V, old))
    return V""",
    "target": "def target(r, row, gamma): return r + gamma * max(row)",
    "update": """
def update(Q, s, a, r, t, alpha, gamma):
    Q[s, a] += alpha * (r + gamma * Q[t].max() - Q[s, a])""",
    "double": """
def double(A, B, s, a, r, t, done, alpha, gamma):
    A[s, a] += alpha * (r + gamma * B[t, A[t].argmax()] - A[s, a])""",
    "bonus": """
def bonus(Q, N, s, a, r, t, done, alpha, beta, gamma):
    N[s, a] += 1
    Q[s, a] += alpha * (r + beta / N[s, a] ** 0.5 + gamma * Q[t].max() - Q[s, a])""",
    "replay": """
def replay(Q, log, sweeps, alpha, gamma):
    for s, a, r, t, done in log * sweeps:
        Q[s, a] += alpha * (r + gamma * Q[t].max() - Q[s, a])""",
    "schedule": "def schedule(t, start, end, n): return max(start + (end - start) * t / n, end)",
    "predict": """
def predict(episodes, shape, gamma):
    returns = [[] for _ in range(*shape)]
    for episode in episodes:
        G, seen = 0, {}
        for t, (s, a, r, *_) in reversed(list(enumerate(episode))):
            seen[s, t] = G = r + gamma * G
        for (s, _), G in seen.items():
            returns[s].append(G)
    return [sum(found) / max(len(found), 1) for found in returns]""",
}
SLIPS = [
    {
        "plan": ("1e-6", "1e-3", "stops-early"),
        "target": ("max(row)", "row.mean()", "mean-instead-of-max"),
        "update": ("+= alpha * (", "+= (", "wrong-step-size"),
        "double": ("A[t].argmax", "B[t].argmax", "coupled-estimators"),
        "bonus": (" ** 0.5", "", "wrong-bonus"),
        "replay": ("    Q[s, a] +=", "    if not done: Q[s, a] +=", "final-update-lost"),
        "schedule": ("t / n", "(t + 1) / n", "wrong-value"),
        "predict": ("seen[s, t]", "seen[s, 0]", "wrong-visits"),
    },
    {
        "plan": ("p * (r", "1 / len(o) * (r", "ignores-probabilities"),
        "target": ("gamma * max", "0.99 * max", "hard-coded"),
        "update": ("Q[s, a] +=", "Q[s] +=", "mutates-argument"),
        "double": ("    A[s, a] +=", "    if not done: A[s, a] +=", "final-update-lost"),
        "bonus": ("N[s, a] += 1", "N[s] += 1", "wrong-visit-count"),
        "replay": ("log * sweeps", "log", "hard-coded"),
        "schedule": ("return", "start, end = 1, 0.05; return", "hard-coded"),
        "predict": ("r + gamma * G", "gamma * (r + G)", "wrong-discount"),
    },
]


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    return with_questions(tmp_path_factory.mktemp("tabular"), RIGHT, CHECKS)


def test_answers_that_follow_the_conventions_pass(assignment):
    assert verdicts(grade(assignment, RIGHT.values())) == dict.fromkeys(RIGHT, "passed")


@pytest.mark.parametrize("slips", SLIPS)
def test_mistakes_are_named_under_the_conventions(assignment, slips):
    cells = [RIGHT[id].replace(old, new) for id, (old, new, _) in slips.items()]
    result = grade(assignment, cells)
    assert verdicts(result) == {id: code for id, (_, _, code) in slips.items()}
    assert "missing-terminal-mask" not in [f.code for q in result.questions for f in q.findings]


@pytest.mark.parametrize(
    ("rule", "settings"),
    [
        (tabular.ValueIteration, {"values": "policy"}),
        (tabular.ValueIteration, {"terminal": "absorbing"}),
        (tabular.ValueIteration, {"accuracy": 0}),
        (tabular.ValueIteration, {"P": tabular.table([0])}),
        (tabular.TDTarget, {"terminal": None}),
        (tabular.DoubleQUpdate, {"terminal": "mask"}),
        (tabular.LogReplay, {"terminal": "zeros"}),
        (tabular.LogReplay, {"steps": 0}),
        (tabular.LinearSchedule, {"slope": "down"}),
        (tabular.MonteCarlo, {"visits": "last"}),
        (tabular.MonteCarlo, {"episodes": "many"}),
    ],
)
def test_an_unknown_setting_is_refused(rule, settings):
    with pytest.raises(ValueError, match="must be"):
        rule("f", **settings)

"""One solved notebook in many styles is recognised, and its drafts then grade other answers."""

import re

import pytest

from rlgrade.authoring.drafting.recognition import recognise
from rlgrade.authoring.drafting.witness import Solution, witness
from rlgrade.grading import grader
from rlgrade.grading.assignment.settings import load
from rlgrade.grading.job import Job
from rlgrade.submission import Cell, Submission

SOLVED = """
import random
from collections import defaultdict
import gymnasium as gym
import numpy as np

env = gym.make("FrozenLake-v1", is_slippery=False)
RATE, DISCOUNT = 0.7, 0.9

def f(a, b, c, d, e, g, h, k):
    k[h, b] += a * (e + (0 if d else g * k[c].max()) - k[h, b])

table = np.random.default_rng(0).random((9, 3))
for i in range(12):
    f(0.3, i % 3, (i * 5) % 9, i % 4 == 0, i / 3 - 1, 0.9, i % 9, table)

def pick(Q, state, eps):
    return int(Q[state].argmax()) if random.random() > eps else random.randrange(Q.shape[1])

pick(np.ones((16, 4)), 3, 0.2)

def act(q, eps, explore):
    return random.randrange(len(q)) if explore and random.random() < eps else int(q.argmax())

act(np.arange(3.0), 0.3, True)

class Grid:
    def __init__(self):
        self.moves, self.goal = ["down", "right"], (2, 2)
    def reset(self):
        self.at = 0, 0
        return self.at
    def step(self, move):
        self.at = min(self.at[0] + (move == "down"), 2), min(self.at[1] + (move == "right"), 2)
        return self.at, -1.0, self.at == self.goal

def learn(world, episodes, gamma, decay=0.9999):
    Q, eps, totals = defaultdict(float), 1.0, []
    for _ in range(episodes):
        s, done, total = world.reset(), False, 0
        while not done:
            best = max(world.moves, key=lambda move: Q[s, move])
            a = random.choice(world.moves) if random.random() < eps else best
            reached, reward, done = world.step(a)
            ahead = max(Q[reached, move] for move in world.moves)
            Q[s, a] += RATE * (reward + gamma * ahead - Q[s, a])
            s, total = reached, total + reward
        eps = max(0.05, eps * decay)
        totals.append(total)
    return totals, Q

learn(Grid(), 20, 0.9)

def evaluate(world, policy, gamma=1.0, theta=1e-4):
    V = np.zeros(len(world.P))
    while True:
        rows = [[sum(p * (r + V[t] * (not d)) for p, t, r, d in world.P[s][a]) for a in world.P[s]]
                for s in range(len(V))]
        V, before = (policy * rows).sum(axis=1), V
        if abs(V - before).max() < theta:
            return V

evaluate(env.unwrapped, np.full((16, 4), 0.25))

def solve(P, gamma):
    V = np.zeros(len(P))
    for _ in range(int(15 / (1 - gamma))):
        Q = np.array([[sum(p * (r + gamma * V[t] * (not d)) for p, t, r, d in P[s][a])
                       for a in P[s]] for s in P])
        V = Q.max(axis=1)
    return Q.argmax(axis=1)

solve({s: {a: [(1.0, (s + a) % 8, s / 9, s == 7)] for a in (0, 1)} for s in range(8)}, 0.9)

def sarsa_step(Q, s, a, reward, s_next, a_next, alpha, gamma, log):
    Q[s, a] += alpha * (reward + gamma * Q[s_next, a_next] - Q[s, a])
    log.append(reward)

sarsa_step(np.ones((5, 3)), 3, 1, -2.0, 4, 2, 0.5, 0.9, [])

def nudge(V, s, r, t):
    V[s] += RATE * (r + DISCOUNT * V[t] - V[s])

nudge(np.ones(6), 2, -1.5, 4)

def backup(outcomes, V, gamma):
    return np.array([[sum(p * (r + gamma * V[t]) for p, t, r in row[a]) for a in row]
                     for row in outcomes.values()])

bare = {s: {a: [o[:3] for o in row[a]] for a in row} for s, row in env.unwrapped.P.items()}
backup(bare, np.arange(16.0), 0.9)

def spread(values, width):
    return values * width + 1

spread(np.array([0.5, 2.0]), 0.5)

class Flat:
    rooms = property(lambda self: ["hall", "den", "attic", "out"])
    def doors(self, room):
        return [] if room == "out" else ["on", "back"]
    def results(self, room, door):
        reached = self.rooms[self.rooms.index(room) + 1] if door == "on" else "hall"
        return [(reached, 0.8, -1.0), (room, 0.2, -2.0)]

def sweep(flat, V, g):
    worth = lambda s, a: sum(p * (r + g * V[t]) for t, p, r in flat.results(s, a))
    return {s: max((worth(s, a) for a in flat.doors(s)), default=0) for s in flat.rooms}

sweep(Flat(), {"hall": 1.0, "den": 2.0, "attic": 0.5, "out": 0.0}, 0.9)

def absorb(Q, N, cells, moves, pay, gamma):
    for t, (s, a) in enumerate(zip(cells, moves)):
        N[s][a] += 1
        Q[s][a] += (sum(gamma ** k * r for k, r in enumerate(pay[t:])) - Q[s][a]) / N[s][a]

tables = [defaultdict(lambda: np.zeros(2)) for _ in range(2)]
absorb(*tables, [(3, 4), (5, 4)], [1, 0], [0.5, 1.0], 1.0)

def shaped(Q, s, a, reward, s_next, alpha, gamma, bonus=0.0):
    Q[s, a] += alpha * (reward + bonus + gamma * Q[s_next].max() - Q[s, a])

shaped(np.ones((5, 3)), 3, 1, -2.0, 4, 0.5, 0.9)

def dream(Q, model, k, alpha, gamma):
    for (s, a), (t, r) in random.choices(list(model.items()), k=k):
        Q[s, a] += alpha * (r - Q[s, a] + (0 if t is None else gamma * max(Q[t])))

dream(np.zeros((4, 2)), {(0, 1): (2, 0.5), (2, 0): (None, 1.0)}, 3, 0.5, 0.9)
"""
NAMES = "f", "pick", "learn", "evaluate", "sarsa_step", "nudge", "backup", "spread"
NAMES += "sweep", "absorb", "shaped", "dream", "solve", "act"


def marked(source):
    for name in NAMES:
        body = rf"(?m)(^def {name}\(.*\n)((?: .*\n)+)"
        source = re.sub(body, r"\1    ### BEGIN SOLUTION\n\2    ### END SOLUTION\n", source)
    return source


@pytest.fixture(scope="module")
def drafted(tmp_path_factory, _template):
    folder = tmp_path_factory.mktemp("recognised")
    (folder / "master.py").write_text(f"# %%{marked(SOLVED)}")
    questions = "".join(f"[questions.{name}]\npoints = 1\n" for name in NAMES)
    (folder / "assignment.toml").write_text(f'title = "Lab"\n{questions}')
    with Solution(load(folder), _template) as solution:
        seen = witness(solution, list(NAMES))
        return folder, {name: recognise(solution, seen[name]) for name in NAMES}


@pytest.fixture(scope="module")
def verdict(drafted, _template):
    folder, proposals = drafted
    found = list(filter(None, proposals.values()))
    lines = [line for proposal in found for line in proposal.imports]
    (folder / "checks.py").write_text("\n".join(lines + [proposal.checks for proposal in found]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_template, "close", lambda: None)
        patch.setattr(grader, "make_launcher", lambda **_: _template)
        with grader.Grader(Job(load(folder), 5, confinement="preferred")) as marker:

            def first_finding(name, old, new):
                assert old in SOLVED
                cells = [Cell("code", SOLVED.replace(old, new))]
                (question,) = marker.grade(Submission("student", cells, {}), [name]).questions
                return question.findings[0].code if question.findings else question.status

            yield first_finding


def test_rules_are_found_by_behaviour(drafted):
    assert {name: found and found.recognised for name, found in drafted[1].items()} == {
        "f": "a Q-learning update",
        "pick": "an epsilon-greedy choice",
        "learn": "Q-learning",
        "evaluate": "policy evaluation",
        "sarsa_step": "a SARSA update",
        "nudge": "TD(0)",
        "backup": "action values from state values",
        "spread": None,
        "sweep": "a backup of the best action's value",
        "absorb": "Monte Carlo prediction",
        "dream": "Dyna's planning",
        "solve": "an optimal policy",
        "act": "an epsilon-greedy choice and a greedy choice",
        "shaped": "a Q-learning update",
    }


def test_students_are_told_the_conventions(drafted):
    told = " ".join(drafted[1]["learn"].conventions)
    assert "`max(0.05, decay ** i)`" in told
    assert "`RATE`" in told
    assert "Any choice among equally good actions is right." in told


@pytest.mark.parametrize(
    ("name", "code"), [("learn", "missing-terminal-mask"), ("evaluate", "wrong-discount")]
)
def test_the_teacher_hears_of_a_known_mistake(drafted, name, code):
    (warning,) = drafted[1][name].warnings
    assert f"`{code}`" in warning


def test_a_size_that_the_course_types_is_not_varied(drafted):
    assert "also_at" not in drafted[1]["f"].checks


def test_what_a_rule_does_not_see_is_left_to_comparison(drafted):
    proposal = drafted[1]["sarsa_step"]
    assert proposal.partial
    assert proposal.unjudged == ["Its change to `log` is not judged."]
    assert proposal.judged == ["Q"]
    assert drafted[1]["shaped"].unjudged == ["It is judged only with `bonus=0.0`."]
    assert not drafted[1]["f"].partial


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("f", "0 if d else g", "0 if False else g", "missing-terminal-mask"),
        ("pick", "random.randrange(Q.shape[1])", "env.action_space.sample()", "passed"),
        ("pick", "Q[state].argmax()", "Q[state].argsort()[-1]", "passed"),
        ("pick", "random.randrange(Q.shape[1])", "random.randrange(4)", "hard-coded"),
        ("pick", "random.random() > eps", "random.random() > 0.2", "wrong-exploration-rate"),
        ("pick", "random.randrange(Q", "random.randrange(1, Q", "uneven-exploration"),
        ("pick", "    return int(Q[", "    Q += 1\n    return int(Q[", "mutates-argument"),
        ("nudge", "def nudge(V, s, r, t):", "def nudge(V, s, r, t, RATE=RATE):", "passed"),
        ("nudge", "DISCOUNT * V", "0.9 * V", "hard-coded"),
        ("learn", "gamma * ahead", "gamma * ahead * (not done)", "passed"),
        ("learn", "while not done", "while s != world.goal", "passed"),
        ("learn", "eps * decay", "eps", "wrong-exploration-rate"),
        ("learn", "RATE * (", "0.7 * (", "hard-coded"),
        ("learn", "total + reward", "reward", "wrong-return"),
        ("evaluate", "r + V[t]", "r + gamma * V[t]", "passed"),
        ("evaluate", "np.zeros(len(world.P))", "np.zeros(env.observation_space.n)", "passed"),
        ("evaluate", "sum(p * (r", "sum(1 / len(world.P[s][a]) * (r", "wrong-value"),
        ("evaluate", "in world.P[s]]", "in range(len(world.P[s]))]", "passed"),
        ("sweep", "p * (r + g * V[t]) for t", "p * g * (r + V[t]) for t", "wrong-discount"),
        ("sweep", "max((worth", "min((worth", "not-greedy"),
        ("solve", "int(15 / (1 - gamma))", "3", "stops-early"),
        ("act", "if explore and random", "if random", "not-greedy"),
        ("act", "if explore and random.random() <", "if explore * random.random() > 1 -", "passed"),
        ("dream", "k=k)", "k=1) * k", "biased-sample"),
        ("absorb", "gamma ** k", "gamma ** (t + k)", "wrong-discount"),
        ("sarsa_step", "Q[s_next, a_next]", "Q[s_next].max()", "off-policy-target"),
    ],
)
def test_a_draft_grades_other_answers(verdict, name, old, new, expected):
    assert verdict(name, old, new) == expected

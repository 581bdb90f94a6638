"""`Learner` through each kind of interface, and under each convention."""

import re
from functools import cache

import pytest

from authored import write
from graded import grade, verdicts
from pasting import pasted
from rlgrade.submission import Cell

CHECKS = """
from types import SimpleNamespace
import numpy as np
from rlgrade.checks import Course, Learner, as_arrays, play

GRID = Course(12, 4, 0.9, limit=20, goal=11, episodes=500)
TEXTBOOK = {"terminal": "zero", "ties": "any"}

CALL = "learn(env, episodes, alpha, gamma, epsilon)"
test_zero = Learner(CALL, GRID, **TEXTBOOK).checks("zero")
test_old = Learner(CALL, GRID, api="gym", **TEXTBOOK).checks("old")
test_ending = Learner(CALL, GRID, time_limit="ending").checks("ending", exploration=0, ties=0)
test_others = Learner(CALL, GRID, explores="others").checks("others")
test_near = Learner(CALL, GRID, close_values="tied").checks("near")
TYPED = "learn(env, episodes, 0.5, 0.9, epsilon)"
test_typed = Learner(TYPED, GRID, sizes="fixed", initial=1).checks("typed")
test_expected = Learner(CALL, GRID, method="expected-sarsa").checks("expected")
TOLD = CALL.replace("epsilon", "None")
test_visits = Learner(TOLD, GRID, epsilon="10 / (10 + n)").checks("visits")

def with_globals(nb, env, episodes, epsilon):
    nb.world = env
    return nb.learn(env, episodes, nb.ALPHA, nb.GAMMA, epsilon)

NAMES = {"alpha": "ALPHA", "gamma": "GAMMA"}
test_globals = Learner(with_globals, GRID, given=NAMES).checks("globals")

def agent(nb, env, episodes, alpha, gamma, epsilon):
    made = nb.Pupil(env.action_space.n, alpha, gamma, epsilon)
    study = lambda s, a, r, s2, done, cut, a2: made.study(s, a, r, None if done else s2, a2)
    play(env, episodes, made.pick, study, next_action=True)
    return made.values

test_agent = Learner(agent, GRID, method="sarsa").checks("agent")

def pieces(nb, env, Q, episodes, alpha, gamma, epsilon):
    params = {"alpha": alpha, "gamma": gamma, "epsilon": epsilon}
    update = lambda s, a, r, s2, done, cut: nb.update(Q, s, a, r, None if done else s2, params)
    play(env, episodes, lambda s: nb.choose(Q[s], epsilon), update)

test_pieces = Learner(pieces, GRID, method="sarsa", next_action="drawn").checks("pieces")

LOOP = NAMES | {"env": "env", "episodes": "EPISODES", "epsilon": "EPSILON"}
test_loop = Learner("Q", GRID, given=LOOP, **TEXTBOOK).checks("loop")

def on_a_grid(nb, env, episodes, alpha, gamma, epsilon):
    def move(action):
        state, reward, done, _ = env.step(action)
        return np.array([state, 0]), reward, done

    grid = SimpleNamespace(shape=(env.nS, 1), moves=env.nA, move=move)
    grid.restart = lambda: np.array([env.reset(), 0])
    return nb.walk(grid, episodes, alpha, gamma, epsilon)[:, 0]

test_grid = Learner(on_a_grid, GRID, api="gym").checks("grid")

def from_arrays(nb, step, start, goal, episodes, alpha, gamma, epsilon):
    return nb.sample(*as_arrays(step), start, goal, episodes, alpha, gamma, epsilon)

test_arrays = Learner(from_arrays, GRID, time_limit="none", terminal="zero").checks("arrays")
"""
CHOOSE = """
import numpy as np
from collections import defaultdict
ALPHA, GAMMA, EPSILON, EPISODES = 0.5, 0.9, 0.1, 20

def choose(row, epsilon, rng=np.random):
    best = [a for a, value in enumerate(row) if value == max(row)]
    options = range(len(row)) if rng.random() < epsilon else best
    return options[int(rng.random() * len(options))]
"""
LEARN = """
def learn(env, episodes, alpha, gamma, epsilon):
    rng, seen = np.random.default_rng(0), defaultdict(int)  # the same luck in every call
    Q = defaultdict(lambda: np.zeros(env.action_space.n))
    for _ in range(episodes):
        s, done = env.reset()[0], False
        while not done:
            a = choose(Q[s], epsilon, rng)
            s2, r, ended, cut, _ = env.step(a)
            seen[s] += 1
            Q[s][a] += alpha * (r + gamma * (not ended) * Q[s2].max() - Q[s][a])
            s, done = s2, ended or cut
    return Q
"""
AGENT = """
class Pupil:
    def __init__(self, actions, *settings):
        self.actions, (self.alpha, self.gamma, self.epsilon) = range(actions), settings
        self.values, self.rng = defaultdict(float), np.random.RandomState(1)

    def pick(self, s):
        return choose([self.values[s, a] for a in self.actions], self.epsilon, self.rng)

    def study(self, s, a, r, s2, a2):
        target = r + self.gamma * self.values[s2, a2]
        self.values[s, a] += self.alpha * (target - self.values[s, a])
"""
PIECES = """
def update(Q, s, a, r, s2, params):
    future = 0 if s2 is None else Q[s2, choose(Q[s2], params["epsilon"])]
    Q[s, a] += params["alpha"] * (r + params["gamma"] * future - Q[s, a])
"""
LOOP = """
import gymnasium as gym
np.random.seed(0)
env = gym.make("FrozenLake-v1")
env.reset()
env.step(0)  # to see what it returns
Q = np.zeros((env.observation_space.n, env.action_space.n))
for episode in range(EPISODES):
    s, done = env.reset()[0], False
    while not done:
        a = choose(Q[s], EPSILON)
        s2, r, ended, cut, _ = env.step(a)
        Q[s, a] += ALPHA * (r + GAMMA * Q[s2].max() - Q[s, a])
        s, done = s2, ended or cut
"""
GRID = """
def walk(grid, episodes, alpha, gamma, epsilon):
    Q = np.zeros((*grid.shape, grid.moves))
    for _ in range(episodes):
        (y, x), done = grid.restart(), False
        while not done:
            a = choose(Q[y, x], epsilon)
            (v, u), r, done = grid.move(a)
            Q[y, x, a] += alpha * (r + gamma * (not done) * Q[v, u].max() - Q[y, x, a])
            y, x = v, u
    return Q
"""
ARRAYS = """
def sample(P, R, start, goal, episodes, alpha, gamma, epsilon):
    Q = np.zeros(R.shape)
    for _ in range(episodes):
        s = start
        while s != goal:
            a = choose(Q[s], epsilon)
            r = R[s][a]
            s2 = np.random.choice(len(P[s, a]), p=P[s, a])
            Q[s, a] += alpha * (r + gamma * Q[s2].max() - Q[s, a])
            s = s2
    return Q
"""
NO_MASK, MERGED = ("(not ended) * ", ""), ("not ended", "not (ended or cut)")
FIRST_TIE = "== max(row)]", "== max(row)][:1]"
LOST = "seen[s] += 1", "if ended: break"
OLD = ("env.reset()[0]", "env.reset()"), ("ended, cut, _ =", "ended, _ ="), (" or cut", "")
OTHERS = "range(len(row)) if", "([a for a in range(len(row)) if a not in best] or best) if"
NEAR = "value == max(row)", "value > max(row) - 1e-4"
TYPED = "defaultdict(lambda: np.zeros(env.action_space.n))", "np.ones((12, 4))"
MEAN = "Q[s2].max()", "(epsilon * Q[s2].mean() + (1 - epsilon) * Q[s2].max())"
SWAPPED = "mean() + (1 - epsilon) * Q[s2].max()", "max() + (1 - epsilon) * Q[s2].mean()"
BY_VISITS = "epsilon, rng)\n", "10 / (10 + seen[s]), rng)\n"
PLAN = "    return Q", "    Q[0] += sum(p for p, *_ in env.unwrapped.P[0][0])\n    return Q"
ANSWERS = {"agent": AGENT, "pieces": PIECES, "loop": LOOP, "grid": GRID, "arrays": ARRAYS}
NAMES = {"agent": "Pupil", "pieces": "update", "loop": "Q", "grid": "walk", "arrays": "sample"}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    ids = re.findall(r'checks\("(\w+)"', CHECKS)
    questions = [f'{id} = {{ points = 1, names = ["{NAMES.get(id, "learn")}"] }}' for id in ids]
    settings = "\n".join(['title = "t"', "[questions]", *questions])
    folder = write(tmp_path_factory.mktemp("any"), assignment_toml=settings, checks_py=CHECKS)

    @cache
    def result(id, *edits):
        code = CHOOSE + ANSWERS.get(id, LEARN)
        for old, new in edits:
            assert old in code
            code = code.replace(old, new)
        return grade(folder, [code], [id])

    return result


@pytest.mark.parametrize(
    ("id", "edits", "verdict"),
    [
        ("zero", [NO_MASK, FIRST_TIE], "passed"),
        ("zero", [("env.action_space.n", "len(env.unwrapped.P[0])")], "passed"),
        ("zero", [NO_MASK, LOST], "final-update-lost"),
        ("zero", [MERGED], "truncation-masked"),
        ("zero", [PLAN], "not-learned"),
        ("old", OLD, "passed"),
        ("old", [*OLD, NO_MASK], "passed"),
        ("old", [*OLD, ("gamma * (", "(")], "wrong-discount"),
        ("ending", [MERGED], "passed"),
        ("ending", [], "missing-terminal-mask"),
        ("others", [OTHERS], "passed"),
        ("others", [], "wrong-exploration-rate"),
        ("near", [NEAR], "passed"),
        ("globals", [NEAR], "not-greedy"),
        ("globals", [("env.action_space", "world.action_space")], "passed"),
        ("typed", [TYPED], "passed"),
        ("typed", [TYPED, FIRST_TIE], "biased-ties"),
        ("typed", [TYPED, ("np.ones", "np.zeros")], "hard-coded"),
        ("expected", [MEAN], "passed"),
        ("expected", [], "off-policy-target"),
        ("expected", [MEAN, SWAPPED], "wrong-expectation"),
        ("visits", [BY_VISITS], "passed"),
        ("visits", [BY_VISITS, ("seen[s])", "sum(seen.values()))")], "wrong-exploration-rate"),
        ("agent", [], "passed"),
        ("agent", [("values[s2, a2]", "values[s2, self.pick(s2)]")], "action-redrawn"),
        ("pieces", [], "passed"),
        ("pieces", [('params["epsilon"]', "0")], "off-policy-target"),
        ("loop", [], "passed"),
        ("loop", [("GAMMA * Q", "0.9 * Q")], "hard-coded"),
        ("loop", [("ended or cut", "ended")], "ignores-truncation"),
        ("loop", [("Q[s2].max()", "Q[s2].best()")], "exception"),
        ("grid", [], "passed"),
        ("grid", [("(not done) * ", "")], "missing-terminal-mask"),
        ("arrays", [], "passed"),
        ("arrays", [("Q[s2].max()", "Q[s2].mean()")], "mean-instead-of-max"),
    ],
)
def test_verdict(graded, id, edits, verdict):
    result = graded(id, *edits)
    assert verdicts(result) == {id: verdict}, result.questions[0].findings


def test_a_lost_update_is_the_only_finding_where_no_mask_is_asked_for(graded):
    (question,) = graded("zero", NO_MASK, LOST).questions
    assert [finding.code for finding in question.findings] == ["final-update-lost"]
    assert question.score == 0.75


def test_merged_flags_are_never_told_apart_in_the_feedback(graded):
    (question,) = graded("old", *OLD, ("gamma * (", "(")).questions
    assert len(question.findings) == 1
    assert not any("limit" in criterion.title for criterion in question.criteria)


def test_another_algorithm_earns_under_half(graded):
    assert graded("pieces", ('params["epsilon"]', "0")).score < 0.5
    assert graded("zero", PLAN).score < 0.5


@pytest.mark.parametrize(
    ("id", "edit"),
    [
        ("globals", NO_MASK),
        ("agent", ("self.gamma * ", "")),
        ("loop", ("GAMMA * ", "")),
        ("grid", ("gamma * ", "")),
        ("arrays", ("gamma * ", "")),
    ],
)
def test_the_snippet_makes_the_findings_own_run_again(graded, id, edit):
    finding = graded(id, edit).questions[0].findings[0]
    cells = [Cell("code", (CHOOSE + ANSWERS.get(id, LEARN)).replace(*edit))]
    printed = pasted(cells, {}, finding.call, [NAMES.get(id, "learn")]).printed
    (step,) = (step for step in finding.picture.steps if step.is_marked)
    assert f"state {step.state}, action {step.action}: reward {step.reward:g}" in printed
    state, action, value = re.fullmatch(r"Q\[(\d+), (\d+)\] = (.*)", finding.actual).groups()
    row = re.search(rf"Q\[{state}\] = \[(.*)\]", printed)[1].split()
    assert float(row[int(action)]) == pytest.approx(float(value), rel=1e-3)

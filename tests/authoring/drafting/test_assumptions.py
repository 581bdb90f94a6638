"""What a solution takes for granted costs a more careful student nothing."""

import pytest

from drafts import compared, edited
from rlgrade.checks import LikeSolution, Mismatch
from rlgrade.results import ONLY_ON_OTHER_INPUTS
from rlgrade.submission import Cell

SOLVED = """
import gymnasium as gym
import numpy as np

def bonus(A, x):
    return float(x @ np.linalg.inv(A) @ x)

bonus(np.array([[1.5, 0.25], [0.25, 2.5]]), np.array([0.3, 0.8]))

def cell(x, low, high):
    return int((x - low) / (high - low) * 7.5)

cell(-0.9, -1.2, 0.6), cell(0.5, -1.2, 0.6)

def bet(values, p_win=0.4, p_lose=0.6):
    return p_win * values[0] + p_lose * values[1]

bet([0.5, 1.5])

def tell(table, arm, reward):
    table[arm] += 1 - 2 * reward

for turn in range(4):
    tell(np.ones(2), turn % 2, float(turn > 1))

def learn(V, episode, gamma):
    for s, r, s_next in episode:
        V[s] += r + gamma * V[s_next] - V[s]

learn(np.zeros(7), [(3, 0.0, 4), (4, 0.0, 5), (5, 1.0, 6)], 0.9)

def spread(Q):
    best = Q == Q.max(axis=1, keepdims=True)
    return best / best.sum(axis=1, keepdims=True)

spread(np.array([[0.1, 0.5, 0.2], [0.0, 0.0, 0.0]]))

def allowed(q, mask):
    return np.argmax(q * mask)

allowed(np.array([0.2, 0.9, 0.4]), np.array([1, 0, 1]))

def ahead(P, V, gamma):
    return [row[0][2] + gamma * V[row[0][1]] for row in P[0]]

ahead([[[(1.0, 1, 0.5, False)], [(1.0, 0, -1.0, False)]]] * 2, np.array([0.3, 0.7]), 0.9)

def lasts(env):
    env.reset()
    steps, over = 0, False
    while not over:
        over = any(env.step(0)[2:4])
        steps += 1
    return steps

lasts(gym.make("CartPole-v1"))

def solve(r, gamma):
    V = np.zeros(2)
    for _ in range(50):
        V = r + gamma * V[::-1]
    return V

solve(np.array([1.5, -0.5]), 0.7)

def trail(r, gamma):
    history = [np.zeros(2)]
    while len(history) < 2 or abs(history[-1] - history[-2]).max() > 1e-6:
        history.append(r + gamma * history[-1][::-1])
    return history

trail(np.array([1.5, -0.5]), 0.7)

class Line:
    def reset(self):
        return 0
    def step(self, state, action):
        return max(min(state + action, 2), 0), -1.0

def look(env, V, gamma):
    moves = [env.step(1, action) for action in (-1, 1, 0)]
    return sum(reward + gamma * V[reached] for reached, reward in moves) / 3

look(Line(), np.array([0.5, 1.5, 0.25]), 0.9)

def gain(rewards, returns, values, gamma):
    return returns - gamma * values

gain(np.array([1.0, 0.5]), np.array([1.5, 0.5]), np.array([0.3, 0.2]), 0.9)

def boldest(seen):
    scores = []
    for arm in range(len(seen)):
        paid = seen[arm]
        if not paid:
            return arm
        scores.append(np.mean(paid) + np.sqrt(np.log(9) / len(paid)))
    return np.argmax(scores)

boldest([[0.5], [], []]), boldest([[0.5], [0.25], [0.75]])

def shaped(state):
    position, speed = state
    return speed + (5 if position >= 0.5 else 0)

shaped(np.array([-0.4, 0.03]))
"""
RIGHT = [
    ("bonus", "np.linalg.inv(A)", "np.linalg.inv(np.tril(A) + np.tril(A, -1).T)"),
    ("cell", "int((x - low)", "int((np.clip(x, low, high) - low)"),
    ("bet", "p_lose * values[1]", "(1 - p_win) * values[1]"),
    ("tell", "1 - 2 * reward", "-1 if reward == 1 else 1"),
    ("learn", "gamma * V[s_next]", "gamma * V[s_next] * (s_next != episode[-1][2])"),
    ("spread", "best / best.sum(axis=1, keepdims=True)", "np.eye(3)[Q.argmax(axis=1)]"),
    ("allowed", "q * mask", "np.where(mask, q, -np.inf)"),
    (
        "ahead",
        "row[0][2] + gamma * V[row[0][1]]",
        "sum(p * (r + gamma * V[s]) for p, s, r, _ in row)",
    ),
    (
        "lasts",
        "over = any(env.step(0)[2:4])\n        steps += 1",
        "_, paid, *ends, _ = env.step(0)\n        steps, over = steps + paid, any(ends)",
    ),
    ("solve", "range(50)", "range(500)"),
    ("gain", "returns - gamma", "rewards[::-1].cumsum()[::-1] - gamma"),
    ("look", "for action in (-1, 1, 0)]", "for action in (0, 0, 1, -1)][1:]"),
    ("trail", "history = [np.zeros(2)]", "history = [np.ones(2), r]"),
    ("boldest", "return arm", "return max(a for a, row in enumerate(seen) if not row)"),
]
WRONG = [
    ("spread", "best / best.sum(axis=1, keepdims=True)", "best * 1.0"),
    ("learn", "gamma * V[s_next]", "V[s_next]"),
    ("solve", "range(50)", "range(3)"),
    ("gain", "returns - gamma", "rewards[::-1].cumsum()[::-1] - 0.9"),
    ("trail", "r + gamma * history[-1][::-1]", "gamma * (r + history[-1][::-1])"),
    ("shaped", "5 if position >= 0.5 else 0", "0"),
]
pytestmark = pytest.mark.xdist_group("assumptions")


@pytest.fixture(scope="module")
def solution(tmp_path_factory, _template):
    names = list(dict.fromkeys(name for name, _, _ in RIGHT + WRONG))
    with compared(tmp_path_factory.mktemp("solution"), _template, SOLVED, names) as solved:
        yield solved


@pytest.mark.parametrize(("name", "old", "new"), RIGHT)
def test_a_more_general_answer_is_right(solution, name, old, new):
    assert edited(solution, SOLVED, name, old, new) is None


@pytest.mark.parametrize(("name", "old", "new"), WRONG)
def test_a_fault_is_still_caught(solution, name, old, new):
    assert edited(solution, SOLVED, name, old, new)


@pytest.mark.parametrize(("new", "is_unsure"), [("return speed + 0", True), ("return 0", False)])
def test_a_loss_only_on_varied_inputs_is_noted(solution, new, is_unsure):
    cells = [Cell("code", SOLVED.replace("return speed + ", f"{new} * "))]
    with solution.variant("shaped", cells) as student, pytest.raises(Mismatch):
        LikeSolution("cases/shaped.cases")(student)
    assert (ONLY_ON_OTHER_INPUTS in student.attempt.notes) == is_unsure

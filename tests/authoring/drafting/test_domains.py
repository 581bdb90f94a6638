"""Varied inputs stay where the solution and every other right answer agree."""

import pytest

from drafts import compared, edited

SOLVED = """
import random
import numpy as np

def fade(first_value, last_value, share):
    return first_value * np.exp(np.log(last_value / first_value) * share)

fade(0.5, 0.01, 0.3)

def exits(row):
    return int(np.nanargmax(row))

exits(np.array([np.nan, 0.0, 0.0]))

def total(rewards, gamma):
    return float(sum(rewards))

total([1.0, 0.5, 2.0], 1.0)

def settle(rewards, gamma=0.8, max_iter=500, eps=1e-4):
    V, history = np.zeros(4), []
    for sweep in range(max_iter):
        old = V.copy()
        for s in range(1, 4):
            V[s] = rewards[s] + gamma * V[s - 1]
        history.append(V.copy())
        if np.abs(V - old).max() < eps:
            break
    return V, history + history + history

settle(np.array([0.0, 1.5, -0.5, 2.0]))

def unroll(rewards, gamma, n_iter):
    V = np.zeros(3)
    for sweep in range(n_iter):
        for s in range(3):
            V[s] = rewards[s] + gamma * V[s - 1]
    return V

unroll(np.array([0.5, 1.5, -0.5]), 0.8, 200)

class Coin:
    def __init__(self, n_actions):
        self.n_actions, self.values = n_actions, np.array([0.5, 0.25])
    def gap(self):
        return float(self.values.max() - self.values.sum() / 2)

Coin(2).gap()

class Shelf:
    def __init__(self, n_arms):
        self.n_arms, self.seen = n_arms, [[] for _ in range(n_arms)]
    def emptiest(self):
        return 1 + min(len(row) for row in self.seen)

Shelf(3).emptiest()

class Meter:
    def __init__(self):
        self.values, self.sums, self.seen = np.zeros(2), np.zeros(2), 0
    def add(self, pair):
        self.seen += 1
        self.sums = self.sums + pair
        self.values = self.sums / self.seen
    def spread(self):
        return float(self.values[0] - self.values[1])

meter = Meter()
for turn in range(8):
    meter.add(np.array([0.3 * turn, -0.7]))
    meter.spread()

class Ring:
    def __init__(self, room):
        self.rows, self.room, self.at = np.zeros(room), room, 0
    def keep(self, reward):
        self.rows[self.at] = reward
        self.at = (self.at + 1) % self.room

ring = Ring(400)
for turn in range(9):
    ring.keep(0.5 + turn)

class Tally:
    def __init__(self):
        self.held = []
    def clear(self):
        self.held = list()
    def note(self, reward):
        self.held.append(reward)
        return sum(self.held)

tally = Tally()
tally.clear()
for turn in range(9):
    tally.note(0.5 + turn)

def blend(mix, gamma):
    assert np.isclose(mix["left"] + mix["right"], 1)
    return mix["left"] + gamma * mix["right"]

blend({"left": 0.25, "right": 0.75, "name": "even"}, 0.9)

def walk(Q, alpha, gamma):
    s = 0
    while s != 2:
        a = random.randrange(2)
        Q[s, a] += alpha * (-1 + gamma * Q[s + 1].max() - Q[s, a])
        s += 1

walk(np.zeros((3, 2)), 0.5, 0.9)
"""
pytestmark = pytest.mark.xdist_group("domains")


@pytest.fixture(scope="module")
def solution(tmp_path_factory, _template):
    functions = ["fade", "exits", "total", "settle", "unroll", "blend", "walk"]
    names = [*functions, "Coin.gap", "Shelf.emptiest", "Meter.spread", "Ring.keep", "Tally"]
    with compared(tmp_path_factory.mktemp("solution"), _template, SOLVED, names) as solved:
        yield solved


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (
            "fade",
            "first_value * np.exp(np.log(last_value / first_value) * share)",
            "first_value ** (1 - share) * last_value**share",
        ),
        ("exits", "int(np.nanargmax(row))", "2 - int(np.nanargmax(row[::-1]))"),
        ("total", "sum(rewards)", "sum(gamma**t * r for t, r in enumerate(rewards))"),
        ("settle", "gamma * V[s - 1]\n        history", "gamma * old[s - 1]\n        history"),
        ("unroll", "for s in range(3):", "for s in (2, 1, 0):"),
        ("Coin.gap", "self.values.sum() / 2", "self.values.sum() / self.n_actions"),
        (
            "Shelf.emptiest",
            "len(row) for row in self.seen",
            "len(self.seen[a]) for a in range(self.n_arms)",
        ),
        (
            "Meter.spread",
            "self.values[0] - self.values[1]",
            "(self.sums[0] - self.sums[1]) / self.seen",
        ),
        ("walk", "gamma * Q[s + 1].max()", "gamma * Q[s + 1].max() * (s != 1)"),
    ],
)
def test_another_way_is_right(solution, name, old, new):
    assert edited(solution, SOLVED, name, old, new) is None


@pytest.mark.parametrize(
    ("name", "old", "new", "code"),
    [
        ("fade", "* share)", "* share**2)", "wrong-value"),
        (
            "settle",
            "gamma * V[s - 1]\n        history",
            "V[s - 1]\n        history",
            "wrong-discount",
        ),
        (
            "Meter.spread",
            "self.values[0] - self.values[1]",
            "self.sums[0] - self.sums[1]",
            "wrong-value",
        ),
        (
            "Ring.keep",
            "(self.at + 1) % self.room",
            "min(self.at + 1, self.room - 1)",
            "wrong-eviction",
        ),
        ("Tally", "self.held = list()", "pass", "wrong-value"),
        ("blend", "gamma * mix", "0.9 * mix", "hard-coded"),
        ("walk", "gamma * Q[s + 1].max()", "Q[s + 1].max()", "wrong-discount"),
    ],
)
def test_a_fault_is_still_caught(solution, name, old, new, code):
    assert edited(solution, SOLVED, name, old, new).code == code

"""How a solution happens to be written is held against nobody, and its point is still judged."""

import pytest

from drafts import compared, edited

SOLVED = """
import random
import numpy as np

def untried_first(counts, sums):
    for arm in range(len(counts)):
        if counts[arm] == 0:
            return arm
    return int(np.argmax(sums / counts))

untried_first(np.zeros(3), np.zeros(3))
untried_first(np.array([1.0, 0, 0]), np.array([0.5, 0, 0]))
untried_first(np.array([1.0, 2, 1]), np.array([0.5, 0.2, 0.7]))

def boldest(values, counts):
    return int(np.argmax(values + np.sqrt(np.log(counts.sum()) / counts)))

boldest(np.array([0.1, 0.9, 0.4]), np.array([3.0, 40.0, 9.0]))

def elite(scores, count, dones):
    return np.sort(scores)[-count:].mean() + dones.sum()

elite(np.linspace(0.5, 2, 20), 10, np.arange(20) == 19)

def cheapest(prices):
    best, low = None, float("inf")
    for shop, price in enumerate(prices):
        if price < low:
            best, low = shop, price
    return best

cheapest([2, 1, 1])

def peak(values):
    top = 0
    for value in values:
        if value > top:
            top = value
    return top

peak([0.5, 0.25])

def whiten(scores):
    scores -= scores.mean()
    return scores / (scores.std() + 1e-8)

print(whiten(np.array([1.0, 2.5, 0.5, 4.0, 3.0])))

def urgency(miss):
    return np.minimum(np.abs(miss), 5.0)

urgency(np.array([0.25, 0.5, 0.125]))

def deal(n, rng):
    return rng.permutation(n)[::-1]

deal(6, np.random.default_rng(0))

def steer(q, wobble):
    if random.random() < wobble:
        return random.choice(list(q))
    return max(q, key=q.get)

steer({"left": 0.1, "right": 0.7, "up": 0.3}, 0.1)

def tally(seen, states, actions, rewards):
    pairs = list(zip(states, actions))
    for t, pair in enumerate(pairs):
        if pair not in pairs[:t]:
            seen[pair] = seen.get(pair, 0) + rewards[t]

tally({}, [4, 2, 3], [0, 1, 0], [0.0, 0.0, 1.0])

def onward(episode, V, gamma):
    total = 0.0
    for s, reward, s_next, done in episode:
        total += reward + gamma * V[s_next] * (not done) - V[s]
    return total

onward([(0, 1.0, 1, False), (1, 0.0, 2, False), (2, 2.0, 3, True)], np.arange(4.0), 0.9)

def make_purse(tax):
    held = [0.0]
    def pay(reward):
        held[0] += (1 - tax) * reward
    return pay, lambda: held[0]

pay, balance = make_purse(0.25)
for _ in range(3):
    pay(1.0), balance()

class Hall:
    gain = 1.0
    def __init__(self):
        self.gamma = 1.0
    def reset(self):
        self.at = 0
        return self.at
    def step(self, action):
        self.at += 1
        return self.at, self.gain * action, self.at == 4

def worth(hall, rewards):
    return sum(hall.gamma**t * reward for t, reward in enumerate(rewards))

worth(Hall(), [1.0, 0.0, 2.0])

def stroll(hall, seed):
    rng, done, total = np.random.default_rng(seed), False, 0.0
    hall.reset()
    while not done:
        action = int(rng.random() < 0.9)
        _, reward, done = hall.step(action)
        total += reward * action
    return total

stroll(Hall(), 0)

class Tray:
    def __init__(self, size):
        self.size, self.items = size, []
    def put(self, item):
        self.items.append(item)
        if len(self.items) > self.size:
            self.items.pop(0)
    def oldest(self):
        return self.items[0]

tray = Tray(500)
for item in range(1, 20):
    tray.put(item), tray.oldest()

class Notes:
    def __init__(self):
        self.kept = {}
    def write(self, state, reward, done):
        self.kept[state] = (reward, done)
    def read(self, state):
        return self.kept[state]
    def __len__(self):
        return len(self.kept)

notes = Notes()
for state in range(3):
    notes.write(state, 1.0, False)
for state in range(3):
    notes.read(state)
"""
pytestmark = pytest.mark.xdist_group("accidents")


@pytest.fixture(scope="module")
def solution(tmp_path_factory, _template):
    names = [
        "untried_first",
        "boldest",
        "elite",
        "cheapest",
        "peak",
        "whiten",
        "urgency",
        "deal",
        "steer",
        "tally",
        "onward",
        "make_purse",
        "worth",
        "stroll",
        "Tray",
        "Notes",
    ]
    with compared(tmp_path_factory.mktemp("solution"), _template, SOLVED, names) as solved:
        yield solved


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("untried_first", "in range(len(counts))", "in reversed(range(len(counts)))"),
        (
            "elite",
            "[-count:].mean() + dones.sum()",
            "[-count:].sum() / count + dones[:-1].sum() + 1",
        ),
        ("onward", "- V[s]\n", "- V[s]\n        assert done == (s == 2) and s_next == s + 1\n"),
        ("peak", "top = 0", "top = values[0]"),
        ("cheapest", "price < low", "price <= low"),
        ("cheapest", "return best", "return np.array([best])"),
        ("whiten", "scores -= scores.mean()", "scores = scores - scores.mean()"),
        ("whiten", "scores.std() + 1e-8", "scores.std(ddof=1) + 1e-8"),
        ("whiten", "+ 1e-8", "+ 1e-5"),
        ("deal", "rng.permutation(n)[::-1]", "np.argsort(rng.random(n))"),
        ("stroll", "np.random.default_rng(seed)", "np.random.Generator(np.random.SFC64(seed))"),
        (
            "Notes",
            "Notes:\n    def __init__(self):\n        self.kept = {}",
            "Notes(dict):\n    kept = property(lambda self: self.setdefault(0, {}))",
        ),
    ],
)
def test_another_way_is_right(solution, name, old, new):
    assert edited(solution, SOLVED, name, old, new) is None


@pytest.mark.parametrize(
    ("name", "old", "new", "code"),
    [
        ("untried_first", "argmax(sums / counts)", "argmin(sums / counts)", "not-greedy"),
        ("boldest", "np.log(counts.sum())", "np.log(counts.max())", "wrong-bonus"),
        ("whiten", "scores.std() +", "scores.var() +", "wrong-value"),
        ("urgency", "np.abs(miss)", "miss", "wrong-value"),
        ("urgency", "np.minimum(np.abs(miss), 5.0)", "np.abs(miss)", "wrong-value"),
        ("deal", "rng.permutation(n)", "rng.integers(n, size=n)", "biased-sample"),
        ("steer", "random.random() < wobble", "random.random() > wobble", "wrong-exploration-rate"),
        (
            "steer",
            "random.random() < wobble",
            "random.Random(0).random() < wobble",
            "wrong-exploration-rate",
        ),
        ("tally", "pair not in pairs[:t]", "states[t] not in states[:t]", "wrong-visits"),
        ("make_purse", "held[0] += (1 - tax) *", "held[0] += ", "wrong-value"),
        ("Tray", "pop(0)", "pop()", "wrong-eviction"),
        ("worth", "hall.gamma**t * ", "", "wrong-discount"),
        (
            "Notes",
            "self.kept[state] = (reward, done)",
            "self.kept.setdefault(state, (reward, done))",
            "wrong-model",
        ),
        ("Notes", "return len(self.kept)", "return 3", "wrong-value"),
    ],
)
def test_a_fault_that_the_notebook_hides_is_caught(solution, name, old, new, code):
    assert edited(solution, SOLVED, name, old, new).code == code

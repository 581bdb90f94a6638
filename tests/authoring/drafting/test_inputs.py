"""Varied inputs are ones that can occur, and names get their meaning from the code."""

import numpy as np
import pytest

from drafts import compared, edited
from rlgrade.checks.solution.chances import weigh
from rlgrade.checks.solution.sides import Sides
from rlgrade.grading.snippets.packing import with_snippet
from rlgrade.notebook.notebook import Notebook
from rlgrade.results import Finding
from rlgrade.runtime.inside.sampling.plans import RESULT, Reply
from rlgrade.runtime.inside.watching.inputs import _of_distribution
from rlgrade.runtime.inside.watching.sampling import Kept, Sampler
from rlgrade.runtime.probes.layout import Layout
from rlgrade.submission import Cell

SOLVED = """
import numpy as np

class Ring:
    def __init__(self, capacity):
        self.capacity, self.rows, self.at = capacity, [], 0
    def put(self, row):
        if len(self.rows) < self.capacity:
            self.rows.append(None)
        self.rows[self.at] = row
        self.at = (self.at + 1) % self.capacity

ring = Ring(500)
for i in range(9):
    ring.put(i + 1)

class Lift:
    def __init__(self, floors=3):
        self.floors, self.floor = floors, 0
    def rise(self):
        self.floor = min(self.floor + 1, self.floors)
        return self.floor

lift = Lift()
for _ in range(5):
    print(lift.rise())

def firsts(run, y):
    found = {}
    for t, step in enumerate(run):
        if step[0] not in found:
            found[step[0]] = sum(y**k * later[2] for k, later in enumerate(run[t:]))
    return found

print(firsts([("a", 0, 0.0), ("b", 1, 0.0), ("c", 0, 1.0)], 0.9))

def cost(w, gaps):
    return float(w @ gaps**2)

print(cost(np.array([0.2, 0.7, 1.0]), np.array([0.3, -0.4, 1.5])))

import collections, random

MODES = "best", "total"

def pooled(values, mode):
    if mode == "total":
        return sum(values)
    if mode == "best":
        return max(values)

pooled([0.5, 1.5, 2.5], "best")

class Queue:
    def __init__(self):
        self.buffer = collections.deque((i, i / 2) for i in range(50))

    def sample(self, batch_size):
        k = min(batch_size, len(self.buffer))
        return zip(*random.sample(self.buffer, k))

Queue().sample(4)
"""
NAMES = ("pooled", "Queue.sample", "Ring.put", "Lift.rise", "firsts", "cost")
pytestmark = pytest.mark.xdist_group("inputs")


@pytest.fixture(scope="module")
def solution(tmp_path_factory, _template):
    with compared(tmp_path_factory.mktemp("inputs"), _template, SOLVED, NAMES) as solution:
        yield solution


@pytest.mark.parametrize(
    ("name", "old", "new", "code"),
    [
        ("Ring.put", "len(self.rows) < self.capacity", "self.at == len(self.rows)", None),
        ("Ring.put", "1) % self.capacity", "1)", "exception"),
        ("Ring.put", "len(self.rows) < self.capacity", "True", "wrong-eviction"),
        ("Lift.rise", "min(self.floor + 1, self.floors)", "min(self.floor + 1, 3)", "wrong-value"),
        ("Lift.rise", "+ 1, self.floors)", "+ 1, len(range(self.floors)))", None),
        ("firsts", "step[0] not in found", "True", "wrong-visits"),
        ("firsts", "y**k", "y ** (k + 1)", "wrong-discount"),
        ("pooled", "sum(values)", "min(values)", "wrong-value"),
        ("pooled", "sum(values)", "np.sum(values)", None),
        ("Queue.sample", "random.sample(self.buffer, k)", "list(self.buffer)[:k]", "biased-sample"),
        ("Queue.sample", "random.sample(self.buffer, k)", "random.choices(self.buffer, k=k)", None),
        ("cost", "w @ gaps**2", "((np.sqrt(w) * gaps) ** 2).sum()", None),
    ],
)
def test_answers_are_judged_on_inputs_that_can_occur(solution, name, old, new, code):
    found = edited(solution, SOLVED, name, old, new)
    assert (found and found.code) == code


def test_entries_that_share_a_draw_are_told_from_independent_ones():
    def reply(rows):
        paths = [(0, RESULT, i) for i in range(8)]
        return Reply(paths, np.broadcast_to(rows, (64, 8)), list(range(64)), np.zeros(8))

    rng = np.random.default_rng(0)
    ours, apart, shared = (reply(rng.normal(size=(64, width))) for width in (8, 8, 1))
    assert not weigh(Sides([ours], apart)).convinces
    assert weigh(Sides([ours], shared)).is_lockstep


def test_a_distribution_is_made_again_from_what_it_was_given():
    class Categorical:
        __module__ = "torch.distributions.categorical"

        def __init__(self, probs=None, logits=None, validate_args=None):
            self.logits, self.probs = logits, "worked out later"

    assert _of_distribution(Categorical(logits="given")) == (None, "given", None)


def test_a_described_call_is_shown_for_a_folder():
    notebook = Notebook([Cell("code", "def f(x): ...", file="lab.py")])
    finding = with_snippet(Finding("wrong-value", "", call="# f(world)"), "f", ["f"], notebook)
    assert "# f(world)" in finding.call


def test_a_step_that_ends_in_a_new_way_is_kept():
    sampler = Sampler()
    for number, (reward, done) in enumerate([(-1, False), (-1, False), (-1, True), (5, True)] * 2):
        sampler.kept.append(glimpsed := Kept(None, number, 1))
        sampler.saw((0, reward, done), glimpsed)
    assert [kept.kind for kept in sampler.kept] == [0, 2, 3]


def test_a_sparse_table_leaves_out_what_is_zero():
    table = Layout(["s"], ["up", "down"], "pairs", sparse=True).table([[0.0, -1.0]])
    assert table == {("s", "down"): -1.0}

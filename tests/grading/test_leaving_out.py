"""Leaving statements out changes no mark, and slow ones run no more often than they must."""

import pytest

from authored import write
from graded import SEED, grade, grader, verdicts
from rlgrade.grading.grader import Grader
from rlgrade.grading.job import Job
from rlgrade.notebook.notebook import Notebook
from rlgrade.runtime.kernel.kernel import Kernel
from rlgrade.submission import Cell, Submission

SETTINGS = """
    title = "Habits"
    limits = { statement_seconds = 0.6, submission_seconds = 1.5 }
    [questions]
    scaled = { points = 1 }
    x = { points = 1 }
    Q = { points = 1 }
"""
MASTER = """
    # %%
    gamma = 2
    # %%
    def scaled(value):
        return gamma * value  # SOLUTION
    # %%
    x = [51]  # SOLUTION
    # %%
    # Demonstration
    for _ in "a": print("EXPERIMENT", x)
"""
CHECKS = """
    from rlgrade.checks import check_learned, question

    @question("scaled")
    def test_scaled(student):
        assert student.scaled(3) == 6
        assert [student.given(gamma=n).scaled(3) for n in range(4)] == [0, 3, 6, 9]

    @question("x")
    def test_x(student):
        assert list(student.value("x")) == [51]

    @question("Q")
    def test_table(student):
        check_learned(student, "Q")
"""
START = """import sys, time, random, gymnasium, numpy as np
gamma, env = 2, gymnasium.make("FrozenLake-v1")
def wait():
    end = time.process_time() + 0.06
    while time.process_time() < end: pass
def play(world, steps=150):
    world.reset()
    for _ in range(steps): world.step(world.action_space.sample())
    wait()
    return scaled(1)"""
RIGHT = "def scaled(value): return gamma * value"
WRONG = "def scaled(value): return gamma + value"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("habits") / "lab"
    return write(folder, assignment_toml=SETTINGS, master_py=MASTER, checks_py=CHECKS)


@pytest.fixture(scope="module")
def whole(lab):
    with Grader(Job(grader(lab).job.assignment, SEED, True, "preferred")) as made:
        yield lambda cells, ids: made.grade(Submission("s", [Cell("code", c) for c in cells]), ids)


@pytest.fixture
def runs(monkeypatch):
    """Lists each run of a statement that holds the word EXPERIMENT."""
    seen, load = [], Kernel.load

    def watched(self, program, *limits):
        seen.extend(s for s in program.steps if "EXPERIMENT" in s.source and s.taken_from is None)
        return load(self, program, *limits)

    monkeypatch.setattr(Kernel, "load", watched)
    return seen


EXPERIMENT = "result = play(env), 'EXPERIMENT'"
SIZED = "def scaled(value): return gamma {} value + env.action_space.n - 4"
HABITS = {
    "Colab test": ['IN_COLAB = "google.colab" in sys.modules', "{}", EXPERIMENT],
    "Colab test by the shell": ["if 'colab' in str(get_ipython()): gamma = 3", "{}", EXPERIMENT],
    "name in globals": ['if "gamma" not in globals(): gamma = 5', "{}", EXPERIMENT],
    "globals as a table": ["{}", "for k in 'ab': globals()[f'r_{{k}}'] = play(env), 'EXPERIMENT'"],
    "function by its name": ["{}", "for k in ['play']: globals()[k](env), 'EXPERIMENT'"],
    "exec": ["exec('unused = 1')", "{}", EXPERIMENT],
    "star import": ["from math import *", "gamma = 2", "{}", EXPERIMENT],
    "runner": [
        "def run(learner, *args, **options): return learner(*args, **options)",
        "{}",
        "run(play, env, steps=99), 'EXPERIMENT'",
    ],
    "own seed": ["np.random.seed(0); random.seed(0)", "{}", f"np.random.rand(); {EXPERIMENT}"],
    "loop variable used again": [
        "for s in range(2): play(env), 'EXPERIMENT'",
        "ROWS = []\nfor s in range(2): ROWS.append(s)",
        "{} + len(ROWS) - 2",
    ],
    "size of the world": ["{} + env.action_space.n - env.unwrapped.nrow", EXPERIMENT],
    "world as a default": ["def more(world=env): return world.action_space.n - 4", "{} + more()"],
    "log": ["LOG = []", "{} + bool(LOG.append(value))", EXPERIMENT],
    "shared generator": ["rng = np.random.default_rng(0)", "{} + int(rng.random())", EXPERIMENT],
}


@pytest.mark.parametrize("cells", HABITS.values(), ids=HABITS)
@pytest.mark.parametrize(("answer", "verdict"), [(RIGHT, "passed"), (WRONG, "wrong-value")])
def test_a_habit_pulls_in_no_experiment(lab, runs, cells, answer, verdict):
    result = grade(lab, [START, *(cell.format(answer) for cell in cells)], ["scaled"])
    assert (verdicts(result), runs, result.notes) == ({"scaled": verdict}, [], [])


RUN_ONCE = {
    "slow constant": ["ZERO = wait() or 0 * len('EXPERIMENT')", f"{RIGHT} + ZERO"],
    "slowly filled table": [
        "T = [1]\nfor _ in ['EXPERIMENT']: T[0] = wait() or 0",
        f"{RIGHT} + T[0]",
    ],
    "sampled table": [
        "T = [1]\nfor _ in ['EXPERIMENT']: T[0] = wait() or int(random.random())",
        f"{RIGHT} + T[0]",
    ],
    "name that an experiment leaves": [
        f"{RIGHT} + left",
        "for left in [0]: wait(), random.random(), 'EXPERIMENT'",
    ],
    "names that the text hides": [RIGHT, "for k in 'ab': globals()[k] = play(env), 'EXPERIMENT'"],
}


@pytest.mark.parametrize("cells", RUN_ONCE.values(), ids=RUN_ONCE)
def test_an_edit_repeats_nothing_that_it_cannot_change(lab, runs, cells):
    assert verdicts(grade(lab, [START, *cells], ["scaled"])) == {"scaled": "passed"}
    assert len(runs) == 1


@pytest.mark.parametrize(
    "table",
    [
        "T = [wait() or gamma]",
        "T = [0]\nfor _ in 'a': T[0] = wait() or gamma + int(random.random())",
        "class A:\n def __getitem__(self, i): return gamma\nT = wait() or A()",
        "def get(): return gamma\nT = [wait() or get()]",
    ],
)
def test_an_edit_reaches_what_is_derived_from_it(lab, table):
    cells = [START, table, "def scaled(value): return T[0] * value"]
    assert verdicts(grade(lab, cells, ["scaled"])) == {"scaled": "passed"}


ALIASES = [
    "np.array(x, copy=None)",
    "np.array(x, copy=False)",
    "x.astype(x.dtype, copy=False)",
    "np.require(x)",
    "np.real(x)",
    "np.einsum('i->i', x)",
    "np.frombuffer(x, int)",
    "np.lib.stride_tricks.as_strided(x)",
    "memoryview(x)",
    "x.flat",
    "x[:]",
    "dict(a=x)['a']",
    "max([x], key=len)",
    "next(iter({'a': x}.values()))",
    "globals()['x']",
    "sys.modules[__name__].x",
    "eval('xy'[0])",
    "(lambda *held: held[0])(x)",
    "random.choice([x])",
    "sum([[x]], [])[0]",
]


@pytest.mark.parametrize("alias", ALIASES)
@pytest.mark.parametrize(("first", "last", "verdict"), [(0, 51, "passed"), (51, 0, "wrong-value")])
def test_a_change_through_an_alias_counts(lab, alias, first, last, verdict):
    change = f"for _ in 'a': same[0] = {last} + int(random.random())"
    cells = [START, f"x = np.array([{first}])", f"same = {alias}", change]
    assert verdicts(grade(lab, cells, ["x"])) == {"x": verdict}


@pytest.mark.parametrize(
    "later",
    [
        "for k in ['scaled']: globals()[k] = lambda value: random.random()",
        "for k in ['scaled']: exec(k + ' = abs'); random.random()",
        "for _ in 'a':\n def scaled(value): return 0\n random.random()",
        "def swap():\n global scaled\n for _ in 'a': scaled = random.choice([abs])\nswap()",
        "for _ in 'a': setattr(sys.modules['__main__'], 'scaled', random.choice([abs]))",
    ],
)
def test_an_answer_that_is_replaced_earns_nothing(lab, later):
    assert verdicts(grade(lab, [START, RIGHT, later], ["scaled"])) == {"scaled": "wrong-value"}


@pytest.mark.parametrize(
    "cells",
    [
        ["np.random.seed(42)", "x = [np.random.randint(100)]"],
        ["from numpy.random import seed, randint", "seed(42)", "x = [randint(100)]"],
        ["def fix(n): np.random.seed(n)", "fix(42)", "x = [np.random.randint(100)]"],
        ["rng = np.random.RandomState(42)", "x = [rng.randint(100)]"],
        ["random.seed(42)", "x = [random.randint(0, 99) - 30]"],
        ["np.random.seed(42)", "np.random.randint(100)", "x = [np.random.randint(100) - 41]"],
        [
            "np.random.seed(42)",
            "for _ in 'ab': np.random.randint(100)",
            "x = [np.random.randint(100) + 37]",
        ],
        ["%pylab inline", "seed(42)", "x = array([randint(100)])"],
        ["%pylab inline --no-import-all", "x = np.array([51]); plt.plot(x)"],
        ["import jdc\nclass A: pass", "%%add_to A\ndef get(self):\n return [51]", "x = A().get()"],
        ["class A: n = 51\na = A()", "%%add_to a\ndef get(self):\n return [self.n]", "x = a.get()"],
        ["%%write_and_run -a answers.py\nx = [51]"],
        ["def kept(line, cell): exec(cell, globals())", "%%kept\nx = [51]"],
        ["x = [0]", "%timeit -n 1 -r 1 x.__setitem__(0, 51)"],
        ["%env N=51", "import os; x = [int(os.environ['N'])]"],
        ["import os.path as p", "x = [51 * p.isdir(p.dirname(p.abspath(__file__)))]"],
    ],
)
def test_a_notebook_gets_the_values_that_jupyter_gives(lab, whole, cells):
    for result in (grade(lab, [START, *cells], ["x"]), whole([START, *cells], ["x"])):
        assert (verdicts(result), result.notes) == ({"x": "passed"}, [])


def test_a_magic_that_may_skip_its_cell_replaces_no_answer():
    magic = "def unless(line, cell):\n    if line: return\n    exec(cell)"
    cells = [Cell("code", text) for text in (magic, "%%unless 1\nx = 0")]
    assert not Notebook(cells).binders("x")


def test_a_cell_magic_that_cannot_run_is_named(lab):
    (note,) = grade(lab, ["%%cython\nx = [51]"], ["x"]).notes
    assert "%%cython" in note


def test_losses_are_confirmed_in_one_run(lab, runs):
    cells = [
        START,
        "x = [0]",
        f"{WRONG} + x[0]",
        "for _ in 'a': x[0] = 0 * play(env); 'EXPERIMENT'",
    ]
    found = verdicts(grade(lab, cells, ["scaled"]))
    assert (found, len(runs)) == ({"scaled": "wrong-value"}, 1)


@pytest.mark.parametrize(("edit", "times"), [("", 0), (", 1", 1)])
def test_an_untouched_demonstration_is_not_run_to_confirm_a_loss(lab, runs, edit, times):
    cells = ["x = [0]", f'for _ in "a": print("EXPERIMENT", x{edit})']
    assert (verdicts(grade(lab, cells, ["x"])), len(runs)) == ({"x": "wrong-value"}, times)


def test_running_everything_uses_up_no_questions_time(whole):
    cells = [*(f"while {n}: pass" for n in range(1, 4)), "gamma = 2", RIGHT, "x = [51]"]
    assert verdicts(whole(cells, ["scaled", "x"])) == {"scaled": "passed", "x": "passed"}


def test_the_result_says_which_name_needed_a_slow_statement(lab, monkeypatch):
    monkeypatch.setattr("rlgrade.grading.remarks.SLOW", 0.05)
    (question,) = grade(lab, [START, "ZERO = wait() or 0", f"{RIGHT} + ZERO"], ["scaled"]).questions
    assert question.notes == [
        "The slow statement in cell 2, line 1, was run: `scaled` needs its `ZERO`."
    ]


LOOP = "for _ in range(200): "
LEARNED = {
    "rows kept from step to step": """
def episode():
    s, pending = env.reset()[0], None
    for _ in range(20):
        if pending:
            row, a, r = pending
            row[a] += 0.1 * (r + 1)
        t, r, *_ = env.step(a := random.randrange(4))
        pending, s = (Q[s], a, r), t
for _ in range(10): episode()""",
    "own world, global draws": f"{LOOP}Q[np.random.randint(16), 0] += 1",
    "own world, generator": f"g = np.random.default_rng()\n{LOOP}Q[g.integers(16), 0] += 1",
    "own world, old generator": f"g = np.random.RandomState(1)\n{LOOP}Q[g.randint(16), 0] += 1",
    "own world, standard library": f"from random import random as u\n{LOOP}Q[0, 0] += u()",
    "draws made beforehand": "for u in np.random.default_rng().random(999): Q[0, 0] += u",
    "own world without chance": f"def step(s): return s + 1\n{LOOP}Q[0, 0] = step(Q[0, 0])",
    "helper file": "import helper; helper.train(Q)",
}
NOT_LEARNED = {
    "typed": "Q[:] = 1",
    "typed, with noise": "for i in np.ndindex(16, 4): Q[i] = np.argmax([1, np.random.rand()]) + 1",
    "training that never runs": "Q[:] = 1\nfor _ in []: Q[np.random.randint(4)] += env.step(0)[1]",
    "planned after others played": "play(env)\nQ[:] = len(env.unwrapped.P)",
}


@pytest.mark.parametrize("name", [*LEARNED, *NOT_LEARNED])
def test_learning_is_told_by_what_happened(lab, name):
    files = {"helper.py": f"import random\ndef train(Q):\n {LOOP}Q[0] += random.random()".encode()}
    cells = [START, RIGHT, "Q = np.zeros((16, 4))", (LEARNED | NOT_LEARNED)[name]]
    expected = "passed" if name in LEARNED else "not-learned"
    assert verdicts(grade(lab, cells, ["Q"], files)) == {"Q": expected}

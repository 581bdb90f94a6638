"""A finding's snippet shows the fault, and costs the student nothing."""

import ast
import random
from functools import partial

import numpy as np
import pytest

from graded import grade
from pasting import ipython, is_readable, tried
from rlgrade.grading.assignment.bank import Bank
from rlgrade.grading.assignment.settings import bundled, find
from rlgrade.grading.snippets.inlining import copied
from rlgrade.grading.snippets.packing import with_snippet
from rlgrade.notebook.notebook import Notebook
from rlgrade.results import Finding
from rlgrade.selfcheck import repeating
from rlgrade.submission import Cell

PURE = "import numpy as np\ndef f(row, rate):\n    return np.max(row) * rate"
OWN_TRAIN = """\
import numpy as np
rng, calls = np.random.default_rng(1), []
def train(x):
    calls.append(rng.random() + np.random.rand())
    return x + 1
def f(x):
    return train(x)
"""


def snippet(call, code=PURE, kind="wrong-value"):
    return with_snippet(Finding(kind, "", call=call), "q", ["f"], Notebook([Cell("code", code)]))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ipython() as run:
        yield run


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("frozen-lake", "target-masks-both-flags"),  # a plain call
        ("frozen-lake", "target-sorts-the-row"),  # a changed argument
        ("frozen-lake", "first-index-ties"),  # many draws
        ("frozen-lake", "rate_stops_at_100_steps"),  # a driver that is imported
        ("off-policy", "sarsa-no-mask"),  # a learner in an `env`
        ("network-lab", "types-the-detection-rate"),  # edited names
        ("network-lab", "average_misspells_a_name"),  # an exception
        ("network-lab", "bootstraps-past-the-end"),  # a learner with a `step`
        ("off-policy", "double-tosses-the-coin-itself"),  # a fault on some calls only
        ("off-policy", "log-no-mask"),  # a driver that is written out
    ],
)
def test_each_kind_shows_the_fault_and_leaves_the_notebook_and_the_mark_alone(name, answer):
    assignment = find(name)
    outcomes = tried(assignment, Bank(assignment), answer, partial(grade, name))
    assert outcomes and "runs the self-check" not in outcomes


def wrong_answers():
    for assignment in bundled():
        bank = Bank(assignment)
        for label, answer in bank.answers.items():
            is_function = any(map(bank.master.definitions, assignment.names(answer.question)))
            if answer.expect:
                kind, name = "function" if is_function else "variable", assignment.name
                yield pytest.param(
                    bank, label, id=f"{kind}-{name}-{label}", marks=pytest.mark.xdist_group(name)
                )


@pytest.mark.long
@pytest.mark.parametrize(("bank", "answer"), list(wrong_answers()))
def test_every_bank_answers_snippet_does_so(bank, answer):
    assert all(tried(bank.assignment, bank, answer, partial(grade, bank.assignment.name)))


def test_a_pure_function_gets_a_plain_call_with_its_own_parameter_names():
    assert snippet("nb.f(np.array([1, 2]), 0.5)").call == "f(row=np.array([1, 2]), rate=0.5)"


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        (PURE, "timeout"),
        (PURE.replace("* rate", "* np.random.rand()"), "wrong-value"),
        (PURE.replace("rate)", "rate, kept=[])"), "wrong-value"),
        ("seen = []\n" + PURE.replace("* rate", "* len(seen)"), "wrong-value"),
        (PURE.replace(" as np", "").replace("np.", "numpy."), "wrong-value"),
    ],
)
def test_any_other_call_is_text_that_grading_never_sees(code, kind):
    call = snippet("nb.f(np.array([1, 2]), 0.5)", code, kind).call
    left = Notebook([Cell("code", call)]).statements
    assert "f(row=" in call and [statement.source for statement in left] == ["import rlgrade"]


def test_a_long_call_gives_way_to_the_self_check():
    found = snippet(f"nb.f({list(range(900))}, 0.5)")
    assert found.call == 'import rlgrade\nrlgrade.check("q")' and "899]" in found.long_call


def test_a_call_that_can_only_be_described_stays_a_comment():
    call = snippet(f"# `agent` is any Agent, with:\n# agent.Q[0] = {[0.5] * 30}").call
    assert is_readable(call) and call.startswith("# `agent` is any Agent")
    assert len(Notebook([Cell("code", call)]).statements) == 2


def test_an_adapter_with_the_name_of_a_students_function_replaces_nothing(run):
    adapter = "def train(nb, x):\n    return nb.f(x) + nb.train(x)\n"
    call = snippet(adapter + "[train(nb, x) for x in (1, 2)]", OWN_TRAIN).call
    run(OWN_TRAIN)
    names = run.shell.user_ns

    def state():
        chance = random.getstate(), np.random.get_state()[2], names["rng"].bit_generator.state
        return names["train"], list(names["calls"]), chance

    before = state()
    assert is_readable(call) and run(call) == ("[4, 6]", "", "")
    assert state() == before and "nb" not in names


def test_an_endless_loop_is_stopped_and_shown(run, monkeypatch):
    monkeypatch.setattr(repeating, "SECONDS", 0.1)
    run("def f(x):\n    while True: print(x)")
    seen = run(snippet("nb.f(1)", kind="timeout").call)
    assert "had not finished" in seen.printed and "> while True: print(x)" in seen.printed
    assert len(seen.printed) < 6000


def test_a_slow_import_is_not_stopped_half_way(run, monkeypatch, tmp_path):
    monkeypatch.setattr(repeating, "SECONDS", 0.2)
    (tmp_path / "slow_to_load.py").write_text("import time\ntime.sleep(0.5)\nVALUE = 7")
    run("def f(x):\n    import slow_to_load\n    return slow_to_load.VALUE")
    assert run(snippet("nb.f(1)", kind="timeout").call) == ("7", "", "")


def test_without_the_source_it_still_runs_and_sets_no_name():
    names = {}
    exec(PURE, names)
    exec("import rlgrade\nseen = rlgrade.repeat('x = f([1, 2], 3)\\nx')", names)
    assert names["seen"] == 6 and "x" not in names


def test_a_tree_is_copied_without_what_a_traceback_has_hung_on_it():
    tree = ast.parse("rate * 2")
    tree.body[0].parent = tree
    assert ast.dump(copied(tree)) == ast.dump(tree)

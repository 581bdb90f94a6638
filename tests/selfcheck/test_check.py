import json
from contextlib import closing

import pytest

from graded import grade
from helper_imports import HELPER_IMPORTS
from kits import self_checked
from rlgrade.cli import main
from rlgrade.commands import check as command
from rlgrade.errors import UsageError
from rlgrade.notebook.writing import to_ipynb
from rlgrade.selfcheck.checker import Checker
from rlgrade.selfcheck.neighbours import Neighbours
from rlgrade.selfcheck.recognition import recognise
from rlgrade.selfcheck.work import saved_work
from rlgrade.submission import Cell

RIGHT = "def scale(x):\n    return 2 * x"
WRONG = "def scale(x):\n    return 3 * x"


def save(path, *sources, counts=(), metadata=None):
    document = json.loads(to_ipynb([Cell("code", source) for source in sources], metadata))
    for cell, count in zip(document["cells"], counts, strict=False):
        cell["execution_count"] = count
    path.write_text(json.dumps(document), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def checker(shared_toy):
    with closing(Checker(shared_toy)) as checker:
        yield checker


@pytest.fixture
def check(checker, tmp_path, capsys, monkeypatch):
    """Run the command on these cells, with the module's warm checker."""
    monkeypatch.setattr(command, "Checker", lambda assignment: checker)
    monkeypatch.setattr(checker, "close", lambda: None)

    def run(*sources, options=(), counts=()):
        path = save(tmp_path / "mine.ipynb", *sources, counts=counts)
        code = main(["check", str(path), "--assignment", str(checker.assignment.folder), *options])
        return code, "".join(capsys.readouterr())

    return run


def test_a_pass_says_what_was_not_checked(check):
    code, text = check(RIGHT, "guess = ...")
    assert code == 0
    for part in ("toy: 2 / 2", "covers 2 of the assignment's 6 points", "1 hidden check of scale"):
        assert part in text
    for part in ("are hidden: guess", "marks them: why", "No answer was found for: guess, why"):
        assert part in text


def test_a_syntax_error_is_not_blamed_on_the_order_of_cells(check):
    _, text = check("def scale(x:\n    return 2 * x", "scale(1)", RIGHT)
    assert "out of order" not in text and "not valid Python" in text


def test_a_key_cannot_be_found_by_trying(check):
    right, wrong = (check(f"guess = {n}", options=["--questions", "guess"]) for n in (4711, 1))
    assert right == wrong
    assert "covers 0 of" in right[1] and "0 / 0" not in right[1]


def test_a_failure_exits_with_1_and_writes_the_page(check, tmp_path):
    code, text = check(WRONG, options=["--html", str(tmp_path / "new/page.html")])
    assert (code, "Failed: scale" in text) == (1, True)
    assert "return 3 * x" in (tmp_path / "new/page.html").read_text(encoding="utf-8")


def test_wrong_calls_exit_with_2(check, tmp_path):
    assert check(RIGHT, options=["--questions", "nope"])[0] == 2
    assert check(RIGHT, options=["--html", str(tmp_path / "mine.ipynb")])[0] == 2
    (tmp_path / "cut.ipynb").write_text('{"cells": [', encoding="utf-8")
    for name in ("absent.ipynb", "cut.ipynb", "."):
        assert main(["check", str(tmp_path / name)]) == 2


def test_the_reference_is_as_out_of_reach_as_in_grading(check):
    code, text = check("def scale(x):\n    import rlreference.td\n    return 2 * x")
    assert (code, "reference code is not available" in text) == (1, True)


@pytest.mark.parametrize(
    "source",
    [
        "from rlreference.schedules import linear_schedule",
        "linear_schedule = __import__('rlreference.schedules').schedules.linear_schedule",
        "from rlassignments.frozen_lake.master import linear_schedule",
        "from master import linear_schedule",
        "from checks import *",
    ],
)
def test_importing_an_answer_earns_nothing(source):
    assert grade("frozen-lake", [source], ["linear_schedule"]).score == 0


def test_checks_without_a_recording_have_a_fresh_seed_each_time(checker):
    assert len({self_checked(checker, [Cell("code", RIGHT)], ["scale"]).seed for _ in "ab"}) == 2


def test_helpers_are_used_and_must_be_handed_in(check, tmp_path):
    (tmp_path / "tools.py").write_text("from given import GIVEN\nTWO = 2 * GIVEN", encoding="utf-8")
    code, text = check("from tools import TWO", "def scale(x):\n    return TWO * x")
    assert (code, "with the notebook: tools.py." in text) == (0, True)


@pytest.mark.parametrize(("file", "importing"), HELPER_IMPORTS)
def test_a_helper_is_found_however_it_is_imported(tmp_path, file, importing):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).touch()
    (tmp_path / file).with_name("unused.py").touch()
    assert Neighbours(tmp_path, importing).named == [file]


def test_only_files_that_the_code_hints_at_are_read(tmp_path):
    used = ["data/run1.npy", "pack/__init__.py", "pack/deep.py", "table.csv"]
    for name in [*used, "taxes.csv", "other.ipynb", "photos/run2.npy", "unused.py"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("open('table.csv')" if "deep" in name else "", "utf-8")
    assert sorted(Neighbours(tmp_path, "import pack.deep\nf'data/run{n}.npy'").files) == used


@pytest.mark.parametrize(
    ("sources", "counts", "code", "warning"),
    [
        (["def scale(x, k=TWO):\n    return k * x", "TWO = 2"], [2, 1], 1, "Cell 1 needs `TWO`"),
        ([RIGHT, WRONG], [2, 1], 1, "does better: scale"),
        ([RIGHT, "print(late)", "late = 1"], [], 0, "Cell 2 needs `late`"),
        (["def scale(x):\n    return TWO * x", "TWO = 2"], [2, 1], 0, None),
        ([WRONG, "unrelated = 1"], [2, 1], 1, None),
    ],
)
def test_it_warns_when_only_the_order_of_running_helps(check, sources, counts, code, warning):
    exit, text = check(*sources, counts=counts)
    assert (exit, "out of order" in text) == (code, bool(warning))
    assert (warning or "") in text


def test_watching_checks_each_save_and_outlives_a_broken_one(check, tmp_path, monkeypatch):
    path, pauses = tmp_path / "mine.ipynb", iter(range(100))

    class Clock:
        strftime = staticmethod(str)

        def sleep(seconds):
            match next(pauses):
                case 1:
                    path.write_text("{", encoding="utf-8")
                case 4:
                    save(path, RIGHT)
                case 9:
                    raise KeyboardInterrupt

    monkeypatch.setattr(command, "time", Clock)
    code, text = check(WRONG, options=["--watch"])
    assert (code, text.count("Failed: scale"), text.count("Passed: scale")) == (0, 1, 1)
    assert text.count("is cut off") == 1


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("def q_learning(seed, Q, visits, env, num_episodes):\n    pass", "frozen-lake"),
        ("def q_learning(seed, episodes=3000, tie='random'):\n    broken(", "network-lab"),
        ("def value_iteration(P, gamma): ...", "frozen-lake"),
        ("def epsilon_greedy(q, epsilon, rng): ...\ndef ucb(wins, count, t, rng): ...", "bandits"),
        ('rlgrade.install("network-lab")\ndef td_target(): ...', "network-lab"),
    ],
)
def test_a_notebook_without_metadata_is_recognised(source, name):
    assert recognise([Cell("code", source)]).name == name


def test_metadata_decides_but_cannot_name_a_folder(tmp_path, shared_toy):
    def assignment(stated):
        path = save(tmp_path / "a.ipynb", "x = 1", metadata={"rlgrade": {"assignment": stated}})
        return saved_work(path, None, None)[0].name

    assert assignment("network-lab") == "network-lab"
    for stated, problem in [(str(shared_toy.folder), "not installed"), (7, "no graded name")]:
        with pytest.raises(UsageError, match=problem):
            assignment(stated)

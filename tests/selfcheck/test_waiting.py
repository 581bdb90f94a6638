"""What a student sees while the self-check works, and when their code never ends."""

import json

import pytest

from authored import write
from pasting import ipython
from rlgrade import progress
from rlgrade.grading.assignment.settings import load
from rlgrade.runtime.kernel import kernel
from rlgrade.selfcheck import checker, history
from rlgrade.selfcheck.work import Work, saved_work
from rlgrade.submission import Cell, Submission

SETTINGS = """\
title = "Waiting"
limits = { call_seconds = 0.2 }
[questions]
first = { points = 1 }
second = { points = 1 }
table = { points = 1 }
"""
CHECKS = """\
from rlgrade.checks import question

@question("first")
def test_first(student):
    assert student.first() == 1

@question("second")
def test_second(student):
    assert student.second() == 2

@question("table")
def test_table(student):
    assert student.value("table") == 3
"""
FIRST, SECOND = "def first(): return 1", "def second(): return 2"
ENDLESS = "def first():\n    while True: pass"


@pytest.fixture
def check(tmp_path, warm_kernels, monkeypatch):
    monkeypatch.setattr(checker, "PATIENCE", 1.0)
    assignment = load(write(tmp_path, assignment_toml=SETTINGS, checks_py=CHECKS))

    def run(*sources):
        cells, said = [Cell("code", source) for source in sources], []
        work = Work(Submission("ada", cells), list(assignment.questions), [])
        with progress.heard_by(said.append):
            return checker.Checker(assignment).check(work), said

    return run


def test_what_would_wait_for_an_endless_loop_is_left_for_later(check):
    result, _ = check(ENDLESS, SECOND, "table = first() + 2")
    assert [(q.id, q.status) for q in result.questions] == [
        ("first", "failed"),
        ("second", "passed"),
    ]
    assert result.notes[0].endswith("Not checked yet: table.")


def test_a_cell_that_was_interrupted_is_not_waited_for(tmp_path, warm_kernels):
    folder = write(tmp_path, assignment_toml=SETTINGS, checks_py=CHECKS)
    stopped = [{"output_type": "error", "ename": "KeyboardInterrupt"}]
    sources = {FIRST: [], "table = 0\nwhile table != 3:\n    table += 2": stopped}
    cells = [{"cell_type": "code", "source": s, "outputs": o} for s, o in sources.items()]
    (path := tmp_path / "ada.ipynb").write_text(json.dumps({"cells": cells}), encoding="utf-8")
    assignment, work = saved_work(path, str(folder), "first,table")
    result = checker.Checker(assignment).check(work)
    assert [q.status for q in result.questions] == ["passed", "failed"]
    assert "cell 2, line 2, did not finish within its" in result.questions[1].findings[0].message
    assert result.notes[0].startswith("You interrupted cell 2, so a statement there got 0.2 ")


def test_a_live_cell_counts_as_interrupted_until_it_runs_to_its_end():
    stoppable = "if stop: raise KeyboardInterrupt"
    with ipython():
        history.record(shell := history.running_shell())
        for stop in (True, False):
            for source in (f"stop = {stop}", stoppable):
                shell.run_cell(source, store_history=True)
            cells = history._from_history(shell).cells
            assert [cell.source for cell in cells if cell.interrupted] == [stoppable] * stop


def test_progress_names_each_question_and_a_slow_statement(check, monkeypatch):
    monkeypatch.setattr(kernel, "NOTICED", 0)
    result, said = check(FIRST, SECOND, "import threading\ntable = threading.Event().wait(0.2) + 3")
    assert result.score == 3
    assert [line for line in said if line.startswith("Checking")] == [
        f"Checking {id}" for id in ("first", "second", "table")
    ]
    assert any(line.startswith("Still running cell 3, line 2") for line in said)


def test_a_log_gets_a_line_now_and_then(monkeypatch, capsys):
    seconds = iter([0, 1, 6, 6, 7])
    monkeypatch.setattr(progress, "monotonic", lambda: next(seconds))
    assert list(progress.counted("abc", "Grading", 3, quiet=5)) == ["a", "b", "c"]
    assert capsys.readouterr().err == "Grading: 2 of 3\n"

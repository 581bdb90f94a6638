"""Grading again: after a change, after a kill, and on a busy machine."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from rlgrade.cli import main
from rlgrade.grading import workers
from small_assignment import CLAMP, DOUBLE, RIGHT, notebook, write_assignment

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="confinement needs Linux")
CLASS = {"ada": RIGHT, "bo": ["def double(x): return x * x", *RIGHT[1:]], "cy": [DOUBLE]}


class Course:
    def __init__(self, root, students=CLASS):
        self.assignment = write_assignment(root / "small")
        self.folder, self.out = root / "class", root / "out"
        self.folder.mkdir()
        for name, cells in students.items():
            self.submit(name, cells)

    def submit(self, name, cells):
        (self.folder / f"{name}.ipynb").write_text(notebook(cells))

    def edit(self, file, old, new):
        path = self.assignment / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def arguments(self, *options):
        return ["grade", str(self.assignment), str(self.folder), "--out", str(self.out), *options]

    def command(self, *options):
        return [sys.executable, "-m", "rlgrade", *self.arguments(*options)]

    def results(self):
        return {p.stem: json.loads(p.read_text()) for p in self.out.glob("results/*.json")}

    def count(self):
        return len(list(self.out.glob("results/*.json")))

    def scores(self):
        return {name: result["score"] for name, result in self.results().items()}


@pytest.fixture
def graded(tmp_path, monkeypatch, capsys, warm_kernels):
    """A graded class, whose `again()` returns the questions that were run, and the output."""
    course, ran, perform = Course(tmp_path), {}, workers.perform

    def spy(grader, task):
        ran[task.work.student] = task.ids
        return perform(grader, task)

    def again(*options, code=0):
        ran.clear()
        assert main(course.arguments("--jobs", "1", *options)) == code
        return dict(ran), capsys.readouterr().out

    monkeypatch.setattr(workers, "perform", spy)
    course.again = again
    again()
    assert course.scores() == {"ada": 3, "bo": 2, "cy": 1}
    return course


def test_only_what_a_change_affects_is_run(graded):
    first = graded.results()
    assert len({result["seed"] for result in first.values()}) == 1
    assert graded.again()[0] == {}
    assert graded.results() == first

    graded.edit("assignment.toml", "double = { points = 1 }", "double = { points = 5 }")
    ran, output = graded.again()
    assert (ran, graded.scores()) == ({}, {"ada": 7, "bo": 2, "cy": 5})
    assert "ada: 3 -> 7 (the points of double changed)" in output

    graded.submit("bo", RIGHT)
    ran, output = graded.again()
    assert list(ran) == ["bo"]
    assert "bo: 2 -> 7 (resubmitted)" in output

    graded.edit("checks.py", "[3, 10]", "[3, 11]")
    ran, output = graded.again()
    assert ran == {"ada": ["clamp"], "bo": ["clamp"]}
    assert "ada: 7 -> 6 (the checks of clamp changed)" in output

    graded.edit(
        "assignment.toml", "[questions]", "[questions]\nwhy = { points = 1, written = true }"
    )
    assert graded.again()[0] == {name: ["why"] for name in CLASS}


def test_a_changed_rule_runs_only_its_own_question(graded):
    rule = """
from rlgrade.checks.criteria import Criterion, Rule

class Gives(Rule):
    def __init__(self, call, value):
        self.call, self.value = call, value

    def criteria(self):
        def check(student):
            assert student.clamp(self.call) == self.value
        return {"value": Criterion("It clamps.", 1, check)}

test_rule = Gives(30, 10).checks("clamp")
"""
    (graded.assignment / "checks_rule.py").write_text(rule)
    graded.again()
    graded.edit("checks_rule.py", "(30, 10)", "(30, 11)")
    assert graded.again()[0]["ada"] == ["clamp"]
    assert graded.scores() == {"ada": 2.5, "bo": 1.5, "cy": 1}


def test_a_changed_helper_file_or_seed_leaves_no_stale_mark(graded):
    (graded.assignment / "keys.py").write_text("EIGHT = 8")
    graded.edit("checks.py", "== 8", "== keys.EIGHT")
    graded.edit("checks.py", "from rlgrade", "import keys\nfrom rlgrade")
    graded.again()
    graded.edit("keys.py", "8", "16")
    graded.again()
    assert graded.scores() == {"ada": 2, "bo": 3, "cy": 0}
    assert set(graded.again("--seed", "5")[0]) == set(CLASS)


def test_helpers_are_read_afresh_whatever_was_imported_under_their_name(graded):
    folder = graded.assignment
    unchanged = folder.stat()

    def regraded():
        # A coarse clock: Python trusts its list of a folder's files while this time is the same.
        os.utime(folder, ns=(unchanged.st_atime_ns, unchanged.st_mtime_ns))
        graded.again()
        return graded.scores()["bo"]

    (folder / "answers" / "small").mkdir(parents=True)
    (folder / "answers" / "small" / "double.py").write_text("WANTED = 16")
    graded.edit("checks.py", "== 8", "== WANTED")
    graded.edit("checks.py", "from rlgrade", "from answers.small.double import *\nfrom rlgrade")
    assert regraded() == 3

    shutil.rmtree(folder / "answers")
    (folder / "answers.py").write_text("WANTED = 8")
    graded.edit("checks.py", "answers.small.double", "answers")
    assert regraded() == 2


def test_a_broken_check_is_no_zero_and_is_tried_again(graded):
    graded.edit("checks.py", "student.double(4) == 8", "student.double(4).real.nothing")
    graded.again(code=1)
    assert {(r["status"], r["score"]) for r in graded.results().values()} == {
        ("grader-error", None)
    }
    graded.edit("checks.py", ".real.nothing", " == 8")
    graded.again()
    assert graded.scores() == {"ada": 3, "bo": 2, "cy": 1}


def test_chosen_questions_set_the_maximum(graded):
    graded.again("--questions", "clamp, double")
    assert {name: (r["score"], r["max_score"]) for name, r in graded.results().items()} == {
        "ada": (2, 2),
        "bo": (1, 2),
        "cy": (1, 2),
    }
    graded.again("--questions", "triple", code=2)


@pytest.mark.long
def test_a_run_killed_at_random_moments_ends_with_the_same_marks(tmp_path, warm_kernels):
    students = {f"{name}{n}": cells for n in range(12) for name, cells in CLASS.items()}
    course, rng = Course(tmp_path, students), random.Random(0)
    course.folder = shutil.make_archive(course.folder, "zip", course.folder)
    victims = [
        lambda run: run.kill(),
        lambda run: os.killpg(run.pid, signal.SIGINT),
        lambda run: [process.kill() for process in run.children(recursive=True)],
        lambda run: rng.choice(run.children(recursive=True)).kill(),
    ]
    for kill in victims:
        done = course.count()
        run = psutil.Popen(
            course.command("--jobs", "2"), start_new_session=True, stdout=subprocess.DEVNULL
        )
        while run.poll() is None and course.count() <= done:
            time.sleep(0.01)
        time.sleep(rng.random() / 10)
        finished, family = course.results(), []
        with suppress(psutil.Error, ProcessLookupError, IndexError):
            family = run.children(recursive=True)
            kill(run)
        run.wait()
        _, alive = psutil.wait_procs(family, timeout=30)
        assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
        assert finished.items() <= course.results().items()
    assert main(course.arguments("--jobs", "1")) == 0
    assert course.scores() == {name: {"a": 3, "b": 2, "c": 1}[name[0]] for name in students}


@pytest.mark.long
def test_a_busy_machine_changes_no_mark(tmp_path):
    """The answer uses half of its CPU limit, but has to share one core with four spinners."""
    slow = """import time
def double(x):
    end = time.thread_time() + 0.25
    while time.thread_time() < end: pass
    return 2 * x"""
    course = Course(tmp_path, {"ada": [slow, CLAMP, "total = clamp(double(9) + double(9))"]})
    core = [min(os.sched_getaffinity(0))]
    run = psutil.Popen(course.command(), stdout=subprocess.DEVNULL)
    spinners = []
    try:
        while run.poll() is None:
            with suppress(psutil.Error):
                for kernel in (k for template in run.children() for k in template.children()):
                    kernel.cpu_affinity(core)
                    spin = "import time\nend = time.time() + 20\nwhile time.time() < end: pass"
                    spinners = spinners or [
                        psutil.Popen([sys.executable, "-S", "-c", spin]) for _ in range(4)
                    ]
                    for spinner in spinners:
                        spinner.cpu_affinity(core)
            time.sleep(0.01)
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
    assert spinners
    assert course.scores() == {"ada": 3}

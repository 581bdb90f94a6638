import asyncio
import importlib
import json
import os
import random
import runpy
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import pytest

from helper_imports import HELPER_IMPORTS
from pasting import ipython
from rlgrade.selfcheck import installation, live

RIGHT = "def scale(x):\n    return 2 * x"
WRONG = "def scale(x):\n    return 3 * x"
WORLD = """\
import numpy as np
EDGES = [(0, 1)]
gamma = 0.5
DEGREE = len(EDGES)
def step(s):
    return s + 1
class Agent:
    def value(self):
        return gamma
def total(discount=gamma):
    return DEGREE, discount, step(0), Agent().value()
np.random.seed(0)
"""
PASTE = """\
import rlgrade
def leap(nb, s):
    return s + 10 * nb.gamma
nb = rlgrade.edited("total", EDGES=[(0, 1), (1, 2)], gamma=0.25, step=lambda s: leap(nb, s))
seen = nb.total(), total()
"""
EDITED, ORIGINAL = (2, 0.25, 2.5, 0.25), (1, 0.5, 1, 0.5)


@pytest.fixture(scope="module", autouse=True)
def one_worker():
    yield
    live.close()


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    with ipython() as run:
        yield run
    for name in [name for name in sys.modules if name.partition(".")[0] in ("world", "lab")]:
        del sys.modules[name]
    importlib.invalidate_caches()


@pytest.fixture
def check(run, shared_toy):
    def check(**metadata):
        call = f"rlgrade.check('scale', assignment={str(shared_toy.folder)!r})"
        seen = run(call, cellId="check", **metadata)
        assert not seen.error
        return seen.printed

    run("import rlgrade")
    assert "Not found: scale" in check()
    return check


def test_the_code_as_last_run_counts(run, check):
    run(WRONG)
    assert "Your code (cell [3], line 2)" in check()
    worker = live._worker
    run("def scale(x:")
    run(RIGHT)
    text = check()
    assert "Passed: scale" in text
    assert "times" not in text and "valid Python" not in text
    run(WRONG)
    assert "Failed: scale" in check()
    assert live._worker is worker


def test_it_leaves_everything_alone_and_works_inside_an_event_loop(run, check):
    run("calls = []\ndef scale(x):\n    calls.append(x)\n    return 2 * x")

    def state():
        names = {n for n in run.shell.user_ns if not n.startswith("_i")}
        return names, random.getstate(), np.random.get_state()[1].tolist(), dict(os.environ)

    async def inside():
        return await asyncio.sleep(0, check())

    before = state()
    assert "Passed: scale" in asyncio.run(inside())
    assert (state(), run.shell.user_ns["calls"]) == (before, [])


def test_a_deleted_cell_no_longer_counts(run, check):
    run("TWO = 2", cellId="a")
    run("def scale(x):\n    return TWO * x", cellId="b")
    text = check(deletedCells=["a"])
    assert "Failed: scale" in text and "does better: scale" in text


@pytest.mark.parametrize("ids", [("a", "b"), (None, None)])
def test_a_cell_that_worked_only_the_second_time_is_pointed_out(run, check, ids):
    user = "def scale(x, k=TWO):\n    return k * x"
    for source, id in [(user, ids[0]), ("TWO = 2", ids[1]), (user, ids[0])]:
        run(source, cellId=id)
    text = check()
    assert "Passed: scale" in text and "needs `TWO` from cell [4]" in text


def test_the_saved_notebook_gives_the_order(run, check, tmp_path, monkeypatch):
    saved = {"top": "import rlgrade", "a": RIGHT, "b": WRONG}
    cells = [{"cell_type": "code", "id": id, "source": source} for id, source in saved.items()]
    (tmp_path / "a.ipynb").write_text(json.dumps({"cells": cells}), encoding="utf-8")
    monkeypatch.setenv("JPY_SESSION_NAME", "course/a.ipynb")
    run(WRONG, cellId="b")
    run(RIGHT, cellId="a")
    text = check()
    assert "Failed: scale" in text and "out of order" in text


def test_a_wrong_call_gets_a_message_and_no_traceback(run):
    seen = run("import rlgrade\nrlgrade.check('nope', assignment='network-lab')")
    assert (seen.error, "has no question 'nope'" in seen.printed) == ("", True)


def test_edited_reruns_only_what_is_needed_and_changes_nothing(run):
    run(WORLD)
    run("import sys\nsys.stdout.flush()\nopen('log', 'a').close(); demo = total()")
    os.remove("log")
    run("draw = np.random.random()")
    state = np.random.get_state()[2]
    for _ in range(2):
        assert run(PASTE) == ("", "", "")
        assert run.shell.user_ns["seen"] == (EDITED, ORIGINAL)
    assert (np.random.get_state()[2], os.listdir()) == (state, [])


@pytest.mark.parametrize(("file", "importing"), HELPER_IMPORTS)
def test_edited_reaches_into_a_helper_file(run, tmp_path, file, importing):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(WORLD, encoding="utf-8")
    run(f"{importing}\nglobals().update({{n: v for n, v in vars(world).items() if n[0] != '_'}})")
    assert run(PASTE).error == ""
    assert run.shell.user_ns["seen"] == (EDITED, ORIGINAL)
    assert run(f"{importing}\nworld.gamma").value == "0.5"


def test_edited_works_at_the_end_of_a_script(tmp_path):
    (tmp_path / "a.py").write_text(f"{WORLD}globals()\n{PASTE}{PASTE}", encoding="utf-8")
    assert runpy.run_path(str(tmp_path / "a.py"))["seen"] == (EDITED, ORIGINAL)


def test_edited_without_source_does_what_it_can_and_says_so():
    namespace = {}
    with pytest.warns(UserWarning, match="source is not available"):
        exec(WORLD + PASTE, namespace)
    assert namespace["seen"] == ((1, *EDITED[1:]), ORIGINAL)


def test_a_kit_is_installed_when_it_is_new_or_overwritten(tmp_path, monkeypatch):
    site, calls = tmp_path / "site", []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(installation, "BUNDLED", site / "rlassignments")

    def pip(command, **options):
        calls.append(command[5:-1])
        with ZipFile(command[-1]) as wheel:
            wheel.extractall(site)
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", pip)
    with ZipFile("rlgrade_kit_toy-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("library.py", "ours")
        wheel.writestr("rlgrade_kit_toy-1.dist-info/METADATA", "")
    installation.update_kit("toy")
    assert calls == []  # this is a whole rlgrade
    monkeypatch.setattr(installation, "find_spec", lambda name: None)
    for _ in range(2):
        installation.update_kit("toy")
    (site / "library.py").write_text("another kit's", encoding="utf-8")
    installation.update_kit("toy")
    assert calls == [[], ["--force-reinstall", "--no-deps"]]

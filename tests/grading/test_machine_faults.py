"""What the grading machine lacks is never a student's zero."""

import shutil
import sys
import time
from importlib.util import find_spec

import pytest

from graded import grade, verdicts
from rlgrade.grading import versions
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.reading import read_cells
from rlgrade.submission import Cell
from small_assignment import CLAMP, DOUBLE, RIGHT, write_assignment

on_311 = pytest.mark.skipif(sys.version_info >= (3, 12), reason="this Python has the newer syntax")
NO_SPACE = "def double(x): raise OSError(28, 'No space left on device')"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = write_assignment(tmp_path_factory.mktemp("machine") / "small")
    with (folder / "master.py").open("a") as master:
        master.write("\n# %%\nimport promised\ntry: import optional\nexcept ImportError: pass")
    return folder


def statuses(result):
    return [question.status for question in result.questions]


@pytest.mark.parametrize(
    ("answer", "free", "status"),
    [
        (NO_SPACE, 10**6, "grader-error"),
        ("def double(x): return 0", 0, "grader-error"),
        (NO_SPACE, 10**10, "graded"),
        ("def double(x): return 0", 10**6, "graded"),
    ],
)
def test_a_loss_on_a_full_disk_is_held(small, monkeypatch, answer, free, status):
    usage = shutil.disk_usage("/")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    result = grade(small, [answer], ["double"])
    assert result.status == status
    assert ("is full" in result.problem) == (status == "grader-error")


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("import promised\ndef double(x): return promised.twice(x)", "grader-error"),
        ("from promised import double", "grader-error"),
        ("from promised import *", "grader-error"),
        ("def double(x):\n import promised.more", "grader-error"),
        (f"import promised\n{DOUBLE}", "passed"),
        ("import promised\ndef double(x): return x", "failed"),
        ("import optional\ndef double(x): return optional.twice(x)", "failed"),
    ],
)
def test_a_package_of_the_masters_that_is_not_installed(small, answer, status):
    result = grade(small, [answer, CLAMP], ["double", "clamp"])
    assert statuses(result) == [status, "passed"]
    assert ("`import promised`" in result.problem) == (status == "grader-error")


@pytest.mark.parametrize(
    ("body", "status"),
    [("return x", "failed"), ("return y", "failed"), ("return p.twice(x)", "grader-error")],
)
def test_a_package_that_only_the_plots_need_holds_no_mark(tmp_path, body, status):
    folder = write_assignment(tmp_path / "plotted")
    with (folder / "master.py").open("a") as master:
        master.write("\n# %%\nimport promised as p")
    (folder / "files").mkdir()
    (folder / "files/plots.py").write_text("import promised")
    cells = ["import plots\nimport promised as p", f"def double(x): {body}"]
    assert statuses(grade(folder, cells, ["double"])) == [status]


def test_a_given_table_of_results_holds_no_mark(tmp_path):
    folder = write_assignment(tmp_path / "tabled")
    given = "import promised\nFACTOR = [3]\ntable = promised.Table(FACTOR)"
    with (folder / "master.py").open("a") as master:
        master.write(f"\n# %%\n{given}")
    cells = [given, "def double(x): return x * FACTOR[0]"]
    assert statuses(grade(folder, cells, ["double"])) == ["failed"]


@pytest.mark.skipif(bool(find_spec("Box2D")), reason="the simulator is installed")
@pytest.mark.parametrize("is_given", [True, False])
def test_a_world_of_the_masters_that_cannot_be_made(tmp_path, is_given):
    folder = write_assignment(tmp_path / "lander")
    world = "import gymnasium\nenv = gymnasium.make('LunarLander-v3')"
    with (folder / "master.py").open("a") as master:
        master.write(f"\n# %%\n{world * is_given}")
    result = grade(folder, [world, "def double(x): return x * env.action_space.n / 2"], ["double"])
    assert statuses(result) == ["grader-error" if is_given else "failed"]


NEWER = [
    'def double(x):\n    print(f"{ {"a": x}["a"] }")\n    return 2 * x',
    "def double(x):\n    print(f'{'\\n'.join('ab')}')\n    return 2 * x",
    "def double[T](x: T) -> T:\n    return 2 * x",
    "%matplotlib inline\ndef twice[T](x): return 2 * x\ndef double(x): return twice(x)",
    "def double(x):\n    try: return 2 * x\n    except TypeError, ValueError: pass",
]


@on_311
@pytest.mark.parametrize(
    "answer",
    [*NEWER, "import math\ndef double(x): return math.sumprod([2], [x])", "from h import *"],
)
def test_code_for_a_newer_python_is_held(small, answer):
    files = {"h.py": NEWER[0].encode()} if "from h" in answer else {}
    result = grade(small, [answer, CLAMP], ["double", "clamp"], files)
    assert (statuses(result), result.score) == (["grader-error", "passed"], None)
    assert "newer Python" in result.problem


def test_words_that_only_look_like_a_newer_name_hold_nothing(small):
    answer = "import numpy as np\ndef double(x): return np.random.choice([x].copy(), replace=False)"
    assert statuses(grade(small, [answer, CLAMP], ["double", "clamp"])) == ["failed", "passed"]


@on_311
def test_newer_syntax_holds_only_what_it_may_bear_on(small):
    cells = ["def double(x): return x", CLAMP, 'print(f"{double(len("a"))}")', "total = = 1"]
    assert statuses(grade(small, cells)) == ["failed", "passed", "missing"]


@pytest.mark.parametrize("answer", [*NEWER, DOUBLE])
def test_the_self_check_warns_of_syntax_that_an_older_grader_lacks(monkeypatch, answer):
    monkeypatch.setattr(versions, "HERE", (3, 14))
    warnings = versions.warnings_for_older_graders(Notebook([Cell("code", answer)]))
    assert ["as old as 3.11" in warning for warning in warnings] == [True] * (answer != DOUBLE)


@pytest.mark.parametrize(("line", "end"), [("", ""), ("  ", "%pip install x"), ("#", "oops =")])
def test_a_sea_of_empty_lines_costs_little(small, line, end):
    script = "\n".join([RIGHT[0], *[line] * 60_000, *RIGHT[1:], end])
    started = time.process_time()
    result = grade(small, read_cells(script.encode(), "a.py"))
    assert set(verdicts(result).values()) == {"passed"}
    assert time.process_time() - started < 10  # a quadratic search takes minutes


COLAB_EXPORT = '''# -*- coding: utf-8 -*-
"""lab.ipynb

Automatically generated by Colab.

# A lab on $\\underset{a}{\\max}$
"""

!pip install gymnasium

# Commented out IPython magic to ensure Python compatibility.
# %pylab inline
def double(x):
    return int(multiply(2, x))

TEXT = """one

"""

"""She said "clamp it""""

# Commented out IPython magic to ensure Python compatibility.
# #@title Clamping
# %%time
# def clamp(x):
# 
#     return minimum(x, 10)

total = clamp(double(21))
'''  # noqa: W291


def test_colabs_export_as_a_script_is_graded(small):
    cells = read_cells(COLAB_EXPORT.encode(), "lab.py")
    result = grade(small, cells)
    assert (set(verdicts(result).values()), result.notes) == ({"passed"}, [])
    assert [cell.kind for cell in cells].count("markdown") == 2

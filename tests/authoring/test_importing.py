import json
import tomllib
from types import SimpleNamespace

import nbformat
import numpy as np
import pytest
from nbformat import v4

import peer_notebooks as made
from authored import rlgrade
from graded import grade, verdicts
from rlgrade.cli import main
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import find
from rlgrade.runtime.inside.imported import run_test
from rlgrade.submission import Cell

pytestmark = pytest.mark.usefixtures("warm_kernels")
SOURCES = {"nbgrader": made.nbgrader_source, "Otter": made.otter_master}


def saved(folder, notebook):
    (folder / "worlds.py").write_text(made.HELPER, encoding="utf-8")
    (folder / "grades.csv").write_text("private", encoding="utf-8")
    nbformat.write(notebook, folder / "lab.ipynb")
    return folder / "lab.ipynb"


def imported(folder, notebook):
    assert main(["import", str(saved(folder, notebook)), "--out", str(folder / "lab")]) == 0
    return folder / "lab"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {tool: imported(tmp_path_factory.mktemp(tool), make()) for tool, make in SOURCES.items()}


def marks(folder, answers, change=str):
    blank = Master(find(str(folder))).blank
    sources = made.filled([cell.source for cell in blank], answers)
    cells = [Cell(cell.kind, change(text)) for cell, text in zip(blank, sources, strict=True)]
    return [question.score for question in grade(folder, cells).questions]


@pytest.mark.parametrize("tool", SOURCES)
@pytest.mark.parametrize("student", made.SUBMISSIONS)
def test_the_marks_are_the_tools_own(folders, tool, student):
    assert marks(folders[tool], made.SUBMISSIONS[student]) == made.MARKS[tool][student]


def test_the_tools_own_handout_lacks_our_marks(folders):
    def as_released(text):
        return text.replace("# Checked here:", "#").replace("**Answer: why**", "")

    for student in ("right", "blank", "half_done"):
        answers = made.SUBMISSIONS[student]
        assert marks(folders["nbgrader"], answers, as_released) == made.MARKS["nbgrader"][student]


def test_a_test_that_is_cut_short_earns_nothing(folders):
    leaves = "import sys\ndef total(rewards, gamma):\n    sys.exit(0)"
    assert verdicts(grade(folders["nbgrader"], [leaves], ["simple"])) == {"simple": "crash"}


@pytest.mark.parametrize("tool", SOURCES)
def test_students_get_no_hidden_test_or_stray_file(folders, tool):
    folder = folders[tool]
    assert "[0, 0, 4]" in (folder / "hidden_checks.py").read_text(encoding="utf-8")
    for name in ("checks.py", "master.ipynb", "assignment.toml"):
        assert "[0, 0, 4]" not in (folder / name).read_text(encoding="utf-8")
    assert [path.name for path in (folder / "files").iterdir()] == ["worlds.py"]


def test_otters_fences_prompts_and_test_functions(tmp_path):
    prompt = '""" # BEGIN PROMPT\nsize = ...\n""" # END PROMPT'
    folder = imported(
        tmp_path,
        made.notebook(
            v4.new_raw_cell("# ASSIGNMENT CONFIG\ntests: {ok_format: false}"),
            v4.new_markdown_cell(
                "```otter\n# BEGIN QUESTION\nname: q1\npoints: [1, 2]\n```\nSize?"
            ),
            v4.new_raw_cell("# BEGIN SOLUTION"),
            v4.new_code_cell(f"size = 4 # SOLUTION NO PROMPT\nprint(size) # IGNORE\n{prompt}"),
            v4.new_raw_cell("# END SOLUTION"),
            v4.new_raw_cell("# BEGIN TESTS"),
            v4.new_code_cell("def test_even(size):\n    assert size % 2 == 0\n\ntest_even(size)"),
            v4.new_code_cell("# hidden\ndef test_four(env):\n    assert env['size'] == 4"),
            v4.new_raw_cell("# END TESTS"),
            v4.new_raw_cell("# END QUESTION"),
        ),
    )
    master = Master(find(str(folder)))
    assert [version[1].source for version in (master.solved, master.blank)] == [
        "size = 4",
        "size = ...",
    ]
    assert [grade(folder, [f"size = {size}"]).score for size in (4, 2, 3)] == [3, 1, 0]


def test_tasks_are_kept_and_losses_are_reported(tmp_path, capsys):
    scheme = "Plot it.\n=== BEGIN MARK SCHEME ===\nAxes: 1\n=== END MARK SCHEME ==="
    source = made.notebook(
        made.graded(v4.new_markdown_cell, scheme, "plot", 2, task=True),
        made.graded(v4.new_code_cell, "### AUTOTEST f(1)", "auto", 3, grade=True),
    )
    folder = imported(tmp_path, source)
    said = capsys.readouterr().out
    assert "AUTOTEST" in said and "auto is left out, with its 3 points" in said
    questions = tomllib.loads((folder / "assignment.toml").read_text(encoding="utf-8"))["questions"]
    assert {id: asked["rubric"] for id, asked in questions.items()} == {"plot": "Axes: 1"}
    handout = Master(find(str(folder))).blank
    assert "Axes" not in str(handout)
    assert verdicts(grade(folder, handout)) == {"plot": "missing"}
    assert verdicts(grade(folder, [*handout, "plot(1)"])) == {"plot": "manual"}


@pytest.mark.parametrize(
    ("tool", "old", "new", "message"),
    [
        ("nbgrader", "END HIDDEN TESTS", "END", "cell 5: a BEGIN HIDDEN TESTS has no END"),
        ("nbgrader", '"grade_id": "edge"', '"grade_id": "simple"', "2 questions are called simple"),
        ("nbgrader", '"language": "python"', '"language": "R"', "only Python"),
        ("Otter", "# END TESTS", "", "is # END TESTS missing?"),
        ("Otter", "points: 4", "points: 0.25", "more points than it has"),
        ("Otter", "points: 4", "pionts: 4", "should be spelt `points`"),
        ("Otter", "name: total", "name: [", "cell 4: its settings cannot be read"),
    ],
)
def test_a_faulty_source_is_refused(tmp_path, capsys, tool, old, new, message):
    path = tmp_path / "lab.ipynb"
    path.write_text(json.dumps(SOURCES[tool]()).replace(old, new), encoding="utf-8")
    code, said = rlgrade(capsys, "import", path, "--out", tmp_path / "lab")
    assert (code, (tmp_path / "lab").exists()) == (2, False)
    assert message in said


@pytest.mark.parametrize(
    ("test", "saved", "value", "passes"),
    [
        ("x == 2", "True", np.mean([1, 3]), True),
        ("x == 2", "np.True_", 2, True),
        ("x == 2", "np.True_", np.float64(3), False),
        ("x", "{'a': (1, 0.1)}", {np.str_("a"): (np.uint8(1), np.float32(0.1))}, True),
        ("x", "[np.float64(-inf), np.int64(3)]", [-np.inf, 3], True),
        ("x", "100000000.0", np.float32(1e8), True),
        ("x", "(1+2j)", np.complex128(1 + 2j), True),
        ("x", "0.5", np.float64(0.25), False),
    ],
)
def test_how_numpy_prints_a_scalar_is_no_mistake(test, saved, value, passes):
    report = run_test(SimpleNamespace(x=value), "doctest", f">>> {test}\n{saved}", [])
    assert report.get("passed", False) == passes


def test_a_numpy_number_is_partial_credit():
    report = run_test(SimpleNamespace(x=np.mean([0, 1])), "cell", "x", [])
    assert report == {"passed": True, "points": 0.5}

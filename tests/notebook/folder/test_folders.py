"""A folder of modules, read as one notebook, does what importing its modules does."""

import zipfile
from textwrap import dedent

import pytest

from authored import rlgrade
from graded import grader, verdicts
from rlgrade.classroom.discovery.finder import gather
from rlgrade.classroom.discovery.known import Known
from rlgrade.grading.assignment.copies import write_files
from rlgrade.grading.assignment.master import Master, read_work
from rlgrade.grading.assignment.settings import load
from rlgrade.notebook.folder.layout import Layout
from rlgrade.notebook.intake.entry import Entry
from rlgrade.notebook.intake.files import File
from rlgrade.notebook.notebook import Notebook

A = "RATE = 2\ndef f(x, RATE=RATE): return RATE * x\ndef max(*_): return 0"


@pytest.mark.parametrize(
    "b",
    [
        "from a import f\ndef g(): return f(3)",
        "from a import f as h\nRATE = 3\ndef g(): return h(RATE)",
        "from .a import (\n  f,\n)\nRATE = 3\ndef g(RATE=RATE): return f(max(RATE, 1))",
        "from a import *\ndef g(): return f(RATE + 1)",
        "def g():\n  from a import f\n  return f(3)",
        "def f(): return 3\ndef g():\n  from a import f as theirs\n  return theirs(f())",
        "RATE = 1\ndef g():\n  global RATE\n  RATE += 5\n  return RATE",
        "RATE = 6\nclass K:\n  RATE = 1\n  def m(self): return RATE\ndef g(): return K().m()",
        "RATE = 3\ndef g(): return sum(RATE for _ in range(2)) + sum(RATE for RATE in [0])",
        "RATE = 6\ndef g(): return int(f'''é\n{RATE:d}'''[2:])",
        "import math as RATE\ndef g(): return RATE.floor(6.5)",
        "import os.path as f\nimport os\ndef g(): return 6 * (f is os.path)",
        "def broken(:\n  pass\nRATE = 6\ndef g(): return RATE",
    ],
)
def test_names_keep_their_meaning(b):
    layout = Layout({"a.py": A, "b.py": b}, [], {})
    cells, names = layout.cells(layout.blank), {}
    for statement in Notebook(cells).statements:
        exec(statement.source, names)
    assert (names["g"](), names["f"](1), names["RATE"]) == (6, 2, 2)
    assert cells[-1].source.count("\n") == b.count("\n")


def test_a_name_stays_with_its_module_whatever_a_student_adds():
    layout = Layout({"a.py": "", "b.py": "RATE = 2"}, [], {})
    cells = layout.cells({"a.py": "RATE = 1", "b.py": "from mine import RATE"})
    assert [cell.source for cell in cells] == ["RATE_in_a = 1", "from mine import RATE"]


def test_a_given_modules_own_experiment_is_no_part_of_a_submission():
    tools = b"from a import f\nSIX = f(3)\nif __name__ == '__main__':\n    result = f(10**9)"
    layout = Layout({"a.py": A}, ["run.py"], {"tools.py": tools, "run.py": b"import tools"})
    handed_in, solved = (str(layout.cells(layout.blank, with_calls=it)) for it in (False, True))
    assert "SIX = f(3)" in handed_in and "10**9" not in handed_in and "10**9" in solved


FILES = {
    "assignment.toml": """
        title = "Folder"
        modules = ["src/rl/agent.py", "src/rl/returns.py"]
        scripts = ["train.py"]
        [questions]
        total = { points = 1 }
        "Agent.value" = { points = 1 }
    """,
    "master/src/rl/returns.py": """
        from .constants import GAMMA
        def total(rewards):
            ### BEGIN SOLUTION
            return sum(GAMMA**t * reward for t, reward in enumerate(rewards))
            ### END SOLUTION
    """,
    "master/src/rl/agent.py": """
        import rl.returns
        class Agent:
            def value(self, rewards):
                ### BEGIN SOLUTION
                total = rl.returns.total(rewards)
                return total / len(rewards)
                ### END SOLUTION
        if __name__ == "__main__":
            raise SystemExit(Agent().value([1]))
    """,
    "files/src/rl/__init__.py": "from .agent import Agent",
    "files/src/rl/constants.py": "GAMMA = 0.5",
    "files/train.py": "from rl import Agent\nclass Eager(Agent): pass\nwhile True: pass",
    "checks.py": """
        from rlgrade.checks import question
        @question("total")
        def test_total(student): assert student.total([2, 4]) == 4
        @question("Agent.value")
        def test_value(student): assert student.evaluate(["nb.Eager().value([2, 4])"]) == [2]
    """,
    "bank.toml": '[sum]\nquestion = "Agent.value"\nexpect = "wrong-value"\nedits = {"/" = "*"}',
}
AGENT, RETURNS = "src/rl/agent.py", "src/rl/returns.py"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    files = {name: dedent(text).encode() for name, text in FILES.items()}
    return write_files(tmp_path_factory.mktemp("folder") / "lab", files)


def marks(lab, files):
    entry = Entry("ada", [File(n, n, text.encode(), len(text)) for n, text in files.items()])
    return grader(lab).grade(read_work(load(lab), entry))


def test_modules_are_found_however_they_are_handed_in(lab):
    solved = Master(load(lab)).modules
    blank = Master(load(lab)).layout.blank
    helper = "from .constants import GAMMA\nfrom .mine import total"
    for files in (
        {f"hw/final/{name}": text for name, text in solved.items()},
        {"agent (1).py": solved[AGENT], "ada_returns.py": solved[RETURNS]},
        blank | {"agent.py": solved[AGENT], "returns.py": solved[RETURNS]},
        solved | {RETURNS: helper, "src/rl/mine.py": solved[RETURNS]},
    ):
        assert verdicts(marks(lab, files)) == {"total": "passed", "Agent.value": "passed"}
    assert "none of the files" in marks(lab, {"notes.py": "x = 1"}).problem
    twice = {"a/agent.py": solved[AGENT], "b/agent.py": solved[AGENT] + "x = 1"}
    assert "not clear which" in marks(lab, twice).problem


def test_given_files_are_restored_and_a_mistake_costs_once(lab):
    solved = Master(load(lab)).modules
    wrong = {RETURNS: solved[RETURNS].replace("**t", ""), "src/rl/constants.py": "GAMMA = 2 / 3"}
    result = marks(lab, solved | wrong)
    assert verdicts(result) == {"total": "wrong-value", "Agent.value": "passed"}
    assert result.questions[0].findings[0].excerpts[0].place == RETURNS
    assert "src/rl/constants.py were not used" in result.notes[0]
    without = marks(lab, {AGENT: solved[AGENT]})
    assert verdicts(without) == {"total": "missing", "Agent.value": "passed"}


def test_its_handout_is_a_folder_without_the_solution(lab, tmp_path, capsys, warm_kernels):
    assert rlgrade(capsys, "verify", lab, "--jobs", 1)[0] == 0
    assert rlgrade(capsys, "handout", lab, "--out", tmp_path)[0] == 0
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as kit:
        own = [kit.read(name) for name in kit.namelist() if name.startswith("rlassignments")]
    assert b"GAMMA**t" not in b"".join([*own, *(p.read_bytes() for p in tmp_path.rglob("*.py"))])
    assert rlgrade(capsys, "check", tmp_path, "--assignment", lab)[0] == 1
    write_files(tmp_path, {n: text.encode() for n, text in Master(load(lab)).modules.items()})
    assert rlgrade(capsys, "check", tmp_path / AGENT, "--assignment", lab)[0] == 0


@pytest.mark.parametrize(
    ("names", "students"),
    [
        (["agent.py", "train.py"], ["cy"]),
        (["hw1/rl/agent.py", "hw1/train.py"], ["cy"]),
        (["di/agent.py", "di/train.py"], ["di"]),
        (["all/di/rl/agent.py", "all/di/train.py"], ["di"]),
        (["di/rl/agent.py", "ed/hw/rl/agent.py"], ["di", "ed"]),
    ],
)
def test_a_zip_is_a_student_or_a_class(tmp_path, names, students):
    with zipfile.ZipFile(tmp_path / "cy.zip", "w") as archive:
        for name in names:
            archive.writestr(name, "x = 1")
    found = gather([tmp_path / "cy.zip"], single=False, known=Known(modules=("rl/agent.py",)))
    assert [entry.student for entry in found.entries] == students

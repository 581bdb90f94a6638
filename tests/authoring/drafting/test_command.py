"""`rlgrade import` on a solution without tests, from end to end."""

import re
import shlex
from pathlib import Path

import nbformat
import pytest

import peer_notebooks
from authored import rlgrade
from graded import grade, verdicts
from rlgrade.authoring.drafting import pipeline
from rlgrade.authoring.drafting.folder import from_folder
from rlgrade.authoring.drafting.proposal import Proposal, Undraftable
from rlgrade.authoring.drafting.sources import from_notebook
from rlgrade.authoring.drafting.trial import written
from rlgrade.authoring.importing.conversion import read_notebook
from rlgrade.cli import main
from rlgrade.grading.assignment.copies import write_files
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.forwarding import Relay
from rlgrade.notebook.writing import to_ipynb
from rlgrade.submission import Cell

ROOT = Path(__file__).parents[3]


def notebook(folder, *cells):
    (path := folder / "solved.ipynb").write_text(to_ipynb([Cell("code", c) for c in cells]))
    return path


def test_the_manual_shows_real_output(tmp_path, monkeypatch, capsys, warm_kernels):
    """A line of dots stands for lines that are left out."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(Relay, "__call__")  # the sample's wrong helpers have textbook stand-ins
    said = {}
    for page in ("README.md", "docs/authors.md"):
        session = re.search(r"(?s)```console\n(.*?)```", (ROOT / page).read_text("utf-8"))[1]
        for step in session.split("$ rlgrade ")[1:]:
            command, _, shown = step.partition("\n")
            if command not in said:
                assert main(shlex.split(command) + ["--jobs=1"] * command.startswith("grade")) == 0
                said[command] = capsys.readouterr().out
            for passage in shown.split("...\n"):
                assert passage in said[command]


def test_a_draft_that_does_not_hold_gives_way(tmp_path, monkeypatch, capsys, warm_kernels):
    def draft(name, claim):
        test = f'@question("{name}")\ndef test_{name}(student):\n    assert student.{name}{claim}'
        return Proposal(test, ["from rlgrade.checks import question"], f"<{claim}>")

    def compare(_, seen, judged, stem):
        if seen.name == "h":
            raise Undraftable("It cannot be compared.")
        return draft(seen.name, {"f": "(2) == 7", "g": "(2) is not None"}[seen.name])

    wrong = {"f": "(2) == 0", "g": "(2) ==", "h": "(2) == 0"}
    monkeypatch.setattr(
        pipeline, "recognise", lambda _, seen, **how: draft(seen.name, wrong[seen.name])
    )
    monkeypatch.setattr(pipeline, "compare", compare)
    code = [f"def {name}(x):\n    return 3 * x + 1\n{name}(2)" for name in "fgh"]
    path, lab = notebook(tmp_path, "1 / 0", *code), tmp_path / "lab"
    status, said = rlgrade(capsys, "import", path, "--out", lab, "--questions", "f,g,h")
    said = " ".join(said.split())
    assert status == 0 and "f: <(2) == 7>" in said
    assert "catches only 0 of" in said and "It cannot be compared." in said
    assert "cell 1, line 1, raised ZeroDivisionError" in said
    assert verdicts(grade(lab, code[:2])) == {"f": "passed", "g": "manual", "h": "missing"}


SHOP = """
class Shop:
    def __init__(self):
        self.states, self.demand = list(range(8)), [0.25, 0.75]
    def actions(self, s):
        return [0, 1]
    def outcomes(self, s, a):
        held = min(s + a, 7)
        return [(p, max(held - d, 0), min(s, d) - a / 3) for d, p in enumerate(self.demand)]

def worth(shop, V, gamma):
    q = lambda s, a: sum(p * (r + gamma * V[t]) for p, t, r in shop.outcomes(s, a))
    return {s: max(q(s, a) for a in shop.actions(s)) for s in shop.states}

worth(Shop(), {s: s / 2 for s in range(8)}, 0.9)
"""


def test_an_answer_may_read_what_a_staged_world_lacks(tmp_path, capsys, warm_kernels):
    path, lab = notebook(tmp_path, SHOP), tmp_path / "lab"
    said = rlgrade(capsys, "import", path, "--out", lab, "--questions", "worth")[1]
    assert "worth: a backup of the best action's value" in said
    own = "p, (_, t, r) in zip(shop.demand, shop.outcomes(s, a), strict=True))"
    right = SHOP.replace("p, t, r in shop.outcomes(s, a))", own)
    assert verdicts(grade(lab, [right])) == {"worth": "passed"}
    assert verdicts(grade(lab, [right.replace("gamma * V", "V")])) != {"worth": "passed"}


def test_a_failure_writes_nothing_and_loses_nothing(tmp_path, capsys):
    path = notebook(tmp_path, "def f(x):\n    return x + 1", "y = undefined\nf(y)")
    status, said = rlgrade(capsys, "import", path, "--out", tmp_path / "lab", "--questions", "f")
    assert status == 2 and "cell 2, line 1, raised NameError" in said
    status, said = rlgrade(capsys, "import", path, "--out", tmp_path, "--questions", "f")
    assert status == 2 and "is not empty" in said
    assert [*tmp_path.iterdir()] == [path]


@pytest.mark.parametrize("source", [peer_notebooks.nbgrader_source, peer_notebooks.otter_master])
def test_drafts_are_offered_in_place_of_tests(tmp_path, capsys, source):
    nbformat.write(nbformat.from_dict(source()), path := tmp_path / "lab.ipynb")
    assert "--draft" in rlgrade(capsys, "import", path, "--out", tmp_path / "kept")[1]
    read = read_notebook(path, drafting=True)
    hidden = [test.source for item in read.items for test in item.tests if test.hidden]
    homework = from_notebook(path, read, None)
    points = [question.points for question in [*homework.asked, *homework.placed]]
    assert homework.asked and sum(points) >= sum(item.points for item in read.items)
    with written(homework) as assignment:
        handout = "\n".join(cell.source for cell in Master(assignment).blank)
    assert hidden[0].strip().split("\n")[-1] not in handout


def test_a_folder_gives_its_scripts_and_none_of_its_solutions(tmp_path):
    solved = "class Agent:\n    def act(self, x):\n        return {} * secret_formula(x)\n".format
    files = {
        "dqn.py": "class Agent:\n    def act(self, x):\n        raise NotImplementedError",
        "dqn_solution.py": solved(1),
        "ppo.py": solved(2),
        "old/ppo.py": solved(2),
        "train.py": "import argparse, dqn\nparser.add_argument('env')",
        "tests/test_ppo.py": "import ppo\ndef test_act(): pass",
        "tests/test_hidden.py": "import ppo",
        "README.md": "Run `python train.py 'Some Lake'`.",
        "notes/README.md": "It is `return 2 * secret_formula(x)`.",
    }
    write_files(tmp_path, {name: text.encode() for name, text in files.items()})
    homework = from_folder(tmp_path, "Agent.act")
    names = {asked.id: asked.name for asked in homework.asked}
    assert names == {"dqn.Agent.act": "Agent.act", "ppo.Agent.act": "Agent_in_ppo.act"}
    assert [*homework.given] == ["README.md", "tests/test_ppo.py", "train.py"]
    assert homework.scripts == ["tests/test_ppo.py", "train.py"]
    assert homework.commands == ["train.py 'Some Lake'"]

import ast
import io
import json
import pickle
import re
import subprocess
import sys
from zipfile import ZipFile, is_zipfile

import pytest

from course import ALL, names
from graded import grade, verdicts
from rlgrade.authoring.kit import contents, rehearsal
from rlgrade.authoring.kit.handout import handout_cells, write_handout
from rlgrade.authoring.kit.pruning import Module
from rlgrade.authoring.kit.wheel import build_wheel
from rlgrade.classroom.discovery.finder import discover
from rlgrade.cli import main
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.copies import write_files
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import files_in, find, load
from rlgrade.grading.suite import Suite
from rlgrade.grading.written.record import written_answer
from rlgrade.notebook.intake.saved import read_saved
from rlgrade.notebook.notebook import Notebook
from rlgrade.selfcheck.recognition import recognise
from rlgrade.submission import Cell


@pytest.fixture(autouse=True)
def _no_rehearsal(monkeypatch):
    """It runs the master twice. tests/selfcheck/test_kit.py covers that."""
    monkeypatch.setattr(rehearsal, "record", lambda *_: pickle.dumps({}))


def texts(name, data):
    """Yield every file's text, inside archives too."""
    if is_zipfile(io.BytesIO(data)):
        with ZipFile(io.BytesIO(data)) as archive:
            for member in archive.namelist():
                yield from texts(f"{name}/{member}", archive.read(member))
    elif name.endswith(".ipynb"):
        yield name, "\n".join("".join(cell["source"]) for cell in json.loads(data)["cells"])
    else:
        yield name, data.decode(errors="replace")


def handed_out(assignment, out):
    write_handout(assignment, out)
    return dict(pair for path in files_in(out) for pair in texts(path.name, path.read_bytes()))


def squeezed(text):
    """Checks are shipped reformatted, so compare without layout, quotes and brackets."""
    return re.sub(r"""[\s"'()]""", "", text)


def secrets_of(assignment):
    """Yield every four lines of a solution or a model answer, each rubric and each hidden test."""
    master, given, passages = Master(assignment), "", []
    for cell, numbers in zip(master.solved, master.solution_lines, strict=True):
        numbered = [pair for pair in enumerate(cell.source.split("\n"), 1) if pair[1].strip()]
        given += squeezed("".join(line for n, line in numbered if n not in numbers))
        lines = [line for n, line in numbered if n in numbers]
        passages += ["".join(lines[at : at + 4]) for at in range(max(len(lines) - 3, 1))]
    # A solution may begin as a worked example does.
    yield from (passage for passage in passages if squeezed(passage) not in given)
    yield from (question.rubric for question in assignment.questions.values())
    for check in (c for checks in Suite(assignment).checks.values() for c in checks if c.hidden):
        yield f"def {check.item.originalname}(student"
        for node in ast.walk(ast.parse(check.item.path.read_bytes())):
            if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("check_"):
                yield ast.unparse(node)


@pytest.mark.parametrize(
    "name", names(long=ALL - {"control", "double-sampling", "policy-gradient"})
)
def test_a_bundled_handout_has_its_visible_checks_and_gives_nothing_away(name, tmp_path):
    assignment = find(name)
    files = handed_out(assignment, tmp_path / "out")
    searched = {name: squeezed(text) for name, text in files.items()}
    secrets = {squeezed(secret) for secret in secrets_of(assignment) if len(squeezed(secret)) > 11}
    assert len(secrets) > len(assignment.questions)
    assert [(name, s) for name, text in searched.items() for s in secrets if s in text] == []
    assert not [n for n in files if re.search(r"rlassignments/.*/(master|bank|hidden)", n)]

    def visible(assignment):
        checks = Suite(assignment).checks.values()
        return [(c.title, c.weight) for listed in checks for c in listed if not c.hidden]

    kit = load(write_files(tmp_path / "kit", contents.public(assignment)[0]))
    assert visible(kit) == visible(assignment)
    assert recognise(Master(assignment).solved).name == assignment.name


def test_a_kit_holds_only_what_visible_checks_use(toy, tmp_path):
    files = handed_out(toy, tmp_path / "out")
    for secret in ("4711", "90210", "31337", "60606", "zebras", 'len("solved")', "rare_result"):
        whole = re.compile(rf"(?<![0-9a-zA-Z]){re.escape(secret)}")  # a digest may hold any digits
        assert [name for name, text in files.items() if whole.search(text)] == []
    own = {name.partition("/toy_lab/")[2] for name in files} - {""}
    assert own == {
        *("assignment.toml", "rlgrade-kit.json", "checks.py", "tables.py"),
        *("cases.json", "files/given.py"),
    }
    assert not [name for name in files if re.search(r"rlgrade/(authoring|course|kit)/", name)]


def test_an_f_string_keeps_the_quotes_that_older_pythons_need():
    module = Module(b"""text = f"{', '.join(['a', 'b'])}"  # a key""", set())
    module.want(["text"])
    assert module.source() == b"""text = (f"{', '.join(['a', 'b'])}")\n"""


def test_an_autograders_wheel_holds_the_whole_assignment(toy, tmp_path):
    with ZipFile(build_wheel(toy, toy.folder / "dist", for_students=False)) as wheel:
        wheel.extractall(tmp_path / "site")
    copy = load(tmp_path / "site/rlassignments/toy_lab")
    assert (copy.name, copy.questions) == ("Toy-Lab", toy.questions)
    assert Master(copy).solved == Master(toy).solved
    assert len(copy.check_files) == 2


def test_a_kits_version_changes_exactly_when_its_contents_do(toy, tmp_path):
    first, again = (build_wheel(toy, tmp_path / name, for_students=True) for name in "ab")
    assert (first.name, first.read_bytes()) == (again.name, again.read_bytes())
    (toy.folder / "cases.json").write_text("[6]", encoding="utf-8")
    assert build_wheel(toy, tmp_path / "a", for_students=True).name != first.name
    metadata = next(t for n, t in texts("kit", first.read_bytes()) if n.endswith("METADATA"))
    assert "Requires-Dist: ipykernel\n" in metadata


def test_two_kits_work_side_by_side_with_only_their_own_files(toy, tmp_path):
    site = tmp_path / "site"
    for assignment in (toy, find("network-lab")):
        with ZipFile(write_handout(assignment, tmp_path / "out")[1]) as wheel:
            wheel.extractall(site)
    assert len({path.name.split("-")[0] for path in site.glob("*.dist-info")}) == 2
    (tmp_path / "mine.py").write_text("def scale(x):\n    return 2 * x", encoding="utf-8")
    # Without `site`, no editable install can supply a module that the kit lacks.
    libraries = [path for path in sys.path if path.endswith("-packages")]
    start = f"import sys; sys.path += {libraries}; from rlgrade.cli import main"
    done = subprocess.run(
        [sys.executable, "-S", "-c", f"{start}; sys.exit(main(['check', '../mine.py']))"],
        cwd=site,
        capture_output=True,
        encoding="utf-8",
    )
    assert (done.returncode, done.stdout.split("\n")[0]) == (0, "Toy-Lab: 2 / 2"), done.stderr
    assert "1 hidden check of scale" in done.stdout


def test_a_visible_check_may_not_lean_on_a_hidden_file(toy, tmp_path):
    (toy.folder / "tables.py").write_text(
        "from hidden_keys import SMALL\nLARGE = 1", encoding="utf-8"
    )
    (toy.folder / "hidden_keys.py").write_text("SMALL = 3", encoding="utf-8")
    with pytest.raises(UsageError, match=r"uses hidden_keys\.py"):
        write_handout(toy, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_kit_that_would_not_load_is_not_handed_out(toy, tmp_path):
    checks = toy.folder / "checks.py"
    computed = checks.read_text(encoding="utf-8").replace(
        '"cases.json"', '"cases{}".format(".json")'
    )
    checks.write_text(computed, encoding="utf-8")
    with pytest.raises(UsageError, match="do not load from a student's kit"):
        write_handout(toy, tmp_path / "out")


def test_a_solution_without_markers_is_not_handed_out(toy, tmp_path):
    text = toy.master_file.read_text(encoding="utf-8")
    toy.master_file.write_text(text.replace("  # SOLUTION", ""), encoding="utf-8")
    with pytest.raises(UsageError, match="'guess' is not marked"):
        write_handout(toy, tmp_path / "out")


def test_a_new_handout_replaces_the_old_one_but_nobodys_work(toy, tmp_path):
    out = tmp_path / "out"
    write_handout(toy, out)
    (toy.folder / "cases.json").write_text("[6]", encoding="utf-8")
    notebook, *others = write_handout(toy, out)
    assert files_in(out) == sorted([notebook, *others])
    work = notebook.read_text(encoding="utf-8").replace("guess = ...", "guess = 1")
    notebook.write_text(work, encoding="utf-8")
    for place in (out, toy.folder, tmp_path, toy.folder / "files", notebook):
        assert main(["handout", str(toy.folder), "--out", str(place)]) == 2
    assert notebook.read_text(encoding="utf-8") == work


def test_the_added_cells_and_the_kit_change_nothing_in_grading(toy, tmp_path):
    notebook, *_ = write_handout(toy, tmp_path / "class/ada")
    (entry,) = discover([tmp_path / "class"]).entries
    assert list(entry.load().files) == ["given.py"]
    assert written_answer(read_saved(notebook)[0], "why") == ""

    lab = find("network-lab")
    master = Master(lab)
    master.blank = master.solved
    cells = handout_cells(lab, master, "kit.whl")
    assert Cell("code", 'rlgrade.check("q_learning")') in cells
    ours, theirs = Notebook(cells), Notebook(master.solved)
    for name in (name for id in lab.questions for name in lab.names(id)):
        assert len(ours.needs([name]).statements) == len(theirs.needs([name]).statements)
    added = [cell for cell in cells if cell not in master.solved]
    answer = "def argmax_random(rng, row):\n    return rng.choice(np.flatnonzero(row == max(row)))"
    everything = ["import numpy as np", *added, answer, "globals()"]
    result = grade("network-lab", everything, ["argmax_random"])
    assert (verdicts(result), result.notes) == ({"argmax_random": "passed"}, [])


def test_no_added_cell_lands_in_an_answer_that_is_found_by_its_place(toy):
    text = (toy.folder / "assignment.toml").read_text(encoding="utf-8")
    place = 'written = true, place = { after = "guess = ...", given = ["**Answer: why**"] }'
    (toy.folder / "assignment.toml").write_text(text.replace("written = true", place), "utf-8")
    toy = load(toy.folder)
    cells = handout_cells(toy, Master(toy), "kit.whl")
    assert written_answer(cells, "why", toy.questions["why"].place) == ""
    assert cells[-1].source == "rlgrade.check()"

"""Compare the marks of imported assignments with those that nbgrader and Otter give.

    python -m venv peers && peers/bin/pip install nbgrader otter-grader numpy ipykernel
    python benchmarks/import_parity.py peers

Each tool releases its own handout, and the submissions are typed into that.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import peer_notebooks as made

NBGRADER_MARKS = """
import json
from nbgrader.api import Gradebook
with Gradebook("sqlite:///gradebook.db") as book:
    print(json.dumps({
        work.student.id: {grade.name: grade.auto_score for grade in work.grades}
        for work in book.notebook_submissions("lab", "lab")
    }))
"""


def run(folder, *command):
    path = f"{PEERS}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def write(path, notebook):
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)
    path.with_name("worlds.py").write_text(made.HELPER, encoding="utf-8")
    return path


def hand_in(released, place):
    for student, answers in made.SUBMISSIONS.items():
        notebook = nbformat.read(released, 4)
        sources = made.filled([cell.source for cell in notebook.cells], answers)
        for cell, source in zip(notebook.cells, sources, strict=True):
            cell.source = source
        yield student, write(place(student), notebook)


def by_nbgrader(root):
    source = write(root / "source/lab/lab.ipynb", made.nbgrader_source())
    run(root, "nbgrader", "generate_assignment", "lab")
    released = root / "release/lab/lab.ipynb"
    handed = dict(hand_in(released, lambda student: root / f"submitted/{student}/lab/lab.ipynb"))
    run(root, "nbgrader", "autograde", "lab")
    return source, handed, json.loads(run(root, "python", "-c", NBGRADER_MARKS))


def by_otter(root):
    source = write(root / "lab.ipynb", made.otter_master())
    run(root, "otter", "assign", "lab.ipynb", "dist", "--no-pdfs", "--no-run-tests")
    (autograder,) = root.glob("dist/autograder/*.zip")
    handed = dict(hand_in(root / "dist/student/lab.ipynb", lambda s: root / s / "lab.ipynb"))

    def marks(path):
        run(path.parent, "otter", "run", "-a", autograder, path.name)
        tests = json.loads(path.with_name("results.json").read_bytes())["tests"]
        return {test["name"]: test["score"] for test in tests if "score" in test}

    with ThreadPoolExecutor(5) as pool:
        return source, handed, dict(zip(handed, pool.map(marks, handed.values()), strict=True))


def by_rlgrade(root, source, handed):
    rlgrade = sys.executable, "-m", "rlgrade"
    (root / "class").mkdir()
    for student, path in handed.items():
        (root / f"class/{student}.ipynb").write_bytes(path.read_bytes())
    run(root, *rlgrade, "import", source, "--out", "imported")
    run(root, *rlgrade, "verify", "imported", "--jobs", "1")
    run(root, *rlgrade, "grade", "imported", "class", "--out", "graded", "--jobs", "1")
    results = (json.loads(path.read_bytes()) for path in root.glob("graded/results/*.json"))
    return {r["student"]: {q["id"]: q["score"] for q in r["questions"]} for r in results}


def compare(tool, grade):
    with TemporaryDirectory() as folder:
        source, handed, theirs = grade(Path(folder))
        ours = by_rlgrade(Path(folder), source, handed)
    same = []
    for student in handed:
        if list(ours[student].values()) != made.MARKS[tool][student]:
            sys.exit(f"{tool}, {student}: the tests expect other marks than {ours[student]}.")
        for id, mark in theirs[student].items():
            own = ours[student][id]
            same.append(own == mark or (None not in (own, mark) and abs(own - mark) < 1e-4))
            if not same[-1]:
                print(f"  {id}: {tool} gives {mark}, and rlgrade {own}")
    print(f"{tool}: {sum(same)} of {len(same)} marks agree, on {len(handed)} submissions.")
    return all(same)


if __name__ == "__main__":
    PEERS = Path(sys.argv[1]).resolve() / "bin"
    with ThreadPoolExecutor() as pool:
        sys.exit(
            sum(not ok for ok in pool.map(compare, ["nbgrader", "Otter"], [by_nbgrader, by_otter]))
        )

"""Time `rlgrade import`, and grading a drafted class beside nbclient. See docs/benchmarks.md.

Give a folder in which each homework has a folder with a trial.toml such as:

    solved = "week3/lab.ipynb"  # or a folder of Python files
    questions = ["epsilon_greedy", "Agent.update"]

With no folder, it times the bundled sample.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tomllib
from itertools import cycle
from pathlib import Path

from speed import RLGRADE, folders, timed

from rlgrade.authoring.specimens import mutants
from rlgrade.commands.sample import QUESTIONS
from rlgrade.grading.assignment.copies import write_files
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import load
from rlgrade.notebook.writing import to_ipynb
from rlgrade.submission import Cell

# It stops at the limit, so its time is then a lower bound.
NBCLIENT = """
import sys, time, nbformat, nbclient
notebook, deadline = nbformat.read(sys.argv[1], 4), time.monotonic() + float(sys.argv[2])
left = lambda cell: max(1, int(deadline - time.monotonic()))
options = {"allow_errors": True, "timeout_func": left, "kernel_name": "python3"}
client = nbclient.NotebookClient(notebook, **options)
try:
    client.execute()
except TimeoutError:
    print(">", end="")
if any(o.output_type == "error" for c in notebook.cells for o in c.get("outputs", [])):
    print("!", end="")
"""


def class_of(lab: Path, size: int) -> Path:
    """One student in three has a planted fault, unless the homework is a folder."""
    assignment = load(lab)
    master, files = Master(assignment), {}
    checked = [id for id, asked in assignment.questions.items() if not asked.written]
    planted = [list(mutants(assignment, [id])) for id in checked]
    wrong = cycle([own[len(own) // 2].cells for own in planted if own] or [master.solved])
    for number in range(size):
        if master.layout:
            files |= {f"right-{number}/{path}": text for path, text in master.modules.items()}
        else:
            kind, cells = ("wrong", next(wrong)) if number % 3 == 2 else ("right", master.solved)
            own = Cell("code", f"STUDENT_{number} = {number}")
            files[f"{kind}-{number}.ipynb"] = to_ipynb([own, *cells])
    return write_files(next(folders), {name: text.encode() for name, text in files.items()})


def under_nbclient(trial: Path, solved: str, limit: float) -> tuple[float, str]:
    """Run a copy, since notebooks save their results."""
    notebook = shutil.copytree(trial, next(folders)) / solved
    command = f'"{sys.executable}" -c "$0" "$1" {limit} > marks.txt'
    cost = timed([["sh", "-c", command, NBCLIENT, notebook.name]], cwd=notebook.parent)
    return cost.cpu, (notebook.parent / "marks.txt").read_text()


def measure(trial: Path, solved: str, questions: str, options: argparse.Namespace) -> str:
    lab, marks = next(folders), next(folders)
    drafting = timed([[RLGRADE, "import", trial / solved, "--out", lab, "--questions", questions]])
    asked = load(lab).questions.values()
    row = f"{sum(not q.written for q in asked)} of {len(asked)}  {drafting.cpu:7.1f}"
    if not options.students:
        return row
    students = class_of(lab, options.students)
    grading = timed([[RLGRADE, "grade", lab, students, "--out", marks, "--jobs", "1"]])
    for path in marks.glob("results/right-*.json"):
        statuses = {question["status"] for question in json.loads(path.read_bytes())["questions"]}
        if not statuses or statuses - {"passed", "manual"}:
            sys.exit(f"The solution lost marks: {statuses}")
    row += f"  {(each := grading.cpu / options.students):9.2f}"
    if solved.endswith(".ipynb"):
        plain, signs = under_nbclient(trial, solved, options.limit)
        row += f"  {plain:8.1f}  {plain / each:5.1f}x {signs}"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", default="*", help="a pattern for the homeworks' folders")
    parser.add_argument("--students", type=int, default=30, help="0 to time only the import")
    parser.add_argument("--limit", type=float, default=120, help="seconds for nbclient")
    options = parser.parse_args()
    trials = {}
    for path in sorted(options.folder.glob(f"{options.only}/trial.toml")) if options.folder else []:
        about = tomllib.loads(path.read_text(encoding="utf-8"))
        trials[path.parent.name] = path.parent, about["solved"], ",".join(about["questions"])
    if not options.folder:
        subprocess.run(
            [RLGRADE, "sample", sample := next(folders)], check=True, capture_output=True
        )
        trials["sample"] = sample, "solved.ipynb", QUESTIONS
    print("CPU seconds. For nbclient, > means that it was stopped, and ! that a cell failed.")
    print(f"{'Homework':28}Checked  Import  A student  nbclient  Ratio")
    for name, trial in trials.items():
        try:
            print(f"{name:28}{measure(*trial, options)}", flush=True)
        except SystemExit as failure:
            print(f"{name:28}{str(failure).strip().splitlines()[-1]}", flush=True)


if __name__ == "__main__":
    main()

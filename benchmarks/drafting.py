"""Time `rlgrade import`, and grading a drafted class beside nbclient. See docs/benchmarks.md.

Give folders in which each homework has a folder with a trial.toml such as:

    solved = "week3/lab.ipynb"  # or a folder of Python files
    questions = ["epsilon_greedy", "Agent.update"]

With no folder, it times the bundled sample. nbclient runs the solved notebook as plain_run.py
describes. Give it the real packages that such notebooks use, and that grading does without:

    pip install --target extras --no-deps pandas jdc seaborn six
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from itertools import cycle, zip_longest
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from speed import RLGRADE, folders, timed

from rlgrade.authoring.specimens import mutants
from rlgrade.commands.sample import QUESTIONS
from rlgrade.grading.assignment.bank import Bank
from rlgrade.grading.assignment.copies import write_files
from rlgrade.grading.assignment.settings import load
from rlgrade.grading.grader import Grader
from rlgrade.grading.job import Job
from rlgrade.notebook.writing import to_ipynb
from rlgrade.submission import Cell, Submission

PLAIN_RUN = Path(__file__).with_name("plain_run.py").resolve()
GOAL = 10
Work = list[Cell] | dict[str, str]  # a notebook, or modules by path


class Homework(NamedTuple):
    folder: Path
    solved: str
    questions: str

    @property
    def name(self) -> str:
        return f"{self.folder.parent.name}/{self.folder.name}"


def answers(bank: Bank, checked: list[str]) -> tuple[Iterator[Work], Iterator[Work]]:
    """Return right work and wrong work: the bank's if there is one, or else planted faults."""
    is_folder = bool(bank.whole.layout)
    solved = bank.whole.modules if is_folder else bank.whole.solved
    right, wrong = [solved], {id: [] for id in checked}
    for name, answer in bank.answers.items():
        if answer.question in checked:
            work = bank.modules(name) if is_folder else bank.cells(name)
            (wrong[answer.question] if answer.expect else right).append(work)
    for id in (id for id in checked if not wrong[id] and not is_folder):
        wrong[id] = [mutant.cells for mutant in mutants(bank.assignment, [id])][::3]
    in_turn = [work for row in zip_longest(*wrong.values()) for work in row if work]
    return cycle(right), cycle(in_turn or [solved])


def signed(source: str, functions: set[str], number: int) -> str:
    """Start these functions with a line of the student's own, so that no two answers are alike."""
    heading = rf"(?ms)^[ \t]*def (?:{'|'.join(functions)})\(.*?:[ \t]*(?:#[^\n]*)?\n"
    margin = r"(?=(?:[ \t]*(?:#[^\n]*)?\n)*([ \t]+)[^\s#])"
    return re.sub(heading + margin, rf"\g<0>\1student = {number}\n", source)


def class_of(lab: Path, size: int) -> Path:
    """One student in three has a wrong answer, to each question in turn."""
    bank, files = Bank(assignment := load(lab)), {}
    checked = [id for id, asked in assignment.questions.items() if not asked.written]
    right, wrong = answers(bank, checked)
    names = [*assignment.graded_names, *assignment.settings.helpers]
    functions = {name.rpartition(".")[2] for name in names}.union(*map(bank.master.methods, names))
    for number in range(size):
        who, work = (
            (f"wrong-{number}", next(wrong))
            if number % 3 == 2
            else (f"right-{number}", next(right))
        )
        if isinstance(work, dict):
            files |= {f"{who}/{p}": signed(text, functions, number) for p, text in work.items()}
        else:
            cells = [replace(cell, source=signed(cell.source, functions, number)) for cell in work]
            files[f"{who}.ipynb"] = to_ipynb([Cell("code", f"STUDENT = {number}"), *cells])
    return write_files(next(folders), {name: text.encode() for name, text in files.items()})


def grade_a_class(lab: Path, size: int) -> tuple[float, int]:
    """Return CPU seconds a student, and how many right students did not get full marks."""
    students, marks = class_of(lab, size), next(folders)
    cost = timed([[RLGRADE, "grade", lab, students, "--out", marks, "--jobs", "1"]])
    checked = {id for id, asked in load(lab).questions.items() if not asked.written}
    results = (json.loads(path.read_bytes()) for path in marks.glob("results/right-*.json"))
    passed = ({q["id"] for q in r["questions"] if q["status"] == "passed"} for r in results)
    return cost.cpu / size, sum(ids != checked for ids in passed)


def losses_by_seed(lab: Path, seeds: int) -> list[str]:
    assignment = load(lab)
    checked = [id for id, asked in assignment.questions.items() if not asked.written]
    solution = Submission("solution", Bank(assignment).whole.handed_in)
    with Grader(Job(assignment, 0)) as grader:
        results = {seed: grader.grade(solution, checked, seed) for seed in range(seeds)}
    return [
        f"{id} under seed {seed}"
        for seed, result in results.items()
        for id in sorted({*checked} - {q.id for q in result.questions if q.status == "passed"})
    ]


def under_nbclient(homework: Homework, options: argparse.Namespace) -> tuple[float, str]:
    """Run a copy, since notebooks save their results."""
    known = json.loads(options.times.read_text()) if options.times.exists() else {}
    cpu, signs = known.get(homework.name, (0, ">"))
    if ">" in signs and cpu < options.limit:
        copy = shutil.copytree(homework.folder, next(folders))
        paths = os.pathsep.join(map(str, [copy, *map(Path.resolve, options.extras)]))
        run = [sys.executable, PLAIN_RUN, homework.solved, str(options.limit)]
        shell = ["env", f"PYTHONPATH={paths}", "OMP_NUM_THREADS=1", "sh", "-c", '"$@" > signs', "-"]
        cpu, signs = timed([[*shell, *run]], cwd=copy).cpu, (copy / "signs").read_text()
        options.times.write_text(json.dumps(known | {homework.name: (cpu, signs)}, indent=1))
    return cpu, signs


def measure(homework: Homework, options: argparse.Namespace, ratios: list[float]) -> str:
    lab, importing = options.labs / homework.name, "-"
    if not (lab / "assignment.toml").exists():
        solved, questions = homework.folder / homework.solved, homework.questions
        cost = timed([[RLGRADE, "import", solved, "--out", lab, "--questions", questions]])
        importing = f"{cost.cpu:.1f}"
    asked = load(lab).questions.values()
    checked = sum(not question.written for question in asked)
    row = f"{checked:2} of {len(asked):<2} {importing:>6}"
    if checked and options.students:
        each, rejected = grade_a_class(lab, options.students)
        row += f"  {each:9.2f}"
        if homework.solved.endswith(".ipynb"):
            plain, signs = under_nbclient(homework, options)
            ratios.append(plain / each)
            row += f"  {plain:8.1f}  {plain / each:5.1f}x {signs:2}"
        row += f"  {rejected} right students lost marks." * bool(rejected)
    if checked and options.seeds:
        lost = losses_by_seed(lab, options.seeds)
        row += f"  Lost under {options.seeds} seeds: {', '.join(lost) or 'nothing'}."
    return row


def homeworks(options: argparse.Namespace) -> Iterator[Homework]:
    if not options.folders:
        sample = next(folders).with_name("bundled") / "sample"
        subprocess.run([RLGRADE, "sample", sample], check=True, capture_output=True)
        yield Homework(sample, "solved.ipynb", QUESTIONS)
    for folder in options.folders:
        for path in sorted(folder.resolve().glob(f"{options.only}/trial.toml")):
            about = tomllib.loads(path.read_text(encoding="utf-8"))
            yield Homework(path.parent, about["solved"], ",".join(about["questions"]))


def parsed_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("folders", type=Path, nargs="*")
    add("--only", default="*", help="a pattern for the homeworks' folders")
    add("--students", type=int, default=30, help="0 to grade no class")
    add("--seeds", type=int, default=0, help="grade each solution under so many seeds")
    add("--limit", type=int, default=120, help="CPU seconds for nbclient")
    add("--extras", type=Path, action="append", default=[], help="packages for nbclient")
    add("--times", type=Path, default=next(folders), help="a file that keeps nbclient's times")
    kept = "keeps the assignments, as SET/NAME. A bank.toml in one gives its class their answers"
    add("--labs", type=Path, default=next(folders), help=kept)
    return parser.parse_args()


def main() -> None:
    options, ratios = parsed_options(), []
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("CPU seconds. For nbclient, > means that it was stopped, and ! that a cell failed.")
    print(f"{'Homework':36} Checked  Import  A student  nbclient  Ratio")
    for homework in homeworks(options):
        try:
            print(f"{homework.name:36}{measure(homework, options, ratios)}", flush=True)
        except SystemExit as failure:
            print(f"{homework.name:36}{str(failure).strip().splitlines()[-1]}", flush=True)
    if ratios:
        spread = f"from {min(ratios):.1f}x to {max(ratios):.1f}x"
        reach = f"{sum(ratio >= GOAL for ratio in ratios)} of {len(ratios)} reach {GOAL}x"
        print(f"Median {statistics.median(ratios):.1f}x, {spread}; {reach}.")


if __name__ == "__main__":
    main()

"""`rlgrade demo`."""

from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path

from rlgrade.authoring.specimens import mutants
from rlgrade.classroom.store import Store
from rlgrade.commands import grade
from rlgrade.grading.assignment.bank import Answer, Bank
from rlgrade.grading.assignment.copies import write_files
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import find
from rlgrade.notebook.writing import to_ipynb
from rlgrade.reports.terminal import print_feedback


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("assignment", metavar="ASSIGNMENT", nargs="?", default="network-lab")
    add("--out", metavar="DIR", type=Path, default=Path("rlgrade-demo"))


def run(args: Namespace) -> int:
    assignment, folder = find(args.assignment), args.out / "submissions"
    assignment.require_packages()
    Store(args.out).require_for(assignment.name)
    bank, master = Bank(assignment), Master(assignment)
    sample = _sample(bank)
    students = {f"{'wrong' if a.expect else 'right'}-{name}": name for name, a in sample.items()}
    notebooks = {"right-model-solution": master.solved, "untouched-handout": master.blank}
    notebooks |= {student: bank.cells(name) for student, name in students.items()}
    checked = [id for id, asked in assignment.questions.items() if not asked.written]
    for id in [] if sample or master.layout else checked:
        for mutant in islice(mutants(assignment, [id]), 1):  # for want of a bank
            notebooks[f"wrong-{id.replace('.', '-')}"] = mutant.cells
    files = {f"{name}.ipynb": to_ipynb(cells) for name, cells in notebooks.items()}
    whole = files["right-model-solution.ipynb"]
    files["cut-off-file.ipynb"] = whole[: len(whole) // 2]
    written = f"{len(files)} notebooks"
    if master.layout:
        files, written = _folders(master, bank, students), f"{len(notebooks)} folders"
    write_files(folder, {name: text.encode() for name, text in files.items()})
    command = [args.assignment, str(folder), "--out", str(args.out)]
    if answered := {answer.question for answer in sample.values()}:
        command += ["--questions", ",".join(id for id in assignment.questions if id in answered)]
    print(f"Wrote {written} to {folder}.\n$ rlgrade grade {' '.join(command)}\n")
    parser = ArgumentParser()
    grade.configure(parser)
    results = grade.grade(parser.parse_args(command), "preferred")
    wrong = [r for r in results if r.student.startswith("wrong-") and r.score is not None]
    if shown := max(wrong, key=lambda result: (result.score, result.student), default=None):
        page = Store(args.out).feedback_path(shown.student)
        print(f"\nEach student gets a page, such as {page}. It says:\n")
        print_feedback(shown)
    return int(any(result.status == "grader-error" for result in results))


def _folders(master: Master, bank: Bank, students: dict[str, str]) -> dict[str, str]:
    assert master.layout
    copies = {"right-model-solution": master.modules, "untouched-handout": master.layout.blank}
    copies |= {student: bank.modules(name) for student, name in students.items()}
    return {f"{name}/{path}": text for name, own in copies.items() for path, text in own.items()}


def _sample(bank: Bank) -> dict[str, Answer]:
    """Return the answers marked `demo`, or else a right and a wrong one to each function."""
    if marked := {name: answer for name, answer in bank.answers.items() if answer.demo}:
        return marked
    first: dict[tuple[str, bool], str] = {}
    for name, answer in bank.answers.items():
        if any(map(bank.master.definitions, bank.assignment.names(answer.question))):
            first.setdefault((answer.question, bool(answer.expect)), name)
    return {name: bank.answers[name] for name in first.values()}

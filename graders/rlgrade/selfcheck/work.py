"""What a self-check is asked to look at, and reading that from a saved notebook."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from rlgrade.errors import UsageError
from rlgrade.grading.assignment.master import read_work
from rlgrade.grading.assignment.settings import Assignment, find
from rlgrade.notebook.folder.layout import text_of
from rlgrade.notebook.intake.entry import Entry
from rlgrade.notebook.intake.files import EMPTY, in_folder, on_disk
from rlgrade.notebook.intake.project import homes
from rlgrade.notebook.intake.saved import read_saved
from rlgrade.selfcheck import order
from rlgrade.selfcheck.neighbours import Neighbours
from rlgrade.selfcheck.recognition import recognise, recognise_folder
from rlgrade.submission import Cell, Submission, code_of


class Work(Struct, frozen=True):
    submission: Submission
    ids: list[str]
    as_run: list[Cell]  # the same code, in the order in which it last ran
    helpers: list[str] = []  # the files that the code names
    live: bool = False  # so there is no prose, and there may be old versions of cells
    watched: list[str] = []  # the paths of a folder's modules


def saved_work(path: Path, named: str | None, questions: str | None) -> tuple[Assignment, Work]:
    if (folder := find(named) if named else recognise_folder(path)) and folder.settings.modules:
        return folder, folder_work(path, folder, questions)
    cells, document = read_saved(path)
    for index in _interrupted(document):
        cells[index] = replace(cells[index], interrupted=True)
    beside = Neighbours(path.parent, code_of(cells), path.name)
    assignment = find(named) if named else recognise(cells, _stated(document), beside.sources)
    submission = Submission(path.stem, cells, beside.files)
    ids = assignment.chosen(questions)
    return assignment, Work(submission, ids, order.as_run(cells), beside.named)


def folder_work(path: Path, assignment: Assignment, questions: str | None) -> Work:
    """One module stands for its folder, of which only what the code hints at is read."""
    if not path.exists():
        raise UsageError(f"{path} does not exist. Give the path of your folder.")
    path, modules = path.resolve(), assignment.settings.modules
    files = in_folder(path) if path.is_dir() else [on_disk(str(path), path.name)]
    if path.suffix == ".py":
        home = Path(min(homes([path.as_posix()], modules), default=path.parent))
        own = [p for p in {path, *(home / module for module in modules)} if p.is_file()]
        code = "\n".join(text_of(module.read_bytes(), module.name) for module in own)
        for folder in {home, path.parent}:
            own += [folder / name for name in Neighbours(folder, code).files]
        files = [on_disk(str(p), p.relative_to(home).as_posix()) for p in sorted(set(own))]
    files = [file for file in files if file.fault != EMPTY]
    submission = read_work(assignment, Entry(path.stem, files))
    if submission.problem:
        raise UsageError(submission.problem)
    watched = [str(file.source) for file in files if file.name.endswith(".py")]
    return Work(submission, assignment.chosen(questions), [], watched=watched)


def _interrupted(document: object) -> list[int]:
    def was_stopped(cell: object) -> bool:
        match cell:
            case {"outputs": [*_, {"ename": "KeyboardInterrupt"}]}:
                return True
        return False

    match document:
        case {"cells": list(cells)}:
            return [index for index, cell in enumerate(cells) if was_stopped(cell)]
    return []


def _stated(document: object) -> str:
    match document:
        case {"metadata": {"rlgrade": {"assignment": str(name)}}}:
            return name
    return ""

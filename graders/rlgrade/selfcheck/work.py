"""What a self-check is asked to look at, and reading that from a saved notebook."""

import json
from pathlib import Path
from typing import Any

from msgspec import Struct

from rlgrade.assignment.settings import Assignment, find
from rlgrade.errors import UsageError
from rlgrade.intake.files import on_disk
from rlgrade.intake.notebook import Unreadable, read_cells
from rlgrade.selfcheck import order
from rlgrade.selfcheck.neighbours import Neighbours
from rlgrade.selfcheck.recognition import code_of, recognise
from rlgrade.submission import Cell, Submission


class Work(Struct, frozen=True):
    submission: Submission
    ids: list[str]
    as_run: list[Cell]  # the same code, in the order in which it last ran
    helpers: list[str] = []  # the files that the code names
    live: bool = False  # so there is no prose, and there may be old versions of cells


def saved_work(path: Path, named: str | None, questions: str | None) -> tuple[Assignment, Work]:
    cells, document = read_saved(path)
    beside = Neighbours(path.parent, code_of(cells), path.name)
    assignment = find(named) if named else recognise(cells, _stated(document), beside.sources)
    submission = Submission(path.stem, cells, beside.files)
    ids = assignment.chosen(questions)
    return assignment, Work(submission, ids, order.as_run(cells), beside.named)


def read_saved(path: Path) -> tuple[list[Cell], Any]:
    """Return the cells, and the notebook's JSON unless it is a script."""
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise UsageError(f"{path} {problem}. Give the path of your notebook.")
    try:
        data = on_disk(str(path.resolve()), path.name).read()
        cells = read_cells(data, path.name)
    except Unreadable as error:
        raise UsageError(str(error)) from None
    return cells, None if path.suffix.lower() == ".py" else json.loads(data, strict=False)


def _stated(document: object) -> str:
    match document:
        case {"metadata": {"rlgrade": {"assignment": str(name)}}}:
            return name
    return ""

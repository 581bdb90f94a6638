"""The master notebook, with its solutions or without them."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from rlgrade.errors import UsageError
from rlgrade.grading.assignment.settings import MASTER_FOLDER, MASTERS, Assignment
from rlgrade.grading.assignment.versions import has_markers, solution, versions
from rlgrade.notebook.folder.layout import Layout, text_of
from rlgrade.notebook.intake.entry import Entry
from rlgrade.notebook.reading import Unreadable, read_cells
from rlgrade.submission import Cell, Submission, code_of

DEMONSTRATION_TAGS = {"demo", "demonstration"}


class Master:
    def __init__(self, assignment: Assignment) -> None:
        if (path := assignment.master_file) is None:
            wanted = f"{MASTER_FOLDER}/" if assignment.settings.modules else " or ".join(MASTERS)
            raise UsageError(f"{assignment.folder} has no {wanted}. Add one.")
        self.path = path
        self.layout: Layout | None = None
        if path.is_dir():
            self._read_folder(assignment)
            return
        try:
            cells = read_cells(data := path.read_bytes(), path.name)
        except Unreadable as error:
            raise UsageError(f"{assignment.folder}: {error}") from None
        if path.suffix == ".ipynb":
            cells = with_tags(cells, data)
        made = [
            versions(cell, partial(self.mistake, cells, n)) for n, cell in enumerate(cells, start=1)
        ]
        self.solved = [solved for solved, _, _ in made]
        self.blank = [blank for _, blank, _ in made]
        self.solution_lines = [lines for _, _, lines in made]  # of each solved cell, from 1

    def _read_folder(self, assignment: Assignment) -> None:
        made = _modules(assignment)
        blank = {name: blank.source for name, (_, blank, _) in made.items()}
        self.modules = {name: solved.source for name, (solved, _, _) in made.items()}
        self.layout = _layout(assignment, blank, assignment.given_files())
        self.solved = self.layout.cells(self.modules, with_calls=True)
        self.blank = self.layout.cells(blank, with_calls=True)
        self.solution_lines = [made[c.file][2] if c.file in made else set() for c in self.solved]

    @property
    def handed_in(self) -> list[Cell]:
        """The solution as it is graded when a student hands it in."""
        return self.layout.cells(self.modules) if self.layout else self.solved

    def mistake(self, cells: list[Cell], cell: int, line: int, problem: str) -> UsageError:
        """Return an error that points to a line of these cells, as the author's editor counts."""
        if file := cells[cell - 1].file:
            return UsageError(f"{self.path / file}, line {line}: {problem}")
        if self.path.suffix != ".py":
            return UsageError(f"{self.path}, cell {cell}, line {line}: {problem}")
        above = [text for earlier in cells[: cell - 1] for text in earlier.source.split("\n")]
        lines = enumerate(self.path.read_text("utf-8", "replace").split("\n"), start=1)
        for text in filter(str.strip, [*above, *cells[cell - 1].source.split("\n")[:line]]):
            line = next((number for number, written in lines if text in written), line)
        return UsageError(f"{self.path}, line {line}: {problem}")


def layout_of(assignment: Assignment) -> Layout | None:
    """A kit has no master, and holds the blank modules among its given files."""
    if not (modules := assignment.settings.modules):
        return None
    given = assignment.given_files()
    if assignment.master_file:
        blank = {name: blank.source for name, (_, blank, _) in _modules(assignment).items()}
    else:
        blank = {name: text_of(given.pop(name, b""), name) for name in modules}
    return _layout(assignment, blank, given)


def _modules(assignment: Assignment) -> dict[str, tuple[Cell, Cell, set[int]]]:
    def mistake(path: Path, line: int, problem: str) -> UsageError:
        return UsageError(f"{path}, line {line}: {problem}")

    made = {}
    for name in assignment.settings.modules:
        if not (path := assignment.folder / MASTER_FOLDER / name).is_file():
            raise UsageError(f"{path} is missing, but `modules` lists it. Add it.")
        cell = Cell("code", text_of(path.read_bytes(), name), file=name)
        made[name] = versions(cell, partial(mistake, path))
    return made


def _layout(assignment: Assignment, blank: dict[str, str], given: dict[str, bytes]) -> Layout:
    return Layout(blank, list(assignment.settings.scripts), given, assignment.settings.commands)


def read_work(assignment: Assignment, entry: Entry) -> Submission:
    def handout() -> str:
        return code_of(Master(assignment).blank) if assignment.master_file else ""

    return entry.load(assignment.graded_names, handout, layout_of(assignment))


class _Metadata(Struct):
    tags: list[str] = []
    nbgrader: dict[str, Any] = {}


def with_tags(cells: list[Cell], data: bytes) -> list[Cell]:
    """Write as markers what a notebook says of its code cells in their metadata."""
    saved = json.loads(data, strict=False).get("cells") or [{}] * len(cells)
    tagged = []
    for cell, stored in zip(cells, saved, strict=True):
        try:
            metadata = msgspec.convert(stored.get("metadata", {}), _Metadata)
        except msgspec.ValidationError:
            metadata = _Metadata()
        source, tags = cell.source, set(map(str.lower, metadata.tags))
        if ("solution" in tags or metadata.nbgrader.get("solution")) and not has_markers(source):
            source = solution(source)
        if tags & DEMONSTRATION_TAGS:
            source += "\n### DEMONSTRATION"
        tagged.append(replace(cell, source=source) if cell.kind == "code" else cell)
    return tagged

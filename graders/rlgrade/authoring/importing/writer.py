"""Write a draft as an assignment's files."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from rlgrade.authoring.importing.draft import Draft, Item, Test, checkpoint
from rlgrade.checks.imported import Landmark, as_python
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.settings import SETTINGS
from rlgrade.grading.assignment.versions import versions
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.writing import to_ipynb
from rlgrade.submission import Cell

CALL_SECONDS = 30  # nbgrader's limit for a cell
SPARE_LINES = 3  # that still mark a place, after a student has deleted the first
# What Otter's handout and ours put below the last question.
LAST_CELLS = [
    "To double-check your work, the cell below will rerun all of the autograder tests.",
    "## Submission",
    "## Before you hand in",
]


class Writer:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        both = [versions(cell, partial(_misplaced, cell)) for cell in draft.cells]
        self.solved, self.blank = Notebook([v[0] for v in both]), [v[1] for v in both]
        self.counts = Counter(line for cell in self.blank for line in _lines(cell))
        self.given = {statement.source for statement in Notebook(self.blank).statements}

    def files(self, title: str) -> dict[str, str]:
        texts = {
            SETTINGS: "\n".join(self._settings(title)),
            "master.ipynb": to_ipynb(self.draft.cells),
        }
        for name, hidden in (("checks.py", False), ("hidden_checks.py", True)):
            if tests := list(self._tests(hidden)):
                imports = "from rlgrade.checks import check_imported, question\n"
                texts[name] = "\n\n".join([imports, *tests])
        return texts

    def _settings(self, title: str) -> Iterator[str]:
        yield f"title = {quoted(title)}"
        yield f"# As in {self.draft.tool}, a mistake costs again wherever its code is used."
        yield f"stand_ins = false\n\n[limits]\ncall_seconds = {CALL_SECONDS}\n"
        for item in self.draft.items:
            yield f"[questions.{quoted(item.id) if not item.id.isascii() else item.id}]"
            yield f"points = {item.points:.10g}"
            if item.all_or_nothing:
                yield "all_or_nothing = true"
            yield from self.written(item) if item.written else [f"names = {self._names(item)}"]
            yield ""

    def written(self, item: Item) -> Iterator[str]:
        yield "written = true"
        if item.rubric:
            yield f"rubric = {quoted(item.rubric)}"
        above = self._landmarks(range(item.cell - 1, -1, -1))
        below = self._landmarks(range((item.until or item.cell) + 1, len(self.blank)))
        if not above:
            self.draft.notes.append(
                f"{item.id} is found only by its label: no text stands above it."
            )
            return
        start, after = above[0]
        between = self.blank[start + 1 : below[0][0] if below else None]
        given = dict.fromkeys(line for cell in between for line in _lines(cell))
        yield f"place.after = {quoted(after)}"
        yield f"place.before = {quoted([line for _, line in below] + LAST_CELLS)}"
        yield f"place.given = {quoted(list(given))}"

    def _names(self, item: Item) -> str:
        """Return the names that the tests read and that the student has to define."""
        read = []
        for test in item.tests:
            nodes = ast.walk(ast.parse(as_python(test.kind, test.source)))
            names = [node for node in nodes if isinstance(node, ast.Name)]
            own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
            read += [name.id for name in names if name.id not in own]
        return quoted([name for name in dict.fromkeys(read) if self._is_answer(name, item.cell)])

    def _is_answer(self, name: str, cell: int) -> bool:
        """A name that is set again below the tests is left out: its last value says nothing."""
        setting = [self.solved.statements[index] for index in self.solved.binders(name)]
        below = {f"cell {index + 1}" for index in range(cell, len(self.blank))}
        is_solved = any(statement.source not in self.given for statement in setting)
        return is_solved and below.isdisjoint(statement.place for statement in setting)

    def _landmarks(self, indices: range) -> list[tuple[int, str]]:
        """Return lines by which cells can be known in both tools' handouts, the nearest first."""
        found = (
            (index, max(unique, key=len))
            for index in indices
            if index in self.draft.fixed
            if (unique := [line for line in _lines(self.blank[index]) if self._marks(line)])
        )
        return list(islice(found, SPARE_LINES))

    def _marks(self, line: str) -> bool:
        return self.counts[line] == 1 and not line.startswith(checkpoint(""))

    def _tests(self, hidden: bool) -> Iterator[str]:
        for position, item in enumerate(self.draft.items, start=1):
            below = [
                (line, index - item.cell - 1) if index > item.cell + 1 else line
                for index, line in self._landmarks(range(item.cell, len(self.blank)))[:2]
            ]
            for number, test in enumerate(item.tests, start=1):
                if test.hidden == hidden:
                    at: list[Landmark] = [checkpoint(item.id), *item.lines, *below]
                    yield _function(item, test, f"{position}_{number}", at)


def _function(item: Item, test: Test, number: str, at: Sequence[Landmark]) -> str:
    options = {"kind": test.kind, "points": test.points, "hint": test.hint}
    listed = "".join(f"        {key}={value!r},\n" for key, value in options.items() if value)
    for key, lines in (("earlier", test.earlier), ("at", at)):
        items = "".join(f"            {line!r},\n" for line in lines)
        if items:
            listed += f"        {key}=[\n{items}        ],\n"
    plain = "'''" not in test.source and not re.search(r"[\x00-\x08\x0b-\x1f]", test.source)
    source = f"r'''\n{test.source}\n'''" if plain else repr(test.source)
    return (
        f"@question({item.id!r}, weight={test.weight!r})\n"
        f"def test_{number}(student):\n"
        f'    """Test {number.partition("_")[2]} passes."""\n'
        f"    check_imported(\n        student,\n        {source},\n{listed}    )\n"
    )


def _lines(cell: Cell) -> list[str]:
    return [line.strip() for line in cell.source.split("\n") if line.strip()]


def quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _misplaced(cell: Cell, line: int, problem: str) -> UsageError:
    return UsageError(f"in the cell that starts {cell.source[:40]!r}, {problem}")

"""The master notebook, with its solutions or without them."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial

from msgspec.structs import replace

from rlgrade.assignment.settings import MASTERS, Assignment
from rlgrade.assignment.written import PLACEHOLDER
from rlgrade.errors import UsageError
from rlgrade.intake.notebook import Unreadable, read_cells
from rlgrade.submission import Cell

MARKER = re.compile(
    r"(?i)^([ \t]*)(?:#+|<!--)\s*(BEGIN|END)\s+(SOLUTION\b|PROMPT\s*$)(\s+NO PROMPT)?"
)
SOLVED_LINE = re.compile(r"(?i)^(\s*)([\w, ]+?\s*=(?!=)\s*)?(.*?)\s*#\s*SOLUTION\s*$")
SHOUTED = re.compile(r"\s*#[#\s]*([A-Z][A-Z_ -]{8,20}?)[#\s]*")
SPELLINGS = ["BEGIN SOLUTION", "START SOLUTION", "END SOLUTION", "BEGIN HIDDEN TESTS"]


class Master:
    def __init__(self, assignment: Assignment) -> None:
        if (path := assignment.master_file) is None:
            raise UsageError(f"{assignment.folder} has no {' or '.join(MASTERS)}. Add one.")
        self.path = path
        try:
            cells = read_cells(path.read_bytes(), path.name)
        except Unreadable as error:
            raise UsageError(f"{assignment.folder}: {error}") from None
        made = [
            versions(cell, partial(self.mistake, cells, n)) for n, cell in enumerate(cells, start=1)
        ]
        self.solved = [solved for solved, _, _ in made]
        self.blank = [blank for _, blank, _ in made]
        self.solution_lines = [lines for _, _, lines in made]  # of each solved cell, from 1

    def mistake(self, cells: list[Cell], cell: int, line: int, problem: str) -> UsageError:
        """Return an error that points to a line of these cells, as the author's editor counts."""
        if self.path.suffix != ".py":
            return UsageError(f"{self.path}, cell {cell}, line {line}: {problem}")
        above = [text for earlier in cells[: cell - 1] for text in earlier.source.split("\n")]
        lines = enumerate(self.path.read_text("utf-8", "replace").split("\n"), start=1)
        for text in filter(str.strip, [*above, *cells[cell - 1].source.split("\n")[:line]]):
            line = next((number for number, written in lines if text in written), line)
        return UsageError(f"{self.path}, line {line}: {problem}")


def versions(cell: Cell, mistake: Callable[[int, str], UsageError]) -> tuple[Cell, Cell, set[int]]:
    solved: list[str] = []
    blank: list[str] = []
    solution: set[int] = set()
    region, opened = "", 0
    for number, line in enumerate(cell.source.split("\n"), start=1):
        if marker := MARKER.match(line):
            begins, kind = marker[2].upper() == "BEGIN", marker[3].strip().upper()
            if region != ("" if begins else kind):
                remedy = f"Add ### END {region}" if region else f"Add ### BEGIN {kind}"
                raise mistake(number, f"this marker has no partner. {remedy} above, in this cell.")
            region, opened = kind if begins else "", number
            if region == "SOLUTION" and not marker[4]:
                blank += _gap(cell, marker[1])
        elif problem := _miswritten(line):
            raise mistake(number, problem)
        elif cell.kind == "code" and (marked := SOLVED_LINE.match(line)) and not region:
            solved.append("".join(marked.groups("")))
            blank.append(f"{marked[1]}{marked[2] or ''}...")
            solution.add(len(solved))
        else:
            solved += [] if region == "PROMPT" else [line]
            solution.add(len(solved)) if region == "SOLUTION" else blank.append(line)
    if region:
        raise mistake(
            opened, f"this {region.lower()} never ends. Add ### END {region} to its cell."
        )
    return (
        replace(cell, source="\n".join(solved), execution_count=None),
        replace(cell, source="\n".join(blank), execution_count=None),
        solution,
    )


def _gap(cell: Cell, indent: str) -> list[str]:
    code = [f"{indent}# YOUR CODE HERE", f"{indent}raise NotImplementedError()"]
    return code if cell.kind == "code" else [PLACEHOLDER]


def _miswritten(line: str) -> str:
    """A marker that is not recognised would hand what it encloses to the class."""
    shouted = SHOUTED.fullmatch(line)
    if not shouted or not (close := get_close_matches(shouted[1], SPELLINGS, 1, cutoff=0.88)):
        return ""
    if "HIDDEN" in close[0]:
        return "students would get these tests. Move them to hidden_checks.py."
    return f"this looks like a marker. Write ### {close[0].replace('START', 'BEGIN')}."

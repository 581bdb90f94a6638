"""The master notebook, with its solutions or without them."""

import re

from msgspec.structs import replace

from rlgrade.assignment.settings import MASTERS, Assignment
from rlgrade.assignment.written import PLACEHOLDER
from rlgrade.errors import UsageError
from rlgrade.intake.notebook import Unreadable, read_cells
from rlgrade.submission import Cell

MARKER = re.compile(r"(?i)^([ \t]*)(?:#+|<!--)\s*(BEGIN|END)\s+SOLUTION\b")
SOLVED_LINE = re.compile(r"(?i)^(\s*)([\w, ]+?\s*=(?!=)\s*)?(.*?)\s*#\s*SOLUTION\s*$")


class Master:
    def __init__(self, assignment: Assignment) -> None:
        if (path := assignment.master_file) is None:
            raise UsageError(f"{assignment.folder} has no {' or '.join(MASTERS)}.")
        try:
            cells = read_cells(path.read_bytes(), path.name)
        except Unreadable as error:
            raise UsageError(f"{assignment.folder}: {error}") from None
        versions = [_versions(cell, f"{path}, cell {n}") for n, cell in enumerate(cells, start=1)]
        self.solved = [solved for solved, _, _ in versions]
        self.blank = [blank for _, blank, _ in versions]
        self.solution_lines = [lines for _, _, lines in versions]  # of each solved cell, from 1


def _versions(cell: Cell, place: str) -> tuple[Cell, Cell, set[int]]:
    solved: list[str] = []
    blank: list[str] = []
    solution: set[int] = set()
    opened = 0
    for number, line in enumerate(cell.source.split("\n"), start=1):
        if marker := MARKER.match(line):
            begins = marker[2].upper() == "BEGIN"
            if begins == bool(opened):
                remedy = (
                    "End the earlier solution first" if begins else "Add a BEGIN SOLUTION above"
                )
                raise UsageError(f"{place}, line {number}: this marker has no partner. {remedy}.")
            opened = number if begins else 0
            if begins and cell.kind == "code":
                blank += [f"{marker[1]}# YOUR CODE HERE", f"{marker[1]}raise NotImplementedError()"]
            elif begins:
                blank.append(PLACEHOLDER)
        elif cell.kind == "code" and (marked := SOLVED_LINE.match(line)) and not opened:
            solved.append("".join(marked.groups("")))
            blank.append(f"{marked[1]}{marked[2] or ''}...")
            solution.add(len(solved))
        else:
            solved.append(line)
            solution.add(len(solved)) if opened else blank.append(line)
    if opened:
        raise UsageError(f"{place}, line {opened}: this solution never ends. Add ### END SOLUTION.")
    return (
        replace(cell, source="\n".join(solved), execution_count=None),
        replace(cell, source="\n".join(blank), execution_count=None),
        solution,
    )

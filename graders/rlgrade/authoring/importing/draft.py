"""What the reader of either format makes of a notebook."""

import re
from dataclasses import dataclass, field

from rlgrade.checks.imported import Kind
from rlgrade.grading.assignment.versions import has_markers
from rlgrade.submission import Cell


@dataclass
class Test:
    source: str
    weight: float
    hidden: bool
    kind: Kind = "cell"
    points: float | None = None  # out of which a final number is partial credit
    hint: str | None = None
    earlier: list[str] = field(default_factory=list)


@dataclass
class Item:
    """A question. `cell` indexes the master: its tests' place, or its written answer."""

    id: str
    points: float
    cell: int
    tests: list[Test] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # that mark the place in the tool's own handout
    written: bool = False
    until: int | None = None  # a written answer's last cell, if it has several
    rubric: str = ""
    all_or_nothing: bool = False


@dataclass
class Draft:
    tool: str
    cells: list[Cell] = field(default_factory=list)  # the master's, with our markers
    fixed: set[int] = field(default_factory=set)  # cells that students get and do not edit
    items: list[Item] = field(default_factory=list)
    files: list[str] | None = None  # that students get; None for those that the notebook names
    notes: list[str] = field(default_factory=list)  # what could not be carried over

    def add(self, cell: Cell, *, fixed: bool = False) -> int:
        if fixed:
            self.fixed.add(len(self.cells))
        self.cells.append(cell)
        return len(self.cells) - 1

    def keeps(self, listed: str | None) -> bool:
        """Whether it has tests to keep. If the listed questions are its own, only they stay."""
        wanted = set(re.findall(r"[^,;\s]+", listed or ""))
        has_tests = any(item.tests for item in self.items)
        has_code = any(cell.kind == "code" and has_markers(cell.source) for cell in self.cells)
        if not self.items or (has_code and not has_tests) or wanted - {i.id for i in self.items}:
            return False
        self.items = [item for item in self.items if not wanted or item.id in wanted]
        return True


def checkpoint(id: str) -> str:
    return f"# Checked here: {id}"

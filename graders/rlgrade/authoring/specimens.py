"""Notebooks whose marks are known beforehand: the solution, the handout, the bank and mutants."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from typing import Literal

from msgspec.structs import replace

from rlgrade.authoring.mutations import mutations
from rlgrade.grading.assignment.bank import Bank
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.notebook.notebook import Notebook
from rlgrade.submission import Cell

Kind = Literal["solution", "blank", "right", "wrong", "mutant"]


@dataclass(eq=False)
class Specimen:
    kind: Kind
    name: str
    ids: list[str]
    cells: list[Cell]
    expect: str | None = None  # the first finding's code
    diff: str = ""


def banked(assignment: Assignment, ids: list[str]) -> Iterator[Specimen]:
    bank = Bank(assignment)
    for name, answer in bank.answers.items():
        cells = bank.cells(name)  # also of other questions, so that a misspelt one is reported
        if answer.question in ids:
            kind: Kind = "wrong" if answer.expect else "right"
            yield Specimen(kind, f"[{name}]", [answer.question], cells, answer.expect)


def mutants(assignment: Assignment, ids: list[str]) -> Iterator[Specimen]:
    master = Master(assignment)
    notebook = Notebook(master.solved)
    for index, statement in enumerate(notebook.statements):
        if not (number := notebook.cell_of(statement)):
            continue
        at, skipped = number - 1, statement.line - 1
        cell = master.solved[at]
        if statement.source not in cell.source:  # reading a cell's magics empties its blank lines
            cell = replace(cell, source=re.sub(r"(?m)^[ \t]+$", "", cell.source))
        *above, rest = cell.source.split("\n", skipped)
        if statement.source not in rest:  # it was a magic, which has been rewritten
            continue
        owned = _owned(assignment, notebook, index, master.solution_lines[at])
        faults = (
            (id, mutated)
            for id in ids
            if owned.get(id)
            for mutated in mutations(statement.source, {line - skipped for line in owned[id]})
        )
        for id, mutated in faults:
            cells = list(master.solved)
            source = "\n".join([*above, rest.replace(statement.source, mutated, 1)])
            cells[at] = replace(cell, source=source)
            diff = unified_diff(cell.source.split("\n"), source.split("\n"), n=1, lineterm="")
            yield Specimen("mutant", statement.place, [id], cells, diff="\n".join([*diff][3:]))


def _owned(
    assignment: Assignment, notebook: Notebook, index: int, lines: set[int]
) -> dict[str, set[int]]:
    """Share a statement's marked lines among questions. Those of a graded method are its own."""
    owned: dict[str, set[int]] = defaultdict(set)
    for id in assignment.questions:
        for name in (name for name in assignment.names(id) if "." in name):
            if index in notebook.binders(name)[-1:] and (method := notebook.code(name)):
                owned[id] |= lines & {*range(method.line, method.last_line + 1)}
    statement = notebook.statements[index]
    rest = lines.intersection(range(statement.line, statement.last_line + 1))
    if not (rest := rest.difference(*owned.values())):
        return owned
    owner = _owner(assignment, notebook, index)
    if not owner or "." not in "".join(assignment.names(owner)):
        owned[owner] |= rest
        return owned
    # A method answers only for its private helpers, and not for all else that its class needs.
    parts = statement.node.body if isinstance(statement.node, ast.ClassDef) else [statement.node]
    shift = statement.last_line - (statement.node.end_lineno or 0)
    for part in (part for part in parts if part.lineno + shift in rest):
        for id in assignment.questions:
            if getattr(part, "name", "") in _called(notebook, assignment.names(id)):
                first, last = part.lineno + shift, (part.end_lineno or 0) + shift
                owned[id] |= rest.intersection(range(first, last + 1))
                break
    return owned


def _called(notebook: Notebook, names: list[str]) -> set[str]:
    code = "\n".join(found.source for found in map(notebook.code, names) if found)
    return set(re.findall(r"\w+", code))


def _owner(assignment: Assignment, notebook: Notebook, index: int) -> str:
    """A statement belongs to the question that it answers, or else the smallest that needs it."""
    ranks = {}
    for id in assignment.questions:
        names = assignment.names(id)
        if names and index in (needed := notebook.needs(names).statements):
            ranks[id] = not any(index in notebook.binders(name) for name in names), len(needed)
    return min(ranks, key=ranks.__getitem__, default="")

"""Refuse to hand out what holds an answer. One forgotten marker would reach the whole class."""

import ast
import re
from contextlib import suppress
from pathlib import Path

from rlgrade.errors import UsageError
from rlgrade.grading.assignment.markers import region_marker, solved_line
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.grading.written.record import written_answer
from rlgrade.notebook.members import FUNCTIONS
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.reading import Unreadable, read_cells
from rlgrade.notebook.statements import Statement

GIVEN = re.compile(r"[^#\s]\s*#\s*GIVEN\s*$")
MARK_IT = "Put it between ### BEGIN SOLUTION and ### END SOLUTION"


def refuse_unmarked(assignment: Assignment, master: Master) -> None:
    solution = _Solution(assignment, master)
    for id, asked in assignment.questions.items():
        if asked.is_prose:
            model = written_answer(master.solved, id, asked.place)
            if model and model == written_answer(master.blank, id, asked.place):
                problem = f"the answer to {id!r} is not marked, so students would get it"
                raise UsageError(f"{master.path}: {problem}. {MARK_IT}.")
        for name in assignment.names(id):
            if statement := solution.exposed(name):
                problem = (
                    f"the solution of {id!r} is not marked, so students would get `{name}`. "
                    f"{MARK_IT}; or, if they are meant to get it, end this line with # GIVEN."
                )
                cell = solution.notebook.cell_of(statement) or 1
                raise master.mistake(master.solved, cell, statement.line, problem)


def refuse_secret_parts(path: Path) -> None:
    """Markers work only in the master: any other file goes out whole."""
    if path.suffix.lower() not in (".py", ".ipynb", ".md"):
        return
    data = path.read_bytes()
    text = data.decode(errors="replace")
    if path.suffix.lower() == ".ipynb":
        with suppress(Unreadable):
            text = "\n".join(cell.source for cell in read_cells(data, path.name))
    for line in text.split("\n"):
        solved = path.suffix.lower() != ".md" and solved_line(line)
        marker = region_marker(line)
        if (marker and marker.region != "PROMPT") or (
            solved and solved.code and "SOLUTION" in line
        ):
            raise UsageError(
                f"{path}: students would get this file with what {line.strip()[:60]!r} marks. "
                "Move solutions to the master, and hidden tests to hidden_checks.py."
            )


class _Solution:
    def __init__(self, assignment: Assignment, master: Master) -> None:
        self.master, self.notebook = master, Notebook(master.solved)
        self.graded = {name for id in assignment.questions for name in assignment.names(id)}
        self.handout = Notebook(master.blank)
        methods = filter(None, (self.handout.code(name) for name in self.graded if "." in name))
        self.handed_out = {ast.dump(s.node) for s in [*self.handout.statements, *methods]}

    def exposed(self, name: str) -> Statement | None:
        """Return the statement that gives the name's answer away, if there is one."""
        notebook = self.notebook
        if not (last := notebook.code(name)):
            return None
        binders = notebook.binders(name)
        is_elsewhere = binders[-1] in notebook.imports or not notebook.cell_of(last)
        if is_elsewhere and notebook.files != self.handout.files:
            return None  # it is in a `%%writefile` cell, which has markers
        heading = [*self._lines(last).values()][: len(getattr(last.node, "decorator_list", [])) + 1]
        if any(map(GIVEN.search, heading)):
            return None
        if "." in name:
            return None if self._is_hidden(last) else last
        own = map(notebook.statements.__getitem__, self._own_statements(name, binders[-1]))
        return None if any(map(self._is_hidden, own)) else last

    def _own_statements(self, name: str, binder: int) -> set[int]:
        """Return those whose marking counts for this name, which a marked helper's does not."""
        notebook = self.notebook
        node = notebook.statements[binder].node
        value = getattr(node, "value", None)
        functions = {part.name for part in ast.walk(node) if isinstance(part, FUNCTIONS)}
        if name in functions or isinstance(value, ast.Lambda):
            return {binder}
        aliased = value.id if isinstance(value, ast.Name) else ""
        if aliased not in self.graded and (definitions := notebook.definitions(aliased)):
            return {binder, definitions[-1]}
        needed = notebook.needs([name]).statements
        naming = {binder} | {i for i in needed if _names(notebook.statements[i], name)}
        if isinstance(node, ast.ClassDef):
            return {index for index in naming if index >= binder}  # methods may be added later
        # A variable's solution may also be a helper that no other question accounts for.
        others = [other for other in self.graded - {name} if needed & set(notebook.binders(other))]
        return naming | (needed - notebook.needs(others).statements)

    def _is_hidden(self, statement: Statement) -> bool:
        """Whether a marker covers some of its code, and no copy of it stands unmarked."""
        if not (cell := self.notebook.cell_of(statement)):
            return False
        marked = self.master.solution_lines[cell - 1]
        lines = self._lines(statement).items()
        covered = any(n in marked and text.strip()[:1] not in ("", "#") for n, text in lines)
        return covered and ast.dump(statement.node) not in self.handed_out

    def _lines(self, statement: Statement) -> dict[int, str]:
        cell = self.notebook.cell_of(statement)
        lines = self.master.solved[cell - 1].source.split("\n") if cell else []
        end = statement.line + statement.source.count("\n")
        return dict(list(enumerate(lines, start=1))[statement.line - 1 : end])


def _names(statement: Statement, name: str) -> bool:
    """Whether it uses the name as it runs, and not merely as a function's own variable."""
    if isinstance(statement.node, FUNCTIONS):
        parts: list[ast.AST] = list(statement.node.decorator_list)
    else:
        parts = [] if isinstance(statement.node, ast.ClassDef) else [statement.node]
    nodes = (node for part in parts for node in ast.walk(part))
    return any(isinstance(node, ast.Name) and node.id == name for node in nodes)

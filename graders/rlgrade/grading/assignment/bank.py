"""`bank.toml`: right and wrong answers, each a few lines that replace one definition."""

import ast
from contextlib import suppress
from pathlib import Path
from textwrap import dedent, indent

from msgspec import Struct
from msgspec.structs import replace

from rlgrade.errors import UsageError
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.grading.assignment.toml import mistake, read_toml, suggestion
from rlgrade.notebook.members import FUNCTIONS, first_line
from rlgrade.notebook.notebook import DEFINITIONS, Notebook
from rlgrade.submission import Cell


class Answer(Struct, frozen=True, forbid_unknown_fields=True):
    """Replaces the master's `def`, or for a variable its cell, by `code` or by an edited copy."""

    question: str
    expect: str | None = None  # the first finding's code; none for a right answer
    code: str | None = None
    edits: dict[str, str] = {}  # old text = new text
    demo: bool = False  # include it in `rlgrade demo`


class Bank:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.answers: dict[str, Answer] = {}
        self.files: dict[str, Path] = {}
        for path in assignment.bank_files:
            for name, answer in read_toml(path, dict[str, Answer]).items():
                self.files[name] = path
                if self.answers.setdefault(name, answer) is not answer:
                    raise self._error(name, name, "the name is taken in another bank. Change it.")
        self.whole = Master(assignment)
        self.master = Notebook(self.whole.solved)

    def cells(self, name: str) -> list[Cell]:
        """Return the master notebook with this answer in place of the solution."""
        if self.whole.layout:
            return self.whole.layout.cells(self.modules(name))
        index, start, end = self._region(name, self.answers[name].question)
        cells = list(self.master.cells)
        cells[index] = replace(
            cells[index], source=self._with(name, cells[index].source, start, end)
        )
        return cells

    def modules(self, name: str) -> dict[str, str]:
        """The same, for homework that is a folder."""
        index, start, end = self._region(name, self.answers[name].question)
        path, solved = self.master.cells[index].file, self.whole.modules
        return solved | {path: self._with(name, solved[path], start, end)}

    def _with(self, name: str, source: str, start: int, end: int) -> str:
        answer, lines = self.answers[name], source.split("\n")
        above, code = "", "\n".join(lines[start:end])
        if answer.code is not None:
            above, code = _placed(code, answer.code.strip("\n"))
        for old, new in answer.edits.items():
            if old not in code:
                problem = f"{old!r} is not in the code that it edits. Copy it from the master."
                raise self._error(name, "edits", problem)
            code = code.replace(old, new)
        lines[start:end] = [code]
        if above:
            lines.insert(0, above)
        return "\n".join(lines)

    def _region(self, name: str, question: str) -> tuple[int, int, int]:
        if question not in self.assignment.questions:
            remedy = suggestion(question, self.assignment.questions)
            raise self._error(name, "question", f"there is no question {question!r}. {remedy}")
        graded = self.assignment.names(question)[:1]
        if not graded or not (statement := self.master.code(graded[0])):
            problem = f"the master defines nothing for {question!r} to replace. Check its `names`."
            raise self._error(name, "question", problem)
        cell = self.master.cell_of(statement) - 1
        if isinstance(statement.node, DEFINITIONS):
            return cell, statement.line - 1, statement.line + statement.source.count("\n")
        return cell, 0, self.master.cells[cell].source.count("\n") + 1

    def _error(self, name: str, key: str, problem: str) -> UsageError:
        return mistake(self.files[name], (name, key), f"in [{name}], {problem}")


def _placed(solution: str, code: str) -> tuple[str, str]:
    """A method may be written at the margin. Its imports and helpers then go above its class."""
    margin = solution[: len(solution) - len(solution.lstrip(" \t"))]
    if not margin:
        return "", code
    lines = dedent(code).split("\n")
    with suppress(SyntaxError):
        nodes = ast.parse(dedent(code)).body
        methods = list(filter(_is_method, nodes)) or nodes[-1:]
        own = {n for node in methods for n in range(first_line(node), (node.end_lineno or 0) + 1)}
        outside = [line for n, line in enumerate(lines, 1) if n not in own]
        inside = [line for n, line in enumerate(lines, 1) if n in own]
        return "\n".join(outside).strip("\n"), indent("\n".join(inside), margin)
    return "", indent(dedent(code), margin)


def _is_method(node: ast.stmt) -> bool:
    if not isinstance(node, FUNCTIONS):
        return False
    signs = [*map(ast.unparse, node.decorator_list), *(arg.arg for arg in node.args.args[:1])]
    return not {"self", "staticmethod", "classmethod"}.isdisjoint(signs)

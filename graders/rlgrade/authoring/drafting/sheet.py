"""A cell or a file of the solution, as lines that can be given, hidden or only handed out."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from msgspec.structs import replace

from rlgrade.authoring.drafting.kin import ASKS, SOLVED, margin, with_our_markers
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.versions import Role, has_markers, marked_lines, solution, stub
from rlgrade.notebook.magics import NOT_PYTHON, to_python
from rlgrade.notebook.members import FUNCTIONS, first_line
from rlgrade.notebook.notebook import DEFINITIONS
from rlgrade.notebook.statements import Unparsed, parses, repaired
from rlgrade.submission import Cell

CELL_MAGIC = re.compile(r"\A((?:[ \t]*+(?:#.*)?\n)*+)%%(\w+)[ \t]*(.*)")


@dataclass(eq=False)
class Line:
    text: str
    role: Role = "given"
    asked: bool = False  # the teacher has marked it as the students' to write

    @property
    def is_hidden(self) -> bool:
        return self.role in ("solution", "gap")

    @property
    def is_code(self) -> bool:
        return self.role != "prompt" and self.text.strip()[:1] not in ("", "#")


@dataclass(frozen=True)
class Definition:
    """It holds the lines that it had when it was found, wherever they have moved since."""

    name: str
    node: ast.stmt
    sheet: "Sheet"
    numbered: tuple[Line, ...]  # the sheet's
    owner: "Definition | None" = None  # the class in whose body it stands

    def between(self, first: int, last: int | None) -> list[Line]:
        return list(self.numbered[first - 1 : last])

    @property
    def lines(self) -> list[Line]:
        """With the comments that end its body."""
        last = end = self.node.end_lineno or 0
        depth = len(margin(self.numbered[self.node.lineno - 1].text))
        for number, line in enumerate(self.numbered[last:], last + 1):
            if line.is_code or (line.text.strip() and len(margin(line.text)) <= depth):
                break
            end = number if line.text.strip() else end
        return self.between(first_line(self.node), end)

    @property
    def heading(self) -> list[Line]:
        """Its decorators, signature and docstring."""
        if not isinstance(self.node, DEFINITIONS):
            return []
        lines = self.between(first_line(self.node), first_line(self.node.body[0]) - 1)
        while lines and not lines[-1].is_code:
            lines.pop()
        if ast.get_docstring(self.node) is not None:
            lines += self.between(self.node.body[0].lineno, self.node.body[0].end_lineno)
        return lines

    @property
    def body(self) -> list[Line]:
        heading = set(self.heading)
        return [line for line in self.lines if line not in heading]

    @property
    def top(self) -> "Definition":
        return self.owner or self

    @property
    def members(self) -> list["Definition"]:
        nodes = filter(is_function, self.node.body if isinstance(self.node, ast.ClassDef) else [])
        named = ((f"{self.name}.{_name(node)}", node) for node in nodes)
        return [Definition(name, node, self.sheet, self.numbered, self) for name, node in named]

    @property
    def is_marked(self) -> bool:
        return any(line.asked for line in self.lines)

    def now(self) -> "Definition":
        """Return it with the lines that have been added since."""
        start = self.numbered[self.node.lineno - 1]
        same = (d for d in self.sheet.definitions if d.numbered[d.node.lineno - 1] is start)
        return next(same, self)

    def conceal(self) -> None:
        """Leave no trace of it in the handout."""
        lines = self.lines
        self.sheet.drop([line for line in lines if line.role == "prompt"])
        for line in lines:
            line.role = "prompt" if line.role == "prompt" else "solution"


class Sheet:
    def __init__(self, cell: Cell, place: str) -> None:
        self.cell, self.place = cell, place
        source = cell.source
        if cell.kind == "code":
            first, _, rest = source.lstrip("\n").partition("\n")
            is_solved = SOLVED.match(first) and not has_markers(rest) and not cell.file
            source = solution(with_our_markers(rest)) if is_solved else with_our_markers(source)
        found = marked_lines(replace(cell, source=source), self.mistake)
        self.lines = [Line(text, role, role == "gap") for text, role in found]
        runs = [[*run] for _, run in groupby(self.lines, lambda line: line.role != "given")]
        for run in (run for run in runs if any(line.role == "prompt" for line in run)):
            for line in run:
                line.asked = line.is_hidden
        for line in self.lines:
            line.asked |= cell.kind == "code" and bool(ASKS.match(line.text))

    def mistake(self, line: int, problem: str) -> UsageError:
        return UsageError(f"{self.place}, line {line}: {problem}")

    def splice(self, old: list[Line], new: list[Line]) -> None:
        """Put new lines in the place of some that follow each other."""
        start = self.lines.index(old[0])
        self.lines[start : self.lines.index(old[-1]) + 1] = new
        for stale in ("_parsed", "definitions"):
            vars(self).pop(stale, None)

    def ask_for(self, line: Line, like: Line) -> None:
        """Leave a place for an answer above one line, indented like another."""
        texts = stub(self.cell, like.text)
        self.splice([line], [*(Line(text, "prompt") for text, _ in texts), line])

    def only_hand_out(self, lines: list[Line]) -> None:
        for line in lines:
            line.role = "prompt" if line.role == "given" else line.role
        self.splice(self.lines, self.lines)

    def drop(self, lines: list[Line]) -> None:
        for line in lines:
            if line in self.lines:
                self.splice([line], [])

    def code(self, *, solved: bool = True) -> str:
        """Return it as it runs or as students get it, with each line where it stands."""
        absent = ("prompt",) if solved else ("solution", "gap")
        return "\n".join("" if line.role in absent else line.text for line in self.lines)

    @cached_property
    def _parsed(self) -> tuple[list[ast.stmt], list[Unparsed]]:
        if self.cell.kind != "code" or self.magic[0] in NOT_PYTHON:
            return [], []
        return parse(self.code())

    @property
    def magic(self) -> tuple[str, str]:
        found = CELL_MAGIC.match(self.code())
        return (found[2], found[3].strip()) if found else ("", "")

    @property
    def statements(self) -> list[Definition]:
        """All of them, named or not."""
        lines = tuple(self.lines)
        return [Definition(_name(node), node, self, lines) for node in self._parsed[0]]

    @property
    def unparsed(self) -> Iterator[tuple[Unparsed, list[Line]]]:
        texts = self.code().split("\n")
        for bad in self._parsed[1]:
            own = bad.source.split("\n")
            starts = range(min(bad.line, len(texts)) - 1, -1, -1)
            start = next((n for n in starts if texts[n] == own[0]), bad.line - 1)
            yield bad, self.lines[start : start + len(own)]

    @cached_property
    def definitions(self) -> list[Definition]:
        """Its functions, classes, methods and variables."""
        prefix = f"{self.magic[1]}." if self.magic[0] == "add_to" else ""
        found, lines = [], tuple(self.lines)
        for node in _top_level(self._parsed[0]):
            if name := _name(node):
                top = Definition(prefix + name, node, self, lines)
                found += [top, *top.members]
        return found

    def marked(self) -> Cell:
        """Return the master's cell."""
        runs = [(role, [line.text for line in run]) for role, run in groupby(self.lines, _role)]
        texts: list[str] = []
        for index, (role, run) in enumerate(runs):
            indent = margin(next(filter(str.strip, run), "")) if self.cell.kind == "code" else ""
            if role == "prompt" and [r for r, _ in runs[index + 1 : index + 2]] == ["solution"]:
                indent = margin(run[-1])
                usual = [text for text, _ in stub(self.cell, indent)]
                if run[-len(usual) :] == usual:
                    texts += _region("PROMPT", run[: -len(usual)], indent)
                    texts += _region("SOLUTION", runs[index + 1][1], indent)
                    runs[index + 1] = "given", []
                    continue
            if role == "gap":
                texts += [f"{text}  # SOLUTION" for text in run]
            elif role == "given":
                texts += run
            else:
                texts += _region(
                    "PROMPT" if role == "prompt" else "SOLUTION NO PROMPT", run, indent
                )
        return replace(self.cell, source="\n".join(texts), execution_count=None)


def parse(code: str) -> tuple[list[ast.stmt], list[Unparsed]]:
    """Read a cell's body as Python, whatever its magic does with it."""
    code = CELL_MAGIC.sub(r"\1", code)
    with warnings.catch_warnings(action="ignore"):
        _, tree, unparsed = repaired(code if parses(code) else to_python(code))
    return tree.body, unparsed


def is_function(node: ast.stmt) -> bool:
    is_lambda = bool(_name(node)) and isinstance(getattr(node, "value", None), ast.Lambda)
    return is_lambda or isinstance(node, FUNCTIONS)


def is_private(name: str) -> bool:
    return name.rpartition(".")[2].startswith("_") and not name.endswith("__")


def _role(line: Line) -> Role:
    return line.role


def _region(name: str, texts: list[str], indent: str) -> list[str]:
    return [f"{indent}### BEGIN {name}", *texts, f"{indent}### END {name.split()[0]}"] * bool(texts)


def _top_level(nodes: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in nodes:
        yield node
        if isinstance(node, ast.If | ast.Try | ast.With):
            handled = (part for handler in getattr(node, "handlers", []) for part in handler.body)
            inner = [*node.body, *handled, *getattr(node, "orelse", [])]
            yield from (part for part in _top_level(inner) if isinstance(part, DEFINITIONS))


def _name(node: ast.stmt) -> str:
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
        case ast.Assign(targets=[ast.Attribute(ast.Name(id=owner), name)], value=value):
            return f"{owner}.{name}" if isinstance(value, ast.Name | ast.Lambda) else ""
    return node.name if isinstance(node, DEFINITIONS) else ""

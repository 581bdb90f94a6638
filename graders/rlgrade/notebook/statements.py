"""Split cells into top-level statements, each of which can run or fail alone."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from rlgrade.notebook.magics import (
    NOT_PYTHON,
    Magic,
    NestedMagics,
    always_runs_its_cell,
    magic_of,
    to_python,
)
from rlgrade.notebook.reading import Unreadable, read_cells
from rlgrade.notebook.written_modules import as_joined, bound_by, can_join
from rlgrade.submission import Cell

AS_NOTEBOOK = r"ipynb\.fs\.(?:full|defs)\."  # before a name, to import a notebook as a module
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
MAX_REPAIRS = 25  # broken statements in one cell, after which the whole cell is given up
SHARED_CELL = 10_000  # characters, below which a cell's statements are kept for other notebooks
IMPORTS = (ast.Import, ast.ImportFrom)
CONTINUATION = re.compile(r"[\s#)\]}]|$|(else|elif|except|finally)\b")
# Stands in the place of a module that has become a cell, for code that asks for it by name.
FORWARDING = """\
import sys
def __getattr__(name):
    shared = sys.modules["__main__"]
    return getattr(shared, name + {0!r} if hasattr(shared, name + {0!r}) else name)
"""


class Statement(NamedTuple):
    place: str
    line: int
    source: str
    node: ast.stmt

    @property
    def last_line(self) -> int:
        return self.line + self.source.count("\n")


class Unparsed(NamedTuple):
    place: str
    line: int
    reason: str
    source: str

    def may_define(self, name: str) -> bool:
        return defines(self.source, name)


@dataclass
class Script:
    """A notebook's code, and the files that lie beside it once its magics have run."""

    files: dict[str, bytes]
    statements: list[Statement] = field(default_factory=list)
    unparsed: list[Unparsed] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    python: dict[str, str] = field(default_factory=dict)  # the same, with their magics rewritten
    classes: set[str] = field(default_factory=set)
    by_method: bool = False  # a method that is not Python does not take its class with it
    numbers: dict[str, int] = field(default_factory=dict)  # of the notebook's own cells, by place
    # Each `%%writefile` of a module: its place and line, and how many statements come before it.
    written: dict[str, tuple[str, int, int]] = field(default_factory=dict)

    def add_cells(self, cells: list[Cell], prefix: str = "") -> None:
        for number, cell in enumerate(cells, start=1):
            if cell.kind == "code":
                place = cell.file or f"{prefix}cell {number}"
                if not prefix:
                    self.numbers[place] = number
                if cell.file.endswith(".py"):
                    is_package = cell.file.endswith("__init__.py")
                    text = "" if is_package else FORWARDING.format(suffix(cell.file))
                    self.files[cell.file] = text.encode()
                self.sources[place] = re.sub(r"\r\n?", "\n", cell.source)
                with warnings.catch_warnings(action="ignore"):
                    self._add(place, self.sources[place], offset=0)
        for module in sorted(self.written, key=lambda m: -self.written[m][2]) if not prefix else ():
            self._join(module, *self.written[module])

    def _join(self, module: str, place: str, line: int, index: int) -> None:
        path, own = f"{module}.py", Script({}, by_method=self.by_method)
        mention = re.compile(rf"(import|from) +{module}\b".encode())
        aliased = f"import {module} as "
        if any(map(mention.search, self.files.values())) or aliased in "".join(
            self.python.values()
        ):
            return
        with warnings.catch_warnings(action="ignore"):
            own._add(place, "\n" + self.files[path].decode(), offset=line - 1)
        nodes = [statement.node for statement in own.statements]
        if not can_join(module, nodes, [statement.node for statement in self.statements]):
            return
        self.statements[index:index] = own.statements
        joined = ((s, as_joined(s.node, module, bound_by(nodes))) for s in self.statements)
        self.statements[:] = [statement._replace(node=node) for statement, node in joined if node]
        self.unparsed += own.unparsed
        self.classes |= own.classes
        self.files[path] = FORWARDING.format(suffix(path)).encode()

    def _add(self, place: str, source: str, offset: int) -> None:
        read = _shared_split if len(source) < SHARED_CELL else split
        self.python[place], statements, unparsed = read(source, self.by_method)
        self.unparsed += [bad._replace(place=place, line=bad.line + offset) for bad in unparsed]
        for _, line, text, node in statements:
            if magic := magic_of(node):
                self._add_magic(place, magic, line + offset)
            elif not _is_snippet(node):
                self.statements.append(Statement(place, line + offset, text, node))
            if isinstance(node, ast.ClassDef):
                self.classes.add(node.name)

    def _add_magic(self, place: str, magic: Magic, line: int) -> None:
        target = next((word.strip("\"'") for word in magic.line.split() if word[0] != "-"), "")
        target = str(PurePosixPath(target))
        if (code := magic.as_python(self.classes)) is not None:
            self._add(place, code, offset=line - 1)
        elif magic.name in ("writefile", "file") and _stays_inside(target):
            earlier = self.files.get(target, b"") if "-a" in magic.line.split() else b""
            self.files[target] = earlier + (magic.body or "").encode(errors="replace")
            self.written.pop(module := target.removesuffix(".py"), None)
            if re.fullmatch(r"\w+\.py", target) and not earlier:
                self.written[module] = place, line, len(self.statements)
        elif magic.name == "run":
            name = next((name for name in (target, f"{target}.py") if name in self.files), None)
            if name:
                data = self.files.pop(name)  # so that a file that runs itself ends
                with suppress(Unreadable):
                    self.add_cells(read_cells(data, name), prefix=f"{name}, ")
                self.files[name] = data
        elif magic.body and always_runs_its_cell(magic.name, self._code_with(magic.name)):
            self._add(place, f"\n{magic.body}", offset=line - 1)
        elif magic.body and magic.name not in NOT_PYTHON:
            reason = f"grading has no `%%{magic.name[:40]}`"
            self.unparsed.append(Unparsed(place, line, reason, magic.body))

    def _code_with(self, function: str) -> list[str | bytes]:
        heading = f"def {function}("
        cells = [text for text in self.python.values() if heading in text]
        return [*cells, *(data for data in self.files.values() if heading.encode() in data)]


def _is_snippet(node: ast.stmt) -> bool:
    """A finding's pasted code works on a copy of the notebook, and so is no part of it."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("rlgrade"), "repeat"), args, [])):
            return all(isinstance(argument, ast.Constant) for argument in args)
    return False


def split(source: str, by_method: bool = False) -> tuple[str, list[Statement], list[Unparsed]]:
    """Return a cell as plain Python, and its statements, which have no place yet."""
    # Students put a comment or a form's title above a cell magic, which Colab allows.
    source = re.sub(r"\A(?:[ \t]*+(?:#.*)?\n)++(?=%%)", lambda m: "\n" * m[0].count("\n"), source)
    try:
        python, tree, unparsed = source, ast.parse(source), list[Unparsed]()
    except UNPARSABLE:
        python = to_python(source)
        source, tree, unparsed = repaired(python, by_method)
    lines = source.encode(errors="replace").split(b"\n")
    return python, [_statement(lines, node) for node in _flattened(tree.body)], unparsed


_shared_split = lru_cache(maxsize=512)(split)  # most cells are the same across a class


def repaired(source: str, by_method: bool = False) -> tuple[str, ast.Module, list[Unparsed]]:
    """Parse a cell, blanking each statement that is not Python."""
    unparsed: list[Unparsed] = []
    for _ in range(MAX_REPAIRS):
        try:
            return source, ast.parse(source), unparsed
        except UNPARSABLE as error:
            lines = source.split("\n")
            line = min(getattr(error, "lineno", None) or 1, len(lines))
            reason = getattr(error, "msg", "it is nested too deeply")
            start, end = _extent(lines, line - 1, reason)
            if by_method and lines[start].startswith("class"):
                start, end = _method_extent(lines, line - 1, reason, start, end)
            unparsed.append(Unparsed("", line, reason, "\n".join(lines[start:end])))
            source = "\n".join([*lines[:start], *[""] * (end - start), *lines[end:]])
    return "", ast.parse(""), unparsed


def _statement(lines: list[bytes], node: ast.stmt) -> Statement:
    line = min(item.lineno for item in [node, *getattr(node, "decorator_list", [])])
    chosen = lines[line - 1 : node.end_lineno]
    chosen[-1] = chosen[-1][: node.end_col_offset]
    if not hasattr(node, "body"):
        chosen[0] = chosen[0][node.col_offset :]
    text = b"\n".join(chosen).decode(errors="replace")
    if ("get_ipython" in text and not magic_of(node)) or isinstance(node, IMPORTS):
        with suppress(*UNPARSABLE):
            node = NestedMagics().visit(node)
            text = ast.unparse(node)
    elif node.col_offset and hasattr(node, "body"):  # from under the main guard
        text, line = f"if True:\n{text}", line - 1
    return Statement("", line, text, node)


def suffix(path: str) -> str:
    """Return what a module's name gains where another module has the same name."""
    return "_in_" + re.sub(r"\W", "_", path.rpartition(".")[0])


def parses(source: str) -> bool:
    with suppress(*UNPARSABLE), warnings.catch_warnings(action="ignore"):
        return bool(ast.parse(source.removeprefix("\ufeff")))
    return False


def defines(text: str, name: str) -> bool:
    """Whether text that cannot be parsed looks as if it set the name."""
    if "." in name:
        owner, _, method = name.partition(".")
        return defines(text, method) and bool(re.search(rf"\b{owner}\b|\bself\b", text))
    pattern = rf"(?m)^[ \t]*+((def|class|type)[ \t]+{name}\b|(\w+, *)*{name}(, *\w+)*[ \t]*=)"
    return bool(name and re.search(pattern, text))


def _extent(lines: list[str], index: int, reason: str) -> tuple[int, int]:
    """Return the range of lines of the top-level statement that an error points into."""
    # A block with no body is reported at the statement after it.
    if opener := re.match(r"expected an indented block .* on line (\d+)", reason):
        index = int(opener[1]) - 1
    starts = [i for i, text in enumerate(lines) if not CONTINUATION.match(text)]
    start = max((i for i in starts if i <= index), default=0)
    while start and lines[start - 1].startswith("@"):
        start -= 1
    return start, min((i for i in starts if i > index), default=len(lines))


def _method_extent(
    lines: list[str], index: int, reason: str, start: int, end: int
) -> tuple[int, int]:
    """Narrow a class's range to the method that holds the error, if one does."""
    margins = (re.match(r"([ \t]+)(def |@)", text) for text in lines[start:end])
    margin = next((found[1] for found in margins if found), "")
    inner = [text.removeprefix(margin) if text.startswith(margin) else " " for text in lines[:end]]
    first, last = _extent(inner, min(index, end - 1), reason)
    is_method = margin and first > start and inner[first].startswith(("def ", "@"))
    return (first, last) if is_method else (start, end)


def _flattened(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Open the main guard, and split imports so that one that fails takes no other with it."""
    for node in body:
        match node:
            case ast.If(
                test=ast.Compare(
                    left=ast.Name(id="__name__"),
                    ops=[ast.Eq()],
                    comparators=[ast.Constant(value="__main__")],
                )
            ):
                yield from _flattened(node.body)
            case ast.Import(names=names):
                yield from (ast.copy_location(ast.Import([name]), node) for name in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                module = module and re.sub(f"^{AS_NOTEBOOK}", "", module)
                for name in names:
                    yield ast.copy_location(ast.ImportFrom(module, [name], level), node)
            case _:
                yield node


def _stays_inside(name: str) -> bool:
    return re.fullmatch(r"\w[\w. -]*(/\w[\w. -]*)*", name) is not None

"""A submission's code, ready to run: its statements, its files, and who needs what."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from rlgrade.intake.notebook import Unreadable, read_cells
from rlgrade.results import Excerpt
from rlgrade.selection.effects import Needs
from rlgrade.selection.flow import Flow
from rlgrade.selection.libraries import INSTALLED
from rlgrade.selection.statements import Script
from rlgrade.submission import Cell

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
MAX_EXCERPT_LINES = 60
Names = frozenset[str]


class Notebook:
    def __init__(self, cells: list[Cell], files: dict[str, bytes] | None = None) -> None:
        self.cells = cells
        self.script = Script(dict(files or {}))
        self.script.add_cells(cells)
        self.statements = self.script.statements
        self.replaced: Names = frozenset()  # by stand-ins, whose calls may do more than these do
        self._failed: set[int] = set()
        self._flows: dict[Names, Flow] = {}
        self._needs: dict[tuple[Names, Names], Needs] = {}

    @property
    def flow(self) -> Flow:
        return self._flow(frozenset())

    def _flow(self, replaced: Names) -> Flow:
        if replaced not in self._flows:
            nodes = [statement.node for statement in self.statements]
            self._flows[replaced] = Flow(nodes, self._failed, replaced)
        return self._flows[replaced]

    def needs(self, names: Iterable[str], replaced: Iterable[str] | None = None) -> Needs:
        key = frozenset(names), self.replaced if replaced is None else frozenset(replaced)
        if key not in self._needs:
            self._needs[key] = self._flow(key[1]).needs(key[0])
        return self._needs[key]

    def mark_failed(self, indices: Iterable[int]) -> None:
        """A statement that fails leaves earlier bindings standing, so those are needed too."""
        new = set(indices) - self._failed
        self._failed |= new
        if any(not isinstance(self.statements[i].node, ast.Import | ast.ImportFrom) for i in new):
            self._needs.clear()
            self._flows.clear()

    def may_define(self, name: str) -> bool:
        return self.flow.opaque or bool(self.flow.effects.stars) or name in self.flow.effects.names

    def binders(self, name: str) -> list[int]:
        binding = self.flow.effects.names.get(name)
        found = [] if self.flow.opaque or not binding else sorted(binding.binders)
        return found or self.definitions(name)[-1:]

    def definitions(self, name: str) -> list[int]:
        """Return the `def` and `class` statements of this name."""
        nodes = enumerate(statement.node for statement in self.statements)
        return [i for i, node in nodes if isinstance(node, DEFINITIONS) and node.name == name]

    @cached_property
    def imports(self) -> dict[int, str]:
        """The module that each top-level import statement names."""
        found = {}
        for index, statement in enumerate(self.statements):
            match statement.node:
                case ast.Import(names=[alias]):
                    found[index] = alias.name
                case ast.ImportFrom(module=module, names=[alias]):
                    found[index] = f"{module}.{alias.name}"
        return found

    def words(self, statements: Iterable[int]) -> set[str]:
        """Return the words in these statements and in the helper modules."""
        texts = [self.statements[index].source for index in statements]
        texts += [data.decode("latin-1") for n, data in self.files.items() if n.endswith(".py")]
        return set(re.findall(r"\w+", "\n".join(texts)))

    @cached_property
    def shadowing(self) -> list[str]:
        """Submitted files that would hide a library of the same name."""
        code = (name for name in self.script.files if name.endswith(".py"))
        return [name for name in code if name.split("/")[0].removesuffix(".py") in INSTALLED]

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The files to lay beside the notebook. Other notebooks become importable."""
        files = {n: data for n, data in self.script.files.items() if n not in self.shadowing}
        imported = {module.partition(".")[0] for module in self.imports.values()} - INSTALLED
        for module in imported:
            if (data := files.get(f"{module}.ipynb")) is not None:
                with suppress(Unreadable):
                    other = Notebook(read_cells(data, f"{module}.ipynb"))
                    code = "\n".join(statement.source for statement in other.statements)
                    files.setdefault(f"{module}.py", code.encode())
        return files

    def excerpt(self, place: str, line: int) -> Excerpt | None:
        """Return the lines around a place that a traceback names."""
        source = self.script.sources.get(place)
        if source is None and place in self.files:
            source = self.files[place].decode(errors="replace")
        lines = (source or "").split("\n")
        if source is None or not 1 <= line <= len(lines):
            return None
        first = max(line - 3, 1)
        return Excerpt(place, first, _shown(lines[first - 1 : line + 1]), line)

    def definition(self, name: str) -> Excerpt | None:
        """Return the last statement that binds the name."""
        if not (binders := self.binders(name)):
            return None
        statement = self.statements[binders[-1]]
        lines = self.script.sources[statement.place].split("\n")
        last = statement.line + min(statement.source.count("\n"), MAX_EXCERPT_LINES)
        return Excerpt(statement.place, statement.line, _shown(lines[statement.line - 1 : last]))


def _shown(lines: list[str]) -> str:
    return "\n".join(line[:200] for line in lines).rstrip()

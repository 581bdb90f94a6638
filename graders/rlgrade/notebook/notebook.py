"""A submission's code, ready to run: its statements, its files, and who needs what."""

import ast
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property

from rlgrade.notebook import members
from rlgrade.notebook.gym_release import gym_release
from rlgrade.notebook.members import root
from rlgrade.notebook.reading import Unreadable, read_cells
from rlgrade.notebook.selection.libraries import INSTALLED
from rlgrade.notebook.selection.needs import Depth, Graph, Names, Needs, Request, Selection
from rlgrade.notebook.statements import AS_NOTEBOOK, Script, Statement
from rlgrade.results import Excerpt
from rlgrade.submission import Cell

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
MAX_EXCERPT_LINES = 60
DEMONSTRATION = re.compile(r"(?im)^[ \t]*#+[ \t]*demonstration[ \t#]*$")
# A module keeps state if it says `global`, or sets a name to more than a number, text or tuple.
STATE = re.compile(
    rb"(?m)^[ \t]+global\b|^[\w, .]+=.*([\[{]|\w\()|^(for|while|with)\b|\bopen\(|save"
)


class Notebook:
    def __init__(
        self,
        cells: list[Cell],
        files: dict[str, bytes] | None = None,
        demonstrations: Collection[str] = (),
        *,
        by_method: bool = False,
    ) -> None:
        self.cells = cells
        self.script = Script(dict(files or {}), by_method=by_method)
        self.script.add_cells(cells)
        self.statements = self.script.statements
        self.demonstrations = {
            index for index, item in enumerate(self.statements) if item.source in demonstrations
        }
        self._failed: set[int] = set()
        self._seen: dict[int, list[str]] = {}
        self._graphs: dict[Names, Graph] = {}
        self._needs: dict[tuple[Request, Names], Needs] = {}

    def graph(self, replaced: Names = frozenset()) -> Graph:
        if replaced not in self._graphs:
            nodes = [statement.node for statement in self.statements]
            code = {name: data for name, data in self.files.items() if name.endswith(".py")}
            modules = (
                re.findall(r"\w+", " ".join(code)) if any(map(STATE.search, code.values())) else []
            )
            self._graphs[replaced] = Graph(nodes, self._failed, replaced, frozenset(modules))
        return self._graphs[replaced]

    def needs(self, names: Iterable[str], replaced: Iterable[str] = ()) -> Needs:
        """Return the statements that give `names` their final values, up to random draws."""
        names = frozenset(names)
        return self.select(Request(names, Depth.CAREFUL, variables=names), replaced)

    def select(self, request: Request, replaced: Iterable[str] = ()) -> Needs:
        """Calls of the `replaced` names may change their arguments, whatever their code says."""
        key = request, frozenset(map(root, replaced))
        if key not in self._needs:
            # A method needs whatever its class does.
            names, *others = (
                frozenset(map(root, some))
                for some in (request.names, request.edited, request.variables, request.read)
            )
            request = Request(names, request.depth, *others)
            graph = self.graph(key[1])
            self._needs[key] = Selection(graph, request, self.demonstrations, self._seen).needs
        return self._needs[key]

    def learn(self, failed: Iterable[int], seen: dict[int, list[str]]) -> None:
        """Take in which statements failed, and which names others were seen to set."""
        new = set(failed) - self._failed
        self._failed |= new
        if any(new & graph.heap.rebinders for graph in self._graphs.values()):
            self._graphs.clear()
        seen = {
            i: names for i, names in seen.items() if "*" in "".join(self.graph().effects[i].bound)
        }
        if new or seen.keys() - self._seen.keys():
            self._seen = seen | self._seen
            self._needs.clear()

    def cell_of(self, statement: Statement) -> int:
        """Return its cell's number, or 0 if it lies in a file that a cell runs."""
        return self.script.numbers.get(statement.place, 0)

    def interrupted(self) -> set[int]:
        """Return the statements of the cells that their author has had to stop."""
        cells = {number for number, cell in enumerate(self.cells, start=1) if cell.interrupted}
        return {i for i, item in enumerate(self.statements) if self.cell_of(item) in cells}

    def marked_demonstrations(self) -> set[str]:
        """Return the statements in those cells of a master that its author has marked."""
        marked = {
            place for place, text in self.script.sources.items() if DEMONSTRATION.search(text)
        }
        return {statement.source for statement in self.statements if statement.place in marked}

    def may_define(self, name: str) -> bool:
        return bool(self.setters(name))

    def setters(self, name: str) -> list[int]:
        """Return the `binders`, and statements such as `import *` that may set any name."""
        return [edge.statement for edge in self.graph().heap.setters(root(name))]

    def binders(self, name: str) -> list[int]:
        """For a method, those that hold it or, if none does, those of its class."""
        found = [edge.statement for edge in self.graph().heap.bindings.get(root(name), [])]
        if found and "." in name:
            return [i for i in members.written(self.statements, name) if i >= found[0]] or found
        return found

    def code(self, name: str) -> Statement | None:
        """Return the last statement that binds the name. A method's may be inherited."""
        owner, dot, attribute = name.partition(".")
        lineage = [owner]
        for owner in lineage:
            for index in self.binders(owner + dot + attribute)[-1:]:
                statement = self.statements[index]
                if not dot or index in self.imports:
                    return statement
                if method := members.written(self.statements, f"{owner}.{attribute}").get(index):
                    return method
                bases = (getattr(base, "id", "") for base in getattr(statement.node, "bases", []))
                lineage += [base for base in bases if base not in lineage]
        return None

    def methods(self, owner: str) -> dict[str, Statement]:
        """Return the last version of each method that is written for this class."""
        nodes = (node for item in self.statements for node in ast.walk(item.node))
        names = sorted({node.name for node in nodes if isinstance(node, members.FUNCTIONS)})
        own = (name for name in names if self.definitions(f"{owner}.{name}"))
        return {name: code for name in own if (code := self.code(f"{owner}.{name}"))}

    def definitions(self, name: str) -> list[int]:
        """Return the `def` and `class` statements of this name, or that hold this method."""
        if "." in name:
            versions = members.written(self.statements, name).items()
            return [index for index, method in versions if isinstance(method.node, DEFINITIONS)]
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
    def gym_release(self) -> int:
        own = "\n".join(statement.source for statement in self.statements)
        helpers = (data.decode("latin-1") for n, data in self.files.items() if n.endswith(".py"))
        return gym_release([own, "\n".join(helpers)])

    @cached_property
    def shadowing(self) -> list[str]:
        """Submitted files that would hide a library of the same name."""
        code = (name for name in self.script.files if name.endswith(".py"))
        return [name for name in code if name.split("/")[0].removesuffix(".py") in INSTALLED]

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The files to lay beside the notebook. Other notebooks become importable."""
        files = {n: data for n, data in self.script.files.items() if n not in self.shadowing}
        for name in [name for name in files if name.endswith(".py")]:
            files[name] = re.sub(rf"(?m)^(\s*from +){AS_NOTEBOOK}".encode(), rb"\1", files[name])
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
        if not (statement := self.code(name) or self.code(root(name))):
            return None
        return self.passage(statement, statement)

    def passage(self, first: Statement, last: Statement) -> Excerpt:
        """Return the lines from one statement to another in the same cell."""
        lines = self.script.sources[first.place].split("\n")
        end = min(last.last_line, first.line + MAX_EXCERPT_LINES)
        return Excerpt(first.place, first.line, _shown(lines[first.line - 1 : end]))


def _shown(lines: list[str]) -> str:
    return "\n".join(line[:200] for line in lines).rstrip()

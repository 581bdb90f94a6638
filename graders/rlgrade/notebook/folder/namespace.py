"""The one namespace in which a folder's modules meet."""

import ast
import builtins
from collections.abc import Iterator, Mapping
from functools import cache

from rlgrade.notebook.folder.imports import Modules, Target, parsed
from rlgrade.notebook.selection.scopes import FUNCTIONS
from rlgrade.notebook.statements import suffix

Identity = tuple[str, str]  # the path and name of a definition; or "", and what is imported


class Namespace:
    def __init__(self, modules: Modules, joined: list[str], owners: Mapping[str, str]) -> None:
        """`owners` gives the module that keeps each name, whichever else a student adds it to."""
        self.modules, self.joined = modules, joined
        self.bindings = cache(self._bindings)
        self._reading: set[str] = set()
        self.owners = dict(owners)
        for path in joined:
            for name in self.bindings(path):
                home, original = self.identity(path, name)
                if len(joined) == 1 or not hasattr(builtins, name):
                    self.owners.setdefault(name, home if home and original == name else path)

    def name(self, path: str, name: str) -> str:
        """Return what a module's top-level name is called here."""
        if name not in self.bindings(path) or name.startswith("__"):
            return name
        owner = self.owners.get(name)
        if owner and self.identity(owner, name) == self.identity(path, name):
            return name
        return name + suffix(path)

    def defined(self, path: str) -> list[str]:
        """Return what the names that it does not import are called here."""
        return [self.name(path, name) for name, target in self.bindings(path).items() if not target]

    def identity(self, path: str, name: str) -> Identity:
        seen = set()
        while path in self.joined and (target := self.bindings(path).get(name)):
            if not target.member or target.path not in self.joined or (path, name) in seen:
                return "", f"{target.path or target.module}:{target.member}"
            seen.add((path, name))
            path, name = target.path, target.member
        return path, name

    def imported(
        self, path: str, node: ast.Import | ast.ImportFrom
    ) -> Iterator[tuple[str, Target]]:
        """Yield each name that the statement sets. Only a joined module's star is spelt out."""
        for alias in node.names:
            target = self.modules.target(path, node, alias)
            if alias.name == "*" and target.path in self.joined:
                names = () if target.path in self._reading else self.bindings(target.path)
                yield from ((n, target._replace(member=n)) for n in names if n[0] != "_")
            elif isinstance(node, ast.Import) and not alias.asname:
                top = alias.name.partition(".")[0]
                yield top, Target(top, "", self.modules.find(path, top))
            else:
                yield alias.asname or alias.name, target

    def _bindings(self, path: str) -> dict[str, Target | None]:
        """Return its top-level names, each with what it imports if it is nothing but that."""
        self._reading.add(path)
        tree = parsed(self.modules.sources[path])
        found: dict[str, Target | None] = {}
        own = {n for node in ast.walk(tree) if isinstance(node, ast.Global) for n in node.names}
        for node in _top_level(tree):
            match node:
                case ast.Import() | ast.ImportFrom():
                    for name, target in self.imported(path, node):
                        found[name] = target if found.get(name, target) == target else None
                case ast.Name(id=name, ctx=ast.Store()) | ast.ExceptHandler(name=str(name)):
                    own.add(name)
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    own.add(node.name)
        self._reading.discard(path)
        found.pop("*", None)
        return found | dict.fromkeys(sorted(own))


def _top_level(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, (*FUNCTIONS, ast.ClassDef, ast.comprehension)):
            yield from _top_level(child)

"""Which of a folder's files an import means, and the order in which the files run."""

import ast
import posixpath
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from rlgrade.notebook.selection.libraries import INSTALLED
from rlgrade.notebook.statements import IMPORTS, repaired

INIT = "__init__.py"


class Target(NamedTuple):
    """What one name of an import statement stands for."""

    module: str  # dotted, and absolute
    member: str = ""  # empty if it is the module itself
    path: str = ""  # of the module, if the folder has it. A package may lack its file


@lru_cache(maxsize=256)
def parsed(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return repaired(source, by_method=True)[1]


class Modules:
    def __init__(self, sources: Mapping[str, str]) -> None:
        self.sources = sources
        self.folders = {folder for path in sources for folder in _above(path)} | {""}
        self.roots: set[str] = set()  # the folders from which something has been imported
        self._following: set[str] = set()
        self.needs = cache(self._needs)

    def at(self, place: str) -> str:
        """Return the path of the module or package that lies at a place such as `lab/agent`."""
        package = posixpath.join(place, INIT)
        if package not in self.sources and f"{place}.py" in self.sources:
            return f"{place}.py"
        return package if place in self.folders else ""

    def inside(self, package: str, name: str) -> str:
        is_package = posixpath.basename(package) == INIT
        return self.at(posixpath.join(posixpath.dirname(package), name)) if is_package else ""

    def target(self, importer: str, node: ast.Import | ast.ImportFrom, alias: ast.alias) -> Target:
        if isinstance(node, ast.Import):
            return Target(alias.name, "", self.find(importer, alias.name))
        module, path = self._named(importer, node)
        if path != importer and (origin := self._origin(path, alias.name)):
            return origin
        if inner := self.inside(path, alias.name):
            return Target(f"{module}.{alias.name}".lstrip("."), "", inner)
        return Target(module, alias.name, path)

    def _named(self, importer: str, node: ast.ImportFrom) -> tuple[str, str]:
        """Return the module that it imports from, and that module's path."""
        module = node.module or ""
        if not node.level:
            return module, self.find(importer, module)
        base = [*_above(importer), *[""] * node.level][node.level - 1]
        path = self.at(posixpath.join(base, *filter(None, module.split("."))))
        return self._dotted(path) or module, path

    def find(self, importer: str, dotted: str) -> str:
        """Look beside the importer, then above it, then wherever `sys.path` may have led."""
        if dotted.partition(".")[0] in INSTALLED:
            return ""
        is_whole_path = "." in dotted and importer.startswith(dotted.partition(".")[0] + "/")
        near = ["", *_above(importer)] if is_whole_path else [*_above(importer), ""]
        far = (f for f in sorted(self.folders) if posixpath.join(f, INIT) not in self.sources)
        for root in [*near, *far]:
            path = self.at(posixpath.join(root, *dotted.split(".")))
            if path and path != importer and (root in near or path in self.sources):
                self.roots.add(root)
                return path
        return ""

    def _dotted(self, path: str) -> str:
        bare = (f for f in _above(path)[1:] if posixpath.join(f, INIT) not in self.sources)
        self.roots.add(root := next(bare, ""))
        return dotted(posixpath.relpath(path or ".", root or ".")) if path else ""

    def _origin(self, package: str, name: str) -> Target | None:
        """Return what a package only hands on, which its own modules may import from it."""
        if not package.endswith(INIT) or package not in self.sources or package in self._following:
            return None
        self._following.add(package)
        found = None
        for node in (
            n for n in parsed(self.sources[package]).body if isinstance(n, ast.ImportFrom)
        ):
            for alias in node.names if node.module else ():
                if alias.name == "*":
                    target = self.target(package, node, ast.alias(name))
                    body = parsed(self.sources.get(target.path, "")).body
                    found = target if any(getattr(n, "name", "") == name for n in body) else found
                elif (alias.asname or alias.name) == name:
                    found = self.target(package, node, alias)
        self._following.remove(package)
        return found

    def _needs(self, path: str) -> dict[str, bool]:
        """Return the files that it imports, each with whether it does so as it starts."""
        found: dict[str, bool] = {}
        for node, at_once in imports_in(parsed(self.sources[path])):
            for alias in node.names:
                paths = [self.target(path, node, alias).path]
                if isinstance(node, ast.Import) and not alias.asname:
                    paths.append(self.find(path, alias.name.partition(".")[0]))
                for other in paths:
                    if other in self.sources and other != path:
                        found[other] = at_once or found.get(other, False)
                if isinstance(node, ast.ImportFrom):
                    package = self._named(path, node)[1]
                    if package != path and self._origin(package, alias.name):
                        found.setdefault(package, False)
        return found

    def reached(self, paths: Iterable[str], *, packages: bool = False) -> list[str]:
        """Return these and all that they import, perhaps with the `packages` around each."""
        found = list(dict.fromkeys(paths))
        for path in found:
            around = [posixpath.join(folder, INIT) for folder in _above(path)] * packages
            more = dict.fromkeys([*self.needs(path), *around])
            found += [other for other in more if other in self.sources and other not in found]
        return found

    def joined(self, modules: list[str], scripts: list[str]) -> list[str]:
        """Return the files that must share the modules' namespace, each after those it needs."""
        candidates = self.reached([*modules, *scripts], packages=True)
        members = {p for p in candidates if p in scripts or {*modules} & {*self.reached([p])}}
        order: list[str] = []
        begun: set[str] = set()

        def visit(path: str) -> None:
            if path in members and path not in begun:
                begun.add(path)
                for other, at_once in self.needs(path).items():
                    if at_once or path not in self.reached([other]):
                        visit(other)
                order.append(path)

        for path in [*modules, *(p for p in candidates if p not in scripts), *scripts]:
            visit(path)
        return order


def imports_in(
    node: ast.AST, at_once: bool = True
) -> Iterator[tuple[ast.Import | ast.ImportFrom, bool]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, IMPORTS):
            yield child, at_once
        elif not isinstance(child, ast.expr):
            is_later = isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.If)
            yield from imports_in(child, at_once and not is_later)


def dotted(path: str) -> str:
    return path.removesuffix(INIT).removesuffix(".py").strip("/").replace("/", ".")


def _above(path: str) -> list[str]:
    """Return the folders around it, the nearest first."""
    return [path[:end] for end in range(len(path) - 1, 0, -1) if path[end] == "/"]

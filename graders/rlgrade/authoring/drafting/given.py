"""The files that a solution imports or reads, and the packages that its answers need."""

import ast
import os
import re
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

from rlgrade.authoring.drafting.homework import Homework
from rlgrade.authoring.drafting.sheet import parse
from rlgrade.grading.assignment.settings import files_in
from rlgrade.notebook.limits import MB
from rlgrade.notebook.members import called
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.selection.libraries import INSTALLED
from rlgrade.notebook.statements import AS_NOTEBOOK, IMPORTS
from rlgrade.submission import Cell

LARGEST = 20 * MB  # of a data file, since each is laid beside every submission
LEVELS = 3  # of folders above the solution's, in which its course's package may lie
WRITES = re.compile(r"(?i)save|dump|^to_\w+|write|makedirs|mkdir|Monitor|Record")
LINKED = re.compile(r"""\]\(([^)\s]+)|\bsrc=["']([^"']+)""")
CODE = (".py", ".ipynb", ".pyc")
NEVER_REQUIRED = INSTALLED | {"gym", "pytest", "jdc"}

BY_PATH = re.compile(r"spec_from_file_location|run_path|\bexec\(")  # ways to run a named file


class Carrier:
    """Follows imports and file names on disk. What it finds goes by its path among the given."""

    def __init__(self, homework: Homework, folder: Path) -> None:
        self.homework, self.folder = homework, folder
        self.roots = [folder]
        self.found: dict[str, Path] = {}
        self.written: set[str] = set()  # by the solution, which may be its results

    def follow(self, code: str, home: Path, root: Path | None = None) -> None:
        statements = parse(code)[0]
        for statement in statements:
            if "sys.path" in ast.unparse(statement):
                named = (self.folder / text for text in _strings(statement))
                self.roots += [Path(os.path.abspath(path)) for path in named if os.path.isdir(path)]
                self.roots += list(self.folder.parents)[:2]
            self.written.update(_written(statement))
        for node in (node for statement in statements for node in ast.walk(statement)):
            for level, dotted in _modules(node):
                for place in [[home, *home.parents][level - 1]] if level else [*self.roots, home]:
                    if self._module(place, dotted, root if level and root else place):
                        break
                else:
                    self._course_package("" if level else dotted)
        texts = [t for s in statements if "sys.path" not in ast.unparse(s) for t in _strings(s)]
        for text in [*texts, *re.findall(r"(?m)^\s*%run +(?:-\w+ +)*(\S+)", code)]:
            is_run = text not in texts or (text.endswith(".py") and bool(BY_PATH.search(code)))
            self.data(text, self.folder, is_run=is_run)
            if root:
                self.data(text, home, root)

    def data(self, text: str, home: Path, root: Path | None = None, is_run: bool = False) -> None:
        path = Path(os.path.abspath(home / text))
        first, _, rest = text.removeprefix("./").partition("/")
        if first == home.name and rest and os.path.isfile(home / rest) and ".." not in rest:
            self.found[f"{first}/{rest}"] = home / rest  # it was run from the folder above
        if not re.search(r"\w", text) or os.path.isabs(text) or not os.path.exists(path):
            return
        if not path.is_relative_to(root or self.folder):
            note = f"{text} lies outside the folder. Move it inside, and import again."
            self.homework.notes += [note] * (not root and path.is_file())
            return
        for file in files_in(path) if path.is_dir() else [path]:
            if is_run or file.suffix not in CODE:
                self._take(file, root or self.folder)

    def _course_package(self, dotted: str) -> None:
        """A course may have students install its own code, which lies above its notebooks."""
        name = dotted.partition(".")[0]
        if (
            not name
            or name in NEVER_REQUIRED | sys.stdlib_module_names
            or PathFinder.find_spec(name)
        ):
            return
        for place in self.folder.parents[:LEVELS]:
            for home in place, place / "src":
                if any(map(os.path.isfile, (home / name / "__init__.py", home / f"{name}.py"))):
                    self._module(home, dotted, home)
                    return

    def _module(self, place: Path, dotted: str, root: Path) -> bool:
        parts = [part for part in dotted.split(".") if part]
        path = place.joinpath(*parts)
        files = [Path(f"{path}.py"), path / "__init__.py"]
        if not (file := next(filter(os.path.isfile, files), None)) or not file.is_relative_to(root):
            return False
        above = (place.joinpath(*parts[:n], "__init__.py") for n in range(1, len(parts)))
        for module in [*filter(os.path.isfile, above), file]:
            self._take(module, root)
        return True

    def _take(self, path: Path, root: Path) -> None:
        """What lies above the solution's folder moves down beside it, where `import` finds it."""
        base = self.folder if path.is_relative_to(self.folder) else root
        if (name := path.relative_to(base).as_posix()) not in self.found:
            self.found[name] = path
            if path.suffix == ".py":
                self.follow(path.read_text("utf-8", "replace"), path.parent, root)


def beside_notebook(homework: Homework, folder: Path) -> dict[str, Path]:
    carrier = Carrier(homework, folder)
    for sheet in homework.sheets:
        if sheet.cell.kind == "code":
            carrier.follow(sheet.code(), folder)
        else:
            for links in LINKED.findall(sheet.code(solved=False)):
                if not (folder / "".join(links)[:200]).is_dir() and ".." not in "".join(links):
                    carrier.data("".join(links), folder)
    made = Notebook([Cell("code", sheet.code()) for sheet in homework.sheets]).script.files
    left = {*made, *map(os.path.normpath, carrier.written)}
    return {name: path for name, path in carrier.found.items() if name not in left}


def read_given(homework: Homework, paths: dict[str, Path]) -> None:
    for name, path in sorted(paths.items()):
        if path.stat().st_size > LARGEST:
            homework.notes.append(f"{name} is left out for its size. If needed, copy it to files/.")
        else:
            homework.given[name] = path.read_bytes()


def required(solved: Notebook, names: list[str]) -> list[str]:
    """Return the installed packages that the names need. Any use of torch may reach them."""
    needed = [solved.statements[index].node for index in solved.needs(names).statements]
    modules = {m for node in needed for part in ast.walk(node) for _, m in _modules(part)}
    texts = {p: d.decode(errors="replace") for p, d in solved.files.items() if p.endswith(".py")}
    files = {path: Notebook([Cell("code", text)]).statements for path, text in texts.items()}
    own = {part.removesuffix(".py") for path in files for part in path.split("/")}
    # A file's import matters only if code that may run uses it, which its unused plots do not.
    used = called([*solved.statements, *chain(*files.values())], set())
    while reached := [path for path in files if _is_among(path, modules)]:
        nodes = (part for path in reached for s in files.pop(path) for part in ast.walk(s.node))
        modules |= {
            module for node in nodes if _is_used(node, used) for _, module in _modules(node)
        }
    packages = {module.partition(".")[0] for module in modules} - NEVER_REQUIRED - own
    packages |= {"torch"} & {module.partition(".")[0] for module in solved.imports.values()}
    known = packages_distributions() if packages else {}
    return sorted({known[package][0] for package in packages & known.keys()})


def _is_used(node: ast.AST, words: set[str]) -> bool:
    if not isinstance(node, IMPORTS):
        return True
    bound = {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    return not bound.isdisjoint({*words, "*"})


def _is_among(path: str, modules: set[str]) -> bool:
    dotted = "." + path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return any(dotted.endswith(f".{module}") for module in modules)


def _modules(node: ast.AST) -> Iterator[tuple[int, str]]:
    """Yield what it may import, each with its number of leading dots."""
    match node:
        case ast.Import(names=names):
            yield from ((0, alias.name) for alias in names)
        case ast.ImportFrom(module=module, names=names, level=level):
            yield level, re.sub(f"^{AS_NOTEBOOK}", "", module or "")
            yield from ((level, f"{module or ''}.{alias.name}".lstrip(".")) for alias in names)
        case ast.Constant(value=str(text)) if re.fullmatch(r"[\w.]{1,99}:\w+", text):
            yield 0, text.partition(":")[0]  # an environment's entry point


def _strings(node: ast.AST) -> list[str]:
    texts = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
    return [
        text for text in texts if isinstance(text, str) and re.fullmatch(r"[^\0\n]{1,200}", text)
    ]


def _written(statement: ast.stmt) -> Iterator[str]:
    for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
        name, texts = ast.unparse(call.func).rpartition(".")[2], _strings(call)
        if WRITES.search(name) or (name == "open" and {"w", "wb", "a"} & set(texts)):
            yield from texts

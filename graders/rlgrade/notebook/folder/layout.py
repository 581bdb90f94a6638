"""What a folder of homework holds, and the cells that any copy of it makes."""

import ast
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import decode_source

from rlgrade.notebook.folder.imports import Modules, parsed
from rlgrade.notebook.folder.namespace import Namespace
from rlgrade.notebook.folder.rewriting import rewritten
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.reading import Unreadable, read_cells
from rlgrade.submission import Cell

TESTS = re.compile(r"(^|/)(test[^/]*|[^/]*_tests?|conftest)\.py$")
RUN_TEST = "from rlgrade.runtime.inside.course_tests import run_test as _run_test"


@dataclass(frozen=True)
class Layout:
    blank: dict[str, str]  # the modules that students edit, as they are handed out
    scripts: list[str]  # given files that nothing imports, and that use those modules
    given: dict[str, bytes]
    commands: Sequence[str] = ()  # each is a file's path, and the arguments that it needs

    def cells(self, own: Mapping[str, str], *, with_calls: bool = False) -> list[Cell]:
        """Return a cell for each module. `own` has the edited ones, and any helpers.

        The scripts' runs and the tests come only `with_calls`, since an answer cannot need them.
        """
        namespace = self._namespace(own, self.handout.owners)
        lines, cells = {words[0]: words for words in map(shlex.split, self.commands) if words}, []
        for path in namespace.joined:
            text = rewritten(namespace, path)
            if not with_calls and path not in self.blank and path in self._given:
                text = _without_runs(text, namespace, is_script=path in self.scripts)
            cell = Cell("code", text, file=path)
            cells += [_argv(lines[path]), cell, _argv([""])] if path in lines else [cell]
        if roots := sorted(namespace.modules.roots - {""}):
            added = (f"_sys.path.insert(1, {root!r})" for root in roots)
            cells.insert(0, Cell("code", "\n".join(["import sys as _sys", *added])))
        if with_calls and (tests := [f"_run_test({name})" for name in _tests(namespace)]):
            cells.append(Cell("code", "\n".join([RUN_TEST, *tests])))
        return cells

    @cached_property
    def handout(self) -> Namespace:
        return self._namespace(self.blank, {})

    @cached_property
    def _given(self) -> dict[str, str]:
        code = (path for path in self.given if path.endswith(".py") or path in self.scripts)
        return {path: text_of(self.given[path], path) for path in code}

    def _namespace(self, own: Mapping[str, str], owners: Mapping[str, str]) -> Namespace:
        modules = Modules({**own, **self._given})
        scripts = [path for path in self.scripts if path in modules.sources]
        return Namespace(modules, modules.joined(list(self.blank), scripts), owners)


def text_of(data: bytes, name: str) -> str:
    """Return a script's text, or a notebook's code as a script."""
    if not name.lower().endswith((".py", ".py.txt")):
        with suppress(Unreadable):
            script = Notebook(read_cells(data, name)).script
            return "\n".join(statement.source for statement in script.statements)
        return ""
    try:
        text = decode_source(data)
    except (SyntaxError, ValueError, LookupError):
        text = data.decode(
            "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "latin-1", "replace"
        )
    return re.sub(r"\r\n?", "\n", text).removeprefix("\ufeff").replace("\0", "\ufffd")


def _without_runs(script: str, namespace: Namespace, *, is_script: bool) -> str:
    """Blank the loops and calls of the folder's own code that lie under `if __name__ == ...`.

    A script also loses its other training loops and bare calls, such as `main()`.
    """
    lines = script.split("\n")
    own = {name for path in namespace.joined for name in namespace.defined(path)}
    for statement in Notebook([Cell("code", script)]).statements:
        node, code = statement.node, statement.source
        is_main = node.col_offset > 0
        is_loop = isinstance(node, ast.For | ast.While) and (is_main or ".step(" in code)
        may_call = isinstance(node, ast.Expr) or (is_main and isinstance(node, ast.Assign))
        is_call = may_call and own.intersection(re.findall(r"(\w+)[.(]", code))
        first, last = node.lineno - 1, node.end_lineno or 0
        is_alone = not lines[first][: node.col_offset].strip() and ";" not in lines[last - 1]
        if (is_loop or is_call) and (is_main or is_script) and is_alone and "register" not in code:
            lines[first:last] = [
                lines[first][: node.col_offset] + "pass",
                *[""] * (last - first - 1),
            ]
    return "\n".join(lines)


def _argv(words: list[str]) -> Cell:
    return Cell("code", f"import sys as _sys\n_sys.argv[:] = {words!r}")


def _tests(namespace: Namespace) -> list[str]:
    return [
        namespace.name(path, node.name)
        for path in filter(TESTS.search, namespace.joined)
        for node in parsed(namespace.modules.sources[path]).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
        if re.search(
            r"(?i)^test|tests?$|TestCase",
            " ".join([node.name, *map(ast.unparse, getattr(node, "bases", []))]),
        )
    ]

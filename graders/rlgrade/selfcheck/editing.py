"""`rlgrade.edited`: the student's code again, in a fresh namespace, with given names edited."""

import io
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from pathlib import Path
from types import CellType, FrameType, FunctionType, ModuleType
from typing import Any

from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.selection.needs import Depth, Request
from rlgrade.runtime import seeding
from rlgrade.runtime.inside.scope import HelperFinder, Scope, like, packages_above
from rlgrade.selfcheck import history
from rlgrade.selfcheck.neighbours import Neighbours
from rlgrade.submission import code_of

_rerunning = ContextVar("rerunning", default=False)


def is_rerunning() -> bool:
    return _rerunning.get()


def edited(caller: FrameType, names: Iterable[str], given: dict[str, Any]) -> ModuleType:
    if is_rerunning():
        raise RuntimeError("An earlier counterexample is not run again.")
    scope = Scope()
    scope.edit(given)
    with Original(caller).copied(scope, names, Depth.CAREFUL):
        return scope.module


class Original:
    """The notebook or script that a call is part of."""

    def __init__(self, caller: FrameType) -> None:
        self.names, self.notebook = caller.f_globals, None
        if live := history.code_behind(caller):
            self.notebook = Notebook(live.cells, Neighbours(Path(), code_of(live.cells)).files)

    @contextmanager
    def copied(
        self, scope: Scope, names: Iterable[str], depth: Depth, graded: Iterable[str] = ()
    ) -> Iterator[None]:
        """Make `names` again in the scope. Its helper modules stay imported within the block.

        Whatever trains a variable among the `graded` names runs too.
        """
        if "__file__" in self.names:
            scope.module.__file__ = self.names["__file__"]
        if self.notebook is None:
            _Copier(scope, self.names).copy_all()
            yield
            return
        edits = frozenset(scope.values)
        variables = frozenset(name for name in graded if not self.notebook.definitions(name))
        with _apart(scope, self.notebook):
            with redirect_stdout(io.StringIO()):
                _rerun(scope, self.notebook, Request(edits.union(names), depth, edits, variables))
            yield

    def line(self, place: str, number: int) -> str:
        """Return a line of the student's own code that a traceback names, or nothing."""
        if self.notebook is None:
            return ""
        excerpt = self.notebook.excerpt(place.removeprefix(os.getcwd() + os.sep), number)
        lines = excerpt.code.split("\n")[number - excerpt.first_line :] if excerpt else []
        return "".join(lines[:1]).strip()


def _rerun(scope: Scope, notebook: Notebook, request: Request) -> None:
    """As in grading, a statement that fails does not stop the others."""
    done: set[int] = set()
    while (needed := notebook.select(request).statements) - done:
        failed = []
        for index in sorted(done := done | needed):
            statement = notebook.statements[index]
            try:
                scope.run(statement.source, statement.place, statement.line)
            except (Exception, SystemExit):
                failed.append(index)
        notebook.learn(failed, {})


@contextmanager
def _apart(scope: Scope, notebook: Notebook) -> Iterator[None]:
    """Leave the student's random state and imported helpers as they were."""
    paths = {os.path.abspath(name) for name in notebook.files if name.endswith(".py")}
    modules = {name for name, module in list(sys.modules.items()) if _is_one_of(paths, module)}
    modules.update(*map(packages_above, list(modules)))
    theirs = {name: sys.modules.pop(name) for name in modules - {"__main__"}}
    token = _rerunning.set(True)
    finder = HelperFinder(paths.__contains__, scope.run_helper)
    sys.meta_path.insert(0, finder)
    try:
        with seeding.kept(), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        sys.meta_path.remove(finder)
        for name in scope.helpers:
            sys.modules.pop(name, None)
        sys.modules.update(theirs)
        _rerunning.reset(token)


def _is_one_of(paths: set[str], module: object) -> bool:
    file = getattr(module, "__dict__", {}).get("__file__")
    return isinstance(file, str) and os.path.abspath(file) in paths


class _Copier:
    """Without source, code can be pointed at edited globals, but no value is computed again."""

    def __init__(self, scope: Scope, original: dict[str, Any]) -> None:
        self.original, self.fresh, self.given = original, vars(scope.module), scope.values
        self.copies: dict[int, Any] = {}

    def copy_all(self) -> None:
        edits = {name: like(self.original.get(name), new) for name, new in self.given.items()}
        for name, value in edits.items():
            old = self.original.get(name)
            if isinstance(old, float | FunctionType):  # it may be a default; an int may be chance
                self.copies[id(old)] = value
        kept = {name: value for name, value in self.original.items() if name not in edits}
        self.fresh.update({n: v if type(v) is float else self._copy(v) for n, v in kept.items()})
        self.fresh.update(edits)
        if not all(map(callable, edits.values())):
            warnings.warn(
                "The code's source is not available, so values that it computed from "
                f"{', '.join(edits)} are as before. Paste this into a notebook or a script.",
                stacklevel=4,
            )

    def _copy(self, value: Any) -> Any:
        if id(value) in self.copies:
            return self.copies[id(value)]
        if self._is_own(value):
            return self._function(value)
        if type(value) is type and any(map(self._is_own, vars(value).values())):
            # A subclass, in which `super()` still works.
            copy = self.copies[id(value)] = type(value.__name__, (value,), {})
            for name, member in vars(value).items():
                if self._is_own(member):
                    setattr(copy, name, self._copy(member))
            return copy
        return value

    def _is_own(self, value: object) -> bool:
        return isinstance(value, FunctionType) and value.__globals__ is self.original

    def _function(self, function: FunctionType) -> FunctionType:
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = self.copies[id(function)] = FunctionType(
            function.__code__, self.fresh, closure=cells
        )
        for cell, old in zip(cells, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # an empty cell
                held = old.cell_contents
                cell.cell_contents = held if isinstance(held, type) else self._copy(held)
        copy.__defaults__ = tuple(map(self._copy, function.__defaults__ or ()))
        copy.__kwdefaults__ = {n: self._copy(v) for n, v in (function.__kwdefaults__ or {}).items()}
        vars(copy).update(vars(function))
        return copy

"""An assignment's checks: collected by pytest once, then run for each submission."""

import inspect
import math
import os
import random
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from hypothesis import settings
from hypothesis.configuration import set_hypothesis_home_dir

from rlgrade.checks.solution.rule import comparison_in
from rlgrade.checks.student import Student
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.settings import SETTINGS, Assignment
from rlgrade.grading.assignment.toml import mistake, suggestion
from rlgrade.grading.declarations import refuse_ignored
from rlgrade.grading.staleness import Rules, require_fresh
from rlgrade.recording import Recording

UNUSED_PLUGINS = """cacheprovider capture doctest faulthandler junitxml logging pastebin stepwise
    terminal threadexception unraisableexception warnings debugging setuponly setupplan"""


@dataclass(eq=False)
class Check:
    item: pytest.Function
    title: str
    weight: float
    hidden: bool

    @property
    def name(self) -> str:
        return f"{self.item.path.name} {self.item.name}"


class Suite:
    """Also the pytest plugin that provides the `student` fixture."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.checks: dict[str, list[Check]] = {id: [] for id in assignment.questions}
        self.stand_ins: dict[str, Any] = {}
        self.recording = Recording(assignment.folder)
        self._fresh: set[str] = set()  # questions whose recorded cases fit the master
        self._items: list[pytest.Item] = []
        self._errors: list[BaseException] = []
        self._student: Student | None = None
        set_hypothesis_home_dir(os.devnull)
        if assignment.check_files:
            self._collect()
            refuse_ignored(assignment, self._items)
        for item in self._items:
            self._file(item)

    @pytest.fixture
    def student(self) -> Student | None:
        return self._student

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line(
            "markers", "question(id, weight, hidden): a criterion of a question"
        )

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._items = list(session.items)

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        assert call.excinfo
        self._errors.append(call.excinfo.value.__cause__ or call.excinfo.value)

    def run(self, check: Check, student: Student) -> None:
        """Run one check, letting its exception out. Pytest's reports cost more than a check."""
        self._student, item = student, check.item
        random.seed(student.seed())
        np.random.seed(student.seed())
        item._initrequest()  # private, but it is how pytest's own plugins run an item again
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            try:
                with self.recording.during(check.name):
                    item.ihook.pytest_runtest_setup(item=item)
                    item.runtest()
            finally:
                item.ihook.pytest_runtest_teardown(item=item, nextitem=None)

    def unjudged(self, id: str) -> list[Check]:
        """Return the checks that, when last run, needed a result which the kit does not hold."""
        return [check for check in self.checks[id] if check.name in self.recording.gaps]

    def _collect(self) -> None:
        folder = self.assignment.folder
        options = [f"-pno:{name}" for name in UNUSED_PLUGINS.split()]
        options += ["--collect-only", "--noconftest", "--import-mode=importlib", "-c", os.devnull]
        options += [f"--rootdir={folder}", f"--confcutdir={folder}"]
        with _importing_from(folder), self.recording.during(""):
            pytest.main([*options, *map(str, self.assignment.check_files)], plugins=[self])
        if self._errors:
            error = self._errors[0]
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if Path(frame.filename).is_relative_to(folder)]
            where = f"{own[-1].filename}, line {own[-1].lineno}" if own else folder
            if isinstance(error, SyntaxError):
                raise UsageError(
                    f"{error.filename}, line {error.lineno}: {error.msg}. Fix the Python."
                )
            raise UsageError(f"{where}: {type(error).__name__}: {error}. See docs/checks.md.")

    def _file(self, item: pytest.Item) -> None:
        assert isinstance(item, pytest.Function)
        where = _Where(item)
        marker = item.get_closest_marker("question")
        if marker is None:
            raise UsageError(f'{where} belongs to no question. Put @question("id") above it.')
        id, weight = marker.args[0], marker.kwargs.get("weight", 1)
        if id not in self.checks:
            remedy = suggestion(id, self.checks)
            raise UsageError(f"{where} checks {id!r}, which is not in {SETTINGS}. {remedy}")
        if self.assignment.questions[id].written:
            raise UsageError(f"{where} checks {id!r}, which is marked by hand. Remove `written`.")
        self._require_runnable(item)
        if not (isinstance(weight, int | float) and 0 <= weight < math.inf):
            raise UsageError(f"{where} has the weight {weight!r}. Give a number of 0 or more.")
        name = item.originalname.removeprefix("test_").replace("_", " ").capitalize()
        title = (inspect.getdoc(item.function) or name).split("\n")[0]
        title += item.name.removeprefix(item.originalname).replace("[", " [", 1)
        title = marker.kwargs.get("title") or title
        hidden = marker.kwargs.get("hidden", False) or item.path.name.startswith("hidden")
        self.checks[id].append(Check(item, title, weight, hidden))
        for value in vars(item.module).values():
            if inspect.isfunction(value) and hasattr(value, "stands_in_for"):
                self.stand_ins[value.stands_in_for] = value

    def _require_runnable(self, item: pytest.Function) -> None:
        if any(item.get_closest_marker(name) for name in ("skip", "skipif", "xfail")):
            raise UsageError(f"{_Where(item)} may be skipped, but a criterion cannot. Unmark it.")
        known = {"request", *item._fixtureinfo.name2fixturedefs}
        if unknown := set(item.fixturenames) - known:
            name = min(unknown)
            raise UsageError(
                f"{_Where(item)} takes `{name}`, which is no fixture. "
                f"Take `student`, and call the notebook's code as `student.{name}(...)`."
            )

    def comparisons(self, ids: list[str]) -> Rules:
        """Return the checks of these questions that rest on the solution's recorded cases."""
        specs = ((id, getattr(c.item, "callspec", None)) for id in ids for c in self.checks[id])
        checks = ((id, spec.params.get("check")) for id, spec in specs if spec)
        rules = dict.fromkeys((id, comparison_in(check)) for id, check in checks)
        return [(id, rule) for id, rule in rules if rule]

    def require_checks(self, ids: list[str]) -> None:
        unseen = self.comparisons([id for id in ids if id not in self._fresh])
        require_fresh(self.assignment, unseen, in_kit=self.recording.exists)
        self._fresh.update(ids)
        for id in ids:
            if not self.assignment.questions[id].written and not any(
                c.weight for c in self.checks[id]
            ):
                raise mistake(
                    self.assignment.folder / SETTINGS,
                    ("questions", id),
                    f"the question {id!r} has no check. Add a function whose name starts with "
                    f'`test_` to checks.py, under @question("{id}"); or set `written = true`.',
                )


@dataclass
class _Where:
    """A test's place in its file, which is looked up only for a message."""

    item: pytest.Function

    def __str__(self) -> str:
        path, name = self.item.path, self.item.originalname
        lines = enumerate(path.read_text(encoding="utf-8-sig").split("\n"), start=1)
        line = max((n for n, text in lines if re.match(rf"\s*(def )?{name}\b", text)), default=1)
        return f"{path}, line {line}: {name}"


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Import an assignment's modules afresh, whatever pytest's settings, and forget them."""
    environment, writes = dict(os.environ), sys.dont_write_bytecode
    profile = settings.get_current_profile_name()
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="", PYTEST_PLUGINS="")
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True  # cached bytecode can outlive an edit made in the same second
    settings.load_profile("rlgrade")
    known = set(sys.modules)
    try:
        yield
    finally:
        _forget_modules(folder, sys.modules.keys() - known)
        settings.load_profile(profile)
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = writes
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)


def _forget_modules(folder: Path, names: set[str]) -> None:
    def is_within(name: str) -> bool:
        found = getattr(sys.modules[name], "__dict__", {})
        # A folder without `__init__.py` is a package that has a path but no file.
        places = [found["__file__"]] if found.get("__file__") else found.get("__path__", ())
        return any(Path(place).is_relative_to(folder) for place in places)

    for name in list(filter(is_within, names)):
        del sys.modules[name]
    for place in list(sys.path_importer_cache):  # each holds a list of its folder's files
        if Path(place).is_relative_to(folder):
            del sys.path_importer_cache[place]

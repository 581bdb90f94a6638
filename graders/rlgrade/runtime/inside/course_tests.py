"""Run one of a course's own tests, as pytest or unittest would, for the calls that it makes."""

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from types import SimpleNamespace
from typing import Any

MAX_CASES = 20  # of a parametrized test


def run_test(test: Any) -> None:
    """Whether it passes is of no interest."""
    if not isinstance(test, type):
        return _run(test)
    for name in (name for name in dir(test) if name.startswith("test")):
        with suppress(Exception):
            is_unittest = hasattr(test, "setUp")
            case = test(name) if is_unittest else test()
            for prepare in ("setUpClass", "setup_class", "setUp", "setup_method"):
                _run(getattr(case, prepare, dict))
            _run(getattr(case, name))
    return None


def _run(test: Callable[..., Any]) -> None:
    marks = (mark for mark in getattr(test, "pytestmark", []) if mark.name == "parametrize")
    for chosen in islice(product(*(_choices(*mark.args[:2]) for mark in marks)), MAX_CASES):
        with suppress(Exception):
            _call(test, {name: value for choice in chosen for name, value in choice.items()})


def _choices(names: Any, values: Any) -> list[dict[str, Any]]:
    names = names.replace(",", " ").split() if isinstance(names, str) else names
    rows = (v.values if hasattr(v, "marks") else [v] if len(names) == 1 else v for v in values)
    return [dict(zip(names, row, strict=True)) for row in rows]


def _call(function: Callable[..., Any], known: dict[str, Any]) -> Any:
    wanted = [
        p.name for p in inspect.signature(function).parameters.values() if p.default is p.empty
    ]
    for name in (name for name in wanted if name not in known):
        known[name] = _fixture(name, known)
    return function(**{name: known[name] for name in wanted})


def _fixture(name: str, known: dict[str, Any]) -> Any:
    """A fixture may have been renamed, since all the modules share a namespace."""
    for key, value in list(vars(sys.modules["__main__"]).items()):
        if key.partition("_in_")[0] == name or key == name:
            marker = getattr(value, "_fixture_function_marker", None)
            if marker := marker or getattr(value, "_pytestfixturefunction", None):
                known["request"] = SimpleNamespace(param=next(iter(marker.params or [None])))
                made = _call(value.__wrapped__, known)
                return next(made) if inspect.isgenerator(made) else made
    return Path() if name.startswith("tmp") else None

"""A namespace in which a notebook's statements run, with some given names edited."""

import __future__

import ast
import asyncio
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import lru_cache
from importlib.machinery import PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from rlgrade.runtime.inside.absent import flattened_imports, lacking
from rlgrade.runtime.old_numpy import lenient

# With lazy annotations, a type that failed to import costs no definition.
FLAGS = __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
GRADER_CODE = "<grader>"
LIBRARIES = ("gym", "numpy", "scipy", "matplotlib", "torch")


class Scope:
    def __init__(self) -> None:
        self.module = ModuleType("__main__")
        self.helpers: dict[str, ModuleType] = {}  # the student's own modules, run for this scope
        self.bound: dict[int, dict[str, Any]] = {}  # what each statement set
        self.values: dict[str, Any] = {}
        self.methods: dict[str, Any] = {}  # by `Class.method`
        self.rewrite: Callable[[ast.Module], ast.Module] = lenient  # a helper's code

    def edit(self, values: dict[str, Any]) -> None:
        """Hold these names at these values, whatever the statements set them to."""
        self.methods = {name: value for name, value in values.items() if "." in name}
        self.values = {name: value for name, value in values.items() if "." not in name}
        vars(self.module).update({name: like(None, value) for name, value in self.values.items()})

    def run(self, source: str, place: str, line: int) -> None:
        self.execute(compiled(source, place, line), vars(self.module))

    @contextmanager
    def noting(self, index: int) -> Iterator[None]:
        """Keep what a statement sets, so that another scope need not run it again."""
        names = vars(self.module)
        before = names.copy()
        try:
            yield
        finally:
            self.bound[index] = {k: v for k, v in names.items() if before.get(k, before) is not v}

    def take(self, index: int, other: "Scope") -> None:
        self.bound[index] = other.bound[index]
        vars(self.module).update(self.bound[index])

    def run_helper(self, module: ModuleType) -> None:
        """Run a student's own module statement by statement, so that edits reach it."""
        path = str(module.__file__)
        # Its packages refer to this module, so they too belong to this scope alone.
        self.helpers |= {name: sys.modules[name] for name in packages_above(module.__name__)}
        with open(path, "rb") as file:
            tree = self.rewrite(ast.parse(file.read(), path))
        for node in flattened_imports(tree.body):
            try:
                self.execute(compile(ast.Module([node], []), path, "exec", FLAGS), vars(module))
            except ModuleNotFoundError as error:  # the rest of the file may not need it
                vars(module).update(lacking(node, error) | vars(module))
            except AttributeError as error:  # such as a setting that a library no longer has
                owner = error.obj.__name__ if isinstance(error.obj, ModuleType) else ""
                if not (isinstance(node, ast.Expr) and owner.startswith(LIBRARIES)):
                    raise
        self.helpers[module.__name__] = module

    def execute(self, code: CodeType, namespace: dict[str, Any]) -> None:
        try:
            outcome = eval(code, namespace)
            if code.co_flags & inspect.CO_COROUTINE:
                with ThreadPoolExecutor(1) as thread:  # a live notebook's loop is already running
                    thread.submit(asyncio.run, outcome).result()
        finally:
            for name in self.values.keys() & namespace.keys():
                namespace[name] = like(namespace[name], self.values[name])
            for name, method in self.methods.items():
                owner, _, attribute = name.partition(".")
                if isinstance(namespace.get(owner), type):
                    with suppress(TypeError):  # a built-in class takes none
                        setattr(namespace[owner], attribute, method)

    def namespace(self, setup: str) -> dict[str, Any]:
        """Return globals for the grader's code, apart from the student's own."""
        namespace = {"__name__": "__main__", "np": np, "nb": self.module}
        exec(compiled(setup, GRADER_CODE, 1), namespace)
        return namespace

    def activate(self, previous: "Scope") -> None:
        for name in previous.helpers:
            sys.modules.pop(name, None)
        sys.modules.update(self.helpers, __main__=self.module)


class HelperFinder:
    """For `sys.meta_path`: imports the student's own modules with `Scope.run_helper`."""

    def __init__(self, is_own: Callable[[str], bool], run: Callable[[ModuleType], None]) -> None:
        self.is_own, self.run = is_own, run

    def find_spec(self, name: str, path: Any = None, target: object = None) -> Any:
        spec = PathFinder.find_spec(name, ["", *sys.path] if path is None else path)
        loader = spec and spec.loader
        if not (isinstance(loader, SourceFileLoader) and self.is_own(os.path.abspath(loader.path))):
            return None
        vars(loader)["exec_module"] = self.run
        return spec


def packages_above(name: str) -> list[str]:
    above = (name[:end] for end, letter in enumerate(name) if letter == ".")
    return [package for package in above if package in sys.modules]


@lru_cache(maxsize=2048)
def compiled(source: str, place: str, line: int) -> CodeType:
    tree = ast.increment_lineno(ast.parse(source, place), line - 1)
    tree = lenient(tree) if re.search(r"\b(int|float)\(", source) else tree
    code: CodeType = compile(tree, place, "exec", FLAGS, dont_inherit=True)
    return code


def like(theirs: Any, value: Any) -> Any:
    """Return a fresh copy of `value`, in the kind of container that the student chose."""
    if callable(value):
        return value
    if isinstance(value, int) and isinstance(theirs, list | tuple | set | frozenset):
        value = [value]
    if not isinstance(value, list | tuple):
        return deepcopy(value)
    if isinstance(theirs, np.ndarray):
        return np.array(value)
    if isinstance(theirs, Mapping):
        return dict(enumerate(value))
    if type(theirs) in (list, tuple, set, frozenset):
        sample = next(iter(theirs), None)
        nested = isinstance(sample, list | tuple | set | frozenset)
        return type(theirs)(like(sample, item) if nested else item for item in value)
    return deepcopy(value)

"""What is known of the notebook as it runs: whose code is whose, and how its objects were made."""

import ast
import inspect
import sys
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from rlgrade.runtime.inside.tensors import is_tensor
from rlgrade.runtime.recipes.budgets import Loops
from rlgrade.runtime.recipes.describing import ATOMS, name_of
from rlgrade.runtime.recipes.model import Path
from rlgrade.runtime.recipes.plan import Plan

LONG_RECORD, SHORT_RECORD = 50_000, 300  # steps. No homework's table has so many states


@dataclass
class Passed:
    """Like a `Call`, with live values."""

    arguments: dict[str, Any]
    positional: int
    method: str = "__call__"


@dataclass
class Making:
    """The call of a graded function that returned a function, and where in its result that lay."""

    name: str
    passed: Passed
    on: Path


@dataclass
class Life:
    instance: Any
    born: Passed
    calls: list[Passed] = field(default_factory=list)  # that came from outside it
    seen: Counter[str] = field(default_factory=Counter)
    room: dict[str, int] = field(default_factory=dict)  # for each method that changes it
    depth: int = 0
    seconds: float = 0.0  # that its calls take
    loops: Loops = field(default_factory=list)


class Memory:
    def __init__(self, nb: ModuleType, plan: Plan, folder: str) -> None:
        self.nb, self.plan, self.folder = nb, plan, folder
        self.statement = 0
        self.trees: dict[str, list[ast.Module]] = {}  # by place, as written
        self.graded: dict[Any, str] = {}  # the wrappers that the notebook now has
        self.makers: dict[Any, Making] = {}
        self.lives: dict[int, Life] = {}
        self.newest: dict[type, Life] = {}
        self.public: dict[str, set[str]] = {}  # by class
        self.heard: dict[CodeType, list[dict[str, Any]]] = {}  # some live arguments of any function

    def is_final(self, name: str) -> bool:
        return self.statement >= self.plan.last_set.get(name.partition(".")[0], 0)

    def is_own(self, code: Any) -> bool:
        """Whether a function or class is from the notebook or from a file beside it."""
        if isinstance(code, FunctionType):
            return self.is_place(code.__code__.co_filename)
        module = getattr(code, "__module__", "")
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        return module == "__main__" or file.startswith(self.folder)

    def is_place(self, place: str) -> bool:
        return place in self.trees or place.startswith(self.folder)

    def is_given(self, place: str, line: int) -> bool:
        return self.is_place(place) and line not in self.plan.solution_lines.get(place, ())

    def holds_solution(self, place: str, node: ast.FunctionDef | ast.Lambda) -> bool:
        lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
        return not self.plan.solution_lines.get(place, set()).isdisjoint(lines)

    def is_by_calls(self, kind: type) -> bool:
        return any(name_of(base) in self.plan.by_calls for base in kind.__mro__)

    def life_of(self, instance: Any) -> Life | None:
        """A copy is taken to have been made like the newest of its class."""
        return self.lives.get(id(instance)) or self.newest.get(type(instance))


def passed(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], skip: int = 0) -> Passed:
    """`skip` is the number of parameters, such as `self`, that `args` leaves out."""
    names = _positional(function)[skip:]
    names += [f"*{index}" for index in range(len(args) - len(names))]
    return Passed(dict(zip(names, args, strict=False)) | kwargs, len(args))


def shortened(call: Passed) -> Passed:
    """Keep only the start of a long record of steps, in every column alike."""
    values = call.arguments.values()
    columns = (v for v in values if _dimensions(v) == 1)
    if (length := max(map(len, columns), default=0)) < LONG_RECORD:
        return call
    room = max([SHORT_RECORD, *(2 * v for v in values if type(v) is int and v < length)])

    def short(value: Any) -> Any:
        if _dimensions(value):
            return value[:room] if len(value) == length else value
        return min(room, length) if type(value) is int and value == length else value

    return Passed({n: short(v) for n, v in call.arguments.items()}, call.positional, call.method)


def _dimensions(value: Any) -> int:
    return value.ndim if type(value) is np.ndarray or is_tensor(value) else int(type(value) is list)


@cache
def _positional(function: Any) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [item.name for item in parameters if item.kind <= item.POSITIONAL_OR_KEYWORD]


def frozen(value: Any, sizes: list[int], depth: int = 6) -> Any:
    """Copy data, which its owner may go on to change, and share objects. Add up its size."""
    kind = type(value)
    sizes[0] += 40
    if kind in ATOMS or not depth:
        return value
    if kind in (list, tuple, set):
        return kind(frozen(item, sizes, depth - 1) for item in value)
    if kind is dict:
        return {key: frozen(item, sizes, depth - 1) for key, item in value.items()}
    if kind is np.ndarray:
        sizes[0] += value.nbytes
        return value.copy()
    if kind is getattr(sys.modules.get("torch"), "Tensor", None):
        sizes[0] += value.nbytes
        is_derived = not value.is_leaf
        return value if is_derived else value.detach().clone().requires_grad_(value.requires_grad)
    return value

"""Try other code in a solution's functions, without running its notebook again."""

import ast
import builtins
import inspect
import math
import random
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from rlgrade.runtime.inside.absent import Inert
from rlgrade.runtime.inside.sampling.plans import Ties
from rlgrade.runtime.inside.scope import FLAGS
from rlgrade.runtime.old_numpy import lenient
from rlgrade.runtime.recipes.describing import look_up

CHOOSER = "_rlgrade_ties"  # the name under which patched code finds its `Chooser`
DRAWING = ("plot", "xlabel", "ylabel", "title", "legend", "grid", "show")
ROUNDING = 1e-9


class Chooser:
    """Stands in for `argmax` and its like, and takes another of the best actions."""

    def __init__(self, ties: Ties, slack: float) -> None:
        self.ties, self.slack = ties, slack
        self.turn = self.most_tied = 0
        self.rng = random.Random(0)
        self._equals = 0  # of the best so far, in a loop that keeps it

    def index(self, name: str, values: Any, /, *args: Any, **kwargs: Any) -> Any:
        is_tensor = hasattr(values, "requires_grad")
        first = getattr(values if is_tensor else np.asarray(values), name)(*args, **kwargs)
        numbers = values.numpy(force=True) if is_tensor else values
        scores = np.asarray(numbers, dtype=float) * (1 if name == "argmax" else -1)
        axis = args[0] if args else kwargs.get("axis", kwargs.get("dim"))
        chosen = (
            np.int64(self._among(scores.ravel()))
            if axis is None
            else np.apply_along_axis(self._among, axis, scores)
        )
        chosen = chosen.reshape(np.shape(first))
        return first.new_tensor(chosen) if is_tensor else chosen[()]

    def pair(self, name: str, values: Any, /, *args: Any, **kwargs: Any) -> Any:
        """PyTorch's `max` also says where it is."""
        found = getattr(values, name)(*args, **kwargs)
        if not isinstance(found, tuple):
            return found
        return type(found)([found[0], self.index(f"arg{name}", values, *args, **kwargs)])

    def item(self, name: str, items: Iterable[Any], key: Callable[[Any], Any]) -> Any:
        listed = list(items)
        return listed[self.index(f"arg{name}", [key(item) for item in listed])]

    def best(self, values: Any) -> Any:
        is_table = isinstance(values, Mapping)
        return self.item("max", values, values.get) if is_table else self.index("argmax", values)

    def one(self, best: Any) -> Any:
        """Keep just one of a list of the best, or of the marks in each row."""
        if isinstance(best, list):
            return best and [best[self._pick(len(best))]]
        if not isinstance(best, np.ndarray) or not best.ndim:
            return best
        chosen = self.index("argmax", best, axis=-1)
        return best & (np.arange(best.shape[-1]) == np.expand_dims(chosen, -1))

    def order(self, items: Iterable[Any]) -> Any:
        """Return them with another one first."""
        if isinstance(items, tuple) and all(isinstance(item, np.ndarray) for item in items):
            return tuple(map(self.order, items))  # as `np.where` gives them
        listed = list(items)
        start = self._pick(len(listed))
        return listed[::-1] if self.ties == "last" else listed[start:] + listed[:start]

    def beats(self, order: str, left: Any, right: Any) -> bool:
        """Compare an item with the best so far."""
        if not math.isclose(left, right, rel_tol=ROUNDING, abs_tol=self.slack + ROUNDING):
            is_better = bool(left > right if "G" in order else left < right)
            self._equals *= not is_better
            return is_better
        self._equals += 1
        self.most_tied = max(self.most_tied, self._equals + 1)
        if self.ties == "random":
            return self.rng.random() < 0.5
        return self._equals <= self.turn if self.ties == "each" else "E" not in order

    def _among(self, scores: Any) -> int:
        scores = np.nan_to_num(scores, nan=-np.inf, posinf=np.inf, neginf=-np.inf)
        top = scores.max()
        tied = np.flatnonzero(np.isclose(scores, top, ROUNDING, self.slack + ROUNDING))
        return int(tied[self._pick(len(tied))] if len(tied) else scores.argmax())

    def _pick(self, count: int) -> int:
        if count < 2:
            return 0
        self.most_tied = max(self.most_tied, count)
        if self.ties == "random":
            return self.rng.randrange(count)
        return count - 1 if self.ties == "last" else self.turn % count


@contextmanager
def patched(nb: ModuleType, patches: dict[str, str], chooser: Chooser) -> Iterator[None]:
    """Give the named functions and methods this source, wherever they are referred to."""
    with ExitStack() as undo:
        if patches:
            vars(builtins)[CHOOSER] = chooser
            undo.callback(delattr, builtins, CHOOSER)
        for name, source in patches.items():
            try:
                found = look_up(nb, name)
            except AttributeError:  # the question does not need it, so it was not defined
                continue
            found = getattr(found, "fget", None) or getattr(found, "__func__", found)
            if inspect.isfunction(function := inspect.unwrap(found)):
                undo.callback(setattr, function, "__code__", function.__code__)
                function.__code__ = _compiled(source, function.__code__)
        yield


@contextmanager
def undrawn() -> Iterator[None]:
    """A learning curve takes a hundred times as long to draw as a short run does to make."""
    with ExitStack() as undo:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            for name in DRAWING:
                undo.callback(setattr, pyplot, name, getattr(pyplot, name))
                setattr(
                    pyplot,
                    name,
                    (lambda *_, **__: [Inert("line")]) if name == "plot" else Inert(name),
                )
        yield


def _compiled(source: str, old: CodeType) -> CodeType:
    """A method is compiled within a class, for `super()` and for private names."""
    *owners, _ = old.co_qualname.split(".")
    if owners:
        source = f"class {owners[0]}:\n{textwrap.indent(source, ' ')}"
    tree = lenient(ast.parse(source))
    code: CodeType = compile(tree, old.co_filename, "exec", FLAGS, dont_inherit=True)
    for _ in range(1 + bool(owners)):
        code = [item for item in code.co_consts if isinstance(item, CodeType)][-1]
    return code

"""Try other code in a solution's functions, without running its notebook again."""

import builtins
import inspect
import random
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from rlgrade.runtime.inside.absent import Inert
from rlgrade.runtime.inside.sampling.plans import Ties
from rlgrade.runtime.inside.scope import FLAGS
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

    def index(self, name: str, values: Any, /, *args: Any, **kwargs: Any) -> Any:
        if hasattr(values, "requires_grad"):  # a network's values do not tie
            return getattr(values, name)(*args, **kwargs)
        first = getattr(np, name)(values, *args, **kwargs)
        scores = np.asarray(values, dtype=float) * (1 if name == "argmax" else -1)
        axis = args[0] if args else kwargs.get("axis")
        if axis is None:
            return np.int64(self._among(scores.ravel()))
        return np.apply_along_axis(self._among, axis, scores).reshape(np.shape(first))

    def item(self, name: str, items: Iterable[Any], key: Callable[[Any], Any]) -> Any:
        listed = list(items)
        return listed[self.index(f"arg{name}", [key(item) for item in listed])]

    def _among(self, scores: Any) -> int:
        top = scores.max()
        tied = np.flatnonzero(scores >= top - self.slack - ROUNDING * (1 + abs(top)))
        if len(tied) < 2:
            return int(scores.argmax())
        self.most_tied = max(self.most_tied, len(tied))
        if self.ties == "random":
            return int(self.rng.choice(tied))
        return int(tied[-1 if self.ties == "last" else self.turn % len(tied)])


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
    code: CodeType = compile(source, old.co_filename, "exec", FLAGS, dont_inherit=True)
    for _ in range(1 + bool(owners)):
        code = [item for item in code.co_consts if isinstance(item, CodeType)][-1]
    return code

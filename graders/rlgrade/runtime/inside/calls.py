"""What the grader's expressions use to call a student's function."""

import builtins
import inspect
from collections.abc import Callable
from functools import cache
from types import CellType, ModuleType
from typing import Any

import numpy as np

from rlgrade.runtime.inside.scope import GRADER_CODE, compiled, like
from rlgrade.runtime.inside.tensors import is_tensor
from rlgrade.runtime.inside.values import encode


def watched(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> tuple[Any, list[int]]:
    """Return the result, and the positions of the arguments that the call changed."""
    given = [*args, *kwargs.values()]
    before = {i: encode(a) for i, a in enumerate(given) if _can_change(a)}
    result = function(*args, **kwargs)
    return result, [i for i, data in before.items() if encode(given[i]) != data]


def _can_change(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(_can_change, value))
    return isinstance(value, np.ndarray | list | dict) or is_tensor(value)


def already(nb: ModuleType, name: str, value: Any) -> bool:
    """Whether editing the name to this value would change nothing."""
    theirs = getattr(nb, name, None)
    return not callable(value) and encode(theirs) == encode(like(theirs, value))


def borrowed(
    nb: ModuleType, source: str, name: str, spare: str, given: list[str]
) -> Callable[..., Any]:
    """Return a function or class from `source`, with the notebook's given names as its globals.

    The code in `spare` sets those of the `given` names that the notebook lacks.
    """
    # The notebook may have another `min` or `sum`, as after `from numpy import *`.
    built_in = {k: v for k, v in vars(builtins).items() if k[0] != "_" and k not in given}

    class Globals(dict[str, Any]):
        def __missing__(self, key: str) -> Any:
            return built_in[key] if key in built_in else vars(nb)[key]

    @cache
    def defined() -> Any:  # on first use, since defaults may need the given names
        # A class's body does not consult `__missing__`, so the names are lent for a moment.
        lent = {key: value for key, value in vars(nb).items() if key not in built_in}
        namespace = Globals(lent)
        if lacking := set(given) - lent.keys():
            exec(compiled(spare, GRADER_CODE, 1), spares := {"__name__": "__main__"})
            namespace.update({key: spares[key] for key in lacking & spares.keys()})
        exec(compiled(source, GRADER_CODE, 1), namespace)
        for key, value in lent.items():
            if namespace.get(key) is value and not key.startswith("__"):
                namespace.pop(key, None)
        return namespace[name]

    class Borrowed:
        def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
            return defined()(*args, **kwargs)

        def __getattr__(self, attribute: str) -> Any:
            return getattr(defined(), attribute)

        def __mro_entries__(self, bases: object) -> tuple[type]:
            return (defined(),)

        def __instancecheck__(self, instance: object) -> bool:
            return isinstance(instance, defined())

    return Borrowed()


class Grafted:
    """A borrowed method on a student's class. Its private helpers come with it."""

    def __init__(self, methods: Any, name: str) -> None:
        self.methods, self.name = methods, name

    def __get__(self, instance: object, owner: type) -> Any:
        holder = next(kind for kind in owner.__mro__ if vars(kind).get(self.name) is self)
        for name, method in self.methods.items():
            function = inspect.unwrap(getattr(method, "fget", method))
            if getattr(function, "__closure__", None):
                cells = dict(zip(function.__code__.co_freevars, function.__closure__, strict=True))
                cells.get("__class__", CellType()).cell_contents = holder  # which `super()` reads
            if name == self.name or not (name.startswith("__") or hasattr(holder, name)):
                setattr(holder, name, method)
        return self.methods.get(self.name).__get__(instance, owner)


def adapted(
    stand_in: Callable[..., Any], renamed: dict[str, str], rng: int | None
) -> Callable[..., Any]:
    """Take the calls that the student's own function took: its keywords, and any kind of `rng`."""
    spare = np.random.Generator(vars(np.random)["get_bit_generator"]())  # follows the grading seed

    def call(*args: Any, **kwargs: Any) -> Any:
        if kwargs:
            kwargs = {renamed.get(key, key): value for key, value in kwargs.items()}
        if rng is not None and len(args) <= rng:
            kwargs["rng"] = spare
        elif rng is not None and not isinstance(args[rng], np.random.Generator):
            args = (*args[:rng], spare, *args[rng + 1 :])
        return stand_in(*args, **kwargs)

    return call


def noted(nb: Any, **settings: Any) -> float:
    """In a spy: keep a call's settings, and return a tag for the spy to plant in its result."""
    calls = vars(nb).setdefault("_noted_calls", [])
    tag: float = 1000 * (len(calls) + 2) ** 0.37  # uneven, so that no mean of tags is a tag
    calls.append((tag, settings))
    return tag

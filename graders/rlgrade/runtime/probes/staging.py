"""Help for adapters: objects and globals that hold a check's values."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from inspect import signature
from pkgutil import resolve_name
from types import BuiltinFunctionType, FunctionType, ModuleType, NoneType
from typing import Any

import numpy as np

Defaults = dict[FunctionType, tuple[Any, ...]]
CODE = (FunctionType, type)
# Unrelated names may hold the very same one of these.
SHARED = (int, str, bytes, tuple, NoneType, np.bool_, Enum, ModuleType, BuiltinFunctionType, *CODE)
UNCONSTRUCTED = "_rlgrade_arguments"


class ArgumentChanged(Exception):
    """The grader reports this as `mutates-argument`."""


class Sketch:
    """An object with nothing but these attributes. As a world, it has no wrappers."""

    def __init__(self, **attributes: Any) -> None:
        vars(self).update({"unwrapped": self, "env": self} | attributes)

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name)


class Container(Sketch):
    """The same, with a function `size` for its length."""

    def __len__(self) -> Any:
        return vars(self)["size"]()


def made(kind: Any, arguments: dict[str, Any] | None = None, /, **attributes: Any) -> Any:
    """Return an instance with these attributes, without running its constructor.

    A class from a given file is named as "module:Class".

    A student may have added attributes to a given constructor. So it does run if one is missed,
    with the attributes and any further `arguments` that it takes.
    """
    kind = resolve_name(kind) if isinstance(kind, str) else kind
    if computed := [name for name in attributes if isinstance(getattr(kind, name, 0), property)]:
        kind = type(kind.__name__, (kind,), dict.fromkeys(computed))
    instance = object.__new__(kind)
    for name, value in attributes.items():
        object.__setattr__(instance, name, value)
    if hasattr(instance, "__dict__") and getattr(kind, "__getattr__", _missed) is _missed:
        vars(instance)[UNCONSTRUCTED] = arguments or {}
        if not hasattr(kind, "__getattr__"):
            kind.__getattr__ = _missed
    return instance


def _missed(instance: Any, name: str) -> Any:
    if not name.startswith("__") and UNCONSTRUCTED in (held := vars(instance)):
        arguments, staged = held.pop(UNCONSTRUCTED), held.copy()
        known, taken = arguments | staged, signature(instance.__init__).parameters
        with suppress(Exception):  # the attribute is then missing, which says more
            instance.__init__(**{key: known[key] for key in taken if key in known})
        held.update(staged)
    return object.__getattribute__(instance, name)


@contextmanager
def setting(nb: Any, /, **values: Any) -> Iterator[None]:
    """Give some of the notebook's globals these values for a while.

    Their aliases follow them, and so do defaults that were bound to them.
    """
    names = vars(nb)
    before = {name: names[name] for name in values if name in names}
    names.update(values)
    aliases, defaults = follow(nb, before, values)
    try:
        yield
    finally:
        _restore(nb, [*values], before | aliases, defaults)


@contextmanager
def restoring(nb: Any) -> Iterator[None]:
    """Put all of the notebook's globals and defaults back afterwards."""
    before, defaults = vars(nb).copy(), _defaults(nb)
    try:
        yield
    finally:
        _restore(nb, vars(nb).keys() - before.keys(), before, defaults)


def follow(
    nb: Any, before: dict[str, Any], apart: Collection[str]
) -> tuple[dict[str, Any], Defaults]:
    """Point whatever held these globals' old values at their new ones. Return what it held.

    The names that are set `apart` stay as they are.
    """
    names = vars(nb)
    moved = {id(old): names[name] for name, old in before.items() if not isinstance(old, SHARED)}
    if not moved:
        return {}, {}
    aliases = {name: old for name, old in names.items() if id(old) in moved and name not in apart}
    names.update({name: moved[id(old)] for name, old in aliases.items()})
    for function, bound in (defaults := _defaults(nb)).items():
        function.__defaults__ = tuple(moved.get(id(value), value) for value in bound)
    return aliases, defaults


def _defaults(nb: Any) -> Defaults:
    code = [each for each in vars(nb).values() if isinstance(each, CODE)]
    code = [each for each in code if each.__module__ == "__main__"]
    code += [member for kind in code if isinstance(kind, type) for member in vars(kind).values()]
    return {f: f.__defaults__ for f in code if type(f) is FunctionType and f.__defaults__}


def _restore(nb: Any, added: Iterable[str], before: dict[str, Any], defaults: Defaults) -> None:
    for name in added:
        vars(nb).pop(name, None)
    vars(nb).update(before)
    for function, bound in defaults.items():
        function.__defaults__ = bound


@contextmanager
def only_read(*values: Any) -> Iterator[None]:
    """Require that these tables or rows are left as they were."""
    before = list(map(contents, values))
    yield
    if before != list(map(contents, values)):
        raise ArgumentChanged


def contents(value: Any) -> Any:
    """Return what tells whether a value has changed."""
    if isinstance(value, dict):  # merely reading a default dictionary adds zeros to it
        return {k: c for k, v in value.items() if (c := v if type(v) is float else contents(v))}
    if isinstance(value, np.ndarray):
        return (data := value.tobytes()) != bytes(len(data)) and data
    if isinstance(value, list | tuple):
        return [item if type(item) is float else contents(item) for item in value]
    return value


def dense(P: Any) -> tuple[Any, Any]:
    """Return a table's chances and mean rewards as arrays, by state, action and next state."""
    chances, paid = np.zeros((2, len(P), len(P[0]), len(P)))
    for state, action in np.ndindex(chances.shape[:2]):
        for chance, reached, reward, _ in P[state][action]:
            chances[state, action, reached] += chance
            paid[state, action, reached] += chance * reward
    return chances, paid / np.where(chances, chances, 1)


def rediscounted(P: Any, share: float) -> Any:
    """Return a table in which only this share of each outcome goes on, as a discount has it.

    The rest ends the episode in the last state, which must be worth nothing.
    """

    def split(chance: float, reached: int, reward: float, ends: bool) -> list[Any]:
        if ends:
            return [(chance, reached, reward, ends)]
        lost = chance * (1 - share), len(P) - 1, reward, True
        return [(chance * share, reached, reward, False), lost]

    return {s: {a: [o for row in P[s][a] for o in split(*row)] for a in P[s]} for s in P}

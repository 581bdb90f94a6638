"""Reduce live values to views: numbers by path, whatever the containers."""

import math
import random
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Set, Sized
from contextlib import suppress
from enum import Enum
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
from gymnasium import Space

from rlgrade.runtime.inside.observing import MAX_YIELDS
from rlgrade.runtime.inside.sampling.learning import projected
from rlgrade.runtime.inside.sampling.plans import LENGTH, SYMBOL, TABLE, WEIGHTS, View
from rlgrade.runtime.recipes.cases import Case
from rlgrade.runtime.recipes.describing import (
    TooLarge,
    attributes_of,
    is_bare_iterator,
    is_world,
    name_of,
    rng_name,
    weights_of,
)
from rlgrade.runtime.recipes.model import Path

MAX_PATHS = 40_000
MAX_DEPTH = 10
SHORT = 4  # a longer sequence is a table, whose first row shows the shape of all
NUMBERS = frozenset([int, float, bool])
WHOLE = frozenset([int, bool])
NUMPY_NUMBERS = NUMBERS | {np.int64, np.float64}
NOTHING = 0  # what is absent or unseen, which a view leaves out


class Fields(dict[Any, Any]):
    """An object's attributes, which unlike a table's entries have shapes that matter."""


class Snapshot:
    """Copies a value as bare data. It keeps the tensors that it meets, for their gradients."""

    def __init__(self, case: Case, only: Collection[str] | None = None) -> None:
        self.case, self.only = case, only
        self.torch: Any = sys.modules.get("torch")
        self.tensors: list[Any] = []
        self.subject: Any = None  # the one world that is looked into
        self.is_result = self.hides_losses = False
        self._above: set[int] = set()

    def __call__(self, value: Any, depth: int = MAX_DEPTH) -> Any:
        kind = type(value)
        if kind in NUMBERS or kind is str or value is None:
            return value
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return np.array(value) if value.ndim else value.item()
        if kind in (list, tuple) and NUMBERS.issuperset(map(type, value)):
            return list(value)
        if kind in (list, tuple) and NUMPY_NUMBERS.issuperset(map(type, value)):
            return np.array(value).tolist()
        if not depth or id(value) in self._above:
            return NOTHING
        self._above.add(id(value))
        try:
            if kind is list or kind is tuple:  # these are common, so they skip the other tests
                return [self(item, depth - 1) for item in value]
            return (self._table if kind is dict else self._other)(value, depth - 1)
        finally:
            self._above.remove(id(value))

    def _other(self, value: Any, depth: int) -> Any:
        if isinstance(value, Enum):
            return self(value.value, depth)
        if isinstance(value, Real | str):
            return str(value) if isinstance(value, str) else float(value)
        if self.torch and isinstance(value, self.torch.Tensor):
            return self._tensor(value)
        if name_of(type(value)) in self.case.public or self._is_network(value):
            return self._object(value, depth)
        if isinstance(value, Mapping):
            return self._table(value, depth)
        if isinstance(value, Set):
            return frozenset(map(_key, value))
        if isinstance(value, Iterator):
            if not (self.is_result or is_bare_iterator(value)):  # such as a memory with `__next__`
                return self._object(value, depth)
            drained = islice(value, MAX_YIELDS if self.is_result else 0)
            return [self(item, depth) for item in drained]
        if isinstance(value, Space) or rng_name(value):
            return NOTHING
        if isinstance(value, Iterable) and isinstance(value, Sized):
            return [self(item, depth) for item in value]
        if callable(value) and self.is_result:
            return "a function"
        return self._object(value, depth)

    def _tensor(self, tensor: Any) -> Any:
        self.tensors.append(tensor)
        if self.hides_losses and tensor.numel() == 1 and tensor.requires_grad:
            return "a loss"
        return self(tensor.detach().to_dense().double().numpy())

    def _table(self, table: Mapping[Any, Any], depth: int) -> dict[Any, Any]:
        entries = {
            key if type(key) is int else _key(key): v if type(v) is float else self(v, depth)
            for key, v in table.items()
        }
        if isinstance(table, defaultdict) and table.default_factory and depth:
            with suppress(Exception):  # merely reading such a table adds its default
                if np.count_nonzero(default := self(table.default_factory(), 1)):
                    return {k: v for k, v in entries.items() if not np.array_equal(v, default)}
        return entries

    def _is_network(self, value: Any) -> bool:
        return bool(self.torch) and isinstance(value, self.torch.nn.Module)

    def _object(self, value: Any, depth: int) -> Any:
        torch, public = self.torch, self.case.public.get(name_of(type(value)))
        if is_world(value) and value is not self.subject:
            return NOTHING
        if torch and isinstance(value, torch.optim.Optimizer):  # it may come without its network
            moved = (w.detach().numpy() for group in value.param_groups for w in group["params"])
            is_input = depth == MAX_DEPTH - 1 and not self.is_result
            return Fields({WEIGHTS: projected(moved)}) if is_input else NOTHING
        if torch and isinstance(value, torch.distributions.Distribution):
            names = ["probs"] if value.has_enumerate_support else ["mean", "stddev"]
            return Fields({name: self(getattr(value, name), depth) for name in names})
        if public is None and not self._is_network(value):
            held = attributes_of(value).items()
            judged = (p for p in held if self.only is None or p[0] in self.only)
            return Fields({k: self(v, depth) for k, v in judged if k not in self.case.private})
        fields = Fields()
        for name in public or ():
            part = getattr(value, name, NOTHING)
            if not callable(part):
                fields[name] = self(part, depth)
        if not self.is_result and (weights := weights_of(value)):
            fields[WEIGHTS] = projected(w.detach().numpy() for w in weights.values())
        return fields


def _key(key: Any) -> Any:
    if type(key) is tuple and WHOLE.issuperset(map(type, key)):
        return key
    if type(key) is float:  # such as a reward, which rounding must not make another key
        return round(key, 6)
    if isinstance(key, tuple):
        return tuple(map(_key, key))
    if isinstance(key, np.generic | Enum):
        return _key(key.value if isinstance(key, Enum) else key.item())
    return key if key is None or type(key) in (*NUMBERS, str) else repr(key)[:80]


def _below(path: Path, key: Any) -> Path:
    """`Q[s, a]` and `Q[s][a]` have one path."""
    if type(key) is not tuple:
        return (*path, key)
    for part in key:
        path = _below(path, part)
    return path


def flatten(data: Any, path: Path, view: View, *, sized: bool = True) -> None:
    data = data.item() if isinstance(data, np.generic) else data
    kind = type(data)
    if len(view) > MAX_PATHS:
        raise TooLarge
    if kind in NUMBERS and abs(data) < 1e300:
        if data:
            view[path] = float(data)
    elif kind is np.ndarray and np.isfinite(data).all():
        if sized:
            _measure(data.shape, path, view)
        if np.count_nonzero(data) > MAX_PATHS:
            raise TooLarge
        for index, number in zip(_indices(data), data[data != 0].tolist(), strict=True):
            view[(*path, *index)] = float(number)
    elif kind is list or kind is np.ndarray:
        if sized:
            view[(*path, LENGTH)] = len(data) + 1
        for i, item in enumerate(data.tolist() if kind is np.ndarray else data):
            flatten(item, (*path, i), view, sized=sized and (i == 0 or len(data) <= SHORT))
    elif isinstance(data, dict):
        if sized and kind is dict:
            view[(*path, TABLE)] = 1
        for key, item in data.items():
            flatten(item, _below(path, key), view, sized=sized and kind is Fields)
    else:
        for member in data if kind is frozenset else [data]:
            view[(*path, SYMBOL, str(member)[:200])] = 1


def _indices(array: Any) -> Iterator[Path]:
    """Yield the places that are not zero, several times as fast as `np.argwhere`."""
    return zip(*(axis.tolist() for axis in array.nonzero()), strict=True)


def _measure(shape: tuple[int, ...], path: Path, view: View) -> None:
    if shape:
        view[(*path, LENGTH)] = shape[0] + 1
        for i in range(shape[0] if shape[0] <= SHORT else 1):
            _measure(shape[1:], (*path, i), view)


def differ(before: Any, after: Any, path: Path, view: View, was: View, sized: bool = True) -> None:
    """Add what has changed to `view`, and what it was before to `was`."""
    kind = type(before) if type(before) is type(after) else None
    if kind is float and abs(before) + abs(after) < 1e300:
        if before != after:
            view[path], was[path] = after - before, before
    elif kind is np.ndarray and before.shape == after.shape:
        moved = (before != after) & ((before == before) | (after == after))
        if np.count_nonzero(moved) > MAX_PATHS:
            raise TooLarge
        for index in _indices(moved):
            differ(before.item(index), after.item(index), (*path, *index), view, was)
    elif kind is dict or kind is Fields:
        for key in before | after:
            old, new = before.get(key, NOTHING), after.get(key, NOTHING)
            if not _is_same(old, new):
                differ(old, new, _below(path, key), view, was, sized and kind is Fields)
    elif kind is list and len(before) == len(after):
        pairs = () if _starts_with(after, before) else zip(before, after, strict=True)
        for i, (old, new) in enumerate(pairs):
            differ(old, new, (*path, i), view, was, sized=False)
    elif kind is list and len(before) > SHORT and _starts_with(after, before):
        view[(*path, LENGTH)], was[(*path, LENGTH)] = len(after) - len(before), len(before) + 1
        for i in range(len(before), len(after)):
            flatten(after[i], (*path, i), view, sized=False)
    else:
        olds, news = View(), View()
        flatten(before, path, olds, sized=sized)
        flatten(after, path, news, sized=sized)
        for place in olds | news:
            if change := news.get(place, 0) - olds.get(place, 0):
                view[place], was[place] = change, olds.get(place, 0)


def _is_same(old: Any, new: Any) -> bool:
    """A quick look, which may miss that they are."""
    if type(old) is not type(new):
        return False
    if type(old) is np.ndarray:
        return bool((old.shape, old.dtype, old.tobytes()) == (new.shape, new.dtype, new.tobytes()))
    is_row = type(old) is dict and NUMBERS.issuperset(map(type, [*old.values(), *new.values()]))
    return bool((is_row or type(old) in NUMBERS) and old == new)


def _starts_with(items: list[Any], start: list[Any]) -> bool:
    with suppress(ValueError):  # arrays within have no truth value
        return items[: len(start)] == start
    return False


def bare(result: Any, depth: int = 1) -> Any:
    """One number is itself whatever holds it, alone or as one of a few results."""
    inner = result
    while type(inner) in (list, np.ndarray) and len(inner) == 1:
        inner = inner[0]
    if type(inner) in NUMBERS or isinstance(inner, np.generic):
        return inner
    is_few = depth and type(result) in (list, np.ndarray) and len(result) <= SHORT
    return [bare(part, 0) for part in result] if is_few else result


def last_entries(history: Any, depth: int) -> Any:
    """Return how a history ends or, at a `depth` of 2, how each of several does."""
    if not depth or not isinstance(history, list | np.ndarray) or not len(history):
        return history
    return history[-1] if depth == 1 else [last_entries(part, 1) for part in history]


def one_row(batch: Any, layout: str) -> Any:
    """A row at random has the same law however a batch is ordered, and with repeats or without."""
    with suppress(TypeError, LookupError, ValueError):
        if layout == "rows":
            return Fields(sizes=len(batch), row=random.choice(batch))
        columns = batch if isinstance(batch, dict) else dict(enumerate(batch))
        sizes = [len(column) for column in columns.values()]
        index = random.randrange(min(sizes))
        row = Fields({key: column[index] for key, column in columns.items()})
        return Fields(sizes=sorted(set(sizes)), row=row)
    return batch


def as_laws(data: Any, column: int) -> Any:
    """Turn each list of outcomes into chances by outcome, in which order and repeats are lost."""
    if isinstance(data, dict):
        return type(data)({key: as_laws(item, column) for key, item in data.items()})
    if type(data) is not list:
        return data
    with suppress(TypeError, LookupError, ValueError):
        law: dict[Any, float] = defaultdict(float)
        for outcome in data:
            rest = list(outcome)
            chance = float(rest.pop(column))
            law[_rounded(rest)] += chance
        if math.isclose(sum(law.values()), 1, abs_tol=0.5):
            return dict(law)
    return [as_laws(item, column) for item in data]


def in_order(data: Any) -> Any:
    with suppress(TypeError):
        return sorted(data, key=lambda item: repr(_rounded(item)))
    return data


def _rounded(data: Any) -> Any:
    if isinstance(data, list | np.ndarray):
        return tuple(map(_rounded, data))
    return round(float(data), 4) + 0.0 if isinstance(data, Real) else data

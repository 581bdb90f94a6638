"""Choose a few of very many calls: early and late ones, and one of each kind."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import zip_longest
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from rlgrade.runtime.recipes.plan import Sample

T = TypeVar("T")
DUE = frozenset([*range(1, 6), *(round(5 * 1.35**power) for power in range(60))])
MAX_KINDS = 40
MAX_CHOSEN = 30
MAX_TOTAL_SIZE = 2 << 20
AT_LEAST = 4
MAX_GLIMPSES = 500
SMALL = 5000


@dataclass
class Kept:
    sample: Sample
    kind: Hashable
    size: int
    is_outdated: bool = False
    returns: list[tuple[Any, Any]] = field(default_factory=list)  # functions: where, and their code


class Sampler:
    def __init__(self) -> None:
        self.kept: list[Kept] = []
        self.total = 0
        self.choices: set[int | None] = set()  # the results that were kept; None if no index
        self._counts: Counter[Hashable] = Counter()
        self._endings: set[Hashable] = set()

    @property
    def is_curious(self) -> bool:
        """Whether to keep a call for now, in case it is a world's step that ends in a new way."""
        is_small = bool(self.kept) and self.kept[-1].size < SMALL
        return bool(self._endings) and is_small and self.total < MAX_GLIMPSES

    def saw(self, result: Any, glimpsed: Kept | None) -> None:
        """A step's flags and the sign of its reward tell its rare outcomes from the usual one."""
        ending = None
        self.choices.add(int(result) if type(result) in (int, np.int64) else None)
        if type(result) is tuple and len(result) > 2 and isinstance(result[2], bool | np.bool_):
            reward = np.sign(float(result[1])) if isinstance(result[1], Real) else 0
            ending = bool(result[2]), reward
        if glimpsed and (not ending or ending in self._endings):
            self.drop(glimpsed)
        self._endings |= {ending} if ending else set()

    def drop(self, unwanted: Kept | None) -> None:
        self.kept = [kept for kept in self.kept if kept is not unwanted]

    def wants(self, statement: int, values: Iterable[Any]) -> Hashable | None:
        """Return the call's kind, if it is one to keep."""
        self.total += 1
        kind: Hashable = statement, tuple(map(_kind, values))
        if kind not in self._counts and len(self._counts) >= MAX_KINDS:
            kind = statement
        self._counts[kind] += 1
        return kind if is_due(self._counts[kind]) else None

    def chosen(self) -> list[Kept]:
        groups: dict[Hashable, list[Kept]] = {}
        for kept in [kept for kept in self.kept if not kept.is_outdated] or self.kept:
            groups.setdefault(kept.kind, []).append(kept)
        rounds = zip_longest(*map(spread, spread(list(groups.values()))))
        chosen, room = list[Kept](), MAX_TOTAL_SIZE
        for kept in filter(None, (kept for turn in rounds for kept in turn)):
            fits = kept.size < room / 3 or len(chosen) < AT_LEAST
            if fits and len(chosen) < MAX_CHOSEN:
                chosen.append(kept)
                room -= kept.size
        return chosen


def is_due(count: int) -> bool:
    return count in DUE


def spread(items: list[T]) -> list[T]:
    """Reorder them so that any first few are far apart: last, first, middle, and so on."""
    last = len(items) - 1
    parts = [1 << power for power in range(last.bit_length() + 1)]
    order = [last, *(last * part // whole for whole in parts for part in range(whole))]
    return [items[index] for index in dict.fromkeys(order)] if items else []


def _kind(value: Any) -> Any:
    if value is None or isinstance(value, bool | np.bool_):
        return value
    if isinstance(value, float):
        return float, (value > 0) - (value < 0) if type(value) is float else np.sign(value)
    if isinstance(value, str):
        return value[:20]
    if isinstance(value, list | tuple | dict):
        return type(value), min(len(value), 2)
    return type(value), value.shape[1:] if isinstance(value, np.ndarray) else None

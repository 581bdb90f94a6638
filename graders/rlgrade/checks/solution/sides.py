"""An answer's views beside the solution's, and where a view that draws nothing departs."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rlgrade.checks.numbers import TOLERANCE, Floats
from rlgrade.checks.solution.samples import spread
from rlgrade.runtime.inside.sampling.plans import (
    CHANGED,
    GRADIENT,
    LAYERS,
    LENGTH,
    NETWORK,
    RESULT,
    SYMBOL,
    TABLE,
    WEIGHTS,
    Reply,
)
from rlgrade.runtime.recipes.model import Path

CANCELLATION = 1e-6  # of the largest number in a view, which single precision may lose in another
HOW_WEIGHTS_MOVE = "weights"  # to ignore. It is still judged which networks move at all
MARKS = (LENGTH, SYMBOL, WEIGHTS)


def label(path: Path, attributes: Collection[str] = ()) -> str:
    """Return a path as a teacher would write it: `result[0]`, or `self.Q[3][1]`."""
    start, *keys = path[2:] if path[1] == CHANGED and len(path) > 2 else path[1:]
    text = str(start)
    for key in keys:
        if key in MARKS:
            break
        is_attribute = text == "self" or key in attributes
        text += f".{key}" if is_attribute else f"[{key!r}]"
    return text


def is_ignored(path: Path, ignore: Collection[str]) -> bool:
    """`ignore` holds labels, in which `.name` and `['name']` are alike."""
    top = path[2:3] if path[1] == CHANGED else path[1:2]
    starts = [start for start in map(_words, ignore) if tuple(start[:1]) == top]
    return any(_words(label(path))[: len(start)] == start for start in starts)


@lru_cache(maxsize=4096)
def _words(text: str) -> list[str]:
    return re.findall(r"[^.\[\]'\", ]+", text)


class Departure(NamedTuple):
    """A wrong view, the right one that is most like it, and the columns in which they differ."""

    theirs: Floats
    ours: Floats
    columns: list[int]


class Sides:
    def __init__(
        self,
        rights: Sequence[Reply],
        answer: Reply,
        ignore: Collection[str] = (),
        accuracy: float = 0.0,
        free: Collection[Path] = (),
    ) -> None:
        self.rights, self.answer = rights, answer
        self.paths = [path for path in _compared(rights, answer, ignore) if path not in free]
        columns = {path: i for i, path in enumerate(self.paths)}
        self.ours = [spread(right, columns) for right in rights]
        self.theirs = spread(answer, columns)
        if HOW_WEIGHTS_MOVE in ignore:
            moves = [WEIGHTS in path for path in self.paths]
            for rows in (self.theirs, *self.ours):
                rows[:, moves] = rows[:, moves] != 0
        self.was = np.zeros(len(columns))
        for reply in (answer, *rights):
            known = ((columns.get(p), was) for p, was in zip(reply.paths, reply.was, strict=True))
            for column, was in known:
                if column is not None:
                    self.was[column] = was
        self.possible = np.vstack(self.ours)
        sizes = np.abs(self.possible).max(axis=0, initial=0)
        # Where only the answer tells of a change, its word on the old value is not taken.
        sizes += np.where(sizes > 0, np.abs(self.was), np.minimum(np.abs(self.was), 100))
        self.tolerance = TOLERANCE * (1 + sizes) + CANCELLATION * sizes.max(initial=0) + accuracy
        self.tolerance[[LENGTH in path or SYMBOL in path for path in self.paths]] = 0.5

    def departure(self) -> Departure | None:
        """Judge each of the answer's views by the right ones, which differ at most by ties."""
        for theirs in self.theirs:
            agreeing = np.abs(self.possible - theirs) <= self.tolerance
            if not agreeing.all(axis=1).any() and (wrong := self._beyond_ties(theirs, agreeing)):
                return Departure(theirs, self.possible[0], wrong)
        return None

    def nearest(self, theirs: Floats, first: Sequence[int] = ()) -> Departure:
        """Return how a view differs from the likest right one. The `first` columns weigh most."""
        differing = np.abs(self.possible - theirs) > self.tolerance
        distances = differing.sum(axis=1) + len(theirs) * differing[:, first].sum(axis=1)
        best = int(distances.argmin())
        return Departure(theirs, self.possible[best], np.flatnonzero(differing[best]).tolist())

    def _beyond_ties(self, theirs: Floats, agreeing: np.ndarray) -> list[int]:
        """An entry may be as under any choice among ties, or a row may split its share."""
        possible, tolerance = self.possible, self.tolerance
        is_right = agreeing.any(axis=0)
        rows: dict[Path, list[int]] = {}
        for column in np.flatnonzero(
            ~agreeing.all(axis=0) & (np.ptp(possible, axis=0) > tolerance)
        ):
            rows.setdefault(self.paths[column][:-1], []).append(int(column))
        low, high = possible.min(axis=0) - tolerance, possible.max(axis=0) + tolerance
        is_between = (low <= theirs) & (theirs <= high)
        left = possible + self.was  # what a changed entry has become
        is_index = np.asarray(np.isclose(left, left.round()).all(axis=0))
        is_right |= is_between & ~is_index
        for row in rows.values():
            totals, slack = possible[:, row].sum(axis=1), tolerance[row].sum()
            is_share = not is_index[row].all() or np.ptp(left[:, row]) <= 1 + slack
            if len(row) > 1 and is_share and np.ptp(totals) <= slack and self._is_one_choice(row):
                is_right[row] = is_between[row] & (abs(theirs[row].sum() - totals[0]) <= slack)
        return list(map(int, np.flatnonzero(~is_right)))

    def _is_one_choice(self, row: list[int]) -> bool:
        """Whether each right view favours one of these entries, or the first splits its share."""
        shares = self.possible[:, row]
        favoured = shares > shares.min(axis=0) + self.tolerance[row]
        return bool((favoured.sum(axis=1)[1:] == 1).all() and favoured[0].any())


def _compared(rights: Sequence[Reply], answer: Reply, ignore: Collection[str]) -> list[Path]:
    paths = dict.fromkeys(path for reply in (*rights, answer) for path in reply.paths)
    tables = {path[:-1] for path in paths if path[-1] == TABLE}
    designs = sum(path[1:3] == (NETWORK, LAYERS) for path in paths)

    def counts(path: Path) -> bool:
        if path[-1] == LENGTH:  # a dictionary may stand for a list
            return not any(path[:end] in tables for end in range(2, len(path)) if tables)
        if designs > 1 and path[1] in (RESULT, GRADIENT):  # other layers give other numbers
            return False
        return path[-1] != TABLE and path[1:3] != (NETWORK, LAYERS)

    return [p for p in paths if counts(p) and not (ignore and is_ignored(p, ignore))]

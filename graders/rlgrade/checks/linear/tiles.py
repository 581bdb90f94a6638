"""Tile coding, judged by which points share tiles, since any offsets and numbering are right."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from math import comb
from typing import Any, Literal

import numpy as np

from rlgrade.checks.criteria import Criterion, Rule
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, as_array
from rlgrade.checks.properties import Args
from rlgrade.checks.settings import require, require_one_of
from rlgrade.checks.student import Callee, Driven, Student, arguments
from rlgrade.runtime.probes.tiles import BLUR, FINE, REPEATED, alike, point_at, survey

# By the number of axes: low, high, tilings and tiles. A single tiling comes last, as code that
# fails on it alone has usually a better name for its mistake.
BOXES: dict[int, list[Args]] = {
    1: [([0], [1], 4, 4), ([-3], [7], 12, 2), ([2], [2.5], 3, 1), ([0], [1], 1, 30)],
    2: [([-1.2, -0.07], [0.6, 0.07], 8, 4), ([2, -30], [5, -10], 3, 2), ([0, 0], [1, 2], 1, 3)],
    3: [([0, -1, 10], [1, 1, 16], 2, 2)],
    4: [([-1, 0, -2, 1], [1, 3, 2, 2], 2, 1)],
}
MANY = 8  # tilings, which no mere slip in their offsets lays on top of each other


def surveyed(coder: Callable[..., Any], *args: Any) -> Any:
    return survey(coder, *args)


@dataclass
class _Survey:
    """What a coder did in one box. Positions and edges are in tiles from the low corner."""

    box: Args
    pasteable: Callable[..., str]  # given positions
    edges: Floats
    positions: Floats
    indices: Floats
    again: Floats  # at the last positions, asked a second time

    def wrong(self, message: str, *points: int, **more: Any) -> Mismatch:
        """Report a fault that shows at the positions with these numbers."""
        call, given = self.pasteable(*self.positions[list(points)]), self.indices[list(points)]
        actual = (given if len(points) > 1 else given[0]).astype(int).tolist()
        return Mismatch("wrong-tiling", message, call=call, **{"actual": actual} | more)


Judge = Callable[[_Survey], None]


@dataclass(eq=False)
class TileCoding(Rule):
    """`callee(x, low, high, tilings, tiles)` returns the index of one tile in each tiling.

    `axes` (1 to 4) fixes their number. Each index lies below `size(tilings, tiles, axes)`, by
    default `tilings * (tiles + 1) ** axes`. Criteria: `indices` 1, `tiles` 3, `offsets` 1,
    `axes` 1. With `shifts="every axis"`, the tilings must not all share their edges along any.

    Bisection finds where the tiles around one point end, which fixes each grid. Other points must
    then share as many indices as those grids say. Within 0.002 of a tile's width from an edge, a
    point may go to either side. Offsets under 4e-7 of a tile apart count as the same. Hashing that
    collides fails, as do outer tiles that stretch to the box's edge.
    """

    callee: Callee
    _: KW_ONLY
    axes: int | None = None  # if the course's points all have so many
    size: Callable[[int, int, int], float] | None = None  # of (tilings, tiles, axes)
    shifts: Literal["any", "every axis"] = "any"

    def __post_init__(self) -> None:
        require("axes", self.axes, self.axes is None or self.axes in BOXES, "from 1 to 4")
        require("size", self.size, self.size is None or callable(self.size), "a function")
        require_one_of("shifts", self.shifts, "any", "every axis")

    def criteria(self) -> dict[str, Criterion]:
        def criterion(title: str, weight: float, judge: Judge) -> Criterion:
            return Criterion(title, weight, partial(self._check, judge, [self.axes or 2]))

        any_axes = "It works with any number of axes."
        return {
            "indices": criterion("Its indices are in range, edges included.", 1, self._in_range),
            "tiles": criterion(
                "Each tiling is a grid, and each tile has its own index.", 3, _grids
            ),
            "offsets": criterion("No two tilings have the same offset.", 1, self._offsets),
            "axes": Criterion(any_axes, int(not self.axes), self._check_axes),
        }

    def _check(self, judge: Judge, axes: list[int], student: Student) -> None:
        for box in (box for count in axes for box in BOXES[count]):
            judge(student.once((self, repr(box)), partial(self._survey, student, *box)))

    def _check_axes(self, student: Student) -> None:
        """Code that is partly wrong with two axes has lost marks already, and need only run."""
        judges: list[Judge] = [self._in_range, _grids, _shifted]
        failures = []
        for judge in judges:
            try:
                self._check(judge, [2], student)
            except Mismatch as mismatch:
                failures.append(mismatch)
        if len(failures) == len(judges):
            raise failures[0]
        try:
            for judge in judges:
                self._check((lambda found: None) if failures else judge, [1, 3, 4], student)
        except Mismatch as mismatch:
            if mismatch.finding.code == "wrong-tiling":
                mismatch.finding.message += " With two axes, it has no such fault."
            raise mismatch.as_hard_coded("with another number of axes") from None

    def _survey(self, student: Student, low: Any, high: Any, tilings: int, tiles: int) -> _Survey:
        box = np.array(low, float), np.array(high, float), tilings, tiles

        def pasteable(*positions: Any) -> str:
            points = [point_at(position, *box[:2], tiles) for position in positions]
            if len(points) == 1:
                return student.pasteable(self.callee, arguments((*points, *box)))
            each = f"[{{}} for x in [{arguments(points)}]]"
            return student.pasteable(self.callee, f"x, {arguments(box)}", each)

        found = student.call(Driven(surveyed, self.callee, student.seed("tiles")), *box)
        found = found if type(found) is dict else {}
        match found.get("odd"):
            case position, result:
                message = f"The result should be {tilings} integers, one for each tiling."
                call = pasteable(as_array(position, (len(low),)))
                raise Mismatch("wrong-shape", message, call=call, actual=result)
        edges = as_array(found.get("edges"), (tilings, len(low)))
        positions = as_array(found.get("positions"), (None, len(low)))
        indices = as_array(found.get("indices"), (len(positions), tilings))
        again = as_array(found.get("again"), indices[-REPEATED:].shape)
        if found.get("changed") is not False and not student.attempt.mutation:
            message = "It changed `x`, `low` or `high`, which it should only read."
            call = pasteable(positions[0])
            student.attempt.mutation = Mismatch("mutates-argument", message, call=call)
        return _Survey(box, pasteable, edges, positions, indices, again)

    def _offsets(self, found: _Survey) -> None:
        _shifted(found)
        pairs = comb(len(found.edges), 2) if self.shifts == "every axis" else 0
        for axis in range(found.edges.shape[1]) if pairs else ():
            if len(alike(found.edges[:, [axis]], FINE)) == pairs:
                message = f"Along axis {axis}, all the tilings have their edges in the same places."
                raise found.wrong(message, 0)

    def _in_range(self, found: _Survey) -> None:
        low, _, tilings, tiles = found.box
        size = (self.size or _cells)(tilings, tiles, len(low))
        is_outside = ((found.indices < 0) | (found.indices >= size)).any(axis=1)
        is_inner = ((found.positions > 0) & (found.positions < tiles)).all(axis=1)
        for point in np.flatnonzero(is_outside & is_inner)[:1]:
            raise found.wrong(f"An index should be from 0 to below {size}.", point)
        for point in np.flatnonzero(is_outside)[:1]:
            raise found.wrong(f"On the box's edge too, an index should be below {size}.", point)


def _cells(tilings: int, tiles: int, axes: int) -> float:
    return int(tilings * (tiles + 1) ** axes)


def _grids(found: _Survey) -> None:
    """Two points must share an index for each grid, as its edges place it, that joins them."""
    ordered = np.sort(found.indices)
    for moved in np.flatnonzero((np.sort(found.again) != ordered[-REPEATED:]).any(1))[:1]:
        point, again = moved - len(found.again), found.again[moved].astype(int).tolist()
        message = "The same point gets other tiles in another call, so the grids are not fixed."
        raise found.wrong(message, point, point, actual=again)
    for point in np.flatnonzero((np.diff(ordered) == 0).any(axis=1))[:1]:
        raise found.wrong("Tiles of two tilings have the same index.", point)
    members = _memberships(found.indices)
    shared, least, most = members @ members.T, *_shared_by_grids(found)
    if not len(pairs := np.argwhere((shared < least) | (shared > most))):
        return
    gaps = np.abs(found.positions[pairs[:, 0]] - found.positions[pairs[:, 1]]).max(axis=1)
    if gaps.max() > 1 + 2 * BLUR:
        message = (
            f"These points are {gaps.max():.3g} tiles apart along an axis, yet share an index. "
            "Either a tile is too wide, or different tiles have the same index."
        )
        raise found.wrong(message, *pairs[gaps.argmax()])
    pair = tuple(pairs[gaps.argmin()])
    raise found.wrong(
        "The tiles are not all `(high - low) / tiles` wide. These two points share "
        f"{shared[pair]:g} of their indices, but with even tiles they would share "
        f"{np.clip(shared, least, most)[pair]:g}.",
        *pair,
    )


def _memberships(labels: Any) -> Any:
    """Return a row for each row of labels, with a 1 for each label that it has."""
    known, columns = np.unique(labels, return_inverse=True)
    members = np.zeros((len(labels), len(known)), np.float32)
    np.put_along_axis(members, columns.reshape(labels.shape), 1, axis=1)
    return members


def _shared_by_grids(found: _Survey) -> tuple[Any, Any]:
    """Return the fewest and the most tiles that each pair may share, as an edge is a blur."""
    places = found.positions.T.copy() - found.edges[..., None]  # by tiling, axis and point
    first, last = (np.floor(places + side).astype(np.int8)[..., None] for side in (-BLUR, BLUR))
    other_first, other_last = first.swapaxes(2, 3), last.swapaxes(2, 3)
    must = (last <= other_first) & (other_last <= first)
    may = (first <= other_last) & (other_first <= last)
    return must.all(axis=1).sum(axis=0, dtype=np.int8), may.all(axis=1).sum(axis=0, dtype=np.int8)


def _shifted(found: _Survey) -> None:
    same, tilings = alike(found.edges, FINE), len(found.edges)
    if tilings >= MANY and len(same) == comb(tilings, 2):
        message = "All the tilings have their edges in the same places, so they are one grid."
        raise found.wrong(message, 0, other_algorithm=True)
    for pair in same[:1]:
        first, second = found.indices[0, list(pair)]
        message = "Two tilings have their edges in the same places. Below is an index of each."
        hint = "Write down each tiling's shift. A shift of a whole tile is as good as none."
        raise found.wrong(message, 0, 1, 2, actual=[int(first), int(second)], hint=hint)

"""Find the edges of a tile coder's tiles, and note which tiles it gives around them.

A position is measured in tiles from the box's low corner.
"""

from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

BLUR = 2e-3  # this near an edge, a point may go to either tile
COARSE, FINE = BLUR / 4, 1e-7  # to which edges are found; finely only if two tilings look alike
RANDOM_POINTS = 16
REPEATED = 8  # of the last points, which lie beside edges and so show a grid that moves
WHOLE = int, np.integer

Position = tuple[float, ...]


def point_at(position: Iterable[float], low: Any, high: Any, tiles: int) -> Any:
    sides = zip(position, low.tolist(), high.tolist(), strict=True)
    return np.array([b if p == tiles else a + (b - a) * p / tiles for p, a, b in sides])


def alike(edges: Any, precision: float) -> list[tuple[int, int]]:
    """Return the pairs of tilings whose edges, found so precisely, may be the same."""
    gaps = np.abs(edges[:, None] - edges).max(axis=2)
    return [(i, j) for i, j in np.argwhere(gaps < 4 * precision).tolist() if i < j]


class _Odd(Exception):
    """A result with which the survey cannot go on, as (position, result)."""


def survey(
    coder: Callable[..., Any], seed: int, low: Any, high: Any, tilings: int, tiles: int
) -> dict[str, Any]:
    """Return the upper `edges` of the tiles around one point, and `indices` at `positions`."""
    found: dict[str, Any] = {"changed": False}

    def call(position: Position) -> list[int]:
        given = np.array([point_at(position, low, high, tiles), low, high])
        before, result = given.tobytes(), coder(given[0], given[1], given[2], tilings, tiles)
        found["changed"] |= given.tobytes() != before
        items = result.tolist() if isinstance(result, np.ndarray) else result
        items = list(items) if isinstance(items, Iterable) else items
        is_list = isinstance(items, list) and len(items) == tilings
        if not is_list or not all(isinstance(item, WHOLE) for item in items):
            raise _Odd(position, items)
        return list(map(int, items))

    indices, axes = cache(call), range(len(low))
    centre = tuple((2**0.5 * (axis + 1)) % 1 for axis in axes)  # on no likely edge
    try:
        for precision in (COARSE, FINE):
            edge = partial(_edge, indices, centre, tiles, precision)
            edges = np.array([[edge(k, axis) for axis in axes] for k in range(tilings)])
            if not alike(edges, precision):
                break
        positions = [centre, *_telling(edges, tiles, seed)]
        found |= {"edges": edges, "positions": np.array(positions)}
        found |= {"indices": np.array(list(map(indices, positions)))}
        return found | {"again": np.array(list(map(call, positions[-REPEATED:])))}
    except _Odd as odd:
        return {"odd": odd.args}


def _edge(
    indices: Callable[[Position], list[int]],
    centre: Position,
    tiles: int,
    precision: float,
    k: int,
    axis: int,
) -> float:
    """Return where a tile ends. If the box ends first, that is one tile on from where it starts."""
    own = indices(centre)

    def is_inside(value: float) -> bool:
        there = indices((*centre[:axis], value, *centre[axis + 1 :]))
        # The tilings may come in any order, which is used only if two of them share an index.
        return own[k] in there if own.count(own[k]) == 1 else own[k] == there[k]

    for outside, beyond in ((min(tiles, 2.0), 0), (0.0, 1)):
        inside = centre[axis]
        if not is_inside(outside):
            while abs(outside - inside) > precision:
                middle = (inside + outside) / 2
                inside, outside = (middle, outside) if is_inside(middle) else (inside, middle)
            return inside + beyond
    return float(tiles)


def _telling(edges: Any, tiles: int, seed: int) -> list[Position]:
    """Return the box's lattice, a point in every tile, and pairs on either side of an edge."""
    rng, (tilings, axes) = np.random.default_rng(seed), edges.shape
    lattice = np.array(list(product(range(tiles + 1), repeat=axes)), float)
    inward = np.clip(lattice + 2 * BLUR, 0, tiles - 2 * BLUR)
    points = [*lattice[((lattice == 0) | (lattice == tiles)).any(axis=1)], *inward]
    points += list(rng.uniform(0, tiles, (RANDOM_POINTS, axes)))
    for k, axis in product(range(tilings), range(axes)):
        point = rng.uniform(0, tiles, axes)
        point[axis] = edges[k, axis] % 1 + rng.integers(tiles)
        points += [point + side * BLUR * np.eye(axes)[axis] for side in (-1.5, 1.5)]
    return list(map(tuple, np.clip(points, 0, tiles).tolist()))

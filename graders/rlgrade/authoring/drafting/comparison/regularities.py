"""What the numbers of every recorded call have in common, as being symmetric or within bounds."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from rlgrade.authoring.drafting.comparison.dials import is_dial
from rlgrade.authoring.drafting.comparison.places import Place, is_table, numbers_in, unwrapped
from rlgrade.authoring.drafting.comparison.roles import words
from rlgrade.checks.numbers import Floats
from rlgrade.runtime.recipes.model import Path

MAX_PLACES = 40
SUMMARIES = (np.max, np.min, np.sum, np.mean)


class Regularity(NamedTuple):
    holds: Callable[..., Any]
    slots: tuple[Path, ...]
    is_bound: bool = False  # which a wild case may cross, to reach the solution's own clip


class Regularities:
    def __init__(self, recorded: list[list[Place]]) -> None:
        numeric = [p for p in recorded[0] if p.is_number or is_table(p.value)]
        self.held = list(_conjectures([p for p in numeric if not p.is_in_sequence][:MAX_PLACES]))
        for found in recorded:
            broken = self._broken(found)
            self.held = [each for each in self.held if each not in broken]

    def broken(self, found: list[Place], *, is_wild: bool) -> set[Path]:
        due = (each for each in self._broken(found) if not (is_wild and each.is_bound))
        return {slot for each in due for slot in each.slots}

    def _broken(self, found: list[Place]) -> list[Regularity]:
        wanted = {slot for each in self.held for slot in each.slots}
        arrays = {place.slot: _array(place) for place in found if place.slot in wanted}
        present = (each for each in self.held if arrays.keys() >= {*each.slots})
        return [each for each in present if not _holds(each, *map(arrays.get, each.slots))]


def _holds(regularity: Regularity, *arrays: Floats | None) -> bool:
    with suppress(ValueError):  # their shapes do not go together
        return bool(np.all(regularity.holds(*arrays)))
    return False


def _conjectures(found: list[Place]) -> Iterator[Regularity]:
    arrays = {place.slot: _array(place) for place in found}
    for place in found:
        array = arrays[place.slot]
        if array.size > 1 and array.max() < 0:
            yield Regularity(lambda logs: _are_chances(np.exp(logs), -1), (place.slot,))
        if array.ndim > 1 and place.role != "values" and array.any():
            yield Regularity(_is_symmetric, (place.slot,))
            for axis in range(array.ndim):
                yield Regularity(partial(_are_chances, axis=axis), (place.slot,))
    for one, other in permutations(found, 2):
        pair, (first, second) = (one.slot, other.slot), (arrays[one.slot], arrays[other.slot])
        is_within = one.role == "lower" or other.role == "upper"
        is_within &= not is_dial(one) and not is_dial(other)
        if is_within or (one.role == "time" and other.role in ("episodes", "steps")):
            yield Regularity(np.less_equal, pair, is_bound=True)
        if (one.role, other.role) == ("counts", "values") and first.shape == second.shape:
            yield Regularity(_untried_are_alike, pair)
        is_next = "next" in one.role + words(one.name) and first.shape == second.shape
        if is_next and first.ndim and len(first) > 2 and np.ptp(first):
            yield Regularity(lambda later, earlier: np.array_equal(later[:-1], earlier[1:]), pair)
        if not isinstance(one.value, float) or not one.value % 1 or is_dial(one):
            continue
        if isinstance(other.value, float) and 0 < one.value < 1 and not is_dial(other):
            yield from (Regularity(partial(_complete, times), pair) for times in (1, 2, 3))
        elif second.size > 1:
            for summary in (each for each in SUMMARIES if np.isclose(each(second), first)):
                yield Regularity(partial(_summarises, summary), pair)


def _array(place: Place) -> Floats:
    with suppress(TypeError, ValueError):
        return np.asarray(unwrapped(place.value), dtype=float)
    return numbers_in(place.value)


def _is_symmetric(array: Floats) -> bool:
    mirrored = array.swapaxes(-1, -2)
    return array.shape == mirrored.shape and np.allclose(array, mirrored)


def _are_chances(array: Floats, axis: int) -> bool:
    """A state that ends an episode may have none."""
    totals = array.sum(axis=axis)
    return bool(array.min() >= 0 and (np.isclose(totals, 1) | (totals == 0)).all())


def _untried_are_alike(counts: Floats, values: Floats) -> bool:
    return counts.shape == values.shape and len(np.unique(values[counts == 0])) < 2


def _complete(times: int, chance: Floats, rest: Floats) -> bool:
    return bool(np.isclose(times * chance + rest, 1))


def _summarises(summary: Callable[[Floats], float], number: Floats, table: Floats) -> bool:
    return bool(np.isclose(summary(table), number))

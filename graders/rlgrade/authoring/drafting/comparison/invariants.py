"""Relations among a call's counts and lengths that every recorded call shows."""

import operator
from collections.abc import Callable, Collection
from itertools import permutations
from typing import NamedTuple

import numpy as np

from rlgrade.authoring.drafting.comparison.places import Place, kind_of, numbers_in, unwrapped
from rlgrade.runtime.recipes.cases import Case
from rlgrade.runtime.recipes.model import Path, Recipe, children

COUNTING = ("", "size", "counts", "batch size", "window")


class Measure(NamedTuple):
    slot: Path
    # A number is "passed", a "time", "typed" in the solution, or "set" in an object or a notebook.
    # An argument has a "length". Any other size of a container is an "extent".
    kind: str
    axis: int = 0


def _divides(part: int, whole: int) -> bool:
    """Into so many parts that it is hardly by chance."""
    return not whole % part and whole > 4 * part


Relation = Callable[[int, int], bool]
RELATIONS: dict[tuple[str, str], tuple[Relation, ...]] = {
    ("length", "length"): (operator.eq, lambda a, b: a + 1 == b),
    ("passed", "length"): (operator.eq, operator.le, lambda a, b: not b % a),
    ("passed", "passed"): (operator.le, operator.lt, _divides),
    ("set", "set"): (_divides,),
    ("time", "length"): (operator.lt, operator.le),
    ("set", "length"): (operator.eq,),
    **{(kind, "extent"): (operator.eq,) for kind in ("passed", "set", "length", "extent")},
    **{(kind, "typed"): (operator.eq,) for kind in ("passed", "set", "extent")},
}


class Invariants:
    """A right answer may rely on them, though the solution happens not to."""

    def __init__(self, recorded: list[tuple[Case, list[Place]]], typed: Collection[int]) -> None:
        self.typed = {Measure((number,), "typed"): number for number in typed}
        measured = [self._measures(*each) for each in recorded]
        self.held = [
            (relation, a, b)
            for a, b in permutations({measure: 0 for each in measured for measure in each}, 2)
            for relation in RELATIONS.get((a.kind, b.kind), ())
            if a.slot != b.slot and all(_holds(each, relation, a, b) for each in measured)
            if any(a in each and b in each for each in measured)
        ]
        self._signed = {slot for _, found in recorded for slot in _negative(found)}
        self._unsigned = set[Path]()

    def keep_signs(self, found: list[Place]) -> None:
        """Learn from a call that has left the solution's domain, as by a root or a logarithm."""
        self._unsigned |= _negative(found) - self._signed

    def broken(self, case: Case, found: list[Place], *, is_wild: bool) -> set[Path]:
        """Return the slots that break one. A wild case may put two numbers out of order."""
        measures = self._measures(case, found)
        due = ((r, a, b) for r, a, b in self.held if not (is_wild and a.kind == b.kind == "passed"))
        pairs = ((a, b) for relation, a, b in due if not _holds(measures, relation, a, b))
        turned = _negative([place for place in found if place.slot in self._unsigned])
        return turned | {measure.slot for pair in pairs for measure in pair}

    def _measures(self, case: Case, found: list[Place]) -> dict[Measure, int]:
        settings = {name: value for name, value in case.context.items() if type(value) is int}
        measures = {Measure((name,), "set"): value for name, value in settings.items()}
        for place in (place for place in found if place.path[0] != "then"):
            if type(place.value) is int or isinstance(place.value, np.integer):
                if place.role == "time" and place.is_passed:
                    measures[Measure(place.slot, "time")] = int(place.value)
                elif place.role in COUNTING:
                    kind = "passed" if place.is_passed else "set"
                    measures[Measure(place.slot, kind)] = int(place.value)
            elif not place.is_in_sequence:
                is_list = place.is_passed and type(unwrapped(place.value)) in (list, np.ndarray)
                for axis, size in enumerate(_sizes(place.value)):
                    kind = "length" if is_list and not axis else "extent"
                    measures[Measure(place.slot, kind, axis)] = size
        return self.typed | {m: n for m, n in measures.items() if n > 1 or m.kind == "time"}


def _holds(measures: dict[Measure, int], relation: Relation, a: Measure, b: Measure) -> bool:
    return a not in measures or b not in measures or relation(measures[a], measures[b])


def _sizes(value: Recipe) -> list[int]:
    """Return its length along each axis, and then how many entries a table of it has."""
    inner = unwrapped(value)
    if isinstance(inner, np.ndarray):
        return [*inner.shape, *[inner.size] * (inner.ndim > 1)]
    if type(inner) not in (list, dict) or kind_of(value) == "defaultdict":  # which grows when read
        return []
    rows = (row for row in children(inner).values() if type(row) in (list, dict, np.ndarray))
    widths = {len(row) for row in rows if getattr(row, "ndim", 1)}
    return [len(inner), *widths] if len(widths) == 1 else [len(inner)]


def _negative(found: list[Place]) -> set[Path]:
    return {place.slot for place in found if (numbers_in(place.value) < 0).any()}

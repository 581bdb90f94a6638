"""Relations among a call's counts and lengths that every recorded call shows."""

import operator
from collections.abc import Callable
from itertools import permutations
from typing import NamedTuple

import numpy as np

from rlgrade.authoring.drafting.comparison.places import Place, unwrapped
from rlgrade.runtime.recipes.cases import Case
from rlgrade.runtime.recipes.model import Path

COUNTING = ("", "size", "counts", "batch size", "window")


class Measure(NamedTuple):
    slot: Path
    kind: str  # "length", "passed", "time", or "set": a count in an object or in the notebook


Relation = Callable[[int, int], bool]
RELATIONS: dict[tuple[str, str], tuple[Relation, ...]] = {
    ("length", "length"): (operator.eq, lambda a, b: a + 1 == b),
    ("passed", "length"): (operator.eq, operator.le, lambda a, b: not b % a),
    ("passed", "passed"): (operator.le,),
    ("time", "length"): (operator.lt, operator.le),
    ("set", "length"): (operator.eq,),
}


class Invariants:
    """A right answer may rely on them, though the solution happens not to."""

    def __init__(self, recorded: list[tuple[Case, list[Place]]]) -> None:
        first, *others = (_measures(*each) for each in recorded)
        self.held = [
            (relation, a, b)
            for a, b in permutations(first, 2)
            for relation in RELATIONS.get((a.kind, b.kind), ())
            if all(_holds(each, relation, a, b) for each in (first, *others))
        ]

    def binds(self, place: Place) -> bool:
        """Whether it must stay the length of something."""
        return any(r is operator.eq and a.slot == place.slot for r, a, _ in self.held)

    def hold(self, case: Case, found: list[Place]) -> bool:
        measures = _measures(case, found)
        return all(_holds(measures, *invariant) for invariant in self.held)


def _holds(measures: dict[Measure, int], relation: Relation, a: Measure, b: Measure) -> bool:
    return a not in measures or b not in measures or relation(measures[a], measures[b])


def _measures(case: Case, found: list[Place]) -> dict[Measure, int]:
    settings = {name: value for name, value in case.context.items() if type(value) is int}
    measures = {Measure((name,), "set"): value for name, value in settings.items()}
    for place in (place for place in found if place.path[0] != "then"):
        inner = unwrapped(place.value)
        if type(inner) is int or isinstance(inner, np.integer):
            if place.role == "time" and place.is_passed:
                measures[Measure(place.slot, "time")] = int(inner)
            elif place.role in COUNTING:
                measures[Measure(place.slot, "passed" if place.is_passed else "set")] = int(inner)
        elif place.is_passed and (
            type(inner) is list or (type(inner) is np.ndarray and inner.ndim)
        ):
            measures[Measure(place.slot, "length")] = len(inner)
    return {
        measure: number
        for measure, number in measures.items()
        if number > 1 or measure.kind == "time"
    }

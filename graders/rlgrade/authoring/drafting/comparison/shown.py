"""What the recorded calls show of a question's inputs."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
from msgspec.structs import replace

from rlgrade.authoring.drafting.comparison import sizes, tables
from rlgrade.authoring.drafting.comparison.dials import Dials, is_dial
from rlgrade.authoring.drafting.comparison.invariants import Invariants
from rlgrade.authoring.drafting.comparison.places import (
    Place,
    is_table,
    numbers_in,
    places,
    unwrapped,
)
from rlgrade.authoring.drafting.comparison.regularities import Regularities
from rlgrade.authoring.drafting.comparison.study import Study
from rlgrade.authoring.drafting.witness import Witnessed
from rlgrade.runtime.inside.sampling.plans import SAMPLER
from rlgrade.runtime.recipes.cases import Case
from rlgrade.runtime.recipes.model import Path, Recipe
from rlgrade.runtime.recipes.packing import pack

FLAGS = ("terminal", "truncated")
INDICES = ("state", "next state", "action", "next action")
FEW = 3
LARGE = 1500  # numbers, of which the cases share a few versions


@dataclass
class Turn:
    """How one case is varied. A wild one goes beyond what the notebook shows."""

    number: int
    rng: np.random.Generator
    dials: Dials
    is_wild: bool = False
    states: list[Any] = field(default_factory=list)  # that the call will look up
    terminal: list[Any] = field(default_factory=list)
    last: list[Any] = field(default_factory=list)  # of the episodes that the call is given
    revisits: bool = False  # an episode that the call is given comes back to a state

    @property
    def mood(self) -> str:
        if self.is_wild and self.number % 4 == 3:
            return "huge"
        return tables.MOODS[self.number % len(tables.MOODS)]


class Shown:
    def __init__(self, study: Study, seen: Witnessed, *, learns: bool) -> None:
        self.study, self.seen, self.learns = study, seen, learns
        self.recorded: dict[Path, list[Recipe]] = defaultdict(list)
        self.frames: dict[Path, list[object]] = defaultdict(list)
        shown = [(case, self.places(self.explicit(case))) for case in seen.cases]
        self.invariants = Invariants(shown, study.typed_counts)
        self.shown = [found for _, found in shown]
        self.regular = Regularities(self.shown)
        for found in self.shown:
            frame = frame_of(found)
            for place in found:
                self.recorded[place.slot].append(place.value)
                self.frames[place.slot].append(frame)
        self.shared: dict[object, Any] = {}
        # The slots that are never varied.
        self.pinned = self._unread(self.shown[0]) | self._derived(self.shown[0])
        self.caps = set[Path]()  # of the counts that only stop sweeps which would not settle

    def _unread(self, found: list[Place]) -> set[Path]:
        """An answer may go by a number that the solution ignores, or also finds somewhere else."""
        numbers = [place for place in found if place.is_number and place.role not in INDICES]
        pinned = [place for place in numbers if place.name not in self.study.words]
        pinned += [p for p in numbers if is_dial(p) and p.value in self.study.typed_rates]
        for passed, other in permutations(numbers, 2):
            is_same = passed.role and (passed.role, passed.value) == (other.role, other.value)
            is_spare = passed.name not in self.study.words or (other.is_global and is_dial(other))
            pinned += [passed, other] if passed.is_passed and is_same and is_spare else []
        return {place.slot for place in pinned}

    def _derived(self, found: list[Place]) -> set[Path]:
        """A table that it only keeps up may follow from the others, as means do from sums."""
        tables = [place for place in found if is_table(place.value) and not place.is_in_sequence]
        idle = [p for p in tables if p.name in self.study.words - self.study.consulted]
        written = {name for outcome in self.seen.outcomes for name in outcome.changed}
        kept_up = (place for place in tables if not place.is_passed or place.name in written)
        changing = list(filter(self._changes, kept_up))
        is_redundant = any(self._changes(p) and p.role != "counts" for p in idle)
        return {place.slot for place in idle + changing * is_redundant}

    def _changes(self, place: Place) -> bool:
        return len({*map(pack, self.recorded[place.slot])}) >= FEW

    @property
    def telling(self) -> list[str]:
        """The names of amounts that change from call to call, and of tables that it ignores."""
        found = set[str]()
        for place in (p for p in self.shown[0] if p.is_held or p.is_passed):
            is_amount = isinstance(place.value, float) and place.is_passed and not is_dial(place)
            if (is_table(place.value) or is_amount) and place.role not in (*FLAGS, *INDICES):
                is_spare = place.is_passed and place.name not in self.study.words
                found |= (
                    {place.name} if self._changes(place) or (is_spare and not is_amount) else set()
                )
        return sorted(found)

    @property
    def samples(self) -> bool:
        """Whether it learns from a batch that it asks a memory for, and does not act."""
        outcomes = self.seen.outcomes
        only_draws = any(o.drew for o in outcomes) and not any(o.env_steps for o in outcomes)
        return self.learns and only_draws and any(map(SAMPLER.fullmatch, self.study.own_words))

    @property
    def wanders(self) -> bool:
        """Whether it learns from steps that it takes at random."""
        drew = any(outcome.drew for outcome in self.seen.outcomes)
        return drew and self.study.bootstraps and not self.study.replays

    @cached_property
    def is_bernoulli(self) -> bool:
        paid = (p.value for found in self.shown for p in found if p.role == "reward")
        is_binary = {number for value in paid for number in numbers_in(value)} == {0, 1}
        is_bandit = not any(place.role.endswith("state") for place in self.shown[0])
        is_bandit &= not self.study.bootstraps
        return self.study.says("^beta$|bernoulli|wins|success") or (is_binary and is_bandit)

    def places(self, case: Case) -> list[Place]:
        return places(case, self.study.columns, self.study.role)

    def explicit(self, case: Case) -> Case:
        methods = self.seen.methods
        then = [
            sizes.with_defaults(c, methods[c.method]) if c.method in methods else c
            for c in case.then
        ]
        return replace(case, call=sizes.with_defaults(case.call, self.seen.parameters), then=then)

    def usual(self, place: Place) -> list[Any]:
        """Return the numbers that the notebook has there."""
        return [v for v in self.recorded[place.slot] if isinstance(v, int | float | np.number)]

    def broken(self, case: Case, *, is_wild: bool = False) -> set[Path]:
        """Return the slots that lack something which all the recorded calls share."""
        found = self.places(case)
        of_sizes = self.invariants.broken(case, found, is_wild=is_wild)
        return of_sizes | self.regular.broken(found, is_wild=is_wild)

    def is_valid(self, case: Case, *, is_wild: bool = False) -> bool:
        return not self.broken(case, is_wild=is_wild)

    def once(self, key: object, make: Callable[[], Any]) -> Any:
        if key not in self.shared:
            self.shared[key] = make()
        return self.shared[key]


def frame_of(found: list[Place]) -> object:
    """Return what is the same for calls whose states and actions can be exchanged."""
    held = ((p, unwrapped(p.value)) for p in found if not p.is_number and p.role not in INDICES)
    return [
        (
            getattr(p.value, "name", ""),
            len(inner) if type(p.value) is dict else 0,
            getattr(inner, "shape", ()),
        )
        for p, inner in held
    ]

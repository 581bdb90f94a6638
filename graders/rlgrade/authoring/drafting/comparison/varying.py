"""Make other cases from the recorded ones, within what those show of the valid inputs."""

import numpy as np
from msgspec.structs import replace

from rlgrade.authoring.drafting.comparison import sizes, tables, worlds
from rlgrade.authoring.drafting.comparison.dials import Dials
from rlgrade.authoring.drafting.comparison.episodes import last_states, other_episodes
from rlgrade.authoring.drafting.comparison.fillings import other_table, untrained
from rlgrade.authoring.drafting.comparison.places import (
    Place,
    chance_columns,
    changed,
    is_table,
    kind_of,
    transitions,
    unwrapped,
)
from rlgrade.authoring.drafting.comparison.scalars import other_index, other_number
from rlgrade.authoring.drafting.comparison.shown import INDICES, LARGE, Shown, Turn
from rlgrade.runtime.recipes.cases import Call, Case
from rlgrade.runtime.recipes.model import Path, Recipe

RESETS = ("reset", "clear")
SLOW = 0.02  # seconds a call


class Varier(Shown):
    def turn(self, number: int, *, is_wild: bool = False) -> Turn:
        rng = np.random.default_rng([number, is_wild])
        # An `eps` in code that chooses nothing may guard a division.
        has_edges = not self.learns and self.study.says("max|rand|choice|greedy|policy|act")
        return Turn(number, rng, Dials(rng, number, has_edges=has_edges), is_wild)

    def smaller(self, case: Case, turn: Turn) -> Case:
        case = sizes.short_life(case, turn.number, self.study.only_reads)
        then = self._restarted(case.then) if turn.number % 2 else case.then
        case = self.explicit(replace(case, then=then + self._readers(case)))
        case = sizes.unaliased(case) if turn.is_wild else case
        if cuts := sizes.shorter(case, self.study.columns, turn.number):
            cut = changed(case, [p for p in self.places(case) if p.is_held], cuts)
            case = cut if self.is_valid(cut) else case
        if self.study.replays and (cuts := sizes.shorter_queue(case, turn.number)):
            case = changed(case, [], cuts)
        is_slow = max(outcome.seconds for outcome in self.seen.outcomes) > SLOW
        if is_slow and not self.study.is_optimistic:  # which must have time to try each arm
            case = changed(case, found := self.places(case), sizes.fewer(found))
        if (turn.is_wild or (self.study.bootstraps and turn.number % 2)) and not self.is_bernoulli:
            revisit = turn.is_wild and turn.number % 2 == 1
            others = other_episodes(case, turn.rng, self.study.role, revisit=revisit)
            turn.revisits = bool(others) and revisit
            case = changed(case, [p for p in self.places(case) if p.is_held], others)
        if turn.number % 3 == 2 and (wider := sizes.one_more_action(found := self.places(case))):
            case = wide if self.is_valid(wide := changed(case, found, wider)) else case
        return case

    def _restarted(self, calls: list[Call]) -> list[Call]:
        """An object that can be cleared is used twice, to see that nothing is left over."""
        for name, parameters in self.seen.methods.items():
            is_bare = not any(p.required and p.name != "self" for p in parameters)
            if name in RESETS and is_bare and calls:
                return [*calls[:8], Call(method=name), *calls]
        return calls

    def _readers(self, case: Case) -> list[Call]:
        """Return a call of each method that takes nothing, only reads, and was never called."""
        called = {call.method for other in self.seen.cases for call in other.then}
        return [
            Call(method=name)
            for name, parameters in self.seen.methods.items()
            if case.then and name not in called and (name == "__len__" or name[0] != "_")
            if not any(p.required and p.name != "self" for p in parameters)
            if self.study.only_reads(name) and self.study.returns(name)
        ]

    def varied(self, case: Case, turn: Turn, fixed: dict[Path, Recipe]) -> Case:
        """`fixed` holds the changes that are already decided."""
        found, changes = self.places(case), dict(fixed)
        open_places = [p for p in found if p.path not in fixed and p.slot not in self.pinned]
        for place in open_places:
            if place.role in INDICES and not place.is_held and not place.is_global:
                changes[place.path] = other_index(self, place, found, turn)
        keyed = (changes.get(p.path, p.value) for p in found if p.role.endswith("state"))
        turn.states += [
            state for state in keyed if isinstance(state, int | np.integer | str | tuple)
        ]
        turn.last += last_states(case, self.study.role)
        for place in open_places:
            if (table := transitions(place.value)) is not None:
                turn.terminal += worlds.terminal_states(table)
        for place in open_places:
            if kind_of(place.value) in ("network", "optimizer") or place.is_network:
                changes |= untrained(self, place, turn)
            elif changes.get(place.path, place.value) is place.value:
                changes[place.path] = self._value(place, found, turn)
        same = {place.path for place in found if changes.get(place.path) is place.value}
        made = changed(case, found, {path: v for path, v in changes.items() if path not in same})
        if broken := self.broken(made, is_wild=turn.is_wild):
            same |= {place.path for place in open_places if place.slot in broken}
            return changed(case, found, {p: v for p, v in changes.items() if p not in same})
        return made

    def _value(self, place: Place, found: list[Place], turn: Turn) -> Recipe:
        value = place.value
        if place.is_number:
            return value if place.is_global else other_number(self, place, found, turn)
        if type(value) is str and place.is_passed:
            options = self.study.options(place.name) or [value]
            return options[turn.rng.integers(len(options))]
        if (table := transitions(value)) is not None:
            if turn.number % 3 == 1:
                return value
            vary = worlds.other_transitions
            ends_alive = turn.is_wild and self.study.reads_endings
            other = self.once(
                (len(table), ends_alive), lambda: vary(table, turn.rng, ends_alive=ends_alive)
            )
            return worlds.with_transitions(value, other)
        if place.role == "memory" and isinstance(unwrapped(value), dict):
            return tables.few_memories(value, turn.rng, turn.states, turn.mood)
        if chance_columns(value):
            return value
        if not is_table(value):
            is_step = place.role in ("time", "memory") and not place.is_held
            return tables.other_rewards(value, turn.rng, turn.mood) if is_step else value
        if isinstance(inner := unwrapped(value), np.ndarray) and inner.size > LARGE:
            key = place.slot, inner.shape, turn.mood in ("tied", "huge") and turn.mood
            return self.once(key, lambda: other_table(self, place, turn))
        return other_table(self, place, turn)

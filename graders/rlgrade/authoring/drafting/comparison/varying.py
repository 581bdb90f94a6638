"""Make other cases from the recorded ones, within what those show of the valid inputs."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace

from rlgrade.authoring.drafting.comparison import sizes, tables, worlds
from rlgrade.authoring.drafting.comparison.dials import Dials, is_dial
from rlgrade.authoring.drafting.comparison.episodes import other_episodes
from rlgrade.authoring.drafting.comparison.invariants import Invariants
from rlgrade.authoring.drafting.comparison.places import (
    Place,
    chance_columns,
    changed,
    is_table,
    kind_of,
    like,
    numbers_in,
    places,
    rows_of,
    transitions,
    unwrapped,
    with_rows,
)
from rlgrade.authoring.drafting.comparison.roles import words
from rlgrade.authoring.drafting.comparison.study import Study
from rlgrade.authoring.drafting.witness import Witnessed
from rlgrade.runtime.recipes.cases import Call, Case
from rlgrade.runtime.recipes.model import Path, Recipe, walk

SLOW = 0.02  # seconds a call
LARGE = 1500  # numbers, of which the cases share a few versions
FLAGS = ("terminal", "truncated")
INDICES = ("state", "next state", "action", "next action")


@dataclass
class Turn:
    """How one case is varied. A wild one goes beyond what the notebook shows."""

    number: int
    rng: np.random.Generator
    dials: Dials
    is_wild: bool = False
    states: list[Any] = field(default_factory=list)  # that the call will look up
    terminal: list[Any] = field(default_factory=list)
    revisits: bool = False  # an episode that the call is given comes back to a state

    @property
    def mood(self) -> str:
        if self.is_wild and self.number % 4 == 3:
            return "huge"
        return tables.MOODS[self.number % len(tables.MOODS)]


class Varier:
    def __init__(self, study: Study, seen: Witnessed, *, learns: bool) -> None:
        self.study, self.seen, self.learns = study, seen, learns
        self.recorded: dict[Path, list[Recipe]] = defaultdict(list)
        self.frames: dict[Path, list[object]] = defaultdict(list)
        shown = [(case, self.places(self.explicit(case))) for case in seen.cases]
        self.invariants = Invariants(shown)
        for _, found in shown:
            frame = _frame(found)
            for place in found:
                self.recorded[place.slot].append(place.value)
                self.frames[place.slot].append(frame)
        self._shared: dict[object, Any] = {}

    @property
    def samples(self) -> bool:
        """Whether it learns from a batch that it asks a memory for, and does not act."""
        outcomes = self.seen.outcomes
        only_draws = any(o.drew for o in outcomes) and not any(o.env_steps for o in outcomes)
        return self.learns and only_draws and "sample" in self.study.own_words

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

    def turn(self, number: int, *, is_wild: bool = False) -> Turn:
        rng = np.random.default_rng([number, is_wild])
        return Turn(number, rng, Dials(rng, number, has_edges=not self.learns), is_wild)

    def smaller(self, case: Case, turn: Turn) -> Case:
        case = sizes.short_life(case, turn.number)
        case = self.explicit(replace(case, then=case.then + self._readers(case)))
        case = sizes.unaliased(case) if turn.is_wild else case
        if cuts := sizes.shorter(case, self.study.columns, turn.number):
            cut = changed(case, [p for p in self.places(case) if p.is_held], cuts)
            case = cut if self.is_valid(cut) else case
        if max(outcome.seconds for outcome in self.seen.outcomes) > SLOW:
            case = changed(case, found := self.places(case), sizes.fewer(found))
        if (turn.is_wild or (self.study.bootstraps and turn.number % 2)) and not self._is_bernoulli:
            revisit = turn.is_wild and turn.number % 2 == 1
            others = other_episodes(case, turn.rng, self.study.role, revisit=revisit)
            turn.revisits = bool(others) and revisit
            case = changed(case, [p for p in self.places(case) if p.is_held], others)
        if turn.number % 3 == 2 and (wider := sizes.one_more_action(found := self.places(case))):
            case = changed(case, found, wider)
        return case

    def is_valid(self, case: Case) -> bool:
        return self.invariants.hold(case, self.places(case))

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
        open_places = [place for place in found if place.path not in fixed]
        for place in open_places:
            if place.role in INDICES and not place.is_held and not place.is_global:
                changes[place.path] = self._index(place, found, turn)
        keyed = (changes.get(p.path, p.value) for p in found if p.role.endswith("state"))
        turn.states += [
            state for state in keyed if isinstance(state, int | np.integer | str | tuple)
        ]
        for place in open_places:
            if (table := transitions(place.value)) is not None:
                turn.terminal += worlds.terminal_states(table)
        for place in open_places:
            if kind_of(place.value) in ("network", "optimizer"):
                changes |= self._untrained(place, turn)
            elif changes.get(place.path, place.value) is place.value:
                changes[place.path] = self._value(place, found, turn)
        same = {place.path for place in found if changes.get(place.path) is place.value}
        return changed(case, found, {path: v for path, v in changes.items() if path not in same})

    def _once(self, key: object, make: Callable[[], Any]) -> Any:
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def _index(self, place: Place, found: list[Place], turn: Turn) -> Recipe:
        """Take a state or an action from another call in a world of the same size."""
        frame, value = _frame(found), place.value
        if (
            place.path[0] == "then"
            and turn.is_wild
            and turn.number % 2
            and "next" not in place.role
        ):
            return next(other.value for other in found if other.slot == place.slot)  # it comes back
        if value is None or not isinstance(value, int | np.integer | str | tuple):
            return value
        pairs = zip(self.recorded[place.slot], self.frames[place.slot], strict=True)
        pool = [other for other, theirs in pairs if theirs == frame and type(other) is type(value)]
        arrays = [unwrapped(p.value) for p in found if p.role == "values"]
        shapes = {array.shape for array in arrays if isinstance(array, np.ndarray)}
        if place.is_number and len(set(pool)) < 3 and len(shapes) == 1 and place.value >= 0:
            shape = shapes.pop()
            if len(shape) == 2 or (len(shape) == 1 and place.role.endswith("state")):
                pool = list(range(shape[place.role.endswith("action")]))
        is_kept = turn.number % 2 == 0 and len(self.seen.cases) > 5
        return (
            value
            if is_kept or not pool or place.path[0] == "then"
            else pool[turn.rng.integers(len(pool))]
        )

    def _value(self, place: Place, found: list[Place], turn: Turn) -> Recipe:
        value = place.value
        if place.is_number:
            return value if place.is_global else self.number(place, found, turn)
        if (table := transitions(value)) is not None:
            if turn.number % 3 == 1:
                return value
            vary = worlds.other_transitions
            ends_alive = turn.is_wild and self.study.reads_endings
            other = self._once(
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
            return self._once(key, lambda: self._table(place, turn))
        return self._table(place, turn)

    def number(self, place: Place, found: list[Place], turn: Turn) -> Any:
        value, role, rng = place.value, place.role, turn.rng
        others = self.usual(place)
        low, high = min(others, default=value), max(others, default=value)
        is_real = isinstance(value, float | np.floating)
        if (
            role in ("capacity", "horizon") and place.is_held
        ):  # what it already holds must still fit
            return value
        if role in ("batch size", "capacity") and self.samples:  # a few steps hold no ending
            return value
        if self.invariants.binds(place):
            return value
        if is_dial(place):
            return like(value, turn.dials(place))
        if isinstance(value, bool | np.bool_) or (role in FLAGS and value in (0, 1)):
            may_flip = not place.is_held and place.name in self.study.words
            return like(value, rng.random() < 0.35) if may_flip else value
        if role in ("reward", "values") and not (self._is_bernoulli and value in (0, 1)):
            is_setting = (place.is_held or place.is_global) and low == high
            if not is_setting:
                return float(tables.drawn(rng, turn.mood, ())[()])
            return round(value * rng.uniform(1.2, 1.9), 2) if place.is_global else value
        if role == "priority" and not place.is_held:  # far apart, so that an exponent shows
            return round(float(np.exp(rng.uniform(-2, 3.5))), 2)
        if role == "tolerance" and 0 < value <= 0.01 and low <= value:
            return min(value, 1e-6) if turn.number % 2 else value
        if role in ("steps", "episodes") and not is_real and value > 0:
            return (2, value, 3, 1 + (role == "episodes"))[turn.number % 4]
        if not is_real and role in ("", "size", "counts") and _is_unmatched(place, found):
            return value + (turn.number + found.index(place)) % 3
        if role in ("seed", "exploration", "counts", *INDICES[2:]) or not np.isfinite(value):
            return value
        if not is_real:
            return self._whole(place, found, turn, int(low), int(high))
        if low < high:
            number = rng.uniform(low, high) * (rng.uniform(1.5, 4) if turn.is_wild else 1)
            return like(value, float(f"{number:.4g}"))
        if place.is_held:
            return value
        return like(value, float(f"{_nudged(np.array(value), role, turn):.3g}"))

    def _whole(self, place: Place, found: list[Place], turn: Turn, low: int, high: int) -> Any:
        """A count that nothing else has to match may be any; a time may go on past its end."""
        value, rng = place.value, turn.rng
        held = (p.value for p in found if not p.is_number and kind_of(p.value) != "rng")
        has_tables = any(value is not None for value in held)
        if place.is_held or (place.role in INDICES and low == high) or self._is_total(place):
            return value
        if place.role == "time":
            end = max([high, *(p.value for p in found if isinstance(p.value, int))])
            return int(
                rng.choice([rng.integers(low, low + 6), rng.integers(low, 3 * end // 2 + 2)])
            )
        if place.role == "size" and not has_tables and any(p.role in INDICES for p in found):
            return value + (turn.number + found.index(place)) % 3  # so that they stay within it
        if place.role == "size":
            return value if has_tables else 2 + (turn.number + 2 * found.index(place)) % 7
        if low < high:
            return value if has_tables else int(rng.integers(low, high + 1))
        is_free = not has_tables and value > 1 and place.role not in INDICES
        return int(value * rng.uniform(1.1, 1.6)) + 1 if is_free else value

    def _is_total(self, place: Place) -> bool:
        """Whether it is always what a table adds up to, so that an answer may go by either."""
        own = self.usual(place)
        return any(
            len(others) == len(own)
            and all(
                is_table(table) and abs(numbers_in(table).sum() - number) <= 1
                for table, number in zip(others, own, strict=True)
            )
            for others in self.recorded.values()
        )

    @property
    def _is_bernoulli(self) -> bool:
        return self.study.says("^beta$|bernoulli|wins|success")

    def _table(self, place: Place, turn: Turn) -> Recipe:
        table, role, rng = place.value, place.role, turn.rng
        others = self.recorded[place.slot] or [table]
        numbers = numbers_in(table)
        if role in FLAGS or str(getattr(unwrapped(table), "dtype", "")) == "bool":
            return self._flags(place, others, turn)
        if role == "values":
            return self._values(place, others, turn)
        if role == "reward" and not self._is_bernoulli and not (place.is_held or place.is_global):
            return tables.refilled(table, rng, turn.mood)
        if self._once(place.slot, lambda: tables.are_chances(others)):
            is_input = place.name in self.study.words or place.path[-2:-1] != ("self",)
            return tables.other_chances(table, rng, others) if is_input else table
        if place.is_held or place.is_global or not numbers.size:
            return table
        if role == "size" and type(table) in (tuple, list) and numbers.min() > 1:
            return with_rows(table, lambda rows: rng.integers(2, 7, rows.shape))
        is_grid = role == "size" and numbers.min() > 1 and numbers.size < 7 and np.ndim(table) == 1
        if is_grid and self.study.meanings.get(place.name):
            return with_rows(table, lambda rows: rows + rng.integers(0, 4, rows.shape))
        is_whole = not np.nansum(numbers % 1) and role not in ("lower", "upper")
        is_sorted = any(r.shape[1] > 2 and (np.diff(r) > 0).all() for r in rows_of(table))
        if is_whole or is_sorted or (type(table) is tuple and role.endswith("state")):
            return table

        def nudged(rows: Any) -> Any:
            """A column of whole numbers may hold indices."""
            is_kept = (np.nansum(rows % 1, axis=0) == 0) & (len(rows) > 1)
            return np.where(is_kept, rows, _nudged(rows, role, turn).round(3))

        return with_rows(table, nudged)

    def _values(self, place: Place, others: list[Recipe], turn: Turn) -> Recipe:
        if self.study.iterates and not any(numbers_in(other).any() for other in others):
            return place.value  # a first guess, which an answer that solves outright never reads
        table = tables.pruned(place.value, turn.states)
        if kind_of(table) == "defaultdict" and turn.number % 4:
            rows, default = unwrapped(table), table.parts.get("default")
            row = max([*rows.values(), default], key=lambda row: numbers_in(row).size)
            for state in turn.states if row is not None else ():
                is_key = all(_form(state) == _form(key) for key in list(rows)[:1])
                if is_key and (rows or is_table(row)) and state is not None and state not in rows:
                    table = tables.with_row(table, state, row)
        is_tame = not turn.is_wild and table is place.value
        mood = "signed" if place.is_network else turn.mood  # tied weights would tie its outputs
        table = tables.refilled(table, turn.rng, mood, others if is_tame else ())
        is_weight = words(place.name).rpartition(" ")[2] in ("w", "weights")
        if is_weight and all((numbers_in(other) > 0).all() for other in others):
            table = with_rows(table, np.abs)  # they may say how much each sample counts
        for state in turn.terminal if is_tame else ():
            table = tables.with_row(table, state)
        return table

    def _flags(self, place: Place, others: list[Recipe], turn: Turn) -> Recipe:
        """Only a wild case ends early if none did, and the last step ends if each one did."""
        if place.is_held or place.role not in FLAGS:
            return place.value
        is_anywhere = turn.is_wild or any(numbers_in(other)[:-1].any() for other in others)
        is_complete = all(numbers_in(other)[-1:].all() for other in others)

        def flags(rows: Any) -> Any:
            chosen = turn.rng.random(rows.size) < (0.4 if is_anywhere else 0.6)
            chosen[:-1] &= is_anywhere
            chosen &= turn.number % 3 != 1
            chosen[-1] |= is_complete
            return chosen.reshape(rows.shape)

        return with_rows(place.value, flags)

    def _untrained(self, place: Place, turn: Turn) -> dict[Path, Recipe]:
        """Pull networks apart, since a target often equals its original. Momentum is not used."""
        if kind_of(place.value) == "optimizer":
            return {(*place.path, "state"): []}
        changes = {}
        for path, node in walk(place.value):
            if kind_of(node) == "tensor" and node.facts.get("parameter"):
                data = node.parts["data"]
                # Gently, since a saturated softmax is where equal formulas round differently.
                spread = min(0.3, 0.7 * (len(data) / data.size) ** 0.5) if data.ndim else 0.3
                noise = (
                    tables.drawn(turn.rng, "signed", data.shape) * spread * (1 + turn.number % 2)
                )
                key = place.slot, path, data.shape, turn.number % (2 if data.size > LARGE else 99)
                shaken = self._shared.setdefault(key, (data + noise).astype(data.dtype))
                changes[(*place.path, *path, "data")] = shaken
        return changes


def _nudged(numbers: Any, role: str, turn: Turn) -> Any:
    """Bounds move apart. Other numbers shrink, which keeps them within most ranges."""
    factor = turn.rng.uniform(*((1.5, 5) if turn.is_wild else (0.55, 1)), np.shape(numbers))
    if role in ("lower", "upper") and np.ndim(numbers):
        return numbers + factor * (1 if role == "upper" else -1) * (not turn.is_wild)
    if turn.is_wild and np.ndim(numbers) and np.min(numbers) < 0:  # beyond them, on either side
        factor = factor * turn.rng.choice([-1, 1], np.shape(numbers))
    return np.where(
        (np.ndim(numbers) == 0) & (numbers > 0) & (numbers < 1),
        np.minimum(numbers * factor, 0.95),
        numbers * factor,
    )


def _is_unmatched(place: Place, found: list[Place]) -> bool:
    """Whether it is a count that stands beside tables, and is no factor of any of their sizes."""
    others = [other.value for other in found if not other.is_number and other.value is not None]
    counts = sum(other.is_number and other.role == "counts" for other in found)
    if (
        place.is_held
        or place.value < 3
        or counts > 1
        or not others
        or not all(map(is_table, others))
    ):
        return False
    blocks = [list(rows_of(table)) for table in others]
    lengths = {*map(len, blocks), *(size for own in blocks for rows in own for size in rows.shape)}
    return all(size % (place.value + extra) for size in lengths - {1, 2} for extra in (-1, 0, 1))


def _form(key: Any) -> object:
    return tuple(map(_form, key)) if type(key) is tuple else None


def _frame(found: list[Place]) -> object:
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

"""Other contents for a call's tables and networks."""

from functools import partial
from typing import Any

import numpy as np

from rlgrade.authoring.drafting.comparison import tables
from rlgrade.authoring.drafting.comparison.places import (
    Place,
    is_table,
    kind_of,
    numbers_in,
    rows_of,
    unwrapped,
    with_rows,
)
from rlgrade.authoring.drafting.comparison.roles import words
from rlgrade.authoring.drafting.comparison.scalars import nudged
from rlgrade.authoring.drafting.comparison.shown import FLAGS, LARGE, Shown, Turn
from rlgrade.authoring.drafting.comparison.study import Study
from rlgrade.runtime.recipes.model import Path, Recipe, children, replaced, walk
from rlgrade.runtime.recipes.packing import pack
from rlgrade.runtime.recipes.patterns import shape_of


def other_table(shown: Shown, place: Place, turn: Turn) -> Recipe:
    table, role, rng = place.value, place.role, turn.rng
    others = shown.recorded[place.slot] or [table]
    numbers = numbers_in(table)
    if role in FLAGS or str(getattr(unwrapped(table), "dtype", "")) == "bool":
        return _flags(shown, place, others, turn)
    if role == "values":
        return _values(shown, place, others, turn)
    if role == "reward" and not shown.is_bernoulli and not (place.is_held or place.is_global):
        return tables.refilled(table, rng, turn.mood)
    if shown.once(place.slot, lambda: tables.are_chances(others)):
        is_input = place.name in shown.study.words or place.path[-2:-1] != ("self",)
        is_identity = place.is_held and np.array_equal(
            numbers, np.eye(round(numbers.size**0.5)).ravel()
        )
        return tables.other_chances(table, rng, others) if is_input and not is_identity else table
    if place.is_held or place.is_global or not numbers.size:
        return table
    is_learned = any(place.name in outcome.changed for outcome in shown.seen.outcomes)
    is_signed = any(numbers_in(other).min(initial=0) < 0 for other in others)
    if not role and is_learned and is_signed:
        return _values(shown, place, others, turn)
    if role == "size" and type(table) in (tuple, list) and numbers.min() > 1:
        return with_rows(table, lambda rows: rng.integers(2, 7, rows.shape))
    is_grid = role == "size" and numbers.min() > 1 and numbers.size < 7 and np.ndim(table) == 1
    if is_grid and shown.study.meanings.get(place.name):
        return with_rows(table, lambda rows: rows + rng.integers(0, 4, rows.shape))
    is_whole = not np.nansum(numbers % 1) and role not in ("lower", "upper")
    is_sorted = any(r.shape[1] > 2 and (np.diff(r) > 0).all() for r in rows_of(table))
    if is_whole or is_sorted or (type(table) is tuple and role.endswith("state")):
        return table

    def by_column(rows: Any) -> Any:
        """A column of whole numbers may hold indices."""
        is_kept = (np.nansum(rows % 1, axis=0) == 0) & (len(rows) > 1)
        return np.where(is_kept, rows, nudged(rows, role, turn).round(3))

    return with_rows(table, by_column)


def _values(shown: Shown, place: Place, others: list[Recipe], turn: Turn) -> Recipe:
    if shown.study.iterates and not any(numbers_in(other).any() for other in others):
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
    later = [outcome.changed.get(place.name, outcome.result) for outcome in shown.seen.outcomes]
    if shown.wanders and not turn.states:  # nothing says where it may come to an end
        return tables.refilled(table, turn.rng, turn.mood, others, later, most_kept=1)
    table = tables.refilled(table, turn.rng, turn.mood, *(others, later) if is_tame else ())
    is_weight = words(place.name).rpartition(" ")[2] in ("w", "weights")
    if is_weight and all((numbers_in(other) > 0).all() for other in others):
        table = with_rows(table, np.abs)  # they may say how much each sample counts
    ends = (s for s in turn.last if pack(tables.with_row(place.value, s)) == pack(place.value))
    for state in [*turn.terminal, *ends] if is_tame else ():
        table = tables.with_row(table, state)
    return table


def _flags(shown: Shown, place: Place, others: list[Recipe], turn: Turn) -> Recipe:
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


def other_batch(study: Study, sampler: str, batch: Recipe) -> Recipe:
    """Give a batch of columns an ending and unequal rewards, where the memory held none."""
    columns = children(batch)
    names = study.columns.get(sampler, ())
    changes = {}
    for key, name in zip(columns, names if len(names) == len(columns) else columns, strict=True):
        role, numbers = study.role(str(name)), numbers_in(columns[key])
        if role in ("terminal", "reward") and numbers.size > 1 and not np.ptp(numbers):
            other = 1 - numbers[0] if role == "terminal" else numbers[0] - 2
            changes[key,] = with_rows(columns[key], partial(_every, 3 - (role == "reward"), other))
    return replaced(batch, changes)


def _every(period: int, number: float, rows: Any) -> Any:
    return np.where(np.arange(rows.size).reshape(rows.shape) % period == 1, number, rows)


def untrained(shown: Shown, place: Place, turn: Turn) -> dict[Path, Recipe]:
    """Pull networks apart, since a target often equals its original. Momentum is not used."""
    if kind_of(place.value) == "optimizer":
        return {(*place.path, "state"): []}
    changes = {}
    for path, node in walk(place.value):
        if kind_of(node) == "tensor" and node.facts.get("parameter"):
            data, fan_in = node.parts["data"], np.prod(shape_of(node)[1:])
            # Gently, since a saturated softmax is where equal formulas round differently.
            spread = min(0.3, 0.7 / fan_in**0.5)
            noise = tables.drawn(turn.rng, "signed", data.shape) * spread * (1 + turn.number % 2)
            key = place.slot, path, data.shape, turn.number % (2 if data.size > LARGE else 99)
            shaken = shown.shared.setdefault(key, (data + noise).astype(data.dtype))
            changes[(*place.path, *path, "data")] = shaken
    return changes


def _form(key: Any) -> object:
    return tuple(map(_form, key)) if type(key) is tuple else None

"""Other numbers for tables, which keep what all the recorded ones share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rlgrade.authoring.drafting.comparison.places import (
    NUMBER,
    is_table,
    like,
    numbers_in,
    rewrapped,
    rows_of,
    unwrapped,
    with_rows,
)
from rlgrade.checks.numbers import Floats
from rlgrade.runtime.recipes.model import Recipe, children

MOODS = ("signed", "unit", "tied", "negative", "wide", "tied", "signed", "sparse")  # by turn
TIED = (-1.0, 0.5, 2.0, 2.0)
PERIOD = 997  # after which a large table repeats itself, so that it takes little room
FEW = 3  # entries of a memory


def drawn(rng: np.random.Generator, mood: str, shape: tuple[int, ...]) -> Floats:
    size = min(int(np.prod(shape)), PERIOD)
    makers: dict[str, Callable[[], Any]] = {
        "signed": lambda: rng.normal(0, 1, size),
        "unit": lambda: rng.uniform(0.02, 0.98, size),
        "tied": lambda: rng.choice(TIED, size),
        "negative": lambda: rng.uniform(-4, -0.5, size),
        "sparse": lambda: rng.uniform(-4, -0.5, size) * (rng.random(size) < 0.6),
        "wide": lambda: rng.normal(1, 3, size),
        "huge": lambda: rng.normal(3000, 2, size),
    }
    numbers = makers[mood]()
    # An irregular last digit keeps sums of them from being equal by chance.
    digits = rng.integers(1, 10, size) / 1000 * (numbers != 0)
    numbers = numbers if mood == "tied" else numbers.round(2) + digits
    numbers = np.resize(numbers.round(3), shape)
    if mood == "tied" and len(shape) == 2 and shape[1] > 2:
        numbers[:, rng.permutation(shape[1])[:3]] = TIED[-3:]
    return numbers


def refilled(
    table: Recipe,
    rng: np.random.Generator,
    mood: str,
    others: Sequence[Recipe] = (),
    later: Sequence[Recipe] = (),
    most_kept: float = 0.5,
) -> Recipe:
    """Rows that are zero in all the `others` stay so, as those of terminal states must.

    Where most are, the `later` tables, which the calls left or returned, narrow them down.
    """
    size = numbers_in(table).size
    zeros = _zero_in_all(others, size)
    if 2 * zeros.sum() >= size:
        zeros = _zero_in_all([*others, *later], size)
    zeros &= zeros.sum() < most_kept * size
    start = 0

    def fill(rows: Floats) -> Floats:
        nonlocal start
        stays = zeros[start : (start := start + rows.size)].reshape(rows.shape)
        stays = stays if rows.size == size and len(rows) == 1 else stays.all(1, keepdims=True)
        new = drawn(rng, mood, rows.shape) * (3 if _is_whole(table) else 1)
        return np.where(np.isfinite(rows), np.where(stays, 0, new), rows)

    return with_rows(table, fill)


def _zero_in_all(tables: Sequence[Recipe], size: int) -> Any:
    alike = [numbers for table in tables if (numbers := numbers_in(table)).size == size]
    return np.all(np.array(alike) == 0, axis=0) if alike else np.zeros(size, dtype=bool)


def _is_whole(table: Recipe) -> bool:
    return isinstance(inner := unwrapped(table), np.ndarray) and inner.dtype.kind != "f"


def are_chances(tables: Sequence[Recipe]) -> bool:
    """Whether each row of each is a distribution."""
    blocks = [rows for table in tables if is_table(table) for rows in rows_of(table)]
    return bool(blocks) and all(
        rows.shape[1] > 1 and rows.min(initial=0) >= 0 and np.allclose(rows.sum(axis=1), 1)
        for rows in blocks
    )


def other_chances(table: Recipe, rng: np.random.Generator, others: Sequence[Recipe]) -> Recipe:
    """Rows stay certain if all the recorded ones are."""
    is_certain = all(np.isin(numbers_in(other), (0, 1)).all() for other in others)

    def fill(rows: Floats) -> Floats:
        count, width = min(len(rows), PERIOD), rows.shape[1]
        if is_certain:
            return np.resize(np.eye(width)[rng.integers(width, size=count)], rows.shape)
        parts = 1 + rng.multinomial(max(64, 4 * width) - width, rng.dirichlet([1.5] * width), count)
        return np.resize(parts / parts.sum(axis=1, keepdims=True), rows.shape)

    return with_rows(table, fill)


def with_row(table: Recipe, key: Any, row: Recipe | None = None) -> Recipe:
    """Return the table with that row at a state, or with zeros there."""
    inner = unwrapped(table)
    try:
        if isinstance(inner, dict):
            if row is None and key not in inner:
                return table
            return rewrapped(table, inner | {key: _zeroed(inner[key]) if row is None else row})
        copy = inner.copy()
        copy[key] = 0 if isinstance(inner, np.ndarray) else _zeroed(inner[key])
    except (LookupError, TypeError, AttributeError):
        return table
    return rewrapped(table, copy)


def _zeroed(row: Recipe) -> Recipe:
    return like(row, 0) if isinstance(row, NUMBER) else with_rows(row, np.zeros_like)


def pruned(table: Recipe, states: Sequence[Any]) -> Recipe:
    """Keep of a long default dictionary only these states' rows, and a few more."""
    items = unwrapped(table)
    if "default" not in getattr(table, "parts", ()) or len(items) <= 2 * FEW:
        return table
    wanted = [*states, *list(items)[:FEW]]
    return rewrapped(table, {key: row for key, row in items.items() if _is_among(key, wanted)})


def _is_among(key: Any, states: Sequence[Any]) -> bool:
    parts = [key, key[0]] if type(key) is tuple and key else [key]
    return any(_hashed(part) == _hashed(s) for part in parts for s in states)


def _hashed(key: Any) -> int:
    try:
        return hash(key)
    except TypeError:
        return id(key)


def few_memories(
    memory: Recipe, rng: np.random.Generator, states: Sequence[Any], mood: str
) -> Recipe:
    """Keep so few remembered steps that the law of a draw among them shows, with other rewards.

    Each state keeps equally many, so that drawing a pair is like drawing a state, then an action.
    """
    items = unwrapped(memory)
    keys = list(items)
    keys = [keys[index] for index in rng.permutation(len(keys))]
    # The state at hand comes first, and then any that holds an ending.
    keys.sort(key=lambda key: (not _is_among(key, states[:1]), not _has_ending(items[key])))
    kept: dict[Any, Recipe] = {}
    for key in keys:
        state, first = (
            key[0] if type(key) is tuple and len(key) == 2 else key,
            next(iter(kept), key),
        )
        is_even = len(children(items[key])) == len(children(items[first]))
        has_room = len(kept) < FEW - (type(items[key]) is dict)
        if has_room and is_even and not any(_is_among(other, [state]) for other in kept):
            kept[key] = items[key]
    return rewrapped(memory, other_rewards(kept, rng, mood))


def _has_ending(entry: Recipe) -> bool:
    if type(entry) is dict:
        return any(map(_has_ending, entry.values()))
    parts = entry if type(entry) is tuple else ()
    is_marked = any(part is None or part is True or part is np.True_ for part in parts)
    return is_marked or any(type(part) is int and part == -1 for part in parts[:1])


def other_rewards(entry: Recipe, rng: np.random.Generator, mood: str) -> Recipe:
    """In a record of a step, the reward is the one number that is not whole."""
    if type(entry) is dict:
        return {key: other_rewards(item, rng, mood) for key, item in entry.items()}
    if type(entry) is tuple and sum(isinstance(part, float) for part in entry) == 1:
        reward = float(drawn(rng, mood, ())[()])
        return tuple(reward if isinstance(part, float) else part for part in entry)
    return entry

"""Other values for a call's single numbers, states and actions."""

from typing import Any

import numpy as np

from rlgrade.authoring.drafting.comparison import tables
from rlgrade.authoring.drafting.comparison.dials import is_dial
from rlgrade.authoring.drafting.comparison.places import (
    Place,
    is_table,
    kind_of,
    like,
    numbers_in,
    rows_of,
    unwrapped,
)
from rlgrade.authoring.drafting.comparison.shown import FLAGS, INDICES, Shown, Turn, frame_of
from rlgrade.runtime.recipes.model import Recipe


def other_index(shown: Shown, place: Place, found: list[Place], turn: Turn) -> Recipe:
    """Take a state or an action from another call in a world of the same size."""
    frame, value = frame_of(found), place.value
    comes_back = turn.is_wild and turn.number % 2 and "next" not in place.role
    if comes_back and place.path[0] == "then":
        return next(other.value for other in found if other.slot == place.slot)
    if value is None or not isinstance(value, int | np.integer | str | tuple):
        return value
    pairs = zip(shown.recorded[place.slot], shown.frames[place.slot], strict=True)
    pool = [other for other, theirs in pairs if theirs == frame and type(other) is type(value)]
    arrays = [unwrapped(p.value) for p in found if p.role == "values"]
    shapes = {array.shape for array in arrays if isinstance(array, np.ndarray)}
    if place.is_number and len(set(pool)) < 3 and len(shapes) == 1 and place.value >= 0:
        shape = shapes.pop()
        if len(shape) == 2 or (len(shape) == 1 and place.role.endswith("state")):
            pool = list(range(shape[place.role.endswith("action")]))
    is_kept = turn.number % 2 == 0 and len(shown.seen.cases) > 5
    return (
        value if is_kept or not pool or place.is_in_sequence else pool[turn.rng.integers(len(pool))]
    )


def other_number(shown: Shown, place: Place, found: list[Place], turn: Turn) -> Any:
    value, role, rng = place.value, place.role, turn.rng
    others = shown.usual(place)
    low, high = min(others, default=value), max(others, default=value)
    is_real = isinstance(value, float | np.floating)
    if role in ("capacity", "horizon", "window") and place.is_held:  # what it holds must still fit
        return value
    if role in ("batch size", "capacity") and shown.samples:  # a few steps hold no ending
        return value
    if not is_real and _is_total(shown, place):
        return value
    if is_dial(place):
        return like(value, turn.dials(place))
    if isinstance(value, bool | np.bool_) or (role in FLAGS and value in (0, 1)):
        return like(value, _flag(shown, place, found, turn))
    if role == "reward" and shown.is_bernoulli and value in (0, 1) and not place.is_held:
        return value if place.is_global else like(value, int(rng.integers(2)))
    if role == "reward" or (role == "values" and (is_real or low < 2)):  # `W` may be a width
        is_fixed = low == high or (role == "reward" and low > 0)
        is_setting = (place.is_held or place.is_global) and is_fixed
        if not is_setting:
            return float(tables.drawn(rng, turn.mood, ())[()])
        larger = round(value * rng.uniform(1.2, 1.9), 2) if is_real else 2 * value
        return larger if place.is_global else value
    if role == "priority" and not place.is_held:  # far apart, so that an exponent shows
        return round(float(np.exp(rng.uniform(-2, 3.5))), 2)
    if shown.study.is_tolerance(place.name, value):
        return min(value, 1e-6) if turn.number % 2 else value
    if role == "steps" and shown.study.is_optimistic:  # each arm is first tried once, in any order
        return like(value, min(value, 30 + 10 * (turn.number % 3)))
    if role in ("steps", "episodes") and not is_real and value > 0:
        return (2, value, 3, 1 + (role == "episodes"))[turn.number % 4]
    if not is_real and role in ("", "size", "counts") and _is_unmatched(place, found):
        return value + (turn.number + found.index(place)) % 3
    if role in ("seed", "exploration", "counts", *INDICES[2:]) or not np.isfinite(value):
        return value
    if not is_real:
        return _whole(shown, place, found, turn, int(low), int(high))
    if low < high:
        number = rng.uniform(low, high) * (rng.uniform(1.5, 4) if turn.is_wild else 1)
        number = min(number, max(high, 0.95)) if 0 <= low < high <= 1 else number  # a chance, maybe
        return like(value, float(f"{number:.4g}"))
    if place.is_held:
        return value
    return like(value, float(f"{nudged(np.array(value), role, turn):.3g}"))


def _flag(shown: Shown, place: Place, found: list[Place], turn: Turn) -> bool:
    """An object's switch turns only in a wild case, and an episode's steps stay one episode."""
    value, drawn = bool(place.value), bool(turn.rng.random() < 0.35)
    if place.is_held:
        return value != (turn.is_wild and drawn)
    if not place.is_in_sequence:
        return drawn
    runs = ([bool(p.value) for p in each if p.slot == place.slot] for each in shown.shown)
    recorded = [run for run in runs if run]
    if place is [other for other in found if other.slot == place.slot][-1]:
        return drawn or all(run[-1] for run in recorded)
    may_end = turn.is_wild or place.path[0] == "then" or any(any(run[:-1]) for run in recorded)
    return value or (drawn and may_end)


def _whole(shown: Shown, place: Place, found: list[Place], turn: Turn, low: int, high: int) -> Any:
    """A count that nothing else has to match may be any; a time may go on past its end."""
    value, rng = place.value, turn.rng
    held = (p.value for p in found if not p.is_number and kind_of(p.value) != "rng")
    has_tables = any(value is not None for value in held)
    if place.is_held or (place.role in INDICES and low == high):
        return value
    if place.role in INDICES and place.path[0] == "then" and turn.number % 2 == 0:
        return value  # so that a later call finds what an earlier one stored
    if place.role == "time":
        if lengths := [len(p.value) for p in found if type(p.value) is list and p.is_passed]:
            return int(rng.integers(low, max(min(lengths), low + 1)))
        end = max([high, *(p.value for p in found if isinstance(p.value, int))])
        return int(rng.choice([rng.integers(low, low + 6), rng.integers(low, 3 * end // 2 + 2)]))
    if place.role == "size" and not has_tables and any(p.role in INDICES for p in found):
        return value + (turn.number + found.index(place)) % 3  # so that they stay within it
    if place.role == "size":
        return value if has_tables else 2 + (turn.number + 2 * found.index(place)) % 7
    if low < high:
        return value if has_tables else int(rng.integers(low, high + 1))
    is_free = not has_tables and value > 1 and place.role not in INDICES
    return int(value * rng.uniform(1.1, 1.6)) + 1 if is_free else value


def _is_total(shown: Shown, place: Place) -> bool:
    """Whether it is always what a table adds up to, so that an answer may go by either."""
    own = shown.usual(place)
    return max(own, default=0) > 1 and any(
        len(others) == len(own)
        and all(
            is_table(table) and abs(numbers_in(table).sum() - number) <= 1
            for table, number in zip(others, own, strict=True)
        )
        for others in shown.recorded.values()
    )


def _is_unmatched(place: Place, found: list[Place]) -> bool:
    """Whether it is a count that stands beside tables, and is no factor of any of their sizes."""
    others = [other.value for other in found if not other.is_number and other.value is not None]
    counts = sum(other.is_number and other.role == "counts" for other in found)
    is_beside_tables = others and all(map(is_table, others))
    if place.is_held or place.value < 3 or counts > 1 or not is_beside_tables:
        return False
    blocks = [list(rows_of(table)) for table in others]
    lengths = {*map(len, blocks), *(size for own in blocks for rows in own for size in rows.shape)}
    return all(size % (place.value + extra) for size in lengths - {1, 2} for extra in (-1, 0, 1))


def nudged(numbers: Any, role: str, turn: Turn) -> Any:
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

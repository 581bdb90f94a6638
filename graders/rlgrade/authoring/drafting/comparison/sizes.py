"""Make a case smaller, or give it another number of actions."""

import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import chain
from typing import Any

import numpy as np
from msgspec.structs import replace

from rlgrade.authoring.drafting.comparison.places import (
    NUMBER,
    Place,
    is_table,
    kind_of,
    rewrapped,
    rows_of,
    unwrapped,
    with_rows,
)
from rlgrade.authoring.drafting.comparison.roles import role_of, words
from rlgrade.authoring.drafting.comparison.tables import are_chances
from rlgrade.runtime.recipes.cases import Call, Case
from rlgrade.runtime.recipes.model import Path, Recipe, children
from rlgrade.runtime.recipes.packing import pack
from rlgrade.runtime.recipes.plan import Parameter

LENGTHS = (5, 3, 7, 6)  # of a sequence of steps, by turn
LARGE = 20
LOOKUPS = 4
LIVES = (14, 6, 24)  # calls of an object
RUNS = r"(episode|traj|trajector(y|ie)|rollout|transition|session)s?|batch"
STEPWISE = ("reward", "terminal", "state", "next state", "action", "log chances", "time")


def with_defaults(call: Call, parameters: list[Parameter]) -> Call:
    """Pass what was left at its default, if it is a number, and by position where that can be."""
    arguments = {k: v for k, v in call.arguments.items() if k == "self"}
    for parameter in parameters:
        if parameter.name in call.arguments:
            arguments[parameter.name] = call.arguments[parameter.name]
        elif not parameter.required and isinstance(parameter.default, NUMBER):
            arguments[parameter.name] = parameter.default
    order = [*dict.fromkeys([*arguments][: "self" in arguments] + [p.name for p in parameters])]
    if call.arguments.keys() - arguments.keys():  # it takes *args or **kwargs
        return call
    named = {parameter.name for parameter in parameters if parameter.keyword_only}
    gaps = (i for i, name in enumerate(order) if name not in arguments or name in named)
    return replace(call, arguments=arguments, positional=next(gaps, len(order)))


def unaliased(case: Case) -> Case:
    """One object in two roles would hide which is which."""
    arguments: dict[str, Recipe] = {}
    for name, value in case.call.arguments.items():
        is_again = any(value is other for other in arguments.values())
        arguments[name] = deepcopy(value) if is_again else value
    return replace(case, call=replace(case.call, arguments=arguments))


def short_life(case: Case, turn: int, only_reads: Callable[[str], bool]) -> Case:
    """Keep the first calls, and then the last of each other method, and of each that only asks."""
    length = LIVES[turn % len(LIVES)]
    if len(functions := dict.fromkeys(call.on for call in case.then)) > 1:  # they may share a state
        turns = zip(
            *([call for call in case.then if call.on == on] for on in functions), strict=False
        )
        return replace(case, then=[call for calls in turns for call in calls][: length + 1])
    if all(call.method == "__call__" for call in case.then):
        start = turn % max(len(case.then) - 2, 1)
        return replace(case, then=case.then[start : start + 3])
    case = replace(case, then=list(_thinned(case.then, only_reads)))
    shown = {call.method for call in case.then[:length] if call.arguments}
    # A later call's arguments may speak of what only the calls between have stored.
    last = {
        call.method: call
        for call in case.then[length:]
        if call.method not in shown or _is_sampler(call)
    }
    kept, later = case.then[:length], sorted(last.values(), key=_is_sampler)
    readers = {call.method: call for call in case.then if only_reads(call.method)}
    stores = [call for call in kept if call.method not in readers]
    asked = (_about(call, stores) for call in readers.values() if not _is_sampler(call))
    return replace(case, then=[*kept, *chain(*asked), *later])


def _about(question: Call, earlier: list[Call]) -> list[Call]:
    """Ask about the states and actions that the earlier calls have stored, if it takes such."""
    names = question.arguments.keys()
    is_lookup = names and all(role_of(name) in ("state", "action") for name in names)
    sources = (call.arguments for call in earlier if is_lookup and call.arguments.keys() >= names)
    keys = {pack(key): key for key in ({name: each[name] for name in names} for each in sources)}
    return [replace(question, arguments=key) for key in keys.values()][:LOOKUPS]


def _thinned(calls: list[Call], only_reads: Callable[[str], bool]) -> Iterator[Call]:
    """Between two calls that change something, each method that only reads comes once."""
    asked = set[str]()
    for call in calls:
        if call.method not in asked:
            yield call
        asked = asked | {call.method} if only_reads(call.method) else set()


def _is_sampler(call: Call) -> bool:
    return "sample" in call.method or "draw" in call.method


def shorter(case: Case, columns: dict[str, list[str]], turn: int) -> dict[Path, Recipe]:
    """Cut the sequences of steps among the arguments to their last few, all alike."""
    sequences: dict[Path, tuple[str, Recipe]] = {}
    for name, value in case.call.arguments.items():
        parts, path = children(value), ("call", "arguments", name)
        is_bundle = type(value) is dict or kind_of(value) == "namedtuple"
        if is_bundle and all(type(key) is str for key in parts):
            sequences |= {(*path, key): (key, part) for key, part in parts.items()}
        elif type(value) is tuple and len(names := columns.get(name, ())) == len(parts):
            sequences |= {(*path, i): (names[i], part) for i, part in parts.items()}
        else:
            sequences[path] = name, value
    lengths = {path: _length(value) for path, (_, value) in sequences.items()}
    long = [n for path, n in lengths.items() if n > max(LENGTHS) and _is_stepwise(*sequences[path])]
    if not long:
        return {}
    old, new = min(long), LENGTHS[turn % len(LENGTHS)]
    changes = {path: new for path, (_, v) in sequences.items() if type(v) is int and v == old}
    for path, (_, value) in sequences.items():  # the steps may run along its last axis
        if np.shape(_array(unwrapped(value)))[1:][-1:] == (old,):
            changes[path] = with_rows(value, lambda rows: rows[:, -new:])
    return changes | {
        path: _tail(sequences[path][1], length - old + new)
        for path, length in lengths.items()
        if length - old in (0, 1)
    }


def _is_stepwise(name: str, value: Recipe) -> bool:
    is_several = words(name).endswith(("s", "batch", "list")) or kind_of(value) == "tensor"
    is_run = re.fullmatch(RUNS, words(name)) is not None
    return is_run or (role_of(name) in STEPWISE and is_several)


def _length(value: Recipe) -> int:
    inner = unwrapped(value)
    return len(inner) if isinstance(inner, list | tuple) or np.ndim(_array(inner)) else 0


def _array(value: Any) -> Any:
    return value if isinstance(value, np.ndarray) else 0


def _tail(value: Recipe, length: int) -> Recipe:
    """Episodes within it are cut too, each to a length of its own."""
    tail = unwrapped(value)[-length:]
    if isinstance(tail, np.ndarray):
        return rewrapped(value, tail.copy())
    is_long = [type(item) is list and len(item) > 2 * max(LENGTHS) for item in tail]
    items = [item[-(1 + i % 3) :] if is_long[i] else item for i, item in enumerate(tail)]
    return rewrapped(value, type(tail)(items))


def fewer(found: list[Place]) -> dict[Path, Recipe]:
    """Make the large counts that are passed small, but leave them in their order."""
    passed = [place for place in found if place.is_passed]
    counts = [
        p for p in passed if type(p.value) is int and p.role in ("", "size") and p.value > LARGE
    ]
    ranks = sorted({place.value for place in counts})
    return {place.path: min(3 + 5 * ranks.index(place.value), place.value) for place in counts}


def shorter_queue(case: Case, turn: int) -> dict[Path, Recipe]:
    """A bias in drawing shows best among a few steps. Nothing else may tell how many there are."""
    parts = getattr(case.call.arguments.get("self"), "parts", {})
    held = [
        n for n, part in parts.items() if not isinstance(part, NUMBER) and kind_of(part) != "rng"
    ]
    if len(held) != 1 or kind_of(queue := parts[held[0]]) != "deque":
        return {}
    if any(type(part) is int and not role_of(name) for name, part in parts.items()):
        return {}
    if _length(queue) in (part for part in parts.values() if type(part) is int):
        return {}
    return {("call", "arguments", "self", held[0]): _tail(queue, LENGTHS[turn % len(LENGTHS)])}


def nearly_full(case: Case, found: list[Place]) -> dict[Path, Recipe]:
    """Leave a memory of lists or deques room for one more, so that a second call finds it full."""
    capacities = [p for p in found if p.role == "capacity" and p.path[2:-1] == ("self",)]
    parts = getattr(case.call.arguments.get("self"), "parts", {}).items()
    held = {n: part for n, part in parts if not isinstance(part, NUMBER) and kind_of(part) != "rng"}
    rows = list(map(unwrapped, held.values()))
    if len(capacities) != 1 or not capacities[0].is_number or {*map(type, rows)} != {list}:
        return {}
    lengths, capacity = {*map(len, rows)}, capacities[0]
    if len(lengths) != 1 or not 0 < max(lengths) < capacity.value:
        return {}
    room = max(lengths) + 1
    changes: dict[Path, Recipe] = {
        (*capacity.path[:-1], name): replace(queue, facts=queue.facts | {"maxlen": room})
        for name, queue in held.items()
        if kind_of(queue) and queue.facts.get("maxlen") == capacity.value
    }
    return changes | {capacity.path: room}


def at_last_row(found: list[Place], usual: Callable[[Place], list[Any]]) -> dict[Path, Recipe]:
    """The same for a memory of arrays, whose counters say how far it is filled."""
    own = [place for place in found if place.path[2:-1] == ("self",)]
    arrays = (unwrapped(place.value) for place in own)
    rows = {len(array) for array in arrays if isinstance(array, np.ndarray) and array.ndim}
    counters = [p for p in own if type(p.value) is int and len(set(usual(p))) > 1]
    if len(rows) != 1 or len({place.value for place in counters}) != 1:
        return {}
    is_bounded = any(type(place.value) is int and place.value in rows for place in own)
    is_ring = is_bounded and counters[0].value < max(rows) and max(rows) > LARGE
    return {place.path: max(rows) - 1 for place in counters} if is_ring else {}


def one_more_action(found: list[Place]) -> dict[Path, Recipe]:
    """Only where an input says how many there are, and nothing else could say otherwise."""
    counts = [p for p in found if p.role == "size" and p.is_number and _counts_actions(p.name)]
    is_fixed = any(kind_of(p.value) in ("world", "space", "network", "function") for p in found)
    if is_fixed or len({p.value for p in counts}) != 1 or any(p.is_global for p in counts):
        return {}
    old = int(counts[0].value)
    if sum(p.role == "size" and p.is_number and p.value == old for p in found) > len(counts):
        return {}
    changes: dict[Path, Recipe] = {place.path: old + 1 for place in counts}
    for place in found:
        if type(place.value) is list and is_table(place.value) and place.value == [*range(old)]:
            changes[place.path] = [*range(old + 1)]
        elif place.role == "memory" and unwrapped(place.value):
            return {}
        elif is_table(place.value) and not place.role.endswith("state"):
            parts = [place.value, getattr(place.value, "parts", {}).get("default", [])]
            widths = {rows.shape[1] for part in parts if is_table(part) for rows in rows_of(part)}
            if place.role == "values" and widths != {old}:  # its actions lie elsewhere
                return {}
            if widths == {old}:
                changes[place.path] = _widened(place.value)
    return changes


def _counts_actions(name: str) -> bool:
    return any(word in ("a", "na", "action", "actions", "arms") for word in words(name).split())


def _widened(table: Recipe) -> Recipe:
    share = not are_chances([table])
    wider = with_rows(table, lambda rows: np.hstack([rows, rows[:, :1] * share]))
    if is_table(default := getattr(table, "parts", {}).get("default")):
        wider.parts["default"] = _widened(default)
    return wider

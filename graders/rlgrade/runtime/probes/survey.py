"""Ask a course's own world about itself, to learn which of its members says what."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sized
from contextlib import suppress
from inspect import signature
from itertools import chain, islice, permutations, product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

MOST_STATES, PAIRS_ASKED = 200, 300
BUSY = r"render|plot|show|draw|print|display|step|reset|seed|close|sample|save|run|solve|iter|__"
END = r"termin|goal|end|absorb|done|final|over"
COUNTS = {"states": r"states|state_?(count|size)|^n_?s$", "actions": r"actions|^n_?a(ction)?$"}
Pair = tuple[Any, Any]
Outcomes = dict[Pair, list[tuple[float, Any, Any]]]  # with each, its chance, state and reward


class Member(NamedTuple):
    """An argument, a global, an attribute or a method."""

    path: tuple[Any, ...]
    value: Any

    def __call__(self, *keys: Any) -> Any:
        """Call it, or look the keys up. What cannot be asked so gives None."""
        with suppress(Exception):
            if callable(self.value):
                return self.value(*keys) if self.takes(len(keys)) else None
            if not keys or keys in self.value:
                return self.value[keys] if keys else self.value
            found = self.value
            for key in keys:
                found = found[key] if isinstance(found, Mapping) else None
            return found
        return None

    def takes(self, count: int) -> bool:
        parameters = signature(self.value).parameters.values()
        return sum(each.default is each.empty for each in parameters) == count

    def is_named(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.path[-1], re.IGNORECASE))

    def form(self, meaning: str, *keys: Any) -> tuple[Any, ...]:
        """Describe it as a "call", or as data that is "nested" or "keyed" by tuples."""
        is_keyed = len(keys) > 1 and isinstance(self.value, Mapping) and keys in self.value
        access = "call" if callable(self.value) else "keyed" if is_keyed else "nested"
        return self.path, meaning, len(keys), access


def survey(values: list[tuple[tuple[Any, ...], Any]]) -> dict[str, Any] | None:
    """Return the states, the actions, the ends and each member's meaning, if there is a world."""
    members = [member for path, value in values for member in _members(path, value)]
    listings = dict.fromkeys(filter(None, (_states(member) for member in members)))
    offering = sorted(members, key=lambda m: (not m.is_named("act|move"), m() is not None))
    for states, offers in product(sorted(listings, key=len, reverse=True)[:6], offering):
        actions = {state: _actions(offers, state) for state in states}
        pairs = [(state, action) for state in states for action in actions[state]]
        for member in members if pairs else ():
            for fields in _fields(member, pairs, states):
                with suppress(TypeError, ValueError, LookupError):
                    moves = {pair: _outcomes(member, fields, pair, states) for pair in pairs}
                    return _described(members, actions, moves, member, fields)
    return None


def _members(path: tuple[Any, ...], value: Any) -> Iterator[Member]:
    if callable(value) or isinstance(value, Mapping | list | tuple | set | range | int | str):
        yield Member(path, value)
        return
    for name in dir(value):
        if not re.search(BUSY, name) and name not in getattr(value, "__dict__", ()):
            with suppress(Exception):
                yield Member((*path, name), getattr(value, name))


def _listed(value: Any) -> tuple[Any, ...] | None:
    is_listed = isinstance(value, list | tuple | set | range | type({}.keys()))
    if not is_listed or not all(isinstance(each, int | str | tuple | np.integer) for each in value):
        return None
    return tuple(sorted(value) if isinstance(value, set) else islice(value, MOST_STATES + 1))


def _keys(value: Any) -> tuple[Any, ...] | None:
    return _listed(value.keys() if isinstance(value, Mapping) else value)


def _states(member: Member) -> tuple[Any, ...] | None:
    found = member()
    if type(found) is int and member.is_named(COUNTS["states"]):
        found = range(found)
    found = _keys(found)
    return found if found and len(found) <= MOST_STATES else None


def _actions(member: Member, state: Any) -> tuple[Any, ...]:
    """It may list a state's own actions, or those of all states, or be keyed by them."""
    found = member(state)
    if found is None and isinstance(keyed := member(), Mapping):
        found = [key[1] for key in keyed if isinstance(key, tuple) and key[:1] == (state,)] or keyed
    elif found is None and type(found := member()) is int and member.is_named(COUNTS["actions"]):
        found = range(found)
    return tuple(dict.fromkeys(_keys(found) or ()))


def _fields(member: Member, pairs: list[Pair], states: tuple[Any, ...]) -> Iterator[str]:
    """Yield the ways in which it may give a pair's outcomes."""
    answers = (member(*pair) for pair in pairs[:20])
    found = next((each for each in answers if isinstance(each, Sized) and len(each)), None)
    if isinstance(found, Mapping):
        yield "chances"
    elif isinstance(found, list | tuple) and isinstance(first := found[0], list | tuple):
        fields = ["p", "s_next", "reward"][: len(first)]
        flag = ["done"] * (len(first) == 4)
        yield from (" ".join([*order, *flag]) for order in permutations(fields) if len(first) > 1)
    elif any(_is_number(member(*pairs[0], state)) for state in states):
        yield "chance"


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _outcomes(member: Member, fields: str, pair: Pair, states: tuple[Any, ...]) -> list[Any]:
    """Raise a ValueError unless they are chances of states."""
    found: list[dict[str, Any]]
    if fields == "chance":
        found = [{"p": p, "s_next": to} for to in states if (p := member(*pair, to))]
    elif fields == "chances":
        found = [{"p": p, "s_next": to} for to, p in dict(member(*pair) or {}).items()]
    else:
        found = [dict(zip(fields.split(), each, strict=True)) for each in member(*pair) or ()]
    chances = [each["p"] for each in found]
    if found and not (min(chances) >= 0 and abs(sum(chances) - 1) < 1e-6):
        raise ValueError
    if not all(each["s_next"] in states and _is_number(each.get("reward", 0)) for each in found):
        raise ValueError
    return [(each["p"], each["s_next"], each.get("reward")) for each in found]


def _described(
    members: list[Member],
    actions: dict[Any, tuple[Any, ...]],
    moves: Outcomes,
    dynamics: Member,
    fields: str,
) -> dict[str, Any]:
    def does_nothing(state: Any) -> bool:
        outcomes = (each for action in actions[state] for each in moves[state, action])
        return all(to == state and not reward for _, to, reward in outcomes)

    def is_said_to_end(state: Any) -> bool:
        said = ((member(state), member()) for member in members if member.is_named(END))
        return any(_is_flag(is_end, True) or _is_among(state, ends) for is_end, ends in said)

    ends = [state for state in actions if does_nothing(state) or is_said_to_end(state)]
    live = [state for state in actions if state not in ends]
    ending = "stays" if all(map(does_nothing, ends)) else "goes on"
    if ends and not any(moves[end, action] for end in ends for action in actions[end]):
        ending = "no outcomes" if actions[ends[0]] else "no actions"
    pairs = [(s, a) for s in live for a in actions[s] if moves[s, a]]
    names = list(dict.fromkeys(action for _, action in pairs))
    keys = (*pairs[0], moves[pairs[0]][0][1])
    forms = [dynamics.form(fields, *keys[: 2 + (fields == "chance")])]
    world = _World(actions, {p: moves[p] for p in pairs[:PAIRS_ASKED]}, live, ends, names)
    others = (member for member in members if member is not dynamics)
    forms += filter(None, (world.meaning(member, "reward" in fields) for member in others))
    return {"live": live, "ends": ends, "actions": names, "ending": ending, "members": forms}


class _World(NamedTuple):
    actions: dict[Any, tuple[Any, ...]]
    moves: Outcomes
    live: list[Any]
    ends: list[Any]
    names: list[Any]  # of all actions

    def meaning(self, member: Member, is_paid: bool) -> tuple[Any, ...] | None:
        """Return what a member says, where that follows from the world's outcomes."""
        plain = {"all": self.actions, "states": self.live, "actions": self.names}
        for meaning, listed in plain.items():
            if set(_listed(member()) or ()) == set(listed):
                return member.form(meaning)
            is_count = member.is_named(COUNTS.get(meaning, COUNTS["states"]))
            if is_count and type(member()) is int and member() == len(listed):
                return member.form(f"len {meaning}")
        if all(_listed(member(state)) == self.actions[state] for state in self.live):
            return member.form("actions_in", self.live[0])
        if all(_is_flag(member(state), state in self.ends) for state in self.actions):
            return member.form("is_end", self.live[0])
        return self._of_pairs(member, is_paid)

    def _of_pairs(self, member: Member, is_paid: bool) -> tuple[Any, ...] | None:
        pairs, states = list(self.moves), tuple(self.actions)
        triples = [(*pair, to) for pair in pairs for _, to, _ in self.moves[pair]]
        for fields in _fields(member, pairs, states):
            with suppress(TypeError, ValueError, LookupError):
                if all(
                    _support(_outcomes(member, fields, pair, states)) == _support(self.moves[pair])
                    for pair in pairs
                ):
                    return member.form(fields, *triples[0][: 2 + (fields == "chance")])
        if member.is_named("rew|cost|pay|^r$") or (callable(member.value) and not is_paid):
            for keys in chain(triples, pairs):
                if _is_number(member(*keys)):
                    return member.form("reward" if keys[2:] else "mean_reward", *keys)
        return None


def _is_among(state: Any, ends: Any) -> bool:
    return (type(ends) is type(state) and ends == state) or state in (_keys(ends) or ())


def _is_flag(value: Any, expected: bool) -> bool:
    return isinstance(value, bool | np.bool_) and value == expected


def _support(outcomes: list[Any]) -> set[Hashable]:
    return {to for p, to, _ in outcomes if p}

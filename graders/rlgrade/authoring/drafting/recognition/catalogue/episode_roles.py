"""Episodes, and the tables that are learned from them, in the course's own containers."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from rlgrade.authoring.drafting.recognition.entries import Role
from rlgrade.authoring.drafting.recognition.roles import (
    GAMMA,
    acting,
    is_function,
    is_vector,
    when,
)
from rlgrade.authoring.drafting.recognition.scene import Scene, as_table, is_count, is_number
from rlgrade.authoring.drafting.recognition.slots import CALL, Slot, is_made
from rlgrade.checks.numbers import numeric
from rlgrade.runtime.recipes.model import Recipe, plain

# What a step may hold, by its length.
_STEPS = {
    2: ["s, r"],
    3: ["s, a, r", "s, r, s_next"],
    4: ["s, a, r, s_next", "s, r, s_next, done"],
    5: ["s, a, r, s_next, done"],
}


def named(state: Recipe, number: str) -> str:
    """Return source for a state of this kind."""
    if isinstance(state, tuple):
        rest = ("True" if isinstance(part, bool) else "1" for part in state[1:])
        return f"({number}, {', '.join(rest)})"
    return f"str({number})" if isinstance(state, str) else number


def _steps(value: Recipe, name: str) -> list[str]:
    if not (isinstance(value, list) and value and isinstance(step := value[0], tuple | list)):
        return []
    if not all(np.isscalar(part) or isinstance(part, tuple) for part in step):
        return []
    whole, (left, right) = _STEPS[5][0], ("(", ")") if isinstance(step, tuple) else ("[", "]")
    forms = (
        re.sub(r"\bs(_next)?\b", lambda number: named(step[0], number[0]), form)
        for form in _STEPS.get(len(step), [])
    )
    return [
        name if left + form == f"({whole}" else f"[{left}{form}{right} for {whole} in {name}]"
        for form in forms
    ]


def _episodes(slot: Slot, _: Scene) -> list[str]:
    forms = _steps(slot.value[0], "steps") if isinstance(slot.value, list) and slot.value else []
    return ["episodes" if form == "steps" else f"[{form} for steps in episodes]" for form in forms]


def _column(name: str, hint: str, at: int, test: Callable[[Recipe], Any]) -> Role:
    """Return the role of a list that holds one part of each step."""

    def forms(slot: Slot, _: Scene) -> list[str]:
        is_listed = isinstance(slot.value, list | tuple | np.ndarray) and len(slot.path) == 2
        if not (is_listed and len(slot.value) and all(map(test, slot.value))):
            return []
        form = f"[{named(slot.value[0], f'step[{at}]')} for step in episode]"
        return [f"np.array({form})" if isinstance(slot.value, np.ndarray) else form]

    return Role(name, forms, hint)


def _empty(slot: Slot, _: Scene) -> list[str]:
    """Return a table of the slot's kind, as it is before any episode."""
    value = plain(slot.value)
    if not slot.is_changed:
        return []
    if isinstance(value, np.ndarray):
        return [f"np.zeros(shape, {'float' if value.dtype.kind == 'f' else 'int'})"]
    if not isinstance(value, dict):
        return []
    is_default = is_made(slot.value, "defaultdict")
    entry = (
        plain(slot.value.parts.get("default", 0.0))
        if is_default
        else next(iter(value.values()), None)
    )
    makers = {np.ndarray: "lambda: np.zeros(shape[1])", dict: "lambda: defaultdict(float)"}
    return [f"defaultdict({(makers | {list: 'list', int: 'int'}).get(type(entry), 'float')})"]


def _state_values(slot: Slot, _: Scene) -> list[str]:
    value = plain(slot.value)
    if isinstance(value, dict) and value and all(map(is_number, value.values())):
        entries = f"{{{named(next(iter(value)), 's')}: v for s, v in enumerate(V.tolist())}}"
        return [entries if isinstance(slot.value, dict) else f"defaultdict(float, {entries})"]
    return ["V.tolist()" if isinstance(slot.value, list) else "V"] * is_vector(slot.value)


def state_values_left(slot: Slot, scene: Scene) -> list[str]:
    forms, value = _state_values(slot, scene), plain(slot.value)
    if forms and isinstance(value, dict):
        return [f"[{{}}[{named(next(iter(value)), 's')}] for s in range(len(V))]"]
    return ["{}"] * len(forms)


def _is_values(value: Recipe) -> bool:
    found = plain(value)
    is_by_state = isinstance(found, dict) and found and all(map(is_number, found.values()))
    return bool(is_by_state or is_vector(value) or as_table(value))


def passed(role: Role) -> Role:
    """Return the role for an argument that is a state's number."""
    return role._replace(
        forms=lambda s, _: [role.name] * (is_count(s.value) and s.path[:-1] == (CALL,))
    )


def _is_policy(value: Recipe) -> bool:
    return (
        (found := numeric(value)) is not None and found.ndim == 2 and np.allclose(found.sum(1), 1)
    )


def given_policy(name: str, hint: str) -> Role:
    return Role(name, lambda s, scene: acting(s, scene, name) or [name] * _is_policy(s.value), hint)


def _one_episode(slot: Slot, _: Scene) -> list[str]:
    """A function of many episodes is given a list of one."""
    is_listed = isinstance(slot.value, list) and slot.value
    several = [f"[{form}]" for form in _steps(slot.value[0], "episode")] if is_listed else []
    return _steps(slot.value, "episode") or several


EPISODE = Role("episode", _one_episode, "epis|traj")
EPISODES = Role("episodes", _episodes, "episodes|data|traj")
VALUES = when(_is_values, "values", r"^[vq]|val", "{}")
SIZES = [
    when(is_count, "states", "state|^_?n_?s", "shape[0]").optional,
    when(is_count, "actions", "action|^_?n_?a", "shape[-1]").optional,
    when(lambda v: isinstance(v, tuple) and all(map(is_count, v)), "shape", "shape").optional,
]
PLAYING = [
    when(lambda value: is_made(value, "world"), "env", "env"),
    when(is_count, "count", "epis|^n_|^num|^n$", "len(episodes)"),
    when(is_function, "policy", "pol|^pi|gener", "env.policy", "lambda _: env.episode()").optional,
    GAMMA,
]
LEARNT = VALUES._replace(forms=lambda s, _: ["{}"] * (s.is_changed and _is_values(s.value)))
GIVEN_VALUES = Role("V", _state_values, r"^v|val")
COLUMNS = [
    _column("visited", "^s|obs", 0, lambda s: is_count(s) or isinstance(s, tuple | str)),
    _column("taken", "^a", 1, is_count).optional,
    _column("rewards", "^r", 2, is_number),
]
SUMS = [
    Role("table", _empty, r"^[vq]|val"),
    Role("counts", _empty, r"^n|count|visit").optional,
    Role("sums", _empty, r"sum|total|ret").optional,
]

"""The roles that several rules share, by the kinds of value that can play them."""

import re
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from rlgrade.authoring.drafting.recognition.entries import Role
from rlgrade.authoring.drafting.recognition.scene import Scene, as_table, is_count, is_number
from rlgrade.authoring.drafting.recognition.slots import CALL, Slot, is_made
from rlgrade.checks.numbers import numeric
from rlgrade.runtime.recipes.cases import RESULT
from rlgrade.runtime.recipes.model import Recipe, plain

MOST_STATES = 48  # in a learner's probe. A larger table's further rows stay unused


def when(test: Callable[[Recipe], Any], name: str, hint: str, *forms: str) -> Role:
    """Return a role for a slot that has only ever held values which pass the test."""

    def listed(slot: Slot, _: Scene) -> tuple[str, ...]:
        return (forms or (name,)) if all(map(test, slot.values or [slot.value])) else ()

    return Role(name, listed, hint)


def is_rate(value: Recipe) -> bool:
    return is_number(value) and bool(0 <= value <= 1)


def is_function(value: Recipe) -> bool:
    return is_made(value, "function", "named", "returned", "method")


def vector(value: Recipe) -> Any:
    """Return the numbers of a list, an array or a tensor with one axis, or else None."""
    is_listed = isinstance(value, np.ndarray | list) or is_made(
        value, "tensor", "deque", "generator"
    )
    found = numeric(plain(value)) if is_listed else None
    return found if found is not None and found.ndim == 1 else None


def is_vector(value: Recipe) -> bool:
    return vector(value) is not None


def is_network(value: Recipe) -> bool:
    return is_made(value, "network")


def row(name: str, hint: str, *forms: str) -> Role:
    """Return a role for a vector, which gets the solution's own kind of container."""

    def listed(slot: Slot, _: Scene) -> list[str]:
        if not is_vector(slot.value) or is_made(slot.value, "generator"):
            return []
        if is_made(slot.value, "tensor"):
            return [f"torch.tensor({form}, dtype=torch.float32)" for form in forms or (name,)]
        if name in ("count", "wins") and (vector(slot.value) % 1).any():
            return []
        is_whole = isinstance(slot.value, np.ndarray) and slot.value.dtype.kind in "iu"
        kind = "int" if is_whole and name == "count" else "float"
        made = [f"np.array({form}, {kind})" for form in forms or (name,)]
        return made if isinstance(slot.value, np.ndarray) else [f"{m}.tolist()" for m in made]

    return Role(name, listed, hint)


def _is_table(slot: Slot, scene: Scene) -> bool:
    found, course = as_table(slot.value), scene.table
    if not found or not course or any(map(slot.overlaps, scene.worlds)):
        return False
    is_any_size = scene.is_toy or found.form not in ("array", "lists")
    return found.form == course.form and (found == course or is_any_size)


def is_plain(scene: Scene) -> bool:
    course = scene.table
    is_array = course and course.is_numbered and course.form == "array"
    return bool(course and is_array and course.shape[0] <= MOST_STATES)


def table(name: str, hint: str = r"^_?q|table|values") -> Role:
    """A table that may have fewer states than the course's."""
    return Role(name, lambda s, scene: [f"layout.table({name})"] * _is_table(s, scene), hint)


def whole_table(name: str, hint: str = r"^_?q|table|values") -> Role:
    def forms(slot: Slot, scene: Scene) -> list[str]:
        return [name if is_plain(scene) else f"layout.table({name})"] * _is_table(slot, scene)

    return Role(name, forms, hint)


def table_left(name: str, form: str, hint: str = r"^_?q|table|values") -> Role:
    return Role(name, lambda slot, scene: [form] * _is_table(slot, scene), hint)


def _index(name: str, hint: str, axis: int) -> Role:
    def forms(slot: Slot, scene: Scene) -> list[str]:
        values = [plain(value) for value in slot.values if value is not None]
        if not (course := scene.table):
            return []
        if isinstance(course[axis], int) and not (course.grid and axis == 0):
            is_open = axis == 0 and course.form not in ("array", "lists")
            most = np.inf if is_open else course.shape[axis]
            is_size = is_count(slot.value) and slot.value >= most
            found = [name] * (all(is_number(v) and v % 1 == 0 for v in values) and not is_size)
            found = found * (not any(isinstance(value, float) for value in values))
        else:
            kind = tuple if course.grid else type(course[axis][0])  # type: ignore[index]
            is_named = all(isinstance(value, kind) for value in values)
            found = [f"layout.{('state', 'action')[axis]}({name})"] * is_named
        if len(values) < len(slot.values) and name.endswith("next"):
            return [f"None if terminated else {form}" for form in found]
        return found

    return Role(name, forms, hint)


def _flag(name: str, hint: str) -> Role:
    def forms(slot: Slot, _: Scene) -> list[str]:
        if all(isinstance(value, bool | np.bool_) for value in slot.values):
            return [name]
        is_flag = all(is_number(value) and value in (0, 1) for value in slot.values)
        return [f"{type(plain(slot.value)).__name__}({name})"] if is_flag else []

    return Role(name, forms, hint)


def _legal(slot: Slot, scene: Scene) -> list[str]:
    is_named = is_made(slot.value, "named") and LEGAL.suits(slot.name) and len(slot.path) > 2
    is_given = (is_named or is_made(slot.value, "function", "method")) and scene.table
    return ["lambda state: list(layout.actions)"] if is_given else []


def _chosen(slot: Slot, scene: Scene) -> list[str]:
    if slot.path[0] != RESULT:
        return []
    if scene.table and not isinstance(scene.table.actions, int):
        is_action = isinstance(action := plain(slot.value), Hashable)
        return ["layout.number({})"] * (is_action and action in scene.table.actions)
    return ["{}"] * is_count(slot.value)


def _policy_left(slot: Slot, scene: Scene) -> list[str]:
    value, course = plain(slot.value), scene.table
    if not course:
        return []
    if is_function(slot.value) or (isinstance(value, dict) and value):
        return ["layout.policy({})"]
    if scene.mdp:
        return ["layout.policy({})"] * isinstance(value, list | np.ndarray)
    found = numeric(value)
    if found is None or not found.ndim or not found.size or found.min() < 0:
        return []
    if found.shape == course.shape:
        return ["{}"] * bool(np.allclose(found.sum(axis=1), 1))
    is_actions = found.size == course.shape[0] and found.max() < course.shape[1]
    return ["layout.policy({})"] * bool(is_actions and not (found % 1).any())


def acting(slot: Slot, scene: Scene, policy: str) -> list[str]:
    """Return an array of chances as the function or the object that the slot holds."""
    chance = f"lambda s, a=slice(None): {policy}[s, a]"
    if is_function(slot.value):
        return [chance]
    if not is_made(slot.value, "object") or slot.path[:-1] != (CALL,):
        return []
    called = re.findall(rf"\b{slot.name}\.(\w+)\(", scene.code)
    methods = dict.fromkeys([*called, *scene.notebook.methods(slot.value.name)])
    draw = f"lambda s: np.random.choice(len({policy}[s]), p={policy}[s])"
    forms = [f"{n}={chance if 'prob' in n else draw}" for n in methods if not n.startswith("_")]
    return [f"Sketch({', '.join(forms)})"] * any("prob" in name for name in methods)


NEXT = r"(next|new|prime|_p$|_$|[12]$|p$)"
STATE = _index("s", r"^(s|s0|s_?t|obs\w*|(\w*(cur|prev|past|last|old)\w*_)?state)$", 0)
NEXT_STATE = _index("s_next", rf"^(?=.*(^s|state|obs)).*{NEXT}|^ns$", 0)
ACTION = _index("a", r"^(a|a0|a_?t|act|(\w*(cur|prev|past|last|old)\w*_)?action)$", 1)
NEXT_ACTION = _index("a_next", rf"^(?=.*(^a|action))(?!alpha).*{NEXT}|^na$", 1)
REWARD = when(is_number, "reward", r"^r$|^r_|rew")
TERMINATED = _flag("terminated", r"done|termin|^end|^d$")
TRUNCATED = _flag("truncated", r"trunc|cut|time")
ALPHA = when(is_rate, "alpha", r"alpha|\u03b1|^lr$|learn\w*rate|step_?size|eta$")
GAMMA = when(is_rate, "gamma", r"gamm|\u03b3|disc|^g$")._replace(in_world=True)
EPSILON = when(is_rate, "epsilon", r"^eps(ilon)?$|_eps(ilon)?$|ε|explor|^e$")
LAMBDA = when(is_rate, "lam", r"la?mb?|λ|trace")
RNG = when(lambda value: is_made(value, "rng") and "Generator" in value.name, "rng", "r[na]g|gen")
LEGAL = Role("legal", _legal, r"legal|possible|actions").optional
CHOSEN = Role("action", _chosen)
NUMBER = Role("value", lambda s, _: ["{}"] * (s.path[0] == RESULT and is_number(plain(s.value))))
VECTOR = when(is_vector, "values", r"^v|val", "{}")
POLICY = Role("policy", _policy_left, r"^pi|pol")

"""What a planner is given and gives back, in the course's own containers."""

import numpy as np

from rlgrade.authoring.drafting.recognition import roles
from rlgrade.authoring.drafting.recognition.entries import (
    Role,
)
from rlgrade.authoring.drafting.recognition.roles import (
    POLICY,
    VECTOR,
    is_function,
    is_vector,
    when,
)
from rlgrade.authoring.drafting.recognition.scene import (
    Scene,
    is_count,
    is_number,
    outcomes_shape,
)
from rlgrade.authoring.drafting.recognition.slots import Slot, is_made
from rlgrade.checks.numbers import numeric
from rlgrade.runtime.recipes.cases import RESULT
from rlgrade.runtime.recipes.model import plain

_WITHOUT_FLAGS = "{s: {a: [each[:3] for each in P[s][a]] for a in P[s]} for s in P}"


def _dense(slot: Slot, scene: Scene, part: int) -> list[str]:
    value = slot.value
    if not (isinstance(value, np.ndarray) and scene.table and value.ndim in (2, 3)):
        return []
    if (value.ndim == 3 and np.allclose(value.sum(axis=2), 1)) == bool(part):
        return []
    states, actions = scene.table.shape
    forms = {
        (actions, states, states): f"dense(P)[{part}].swapaxes(0, 1)",
        (states, actions, states): f"dense(P)[{part}]",
        (actions, states): "np.multiply(*dense(P)).sum(axis=2).T" * part,
        (states, actions): "np.multiply(*dense(P)).sum(axis=2)" * part,
    }
    return list(filter(None, [forms.get(value.shape, "")]))


def _world(slot: Slot, scene: Scene) -> list[str]:
    if scene.mdp:
        return [form for path, form in list(scene.mdp.members.items())[:1] if path == slot.path]
    if not outcomes_shape(slot.value):
        return _dense(slot, scene, 0)
    return ["P" if len(slot.value[0][0][0]) == 4 else _WITHOUT_FLAGS]


def _contained(slot: Slot, scene: Scene, array: str, at_ends: str = "") -> str:
    """Return source for the array, by state, in the slot's kind of container."""
    value = plain(slot.value)
    if scene.mdp and isinstance(value, dict):
        return f"layout.by_state({array}{f', {at_ends}' * bool(at_ends)})"
    if scene.mdp:
        array = f"layout.by_state({array}, shape={np.shape(value)})"
    if isinstance(value, dict):
        return f"dict(enumerate({array}.tolist()))"
    if is_made(slot.value, "tensor"):
        return f"torch.tensor({array}).{'float' if value.dtype.kind == 'f' else 'long'}()"
    return array if isinstance(value, np.ndarray) else f"{array}.tolist()"


def _policy(slot: Slot, scene: Scene) -> list[str]:
    value = plain(slot.value)
    if not scene.mdp and (acting := roles.acting(slot, scene, "policy")):
        return acting
    if not POLICY.forms(slot, scene) or is_function(slot.value):
        return []
    if not scene.mdp:
        if (found := numeric(value)) is None:
            return []
        return [_contained(slot, scene, "policy" if found.ndim == 2 else "policy.argmax(axis=1)")]
    try:
        choice = value[scene.mdp.model.states[0]]
    except (LookupError, TypeError):
        return []
    if isinstance(choice, dict):
        form = "[dict(zip(layout.actions, row)) for row in policy]"
        return [_contained(slot, scene, form, "dict(zip(layout.actions, policy[0]))")]
    if isinstance(choice, list | np.ndarray):
        return [_contained(slot, scene, "policy", "policy[0]")]
    form = "[layout.action(a) for a in policy.argmax(axis=1)]"
    return [_contained(slot, scene, form, "layout.action(0)")] * (not isinstance(choice, float))


def _values(name: str, expression: str) -> Role:
    def forms(slot: Slot, scene: Scene) -> list[str]:
        is_by_state = scene.table and shape_of(slot, scene) == scene.table.shape[:1]
        is_own = not any(map(slot.overlaps, scene.worlds))
        return [_contained(slot, scene, expression)] if is_by_state and is_own else []

    return Role(name, forms, r"^v|val|init")


def _start(slot: Slot, scene: Scene) -> list[str]:
    """A method that improves its own policy starts from an even one, or from the first action."""
    even = "np.full((len(P), len(P[0])), 1 / len(P[0]))"
    return [form.replace("policy", even) for form in _policy(slot, scene) if slot.is_changed]


def shape_of(slot: Slot, scene: Scene) -> tuple[int, ...]:
    value = plain(slot.value)
    if scene.mdp:
        if slot.path in scene.mdp.members or not isinstance(value, dict | list | np.ndarray):
            return ()
        try:
            value = scene.mdp.model.values(value)
        except (LookupError, TypeError, ValueError):
            return ()
    return () if (found := numeric(value)) is None else found.shape


def _table_left(slot: Slot, scene: Scene) -> list[str]:
    shapes = [scene.table.shape, scene.table.shape[:1]] if scene.table else []
    return ["layout.values({})" if scene.mdp else "{}"] * (shape_of(slot, scene) in shapes)


def _row_left(slot: Slot, scene: Scene) -> list[str]:
    if scene.mdp and isinstance(slot.value, dict) and slot.path[0] == RESULT:
        return ["[{}[a] for a in layout.actions]"]
    return ["{}"] * is_vector(slot.value)


WORLD = [
    Role("P", _world, r"^[pt]$|trans|model", in_world=True),
    Role("R", lambda slot, scene: _dense(slot, scene, 1), r"^r$|rew", in_world=True).optional,
]
FIRST_POLICY = Role("first policy", _start, POLICY.hint).optional
GIVEN_VALUES = _values("V", "V")
STOPPING = [
    when(
        lambda v: is_number(v) and 0 < v <= 0.01, "tolerance", "thet|tol|eps|thr|delta", "1e-7"
    ).optional,
    when(is_count, "sweeps", "iter|sweep|max_?it", "int(20 / (1 - gamma))").if_named,
    _values("first values", "np.zeros(len(P))").optional,
]
ANY_TABLE = Role("values", _table_left, r"^[vq]|val")
ROW = VECTOR._replace(forms=_row_left)
GIVEN_POLICY = Role("policy", _policy, POLICY.hint)

"""Value iteration, and policy iteration with its parts."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rlgrade.authoring.drafting.recognition import roles
from rlgrade.authoring.drafting.recognition.catalogue.conventions import TERMINAL
from rlgrade.authoring.drafting.recognition.entries import (
    Cast,
    Convention,
    Entry,
    Fit,
    Option,
    Role,
)
from rlgrade.authoring.drafting.recognition.roles import GAMMA, POLICY, VECTOR, when
from rlgrade.authoring.drafting.recognition.scene import Scene, is_count, is_number, outcomes_shape
from rlgrade.authoring.drafting.recognition.slots import Slot
from rlgrade.checks import Student
from rlgrade.checks.numbers import numeric
from rlgrade.checks.tabular.policy_iteration import TAKEN_FOR_STABLE
from rlgrade.checks.tabular.sizes import FEWEST_STATES
from rlgrade.runtime.recipes.model import plain

LARGEST = 600  # pairs in a table that is still quick to plan on
TIGHT = r"(1e|10\^[{(]?)-0?([6-9]|1\d)|0\.00000"  # a tolerance that the task itself states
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
        (states, actions): "np.multiply(*dense(P)).sum(axis=2)" * part,
    }
    return list(filter(None, [forms.get(value.shape, "")]))


def _world(slot: Slot, scene: Scene) -> list[str]:
    if not outcomes_shape(slot.value):
        return _dense(slot, scene, 0)
    return ["P" if len(slot.value[0][0][0]) == 4 else _WITHOUT_FLAGS]


def _policy(slot: Slot, scene: Scene) -> list[str]:
    found = numeric(slot.value)
    if found is None or not POLICY.forms(slot, scene):
        return []
    form = "policy" if found.ndim == 2 else "policy.argmax(axis=1)"
    if isinstance(slot.value, dict):
        return [f"dict(enumerate({form}.tolist()))"]
    return [form if isinstance(slot.value, np.ndarray) else f"{form}.tolist()"]


def _values(name: str, expression: str) -> Role:
    def forms(slot: Slot, scene: Scene) -> list[str]:
        found = numeric(slot.value)
        if found is None or not scene.table or found.shape != scene.table.shape[:1]:
            return []
        if any(map(slot.overlaps, scene.worlds)):
            return []
        if isinstance(slot.value, dict):
            return [f"dict(enumerate({expression}))"]
        return [expression if isinstance(slot.value, np.ndarray) else f"{expression}.tolist()"]

    return Role(name, forms, r"^v|val")


def _start(slot: Slot, scene: Scene) -> list[str]:
    """A method that improves its own policy starts from an even one, or from the first action."""
    if not slot.is_changed or not (found := _policy(slot, scene)):
        return []
    return [found[0].replace("policy", "np.full((len(P), len(P[0])), 1 / len(P[0]))")]


def _shape(slot: Slot) -> tuple[int, ...]:
    return () if (found := numeric(slot.value)) is None else found.shape


def _sized(fit: Fit, _: Student) -> list[Fit]:
    """An answer may count on the course's sizes, so they are kept where they can be."""
    if not fit.scene.table:
        return []
    states, actions = shape = fit.scene.table.shape
    if "policy" in fit.cast and "argmax" in fit.cast["policy"].expression:
        fit = fit.having(policies="'deterministic'")
    if fit.entry.rule == "ValueIteration":
        is_by_state = _shape(fit.read["values"].slot) == shape[:1]
        fit = fit.having(values="'V'" if is_by_state else "'Q'")
    fit = _without_landmarks(fit)
    fit = fit.having(shape=shape) if FEWEST_STATES <= states <= LARGEST / actions else fit
    return [fit] * ("gamma" in fit.cast) + _with_one_discount(fit)


def _with_one_discount(fit: Fit) -> list[Fit]:
    """Code that has its discount typed in, or heeds it only in part, gets it through the table."""
    if "gamma" not in fit.cast:
        if any(GAMMA.suits(slot.name) for slot in fit.free):
            return []
        known = [1.0, *(typed for typed in fit.scene.constants if 0.9 <= typed < 1)]
    elif not (slot := fit.cast["gamma"].slot).varies and slot.value >= 0.9:
        known = [slot.value]
        warning = (
            "Your solution has a known mistake, `wrong-discount`. It is right with the notebook's "
            f"discount of {slot.value:g}, but with 0.5 it gives another result or never stops. "
            f"Students are judged with {slot.value:g} only."
        )
        fit = fit.adding(cast={"gamma": Cast(slot, repr(plain(slot.value)))}, warnings=(warning,))
    else:
        return []
    return [
        fit.adding(
            opening=(f"P = rediscounted(P, gamma / {gamma:g})",),
            says=(f"The discount is {gamma:g}.",),
        )
        for gamma in known
    ]


def _without_landmarks(fit: Fit) -> Fit:
    """The course's list of terminal states is untrue of other tables, and an answer may read it."""
    for slot in fit.free:
        is_listed = isinstance(slot.value, list | set | tuple) and len(slot.path) > 2
        if is_listed and re.search("termin|goal|hole|absorb", slot.name, re.I):
            remark = f"Its use of `{slot.name}` is not judged."
            fit = fit.adding(cast={slot.name: Cast(slot, "[]")}, remarks=(remark,))
    return fit


def _terminal(fit: Fit) -> Convention:
    """Arrays of chances and rewards have no flag to heed, and nor have some tables."""
    has_flags = fit.cast["P"].expression == "P"
    return TERMINAL if has_flags else TERMINAL._replace(options=[Option("'zero'")])


def _converging(fit: Fit) -> Sequence[Convention]:
    """With a discount of 0.99, values are out by a hundred times the last change."""
    says = "values must be right to within {}, even where they settle slowly."
    usual, loose = (Option(each, says.format(each).capitalize()) for each in ("0.02", "0.2"))
    options = [usual, loose]
    if "tolerance" in fit.cast:
        told = f"When `{fit.cast['tolerance'].slot.name}` is 1e-7, {says.format(1e-4)}"
        options.insert(0, Option("0.0001", told))
    elif re.search(TIGHT, fit.scene.prose):
        options.insert(0, Option("0.002", says.format(0.002).capitalize(), proof="0.0002"))
    accuracy = Convention("accuracy", ("slow",), options, start=-2)
    shown = ("tables",) if fit.entry.rule == "ValueIteration" else ("endings",)
    return [_terminal(fit)._replace(criteria=shown), accuracy]


_WORLD = [
    Role("P", _world, r"^[pt]$|trans|model", in_world=True),
    Role("R", lambda slot, scene: _dense(slot, scene, 1), r"^r$|rew", in_world=True).optional,
]
_FIRST_POLICY = Role("first policy", _start, POLICY.hint).optional
_V = _values("V", "V")
_STOPPING = [
    when(
        lambda v: is_number(v) and 0 < v <= 0.01, "tolerance", "thet|tol|eps|thr|delta", "1e-7"
    ).optional,
    when(lambda v: is_count(v) and v >= 100, "sweeps", "iter|sweep", "100_000").optional,
    _values("first values", "np.zeros(len(P))").optional,
]
_ANY_TABLE = Role(
    "values",
    lambda slot, scene: ["{}"] * (_shape(slot) in _shapes(scene)),
    r"^[vq]|val",
)


def _shapes(scene: Scene) -> list[tuple[int, ...]]:
    return [scene.table.shape, scene.table.shape[:1]] if scene.table else []


_VALUE_ITERATION = Entry(
    "ValueIteration",
    "value iteration",
    r"value_?iter|^vi$",
    "P, gamma",
    [*_WORLD, GAMMA.optional, *_STOPPING],
    [_ANY_TABLE],
    "return {values}",
    variants=_sized,
    conventions=_converging,
    spare=("slow",),
)
_LOOKAHEAD = Entry(
    "ActionValues",
    "action values from state values",
    r"look|q_|_q|action_val|backup",
    "P, V, gamma",
    [*_WORLD, _V, GAMMA.optional],
    [_ANY_TABLE],
    "return {values}",
    variants=_sized,
    conventions=lambda fit: [_terminal(fit)],
    quotes=("V",),
)
ENTRIES = [
    Entry(
        "PolicyEvaluation",
        "policy evaluation",
        "eval",
        "P, policy, gamma",
        [*_WORLD, Role("policy", _policy, POLICY.hint), GAMMA.optional, *_STOPPING],
        [_ANY_TABLE],
        "return {values}",
        variants=_sized,
        conventions=_converging,
        spare=("slow",),
    ),
    Entry(
        "PolicyIteration",
        "a search for an optimal policy and its values",
        r"policy_?iter|^pi$",
        "P, gamma",
        [*_WORLD, GAMMA.optional, *_STOPPING, _FIRST_POLICY],
        [POLICY, _ANY_TABLE],
        "return {policy}, {values}",
        variants=_sized,
        conventions=_converging,
        says="Any optimal policy is right.",
        spare=("slow", "ties"),
        slips=(TAKEN_FOR_STABLE,),
    ),
    _VALUE_ITERATION,
    Entry(
        "OptimalPolicy",
        "an optimal policy",
        r"_iter",
        "P, gamma",
        [*_WORLD, GAMMA.optional, *_STOPPING, _FIRST_POLICY],
        [POLICY],
        "return {policy}",
        variants=_sized,
        conventions=lambda fit: [_terminal(fit)],
        says="Any optimal policy is right.",
    ),
    Entry(
        "PolicyImprovement",
        "policy improvement",
        "improv|greedy|extract|get_policy",
        "P, V, gamma",
        [*_WORLD, _V, GAMMA.optional, _FIRST_POLICY],
        [POLICY],
        "return {policy}",
        variants=_sized,
        conventions=lambda fit: [_terminal(fit)],
        says="Any choice or split among equally good actions is right.",
        spare=("choices",),
        quotes=("V",),
    ),
    _LOOKAHEAD,
    replace(_LOOKAHEAD, roles=[*_LOOKAHEAD.roles, roles.STATE], gives=[VECTOR], each="for s in P"),
    replace(
        _LOOKAHEAD,
        roles=[*_LOOKAHEAD.roles, roles.STATE, roles.ACTION],
        gives=[roles.NUMBER],
        each="for s in P for a in P[s]",
        ending="return np.reshape({value}, (len(P), -1))",
    ),
]

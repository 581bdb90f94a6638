"""Value iteration, and policy iteration with its parts."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

from rlgrade.authoring.drafting.recognition import roles
from rlgrade.authoring.drafting.recognition.catalogue.conventions import TERMINAL
from rlgrade.authoring.drafting.recognition.catalogue.planning_roles import (
    ANY_TABLE,
    FIRST_POLICY,
    GIVEN_POLICY,
    GIVEN_VALUES,
    ROW,
    STOPPING,
    WORLD,
    shape_of,
)
from rlgrade.authoring.drafting.recognition.entries import (
    Cast,
    Convention,
    Entry,
    Fit,
    Option,
)
from rlgrade.authoring.drafting.recognition.roles import (
    GAMMA,
    POLICY,
)
from rlgrade.authoring.drafting.recognition.scene import (
    Mdp,
)
from rlgrade.authoring.drafting.recognition.sizes import following
from rlgrade.checks import Student
from rlgrade.checks.tabular.policy_iteration import TAKEN_FOR_STABLE
from rlgrade.checks.tabular.sizes import FEWEST_STATES
from rlgrade.runtime.recipes.model import plain

LARGEST = 600  # pairs in a table that is still quick to plan on
BACKUP = "a backup of the best action's value"
TIGHT = r"(1e|10\^[{(]?)-0?([6-9]|1\d)|0\.00000"  # a tolerance that the task itself states


def _sized(fit: Fit, _: Student) -> list[Fit]:
    """An answer may count on the course's sizes, so they are kept where they can be."""
    if not fit.scene.table:
        return []
    states, actions = shape = fit.scene.table.shape
    if "policy" in fit.cast and "argmax" in fit.cast["policy"].expression:
        fit = fit.having(policies="'deterministic'")
    if fit.entry.rule == "ValueIteration" or fit.entry is _LOOKAHEAD:
        is_by_state = shape_of(fit.read["values"].slot, fit.scene) == shape[:1]
        fit = fit.having(values="'V'" if is_by_state else "'Q'")
        if is_by_state and fit.entry is _LOOKAHEAD:
            fit = replace(fit, entry=replace(fit.entry, title=BACKUP))
    fit = _in_its_world(fit, fit.scene.mdp) if fit.scene.mdp else _without_landmarks(fit)
    if fit.scene.mdp and not (states >= FEWEST_STATES and 2 <= actions <= LARGEST / states):
        return []
    if "sweeps" in fit.cast and min((sweeps := fit.cast["sweeps"].slot).values) < 100:
        fit = fit.adding(gaps=(f"It is not judged with a small `{sweeps.name}`.",))
    if not FEWEST_STATES <= states <= LARGEST / actions:
        shape = 2 * FEWEST_STATES, actions
        fit = following(fit, {"states": states}, {"states": "len(P)"})
    fit = fit.having(shape=shape)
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


def _in_its_world(fit: Fit, mdp: Mdp) -> Fit:
    starts = (slot for slot in fit.free if re.search("start|initial_state", slot.name, re.I))
    forms = {slot.path: "layout.state(0)" for slot in starts if isinstance(slot.value, Hashable)}
    forms |= mdp.members
    names = dict.fromkeys(f"`{path[-1]}`" for path in mdp.members if not path[-1].startswith("_"))
    has_ends = mdp.model.all != mdp.model.states or "layout.is_end" in mdp.members.values()
    gap = "What it gives where an episode has ended is not judged."
    return fit.adding(
        cast={str(s.path): Cast(s, forms[s.path]) for s in fit.free if s.path in forms},
        says=(f"It is also tried in other worlds, which it meets through {', '.join(names)}.",),
        gaps=(gap,) * (has_ends and fit.entry.each == "for s in P"),
    )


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


def _backups(fit: Fit, student: Student) -> list[Fit]:
    return _sized(fit.having(values="'V'"), student)


_VALUE_ITERATION = Entry(
    "ValueIteration",
    "value iteration",
    r"value_?iter|^vi$",
    "P, gamma",
    [*WORLD, GAMMA.optional, *STOPPING],
    [ANY_TABLE],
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
    [*WORLD, GIVEN_VALUES, GAMMA.optional],
    [ANY_TABLE],
    "return {values}",
    variants=_sized,
    conventions=lambda fit: [_terminal(fit)],
    quotes=("V",),
)
_IN_A_STATE = replace(_LOOKAHEAD, roles=[*_LOOKAHEAD.roles, roles.STATE], each="for s in P")
ENTRIES = [
    Entry(
        "PolicyEvaluation",
        "policy evaluation",
        "eval",
        "P, policy, gamma",
        [*WORLD, GIVEN_POLICY, GAMMA.optional, *STOPPING],
        [ANY_TABLE],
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
        [*WORLD, GAMMA.optional, *STOPPING, FIRST_POLICY],
        [POLICY, ANY_TABLE],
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
        [*WORLD, GAMMA.optional, *STOPPING, FIRST_POLICY],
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
        [*WORLD, GIVEN_VALUES, GAMMA.optional, FIRST_POLICY],
        [POLICY],
        "return {policy}",
        variants=_sized,
        conventions=lambda fit: [_terminal(fit)],
        says="Any choice or split among equally good actions is right.",
        spare=("choices",),
        quotes=("V",),
    ),
    _LOOKAHEAD,
    replace(_IN_A_STATE, gives=[ROW]),
    replace(
        _IN_A_STATE,
        title=BACKUP,
        hint="backup|state_val|bellman",
        gives=[roles.NUMBER],
        ending="return {value}",
        variants=_backups,
    ),
    replace(
        _IN_A_STATE,
        rule="PolicyImprovement",
        title="a greedy action for state values",
        hint="greedy|best|optimal",
        gives=[roles.CHOSEN],
        ending="return np.eye(len(P[0]))[{action}]",
        says="Any choice among equally good actions is right.",
        spare=("choices",),
    ),
    replace(
        _LOOKAHEAD,
        roles=[*_LOOKAHEAD.roles, roles.STATE, roles.ACTION],
        gives=[roles.NUMBER],
        each="for s in P for a in P[s]",
        ending="return np.reshape({value}, (len(P), -1))",
    ),
]

"""A case with what its inputs mean, and its twins, which differ from it in one dial."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from msgspec.structs import replace

from rlgrade.authoring.drafting.comparison.dials import is_dial
from rlgrade.authoring.drafting.comparison.places import (
    Place,
    changed,
    is_table,
    like,
    numbers_in,
    rows_of,
    with_rows,
)
from rlgrade.authoring.drafting.comparison.roles import role_of
from rlgrade.authoring.drafting.comparison.shown import FLAGS, Shown
from rlgrade.authoring.drafting.comparison.tables import are_chances
from rlgrade.authoring.drafting.comparison.uses import POLICIES
from rlgrade.checks.solution.patterns import DIALS, SHORT_SIGHTED
from rlgrade.checks.solution.records import Dial, Trial
from rlgrade.runtime.inside.sampling.plans import Plan

SETTINGS = ("", "size", "chance", "lower", "upper")  # roles of numbers that may have been typed in


def trial_of(shown: Shown, plan: Plan, given: dict[str, Any], **facts: Any) -> Trial:
    dials, found = {}, shown.places(plan.case)
    for place in found:
        if is_dial(place):
            dials[place.label] = Dial(place.role, float(place.value))
        elif place.role in FLAGS:
            dials[place.label] = Dial(place.role, float(numbers_in(place.value).any()))
        elif place.role == "counts" and (numbers_in(place.value) == 0).any():
            dials[place.label] = Dial("untried", float(shown.study.is_optimistic))
        elif place.role == "next state" and place.value is None:
            dials[place.label] = Dial("terminal", 1)
    for name, value in given.items():
        dials[name] = Dial(shown.study.role(name), float(value))
    if plan.script and "truncated" in plan.script.ends:
        dials["the world"] = Dial("truncated", 1)
    for parameter in shown.seen.parameters:  # a next state that is left out is an ending
        if (
            role_of(parameter.name) == "next state"
            and parameter.name not in plan.case.call.arguments
        ):
            dials[parameter.name] = Dial("terminal", 1)
    tabled = (p for p in found if p.role == "values" and not p.is_network)
    values = [place.value for place in tabled if is_table(place.value)]
    blocks = (
        np.sort(np.nan_to_num(rows[:200], nan=-np.inf))
        for table in values
        for rows in rows_of(table)
    )
    has_ties = any((rows[:, -1:] == rows[:, -2:-1]).any() for rows in blocks)
    return Trial(plan, given, dials, has_ties=has_ties, **facts)


def twins(shown: Shown, trial: Trial, number: int) -> Iterator[Trial]:
    """Set each dial so that it has no effect, and to the notebook's one value of it."""
    found = shown.places(trial.plan.case)
    yield from _evened(shown, trial, number, found)
    for place in found:
        is_setting = is_dial(place) or (place.is_number and place.role in SETTINGS)
        if not is_setting or place.name in trial.given or place.path[0] == "then":
            continue
        usual = {float(value) for value in shown.usual(place) if not place.is_global}
        neutral = DIALS.get(place.role, ("", None))[1]
        others = {neutral, *(usual if len(usual) == 1 else ())}
        if place.role == "discount" and 0 < trial.accuracy < 1e-4:
            others.add(SHORT_SIGHTED)
        for value in others - {None, place.value}:
            assert value is not None
            case = changed(trial.plan.case, found, {place.path: like(place.value, value)})
            twin = trial_of(shown, replace(trial.plan, case=case), trial.given)
            twin.dials[place.label] = Dial(place.role, float(value))
            yield replace(twin, twin=(number, place.label))


def _evened(shown: Shown, trial: Trial, number: int, found: list[Place]) -> Iterator[Trial]:
    """Make two policies one, or the chances of a single policy equal."""
    policies = {place.role: place for place in found if place.role in POLICIES}
    chances = [place for place in found if place.is_passed and are_chances([place.value])]
    if len(policies) == len(POLICIES):
        target, behaviour = (policies[role] for role in POLICIES)
        name, role, change = (
            "the importance ratio",
            "ratio",
            {target.path: deepcopy(behaviour.value)},
        )
    elif len(chances) == 1 and not trial.runs:
        even = with_rows(chances[0].value, lambda rows: np.full(rows.shape, 1 / rows.shape[1]))
        name, role, change = "the ratio of any two chances", "chances", {chances[0].path: even}
    else:
        return
    case = changed(trial.plan.case, found, change)
    twin = trial_of(shown, replace(trial.plan, case=case), trial.given)
    twin.dials[name] = Dial(role, 1)
    yield from [replace(twin, twin=(number, name))] * shown.is_valid(case)

"""What a name means where it is not a usual one, from how the solution uses it."""

import ast
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from rlgrade.authoring.drafting.comparison.code import last_name
from rlgrade.authoring.drafting.comparison.places import (
    is_table,
    kind_of,
    numbers_in,
    places,
    unwrapped,
)
from rlgrade.authoring.drafting.comparison.roles import role_of
from rlgrade.authoring.drafting.comparison.shown import INDICES
from rlgrade.authoring.drafting.comparison.sizes import with_defaults
from rlgrade.authoring.drafting.comparison.study import Study
from rlgrade.authoring.drafting.comparison.tables import are_chances
from rlgrade.authoring.drafting.comparison.uses import POLICIES, STEP, uses
from rlgrade.authoring.drafting.witness import Witnessed
from rlgrade.runtime.recipes.cases import Case
from rlgrade.runtime.recipes.model import Recipe

# The roles that a name may have by its letters, and that a use overrules.
WEAK = {
    "planning": ("size", "counts", "steps"),
    "capacity": ("size", "counts"),
    "batch size": ("size", "counts"),
    "horizon": ("counts",),
    "steps": ("upper",),
    "size": ("counts",),
    "clip": ("bonus",),
    "next state": ("time",),
    "tolerance": ("exploration", "reward", "step size"),
}
RANGES = {"discount": (0.7, 1), "small step": (1e-6, 0.5), "tolerance": (1e-300, 0.1)}


def find_meanings(study: Study, seen: Witnessed) -> None:
    """A use counts only if every recorded value of the name fits it."""
    values: dict[str, list[Recipe]] = defaultdict(list)
    attributes = set()
    for case in seen.cases:
        call = with_defaults(case.call, seen.parameters)
        explicit = Case(case.name, call, case.globals, [*{c.method: c for c in case.then}.values()])
        for place in places(explicit, study.columns):
            values[place.name].append(place.value)
            attributes |= {place.name} if place.is_held else set()
    found = study.meanings = {} if study.says("^sqrt$") else {"c": "", "C": ""}
    whole = {name for name, held in values.items() if type(held[0]) is int}
    found |= {"r": ""} if "r" in whole and whole & {"c", "col"} else {}  # a row
    found |= {name: "network" for name, held in values.items() if kind_of(held[0]) == "network"}
    found |= {path[-1]: "steps" for path in seen.budgets if not role_of(path[-1])}
    nodes = [node for code in study.reached.values() for node in ast.walk(code.node)]
    for _ in range(2):  # one meaning may show another
        shown = (use for node in nodes for use in uses(node, study))
        elsewhere = (
            use for node in study.nodes for use in uses(node, study) if use[0] in attributes
        )
        for name, role in [*_passed(study, seen), *shown, *elsewhere]:
            is_open = not found.get(name) and role_of(name) in ("", *WEAK.get(role, ()))
            is_known = bool(values[name]) or role in (*STEP, *INDICES, "chance", "trace")
            if is_open and is_known and name != "_" and all(_fits(role, v) for v in values[name]):
                found[name] = "step size" if role == "small step" else role


def _fits(role: str, value: Recipe) -> bool:
    numbers = numbers_in(value)
    if role in ("terminal", "truncated"):
        return bool(numbers.size and np.isin(numbers, (0, 1)).all())
    if role in ("size", "planning", "steps", "capacity", "batch size", "horizon", "window"):
        return bool(
            numbers.size and (numbers >= (role != "planning")).all() and not (numbers % 1).any()
        )
    if role in INDICES:
        return value is None or isinstance(value, int | np.integer | str | tuple)
    if role == "values":
        return is_table(value) and not are_chances([value])
    if role in ("reward", "trace"):
        return bool(numbers.size)
    if role in POLICIES:
        return bool(numbers.size and numbers.min() >= 0 and numbers.max() <= 1)
    low, high = RANGES.get(role, (0, 1))
    return isinstance(unwrapped(value), int | float) and bool(low <= numbers[0] <= high)


def _passed(study: Study, seen: Witnessed) -> Iterator[tuple[str, str]]:
    """The notebook may pass a variable whose name says more than the parameter's."""
    names = [parameter.name for parameter in seen.parameters if parameter.name != "self"]
    for call in (node for node in study.nodes if isinstance(node, ast.Call)):
        if last_name(call.func) == study.name.rpartition(".")[2]:
            for name, argument in zip(names, call.args, strict=False):
                role = role_of(last_name(argument))
                if role in ("terminal", "truncated", "discount", "step size", "trace decay"):
                    yield name, role

"""Vary what an object was made with, and let its own constructor work out what follows."""

import ast
from contextlib import suppress
from typing import Any

from rlgrade.authoring.drafting.comparison.places import NUMBER
from rlgrade.authoring.drafting.comparison.roles import role_of
from rlgrade.authoring.drafting.comparison.study import Study
from rlgrade.checks.solution.trials import perform
from rlgrade.checks.student import Student
from rlgrade.runtime.recipes.cases import Call, Case
from rlgrade.runtime.recipes.model import Made, Recipe
from rlgrade.runtime.recipes.packing import pack

FACTORS = (1.3, 0.7, 1.6, 0.85, 1.45)


def other_attributes(student: Student, study: Study, case: Case) -> list[dict[str, Recipe]]:
    """Return sets of attributes for a method's object: from other constants, and other sizes."""
    subject = case.call.arguments.get("self")
    if not isinstance(subject, Made) or not (call := subject.facts.get("call")):
        return []
    arguments = _defaults(study, subject.name) | call.arguments
    numbers = {k: v for k, v in arguments.items() if isinstance(v, NUMBER) and type(v) is not bool}
    constants = [name for name in numbers if role_of(name) in ("", "chance", "reward", "upper")]
    sizes = [name for name in numbers if role_of(name) == "size"]
    changes: list[dict[str, Any]] = [
        {n: round(numbers[n] * FACTORS[i % len(FACTORS)], 6) for i, n in enumerate(constants)},
        {name: numbers[name] + 1 + i for i, name in enumerate(sizes)},
    ]
    if not (changes := [change for change in changes if change]):
        return []
    calls = [Call(call.arguments | change, call.positional) for change in [{}, *changes]]
    cases = [Case(subject.name, made, case.globals, context=case.context, seed=1) for made in calls]
    usual, *others = (getattr(o.result, "parts", {}) for o in perform(student, cases, seconds=0.5))
    found = []
    for other in others:
        moved = {k: v for k, v in other.items() if k in usual and pack(v) != pack(usual[k])}
        if moved and all(isinstance(value, NUMBER) for value in moved.values()):
            # An attribute that has changed since then is the object's state, and stays.
            found.append(
                {k: v for k, v in moved.items() if pack(subject.parts.get(k)) == pack(usual[k])}
            )
    return found


def _defaults(study: Study, owner: str) -> dict[str, Any]:
    found = {}
    if (code := study.functions.get(f"{owner}.__init__")) and isinstance(
        code.node, ast.FunctionDef
    ):
        args = code.node.args
        for arg, default in zip(args.args[::-1], args.defaults[::-1], strict=False):
            with suppress(ValueError):
                found[arg.arg] = ast.literal_eval(default)
    return found

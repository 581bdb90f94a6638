"""Episodes unlike the notebook's: with a reward at every step, or a state that comes back."""

import numpy as np

from rlgrade.authoring.drafting.comparison.tables import other_rewards
from rlgrade.runtime.recipes.cases import Case
from rlgrade.runtime.recipes.model import Path, Recipe
from rlgrade.runtime.recipes.packing import pack

FEW = 3  # episodes


def other_episodes(case: Case, rng: np.random.Generator, *, revisit: bool) -> dict[Path, Recipe]:
    def other(steps: list[Recipe]) -> list[Recipe]:
        steps = [other_rewards(step, rng, "signed") for step in steps]
        return _revisiting(steps) if revisit and len(steps) > 1 else steps

    changes: dict[Path, Recipe] = {}
    arguments = case.call.arguments
    for name, value in arguments.items():
        if _is_episode(value):
            changes["call", "arguments", name] = other(value)
        elif type(value) is list and value and all(map(_is_episode, value)):
            is_alone = sum(type(each) is list for each in arguments.values()) == 1
            kept = sorted(value, key=len)[-FEW:] if is_alone else value
            changes["call", "arguments", name] = list(map(other, kept))
    return changes


def _is_episode(value: Recipe) -> bool:
    """Each step has one number that is not whole: its reward, unless they are chances."""
    if type(value) is not list or not value or {*map(type, value)} != {tuple}:
        return False
    reals = [[(i, p) for i, p in enumerate(step) if isinstance(p, float)] for step in value]
    if not all(len(step) > 2 for step in value) or {*map(len, reals)} != {1}:
        return False
    columns, numbers = zip(*(real[0] for real in reals), strict=True)
    are_chances = len(numbers) > 1 and min(numbers) > 0 and np.isclose(sum(numbers), 1)
    return len(set(columns)) == 1 and columns[0] > 0 and not are_chances


def _revisiting(steps: list[Recipe]) -> list[Recipe]:
    """The first step starts where the second does, with its action, and so leads back there."""
    first, second = steps[:2]
    is_action = not isinstance(first[1], float) and pack(first[1]) != pack(second[0])
    return [(*second[: 1 + is_action], *first[1 + is_action :]), *steps[1:]]

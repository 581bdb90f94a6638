"""Episodes unlike the notebook's: with a reward at every step, or a state that comes back."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rlgrade.authoring.drafting.comparison.tables import other_rewards
from rlgrade.runtime.recipes.cases import Case
from rlgrade.runtime.recipes.model import Path, Recipe
from rlgrade.runtime.recipes.packing import pack

FEW = 3  # episodes


def other_episodes(
    case: Case, rng: np.random.Generator, role: Callable[[str], str], *, revisit: bool
) -> dict[Path, Recipe]:
    def other(steps: list[Recipe]) -> list[Recipe]:
        steps = _revisiting(steps) if revisit and len(steps) > 1 else steps
        return [other_rewards(step, rng, "signed") for step in steps]

    arguments = case.call.arguments
    changes = _in_columns(arguments, role) if revisit else {}
    for name, value in arguments.items():
        if _is_episode(value):
            changes[name] = other(value)
        elif type(value) is list and value and all(map(_is_episode, value)):
            is_alone = sum(type(each) is list for each in arguments.values()) == 1
            changes[name] = list(map(other, sorted(value, key=len)[-FEW:] if is_alone else value))
    return {("call", "arguments", name): value for name, value in changes.items()}


def last_states(case: Case, role: Callable[[str], str]) -> Iterator[Recipe]:
    """Yield where its episodes may end: in the last of their states, or one that no step leaves."""
    for name, value in case.call.arguments.items():
        if type(value) is list and value and role(name).endswith("state"):
            yield value[-1]
        for steps in filter(_is_episode, [value, *value] if type(value) is list else []):
            left = {pack(step[0]) for step in steps}
            reached = (part for part in steps[-1][2:] if type(part) is type(steps[0][0]))
            yield from (state for state in reached if pack(state) not in left)


def _is_episode(value: Recipe) -> bool:
    """Each step has one number that is not whole: its reward, unless they are chances."""
    if type(value) is not list or not value or {*map(type, value)} != {tuple}:
        return False
    reals = [[(i, p) for i, p in enumerate(step) if isinstance(p, float)] for step in value]
    if not all(len(step) > 1 for step in value) or {*map(len, reals)} != {1}:
        return False
    columns, numbers = zip(*(real[0] for real in reals), strict=True)
    are_chances = len(numbers) > 1 and min(numbers) > 0 and np.isclose(sum(numbers), 1)
    return len(set(columns)) == 1 and columns[0] > 0 and not are_chances


def _revisiting(steps: list[Recipe]) -> list[Recipe]:
    columns = [list(column) for column in zip(*steps, strict=True)]
    is_action = not isinstance(steps[0][1], float) and pack(steps[0][1]) != pack(steps[1][0])
    roles = ["state", "action" * is_action, *[""] * (len(columns) - 2)]
    return list(zip(*map(_circling, columns, roles), strict=True))


def _in_columns(arguments: dict[str, Recipe], role: Callable[[str], str]) -> dict[str, Recipe]:
    """An episode may also come as a list of states, one of actions, and so on."""
    lists = {name: value for name, value in arguments.items() if type(value) is list}
    lengths = [len(value) for name, value in lists.items() if role(name) == "reward"]
    if not lengths or lengths[0] < 2 or "state" not in map(role, lists):
        return {}
    alike = (name for name, value in lists.items() if len(value) - lengths[0] in (0, 1))
    return {name: _circling(lists[name], role(name)) for name in alike if role(name) != "values"}


def _circling(column: list[Any], role: str) -> list[Any]:
    """Twice the episode leads back to its second state: by that one's action, then by another."""
    first, second = column[:2]
    if role == "action":
        others = (
            [*column, type(second)(not second)] if isinstance(second, int | np.integer) else column
        )
        return [second, next((a for a in others if pack(a) != pack(second)), second), *column[1:]]
    return [*[second if role == "state" else first] * 2, *column[1:]]

"""The one small task that all made-up values belong to. It follows the notebook's own objects."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from rlgrade.runtime.inside.watching.memory import Memory
from rlgrade.runtime.recipes.describing import ATOMS, is_world, weights_of

Maker = Callable[[], Any]
WORLD = re.compile(r"(?i)env(ironment)?$|mdp$|world$")
COUNT = r"(n|num|nb|number_of|max|total)_?"
STATES = rf"{COUNT}(states?|s|obs\w*|inputs?|features?)|(state|s|obs\w*|input)_(size|dim)"
ACTIONS = rf"{COUNT}(actions?|a|arms?|outputs?)|(action|act|a|output)_(size|dim)|k"
WALK = 30  # steps in a world, for states that can occur


@dataclass
class Task:
    states: int = 5  # a state is an index below this, or as many numbers
    actions: int = 3
    has_vectors: bool = False  # for states
    code: str = ""  # all of the notebook's
    world: Any = None
    visited: list[Any] = field(default_factory=list)  # states of that world
    taken: list[Any] = field(default_factory=list)  # and actions


task = Task()


def start_task(memory: Memory) -> None:
    trees = (tree for trees in memory.trees.values() for tree in trees)
    vars(task).update(vars(Task(code="\n".join(map(ast.unparse, trees)))))
    worlds = [value for value in vars(memory.nb).values() if is_world(value)]
    if worlds := [world for world in worlds if hasattr(world, "action_space")] or worlds:
        suit(worlds[-1])


def suit(value: Any, name: str = "") -> None:
    """Take the sizes from a world, an agent, a network, or a count of this name."""
    if isinstance(value, Integral) and 1 < int(value) <= 1000:
        task.states = int(value) if re.fullmatch(STATES, name, re.I) else task.states
        task.actions = int(value) if re.fullmatch(ACTIONS, name, re.I) else task.actions
    if type(value) in ATOMS or isinstance(value, type) or not hasattr(value, "__dict__"):
        return
    if is_world(value) and value is not task.world:
        task.world, task.visited, task.taken = value, [], []
        with suppress(Exception):  # a course's own world may be of any kind
            _walk(deepcopy(value))
    for attribute, part in vars(value).items():
        if isinstance(part, Integral):
            suit(part, attribute)
    if layers := [weight.shape for weight in weights_of(value).values() if weight.ndim == 2]:
        widths = [outputs for outputs, _ in layers if outputs > 1]
        task.states, task.actions = layers[0][1], min([task.actions, *widths])
        task.has_vectors = True


def _walk(world: Any) -> None:
    task.states, task.actions = map(_size, (world.observation_space, world.action_space))
    world.reset()
    world.action_space.seed(0)
    for _ in range(WALK):
        task.taken.append(world.action_space.sample())
        state, _, *flags, _ = world.step(task.taken[-1])
        if any(flags):
            world.reset()
        else:
            task.visited.append(state)


def _size(space: Any) -> int:
    return int(getattr(space, "n", 0) or np.prod(space.shape or 3))

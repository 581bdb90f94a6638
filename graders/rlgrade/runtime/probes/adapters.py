"""Help for adapters: a loop for agents that have none, and a probe in the form of arrays."""

import sys
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np


def play(
    env: Any,
    episodes: int,
    act: Callable[[int], int],
    update: Callable[..., Any],
    *,
    next_action: bool = False,
) -> None:
    """After each step, call `update(state, action, reward, next_state, terminated, truncated)`.

    With `next_action`, the action that follows is chosen first, and passed as a seventh argument.
    """
    for _ in range(episodes):
        state, done, ahead = env.reset()[0], False, list[int]()
        while not done:
            action = ahead[0] if ahead else act(state)
            next_state, reward, terminated, truncated, _ = env.step(action)
            ahead = [act(next_state)] if next_action else []
            update(state, action, reward, next_state, terminated, truncated, *ahead)
            state, done = next_state, terminated or truncated


def play_glued(
    env: Any,
    episodes: int,
    start: Callable[[int], int],
    step: Callable[[float, int], int],
    end: Callable[[float], Any],
) -> None:
    """Drive an agent as RL-Glue does: `start(state)`, `step(reward, state)` and `end(reward)`."""
    for _ in range(episodes):
        action, done = start(env.reset()[0]), False
        while not done:
            state, reward, terminated, truncated, _ = env.step(action)
            action, done = (
                end(reward) if terminated else step(reward, state),
                terminated or truncated,
            )


def as_arrays(step: Any, reward_axes: int = 2) -> tuple[Any, Any]:
    """Return `P[s, a, s_next]` and `R[s, a]` or `R[s, a, s_next]`, for a learner that samples them.

    Reading either takes the step, and both then show its outcome as certain. So they hold nothing
    to plan on. A read starts a new step if its pair is new, or if the code has come round to it.

    Use it with `terminal="zero"`. Code that reads whole arrays cannot be judged.
    """
    world, pair, reads = step.__self__.world, (), set[object]()
    rows: list[Any] = []

    class Array:
        def __init__(self, side: int, shape: tuple[int, ...], index: tuple[Any, ...] = ()) -> None:
            self.side, self.shape, self.index = side, shape, index

        def __len__(self) -> int:
            return self.shape[0]

        def __getitem__(self, key: Any) -> Any:
            nonlocal pair
            index, caller = (*self.index, *np.index_exp[key]), sys._getframe(1)
            if len(index) < 2:
                return Array(self.side, self.shape[1:], index)
            place = next(islice(caller.f_code.co_positions(), caller.f_lasti // 2, None))
            read = caller.f_code, place, *map(str, index)
            if index[:2] != pair or read in reads:
                pair, (next_state, reward, _) = index[:2], step(None, *index[:2])
                rows[:] = np.eye(world.states)[next_state], np.full(shapes[1][2:], reward)
                reads.clear()
            reads.add(read)
            return rows[self.side][index[2:]]

    shape = world.states, world.actions, world.states
    shapes = shape, shape[:reward_axes]
    return Array(0, shapes[0]), Array(1, shapes[1])

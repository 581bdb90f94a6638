"""Gymnasium's own tabular worlds, as a kernel needs them: without a screen, and counted."""

from collections.abc import Callable
from typing import Any

import numpy as np

_steps = 0


def steps_taken() -> int:
    return _steps


def install() -> None:
    from gymnasium.envs.toy_text import BlackjackEnv, CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

    world: Any
    for world in (BlackjackEnv, CliffWalkingEnv, FrozenLakeEnv, TaxiEnv):
        world.step = _counted(world.step)
        world._render_gui = _blank_frame


def _counted(step: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def counted_step(self: Any, a: Any) -> Any:
        global _steps
        _steps += 1
        return step(self, a)

    return counted_step


def _blank_frame(self: Any, mode: str) -> Any:
    return None if mode == "human" else np.zeros((16, 16, 3), np.uint8)

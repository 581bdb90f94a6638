"""Worlds with the spaces of those whose simulator is not installed, and with made-up physics.

One is offered only while a solution is recorded, so that its training shows calls of the right
shapes. A recorded case may then hold it, and all answers meet the same one.
"""

from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from rlgrade.runtime.inside.old_gym import core

ENTRY_POINT = f"{__name__}:Sketch"
# By simulator: the sizes of an observation and of an action. MuJoCo's are those of version 4.
SIZES = {
    "Box2D": {"LunarLander": (8, 2), "LunarLanderContinuous": (8, 2), "BipedalWalker": (24, 4)},
    "mujoco": {
        "Ant": (27, 8),
        "HalfCheetah": (17, 6),
        "Hopper": (11, 3),
        "InvertedPendulum": (4, 1),
        "Swimmer": (8, 2),
        "Walker2d": (17, 6),
    },
}
used: set[str] = set()


def offer() -> None:
    for simulator, worlds in SIZES.items():
        for id, spec in gymnasium.registry.items() if not find_spec(simulator) else ():
            if spec.name in worlds and id != "Ant-v5":
                kwargs = spec.kwargs | {"name": spec.name, "sizes": worlds[spec.name]}
                gymnasium.registry[id] = replace(spec, entry_point=ENTRY_POINT, kwargs=kwargs)


class Sketch(core.Env):
    """A point drifts, is pushed by the actions, and earns most near the origin."""

    def __init__(
        self,
        name: str,
        sizes: tuple[int, int],
        *,
        continuous: bool = False,
        is_old: bool = False,
        **_: object,
    ) -> None:
        used.add(name)
        is_discrete = name == "LunarLander" and not continuous
        self.observation_space = Box(-10, 10, sizes[:1])
        self.action_space = Discrete(4) if is_discrete else Box(-1, 1, sizes[1:])
        self.is_old, self.state = is_old, np.zeros(sizes[0], np.float32)

    def reset(self, *, seed: int | None = None, **options: Any) -> Any:
        gymnasium.Env.reset(self, seed=seed)
        self.state = self.np_random.uniform(-0.5, 0.5, self.state.shape).astype(np.float32)
        return self.state if self.is_old and core.release < 26 else (self.state, {})

    def step(self, action: Any) -> Any:
        push = np.resize(np.sin(2 * np.asarray(action, float) - 3), self.state.shape)
        drift = self.np_random.normal(0.02, 0.1, self.state.shape)
        self.state = (self.state + 0.05 * push + drift).clip(-10, 10).astype(np.float32)
        distance = float(np.abs(self.state).mean())
        outcome: Any = self.state, 0.5 - distance, distance > 1, False, {}
        return core.as_released(outcome) if self.is_old else outcome

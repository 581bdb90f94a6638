"""A short run of DQN in which all is planned but the agent's actions and samples.

No state is met twice, and observations are one-hot. So a network is a table, and the gradient of an
update has one entry for each step that was sampled, which holds that step's TD error.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import count, cycle, islice
from typing import Any, NamedTuple

import numpy as np

ACTIONS = 3
PLAIN_VALUES = (-2.0, -1.0, -3.0)
ENDINGS = {"t": (True, False), "c": (False, True), "b": (True, True)}  # terminated, cut, or both


class Step(NamedTuple):
    state: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool
    time: int  # within its episode


@dataclass(frozen=True)
class Itinerary:
    seed: int
    num_steps: int
    episodes: str  # lengths and endings, such as "3t 5c", which then repeat
    batch_size: int = 1
    sync_every: int = 4
    gamma: float = 0.75
    epsilon: float = 1.0
    scale: float = 0.005  # of the TD errors, which a Huber loss then treats as a square does
    moving: bool = False  # each update plants new values
    gain: float = 1.0  # by which the gradients are magnified
    level: float = 0.0  # around which the values lie, in units of `scale`
    plain: bool = False  # three states, which all have the same values
    gym: bool = False  # `step` gives four values
    asked: int = 0  # a larger `num_steps` to pass, though the run is stopped after the real one

    def __repr__(self) -> str:
        chosen = (f.name for f in fields(self) if getattr(self, f.name) != f.default)
        return f"Itinerary({', '.join(f'{name}={getattr(self, name)!r}' for name in chosen)})"

    @cached_property
    def steps(self) -> list[Step]:
        """There is one more than is asked for, since a last reset needs somewhere to start."""
        return list(islice(self._walk(), self.num_steps + 1))

    @cached_property
    def states(self) -> int:
        """The last one is never met."""
        return 4 if self.plain else self.steps[-1].next_state + 2

    def weights(self, version: int) -> tuple[Any, Any]:
        """Return a table and a bias, whose sum is the values after so many updates."""
        if self.plain:
            return np.tile(PLAIN_VALUES, (self.states, 1)), np.zeros(ACTIONS)
        rng = np.random.default_rng([self.seed, version * self.moving])
        order = rng.permuted(np.tile([-0.05, 0.0, 0.05], (self.states, 1)), axis=1)
        table = order + rng.uniform(-0.15, 0.15, (self.states, 1)) + self.level
        return self.scale * table, np.full(ACTIONS, self.scale * rng.uniform(-0.1, 0.1))

    def _walk(self) -> Iterator[Step]:
        """Rewards are larger than any difference of values, so that no TD error is near 0."""
        rng, states = np.random.default_rng(self.seed), cycle(range(3)) if self.plain else count()
        for episode in cycle(self.episodes.split()):
            state, length = next(states), int(episode[:-1])
            for time, draw in enumerate(rng.uniform(-0.4, 0.4, length).tolist()):
                terminated, truncated = ENDINGS[episode[-1]] if time == length - 1 else (False,) * 2
                reward = draw + (0.9 if draw > 0 else -0.9)
                reward += self.level * (1 if terminated else 1 - self.gamma)
                after = next(states)
                yield Step(state, self.scale * reward, after, terminated, truncated, time)
                state = after

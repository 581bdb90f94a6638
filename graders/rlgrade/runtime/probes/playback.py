"""An environment that plays given episodes, for a prediction method that gathers its own."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from operator import index
from typing import Any

import numpy as np


class Playback:
    """Its states, rewards and flags are those of `episodes`, whichever actions are taken.

    `shape` is the table's. `label(state)` is what the course's code takes a state to be.

    With `api="gym"`, `reset` gives a state and `step` four values. It is no `gymnasium.Env`, so it
    cannot be wrapped. Whether the actions follow the policy is not judged, and the self-check
    cannot judge code that draws its own.

    Example:

        def first_visit(nb, episodes, shape, gamma):
            env = Playback(episodes, shape, api="gym")
            return env.report(nb.mc_prediction(env.policy, env, len(episodes), gamma))

        test_mc = MonteCarlo(first_visit, values="V", longest=100).checks("mc_prediction")
    """

    def __init__(
        self,
        episodes: Sequence[Sequence[Any]],
        shape: tuple[int, ...],
        *,
        api: str = "gymnasium",
        label: Callable[[int], Hashable] = int,
    ) -> None:
        from gymnasium.spaces import Discrete  # slow to load, and few checks need it

        if api not in ("gymnasium", "gym"):
            raise ValueError(f"`api` must be 'gymnasium' or 'gym', not {api!r}")
        self._episodes, self._shape, self._gym, self._label = episodes, shape, api == "gym", label
        most = max(step[1] for episode in episodes for step in episode)
        self.nS, self.nA = shape[0], shape[1] if shape[1:] else max(most + 1, 2)
        self.observation_space, self.action_space = Discrete(self.nS), Discrete(self.nA)
        self.unwrapped, self._episode = self, 0
        self._taken: list[list[int]] = [[] for _ in episodes]

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if self._episode < len(self._episodes) and self._taken[self._episode]:
            self._episode += 1
        state = self._label(self._episodes[self._episode % len(self._episodes)][0][0])
        return state if self._gym else (state, {})

    def step(self, action: int) -> Any:
        if not (ahead := self._ahead()):
            raise RuntimeError(
                "env.step was called after the end of an episode, or of the last one"
            )
        if not 0 <= index(action) < self.nA:
            raise IndexError(f"action {action} does not exist: this world has {self.nA}")
        self._taken[self._episode].append(index(action))
        _, _, reward, state, terminated = ahead[0]
        is_cut = len(ahead) == 1 and not terminated
        if self._gym:
            return self._label(state), reward, len(ahead) == 1, {"TimeLimit.truncated": is_cut}
        return self._label(state), reward, terminated, is_cut, {}

    def policy(self, *_: Any) -> int:
        """Return the action that the episodes take next."""
        ahead = self._ahead()
        return int(ahead[0][1]) if ahead else 0

    def episode(self) -> list[tuple[Any, int, float]]:
        """Play the next episode, and return its steps as (state, action, reward)."""
        self.reset()
        steps = [
            (self._label(state), action, reward) for state, action, reward, *_ in self._ahead()
        ]
        for _, action, _ in steps:
            self.step(action)
        return steps

    def table(self, values: Any) -> Any:
        """Read a dictionary of values, of rows or of pairs. What it lacks is 0."""
        if not isinstance(values, Mapping):
            return values
        table = np.zeros(self._shape)
        for entry in np.ndindex(self._shape):
            state, action = self._label(entry[0]), entry[1:]
            found = values.get((state, *action), values.get(state, 0))
            if action and isinstance(found, Mapping):
                found = found.get(action[0], 0)
            table[entry] = found[action[0]] if action and np.ndim(found) else found
        return table

    def report(self, values: Any) -> dict[str, Any]:
        """Return the table with the actions that were taken, by which it is then judged."""
        return {"table": self.table(values), "actions": self._taken}

    def _ahead(self) -> Sequence[Any]:
        if self._episode == len(self._episodes):
            return []
        return self._episodes[self._episode][len(self._taken[self._episode]) :]

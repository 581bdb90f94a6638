"""`gym`'s base classes, and the way in which each of its releases answers."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.utils import categorical_sample
from gymnasium.spaces import Discrete

TRUNCATED = "TimeLimit.truncated"
release = 21  # of 0.x. With 25, `step` gives five values; with 26, `reset` also gives two.


def as_released(outcome: Any) -> Any:
    """Turn Gymnasium's five values into what `step` gives in this release."""
    if release >= 25:
        return outcome
    observation, reward, terminated, truncated, info = outcome
    if truncated:
        info = {**info, TRUNCATED: not terminated}
    return observation, reward, bool(terminated or truncated), info


def as_five(outcome: Any) -> Any:
    if len(outcome) == 5:
        return outcome
    observation, reward, done, info = outcome
    is_cut = isinstance(info, dict) and bool(info.get(TRUNCATED))
    return observation, reward, done and not is_cut, is_cut, info or {}


class Generator(np.random.Generator):
    """Early releases gave a `RandomState`, and later ones a `Generator`. This is both."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.random.RandomState(self.bit_generator), name)

    def __reduce__(self) -> Any:
        return Generator, (self.bit_generator,)


def np_random(seed: int | None = None) -> tuple[Generator, int]:
    generator, used = gymnasium.utils.seeding.np_random(None if seed is None else int(seed))
    return Generator(generator.bit_generator), used


class Env(gymnasium.Env[Any, Any]):
    """The earliest releases had subclasses write `_step`, `_reset`, `_seed` and `_render`."""

    reward_range = (-np.inf, np.inf)

    def seed(self, seed: int | None = None) -> Any:
        if hasattr(self, "_seed") and callable(self._seed):
            return self._seed(seed)
        self.np_random, used = np_random(seed)
        return [used]

    def reset(self, *, seed: int | None = None, **options: Any) -> Any:
        if release < 25 and hasattr(self, "_reset"):
            return self._reset()
        return super().reset(seed=seed)

    def step(self, action: Any) -> Any:
        return getattr(self, "_step", super().step)(action)

    def render(self, *args: Any, **kwargs: Any) -> Any:
        return self._render(*args, **kwargs) if hasattr(self, "_render") else None


class DiscreteEnv(Env):
    """A world given by its table `P`, and by `isd`, the chance of starting in each state."""

    def __init__(self, nS: int, nA: int, P: Any, isd: Any) -> None:
        self.nS, self.nA, self.P, self.isd = nS, nA, P, isd
        self.observation_space, self.action_space = Discrete(nS), Discrete(nA)
        self.seed()
        DiscreteEnv.reset(self)

    def reset(self, *, seed: int | None = None, **options: Any) -> Any:
        if seed is not None:
            self.seed(seed)
        self.s, self.lastaction = int(categorical_sample(self.isd, self.np_random)), None
        return self.s

    def step(self, action: Any) -> Any:
        outcomes = self.P[self.s][action]
        chosen = categorical_sample(np.array([outcome[0] for outcome in outcomes]), self.np_random)
        probability, self.s, reward, done = outcomes[chosen]
        self.lastaction = action
        return int(self.s), reward, done, {"prob": probability}


class Wrapper(gymnasium.Wrapper[Any, Any, Any, Any], Env):
    """Unlike Gymnasium's, it shows the attributes of what it wraps, and takes any arguments."""

    def __init__(self, env: Any, new_step_api: bool = False) -> None:
        super().__init__(env)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec

    def seed(self, seed: int | None = None) -> Any:
        return self.__getattr__("seed")(seed)

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        return self.env.reset(*args, **kwargs)

    def render(self, *args: Any, **kwargs: Any) -> Any:
        return self.env.render(*args, **kwargs)


class ObservationWrapper(Wrapper):
    def reset(self, *args: Any, **kwargs: Any) -> Any:
        start = self.env.reset(*args, **kwargs)
        if release >= 26 or kwargs.get("return_info"):
            return self.observation(start[0]), start[1]
        return self.observation(start)

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self.observation(observation), *rest

    def observation(self, observation: Any) -> Any:
        return self._observation(observation)


class RewardWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        observation, reward, *rest = self.env.step(action)
        return observation, self.reward(reward), *rest


class ActionWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        return self.env.step(self.action(action))


class TimeLimit(Wrapper):
    def __init__(self, env: Any, max_episode_steps: int | None = None, **_: object) -> None:
        super().__init__(env)
        self._max_episode_steps = max_episode_steps or env.spec.max_episode_steps
        self._elapsed_steps = 0

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        self._elapsed_steps = 0
        return self.env.reset(*args, **kwargs)

    def step(self, action: Any) -> Any:
        outcome: Any = self.env.step(action)
        self._elapsed_steps += 1
        if self._elapsed_steps < self._max_episode_steps:
            return outcome
        if len(outcome) == 5:
            return *outcome[:3], True, outcome[4]
        return *outcome[:2], True, {**(outcome[3] or {}), TRUNCATED: not outcome[2]}


class AutoResetWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        observation, reward, *flags, info = self.env.step(action)
        if any(flags):
            info = {**info, "final_observation": observation}
            observation = self.env.reset()[0] if release >= 26 else self.env.reset()
        return observation, reward, *flags, info


class Transparent(Wrapper):
    """In place of one that makes videos, or that picks the API which the notebook then uses."""

    def __init__(self, env: Any, *args: object, **kwargs: object) -> None:
        super().__init__(env)

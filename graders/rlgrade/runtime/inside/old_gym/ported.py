"""Gymnasium's own worlds, wrappers and vectors, answering as `gym`'s did."""

from functools import cache, partial
from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode

from rlgrade.runtime.inside.old_gym import core
from rlgrade.runtime.inside.unattended import blank_frame


class _World:
    """Methods for a subclass of one of Gymnasium's classes, which is its `_modern`."""

    _modern: Any

    def reset(
        self, *, seed: int | None = None, return_info: bool = False, options: Any = None, **_: Any
    ) -> Any:
        start = self._modern.reset(self, seed=seed, options=options)
        return start if core.release >= 26 or return_info else start[0]

    def step(self, action: Any) -> Any:
        return core.as_released(self._modern.step(self, action))

    def render(self, mode: str | None = None, **_: Any) -> Any:
        mode = mode or self.render_mode
        if mode == "ansi" and hasattr(self, "_render_text"):
            return self._render_text()
        return blank_frame() if mode == "rgb_array" else None

    def __getattr__(self, name: str) -> Any:
        if name == "isd":
            return self.initial_state_distrib
        if name in ("nS", "nA") and "P" in vars(self):
            return len(self.P if name == "nS" else self.P[0])
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


class _Modern(core.Wrapper):
    """Shows Gymnasium's code a `gym` environment as one of its own."""

    def reset(self, *, seed: int | None = None, **options: Any) -> Any:
        if core.release >= 26:
            return self.env.reset(seed=seed, **options)
        if seed is not None:
            self.seed(seed)
        return self.env.reset(), {}

    def step(self, action: Any) -> Any:
        self.outcome = core.as_five(self.env.step(action))
        return self.outcome


def _wrap(self: Any, env: Any, *args: Any, **kwargs: Any) -> None:
    self._modern.__init__(self, _Modern(env), *args, **kwargs)


@cache
def ported(modern: Any) -> type:
    """Return the class as `gym` had it, under `gym`'s name for its module."""
    members = {name: vars(_World)[name] for name in ("reset", "step", "render", "__getattr__")}
    if issubclass(modern, gymnasium.Wrapper):
        members |= {name: vars(core.Wrapper)[name] for name in ("seed", "render", "__getattr__")}
        members |= {"__init__": _wrap}
    module = modern.__module__.replace("gymnasium", "gym", 1)
    return type(
        modern.__name__, (modern, core.Env), members | {"_modern": modern, "__module__": module}
    )


class SyncVectorEnv(gymnasium.vector.SyncVectorEnv):
    """`gym` resets an environment in the very step that ends its episode."""

    def __init__(self, env_fns: Any, *args: object, **kwargs: object) -> None:
        makers = [partial(lambda make: _Modern(make()), make) for make in env_fns]
        super().__init__(makers, autoreset_mode=AutoresetMode.SAME_STEP)
        self._worlds: list[Any] = self.envs

    def seed(self, seeds: Any = None) -> None:
        for place, env in enumerate(self._worlds):
            env.seed(seeds + place if isinstance(seeds, int) else seeds and seeds[place])

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        start = super().reset(seed=seed, options=options)
        return start if core.release >= 26 else start[0]

    def step(self, actions: Any) -> Any:
        observations, rewards, terminated, truncated, info = super().step(actions)
        ended, outcomes = terminated | truncated, [env.outcome for env in self._worlds]
        if core.release < 25:
            infos = [dict(core.as_released(outcome)[3]) for outcome in outcomes]
            for place in ended.nonzero()[0]:
                infos[place]["terminal_observation"] = outcomes[place][0]
            return observations, rewards, ended, infos
        if ended.any():
            info["final_observation"] = info.pop("final_obs")
            info["final_info"] = [
                o[4] if end else None for o, end in zip(outcomes, ended, strict=True)
            ]
        return observations, rewards, terminated, truncated, info

"""`gym.make` and `gym.register`. An id that Gymnasium has retired leads to its successor."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import gymnasium
from gymnasium.envs.registration import (
    EnvSpec,
    find_highest_version,
    get_env_id,
    load_env_creator,
    parse_env_id,
)

from rlgrade.runtime.inside import sketches
from rlgrade.runtime.inside.old_gym.core import AutoResetWrapper, TimeLimit
from rlgrade.runtime.inside.old_gym.ported import SyncVectorEnv

FORMER_SETTINGS = {"Blackjack-v0": {"sab": False}}
FOR_MAKE = ("new_step_api", "disable_env_checker", "apply_api_compatibility", "autoreset")


class Registry(dict[str, EnvSpec]):
    """What the notebook has registered."""

    @property
    def env_specs(self) -> "Registry":
        return self

    def all(self) -> Iterable[EnvSpec]:
        return (gymnasium.registry | self).values()


registry = Registry()


def register(
    id: str,
    entry_point: Any = None,
    reward_threshold: float | None = None,
    *,
    max_episode_steps: int | None = None,
    timestep_limit: int | None = None,
    kwargs: dict[str, Any] | None = None,
    **_: object,
) -> None:
    limit = max_episode_steps or timestep_limit
    registry[id] = EnvSpec(
        id, entry_point, reward_threshold, max_episode_steps=limit, kwargs=kwargs or {}
    )


def spec(id: str) -> EnvSpec:
    if id in registry:
        return registry[id]
    namespace, name, _ = parse_env_id(id)
    newest = get_env_id(namespace, name, find_highest_version(namespace, name))
    found = gymnasium.spec(id if id in gymnasium.registry else newest)
    entry_point = found.entry_point
    if isinstance(entry_point, str):
        entry_point = entry_point.replace("gymnasium.", "gym.", 1)
    kwargs = found.kwargs | FORMER_SETTINGS.get(id, {})
    kwargs |= {"is_old": True} if entry_point == sketches.ENTRY_POINT else {}
    return replace(found, id=id, entry_point=entry_point, kwargs=kwargs)


def make(id: str | EnvSpec, max_episode_steps: int | None = None, **kwargs: Any) -> Any:
    found = id if isinstance(id, EnvSpec) else spec(id)
    resets = kwargs.get("autoreset")
    kwargs = found.kwargs | {key: kwargs[key] for key in kwargs if key not in FOR_MAKE}
    limit = max_episode_steps or found.max_episode_steps
    create: Any = found.entry_point
    env = (load_env_creator(create) if isinstance(create, str) else create)(**kwargs)
    getattr(env, "unwrapped", env).spec = replace(found, kwargs=kwargs, max_episode_steps=limit)
    env = TimeLimit(env, limit) if limit else env
    return AutoResetWrapper(env) if resets else env


def make_vector(id: str, num_envs: int = 1, asynchronous: bool = True, **kwargs: Any) -> Any:
    return SyncVectorEnv([lambda: make(id, **kwargs)] * num_envs)

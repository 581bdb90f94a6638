"""`import gym`: each of its modules shows Gymnasium's of that name, but for what has changed."""

import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import gymnasium

from rlgrade.runtime.inside.absent import INERT
from rlgrade.runtime.inside.old_gym import core, registration
from rlgrade.runtime.inside.old_gym.ported import SyncVectorEnv, ported
from rlgrade.runtime.inside.unattended import blank_frame


def _named(module: ModuleType, names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names.split()}


def _ignore(*args: object, **kwargs: object) -> None:
    pass


class Viewer:
    """A course's own world may draw itself in one, and nobody is watching."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def render(self, *args: object, **kwargs: object) -> Any:
        return blank_frame()

    def __getattr__(self, name: str) -> Any:
        return getattr(INERT, name)


SHAPES = "Transform FilledPolygon PolyLine Line make_circle make_polygon make_polyline make_capsule"
BASES = _named(core, "Env Wrapper ObservationWrapper RewardWrapper ActionWrapper")
MAKING = _named(registration, "make register spec registry")
LEVELS = {"DEBUG": 10, "INFO": 20, "WARN": 30, "ERROR": 40, "DISABLED": 50}
RECORDERS = dict.fromkeys(("Monitor", "RecordVideo"), core.Transparent)
APIS = dict.fromkeys(("StepAPICompatibility", "EnvCompatibility"), core.Transparent)
VECTORS = dict.fromkeys(("SyncVectorEnv", "AsyncVectorEnv"), SyncVectorEnv)
CHANGED: dict[str, dict[str, Any]] = {
    "gym": BASES | MAKING | {"undo_logger_setup": _ignore},
    "gym.core": BASES,
    "gym.envs": MAKING,
    "gym.envs.classic_control.rendering": dict.fromkeys(SHAPES.split(), INERT) | {"Viewer": Viewer},
    "gym.envs.registration": MAKING,
    "gym.envs.toy_text.discrete": _named(core, "DiscreteEnv categorical_sample"),
    "gym.logger": LEVELS | dict.fromkeys(("set_level", "setLevel", "debug", "info"), _ignore),
    "gym.utils.seeding": _named(core, "np_random"),
    "gym.vector": VECTORS | {"make": registration.make_vector},
    "gym.wrappers": RECORDERS | APIS | _named(core, "TimeLimit AutoResetWrapper"),
    "gym.wrappers.monitor": RECORDERS,
    "gym.wrappers.monitoring": {},
    "gym.wrappers.monitoring.video_recorder": {"VideoRecorder": INERT},
    "gym.wrappers.record_video": RECORDERS,
    "gym.wrappers.time_limit": _named(core, "TimeLimit"),
}


def install() -> None:
    sys.meta_path.append(_Finder())  # last, so that a real `gym` wins


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "gym":
            return None
        is_ours = name == "gym" or getattr(sys.modules.get("gym"), "__loader__", None) is self
        if is_ours and (name in CHANGED or _counterpart(name)):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's own kind of module will do."""

    def exec_module(self, module: ModuleType) -> None:
        changed, modern = CHANGED.get(module.__name__, {}), _counterpart(module.__name__)
        public = [name for name in dir(modern) if name[0] != "_"]
        vars(module).update(changed, __all__=[*changed, *getattr(modern, "__all__", public)])
        vars(module).update(__getattr__=partial(_member, module.__name__, modern))


def _counterpart(name: str) -> ModuleType | None:
    with suppress(ModuleNotFoundError):
        return import_module(name.replace("gym", "gymnasium", 1))
    return None


def _member(module: str, modern: ModuleType | None, name: str) -> Any:
    if name == "__version__":
        return f"0.{core.release}.0"
    dotted = f"{module}.{name}"
    if name.startswith("__") or not (hasattr(modern, name) or dotted in CHANGED):
        with suppress(ImportError):
            return import_module(dotted)
        raise AttributeError(
            f"{dotted} is not in the grader's stand-in for the retired gym package"
        )
    value = getattr(modern, name, None)
    is_submodule = isinstance(value, ModuleType) and value.__name__.endswith(f".{name}")
    if dotted in CHANGED or (is_submodule and _counterpart(dotted)):
        return import_module(dotted)
    is_world = isinstance(value, type) and issubclass(value, gymnasium.Env)
    return (BASES.get(name) or ported(value)) if is_world else value

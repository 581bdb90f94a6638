"""Watch a learner's variables, to see which of them may be its epsilon."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from rlgrade.runtime.probes.env import Probe
from rlgrade.runtime.probes.record import record
from rlgrade.runtime.probes.world import World


def rates(
    train: Callable[..., Any], nb: Any, world: World, episodes: int, settings: dict[str, Any]
) -> dict[str, list[float]]:
    """Return, for each variable that holds a number from 0 to 1, its value at each step."""
    latest: dict[str, float] = {}
    series: dict[str, list[float]] = {}

    def note(frame: FrameType) -> None:
        if frame.f_globals is not vars(nb):
            return
        code, own = frame.f_code, frame.f_locals
        attributes = getattr(own.get("self"), "__dict__", {})
        read = {name: frame.f_globals.get(name) for name in code.co_names}
        for name, value in (read | attributes | own).items():
            if isinstance(value, float | int) and 0 <= value <= 1:
                latest[f"{code.co_name} {name}"] = float(value)

    def watch(frame: FrameType, event: str, result: object) -> None:
        is_own_result = event == "return" and frame.f_globals is vars(nb)
        if is_own_result and isinstance(result, float) and 0 <= result <= 1:
            latest[f"{frame.f_code.co_name} result"] = float(result)
        if event != "call":
            return
        note(frame)
        if frame.f_code is Probe.step.__code__:
            caller = frame.f_back
            while caller:
                note(caller)
                caller = caller.f_back
            for name, value in latest.items():
                series.setdefault(name, []).append(value)

    shape = world.states, world.actions
    tables = {"Q": np.zeros(shape), "visits": np.zeros(shape, int), "initial": 0.0}
    sys.setprofile(watch)
    try:
        record(train, nb, world, settings | tables | {"episodes": episodes})
    finally:
        sys.setprofile(None)
    return {name: values for name, values in series.items() if len(values) == episodes}

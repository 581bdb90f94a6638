"""What homework that was written for an earlier Gymnasium counts on."""

from dataclasses import replace
from typing import Any

import gymnasium

SUCCESSORS = {
    "CliffWalking-v0": "CliffWalking-v1",
    "Taxi-v3": "Taxi-v4",
    "LunarLander-v2": "LunarLander-v3",
}
# Before 1.0 a wrapper showed every attribute of its world. Doing so now would mislead
# `set_wrapper_attr`, so it shows only those that code reads.
SHOWN = ("P", "nS", "nA", "desc", "nrow", "ncol", "encode", "decode")


def install() -> None:
    for old, new in SUCCESSORS.items():
        if new in gymnasium.registry:
            gymnasium.registry.setdefault(old, replace(gymnasium.registry[new], id=old))
    quiet = dict.fromkeys(("set_level", "debug", "info"), lambda *_: None)
    vars(gymnasium.logger).update(quiet, DEBUG=10, INFO=20, DISABLED=50)
    gymnasium.Wrapper.__getattr__ = _shown  # type: ignore[attr-defined]


def _shown(wrapper: Any, name: str) -> Any:
    if name in SHOWN:
        return getattr(wrapper.env, name)
    return object.__getattribute__(wrapper, name)  # raises the usual error

"""The course's own values as short source, for the slots that have no role."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from rlgrade.authoring.drafting.recognition.scene import GOAL, is_count, outcomes_shape
from rlgrade.authoring.drafting.recognition.slots import is_made, is_name, parts
from rlgrade.checks.source import literal
from rlgrade.runtime.recipes.model import Made, Recipe

LONGEST = 400  # characters in one value
DIGITS = 3
SIZE_NAMES = {
    "states": r"(n|num|nb|no)_?(of_)?(s|states?|obs\w*)|(state|obs\w*)_?(size|count|dim|space|n)",
    "actions": r"(n|num|nb|no)_?(of_)?(a|act\w*|arms?)|action_?(size|count|dim|space|n|list)|k",
}


class Unwritable(Exception):
    """An adapter of a few lines cannot make this value."""


def constant(value: Recipe) -> str:
    if isinstance(value, Made):
        return _made(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and value.size:
        if (value == value.flat[0]).all():
            return f"np.full({value.shape}, {literal(value.flat[0])})"
        text = literal(value.round(DIGITS))
        if value.dtype == np.float32:
            text = f"np.float32({literal(value.astype(float).round(DIGITS).tolist())})"
    else:
        try:
            text = literal(value)
        except TypeError:
            raise Unwritable from None
    # Text from a kernel gets into `checks.py` only if it is too plain to be taken for code.
    if len(text) > LONGEST or re.search(r'["\\$]', text):
        raise Unwritable
    return text


def sized(name: str, value: Recipe, sizes: Mapping[str, int]) -> str:
    """Return source with a blank for `$states` or `$actions`, if the value just says how many."""
    for axis, size in sizes.items():
        if not re.fullmatch(rf"_?({SIZE_NAMES[axis]}|(\w+_)?{axis})", name, re.I):
            continue
        if is_count(value) and value == size:
            return f"${axis}"
        if is_made(value, "space") and value.parts.get("n") == size:
            return f"Discrete(${axis})"
        if isinstance(value, list | np.ndarray) and np.array_equal(value, range(size)):
            return f"list(range(${axis}))" if isinstance(value, list) else f"np.arange(${axis})"
    return ""


def _made(value: Made) -> str:
    if value.kind == "named" and is_name(value.name):
        return f"nb.{value.name}"
    if value.kind == "rng":
        kinds = {"RandomState": "np.random", "Random": "Random()"}
        return kinds.get(value.name.rpartition(":")[2], "np.random.default_rng()")
    if value.kind == "space" and is_count(size := value.parts.get("n")):
        return f"Discrete({size})"
    if value.kind == "space" and isinstance(sizes := value.parts.get("nvec"), np.ndarray):
        return f"MultiDiscrete({constant(sizes.tolist())})"
    if value.kind == "space" and isinstance(spaces := value.parts.get("spaces"), tuple):
        return f"Tuple([{', '.join(map(constant, spaces))}])"
    if value.kind in ("object", "world"):
        return container(value, lambda key: constant(parts(value)[key]))
    if value.kind == "tensor" and isinstance(data := value.parts.get("data"), np.ndarray):
        rounded = data.astype(float).round(DIGITS) if data.dtype.kind == "f" else data
        return f"torch.tensor({constant(rounded.tolist())})"
    if value.kind == "reduced" and "device" in value.name:
        return "torch.device('cpu')"
    raise Unwritable


def container(
    value: Recipe,
    write: Callable[[Any], str],
    needed: Collection[Any] = (),
    sizes: Mapping[str, int] = {},
) -> str:
    """Return source that makes an object, a dictionary or a tuple, given that of each part."""
    if isinstance(value, tuple):
        return f"({', '.join(map(write, parts(value)))},)".replace(",)", ")" if value[1:] else ",)")
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {write(key)}" for key in value) + "}"
    if is_made(value, "instance") and is_name(value.name) and "call" in value.parts:
        count, keys = value.parts["call"].positional, list(filter(is_name, parts(value)))
        given = [*map(write, keys[:count]), *(f"{key}={write(key)}" for key in keys[count:])]
        return f"nb.{value.name}({', '.join(given)})"
    if not is_made(value, "object", "world", "namedtuple"):
        raise Unwritable
    is_own, attributes = is_name(value.name), []
    for key, part in (parts(value) | {k: None for k in needed if k not in parts(value)}).items():
        if key in needed or is_own or value.kind != "world" or _is_size(key, part):
            try:
                attributes.append(f"{key}={write(key)}")
            except Unwritable:  # if the solution needs it, that shows when it is tried
                attributes += [f"{key}={blank}" for blank in _blank(part)]
    if not is_own and outcomes_shape(parts(value).get("P")):
        old = {"nS": "$states", "nA": "$actions"}  # the old `gym` had them
        attributes += [f"{key}={size}" for key, size in old.items() if key not in parts(value)]
    is_given = value.kind == "object" and re.fullmatch(r"(?!types|argparse)[\w.]+:\w+", value.name)
    if is_given and "P" not in parts(value):  # its methods and properties may be needed
        return f"made({', '.join([repr(value.name), *attributes])})"
    if not is_own:
        return f"Sketch({', '.join(attributes)})"
    if others := _other_arguments(value, sizes):
        attributes.insert(0, f"dict({', '.join(others)})")
    maker = f"nb.{value.name}(" if value.kind == "namedtuple" else f"made(nb.{value.name}, "
    return f"{maker}{', '.join(attributes)}".rstrip(", ") + ")"


def _other_arguments(value: Made, sizes: Mapping[str, int]) -> list[str]:
    """Return those of the constructor that are not kept as attributes, for `made`."""
    found = []
    for key, argument in getattr(value.facts.get("call"), "arguments", {}).items():
        if is_name(key) and key not in value.parts:
            with suppress(Unwritable):
                found.append(f"{key}={sized(key, argument, sizes) or constant(argument)}")
    return found


def _is_size(key: str, value: Recipe) -> bool:
    """Whether an answer may well read this attribute of a library's world."""
    is_size = key == "shape" or (is_count(value) and key.lower().startswith(("n", "max")))
    is_goal = bool(re.fullmatch(GOAL, key, re.I))
    return not key.startswith("_") and (is_size or is_goal or is_made(value, "space"))


def _blank(value: Recipe) -> list[str]:
    """A long memory is written as it was before anything happened."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "iuf":
        return [f"np.zeros({value.shape})"]
    return [repr(type(value)())] if isinstance(value, dict | list | set) else []

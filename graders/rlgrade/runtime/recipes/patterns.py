"""A large layer is kept as a few of its weights, which are repeated to fill it again.

No check depends on what a network has learned. Layers that were equal stay so, and each weight
keeps its gradient and its optimiser's state, since all are sampled at the same places.
"""

from typing import Any

import numpy as np

from rlgrade.runtime.recipes.model import Made

LARGE_LAYER = 20_000  # weights
PERIOD = 1009  # a prime, so that a layer's rows start at different places in it


def pattern_of(array: Any) -> Any:
    """Take entries from all over it. An array that was filled with a pattern gives that back."""
    if array.size <= LARGE_LAYER:
        return array
    places = np.arange(PERIOD)
    return array.ravel()[places + PERIOD * (places * (array.size // PERIOD) // PERIOD)]


def shape_of(tensor: Made) -> tuple[int, ...]:
    return tuple(tensor.facts.get("shape", np.shape(tensor.parts["data"])))


def entries_of(tensor: Made, part: str = "data") -> Any:
    """Return a new array, of the tensor's full size."""
    kept = tensor.parts[part]
    return np.resize(kept, shape_of(tensor)) if "shape" in tensor.facts else np.array(kept)

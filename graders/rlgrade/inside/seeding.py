"""Make every source of chance follow the grading seed, so that a rerun gives the same marks."""

import random
import warnings
from typing import Any

import numpy as np

_entropy = random.Random(0)


def install() -> None:
    """Unseeded generators draw their seeds from ours, instead of from the system."""
    seed = random.Random.seed

    def seed_from_ours(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, _entropy.getrandbits(64) if a is None else a, version)

    random.Random.seed = seed_from_ours  # type: ignore[method-assign]
    vars(random).update(seed=seed_from_ours.__get__(vars(random)["_inst"]))
    vars(random).update(_urandom=_entropy.randbytes)
    vars(np.random.bit_generator).update(randbits=_entropy.getrandbits)


def reseed(seed: int) -> None:
    _entropy.seed(seed)
    random.seed(_entropy.getrandbits(64))
    np.random.seed(_entropy.getrandbits(32))


def start_afresh(seed: int | None) -> None:
    """Undo what an earlier statement may have set, since that statement may also be left out."""
    if seed is not None:
        reseed(seed)
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")

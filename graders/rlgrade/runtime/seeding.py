"""Make chance follow the grading seed, so that a rerun gives the same marks.

A seed that the notebook sets holds for its later statements, as it does in Jupyter.
"""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import numpy as np

_entropy = random.Random(0)
_seed_python, _seed_numpy = random.seed, np.random.seed
own_seeds: set[str] = set()  # the global generators that the notebook has seeded
_torch_generator: Any = None  # the global one, once torch is imported
_torch_seed = 0  # the last that is not the notebook's own


def install() -> None:
    """Unseeded generators draw their seeds from ours, instead of from the system."""
    seed = random.Random.seed

    def seed_from_ours(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, _entropy.getrandbits(64) if a is None else a, version)

    random.Random.seed = seed_from_ours  # type: ignore[method-assign]
    vars(random).update(seed=seed_from_ours.__get__(vars(random)["_inst"]))
    vars(random).update(_urandom=_entropy.randbytes)
    vars(np.random.bit_generator).update(randbits=_entropy.getrandbits)
    for module, names in ((random, ("seed", "setstate")), (np.random, ("seed", "set_state"))):
        vars(module).update({name: _noted(module.__name__, vars(module)[name]) for name in names})


@contextmanager
def borrowed() -> Iterator[None]:
    """In a student's own process, let NumPy's unseeded generators follow ours for a while."""
    library = vars(np.random.bit_generator)
    with kept():
        randbits, library["randbits"] = library["randbits"], _entropy.getrandbits
        try:
            reseed(0)
            yield
        finally:
            library["randbits"] = randbits


@contextmanager
def kept() -> Iterator[None]:
    """Put the global generators back as they were."""
    python, numpy = random.getstate(), np.random.get_state()
    generator: Any = getattr(sys.modules.get("torch"), "default_generator", None)
    state = generator and generator.get_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        if generator:
            generator.set_state(state)


def adopt_torch(torch: Any) -> None:
    global _torch_generator
    _torch_generator = torch.default_generator.manual_seed(_torch_seed)

    def seed_from_ours() -> int:
        return int(_torch_generator.manual_seed(_entropy.getrandbits(64)).initial_seed())

    torch.seed = torch.random.seed = seed_from_ours


def _noted(source: str, seed: Callable[..., None]) -> Callable[..., None]:
    @wraps(seed)
    def noted_seed(*args: Any, **kwargs: Any) -> None:
        seed(*args, **kwargs)
        own_seeds.add(source)

    return noted_seed


def entropy_state() -> object:
    """It changes whenever a generator is made without a seed."""
    return _entropy.getstate()


def forget_own_seeds() -> None:
    global _torch_seed
    own_seeds.clear()
    if _torch_generator is not None:
        _torch_seed = _torch_generator.initial_seed()


def reseed(seed: int, *, keep_own: bool = False) -> None:
    """Called before each statement, so that leaving one out shifts no other's draws."""
    global _torch_seed
    if not keep_own:
        forget_own_seeds()
    _entropy.seed(seed)
    for_python, for_numpy = _entropy.getrandbits(64), _entropy.getrandbits(32)
    if "random" not in own_seeds:
        _seed_python(for_python)
    if "numpy.random" not in own_seeds:
        _seed_numpy(for_numpy)
    if _torch_generator is None:
        _torch_seed = for_python
    elif _torch_generator.initial_seed() == _torch_seed:
        _torch_generator.manual_seed(_torch_seed := for_python)

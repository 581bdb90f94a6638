"""For calibration: give a notebook that fixes its own seeds other luck in each run."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from gymnasium.utils import seeding

from rlgrade.runtime.inside.experience import subclass

BIT_GENERATORS = ("PCG64", "PCG64DXSM", "Philox", "SFC64", "MT19937")


@contextmanager
def other_luck(shift: int) -> Iterator[Callable[[int], None]]:
    """Move every seed by `shift`, so that equal seeds stay equal; and stir existing generators.

    Provides a function that sets another shift for later seeds.
    """
    shifts = [shift]
    notebook, legacy = sys.modules["__main__"], np.random.RandomState  # a subclass of ours by now
    for source in [random, np.random, *vars(notebook).values()]:
        if isinstance(source, np.random.Generator):
            fresh = type(source.bit_generator)([shift, int(source.integers(2**31))])
            source.bit_generator.state = fresh.state
        elif source is random or source is np.random or isinstance(source, random.Random | legacy):
            source.seed(_moved(int(source.random() * 2**31), shift))
    places: list[tuple[Any, str]] = [
        (owner, "seed") for owner in (np.random, random, random.Random)
    ]
    places += [(np.random, "default_rng"), (legacy, "__init__"), (seeding, "np_random")]
    places += [(np.random, name) for name in BIT_GENERATORS]
    if torch := sys.modules.get("torch"):
        for source in [torch.default_generator, *vars(notebook).values()]:
            if isinstance(source, torch.Generator):
                source.manual_seed(_moved(int(torch.randint(2**31, (), generator=source)), shift))
        places += [(torch, "manual_seed"), (torch.random, "manual_seed")]
    seeders = [getattr(owner, name) for owner, name in places]
    places += [(notebook, n) for n, v in vars(notebook).items() if any(v is s for s in seeders)]
    with ExitStack() as undo:
        for owner, name in places:
            undo.callback(setattr, owner, name, seeder := getattr(owner, name))
            setattr(owner, name, _moving(seeder, shifts))
        if torch:
            undo.callback(setattr, torch, "Generator", torch.Generator)
            torch.Generator = subclass(torch.Generator)  # type: ignore[attr-defined]
            torch.Generator.manual_seed = _moving(torch.Generator.manual_seed, shifts)
        yield shifts.append


def _moving(seeder: Callable[..., Any], shifts: list[int]) -> Callable[..., Any]:
    return lambda *args, **named: seeder(
        *_moved(args, shifts[-1]), **{key: _moved(seed, shifts[-1]) for key, seed in named.items()}
    )


def _moved(seed: Any, shift: int) -> Any:
    if isinstance(seed, list | tuple):
        return [_moved(part, shift) for part in seed]
    if isinstance(seed, np.random.SeedSequence):
        return np.random.SeedSequence(_moved(seed.entropy, shift), spawn_key=seed.spawn_key)
    return (int(seed) + shift) % 2**32 if isinstance(seed, int | np.integer) else seed

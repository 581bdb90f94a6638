"""Count the steps and random draws that a statement makes, which tell learning from planning.

Counting can double a short statement's time, so it is on only where a graded variable may rest on
it, or a check asks with `student.scope(names, counted=True)`.
"""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from types import FrameType, FunctionType
from typing import Any

import numpy as np
from gymnasium import Env, Wrapper
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv

from rlgrade.runtime.inside.libraries import for_each_subclass

ENV_STEPS, OWN_STEPS, DRAWS = range(3)
# Counting is slow, so it stops once there is evidence enough.
ENOUGH_DRAWS = 20_000
WATCHED_EVENTS = 30_000
SAMPLERS = """random rand randn randint random_sample integers choice uniform normal beta binomial
    multinomial permutation standard_normal geometric exponential gumbel getrandbits"""

_counts = [0, 0, 0]
_counters: list[tuple[Any, str, Any, Any]] = []  # owner, name, plain function and counting one
_drawing = False  # the counting functions are in place


def install() -> None:
    for_each_subclass(Env, _count_steps)
    _count_steps(CartPoleVectorEnv)  # other vectors step single environments
    generator, legacy = map(subclass, (np.random.Generator, np.random.RandomState))
    default_rng = np.random.default_rng

    def counted_rng(seed: Any = None) -> Any:
        made = default_rng(seed)
        return generator(made.bit_generator) if made is not seed else made

    for owner in (generator, legacy, np.random, random.Random):
        for name in filter(dir(owner).__contains__, SAMPLERS.split()):
            _counters.append((owner, name, getattr(owner, name), _sampling(getattr(owner, name))))
    _counters.append((random, "random", random.random, _sampling(random.random)))
    vars(np.random).update(default_rng=counted_rng, Generator=generator, RandomState=legacy)


@contextmanager
def counted(wanted: bool) -> Iterator[list[int]]:
    """Yield the counts, which are only valid if `wanted`. Counting can double a short run."""
    events = 0

    def watch(frame: FrameType, event: str, _: object) -> None:
        nonlocal events
        _counts[OWN_STEPS] += event == "call" and frame.f_code.co_name == "step"
        if (events := events + 1) > WATCHED_EVENTS:
            sys.setprofile(None)

    _counts[:] = 0, 0, 0
    if wanted:
        count_draws(True)
        sys.setprofile(watch)
    try:
        yield _counts
    finally:
        sys.setprofile(None)


def count_draws(wanted: bool) -> None:
    global _drawing
    if wanted != _drawing:
        _drawing = wanted
        for owner, name, plain, counting in _counters:
            if getattr(owner, name) in (plain, counting):  # unless the notebook has replaced it
                setattr(owner, name, counting if wanted else plain)


def subclass(base: type) -> Any:
    """Compiled classes cannot be changed. Their instances pass for this one's."""

    class Accepting(type(base)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, base)

    return Accepting(base.__name__, (base,), {"__module__": base.__module__})


def _sampling(draw: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(draw)
    def counted_draw(*args: Any, **kwargs: Any) -> Any:
        result = draw(*args, **kwargs)
        _counts[DRAWS] += result.size if isinstance(result, np.ndarray) else 1
        if _drawing and _counts[DRAWS] > ENOUGH_DRAWS:
            count_draws(False)
        return result

    return counted_draw


def _count_steps(world: Any) -> None:
    """A step counts once, whatever wrappers and base classes it passes through."""
    step = vars(world).get("step")
    is_ours = world.__module__.startswith("rlgrade.runtime.probes")  # they keep their own record
    if not isinstance(step, FunctionType) or issubclass(world, Wrapper) or is_ours:
        return
    is_vector = not issubclass(world, Env)

    @wraps(step)
    def counted_step(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if getattr(type(self), "step", None) is counted_step:
            _counts[ENV_STEPS] += self.num_envs if is_vector else 1
        return step(self, *args, **kwargs)

    world.step = counted_step

"""Run a learner in a probe, and report what it did."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np

from rlgrade.runtime.probes.env import Probe, Stop
from rlgrade.runtime.probes.table import as_table
from rlgrade.runtime.probes.world import RESET, World
from rlgrade.runtime.seeding import reseed

WATCHED_YIELDS = 2
WATCHED_SEEDS = 20
DRAWING = "plot", "xlabel", "ylabel", "title", "legend", "grid", "xlim", "ylim", "show"
REPORTS = {"table", "visits", "returns", "yields"}

running: list[Probe] = []
_shared: dict[int, Probe] = {}


def step(rng: Any, s: int, a: int) -> tuple[int, float, bool]:
    """Stands in for a notebook's `step(rng, s, a)`, while `record` runs."""
    if not running:
        raise RuntimeError("`step` is replaced during this check")
    return running[-1].transition(rng, s, a)


def shared(key: int, world: World, episodes: int) -> Probe:
    """Return a probe for the notebook's own statements to act in, which `record` will then read."""
    _shared[key] = Probe(world, episodes, seeded=False, shared=True)
    return _shared[key]


def record(
    train: Callable[..., Any], nb: Any, world: World, run: dict[str, Any], key: int | None = None
) -> dict[str, Any]:
    """Call `train(nb, ...)` with those settings that it takes, and return what it did."""
    code = train.__code__
    taken = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
    reseed(world.seed)
    env = Probe(world, run["episodes"], seeded="seed" in taken) if key is None else _shared[key]
    offered = run | {"env": env, "step": env.transition, "schedule": env.schedule}
    # The adapter may set the notebook's globals, which other checks must find as they were.
    kept = {name: vars(nb)[name] for name in code.co_names if name in vars(nb)}
    running.append(env)
    try:
        if not env.output and "stopped" not in env.events:
            with _unplotted():
                result = train(nb, **{name: offered[name] for name in taken})
            env.output = reported(result, run, env)
    except Stop:
        pass  # the events say so
    finally:
        running.pop()
        vars(nb).update(kept)
    seen = {"log": np.array(env.log, int), "actions": world.actions}
    seen |= {"seeds": env.seeds[:WATCHED_SEEDS], "luck": env.luck}
    return seen | dict.fromkeys(env.events, True) | env.output


@contextmanager
def _unplotted() -> Iterator[None]:
    """A learner may end by drawing its curve, which takes far longer than a probe's episodes."""
    pyplot = getattr(sys.modules.get("matplotlib.pyplot"), "__dict__", {})
    drawing = {name: pyplot[name] for name in DRAWING if name in pyplot}
    pyplot.update(dict.fromkeys(drawing, lambda *_, **__: [None]))
    try:
        yield
    finally:
        pyplot.update(drawing)


def reported(result: Any, run: dict[str, Any], env: Probe) -> dict[str, Any]:
    is_report = isinstance(result, dict) and not REPORTS.isdisjoint(result)
    output = {"table": run.get("Q"), "visits": run.get("visits")}
    output |= result if is_report else {} if result is None else {"table": result}
    if "yields" in output:
        output["returns"] = output.pop("yields")
        output["generator"] = isinstance(output["returns"], Iterator)
    if isinstance(output.get("returns"), Iterator):
        _read_returns(output, env)
    return output | {"table": as_table(output["table"], env.nS, env.nA, run["initial"])}


def _read_returns(output: dict[str, Any], env: Probe) -> None:
    """Run a generator to its end, and note how things stand at its first yields."""
    run, output["returns"], output["yields"] = output["returns"], [], []
    for value in run:
        output["returns"].append(value)
        if len(output["yields"]) < WATCHED_YIELDS and not env.world.rewards:
            tables = {name: deepcopy(output[name]) for name in ("table", "visits")}
            output["yields"].append(tables | {"steps": len(env.log) - env.log.count(RESET)})

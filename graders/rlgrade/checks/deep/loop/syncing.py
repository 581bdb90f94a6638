"""Find which copy of the online network gave each update its targets."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from rlgrade.checks.deep.loop.replay import Run, Stored, is_steady, near
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats


def sync_fault(run: Run, stored: Stored, unit: str) -> Mismatch | None:
    """A sync after one step's update is the same as a sync before the next step's."""
    if run.record["overwritten"]:
        message = "`online` is changed by more than the optimiser. Is the copy made the wrong way?"
        return Mismatch("wrong-sync", message)
    if (totals := run.totals(stored)) is None:
        return Mismatch(
            "wrong-value", "While the network changes, the gradients fit no stored step."
        )
    if _keeps_time(run, totals, unit):
        return None
    other = run.totals(stored._replace(double=not stored.double))
    if other is not None and _keeps_time(run, other, unit):
        loss = "plain" if stored.double else "double"
        return Mismatch("wrong-network", f"It learns from {loss} DQN's loss, not the task's.")
    every = f"`sync_every` is {run.plan.sync_every}"
    if not run.updates[-1]["has a copy"]:
        message = "The targets come from `online`'s own weights, not from a copy that stands still."
        return Mismatch("shared-parameters", message)
    if is_steady(_under(run, totals, [])):
        message = f"The target is never refreshed in {len(run.states)} steps, though {every}."
        return Mismatch("wrong-sync", message)
    if is_steady(_under(run, totals, list(range(len(run.states) + 1)))):
        return Mismatch("wrong-sync", f"The target is refreshed in every step, though {every}.")
    if (changes := _changes(run, totals)) is None:
        late = np.array(run.learning_times) > run.plan.sync_every
        if _keeps_time(run, totals, unit, late):
            return Mismatch("wrong-sync", "The target does not start as a copy of `online`.")
        message = "The target is not always a whole copy of `online` as that once was."
        return Mismatch("wrong-sync", message, hint="Does every parameter move all the way?")
    return Mismatch(
        "wrong-sync",
        f"The target is not refreshed once every `sync_every` {unit}, where {every}. Below are "
        "the steps, counted from 1, whose updates first showed a new target.",
        hint=f"What does your counter count, and when does it start again? It should count {unit}.",
        expected=f"a new target every {run.plan.sync_every} {unit}",
        actual=changes,
    )


def _keeps_time(run: Run, totals: Floats, unit: str, judged: Any = slice(None)) -> bool:
    return any(is_steady(_under(run, totals, syncs)[judged]) for syncs in schedules(run, unit))


def schedules(run: Run, unit: str) -> Iterator[list[int]]:
    """Yield each right list of the steps before whose update a sync may come."""
    steps, every = np.arange(1, len(run.states) + 1), run.plan.sync_every
    counted = [steps[run.ages == 0], steps[run.over]] if unit == "episodes" else [steps]
    for moments in counted:
        yield from (moments[phase::every].tolist() for phase in range(every))


def versions(run: Run, syncs: list[int], times: Iterable[int]) -> list[int]:
    """Return the version of `online` that the target holds at each of these steps."""
    return [run.version(max((s for s in syncs if s <= time), default=0)) for time in times]


def _under(run: Run, totals: Floats, syncs: list[int]) -> Floats:
    """Return each update's total, if the target was synced at these steps."""
    held = versions(run, syncs, run.learning_times)
    return np.asarray(totals[held, np.arange(len(held))])


def _changes(run: Run, totals: Floats) -> list[int] | None:
    """Return the fewest steps at which the target must have changed, if copies explain it."""
    fitting = near(totals, totals[0, 0]).T
    changes, possible = [], fitting[0]
    for time, fits in zip(run.learning_times, fitting, strict=True):
        fits[run.version(time) + 1 :] = False
        if not fits.any():
            return None
        if not (possible := possible & fits).any():
            changes.append(time)
            possible = fits
    return changes

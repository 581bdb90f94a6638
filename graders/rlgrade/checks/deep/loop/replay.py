"""Explain a DQN loop's recorded gradients: by which stored steps, and by which target network.

An entry of a gradient is the step's TD error, times how often it was drawn, times the loss's own
factor. So if all is explained, entries divided by errors add up to the same in every update.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlgrade.checks.numbers import Floats
from rlgrade.runtime.probes.deep.itinerary import Itinerary

TOLERANCE = 2e-3


class Stored(NamedTuple):
    """A run's steps as a buffer holds them. Each field has an entry for each step."""

    state: Any
    action: Any
    reward: Any
    next_state: Any
    ended: Any
    gamma: Any
    double: bool
    sign: int  # of the loss


@dataclass(eq=False)
class Run:
    plan: Itinerary
    record: dict[str, Any]

    def __post_init__(self) -> None:
        self.states, self.actions = np.asarray(self.record["steps"], int).reshape(-1, 2).T
        self.updates: list[dict[str, Any]] = self.record["updates"]
        self.times = [int(update["after step"]) for update in self.updates]
        planned = np.array(self.plan.steps[: len(self.states)], float).reshape(-1, 6).T
        self.rewards, self.next_states, self.ages = planned[1], *planned[[2, 5]].astype(int)
        self.terminated, self.truncated = planned[3:5] > 0
        self.over = self.terminated | self.truncated
        self.firsts = self.states[np.arange(len(self.ages)) - self.ages]  # of each step's episode

    @cached_property
    def values(self) -> Floats:
        """The online network's table after each number of updates."""
        versions = range(len(self.updates) + 1 if self.plan.moving else 1)
        return np.array([np.add(*self.plan.weights(version)) for version in versions])

    def version(self, steps: int | np.integer[Any]) -> int:
        """Return how many updates came before that of this step, counted from 1."""
        return int(np.searchsorted(self.times, steps)) * self.plan.moving

    @cached_property
    def entries(self) -> tuple[Any, Any, Any, Floats]:
        """Every entry of every gradient: its update, its state, its action and its size."""
        parts = [np.asarray(update["gradient"], float).reshape(-1, 3) for update in self.updates]
        states, actions, sizes = np.concatenate([np.empty((0, 3)), *parts]).T
        updates = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return updates, states.astype(int), actions.astype(int), sizes / self.plan.gain

    def sampled(self, stored: Stored) -> Any:
        """Return the step, from 0, behind each entry; or None if one is no step so far."""
        updates, states, actions, _ = self.entries
        keys = list(zip(stored.state.tolist(), stored.action.tolist(), strict=True))
        first = {key: step for step, key in reversed(list(enumerate(keys)))}
        found = zip(states.tolist(), actions.tolist(), strict=True)
        steps = np.array([first.get(key, len(keys)) for key in found], int)
        return steps if (steps < np.array(self.times, int)[updates]).all() else None

    def ratios(self, stored: Stored) -> Floats | None:
        """Return each entry divided by its TD error, with a row for each version of the target."""
        if (steps := self.sampled(stored)) is None:
            return None
        updates, states, actions, sizes = self.entries
        online, ahead = updates * self.plan.moving, stored.next_state[steps]
        future = self.values[:, ahead].max(axis=2)
        if stored.double:
            future = self.values[:, ahead, self.values[online, ahead].argmax(axis=1)]
        targets = stored.reward[steps] + stored.gamma * future * ~stored.ended[steps]
        with np.errstate(all="ignore"):
            return np.asarray(
                stored.sign * sizes / (self.values[online, states, actions] - targets)
            )

    def totals(self, stored: Stored) -> Floats | None:
        """Return the sums of `ratios`, with a column for each update that has a gradient."""
        if (ratios := self.ratios(stored)) is None or not ratios.size:
            return None
        return np.add.reduceat(ratios, np.unique(self.entries[0], return_index=True)[1], axis=1)

    def fits(self, stored: Stored, tolerance: float = TOLERANCE) -> bool:
        """Whether this explains a network that stands still, once the target has been synced."""
        late = np.array(self.learning_times) > self.plan.sync_every
        totals = self.totals(stored)
        return totals is not None and is_steady(
            totals[:, late] if late.any() else totals, tolerance
        )

    @property
    def learning_times(self) -> list[int]:
        """The step of each update that has a gradient."""
        return [self.times[update] for update in np.unique(self.entries[0])]


def near(values: Any, value: float, tolerance: float = TOLERANCE) -> Any:
    with np.errstate(all="ignore"):
        return np.abs(values / value - 1) <= tolerance


def is_steady(totals: Floats | None, tolerance: float = TOLERANCE) -> bool:
    if totals is None or not totals.size:
        return False
    typical = float(np.median(totals))
    return typical > 0 and bool(near(totals, typical, tolerance).all())

"""A probe for a student to try their learner in. It says what happens."""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlgrade.runtime.probes import record
from rlgrade.runtime.probes.env import Probe
from rlgrade.runtime.probes.world import World
from rlgrade.runtime.seeding import reseed

TOLD_STEPS = 12
TOLD_STATES = 8


class Narrated(Probe):
    """`test_world(...)` in a finding's code: `world` has the settings of a `World`."""

    def __init__(self, episodes: int, seeded: bool = False, shared: bool = False, **world: Any):
        reseed(world["seed"])
        super().__init__(World(**world), episodes, seeded=seeded, shared=shared)
        self._taken = Counter[tuple[int, int]]()
        record.running.append(self)
        self._out = sys.stdout  # what a notebook's own statements print is not shown
        print(f"A test world, not the course's: {self.nS} states, {self.nA} actions.")

    def _move(self, state: int, action: int) -> tuple[int, float, bool]:
        next_state, reward, terminated = outcome = super()._move(state, action)
        self._taken[state, int(action)] += 1
        if (steps := self._taken.total()) <= TOLD_STEPS:
            is_cut = self.world.cuts and self._time == self.world.limit
            flags = ", terminated" * terminated + ", time limit" * is_cut
            print(
                f"state {state}, action {action}: reward {reward:g}, to state {next_state}{flags}",
                file=self._out,
            )
        elif steps == TOLD_STEPS + 1:
            print("...", file=self._out)
        return outcome

    def show(
        self, result: Any, Q: Any = None, visits: Any = None, *, also: str = "", initial: float = 0
    ) -> None:
        """Print what a learner has made of the steps. `also` is another part of its record."""
        result = {"yields": result} if isinstance(result, Iterator) else result
        found = record.reported(result, {"Q": Q, "visits": visits, "initial": initial}, self)
        found |= {"seeds": self.seeds, "luck": self.luck}
        states = sorted({state for state, _ in self._taken})
        with np.printoptions(precision=6, suppress=True, threshold=40):
            if self._taken.total() > TOLD_STEPS:
                print("Times that each action was taken:")
                for state in states[:TOLD_STATES]:
                    print(f"  state {state}:", [self._taken[state, a] for a in range(self.nA)])
            self._show_table("Q", found["table"], states)
            if also == "visits":
                self._show_table("visits", found["visits"], states)
            elif also:
                print(f"{LABELS.get(also, also)}: {found.get(also)}"[:1500])

    def _show_table(self, name: str, table: Any, states: list[int]) -> None:
        try:
            stack = np.array(table, float)
        except (TypeError, ValueError):
            stack = np.zeros(0)
        if stack.ndim > 3 or stack.shape[-2:] != (self.nS, self.nA):
            print(f"Your {name} at the end: {table!r}"[:1500])
            return
        print(f"Your {name} at the end:")
        for number, one in enumerate(stack.reshape(-1, self.nS, self.nA), start=1):
            for state in range(self.nS) if self.nS <= 24 else states[:TOLD_STATES]:
                if state in states or one[state].any():
                    print(f"  {name}{number if stack.ndim == 3 else ''}[{state}] =", one[state])


LABELS = {
    "seeds": "The seed that each episode was reset with",
    "luck": "A number from the generator that each step was given",
    "returns": "Your returns",
    "generator": "Is it a generator?",
    "yields": "The tables at the first yields",
    "changed": "Did it change an array that `features` returned?",
}


def close_all() -> None:
    record.running.clear()

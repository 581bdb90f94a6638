"""End a solved notebook's long loops early, as if their budgets had been smaller.

A loop ends between two rounds, so the code after it still gets the table or agent that it made.
"""

from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import repeat
from operator import length_hint
from typing import Any

from rlgrade.runtime.inside.watching.effort import Effort
from rlgrade.runtime.recipes.budgets import Loops

FEW = 12  # a loop over so few agents or settings shares out its time, since each shows other calls
NOTEWORTHY = 0.02  # seconds, like all times here as `Effort` estimates them
ROUND = 1e-6
OVERTIME = 4  # times its allowance, after which none of a statement's loops is spared
FOR_SETUP = 8.0  # in the whole notebook


@dataclass
class Timing:
    seconds: float = 0.0
    loops: Loops = field(default_factory=list)


class Cutter:
    def __init__(self, effort: Effort, running: list[str]) -> None:
        self.effort, self.running = effort, running  # the graded names whose calls are under way
        self.loops: Loops = []
        self.has_cut = False
        self._just_cut: int | None = None
        self._allowance = self._started = self._deadline = 0.0
        self._spare = FOR_SETUP
        self._whole: set[int] = set()  # the loops that have run to their end in this statement
        self._cut_at: dict[tuple[int, int], int] = {}

    def allow(self, seconds: float) -> None:
        """Start on a statement. After so long its loops get less and less time."""
        self.effort.restart()
        self._allowance, self._started = seconds, self._working_time()
        self._deadline = self._started + OVERTIME * seconds
        self.has_cut = False
        self.loops.clear()
        self._whole.clear()
        self._cut_at.clear()

    @contextmanager
    def timing(self) -> Iterator[Timing]:
        timing, started, earlier = Timing(), self.effort.now(), len(self.loops)
        try:
            yield timing
        finally:
            timing.seconds, timing.loops = self.effort.now() - started, self.loops[earlier:]

    def limited(self, site: int, items: Iterable[Any] | None = None) -> Iterator[Any]:
        """With no items, go round as a `while` loop would."""
        rounds = iter(repeat(None) if items is None else items)
        return self._rounds(site, rounds, _length(items), type(items) is range)

    def _rounds(
        self, site: int, items: Iterator[Any], planned: int, is_count: bool
    ) -> Iterator[Any]:
        effort, spare, budget = self.effort, self._spare, (self._allowance, self._started)
        started, events, done, age = effort.now(), effort.events, 0, 0.0
        share = self._allowance * 1.5 / planned if 1 < planned <= FEW and not is_count else 0
        # Runs of one loop are often stacked in an array, so they keep to one length.
        last = self._cut_at.get((site, planned)) if planned else None
        for item in items:
            if share:
                self._allowance, self._started = share, self._working_time()
            try:
                yield item
            finally:
                if share:
                    self._allowance, self._started = budget
            done += 1
            effort.seconds += ROUND
            age = effort.now() - started
            if done == last or (
                age > NOTEWORTHY
                and done != planned
                and (age > spare or not self._is_setup(events))
                and self._ends(site, planned, age, is_count)
            ):
                self._cut_at[site, planned], self.has_cut = done, True
                self._just_cut = site
                break
        else:
            self._whole.add(site)
        if age > self._allowance and self._is_setup(events):
            self._spare = spare - age
        if age > NOTEWORTHY and len(self.loops) < 1000:
            self.loops.append((planned, done))

    def _working_time(self) -> float:
        return self.effort.seconds - (FOR_SETUP - self._spare)

    def was_cut(self, site: int) -> bool:
        last, self._just_cut = self._just_cut, None
        return last == site

    def _is_setup(self, events: int) -> bool:
        """Such a loop may fill a world's table, and half of one is no use."""
        return events == self.effort.events and not self.running

    def _ends(self, site: int, planned: int, age: float, is_count: bool) -> bool:
        if self._working_time() > self._deadline:
            return True
        spent = (self._working_time() - self._started) / self._allowance
        if 0 < planned <= FEW:
            return spent > (1.5 if is_count else 5)
        if planned and (site in self._whole or (site, planned) in self._cut_at):
            return age > 2 * self._allowance
        return age > self._allowance / (1 if spent < 1 else 6 if spent < 2 else 25)


def _length(items: Any) -> int:
    try:
        if type(items) in (enumerate, zip):
            return min(filter(None, map(length_hint, items.__reduce__()[1])), default=0)
        return len(items) if isinstance(items, Sized) else 0
    except (TypeError, OverflowError):
        return 0

"""Where a solution sweeps until its values settle, another may get there by other sweeps."""

import re
from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

from rlgrade.authoring.drafting.comparison.code import last_name
from rlgrade.authoring.drafting.comparison.places import Place, changed
from rlgrade.authoring.drafting.comparison.shown import Shown
from rlgrade.authoring.drafting.comparison.variations import MANY, TIGHTER, after_one_sweep, refined
from rlgrade.checks.solution.records import Trial
from rlgrade.checks.solution.sides import Sides, label
from rlgrade.runtime.inside.sampling.plans import LENGTH, RESULT, Lens, Plan, Reply

SAFETY = 10  # times the distance that a result moves when its tolerance is tightened
SWEEPS = 30  # tolerances, by which another order of sweeps may miss the fixed point
SETTLED, JUMP = 0.01, 0.2
STABLE = r"stable|chang|converg|array_equal|\b(all|any)\b|old|new|prev"  # in a loop's last test

Run = Callable[[Trial, Plan, dict[str, str]], Reply]  # makes the plan, with these patches


class Settling:
    def __init__(self, shown: Shown, run: Run, lens: Lens, ignore: list[str]) -> None:
        self.lens = lens
        self.shown, self.study, self.run, self.ignore = shown, shown.study, run, ignore
        self.tighter = refined(self.study)
        self.has_typed_cap = False

    def set_aside_sweeps(self) -> None:
        """Neither their number nor a record of each is part of the answer, nor a cap on them."""
        found = self.shown.places(case := self.shown.explicit(self.shown.seen.cases[0]))
        counts = [p for p in found if p.role == "steps" and p.is_number and p.value >= MANY]
        longer = refined(self.study, counts=True)
        is_plan = counts or longer != self.tighter
        is_acting = any(outcome.env_steps for outcome in self.shown.seen.outcomes)
        ends = " ".join(map(last_name, self.study.stops))
        sweeps = self.study.iterates or (self.study.bootstraps and re.search(STABLE, ends))
        if not (sweeps or (is_plan and not is_acting)):
            return
        trial = Trial(Plan(case))
        own = self.run(trial, trial.plan, {})
        if own.failure or own.drew or own.stepped:
            return
        trial.rights = [own]
        if longer != self.tighter and self._is_settled(trial, trial.plan, longer):
            self.tighter, self.has_typed_cap = longer, True
        for place in counts:
            doubled = Plan(changed(case, found, {place.path: 2 * place.value}))
            if sweeps or self._is_settled(trial, doubled, {}):
                self.shown.caps.add(place.slot)
                self.shown.pinned.add(place.slot)
        if (
            sweeps
            and not (hasty := self.run(trial, trial.plan, after_one_sweep(self.study))).failure
        ):
            tallies = _shortest(set(_tallies(Sides([own], hasty, self.ignore))))
            parts = {label(path[:3]) for path in own.paths if path[1] == RESULT} - {RESULT}
            if RESULT in tallies or (parts and parts <= {*tallies}):  # they hold its only answer
                self.lens.history = 1 if RESULT in tallies else 2
                tallies = [text for text in tallies if not text.startswith(RESULT)]
            self.ignore += tallies

    def find_accuracy(self, trial: Trial) -> None:
        """See how far the solution stops from the limit. The trial is dropped if that is far."""
        found = self.shown.places(case := self.shown.explicit(trial.plan.case))
        own = self._tolerances(found)
        caps = {p.path: 4 * p.value for p in found if p.slot in self.shown.caps}
        tolerance = float(max([self.study.tolerance, *(place.value for place in own)]))
        trial.accuracy = max(trial.accuracy, SWEEPS * tolerance)
        is_capped = bool(caps) or self.has_typed_cap
        if trial.runs or not (tolerance > 1e-7 or is_capped):
            return
        tight = {place.path: place.value * TIGHTER for place in own}
        plan = replace(trial.plan, case=changed(case, found, tight | caps))
        if not (reply := self.run(trial, plan, self.tighter)).failure:
            sides = Sides(trial.rights, reply, self.ignore)
            moved = np.abs(sides.theirs[0] - sides.possible[0])
            # A larger jump is another choice among near ties, and no error of a value.
            is_near = moved < (JUMP if is_capped else min(1000 * tolerance, JUMP))
            is_near |= moved < SETTLED / 2 * np.abs(sides.possible[0])
            trial.accuracy = max(trial.accuracy, SAFETY * moved[is_near].max(initial=0))
            if is_capped and (moved[~is_near] % 1).any():  # the order of its sweeps still shows
                trial.rights = []

    def _tolerances(self, found: list[Place]) -> list[Place]:
        return [p for p in found if p.is_number and self.study.is_tolerance(p.name, p.value)]

    def _is_settled(self, trial: Trial, longer: Plan, patches: dict[str, str]) -> bool:
        reply = self.run(trial, longer, patches)
        return not (reply.failure or Sides(trial.rights, reply, self.ignore, SETTLED).departure())


def _tallies(sides: Sides) -> Iterator[str]:
    """Yield the lists that are shorter, and the counts that are lower, after a single sweep."""
    for path, hasty, own in zip(sides.paths, sides.theirs[0], sides.possible[0], strict=True):
        is_alone = len(path) == 3 if path[1] == RESULT else all(type(k) is str for k in path[1:])
        is_count = is_alone and not own % 1 and not hasty % 1 and hasty <= 2
        if hasty < own and (path[-1] == LENGTH or is_count):
            yield label(path)


def _shortest(labels: set[str]) -> list[str]:
    return sorted(text for text in labels if not any(text.startswith(f"{o}[") for o in labels))

"""Cases on either side of where a choice flips. Far from there, a wrong score picks the same."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from rlgrade.authoring.drafting.comparison.candidates import Candidate
from rlgrade.authoring.drafting.comparison.places import Place, changed, is_table, with_rows
from rlgrade.authoring.drafting.comparison.screening import Screen
from rlgrade.checks.solution.records import Trial
from rlgrade.runtime.inside.sampling.plans import RESULT, Plan, Reply

SEARCHES = 8
REACH, HALVINGS = 16.0, 11
MARGIN = 0.01  # by which a case stays clear of the flip, so that rounding decides nothing


@dataclass(eq=False)
class Search:
    """The solution chooses as in the trial if one value is raised by `near`, but not by `far`."""

    trial: Trial
    found: list[Place]
    place: Place
    column: int
    far: float
    near: float = 0.0

    def plan(self, step: float) -> Plan:
        value = self.place.value
        if self.place.is_number:
            value = round(float(value) + step, 3)
        else:
            value = with_rows(value, lambda rows: self._raised(rows, step))
        case = changed(self.trial.plan.case, self.found, {self.place.path: value})
        return replace(self.trial.plan, case=case)

    def _raised(self, rows: np.ndarray, step: float) -> np.ndarray:
        is_raised = np.arange(rows.shape[1]) == self.column % rows.shape[1]
        return np.where(is_raised, (rows + step).round(3), rows)

    def has_flipped(self, reply: Reply) -> bool:
        return not reply.failure and _choice(reply) != _choice(self.trial.rights[0])


def at_brinks(screen: Screen, trials: list[Trial]) -> list[Candidate]:
    is_choice = all(not number % 1 for t in trials for number in _choice(t.rights[0]).values())
    if not is_choice or not screen.ties or screen.seconds > 0.3:
        return []
    searches = []
    for number, trial in enumerate(t for t in trials if t.is_varied and not t.runs):
        found = screen.varier.places(trial.plan.case)
        if values := [place for place in found if _is_free(place)]:
            place = values[number % len(values)]
            searches += [Search(trial, found, place, number, far) for far in (REACH, -REACH)]
    searches = _flipping(screen, searches[: 4 * SEARCHES], [s.far for s in searches])[:SEARCHES]
    for _ in range(HALVINGS):
        middles = [(search.near + search.far) / 2 for search in searches]
        flipping = _flipping(screen, searches, middles)
        for search, middle in zip(searches, middles, strict=True):
            search.near, search.far = (
                (search.near, middle) if search in flipping else (middle, search.far)
            )
    sides = ((s, np.sign(s.far - s.near) * MARGIN) for s in searches)
    plans = ((s.trial, s.plan(x)) for s, margin in sides for x in (s.near - margin, s.far + margin))
    return [Candidate(Trial(plan, trial.given, trial.dials)) for trial, plan in plans]


def _flipping(screen: Screen, searches: list[Search], steps: list[float]) -> list[Search]:
    plans = [search.plan(step) for search, step in zip(searches, steps, strict=False)]
    replies = screen.run([search.trial for search in searches], plans=plans)
    return [s for s, reply in zip(searches, replies, strict=True) if s.has_flipped(reply)]


def _is_free(place: Place) -> bool:
    is_real = isinstance(place.value, float) or is_table(place.value)
    return place.role == "values" and is_real and not place.is_network and place.path[0] != "then"


def _choice(reply: Reply) -> dict[object, float]:
    entries = zip(reply.paths, reply.rows[0], strict=True)
    return {path: number for path, number in entries if path[1] == RESULT and number}

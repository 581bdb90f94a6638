"""Say what is wrong with the chances of a random choice."""

from typing import NamedTuple

import numpy as np

from rlgrade.checks.numbers import Floats
from rlgrade.checks.solution.judging import Verdict
from rlgrade.checks.solution.records import Slip
from rlgrade.pictures import Frequencies
from rlgrade.runtime.inside.sampling.plans import ACTS, LENGTH, RESULT, SYMBOL

MAX_OPTIONS = 40
NOT_GREEDY = Slip("not-greedy", "The usual choice is not a best action.")
BIASED_TIES = Slip("biased-ties", "Equally good actions are not chosen uniformly at random.")
UNEVEN = Slip(
    "uneven-exploration", "An exploring step does not choose uniformly among all actions."
)
WRONG_RATE = Slip("wrong-exploration-rate", "It explores more or less often than it should.")
PRIORITY = [NOT_GREEDY, BIASED_TIES, UNEVEN, WRONG_RATE]


class Shares(NamedTuple):
    """How often each value came up in one column."""

    column: int
    labels: list[str]
    theirs: Floats
    ours: Floats
    runs: int

    def picture(self) -> Frequencies:
        return Frequencies(self.labels, self.theirs.tolist(), self.ours.tolist(), self.runs)


def shares(verdict: Verdict, column: int) -> Shares | None:
    """Return None if the column has too many values to list."""
    sides = verdict.sides
    assert sides
    tables = sides.theirs[sides.answer.draws], sides.ours[0][sides.rights[0].draws]
    if (path := sides.paths[column])[-2] == SYMBOL:  # each text has a column of its own
        kin = (c for c, other in enumerate(sides.paths) if other[:-1] == path[:-1])
        known = [c for c in kin if sides.possible[:, c].any()]
        texts = dict(enumerate(["another", *(sides.paths[c][-1] for c in known)]))
        theirs, ours = (rows[:, known] @ np.arange(1, len(texts)) for rows in tables)
    else:
        texts = {}
        theirs, ours = ((rows[:, column] + sides.was[column]).round(3) for rows in tables)
    if len(values := np.unique(np.concatenate([theirs, ours]))) > MAX_OPTIONS:
        return None
    found = [(side[:, None] == values).mean(axis=0) for side in (theirs, ours)]
    labels = [texts.get(value, f"{value + 0.0:.4g}") for value in values]
    return Shares(column, labels, found[0], found[1], len(theirs))


def chosen(verdict: Verdict) -> Shares | None:
    """Return the shares of the action that the call chose, if that is where it is wrong."""
    sides, evidence = verdict.sides, verdict.evidence
    if not sides:
        return None
    wrong = verdict.departure.columns if verdict.departure else []
    if evidence and evidence.column is not None and evidence.column < len(sides.paths):
        wrong = [*wrong, evidence.column]
    for column in wrong:
        path = sides.paths[column]
        is_text = path[-2] == SYMBOL and path[-1] not in ("None", "nan", "inf")
        path = path[:-2] if is_text else path
        is_result = path[1] == RESULT and len(path) <= 3 and not {LENGTH, SYMBOL} & {*path}
        found = shares(verdict, column) if is_result or path[1:] == (ACTS, 0) else None
        if found and (is_text or all(map(str.isdigit, found.labels))):
            if len(path) == 3 and is_result and not verdict.trial.runs:
                continue
            if np.abs(found.theirs - found.ours).sum() > 0.15:
                return found
    return None


def named(verdict: Verdict, found: Shares) -> Slip | None:
    """Read the shares as those of a greedy or an epsilon-greedy choice."""
    rates = [dial.value for dial in verdict.trial.dials.values() if dial.role == "exploration"]
    theirs, ours = found.theirs, found.ours
    is_certain = theirs.max() == 1
    if not rates or rates == [0]:
        if not theirs[ours == 0].any():
            is_even = np.ptp(ours[ours > 0]) < 0.2 and (ours > 0).sum() > 1
            return BIASED_TIES if is_even and verdict.trial.has_ties else None
        if rates and (theirs > 0).sum() > (ours > 0).sum() + 1 - (theirs[ours > 0].any()):
            return WRONG_RATE
        return NOT_GREEDY if rates else None
    if rates == [1]:
        return WRONG_RATE if is_certain else UNEVEN
    best = ours > (ours.max() + ours.min()) / 2
    if not best[theirs.argmax()] and theirs.max() > 2 * ours[theirs.argmax()] + 0.15:
        return NOT_GREEDY if theirs[best].max() < theirs.max() / 1.5 else UNEVEN
    if best.sum() > 1 and not best.all() and np.ptp(theirs[best]) > 0.2:
        return BIASED_TIES
    rest = theirs[~best]
    is_lopsided = rest.any() and rest.min() < rest.max() / 5 and rest.max() * found.runs > 15
    return UNEVEN if is_lopsided else WRONG_RATE

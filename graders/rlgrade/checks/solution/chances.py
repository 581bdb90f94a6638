"""Whether an answer's random views could have come from the solution.

Both sides are samples, so each test is Fisher's exact one: under one law, the runs in which an
event happened are spread over both as by a lottery. That counts the luck of the recording too.
Every event is defined without regard to which side a run is on, or else by half of the solution's
runs, which are then left out of the count.
"""

import math
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from rlgrade.checks.chance.evidence import FALSE_ALARM
from rlgrade.checks.numbers import Floats
from rlgrade.checks.solution.samples import directions
from rlgrade.checks.solution.sides import Departure, Sides
from rlgrade.runtime.inside.sampling.plans import ACTS, REPEATS, RESULT

# For one look at one trial. A notebook may have some 300 trials, with up to 6 looks at each.
CONVINCING = -math.log(FALSE_ALARM)
MAX_COLUMNS = 60  # those whose means differ most are tested
SEVERAL = 4  # random entries of a result, which are then also judged together


@dataclass
class Evidence:
    """Against an answer: minus the logarithm of a bound on its chance of being mere luck."""

    strength: float = -math.inf
    column: int | None = None  # whose numbers come with other chances
    strange: list[int] = field(default_factory=list)  # views that the solution never gave
    departure: Departure | None = None  # the commonest of those
    is_lockstep: bool = False  # the entries of its result rise and fall together

    @property
    def convinces(self) -> bool:
        return self.strength > CONVINCING


def surprise(theirs: Any, runs: int, ours: Any, our_runs: int) -> Floats:
    """Return minus the log of a bound on the chance that `theirs` is so many, or more."""
    theirs, ours = np.asarray(theirs, dtype=int), np.asarray(ours, dtype=int)
    factorials = np.concatenate([[0.0], np.log(np.arange(1, runs + our_runs + 1)).cumsum()])

    def choose(n: Any, k: Any) -> Any:
        return factorials[n] - factorials[k] - factorials[n - k]

    exactly = choose(runs, theirs) + choose(our_runs, ours) - choose(runs + our_runs, theirs + ours)
    # Each later term of the tail is smaller than the one before by at least this factor.
    shrinking = (runs - theirs) * ours / ((theirs + 1) * (our_runs - ours + 1))
    tail = exactly - np.log1p(-np.minimum(shrinking, 1 - 1e-12))
    return np.where(shrinking < 1, np.maximum(-tail, 0), 0)


def weigh(sides: Sides) -> Evidence:
    """An event counts if it is likelier than under each accepted variation, or less likely."""
    counts = [np.bincount(r.draws, minlength=len(r.rows)) for r in (sides.answer, *sides.rights)]
    tables = [_with_repeats(sides, rows) for rows in (sides.theirs, *sides.ours)]
    pooled = np.vstack(tables)
    tolerance = np.append(sides.tolerance, [0.5] * (pooled.shape[1] - len(sides.tolerance)))
    varying = np.flatnonzero(np.ptp(pooled, axis=0) > tolerance)
    gaps = np.abs(_means(tables[0], counts[0]) - _means(tables[1], counts[1]))[varying]
    ranked = varying[np.argsort(-gaps / np.ptp(pooled, axis=0)[varying], kind="stable")]
    strength, column = 0.0, None
    for candidate in ranked[:MAX_COLUMNS]:
        found = _by_value([table[:, candidate] for table in tables], counts, tolerance[candidate])
        if found > strength:
            strength, column = found, int(candidate)
    events = 4 * _levels(pooled[:, varying], tolerance[varying]).sum() + 2 * len(sides.paths) + 27
    # Half of the allowance for luck goes to the few tests of new views, which need few runs.
    events, novelties = 2 * events, _novelties(sides)
    evidence = Evidence(strength - math.log(events), column)
    for marked in novelties:
        found = _never_seen(sides, marked, counts[0]) - math.log(2 * len(novelties))
        if found > CONVINCING and not evidence.strange:
            evidence.strange = np.flatnonzero(marked[0]).tolist()
        evidence.strength = max(evidence.strength, found)
    entries = [c for c in varying if c < len(sides.paths) and _is_entry(sides.paths[c])]
    if len(entries) >= SEVERAL:
        runs = [
            np.repeat(rows[:, entries], n, axis=0) for rows, n in zip(tables, counts, strict=True)
        ]
        together = _lockstep(runs)
        common = max(_commonness(runs), _shuffling(runs, tolerance[entries].sum()))
        evidence.is_lockstep = together - math.log(events) > CONVINCING
        if (
            found := max(together - math.log(events), common - math.log(events))
        ) > evidence.strength:
            evidence.strength, evidence.column = (
                found,
                int(entries[0]) if column is None else column,
            )
    if evidence.convinces and not evidence.is_lockstep:
        _illustrate(sides, evidence, counts[0])
    return evidence


def _is_entry(path: Any) -> bool:
    return path[1] == RESULT and len(path) > 2 and all(type(key) is int for key in path[2:])


def _lockstep(runs: list[Floats]) -> float:
    """The event is that all entries lie on one side of their medians."""
    middle = np.median(np.vstack(runs), axis=0)
    theirs, *ours = ((r >= middle).all(axis=1) | (r <= middle).all(axis=1) for r in runs)
    by_chance = sum(side.mean(axis=0).prod() for side in (runs[0] >= middle, runs[0] <= middle))
    if theirs.mean() < 0.6 or by_chance > theirs.mean() / 2:
        return 0.0
    return float(min(surprise(theirs.sum(), theirs.size, o.sum(), o.size) for o in ours))


def _commonness(runs: list[Floats]) -> float:
    """Of many indices drawn at once, how usual they are together tells more than each alone."""
    values, counts = np.unique(np.vstack(runs), return_counts=True)
    repeats = [(np.diff(np.sort(rows, axis=1)) == 0).any() for rows in runs]
    if (values % 1).any() or not all(repeats):  # with replacement or without is not judged here
        return 0.0
    scores = [np.log(counts)[np.searchsorted(values, rows)].sum(axis=1) for rows in runs]
    edges = np.quantile(np.concatenate(scores), np.linspace(0.1, 0.9, 5))
    ranks = [np.searchsorted(edges, each).astype(float) for each in scores]
    return _by_value(ranks, [np.ones(len(each), int) for each in ranks], 0.5)


def _means(rows: Floats, counts: Any) -> Floats:
    return np.asarray(counts @ rows / counts.sum())


def _levels(pooled: Floats, tolerance: Floats) -> Any:
    return 1 + (np.diff(np.sort(pooled, axis=0), axis=0) > tolerance).sum(axis=0)


def acts(sides: Sides) -> list[int]:
    """Return the columns of the actions that were taken in a scripted world."""
    return [i for i, path in enumerate(sides.paths) if path[1] == ACTS and REPEATS not in path]


def _with_repeats(sides: Sides, rows: Floats) -> Floats:
    """Add whether any two actions were the same, which hardly depends on how ties are broken."""
    steps = [i for i in acts(sides) if len(sides.paths[i]) == 3]
    return np.column_stack([rows, *(rows[:, a] == rows[:, b] for a, b in combinations(steps, 2))])


def _shuffling(runs: list[Floats], tolerance: float) -> float:
    """Where the entries always have one total, as a permutation's do, the event is another."""
    totals = [rows.sum(axis=1) for rows in runs]
    if np.ptp(np.concatenate(totals[1:])) > tolerance:
        return 0.0
    return _by_value(totals, [np.ones(len(each), int) for each in totals], tolerance)


def _by_value(columns: list[Floats], counts: list[Any], tolerance: float) -> float:
    """The events are that a number has a given value, or at most that value."""
    ordered = np.sort(np.concatenate(columns))
    edges = ordered[1:][np.diff(ordered) > tolerance]
    happened = []
    for numbers, weights in zip(columns, counts, strict=True):
        each = np.bincount(np.searchsorted(edges, numbers, "right"), weights, len(edges) + 1)
        each = np.concatenate([each, each.cumsum()])
        happened.append(np.concatenate([each, weights.sum() - each]))
    against = [
        surprise(happened[0], counts[0].sum(), ours, weights.sum())
        for ours, weights in zip(happened[1:], counts[1:], strict=True)
    ]
    return float(np.min(against, axis=0).max())


def _novelties(sides: Sides) -> list[list[Any]]:
    """Mark, on each side, the views that are unlike all in the first half of the right runs."""
    pairs = zip(sides.ours, sides.rights, strict=True)
    known = np.vstack([rows[sorted({*r.draws[: len(r.draws) // 2]})] for rows, r in pairs])
    tables, trace = (sides.theirs, *sides.ours), acts(sides)
    if not known.size:
        return []
    numbers = np.unique(np.append(known, 0))

    def has_new_number(rows: Floats) -> Any:
        above = np.searchsorted(numbers, rows - sides.tolerance).clip(max=len(numbers) - 1)
        return (np.abs(numbers[above] - rows) > sides.tolerance).any(axis=1)

    def is_among(rows: Floats, columns: list[int]) -> Any:
        if not columns:
            return np.ones(len(rows), bool)
        weights = directions([sides.paths[column] for column in columns])
        theirs, ours = rows[:, columns] @ weights, known[:, columns] @ weights
        slack = sides.tolerance[columns] @ np.abs(weights)
        row, other = np.nonzero(np.abs(theirs[:, :1] - ours[:, 0]) <= slack[0])  # rules most out
        is_near = (np.abs(theirs[row] - ours[other]) <= slack).all(axis=1)
        return np.bincount(row[is_near], minlength=len(rows)) > 0

    found = [[has_new_number(rows) for rows in tables]]
    calls: dict[object, list[int]] = {}
    for column, path in enumerate(sides.paths):
        calls.setdefault(0 if trace else path[0], []).append(column)
    for columns in calls.values():  # given the actions, the rest is often certain
        if np.ptp(np.vstack(tables)[:, columns], axis=0).any():
            found.append([is_among(rows, trace) & ~is_among(rows, columns) for rows in tables])
    return found


def _never_seen(sides: Sides, marked: list[Any], counts: Any) -> float:
    against = []
    for right, is_new in zip(sides.rights, marked[1:], strict=True):
        later = right.draws[len(right.draws) // 2 :]
        against.append(surprise(counts @ marked[0], counts.sum(), is_new[later].sum(), len(later)))
    return float(min(against))


def _illustrate(sides: Sides, evidence: Evidence, counts: Any) -> None:
    """Find a view that the solution never gave, if that is what convinced."""
    column = evidence.column
    if not evidence.strange and column is not None and column < len(sides.paths):
        gaps = np.abs(sides.theirs[:, column, None] - sides.possible[:, column]).min(axis=1)
        is_new = gaps > sides.tolerance[column]
        is_discrete = 4 * len(np.unique(sides.possible[:, column])) < len(sides.rights[0].draws)
        if is_discrete and 4 * counts @ is_new > counts.sum():
            evidence.strange = np.flatnonzero(is_new).tolist()
    for row in sorted(evidence.strange, key=lambda row: -counts[row]):
        if (departure := sides.nearest(sides.theirs[row], acts(sides))).columns:
            evidence.departure = departure
            return

"""Requirements on a bandit's cumulative regret, with a row for each run."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from rlgrade.checks.chance.evidence import FALSE_ALARM
from rlgrade.checks.experiments.bands import band
from rlgrade.checks.experiments.experiment import Reported, Requirement
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats
from rlgrade.pictures import Band

ROUNDING = 2e-3  # of one step of a sum in single precision
DRIFT = 0.05  # of the whole sum


def charges(curves: Floats) -> Floats:
    """Return each pull's regret."""
    return np.diff(curves, axis=1, prepend=0)


def regret_of(arms: Sequence[float]) -> Requirement:
    """Require sums that pulls of arms with these means can add up to."""
    gaps = sorted({round(max(arms) - mean, 6) for mean in arms})

    def check(found: Reported) -> None:
        steps = charges(found.value)
        possible = np.any([np.abs(steps - gap) < ROUNDING for gap in gaps], axis=0)
        if not possible.all():
            run, pull = np.argwhere(~possible)[0]
            raise Mismatch(
                "wrong-regret",
                f"In run {run} of `{found.name}`, the step to entry {pull} is no arm's regret.",
                hint="Keep each run's cumulative regret as it is, without averaging or rounding.",
                expected=f"one of {gaps}",
                actual=float(steps[run, pull]),
            )

    return check


def explores(arms: Sequence[float], epsilon: Callable[[int], float], pulls: range) -> Requirement:
    """Require that over the range `pulls`, the runs change arms as often as `epsilon(t)` forces.

    Whatever the history, an exploring pull seldom costs the same as the pull before it.
    """
    elsewhere = 1 - max(Counter(arms).values()) / len(arms)

    def check(found: Reported) -> None:
        changed = np.abs(np.diff(charges(found.value), prepend=np.inf)) > 2 * ROUNDING
        changes = int(changed[:, pulls].sum())
        least = len(changed) * elsewhere * sum(map(epsilon, pulls))
        if changes < least - math.sqrt(-2 * least * math.log(FALSE_ALARM)):  # Chernoff's bound
            raise Mismatch(
                "wrong-exploration-rate",
                f"In `{found.name}`, the runs change arms too seldom "
                f"over pulls {pulls.start + 1} to {pulls.stop}.",
                expected=f"about {least:.0f} changes or more, in all runs together",
                actual=changes,
            )

    return check


def median_regret(*spans: tuple[int, int]) -> Requirement:
    """Hold the median run's regret, over each span of pulls, within its calibrated band.

    One run can be very unlucky, and so can the mean of twenty. Their median cannot.
    """
    starts, ends = np.transpose(spans)

    def check(found: Reported) -> None:
        padded = np.pad(found.value, [(0, 0), (1, 0)])
        rows = padded[:, ends] - padded[:, starts]
        low, high = band(found.student, f"{found.name}: median regret", rows, median=True)
        median = np.median(rows, axis=0)
        if not (outside := np.flatnonzero((median < low - DRIFT) | (median > high + DRIFT))).size:
            return
        start, end = spans[last := outside[-1]]
        theirs, lows, highs = ([0.0, *y[starts == start].tolist()] for y in (median, low, high))
        label = f"median regret since pull {start}" if start else "median regret"
        raise Mismatch(
            "wrong-value",
            f"In `{found.name}`, the median run's regret over pulls {start + 1} to {end} "
            "is outside the range that this rule gives.",
            hint="Check that this entry ran the rule and the setting that the task names.",
            expected=f"from {low[last]:g} to {high[last]:g}",
            actual=round(float(median[last]), 2),
            picture=Band(
                "pulls", label, [start, *ends[starts == start].tolist()], theirs, lows, highs
            ),
        )

    return check

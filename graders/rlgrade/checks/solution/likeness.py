"""Find the planted fault that gave what an answer gives."""

import numpy as np

from rlgrade.checks.numbers import Floats
from rlgrade.checks.solution.judging import Verdict
from rlgrade.checks.solution.records import Record, Slip
from rlgrade.checks.solution.samples import directions
from rlgrade.checks.solution.sides import MARKS
from rlgrade.runtime.inside.sampling.plans import ACTS, LENGTH, Reply
from rlgrade.runtime.recipes.model import Path

FEW = 3  # trials, on which a fault must fit results that are mere whole numbers


def sketched(reply: Reply) -> Floats:
    """Return three numbers for each view, and three that leave aside which actions were taken."""
    weights = [directions(reply.paths), directions(list(map(_for_any_action, reply.paths)))]
    return np.asarray(reply.rows @ np.hstack(weights))


def _for_any_action(path: Path) -> Path:
    if path[1] == ACTS:
        return (LENGTH,)
    return path[:-1] if len(path) > 3 and path[-1] not in MARKS else path


def planted(record: Record, departed: list[Verdict], right: list[Verdict]) -> Slip | None:
    scores: dict[int, list[float]] = {}
    for verdict in departed:
        rows = verdict.evidence.strange if verdict.evidence else [0]
        for number, fitting in _likeness(verdict, rows).items():
            scores.setdefault(number, []).append(fitting)
    is_random = any(verdict.trial.runs for verdict in departed)
    has_amounts = any(verdict.is_update for verdict in departed)
    means = {n: sum(s) / len(s) for n, s in scores.items() if has_amounts or len(s) >= FEW}
    # A fault that also shows where the answer is right is another one. Ties may hide that.
    plain = [v for v in right if not v.trial.runs and len(v.trial.rights) == 1]
    spared = [_likeness(v, [0]) for v in plain if v.trial.wrongs and has_amounts]
    means = {n: m for n, m in means.items() if all(each.get(n, 1) for each in spared)}
    is_vague = [slip.code in ("wrong-value", "wrong-sign") for slip in record.slips]
    best = max(means, key=lambda n: (round(means[n], 1), not is_vague[n], -n), default=None)
    # A fault's few runs hold only some of its views, and amounts are never equal by chance.
    least = 0.85 if not is_random else 0.15 if has_amounts else 0.4
    return record.slips[best] if best is not None and means[best] >= least else None


def _likeness(verdict: Verdict, rows: list[int]) -> dict[int, float]:
    """Return, for each planted fault, the share of these views that it gave too."""
    trial, theirs = verdict.trial, sketched(verdict.answer)[rows]
    size = np.abs(verdict.answer.rows[rows]).max(initial=0)
    slack = 2 * (3e-5 * (1 + size) + trial.accuracy) * len(verdict.answer.paths) ** 0.5

    def is_among(views: Floats, part: slice) -> np.ndarray:
        gaps = np.abs(theirs[:, None, part] - views[:, part]).max(axis=2, initial=0)
        return np.asarray((gaps <= slack).any(axis=1))

    whole, blind = slice(3), slice(3, None)
    # Two runs seldom take the same actions, but a script pays the same whatever they are.
    is_telling = bool(trial.runs) & ~is_among(np.vstack(list(map(sketched, trial.rights))), blind)
    return {
        number: float((is_among(views, whole) | (is_telling & is_among(views, blind))).mean())
        for number, views in trial.wrongs.items()
    }

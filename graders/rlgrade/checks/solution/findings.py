"""Show a student the smallest trial that went wrong."""

from typing import Any

from rlgrade.checks.mismatch import Mismatch, Words
from rlgrade.checks.solution import choices
from rlgrade.checks.solution.judging import Verdict
from rlgrade.checks.solution.records import Record, Slip
from rlgrade.checks.solution.sides import label
from rlgrade.runtime.inside.sampling.plans import (
    ACTS,
    CHANGED,
    GRADIENT,
    LENGTH,
    NETWORK,
    REPEATS,
    STALE,
    SYMBOL,
    WEIGHTS,
)
from rlgrade.runtime.recipes.model import Path

SHOWN = 4  # entries that differ


def finding(record: Record, slip: Slip, verdicts: list[Verdict], credit: float) -> Mismatch:
    verdict = min(verdicts, key=lambda verdict: len(verdict.trial.call))
    assert verdict.sides
    shares = choices.chosen(verdict) if verdict.trial.runs else None
    column = verdict.evidence.column if verdict.evidence else None
    details: dict[str, Any] = {}
    if verdict.departure and not (shares and slip in choices.PRIORITY):
        sentence, details = _entries(record, verdict)
    elif verdict.evidence and verdict.evidence.is_lockstep:
        sentence = "Over many runs, they are all high or all low."
    elif column is not None and column < len(verdict.sides.paths):
        shares = shares or choices.shares(verdict, column)
        path = verdict.sides.paths[shares.column if shares else column]
        sentence = f"Over many runs, {_subject(record, path)} comes with other chances."
        details = _shares(shares) if shares else _means(verdict, column)
    else:
        sentence = "Over many runs, it repeats its actions more or less often than it should."
    message = f"{slip.message} {sentence}".strip()
    return Mismatch(slip.code, message, call=verdict.trial.call, credit=credit, **details)


def _subject(record: Record, path: Path) -> str:
    """The paths that only the answer has are its own text, which no message may hold."""
    if path[1] == ACTS:
        if len(path) == 2:
            return "the number of steps"
        return "the count of repeated actions" if REPEATS in path else "the action taken"
    if path[1] == GRADIENT:
        return "the gradient"
    if path[1] == NETWORK:
        return "the network"
    known = (p for trial in record.trials for p in trial.rights[0].paths)
    start = path[: 4 if path[2:3] == ("self",) else 3]
    if path[1] == CHANGED:
        is_known = any(other[1 : len(start)] == start[1:] for other in known)
        is_known |= start[2:3] == ("self",) and start[-1] in record.lens.attributes
        return f"`{label(start)}`" if is_known else "something that should not change"
    return "the result"


def _entries(record: Record, verdict: Verdict) -> tuple[str, dict[str, Any]]:
    sides = verdict.sides
    assert sides and verdict.departure
    theirs, ours, columns = verdict.departure
    columns = sorted(columns, key=lambda c: (sides.paths[c][0], sides.paths[c][-1] != LENGTH))
    first = sides.paths[columns[0]]
    sentence = f"In the call below, {_subject(record, first)} is not as it should be"
    if calls := verdict.trial.plan.case.then and first[0] != 0:
        sentence = sentence.replace("call below", "calls below")
    if (calls or verdict.trial.plan.twice) and type(first[0]) is int:
        sentence += f" after call number {first[0] + 1}"
    if verdict.trial.plan.script:
        taken = [i for i, path in enumerate(sides.paths) if path[1] == ACTS and len(path) == 3]
        actions = {sides.paths[i][2]: theirs[i] for i in taken if type(sides.paths[i][2]) is int}
        steps = sum(theirs[i] for i, path in enumerate(sides.paths) if path[1:] == (ACTS,))
        if actions and steps <= 12:
            listed = ", ".join(f"{actions.get(time, 0):g}" for time in range(int(steps)))
            sentence += f", given that the actions were {listed}"
    shown = [c for c in columns if WEIGHTS not in sides.paths[c]][:SHOWN]
    if not shown:
        return f"{sentence}: the weights go in another direction.", {}
    texts = [
        [_entry(record, sides.paths[c], row[c] + sides.was[c]) for c in shown]
        for row in (ours, theirs)
    ]
    expected, actual = ("\n".join(dict.fromkeys(filter(None, lines))) for lines in texts)
    if verdict.trial.runs or len(sides.possible) > 1:
        expected = f"for example:\n{expected}"
    return f"{sentence}.", {"expected": expected or "not that", "actual": Words(actual)}


def _entry(record: Record, path: Path, number: float) -> str:
    name = label(path, record.lens.attributes)
    if path[1] == NETWORK and len(path) > 2:
        return f"it {path[2]}: {'yes' if number else 'no'}"
    if path[-1] == LENGTH:
        return f"len({name}) = {number - 1:g}" if number else f"{name} is no sequence"
    if path[-1] == STALE:
        return f"old gradients are {'kept' if number else 'cleared'}"
    if SYMBOL in path:
        return f"{name} is {path[-1]}" if number else ""
    return f"{name} = {number + 0.0:.7g}"


def _shares(shares: choices.Shares) -> dict[str, Any]:
    def listed(side: Any) -> str:
        return ", ".join(f"{v} in {s:.0%}" for v, s in zip(shares.labels, side, strict=True) if s)

    return {
        "expected": f"about: {listed(shares.ours)}",
        "actual": Words(listed(shares.theirs)),
        "picture": shares.picture(),
    }


def _means(verdict: Verdict, column: int) -> dict[str, Any]:
    sides = verdict.sides
    assert sides
    runs = sides.ours[0][sides.rights[0].draws], sides.theirs[sides.answer.draws]
    numbers = [rows[:, column] + sides.was[column] for rows in runs]
    expected, actual = (f"a mean of {n.mean():.3g} and a spread of {n.std():.3g}" for n in numbers)
    return {"expected": f"about {expected}", "actual": Words(actual)}

"""Find by experiment what the solution takes for granted, and vary none of that.

It is the oracle only where it is right, and a student's more general answer must not lose by it.
"""

from msgspec.structs import replace

from rlgrade.authoring.drafting.comparison import worlds
from rlgrade.authoring.drafting.comparison.candidates import Candidates
from rlgrade.authoring.drafting.comparison.places import (
    changed,
    is_table,
    numbers_in,
    transitions,
    with_rows,
)
from rlgrade.authoring.drafting.comparison.screening import Screen
from rlgrade.authoring.drafting.comparison.tables import MOODS
from rlgrade.checks.solution.records import Trial
from rlgrade.runtime.inside.sampling.plans import Plan
from rlgrade.runtime.recipes.model import Path

TURNS = (0, 4)  # which vary nothing but the inputs themselves
SECONDS = 2.0


def find_assumptions(screen: Screen, candidates: Candidates) -> None:
    _of_inputs(screen, candidates)
    _of_outcomes(screen, candidates)
    _of_signs(screen, candidates)
    if candidates.recording:
        _of_rewards(screen, candidates, candidates.recording)


def _of_inputs(screen: Screen, candidates: Candidates) -> None:
    """If it raises on most varied cases, some input is not what it seems."""
    varier = screen.varier

    def failures(varied: set[Path]) -> int:
        varier.pinned = pinned | (slots - varied)
        trials = [candidates.varied(number).trial for number in TURNS]
        return sum(bool(reply.failure) for reply in screen.run(trials, lambda _: 1))

    pinned, breaking = varier.pinned, set[Path]()
    slots = {place.slot for found in varier.shown for place in found} - pinned
    if screen.seconds < 0.5 and failures(slots) == len(TURNS) and not failures(set()):
        deadline = screen.spent + SECONDS
        breaking = {s for s in sorted(slots) if screen.spent < deadline and failures({s})}
    varier.pinned = pinned | breaking


def _of_outcomes(screen: Screen, candidates: Candidates) -> None:
    """It may read only one outcome of each action, which is enough in the course's world."""
    varier = screen.varier
    slots = {p.slot for p in varier.shown[0] if transitions(p.value) is not None} - varier.pinned
    if not slots or any(outcome.drew for outcome in varier.seen.outcomes):
        return
    trial = replace(candidates.varied(0).trial, accuracy=0.01)
    found = varier.places(case := trial.plan.case)
    same = {
        place.path: worlds.with_transitions(place.value, worlds.relisted(transitions(place.value)))
        for place in found
        if place.slot in slots
    }
    if _notices(screen, trial, Plan(changed(case, found, same))):
        varier.pinned |= slots


def _of_signs(screen: Screen, candidates: Candidates) -> None:
    """A choice of the best that changes when all values are raised relies on their signs."""
    study, varier = screen.study, screen.varier
    results = (numbers_in(outcome.result) for outcome in varier.seen.outcomes)
    is_choice = study.says("argmax") and all(r.size and not (r % 1).any() for r in results)
    if not is_choice or study.reads_endings or study.iterates or candidates.recording:
        return
    trial = candidates.varied(MOODS.index("negative")).trial
    found = varier.places(case := trial.plan.case)
    amounts = (place for place in found if place.role in ("values", "reward"))
    tables = [place for place in amounts if is_table(place.value) and not place.is_network]
    raised = {place.path: with_rows(place.value, lambda rows: rows + 8) for place in tables}
    if raised and _notices(screen, trial, Plan(changed(case, found, raised)), 6):
        varier.invariants.keep_signs(tables)


def _of_rewards(screen: Screen, candidates: Candidates, recording: worlds.Recording) -> None:
    """It may count steps or wins, where a student adds up rewards that come to the same."""
    trials = [candidates.varied(number).trial for number in (0, 1)]
    for last in (False, True):
        nudged = (
            (trial, replace(trial.plan, script=worlds.with_nudged_rewards(script, last=last)))
            for trial in trials
            if (script := trial.plan.script)
        )
        if not any(_notices(screen, trial, plan) for trial, plan in nudged):
            recording.keep_rewards(last=last)


def _notices(screen: Screen, trial: Trial, other: Plan, runs: int = 1) -> bool:
    own, reply = screen.run([trial, trial], lambda _: runs, plans=[trial.plan, other])
    return not own.failure and not screen.agree(replace(trial, rights=[own]), reply)

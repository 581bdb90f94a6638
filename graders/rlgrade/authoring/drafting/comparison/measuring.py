"""Sample a random solution, and plant faults to see what the trials catch."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace

from rlgrade.authoring.drafting.comparison.candidates import Candidate
from rlgrade.authoring.drafting.comparison.screening import Screen
from rlgrade.authoring.drafting.comparison.slips import Mutant
from rlgrade.checks.solution.judging import Judge, Verdict
from rlgrade.checks.solution.likeness import sketched
from rlgrade.checks.solution.records import Record, Trial
from rlgrade.runtime.inside.sampling.plans import Reply
from rlgrade.runtime.recipes.cases import Case

RUNS = 64  # of the solution on each random trial
SLOW = 0.005  # seconds a run, from which there are half as many
FIRST_RUNS = 8  # of an answer
DEEP_TRIALS = 4  # on which chances are told apart more finely
DEEP_RUNS = 4000
DEEP_SECONDS = 0.8
SCRIPTS, SCRIPT_RUNS = 6, 320
MAX_NUMBERS = 20_000  # on record for one trial
TELLING_STEPS = 4  # enough for one update to read another, and few enough for runs to recur
GLIMPSE = 8  # trials on which every fault is tried, so that it can be recognised
SECONDS = 1.5  # for all the faults on the other trials, and twice that on those
FEWEST = 6


def sample(screen: Screen, candidates: list[Candidate], *, deep: bool = False) -> list[Candidate]:
    """Record the laws of the solution and of its variations. Return those that never raised."""
    random = [candidate for candidate in candidates if candidate.trial.runs]
    is_pure = not (screen.has_changed or screen.lens.steps_worlds or screen.lens.echoes)
    for trial in (candidate.trial for candidate in random):
        is_single = not trial.plan.case.then and not trial.plan.twice
        may_repeat = (is_pure and is_single) or _only_ends_in_a_draw(screen, trial.plan.case)
        trial.plan = replace(trial.plan, pure=may_repeat and not screen.lens.reseeds)
    _draw(screen, [c.trial for c in random if c.seconds < SLOW], RUNS, FIRST_RUNS)
    _draw(screen, [c.trial for c in random if c.seconds >= SLOW], RUNS // 2, FIRST_RUNS // 2)
    varying = [c.trial for c in random if c.trial.rights and len(c.trial.rights[0].rows) > 1]
    if deep:
        scripted = [trial for trial in varying if trial.plan.script]
        deepest = _deepest(varying)
        slowest = max((trial.rights[0].seconds for trial in deepest), default=0)
        is_slow = slowest * len(deepest) * SCRIPT_RUNS > DEEP_SECONDS
        if is_slow:  # one long sample tells more than several short ones
            deepest = deepest[:1]
        _deepen(screen, deepest, DEEP_RUNS, 5, DEEP_SECONDS * (1 + bool(scripted) + is_slow))
        # Once most of a script's outcomes are known, a wrong update shows as a new number.
        others = [
            trial for trial in scripted if trial not in deepest and len(trial.rights[0].rows) < RUNS
        ]
        _deepen(screen, others[:SCRIPTS], SCRIPT_RUNS, 20, DEEP_SECONDS)
    return [candidate for candidate in candidates if candidate.trial.rights]


def _deepen(screen: Screen, trials: list[Trial], most: int, share: int, seconds: float) -> None:
    """An answer begins with one run to each `share` of the solution's."""
    for trial in trials:
        own = trial.rights[0]
        runs = min(int(seconds / max(own.seconds * len(trial.rights) * len(trials), 1e-6)), most)
        if len(own.rows) > RUNS / 2:
            runs = min(runs, MAX_NUMBERS // len(own.paths))
        if runs > 1.5 * RUNS:
            _draw(screen, [trial], runs, max(runs // share, FIRST_RUNS))


def _deepest(trials: list[Trial]) -> list[Trial]:
    """Choose those on which many runs tell most."""

    def vagueness(trial: Trial) -> tuple[bool, bool, int]:
        assert trial.plan.script
        steps = sum(map(len, trial.plan.script.steps))
        rates = [dial.value for dial in trial.dials.values() if dial.role == "exploration"]
        return rates == [0], len(trial.rights[0].rows) == RUNS, abs(steps - TELLING_STEPS)

    if trials and all(trial.plan.script for trial in trials):
        return sorted(trials, key=vagueness)[:2]
    # From the most even law to the least, since each shows other faults.
    recurring = [t for t in trials if 2 < len(t.rights[0].rows) < len(t.rights[0].draws)]
    trials = sorted(recurring or trials, key=lambda t: np.bincount(t.rights[0].draws).max())
    spread = np.linspace(0, len(trials) - 1, DEEP_TRIALS + 1)[:-1] if trials else ()
    return [trials[place] for place in sorted({round(place) for place in spread})]


def _only_ends_in_a_draw(screen: Screen, case: Case) -> bool:
    """Whether all of an object's life is certain but its last call, which changes nothing."""
    seen = screen.varier.seen
    drawing = {"__init__" for outcome in seen.outcomes if outcome.drew}
    for recorded, outcome in zip(seen.cases, seen.outcomes, strict=True):
        drawing |= {c.method for c, o in zip(recorded.then, outcome.then, strict=False) if o.drew}
    *earlier, last = ["__init__", *(call.method for call in case.then)]
    return drawing == {last} and last not in earlier and screen.study.only_reads(last)


def _draw(screen: Screen, trials: list[Trial], runs: int, first: int) -> None:
    tied = [trial for trial in trials if len(trial.rights) > 1]
    rounds: list[tuple[list[Trial], dict[str, Any]]] = [(trials, {})]
    rounds += [(trials, {"patches": patches}) for patches in screen.accepted]
    rounds += [(tied, {"patches": screen.ties, "ties": ties}) for ties in ("last", "random")]
    for trial in trials:
        trial.rights, trial.runs = [], first
    for chosen, options in rounds:
        replies = screen.run(chosen, lambda _: runs, seconds=4, **options)
        for trial, reply in zip(chosen, replies, strict=True):
            trial.rights.append(reply)
    for trial in trials:
        own, *others = (
            r if not r.failure and len(r.draws) >= RUNS / 2 else None for r in trial.rights
        )
        trial.rights = [own, *filter(None, others)] if own else []


@dataclass
class Measure:
    caught: int = 0
    survivors: list[Mutant] = field(default_factory=list)


def measure(
    screen: Screen, record: Record, mutants: list[Mutant], only: range | None = None
) -> Measure:
    """Also note, in the record, what each fault gave."""
    found, judge = Measure(), Judge(record)
    numbers = list(only or range(len(record.trials)))
    costs = [trial.rights[0].seconds * max(trial.runs, 1) for trial in record.trials]
    is_random = any(trial.runs for trial in record.trials)
    quick = sorted(numbers[: 2 * GLIMPSE], key=lambda n: not record.trials[n].is_varied)
    first = [n for n in quick if costs[n] < 0.02][: GLIMPSE // (1 + is_random)]
    first = first or [min(numbers, key=costs.__getitem__)]
    options: dict[str, Any] = {"hasty": True, "seconds": 0.03 + 4 * max(costs)}
    tried: list[tuple[Mutant, dict[int, Verdict]]] = []
    deadline = screen.spent + 2 * SECONDS
    for mutant in mutants:
        if only or len(tried) < FEWEST or screen.spent < deadline:
            tried.append(
                (mutant, judge.verdicts(screen.student, first, patches=mutant.patches, **options))
            )
    rest, deadline = [n for n in numbers if n not in first], screen.spent + SECONDS
    for count, (mutant, verdicts) in enumerate(tried):
        is_counted = mutant.is_own and (bool(only) or count < FEWEST or screen.spent < deadline)
        if is_counted and not any(verdict.is_wrong for verdict in verdicts.values()):
            verdicts |= judge.verdicts(screen.student, rest, patches=mutant.patches, **options)
        is_caught = any(verdict.is_wrong for verdict in verdicts.values())
        # Past the deadline none is counted, or the figure would leave out only the hard ones.
        found.caught += is_counted and is_caught
        found.survivors += [mutant] * (is_counted and not is_caught)
        if any(verdict.departure for verdict in verdicts.values()):
            for verdict in verdicts.values():
                if not verdict.failure:
                    verdict.trial.wrongs[len(record.slips)] = sketched(verdict.answer)[:40]
            record.slips.append(mutant.slip)
    return found


def killers(screen: Screen, wild: list[Candidate], survivors: list[Mutant]) -> list[Candidate]:
    """Return the wild cases that show a surviving fault: the solution has code just for them."""
    found: list[Candidate] = []
    for mutant in survivors[:12] if wild else ():
        replies = screen.run([candidate.trial for candidate in wild], patches=mutant.patches)
        pairs = zip(wild, replies, strict=True)
        showing = [c for c, reply in pairs if _shows(screen, c.trial, reply)]
        # One that differs everywhere only draws in another order.
        if not any(c.trial.runs for c in showing) or len(showing) < len(wild):
            found += [] if set(showing) & set(found) else showing[:2]
    return found


def _shows(screen: Screen, trial: Trial, reply: Reply) -> bool:
    if trial.runs:
        return not screen.agree(trial, reply)
    judge = Judge(Record("", screen.lens, [], ignore=screen.ignore))
    return judge.verdict(trial, reply).is_wrong

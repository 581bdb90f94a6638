"""Make each recorded call again on the solution. Keep those that work, at a small budget."""

import re

from msgspec.structs import replace

from rlgrade.authoring.drafting.witness.record import Witnessed
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.solution.trials import perform
from rlgrade.checks.student import Student
from rlgrade.runtime.recipes.cases import Case, Outcome
from rlgrade.runtime.recipes.model import Path, at, replaced, walk
from rlgrade.runtime.recipes.packing import pack
from rlgrade.runtime.recipes.plan import Sample

QUICK = 0.04  # estimated seconds that a call should take
SECONDS = 1.5  # that all the calls of one name should, once a few have worked
SLOWEST = 2.0  # measured seconds that one may take
MOST_STEPS = 10_000  # of a call, beyond which its episodes are cut
ENOUGH = 3
STEP_LIMIT = 60  # of an episode, where an untrained learner takes too long to end one
LAZY_ROUNDS = 30  # that are taken to fit, for a generator
# The rounds that fit in a quick call, and the count to use. Few steps keep a draft repeatable.
LADDER = ((1500, 500), (250, 100), (15, 30), (5, 10), (1, 3), (0, 2))
BUDGET = re.compile(r"(?i)episod|step|iter|epoch|run|sweep|pull|sample|session|trial|^n$|^t$")
SIZE = re.compile(r"(?i)state|action|size|dim|row|col|width|height|arm|^n_?[sa]$")
UNVARIED = ("world", "space", "network", "optimizer", "tensor", "reduced")


def confirm(student: Student, samples: list[Sample], found: Witnessed) -> Mismatch | None:
    """Add the cases that work to `found`. Return why the first of the others did not."""
    failure, seen, spent = None, set[bytes](), 0.0
    limit = 0
    for sample in sorted(samples, key=_seconds_a_round):
        if spent > SECONDS * (1 if len(found.cases) >= ENOUGH else 1.5):
            break
        working = None
        for case, budgets, seconds in _versions(sample):
            if (packed := pack(case)) in seen:
                break
            seen.add(packed)
            may_limit = not limit and _has(case, "world")
            case, outcome = _tried(student, replace(case, step_limit=limit))
            if may_limit and (_is_late(outcome) or outcome.env_steps > MOST_STEPS):
                case, outcome = _tried(student, replace(case, step_limit=(limit := STEP_LIMIT)))
            failure = failure or outcome.failure
            if _is_late(outcome):
                found.too_slow.append(case)
                found.budgets |= budgets
                spent += SLOWEST
                break
            spent += seconds
            if not outcome.failure:
                is_idle = _is_idle(case, outcome)
                working = working if working and is_idle else (case, outcome, budgets)
                if not is_idle:
                    break
        if working:
            found.cases.append(working[0])
            found.outcomes.append(working[1])
            found.budgets |= working[2]
    return failure


def _is_late(outcome: Outcome) -> bool:
    return bool(outcome.failure and outcome.failure.finding.code == "timeout")


def _has(case: Case, kind: str) -> bool:
    nodes = walk(case, lambda node: getattr(node, "kind", "") not in UNVARIED)
    return any(getattr(node, "kind", "") == kind for _, node in nodes)


def _seconds_a_round(sample: Sample) -> float:
    """All that can be made quick count alike, and so keep their order."""
    rounds = sample.loops[-1][1] if sample.loops else 1
    return max(sample.seconds / max(rounds, 1), QUICK)


def _tried(student: Student, case: Case) -> tuple[Case, Outcome]:
    """A later call may fail only because of those that the sample left out. It is dropped."""
    for turn in range(16):
        [outcome] = perform(student, [case], seconds=SLOWEST)
        has_started = outcome.then or outcome.result is not None
        is_too_much = outcome.failure and outcome.failure.finding.code != "exception"
        if not outcome.failure or not case.then or not (has_started or is_too_much):
            break
        then, failed = case.then, len(outcome.then)
        if is_too_much:
            then = then[: (failed or len(then)) // 2]
        else:
            then = then[:failed] + (then[failed + 1 :] if turn < 14 else [])
        case = replace(case, then=then)
    return case, outcome


def _versions(sample: Sample) -> list[tuple[Case, set[Path], float]]:
    """Return the case with fewer episodes or steps, and its seconds, the likeliest first."""
    case = sample.case
    if (sample.seconds <= QUICK and not sample.is_lazy) or not (budgets := _budgets(sample)):
        return [(case, set(), sample.seconds)]
    path = budgets[0]
    planned = at(case, path)
    done = next((done for length, done in sample.loops if abs(length - planned) <= 1), planned)
    fitting = LAZY_ROUNDS if sample.is_lazy else done * QUICK / sample.seconds
    first = next(count for least, count in LADDER if fitting >= least)
    # A line of progress every `n // 100` rounds needs that many, and learning may start late.
    counts = dict.fromkeys(min(max(count, first), planned) for count in (first, 10, 100, done))
    each = QUICK / fitting
    versions = [(replaced(case, {path: n}), {path}, n * each) for n in sorted(counts)]
    if len(budgets) > 1:
        versions.append((replaced(case, dict.fromkeys(budgets, 10)), set(budgets), QUICK))
    return versions


def _is_idle(case: Case, outcome: Outcome) -> bool:
    """Whether it walked in a world with an optimiser, and ended before the first update."""
    return outcome.env_steps > 0 and not outcome.optimizer_steps and _has(case, "optimizer")


def _budgets(sample: Sample) -> list[Path]:
    """Whole numbers that a long loop counted to, the outermost first, or that are named so."""
    lengths = [length for length, _ in reversed(sample.loops)]
    ranks = {}
    for path, value in walk(sample.case, lambda node: getattr(node, "kind", "") not in UNVARIED):
        if type(value) is int and value > 3 and isinstance(path[-1], str) and len(path) <= 5:
            counted = [rank for rank, length in enumerate(lengths) if abs(length - value) <= 1]
            is_named = bool(BUDGET.search(path[-1]))
            if is_named or (counted and not SIZE.search(path[-1])):
                ranks[path] = not is_named, min(counted, default=len(lengths)), -value
    return sorted(ranks, key=ranks.__getitem__)

"""Make each recorded call again on the solution. Keep those that work, at a small budget."""

from msgspec.structs import replace

from rlgrade.authoring.drafting.witness.record import Witnessed
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.solution.trials import perform
from rlgrade.checks.student import Student
from rlgrade.runtime.recipes.budgets import (
    QUICK,
    UNVARIED,
    batch_sizes,
    budgets_in,
    far_sighted,
    lowered,
    quick_count,
    rounds_made,
)
from rlgrade.runtime.recipes.cases import Case, Outcome
from rlgrade.runtime.recipes.model import Path, at, replaced, walk
from rlgrade.runtime.recipes.packing import pack
from rlgrade.runtime.recipes.plan import Parameter, Sample

SECONDS = 1.5  # estimated, for all the calls of one name, once a few have worked
SLOWEST = 2.0  # measured seconds that one may take
ENOUGH = 3
MOST_STEPS = 10_000  # of a call, beyond which its episodes are cut
STEP_LIMIT = 60  # of an episode, where an untrained learner takes too long to end one
LAZY_ROUNDS = 30  # that are taken to fit, for a generator
OPENING, SMALL_BATCH = 24, 4  # calls of a life, and entries
BUILDING = 2e-7  # seconds for each byte of a case


def confirm(student: Student, samples: list[Sample], found: Witnessed) -> Mismatch | None:
    """Add the cases that work to `found`. Return why the first of the others did not."""
    failure, seen, spent = None, set[bytes](), 0.0
    limits = [0, STEP_LIMIT, -STEP_LIMIT]
    for sample in sorted(samples, key=_seconds_a_round):
        if spent > SECONDS * (1 if len(found.cases) >= ENOUGH else 1.5):
            break
        working = None
        for case, budgets, seconds in _versions(_spelt_out(_condensed(sample), found.parameters)):
            if (packed := pack(case)) in seen or (working and seconds > SLOWEST):
                break
            seen.add(packed)
            case, outcome = _tried(student, replace(case, step_limit=limits[0]))
            while limits[1:] and _is_long(outcome) and _has(case, "world"):
                del limits[0]
                case, outcome = _tried(student, replace(case, step_limit=limits[0]))
            failure = failure or outcome.failure
            if _is_late(outcome):
                found.too_slow.append(case)
                found.budgets |= budgets
                spent += SLOWEST
                break
            spent += min(seconds, SLOWEST) + BUILDING * len(packed)
            if not outcome.failure:
                is_idle = _is_idle(case, outcome)
                working = working if working and is_idle else (case, outcome, budgets)
                if not is_idle:
                    break
        if working:
            found.cases.append(working[0])
            found.outcomes.append(working[1])
            found.budgets |= working[2]
    _drop_waiting(found)
    return failure


def _drop_waiting(found: Witnessed) -> None:
    """Of the many calls in which a learner only waits for its memory to fill, one is enough."""
    if any(outcome.optimizer_steps for outcome in found.outcomes):
        idle = [n for n, o in enumerate(found.outcomes) if not (o.changed or o.globals or o.then)]
        idle = [n for n in idle if found.outcomes[n].result is None]
        for n in reversed(idle[1:]):
            del found.cases[n], found.outcomes[n]


def _is_late(outcome: Outcome) -> bool:
    return bool(outcome.failure and outcome.failure.finding.code == "timeout")


def _is_long(outcome: Outcome) -> bool:
    return _is_late(outcome) or outcome.env_steps > MOST_STEPS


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
        is_too_large = is_too_much and not _is_late(outcome)
        if not outcome.failure or not case.then or not (has_started or is_too_large):
            break
        then, failed = case.then, len(outcome.then)
        if is_too_much:
            then = then[: (failed or len(then)) // 2]
        else:
            then = then[:failed] + (then[failed + 1 :] if turn < 14 else [])
        case = replace(case, then=then)
    return case, outcome


def _condensed(sample: Sample) -> Sample:
    """Give a memory a small batch, so that its life need not be long before the first is drawn."""
    case = sample.case
    early = {call.method for call in case.then[:OPENING]}
    late = [call for call in case.then if call.method not in early][:3]
    if not late or not batch_sizes(case):
        return sample
    case = replace(case, then=[*case.then[:OPENING], *late])
    return replace(sample, case=replaced(case, dict.fromkeys(batch_sizes(case), SMALL_BATCH)))


def _spelt_out(sample: Sample, parameters: list[Parameter]) -> Sample:
    """Pass a long call the counts and discounts that it left at their defaults."""
    call = sample.case.call
    defaults = {p.name: p.default for p in parameters if p.name not in call.arguments}
    paths = budgets_in(defaults, sample.loops) or far_sighted(defaults)
    spelt = (name for name, value in defaults.items() if (name,) in paths or type(value) is int)
    added = {name: defaults[name] for name in spelt if sample.loops}
    call = replace(call, arguments=call.arguments | added)
    return replace(sample, case=replace(sample.case, call=call))


def _versions(sample: Sample) -> list[tuple[Case, set[Path], float]]:
    """Return the case with fewer episodes or steps, and its seconds, the likeliest first."""
    case, is_quick = sample.case, sample.seconds <= QUICK and not (sample.is_lazy or sample.loops)
    if is_quick or not (budgets := budgets_in(case, sample.loops)):
        was_cut = any(done != planned for planned, done in sample.loops)
        rates = far_sighted(case) if was_cut or sample.seconds > SLOWEST / 4 else []
        return [
            (replaced(case, dict.fromkeys(rates, 0.7)) if rates else case, set(), sample.seconds)
        ]
    path = budgets[0]
    done = rounds_made(planned := int(at(case, path)), sample.loops)
    each = QUICK / LAZY_ROUNDS if sample.is_lazy else sample.seconds / done
    first = quick_count(each)
    # A line of progress every `n // 100` rounds needs that many, and learning may start late.
    # So a hundred are tried at last in any case: the first rounds are often the slowest by far.
    more = [count for count in (10, 100, done) if first < count <= max(SLOWEST / each, 100)]
    counts = sorted({min(count, planned) for count in (first, *more)})
    versions = [(lowered(case, {path: count}), {path}, count * each) for count in counts]
    if len(budgets) > 1:  # such as the runs of an experiment, and their episodes
        least = dict.fromkeys(budgets, 10) | {path: counts[0]}
        place = 0 if counts[0] * each > SLOWEST / 4 else len(versions)
        versions.insert(place, (lowered(case, least), set(budgets), QUICK))
    return versions


def _is_idle(case: Case, outcome: Outcome) -> bool:
    """Whether it walked in a world with an optimiser, and ended before the first update."""
    return outcome.env_steps > 0 and not outcome.optimizer_steps and _has(case, "optimizer")

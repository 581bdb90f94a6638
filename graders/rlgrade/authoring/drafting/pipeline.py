"""Give each question the best draft that holds: a known rule, a comparison, or marking by hand."""

import dataclasses
import textwrap
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import cache

from rlgrade.authoring.drafting.comparison import compare
from rlgrade.authoring.drafting.comparison.notes import SURVIVORS
from rlgrade.authoring.drafting.homework import Asked, Homework
from rlgrade.authoring.drafting.proposal import Proposal, Undraftable
from rlgrade.authoring.drafting.recognition import recognise
from rlgrade.authoring.drafting.trial import Trial, why_unloadable, written
from rlgrade.authoring.drafting.witness import Solution, Witnessed, witness
from rlgrade.authoring.drafting.writing import state_conventions
from rlgrade.checks.solution.records import FOLDER
from rlgrade.errors import UsageError

Say = Callable[[str], None]  # what is being done just now
SKETCHED = (
    "{} needs a simulator that is not installed, so the calls were recorded in a made-up world "
    "with the same spaces."
)


def draft_checks(homework: Homework, say: Say) -> None:
    if not (waiting := [asked for asked in homework.asked if not asked.reason]):
        return
    with written(homework) as assignment, Solution(assignment) as solution:
        say("Running the solution")
        seen = witness(solution, [asked.name for asked in waiting], say=say)
        homework.broken += [failure.removesuffix(".") for failure in solution.failures]
        homework.notes += map(SKETCHED.format, solution.sketched)
        drafts = {asked: _drafts(solution, seen, asked, say) for asked in waiting}
        objections = dict.fromkeys(waiting, "")
        while objections:
            for asked, objection in objections.items():
                _next_draft(homework, asked, drafts[asked], objection)
            drafted = [asked for asked in objections if asked.proposal]
            objections = _tried(homework, solution, drafted, say)
    state_conventions(homework)


def _next_draft(
    homework: Homework, asked: Asked, drafts: Iterator[Proposal], objection: str
) -> None:
    """Where there is none, the question is marked by hand."""
    while True:
        if objection and asked.proposal:
            asked.warnings += [w for w in asked.proposal.warnings if w not in asked.warnings]
            asked.reason = (
                f"A check of it as {asked.proposal.recognised} was drafted, but {objection}"
            )
        try:
            asked.proposal = next(drafts)
        except (Undraftable, StopIteration) as error:
            asked.proposal, asked.reason = None, f"{asked.reason} {error}".strip()
            return
        others = [
            dataclasses.replace(other, proposal=None)
            for other in homework.asked
            if other is not asked
        ]
        alone = [*others, dataclasses.replace(asked, reason="")]
        if not (objection := why_unloadable(dataclasses.replace(homework, asked=alone))):
            asked.reason = ""
            return


def _tried(
    homework: Homework, solution: Solution, drafted: list[Asked], say: Say
) -> dict[Asked, str]:
    found = {}
    if drafted:
        solution.session.close()  # so that its warm launcher can be lent
        with written(homework) as draft, closing(Trial(draft, solution.launcher)) as trial:
            for asked in drafted:
                say(f"Testing the checks of {asked.id}")
                found[asked] = trial.objection(asked)
    return {asked: objection for asked, objection in found.items() if objection}


def _drafts(
    solution: Solution, all_seen: dict[str, Witnessed], asked: Asked, say: Say
) -> Iterator[Proposal]:
    """A rule that judges only a part is joined with the comparison, if there is one."""
    say(f"Drafting checks for {asked.id}")
    seen = all_seen[asked.name]
    is_helper = any(asked.name in other.calls for other in all_seen.values())
    if seen.problem and not seen.cases:
        raise Undraftable(seen.problem)
    asked.warnings += [seen.problem] * bool(seen.problem)
    rule = _guarded(asked, lambda: recognise(solution, seen, is_helper=is_helper))

    @cache
    def compared(*judged: str, stem: str = "") -> Proposal | None:
        say(f"Comparing with the solution of {asked.id}")
        return _guarded(asked, lambda: compare(solution, seen, judged, stem=stem))

    if rule and rule.untrue:
        is_second = rule.partial and rule.judged
        with suppress(Undraftable):
            whole = compared(stem=f"{FOLDER}/{seen.name}.whole") if is_second else compared()
            rule = _falling_back(rule, whole) if whole else rule
    if rule and rule.partial:
        with suppress(Undraftable):
            yield from [_joined(rule, rest)] if (rest := compared(*rule.judged)) else []
    yield from filter(None, [rule])
    if not (whole := compared()):
        raise Undraftable("Drafting its checks failed.")
    yield whole


def _guarded(asked: Asked, draft: Callable[[], Proposal | None]) -> Proposal | None:
    """A fault of ours in one question must not cost the teacher all the others."""
    try:
        return draft()
    except (Undraftable, UsageError):
        raise
    except Exception as error:
        asked.warnings.append(f"One way of drafting failed, by a fault in rlgrade: {error!r:.200}")
        return None


def _falling_back(rule: Proposal, compared: Proposal) -> Proposal:
    comparison = compared.checks.partition(" = ")[2].rpartition(".checks(")[0]
    names = "\n".join(f'    "{line} "' for line in textwrap.wrap(" ".join(rule.untrue), 90))
    fallback = f').unless_reading(\n{names[:-2]}",\n    {comparison}\n).checks('
    return dataclasses.replace(
        rule,
        checks=rule.checks.replace(").checks(", fallback),
        imports=rule.imports + compared.imports,
        files=rule.files | compared.files,
    )


def _joined(rule: Proposal, compared: Proposal) -> Proposal:
    return Proposal(
        checks=f"{rule.checks.rstrip()}\n{compared.checks}",
        imports=rule.imports + compared.imports,
        recognised=f"{rule.recognised}, and otherwise {compared.recognised}",
        files=rule.files | compared.files,
        conventions=list(dict.fromkeys(rule.conventions + compared.conventions)),
        warnings=rule.warnings + compared.warnings,
        # Its own planted faults are no measure, since the rule catches many that it leaves.
        unjudged=[text for text in compared.unjudged if not text.startswith(SURVIVORS)],
    )

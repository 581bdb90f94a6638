"""What `rlgrade verify` prints."""

import re
from collections import defaultdict
from collections.abc import Iterator
from textwrap import indent
from typing import get_args

from rlgrade.authoring.specimens import Kind, Specimen
from rlgrade.authoring.verification import SLOW_SEEDS, Verdict, Verification, outcome
from rlgrade.reports.wording import count
from rlgrade.results import QuestionResult

HEADINGS = ["Question", "Solution", "Blank", "Right accepted", "Wrong caught", "Mutants caught"]


def summary(verification: Verification, seeds: int) -> Iterator[str]:
    verdicts = verification.verdicts
    yield from _survivors(verdicts)
    yield from _problems(verdicts)
    yield from (f"In the solution: {note}\n" for note in verification.notes)
    yield from _table(verification.ids, verdicts)
    yield ""
    yield from _counts(verification, seeds)
    problems = len({(v.specimen.name, v.specimen.diff, v.result.id) for v in verdicts if v.problem})
    yield f"Not verified: {count(problems, 'problem')}, shown above." if problems else "Verified."


def _grouped(verdicts: list[Verdict]) -> list[list[Verdict]]:
    """Put together the runs of one notebook on one question."""
    groups = defaultdict(list)
    for verdict in verdicts:
        groups[verdict.result.id, id(verdict.specimen.cells)].append(verdict)
    return list(groups.values())


def _survivors(verdicts: list[Verdict]) -> Iterator[str]:
    for verdict in verdicts:
        if verdict.survived:
            yield f"{verdict.result.id}: this change to {verdict.specimen.name} keeps full marks"
            yield indent(verdict.specimen.diff, "  ") + "\n"


def _problems(verdicts: list[Verdict]) -> Iterator[str]:
    told = set()
    for runs in _grouped(verdicts):
        if failed := [verdict for verdict in runs if verdict.problem]:
            specimen, seed, result, problem = failed[0]
            bad, tried = (len({verdict.seed for verdict in some}) for some in (failed, runs))
            luck = f", under {bad} of {tried} seeds (try --seed {seed})" if bad < tried else ""
            subject = f"A mutant of {specimen.name}" if specimen.diff else specimen.name
            yield f"{result.id}: {subject} {problem}{luck}."
            details = "\n".join(filter(None, [specimen.diff, *_details(specimen, result)]))
            if details and (result.id, details) not in told:
                told.add((result.id, details))
                yield indent(details, "  ")
            yield ""


def _details(specimen: Specimen, result: QuestionResult) -> Iterator[str]:
    if result.fault:
        yield re.split(r"\n\n(?=Traceback)", result.fault.strip())[0]
    elif specimen.kind == "blank":
        yield from (f"Passed: {c.title}" for c in result.criteria if c.credit and c.weight)
    elif result.findings:
        finding = result.findings[0]
        yield from (finding.criterion and f"Check: {finding.criterion}", finding.message)
        for name in ("call", "expected", "actual"):
            text = getattr(finding, name)
            yield text and f"{name.capitalize()}: {indent(text, '    ').strip()}"
    else:
        yield from result.notes


def _table(ids: list[str], verdicts: list[Verdict]) -> Iterator[str]:
    rows = [HEADINGS]
    for id in ids:
        own = [verdict for verdict in verdicts if verdict.result.id == id]
        rows.append([id, *(_entry(kind, own) for kind in get_args(Kind))])
    if all(row[-1] == "-" for row in rows[1:]):
        rows = [row[:-1] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _entry(kind: Kind, verdicts: list[Verdict]) -> str:
    groups = _grouped([verdict for verdict in verdicts if verdict.specimen.kind == kind])
    good = sum(not any(v.problem or v.survived for v in runs) for runs in groups)
    if kind not in ("solution", "blank"):
        return f"{good} of {len(groups)}" if groups else "-"
    by_hand = kind == "solution" and groups[0][0].result.written
    return "FAILED" if not good else "by hand" if by_hand else "ok"


def _counts(verification: Verification, seeds: int) -> Iterator[str]:
    def runs(*kinds: Kind) -> list[Verdict]:
        chosen = (v for v in verification.verdicts if v.specimen.kind in kinds)
        return [verdict for verdict in chosen if not verdict.result.written]

    first, right, wrong = verification.job.seed, runs("solution", "right"), runs("wrong")
    right = list({(id(v.specimen.cells), v.result.id, v.seed): v for v in right}.values())
    yield f"Seeds: {first} to {first + seeds - 1}." if seeds > 1 else f"Seed: {first}."
    slow = {v.specimen for v in right + wrong if verification.is_slow(v.specimen)}
    if seeds > SLOW_SEEDS and (limited := sum(len(specimen.ids) == 1 for specimen in slow)):
        yield f"Answers that train or time out, and so had {SLOW_SEEDS} seeds: {limited}."
    lost = sum(verdict.result.status != "passed" for verdict in right)
    yield f"The solution and right answers: {count(len(right), 'run')}, {lost} lost marks."
    if wrong:
        missed = sum(verdict.result.status == "passed" for verdict in wrong)
        misnamed = sum(bool(verdict.problem) for verdict in wrong) - missed
        yield f"Wrong answers: {count(len(wrong), 'run')}, {missed} missed, {misnamed} misnamed."
    if mutants := runs("mutant"):
        survived = sum(verdict.survived for verdict in mutants)
        timed_out = sum(outcome(verdict.result) == "timeout" for verdict in mutants)
        yield f"Mutants: {len(mutants)}, of which {survived} survived and {timed_out} timed out."

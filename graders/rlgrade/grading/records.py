"""Turn a question's verdict into its record."""

from rlgrade.checks.mismatch import GENERIC, the_point
from rlgrade.grading import remarks
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.grading.findings import distinct, finished
from rlgrade.grading.marking import Verdict
from rlgrade.grading.outcomes import Outcome
from rlgrade.results import Criterion, Finding, QuestionResult
from rlgrade.runtime.kernel.session import Session

MAX_ANSWER = 20_000  # characters


def recorded(assignment: Assignment, session: Session, id: str, verdict: Verdict) -> QuestionResult:
    """The record is still without its points."""
    notebook, names, best = session.notebook, assignment.names(id), verdict.best
    result = QuestionResult(id, "missing", 0.0, 0.0, basis=dict.fromkeys(_basis(id, verdict), ""))
    binders = sorted(
        {index for name in names if "." not in name for index in notebook.binders(name)}
    )
    methods = filter(None, (notebook.code(name) for name in names if "." in name))
    code = [*(notebook.statements[index] for index in binders), *methods]
    result.answer = "\n".join(statement.source for statement in code)[:MAX_ANSWER]
    result.criteria = _criteria(best.outcomes, assignment.questions[id].all_or_nothing)
    result.fault = "\n".join(outcome.fault for outcome in best.outcomes if outcome.fault)
    if not best.outcomes:
        result.notes = [remarks.about_missing(notebook, name) for name in names]
    if not best.clean:
        found = [(f, outcome.check.hidden) for outcome in best.outcomes for f in outcome.findings]
        found.sort(key=lambda pair: pair[0].code in GENERIC)
        veiled = distinct(best.causes + [_veiled(f) if hidden else f for f, hidden in found])
        in_full = distinct(best.causes + [finding for finding, _ in found])
        result.findings = finished(veiled, id, names, notebook)
        is_same = in_full == veiled
        result.in_full = (
            list(result.findings) if is_same else finished(in_full, id, names, notebook)
        )
    for name in names:
        result.notes += remarks.about_redefinition(notebook, name)
    result.notes += dict.fromkeys(best.attempt.notes)
    if verdict.replaced:
        helpers = ", ".join(f"`{name}`" for name in verdict.replaced)
        result.notes.append(f"Judged with a correct {helpers}, so that a mistake costs only once.")
    if verdict.blank_heirs and not best.clean:
        result.notes.append(f"It only hands its job to `{verdict.blank_heirs[0]}`, which is blank.")
    if verdict.hindrance:
        result.notes.append(verdict.hindrance)
        result.findings, result.in_full, result.unjudged = [], [], True
    result.notes += remarks.about_slowness(session, best.reasons)
    return result


def _basis(id: str, verdict: Verdict) -> list[str]:
    basis = ["grader", f"names of {id}"]
    if verdict.best.attempt.consulted:
        basis += ["options", "files", f"checks of {id}"]
        if verdict.replaced or not verdict.best.clean:
            basis += [
                "names",
                "master",
                *(f"checks of {other}" for other in sorted(verdict.helpers)),
            ]
    return basis


def _criteria(outcomes: list[Outcome], all_or_nothing: bool) -> list[Criterion]:
    criteria = [
        Criterion(o.check.title, o.check.weight, o.credit, o.check.hidden) for o in outcomes
    ]
    if criteria and all_or_nothing:
        weight, is_right = sum(c.weight for c in criteria), all(c.credit == 1 for c in criteria)
        hidden = any(criterion.hidden for criterion in criteria)
        return [Criterion("Every check passes.", weight, float(is_right), hidden)]
    if missed := [outcome for outcome in outcomes if outcome.misses_the_point]:
        criteria.append(the_point(criteria, hidden=all(o.check.hidden for o in missed)))
    return criteria


def _veiled(finding: Finding) -> Finding:
    hint = finding.hint if finding.code not in ("exception", "wrong-shape") else ""
    return Finding(finding.code, "A hidden check did not pass.", finding.criterion, hint)

"""Make recorded or varied calls in a notebook's kernel, the solution's or a student's alike."""

from collections.abc import Sequence
from typing import Any

import msgspec

from rlgrade.checks.faults import explain, from_fault
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.student import Student
from rlgrade.runtime.inside.messages import Fault
from rlgrade.runtime.recipes.cases import Case, Outcome, names_in
from rlgrade.runtime.recipes.model import Recipe
from rlgrade.runtime.recipes.packing import as_text, from_text

SETUP = "from rlgrade.runtime.inside.performing import Trials"


def perform(
    student: Student,
    cases: Sequence[Case],
    *,
    seconds: float | None = None,
    until_failure: bool = False,
    label: str | None = None,
) -> list[Outcome]:
    """Build each case afresh, make its calls and return what they did, in few round trips.

    A case that raises, or takes more than `seconds` of CPU time, has a `failure`. With
    `until_failure`, its outcome is the last. `label` chooses the luck, as in `Student.seed`.
    """
    outcomes: list[Outcome] = []
    while len(outcomes) < len(cases):
        waiting = list(cases[len(outcomes) :])
        luck = label and f"{label} {len(outcomes)}"
        request = f"perform({until_failure})"
        outcomes += _asked(student, waiting, request, seconds, luck)[: len(waiting)]
        if until_failure and outcomes[-1].failure:
            break
    return outcomes


def repeat(
    student: Student,
    case: Case,
    times: int,
    *,
    seconds: float | None = None,
    label: str | None = None,
) -> list[Recipe]:
    """Build a case once, and return the results of making its last call so many times.

    For a call that changes what it is given, `perform` the case many times instead.
    """
    [outcome] = _asked(student, [case], f"repeat({times})", seconds, label)[:1]
    if outcome.failure:
        raise outcome.failure
    if type(outcome.result) is not list or len(outcome.result) != times:
        raise _interference()
    return outcome.result


def _asked(
    student: Student, cases: list[Case], request: str, seconds: float | None, label: str | None
) -> list[Outcome]:
    """Return at least one outcome. The kernel stops when its reply is full or time is short."""
    session = student.attempt.session
    seconds = seconds or session.budget.call_seconds
    distinct = list({id(case): case for case in cases}.values())
    names = set[str]().union(*map(names_in, distinct))
    expression = f"Trials(nb, {as_text(cases)!r}, {seconds}).{request}"
    replies, failure = student.try_evaluate(
        [expression], SETUP, names=names, label=label, seconds=2 * seconds + 5
    )
    if failure:
        failure.finding.call = ""
        # The kernel was lost, and any of the cases may be to blame.
        if len(cases) > 1:
            return _asked(student, cases[: len(cases) // 2], request, seconds, label)
        return [Outcome(failure=failure)]
    try:
        outcomes = msgspec.convert(from_text(replies[0]), list[Outcome])
        for outcome in outcomes:
            outcome.failure = outcome.failure and _mismatch(student, names, outcome.failure)
            for later in outcome.then:
                later.failure = None
    except ValueError:
        outcomes = []
    return outcomes or [Outcome(failure=_interference())]


def _mismatch(student: Student, names: set[str], fields: Any) -> Mismatch:
    fault, attempt = msgspec.convert(fields, Fault), student.attempt
    failure = from_fault(fault, attempt.session, "Your code")
    if fault.kind in ("NameError", "AttributeError"):
        explain(failure, fault, attempt.session, student.scope({*attempt.names, *names}))
    return failure


def _interference() -> Mismatch:
    return Mismatch("crash", "Your code interfered with the grader's connection.")

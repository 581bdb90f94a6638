"""Make recorded or varied calls in a notebook's kernel, the solution's or a student's alike."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import msgspec

from rlgrade.checks.faults import explain, from_fault
from rlgrade.checks.mismatch import Mismatch, interference
from rlgrade.checks.student import Student
from rlgrade.runtime.inside.messages import Fault
from rlgrade.runtime.recipes.cases import Case, Outcome, methods_in, names_in
from rlgrade.runtime.recipes.model import Recipe
from rlgrade.runtime.recipes.packing import as_text, from_text

SETUP = "from rlgrade.runtime.inside.performing import Trials"
MAX_REQUEST = 1_000_000  # characters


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
    text_of = cache(as_text)
    while len(outcomes) < len(cases):
        batch = _batch(cases[len(outcomes) :], text_of)
        luck = f"{label or student.attempt.check} {len(outcomes)}" if label or outcomes else None
        outcomes += _asked(student, batch, text_of, f"perform({until_failure})", seconds, luck)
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
    [outcome] = _asked(student, [case], as_text, f"repeat({times})", seconds, label)
    if outcome.failure:
        raise outcome.failure
    if type(outcome.result) is not list or len(outcome.result) != times:
        raise interference()
    return outcome.result


def _batch(cases: Sequence[Case], text_of: Callable[[Case], str]) -> list[Case]:
    """Return as many of the first cases as one request should carry."""
    taken: set[Case] = set()
    room = MAX_REQUEST
    for count, case in enumerate(cases):
        if case not in taken:
            taken.add(case)
            if (room := room - len(text_of(case))) < 0 and count:
                return list(cases[:count])
    return list(cases)


def _asked(
    student: Student,
    cases: list[Case],
    text_of: Callable[[Case], str],
    request: str,
    seconds: float | None,
    label: str | None,
) -> list[Outcome]:
    """Return at least one outcome. The kernel stops when its reply is full or time is short."""
    seconds = seconds or student.attempt.session.budget.call_seconds
    numbers = {case: number for number, case in enumerate(dict.fromkeys(cases))}
    names = set[str]().union(*map(names_in, numbers))
    texts, order = [text_of(case) for case in numbers], [numbers[case] for case in cases]
    student = student.supplying({name for case in numbers for name in case.globals})
    student.attempt.sent.update(*map(methods_in, numbers))
    replies, failure = student.try_evaluate(
        [f"Trials(nb, {texts}, {order}, {seconds}).{request}"],
        SETUP,
        names=names,
        label=label,
        seconds=2 * seconds + 5,
    )
    if failure:
        failure.finding.call = ""
        # The kernel was lost, and any of the cases may be to blame.
        if len(cases) > 1 and failure.finding.code == "crash":
            return _asked(student, cases[: len(cases) // 2], text_of, request, seconds, label)
        return [Outcome(failure=failure)]
    try:
        answers = msgspec.convert(replies[0], list[str])[: len(cases)]
        outcomes = msgspec.convert([from_text(text) for text in answers], list[Outcome])
        for outcome in outcomes:
            outcome.failure = fault_as_mismatch(student, names, outcome.failure)
            for later in outcome.then:
                later.failure = None
    except ValueError:
        outcomes = []
    return outcomes or [Outcome(failure=interference())]


def fault_as_mismatch(student: Student, names: set[str], fields: Any) -> Mismatch | None:
    if fields is None:
        return None
    fault, attempt = msgspec.convert(fields, Fault), student.attempt
    failure = from_fault(fault, attempt.session, "Your code")
    if fault.kind in ("NameError", "AttributeError"):
        explain(failure, fault, attempt.session, student.scope({*attempt.names, *names}))
    return failure

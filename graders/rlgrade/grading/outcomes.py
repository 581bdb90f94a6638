"""Run one question's checks once, and turn what they raise into findings."""

import re
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from msgspec.structs import replace

from rlgrade.checks.faults import failed_statement, root_cause
from rlgrade.checks.mismatch import Mismatch, Words
from rlgrade.checks.student import Attempt, Student
from rlgrade.errors import GraderError
from rlgrade.grading.suite import Check, Suite
from rlgrade.notebook.selection.needs import Depth
from rlgrade.pictures import Picture, Walk
from rlgrade.results import Finding

# What an author's plain code raises when a student's value is not of the expected kind.
MISUSE = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError)


@dataclass
class Outcome:
    check: Check
    findings: list[Finding] = field(default_factory=list)
    credit: float = 1.0
    fault: str = ""  # the check itself broke
    doubt: str = ""  # the check may have broken: the master's run of it decides
    misses_the_point: bool = False  # another algorithm stands in the answer's place


@dataclass
class Pass:
    """`outcomes` is empty if the notebook defines none of the question's names."""

    outcomes: list[Outcome]
    attempt: Attempt
    causes: list[Finding] = field(default_factory=list)  # statements that failed on the way
    reasons: dict[int, tuple[str, str]] = field(default_factory=dict)  # for each that it needed
    is_cut: bool = False  # patience ran out, so it shows nothing
    hindrance: str = ""  # why a stand-in may have caused its losses

    @property
    def clean(self) -> bool:
        return bool(self.outcomes) and all(outcome.credit == 1 for outcome in self.outcomes)

    @property
    def codes(self) -> set[str]:
        return {finding.code for outcome in self.outcomes for finding in outcome.findings}


def run_checks(
    suite: Suite,
    checks: list[Check],
    attempt: Attempt,
    met: Sequence[Outcome] = (),
    *,
    hasty: bool = False,
) -> Pass:
    """Those already `met` are not run again. If `hasty`, stop at the first that is not met."""
    student, session = Student(attempt), attempt.session
    defined = [name for name in attempt.names if session.notebook.may_define(name)]
    if attempt.names and not defined:
        return Pass([], attempt)
    causes = _causes(student, defined)
    absent, _ = student.try_evaluate(list(map(_absence, attempt.names)))
    if absent and all(answer is True for answer in absent):
        return Pass([], attempt, causes)
    # For a variable, a statement that failed half-way is the real fault; its value is a symptom.
    if session.variables.isdisjoint(attempt.names):
        causes = []
        attempt.asked.clear()  # the checks may edit what it was missing here
    done = {outcome.check: outcome for outcome in met}
    for check in sorted(checks, key=lambda check: check.hidden):
        done[check] = done.get(check) or _run(suite, check, student)
        if hasty and done[check].credit < 1:
            break
    return Pass([done[check] for check in checks if check in done], attempt, causes)


def _absence(name: str) -> str:
    owner, _, method = name.partition(".")
    value = f"vars(nb).get({owner!r}, ...)"
    if method:
        return f"{value} is ... or getattr({value}, {method!r}, ...) is ..."
    return f"{value} is ..."


def _causes(student: Student, names: list[str]) -> list[Finding]:
    """Return the first failure that the names rest on. An import counts only if it was missed."""
    session, scope = student.attempt.session, student.scope(student.attempt.names)
    failed = sorted(session.needs(names, depth=Depth.CAREFUL).statements & scope.faults.keys())
    own = {index for name in names for index in session.notebook.setters(name)}
    for index in failed:
        if index in own or index not in session.notebook.imports:
            index = root_cause(index, session, scope)
            cause = failed_statement(session, index, scope.faults[index])
            return [_finding(cause, student.attempt, None)]
    return []


def _run(suite: Suite, check: Check, student: Student) -> Outcome:
    attempt = student.attempt
    attempt.check, attempt.last_call = check.name, str
    attempt.folder = check.item.path.parent
    reported = attempt.mutation
    outcome, mismatches = Outcome(check), []
    attempt.session.hiding = check.hidden
    try:
        suite.run(check, student)
    except (GraderError, OSError):
        raise
    except (Exception, pytest.fail.Exception, pytest.skip.Exception, SystemExit) as error:
        for cause in _leaves(error):
            if (mismatch := _as_mismatch(cause, check, attempt)) is None:
                return Outcome(check, credit=0.0, fault=_trace(cause))
            outcome.doubt = _trace(cause) if mismatch.doubtful else outcome.doubt
            mismatches.append(mismatch)
    finally:
        attempt.session.hiding = False
    if attempt.mutation and not reported:
        mismatches.insert(0, attempt.mutation)
    outcome.findings = [_finding(mismatch, attempt, check) for mismatch in mismatches]
    outcome.credit = min((mismatch.credit for mismatch in mismatches), default=1.0)
    outcome.misses_the_point = any(mismatch.misses_the_point for mismatch in mismatches)
    return outcome


def _leaves(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _leaves(inner)]
    return [error]


def _as_mismatch(error: BaseException, check: Check, attempt: Attempt) -> Mismatch | None:
    if isinstance(error, Mismatch):
        return error
    ours = Path(__file__).parents[1]
    files = [Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__)]
    last = next(f for f in reversed(files) if f == check.item.path or f.is_relative_to(ours))
    if last != check.item.path:
        return None
    # Pytest's "where" lines describe the proxy, not the student's function.
    claim = re.sub(r"(?m)^ \+ +(where|and) .*\n?", "", str(error))
    text = Words("\n".join([claim, *getattr(error, "__notes__", [])]).strip())
    if isinstance(error, AssertionError | pytest.fail.Exception):
        message = f"This does not hold: {check.title.rstrip('.')}."
        return Mismatch("wrong-value", message, call=attempt.last_call(), actual=text)
    if not isinstance(error, MISUSE):
        return None
    message = "What your code returned is not of the kind that the task asks for."
    mismatch = Mismatch("wrong-shape", message, call=attempt.last_call(), actual=text)
    mismatch.doubtful = True
    return mismatch


def _trace(error: BaseException) -> str:
    return "".join(traceback.format_exception(error, limit=-4))[-3000:]


def _finding(mismatch: Mismatch, attempt: Attempt, check: Check | None) -> Finding:
    finding, notebook = mismatch.finding, attempt.session.notebook
    title = check.title if check else ""
    excerpts = [notebook.excerpt(place, line) for place, line in mismatch.frames]
    excerpts = excerpts or [notebook.definition(name) for name in attempt.names[:1]]
    finding = replace(finding, criterion=title, excerpts=list(filter(None, excerpts)))
    if attempt.session.has_stand_ins:  # what the code gave could quote them
        return replace(finding, actual="", picture=_as_told(finding.picture))
    return finding


def _as_told(picture: Picture | None) -> Picture | None:
    """Of the student's values, keep only the one that the message gives too."""
    if not isinstance(picture, Walk):
        return None
    steps = [step if step.is_marked else replace(step, actual="") for step in picture.steps]
    return replace(picture, steps=steps)

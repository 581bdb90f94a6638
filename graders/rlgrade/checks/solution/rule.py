"""The rule that holds an answer to what the teacher's solution did."""

import ast
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache
from pathlib import Path

from rlgrade.checks.criteria import Criterion, Fallback, Rule
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.resizing import names_read
from rlgrade.checks.settings import is_within, require
from rlgrade.checks.solution.causes import Causes
from rlgrade.checks.solution.findings import finding
from rlgrade.checks.solution.judging import Judge, Verdict
from rlgrade.checks.solution.likeness import FEW
from rlgrade.checks.solution.records import COMPLETE, VISIBLE, Record, read_record
from rlgrade.checks.student import Student
from rlgrade.notebook.notebook import Notebook
from rlgrade.recording import current
from rlgrade.results import ONLY_ON_OTHER_INPUTS

MOST_CREDIT = 0.5
# What a line of progress raises when there are fewer episodes than it expects.
OF_SMALL_BUDGETS = re.compile(r"raised (ZeroDivision|Index|Value|Statistics|UnboundLocal)Error")


@dataclass(eq=False)
class LikeSolution(Rule):
    """The answer does what the solution did on the recorded `cases`, accidents aside.

    `rlgrade import` records them, and `rlgrade record` does so again. `accuracy` is an absolute
    error to allow. `ignore` lists what is not judged: "result[1]", "self.steps", an argument,
    "gradient", "weights" (how they move) or "acts". A wrong answer earns `credit` times the share
    of cases that it gets right.

    Inputs on which the solution raises, or which rounding decides, are not among the cases. Draws
    are compared by exact two-sample tests. Grading reads the `.all` file beside `cases`.
    """

    cases: str
    _: KW_ONLY
    accuracy: float = 0.0
    ignore: Sequence[str] = ()
    credit: float = MOST_CREDIT

    def __post_init__(self) -> None:
        is_file = isinstance(self.cases, str) and self.cases.endswith(VISIBLE)
        require("cases", self.cases, is_file, f"the path of a {VISIBLE} file")
        require("accuracy", self.accuracy, is_within(self.accuracy, 0), "0 or more")
        require("credit", self.credit, is_within(self.credit, 0, 1), "from 0 to 1")
        is_list = isinstance(self.ignore, list | tuple | set)
        is_text = is_list and all(isinstance(text, str) and text.strip() for text in self.ignore)
        require("ignore", self.ignore, is_text, 'a list such as ["result[1]"]')

    def criteria(self) -> dict[str, Criterion]:
        return {"behaviour": Criterion("It does what the task describes.", 1, self)}

    def path(self, folder: Path, *, in_kit: bool) -> Path:
        return folder / (self.cases if in_kit else self.cases.removesuffix(VISIBLE) + COMPLETE)

    def __call__(self, student: Student) -> None:
        record = read_record(self.path(student.attempt.folder, in_kit=bool(current.get())))
        judge = Judge(record, self.ignore, self.accuracy)
        judged = [number for number, trial in enumerate(record.trials) if not trial.twin]
        verdicts = _without_small_budgets(student, judge.verdicts(student, judged))
        if not any(verdict.is_wrong for verdict in verdicts.values()):
            return
        own = [verdict for verdict in verdicts.values() if not verdict.trial.is_varied]
        is_right_at_home = bool(own) and not any(verdict.is_wrong for verdict in own)
        if is_right_at_home and _goes_by_other_inputs(student, record, len(own)):
            return
        mismatch = self._explained(student, judge, verdicts)
        if is_right_at_home and mismatch.finding.code in ("wrong-value", "exception"):
            student.note(ONLY_ON_OTHER_INPUTS)
        raise mismatch

    def _explained(self, student: Student, judge: Judge, verdicts: dict[int, Verdict]) -> Mismatch:
        record, wrong = judge.record, [verdict for verdict in verdicts.values() if verdict.is_wrong]
        judged = [trial for trial in record.trials if not trial.twin]
        failed = [verdict for verdict in wrong if verdict.failure]
        is_sample = student.attempt.session.has_forwarded_enough() and not failed
        credit = self.credit * _share_right(verdicts, len(verdicts if is_sample else judged))
        is_endless = any(v.failure and v.failure.finding.code == "timeout" for v in failed)
        if is_endless or 2 * len(failed) >= len(wrong):
            return _failure(student, failed, len(verdicts) > len(wrong), credit)
        twins = cache(lambda *numbers: judge.verdicts(student, numbers, seconds=1))
        read = _names_read(student.attempt.session.notebook, record.name)
        slip, shown = Causes(record, verdicts, lambda numbers: twins(*numbers), read).likeliest()
        return finding(record, slip, shown, credit)


def comparison_in(check: object) -> LikeSolution | None:
    """Return the check itself, or what it falls back on, if that is a comparison."""
    around = getattr(check, "func", None)
    found = around.instead if isinstance(around, Fallback) else check
    return found if isinstance(found, LikeSolution) else None


def inputs_read(notebook: Notebook, name: str) -> set[str]:
    """With what its helpers read of an object."""
    return _names_read(notebook, name) | names_read(notebook, name)


def _names_read(notebook: Notebook, name: str) -> set[str]:
    """A class reads its settings in order to keep them, which shows nothing."""
    code = notebook.code(name)
    nodes = ast.walk(code.node) if code and not isinstance(code.node, ast.ClassDef) else ()
    loaded = (node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Load))
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in loaded}


def _goes_by_other_inputs(student: Student, record: Record, own_calls: int) -> bool:
    """Only the notebook's own calls are sure to hold its inputs in step with each other."""
    read = inputs_read(student.attempt.session.notebook, record.name)
    if not read.issuperset(record.needed):
        return False
    others = [name for name, is_read in record.reads.items() if (name in read) != is_read]
    return bool(others if own_calls >= FEW else read.intersection(others))


def _without_small_budgets(student: Student, verdicts: dict[int, Verdict]) -> dict[int, Verdict]:
    """Code that raises on every short run, and on no other, is judged on the others."""
    short = [verdict for verdict in verdicts.values() if verdict.trial.is_short]
    others = {number: v for number, v in verdicts.items() if not v.trial.is_short}
    if not short or not others or any(verdict.failure for verdict in others.values()):
        return verdicts
    if not all(v.failure and OF_SMALL_BUDGETS.search(v.failure.finding.message) for v in short):
        return verdicts
    student.note("Your code raises an exception when it is asked for only a few episodes or steps.")
    return others


def _share_right(verdicts: dict[int, Verdict], total: int) -> float:
    """A trial on which the solution does nothing earns nothing, or a blank would have marks."""
    right = [v for v in verdicts.values() if not v.is_wrong and not v.is_doubtful and v.sides]
    return sum(bool(v.sides and v.sides.theirs.any()) for v in right) / max(total, 1)


def _failure(student: Student, failed: list[Verdict], ever_right: bool, credit: float) -> Mismatch:
    stopped = [v for v in failed if v.failure and v.failure.finding.code in ("timeout", "crash")]
    verdict = min(stopped or failed, key=lambda verdict: len(verdict.trial.call))
    failure = verdict.failure
    assert failure
    failure.finding.call, failure.credit = verdict.trial.call, credit
    if failure.finding.code == "timeout":
        student.attempt.timeouts.append(failure)
    if ever_right and all(other.trial.given for other in failed):
        return failure.as_hard_coded(f"with {', '.join(verdict.trial.given)} changed")
    return failure

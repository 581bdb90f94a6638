"""The class at a glance, gathered in one pass over its results."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import fmean, median
from typing import NamedTuple

from rlgrade.reports import wording
from rlgrade.reports.lessons import NO_IDEA, Lessons, idea
from rlgrade.results import (
    ONLY_ON_OTHER_INPUTS,
    Finding,
    QuestionInfo,
    QuestionResult,
    Result,
    scored,
)
from rlgrade.run import ClassRun

BINS = 10


class Concern(StrEnum):
    """Why a student needs attention, most urgent first."""

    FAULT = "Grader fault"
    UNREADABLE = "Unreadable"
    UNGRADED = "Not graded yet"
    CHANGED = "Changed since it was marked"
    WAITING = "Awaiting marking"
    LOWERED = "Overridden to less than the grader now gives"
    UNSURE = "Lost marks only on varied inputs, for no known mistake"
    UNTIMED = "No submission time, so no late policy"
    LATE = "Late"
    UNLISTED = "Not on the roster"
    ABSENT = "On the roster, with no submission"
    SKIPPED = "Files that belong to no submission"


class Entry(NamedTuple):
    name: str
    detail: str = ""
    has_page: bool = True


class Row(NamedTuple):
    student: str
    name: str
    score: str
    standing: str
    scores: list[tuple[str, bool]]  # per question, with whether it lost marks
    mistakes: list["Mistake"]


@dataclass
class Difficulty:
    question: QuestionInfo
    scores: list[float] = field(default_factory=list)
    passed: int = 0
    waiting: int = 0  # while any do, the scores are mostly of those who wrote nothing

    @property
    def share(self) -> float | None:
        """The mean score, as a share of the question's points."""
        worth = self.question.points
        return fmean(self.scores) / worth if self.scores and worth and not self.waiting else None


@dataclass
class Mistake:
    question: str
    code: str  # see `wording.groups`
    example: Finding  # the first student's
    number: int
    students: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.code.partition(":")[0]

    @property
    def words(self) -> str:
        """All that a teacher may search for."""
        return f"{self.question} {self.code} {idea(self.label)[0]} {self.example.message[:300]}"


class Overview:
    def __init__(self, run: ClassRun, results: Iterable[Result], late_policy: bool = False) -> None:
        self.max_score = sum(question.points for question in run.questions)
        self.rows: list[Row] = []
        self.scores: list[float] = []
        self.difficulty = {question.id: Difficulty(question) for question in run.questions}
        self._mistakes: dict[tuple[str, str], Mistake] = {}
        self.lessons = Lessons()
        self._attention: dict[str, list[Entry]] = {group: [] for group in Concern}
        for result in results:
            if run.awaits(result):
                continue
            self._add(result)
            for group, detail in _concerns(result, late_policy):
                self._attention[group].append(Entry(result.student, detail))
        graded = {row.student for row in self.rows}
        self._attention |= {
            Concern.UNGRADED: [Entry(s, "", False) for s in run.students if s not in graded],
            Concern.UNLISTED: [Entry(s, "", s in graded) for s in run.unlisted],
            Concern.ABSENT: [Entry(student, "", False) for student in run.absent],
            Concern.SKIPPED: [Entry("", reason, False) for reason in run.skipped],
        }

    @property
    def attention(self) -> dict[str, list[Entry]]:
        return {group: entries for group, entries in self._attention.items() if entries}

    @property
    def mistakes(self) -> list[Mistake]:
        """Commonest first; among equals, those that name an idea which a lecture can address."""
        found = self._mistakes.values()
        return sorted(found, key=lambda m: (-len(m.students), m.label in NO_IDEA))

    @property
    def averages(self) -> dict[str, float]:
        return {"mean": fmean(self.scores), "median": median(self.scores)} if self.scores else {}

    @property
    def histogram(self) -> list[int]:
        """Count the marks in each tenth of the maximum; full marks join the last."""
        counts = [0] * BINS
        for score in self.scores:
            counts[min(int(round(BINS * score / (self.max_score or 1), 6)), BINS - 1)] += 1
        return counts

    def _add(self, result: Result) -> None:
        if result.score is not None and not result.excused:
            self.scores.append(result.score)
        mistakes = [
            m for question in result.questions for m in self._add_question(result, question)
        ]
        scores = {
            q.id: (wording.earned(q.score, q.max_score), q.status in ("failed", "missing"))
            for q in result.questions
        }
        self.rows.append(
            Row(
                student=result.student,
                name=result.origin.name,
                score=wording.earned(result.score, result.max_score),
                standing=wording.standing(result),
                scores=[scores.get(question, ("", False)) for question in self.difficulty],
                mistakes=mistakes,
            )
        )

    def _add_question(self, result: Result, question: QuestionResult) -> list[Mistake]:
        if difficulty := self.difficulty.get(question.id):
            difficulty.scores += [] if question.score is None else [question.score]
            difficulty.passed += question.status == "passed"
            difficulty.waiting += question.status == "manual" and not result.excused
        made = []
        for code, finding in wording.groups(question).items():
            key = question.id, code
            made.append(self._mistakes.setdefault(key, Mistake(*key, finding, len(self._mistakes))))
            made[-1].students.append(result.student)
            self.lessons.add(result, question.id, code, finding)
        return made


def _lowered(question: QuestionResult) -> bool:
    """An override that made up for a faulty check turns into a penalty once the check is fixed."""
    automatic = scored(question, question.max_score).score if question.overridden else None
    return (automatic or 0) > (question.score or 0)


def _concerns(result: Result, late_policy: bool) -> Iterable[tuple[str, str]]:
    if result.excused:
        return
    if result.status == "grader-error":
        faults = [f"{q.id}: {q.fault}" for q in result.questions if q.status == "grader-error"]
        yield Concern.FAULT, "\n".join(filter(None, [result.problem, *faults]))[-2000:]
    if result.status == "unreadable":
        yield Concern.UNREADABLE, result.problem
    if changed := [question.id for question in result.questions if question.needs_review]:
        yield Concern.CHANGED, ", ".join(changed)
    if any(question.status == "manual" for question in result.questions):
        yield Concern.WAITING, ""
    if lowered := [question.id for question in result.questions if _lowered(question)]:
        yield Concern.LOWERED, ", ".join(lowered)
    lost = (q for q in result.questions if q.status == "failed" and not q.overridden)
    if unsure := [question.id for question in lost if ONLY_ON_OTHER_INPUTS in question.notes]:
        yield Concern.UNSURE, ", ".join(unsure)
    if late := [adjustment.reason for adjustment in result.adjustments if adjustment.points < 0]:
        yield Concern.LATE, late[0]
    elif result.origin.marked_late and not (late_policy and result.origin.timed):
        yield Concern.LATE, "The LMS says so. No penalty was applied."
    elif late_policy and not result.origin.timed:
        yield Concern.UNTIMED, ""

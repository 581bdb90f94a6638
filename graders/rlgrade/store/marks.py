"""The instructor's marks, and how they combine with the automatic ones."""

from datetime import UTC, datetime
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace

from rlgrade.errors import UsageError
from rlgrade.results import FORMAT, QuestionInfo, QuestionResult, Result, scored

# The `basis` key of a question that stands in for one which never ran, so that it can be marked.
# Its value is the status that the submission had.
NOT_RUN = "not-run"
MAX_COMMENT = 10_000


class Conflict(UsageError):
    """The mark or the answer is no longer the one that the marker saw."""


class Change(Struct, frozen=True):
    """A mark that the instructor asks for."""

    student: str
    question: str
    score: float | None  # None withdraws the mark
    comment: str
    version: str


class Mark(Struct, frozen=True):
    question: str
    score: float | None  # None withdraws the mark
    out_of: float
    comment: str
    answer: str  # a digest of what was marked
    at: datetime
    not_run: bool = False


class Marks(Struct, kw_only=True):
    """Every mark that one student was ever given, oldest first."""

    format: int = FORMAT
    history: list[Mark]

    def of(self, question: str) -> list[Mark]:
        return [mark for mark in self.history if mark.question == question]

    def standing(self) -> dict[str, Mark]:
        latest = {mark.question: mark for mark in self.history}
        return {question: mark for question, mark in latest.items() if mark.score is not None}


def answer_digest(result: Result, question: QuestionResult) -> str:
    # Where no answer was found, the instructor judged by the files as a whole.
    marked = question.answer or f"\0{result.digest}"
    return sha256(marked.encode("utf-8")).hexdigest()[:32]


def version(result: Result, question: QuestionResult, marks: Marks) -> str:
    """Name what a marker has in front of them, so that saving over anything else is refused."""
    return f"{len(marks.of(question.id))}-{question.max_score}-{answer_digest(result, question)}"


def checked(change: Change, result: Result, marks: Marks, asked: list[QuestionInfo]) -> Mark:
    """Return the mark that a change makes, or refuse it."""
    question = next((q for q in markable(result, asked) if q.id == change.question), None)
    if question is None:
        raise UsageError(f"{change.student} has no question {change.question}.")
    if change.version != version(result, question, marks):
        raise Conflict("Not saved: another tab or a regrade has changed this. Reload to see how.")
    comment = change.comment.strip()
    if len(comment) > MAX_COMMENT:
        raise UsageError(f"A comment may have at most {MAX_COMMENT:,} characters.")
    if change.score is not None:
        if not 0 <= change.score <= question.max_score:
            raise UsageError(f"The score must be from 0 to {question.max_score:g}.")
        if not question.written and not comment:
            raise UsageError("An override needs a reason. The student will see it.")
    return Mark(
        question=question.id,
        score=change.score,
        out_of=question.max_score,
        comment=comment,
        answer=answer_digest(result, question),
        at=datetime.now(UTC).replace(microsecond=0),
        not_run=NOT_RUN in question.basis,
    )


def automatic(result: Result) -> Result:
    """Return the result without anything that marks or the late policy added to it."""
    result = replace(result, adjustments=[], excused=False)
    questions = [scored(q, q.max_score) for q in result.questions if NOT_RUN not in q.basis]
    if result.questions and not questions:
        unreadable = result.questions[0].basis[NOT_RUN] == "unreadable"
        result = replace(result, status="unreadable" if unreadable else "grader-error", score=None)
    return replace(result, questions=questions)


def markable(result: Result, asked: list[QuestionInfo]) -> list[QuestionResult]:
    """Return the result's questions, or stand-ins for them if the submission never ran."""
    return result.questions or [
        QuestionResult(
            info.id,
            "manual",
            None,
            info.points,
            title=info.title,
            written=info.written,
            basis={NOT_RUN: result.status},
        )
        for info in asked
    ]


def marked(result: Result, marks: Marks, asked: list[QuestionInfo]) -> Result:
    """Lay the standing marks over an automatic result's questions."""
    standing = marks.standing()
    # Marks on work that once ran must not hide that it is now unreadable.
    if not result.questions and not any(standing[q.id].not_run for q in asked if q.id in standing):
        return result
    questions = [_with_mark(result, q, standing.get(q.id)) for q in markable(result, asked)]
    return replace(result, questions=questions)


def _with_mark(result: Result, question: QuestionResult, mark: Mark | None) -> QuestionResult:
    if mark is None or mark.score is None:
        return question
    share = mark.score / mark.out_of if mark.out_of else 1.0
    gained_points = not mark.out_of and question.max_score > 0
    return replace(
        question,
        status="passed" if share == 1 else "failed",
        score=round(share * question.max_score, 4),
        comment=mark.comment,
        overridden=not question.written,
        needs_review=gained_points or mark.answer != answer_digest(result, question),
    )

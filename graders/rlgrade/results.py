"""The one record that grading produces and that every report and export reads."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from rlgrade.origin import Origin
from rlgrade.pictures import Picture
from rlgrade.submission import Cell

FORMAT = 1
# The `basis` key of a question that stands in for one which never ran, so that it can be marked.
# Its value is the status that the submission had.
NOT_RUN = "not-run"
# The keys of a question's `rests_on`, worded for the marker. FILE is followed by a path.
CODE, FILE, IMAGES, PLOTS = "the code that it uses", "the file ", "an image", "a plot"
# A note on a loss that is less sure than most, since a drafted check chose the inputs.
ONLY_ON_OTHER_INPUTS = (
    "It is right on the notebook's own calls, and loses marks only on other inputs. "
    "If the task rules those out, tell your teacher."
)


class Excerpt(Struct, frozen=True):
    """Some lines of the student's own code."""

    place: str  # "cell 4" or "helpers.py"
    first_line: int
    code: str
    line: int | None = None  # the line at fault, where known


class Finding(Struct, omit_defaults=True):
    """A mistake that cost marks."""

    code: str
    message: str
    criterion: str = ""
    hint: str = ""
    call: str = ""  # code to paste into the notebook
    expected: str = ""
    actual: str = ""
    excerpts: list[Excerpt] = []  # the definition, or a traceback's frames from the outside in
    picture: Picture | None = None
    long_call: str = ""  # the very call, where it is too long for `call`, which then checks anew


class Criterion(Struct):
    """One check's share of its question."""

    title: str
    weight: float
    credit: float  # from 0 to 1
    hidden: bool = False


class QuestionResult(Struct):
    id: str
    status: Literal["passed", "failed", "missing", "manual", "grader-error"]
    score: float | None  # None while it awaits marking, and after a grader error
    max_score: float
    findings: list[Finding] = []
    notes: list[str] = []
    title: str = ""
    criteria: list[Criterion] = []
    written: bool = False
    answer: str = ""  # a written answer's text, or the code of the graded names
    fault: str = ""  # what went wrong in the grader; for the instructor's eyes only
    comment: str = ""  # from the instructor, with a manual mark or an override
    overridden: bool = False
    needs_review: bool = False  # what the instructor marked has changed since
    basis: dict[str, str] = {}  # digests of what the verdict rests on; a change reruns it
    rests_on: dict[str, str] = {}  # digests of the work behind `answer`; a change flags its mark
    shown: list[Cell] = []  # a written answer as its marker sees it, after the plots above it
    misplaced: str = ""  # how a written answer's place differs from the handout's
    unjudged: bool = False  # the checks could not tell its mistakes from those of a helper
    # The findings with all that hidden checks found. No output holds this field.
    in_full: list[Finding] | UnsetType = UNSET

    @property
    def waiting(self) -> bool:
        """Whether a person has yet to give or confirm its mark."""
        return self.score is None or self.needs_review


class Adjustment(Struct):
    """A line of its own in the mark, such as a late penalty."""

    reason: str
    points: float


class Result(Struct, kw_only=True):
    format: int = FORMAT
    assignment: str
    student: str
    status: Literal["graded", "unreadable", "grader-error"]
    score: float | None
    max_score: float
    questions: list[QuestionResult] = []
    notes: list[str] = []
    problem: str = ""  # why there is no score
    adjustments: list[Adjustment] = []
    excused: bool = False
    origin: Origin = Origin()
    seed: int = 0
    confinement: list[str] = []  # the guards that held
    digest: str = ""  # of the submitted files

    @property
    def final(self) -> bool:
        """Whether the score may go to a gradebook."""
        waiting = any(question.waiting for question in self.questions)
        return self.status == "graded" and not self.excused and not waiting


class ListedItem(Struct, frozen=True):
    """A rubric item as `assignment.toml` gives it."""

    points: float
    comment: str


class QuestionInfo(Struct):
    id: str
    title: str
    points: float
    written: bool = False
    rubric: str = ""
    model_answer: str = ""
    text: list[Cell] = []  # the question, as the handout puts it
    items: dict[str, ListedItem] = {}


def scored(question: QuestionResult, points: float) -> QuestionResult:
    """Return the question with the automatic mark that its criteria earn out of `points`."""
    question = replace(question, max_score=points, comment="", overridden=False, needs_review=False)
    if question.written:
        needs_a_look = question.answer or question.misplaced
        status, score = ("manual", None) if needs_a_look else ("missing", 0.0)
    elif question.fault:
        status, score = "grader-error", None
    elif question.unjudged:
        status, score = "manual", None
    elif not question.criteria:
        status, score = "missing", 0.0
    else:
        total = sum(criterion.weight for criterion in question.criteria)
        earned = sum(criterion.weight * criterion.credit for criterion in question.criteria)
        status, score = "passed" if earned == total else "failed", round(points * earned / total, 4)
    return replace(question, status=status, score=score)


def totalled(result: Result) -> Result:
    """Return the result with the status, score and maximum that its parts add up to."""
    if not result.questions:
        return result
    max_score = round(sum(question.max_score for question in result.questions), 4)
    if any(question.status == "grader-error" for question in result.questions):
        return replace(result, status="grader-error", score=None, max_score=max_score)
    earned = sum(question.score or 0.0 for question in result.questions)
    earned += sum(adjustment.points for adjustment in result.adjustments)
    return replace(result, status="graded", score=round(max(earned, 0.0), 4), max_score=max_score)

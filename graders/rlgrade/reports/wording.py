"""What every kind of report says about a result, so that they all say the same."""

import re
from collections import Counter
from itertools import groupby
from typing import NamedTuple
from unicodedata import bidirectional

from rlgrade.results import NOT_RUN, Excerpt, Finding, QuestionResult, Result

OUR_FAULT = "The grader failed here. That is not your fault, and it is not a zero."
# Terminal escapes, and the characters that reverse the text after them.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Editors put these in Arabic and Hebrew text.
_EMBEDDINGS = "\u202a\u202b\u202c\u2066\u2067\u2068\u2069"
BLANK = "not-written"  # in place of `exception`, where the code is still the handout's
_UNWRITTEN = re.compile(r"is not written yet|'ellipsis'")
_RAISED = re.compile(r"raised (\w+(?:: [^\n]*?)?)(?:\.$|\. [A-Z]|\n|$)")
_POINTER = re.compile(r"(?<=\.) Below .*")  # to evidence, which only the finding itself has
_NUMBER = r"(?<![\w.])-?\d+(\.\d+)?"
UNEXPLAINED = ("The result is not what", "This does not hold")


class Voice(NamedTuple):
    """Evidence speaks to a student, and to a teacher about one."""

    you: str
    your: str
    yours: str


TO_STUDENT, TO_TEACHER = Voice("you", "your", "yours"), Voice("they", "their", "theirs")


class NextStep(NamedTuple):
    question: QuestionResult
    message: str


def visible(text: str) -> str:
    """Spell out control characters, other than line breaks and tabs."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def direction(text: str) -> str:
    """Return "rtl" or "ltr". Right-to-left prose is often full of English terms."""
    kinds = Counter(() if text.isascii() else map(bidirectional, text[:2000]))
    return "rtl" if 2 * (kinds["R"] + kinds["AL"]) > kinds["L"] else "ltr"


def paragraphs(text: str) -> list[tuple[str, str]]:
    """Split someone's prose into runs of lines, each with its direction."""
    lines = text.translate(dict.fromkeys(map(ord, _EMBEDDINGS))).split("\n")
    return [(way, "\n".join(run)) for way, run in groupby(lines, direction)]


def points(value: float | None, digits: int = 2) -> str:
    return "" if value is None else f"{round(value, digits) + 0.0:.10g}"


def earned(score: float | None, maximum: float, digits: int = 2) -> str:
    """Round a score, but never to full marks or to nothing."""
    for places in range(digits, 7):
        shown = points(score, places)
        if score in (0, maximum) or shown not in ("0", points(maximum, places), points(maximum)):
            break
    return shown


def count(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"


def mark(scored: Result | QuestionResult) -> str:
    if scored.score is None:
        return "No mark yet"
    if not scored.max_score:
        return "No points" if isinstance(scored, QuestionResult) else "Nothing was checked"
    return f"{earned(scored.score, scored.max_score)} / {points(scored.max_score)}"


def verdict(question: QuestionResult) -> str:
    if question.status == "failed":
        return "Partly right" if question.score else "Failed"
    return {
        "passed": "Passed",
        "missing": "Not found",
        "manual": "Awaits marking",
        "grader-error": "Grader fault",
    }[question.status]


def caveats(result: Result) -> list[str]:
    """Tell the student why there is no mark, or why it may still change."""
    said = []
    if result.excused:
        said.append("You are excused from this assignment, so this mark does not count.")
    if result.status == "unreadable":
        said.append(f"Your submission could not be read. {result.problem}".strip())
    if result.status == "grader-error":
        said.append("The grader failed on your work. That is not your fault, and it is not a zero.")
    if result.excused:
        return said
    if waiting := [q.max_score for q in result.questions if q.status == "manual"]:
        worth = points(sum(waiting))
        said.append(f"Still to be marked: {count(len(waiting), 'answer')}, worth up to {worth}.")
    if stale := [q.id for q in result.questions if q.needs_review]:
        said.append(f"Changed since it was marked, so the mark may change: {', '.join(stale)}.")
    return said


def next_step(result: Result) -> NextStep | None:
    """Pick the one thing to fix. Later questions build on earlier ones, so take the earliest."""
    for question in sorted(result.questions, key=lambda question: question.written):
        if question.status not in ("failed", "missing"):
            continue
        if question.findings:
            return NextStep(question, _POINTER.sub("", question.findings[0].message))
        if question.status == "missing":
            return NextStep(question, (question.notes or ["No answer was found."])[0])
        if question.comment and NOT_RUN not in question.basis:
            return NextStep(question, question.comment)
    return None


def groups(question: QuestionResult) -> dict[str, Finding]:
    """Return a question's first finding of each kind, by a name that classmates' would share."""
    raised = [finding for finding in question.findings if finding.code == "exception"]
    blank = any(_UNWRITTEN.search(finding.message) for finding in raised)
    first: dict[str, Finding] = {}
    for finding in question.findings:
        first.setdefault(BLANK if blank and finding in raised else _kind(finding), finding)
    return first


def _kind(finding: Finding) -> str:
    """Two codes say too little: exceptions differ by their text, and wrong values by ours."""
    if finding.code == "exception" and (error := _RAISED.search(finding.message)):
        detail = error[1]
    elif finding.code == "wrong-value" and not finding.message.startswith(UNEXPLAINED):
        detail = re.split(r"\.(?: |$)", finding.message, maxsplit=1)[0]
    else:
        return finding.code
    return f"{finding.code}: {re.sub(_NUMBER, '#', ' '.join(detail.split()))[:80]}"


def whole_reason(result: Result) -> str:
    """Return the one reason that was given for every question of work that never ran."""
    reasons = {q.comment if NOT_RUN in q.basis else "" for q in result.questions}
    return reasons.pop() if len(reasons) == 1 else ""


def standing(result: Result) -> str:
    """Tell the instructor, in a word or two, what keeps a mark from the gradebook."""
    if result.excused:
        return "excused"
    if result.status != "graded":
        return result.status
    if any(question.needs_review for question in result.questions):
        return "changed since marked"
    return "" if result.final else "awaits marking"


def place(excerpt: Excerpt) -> str:
    return excerpt.place if excerpt.line is None else f"{excerpt.place}, line {excerpt.line}"


def numbered(code: str, first_line: int = 1) -> list[tuple[int, str]]:
    return list(enumerate(code.rstrip().split("\n"), first_line))

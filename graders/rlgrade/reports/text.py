"""Feedback as lines of text."""

from collections.abc import Iterator

from rlgrade.pictures import Walk
from rlgrade.reports import walks, wording
from rlgrade.results import Excerpt, Finding, QuestionResult, Result

Line = tuple[str, str]  # the text, and its style on a terminal
STYLES = {"passed": "green", "failed": "red", "missing": "red"}


def feedback_text(result: Result) -> str:
    return "".join(f"{text}\n" for text, _ in feedback_lines(result))


def feedback_lines(result: Result) -> Iterator[Line]:
    return ((wording.visible(text), style) for text, style in _feedback(result))


def _feedback(result: Result) -> Iterator[Line]:
    yield f"{result.assignment}: {wording.mark(result)}", "bold"
    for adjustment in result.adjustments:
        yield f"{adjustment.reason}: {wording.points(adjustment.points)}", "yellow"
    for caveat in wording.caveats(result):
        yield caveat, "yellow"
    if step := wording.next_step(result):
        yield _labelled(f"Fix next, in {step.question.id}: ", step.message, hang=2), "bold"
    if reason := wording.whole_reason(result):
        yield _labelled("Mark set by your instructor: ", reason, hang=2), ""
    else:
        yield from _questions(result.questions)
    if result.notes:
        yield "", ""
    for note in result.notes:
        yield _labelled("Note: ", note), ""


def _questions(questions: list[QuestionResult]) -> Iterator[Line]:
    spaced = True
    for question in questions:
        details = list(_details(question))
        if spaced or details:
            yield "", ""
        score = "" if question.score is None else f" ({wording.mark(question)})"
        style = STYLES.get(question.status, "yellow")
        yield f"{wording.verdict(question)}: {question.id}{score}", f"bold {style}"
        yield from details
        spaced = bool(details)


def _details(question: QuestionResult) -> Iterator[Line]:
    if question.status == "grader-error":
        yield f"  {wording.OUR_FAULT}", ""
    if question.comment:
        label = "Mark set by your instructor" if question.overridden else "Your instructor"
        yield _labelled(f"  {label}: ", question.comment, hang=4), ""
    shown = None
    for index, finding in enumerate(question.findings):
        if index:
            yield "", ""
        yield from _finding(finding, [] if finding.excerpts == shown else finding.excerpts)
        shown = finding.excerpts
    for note in question.notes:
        yield _labelled("  Note: ", note), ""


def _finding(finding: Finding, excerpts: list[Excerpt]) -> Iterator[Line]:
    yield _labelled("  ", f"{finding.message} [{finding.code}]"), ""
    for excerpt in excerpts:
        yield f"  Your code ({wording.place(excerpt)}):", "dim"
        for number, line in wording.numbered(excerpt.code, excerpt.first_line):
            at_fault = number == excerpt.line
            yield f"  {'>' if at_fault else ' '} {number:3} | {line}", "bold" if at_fault else ""
    if isinstance(finding.picture, Walk):
        for line, is_marked in walks.lines(finding.picture):
            yield _labelled("  ", line), "bold" if is_marked else ""
    if finding.call:
        yield "  Paste this into your notebook to see it:", "dim"
        yield _labelled("    ", finding.call), "cyan"
    if finding.expected:
        yield _labelled("  Expected: ", finding.expected), ""
    if finding.actual:
        yield _labelled("  You gave: ", finding.actual), ""
    if finding.hint:
        yield _labelled("  Hint: ", finding.hint), "italic"


def _labelled(label: str, text: str, hang: int | None = None) -> str:
    """Indent every further line, so that a student's text cannot pass for a line of ours."""
    return label + text.rstrip().replace("\n", "\n" + " " * (hang or len(label)))

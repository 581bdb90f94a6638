"""What to teach again: the ideas that most students missed, each with a nameless example."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from rlgrade.reports import wording
from rlgrade.results import Finding, Result

MAX_LESSONS = 5
MAX_COMPARED = 8
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d*)?(?:e[-+]?\d+)?")
PROSE = re.compile(r"#.*|['\"][\s\S]*['\"]")  # comments, and all from the first quote to the last
NO_IDEA = (wording.BLANK, "exception", "timeout", "crash", "wrong-shape", "wrong-value")


@dataclass
class Lesson:
    title: str
    advice: str
    example: Finding
    question: str  # the example's
    students: set[str] = field(default_factory=set)
    questions: dict[str, None] = field(default_factory=dict)  # in order

    @property
    def compared(self) -> list[tuple[float, float]]:
        return _compared(self.example)


class Lessons:
    """One idea may be missed in several questions. A nameless mistake belongs to its own."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, ...], Lesson] = {}

    def add(self, result: Result, question: str, group: str, finding: Finding) -> None:
        is_nameless = finding.code in NO_IDEA
        if is_nameless and finding.code != "wrong-value":
            return
        title, advice = idea(finding.code)
        if is_nameless:
            title = f"What `{question}` should give"
        example = _anonymous(finding, result)
        key = (group, question) if is_nameless else (group,)
        lesson = self._found.setdefault(key, Lesson(title, advice, example, question))
        lesson.students.add(result.student)
        lesson.questions[question] = None
        if _clarity(example) > _clarity(lesson.example):
            lesson.example, lesson.question = example, question

    def commonest(self) -> list[Lesson]:
        found = self._found.values()
        return sorted(found, key=lambda one: (-len(one.students), not one.advice))[:MAX_LESSONS]


def idea(code: str) -> tuple[str, str]:
    """Return a title and a way to teach it. An assignment's own code has only its words."""
    title, advice = _ideas().get(code, [code.replace("-", " ").capitalize(), ""])
    return title, advice


@cache
def _ideas() -> dict[str, list[str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _clarity(finding: Finding) -> tuple[bool, bool, bool]:
    return bool(finding.picture), bool(finding.excerpts), bool(_compared(finding))


def _compared(finding: Finding) -> list[tuple[float, float]]:
    """Pair the expected and the given numbers, where both are a few numbers and nothing else."""
    texts = [re.sub(r"\barray\b", "", text) for text in (finding.expected, finding.actual)]
    if any(NUMBER.sub("", text).strip(" \n,()[]") for text in texts):
        return []
    ours, theirs = ([float(number) for number in NUMBER.findall(text)] for text in texts)
    return list(zip(ours, theirs, strict=True)) if len(ours) == len(theirs) <= MAX_COMPARED else []


def _anonymous(finding: Finding, result: Result) -> Finding:
    """Leave out whatever bears its author's name."""
    names = set(re.findall(r"[^\W_]{3,}", f"{result.student} {result.origin.name}".casefold()))

    def is_signed(*texts: str) -> bool:
        return not names.isdisjoint(re.findall(r"[^\W_]+", " ".join(texts).casefold()))

    excerpts = [e for e in finding.excerpts if not is_signed(e.place, *PROSE.findall(e.code))]
    actual = "" if is_signed(finding.actual) else finding.actual
    return replace(finding, excerpts=excerpts, actual=actual, call="", hint="")

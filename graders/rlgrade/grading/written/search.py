"""Look for one written answer in a notebook: by its label, its question, or its neighbours.

Each way is tried in turn, the surest first. An answer runs on through the cells that the student
added, until the lesson resumes.
"""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from rlgrade.grading.assignment.settings import Place
from rlgrade.grading.written.labels import labels_of, other_labels, typed, without_tools
from rlgrade.grading.written.lesson import ADDED, Lesson, Line, letters, words
from rlgrade.submission import Cell

SENTENCE = 20  # letters; less than this is a name, a title or a remark
_ANSWER_WORD = r"(?:(?:my|our) )?(?:answers?|response|solution)"
_BARE_LABEL = re.compile(rf"(?i)\A[ \t#*_>]*{_ANSWER_WORD}[ \t*_]*(?::(?:\*\*|__)?|\n|\Z)")
_NUMBERING = re.compile(rf"^(?:(?:{_ANSWER_WORD}|question|q?\d*|to|for) )+")
_DEFINES = re.compile(r"(?m)^(?:def|class) ")


class Part(NamedTuple):
    cell: int
    text: str
    is_code: bool = False


class Found(NamedTuple):
    at: int | None  # the cell with the label or the question
    parts: list[Part]
    how: str = ""  # for the marker, unless it is just where the handout has it


class Search:
    """`titles` has every written question. Without them or a handout, only labels are known."""

    def __init__(self, cells: Sequence[Cell], lesson: Lesson, titles: dict[str, str]) -> None:
        self.cells, self.lesson, self.titles = cells, lesson, titles

    @cached_property
    def lines(self) -> list[list[Line]]:
        return [self.lesson.lines(c.source) if c.kind != "code" else [] for c in self.cells]

    def find(self, id: str, place: Place | None) -> Found:
        """Return the first way of looking that finds text, or else the first that finds a place."""
        blank = Found(None, [])
        for found in self._tries(id, place):
            if found.parts:
                return found
            blank = found if blank.at is None else blank
        return blank

    def _tries(self, id: str, place: Place | None) -> Iterator[Found]:
        if place and (placed := self._placed(place)):
            yield placed
            return
        labelled = self._labelled(id)
        yield labelled
        yield self._assigned(id)
        yield (asked := self._by_question(id, labelled.at))
        yield self._by_title(id)
        if labelled.at is None and asked.at is None:
            yield self._by_neighbour(id)

    def _placed(self, place: Place) -> Found | None:
        """Return None if the cell above the answer is gone."""
        cells = [cell.source.split("\n") for cell in self.cells]
        above = (n for n, lines in enumerate(cells) if place.after in map(str.strip, lines))
        if (at := next(above, None)) is None:
            return None
        parts = []
        for index, lines in enumerate(cells[at + 1 :], at + 1):
            if any(line.strip() in place.before for line in lines):
                break
            own = "\n".join(line for line in lines if line.strip() not in place.given)
            parts.append(Part(index, typed(without_tools(own)), self.cells[index].kind == "code"))
        return Found(at, [part for part in parts if part.text])

    def _labelled(self, id: str) -> Found:
        labels = [(n, m) for n, c in enumerate(self.cells) if (m := labels_of(id).search(c.source))]
        parts: dict[str, Part] = {}  # by text: a copied cell says nothing new
        for index, match in labels:
            rest = labels_of(id).sub("", self.cells[index].source[match.end() :])
            for part in self._from(id, index, rest):
                parts.setdefault(part.text, part)
        if not labels:
            return Found(None, [])
        at = labels[0][0]
        moved = any(part.cell != at for part in parts.values())
        how = "Some or all of it is outside its own cell." if moved else ""
        return Found(at, list(parts.values()), how)

    def _assigned(self, id: str) -> Found:
        for index, cell in reversed(list(enumerate(self.cells))):
            if cell.kind == "code" and id in cell.source and (text := _string(cell.source, id)):
                return Found(index, [Part(index, text)], f"It is in the variable `{id}`.")
        return Found(None, [])

    def _by_question(self, id: str, labelled: int | None) -> Found:
        found = Found(None, [])
        prompt, question = self.lesson.prompts.get(id), self.lesson.question(id)
        if question is None:
            return found
        for index, lines in enumerate(self.lines):
            asking = [n for n, line in enumerate(lines) if prompt in line.passages]
            quoted = sum(letters(lines[n].text) for n in asking if len(lines[n].passages) == 1)
            if quoted < min(2 * SENTENCE, letters(question.text) / 2):
                continue
            own = [line for line in lines[asking[0] :] if prompt not in line.passages]
            rest = labels_of(id).sub("", self._until_lesson(id, own))
            how = "It is above its label." if index == labelled else "It was found by its question."
            found = Found(index, self._from(id, index, _BARE_LABEL.sub("", rest.strip())), how)
            if found.parts:
                break
        return found

    def _by_title(self, id: str) -> Found:
        for index, lines in enumerate(self.lines):
            named = next((n for n, line in enumerate(lines) if self.names(line.text) == id), None)
            # A section of the lesson may have the question's title too.
            if named is None or self.cells[index].source in self.lesson.sources:
                continue
            own = [
                line
                for line in lines[named + 1 :]
                if not line.passages or self._asks_another(id, line)
            ]
            if parts := self._from(id, index, self._until_lesson(id, own)):
                return Found(index, parts, "It was found under the question's name.")
        return Found(None, [])

    def _by_neighbour(self, id: str) -> Found:
        """The answer may have been typed over the whole of the question's cell."""
        above = self.lesson.prompts.get(id, 0) - 1
        if above >= 0 and above not in self.lesson.prompts.values():
            for index, lines in enumerate(self.lines):
                if any(line.passages == {above} for line in lines):
                    parts = [part for part in self._below(id, index, False) if not part.is_code]
                    how = "Its question is gone; this stands in its place."
                    return Found(parts[0].cell if parts else None, parts, how)
        return Found(None, [])

    def _from(self, id: str, index: int, rest: str) -> list[Part]:
        """Return the answer that starts with `rest`, the end of a cell, and may go on below."""
        rest, *beyond = other_labels(id, self.titles).split(rest, maxsplit=1)
        following = self.lesson.after(id)
        if following and self.lesson.passages[following].cell == self.lesson.answer_cells[id]:
            lines = self.lesson.lines(rest)
            rest = "\n".join(line.text for line in lines if following not in line.passages)
        first = Part(index, typed(rest), self.cells[index].kind == "code")
        parts = [first, *([] if beyond else self._below(id, index, bool(first.text)))]
        return [part for part in parts if part.text]

    def _below(self, id: str, at: int, begun: bool) -> list[Part]:
        """Return the cells that the student added, as far as the place where the lesson goes on."""
        parts: list[Part] = []
        bounded, given_code = self._is_bounded(id, at), self.lesson.code_cells_after(id)
        for index in range(at + 1, len(self.cells)):
            cell = self.cells[index]
            text = typed(without_tools(cell.source))
            if labels_of(id).search(text) or other_labels(id, self.titles).search(text):
                break
            if cell.kind == "code":
                if text and not bounded and (_DEFINES.search(text) or not self.lesson.cells):
                    break
                if text and (not given_code or is_prose(text)):
                    parts.append(Part(index, text, True))
                continue
            titled = text.startswith("#") and not _BARE_LABEL.match(text)
            if titled and not bounded and (begun or not self.lesson.cells):
                break
            end = self._lesson_resumes(id, self.lines[index])
            if end is not None:
                own = (line.text for line in self.lines[index][:end] if not line.passages)
                text = typed(without_tools("\n".join(own)))
            if (words(text) or end is None) and text and not _BARE_LABEL.fullmatch(text):
                parts.append(Part(index, text))
                begun = True
            if end is not None:
                break
        # Code at the end belongs to the answer only if it says or shows something.
        while parts and parts[-1].is_code and not self.speaks(parts[-1].cell):
            parts.pop()
        return parts

    def _is_bounded(self, id: str, at: int) -> bool:
        """Whether the lesson's next passage is there to end the answer. If not, a heading does."""
        following = self.lesson.after(id)
        if following is None:
            return id in self.lesson.prompts
        return any(following in line.passages for lines in self.lines[at:] for line in lines)

    def _lesson_resumes(self, id: str, lines: list[Line]) -> int | None:
        """Return the line of a text cell at which the handout or another answer takes over."""
        prompt, following = self.lesson.prompts.get(id), self.lesson.after(id)
        given = [line for line in lines if line.passages and prompt not in line.passages]
        for number, line in enumerate(lines):
            telling = line.text.startswith("#") or letters(line.text) >= SENTENCE
            expected = telling and not line.passages.isdisjoint({following, ADDED})
            if expected or self._asks_another(id, line):
                return number
        return 0 if given and 2 * _letters(given) >= _letters(lines) else None

    def _until_lesson(self, id: str, lines: list[Line]) -> str:
        ends = (n for n, line in enumerate(lines) if self._asks_another(id, line))
        return "\n".join(line.text for line in lines[: next(ends, None)])

    def _asks_another(self, id: str, line: Line) -> bool:
        prompts = self.lesson.prompts
        asked = {other for other, prompt in prompts.items() if prompt in line.passages}
        if asked and prompts.get(id) not in line.passages and letters(line.text) >= SENTENCE:
            return True
        return line.text.startswith(("#", "**")) and self.names(line.text) not in (None, id)

    def names(self, line: str) -> str | None:
        """Return the question whose id or title the line is, as in "### Q2: training return"."""
        said = " ".join(words(line[:300]))
        return self._named.get(said) or self._named.get(_NUMBERING.sub("", said))

    @cached_property
    def _named(self) -> dict[str, str]:
        pairs = ((name, id) for id, title in self.titles.items() for name in (id, title))
        return {said: id for name, id in pairs if (said := " ".join(words(name)))}

    def own_code(self, code: str) -> list[str]:
        return [line for line in code.split("\n") if line.strip() not in self.lesson.code]

    def speaks(self, index: int) -> bool:
        """Whether a code cell holds a plot or a sentence, as an answer would."""
        cell = self.cells[index]
        lines = self.own_code(cell.source)
        if not lines or (_DEFINES.search(cell.source) and not cell.images):
            return False
        return bool(cell.images) or is_prose(cell.source) or has_sentence(lines)


def has_sentence(code: Iterable[str]) -> bool:
    """Whether a comment or a string holds six words in a row. Code never does."""
    return any(re.search(r"(?<!\w)(?:[^\W\d]++[,;.']? ){5}[^\W\d]", line) for line in code)


def is_prose(code: str) -> bool:
    """Whether a code cell has only comments and strings, or is text in the wrong kind of cell."""
    body = parsed(code)
    if body is None:
        plain = has_sentence(code.split("\n")) or not re.search(r"[=(%!]", code)
        return plain and not _DEFINES.search(code)
    return all(isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant) for n in body)


def _letters(lines: list[Line]) -> int:
    return sum(letters(line.text) for line in lines)


def _string(source: str, id: str) -> str:
    for node in reversed(parsed(source) or []):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=str(text))):
                if name == id:
                    return typed(text.encode(errors="replace").decode())
    return ""


def parsed(source: str) -> list[ast.stmt] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None

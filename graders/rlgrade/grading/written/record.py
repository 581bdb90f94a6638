"""A written question's record: the answer, as its marker will see it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from rlgrade.fingerprints import fingerprint
from rlgrade.grading.assignment.settings import GIVEN_FILES, Assignment, Place, files_in
from rlgrade.grading.written.doubt import doubt
from rlgrade.grading.written.labels import PLACEHOLDER, label
from rlgrade.grading.written.lesson import Lesson
from rlgrade.grading.written.search import Found, Part, Search
from rlgrade.notebook.images import is_linked, named_pastes
from rlgrade.results import IMAGES, PLOTS, QuestionResult
from rlgrade.submission import Cell, without_data

__all__ = ["PLACEHOLDER", "label", "lesson_of", "written_answer", "written_results"]

MAX_CHARACTERS = 50_000
PLOTS_ABOVE = 3  # cells


def written_answer(cells: list[Cell], id: str, place: Place | None = None) -> str:
    """Return the answer's text, as far as it can be found without the handout."""
    return _text(Search(_plain(cells), Lesson([], {}), {}).find(id, place).parts)[:MAX_CHARACTERS]


def written_results(
    assignment: Assignment, cells: list[Cell], files: Collection[str], handout: Sequence[Cell]
) -> dict[str, QuestionResult]:
    """Return each written question's record, still without its points.

    `files` names what lies beside the notebook. `handout` is the master's blank cells, if any.
    """
    asked = {id: q for id, q in assignment.questions.items() if q.is_prose}
    if not asked:
        return {}
    titles = {id: question.title for id, question in asked.items()}
    search = Search(_plain(cells), lesson_of(assignment, handout), titles)
    found = {id: search.find(id, question.place) for id, question in asked.items()}
    root = assignment.folder / GIVEN_FILES
    given = {path.relative_to(root).as_posix() for path in files_in(root)}
    shown = {image.link for cell in cells for image in cell.images}
    own = [name for name in files if name not in given and name not in shown]
    return {id: _result(search, id, found, own) for id in asked}


def lesson_of(assignment: Assignment, handout: Sequence[Cell]) -> Lesson:
    asked = assignment.questions.items()
    places = tuple((id, q.place.after if q.place else None) for id, q in asked if q.is_prose)
    return _lesson(tuple(handout), places)


@lru_cache(maxsize=4)
def _lesson(handout: tuple[Cell, ...], places: tuple[tuple[str, str | None], ...]) -> Lesson:
    return Lesson(_plain(handout), dict(places))


def _result(search: Search, id: str, found: dict[str, Found], files: list[str]) -> QuestionResult:
    result = QuestionResult(id, "missing", 0.0, 0.0, written=True)
    result.basis = dict.fromkeys(["grader", f"names of {id}", "master"], "")
    own = found[id]
    text = _text(own.parts)
    result.answer, result.misplaced = text[:MAX_CHARACTERS], own.how
    if len(text) > MAX_CHARACTERS:
        result.notes = [f"Only the first {MAX_CHARACTERS:,} characters of this answer are shown."]
    if not text:
        own = doubt(search, id, found, files)
        result.misplaced = own.how
        result.notes = [f"No answer was found. Write it under a line `{label(id)}`."]
    if text or result.misplaced:
        others = [other.at for name, other in found.items() if name != id and other.at is not None]
        above = [] if own.at is None else _plots_above(search.cells, own.at, others)
        result.shown = [*above, *_shown(search.cells, own.parts, with_gaps=bool(text))]
    result.rests_on = {PLOTS: _digest(cell for cell in result.shown if not cell.source)}
    if illustrated := [cell for cell in result.shown if cell.source and cell.images]:
        result.rests_on[IMAGES] = _digest(illustrated)
    return result


def _plain(cells: Sequence[Cell]) -> list[Cell]:
    return [replace(without_data(cell), source=named_pastes(cell.source)) for cell in cells]


def _text(parts: list[Part]) -> str:
    return "\n\n".join(part.text for part in parts)


def _plots_above(cells: Sequence[Cell], at: int, other_questions: list[int]) -> list[Cell]:
    """Return the plots since the question before, or its plots if no code stands between."""
    plots: list[Cell] = []
    passed_code = False
    for index in range(at - 1, -1, -1):
        if len(plots) == PLOTS_ABOVE or (index in other_questions and passed_code):
            break
        if cells[index].kind == "code":
            passed_code = True
            if cells[index].images:
                plots.append(Cell("code", "", images=cells[index].images))
    return plots[::-1]


def _shown(cells: Sequence[Cell], parts: list[Part], with_gaps: bool) -> Iterator[Cell]:
    """Yield the parts with their images, and `with_gaps`, the plots of given code between them."""
    room, last = MAX_CHARACTERS, len(cells)
    for part in parts:
        if room <= 0:
            return
        for between in cells[last + 1 : part.cell]:
            if with_gaps and between.kind == "code" and between.images:
                yield Cell("code", "", images=between.images)
        cell, text = cells[part.cell], part.text[:room]
        images = tuple(i for i in cell.images if cell.kind == "code" or is_linked(i, text))
        kind = "code" if part.is_code else "raw" if cell.kind == "raw" else "markdown"
        yield replace(cell, kind=kind, source=text, execution_count=None, images=images)
        room, last = room - len(text), part.cell


def _digest(cells: Iterable[Cell]) -> str:
    return fingerprint(" ".join(image.file for cell in cells for image in cell.images))

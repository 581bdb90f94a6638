"""Read a solved notebook, and take its answers out of what students get."""

import re
from pathlib import Path

from rlgrade.authoring.drafting import cleaning, given, questions, traces
from rlgrade.authoring.drafting.hiding import hide_answers
from rlgrade.authoring.drafting.homework import Asked, Homework
from rlgrade.authoring.drafting.kin import with_our_markers
from rlgrade.authoring.drafting.sheet import Line, Sheet
from rlgrade.authoring.drafting.stubs import hand_out_broken_code
from rlgrade.authoring.importing.conversion import ATTACHED, title_of
from rlgrade.authoring.importing.draft import Draft, Item, checkpoint
from rlgrade.checks.imported import as_python
from rlgrade.grading.assignment.versions import has_markers, solution, versions
from rlgrade.notebook.folder.layout import Layout
from rlgrade.notebook.members import root
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.reading import read_cells
from rlgrade.notebook.statements import defines
from rlgrade.submission import Cell


def from_notebook(path: Path, read: Draft, listed: str | None) -> Homework:
    """Another tool's tests are not kept, but they run with the solution, to show its calls."""
    whole = {solution(cell.source): cell for cell in read_cells(path.read_bytes(), path.name)}
    cells = [_as_meant(cell, whole.get(cell.source), listed) for cell in read.cells]
    sheets = [Sheet(cell, f"cell {number}") for number, cell in enumerate(cells, start=1)]
    homework = Homework(title_of(read.cells, path), sheets)
    tests = {
        item.id: "\n".join(as_python(test.kind, test.source) for test in item.tests)
        for item in read.items
    }
    for item in read.items:
        sheet = sheets[item.cell]
        sheet.drop([line for line in sheet.lines if line.text == checkpoint(item.id)])
        if any(test.hidden or test.kind != "cell" for test in item.tests):
            sheet.lines += [Line(text, "solution") for text in tests[item.id].splitlines()]
    if listed is None:
        homework.placed = [
            i for i in read.items if i.written and not _has_functions(sheets[i.cell])
        ]
    given.read_given(homework, given.beside_notebook(homework, path.resolve().parent))
    ask(homework, listed)
    cleaning.withhold(homework, list(homework.given))
    homework.notes += [note for note in read.notes if note == ATTACHED]
    without_answers(homework)
    if listed is None:
        questions.add_placed(homework)
    if not homework.asked and not homework.placed:
        raise questions.nothing_to_ask(homework)
    _share_points(homework, read, tests)
    return homework


def _as_meant(cell: Cell, unmarked: Cell | None, listed: str | None) -> Cell:
    """Metadata may call a whole cell a solution. Markers in it, or a name, say more exactly."""
    if unmarked is None or cell.kind != "code":
        return cell
    words = {name.rpartition(".")[2] for name in re.findall(r"[\w.]+", listed or "")}
    is_named = any(defines(unmarked.source, word) for word in words)
    return unmarked if is_named or has_markers(with_our_markers(unmarked.source)) else cell


def ask(homework: Homework, listed: str | None) -> None:
    homework.asked = (
        questions.marked(homework) if listed is None else questions.named(homework, listed)
    )
    if listed is None:
        questions.add_variables(homework)
    else:
        _note_other_gaps(homework)
    is_marked = any(line.is_hidden and line.asked for s in homework.sheets for line in s.lines)
    if not (homework.asked or homework.placed or (is_marked and not homework.modules)):
        raise questions.nothing_to_ask(homework)


def _note_other_gaps(homework: Homework) -> None:
    named = [asked.written_as for asked in homework.asked]
    code = (d for d in homework.definitions if d.heading and not d.members and d.is_marked)
    hidden = [d.name for d in code if any(line.is_hidden for line in d.body)]
    homework.helpers = [n for n in dict.fromkeys(hidden) if n not in named and root(n) not in named]
    others = [f"`{name}`" for name in homework.helpers]
    others += [sheet.place for sheet in homework.sheets if questions.loose_code(sheet)]
    if others:
        homework.notes.append(
            f"Marked but not named, so blank in the handout and ungraded: {', '.join(others)}."
        )


def without_answers(homework: Homework) -> Homework:
    hide_answers(homework)
    traces.hide_helpers(homework)
    traces.outline_helpers(homework)
    traces.hide_copies(homework)
    traces.name_hidden_variables(homework)
    hand_out_broken_code(homework)
    cleaning.clean_given(homework)
    both = [versions(sheet.marked(), sheet.mistake) for sheet in homework.sheets]
    cells = [solved for solved, _, _ in both]
    for asked in homework.asked:
        asked.name = asked.written_as
    if homework.modules:
        layout = Layout({b.file: b.source for _, b, _ in both}, homework.scripts, homework.given)
        cells = layout.cells({cell.file: cell.source for cell in cells})
        for asked in homework.asked:
            owner, dot, method = asked.written_as.partition(".")
            asked.name = layout.handout.name(asked.file, owner) + dot + method
    names = [asked.name for asked in homework.asked]
    homework.requires = given.required(Notebook(cells, homework.given), names)
    return homework


def _has_functions(sheet: Sheet) -> bool:
    return any(definition.heading and definition.is_marked for definition in sheet.definitions)


def _share_points(homework: Homework, read: Draft, tests: dict[str, str]) -> None:
    """A test's points go to the nearest questions above it, and first to those that it names."""
    takers: list[tuple[Asked | Item, int, set[str]]] = []  # each with its cell and its names
    for asked in homework.asked:
        sheet = homework.versions(asked.written_as)[-1].sheet
        takers.append((asked, homework.sheets.index(sheet), {asked.written_as.rpartition(".")[2]}))
    for own in (item for item in homework.placed if item not in read.items):
        takers.append((own, own.cell, {d.name for d in homework.sheets[own.cell].definitions}))
    earned = [0.0] * len(takers)
    for item in (item for item in read.items if item not in homework.placed):
        words = set(re.findall(r"\w+", tests[item.id]))
        above = {n: cell for n, (_, cell, _) in enumerate(takers) if cell <= item.cell}
        named = {n: cell for n, cell in above.items() if takers[n][2] & words} or above
        nearest = [n for n, cell in named.items() if cell == max(named.values())]
        for n in nearest:
            earned[n] += item.points / len(nearest)
    for (taker, _, _), points in zip(takers, earned, strict=True):
        taker.points = round(points, 2) or 1

"""Read a solved notebook, script or folder, and take its answers out of what students get."""

import re
from pathlib import Path

from rlgrade.authoring.drafting import given, questions, traces
from rlgrade.authoring.drafting.hiding import hide_answers
from rlgrade.authoring.drafting.homework import Homework
from rlgrade.authoring.drafting.kin import with_our_markers
from rlgrade.authoring.drafting.sheet import Line, Sheet
from rlgrade.authoring.drafting.stubs import hand_out_broken_code
from rlgrade.authoring.importing.conversion import title_of
from rlgrade.authoring.importing.draft import Draft, checkpoint
from rlgrade.checks.imported import as_python
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.versions import has_markers, solution, versions
from rlgrade.notebook import limits
from rlgrade.notebook.folder.imports import INIT, Modules
from rlgrade.notebook.folder.layout import TESTS, Layout, text_of
from rlgrade.notebook.intake.files import in_folder
from rlgrade.notebook.members import root
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.reading import read_cells
from rlgrade.notebook.statements import defines
from rlgrade.notebook.writing import to_ipynb
from rlgrade.submission import Cell

MAX_SCRIPTS = 12
NOTES = re.compile(r"(?i)\.(md|rst|txt|toml|cfg|ya?ml|json)$")  # worth having, even if unread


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
    _ask(homework, listed)
    _share_points(homework, read, tests)
    return _without_answers(homework)


def _as_meant(cell: Cell, unmarked: Cell | None, listed: str | None) -> Cell:
    """Metadata may call a whole cell a solution. Markers in it, or a name, say more exactly."""
    if unmarked is None or cell.kind != "code":
        return cell
    words = {name.rpartition(".")[2] for name in re.findall(r"[\w.]+", listed or "")}
    is_named = any(defines(unmarked.source, word) for word in words)
    return unmarked if is_named or has_markers(with_our_markers(unmarked.source)) else cell


def from_folder(path: Path, listed: str | None) -> Homework:
    """One script stands for itself and what it needs. A package keeps its own name."""
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    base = folder.parent if (folder / INIT).is_file() else folder
    files = (
        [Path(str(f.source)) for f in in_folder(folder) if not f.fault]
        if path.is_dir()
        else [path.resolve()]
    )
    if len(files) > limits.FILES:
        raise UsageError(f"it holds over {limits.FILES:,} files. Give only the homework's folder.")
    paths = {file.relative_to(base).as_posix(): file for file in files}
    texts = {
        n: text_of(p.read_bytes(), n) for n, p in paths.items() if n.endswith((".py", ".ipynb"))
    }
    code = [name for name in texts if name.endswith(".py") and not TESTS.search(name)]
    if not code:
        notebooks = "".join(f" For its notebook, give {paths[name]}." for name in list(texts)[:1])
        raise UsageError(f"it holds no Python file to grade.{notebooks}")
    homework = Homework(
        path.resolve().stem, [Sheet(Cell("code", texts[n], file=n), n) for n in code]
    )
    _ask(homework, listed)
    modules = {asked.file for asked in homework.asked}
    modules |= {s.cell.file for s in homework.sheets if any(line.is_hidden for line in s.lines)}
    homework.sheets = [sheet for sheet in homework.sheets if sheet.cell.file in modules]
    carrier = given.Carrier(homework, base)
    for name, text in texts.items():
        carrier.follow(text, paths[name].parent, base)
    rest = {n: p for n, p in paths.items() if n in texts or NOTES.search(n)} | carrier.found
    left_out = modules | carrier.written
    given.read_given(homework, {name: p for name, p in rest.items() if name not in left_out})
    homework.scripts = _scripts(homework, texts)
    for name in [name for name in homework.given if name.endswith(".ipynb")]:
        data = homework.given.pop(name)
        if name in homework.scripts:
            homework.given[name] = to_ipynb(read_cells(data, name)).encode()  # without its outputs
    return _without_answers(homework)


def _ask(homework: Homework, listed: str | None) -> None:
    homework.asked = (
        questions.marked(homework) if listed is None else questions.named(homework, listed)
    )
    if listed is None:
        questions.add_unnamed(homework)
    else:
        _note_other_gaps(homework)
    if not homework.asked and not homework.placed:
        raise questions.nothing_to_ask(homework)


def _note_other_gaps(homework: Homework) -> None:
    named = [asked.written_as for asked in homework.asked]
    code = (d for d in homework.definitions if d.heading and not d.members and d.is_marked)
    hidden = [d.name for d in code if any(line.is_hidden for line in d.body)]
    others = [
        f"`{name}`"
        for name in dict.fromkeys(hidden)
        if name not in named and root(name) not in named
    ]
    others += [sheet.place for sheet in homework.sheets if questions.loose_code(sheet)]
    if others:
        homework.notes.append(
            f"Marked but not named, so blank in the handout and ungraded: {', '.join(others)}."
        )


def _without_answers(homework: Homework) -> Homework:
    hide_answers(homework)
    traces.hide_helpers(homework)
    traces.hide_copies(homework)
    hand_out_broken_code(homework)
    given.clean_given(homework)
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


def _scripts(homework: Homework, texts: dict[str, str]) -> list[str]:
    """Return the files that use the modules and that no other such file imports, tests first."""
    own = set(homework.modules)
    modules = Modules({n: text for n, text in texts.items() if n in own or n in homework.given})
    users = [n for n in modules.sources if n not in own and own & {*modules.reached([n])}]
    imported = {other for name in [*users, *own] for other in modules.needs(name)}
    found = [name for name in users if name not in imported and not name.endswith(INIT)]
    found = sorted(found, key=lambda name: not TESTS.search(name))[:MAX_SCRIPTS]
    fixtures = [
        n for n in modules.sources if n.endswith("conftest.py") and any(map(TESTS.search, found))
    ]
    if tests := [name for name in found if TESTS.search(name)]:
        homework.notes.append(f"Students get the tests: {', '.join(tests)}.")
    return list(dict.fromkeys([*fixtures, *found]))


def _has_functions(sheet: Sheet) -> bool:
    return any(definition.heading and definition.is_marked for definition in sheet.definitions)


def _share_points(homework: Homework, read: Draft, tests: dict[str, str]) -> None:
    """A test's points go to the questions that it names or, failing that, to the last above it."""
    earned = dict.fromkeys(homework.asked, 0.0)
    for item in (item for item in read.items if item not in homework.placed):
        words = set(re.findall(r"\w+", tests[item.id]))
        above = [a for a in homework.asked if _cell(homework, a.written_as) <= item.cell]
        above.sort(key=lambda asked: _cell(homework, asked.written_as))
        named = [a for a in above if a.written_as.rpartition(".")[2] in words]
        last = [
            a
            for a in named or above
            if _cell(homework, a.written_as) == _cell(homework, (named or above)[-1].written_as)
        ]
        for asked in last:
            earned[asked] += item.points / len(last)
    for asked, points in earned.items():
        asked.points = round(points, 2) or 1


def _cell(homework: Homework, name: str) -> int:
    return homework.sheets.index(homework.versions(name)[-1].sheet)

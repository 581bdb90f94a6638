"""Everything that a student gets: the blank notebook, the given files and the kit."""

import json
from collections import defaultdict
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from rlgrade.authoring.kit.contents import handed_out
from rlgrade.authoring.kit.leaks import refuse_unmarked
from rlgrade.authoring.kit.wheel import build_wheel
from rlgrade.errors import UsageError
from rlgrade.grading.assignment import requirements
from rlgrade.grading.assignment.copies import write_files
from rlgrade.grading.assignment.manifest import kit_name
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import GIVEN_FILES, Assignment
from rlgrade.grading.suite import Suite
from rlgrade.grading.written.record import written_answer
from rlgrade.notebook.intake.saved import read_saved
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.writing import to_ipynb
from rlgrade.submission import Cell

# Plain Python and no `%pip`, so that reading the notebook does not have to load IPython.
INSTALL = """\
# Run this first: it sets up the self-check{packages}, and does nothing during grading.
# On Colab, upload the handout's other files before you run it.
try:
    import rlgrade
except ImportError:
    get_ipython().run_line_magic("pip", "install --quiet {wheel}")
    import rlgrade
rlgrade.install({name})"""
FIRST_WORDS = """\
## Checking your work

Run the cells from the top down, with Shift+Enter. Where a cell says `raise NotImplementedError()`
or `...`, put your own code in its place. The `rlgrade.check` cell below it then tests that code.
Python knows only what you have run, so after each edit, run your cell again before you check it."""
LAST_WORDS = """\
## Before you hand in

Restart the kernel and run all cells. The last one runs the grader's own checks, and lists what it
could not check. In a terminal, `rlgrade check` with this notebook's file name does the same.
Hand in the saved notebook, with any files of your own that it needs."""
GUIDE = "SELF-CHECK.md"
FOR_A_FOLDER = """\
# Before you hand in

Write your answers in {modules}. To run the grader's own checks, type this in their folder:

    pip install {wheel}
    rlgrade check .

Hand in the folder, or a zip of it. You may add files of your own. The other files that came with
it are restored before grading, so changes to them do not count.
"""


def write_handout(assignment: Assignment, out: Path) -> list[Path]:
    """Nothing is written until all is built, and nobody's work is written over."""
    assignment.require_packages()
    _refuse_place(assignment, out)
    master = Master(assignment)
    refuse_unmarked(assignment, master)
    with TemporaryDirectory() as scratch:
        wheel = build_wheel(assignment, Path(scratch), for_students=True)
        files = {wheel.name: wheel.read_bytes(), **handed_out(assignment)}
    notebook = f"{assignment.name}.ipynb"
    if modules := assignment.settings.modules:
        files[GUIDE] = FOR_A_FOLDER.format(modules=", ".join(modules), wheel=wheel.name).encode()
    else:
        cells = handout_cells(assignment, master, wheel.name)
        about = {"assignment": assignment.name, "blank": _digest(cells)}
        files = {notebook: to_ipynb(cells, {"rlgrade": about}).encode(), **files}
    if not _is_untouched_handout(out / notebook):
        for name, data in files.items():
            if name != GUIDE and (out / name).exists() and (out / name).read_bytes() != data:
                raise UsageError(f"{out / name} would be lost. Move it, or choose another --out.")
    for earlier in list(out.glob(f"{kit_name(assignment.name)}-*.whl")):
        earlier.unlink()
    write_files(out, files)
    return [out / name for name in files]


def handout_cells(assignment: Assignment, master: Master, wheel: str) -> list[Cell]:
    """A new cell is left out where it would be read as part of a written answer."""
    cells, answers = master.blank, _written(assignment, master.blank)

    def with_cells(at: int, *new: Cell) -> list[Cell] | None:
        longer = [*cells[:at], *new, *cells[at:]]
        return longer if _written(assignment, longer) == answers else None

    checked_after = _checked_after(assignment, master)
    for last in (Cell("markdown", LAST_WORDS), Cell("code", "rlgrade.check()")):
        cells = with_cells(len(cells), last) or cells
    for number in range(len(master.blank), 0, -1):
        if ids := checked_after.get(f"cell {number}"):
            call = f"rlgrade.check({', '.join(map(_quoted, ids))})"
            cells = with_cells(number, Cell("code", call)) or cells
    first = next((index for index, cell in enumerate(cells) if cell.kind == "code"), 0)
    packages = "".join(f" and {name}" for name in requirements.names(assignment.settings.requires))
    source = INSTALL.format(wheel=wheel, name=_quoted(assignment.name), packages=packages)
    install = Cell("code", source)
    advice = Cell("markdown", FIRST_WORDS)
    return with_cells(first, advice, install) or [advice, install, *cells]


def _written(assignment: Assignment, cells: list[Cell]) -> list[str]:
    questions = assignment.questions.items()
    return [written_answer(cells, id, asked.place) for id, asked in questions if asked.is_prose]


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _checked_after(assignment: Assignment, master: Master) -> dict[str, list[str]]:
    """Place each question that has a visible check after the last cell that it needs."""
    solved, found = Notebook(master.solved), defaultdict(list)
    for id, checks in Suite(assignment).checks.items():
        names = assignment.names(id)
        binders = [index for name in names for index in solved.binders(name)]
        if binders and any(check.weight and not check.hidden for check in checks):
            last = max(solved.needs(names).statements)
            found[solved.statements[last].place].append(id)
    return found


def _refuse_place(assignment: Assignment, out: Path) -> None:
    folder, place = assignment.folder, out.resolve()
    if folder.is_relative_to(place):
        raise UsageError(f"{out} holds the assignment's solutions. Choose another --out.")
    if place.is_relative_to(folder / GIVEN_FILES):
        raise UsageError(f"{out} is among the given files. Choose another --out.")
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. Give a folder as --out.")


def _digest(cells: list[Cell]) -> str:
    return sha256(json.dumps([cell.source for cell in cells]).encode()).hexdigest()[:16]


def _is_untouched_handout(path: Path) -> bool:
    try:
        cells, document = read_saved(path)
        return bool(document["metadata"]["rlgrade"]["blank"] == _digest(cells))
    except (UsageError, KeyError, TypeError):
        return False

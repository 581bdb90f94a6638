"""A resubmission often holds only the file that was mended. The rest must not count as missing."""

from msgspec.structs import replace

from rlgrade.grading.assignment.master import read_work
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.notebook.intake.choice import imported, stem
from rlgrade.notebook.intake.entry import Entry
from rlgrade.notebook.intake.files import ARCHIVE, NOTEBOOK, SCRIPT, File
from rlgrade.notebook.intake.project import ABSENT
from rlgrade.notebook.intake.renames import originals
from rlgrade.submission import code_of


def completed_from(earlier: Entry, entry: Entry, assignment: Assignment) -> Entry:
    """Lend the earlier helpers and data that the new work asks for and lacks."""
    if not any(len(earlier.files) > 1 or ARCHIVE.search(file.name) for file in earlier.files):
        return entry
    before, now = (read_work(assignment, work) for work in (earlier, entry))
    if assignment.settings.modules:
        return _with_earlier_modules(earlier, entry, set(now.notes) - set(before.notes))
    used = imported(code_of(before.cells)) & set(map(stem, before.files))
    names = [name for file in entry.files for name in (file.name, *originals(file.name))]
    has_notebook = any(NOTEBOOK.search(name) or ARCHIVE.search(name) for name in names)
    if not has_notebook and any(SCRIPT.search(name) and stem(name) in used for name in names):
        problem = (
            "The latest submission holds a helper file, but not the notebook that imports it. "
            "Put both in the student's folder, and grade that."
        )
        return replace(entry, problem=problem)
    lacking = before.files.keys() - now.files.keys() - assignment.given_files().keys()
    paths = sorted(p for p in lacking if not NOTEBOOK.search(p) and not ARCHIVE.search(p))
    code = code_of(now.cells)
    modules = imported(code)
    if not any(path in code or stem(path.partition("/")[0]) in modules for path in paths):
        return entry
    lent = [File(p, p, before.files[p], len(before.files[p]), lent=True) for p in paths]
    notes = [f"{path} comes from an earlier attempt." for path in paths if SCRIPT.search(path)]
    return replace(entry, files=[*entry.files, *lent], notes=[*entry.notes, *notes])


def _with_earlier_modules(earlier: Entry, entry: Entry, new_notes: set[str]) -> Entry:
    lacking = sorted(note.removesuffix(ABSENT) for note in new_notes if note.endswith(ABSENT))
    own = {file.name for file in entry.files}
    lent = [replace(file, lent=True) for file in earlier.files if file.name not in own]
    if not lacking or not lent:
        return entry
    notes = [f"{path}comes from an earlier attempt." for path in lacking]
    return replace(entry, files=[*entry.files, *lent], notes=[*entry.notes, *notes])


def as_before(earlier: Entry, entry: Entry) -> Entry:
    """Give unchanged work what `completed_from` gave it when it first came."""
    own = {file.name for file in entry.files}
    lent = [file for file in earlier.files if file.lent and file.name not in own]
    notes = earlier.notes if lent else entry.notes
    return replace(entry, files=[*entry.files, *lent], notes=notes, problem=earlier.problem)

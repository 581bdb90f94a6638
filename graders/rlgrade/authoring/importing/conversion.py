"""From a notebook's file to an assignment's files."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rlgrade.authoring.importing import nbgrader, otter
from rlgrade.authoring.importing.draft import Draft, checkpoint
from rlgrade.authoring.importing.writer import Writer
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.master import with_tags
from rlgrade.grading.assignment.settings import GIVEN_FILES, files_in
from rlgrade.notebook.reading import Unreadable, read_cells
from rlgrade.submission import Cell

ATTACHED = "Attached images are left out. Put them in files/, and link to them."
UNSOLVED = re.compile("YOUR (CODE|ANSWER) HERE")


@contextmanager
def located(path: Path) -> Iterator[None]:
    """Name the solution in whatever is found wrong with it."""
    try:
        yield
    except Unreadable as error:
        raise UsageError(str(error)) from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def convert(draft: Draft, path: Path) -> dict[str, bytes]:
    _require_questions(draft)
    writer = Writer(draft)
    texts = writer.files(title_of(writer.blank, path))
    files = {name: text.encode() for name, text in texts.items()}
    return files | _given_files(draft, writer.blank, path)


def title_of(cells: list[Cell], path: Path) -> str:
    headings = (re.search(r"(?m)^# +(.+)", c.source) for c in cells if c.kind == "markdown")
    return next((heading[1].strip() for heading in headings if heading), path.stem)


def read_notebook(path: Path, *, drafting: bool = False) -> Draft:
    """Where its tests will not be kept, a fault in nbgrader's markup stops nothing."""
    if path.suffix.lower() != ".ipynb":
        raise UsageError("it is not a notebook. Give the instructor's .ipynb file, or a folder.")
    data = path.read_bytes()
    cells, document = read_cells(data, path.name), json.loads(data, strict=False)
    try:
        language = document.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        raw = document["cells"]
        roles = [cell.get("metadata", {}).get("nbgrader") for cell in raw]
        released = any("checksum" in role for role in roles if role)
    except (AttributeError, KeyError, TypeError):
        raise UsageError("its metadata is old or damaged. Save it again in Jupyter.") from None
    if not str(language).lower().startswith("python"):
        raise UsageError(f"it is written in {language}, and only Python can be graded.")
    if otter.is_otter(cells):
        draft = otter.read(cells, raw)
    elif not any(roles):
        draft = Draft("", with_tags(cells, data))
    elif released and not drafting and any(map(UNSOLVED.search, (c.source for c in cells))):
        raise UsageError("this is the released notebook. Give the one in nbgrader's source folder.")
    else:
        try:
            draft = nbgrader.read(cells, roles)
        except UsageError:
            stated = [role for role in roles if isinstance(role, dict)]
            if not drafting and any(r.get("grade") and not r.get("solution") for r in stated):
                raise
            draft = Draft("", with_tags(cells, data))
    if any(cell.get("attachments") for cell in raw):
        draft.notes.append(ATTACHED)
    return draft


def _require_questions(draft: Draft) -> None:
    if not draft.items:
        raise UsageError(" ".join(["it has no graded question.", *draft.notes]))
    for item in draft.items:
        if (plain := re.sub(r"[^\w-]", "_", item.id) or "_") != item.id:
            draft.notes.append(f"The question {item.id!r} is now called {plain}.")
            item.lines.append(checkpoint(item.id))
            item.id = plain
    for id, count in Counter(item.id for item in draft.items).items():
        if count > 1:
            raise UsageError(f"{count} questions are called {id}. Give each its own name.")


def _given_files(draft: Draft, handout: list[Cell], notebook: Path) -> dict[str, bytes]:
    """Students get these, so take only what Otter lists, or what their own notebook names."""
    folder = notebook.resolve().parent
    others = sorted(p for p in folder.iterdir() if p.suffix != ".ipynb" and p.name[0] not in "._")
    if draft.files is None:
        text = "\n".join(cell.source for cell in handout)
        wanted = [path for path in others if _is_named(path, text)]
    else:
        wanted = [(folder / name).resolve() for name in draft.files]
    found = {}
    for path in wanted:
        if not path.exists() or folder not in path.parents:
            draft.notes.append(f"{path.name} is left out: it is not in the notebook's folder.")
            continue
        for file in files_in(path) if path.is_dir() else [path]:
            found[f"{GIVEN_FILES}/{file.relative_to(folder).as_posix()}"] = file.read_bytes()
    tests = "\n".join(test.source for item in draft.items for test in item.tests)
    for path in others:
        if path not in wanted and _is_named(path, tests):
            note = f"A test needs {path.name}. Copy it to {GIVEN_FILES}/ if students may have it."
            draft.notes.append(note)
    return found


def _is_named(path: Path, text: str) -> bool:
    name, module = re.escape(path.name), re.escape(path.name.removesuffix(".py"))
    opened = rf"""["'(](\./)?{name}""" + ("/" if path.is_dir() else """["')]""")
    return bool(re.search(rf"(?m){opened}|^\s*(>>> )?(import|from)\s+{module}\b", text))

"""Find a folder's modules among a student's files, however those are nested or named."""

import posixpath
from collections.abc import Collection

from msgspec.structs import replace

from rlgrade.notebook.folder.layout import Layout, text_of
from rlgrade.notebook.intake.choice import Content, listed
from rlgrade.notebook.intake.files import ARCHIVE, NOTEBOOK, SCRIPT, File
from rlgrade.notebook.intake.outline import defined
from rlgrade.notebook.intake.renames import originals
from rlgrade.notebook.limits import CODE_CHARACTERS, Unreadable
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.statements import suffix
from rlgrade.submission import Cell, Submission

ABSENT = "was not handed in."


def assembled(
    contents: list[Content], layout: Layout, names: Collection[str]
) -> tuple[File, Submission]:
    """Return the first module's file, and the work without the given files, which are restored."""
    contents = [content for content in contents if not ARCHIVE.search(content[0].name)]
    found = {path: one for path in layout.blank if (one := _by_name(path, contents, layout))}
    for path in [path for path in layout.blank if path not in found]:
        unused = [c for c in contents if c not in found.values() and not _is_given(c[0], layout)]
        if one := _by_definitions(path, unused, layout, names):
            found[path] = one
    if not found:
        raise Unreadable(
            f"The submission holds none of the files to grade: {listed(layout.blank)}."
        )
    path, (main, _) = next(iter(found.items()))
    files = _beside(main.name, path, [c for c in contents if c not in found.values()])
    own = {name: text_of(data, name) for name, data in files.items() if name.endswith(".py")}
    own |= layout.blank | {path: text_of(data, file.name) for path, (file, data) in found.items()}
    absent = [path for path in layout.blank if path not in found]
    if sum(len(own[path]) for path in found) > CODE_CHARACTERS:
        raise Unreadable(f"The submission has more than {CODE_CHARACTERS:,} characters of code.")
    try:
        cells = [
            _without(cell, names) if cell.file in absent else cell for cell in layout.cells(own)
        ]
    except RecursionError:
        raise Unreadable("The submission's code is nested too deeply to be read.") from None
    notes = [f"{path} {ABSENT}" for path in absent]
    notes += [f"{f.name} was read as {p}." for p, (f, _) in found.items() if not _shared(f.name, p)]
    changed = (n for n in files.keys() & layout.given.keys() if n.endswith(".py"))
    if edited := sorted(
        n for n in changed if own[n].split() != text_of(layout.given[n], n).split()
    ):
        notes.append(f"Your changes to {listed(edited)} were not used: given files are restored.")
    files = {
        name: data for name, data in files.items() if name not in {*layout.given, *layout.blank}
    }
    return main, Submission("", cells, files, notes=notes)


def homes(names: Collection[str], modules: Collection[str]) -> set[str]:
    """Return the folders, each with its slash, in which a copy of the homework seems to start."""
    pairs = ((name, max(_shared(name, module) for module in modules)) for name in names)
    return {"".join(f"{part}/" for part in name.split("/")[:-n]) for name, n in pairs if n}


def _shared(name: str, path: str) -> int:
    """Count the parts in which two paths end alike."""
    pairs = zip(name.lower().split("/")[::-1], path.lower().split("/")[::-1], strict=False)
    same = [theirs == ours for theirs, ours in pairs]
    return [*same, False].index(False)


def _is_given(file: File, layout: Layout) -> bool:
    return any(_shared(file.name, path) > path.count("/") for path in layout.given)


def _by_name(path: str, contents: list[Content], layout: Layout) -> Content | None:
    """Work comes before an untouched copy, and then the later, the better placed and named."""
    rivals = [p for p in [*layout.blank, *layout.given] if _shared(p, path) and p != path]
    ranks = {}
    for index, (file, data) in enumerate(contents):
        shared = max(_shared(name, path) for name in [file.name, *originals(file.name)])
        is_exact = bool(_shared(file.name, path))
        is_another = any(_shared(file.name, rival) > shared for rival in rivals)
        is_own = is_exact or not any(_shared(file.name, p) for p in [*layout.blank, *layout.given])
        if shared and is_own and not is_another:
            is_work = text_of(data, path).split() != layout.blank[path].split()
            ranks[index] = (
                is_work,
                not file.lent,
                file.number,
                shared,
                is_exact,
                -file.name.count("/"),
            )
    best = [contents[index] for index, rank in ranks.items() if rank == max(ranks.values())]
    return _only(path, best)


def _by_definitions(
    path: str, contents: list[Content], layout: Layout, names: Collection[str]
) -> Content | None:
    wanted = defined(layout.blank[path]) & {name.replace(suffix(path), "") for name in names}
    code = [c for c in contents if SCRIPT.search(c[0].name) or NOTEBOOK.search(c[0].name)]
    counts = [len(wanted & defined(text_of(data, file.name))) for file, data in code]
    return _only(path, [c for c, n in zip(code, counts, strict=True) if n and n == max(counts)])


def _only(path: str, best: list[Content]) -> Content | None:
    if len({data for _, data in best}) > 1:
        names = listed(file.name for file, _ in best)
        raise Unreadable(
            f"It is not clear which file is {path}: {names}. Hand in only one of them."
        )
    return next(iter(best), None)


def _beside(name: str, path: str, others: list[Content]) -> dict[str, bytes]:
    """Move the other files as the one called `name` has moved to its `path`."""
    shared = max(_shared(name, path), 1)
    theirs, ours = ("".join(f"{part}/" for part in n.split("/")[:-shared]) for n in (name, path))
    files = {file.name: data for file, data in others if not file.name.startswith(theirs)}
    inside = ((file.name, data) for file, data in others if file.name.startswith(theirs))
    return files | {posixpath.join(ours, n.removeprefix(theirs)): data for n, data in inside}


def _without(cell: Cell, names: Collection[str]) -> Cell:
    """Of a module that is absent, other modules still get the given parts."""
    lines = cell.source.split("\n")
    for found in filter(None, map(Notebook([cell]).code, names)):
        if hasattr(found.node, "body"):
            idle = " " * found.node.col_offset + "pass"
            lines[found.line - 1 : found.last_line] = [idle] + [""] * found.source.count("\n")
    return replace(cell, source="\n".join(lines))

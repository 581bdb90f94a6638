"""Find the submissions in the given paths, each of which may be a class or one student's."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from rlgrade.classroom.discovery.entries import (
    Found,
    add_class,
    helpers_of,
    plain_entries,
    recognised,
    unwrapped,
    without_empty_folders,
    wrapper_of,
)
from rlgrade.classroom.discovery.known import Known
from rlgrade.classroom.ids import told_apart, with_ids
from rlgrade.classroom.lms.systems import SYSTEMS
from rlgrade.errors import UsageError
from rlgrade.notebook.intake.archives import on_its_own
from rlgrade.notebook.intake.choice import stem
from rlgrade.notebook.intake.entry import Entry
from rlgrade.notebook.intake.files import (
    ARCHIVE,
    EMPTY,
    GRADABLE,
    NOTEBOOK,
    SCRIPT,
    SEALED,
    File,
    in_folder,
    on_disk,
    well_encoded,
)
from rlgrade.notebook.limits import Unreadable


def discover(paths: list[Path], *, exclude: Sequence[Path] = (), single: bool = False) -> Found:
    """List the submissions under ids. With `single`, all the paths are one student's upload."""
    found = gather(paths, exclude=exclude, single=single)
    entries = sorted(with_ids(told_apart(found.entries)), key=lambda e: e.student.casefold())
    return Found(entries, found.skipped)


def gather(
    paths: list[Path], *, exclude: Sequence[Path] = (), single: bool, known: Known | None = None
) -> Found:
    """List the submissions under the names that they bear, which need not be unique."""
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path} does not exist.")
    paths = sorted({path.resolve(): path for path in paths}.values())
    found, known = Found(), known or Known()
    if single:
        found.entries.append(_one_upload(paths, exclude))
        return _placed(found, paths[0].parent, alone=True)
    parts: dict[Path, list[File]] = defaultdict(list)
    for path in paths:
        if (part := _part(path, exclude, known)) is not None:
            parts[part[0]] += part[1]
        elif path.is_dir():
            add_class(found, in_folder(path, exclude), known)
            _placed(found, path)
        else:
            _add_archive(found, path, among_others=len(paths) > 1, known=known)
    listed = {path.resolve() for path in paths}
    for folder, files in parts.items():
        if folder not in listed:
            _add_parts(found, folder, list({file.name: file for file in files}.values()), known)
            _placed(found, folder, alone=True)
    return Found(found.entries, sorted(found.skipped))


def _placed(found: Found, source: Path, alone: bool = False) -> Found:
    """Give the entries that were just added their source."""
    name = well_encoded(str(source.resolve()))
    found.entries = [
        entry if entry.source else replace(_labelled(entry), source=name, alone=alone)
        for entry in found.entries
    ]
    return found


def _given(path: Path) -> File:
    return on_disk(str(path.resolve()), path.name or path.resolve().name)


def _one_upload(paths: list[Path], exclude: Sequence[Path]) -> Entry:
    files = [f for p in paths for f in (in_folder(p, exclude) if p.is_dir() else [_given(p)])]
    files = [file for file in files if file.fault != EMPTY]
    notebooks = [file.name for file in files if NOTEBOOK.search(file.name)]
    if len(paths) == 1:
        return Entry(stem(_given(paths[0]).name), files)
    return Entry(stem(notebooks[0]) if len(notebooks) == 1 else "submission", files)


def _part(path: Path, exclude: Sequence[Path], known: Known) -> tuple[Path, list[File]] | None:
    """If the path is one student's, return the folder around it and the student's files."""
    path = Path(os.path.abspath(path))
    folder = path if path.is_dir() else path.parent
    if files := _students_folder(folder, exclude, known, given=path.is_dir()):
        prefix = f"{well_encoded(folder.name)}/"
        inside = [replace(f, name=prefix + f.name, label=prefix + f.label) for f in files]
        return folder.parent.resolve(), inside
    is_own = _is_upload(path.name, known.systems) or SEALED.search(path.name)
    if path.is_dir() or (ARCHIVE.search(path.name) and path.is_file() and not is_own):
        return None
    return folder.resolve(), [_given(path)]


def _students_folder(
    folder: Path, exclude: Sequence[Path], known: Known, given: bool
) -> list[File]:
    """Return the folder's files if it is one student's, and not a class."""
    if _is_upload(f"{folder.name}/hw.ipynb", {"moodle", "brightspace"} & known.systems):
        return in_folder(folder, exclude)
    if (
        given
        and known.modules
        and known.is_one_folder(folder.name, files := in_folder(folder, exclude))
    ):
        return files
    if not (known.has(folder.name) or (given and known.names)):
        return []
    if any(known.has(stem(p.name)) and stem(p.name) != folder.name for p in folder.glob("*")):
        return []  # without listing a whole class twice
    files = in_folder(folder, exclude)
    return files if known.is_one_students(folder.name, files) and not recognised(files) else []


def _is_upload(name: str, systems: Collection[str]) -> bool:
    return any(SYSTEMS[lms].uploads([name], lambda _: b"") for lms in SYSTEMS.keys() & systems)


def _add_parts(found: Found, folder: Path, files: list[File], known: Known) -> None:
    """A file from an LMS's download brings the student's other files with it."""
    theirs = [file for file in files if _is_upload(file.name, known.systems)]
    if theirs:
        beside = {
            path.name: on_disk(str(path), path.name) for path in folder.iterdir() if path.is_file()
        }
        everything = list((beside | {file.name: file for file in theirs}).values())
        uploads = recognised(everything, among_strangers=True)
        owners = {uploads[file.name].owner for file in theirs if file.name in uploads}
        own = [f for f in everything if f.name in uploads and uploads[f.name].owner in owners]
        add_class(found, own, known)
        files = [file for file in files if file.name not in uploads]
    found.entries += plain_entries(files, known)


def _add_archive(found: Found, path: Path, among_others: bool, known: Known) -> None:
    archive = _given(path)
    try:
        files = on_its_own(archive)
    except Unreadable as error:
        if not known.has(stem(archive.name)):
            raise UsageError(f"{error} Download it again.") from None
        files = [archive]
    notebooks = [file for file in files if NOTEBOOK.search(file.name)]
    lone = len(notebooks) == 1 and (among_others or helpers_of(notebooks[0], files, archive.name))
    own = files == [archive] or known.is_one_students(stem(archive.name), files)
    own |= known.is_one_folder(stem(archive.name), files)
    own |= among_others and known.home(files) is not None
    if (lone or own) and not recognised(files):
        found.entries.append(without_empty_folders(Entry(stem(archive.name), files)))
        _placed(found, path.parent, alone=True)
        return
    while not recognised(files) and (wrapper := wrapper_of(files)):
        inside = [file.name.removeprefix(wrapper) for file in files if GRADABLE.search(file.name)]
        if known.is_one_folder("", unwrapped(files, wrapper)):
            break
        works = [name for name in inside if not SCRIPT.search(name)] or inside
        if len(works) == 1 and "/" not in works[0] and wrapper != f"{stem(path.name)}/":
            break  # the folder of the only student
        files = unwrapped(files, wrapper)
    add_class(found, files, known)
    _placed(found, path)


def _labelled(entry: Entry) -> Entry:
    """Name the likeliest file in the origin; loading names the one that is really graded."""
    likely = [f for kind in (NOTEBOOK, GRADABLE) for f in entry.files if kind.search(f.name)]
    origin = replace(entry.origin, file=next((f.label for f in likely + entry.files), ""))
    return replace(entry, origin=origin)

"""Find the submissions in notebooks, folders, archives and LMS downloads."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from rlgrade.classroom.discovery.attempts import latest
from rlgrade.classroom.discovery.known import Known
from rlgrade.classroom.ids import told_apart, with_ids
from rlgrade.classroom.lms import gradescope
from rlgrade.classroom.lms.downloads import Upload
from rlgrade.classroom.lms.systems import SYSTEMS
from rlgrade.errors import UsageError
from rlgrade.notebook.intake.archives import on_its_own
from rlgrade.notebook.intake.choice import imported, stem
from rlgrade.notebook.intake.entry import Entry
from rlgrade.notebook.intake.files import (
    ARCHIVE,
    EMPTY,
    FOLDER,
    GRADABLE,
    LINK,
    NOTEBOOK,
    SCRIPT,
    SEALED,
    File,
    in_folder,
    is_unsafe,
    on_disk,
    well_encoded,
)
from rlgrade.notebook.intake.renames import originals
from rlgrade.notebook.limits import Unreadable
from rlgrade.submission import code_of

EXPORTED = {"grades.csv", "feedback.zip"}


class Found(Struct):
    entries: list[Entry] = []
    skipped: list[str] = []  # files that belong to nobody, each with the reason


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
            _add_class(found, in_folder(path, exclude), known)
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
    return files if known.is_one_students(folder.name, files) and not _recognised(files) else []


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
        uploads = _recognised(everything, among_strangers=True)
        owners = {uploads[file.name].owner for file in theirs if file.name in uploads}
        own = [f for f in everything if f.name in uploads and uploads[f.name].owner in owners]
        _add_class(found, own, known)
        files = [file for file in files if file.name not in uploads]
    found.entries += _plain_entries(files, known)


def _add_archive(found: Found, path: Path, among_others: bool, known: Known) -> None:
    archive = _given(path)
    try:
        files = on_its_own(archive)
    except Unreadable as error:
        if not known.has(stem(archive.name)):
            raise UsageError(f"{error} Download it again.") from None
        files = [archive]
    notebooks = [file for file in files if NOTEBOOK.search(file.name)]
    lone = len(notebooks) == 1 and (among_others or _helpers(notebooks[0], files, archive.name))
    own = files == [archive] or known.is_one_students(stem(archive.name), files)
    own |= known.is_one_folder(stem(archive.name), files)
    own |= among_others and known.home(files) is not None
    if (lone or own) and not _recognised(files):
        found.entries.append(_without_empty_folders(Entry(stem(archive.name), files)))
        _placed(found, path.parent, alone=True)
        return
    while not _recognised(files) and (wrapper := _wrapper(files)):
        inside = [file.name.removeprefix(wrapper) for file in files if GRADABLE.search(file.name)]
        if known.is_one_folder("", _unwrapped(files, wrapper)):
            break
        works = [name for name in inside if not SCRIPT.search(name)] or inside
        if len(works) == 1 and "/" not in works[0] and wrapper != f"{stem(path.name)}/":
            break  # the folder of the only student
        files = _unwrapped(files, wrapper)
    _add_class(found, files, known)
    _placed(found, path)


def _helpers(notebook: File, files: list[File], archive: str = "") -> list[File]:
    """Return the scripts that a notebook imports, unless it lies in a folder of another name."""
    scripts = [file for file in files if SCRIPT.search(file.name)]
    if not scripts or "/" in notebook.name.removeprefix(f"{stem(archive)}/"):
        return []
    modules = imported(code_of(Entry("", [notebook]).load().cells))
    return [f for f in scripts if not modules.isdisjoint(map(stem, [f.name, *originals(f.name)]))]


def _wrapper(files: list[File]) -> str:
    """Return the folder that holds all the work, if there is one."""
    names = [file.name for file in files if not is_unsafe(file.name) and file.fault != EMPTY]
    tops = {name[: name.find("/") + 1] for name in names if "/" in name or GRADABLE.search(name)}
    return tops.pop() if len(tops) == 1 else ""


def _unwrapped(files: list[File], wrapper: str) -> list[File]:
    kept = (file for file in files if file.name.startswith(wrapper) or file.fault != EMPTY)
    return [replace(file, name=file.name.removeprefix(wrapper)) for file in kept]


def _recognised(files: list[File], among_strangers: bool = False) -> dict[str, Upload]:
    by_name = {file.name: file for file in files}

    def read(name: str) -> bytes:
        try:
            return by_name[name].read()
        except Unreadable:
            return b""

    if exported := gradescope.uploads(list(by_name), read):
        return exported
    # The majority decides, so that no student's file name changes how the class is read.
    # Canvas loses a tie, because its names are the easiest to match by accident.
    systems = sorted(SYSTEMS, key=lambda name: name == "canvas")
    uploads = max((SYSTEMS[name].uploads(list(by_name), read) for name in systems), key=len)
    others = {name.partition("/")[0] for name in by_name.keys() - uploads if NOTEBOOK.search(name)}
    return uploads if among_strangers or len(uploads) > len(others) else {}


def _add_class(found: Found, files: list[File], known: Known) -> None:
    files = _without_exports(files)
    uploads = _recognised(files)
    if not uploads and (wrapper := _wrapper(files)):
        inside = _unwrapped(files, wrapper)
        uploads = _recognised(inside)
        files = inside if uploads else files
    owned: dict[str, list[tuple[Upload, File]]] = defaultdict(list)
    plain = []
    for file in files:
        folder, slash, _ = file.name.partition("/")
        if upload := uploads.get(file.name):
            owned[upload.owner].append((upload, file))
        elif folder in ("", "..") or folder.endswith(":") or (uploads and file.fault == EMPTY):
            found.skipped.append(f"{file.label} {file.fault}")
        elif slash or GRADABLE.search(file.name) or _may_be_folder(file):
            plain.append(file)
        elif not (uploads and file.name in ("index.html", gradescope.METADATA)):
            found.skipped.append(f"{file.label} {file.fault or 'is not a notebook, script or zip'}")
    # In order of the right to a name that several of them share.
    found.entries += [_without_empty_folders(latest(own)) for own in owned.values()]
    found.entries += _plain_entries(plain, known)


def _may_be_folder(file: File) -> bool:
    is_link = file.fault == LINK or file.fault.startswith("cannot")
    on_disk_folder = not file.member and not file.offset and os.path.isdir(file.source)
    return is_link and file.name != FOLDER and ("." not in file.name or on_disk_folder)


def _without_exports(files: list[File]) -> list[File]:
    """Drop what `export` wrote into the class's folder, or into one beside the students'."""
    tops: dict[str, set[str]] = defaultdict(set)
    for file in files:
        tops[file.name[: file.name.find("/") + 1]].add(file.name.rpartition("/")[2])
    ours = tuple(top for top, names in tops.items() if top and {"grades.csv"} <= names <= EXPORTED)
    loose = EXPORTED if tops[""] >= EXPORTED else set()
    return [file for file in files if not file.name.startswith(ours) and file.name not in loose]


def _plain_entries(files: list[File], known: Known) -> list[Entry]:
    folders: dict[str, list[File]] = defaultdict(list)
    loose = [file for file in files if "/" not in file.name]
    notebooks = [Entry(stem(file.name), [file]) for file in loose if NOTEBOOK.search(file.name)]
    if known.names and len(notebooks) == 1 and loose == files:  # a late notebook and its helpers
        helpers = _helpers(notebooks[0].files[0], [f for f in files if not known.has(stem(f.name))])
        notebooks[0].files.extend(helpers)
        files = [file for file in files if file not in helpers]
    by_name, others = {entry.student: entry for entry in notebooks}, []
    for file in files:
        folder, slash, rest = file.name.partition("/")
        if slash:
            folders[folder].append(replace(file, name=rest))
        elif SCRIPT.search(file.name) and stem(file.name) in by_name:
            by_name[stem(file.name)].files.append(file)
        elif not NOTEBOOK.search(file.name):
            others.append(_loose(file))
    inside = [_without_empty_folders(Entry(name, own)) for name, own in folders.items()]
    return [*notebooks, *inside, *others]


def _loose(file: File) -> Entry:
    problem = f"{file.name} {file.fault}." if file.fault and not GRADABLE.search(file.name) else ""
    return Entry(stem(file.name), [file], problem=problem)


def _without_empty_folders(entry: Entry) -> Entry:
    files = [file for file in entry.files if file.fault != EMPTY]
    if entry.files and not files:
        return replace(entry, problem="The submission's folder is empty.")
    return replace(entry, files=files)


def _labelled(entry: Entry) -> Entry:
    """Name the likeliest file in the origin; loading names the one that is really graded."""
    likely = [f for kind in (NOTEBOOK, GRADABLE) for f in entry.files if kind.search(f.name)]
    origin = replace(entry.origin, file=next((f.label for f in likely + entry.files), ""))
    return replace(entry, origin=origin)

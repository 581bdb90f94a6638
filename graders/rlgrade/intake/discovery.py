"""Find the submissions in notebooks, folders, zips and LMS downloads."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from rlgrade.errors import UsageError
from rlgrade.intake.attempts import latest
from rlgrade.intake.choice import imported, stem
from rlgrade.intake.entry import Entry
from rlgrade.intake.files import (
    GRADABLE,
    NOTEBOOK,
    SCRIPT,
    ZIP,
    File,
    in_folder,
    in_zip,
    is_unsafe,
    on_disk,
)
from rlgrade.intake.limits import Unreadable
from rlgrade.intake.students import told_apart, with_ids
from rlgrade.lms.downloads import Upload
from rlgrade.lms.systems import SYSTEMS


class Found(Struct):
    entries: list[Entry] = []
    skipped: list[str] = []  # files that belong to nobody, each with the reason


def discover(paths: list[Path], *, exclude: Sequence[Path] = (), single: bool = False) -> Found:
    """List the submissions. With `single`, all the paths together are one student's upload."""
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path} does not exist.")
    paths = sorted({path.resolve(): path for path in paths}.values())
    if single:
        return Found(with_ids([_labelled(_one_upload(paths, exclude))]))
    found = Found()
    sources: list[str] = []
    for path in paths:
        source = _given(path.resolve().parent).name
        if path.is_dir():
            source = _given(path).name
            _add_class(found, in_folder(path, exclude))
        elif ZIP.search(path.name) and path.is_file():
            source = stem(_given(path).name)
            _add_zip(found, path, among_others=len(paths) > 1)
        else:
            file = _given(path)
            found.entries.append(Entry(stem(file.name), [file]))
        sources += [source] * (len(found.entries) - len(sources))
    entries = told_apart(list(map(_labelled, found.entries)), sources)
    return Found(with_ids(entries), sorted(found.skipped))


def _given(path: Path) -> File:
    return on_disk(str(path.resolve()), path.name or path.resolve().name)


def _one_upload(paths: list[Path], exclude: Sequence[Path]) -> Entry:
    files = [f for p in paths for f in (in_folder(p, exclude) if p.is_dir() else [_given(p)])]
    notebooks = [file.name for file in files if NOTEBOOK.search(file.name)]
    if len(paths) == 1:
        return Entry(stem(_given(paths[0]).name), files)
    return Entry(stem(notebooks[0]) if len(notebooks) == 1 else "submission", files)


def _add_zip(found: Found, path: Path, among_others: bool) -> None:
    archive = _given(path)
    try:
        files = in_zip(archive.source, str(path))
    except Unreadable as error:
        raise UsageError(f"{error} Download it again.") from None
    notebooks = [file for file in files if NOTEBOOK.search(file.name)]
    lone = len(notebooks) == 1 and not _recognised(files)
    if lone and (among_others or _imports_a_neighbour(notebooks[0], files)):
        found.entries.append(Entry(stem(archive.name), files))
        return
    while not _recognised(files) and (wrapper := _wrapper(files)):
        inside = [file.name.removeprefix(wrapper) for file in files if GRADABLE.search(file.name)]
        works = [name for name in inside if not SCRIPT.search(name)] or inside
        if len(works) == 1 and "/" not in works[0] and wrapper != f"{path.stem}/":
            break  # the folder of the only student
        files = _unwrapped(files, wrapper)
    _add_class(found, files)


def _imports_a_neighbour(notebook: File, files: list[File]) -> bool:
    """Whether the scripts at the top of a zip are a notebook's helpers, and not a class."""
    cells = [] if "/" in notebook.name else Entry("", [notebook]).load().cells
    modules = imported("\n".join(cell.source for cell in cells if cell.kind == "code"))
    return any(SCRIPT.search(file.name) and stem(file.name) in modules for file in files)


def _wrapper(files: list[File]) -> str:
    """Return the folder that holds all the work, if there is one."""
    names = [file.name for file in files if not is_unsafe(file.name)]
    tops = {name[: name.find("/") + 1] for name in names if "/" in name or GRADABLE.search(name)}
    return tops.pop() if len(tops) == 1 else ""


def _unwrapped(files: list[File], wrapper: str) -> list[File]:
    return [replace(file, name=file.name.removeprefix(wrapper) or wrapper) for file in files]


def _recognised(files: list[File]) -> dict[str, Upload]:
    by_name = {file.name: file for file in files}

    def read(name: str) -> bytes:
        try:
            return by_name[name].read()
        except Unreadable:
            return b""

    # The majority decides, so that no student's file name changes how the class is read.
    # Canvas loses a tie, because its names are the easiest to match by accident.
    systems = sorted(SYSTEMS, key=lambda name: name == "canvas")
    uploads = max((SYSTEMS[name].uploads(list(by_name), read) for name in systems), key=len)
    others = {name.partition("/")[0] for name in by_name.keys() - uploads if NOTEBOOK.search(name)}
    return uploads if len(uploads) > len(others) else {}


def _add_class(found: Found, files: list[File]) -> None:
    uploads = _recognised(files)
    if not uploads and (wrapper := _wrapper(files)):
        inside = _unwrapped(files, wrapper)
        uploads = _recognised(inside)
        files = inside if uploads else files
    owned: dict[str, list[tuple[Upload, File]]] = defaultdict(list)
    folders: dict[str, list[File]] = defaultdict(list)
    loose = []
    for file in files:
        folder, slash, rest = file.name.partition("/")
        if upload := uploads.get(file.name):
            owned[upload.owner].append((upload, file))
        elif folder in ("", "..") or folder.endswith(":") or (slash and not rest):
            found.skipped.append(f"{file.label} {file.fault}")
        elif slash:
            folders[folder].append(replace(file, name=rest))
        elif GRADABLE.search(file.name):
            loose.append(file)
        elif not (uploads and file.name == "index.html"):
            found.skipped.append(f"{file.label} {file.fault or 'is not a notebook, script or zip'}")
    # In order of the right to a name that several of them share.
    found.entries += map(latest, owned.values())
    found.entries += [Entry(stem(f.name), [f]) for f in loose if NOTEBOOK.search(f.name)]
    found.entries += [Entry(folder, inside) for folder, inside in folders.items()]
    found.entries += [Entry(stem(f.name), [f]) for f in loose if not NOTEBOOK.search(f.name)]


def _labelled(entry: Entry) -> Entry:
    """Name the likeliest file in the origin; loading names the one that is really graded."""
    likely = [f for kind in (NOTEBOOK, GRADABLE) for f in entry.files if kind.search(f.name)]
    origin = replace(entry.origin, file=next((f.label for f in likely + entry.files), ""))
    return replace(entry, origin=origin)

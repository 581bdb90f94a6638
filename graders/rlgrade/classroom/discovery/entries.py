"""Share a class's files out among its students, as an LMS or their names say."""

import os
from collections import defaultdict

from msgspec import Struct
from msgspec.structs import replace

from rlgrade.classroom.discovery.attempts import latest
from rlgrade.classroom.discovery.known import Known
from rlgrade.classroom.lms import gradescope
from rlgrade.classroom.lms.downloads import Upload
from rlgrade.classroom.lms.systems import SYSTEMS
from rlgrade.notebook.intake.choice import imported, stem
from rlgrade.notebook.intake.entry import Entry
from rlgrade.notebook.intake.files import (
    EMPTY,
    FOLDER,
    GRADABLE,
    LINK,
    NOTEBOOK,
    SCRIPT,
    File,
    is_unsafe,
)
from rlgrade.notebook.intake.renames import originals
from rlgrade.notebook.limits import Unreadable
from rlgrade.submission import code_of

EXPORTED = {"grades.csv", "feedback.zip"}


class Found(Struct):
    entries: list[Entry] = []
    skipped: list[str] = []  # files that belong to nobody, each with the reason


def helpers_of(notebook: File, files: list[File], archive: str = "") -> list[File]:
    """Return the scripts that a notebook imports, unless it lies in a folder of another name."""
    scripts = [file for file in files if SCRIPT.search(file.name)]
    if not scripts or "/" in notebook.name.removeprefix(f"{stem(archive)}/"):
        return []
    modules = imported(code_of(Entry("", [notebook]).load().cells))
    return [f for f in scripts if not modules.isdisjoint(map(stem, [f.name, *originals(f.name)]))]


def wrapper_of(files: list[File]) -> str:
    """Return the folder that holds all the work, if there is one."""
    names = [file.name for file in files if not is_unsafe(file.name) and file.fault != EMPTY]
    tops = {name[: name.find("/") + 1] for name in names if "/" in name or GRADABLE.search(name)}
    return tops.pop() if len(tops) == 1 else ""


def unwrapped(files: list[File], wrapper: str) -> list[File]:
    kept = (file for file in files if file.name.startswith(wrapper) or file.fault != EMPTY)
    return [replace(file, name=file.name.removeprefix(wrapper)) for file in kept]


def recognised(files: list[File], among_strangers: bool = False) -> dict[str, Upload]:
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


def add_class(found: Found, files: list[File], known: Known) -> None:
    files = _without_exports(files)
    uploads = recognised(files)
    if not uploads and (wrapper := wrapper_of(files)):
        inside = unwrapped(files, wrapper)
        uploads = recognised(inside)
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
    found.entries += [without_empty_folders(latest(own)) for own in owned.values()]
    found.entries += plain_entries(plain, known)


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


def plain_entries(files: list[File], known: Known) -> list[Entry]:
    folders: dict[str, list[File]] = defaultdict(list)
    loose = [file for file in files if "/" not in file.name]
    notebooks = [Entry(stem(file.name), [file]) for file in loose if NOTEBOOK.search(file.name)]
    if known.names and len(notebooks) == 1 and loose == files:  # a late notebook and its helpers
        nobodys = [file for file in files if not known.has(stem(file.name))]
        helpers = helpers_of(notebooks[0].files[0], nobodys)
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
    inside = [without_empty_folders(Entry(name, own)) for name, own in folders.items()]
    return [*notebooks, *inside, *others]


def _loose(file: File) -> Entry:
    problem = f"{file.name} {file.fault}." if file.fault and not GRADABLE.search(file.name) else ""
    return Entry(stem(file.name), [file], problem=problem)


def without_empty_folders(entry: Entry) -> Entry:
    files = [file for file in entry.files if file.fault != EMPTY]
    if entry.files and not files:
        return replace(entry, problem="The submission's folder is empty.")
    return replace(entry, files=files)

"""One student's submission before it is read: small enough to send to a worker."""

import hashlib
import posixpath
from collections.abc import Callable, Collection, Iterator

from msgspec import Struct
from msgspec.structs import replace

from rlgrade.notebook import limits
from rlgrade.notebook.folder.layout import Layout
from rlgrade.notebook.images import with_linked_images
from rlgrade.notebook.intake.archives import Opener
from rlgrade.notebook.intake.choice import Content, choose, listed
from rlgrade.notebook.intake.files import (
    ARCHIVE,
    EMPTY,
    FOLDER,
    GRADABLE,
    NOTEBOOK,
    SCRIPT,
    File,
    is_unsafe,
)
from rlgrade.notebook.intake.folders import refolded
from rlgrade.notebook.intake.outline import Asked, has_gaps
from rlgrade.notebook.intake.project import assembled
from rlgrade.notebook.intake.renames import restored
from rlgrade.notebook.limits import MB, Unreadable
from rlgrade.origin import Origin
from rlgrade.submission import Submission, code_of


class Entry(Struct, frozen=True):
    student: str
    files: list[File] = []
    origin: Origin = Origin()
    notes: list[str] = []
    problem: str = ""
    source: str = ""  # the folder or archive that held it
    alone: bool = False  # given as a PATH of its own, and not as part of a class

    def contents(self) -> Iterator[tuple[File, bytes | Unreadable]]:
        """Yield each submitted file with its bytes, or with the reason why there are none."""
        reader = _Reader()
        for file in _most_needed_first(self.files):
            try:
                yield file, reader.read(file)
            except Unreadable as error:
                yield file, error

    def digest(self) -> str:
        """Hash the names and bytes of the submitted files."""
        digest = hashlib.sha256(self.problem.encode())
        for file, content in self.contents():
            data = content if isinstance(content, bytes) else str(content).encode()
            stored_as = posixpath.basename(file.label)  # feedback may have to go back under it
            digest.update(f"\0{file.name}\0{stored_as}\0{len(data)}\0".encode())
            digest.update(data)
        return digest.hexdigest()

    def load(
        self,
        names: Collection[str] = (),
        handout: Callable[[], str] = str,
        layout: Layout | None = None,
    ) -> Submission:
        """Read the submission. The graded `names` and the handout's code help to choose a file."""
        reader, asked = _Reader(), Asked(names, handout)
        try:
            if self.problem:
                raise Unreadable(self.problem)
            reader.take(self.files)
            if layout:
                main, work = assembled(reader.contents, layout, names)
                origin, notes = replace(self.origin, file=main.label), self.notes + work.notes
                return replace(
                    work, student=self.student, origin=origin, notes=notes + reader.notes()
                )
            main, cells, notes = choose(reader.contents, asked)
            code = code_of(cells)
            if reader.unopened and has_gaps(code) and not asked.answers(code):
                raise Unreadable(f"{main.name} is blank, and {reader.unopened[0]}")
            beside = _beside(main, reader.contents)
            files = {path: data for path, (_, data) in beside.items()}
            renamed = restored(beside, code)
        except Unreadable as error:
            notes = self.notes + reader.notes()
            return Submission(self.student, origin=self.origin, notes=notes, problem=str(error))
        files |= {original: files[path] for original, path in renamed.items()}
        moved = refolded(files, code)
        notes += [f"{path} was read as {new}." for new, path in (renamed | moved).items()]
        return Submission(
            self.student,
            with_linked_images(cells, files),
            files | {original: files[path] for original, path in moved.items()},
            replace(self.origin, file=main.label, unopened=" ".join(reader.unopened[:1])),
            self.notes + notes + reader.notes(),
        )


class _Reader:
    """Reads a submission's files, opening its archives, until the limits are used up."""

    def __init__(self) -> None:
        self.contents: list[Content] = []
        self.left_out: list[str] = []
        self.unopened: list[str] = []  # why, for each archive that may hold the real work
        self.bytes_left = limits.SUBMISSION_BYTES
        self.files_left = limits.FILES
        self.opener = Opener()

    def read(self, file: File) -> bytes:
        if not self.files_left:
            raise Unreadable(f"{file.name} is past the limit of {limits.FILES:,} files.")
        if not file.fault and file.size <= limits.FILE_BYTES:
            if file.size > self.bytes_left:
                total = limits.SUBMISSION_BYTES // MB
                raise Unreadable(f"{file.name} takes the submission past {total} MB.")
            self.bytes_left -= file.size
            self.files_left -= 1
        return file.read()

    def take(self, files: list[File], depth: int = 0) -> None:
        for file in _most_needed_first(files):
            try:
                members = self._take(file, depth)
            except Unreadable as error:
                if self._needed(file):
                    raise
                self.left_out.append(str(error).removesuffix("."))
                if ARCHIVE.search(file.name):
                    self.unopened.append(str(error))
            else:
                self.take(members, depth + 1)

    def _take(self, file: File, depth: int) -> list[File]:
        """Keep the file's bytes, and return its members if it is an archive."""
        data = self.read(file)
        if is_unsafe(file.name):
            raise Unreadable(f"{file.name} has an unsafe path.")
        self.contents.append((file, data))
        if not ARCHIVE.search(file.name):
            return []
        if depth == limits.ARCHIVE_DEPTH:
            raise Unreadable(f"{file.name} lies inside too many other archives.")
        folder = file.name[: file.name.rfind("/") + 1]
        return [
            replace(
                member,
                name=folder + member.name,
                label=f"{file.label}/{member.label}",
                lent=file.lent,
            )
            for member in self.opener.members(data, file.name)
            if member.fault != EMPTY
        ]

    def _needed(self, file: File) -> bool:
        """Whether grading without this file could give a wrong mark."""
        if is_unsafe(file.name):
            return False
        if ARCHIVE.search(file.name):
            return not any(NOTEBOOK.search(other.name) for other, _ in self.contents)
        return bool(GRADABLE.search(file.name)) or file.name.endswith(FOLDER)

    def notes(self) -> list[str]:
        return [f"Left out: {listed(self.left_out)}."] if self.left_out else []


def _most_needed_first(files: list[File]) -> list[File]:
    kinds = (NOTEBOOK, SCRIPT, ARCHIVE)
    return sorted(files, key=lambda f: ([not kind.search(f.name) for kind in kinds], f.size))


def _beside(main: File, contents: list[Content]) -> dict[str, Content]:
    """Lay the other files out around the notebook; those above its folder move down into it."""
    home = main.name[: main.name.rfind("/") + 1]
    others = [(file, data) for file, data in contents if not _holds(file, main)]
    files: dict[str, Content] = {}
    folders: set[str] = set()
    for file, data in sorted(others, key=lambda other: not other[0].name.startswith(home)):
        shared = posixpath.commonprefix([home, file.name])
        path = file.name[shared.rfind("/") + 1 :]
        parents = {path[:index] for index, letter in enumerate(path) if letter == "/"}
        if path not in files and path not in folders and files.keys().isdisjoint(parents):
            files[path] = file, data
            folders |= parents
    return files


def _holds(file: File, main: File) -> bool:
    return file.label == main.label or main.label.startswith(f"{file.label}/")

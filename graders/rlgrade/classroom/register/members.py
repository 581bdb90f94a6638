"""The students of an output folder, each with a copy of their files, to be graded again from."""

import os
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from rlgrade.classroom.discovery.known import Known
from rlgrade.classroom.lms.roster import Roll
from rlgrade.classroom.register import keys
from rlgrade.classroom.store import Store, files
from rlgrade.fingerprints import fingerprint
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.notebook.intake.choice import stem
from rlgrade.notebook.intake.entry import Entry
from rlgrade.notebook.intake.files import ARCHIVE, File
from rlgrade.origin import Origin
from rlgrade.results import FORMAT


class Copy(Struct, frozen=True, omit_defaults=True):
    name: str
    label: str
    size: int
    blob: str = ""  # its name in the folder of copies
    fault: str = ""
    number: int = 0
    lent: bool = False

    def in_folder(self, copies: Path) -> File:
        file = File(self.name, self.label, f"{copies}/{self.blob}", self.size)
        return replace(file, fault=self.fault, number=self.number, lent=self.lent)


class Member(Struct, omit_defaults=True):
    student: str
    origin: Origin = Origin()
    digest: str = ""
    copies: list[Copy] = []
    notes: list[str] = []
    problem: str = ""
    keys: list[str] = []  # all that they have been called
    sources: dict[str, str] = {}  # the digest of what each folder or archive last held for them
    source: str = ""  # of the work that counts
    alone: bool = False  # it was given as a PATH of its own
    former: list[str] = []  # digests of work that has been replaced
    order: float | None = None  # of the LMS's latest attempt
    dated: float | None = None  # of the files of their latest work in Moodle
    timed: str = ""  # the digest of the work whose time the origin has
    stated: bool = False  # that time is the instructor's, and outranks the LMS's
    apart: bool = False  # the instructor has said that they are not their namesake
    removed: bool = False


class _Members(Struct, kw_only=True):
    format: int = FORMAT
    members: list[Member]


class _Rolls(Struct, kw_only=True):
    format: int = FORMAT
    rolls: list[Roll]


class Register:
    """Only a `grade` that holds the folder's lock may save this."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._own = store.own
        self._copies = (self._own / "work").resolve()
        stored = files.read(self._own / "class.json", _Members)
        self.members = {member.student: member for member in stored.members} if stored else {}
        rolls = files.read(self._own / "rosters.json", _Rolls)
        self.rolls = rolls.rolls if rolls else []
        self._add_unregistered()
        self._blobs = self._used_blobs()

    def _add_unregistered(self) -> None:
        """A folder may have results and no register. Their owners' files are then unknown."""
        run = self.store.run()
        listed = set(run.students if run else [])
        stored = (*self.store.folder.glob("results/*.json"), *self._own.glob("marks/*.json"))
        self.dropped = {path.stem for path in stored} - listed - self.members.keys()
        for student in sorted(self.dropped | (listed - self.members.keys())):
            result = self.store.result(student)
            origin, digest = (result.origin, result.digest) if result else (Origin(), "")
            name = origin.ids.get("name", student) if not origin.lms else student
            self.members[student] = Member(
                student,
                origin,
                digest,
                keys=sorted(keys.of(name, origin) | keys.of(student, origin)),
                sources={"": digest},
                timed=digest,
                order=keys.order(origin, []),
                removed=student not in listed,
            )

    @property
    def present(self) -> list[Member]:
        members = (member for member in self.members.values() if not member.removed)
        return sorted(members, key=lambda member: member.student.casefold())

    def known(self, assignment: Assignment) -> Known:
        members = self.members.values()
        plain = [(m.origin.ids.get("name", m.student), m) for m in members if not m.origin.lms]
        names = {*self.members, *(name for name, _ in plain)}
        names |= {login for roll in self.rolls for p in roll.people for login in p.logins}
        holders = {
            name
            for name, m in plain
            if name != stem(m.origin.file) or ARCHIVE.search(m.origin.file)
        }
        return Known(
            assignment.name,
            frozenset(map(str.casefold, names)),
            frozenset(map(str.casefold, holders)),
            frozenset(member.origin.lms for member in members),
            assignment.settings.modules,
        )

    def entry(self, member: Member) -> Entry:
        copies = [copy.in_folder(self._copies) for copy in member.copies]
        return Entry(member.student, copies, member.origin, member.notes, member.problem)

    def has_files(self, member: Member) -> bool:
        blobs = [f"{self._copies}/{copy.blob}" for copy in member.copies if copy.blob]
        return bool(member.copies) and all(map(os.path.exists, blobs))

    def is_intact(self, student: str) -> bool:
        """Whether the student can be graded from the folder's copy."""
        member = self.members[student]
        blobs = (copy.blob for copy in member.copies if copy.blob)
        return bool(member.source) and all(
            fingerprint(files.read_bytes(self._copies / blob) or b"", 32) == blob for blob in blobs
        )

    def keep_files(self, member: Member, entry: Entry) -> None:
        member.copies = []
        for file, content in entry.contents():
            blob, fault = "", ""
            if isinstance(content, bytes):
                blob = fingerprint(content, 32)
                self._write(self._copies / blob, content)
            else:
                fault = str(content).removeprefix(f"{file.name} ").removesuffix(".")
            copy = Copy(file.name, file.label, file.size, blob, fault, file.number, file.lent)
            member.copies.append(copy)

    def save(self) -> None:
        if self.rolls:
            self._write(self._own / "rosters.json", files.encode(_Rolls(rolls=self.rolls)))
        members = _Members(members=list(self.members.values()))
        self._write(self._own / "class.json", files.encode(members), durable=True)
        used = self._used_blobs()
        for blob in self._blobs - used:
            (self._copies / blob).unlink(missing_ok=True)
        self._blobs = used

    def _used_blobs(self) -> set[str]:
        return {c.blob for member in self.members.values() for c in member.copies if c.blob}

    def _write(self, path: Path, data: bytes, durable: bool = False) -> None:
        files.write(path, data, self._own / "grade.partial", durable=durable)

"""Take a run's submissions into the class: add new students, and update the work of known ones."""

import shlex
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from rlgrade.classroom.ids import told_apart, with_ids
from rlgrade.classroom.lms.people import id_key
from rlgrade.classroom.lms.roster import Roll, attendance, completed
from rlgrade.classroom.register import keys
from rlgrade.classroom.register.attempts import newest, take_origin, take_time
from rlgrade.classroom.register.identity import Matching, Offer
from rlgrade.classroom.register.members import Member, Register
from rlgrade.classroom.register.resubmission import as_before, completed_from
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.notebook.intake.entry import Entry
from rlgrade.notebook.intake.files import NOTEBOOK
from rlgrade.run import ClassRun

MAX_DOUBTS_SHOWN = 20


@dataclass
class Wishes:
    """What the instructor has said about who is who."""

    same: list[str] = field(default_factory=list)  # NAME=STUDENT
    new: list[str] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)
    remove_others: bool = False
    as_named: bool = False  # a platform's upload is the latest work of the student whom it names


class Update:
    """Changes the register in memory only, so that a refusal leaves the folder as it was."""

    def __init__(self, register: Register, assignment: Assignment, wishes: Wishes) -> None:
        self.register, self.assignment, self.wishes = register, assignment, wishes
        self.given: dict[str, Entry] = {}  # by student, if their work that counts is in this run
        self.added: list[str] = []
        self.removed: list[str] = []
        self.renamed: list[str] = []
        self.set_aside: list[str] = []  # each with the reason
        self._uncopied: list[str] = []
        self._offered: set[str] = set()

    def take(self, entries: list[Entry], roster: Roll | None) -> None:
        register, before = self.register, {m.student for m in self.register.present}
        rolls = register.rolls
        if roster:
            others = [roll for roll in rolls if not roll.overlaps(roster)]
            register.rolls, rolls = [roster.timeless(), *others], [roster, *others]
            for member in register.members.values():
                member.origin = completed(member.student, member.origin, register.rolls)
        offers = [
            Offer(replace(e, origin=completed(e.student, e.origin, rolls)), e.digest())
            for e in entries
        ]
        self._obey(offers)
        Matching(register, self.assignment, offers).run()
        _refuse_doubts(offers)
        self._enrol([offer for offer in offers if not offer.member])
        offered: dict[str, list[Offer]] = defaultdict(list)
        for offer in offers:
            assert offer.member
            offered[offer.member.student].append(offer)
        self._offered = set(offered)
        for student, own in offered.items():
            self._update(register.members[student], own)
        for member in register.present:
            member.removed = self.wishes.remove_others and member.student not in offered
            if roster and member.student not in self.given:
                take_time(member, roster)
        for student in self.wishes.remove:
            self._member(student, "--remove").removed = True
        now = {member.student for member in register.present}
        self.added, self.removed = sorted(now - before), sorted(before - now)

    def save(self) -> None:
        for student in self._uncopied:
            self.register.keep_files(self.register.members[student], self.given[student])
        self.register.save()

    def entries(self) -> list[Entry]:
        """Return everyone's work: as it was given now, or else from the folder's copy."""
        register = self.register
        works = ((m, self.given.get(m.student) or register.entry(m)) for m in register.present)
        return [replace(entry, student=m.student, origin=m.origin) for m, entry in works]

    @property
    def left_out(self) -> list[str]:
        """Those who still have a result, but whom an older rlgrade dropped from the class."""
        members = self.register.members.values()
        return [m.student for m in members if m.removed and m.student in self.register.dropped]

    @property
    def withdrawn(self) -> list[str]:
        """Those whose results must be deleted. One that cannot be made again needs --remove."""
        members = self.register.members.values()
        return [m.student for m in members if m.removed and (m.copies or m.student in self.removed)]

    def list_the_rest(self, run: ClassRun, earlier: ClassRun | None, skipped: list[str]) -> None:
        """Fill in who is absent or unlisted, and which files belong to nobody."""
        entries = [Entry(member.student, origin=member.origin) for member in self.register.present]
        if self.register.rolls:
            run.absent, run.unlisted = attendance(entries, self.register.rolls)
        elif earlier:  # its roster was not kept
            arrived = {i for e in entries for i in keys.logins(e.student, e.origin)}
            run.absent = [a for a in earlier.absent if id_key(_login_in(a)) not in arrived]
            run.unlisted = [student for student in earlier.unlisted if student in run.students]
        partial = earlier and not self._offered.issuperset(run.students)
        before = [s for s in earlier.skipped if "--same " not in s] if earlier and partial else []
        run.skipped = self.set_aside + sorted({*skipped, *before})

    def names(self, run: ClassRun) -> list[str]:
        """Return all that a late policy may call a student."""
        people = (person for roll in self.register.rolls for person in roll.people)
        logins = [login for person in people for login in person.logins]
        return [*self.register.members, *logins, *run.absent, *map(_login_in, run.absent)]

    def _member(self, typed: str, option: str) -> Member:
        members = self.register.members
        found = [m for student, m in members.items() if student.casefold() == typed.casefold()]
        if not found:
            raise UsageError(
                f"{option}: there is no student {typed!r}. "
                "Name them as the first column of grades.csv does."
            )
        return found[0]

    def _obey(self, offers: list[Offer]) -> None:
        if self.wishes.as_named:
            (offer,) = offers
            (entry,) = with_ids([offer.entry])
            offer.member, offer.told = self.register.members.get(entry.student), True
        for pair in self.wishes.same:
            name, _, student = pair.rpartition("=")
            offer, member = _offer(offers, name, "--same"), self._member(student, "--same")
            offer.member, offer.told = member, True
            for other in self.register.present:  # the name may have become a student by mistake
                from_here = offer.source in other.sources and not offer.keys.isdisjoint(other.keys)
                if from_here and other is not member:
                    other.keys, other.removed = [], True
        for name in self.wishes.new:
            offer = _offer(offers, name, "--new")
            own = {offer.source: offer.digest}  # a member with no other work is nobody else
            here = (m for m in self.register.present if offer.source in m.sources)
            again = (m for m in here if m.apart or m.sources == own)
            offer.member = next((m for m in again if offer.keys <= {*m.keys}), None)
            offer.told = True

    def _enrol(self, offers: list[Offer]) -> None:
        """Make members of the new students. Two downloads of an LMS may hold the same one."""
        firsts: dict[str, Offer] = {}
        leaders: dict[Offer, Offer] = {}
        for offer in offers:
            sure = sorted(k for k in offer.keys if k.startswith(keys.SURE) and not offer.told)
            leaders[offer] = next((firsts[key] for key in sure if key in firsts), offer)
            firsts |= dict.fromkeys(sure, leaders[offer])
        new, taken = list(dict.fromkeys(leaders.values())), self.register.members.keys()
        named = with_ids(told_apart([offer.entry for offer in new], taken), taken)
        for offer, entry in zip(new, named, strict=True):
            offer.member = Member(entry.student, apart=offer.told)
            self.register.members[entry.student] = offer.member
            offer.entry = replace(offer.entry, notes=entry.notes)
        for offer, leader in leaders.items():
            offer.member = leader.member

    def _update(self, member: Member, offers: list[Offer]) -> None:
        if member.removed and all(_was_removed(offer, member) for offer in offers):
            self.set_aside.append(
                f"{member.student} was removed ({_same(offers[0], member)} undoes that)"
            )
            return
        member.removed = False
        chosen = newest(member, offers)
        for offer in sorted(offers, key=lambda offer: offer is chosen):
            if member.keys and not offer.keys <= {*member.keys} and offer.name != member.student:
                self.renamed.append(f"{offer.name} is {member.student}")
            if offer.digest != (chosen.digest if chosen else member.digest):
                self.set_aside.append(
                    f"{offer.entry.origin.file} is older than the work that {member.student} has "
                    f"here ({_same(offer, member)} takes it all the same)"
                )
                member.former = sorted({*member.former, offer.digest})
            member.keys = sorted({*member.keys, *offer.keys})
            member.sources = member.sources | {offer.source: offer.digest}
        if chosen:
            self._take_work(member, chosen)

    def _take_work(self, member: Member, offer: Offer) -> None:
        entry, changed = offer.entry, offer.digest != member.digest
        earlier = self.register.entry(member)
        if not changed and member.copies:
            entry = as_before(earlier, entry)
        elif not self.wishes.as_named:
            in_place = offer.source == member.source and Path(offer.source).is_dir()
            if in_place and not entry.origin.lms:
                # What is gone from the same folder, the instructor has taken away.
                kept = [f for f in earlier.files if f.lent or NOTEBOOK.search(f.name)]
                earlier = replace(earlier, files=kept)
            entry = completed_from(earlier, entry, self.assignment)
        take_origin(member, offer)
        if changed:
            member.former = sorted({*member.former, member.digest} - {"", offer.digest})
        if changed or not self.register.has_files(member):
            self._uncopied.append(member.student)
        if changed or member.source not in member.sources or not member.source:
            member.source, member.alone = offer.source, entry.alone
        if changed or not member.dated:
            member.dated = offer.dated or member.dated
        member.digest, member.order = offer.digest, offer.order or member.order
        member.notes, member.problem = entry.notes, entry.problem
        self.given[member.student] = entry


def _login_in(label: str) -> str:
    return label.rpartition("(")[2].removesuffix(")")


def _offer(offers: list[Offer], typed: str, option: str) -> Offer:
    found = [offer for offer in offers if typed in (offer.name, offer.full_name)]
    if len(found) != 1:
        choices = f" Write {' or '.join(o.full_name for o in found)}." if found else ""
        many = "several submissions" if found else "no submission"
        raise UsageError(f"{option}: the PATHs hold {many} named {typed!r}.{choices}")
    return found[0]


def _same(offer: Offer, member: Member) -> str:
    return f"--same {shlex.quote(f'{offer.full_name}={member.student}')}"


def _refuse_doubts(offers: list[Offer]) -> None:
    lines = [
        f"\n  {Path(offer.source, offer.entry.origin.file)}: "
        f"{' or '.join(_same(offer, member) for member in offer.doubt[:5])}"
        f" or --new {shlex.quote(offer.full_name)}"
        for offer in offers
        if offer.doubt
    ]
    if len(lines) > MAX_DOUBTS_SHOWN:
        lines[MAX_DOUBTS_SHOWN:] = [f"\n  and {len(lines) - MAX_DOUBTS_SHOWN} more"]
    if lines:
        raise UsageError(
            "Nothing was changed, because it is not clear whether these come from a student who "
            "is already in the output folder (--same) or from another (--new). Add one option "
            f"for each:{''.join(lines)}"
        )


def _was_removed(offer: Offer, member: Member) -> bool:
    """Grading the same class again does not undo a removal."""
    unchanged = member.sources.get(offer.source) == offer.digest
    return unchanged and not offer.told and not offer.entry.alone

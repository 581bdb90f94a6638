"""Which known student each submission belongs to. Where that is in doubt, nothing is guessed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from rlgrade.classroom.ids import first_name_of, is_impersonal, source_name
from rlgrade.classroom.lms.people import words
from rlgrade.classroom.register import keys
from rlgrade.classroom.register.likeness import Likeness
from rlgrade.classroom.register.members import Member, Register
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.notebook.intake.choice import stem
from rlgrade.notebook.intake.entry import Entry


@dataclass(eq=False)
class Offer:
    """A submission as discovery found it, on its way to a member of the class."""

    entry: Entry
    digest: str
    member: Member | None = None
    told: bool = False  # the instructor has said whose it is
    doubt: list[Member] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.name, self.source = self.entry.student, self.entry.source
        self.keys = keys.of(self.name, self.entry.origin)
        self.order = keys.order(self.entry.origin, self.entry.files)
        self.dated = keys.dated(self.entry.origin, self.entry.files)
        self.full_name = f"{source_name(self.source)}-{self.name}"


Test = Callable[[Offer, Member], bool]


class Matching:
    """Tries one kind of evidence after another, the strongest first."""

    def __init__(self, register: Register, assignment: Assignment, offers: list[Offer]) -> None:
        self.register, self.assignment, self.offers = register, assignment, offers
        self.likeness = Likeness(register, assignment)
        self.by_key: dict[str, list[Member]] = defaultdict(list)
        for member in register.members.values():
            for key in member.keys:
                self.by_key[key].append(member)
        self.by_source: dict[str, list[Offer]] = defaultdict(list)
        for offer in offers:
            self.by_source[offer.source].append(offer)
        self.claims = {(o.member.student, o.source) for o in offers if o.member}
        self.claimed = {student for student, _ in self.claims}
        self.reused = set(filter(self._holds_another_class, self.by_source))
        self.earlier: dict[str, set[str]] = {}

    def run(self) -> None:
        for offer in self._open():
            sure = self._with_keys(key for key in offer.keys if key.startswith(keys.SURE))
            if sure := [member for member in sure if not member.removed] or sure:
                self._claim(offer, sure[0])
        like = self.likeness
        self._settle(self._namesakes, lambda o, m: m.sources.get(o.source) == o.digest)
        self._settle(self._namesakes, lambda o, m: self._same_place(o, m) and _same_file(o, m))
        self._settle(self._namesakes, self._same_place)
        if not self._open() or not self.register.members:
            return
        self._settle(self._namesakes, lambda o, m: m.student == o.full_name)
        for offer in self._open():  # an older file may still lie beside the one that replaced it
            had = [m for m in self._namesakes(offer) if offer.digest in (m.digest, *m.former)]
            had = [m for m in had if offer.source in m.sources or offer.digest in m.former]
            if len(had) == 1:
                self._claim(offer, had[0])
        again = set(filter(self._mostly_known, self.by_source))
        self._settle(
            self._namesakes,
            lambda o, m: (self._free(m) or o.source in again) and like.identical(o.entry, m),
        )
        self._settle(self._namesakes, lambda o, m: like.resembles(o.entry, m))
        self._settle(self._same_person(), lambda o, m: True)
        self._settle(
            self._anonymous, lambda o, m: _same_upload(o, m) and like.identical(o.entry, m)
        )
        self.earlier = {source: self._stands_for(source) for source in self.by_source}
        self._settle(self._namesakes, self._downloaded_again)
        self._settle(self._free_namesakes, self._resubmitted)
        self._follow_renames()

    def _open(self) -> list[Offer]:
        return [offer for offer in self.offers if not offer.member and not offer.told]

    def _claim(self, offer: Offer, member: Member) -> None:
        offer.member = member
        self.claims.add((member.student, offer.source))
        self.claimed.add(member.student)

    def _settle(self, candidates: Callable[[Offer], list[Member]], test: Test) -> None:
        """Pair the submissions and members that fit only each other, within each source."""
        wanted: dict[tuple[str, str], list[Offer]] = defaultdict(list)
        for offer in self._open():
            free = (m for m in candidates(offer) if (m.student, offer.source) not in self.claims)
            fits = [member for member in free if test(offer, member)]
            if len(fits := [member for member in fits if not member.removed] or fits) == 1:
                wanted[fits[0].student, offer.source].append(offer)
        for (student, _), offers in wanted.items():
            if len(offers) == 1:
                self._claim(offers[0], self.register.members[student])

    def _with_keys(self, wanted: Iterable[str]) -> list[Member]:
        found = {m.student: m for key in sorted(wanted) for m in self.by_key.get(key, [])}
        return list(found.values())

    def _namesakes(self, offer: Offer) -> list[Member]:
        return self._with_keys(offer.keys | keys.of(offer.full_name, offer.entry.origin))

    def _free(self, member: Member) -> bool:
        return member.student not in self.claimed

    def _free_namesakes(self, offer: Offer) -> list[Member]:
        return list(filter(self._free, self._namesakes(offer)))

    def _marked(self, member: Member) -> bool:
        return bool(self.register.store.marks(member.student).history)

    def _holds_another_class(self, source: str) -> bool:
        """Each section's download may have been saved under the same name."""
        offers, members = self.by_source[source], self.register.members.values()
        before = {member.student for member in members if source in member.sources}
        again = [o for o in offers if before & {m.student for m in self._with_keys(o.keys)}]
        unchanged = (m.sources.get(source) == o.digest for o in again for m in self._namesakes(o))
        few = 2 * len(again) <= min(len(before), len(offers))
        return few and not offers[0].entry.alone and not any(unchanged)

    def _same_place(self, offer: Offer, member: Member) -> bool:
        plain = offer.entry.origin.lms != "gradescope"  # its groups can split and join
        return plain and offer.source in member.sources and offer.source not in self.reused

    def _same_person(self) -> Callable[[Offer], list[Member]]:
        """Work that comes by mail is named by a login, and in a download by something else."""
        by_login: dict[str, list[Member]] = defaultdict(list)
        for member in self.register.members.values():
            for login in keys.logins(member.student, member.origin):
                by_login[login].append(member)

        def candidates(offer: Offer) -> list[Member]:
            origin, namesakes = offer.entry.origin, self._namesakes(offer)
            found = {m.student: m for i in keys.logins(offer.name, origin) for m in by_login[i]}
            return [
                member
                for member in found.values()
                if self._free(member)
                and (not origin.lms or origin.lms != member.origin.lms)
                and (member.origin.lms or member not in namesakes)
            ]

        return candidates

    def _anonymous(self, offer: Offer) -> list[Member]:
        """Canvas renames work when it reveals names, and when another member stands for a group."""
        if offer.entry.origin.lms != "canvas":
            return []
        members = self.register.members.values()
        return [m for m in members if m.origin.lms == "canvas" and self._free(m) and not m.removed]

    def _mostly_known(self, source: str) -> bool:
        offers = self.by_source[source]
        return 2 * sum(bool(o.member or self._namesakes(o)) for o in offers) > len(offers) > 1

    def _stands_for(self, source: str) -> set[str]:
        """Return the earlier sources of which this one is a second download."""
        offers = self.by_source[source]
        members = [offer.member for offer in offers if offer.member]
        earlier = Counter(old for member in members for old in member.sources)
        shared = {old for old, count in earlier.items() if 2 * count > len(members)}
        own = set() if source in self.reused else {source}
        known = self._mostly_known(source) or len(members) == len(offers) - 1
        return own | shared if known else own

    def _downloaded_again(self, offer: Offer, member: Member) -> bool:
        if offer.entry.origin.lms == "gradescope":
            rivals = (o for o in self._open() if o is not offer and member in self._namesakes(o))
            return self._free(member) and len(self._namesakes(offer)) == 1 and not any(rivals)
        sent_ahead = member.alone and len(member.sources) == 1 and self._free(member)
        if sent_ahead and any(o.member for o in self.by_source[offer.source]):
            return not self._marked(member)
        return not self.earlier[offer.source].isdisjoint(member.sources)

    def _resubmitted(self, offer: Offer, member: Member) -> bool:
        """A file that is given by itself, or among known names only, is that student's."""
        if offer.entry.origin.lms:
            return "participant" in words(f"{offer.name} {member.student}".replace("_", " "))
        if is_impersonal(offer.name, self.assignment.name):
            return False
        others = self.by_source[offer.source]
        if offer.entry.alone and len(others) == 1:
            return True
        return all(o.member or self._namesakes(o) for o in others) and not self._marked(member)

    def _follow_renames(self) -> None:
        like, members = self.likeness, self.register.present
        gone = {source: self._gone_from(source) for source in {o.source for o in self._open()}}
        by_word: dict[str, list[Member]] = defaultdict(list)
        for member in members:
            for word in set(words(_name(member))):
                by_word[word].append(member)

        def vanished(offer: Offer) -> list[Member]:
            return [m for m in gone[offer.source] if self._free(m) and not offer.entry.origin.lms]

        def related(offer: Offer) -> list[Member]:
            near = {m.student: m for word in words(offer.name) for m in by_word[word]}.values()
            plain = not offer.entry.origin.lms
            return [m for m in near if plain and self._free(m) and _related(offer.name, _name(m))]

        def alike(offer: Offer, member: Member) -> bool:
            return like.identical(offer.entry, member) or like.resembles(offer.entry, member)

        def moved(offer: Offer, member: Member) -> bool:
            same_text = like.identical(offer.entry, member)
            return same_text and (self._same_place(offer, member) or like.has_own_prose(member))

        def copied(offer: Offer, member: Member) -> bool:
            named = first_name_of(offer.name).casefold() == _name(member).casefold()
            if named or member in vanished(offer):
                return alike(offer, member)
            return like.resembles(offer.entry, member)

        self._settle(related, copied)
        self._settle(vanished, moved)
        for offer in self._open():
            lost = vanished(offer)
            doubt = [m for m in self._free_namesakes(offer) if self._may_be(offer, m)]
            doubt += [m for m in lost if alike(offer, m) and self._marked(m)]
            doubt += [m for m in lost if like.resembles(offer.entry, m) and like.has_own_prose(m)]
            doubt += [
                member
                for member in related(offer)
                if member in lost or self._marked(member) or first_name_of(offer.name) != offer.name
            ]
            doubt += [m for m in self._anonymous(offer) if self._may_be_revealed(offer, m)]
            offer.doubt = list({member.student: member for member in doubt}.values())

    def _gone_from(self, source: str) -> list[Member]:
        """Return those whose files were here, or in an earlier download, and are no longer."""
        members = [m for m in self.register.present if self._free(m) and not m.origin.lms]
        entries = [offer.entry for offer in self.by_source[source] if not offer.entry.origin.lms]
        if not all(entry.alone for entry in entries):
            earlier = self.earlier[source] | {source} | self._renamed_from(entries, members)
            return [member for member in members if not earlier.isdisjoint(member.sources)]
        beside = {stem(path.name) for path in Path(source).glob("*")}
        return [m for m in members if source in m.sources and _name(m) not in beside]

    def _renamed_from(self, entries: list[Entry], members: list[Member]) -> set[str]:
        """Return the earlier sources most of whose work is here, though under other names."""
        found = self.likeness.found_among(entries, members) if len(entries) > 1 and members else []
        sizes = Counter(old for member in self.register.present for old in member.sources)
        counts = Counter(old for member in found for old in member.sources)
        return {old for old, count in counts.items() if count > 1 and 2 * count > sizes[old]}

    def _may_be(self, offer: Offer, member: Member) -> bool:
        if member.removed and not self._marked(member):
            return False
        if offer.entry.origin.lms == "moodle":  # two sections' groups and people may share a number
            return not set(words(offer.entry.origin.ids["name"])).isdisjoint(words(member.student))
        return offer.entry.origin.lms != "canvas"

    def _may_be_revealed(self, offer: Offer, member: Member) -> bool:
        if "anonymous" in offer.entry.origin.ids or "anonymous" not in member.origin.ids:
            return False
        others = (o.member.origin.ids for o in self.offers if o.member)
        return self._marked(member) or any("anonymous" in ids for ids in others)


def _name(member: Member) -> str:
    return member.origin.ids.get("name", member.student)


def _same_file(offer: Offer, member: Member) -> bool:
    return offer.entry.origin.file.partition("/")[0] == member.origin.file.partition("/")[0]


def _same_upload(offer: Offer, member: Member) -> bool:
    renamed = "anonymous" in member.origin.ids | offer.entry.origin.ids
    same_group = offer.name.rpartition("_")[0] == member.student.rpartition("_")[0]
    return (renamed or same_group) and any(
        f"_{f.number}_" in member.origin.file for f in offer.entry.files
    )


def _related(name: str, other: str) -> bool:
    ours, theirs = set(words(name)), set(words(other))
    same_start = first_name_of(name).casefold() == first_name_of(other).casefold()
    return same_start or (bool(ours and theirs) and (ours <= theirs or theirs <= ours))

"""Whether a submission's text shows it to be a known student's."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property

from rlgrade.classroom.register.members import Member, Register
from rlgrade.grading.assignment.master import Master, read_work
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.notebook.intake.entry import Entry
from rlgrade.submission import Cell

Lines = frozenset[tuple[bool, str]]  # each with whether it is code


def _lines(cells: list[Cell]) -> Lines:
    found = ((c.kind == "code", line.strip()) for c in cells for line in c.source.split("\n"))
    return frozenset(line for line in found if line[1])


class Likeness:
    """Reads nothing until it is asked, which on most runs it is not."""

    def __init__(self, register: Register, assignment: Assignment) -> None:
        self.register, self.assignment = register, assignment
        self._read: dict[object, Lines] = {}

    def identical(self, entry: Entry, member: Member) -> bool:
        """The same text, and more than the handout."""
        lines = self._of_entry(entry)
        return lines == self._of_member(member) and bool(lines - self._master[0])

    def resembles(self, entry: Entry, member: Member) -> bool:
        """It has most of what only this student wrote: their prose or, failing that, their code."""
        own, lines = self._own_lines(member), self._of_entry(entry)
        return 2 * sum(len(text) for _, text in own & lines) > sum(len(text) for _, text in own)

    def has_own_prose(self, member: Member) -> bool:
        """Two students may well write the same code, but hardly the same sentences."""
        return any(not is_code for is_code, _ in self._own_lines(member))

    def found_among(self, entries: list[Entry], members: list[Member]) -> list[Member]:
        texts = set(map(self._of_entry, entries))
        return [m for m in members if self._of_member(m) in texts and self.has_own_prose(m)]

    def _own_lines(self, member: Member) -> Lines:
        if (key := ("own", member.student)) not in self._read:
            lines = self._of_member(member) - self._master[0] - self._master[1]
            own = [line for line in lines if self._writers[line] == 1]
            self._read[key] = frozenset([line for line in own if not line[0]] or own)
        return self._read[key]

    def _of_entry(self, entry: Entry) -> Lines:
        return self._once(id(entry), lambda: read_work(self.assignment, entry).cells)

    def _of_member(self, member: Member) -> Lines:
        def cells() -> list[Cell]:
            result = self.register.store.result(member.student)
            if result and result.digest == member.digest:
                return self.register.store.cells(member.student)
            # A run was interrupted.
            return read_work(self.assignment, self.register.entry(member)).cells

        return self._once(member.student, cells)

    def _once(self, key: object, cells: Callable[[], list[Cell]]) -> Lines:
        if key not in self._read:
            self._read[key] = _lines(cells())
        return self._read[key]

    @cached_property
    def _writers(self) -> Counter[tuple[bool, str]]:
        members = self.register.members.values()
        return Counter(line for member in members for line in self._of_member(member))

    @cached_property
    def _master(self) -> tuple[Lines, Lines]:
        if not self.assignment.master_file:
            return frozenset(), frozenset()
        master = Master(self.assignment)
        return _lines(master.blank), _lines(master.solved)

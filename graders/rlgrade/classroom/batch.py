"""Grade a class into an output folder, running only what is new or has changed."""

import secrets
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple, get_args

from msgspec.structs import replace

from rlgrade.classroom.store import Store
from rlgrade.classroom.store.marks import automatic
from rlgrade.grading.assignment.basis import digests
from rlgrade.grading.assignment.settings import BUNDLED
from rlgrade.grading.job import Confinement, Job
from rlgrade.grading.workers import Done, Task
from rlgrade.notebook.intake.entry import Entry
from rlgrade.results import QuestionResult, Result
from rlgrade.run import stamp

REASONS = {
    "grader": "rlgrade or a library was updated",
    "options": "the seed, the options or the limits changed",
    "files": "a helper file of the assignment changed",
    "master": "the master notebook changed",
    "names": "the list of questions changed",
}


class Change(NamedTuple):
    student: str
    before: float | None
    after: float | None
    reasons: list[str]


def fresh_seed() -> int:
    return secrets.randbelow(2**31)


@dataclass
class Batch:
    job: Job
    ids: list[str]
    store: Store
    digests: dict[str, str]  # of each student's work
    is_intact: Callable[[str], bool]  # whether the folder has a student's files

    def __post_init__(self) -> None:
        self.basis = self._basis(self.job.run_all, self.job.confinement)
        self.tasks: list[Task] = []
        self.changes: list[Change] = []
        self.outdated: dict[str, str] = {}  # for `ClassRun.outdated`
        self.stranded: list[str] = []  # must run, but their files are not at hand or not trusted
        self.unchecked: list[str] = []  # keep an earlier rlgrade's marks, for want of their files
        self._ready: list[tuple[Result, Result]] = []

    def _basis(self, run_all: bool, confinement: str) -> dict[str, str]:
        job = self.job
        return digests(job.assignment, (job.seed, run_all, confinement), job.hidden)

    @cached_property
    def _same_marks(self) -> set[str]:
        """The digests of all the options that give the same marks as this run's."""
        ways = product((False, True), get_args(Confinement))
        return {self._basis(*way)["options"] for way in ways}

    def plan(self, entries: list[Entry], given: Collection[str]) -> None:
        """Decide what has to run. Students who are not `given` come with the folder's copy."""
        for entry in entries:
            student, earlier = entry.student, self.store.result(entry.student)
            kept = self._kept(earlier, strictly=student in given)
            stale = [id for id in self.ids if id not in kept]
            if student not in given:
                found = automatic(earlier) if earlier and self._is_same_work(earlier) else None
                if found and found.status == "unreadable":
                    stale = []
                current = found and not stale and all(q.id in self.ids for q in found.questions)
                if not current and not self._can_run(student, earlier):
                    if not found or not self._may_stand(found):
                        self._strand(student, earlier)
                        continue
                    if stale:
                        self.unchecked.append(student)
                    kept, stale = {question.id: question for question in found.questions}, []
            if stale:
                self.tasks.append(Task(entry, stale))
            if earlier:
                self._revise(earlier, entry, kept, ready=not stale)

    def _strand(self, student: str, earlier: Result | None) -> None:
        self.stranded.append(student)
        if earlier:
            self.outdated[student] = stamp(earlier)

    def _revise(
        self, earlier: Result, entry: Entry, kept: dict[str, QuestionResult], ready: bool
    ) -> None:
        origin = replace(entry.origin, file=earlier.origin.file, unopened=earlier.origin.unopened)
        revised = replace(automatic(earlier), origin=origin, digest=self.digests[entry.student])
        revised = self.job.priced(revised, kept.values(), self.ids)
        if stamp(revised) != stamp(earlier):
            self.outdated[entry.student] = stamp(earlier)
        if ready:
            self._ready.append((earlier, revised))

    def _can_run(self, student: str, earlier: Result | None) -> bool:
        """A copy runs under --trust-submissions only if it was first given with that option."""
        was_trusted = earlier and earlier.questions and not earlier.confinement
        trusted = self.job.confinement != "off" or was_trusted
        return bool(trusted) and self.is_intact(student)

    def _may_stand(self, result: Result) -> bool:
        """Whether nothing but rlgrade itself, with its bundled assignments, has changed."""
        complete = [question.id for question in result.questions] == self.ids
        if not complete or result.status != "graded" or result.seed != self.job.seed:
            return False
        stale = {key for question in result.questions for key in self._stale(question)}
        own = {key for key in stale if key.startswith(("checks", "files", "master"))}
        return "grader" in stale and (not own or self.job.assignment.folder.parent == BUNDLED)

    def save_ready(self) -> None:
        """Bring up to date the results that need no run."""
        while self._ready:
            self._save(*self._ready.pop(), None)

    def run(self, done: Iterable[Done]) -> None:
        for finished in done:
            result = finished.result
            earlier = self.store.result(result.student)
            kept = self._kept(earlier, strictly=False) if result.questions else {}
            kept = {id: q for id, q in kept.items() if id not in finished.task.ids}
            for question in result.questions:
                question.basis = {key: self.basis[key] for key in question.basis}
            notes = result.notes + (earlier.notes if earlier and kept else [])
            result = replace(
                result, digest=self.digests[result.student], notes=list(dict.fromkeys(notes))
            )
            questions = [*kept.values(), *result.questions]
            self._save(earlier, self.job.priced(result, questions, self.ids), finished)

    def _is_same_work(self, earlier: Result) -> bool:
        return earlier.digest == self.digests[earlier.student]

    def _kept(self, earlier: Result | None, strictly: bool) -> dict[str, QuestionResult]:
        """After any fault of ours nothing is kept, since it may have touched other verdicts."""
        if earlier is None or not self._is_same_work(earlier):
            return {}
        if any(question.fault for question in earlier.questions):
            return {}

        def holds(question: QuestionResult) -> bool:
            stale = self._stale(question)
            if stale == ["options"] and not strictly:
                return question.basis["options"] in self._same_marks
            return bool(question.basis) and not stale

        return {question.id: question for question in earlier.questions if holds(question)}

    def _stale(self, question: QuestionResult) -> list[str]:
        return [key for key, digest in question.basis.items() if self.basis.get(key) != digest]

    def _save(self, earlier: Result | None, result: Result, done: Done | None) -> None:
        result = self.store.save(replace(result, seed=self.job.seed), done and done.cells)
        if earlier and (earlier.score, earlier.max_score) != (result.score, result.max_score):
            self.changes.append(
                Change(result.student, earlier.score, result.score, self._why(earlier, result))
            )

    def _why(self, earlier: Result, result: Result) -> list[str]:
        if earlier.digest != result.digest:
            return ["resubmitted"]
        if earlier.status != result.status:
            return [f"it was {earlier.status}, and is now {result.status}"]
        before = {question.id: question for question in earlier.questions}
        reasons = [f"{id} was left out" for id in before if id not in self.ids]
        for question in result.questions:
            if (old := before.get(question.id)) is None:
                reasons.append(f"{question.id} is new")
            elif old.max_score != question.max_score:
                reasons.append(f"the points of {question.id} changed")
            elif old.score != question.score:
                reasons += [REASONS.get(key, f"the {key} changed") for key in self._stale(old)]
        if (earlier.adjustments, earlier.excused) != (result.adjustments, result.excused):
            reasons.append("the late penalty changed")
        return list(dict.fromkeys(reasons))

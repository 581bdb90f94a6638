"""What an output folder holds: the run, its rubrics, and each student's result, marks and page."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from rlgrade.classroom.store import files, marks
from rlgrade.classroom.store.claims import Claim, Claims
from rlgrade.classroom.store.disk import Disk, stamp_of
from rlgrade.classroom.store.hidden import Hidden
from rlgrade.classroom.store.marks import Change, Marks
from rlgrade.classroom.store.policy import Policy, applied
from rlgrade.classroom.store.rubric import (
    Item,
    ItemChange,
    Rubric,
    Rubrics,
    edited,
    following,
    touched,
)
from rlgrade.errors import UsageError
from rlgrade.reports import gradebook, html
from rlgrade.results import FORMAT, QuestionInfo, Result, totalled
from rlgrade.run import ClassRun
from rlgrade.submission import Cell, without_data


class _Cells(Struct, kw_only=True):
    format: int = FORMAT
    cells: list[Cell]


class Store(Disk):
    def run(self) -> ClassRun | None:
        return self._setting("run.json", ClassRun)

    def require_for(self, assignment: str) -> None:
        if (earlier := self.run()) and earlier.assignment != assignment:
            raise UsageError(
                f"{self.folder} holds the marks of {earlier.assignment}, not of {assignment}. "
                "Use another --out."
            )

    def save_run(self, run: ClassRun) -> None:
        with self._writing:
            self.require_for(run.assignment)
            rubrics = self.rubrics()
            changed = {
                info.id: rubric
                for info in run.questions
                if info.written
                if (rubric := following(self._rubric(info), info)) != rubrics.get(info.id)
            }
            if changed:
                self._save_rubrics(rubrics | changed)
            questions = [replace(i, text=self._without_images(i.text)) for i in run.questions]
            run = replace(run, questions=questions)
            self._write(self.own / "run.json", files.encode(run), durable=True)
        self._rescore({id: touched(rubrics[id], changed[id]) for id in changed if id in rubrics})

    def rubrics(self) -> dict[str, Rubric]:
        return (self._setting("rubrics.json", Rubrics) or Rubrics()).questions

    def rubric(self, question: str) -> Rubric:
        asked = (info for info in self.existing_run().questions if info.written)
        if info := next((info for info in asked if info.id == question), None):
            return self._rubric(info)
        raise UsageError(f"There is no written question {question}.")

    def edit_item(self, change: ItemChange) -> Item:
        """Add, edit or delete a rubric item, and score everyone who has it again."""
        with self._writing:
            before = self.rubric(change.question)
            rubric = edited(before, change)
            self._save_rubrics(self.rubrics() | {change.question: rubric})
        self._rescore({change.question: touched(before, rubric)})
        return rubric.items[-1 if change.id is None else change.id]

    def _rubric(self, info: QuestionInfo) -> Rubric:
        return self.rubrics().get(info.id) or Rubric(info.points)

    def _save_rubrics(self, rubrics: dict[str, Rubric]) -> None:
        data = files.encode(Rubrics(questions=rubrics))
        self._write(self.own / "rubrics.json", data, durable=True)

    def _rescore(self, items: dict[str, set[int]]) -> None:
        """Save everyone again who has one of these items, which are listed by question."""
        if not any(items.values()):
            return
        for student in self.existing_run().students:
            standing = self.marks(student).standing().values()
            if any(items.get(mark.question, set()) & set(mark.items) for mark in standing):
                self._save_again(student)

    def _save_again(self, student: str) -> None:
        with self._writing:
            if result := self.result(student):
                self.save(result)

    def policy(self) -> Policy:
        return self._setting("policy.json", Policy) or Policy()

    def save_policy(self, policy: Policy) -> None:
        """Keep the late policy. Each result takes it up when it is next saved."""
        with self._writing:
            self._write(self.own / "policy.json", files.encode(policy), durable=True)

    def release(self, wanted: bool | None) -> None:
        """Release hidden checks' findings, or take them back. Results follow when next saved."""
        if wanted:
            with self._writing:
                self._write(self.own / "released", b"", durable=True)
        elif wanted is not None:
            (self.own / "released").unlink(missing_ok=True)

    def withdraw(self, student: str) -> None:
        """Take a student's result and page out of the folder. Their marks stay."""
        with self._writing:
            self._result_path(student).unlink(missing_ok=True)
            self.feedback_path(student).unlink(missing_ok=True)

    def existing_run(self) -> ClassRun:
        if run := self.run():
            return run
        raise UsageError(f"{self.folder} holds no results. Give the --out of `rlgrade grade`.")

    def result(self, student: str) -> Result | None:
        return files.unless_damaged(self._result_path(student), Result)

    def results(self) -> list[Result]:
        return list(self.each_result())

    def each_result(self) -> Iterator[Result]:
        """Yield the results of the run's students, holding one in memory at a time."""
        run = self.run()
        return filter(None, map(self.result, run.students if run else []))

    def result_stamps(self) -> dict[str, object]:
        """Return for each student who has a result something that changes whenever it does."""
        stamps: dict[str, object] = {}
        folder = str(self.folder / "results")  # paths as text, which is several times faster
        for student in self.existing_run().students:
            with suppress(FileNotFoundError):
                stamps[student] = stamp_of(f"{folder}/{student}.json")
        return stamps

    @contextmanager
    def claims(self) -> Iterator[dict[str, Claim]]:
        """Yield the markers' claims by tab, to be changed while no other review can."""
        with self._lock("claims"):
            stored = files.unless_damaged(self.own / "claims.json", Claims) or Claims()
            tabs = {tab: claim for tab, claim in stored.tabs.items() if not claim.lapsed}
            yield tabs
            self._write(self.own / "claims.json", files.encode(Claims(tabs=tabs)), lock="claims")

    def cells(self, student: str) -> list[Cell]:
        stored = files.unless_damaged(self.own / "cells" / f"{student}.json", _Cells)
        return stored.cells if stored else []

    def marks(self, student: str) -> Marks:
        return files.read(self._marks_path(student), Marks) or Marks(history=[])

    def image_path(self, file: str) -> Path:
        return self.own / "images" / file

    def feedback_path(self, student: str) -> Path:
        return self.folder / "feedback" / f"{student}.html"

    def save(self, result: Result, cells: list[Cell] | None = None) -> Result:
        """Apply marks and the late policy, write the result and its page, and return it."""
        student = result.student
        with self._writing:
            run = self.run()
            asked = run.questions if run else []
            result = marks.automatic(self._with_findings_due(result))
            result = marks.marked(result, self._completed_marks(result), asked, self.rubrics())
            result = applied(totalled(result), self.policy())
            data, path = files.encode(result), self._result_path(student)
            if cells is not None:
                stored = files.encode(_Cells(cells=self._without_images(cells)))
                self._write(self.own / "cells" / f"{student}.json", stored)
            if files.read_bytes(path) != data:
                self.result(student)  # refuses to replace a newer format
                # Store 2 as 2.0, as it is read back, so that saving it again changes nothing.
                data = files.encode(files.decode(data, Result))
                self._write(path, data)
            self._page(self.feedback_path(student), [data], lambda: html.feedback_page(result))
        return result

    def _with_findings_due(self, result: Result) -> Result:
        path = self.own / "hidden" / f"{result.student}.json"
        stored = files.unless_damaged(path, Hidden) or Hidden()
        if (hidden := stored.updated(result)) != stored:
            self._write(path, files.encode(hidden))
        return hidden.shown(result, released=(self.own / "released").exists())

    def _completed_marks(self, result: Result) -> Marks:
        """Return the student's marks. Those of an older rlgrade get their `seen` filled in."""
        given = stored = self.marks(result.student)
        standing = given.standing().values()
        if any(mark.seen is None for mark in standing) and (earlier := self.result(result.student)):
            given = marks.completed(given, earlier)
        if (given := marks.completed(given, result)) != stored:
            self._write(self._marks_path(result.student), files.encode(given), durable=True)
        return given

    def _without_images(self, cells: list[Cell]) -> list[Cell]:
        """Put each image in a file of its own, which all who have that image share."""
        for image in (image for cell in cells for image in cell.images if image.data):
            self._write(self.image_path(image.file), image.data)
        return list(map(without_data, cells))

    def mark(self, changes: list[Change]) -> dict[str, tuple[Result, Marks]]:
        """Record the instructor's marks. If one is invalid or out of date, record none."""
        with self._writing:
            asked = self.existing_run().questions
            updated: dict[str, tuple[Result, Marks]] = {}
            for change in changes:
                if change.student not in updated:
                    result = self.result(change.student)
                    if result is None:
                        raise UsageError(f"{change.student} has no result. Run `rlgrade grade`.")
                    updated[change.student] = result, self.marks(change.student)
                result, given = updated[change.student]
                given.history += marks.checked(change, result, given, asked, self.rubrics())
            for student, (_, given) in updated.items():
                self._write(self._marks_path(student), files.encode(given), durable=True)
            return {name: (self.save(result), given) for name, (result, given) in updated.items()}

    def refresh(self) -> None:
        """Finish whatever a killed program left undone: every mark reaches every output."""
        for student in self.existing_run().students:
            self._save_again(student)
        self.publish()

    def publish(self) -> None:
        """Bring grades.csv and index.html up to date."""
        # A lock of its own, so that a large class's report does not hold up marking.
        with self._lock("publish"):
            run = self.existing_run()
            timed = self.policy().due is not None
            table = gradebook.grades_csv(run, self.each_result()).encode("utf-8")
            self._write(self.folder / "grades.csv", table, lock="publish")

            def sources() -> Iterator[bytes]:
                yield files.encode(run) + bytes([timed])
                for student in run.students:
                    yield files.read_bytes(self._result_path(student)) or b""

            def render() -> str:
                return html.class_page(run, self.each_result(), late_policy=timed)

            self._page(self.folder / "index.html", sources(), render, lock="publish")

    def _result_path(self, student: str) -> Path:
        return self.folder / "results" / f"{student}.json"

    def _marks_path(self, student: str) -> Path:
        return self.own / "marks" / f"{student}.json"

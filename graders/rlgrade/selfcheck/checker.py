"""The grader's own path, on the checks that students may see, with what it leaves out named."""

import secrets

from msgspec.structs import replace

from rlgrade.errors import UsageError
from rlgrade.grading.assignment.manifest import MANIFEST, Withheld, read_manifest
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.grading.grader import Grader
from rlgrade.grading.job import Job
from rlgrade.grading.written.record import written_answer
from rlgrade.notebook.notebook import DEFINITIONS, Notebook
from rlgrade.recording import KIT_SEED
from rlgrade.reports.wording import count, points
from rlgrade.results import QuestionResult, Result, scored, totalled
from rlgrade.selfcheck import order
from rlgrade.selfcheck.work import Work
from rlgrade.submission import Cell

MAX_EARLY_USES = 3
PATIENCE = 2.5  # seconds. An endless loop has cost 10 by then, and the student is waiting
STOPPED = "The check stopped early, because some of your code does not finish. Fix that first."
REINSTALL = (
    "If you have installed another assignment's kit since this one, install this one again: "
    "`pip install --force-reinstall --no-deps` with its .whl file."
)


class Checker:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        assignment.require_packages()
        self.advice = [REINSTALL] if (assignment.folder / MANIFEST).is_file() else []
        try:
            self.grader = Grader(Job(assignment, 0, confinement="preferred", patience=PATIENCE))
        except UsageError as error:
            raise UsageError(" ".join([str(error), *self.advice])) from None
        self.withheld = dict(read_manifest(assignment.folder).withheld)
        # An instructor, who has the hidden checks, sees what a student will.
        self.suite = self.grader.examiner.suite
        self.checks = self.suite.checks
        for id, checks in self.checks.items():
            if weights := [check.weight for check in checks if check.hidden]:
                self.withheld[id] = Withheld(len(weights), sum(weights))
                checks[:] = [check for check in checks if not check.hidden]

    def check(self, work: Work, seed: int | None = None) -> Result:
        """Questions are marked out of the points that their visible checks carry."""
        if seed is None:
            seed = KIT_SEED if self.suite.recording.exists else secrets.randbits(31)
        self.suite.recording.gaps.clear()
        result, waiting = self._graded(work, list(filter(self._share, work.ids)), seed)
        left = {q.id: why for q in result.questions if (why := self._left_open(q, waiting))}
        result = replace(result, questions=[q for q in result.questions if q.id not in left])
        questions = list(map(self._judged_part, result.questions))
        notes = [*left.values(), *self._hurried(work, result), *self._order(work, result)]
        notes += [*self._unanswered(work), *self._helpers(work)]
        notes += [*result.notes, *self._coverage(work.ids, questions)]
        if result.status == "grader-error":
            notes += [result.problem, *self.advice]
        elif not questions and result.status == "graded":
            result = replace(result, score=0.0, max_score=0.0)
        return totalled(replace(result, questions=questions, notes=notes))

    def close(self) -> None:
        self.grader.close()

    def _graded(self, work: Work, ids: list[str], seed: int) -> tuple[Result, dict[str, list[str]]]:
        """Also return the failed helpers of each failed question, whose results are added."""
        if not ids:
            result = self.grader.job.unscored(work.submission.student, "unreadable", "")
            return replace(result, status="graded"), {}
        result, waiting = self.grader.grade(work.submission, ids, seed), {}
        if result.status == "graded":
            verdicts = self.grader.examiner.verdicts
            waiting = {id: verdict.waits_for for id, verdict in verdicts.items()}
            if cut := [id for id, verdict in verdicts.items() if verdict.best.is_cut]:
                result.questions = [q for q in result.questions if q.id not in cut]
                result.notes.insert(0, f"{STOPPED} Not checked yet: {', '.join(cut)}.")
        if more := sorted({h for helpers in waiting.values() for h in helpers}.difference(ids)):
            helpers, theirs = self._graded(work, more, seed)
            result.questions[:0] = [q for q in helpers.questions if q.id not in ids]
            waiting |= theirs
        return result, waiting

    def _left_open(self, question: QuestionResult, waiting: dict[str, list[str]]) -> str:
        """Say why the question gets no verdict, if it gets none."""
        id = question.id
        if first := [helper for helper in waiting.get(id, ()) if not waiting.get(helper)]:
            return f"Fix {', '.join(first)} first: {id} uses that, and is not judged until then."
        if question.status == "passed" and (unjudged := self.suite.unjudged(id)):
            titles = ", ".join(f'"{check.title.rstrip(".")}"' for check in unjudged)
            return f"The self-check cannot judge {id}: only grading can try {titles}."
        return ""

    def _share(self, id: str) -> float:
        visible = sum(check.weight for check in self.checks[id])
        return visible and visible / (visible + self.withheld.get(id, Withheld()).weight)

    def _judged_part(self, question: QuestionResult) -> QuestionResult:
        id, unjudged = question.id, {check.title for check in self.suite.unjudged(question.id)}
        criteria = [c for c in question.criteria if c.credit < 1 or c.title not in unjudged]
        notes = [f"The self-check cannot judge this: {title}" for title in sorted(unjudged)]
        judged = sum(check.weight for check in self.checks[id] if check.title not in unjudged)
        share = self._share(id) * judged / sum(check.weight for check in self.checks[id])
        question = replace(question, criteria=criteria, notes=question.notes + notes)
        return scored(question, round(question.max_score * share, 4))

    def _coverage(self, ids: list[str], judged: list[QuestionResult]) -> list[str]:
        questions = self.assignment.questions
        left: dict[str, list[str]] = {}
        for id in ids:
            if questions[id].written:
                left.setdefault("Not checked, since your instructor marks them", []).append(id)
            elif not self._share(id):
                left.setdefault("Not checked, since their checks are hidden", []).append(id)
            elif id in self.withheld:
                hidden = count(self.withheld[id].count, "hidden check")
                left.setdefault("Not checked until grading", []).append(f"{hidden} of {id}")
        covered = sum(question.max_score for question in judged)
        total = sum(question.points for question in questions.values())
        summary = f"This covers {points(covered)} of the assignment's {points(total)} points."
        lists = [f"{reason}: {', '.join(listed)}." for reason, listed in left.items()]
        return [" ".join([summary, *lists])] if round(total - covered, 3) else []

    def _unanswered(self, work: Work) -> list[str]:
        """Of a question that cannot be checked, it can still be told that nothing is there."""
        unchecked = [id for id in work.ids if not self._share(id)]
        notebook = self._notebook(work.submission.cells if unchecked else [], work)
        blank = [
            id
            for id in unchecked
            if any(_is_unset(notebook, name) for name in self.assignment.names(id))
            or (
                self.assignment.questions[id].is_prose
                and not work.live
                and not written_answer(notebook.cells, id, self.assignment.questions[id].place)
            )
        ]
        return [f"No answer was found for: {', '.join(blank)}."] if blank else []

    def _hurried(self, work: Work, result: Result) -> list[str]:
        """A cell that the student has stopped gets less time than it does in grading."""
        if not any(cell.interrupted for cell in work.submission.cells):
            return []
        notebook = self._notebook(work.submission.cells, work)
        lost = (question.id for question in result.questions if question.status != "passed")
        needed = notebook.needs([n for id in lost for n in self.assignment.names(id)]).statements
        hurried = [notebook.statements[i] for i in sorted(needed & notebook.interrupted())]
        cells = dict.fromkeys(s.place for s in hurried if not isinstance(s.node, DEFINITIONS))
        if not cells:
            return []
        limits = self.assignment.settings.limits
        return [
            f"You interrupted {' and '.join(cells)}, so a statement there got "
            f"{limits.call_seconds:g} seconds, and not grading's {limits.statement_seconds:g}. "
            "If it is only slow, let it run to its end, and check again."
        ]

    def _helpers(self, work: Work) -> list[str]:
        given, files = self.grader.examiner.given_files, work.submission.files
        own = [name for name in work.helpers if files[name] != given.get(name)]
        return [f"Hand in these files with the notebook: {', '.join(own)}."] if own else []

    def _order(self, work: Work, result: Result) -> list[str]:
        if Notebook(work.submission.cells).script.unparsed:
            return []  # that has its own note, and explains a missing name better
        cells = [] if work.live or self.assignment.settings.modules else work.submission.cells
        early = {use.name: use for use in order.early_uses(cells)}
        said = [
            f"Cell {use.user + 1} needs `{name}`, which only cell {use.setter + 1} sets."
            for name, use in list(early.items())[:MAX_EARLY_USES]
        ]
        if better := self._better_as_run(work, result):
            said.append(f"In the order that you ran them, this does better: {', '.join(better)}.")
        opening = "The notebook works only if cells are run out of order."
        return [" ".join([opening, *said, order.REMEDY])] if said else []

    def _better_as_run(self, work: Work, result: Result) -> list[str]:
        ended = (q for q in result.questions if all(f.code != "timeout" for f in q.findings))
        lost = {q.id: q.score or 0.0 for q in ended if q.status in ("failed", "missing")}
        code = [cell for cell in work.submission.cells if cell.kind == "code" and cell.source]
        if not lost or work.as_run in ([], code):
            return []
        ours, theirs = (self._notebook(c, work) for c in (work.submission.cells, work.as_run))
        names = self.assignment.names
        ids = [
            i for i in lost if order.rests_on(ours, names(i)) != order.rests_on(theirs, names(i))
        ]
        if not ids:
            return []
        again = self.grader.grade(replace(work.submission, cells=work.as_run), ids, result.seed)
        return [q.id for q in again.questions if (q.score or 0.0) > lost[q.id]]

    def _notebook(self, cells: list[Cell], work: Work) -> Notebook:
        return Notebook(cells, self.grader.examiner.given_files | work.submission.files)


def passed(result: Result) -> bool:
    return result.status == "graded" and all(q.status == "passed" for q in result.questions)


def _is_unset(notebook: Notebook, name: str) -> bool:
    last = [notebook.statements[index].source for index in notebook.binders(name)[-1:]]
    return not notebook.may_define(name) or any(source.endswith("= ...") for source in last)

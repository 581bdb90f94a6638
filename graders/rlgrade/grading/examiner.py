"""Put one readable submission through an assignment's checks."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from rlgrade.assignment.settings import Assignment
from rlgrade.checks.student import Attempt
from rlgrade.confinement import Limits
from rlgrade.grading import remarks
from rlgrade.grading.job import Job
from rlgrade.grading.marking import Marking
from rlgrade.grading.outcomes import run_checks
from rlgrade.grading.stand_ins import StandIns
from rlgrade.grading.suite import Check, Suite
from rlgrade.kernel.launchers import Launcher
from rlgrade.kernel.session import RERUN_DISCOUNT, Budget, Session
from rlgrade.results import Result
from rlgrade.selection.notebook import Notebook
from rlgrade.submission import Cell, Submission


class Examiner:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.suite = Suite(assignment)
        self.stand_ins = StandIns(self.suite)
        self.given_files = assignment.given_files()
        self._sound: dict[Check, bool] = {}

    def examine(
        self, job: Job, launcher: Launcher, submission: Submission, ids: list[str]
    ) -> Result:
        with self._session(job, launcher, submission.cells, submission.files) as session:
            marking = Marking(self.suite, self.stand_ins, session, ids)
            marking.run(run_all=job.run_all)
        for id in ids:
            best = marking.passes.get(id)
            for outcome in best.outcomes if best else []:
                if outcome.doubt and not self._is_sound(job, launcher, id, outcome.check):
                    outcome.fault, outcome.findings = outcome.doubt, []
        questions = [marking.result(id) for id in ids]
        broken = [question.id for question in questions if question.fault]
        return Result(
            assignment=self.assignment.name,
            student=submission.student,
            status="graded",
            score=None,
            max_score=0.0,
            questions=questions,
            notes=remarks.about_notebook(session),
            problem=f"A check of {', '.join(broken)} broke." if broken else "",
            seed=job.seed,
            confinement=launcher.standing.guards,
        )

    def _is_sound(self, job: Job, launcher: Launcher, id: str, check: Check) -> bool:
        """An error in a check's own code is the student's only if the master does not cause it."""
        if check not in self._sound and self.stand_ins.master:
            with self._session(job, launcher, self.stand_ins.master.solved, {}) as session:
                attempt = Attempt(session, self.assignment.names(id), [])
                self._sound[check] = run_checks(self.suite, [check], attempt).clean
        return self._sound.get(check, True)

    @contextmanager
    def _session(
        self, job: Job, launcher: Launcher, cells: list[Cell], files: dict[str, bytes]
    ) -> Iterator[Session]:
        limits = self.assignment.settings.limits
        backstop = int((RERUN_DISCOUNT + 1) * limits.submission_seconds) + 60
        budget = Budget(
            limits.call_seconds,
            limits.statement_seconds,
            limits.submission_seconds,
            Limits(limits.memory_mb, limits.disk_mb, cpu_seconds=backstop),
        )
        notebook = Notebook(cells, self.given_files | files)
        with closing(Session(launcher, notebook, job.seed, budget)) as session:
            yield session

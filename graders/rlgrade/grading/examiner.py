"""Put one readable submission through an assignment's checks."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property

from msgspec.structs import replace

from rlgrade.checks.student import Attempt
from rlgrade.grading import remarks, versions
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.grading.forwarding import Relay
from rlgrade.grading.job import Job
from rlgrade.grading.machine import (
    Packages,
    involved,
    newer_name,
    newer_syntax,
    no_simulator,
    relied_on,
)
from rlgrade.grading.marking import Marking, Verdict
from rlgrade.grading.outcomes import Pass, run_checks
from rlgrade.grading.passes import Passes
from rlgrade.grading.records import recorded
from rlgrade.grading.stand_ins import StandIns
from rlgrade.grading.suite import Check, Suite
from rlgrade.grading.support import Support
from rlgrade.grading.written.code import code_result
from rlgrade.grading.written.record import written_results
from rlgrade.notebook.notebook import Notebook
from rlgrade.results import Result
from rlgrade.runtime.confinement import Limits
from rlgrade.runtime.inside.messages import Fault
from rlgrade.runtime.kernel.launchers import Launcher, make_launcher
from rlgrade.runtime.kernel.session import RERUN_DISCOUNT, Budget, Session
from rlgrade.submission import Cell, Submission


class Examiner:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.suite = Suite(assignment)
        self.stand_ins = StandIns(self.suite)
        self.given_files = assignment.given_files()
        self.packages = Packages(self.stand_ins, self.given_files)
        self.demonstrations = self.stand_ins.solved.marked_demonstrations() & self.stand_ins.given
        self.verdicts: dict[str, Verdict] = {}  # of the last submission
        self._sound: dict[Check, bool] = {}
        self._solution_launcher: Launcher | None = None  # started when a stand-in is first called

    def examine(
        self, job: Job, launcher: Launcher, submission: Submission, ids: list[str]
    ) -> Result:
        automatic = [id for id in ids if not self.assignment.questions[id].written]
        with self._session(job, launcher, submission.cells, submission.files) as session:
            passes = Passes(
                self.suite, self.stand_ins, session, self._relay(job, launcher, session)
            )
            verdicts = Marking(passes, self.stand_ins).run(automatic, run_all=job.run_all)
        self.verdicts = verdicts
        notebook, master = session.notebook, self.stand_ins.master
        blank = master.blank if master else []
        found = written_results(self.assignment, notebook.cells, notebook.files, blank)
        for id in ids:
            if id not in automatic and (names := self.assignment.names(id)):
                found[id] = code_result(id, names, notebook, self.stand_ins.handout)
        too_new, support = versions.too_new_here(notebook), Support(notebook)
        held: dict[str, str] = {}
        for id, verdict in verdicts.items():
            if reason := self._hindrance(job, launcher, notebook, id, verdict, too_new):
                held[id] = reason
            else:
                self._blame_broken_checks(job, launcher, id, verdict)
            found[id] = recorded(self.assignment, session, id, verdict)
            found[id].rests_on = support.of(self.assignment.names(id))
            if reason:
                found[id] = replace(found[id], fault=reason, findings=[], in_full=[], notes=[])
        notes = remarks.about_notebook(session, too_new)
        if job.confinement == "preferred":
            notes += versions.warnings_for_older_graders(notebook)
        problems = list(dict.fromkeys(held.values()))
        if broken := [id for id in ids if found[id].fault and id not in held]:
            problems.append(f"A check of {', '.join(broken)} broke.")
        return Result(
            assignment=self.assignment.name,
            student=submission.student,
            status="graded",
            score=None,
            max_score=0.0,
            questions=[found[id] for id in ids],
            notes=notes,
            problem=" ".join(problems),
            seed=job.seed,
            confinement=launcher.standing.guards,
        )

    def lone_pass(
        self, job: Job, launcher: Launcher, cells: list[Cell], id: str, *, hasty: bool, lean: bool
    ) -> Pass:
        """Judge one question with no stand-ins. If `lean`, a loss is not confirmed."""
        with self._session(job, launcher, cells, {}) as session:
            passes = Passes(self.suite, self.stand_ins, session)
            passes.hasty = hasty
            passes.prepare([id], everything=False)
            done = passes.lean([id], [])
            return (done if lean else passes.confirmed(done, []))[id]

    def _relay(self, job: Job, launcher: Launcher, session: Session) -> Relay | None:
        def open_session() -> Session:
            self._solution_launcher = self._solution_launcher or make_launcher(
                confine=bool(launcher.standing.guards), hidden=[self.assignment.folder, *job.hidden]
            )
            return Session(self._solution_launcher, self._solved, job.seed, session.budget)

        return Relay(self.stand_ins.stubs, open_session) if self.stand_ins.are_remote else None

    @cached_property
    def _solved(self) -> Notebook:
        return Notebook(self.stand_ins.solved.cells, self.given_files)

    def close(self) -> None:
        launcher, self._solution_launcher = self._solution_launcher, None
        if launcher:
            launcher.close()

    def _hindrance(
        self,
        job: Job,
        launcher: Launcher,
        notebook: Notebook,
        id: str,
        verdict: Verdict,
        too_new: dict[str, str],
    ) -> str:
        """Return what this machine lacks for judging the question, if anything."""

        def attempt(statement: str) -> Fault | None:
            with self._session(job, launcher, [Cell("code", statement)], {}) as session:
                session.expect([0])
                return session.private_scope({0}).faults.get(0)

        if too_new and (reason := newer_syntax(notebook, verdict, too_new)):
            return reason
        if verdict.best.clean:
            return ""
        if reason := newer_name(notebook, verdict) or no_simulator(verdict, self.stand_ins.solved):
            return reason
        words = involved(notebook, verdict, self.stand_ins)
        reason = self.packages.lacking(words, attempt)
        if reason and self.stand_ins.master:
            checks = [outcome.check for outcome in verdict.best.outcomes if outcome.findings]
            if checks and all(self._passes_the_master(job, launcher, id, c) for c in checks):
                spared = words - relied_on(notebook, verdict, self._solved)
                return self.packages.lacking(words, attempt, spared)
        return reason

    def _blame_broken_checks(self, job: Job, launcher: Launcher, id: str, verdict: Verdict) -> None:
        """An error in a check's own code is the student's only if the master does not cause it."""
        for outcome in verdict.best.outcomes:
            if outcome.doubt and not self._passes_the_master(job, launcher, id, outcome.check):
                outcome.fault, outcome.findings = outcome.doubt, []

    def _passes_the_master(self, job: Job, launcher: Launcher, id: str, check: Check) -> bool:
        if check not in self._sound and self.stand_ins.master:
            with self._session(job, launcher, self.stand_ins.master.solved, {}) as session:
                attempt = Attempt(session, self.assignment.names(id))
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
            job.patience,
        )
        by_method = "." in "".join(self.assignment.graded_names)
        files = self.given_files | files
        notebook = Notebook(cells, files, self.demonstrations, by_method=by_method)
        with closing(Session(launcher, notebook, job.seed, budget)) as session:
            yield session

"""Try drafts as `rlgrade verify` would: on the solution, on the blank handout and on mutants."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rlgrade.authoring.drafting.homework import Asked, Homework
from rlgrade.authoring.drafting.writing import assignment_files
from rlgrade.authoring.specimens import mutants
from rlgrade.authoring.verification import cpu_seconds, impatient
from rlgrade.errors import GraderError, UsageError
from rlgrade.grading.assignment.copies import write_files
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import Assignment, load
from rlgrade.grading.grader import Grader
from rlgrade.grading.job import Job
from rlgrade.grading.suite import Suite
from rlgrade.results import QuestionResult
from rlgrade.runtime.kernel.launchers import Launcher
from rlgrade.submission import Cell, Submission

SEEDS = (1, 2, 3)
MAX_MUTANTS = 10
MUTANT_SECONDS = 8.0  # of CPU, for one question, once it has had the fewest
FEWEST_MUTANTS = 6
CALL_SECONDS = 1.0  # for a mutant, unless the solution's checks need more


@contextmanager
def written(homework: Homework) -> Iterator[Assignment]:
    with TemporaryDirectory() as scratch:
        yield load(write_files(Path(scratch, "draft"), assignment_files(homework)))


def why_unloadable(homework: Homework) -> str:
    with written(homework) as assignment:
        try:
            Suite(assignment)
        except UsageError as error:
            return f"its checks do not load: {str(error).removeprefix(str(assignment.folder))}"
    return ""


class Trial:
    def __init__(self, assignment: Assignment, launcher: Launcher) -> None:
        self.assignment, self.master = assignment, Master(assignment)
        self.grader = Grader(Job(assignment, SEEDS[0], confinement="preferred"), launcher)

    def objection(self, asked: Asked) -> str:
        """Return why the draft cannot be used, if it cannot."""
        assert asked.proposal
        started = cpu_seconds()
        for seed in SEEDS:
            result = self._grade(self.master.handed_in, asked, seed)
            if result.status != "passed":
                said = [finding.message for finding in result.findings] + result.notes
                why = result.fault.strip().rpartition("\n")[2] or next(iter(said), result.status)
                return f"the solution itself does not pass: {why}"
        seconds = (cpu_seconds() - started) / len(SEEDS)
        blank = self._grade(self.master.blank, asked)
        if blank.status in ("passed", "grader-error"):
            return "it cannot tell the blank handout from the solution."
        asked.all_or_nothing = bool(blank.score)
        asked.faults = asked.proposal.faults or self._planted(asked, seconds)
        caught, planted = asked.faults
        if planted > 1 and 4 * caught < planted:
            return f"it catches only {caught} of {planted} planted faults."
        return ""

    def _planted(self, asked: Asked, seconds: float) -> tuple[int, int]:
        """A check that notices nothing but exceptions has caught nothing."""
        planted = list(mutants(self.assignment, [asked.name]))
        random.Random(0).shuffle(planted)
        outcomes: list[str] = []
        deadline, examiner = cpu_seconds() + MUTANT_SECONDS, self.grader.examiner
        examiner.assignment = impatient(self.grader.job, max(CALL_SECONDS, 2 * seconds)).assignment
        for mutant in planted[:MAX_MUTANTS]:
            if len(outcomes) < FEWEST_MUTANTS or cpu_seconds() < deadline:
                outcomes.append(self._outcome(mutant.cells, asked))
        examiner.assignment = self.assignment
        missed = outcomes.count("passed") + outcomes.count("grader-error")
        only_runs = missed > 2 and set(outcomes) <= {"passed", "exception", "timeout"}
        return 0 if only_runs else len(outcomes) - missed, len(outcomes)

    def _outcome(self, cells: list[Cell], asked: Asked) -> str:
        grader = self.grader
        try:
            done = grader.examiner.first_loss(grader.job, grader.launcher, cells, asked.name)
        except GraderError:
            return "grader-error"
        if any(outcome.fault for outcome in done.outcomes):
            return "grader-error"
        return "passed" if done.clean else min(done.codes, default="missing")

    def _grade(self, cells: list[Cell], asked: Asked, seed: int | None = None) -> QuestionResult:
        result = self.grader.grade(Submission("trial", cells), [asked.name], seed)
        failed = QuestionResult(asked.name, "grader-error", None, 0, fault=result.problem)
        return next(iter(result.questions), failed)

    def close(self) -> None:
        self.grader.close()

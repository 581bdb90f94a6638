"""Try drafts as `rlgrade verify` would: on the solution, on the blank handout and on mutants."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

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
from rlgrade.grading.outcomes import Pass
from rlgrade.grading.suite import Suite
from rlgrade.notebook.notebook import Notebook
from rlgrade.results import QuestionResult
from rlgrade.runtime.kernel.launchers import Launcher
from rlgrade.submission import Cell, Submission

SEEDS = (1, 2, 3)
MAX_MUTANTS = 10
MAX_ENDLESS = 2  # mutants that run out of time, after which no more are tried
CALL_SECONDS = 1.0  # for a mutant, unless the solution's checks need more
MISSES = ("passed", "grader-error")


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
        self.is_lean = True  # the solution needs none of the statements that are left out

    def objection(self, asked: Asked) -> str:
        """Return why the draft cannot be used, if it cannot."""
        assert asked.proposal
        solved, started = self.master.handed_in, cpu_seconds()
        self.is_lean = True
        self.is_lean = _outcome(self._pass(solved, asked)) == "passed"
        for seed in SEEDS[self.is_lean :]:
            if why := self._failure(solved, asked, seed):
                return f"the solution itself does not pass: {why}"
        seconds = (cpu_seconds() - started) / len(SEEDS)
        blank = self._pass(self._with_blank(asked.name), asked, hasty=False)
        if not blank or _outcome(blank) in MISSES:
            return "it cannot tell the blank handout from the solution."
        asked.all_or_nothing = any(outcome.credit for outcome in blank.outcomes)
        asked.faults = asked.proposal.faults or self._planted(asked, seconds)
        caught, planted = asked.faults
        if planted > 1 and 4 * caught < planted:
            return f"it catches only {caught} of {planted} planted faults."
        return ""

    def _with_blank(self, name: str) -> list[Cell]:
        """The other answers stay solved, as their stand-ins would be."""
        cells = list(self.master.handed_in)
        solved, blank = Notebook(cells), Notebook(self.master.blank).code(name)
        if blank and (answer := solved.code(name)) and (number := solved.cell_of(answer)):
            above, found, below = cells[number - 1].source.rpartition(answer.source)
            if found:
                cells[number - 1] = replace(cells[number - 1], source=above + blank.source + below)
                return cells
        return self.master.blank

    def _planted(self, asked: Asked, seconds: float) -> tuple[int, int]:
        """A check that notices nothing but exceptions has caught nothing."""
        planted = list(mutants(self.assignment, [asked.name]))
        random.Random(0).shuffle(planted)
        outcomes: list[str] = []
        examiner = self.grader.examiner
        examiner.assignment = impatient(self.grader.job, max(CALL_SECONDS, 2 * seconds)).assignment
        for mutant in planted[:MAX_MUTANTS]:
            if outcomes.count("timeout") < MAX_ENDLESS:
                outcomes.append(_outcome(self._pass(mutant.cells, asked)))
        examiner.assignment = self.assignment
        missed = sum(outcome in MISSES for outcome in outcomes)
        only_runs = missed > 2 and set(outcomes) <= {"passed", "exception", "timeout"}
        return 0 if only_runs else len(outcomes) - missed, len(outcomes)

    def _pass(self, cells: list[Cell], asked: Asked, *, hasty: bool = True) -> Pass | None:
        grader = self.grader
        with suppress(GraderError):
            return grader.examiner.lone_pass(
                grader.job, grader.launcher, cells, asked.name, hasty=hasty, lean=self.is_lean
            )
        return None

    def _failure(self, cells: list[Cell], asked: Asked, seed: int) -> str:
        result = self.grader.grade(Submission("trial", cells), [asked.name], seed)
        failed = QuestionResult(asked.name, "grader-error", None, 0, fault=result.problem)
        if (question := next(iter(result.questions), failed)).status == "passed":
            return ""
        said = [*(finding.message for finding in question.findings), *question.notes]
        return question.fault.strip().rpartition("\n")[2] or next(iter(said), question.status)

    def close(self) -> None:
        self.grader.close()


def _outcome(done: Pass | None) -> str:
    if done is None or any(outcome.fault for outcome in done.outcomes):
        return "grader-error"
    return "passed" if done.clean else min(done.codes, default="missing")

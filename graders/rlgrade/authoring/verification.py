"""Grade specimens, and compare each verdict with the one that it should get."""

import dataclasses
import math
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import psutil
from msgspec.structs import replace

from rlgrade import progress
from rlgrade.authoring.specimens import Specimen, banked, mutants
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import Question
from rlgrade.grading.job import Job
from rlgrade.grading.workers import Task, run_tasks
from rlgrade.grading.written.record import PLACEHOLDER, label, written_answer
from rlgrade.notebook.notebook import Notebook
from rlgrade.results import QuestionResult
from rlgrade.submission import Submission

SLOW_SECONDS = 1.0  # of CPU; what costs more, by training or timing out, gets few seeds
SLOW_SEEDS = 5
PATIENCE = 3  # a mutant may take this many times as long as all the solution's checks
LEAST_PATIENCE_SECONDS = 0.5


class Verdict(NamedTuple):
    specimen: Specimen
    seed: int
    result: QuestionResult
    problem: str  # empty if the specimen was judged as it should be

    @property
    def survived(self) -> bool:
        return self.specimen.kind == "mutant" and self.result.status == "passed"


class Verification:
    def __init__(self, job: Job, ids: list[str], workers: int) -> None:
        self.job, self.ids, self.workers = job, ids, workers
        self.master = Master(job.assignment)
        self.verdicts: list[Verdict] = []
        self.notes: list[str] = []  # about the solution as a notebook
        self.costs: dict[Specimen, float] = {}

    def run(self, *, seeds: int, mutate: bool) -> None:
        assignment, first = self.job.assignment, self.job.seed
        script = Notebook(solved := self.master.solved).script
        for bad in script.unparsed:
            if cell := script.numbers.get(bad.place):
                problem = f"{bad.reason}. Fix the Python."
                raise self.master.mistake(solved, cell, bad.line, problem)
        whole = [
            Specimen("solution", "The solution", self.ids, self.master.handed_in),
            Specimen("blank", "The blank handout", self.ids, self.master.blank),
        ]
        bank = list(banked(assignment, self.ids))
        parts = {
            id: dataclasses.replace(whole[0], ids=[id])
            for id in self.ids
            if (seeds > 1 or mutate) and not assignment.questions[id].written
        }
        specimens = [*whole, *parts.values(), *bank]
        # Costs can be told apart only one at a time. The whole solution warms the caches.
        self._grade(self.job, [(s, first) for s in specimens], 1 if parts else self.workers)
        later = [
            (specimen, first + turn)
            for turn in range(1, seeds)
            for specimen in [*parts.values(), *bank]
            if turn < SLOW_SEEDS or not self.is_slow(specimen)
        ]
        self._grade(self.job, later, self.workers)
        if mutate:
            self._grade_mutants({id: self.costs[part] for id, part in parts.items()})

    def is_slow(self, specimen: Specimen) -> bool:
        return self.costs.get(specimen, 0.0) > SLOW_SECONDS

    def _grade_mutants(self, costs: dict[str, float]) -> None:
        """Where the solution itself fails, every mutant would, and that would show nothing."""
        failing = {
            v.result.id for v in self.verdicts if v.problem and v.specimen.kind == "solution"
        }
        groups = defaultdict(list)
        for mutant in mutants(self.job.assignment, [id for id in costs if id not in failing]):
            patience = max(PATIENCE * costs[mutant.ids[0]], LEAST_PATIENCE_SECONDS)
            groups[2.0 ** math.ceil(math.log2(patience))].append((mutant, self.job.seed))
        for seconds, runs in groups.items():
            self._grade(impatient(self.job, seconds), runs, self.workers)

    def _grade(self, job: Job, runs: list[tuple[Specimen, int]], workers: int) -> None:
        tasks = [
            Task(Submission(str(number), specimen.cells), specimen.ids, seed)
            for number, (specimen, seed) in enumerate(runs)
        ]
        found: dict[int, list[Verdict]] = {}
        spent = cpu_seconds()
        done = run_tasks(job, tasks, workers)
        for task, result, _ in progress.counted(done, "Verifying", len(tasks)):
            specimen, seed = runs[number := int(task.work.student)]
            if specimen not in self.costs and workers == 1:
                before, spent = spent, cpu_seconds()
                self.costs[specimen] = spent - before
            if specimen.kind == "solution":
                self.notes += [note for note in result.notes if note not in self.notes]
            questions = result.questions or [
                QuestionResult(id, "grader-error", None, 0, fault=result.problem) for id in task.ids
            ]
            found[number] = [
                Verdict(specimen, seed, q, _problem(specimen, q, job.assignment.questions[q.id]))
                for q in questions
            ]
        self.verdicts += [verdict for number in sorted(found) for verdict in found[number]]


def outcome(result: QuestionResult) -> str:
    return result.findings[0].code if result.findings else result.status


def _problem(specimen: Specimen, result: QuestionResult, asked: Question) -> str:
    mark = f"{result.score or 0:g} of {result.max_score:g}"
    if result.status == "grader-error":
        return "broke a check"
    if specimen.kind == "blank" and asked.is_prose:
        return _answer_problem(specimen, result, asked)
    if specimen.kind == "blank":
        return f"earned {mark}" if result.score else ""
    if specimen.kind == "mutant" or asked.written:
        return ""
    if result.status == "passed":
        return f"was not caught: it should be {specimen.expect}" if specimen.expect else ""
    if specimen.expect:
        named = outcome(result) == specimen.expect
        return "" if named else f"was caught as {outcome(result)}, not as {specimen.expect}"
    return f"earned only {mark} ({outcome(result)})"


def _answer_problem(blank: Specimen, result: QuestionResult, asked: Question) -> str:
    typed = [replace(c, source=c.source.replace(PLACEHOLDER, "Mine.")) for c in blank.cells]
    if result.answer:
        return f"has text that counts as an answer: {result.answer[:60]!r}. Put a heading above it"
    if not asked.place and not written_answer(typed, result.id):
        return (
            f"has no place for the answer. Add a line {label(result.id)}, and a solution below it"
        )
    return ""


def impatient(job: Job, seconds: float) -> Job:
    settings = job.assignment.settings
    limits = replace(
        settings.limits,
        call_seconds=min(settings.limits.call_seconds, seconds),
        statement_seconds=min(settings.limits.statement_seconds, seconds),
    )
    assignment = dataclasses.replace(job.assignment, settings=replace(settings, limits=limits))
    return replace(job, assignment=assignment)


def cpu_seconds() -> float:
    """Of this process and its kernels, so that a busy machine does not make an answer look slow."""
    ours, total = psutil.Process(), 0.0
    for process in [ours, *ours.children(recursive=True)]:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total

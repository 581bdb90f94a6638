"""Spread submissions over worker processes. A worker that dies costs only a second try."""

import gc
import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rlgrade.grading.assignment.master import read_work
from rlgrade.grading.children import Pool
from rlgrade.grading.grader import Grader
from rlgrade.grading.job import Job
from rlgrade.notebook.intake.entry import Entry
from rlgrade.results import Result
from rlgrade.submission import Cell, Submission

Reply = tuple[Result, list[Cell]]


class Task(NamedTuple):
    work: Entry | Submission
    ids: list[str]
    seed: int | None = None  # if not the job's

    def load(self, job: Job) -> Submission:
        if isinstance(self.work, Submission):
            return self.work
        return read_work(job.assignment, self.work)


class Done(NamedTuple):
    task: Task
    result: Result
    cells: list[Cell]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def perform(grader: Grader, task: Task) -> Reply:
    submission = task.load(grader.job)
    return grader.grade(submission, task.ids, task.seed), submission.cells


def given_up(job: Job, task: Task, problem: str) -> Done:
    result = job.unscored(task.work.student, "grader-error", problem)
    result.origin = task.work.origin
    return Done(task, job.priced(result, [], task.ids), [])


def finished(job: Job, task: Task, reply: Reply | None) -> Done:
    if reply is None:
        return given_up(job, task, "Its worker died each time that it was tried.")
    return Done(task, *reply)


@contextmanager
def grading(folder: Path | None, job: Job) -> Iterator[Callable[[Task], Reply]]:
    """Provide a function that grades in this process. It also serves as a `Child`."""
    with Grader(job) as grader:
        gc.freeze()  # collecting among the loaded libraries would cost as much as a submission
        thresholds = gc.get_threshold()
        gc.set_threshold(100_000)  # reading a notebook makes many objects, and little garbage
        try:
            yield partial(perform, grader)
        finally:
            gc.set_threshold(*thresholds)
            gc.unfreeze()


def run_tasks(job: Job, tasks: list[Task], workers: int) -> Iterator[Done]:
    """Yield each task's result as soon as it is known."""
    if min(workers, len(tasks)) > 1:
        yield from _in_parallel(job, tasks, workers)
    elif tasks:
        with grading(None, job) as grade:
            yield from (Done(task, *grade(task)) for task in tasks)


def _in_parallel(job: Job, tasks: list[Task], workers: int) -> Iterator[Done]:
    waiting = iter(tasks)
    flying: dict[Future[Reply | None], Task] = {}
    with ThreadPoolExecutor(workers) as threads, closing(Pool(grading, job)) as pool:
        while True:
            # Two tasks a worker keep it busy while results are saved, and bound the memory.
            for task in islice(waiting, 2 * workers - len(flying)):
                flying[threads.submit(pool.ask, task)] = task
            if not flying:
                return
            for future in wait(flying, return_when=FIRST_COMPLETED).done:
                yield finished(job, flying.pop(future), future.result())

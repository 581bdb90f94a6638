"""What is fixed when an autograder is packaged, and what its platform allows."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from rlgrade.classroom.store.policy import Policy
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.grading.job import Job
from rlgrade.results import Result

GRADER_MB = 384  # for the grader, the process that forks kernels, and a margin
LEAST_KERNEL_MB = 256
TORCH_MB = 384  # more, which a kernel holds before any student's code has run
UPLOAD_MB = 50
STUDENTS_SHARE_OF_TIME = 0.8


class Container(NamedTuple):
    memory_mb: int
    minutes: int
    cores: float


CONTAINERS = {
    "gradescope": Container(768, 10, 0.5),
    "prairielearn": Container(2048, 10, 0.9),
    "vpl": Container(1024, 4, 1),
}
# Gradescope's usual container cannot hold PyTorch, so this is its next size.
WITH_TORCH = CONTAINERS | {"gradescope": Container(1536, 10, 1)}


class Plan(Struct, frozen=True):
    platform: str
    ids: list[str]
    seed: int
    container: Container
    policy: Policy | None = None

    def job(self, assignment: Assignment) -> Job:
        """Lower the limits, so that a greedy submission is stopped before the platform stops us."""
        limits, container = assignment.settings.limits, self.container
        seconds = 60 * container.minutes * container.cores * STUDENTS_SHARE_OF_TIME
        limits = replace(
            limits,
            memory_mb=min(limits.memory_mb, container.memory_mb - GRADER_MB),
            submission_seconds=min(limits.submission_seconds, seconds),
        )
        settings = replace(assignment.settings, limits=limits)
        return Job(Assignment(assignment.folder, settings), self.seed)

    def notice(self, job: Job, reason: str) -> Result:
        """Return a result without a mark, for a fault that is not the student's."""
        result = job.unscored("submission", "grader-error", reason)
        return replace(result, notes=[f"For the course staff: {reason}"])

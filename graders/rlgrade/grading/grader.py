"""Grade one submission after another, with the checks collected and the kernels warm."""

from typing import Self

from msgspec.structs import replace

from rlgrade.errors import GraderError
from rlgrade.grading.assignment import requirements
from rlgrade.grading.job import Job, cannot_confine
from rlgrade.results import Result
from rlgrade.runtime.kernel.launchers import Launcher, make_launcher
from rlgrade.submission import Submission

TRIES = 2


class Grader:
    def __init__(self, job: Job, lent: Launcher | None = None) -> None:
        """A launcher that is `lent` must have no kernel in use, and is left open."""
        self.job, self._lent = job, lent
        job.assignment.require_packages()
        # First, so that the template warms up while the heavy imports below go on.
        self.launcher = lent or self._launcher()
        try:
            from rlgrade.grading.examiner import Examiner

            self.examiner = Examiner(job.assignment)
            guards, obstacle = self.launcher.standing.guards, self.launcher.standing.obstacle
            if job.confinement == "required" and not guards:
                raise cannot_confine(obstacle)
        except BaseException:
            self.close()
            raise

    def _launcher(self) -> Launcher:
        hidden = [self.job.assignment.folder, *self.job.hidden]
        wish = self.job.confinement
        declared = requirements.names(self.job.assignment.settings.requires)
        return make_launcher(
            confine=wish != "off", hidden=hidden, trusted=wish == "preferred", modules=declared
        )

    def grade(
        self, submission: Submission, ids: list[str] | None = None, seed: int | None = None
    ) -> Result:
        """Return a result whatever happens, short of a mistake in the assignment's own files."""
        job = self.job if seed is None else replace(self.job, seed=seed)
        ids = list(job.assignment.questions) if ids is None else ids
        self.examiner.suite.require_checks(ids)
        if submission.problem:
            result = job.unscored(submission.student, "unreadable", submission.problem)
        else:
            result = self._examined(job, submission, ids)
        result = replace(result, origin=submission.origin, notes=submission.notes + result.notes)
        return job.priced(result, result.questions, ids)

    def _examined(self, job: Job, submission: Submission, ids: list[str]) -> Result:
        for _ in range(TRIES):
            try:
                if job.confinement == "required" and not self.launcher.standing.guards:
                    raise GraderError("Confinement has stopped working.")
                return self.examiner.examine(job, self.launcher, submission, ids)
            except Exception as error:
                kind = "" if isinstance(error, GraderError) else f"{type(error).__name__}: "
                problem = f"The grader failed: {kind}{error}"
                self.close()
                self.launcher = self._launcher()
        return job.unscored(submission.student, "grader-error", problem)

    def close(self) -> None:
        if hasattr(self, "examiner"):
            self.examiner.close()
        if self.launcher is not self._lent:
            self.launcher.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

"""Run an answer on a record's trials, and find those on which it is wrong."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.solution.chances import Evidence, weigh
from rlgrade.checks.solution.records import Record, Trial
from rlgrade.checks.solution.samples import Job, joined
from rlgrade.checks.solution.sides import Departure, Sides
from rlgrade.checks.student import Student
from rlgrade.runtime.inside.sampling.plans import Reply

GROWTH = 3
AGAIN = 5
GOLDEN_RATIO = 0.618
QUICK = 0.005  # seconds a run
# The evidence that calls for another look, after each one. A right answer seldom gives so much.
SUSPICIOUS = (0.5, 2.5, 6.0, 10.0, 14.0)


@dataclass
class Verdict:
    """On one trial."""

    trial: Trial
    answer: Reply
    sides: Sides | None = None
    departure: Departure | None = None  # a view that is not right
    evidence: Evidence | None = None  # where the solution draws at random

    @property
    def failure(self) -> Mismatch | None:
        failure: Mismatch | None = self.answer.failure
        return failure

    @property
    def is_wrong(self) -> bool:
        return bool(self.failure or self.departure or (self.evidence and self.evidence.convinces))

    @property
    def is_update(self) -> bool:
        """Whether it departs in an amount, and not merely in an index or a count."""
        assert self.departure
        theirs, ours, columns = self.departure
        return bool((theirs[columns] % 1).any() or (ours[columns] % 1).any())

    @property
    def is_doubtful(self) -> bool:
        return not self.is_wrong and bool(self.evidence and self.evidence.strength > SUSPICIOUS[1])


class Judge:
    def __init__(self, record: Record, ignore: Collection[str] = (), accuracy: float = 0.0) -> None:
        self.record, self.ignore, self.accuracy = record, [*record.ignore, *ignore], accuracy

    def verdicts(
        self, student: Student, numbers: Iterable[int], *, hasty: bool = False, **options: Any
    ) -> dict[int, Verdict]:
        """It stops at a call that does not end and, if `hasty`, after any look that finds fault."""
        trials, found = self.record.trials, dict[int, Verdict]()
        jobs = [Job(number, trials[number].runs or 1, number) for number in numbers]
        if student.attempt.session.may_forward:
            jobs.sort(key=self._turn)
        run = partial(self.record.bundle.run, student, **options)
        for look, suspicious in enumerate([*SUSPICIOUS, float("inf")], start=1):
            batches = student.in_batches(jobs) if look == 1 else [jobs]
            for job, reply in chain.from_iterable(map(run, batches)):
                if job.plan in found and not reply.failure:
                    reply = joined(found[job.plan].answer, reply)
                found[job.plan] = self.verdict(trials[job.plan], reply)
                if reply.failure and reply.failure.finding.code in ("timeout", "crash"):
                    return found
                if found[job.plan].is_wrong and student.attempt.session.has_forwarded_enough():
                    return found
            if hasty and any(verdict.is_wrong for verdict in found.values()):
                break
            jobs = [
                Job(job.plan, more, job.plan + look * len(trials))
                for job in jobs
                if job.plan in found and (more := self._more(found[job.plan], suspicious))
            ]
        return found

    def verdict(self, trial: Trial, answer: Reply) -> Verdict:
        if answer.failure:
            return Verdict(trial, answer)
        accuracy = max(trial.accuracy, self.accuracy)
        sides = Sides(trial.rights, answer, self.ignore, accuracy, set(trial.free))
        if not trial.runs:
            return Verdict(trial, answer, sides, sides.departure())
        evidence = weigh(sides)
        return Verdict(trial, answer, sides, evidence.departure, evidence)

    def _turn(self, job: Job) -> tuple[float, float]:
        """Where time may run out, start with quick trials of every kind."""
        seconds = self.record.trials[job.plan].rights[0].seconds
        return max(seconds, QUICK), job.plan * GOLDEN_RATIO % 1

    def _more(self, verdict: Verdict, suspicious: float) -> int:
        """Beyond twice the solution's runs, its own luck is all that is left."""
        if not (verdict.trial.runs or verdict.is_wrong) and len(verdict.trial.rights) == 1:
            # It drew where the solution is certain, so once may have been luck.
            return AGAIN * (verdict.answer.drew and len(verdict.answer.draws) == 1)
        if verdict.is_wrong or not verdict.evidence or verdict.evidence.strength < suspicious:
            return 0
        made, most = len(verdict.answer.draws), 2 * len(verdict.trial.rights[0].draws)
        return max(min((GROWTH - 1) * made, most - made), 0)

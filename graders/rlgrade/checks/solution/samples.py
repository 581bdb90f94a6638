"""Ask a kernel for the views that plans give, the solution's or a student's alike."""

import math
import pickle
import zlib
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from rlgrade.checks.mismatch import interference
from rlgrade.checks.numbers import Floats
from rlgrade.checks.solution.trials import fault_as_mismatch
from rlgrade.checks.student import Student
from rlgrade.fingerprints import fingerprint
from rlgrade.runtime.inside.sampling.plans import FEWEST_RUNS, LENGTH, TABLE, Lens, Plan, Reply
from rlgrade.runtime.recipes.cases import methods_in, names_in
from rlgrade.runtime.recipes.model import Path
from rlgrade.runtime.recipes.packing import from_text

SETUP = "from rlgrade.runtime.inside.sampling.sampler import sample"
PAST_THE_END = {
    "truncated": ("ignores-truncation", "after the episode was cut short"),
    "terminated": ("missing-terminal-mask", "after the episode had ended"),
    "": ("wrong-horizon", "for longer than it is asked to"),
}


class Job(NamedTuple):
    plan: int
    runs: int = 1
    turn: int = 0  # another turn has other luck


def plan_as_recipe(plan: Plan) -> dict[str, Any]:
    return asdict(plan) | {"script": plan.script and asdict(plan.script)}


class Bundle:
    """Plans that travel together, so that what they share is sent once."""

    def __init__(
        self, lens: Lens, plans: Sequence[Plan], givens: Sequence[Mapping[str, Any]]
    ) -> None:
        self.lens, self.plans, self.givens = lens, plans, givens

    @cached_property
    def text(self) -> str:
        """Only kernels load it, and each student's must: a pickle takes a tenth of the time."""
        return b64encode(zlib.compress(pickle.dumps((self.lens, list(self.plans))), 1)).decode()

    @cached_property
    def key(self) -> str:
        return fingerprint(self.text.encode())

    @cached_property
    def names(self) -> set[str]:
        return names_in([[plan.case, *plan.batches.values()] for plan in self.plans])

    @cached_property
    def methods(self) -> set[str]:
        return methods_in([plan.case for plan in self.plans])

    def run(
        self, student: Student, jobs: Sequence[Job], seconds: float | None = None, **options: Any
    ) -> Iterator[tuple[Job, Reply]]:
        """Yield each job's reply, as the kernel gives them. `options` are those of a `Request`.

        A reply's `failure` is a `Mismatch`. A job's luck follows from its turn and the student's.
        """
        seconds = seconds or student.attempt.session.budget.call_seconds
        groups: dict[str, list[Job]] = {}
        for job in jobs:
            groups.setdefault(repr(self.givens[job.plan]), []).append(job)
        for waiting in groups.values():
            given = self.givens[waiting[0].plan]
            supplied = {name for plan in self.plans for name in plan.case.globals} - given.keys()
            supplied &= {name for job in waiting for name in self.plans[job.plan].case.globals}
            edited = student.given(**given).supplying(supplied)
            while waiting:
                replies = self._asked(edited, waiting, seconds, options)
                yield from zip(waiting, replies, strict=False)
                waiting = waiting[len(replies) :]

    def _asked(
        self, student: Student, jobs: list[Job], seconds: float, options: dict[str, Any]
    ) -> list[Reply]:
        """Return at least one reply. The kernel stops when its answer is full or time is short."""
        student.attempt.sent.update(self.methods)
        seeded = [(job.plan, job.runs, student.seed(f"turn {job.turn}")) for job in jobs]
        request = {"bundle": self.key, "jobs": seeded, "seconds": seconds, **options}
        for text in ("", self.text):
            answers, failure = student.try_evaluate(
                [f"sample(nb, {request | {'text': text}})"],
                SETUP,
                names=self.names,
                label="sample",
                seconds=4 * seconds + 8,
            )
            if failure or answers[0] is not None:
                break
        if failure:
            failure.finding.call = ""
            # The kernel was lost, and any of the jobs may be to blame.
            if len(jobs) > 1 and failure.finding.code == "crash":
                return self._asked(student, jobs[: len(jobs) // 2], seconds, options)
            return [Reply(failure=failure)]
        try:
            texts = msgspec.convert(answers[0], list[str])[: len(jobs)]
            pairs = zip(texts, jobs, strict=False)
            replies = [self._checked(student, text, job.runs) for text, job in pairs]
        except (ValueError, TypeError):
            replies = []
        return replies or [Reply(failure=interference())]

    def _checked(self, student: Student, text: str, runs: int) -> Reply:
        reply = msgspec.convert(from_text(text), Reply)
        if reply.failure is not None:
            mismatch = fault_as_mismatch(student, self.names, reply.failure)
            if mismatch and reply.failure["kind"] == "SteppedPastTheEnd":
                code, when = PAST_THE_END.get(reply.failure["text"], PAST_THE_END[""])
                mismatch.rename(code, f"Your code goes on stepping {when}.", "When does it stop?")
            return Reply(failure=mismatch)
        rows, was = np.asarray(reply.rows, dtype=float), np.asarray(reply.was, dtype=float)
        is_table = rows.shape[1:] == was.shape == (len(set(reply.paths)),) == (len(reply.paths),)
        has_paths = all(type(path) is tuple and len(path) > 1 for path in reply.paths)
        # Too few runs could never show that they are wrong.
        is_drawn = min(runs, FEWEST_RUNS) <= len(reply.draws) <= runs
        is_drawn &= set(reply.draws) == set(range(len(rows)))
        if not (is_table and has_paths and is_drawn):
            raise ValueError("not a table of views")
        return replace(reply, rows=np.nan_to_num(rows), was=np.nan_to_num(was))


def joined(first: Reply, second: Reply) -> Reply:
    """Return the runs of both."""
    paths = list(dict.fromkeys(first.paths + second.paths))
    columns = {path: i for i, path in enumerate(paths)}
    was = np.zeros(len(paths))
    for reply in (second, first):
        was[[columns[path] for path in reply.paths]] = reply.was
    rows = np.vstack([spread(first, columns), spread(second, columns)])
    draws = first.draws + [len(first.rows) + draw for draw in second.draws]
    return replace(first, paths=paths, rows=rows, draws=draws, was=was)


def spread(reply: Reply, columns: Mapping[Path, int]) -> Floats:
    """Return its rows with these columns, and zeros where it has no such path."""
    own = [i for i, path in enumerate(reply.paths) if path in columns]
    rows = np.zeros((len(reply.rows), len(columns)))
    rows[:, [columns[reply.paths[i]] for i in own]] = reply.rows[:, own]
    return rows


def directions(paths: Sequence[Path]) -> Floats:
    """Return weights by which a view becomes three numbers, which tell it from other views."""
    return np.array([_direction(path) for path in paths]).reshape(-1, 3)


@lru_cache(maxsize=1 << 16)
def _direction(path: Path) -> tuple[float, ...]:
    code = zlib.crc32(repr(path).encode()) * (path[-1] not in (LENGTH, TABLE))
    return tuple(math.sin(code * turn) for turn in (0.37, 1.13, 2.71))

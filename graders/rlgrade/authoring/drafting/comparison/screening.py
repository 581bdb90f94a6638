"""Run the solution on candidates, and keep those on which one answer is plainly the right one."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from rlgrade.authoring.drafting.comparison import variations
from rlgrade.authoring.drafting.comparison.candidates import Candidate, is_cut_short
from rlgrade.authoring.drafting.comparison.fillings import other_batch
from rlgrade.authoring.drafting.comparison.places import (
    Place,
    changed,
    numbers_in,
)
from rlgrade.authoring.drafting.comparison.settling import Settling
from rlgrade.authoring.drafting.comparison.shakes import jittered, ramped
from rlgrade.authoring.drafting.comparison.tables import are_chances
from rlgrade.authoring.drafting.comparison.ties import near_ties, other_ties
from rlgrade.authoring.drafting.comparison.varying import Varier
from rlgrade.checks.solution.records import Trial
from rlgrade.checks.solution.samples import Bundle, Job
from rlgrade.checks.solution.sides import MARKS, Sides
from rlgrade.checks.student import Student
from rlgrade.runtime.inside.sampling.plans import (
    CHANGED,
    LENGTH,
    RESULT,
    SAMPLER,
    TABLE,
    Lens,
    Plan,
    Reply,
)
from rlgrade.runtime.recipes.model import Path

GLANCE = 3  # runs of random code, to see whether something changes what it does
MAX_TIED = 16
MIXTURES = 8  # runs that break each tie at random
GUARDED = 1e-3
LEARNING = 2e-4  # the accuracy of weights, after steps in single precision


def glance(trial: Trial) -> int:
    return GLANCE * (4 if trial.has_ties else 1) if trial.runs else 1


def _unexhausted(each: Reply) -> list[Path]:
    """Return the entries that took a new value at every turn, and so may have more right ones."""
    counts = (len(np.unique(column)) for column in each.rows.T)
    pairs = zip(each.paths, counts, strict=True)
    unlisted = [path for path, count in pairs if count >= len(each.draws)]
    # Where the choice is spread over a row of shares, no single entry shows it.
    varying = [path for path, column in zip(each.paths, each.rows.T, strict=True) if np.ptp(column)]
    return unlisted or varying


def _adds_up(reply: Reply) -> bool:
    """Whether each row of its result is a distribution. If not, the solution has failed."""
    view = dict(zip(reply.paths, reply.rows[0], strict=True))
    entries = {
        path: n for path, n in view.items() if path[:2] == (0, RESULT) and path[-1] not in MARKS
    }
    lengths = (view.get((0, RESULT, *[0] * axis, LENGTH)) for axis in range(4))
    shape = [length - 1 for length in lengths if length]
    return TABLE in (path[-1] for path in view) or np.isclose(
        sum(entries.values()), np.prod(shape[:-1]), 1e-3
    )


def _fixed(runs: int, _: Trial) -> int:
    return runs


class Screen:
    def __init__(self, student: Student, varier: Varier, lens: Lens, ignore: list[str]) -> None:
        self.student, self.varier, self.lens, self.ignore = student, varier, lens, ignore
        self.study = varier.study
        slowest = max(o.seconds + sum(t.seconds for t in o.then) for o in varier.seen.outcomes)
        self.seconds = min(0.25 + 4 * slowest, 3.0)  # that a run may take
        self.recorded = Bundle(lens, [Plan(case) for case in varier.seen.cases], [])
        self.has_changed = False  # an argument or a global, in any run so far
        self.ties = other_ties(self.study)
        self.accepted = variations.accepted(self.study)
        self.unguarded = variations.unguarded(self.study)
        self.near_ties = near_ties(self.study)
        results = ([outcome.result] for outcome in varier.seen.outcomes)
        self.gives_chances = not lens.echoes and all(map(are_chances, results))
        self.settling = Settling(varier, self._once, lens, ignore)

    @property
    def spent(self) -> float:
        """The processor's seconds so far, here and in the kernel."""
        return time.process_time() + self.student.attempt.session.seconds_used

    def run(
        self,
        trials: Sequence[Trial],
        runs: Callable[[Trial], int] = glance,
        plans: Sequence[Plan] = (),
        seconds: float = 0,
        **options: Any,
    ) -> list[Reply]:
        """Make the trials, or other `plans` in their place. The luck is the same every time."""
        plans = plans or [trial.plan for trial in trials]
        bundle = Bundle(self.lens, plans, [trial.given for trial in trials])
        bundle.names, bundle.methods = self.recorded.names, self.recorded.methods
        jobs = [Job(number, runs(trial), -1) for number, trial in enumerate(trials)]
        replies = dict(bundle.run(self.student, jobs, seconds or self.seconds, **options))
        self.has_changed |= any(p[1] == CHANGED for r in replies.values() for p in r.paths)
        return [replies[job] for job in jobs]

    def _once(self, trial: Trial, plan: Plan, patches: dict[str, str]) -> Reply:
        return self.run([trial], plans=[plan], patches=patches)[0]

    def agree(self, trial: Trial, other: Reply) -> bool:
        """Whether it gave just what the solution does, run for run."""
        if other.failure:
            return False
        sides = Sides(trial.rights[:1], other, self.ignore, trial.accuracy)
        pairs = zip(trial.rights[0].draws, other.draws, strict=False)
        return all(
            (abs(sides.ours[0][i] - sides.theirs[j]) <= sides.tolerance).all() for i, j in pairs
        )

    def kept(self, candidates: list[Candidate]) -> list[Candidate]:
        """Return those that the solution manages, each with what is right on it."""
        self._deal([candidate.trial for candidate in candidates if self.varier.samples])
        candidates = self._made(candidates)
        self._guard([candidate for candidate in candidates if candidate.guard])
        for trial in (candidate.trial for candidate in candidates if candidate.trial.rights):
            self.settling.find_accuracy(trial)
        candidates = [candidate for candidate in candidates if candidate.trial.rights]
        candidates = self._clear_of_trifles(candidates)
        tied = self._vary_ties([candidate.trial for candidate in candidates])
        for direction in (1, -1):
            steady = [c for c in candidates if c.trial not in tied]
            shaky = self._moved(steady, partial(jittered, direction=direction))
            candidates = [candidate for candidate in candidates if candidate not in shaky]
        # It breaks ties by order if a hair's advantage to the first, or the last, changes nothing.
        steady = [c for c in candidates if c.trial not in tied]
        first, last = (self._moved(steady, partial(ramped, direction=d)) for d in (1, -1))
        by_order = first | last if self.study.says("sort|partition|topk|nlargest") else first ^ last
        by_order |= {c for c in steady if not c.trial.runs and self._has_untried(c.trial)}
        candidates = [candidate for candidate in candidates if candidate not in by_order]
        for patches in self.accepted:
            fixed = [c.trial for c in candidates if c.trial.rights and not c.trial.runs]
            for trial, reply in zip(fixed, self.run(fixed, patches=patches), strict=True):
                trial.rights += [] if reply.failure or self.agree(trial, reply) else [reply]
        return [candidate for candidate in candidates if candidate.trial.rights]

    def _has_untried(self, trial: Trial) -> bool:
        """Whether several arms were never pulled. They tie, though it takes them in order."""
        counts = (p.value for p in self.varier.places(trial.plan.case) if p.role == "counts")
        return self.study.is_optimistic and any((numbers_in(c) == 0).sum() > 1 for c in counts)

    def _deal(self, trials: list[Trial]) -> None:
        """Keep the batches that the solution drew. No sample of random updates could tell much."""
        for trial, reply in zip(trials, self.run(trials, lambda _: 1, taping=True), strict=True):
            firsts = ((at, *tape[0]) for at, tape in (reply.tape or {}).items())
            batches = {
                at: other_batch(self.study, name, batch) if trial.is_varied else batch
                for at, name, batch in firsts
                if SAMPLER.fullmatch(name)
            }
            trial.plan = replace(trial.plan, batches=batches)

    def _made(self, candidates: list[Candidate]) -> list[Candidate]:
        trials = [candidate.trial for candidate in candidates]
        is_slow = self.seconds > 0.33
        # Draws from a generator that the code has made for itself leave no trace.
        has_own_chance = self.study.makes_generator
        for candidate, reply in zip(
            candidates, self.run(trials, lambda _: 1 if is_slow else 2), strict=True
        ):
            is_outside = reply.met_nan or "math domain error" in str(reply.failure)
            if is_outside and not self._meets_nan:
                if self.study.says("^(log|sqrt|pow|power)$"):
                    self.varier.invariants.keep_signs(self.varier.places(candidate.trial.plan.case))
            elif not reply.failure and (not self.gives_chances or _adds_up(reply)):
                trial, candidate.seconds = candidate.trial, reply.seconds
                trial.rights, trial.runs = (
                    [reply],
                    int(has_own_chance or reply.drew or len(reply.rows) > 1),
                )
                trial.accuracy = LEARNING * bool(reply.stepped)
        made = [candidate for candidate in candidates if candidate.trial.rights]
        random = [candidate for candidate in made if candidate.trial.runs]
        for candidate, reply in zip(random, self.run([c.trial for c in random]), strict=True):
            candidate.trial.rights = [] if reply.failure else [reply]
            candidate.seconds = min(reply.seconds, candidate.seconds)
        return [candidate for candidate in made if candidate.trial.rights]

    @cached_property
    def _meets_nan(self) -> bool:
        """If it does not in the notebook, then an input on which it does is no valid one."""
        trials = [Trial(Plan(case)) for case in self.varier.seen.cases[:4]]
        return any(reply.met_nan for reply in self.run(trials, lambda _: 1))

    def _guard(self, candidates: list[Candidate]) -> None:
        trials, guards = [c.trial for c in candidates], [c.guard for c in candidates if c.guard]
        for candidate, reply in zip(candidates, self.run(trials, plans=guards), strict=True):
            trial = candidate.trial
            candidate.ends_alive = self.agree(trial, reply) != is_cut_short(trial.plan.script)
            if not candidate.ends_alive and candidate.guard:
                trial.plan, trial.rights = candidate.guard, [] if reply.failure else [reply]

    def _clear_of_trifles(self, candidates: list[Candidate]) -> list[Candidate]:
        """Leave out those decided by a tiny guard against zero, or by a tie that rounding broke."""
        trials = [candidate.trial for candidate in candidates if self.unguarded]
        replies = zip(trials, self.run(trials, patches=self.unguarded), strict=True)
        decided = {t for t, r in replies if not self.agree(replace(t, accuracy=GUARDED), r)}
        trials = [candidate.trial for candidate in candidates if self.near_ties]
        replies = zip(trials, self.run(trials, patches=self.near_ties), strict=True)
        decided |= {t for t, r in replies if not r.failure and not self.agree(t, r)}
        return [candidate for candidate in candidates if candidate.trial not in decided]

    def _vary_ties(self, trials: list[Trial]) -> set[Trial]:
        """Return those in which the order of tied actions matters. Fixed ones get each outcome."""
        tied = set[Trial]()
        groups: dict[float, list[Trial]] = {}
        for trial in trials if self.ties else ():
            groups.setdefault(trial.accuracy if trial.accuracy != LEARNING else 0, []).append(trial)
        for slack, group in groups.items():
            options: dict[str, Any] = {"patches": self.ties, "slack": slack}
            for trial, last in zip(
                group, self.run(group, lambda t: 4 * GLANCE * t.runs or 1, **options), strict=True
            ):
                if last.failure or last.most_tied < 2:
                    continue
                if trial.runs:
                    tied.add(trial)
                    trial.rights += [last, last]  # for now: they are sampled later
                elif self._list_ties(trial, last.most_tied, options):
                    tied.add(trial)
        return tied

    def _list_ties(self, trial: Trial, most: int, options: dict[str, Any]) -> bool:
        """Return whether ties matter. It is dropped if the list does not hold every mixture."""
        each, mixed = (
            self.run([trial], partial(_fixed, runs), (), 4 * self.seconds, ties=ties, **options)[0]
            for ties, runs in (("each", min(most, MAX_TIED)), ("random", MIXTURES))
        )
        if each.failure or mixed.failure:
            trial.rights = []
        elif all(len(reply.rows) == 1 and self.agree(trial, reply) for reply in (each, mixed)):
            return False
        else:
            trial.rights.append(each)
            trial.free = _unexhausted(each) if len(each.draws) < most else []
            if Sides(trial.rights, mixed, self.ignore, trial.accuracy, trial.free).departure():
                trial.rights = []
        return True

    def _moved(self, candidates: list[Candidate], shake: Callable[[Place], Any]) -> set[Candidate]:
        """Return those on which the solution does something else when its inputs barely change."""
        shaken, plans = [], []
        for candidate in candidates:
            plan = candidate.trial.plan
            found = self.varier.places(plan.case)
            changes = {
                p.path: value for p in found if not p.is_network and (value := shake(p)) is not None
            }
            if changes and candidate.trial.rights:
                shaken.append(candidate)
                plans.append(replace(plan, case=changed(plan.case, found, changes)))
        replies = self.run([candidate.trial for candidate in shaken], plans=plans)
        pairs = zip(shaken, replies, strict=True)
        return {c for c, reply in pairs if not reply.failure and not self.agree(c.trial, reply)}

"""Find how a loop stores its steps, from runs in which the network stands still."""

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from rlgrade.checks.deep.broadcasting import broadcast_mismatch
from rlgrade.checks.deep.loop.replay import Run, Stored, is_steady, near
from rlgrade.checks.deep.loop.runner import Runner
from rlgrade.checks.deep.loop.slips import STUCK, Slip, explanations
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.student import Student


@dataclass(frozen=True)
class Reading:
    """What the loop does, right or wrong. Other checks allow for it, so that it costs once."""

    runner: Runner
    scale: float
    slips: list[Slip] = field(default_factory=list)
    sign: int = 1
    faults: list[Mismatch] = field(default_factory=list)
    is_explained: bool = True

    @property
    def is_stuck(self) -> bool:
        return any(slip in STUCK for slip in self.slips)

    def of(self, run: Run) -> Stored:
        ended = run.over if self.runner.time_limit == "ending" else run.terminated
        parts = run.states, run.actions, run.rewards, run.next_states, ended, run.plan.gamma
        stored = Stored(*parts, self.runner.double, self.sign)
        for _, _, change in self.slips:
            stored = stored._replace(**change(run, stored))
        return stored


def read_targets(student: Student, runner: Runner, runs: list[Run]) -> Reading:
    """The first of the runs has batches of one step."""
    for run in runs:
        runner.require_learning(student, run)
    right, call = Reading(runner, runs[0].plan.scale), runner.pasteable(student, runs[0], "updates")
    for sign, slips in product((1, -1), explanations()):
        reading = replace(right, slips=slips, sign=sign)
        if all(run.fits(reading.of(run)) for run in runs):
            words = [slip[:2] for slip in slips]
            words += [("wrong-sign", "The gradient points exactly the wrong way.")] * (sign < 0)
            return replace(reading, faults=[Mismatch(*pair, call=call) for pair in words])
    unknown = replace(right, is_explained=False)
    if any(run.sampled(right.of(run)) is None for run in runs):
        for slip in STUCK:
            stuck = replace(unknown, slips=[slip], faults=[Mismatch(*slip[:2], call=call)])
            if all(run.sampled(stuck.of(run)) is not None for run in runs):
                return stuck
    pairs = runner.recorded(student, runs[-1].plan, watch=True).record.get("pairs")
    fault = broadcast_mismatch(student.attempt.session.notebook, pairs) or _placed(right, runs[0])
    fault.finding.call = call
    return replace(unknown, faults=[fault])


def _placed(right: Reading, run: Run) -> Mismatch:
    """Say on which kind of step an unknown slip shows."""
    stored = right.of(run)
    steps, ratios = run.sampled(stored), run.ratios(stored)
    if steps is None or ratios is None:
        message = "A gradient reaches the value of a state and an action that no step so far had."
        return Mismatch(
            "misaligned-batch", message, hint="Compare what you store with what you did."
        )
    if is_steady(np.abs(run.entries[3]), tolerance=0.01):
        hint = "Is the reward cut down to its sign, or the gradient to a fixed size?"
        return Mismatch("wrong-clip", "Every update pushes equally hard.", hint=hint)
    kinds = [
        ("missing-terminal-mask", "ended an episode", run.terminated),
        ("truncation-masked", "a time limit cut", run.truncated),
        ("final-update-lost", "was an episode's last", run.over),
        ("leak-across-episodes", "was an episode's first", run.ages == 0),
    ]
    for code, kind, is_of_kind in kinds:
        others = ratios[0, ~is_of_kind[steps]]
        if len(others) > 5 and near(others, np.median(others)).all() and len(others) < len(steps):
            message = f"The target of a step that {kind} is wrong, though the others are right."
            return Mismatch(code, message, hint="Is such a step stored as the world gave it?")
    message = "The gradients are not those of the task's loss on the steps that it took."
    return Mismatch("wrong-value", message)

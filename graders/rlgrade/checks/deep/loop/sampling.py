"""Test the law of a loop's samples, in runs whose batches hold one step."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from rlgrade.checks.chance.evidence import Events, Test, judge_sequentially
from rlgrade.checks.deep.loop.replay import Run
from rlgrade.checks.mismatch import Mismatch

LOST = ("a step that ended an episode", "a step that a time limit cut", "an episode's last step")


def judge_samples(sampled: Callable[[int], tuple[Run, Any]], call: str) -> None:
    """`sampled(turn)` gives a new run, and the step that each of its updates drew."""
    laws: dict[str, Events] = {}

    def draw(turn: int) -> None:
        for what, happened, chance in _events(*sampled(turn)):
            laws.setdefault(what, Events()).add(int(happened), 1, float(chance))

    def report(what: str) -> Mismatch:
        events = laws[what]
        message = (
            f"In {events.tries} updates with `batch_size` 1, it learned from {what} "
            f"{events.happened} times. Fresh samples of every step so far would do so about "
            f"{events.expected:.0f} times."
        )
        if what in LOST and not events.happened:
            return Mismatch("final-update-lost", message, hint="Is every step stored?", call=call)
        return Mismatch("biased-sample", message, call=call)

    def tests() -> list[Test]:
        """Only the strongest evidence is reported, as one fault bends several laws."""
        strongest = max(laws, key=lambda what: max(laws[what].log_ratios()))
        return [(laws[strongest], partial(report, strongest))]

    judge_sequentially(draw, tests)


def _events(run: Run, steps: Any) -> Iterator[tuple[str, bool, float]]:
    previous = None
    for update, step in zip(run.entries[0], steps, strict=True):
        held = run.times[update]
        for what, flags in zip(LOST, (run.terminated, run.truncated, run.over), strict=True):
            yield what, flags[step], flags[:held].mean()
        yield "the newest step", step == held - 1, 1 / held
        yield "the older half of its steps", step < held // 2, held // 2 / held
        yield "a step with an even number", step % 2, held // 2 / held
        if previous is not None:
            yield "the same step as the update before", step == previous, 1 / held
        previous = step

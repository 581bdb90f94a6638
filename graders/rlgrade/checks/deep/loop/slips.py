"""Known ways to store a step wrongly, or to learn from it with the wrong settings."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from rlgrade.checks.deep.loop.replay import Run, Stored

Change = Callable[[Run, Stored], dict[str, Any]]
Slip = tuple[str, str, Change]  # with a finding's code and message


def _before(values: Any) -> Any:
    return np.concatenate([values[:1], values[:-1]])


def _episode_sums(run: Run) -> Any:
    sums = np.cumsum(run.rewards)
    return sums - (sums - run.rewards)[np.arange(len(sums)) - run.ages]


def _typed(gamma: float) -> Change:
    return lambda run, stored: {"gamma": gamma}


# fmt: off
ENDING_SLIPS: list[Slip] = [
    ("truncation-masked", "A step that a time limit cut is stored as if it ended the episode.",
     lambda run, stored: {"ended": run.over}),
    ("truncation-masked", "`truncated` is stored in place of `terminated`.",
     lambda run, stored: {"ended": run.truncated}),
    ("missing-terminal-mask", "A step that ended the episode still gets the next state's value.",
     lambda run, stored: {"ended": run.over & False}),
    ("missing-terminal-mask", "The flag is the wrong way round: only endings get a next value.",
     lambda run, stored: {"ended": ~stored.ended}),
    ("missing-terminal-mask", "An ending that falls on the time limit is not stored as an ending.",
     lambda run, stored: {"ended": run.terminated & ~run.truncated}),
]
SLIPS: list[Slip] = [
    ("leak-across-episodes", "An episode's last step is stored with the state after the reset.",
     lambda run, stored: {"next_state": run.next_states + run.over}),
    ("state-not-advanced", "After a reset, the loop goes on from the last episode's final state.",
     lambda run, stored: {"state": np.where(_before(run.over), run.states - 1, run.states)}),
    ("state-not-advanced", "A step is stored with `obs` as its `next_obs` too.",
     lambda run, stored: {"next_state": run.states}),
    ("state-not-advanced", "`obs` is overwritten before the step is stored.",
     lambda run, stored: {"state": run.next_states}),
    ("misaligned-batch", "`obs` and `next_obs` are stored the wrong way round.",
     lambda run, stored: {"state": run.next_states, "next_state": run.states}),
    ("misaligned-batch", "A step is stored with the greedy action, not the one that was taken.",
     lambda run, stored: {"action": run.values[0, run.states].argmax(axis=1)}),
    ("wrong-return", "The episode's total so far is stored in place of the step's reward.",
     lambda run, stored: {"reward": _episode_sums(run)}),
    ("wrong-return", "The rewards do not reach the loss, or are cut to whole numbers.",
     lambda run, stored: {"reward": 0 * run.rewards}),
    *(("wrong-return", "The rewards are scaled before they are stored.",
       partial(lambda by, run, stored: {"reward": by * run.rewards}, by)) for by in (0.1, 0.01)),
    ("wrong-discount", "The next state's value is not discounted.", _typed(1.0)),
    ("wrong-discount", "The next state's value does not count.", _typed(0.0)),
    ("wrong-discount", "It discounts by `epsilon`.",
     lambda run, stored: {"gamma": run.plan.epsilon}),
    *(("hard-coded", f"It discounts by {typed}, whatever `gamma` is.", _typed(typed))
      for typed in (0.99, 0.98, 0.95, 0.9)),
]
# Under these, steps share entries of the gradient, so only where those lie can be explained.
STUCK: list[Slip] = [
    ("state-not-advanced", "`obs` stays the episode's first observation.",
     lambda run, stored: {"state": run.firsts}),
    ("state-not-advanced", "`obs` stays the very first observation.",
     lambda run, stored: {"state": 0 * run.states}),
]
# fmt: on


def explanations() -> Iterator[list[Slip]]:
    """Yield no slip, then each one, then each beside one about endings."""
    yield []
    yield from ([slip] for slip in [*ENDING_SLIPS, *SLIPS])
    yield from ([first, second] for first in ENDING_SLIPS for second in SLIPS)

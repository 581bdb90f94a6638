"""Say what a loop is greedy for, in a run where every update changes the best actions."""

from typing import Any

import numpy as np

from rlgrade.checks.deep.loop.replay import Run
from rlgrade.checks.deep.loop.syncing import schedules, versions

NOT_GREEDY = "With `epsilon` 0, it takes actions that `online` does not value most."


def is_greedy(run: Run, states: Any) -> bool:
    """An action may be picked before the update of the step that leads to it."""
    steps = np.arange(len(states))
    now, before = (_best(run, list(map(run.version, steps + lag)), states) for lag in (1, 0))
    return bool(((now == run.actions) | (before == run.actions)).all())


def why_not_greedy(run: Run, unit: str) -> tuple[str, str]:
    """Return a finding's code and message."""
    steps = np.arange(len(run.states))
    for syncs in [[], *schedules(run, unit)]:
        for lag in 0, 1:
            if (_best(run, versions(run, syncs, steps + lag), run.states) == run.actions).all():
                return "wrong-network", "It acts on an older copy's values, not `online`'s."
    if is_greedy(run, run.states[steps - (run.ages > 0)]) or is_greedy(run, run.firsts):
        return "state-not-advanced", "It chooses its action for an earlier observation."
    now = list(map(run.version, steps + 1))
    if (run.values[now, run.states].argmin(axis=1) == run.actions).all():
        return "not-greedy", "With `epsilon` 0, it takes the action that is valued least."
    wrong = np.flatnonzero(_best(run, now, run.states) != run.actions)
    if wrong.max() <= run.plan.batch_size:
        message = "With `epsilon` 0, it still explores until it starts to learn."
        return "wrong-exploration-rate", message
    return "not-greedy", NOT_GREEDY


def _best(run: Run, used: list[int], states: Any) -> Any:
    return run.values[used, states].argmax(axis=1)

"""Known mistakes in a DQN loss, each as a change to what the right one reads."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rlgrade.checks.numbers import Floats


class Rows(NamedTuple):
    """What a loss may read, for each row of a batch."""

    obs: Floats
    q: Floats
    actions: Any
    rewards: Floats
    future: Floats
    ended: Any
    gamma: float
    online_next: Floats
    target_next: Floats
    target_now: Floats
    slope: Callable[[Floats], Floats] = np.asarray  # turns the errors into the gradient

    def at(self, values: Floats, actions: Any) -> Floats:
        return np.asarray(values[np.arange(len(values)), actions])


Change = Callable[[Rows], dict[str, Any]]


def _future(function: Callable[[Rows], Any]) -> Change:
    return lambda r: {"future": function(r)}


def _slope(function: Callable[[Floats, Floats], Floats]) -> Change:
    """`function` gets the errors, and a 1 at each action that was taken."""
    return lambda r: {"slope": lambda e: function(e, np.eye(e.shape[1])[r.actions])}


# fmt: off
ONE_NETWORK: list[tuple[str, str, Change]] = [
    ("wrong-network", "The next state is valued by `online`, not by `target`.",
     _future(lambda r: r.online_next.max(axis=1))),
    ("wrong-network", "`online` picks the next action. That is double DQN's target, not DQN's.",
     _future(lambda r: r.at(r.target_next, r.online_next.argmax(axis=1)))),
]
TWO_NETWORKS: list[tuple[str, str, Change]] = [
    ("coupled-estimators", "`target` both picks and values the next action, as in plain DQN.",
     _future(lambda r: r.target_next.max(axis=1))),
    ("coupled-estimators", "`online` both picks and values the next action.",
     _future(lambda r: r.online_next.max(axis=1))),
    ("wrong-network", "The roles are swapped: `target` picks the next action, `online` values it.",
     _future(lambda r: r.at(r.online_next, r.target_next.argmax(axis=1)))),
    *(("wrong-network", "The next value is the smaller of the two networks' estimates.", _future(f))
      for f in (lambda r: np.minimum(r.online_next.max(axis=1), r.target_next.max(axis=1)),
                lambda r: np.minimum(r.online_next.max(axis=1), r.future))),
    ("state-not-advanced", "The next action is picked in `obs`, not in `next_obs`.",
     _future(lambda r: r.at(r.target_next, r.q.argmax(axis=1)))),
    ("state-not-advanced", "The next action is valued in `obs`, not in `next_obs`.",
     _future(lambda r: r.at(r.target_now, r.online_next.argmax(axis=1)))),
    ("state-not-advanced", "The target looks at `obs`, not at `next_obs`.",
     _future(lambda r: r.at(r.target_now, r.q.argmax(axis=1)))),
    ("not-greedy", "It picks the worst next action, not the best.",
     _future(lambda r: r.at(r.target_next, r.online_next.argmin(axis=1)))),
    ("wrong-broadcast", "Every row reads its next value from the first row of `target`'s output.",
     _future(lambda r: r.target_next[0, r.online_next.argmax(axis=1)])),
]
SLIPS: list[tuple[str, str, Change]] = [
    ("missing-terminal-mask", "A step that ended the episode still gets the next state's value.",
     lambda r: {"ended": r.ended & False}),
    ("missing-terminal-mask", "The mask is the wrong way round: only endings get a next value.",
     lambda r: {"ended": ~r.ended}),
    ("missing-terminal-mask", "An ending loses its reward too, not only the next state's value.",
     lambda r: {"rewards": r.rewards * ~r.ended}),
    ("missing-terminal-mask", "An ending loses its reward, and keeps the next state's value.",
     lambda r: {"rewards": r.rewards * ~r.ended, "ended": r.ended & False}),
    ("missing-terminal-mask", "One ending takes the next value away from every row of the batch.",
     lambda r: {"ended": r.ended | r.ended.any()}),
    ("missing-terminal-mask", "Endings are masked only if every row of the batch is one.",
     lambda r: {"ended": r.ended & r.ended.all()}),
    ("final-update-lost", "Steps that ended the episode are left out of the loss.",
     lambda r: {"slope": lambda errors: errors * ~r.ended[:, None]}),
    ("wrong-discount", "The next state's value is not discounted.", lambda r: {"gamma": 1.0}),
    ("wrong-discount", "The next state's value is discounted twice.",
     lambda r: {"gamma": r.gamma**2}),
    ("wrong-discount", "It discounts by 1 - `gamma`.", lambda r: {"gamma": 1 - r.gamma}),
    ("wrong-discount", "The reward is discounted too.", lambda r: {"rewards": r.gamma * r.rewards}),
    ("wrong-discount", "The reward is discounted, and the next state's value is not.",
     lambda r: {"rewards": r.gamma * r.rewards, "gamma": 1.0}),
    ("wrong-discount", "The target is the reward alone, even if the episode goes on.",
     lambda r: {"gamma": 0.0}),
    *(("hard-coded", f"It discounts by {typed}, whatever `gamma` is.",
       partial(lambda typed, r: {"gamma": typed}, typed)) for typed in (0.99, 0.98, 0.95, 0.9)),
    ("wrong-sign", "The next state's value is subtracted.", _future(lambda r: -r.future)),
    ("wrong-sign", "The reward is subtracted.", lambda r: {"rewards": -r.rewards}),
    ("wrong-sign", "The target is added to the value, not subtracted from it.",
     lambda r: {"rewards": -r.rewards, "future": -r.future}),
    ("wrong-return", "The reward is missing from the target.",
     lambda r: {"rewards": 0 * r.rewards}),
    ("wrong-clip", "The rewards are clipped.", lambda r: {"rewards": r.rewards.clip(-1, 1)}),
    ("wrong-clip", "A next value below 0 counts as 0.", _future(lambda r: r.future.clip(0))),
    ("mean-instead-of-max", "The target takes the mean of the next state's values.",
     _future(lambda r: r.target_next.mean(axis=1))),
    ("mean-instead-of-max", "The target takes the sum of the next state's values.",
     _future(lambda r: r.target_next.sum(axis=1))),
    ("not-greedy", "The target takes the smallest of the next state's values.",
     _future(lambda r: r.target_next.min(axis=1))),
    ("not-greedy", "The target holds the best next action's number, not its value.",
     _future(lambda r: r.target_next.argmax(axis=1))),
    ("on-policy-target", "The target values the same action again, not the best next one.",
     _future(lambda r: r.at(r.target_next, r.actions))),
    ("state-not-advanced", "The target looks at `obs`, not at `next_obs`.",
     _future(lambda r: r.target_now.max(axis=1))),
    ("wrong-broadcast", "One maximum is taken over the whole batch, not one for each row.",
     _future(lambda r: r.target_next.max())),
    ("misaligned-batch", "It trains `online`'s best action, not the one that was taken.",
     lambda r: {"actions": r.q.argmax(axis=1)}),
    ("wrong-broadcast", "The errors are averaged before they are squared, so they cancel out.",
     _slope(lambda errors, taken: errors.sum() * taken)),
    ("wrong-clip", "An error beyond 1 gets no gradient at all, as it is clamped and then squared.",
     _slope(lambda errors, _: errors * (abs(errors) <= 1))),
    ("wrong-loss", "It takes the absolute error, which pushes as hard on a small error as a large.",
     _slope(lambda errors, _: np.sign(errors))),
    ("wrong-loss", "It takes the root of the squared errors, so the push does not grow with them.",
     _slope(lambda errors, _: errors / np.linalg.norm(errors))),
    *(("wrong-loss", "The errors are not squared, so every value is pushed the same way.",
       _slope(partial(lambda sign, _, taken: sign * taken, sign))) for sign in (1, -1)),
]
# fmt: on

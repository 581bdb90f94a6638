"""The losses of DQN and double DQN.

Observations are one-hot, so a network is a table, and each row's TD error has its own entry in the
gradient. Cases come in very different scales, which tells any Huber loss from other shapes.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.deep.loss import Loss
from rlgrade.checks.deep.observations import Gradients, Seen
from rlgrade.checks.deep.proportion import Proportion
from rlgrade.checks.deep.tensors import Network
from rlgrade.checks.functions import Claim
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Args, Cases, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee, Student
from rlreference.dqn import next_values, td_gradient

FIXED = "The target of the TD error counts as a fixed number."
SCALES = (1, 1e-3, 1e3, 1e-7)


def _case(
    seed: int, ended: str, actions: int = 3, scale: float = 1, gamma: float = 0.5, target: str = ""
) -> Args:
    """`ended` has a character for each row: "x" ends, "." goes on, "0" goes on to values of 0."""
    rng, rows = np.random.default_rng(seed), len(ended)
    numbers = np.tile([*range(-9, 0), *range(1, 10)], (2, 2 * rows, 1))
    tables = rng.permuted(numbers, axis=2)[..., :actions]
    tables[:, 2::3] = rng.permuted(numbers[:, 2::3, :9], axis=2)[..., :actions]  # all negative
    while (tables[0, rows].argmax() == tables[1, rows].argmax()) and not seed % 2:
        tables[0, rows] = np.roll(tables[0, rows], 1)  # the two networks disagree
    tables[1, np.tile([kind == "0" for kind in ended], 2)] = 0
    online, other = np.round(tables * float(scale), 9)
    rewards = np.round((rng.integers(-4, 4, rows) + 0.25) * scale, 9)  # so that no error is 0
    states, terminated = np.eye(2 * rows), np.array([kind == "x" for kind in ended])
    batch = states[:rows], rng.integers(actions, size=rows), rewards, states[rows:], terminated
    second = "online" if target == "online" else Network(other, frozen=target == "frozen")
    return Network(online), second, batch, gamma


def _cases(ended: str, *more: Args) -> list[Args]:
    return [*more, *(_case(2 * i, ended, scale=scale) for i, scale in enumerate(SCALES))]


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


def _gradient(
    double: bool, change: Change | None, online: Network, target: Any, batch: Any, gamma: float
) -> Gradients:
    obs, actions, rewards, next_obs, ended = batch
    own, other = online.table, (online if isinstance(target, str) else target).table
    future = next_values(next_obs @ other, next_obs @ own if double else None)
    row = obs, obs @ own, actions.ravel(), rewards.ravel(), future, ended.ravel() > 0, gamma
    r = Rows(*row, next_obs @ own, next_obs @ other, obs @ other)
    r = r._replace(**change(r)) if change else r
    errors = td_gradient(r.q, r.actions, r.rewards, r.future, r.ended, r.gamma)
    return {"online": obs.T @ r.slope(errors)}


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
    ("wrong-network", "It takes the smaller of the two networks' best values.",
     _future(lambda r: np.minimum(r.online_next.max(axis=1), r.target_next.max(axis=1)))),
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
    ("wrong-network", "It trains `online`'s best action, not the one that was taken.",
     lambda r: {"actions": r.q.argmax(axis=1)}),
    ("wrong-broadcast", "The errors are averaged before they are squared, so they cancel out.",
     _slope(lambda errors, taken: errors.sum() * taken)),
    ("wrong-clip", "An error beyond 1 gets no gradient at all, as it is clamped and then squared.",
     _slope(lambda errors, _: errors * (abs(errors) <= 1))),
    ("wrong-loss", "It takes the absolute error, which pushes as hard on a small error as a large.",
     _slope(lambda errors, _: np.sign(errors))),
    *(("wrong-loss", "The errors are not squared, so every value is pushed the same way.",
       _slope(partial(lambda sign, _, taken: sign * taken, sign))) for sign in (1, -1)),
]
# fmt: on


def _values_next_obs(gradients: Gradients, online: Network, _: Any, batch: Any, __: Any) -> bool:
    return bool(not (batch[0] @ gradients["online"]).any() and gradients["online"].any())


def _moves_others(case: Seen) -> bool:
    obs, actions, *_ = case.args[2]
    moved = np.abs(obs @ case.gradients["online"])
    largest = moved.max()
    moved[np.arange(len(moved)), actions.ravel()] = 0
    return bool(moved.max() > 1e-3 * largest)


class DQNLoss(Loss):
    """`callee(online, target, batch, gamma)` returns a squared or Huber loss, times any factor.

    `batch` is `(obs, actions, rewards, next_obs, terminated)`. With `shape="columns"`, the three
    that have one number a row are `(B, 1)`. `flags` is the type of `terminated`. With
    `result="update"`, the answer gets an optimiser of `online` too, and steps it itself.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        double: bool = False,
        shape: str = "vectors",
        flags: str = "bool",
        result: str = "loss",
    ) -> None:
        require_one_of("shape", shape, "vectors", "columns")
        require_one_of("flags", flags, "bool", "float", "int")
        require_one_of("result", result, "loss", "update")

        def conventional(case: Args) -> Args:
            online, target, (obs, actions, rewards, next_obs, ended), gamma = case
            parts = [actions, rewards, ended.astype(flags)]
            parts = [part[:, None] if shape == "columns" else part for part in parts]
            return online, target, (obs, *parts[:2], next_obs, parts[2]), gamma

        def claim(title: str, weight: float, ended: str, *more: Args) -> Claim:
            drawn = st.integers(0, 2**30).map(lambda seed: _case(seed, ended, 3, 1e-3, 0.9))
            examples = list(map(conventional, _cases(ended, *more)))
            return Claim(title, Cases(drawn.map(conventional), examples, count=2), weight)

        slips = [*(TWO_NETWORKS if double else ONE_NETWORK), *SLIPS]
        super().__init__(
            callee,
            partial(_gradient, double, None),
            [
                *(Mistake(*words, partial(_gradient, double, change)) for *words, change in slips),
                Mistake("state-not-advanced", "It trains on `next_obs`.", fits=_values_next_obs),
            ],
            arguments="online target batch gamma",
            held={"target": FIXED},
            factor=Proportion(least_clip=1e-5),
            steps="online" if result == "update" else "",
            values=claim(
                "While the episode goes on, each value is pushed towards its target.",
                3,
                "....",
                _case(2, "..", gamma=0.8),
                _case(4, ".", 2, gamma=0.9),
                _case(6, "...", 3, 1e-3, gamma=1.0, target="frozen"),
                _case(8, "...", 3, 1e-3, gamma=0.0),
                _case(10, "....", target="online"),
            ),
            endings=claim(
                "The target of a step that ended the episode is its reward alone.",
                1,
                "x0x0",
                _case(12, "x"),
                _case(14, "xx", 4),
            ),
            batches=claim(
                "It is right on batches that hold both kinds of step.",
                1,
                ".x..",
                _case(16, "x..x." * 14, 4, 1e-3, 0.9),
            ),
        )

    def compared(self, case: Seen) -> Gradients:
        """What reaches the next states' values costs once, in `flow_faults`."""
        is_met = case.args[2][0].any(axis=0)[:, None]
        return {name: np.where(is_met, part, 0) for name, part in case.gradients.items()}

    def flow_faults(self, student: Student, case: Seen, expected: Gradients) -> Iterator[Mismatch]:
        yield from super().flow_faults(student, case, expected)
        moved = np.abs(case.gradients.get("online", 0 * expected["online"]))
        ahead = case.args[2][3] @ moved
        if 1e-5 * moved.max() < ahead.max() and (case.args[2][0] @ moved).any():
            when = "If `target` is `online`, the" if case.args[1] == "online" else "The"
            message = f"{when} gradient also flows through `online`'s values of `next_obs`. {FIXED}"
            yield Mismatch("gradient-through-target", message)

    def unmoved(self, name: str, seen: list[Seen]) -> Mismatch:
        if any(case.moves("target") for case in seen):
            message = "Only `target` gets a gradient, so the network that should learn does not."
            return Mismatch("wrong-network", message)
        return super().unmoved(name, seen)

    def diagnosis(self, student: Student, claim: Claim, wrong: list[Seen]) -> Mismatch | None:
        if named := super().diagnosis(student, claim, wrong):
            return named
        if any(case.moves("online") and _moves_others(case) for case in wrong):
            message = "The gradient reaches values of actions that were not taken in those rows."
            hint = (
                "Print the values that you pick. Is there one for each row, at that row's action?"
            )
            return Mismatch("wrong-broadcast", message, hint=hint)
        return None

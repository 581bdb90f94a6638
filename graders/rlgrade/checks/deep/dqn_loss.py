"""The losses of DQN and double DQN.

Observations are one-hot, so a network is a table, and each row's TD error has its own entry in the
gradient. Cases come in very different scales, which tells any Huber loss from other shapes.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.deep.dqn_slips import ONE_NETWORK, SLIPS, TWO_NETWORKS, Change, Rows
from rlgrade.checks.deep.loss import Loss
from rlgrade.checks.deep.observations import Gradients, Seen
from rlgrade.checks.deep.proportion import Proportion
from rlgrade.checks.deep.tensors import Network
from rlgrade.checks.functions import Claim
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.properties import Args, Cases, Mistake
from rlgrade.checks.settings import is_within, require, require_one_of
from rlgrade.checks.student import Callee, Student
from rlreference.dqn import next_values, td_gradient

FIXED = "The target of the TD error counts as a fixed number."
SCALES = (1, 1e-3, 1e3, 1e-7)


class Draft(NamedTuple):
    """A case, before the course's conventions give it a form."""

    seed: int
    ended: str  # for each row: "x" ends, "." goes on, and "0" goes on to values of 0
    actions: int = 3
    scale: float = 1
    gamma: float = 0.5
    target: str = ""  # or "frozen", or "online" for that very network


def _case(draft: Draft, shape: str, flags: str) -> Args:
    seed, ended, actions, scale, gamma, target = draft
    rng, rows, most = np.random.default_rng(seed), len(ended), max(actions, 9)
    numbers = np.tile([*range(-most, 0), *range(1, most + 1)], (2, 2 * rows, 1))
    tables = rng.permuted(numbers, axis=2)[..., :actions]
    tables[:, 2::3] = rng.permuted(numbers[:, 2::3, :most], axis=2)[..., :actions]  # all negative
    if tables[0, rows].argmax() == tables[1, rows].argmax():
        tables[0, rows] = np.roll(tables[0, rows], 1)  # the two networks disagree
    zeros = np.flatnonzero([kind == "0" for kind in ended])
    tables[:, rows + zeros] = tables[1, zeros] = 0
    online, other = np.round(tables * float(scale), 9)
    rewards = np.round((rng.integers(-4, 4, rows) + 0.25) * scale, 9)  # so that no error is 0
    parts: list[Any] = [
        rng.integers(actions, size=rows),
        rewards,
        np.array([k == "x" for k in ended], flags),
    ]
    parts = [part[:, None] if shape == "columns" else part for part in parts]
    batch = np.eye(2 * rows)[:rows], *parts[:2], np.eye(2 * rows)[rows:], parts[2]
    second = "online" if target == "online" else Network(other, frozen=target == "frozen")
    return Network(online), second, batch, gamma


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


def _values_next_obs(gradients: Gradients, online: Network, _: Any, batch: Any, __: Any) -> bool:
    return bool(not (batch[0] @ gradients["online"]).any() and gradients["online"].any())


def _moves_others(case: Seen) -> bool:
    obs, actions, *_ = case.args[2]
    moved = np.abs(obs @ case.gradients["online"])
    largest = moved.max()
    moved[np.arange(len(moved)), actions.ravel()] = 0
    return bool(moved.max() > 1e-3 * largest)


def _leaves_rows_out(case: Seen) -> bool:
    return not (case.args[2][0] @ case.gradients["online"]).any(axis=1).all()


class DQNLoss(Loss):
    """`callee(online, target, batch, gamma)` returns a squared or Huber loss, times any factor.

    `batch` is `(obs, actions, rewards, next_obs, terminated)`. With `shape="columns"`, the three
    that have one number a row are `(B, 1)`. `flags` is the type of `terminated`. With
    `result="update"`, the answer gets an optimiser of `online` too, and steps it itself.

    `target` may be "either" another network or `online` itself. If it is always "separate", a
    gradient that reaches it is harmless, but not if it is "fixed". With "online", the course has
    no target network. `actions` is their number, if the course's code may rely on it.

    With `double`, `online` picks the next action. `flags` is "bool", "float" or "int". A Huber
    threshold may be as low as 0.00001, and the factor may depend only on the sizes.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        double: bool = False,
        shape: str = "vectors",
        flags: str = "bool",
        result: str = "loss",
        target: str = "either",
        actions: int | None = None,
    ) -> None:
        require_one_of("shape", shape, "vectors", "columns")
        require_one_of("flags", flags, "bool", "float", "int")
        require_one_of("result", result, "loss", "update")
        require_one_of("target", target, "either", "separate", "fixed", "online")
        require("target", target, not (double and target == "online"), "a second network")
        require("actions", actions, actions is None or is_within(actions, 2, 50, int), "2 to 50")
        self.target = target

        def case(draft: Draft) -> Args:
            role = {"online": "online", "separate": "", "fixed": ""}.get(target, draft.target)
            return _case(
                draft._replace(actions=actions or draft.actions, target=role), shape, flags
            )

        def claim(title: str, weight: float, ended: str, *more: Draft) -> Claim:
            drawn = st.integers(0, 2**30).map(lambda seed: case(Draft(seed, ended, 3, 1e-3, 0.9)))
            drafts = [*more, *(Draft(i, ended, scale=scale) for i, scale in enumerate(SCALES))]
            return Claim(title, Cases(drawn, list(map(case, drafts)), count=2), weight)

        slips = [*(TWO_NETWORKS if double else ONE_NETWORK), *SLIPS]
        super().__init__(
            callee,
            partial(_gradient, double, None),
            [
                *(
                    Mistake(code, text, partial(_gradient, double, how))
                    for code, text, how in slips
                ),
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
                Draft(2, "..", gamma=0.8),
                Draft(6, "...", 3, 1e-3, gamma=1.0, target="frozen"),
                Draft(8, "...", 3, 1e-3, gamma=0.0),
                Draft(10, "....", target="online"),
            ),
            endings=claim(
                "The target of a step that ended the episode is its reward alone.",
                1,
                "x0x0",
                Draft(14, "xx", 4),
            ),
            batches=claim(
                "It is right on a batch of any size, with both kinds of step.",
                1,
                ".x..",
                Draft(4, ".", 2, gamma=0.9),
                Draft(12, "x"),
                Draft(16, "x..x." * 14, 4, 1e-3, 0.9),
            ),
        )

    def _shown(
        self, student: Student, failure: Mismatch, case: Seen, expected: Gradients
    ) -> Mismatch:
        failure = super()._shown(student, failure, case, expected)
        failure.finding.expected += ". Each network is a table of states by actions."
        return failure

    def compared(self, case: Seen) -> Gradients:
        """What reaches the next states' values costs once, in `flow_faults`."""
        is_met = case.args[2][0].any(axis=0)[:, None]
        return {name: np.where(is_met, part, 0) for name, part in case.gradients.items()}

    def flow_faults(self, student: Student, case: Seen, expected: Gradients) -> Iterator[Mismatch]:
        harmless = {"target": np.zeros(0)} if self.target == "separate" else {}
        yield from super().flow_faults(student, case, expected | harmless)
        moved = np.abs(case.gradients.get("online", 0 * expected["online"]))
        ahead = case.args[2][3] @ moved
        if 1e-5 * moved.max() < ahead.max() and (case.args[2][0] @ moved).any():
            is_special = self.target == "either" and case.args[1] == "online"
            when = "If `target` is `online`, the" if is_special else "The"
            message = f"{when} gradient also flows through `online`'s values of `next_obs`. {FIXED}"
            yield Mismatch("gradient-through-target", message)

    def diagnosis(self, student: Student, claim: Claim, wrong: list[Seen]) -> Mismatch | None:
        if named := super().diagnosis(student, claim, wrong):
            return named
        if any(case.moves("target") and not case.moves("online") for case in wrong):
            message = "Only `target` gets a gradient, so the network that should learn does not."
            return Mismatch("wrong-network", message)
        if all(case.args[1] == "online" and not case.moves("online") for case in wrong):
            message = "If `target` is `online` itself, no gradient reaches it at all."
            hint = (
                "Freezing a network freezes it in both roles. How else can a result be held fixed?"
            )
            return Mismatch("no-gradient", message, hint=hint)
        if any(case.moves("online") and _moves_others(case) for case in wrong):
            message = "The gradient reaches values of actions that were not taken in those rows."
            hint = (
                "Print the values that you pick. Is there one for each row, at that row's action?"
            )
            return Mismatch("wrong-broadcast", message, hint=hint)
        if all(case.moves("online") and _leaves_rows_out(case) for case in wrong):
            hint = "Does the loss of every row go into the result?"
            return Mismatch("wrong-loss", "Some rows of the batch get no gradient.", hint=hint)
        return None

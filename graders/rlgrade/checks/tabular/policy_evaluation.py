"""The state values of a given policy in a known world."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.functions import Claim, adapted
from rlgrade.checks.numbers import Floats, numeric
from rlgrade.checks.properties import Args, Cases, Mistake, remembered
from rlgrade.checks.settings import is_within, require, require_one_of
from rlgrade.checks.student import Callee
from rlgrade.checks.tabular.outcomes import (
    Table,
    drawn_table,
    needing_no_mask,
    random_tables,
    rewritten,
    table,
)
from rlgrade.checks.tabular.planner import (
    GAINS,
    LOSES,
    Planner,
    following,
    misreadings,
    paying,
)
from rlgrade.checks.tabular.planning import is_unfinished
from rlgrade.checks.tabular.sizes import Shape
from rlgrade.checks.tabular.targets import QUARTERS
from rlreference.mdp import MDP
from rlreference.planning import evaluate_policy, value_iteration

(ENDS,) = paying(2.0)


def _case(P: Table, gamma: float, seed: int = 0) -> Args:
    """Add a policy whose rows differ, and hold some zeros."""
    weights = np.random.default_rng(seed).integers(0, 4, (len(P), len(P[0])))
    weights[weights.sum(axis=1) == 0, -1] = 1
    return P, weights / weights.sum(axis=1, keepdims=True), gamma


# Wrong sweeps may run for ever where a state can recur, so here none can.
_FINITE = Cases(
    examples=[
        (table([ENDS, [(1.0, 0, -2.0, True)]]), np.array([[0.25, 0.75]]), 0.5),
        _case(table([[(0.25, 0, 4.0, True), (0.75, 0, 1.0, True)]]), 0.5),
        _case(table([[(1.0, 1, 1.0, False)]], [ENDS]), 0.5),
        _case(table([[(1.0, 1, -1.0, False)]], [[(1.0, 0, -2.0, True)]]), 0.5),
        _case(table([1], [2], [ENDS]), 0.5),
        _case(drawn_table(1, 5, 3, is_finite=True), 0.8),
    ]
)
_ANY = Cases(
    st.builds(_case, random_tables(QUARTERS), st.sampled_from([0.5, 0.7, 0.1]), st.integers(0, 9)),
    examples=[
        _case(table([GAINS]), 0.5),
        _case(table([LOSES]), 0.7),
        _case(table([[(0.5, 0, 1.0, False), (0.5, 0, 1.0, False)]]), 0.5),
        (table([[(1, 1, -1, False)], 0], [0, [(1, 1, -3, True)]]), np.eye(2, dtype=int), 0.5),
        _case(drawn_table(2, 4, 3), 0.7),
        _case(drawn_table(3, 22, 5), 0.3),
    ],
    count=6,
)
_ENDINGS = Cases(
    examples=[
        _case(table([ENDS]), 0.5),
        _case(table([[(0.25, 1, 1.0, True), (0.75, 1, -2.0, False)]], [GAINS]), 0.5),
        _case(table([[(0.5, 0, 0.0, True), (0.5, 0, 1.0, False)]]), 0.5),
        _case(drawn_table(4, 5, 2), 0.6),
    ]
)
_SLOW = Cases(
    examples=[
        _case(table([GAINS]), 0.5),
        _case(table([LOSES]), 0.5),
        # The last states settle at once, which fools a test of the mean or of the last change.
        _case(table([GAINS], [[(1.0, 1, -0.5, False)]], *[[[(1.0, 2, 0.0, True)]]] * 2), 0.99),
    ]
)


class PolicyEvaluation(Planner):
    """`callee(P, policy, gamma)` returns the state values of a (states, actions) array of chances.

    With `policies="deterministic"`, each row holds a single 1. `accuracy` is the largest error;
    allow over 100 times the course's stopping threshold. `shape` fixes the numbers of states and
    actions. Criteria: `finite`, `tables`, `slow` and, unless `terminal="zero"`, `endings`, 1 each.

    Example, for a course that has no mask and writes a policy as a list of actions:

        def evaluate(nb, P, policy, gamma):
            return nb.evaluate(P, policy.argmax(axis=1), gamma)

        RULE = PolicyEvaluation(evaluate, policies="deterministic", terminal="zero", accuracy=1e-4)
        test_evaluate = RULE.checks("evaluate")
    """

    def __init__(
        self,
        callee: Callee,
        *,
        policies: str = "any",
        terminal: str = "masked",
        accuracy: float = 1e-6,
        shape: Shape = None,
    ) -> None:
        require_one_of("policies", policies, "any", "deterministic")
        require("accuracy", accuracy, is_within(accuracy, 1e-9), "a number, 1e-9 or more")

        def fitted(P: Table, policy: Floats, gamma: float) -> Args:
            return P, policy if policies == "any" else _likeliest(policy), gamma

        def unmasked(cases: Cases) -> Cases:
            return adapted(cases, lambda *case: needing_no_mask(*fitted(*case)))

        endings, accurate = adapted(_ENDINGS, fitted), f"It is accurate to {accuracy:g}"
        super().__init__(
            callee,
            remembered(_values),
            _MISTAKES,
            terminal=terminal,
            shape=shape,
            accuracy=1.001 * accuracy,
            finite=Claim("It gives the values where no state recurs.", unmasked(_FINITE)),
            tables=Claim("It gives the values in any table.", unmasked(_ANY)),
            endings=Claim("Nothing follows an ending.", endings, flagged=endings.examples[1]),
            slow=Claim(f"{accurate} even when gamma is 0.99.", unmasked(_SLOW)),
        )


def _values(P: Any, policy: Floats, gamma: float) -> Floats:
    return evaluate_policy(MDP.from_table(P, checked=False), policy, gamma)


def _likeliest(policy: Floats) -> Floats:
    return np.asarray(np.eye(policy.shape[1])[policy.argmax(axis=1)])


def _last_action(policy: Floats) -> Floats:
    return np.asarray(policy * np.eye(policy.shape[1])[-1])


def _rewards_unweighted(P: Any, policy: Floats, gamma: float) -> Floats:
    mdp = MDP.from_table(P)
    sums = np.broadcast_to(mdp.rewards.sum(axis=1, keepdims=True), policy.shape)
    return evaluate_policy(MDP([], mdp.transitions, sums), policy, gamma)


def _moves_assigned(skips_unused: bool, P: Any, policy: Floats, gamma: float) -> Floats:
    mdp = MDP.from_table(P)
    moves = np.zeros_like(mdp.transitions)
    for (s, a), weight in np.ndenumerate(policy):
        for chance, s_next, _, terminated in P[s][a]:
            if not terminated and (weight or not skips_unused):
                moves[s, :, s_next] = weight * chance
    return evaluate_policy(MDP([], moves, mdp.rewards), policy, gamma)


def _weighting(message: str, change: Callable[[Floats], Any]) -> Mistake:
    return Mistake("ignores-probabilities", message, lambda P, pi, g: _values(P, change(pi), g))


def _is_unfinished(actual: Any, P: Any, policy: Floats, gamma: float) -> bool:
    return is_unfinished(actual, following(P, policy), gamma)


def _is_whole(actual: Any, *_: Any) -> bool:
    return (found := numeric(actual)) is not None and bool(
        (found == found.round()).all() & found.any()
    )


def _backwards(P: Any, policy: Floats, gamma: float) -> Floats:
    mdp = MDP.from_table(P)
    moves = np.einsum("sa,sat->ts", policy, mdp.transitions)
    turned = MDP([], np.repeat(moves[:, None], mdp.num_actions, axis=1), mdp.rewards)
    return evaluate_policy(turned, policy, gamma)


_UNFINISHED = Mistake("stops-early", "The sweeps stop too soon.", fits=_is_unfinished)
_OVERWRITTEN = "Ways to the same next state, by one action or by several, overwrite each other."
_UNWEIGHTED = "The actions are not weighted by the policy's probabilities."
_MISTAKES = [
    _UNFINISHED,
    *misreadings(_values),
    *(
        Mistake("duplicate-successors", _OVERWRITTEN, partial(_moves_assigned, skips_unused))
        for skips_unused in (False, True)
    ),
    _weighting("Only each state's likeliest action counts.", _likeliest),
    _weighting(_UNWEIGHTED, lambda policy: np.ones(policy.shape) / policy.shape[1]),
    _weighting(_UNWEIGHTED, np.ones_like),
    _weighting(_UNWEIGHTED, lambda policy: 1.0 * (policy > 0)),
    _weighting(_UNWEIGHTED, lambda policy: (policy > 0) / (policy > 0).sum(1)[:, None]),
    _weighting("The policy's probabilities count twice.", np.square),
    _weighting(
        "The weighted sum is also divided by the number of actions.",
        lambda policy: policy / policy.shape[1],
    ),
    _weighting("Only the last action counts.", _last_action),
    Mistake(
        "ignores-probabilities",
        "Each term replaces the sum so far, so only the last one counts.",
        lambda P, policy, g: _values(rewritten(P, lambda rows: rows[-1:]), _last_action(policy), g),
    ),
    Mistake(
        "ignores-probabilities", "The policy weights the next values only.", _rewards_unweighted
    ),
    Mistake(
        "off-policy-target",
        "These are the optimal values, not the policy's.",
        lambda P, _, gamma: value_iteration(MDP.from_table(P), gamma).max(axis=1),
        hint="Who chooses the action in each state?",
    ),
    Mistake("wrong-value", "The matrix of moves is transposed.", _backwards),
    Mistake("wrong-value", "The values are cut to whole numbers.", fits=_is_whole),
]

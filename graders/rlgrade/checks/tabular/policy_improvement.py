"""A policy that is greedy for given state values, in a known world."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.functions import Claim, adapted
from rlgrade.checks.numbers import Floats, numeric
from rlgrade.checks.properties import Args, Cases, Mistake, remembered
from rlgrade.checks.student import Callee
from rlgrade.checks.tabular.outcomes import (
    Table,
    drawn_table,
    needing_no_mask,
    random_tables,
    rewritten,
    table,
)
from rlgrade.checks.tabular.planner import Planner, misreadings, paying
from rlgrade.checks.tabular.sizes import Shape
from rlgrade.checks.tabular.targets import QUARTERS
from rlreference.mdp import MDP
from rlreference.planning import improve_policy, policy_iteration

TIED = 1e-6
A_POLICY = "an array of probabilities, with a row for each state and a column for each action"
NO_DISTRIBUTION = "A row of the policy is not a set of probabilities that add up to 1."


def is_distribution(policy: Floats) -> bool:
    return bool((policy >= 0).all() and (np.abs(policy.sum(axis=1) - 1) < 1e-5).all())


def is_among(actual: Any, greedy: Floats) -> bool:
    """Whether it is a policy with weight only where `greedy` has some."""
    policy = numeric(actual)
    if policy is None or policy.shape != greedy.shape:
        raise ValueError("it has another shape")
    return is_distribution(policy) and not (policy[greedy == 0] > 1e-9).any()


def _case(P: Table, gamma: float, seed: int = 0) -> Args:
    return P, np.random.default_rng(seed).integers(-24, 25, len(P)) / 4, gamma


# Each state weighs a sure reward against a value of 1, so together they show the discount.
OFFERS = (0.1, 0.4, 0.6, 0.85, 0.92, 0.97, 0.985, 0.995, 1.1)
_LADDER = table(*([*paying(offer), 0] for offer in OFFERS))
VALUED_TABLES = Cases(
    st.builds(_case, random_tables(QUARTERS), st.sampled_from([0.5, 0.9, 0.1]), st.integers(0, 9)),
    examples=[
        _case(table(paying(1.0, 2.0)), 0.5),
        (table([*paying(3.0), 0]), np.array([4.0]), 0.5),
        (table([*paying(1.0), 0]), np.array([4.0]), 0.5),
        _case(table([[(0.25, 0, 6.0, True), (0.75, 0, 0.0, True)], *paying(2.0)]), 0.5),
        _case(table([*paying(1.5), [(0.5, 0, 2.0, True)] * 2]), 0.5),
        (table([*paying(1), 0], [0, [(1, 1, -1, False)]]), np.array([3, 4]), 0.5),  # in integers
        *((_LADDER, np.ones(len(OFFERS)), gamma) for gamma in (0.5, 0.99, 0.0)),
        _case(drawn_table(5, 24, 5), 0.7),
    ],
    count=6,
)
ENDINGS = Cases(
    examples=[
        (table([*paying(1.0), 0]), np.array([4.0]), 0.5),
        (table([0, *paying(0.0)]), np.array([-4.0]), 0.5),
        (table([*paying(0.0), [(1.0, 0, -1.0, False)]]), np.array([4.0]), 0.5),
        _case(drawn_table(6, 16, 3), 0.8),
    ]
)
_ROWS = [(2.0, 2.0), (0.0, 0.0, 0.0), (1.0, 3.0, 3.0, 2.0), (-3.0, -1.0, -2.0), (-3e3, -2e3, -4e3)]
_CLOSE = [(0.0, 1e-4, 0.0), (2e-4, 1e-4, 3e-4, 1e-4), (5.0,)]
_CHOICES = Cases(examples=[_case(table(paying(*row)), 0.5) for row in _ROWS + _CLOSE])


class PolicyImprovement(Planner):
    """`callee(P, V, gamma)` returns a greedy policy, as a (states, actions) array of chances.

    Any split among ties is right, and no case is so near a tie that `np.isclose` would blur it.
    `terminal` and `shape` are as in `PolicyEvaluation`. Only this planner meets a discount of 0.
    Criteria: `tables` 2, `endings` 1, `choices` 1.
    """

    result = A_POLICY

    def __init__(self, callee: Callee, *, terminal: str = "masked", shape: Shape = None) -> None:
        tables, choices = (adapted(cases, needing_no_mask) for cases in (VALUED_TABLES, _CHOICES))
        flagged = ENDINGS.examples[0]
        super().__init__(
            callee,
            _best,
            _SYMPTOMS,
            terminal=terminal,
            shape=shape,
            same=is_among,
            tables=Claim("The policy is greedy for `V`.", tables, 2, mistakes=_MISTAKES),
            endings=Claim(
                "Nothing follows an ending.", ENDINGS, mistakes=_MISTAKES, flagged=flagged
            ),
            choices=Claim("It is so for tied, close and negative values too.", choices),
        )


def _greedy(P: Any, V: Floats, gamma: float) -> Floats:
    return improve_policy(MDP.from_table(P, checked=False), V, gamma, TIED)


def _rewards_times(factor: float, P: Any) -> Table:
    return rewritten(P, lambda rows: [(p, s, factor * r, done) for p, s, r, done in rows])


_best = remembered(_greedy)
_MISTAKES = [
    *misreadings(_greedy),
    Mistake("wrong-discount", "Only the reward counts, not `V`.", lambda P, V, _: _greedy(P, V, 0)),
    Mistake(
        "not-greedy", "The reward is left out.", lambda P, V, g: _greedy(_rewards_times(0, P), V, g)
    ),
    Mistake(
        "not-greedy",
        "It picks the worst action.",
        lambda P, V, gamma: _greedy(_rewards_times(-1, P), -V, gamma),
    ),
    Mistake(
        "not-greedy",
        "The policy is optimal, but it should be greedy for the `V` that is given.",
        lambda P, V, gamma: policy_iteration(MDP.from_table(P), gamma)[0],
        other_algorithm=True,
    ),
]
_SYMPTOMS = [
    Mistake(
        "wrong-value",
        NO_DISTRIBUTION,
        fits=lambda it, *_: not is_distribution(np.asarray(numeric(it))),
    ),
    Mistake(
        "not-greedy",
        "An action that is not a best one has weight.",
        fits=lambda actual, *case: not is_among(actual, _best(*case)),
    ),
]

"""Action values from state values, by one step of look-ahead in a known world."""

from functools import partial
from typing import Any

import numpy as np

from rlgrade.checks.functions import Claim, adapted
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Mistake, remembered
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee
from rlgrade.checks.tabular.outcomes import needing_no_mask
from rlgrade.checks.tabular.planner import Planner, misreadings
from rlgrade.checks.tabular.policy_improvement import ENDINGS, VALUED_TABLES
from rlgrade.checks.tabular.sizes import Shape
from rlreference.mdp import MDP
from rlreference.planning import action_values


class ActionValues(Planner):
    """`callee(P, V, gamma)` returns each action's expected reward and discounted next value.

    With `values="V"` it returns each state's best one, as a sweep of value iteration does.
    `terminal` and `shape` are as in `PolicyEvaluation`. Criteria: `tables` 3, `endings` 1.
    """

    def __init__(
        self, callee: Callee, *, values: str = "Q", terminal: str = "masked", shape: Shape = None
    ) -> None:
        require_one_of("values", values, "Q", "V")
        right = _values if values == "Q" else partial(_backup, np.max)
        unvalued = Mistake("wrong-discount", "`V` is not used.", lambda P, V, _: right(P, V, 0))
        title = "It is the expected reward plus the discounted next value"
        title += "." if values == "Q" else ", for the best action."
        super().__init__(
            callee,
            remembered(right),
            [*_BACKUPS * (values == "V"), *misreadings(right), unvalued],
            terminal=terminal,
            shape=shape,
            tables=Claim(title, adapted(VALUED_TABLES, needing_no_mask), 3),
            endings=Claim("Nothing follows an ending.", ENDINGS),
        )


def _values(P: Any, V: Floats, gamma: float) -> Floats:
    return action_values(MDP.from_table(P, checked=False), V, gamma)


def _backup(chosen: Any, P: Any, V: Floats, gamma: float) -> Any:
    return chosen(_values(P, V, gamma), axis=1)


_BACKUPS = [
    Mistake(code, message, partial(_backup, chosen))
    for code, message, chosen in [
        ("mean-instead-of-max", "It averages over the actions.", np.mean),
        ("mean-instead-of-max", "It adds up the values of all actions.", np.sum),
        ("not-greedy", "It takes the worst action's value.", np.min),
        ("not-greedy", "Its maximum starts from 0.", partial(np.max, initial=0)),
    ]
]

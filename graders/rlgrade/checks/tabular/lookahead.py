"""Action values from state values, by one step of look-ahead in a known world."""

from typing import Any

from rlgrade.checks.functions import Claim, adapted
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Mistake, remembered
from rlgrade.checks.student import Callee
from rlgrade.checks.tabular.outcomes import needing_no_mask
from rlgrade.checks.tabular.planner import Planner, misreadings
from rlgrade.checks.tabular.policy_improvement import ENDINGS, VALUED_TABLES
from rlgrade.checks.tabular.sizes import Shape
from rlreference.mdp import MDP
from rlreference.planning import action_values


class ActionValues(Planner):
    """`callee(P, V, gamma)` returns each action's expected reward and discounted next value.

    `terminal` and `shape` are as in `PolicyEvaluation`. Criteria: `tables` 3, `endings` 1.
    """

    def __init__(self, callee: Callee, *, terminal: str = "masked", shape: Shape = None) -> None:
        tables = adapted(VALUED_TABLES, needing_no_mask)
        unvalued = Mistake("wrong-discount", "`V` is not used.", lambda P, V, _: _values(P, V, 0))
        super().__init__(
            callee,
            remembered(_values),
            [*misreadings(_values), unvalued],
            terminal=terminal,
            shape=shape,
            tables=Claim("It is the expected reward plus the discounted next value.", tables, 3),
            endings=Claim("Nothing follows an ending.", ENDINGS),
        )


def _values(P: Any, V: Floats, gamma: float) -> Floats:
    return action_values(MDP.from_table(P, checked=False), V, gamma)

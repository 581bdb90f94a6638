"""One update of SARSA or of Expected SARSA, in place (Sutton & Barto, eq. 6.7 and 6.9)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rlgrade.checks.functions import Claim
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Args, Cases, Mistake
from rlgrade.checks.student import Callee
from rlgrade.checks.tabular.targets import Slip, Step
from rlgrade.checks.tabular.updates import VALUES, QUpdate
from rlreference.policies import greedy_policy

# The next state's value, from its row, the last argument, and the action just taken.
Future = Callable[[Floats, Any, int], Any]
MAXIMUM = "off-policy-target", "The target uses the best next action."


class SarsaUpdate(QUpdate):
    """`callee(Q, s, a, reward, s_next, terminated, alpha, gamma, a_next)` updates `Q[s, a]`.

    Settings and criteria are those of `QUpdate`.
    """

    target = "The target is the reward and the discounted value of the next action."

    def arranged(self, Q: Floats, move: Args, alpha: float, beta: float, gamma: float) -> Args:
        return Q, *move, alpha, gamma, (move[0] + move[1] + 2 * move[3]) % Q.shape[1]

    def future(self, row: Floats, a_next: Any, a: int) -> Any:
        return row[a_next]

    def entry(self, *args: Any, slip: Slip | None = None, future: Future | None = None) -> float:
        Q, s, a, reward, s_next, *rest, last = args
        value = (future or self.future)(Q[s_next], last, a)
        return Step(Q[s, a], reward, [value], *rest).result(slip)

    def own_mistakes(self) -> list[Mistake]:
        stale = "The target uses the action just taken, not the next one."
        return [
            self._valuing(*MAXIMUM, lambda row, *_: row.max()),
            self._valuing("wrong-value", stale, lambda row, _, a: row[a]),
        ]

    def _valuing(self, code: str, message: str, future: Future) -> Mistake:
        return Mistake(code, message, partial(self.entry, future=future))


class ExpectedSarsaUpdate(SarsaUpdate):
    """`callee(Q, s, a, reward, s_next, terminated, alpha, gamma, epsilon)` updates `Q[s, a]`.

    The policy is epsilon-greedy on the next row. It has `QUpdate`'s settings and criteria, and the
    criterion `ties`.
    """

    target = "The target is the reward and the discounted expected next value."

    def __init__(self, callee: Callee, **settings: Any) -> None:
        super().__init__(callee, **settings)
        row = np.resize([2.0, 2.0, -1.0], self.actions or 3)
        tied = np.array([np.resize(VALUES[0], len(row)), row]), 0, 0, 1.0, 1, False, 0.75, 0.5, 0.3
        self.claims["ties"] = Claim("Tied actions share one chance.", Cases(examples=[tied]))

    def arranged(self, Q: Floats, move: Args, alpha: float, beta: float, gamma: float) -> Args:
        return Q, *move, alpha, gamma, (0.3, 0.6, 0.2)[move[0] % 3]

    def future(self, row: Floats, epsilon: Any, a: int) -> Any:
        return greedy_policy(row, epsilon) @ row

    def own_mistakes(self) -> list[Mistake]:
        weighted: dict[str, Future] = {
            "All next actions count equally.": lambda q, *_: q.mean(),
            "Greedy and exploring weights are swapped.": lambda q, e, a: self.future(q, 1 - e, a),
            "Exploring adds nothing to the expectation.": lambda q, e, _: (1 - e) * q.max(),
            "The best action lacks its share of epsilon.": lambda q, e, a: (
                self.future(q, e, a) - e / len(q) * q.max()
            ),
            "Exploring never takes the best action.": lambda q, e, _: (
                (1 - e) * q.max() + e * (q.sum() - q.max()) / max(len(q) - 1, 1)
            ),
            "Each action gets all of epsilon.": lambda q, e, _: (1 - e) * q.max() + e * q.sum(),
            "Each tied action gets the whole greedy share.": lambda q, e, _: (
                (1 - e) * q[q == q.max()].sum() + e * q.mean()
            ),
        }
        return [
            self._valuing(*MAXIMUM, lambda row, *_: row.max()),
            *(self._valuing("wrong-expectation", *pair) for pair in weighted.items()),
            Mistake("on-policy-target", "It uses one next action's value.", fits=self._is_sampled),
        ]

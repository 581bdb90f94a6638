"""Value iteration, or any other way to the optimal values of a known world."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.functions import Claim, Function, adapted
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, numeric
from rlgrade.checks.properties import Cases, Mistake, agrees, remembered
from rlgrade.checks.settings import is_within, require, require_one_of
from rlgrade.checks.student import Callee, Student
from rlgrade.checks.tabular.outcomes import (
    absorbing,
    random_tables,
    rewritten,
    table,
    table_mistakes,
)
from rlgrade.checks.tabular.sizes import Shape, keep_to
from rlgrade.checks.tabular.targets import QUARTERS, wrong_discounts
from rlgrade.recording import is_recording
from rlreference.mdp import MDP
from rlreference.planning import action_values, sweeps, value_iteration

MAX_SWEEPS = 3000
EARLY_SWEEPS = 300  # later ones are recognised by how little the next sweep would change
BEST = partial(np.max, axis=1)

_GAINS, _LOSES = [[(1.0, 0, 1.0, False)]], [[(1.0, 0, -1.0, False)]]
TABLES = Cases(
    st.tuples(random_tables(QUARTERS), st.sampled_from([0.5, 0.7, 0.1])),
    examples=[
        (table(_GAINS), 0.5),
        (table([*_GAINS, 0]), 0.5),
        (table([[(0.25, 0, 4.0, True), (0.75, 0, 0.0, True)]]), 0.5),
        (table([[(0.5, 0, 1.0, False), (0.5, 0, 1.0, False)]]), 0.5),
        (table([[(0.25, 1, 1.0, True), (0.75, 1, -2.0, False)]], [[(1.0, 1, 1.0, False)]]), 0.5),
        (table([*_LOSES, [(1.0, 0, -3.0, True)]]), 0.5),
        (table([[(1.0, 0, 2.0, False)]], [[(1.0, 1, -1.0, False)]]), 0.5),
        (table(*([[(1.0, min(s + 1, 17), -1.0, s == 17)]] * 5 for s in range(18))), 0.3),
        (table(_LOSES), 0.7),
        (table([[(1, 1, -1, False)]], [[(1, 1, -3, True)]]), 0.5),  # some worlds hold integers
    ],
    count=12,
)
_SLOW = Cases(
    examples=[
        (table(_GAINS), 0.5),
        (table(_LOSES), 0.5),
        # The last states settle at once, which fools a test of the mean or of the last change.
        (table(_GAINS, [[(1.0, 1, -0.5, False)]], *[[[(1.0, 2, 0.0, True)]]] * 2), 0.99),
    ]
)


class ValueIteration(Function):
    """`callee(P, gamma)` returns Q* of a Gymnasium table, or V* with `values="V"`.

    `accuracy` is the largest error. Discounts go up to 0.99, so allow over 100 times the course's
    stopping threshold. `gamma` and `P` are the course's own, so that code which works only with
    them is named `hard-coded`. `shape` fixes the numbers of states and actions, and `terminal` is
    "masked" or "zero". For a planner without arguments, call `check_model` in a test.

    Criteria: `tables` 2, `slow` 1. Only the values are judged, so policy iteration passes too.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        values: str = "Q",
        terminal: str = "masked",
        accuracy: float = 1e-6,
        gamma: float | None = None,
        P: Any = None,
        shape: Shape = None,
    ) -> None:
        require_one_of("values", values, "Q", "V")
        require_one_of("terminal", terminal, "masked", "zero")
        require("accuracy", accuracy, is_within(accuracy, 1e-9), "a number, 1e-9 or more")
        require("gamma", gamma, (gamma, P) == (None, None) or is_within(gamma, 0, 1), "from 0 to 1")
        self.values = values
        self.course = None if P is None else Cases(examples=[(rewritten(P, list), gamma)])
        quick, slow = TABLES, _SLOW
        if terminal == "zero":
            quick, slow = (adapted(c, lambda P, g: (absorbing(P), g)) for c in (quick, slow))
        self.unfinished = Mistake(
            "stops-early", "The sweeps stop too soon.", fits=partial(is_unfinished, values=values)
        )
        accurate = f"It is accurate to {accuracy:g} even when gamma is 0.99."
        super().__init__(
            callee,
            remembered(lambda P, gamma: self._shaped(value_iteration(MDP.from_table(P), gamma))),
            self._mistakes(gamma),
            accuracy=1.001 * accuracy,
            tables=Claim(
                f"The result is {values}* of any table.", quick, 2, flagged=quick.examples[4]
            ),
            slow=Claim(accurate, slow, mistakes=[self.unfinished]),
        )
        keep_to(shape, self)

    def check(self, student: Student, claim: Claim) -> None:
        if self.course and is_recording():  # only a wrong answer needs this table
            agrees(student, self.callee, self.course, self.reference, accuracy=self.accuracy)
        try:
            super().check(student, claim)
        except Mismatch as mismatch:
            if self.course and mismatch.finding.code in ("exception", "wrong-shape"):
                student.once("course", partial(super().check, student, Claim("", self.course)))
                mismatch.as_hard_coded("with a table of another size")
            raise

    def check_model(self, student: Student, P: Any, gamma: float, model: Callee) -> None:
        """Judge `callee()`, which plans on the notebook's `model(s, a)`, whose table is `P`."""

        @cache
        def listed() -> Any:
            """What a wrong planner gives depends on how the student's model lists its outcomes."""
            try:
                rows = [
                    student.call_each(model, [(s, a) for a in range(len(P[0]))])
                    for s in range(len(P))
                ]
                return MDP.from_table(rows).outcomes
            except (Mismatch, TypeError, ValueError, OverflowError):
                return P

        def on_model(test: Callable[..., Any] | None) -> Callable[..., Any] | None:
            return test and (lambda *result: test(*result, listed(), gamma))

        mistakes = [
            replace(m, gives=on_model(m.gives), fits=on_model(m.fits)) for m in self.mistakes
        ]
        optimal = partial(self.reference, P, gamma)
        agrees(
            student, self.callee, Cases(examples=[()]), optimal, mistakes, accuracy=self.accuracy
        )

    def _shaped(self, Q: Floats, value: Callable[[Floats], Floats] = BEST) -> Floats:
        return Q if self.values == "Q" else value(Q)

    def _mistakes(self, course: float | None) -> list[Mistake]:
        def solve(P: Any, gamma: float, discount: Any = float, value: Any = BEST) -> Floats:
            mdp = MDP.from_table(P, checked=False)
            Q = np.zeros(mdp.rewards.shape)
            for _ in range(MAX_SWEEPS):
                Q, before = action_values(mdp, value(Q), discount(gamma)), Q
                if not 1e-9 < np.abs(Q - before).max() < 1e9:
                    break
            return self._shaped(Q, value)

        def slip(code: str, message: str, **changes: Any) -> Mistake:
            return Mistake(code, message, remembered(partial(solve, **changes)))

        # Where an action is named by the state that it leads to, the wrong axis gives rewards too.
        one_step = "It holds one step's reward only: one sweep, or a maximum along the wrong axis."
        mean, by_state = partial(np.mean, axis=1), lambda Q: np.resize(Q.max(axis=0), len(Q))
        return [
            *table_mistakes(solve),
            slip("mean-instead-of-max", "These are the values of acting at random.", value=mean),
            *(
                slip(code, message, discount=used)
                for code, message, used in wrong_discounts(course)
            ),
            Mistake(
                "wrong-discount",
                "The reward is discounted too.",
                lambda P, g: g * self.reference(P, g),
            ),
            slip(
                "wrong-value",
                "It never lets a state's value fall below 0, though values can be negative.",
                value=partial(BEST, initial=0),
            ),
            slip("stops-early", one_step, discount=lambda gamma: 0),
            slip("wrong-value", "The maximum is over states, not over actions.", value=by_state),
            self.unfinished,
        ]


def is_unfinished(actual: Any, P: Any, gamma: float, values: str = "V") -> bool:
    """Whether more sweeps would have brought these values to the optimal ones."""

    def shaped(Q: Floats) -> Floats:
        return Q if values == "Q" else BEST(Q)

    mdp, found = MDP.from_table(P), numeric(actual)
    if found is None or found.shape != shaped(mdp.rewards).shape:
        return False
    # The residual is worked out here, since a kit has no record of a student's own values.
    future = mdp.transitions @ BEST(found.reshape(len(P), -1))
    residual = shaped(mdp.rewards + gamma * future) - found
    if np.abs(residual).max() <= 1e-3 * np.abs(found).max() and not is_recording():
        return True
    return any(np.abs(found - shaped(Q)).max() < 1e-5 for Q in _early_tables(P, gamma))


@remembered
def _early_tables(P: Any, gamma: float) -> Floats:
    mdp, ways = MDP.from_table(P), (None, "by state", "by pair")
    early = [Q for way in ways for Q in islice(sweeps(mdp, gamma, way, 1e-5), EARLY_SWEEPS)]
    return np.array([*early, *(mdp.rewards + gamma * mdp.transitions @ BEST(Q) for Q in early)])

"""An optimal policy and its values, by turns of evaluation and improvement."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.functions import Claim, adapted
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, numeric
from rlgrade.checks.properties import Args, Cases, Mistake, remembered
from rlgrade.checks.settings import is_within, require
from rlgrade.checks.student import Callee, Student
from rlgrade.checks.tabular.outcomes import (
    Table,
    drawn_table,
    needing_no_mask,
    random_tables,
    table,
)
from rlgrade.checks.tabular.planner import GAINS, LOSES, Planner, following, misreadings, paying
from rlgrade.checks.tabular.planning import is_unfinished
from rlgrade.checks.tabular.policy_improvement import (
    A_POLICY,
    NO_DISTRIBUTION,
    OFFERS,
    TIED,
    is_among,
    is_distribution,
)
from rlgrade.checks.tabular.sizes import Shape
from rlgrade.checks.tabular.targets import QUARTERS
from rlreference.mdp import MDP
from rlreference.planning import action_values, evaluate_policy, improve_policy, policy_iteration
from rlreference.policies import uniform_policy

Plan = tuple[Floats, Floats]  # a policy and its values
MAX_ROUNDS, EARLY_ROUNDS = 40, 3
COMMON = (
    "missing-terminal-mask",
    "ignores-probabilities",
    "duplicate-successors",
    "final-update-lost",
)
TAKEN_FOR_STABLE = "Where action 0 is greedy everywhere, it takes the even first policy for stable."
ON_THE_WAY = "This is the policy of an early round, which could still be improved."
ENDLESS = "Tied actions can take turns for ever. What else shows that a round has gained nothing?"


def _has_no_near_tie(case: tuple[Table, float]) -> bool:
    """Rounding would decide one, and so whether the textbook's loop ends would be luck."""
    mdp = MDP.from_table(case[0])
    Q = action_values(mdp, policy_iteration(mdp, case[1])[1], case[1])
    return bool(((Q.max(axis=1, keepdims=True) - Q < 0.01).sum(axis=1) == 1).all())


def _corridor(length: int, unit: float, prize: float) -> Table:
    """Each round shows one more state that walking on pays better than giving up."""
    return table(*([*paying(unit), s + 1] for s in range(length)), paying(prize * unit, 0.0))


_ANY = Cases(
    st.tuples(random_tables(QUARTERS), st.sampled_from([0.5, 0.7, 0.1])).filter(_has_no_near_tie),
    examples=[
        (table(paying(1.0, 2.0)), 0.5),
        (table(paying(2.0, 1.0)), 0.5),  # the first action is best from the start
        (_corridor(3, 1.0, 2.0), 0.9),
        (table(paying(1.0, 0.0), *([*paying(offer), 0] for offer in OFFERS)), 0.5),
        (table([*paying(1.5), GAINS]), 0.5),
        (table([GAINS, *paying(2.5)]), 0.5),
        (table([*paying(-3.0), LOSES]), 0.5),
        (table([LOSES, *paying(-1.5, -4.0)]), 0.5),  # no value rises above a start at zero
        (table([[(0.5, 0, 1.0, False), (0.5, 0, 1.0, False)]]), 0.5),
        (table([[(1, 1, -1, False)]], [[(1, 1, -3, True)]]), 0.5),  # some worlds hold integers
        (drawn_table(7, 5, 3), 0.7),
        (drawn_table(8, 8, 5), 0.3),
    ],
    count=5,
)
_ENDINGS = Cases(
    examples=[
        (table(paying(1.0, 2.0)), 0.5),
        (table([*paying(1.5), GAINS]), 0.5),
        (table([[(0.25, 1, 1.0, True), (0.75, 1, -2.0, False)]], [GAINS]), 0.5),
        (table([*paying(0.0), LOSES], [*paying(2.0), 1]), 0.5),
        (drawn_table(9, 5, 2), 0.6),
    ]
)
_SLOW = Cases(
    examples=[
        (_corridor(24, 1.0, 2.0), 0.99),
        (table([*paying(99.0), GAINS], [[(1.0, 1, -0.5, False)], *paying(-51.0)]), 0.99),
    ]
)
# These ties are exact in any arithmetic. Random choices among the last table's never repeat.
_TIES = Cases(
    examples=[
        (table(paying(1.0, 1.0)), 0.5),
        (table([*paying(1.0), 1, *paying(0.0)], paying(0.0, 2.0, 2.0)), 0.5),
        (table(*[paying(1.0, 0.0, 1.0, 1.0, 1.0)] * 16), 0.5),
    ]
)


class PolicyIteration(Planner):
    """`callee(P, gamma)` returns `(policy, V)`. Any optimal policy is right.

    Settings are as in `PolicyEvaluation`. Criteria: `tables` 2, `endings` 1, `slow` 1, `ties` 1.

    Only results are judged, so value iteration with a greedy step passes, as does a cap of over
    about 20 rounds. Ties here are exact, so a loop that waits for `argmax` to repeat passes,
    although rounding can trap it elsewhere. One that waits on random tie-breaks times out.
    """

    result = f"the pair of a policy ({A_POLICY}) and its values"
    partly = False  # an early stop leaves some policy's values, as many a mistake does on one table

    def __init__(
        self,
        callee: Callee,
        *,
        terminal: str = "masked",
        accuracy: float = 1e-5,
        shape: Shape = None,
    ) -> None:
        require("accuracy", accuracy, is_within(accuracy, 1e-9), "a number, 1e-9 or more")
        fine = Cases(examples=[(_corridor(5, 100 * accuracy, 2.0), 0.9), *_SLOW.examples])
        tables, slow, ties = (adapted(cases, needing_no_mask) for cases in (_ANY, fine, _TIES))
        known, flagged = list(_mistakes()), _ENDINGS.examples[2]
        super().__init__(
            callee,
            _optimal,
            _symptoms(1.001 * accuracy),
            terminal=terminal,
            shape=shape,
            same=partial(_is_same, 1.001 * accuracy),
            tables=Claim("The policy and its values are optimal.", tables, 2, mistakes=known),
            endings=Claim("Nothing follows an ending.", _ENDINGS, mistakes=known, flagged=flagged),
            slow=Claim(f"It goes on until the values are accurate to {accuracy:g}.", slow),
            ties=Claim("It ends when actions tie.", ties),
        )

    def check(self, student: Student, claim: Claim) -> None:
        is_about_ties = claim is self.claims["ties"] and not student.attempt.timeouts
        try:
            super().check(student, claim)
        except Mismatch as mismatch:
            if is_about_ties and mismatch.finding.code == "timeout":
                mismatch.finding.hint = ENDLESS
            raise


class OptimalPolicy(Planner):
    """`callee(P, gamma)` returns any optimal policy, without its values.

    `terminal` and `shape` are as in `PolicyEvaluation`. Criteria: `tables` 2, `endings` 1.
    """

    result, partly = A_POLICY, False

    def __init__(self, callee: Callee, *, terminal: str = "masked", shape: Shape = None) -> None:
        # A policy says too little to tell in which half of the rounds a mistake lies.
        known = misreadings(lambda *case: _iterated(case, case)[0])
        known.append(Mistake("stops-early", ON_THE_WAY, fits=_is_on_the_way))
        far = Cases(_ANY.strategy, [*_ANY.examples, (_corridor(12, 1.0, 2.0), 0.95)], _ANY.count)
        super().__init__(
            callee,
            _optimal_policy,
            known,
            terminal=terminal,
            shape=shape,
            same=is_among,
            tables=Claim("The policy is optimal.", adapted(far, needing_no_mask), 2),
            endings=Claim("Nothing follows an ending.", _ENDINGS),
        )


@remembered
def _optimal(P: Any, gamma: float) -> Plan:
    mdp = MDP.from_table(P)
    V = policy_iteration(mdp, gamma)[1]
    return improve_policy(mdp, V, gamma, TIED), V


def _optimal_policy(P: Any, gamma: float) -> Any:
    return _optimal(P, gamma)[0]


def _is_on_the_way(actual: Any, P: Any, gamma: float) -> bool:
    """Whether it is not optimal, but is what some round gives from the usual first values."""
    if is_among(actual, _optimal_policy(P, gamma)):
        return False
    mdp = MDP.from_table(P)
    first_action = np.eye(mdp.num_actions)[[0] * len(P)]
    starts = (evaluate_policy(mdp, each, gamma) for each in (first_action, uniform_policy(mdp)))
    for V in [*starts, np.zeros(len(P))]:
        for _ in range(EARLY_ROUNDS):
            if is_among(actual, policy := improve_policy(mdp, V, gamma, TIED)):
                return True
            V = evaluate_policy(mdp, policy, gamma)
    return False


def _is_same(accuracy: float, actual: Any, expected: Plan) -> bool:
    policy, V = actual[0], numeric(actual[1])
    if len(actual) != 2 or V is None or V.shape != expected[1].shape:
        raise ValueError("it has another shape")
    return is_among(policy, expected[0]) and bool(np.abs(V - expected[1]).max() <= accuracy)


def _iterated(evaluated: Args, improved: Args) -> Plan:
    """Return where the rounds come to rest, when each half has its own table and discount."""
    first, second = (MDP.from_table(P, checked=False) for P, _ in (evaluated, improved))
    policy = np.full(first.rewards.shape, 1 / first.num_actions)
    for _ in range(MAX_ROUNDS):
        V = evaluate_policy(first, policy, evaluated[1])
        policy, before = improve_policy(second, V, improved[1], TIED), policy
        if (policy == before).all():
            break
    return policy, V


def _at_random(P: Any, gamma: float) -> Plan:
    mdp = MDP.from_table(P)
    V = evaluate_policy(mdp, uniform_policy(mdp), gamma)
    return improve_policy(mdp, V, gamma, TIED), V


def _stable_at_once(P: Any, gamma: float) -> Plan:
    policy, V = _at_random(P, gamma)
    return _optimal(P, gamma) if policy.argmax(axis=1).any() else (policy, V)


def _mistakes() -> Iterator[Mistake]:
    def in_half(half: str, misread: Callable[..., Any], *true: Any) -> Plan:
        wrong = misread(*true)
        return _iterated(wrong, true) if half == "evaluation" else _iterated(true, wrong)

    one_sweep = "The values hold one step's reward only: the evaluation stops after a sweep."
    yield Mistake("stops-early", one_sweep, lambda P, gamma: _iterated((P, 0.0), (P, gamma)))
    at_random = "`V` holds the values of acting at random, not those of the improved policy."
    yield Mistake("stops-early", at_random, _at_random)
    yield Mistake("stops-early", TAKEN_FOR_STABLE, _stable_at_once)
    yield from misreadings(lambda *case: _iterated(case, case))
    # Only the commonest misreadings: among them all, one would fit a mere early stop by chance.
    common = misreadings(lambda *case: case, *COMMON)
    for half, mistake in product(("improvement", "evaluation"), common):
        assert mistake.gives
        message = f"{mistake.message} This is so in the {half} only."
        yield Mistake(mistake.code, message, partial(in_half, half, mistake.gives))


class _Result(NamedTuple):
    """A wrong result, and the problem that it was meant to solve."""

    policy: Floats
    V: Floats
    P: Table
    gamma: float

    def look_ahead(self) -> Floats:
        mdp = MDP.from_table(self.P)
        return np.asarray(mdp.rewards + self.gamma * mdp.transitions @ self.V)

    def is_worst(self) -> bool:
        return np.allclose(self.V, self.look_ahead().min(axis=1), atol=1e-4)

    def is_early(self) -> bool:
        """Whether `V` belongs to a policy on the way, or is on its way to a policy's values."""
        Q = self.look_ahead()
        gaps = np.abs(np.column_stack([Q, Q.mean(axis=1)]) - self.V[:, None])
        tables = self.P, following(self.P, self.policy)
        return gaps.min(axis=1).max() < 1e-4 or any(
            is_unfinished(self.V, P, self.gamma) for P in tables
        )


def _symptoms(accuracy: float) -> list[Mistake]:
    """Return what a result shows by itself. None fits a right one, or it would be tried first."""

    def showing(code: str, message: str, test: Callable[[_Result, Plan], Any]) -> Mistake:
        def fits(actual: Any, P: Table, gamma: float) -> bool:
            if _is_same(accuracy, actual, best := _optimal(P, gamma)):
                return False
            policy, V = (np.asarray(numeric(part)) for part in actual)
            return bool(test(_Result(policy, V, P, gamma), best))

        return Mistake(code, message, fits=fits)

    return [
        showing("wrong-value", NO_DISTRIBUTION, lambda it, _: not is_distribution(it.policy)),
        showing(
            "not-greedy",
            "`V` is optimal, but the policy is not greedy for it.",
            lambda it, best: np.abs(it.V - best[1]).max() <= accuracy,
        ),
        showing(
            "stops-early",
            "The policy is optimal, but `V` is an earlier policy's, or its sweeps stop too soon.",
            lambda it, best: is_among(it.policy, best[0]) and it.is_early(),
        ),
        showing(
            "not-greedy", "This is the worst policy, not the best.", lambda it, _: it.is_worst()
        ),
        showing(
            "stops-early", "It stops before the policy is optimal.", lambda it, _: it.is_early()
        ),
    ]

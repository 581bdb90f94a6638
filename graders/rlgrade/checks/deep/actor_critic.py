"""The loss of an actor and its critic, with an entropy bonus. Each part is judged by itself."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rlgrade.checks.deep.entropy import OTHER_ENTROPY, entropy_mistakes
from rlgrade.checks.deep.observations import Gradients, Seen
from rlgrade.checks.deep.policy_loss import (
    Part,
    PolicyLoss,
    Random,
    drawn,
    single_step,
    spread,
    taking,
)
from rlgrade.checks.deep.reinforce import choices, policy_mistakes
from rlgrade.checks.deep.value_loss import HELD, OTHER_ERROR, critic_mistakes
from rlgrade.checks.functions import Claim
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Args, Mistake
from rlgrade.checks.settings import require, require_one_of
from rlgrade.checks.student import Callee, Student
from rlreference.policy_gradient import actor_critic_loss

WEIGHT = "wrong-weight"
SIZES = [3, 3, 2, 4, 6]
LEAK = (
    "The actor's part sends a gradient to `values`, through the advantage. They should learn from "
    "their squared error alone."
)


class Case(NamedTuple):
    logits: Floats
    values: Floats
    actions: Any
    targets: Floats
    value_coef: float
    entropy_coef: float


Weights = Callable[[Case], dict[str, float]]  # the parts whose weight is not the task's


def _typed(part: str, number: float, _: Case) -> dict[str, float]:
    return {part: number}


_ACTOR_WEIGHTS: list[tuple[str, str, Weights]] = [
    (WEIGHT, "The actor's part is a sum, and not a mean.", lambda c: {"actor": len(c.values)}),
    (
        WEIGHT,
        "The actor's part is divided by the number of steps twice.",
        lambda c: {"actor": 1 / len(c.values)},
    ),
    (
        WEIGHT,
        "The actor's part is divided by the number of actions.",
        lambda c: {"actor": 1 / c.logits.shape[1]},
    ),
    (WEIGHT, "The actor's part is halved.", lambda c: {"actor": 0.5}),
    (WEIGHT, "`value_coef` weighs the actor's part.", lambda c: {"actor": c.value_coef}),
    ("no-gradient", "The actor's part is left out, or has no gradient.", lambda c: {"actor": 0}),
]
_CRITIC_WEIGHTS: list[tuple[str, str, Weights]] = [
    (WEIGHT, "The critic's part has half its weight.", lambda c: {"critic": c.value_coef / 2}),
    (WEIGHT, "The critic's part has twice its weight.", lambda c: {"critic": c.value_coef * 2}),
    (
        WEIGHT,
        "The critic's part is a sum, and not a mean.",
        lambda c: {"critic": c.value_coef * len(c.values)},
    ),
    (
        WEIGHT,
        "The critic's part is divided by the number of steps twice.",
        lambda c: {"critic": c.value_coef / len(c.values)},
    ),
    (WEIGHT, "`value_coef` is not used.", lambda c: {"critic": 1}),
    (WEIGHT, "`value_coef` is applied twice.", lambda c: {"critic": c.value_coef**2}),
    (WEIGHT, "`entropy_coef` weighs the critic's part.", lambda c: {"critic": c.entropy_coef}),
    *(
        ("hard-coded", f"The critic's weight is always {n}.", partial(_typed, "critic", n))
        for n in (0.5, 0.25)
    ),
]
_ENTROPY_WEIGHTS: list[tuple[str, str, Weights]] = [
    (WEIGHT, "`entropy_coef` is not used.", lambda c: {"entropy": 1}),
    (WEIGHT, "`value_coef` weighs the entropy.", lambda c: {"entropy": c.value_coef}),
    (
        WEIGHT,
        "`value_coef` weighs the entropy too.",
        lambda c: {"entropy": c.value_coef * c.entropy_coef},
    ),
    (
        "wrong-sign",
        "The actor's part and the entropy both have the wrong sign, as if the loss were maximised.",
        lambda c: {"actor": -1, "entropy": -c.entropy_coef},
    ),
    (
        WEIGHT,
        "The actor's part and the entropy are sums, and not means.",
        lambda c: {"actor": len(c.values), "entropy": len(c.values) * c.entropy_coef},
    ),
    *(
        ("hard-coded", f"The entropy's weight is always {n}.", partial(_typed, "entropy", n))
        for n in (0.1, 0.05, 0.02, 0.01)
    ),
]


def _weighing(weights: Weights, half: bool, *args: Any) -> Gradients:
    case = Case(*args)
    used = {"actor": 1, "critic": case.value_coef, "entropy": case.entropy_coef} | weights(case)
    _, plain, values = actor_critic_loss(*case[:4], used["critic"] / (1 + half), 0.0)
    _, with_bonus, _ = actor_critic_loss(*case[:4], 0.0, used["entropy"])
    return {"logits": with_bonus + (used["actor"] - 1) * plain, "values": values}


def _times(weight: Callable[[Case], float], pick: Callable[[Case], Args], slip: Mistake) -> Mistake:
    """Return a mistake in one part, for cases in which no other part reaches its argument."""

    def gives(*args: Any) -> Gradients:
        assert slip.gives
        case = Case(*args)
        return {name: weight(case) * part for name, part in slip.gives(*pick(case)).items()}

    return replace(slip, gives=gives)


def _case(random: Random, steps: int, *, errors: bool = True, bonus: bool = True) -> Args:
    (logits, actions), values = choices(random, steps), spread(random, 3, steps)
    targets = (values + errors * spread(random, 30 if steps == 6 else 3, steps)).round(2)
    value_coef, entropy_coef = random.uniform(0.1, 0.9, 2).round(2).tolist()
    if steps == 4:  # weights beyond 1 are valid too
        value_coef, entropy_coef = value_coef + 1, entropy_coef + 1
    return logits, values, actions, targets, value_coef, bonus * entropy_coef


class ActorCritic(PolicyLoss):
    """`callee(logits, values, actions, targets, value_coef, entropy_coef)` gives A2C's loss.

    All three parts are means, with exact weights. With `half`, the critic's has a factor of a half.
    `targets` is "constant", or "live" if it carries a gradient that the loss must stop.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        half: bool = False,
        targets: str = "constant",
        maximised: bool = False,
    ) -> None:
        require("half", half, isinstance(half, bool), "True or False")
        require_one_of("targets", targets, "constant", "live")

        def weighed(slips: list[tuple[str, str, Weights]]) -> list[Mistake]:
            return [Mistake(code, text, partial(_weighing, w, half)) for code, text, w in slips]

        def reference(*case: Any) -> Gradients:
            return _weighing(lambda _: {}, half, *case)

        actor = [taking(lambda z, v, a, y, *_: (z, a, y, v), m) for m in policy_mistakes()]
        critic = [
            _times(lambda c: c.value_coef / (1 + half), lambda c: (c.values, c.targets), m)
            for m in critic_mistakes()
        ]
        entropy = [
            _times(lambda c: c.entropy_coef, lambda c: (c.logits, c.actions), m)
            for m in entropy_mistakes()
        ]
        no_critic = (*_case(Random(9), 3)[:4], 0, 0.3)
        small_bonus = (*_case(Random(9), 3, errors=False)[:5], 0.01)
        super().__init__(
            callee,
            reference,
            weighed(_ENTROPY_WEIGHTS),
            arguments=" ".join(Case._fields),
            carrying="logits values targets" if targets == "live" else "logits values",
            held={"targets": HELD},
            reduction="exact",
            maximised=maximised,
            actor=Part(
                "The actor's part is the mean of REINFORCE's term.",
                drawn(partial(_case, bonus=False), SIZES),
                2,
                "logits",
                mistakes=[*weighed(_ACTOR_WEIGHTS), *actor],
            ),
            critic=Part(
                "The values learn from their mean squared error alone.",
                drawn(_case, SIZES, no_critic),
                2,
                "values",
                mistakes=[*weighed(_CRITIC_WEIGHTS), *critic, OTHER_ERROR],
            ),
            entropy=Part(
                "The mean entropy is rewarded.",
                drawn(partial(_case, errors=False), SIZES, small_bonus),
                2,
                "logits",
                mistakes=[*entropy, OTHER_ENTROPY],
            ),
            together=Claim("The parts add up.", drawn(_case, [5, 12], no_critic), 0.5),
            single=single_step(_case),
        )

    def diagnosis(self, student: Student, claim: Claim, wrong: list[Seen]) -> Mismatch | None:
        named = super().diagnosis(student, claim, wrong)
        if not named or named.finding.message != OTHER_ERROR.message:
            return named
        # Values that are already on their targets have no error of their own to learn from.
        settled = [c for c in self._all_seen(student) if np.array_equal(c.args[1], c.args[3])]
        if any(case.is_finite and case.moves("values") for case in settled):
            return Mismatch("gradient-through-target", LEAK)
        return named

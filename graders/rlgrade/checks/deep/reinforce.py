"""REINFORCE with a baseline, and the slips of any loss that weighs log probabilities."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rlgrade.checks.deep.observations import Gradients
from rlgrade.checks.deep.policy_loss import (
    PolicyLoss,
    Random,
    anything,
    drawn,
    note_overflow,
    single_step,
    slopes,
    spread,
    taking,
)
from rlgrade.checks.functions import Claim, adapted
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Args, Cases, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee, Student
from rlreference.policy_gradient import log_softmax, reinforce_loss, standardised

ADVANTAGE, LOG_PROBABILITY = "wrong-advantage", "wrong-log-probability"
SIZES = [3, 3, 3, 2, 4, 5, 6, 12]
HELD = "It only says what was expected, and this loss must not train whatever made it."
# From the advantages, what is used in their place.
_HALF_NORMALISED: dict[str, Callable[[Floats], Any]] = {
    "The advantages are centred on their mean.": lambda a: a - a.mean(),
    "The advantages are divided by their deviation.": lambda a: a / a.std(ddof=1),
}
_REWEIGHTINGS: dict[str, Callable[[Floats], Any]] = {
    "The advantages are normalised.": lambda a: standardised(a),
    "The advantages are given mean 0 and deviation 1.": lambda a: standardised(a, 0),
    "The advantages lose their signs.": np.abs,
    "Only the advantages' signs are used.": np.sign,
    "The advantages are squared.": np.square,
    "Steps with a negative advantage are left out.": lambda a: a.clip(0),
    "The advantages are clipped.": lambda a: a.clip(-1, 1),
    "Later steps are discounted.": lambda a: a * 0.99 ** np.arange(len(a)),
    "The advantages are cut to whole numbers.": np.trunc,
    "The last step is left out.": lambda a: np.append(a[:-1], 0),
}
# From the returns and the baseline.
_BASELINES: dict[str, Callable[[Floats, Floats], Any]] = {
    "The baseline is left out.": lambda g, b: g,
    "The baseline is added to the return.": np.add,
    "The log probabilities are weighed by the baseline alone.": lambda g, b: -b,
    "Every step gets the mean of the baselines.": lambda g, b: g - b.mean(),
    "The mean return is used in place of the baseline.": lambda g, b: g - g.mean(),
    "The returns are normalised.": lambda g, b: standardised(g) - b,
}
# From the logits, the table from which each step's action is picked.
_TABLES: dict[str, Callable[[Floats], Any]] = {
    "It uses the probability, and not its logarithm.": lambda z: np.exp(log_softmax(z)),
    "It takes the logits for log probabilities.": lambda z: z,
    "The softmax runs over the steps, and not over the actions.": lambda z: log_softmax(z.T).T,
    "One softmax runs over all steps at once.": lambda z: log_softmax(z.ravel()).reshape(z.shape),
    "The softmax is applied twice.": lambda z: log_softmax(np.exp(log_softmax(z))),
    "It uses a sigmoid in place of the softmax.": lambda z: -np.logaddexp(0, -z),
    "It uses every action, and not only the one taken.": lambda z: (
        log_softmax(z).sum(axis=1, keepdims=True) + 0 * z
    ),
    "It uses the likeliest action, and not the one taken.": lambda z: (
        log_softmax(z).max(axis=1, keepdims=True) + 0 * z
    ),
    "Every step reads the first row of the logits.": lambda z: log_softmax(z[:1]) + 0 * z,
}


def policy_mistakes(normalise: bool = False) -> list[Mistake]:
    """Return mistakes that take `(logits, actions, returns, baseline)`."""
    pairs = "It multiplies means, so every advantage meets every step's log probability."
    weight = "Each step pushes the action taken, but not in proportion to its advantage."
    other = "The gradient is not that of the log probability of the action taken."
    return [
        Mistake(
            "wrong-sign",
            "It makes good actions less likely, and bad ones more likely.",
            partial(_weighing, np.subtract, np.negative, normalise),
            hint="An optimiser minimises. What should happen to an action that did well?",
        ),
        *(
            Mistake(ADVANTAGE, text, partial(_weighing, used, np.positive, normalise))
            for text, used in _BASELINES.items()
        ),
        *(
            Mistake(ADVANTAGE, text, partial(_weighing, np.subtract, used, False))
            for text, used in reweightings(normalise).items()
        ),
        *(
            Mistake(LOG_PROBABILITY, text, partial(_picking, table, normalise))
            for text, table in _TABLES.items()
        ),
        Mistake(
            "wrong-broadcast",
            pairs,
            partial(_weighing, np.subtract, lambda a: a.mean() + 0 * a, False),
        ),
        Mistake(ADVANTAGE, weight, fits=_pushes_the_action),
        Mistake(LOG_PROBABILITY, other, fits=anything),
    ]


def reweightings(normalise: bool) -> dict[str, Callable[[Floats], Any]]:
    skipped: dict[str, Any] = {"The advantages are not normalised.": np.positive}
    return (skipped if normalise else _REWEIGHTINGS) | _HALF_NORMALISED


def _weighing(
    combined: Callable[..., Floats],
    changed: Callable[..., Floats],
    normalise: bool,
    *case: Any,
) -> Gradients:
    logits, actions, returns, baseline = case
    advantages = changed(combined(returns, baseline))
    weights = standardised(advantages) if normalise else advantages
    return {"logits": reinforce_loss(logits, actions, weights)[1]}


def _picking(table: Callable[[Floats], Floats], normalise: bool, *case: Any) -> Gradients:
    logits, actions, returns, baseline = case
    weights = standardised(returns - baseline) if normalise else returns - baseline
    return {"logits": slopes(lambda z: -weights * table(z)[np.arange(len(z)), actions], logits)}


def _pushes_the_action(gradients: Gradients, logits: Floats, actions: Any, *_: Any) -> bool:
    unit = reinforce_loss(logits, actions, np.ones(len(actions)))[1]
    actual = gradients.get("logits", 0 * unit)
    weights = (actual * unit).sum(axis=1) / (unit**2).sum(axis=1)
    return np.allclose(actual, weights[:, None] * unit, atol=1e-3 * np.abs(actual).max())


def choices(random: Random, steps: int) -> tuple[Floats, Any]:
    """Return logits and actions. Some tables are square, which hides a swapped axis's error."""
    count = {1: 3, 2: 2, 3: 4, 4: 4, 5: 2}.get(steps, 3)
    return spread(random, 1.5, steps, count), random.randint(count, size=steps)


def _case(random: Random, steps: int) -> Args:
    baseline, advantages = spread(random, 3, steps), spread(random, 40 if steps == 6 else 3, steps)
    advantages[1:2] = -np.sign(advantages[0]) * np.abs(advantages[1:2])
    return *choices(random, steps), (baseline + advantages).round(2), baseline


class Reinforce(PolicyLoss):
    """`callee(logits, actions, returns, baseline)` gives the policy-gradient loss.

    `baseline` is "live" if it carries a gradient that the loss must stop, "constant", or "none"
    for a call without it. With `normalise`, the advantages are standardised over the steps.
    See `PolicyLoss` for `reduction`, and `Loss` for `maximised` and `steps="logits"`.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        baseline: str = "live",
        normalise: bool = False,
        reduction: str = "either",
        maximised: bool = False,
        steps: str = "",
    ) -> None:
        require_one_of("baseline", baseline, "live", "constant", "none")
        count = 3 if baseline == "none" else 4

        def draw(random: Random, size: int) -> Args:
            return _case(random, size)[:count]

        def whole(*case: Any) -> Args:
            return case if count == 4 else (*case, 0 * case[2])

        def reference(*case: Any) -> Gradients:
            return _weighing(np.subtract, np.positive, normalise, *whole(*case))

        title = "Each action becomes more or less likely, in proportion to its advantage."
        claims = {"terms": Claim(title, drawn(draw, SIZES), 3)}
        claims |= {} if normalise else {"single": single_step(draw)}
        super().__init__(
            callee,
            reference,
            [taking(whole, mistake) for mistake in policy_mistakes(normalise)],
            arguments=" ".join(["logits", "actions", "returns", "baseline"][:count]),
            carrying="logits baseline" if baseline == "live" else "logits",
            held={"baseline": HELD} if baseline == "live" else {},
            reduction=reduction,
            standardised=normalise,
            maximised=maximised,
            steps=steps,
            **claims,
        )
        usual = Cases(examples=[draw(Random(0), 3)])
        self.extreme = adapted(usual, lambda logits, *rest: ((200 * logits).round(), *rest))

    def check_flow(self, student: Student) -> None:
        super().check_flow(student)
        note_overflow(self, student, self.extreme)

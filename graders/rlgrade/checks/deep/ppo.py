"""PPO's clipped objective, which GRPO applies to tokens."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from rlgrade.checks.deep.observations import Gradients
from rlgrade.checks.deep.policy_loss import (
    PolicyLoss,
    Random,
    anything,
    drawn,
    single_step,
    slopes,
    spread,
)
from rlgrade.checks.deep.reinforce import ADVANTAGE, reweightings
from rlgrade.checks.functions import Claim
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Args, Mistake
from rlgrade.checks.student import Callee
from rlreference.policy_gradient import (
    clipped_surrogate,
    ppo_loss,
    probability_ratios,
    standardised,
)

RATIO, CLIP = "wrong-ratio", "wrong-clip"
Ratio = Callable[[Floats, Floats], Any]  # from the new and the old log probabilities
Objective = Callable[[Floats, Floats, float], Any]  # from the ratios, the advantages and the clip

_RATIOS: dict[str, Ratio] = {
    "The ratio divides the log probabilities, and not the probabilities.": np.divide,
    "The ratio is left as a difference of logarithms.": np.subtract,
    "The ratio is the old probability over the new one.": lambda n, o: np.exp(o - n),
    "The ratio is the exponential of one logarithm over the other.": lambda n, o: np.exp(n / o),
    "The ratio leaves out the old probability.": lambda n, o: np.exp(n),
    "The ratio is one plus a difference of logarithms.": lambda n, o: 1 + n - o,
    "The ratio multiplies the two probabilities.": lambda n, o: np.exp(n + o),
    "The ratio subtracts the probabilities.": lambda n, o: np.exp(n) - np.exp(o),
    "The ratio is the exponential of the probabilities' difference.": lambda n, o: np.exp(
        np.exp(n) - np.exp(o)
    ),
    "Only the new log probability is exponentiated.": lambda n, o: np.exp(n) - o,
    "The ratio is a power of 2, but the logarithms are natural.": lambda n, o: 2 ** (n - o),
    "All steps share one ratio.": lambda n, o: np.exp(np.mean(n - o)),
}
_BOUNDS: dict[str, Callable[[float], Any]] = {
    "The ratio has an upper bound, but no lower one.": lambda c: (0, 1 + c),
    "The ratio has a lower bound, but no upper one.": lambda c: (1 - c, np.inf),
    "The bounds lie around 0, and not around 1.": lambda c: (-c, c),
    "The bounds are swapped.": lambda c: (1 + c, 1 - c),
    "The bounds are `clip` and `1 + clip`.": lambda c: (c, 1 + c),
    "It clips the logarithm of the ratio, which moves both bounds.": lambda c: np.exp([-c, c]),
    "The lower bound is the upper one's reciprocal.": lambda c: (1 / (1 + c), 1 + c),
    "The bounds are half as far from 1 as they should be.": lambda c: (1 - c / 2, 1 + c / 2),
}
_OBJECTIVES: dict[str, Objective] = {
    "It clips without taking the minimum, so a move in the wrong direction is never undone.": (
        lambda r, a, c: r.clip(1 - c, 1 + c) * a
    ),
    "It takes the larger of the two objectives, as a minimum taken after negating does.": (
        lambda r, a, c: -clipped_surrogate(r, -a, 1 - c, 1 + c)
    ),
    "It takes the minimum before multiplying by the advantage, which may be negative.": (
        lambda r, a, c: np.minimum(r, 1 + c) * a
    ),
    "It takes the minimum of two means, and not one for each step.": lambda r, a, c: min(
        np.mean(r * a), np.mean(r.clip(1 - c, 1 + c) * a)
    ),
    "It clips the product, and not the ratio.": lambda r, a, c: np.minimum(
        r * a, (r * a).clip(1 - c, 1 + c)
    ),
    "It clips the product, and takes no minimum.": lambda r, a, c: (r * a).clip(1 - c, 1 + c),
    "It clips the advantage, and not the ratio.": lambda r, a, c: np.minimum(
        r * a, r * a.clip(1 - c, 1 + c)
    ),
    "The clipped ratio is not multiplied by the advantage.": lambda r, a, c: np.minimum(
        r * a, r.clip(1 - c, 1 + c)
    ),
    "It averages the two objectives.": lambda r, a, c: (r + r.clip(1 - c, 1 + c)) * a,
}
_COMMON_RATIOS, _COMMON_OBJECTIVES = [*_RATIOS.items()][:3], [*_OBJECTIVES.items()][:2]


def _gradient(weigh: Callable[[Floats], Floats], *case: Any) -> Gradients:
    log_probs, old_log_probs, advantages, clip = case
    return {"log_probs": ppo_loss(log_probs, old_log_probs, weigh(advantages), clip)[1]}


def _slipped(
    normalise: bool, *case: Any, ratio: Ratio | None = None, objective: Objective | None = None
) -> Gradients:
    log_probs, old_log_probs, advantages, clip = case
    weights = standardised(advantages) if normalise else advantages

    def terms(new: Floats) -> Any:
        ratios = (ratio or probability_ratios)(new, old_log_probs)
        if objective:
            return objective(ratios, weights, clip)
        return clipped_surrogate(ratios, weights, 1 - clip, 1 + clip)

    return {"log_probs": -slopes(terms, log_probs)}


def _between(bounds: Callable[[float], Any], ratios: Floats, weights: Floats, clip: float) -> Any:
    return clipped_surrogate(ratios, weights, *bounds(clip))


def _mistakes(normalise: bool) -> list[Mistake]:
    return [
        Mistake(
            "wrong-sign",
            "It has the wrong sign, so training makes good actions less likely.",
            lambda *case: {"log_probs": -_slipped(normalise, *case)["log_probs"]},
            hint="Is your result minimised or maximised? Which of the two is the objective?",
        ),
        Mistake(
            CLIP,
            "The clip never takes effect.",
            partial(_slipped, normalise, objective=lambda r, a, c: r * a),
            other_algorithm=True,
        ),
        Mistake(
            RATIO,
            "It weighs log probabilities, as REINFORCE does, and not ratios.",
            partial(_slipped, normalise, objective=lambda r, a, c: np.log(r) * a),
            other_algorithm=True,
        ),
        *(Mistake(RATIO, t, partial(_slipped, normalise, ratio=r)) for t, r in _RATIOS.items()),
        *(
            Mistake(CLIP, text, partial(_slipped, normalise, objective=used))
            for text, used in _OBJECTIVES.items()
        ),
        *(
            Mistake(CLIP, text, partial(_slipped, normalise, objective=partial(_between, bounds)))
            for text, bounds in _BOUNDS.items()
        ),
        *(
            Mistake(
                "hard-coded",
                f"The clip is always {typed}.",
                lambda *case, clip=typed: _slipped(normalise, *case[:3], clip),
            )
            for typed in (0.2, 0.1, 0.25, 0.3)
        ),
        *(
            Mistake(RATIO, f"{text} {more}", partial(_slipped, normalise, ratio=r, objective=used))
            for (text, r), (more, used) in product(_COMMON_RATIOS, _COMMON_OBJECTIVES)
        ),
        *(
            Mistake(ADVANTAGE, text, partial(_gradient, used))
            for text, used in reweightings(normalise).items()
        ),
    ]


def _is_cut_off(gradients: Gradients, *case: Any) -> bool:
    return not np.all(gradients.get("log_probs", 0))


def _case(ratios: Floats, advantages: Floats, clip: float, random: Random) -> Args:
    larger = -random.uniform(0.1, 1.5, len(ratios)).round(2)  # so that both are probabilities
    moves = np.log(ratios).round(3)
    old = (larger - moves.clip(0)).round(3)
    return (old + moves).round(3), old, advantages, clip


def _clip(random: Random) -> float:
    return int(random.randint(5, 60)) / 100 + 0.005


def _within(reach: float, random: Random, steps: int) -> Args:
    """The ratios go up to this share of the way to a bound."""
    clip, advantages = _clip(random), spread(random, 40 if steps == 6 else 3, steps)
    advantages[1:2] = -np.sign(advantages[0]) * np.abs(advantages[1:2])
    return _case(1 + reach * clip * spread(random, 1, steps), advantages, clip, random)


def _beyond(random: Random, steps: int, clip: float | None = None) -> Args:
    """Each ratio meets an advantage of each sign. None is on a bound, where gradients differ."""
    clip = clip or _clip(random)
    low, high = 1 - clip, 1 + clip
    ratios = [1.3 * high, 0.7 * low, 1.01 * high, 0.99 * low, 0.99 * high, 1.01 * low, 12, low / 5]
    advantages = np.abs(spread(random, 3, steps)) * np.resize([1, -1], steps)
    return _case(np.repeat(ratios, 2)[:steps], advantages, clip, random)


class PPO(PolicyLoss):
    """`callee(log_probs, old_log_probs, advantages, clip)` gives the clipped surrogate, negated.

    With `normalise`, it standardises the advantages over the steps. The arguments named in `live`
    carry a gradient that the loss must stop. See `PolicyLoss` for `reduction`, and `Loss` for
    `maximised` and `steps="log_probs"`.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        normalise: bool = False,
        live: str = "",
        reduction: str = "either",
        maximised: bool = False,
        steps: str = "",
    ) -> None:
        def reference(*case: Any) -> Gradients:
            return _gradient(standardised if normalise else np.positive, *case)

        weight = "Even where the policy has not moved, a step's gradient is not its advantage."
        ratio = "It is right where the policy has not moved, but not where it has moved a little."
        clip = "It is right while every ratio is near 1, but not where the bounds matter."
        early = "Some steps get no gradient, although their ratios lie between the bounds."
        cut_off = Mistake(CLIP, early, fits=_is_cut_off)
        extremes = _beyond(Random(0), 12, 0.9), _beyond(Random(1), 12, 0.02)
        claims = {
            "unmoved": Claim(
                "At first, it pushes each action in proportion to its advantage.",
                drawn(partial(_within, 0), [3, 3, 2, 6]),
                mistakes=[cut_off, Mistake("wrong-value", weight, fits=anything)],
            ),
            "ratio": Claim(
                "Each step is weighed by the ratio of its probabilities.",
                drawn(partial(_within, 0.6), [3, 3, 5, 9]),
                mistakes=[cut_off, Mistake(RATIO, ratio, fits=anything)],
            ),
            "clipping": Claim(
                "A step stops pushing once its ratio has moved far enough in its own direction.",
                drawn(_beyond, [4, 4, 12, 12, 16], *extremes, _far_enough()),
                4,
                mistakes=[Mistake(CLIP, clip, fits=anything)],
            ),
        }
        claims |= {} if normalise else {"single": single_step(partial(_within, 0.6))}
        super().__init__(
            callee,
            reference,
            _mistakes(normalise),
            arguments="log_probs old_log_probs advantages clip",
            carrying=f"log_probs {live}",
            reduction=reduction,
            standardised=normalise,
            maximised=maximised,
            steps=steps,
            **claims,
        )


def _far_enough() -> Args:
    """Every step is clipped or has no advantage, and the loss must still have a gradient of 0."""
    return _case(np.array([1.5, 0.5, 1.1, 0.5]), np.array([2.0, -1, 0, -1]), 0.2, Random(0))

"""The entropy bonus of a policy over discrete actions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rlgrade.checks.deep.observations import Gradients
from rlgrade.checks.deep.policy_loss import PolicyLoss, anything, drawn, slopes, taking
from rlgrade.checks.deep.reinforce import choices
from rlgrade.checks.functions import Claim
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Mistake
from rlgrade.checks.student import Callee
from rlreference.policy_gradient import log_softmax, mean_entropy

CODE = "wrong-entropy"
OTHER_ENTROPY = Mistake(CODE, "The entropy's gradient is not the task's.", fits=anything)
# From the logits' shape, the factor by which the mean entropy is too large.
_FACTORS: dict[str, Callable[[int, int], float]] = {
    "The entropy has the wrong sign, so it makes the policy more certain.": lambda t, n: -1,
    "The entropy has no gradient: it is left out, or a part of it is detached.": lambda t, n: 0,
    "The entropy is summed over the steps, and not averaged.": lambda t, n: t,
    "The entropy is averaged over the actions, and not summed.": lambda t, n: 1 / n,
    "The entropy is summed over the steps and averaged over the actions.": lambda t, n: t / n,
    "The entropy is divided by the number of steps twice.": lambda t, n: 1 / t,
    "The entropy is in bits, and not in natural logarithms.": lambda t, n: 1 / np.log(2),
    "The entropy is divided by its largest possible value.": lambda t, n: 1 / np.log(n),
}
# From the logits and the log probabilities of the actions taken, what stands for the entropy.
_FORMULAS: dict[str, Callable[[Floats, Floats], Any]] = {
    "The entropy comes from the action taken alone, and not from all.": lambda z, taken: -taken,
    "The entropy has only the term of the action taken.": lambda z, taken: -np.exp(taken) * taken,
    "The entropy's softmax runs over the steps.": lambda z, _: (
        mean_entropy(z.T)[0] * z.shape[1] / len(z)
    ),
    "It is the entropy of the steps' average policy, and not the average of their entropies.": (
        lambda z, _: mean_entropy(np.log(np.exp(log_softmax(z)).mean(axis=0, keepdims=True)))[0]
    ),
    "The entropy takes the logits for log probabilities.": lambda z, _: (
        -(np.exp(log_softmax(z)) * z).sum(axis=1)
    ),
    "The entropy does not weigh the log probabilities by the probabilities.": lambda z, _: (
        -log_softmax(z).sum(axis=1)
    ),
}


def entropy_mistakes() -> list[Mistake]:
    """Return mistakes that take `(logits, actions)`, and give the gradient of minus the entropy."""
    return [
        *(Mistake(CODE, text, partial(_scaled, factor)) for text, factor in _FACTORS.items()),
        *(Mistake(CODE, text, partial(_replaced, used)) for text, used in _FORMULAS.items()),
    ]


def _scaled(factor: Callable[[int, int], float], logits: Floats, *_: Any) -> Gradients:
    return {"logits": -factor(*logits.shape) * mean_entropy(logits)[1]}


def _replaced(used: Callable[..., Any], logits: Floats, actions: Any) -> Gradients:
    rows = np.arange(len(logits))
    return {"logits": -slopes(lambda z: used(z, log_softmax(z)[rows, actions]), logits)}


class Entropy(PolicyLoss):
    """`callee(logits)` gives the policy's entropy, or unless `maximised` its negative."""

    def __init__(self, callee: Callee, *, reduction: str = "mean", maximised: bool = True) -> None:
        cases = drawn(lambda random, steps: choices(random, steps)[:1], [3, 3, 2, 4, 6, 1])
        known = [taking(lambda z: (z, np.zeros(len(z), int)), m) for m in entropy_mistakes()]
        super().__init__(
            callee,
            lambda logits: {"logits": -mean_entropy(logits)[1]},
            [*known, OTHER_ENTROPY],
            arguments="logits",
            carrying="logits",
            reduction=reduction,
            maximised=maximised,
            entropy=Claim("It is the entropy of each step's whole policy.", cases, 3),
        )

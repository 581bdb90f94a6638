"""The log probability of an answer under a language model, which DPO and GRPO start from."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rlgrade.checks.deep.policy_loss import Random, drawn, spread
from rlgrade.checks.functions import Claim, Function, adapted
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Args, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee
from rlgrade.runtime.inside.tensors import Tensor
from rlreference.preferences import sequence_log_probs

CODE = "wrong-log-probability"
# From the logits, the tokens and the mask, what is used in their place.
_SLIPS: dict[str, Callable[[Floats, Any, Any], Args]] = {
    "It counts the prompt and the padding too.": lambda z, x, m: (z, x, m | True),
    "It counts the padding too.": lambda z, x, m: (z, x, m.cumsum(axis=1) > 0),
    "It counts the prompt too.": lambda z, x, m: (z, x, m[:, ::-1].cumsum(axis=1)[:, ::-1] > 0),
    "It counts the tokens that the mask leaves out.": lambda z, x, m: (z, x, ~m),
    "The mask is not shifted along with the tokens.": lambda z, x, m: (z, x, np.roll(m, 1, axis=1)),
    "Each token is scored by the logits at its own place, which predict the next one.": (
        lambda z, x, m: (np.roll(z, -1, axis=1), x, m)
    ),
}


def _total(is_mean: bool, logits: Floats, tokens: Any, mask: Any) -> Floats:
    counts = mask[:, 1:].sum(axis=1).clip(1) if is_mean else 1
    return np.asarray(sequence_log_probs(logits, tokens, mask) / counts)


def _unnormalised(is_mean: bool, logits: Floats, tokens: Any, mask: Any) -> Floats:
    picked = np.take_along_axis(logits[:, :-1], tokens[:, 1:, None], axis=-1)[..., 0] * mask[:, 1:]
    return np.asarray(picked.sum(axis=1) / (mask.sum(axis=1) if is_mean else 1))


def _case(random: Random, length: int) -> Args:
    """Each row is a prompt, an answer and then padding, which the last row lacks."""
    places = np.arange(length)
    mask = (places >= np.array([[1], [2]])) & (places < np.array([[length - 2], [length]]))
    return spread(random, 2, 2, length, 3), random.randint(3, size=(2, length)), mask


class SequenceLogProb(Function):
    """`callee(logits, tokens, mask)` gives the log probability of each row's marked tokens.

    `logits` is (rows, length, vocabulary), and those at one place predict the next token. `mask`
    is true on the answer's tokens. The `reduction` over them is "sum" or "mean".
    """

    def __init__(self, callee: Callee, *, reduction: str = "sum") -> None:
        require_one_of("reduction", reduction, "sum", "mean")
        is_mean = reduction == "mean"

        def reference(*case: Any) -> Floats:
            return _total(is_mean, *case)

        def slipped(slip: Callable[..., Args], *case: Any) -> Floats:
            return reference(*slip(*case))

        other = f"It takes the {'sum' if is_mean else 'mean'} over the answer's tokens."
        cases = adapted(drawn(_case, [4, 5, 7]), lambda *case: tuple(map(Tensor, case)))
        super().__init__(
            callee,
            reference,
            [
                *(Mistake(CODE, text, partial(slipped, slip)) for text, slip in _SLIPS.items()),
                Mistake(CODE, "It adds up logits.", partial(_unnormalised, is_mean)),
                Mistake("wrong-weight", other, partial(_total, not is_mean)),
                Mistake("wrong-sign", "It has the wrong sign.", lambda *case: -reference(*case)),
            ],
            tokens=Claim("Each marked token is scored by the logits before it.", cases),
        )

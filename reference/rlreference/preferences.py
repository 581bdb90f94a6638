"""Tuning a language model: GRPO's advantages, an answer's log probability, and DPO's loss."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlreference.mdp import Floats
from rlreference.policy_gradient import log_softmax, standardised


def group_advantages(
    rewards: Floats, *, divided: bool = True, ddof: int = 1, epsilon: float = 1e-6
) -> Floats:
    """Compare each reward with the rest of its row, its group (Shao et al. 2024, section 4.1.2).

    Dr. GRPO (Liu et al. 2025) leaves them not `divided` by the group's deviation.
    """
    if divided:
        return standardised(rewards, ddof, epsilon)
    return np.asarray(rewards - rewards.mean(axis=1, keepdims=True))


def token_log_probs(logits: Floats, tokens: NDArray[Any]) -> Floats:
    """Return the log probability of each token under the logits at the same place."""
    return np.take_along_axis(log_softmax(logits), tokens[..., None], axis=-1)[..., 0]


def sequence_log_probs(logits: Floats, tokens: NDArray[Any], mask: NDArray[Any]) -> Floats:
    """Add up the tokens that `mask` marks. The logits at one place predict the next token."""
    return np.asarray((token_log_probs(logits[:, :-1], tokens[:, 1:]) * mask[:, 1:]).sum(axis=1))


def dpo_loss(
    chosen: Floats, rejected: Floats, ref_chosen: Floats, ref_rejected: Floats, beta: float
) -> tuple[float, Floats, Floats]:
    """Return the mean loss (Rafailov et al. 2023, eq. 7), and the first two arguments' gradients.

    Each array holds the log probabilities of whole answers, under the policy or the reference.
    """
    margins = beta * ((chosen - ref_chosen) - (rejected - ref_rejected))
    slopes = beta * np.exp(-np.logaddexp(0, margins)) / len(margins)
    return float(np.logaddexp(0, -margins).mean()), -slopes, slopes

"""Policy-gradient losses with their gradients written out, and advantage estimates.

`logits` has shape (steps, actions), and every other array (steps,). A loss is a mean over the
steps, and comes with its gradient. Advantages, targets and old values count as constants.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlreference.mdp import Floats

Indices = NDArray[Any]
Flags = NDArray[Any]


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def reinforce_loss(logits: Floats, actions: Indices, advantages: Floats) -> tuple[float, Floats]:
    """Return the loss whose descent is REINFORCE (Sutton & Barto, 2nd ed., eq. 13.11).

    An advantage is a return less its baseline. As is usual, step t is not discounted by gamma**t.
    """
    log_probs, taken = log_softmax(logits), np.eye(logits.shape[1])[actions]
    terms = -advantages * (taken * log_probs).sum(axis=1)
    gradient = -advantages[:, None] * (taken - np.exp(log_probs))
    return float(terms.mean()), gradient / len(terms)


def mean_entropy(logits: Floats) -> tuple[float, Floats]:
    """Return the policy's entropy in nats, which A3C rewards (Mnih et al. 2016, section 4)."""
    log_probs = log_softmax(logits)
    entropies = -(np.exp(log_probs) * log_probs).sum(axis=1)
    gradient = -np.exp(log_probs) * (log_probs + entropies[:, None])
    return float(entropies.mean()), gradient / len(entropies)


def value_loss(values: Floats, targets: Floats) -> tuple[float, Floats]:
    errors = values - targets
    return float(np.mean(errors**2)), 2 * errors / len(errors)


def clipped_value_loss(
    values: Floats, old_values: Floats, targets: Floats, clip: float
) -> tuple[float, Floats]:
    """Return the larger of the plain and the clipped squared error (Engstrom et al. 2020, s. 3)."""
    near = np.clip(values, old_values - clip, old_values + clip)
    errors, near_errors = values - targets, near - targets
    terms = np.maximum(errors**2, near_errors**2)
    return float(terms.mean()), 2 * errors * (errors**2 >= near_errors**2) / len(terms)


def actor_critic_loss(
    logits: Floats,
    values: Floats,
    actions: Indices,
    targets: Floats,
    value_coef: float,
    entropy_coef: float,
) -> tuple[float, Floats, Floats]:
    """Return A2C's loss (Mnih et al. 2016, section 4), and the gradients of logits and values."""
    actor, actor_gradient = reinforce_loss(logits, actions, targets - values)
    critic, critic_gradient = value_loss(values, targets)
    entropy, entropy_gradient = mean_entropy(logits)
    loss = actor + value_coef * critic - entropy_coef * entropy
    return loss, actor_gradient - entropy_coef * entropy_gradient, value_coef * critic_gradient


def probability_ratios(log_probs: Floats, old_log_probs: Floats) -> Floats:
    return np.exp(log_probs - old_log_probs)


def clipped_surrogate(ratios: Floats, advantages: Floats, low: float, high: float) -> Floats:
    """Return each step's objective (Schulman et al. 2017, eq. 7)."""
    return np.minimum(ratios * advantages, np.clip(ratios, low, high) * advantages)


def ppo_loss(
    log_probs: Floats, old_log_probs: Floats, advantages: Floats, clip: float
) -> tuple[float, Floats]:
    ratios = probability_ratios(log_probs, old_log_probs)
    objectives = clipped_surrogate(ratios, advantages, 1 - clip, 1 + clip)
    is_far_enough = np.where(advantages > 0, ratios > 1 + clip, ratios < 1 - clip)
    return float(-objectives.mean()), -ratios * advantages * ~is_far_enough / len(ratios)


def standardised(values: Floats, ddof: int = 1, epsilon: float = 1e-8) -> Floats:
    """Give the last axis mean 0 and deviation 1. PyTorch's `ddof` is 1, and NumPy's is 0."""
    centred = values - values.mean(axis=-1, keepdims=True)
    return np.asarray(centred / (values.std(axis=-1, ddof=ddof, keepdims=True) + epsilon))


def td_errors(
    rewards: Floats, values: Floats, next_values: Floats, terminated: Flags, gamma: float
) -> Floats:
    return np.asarray(rewards + gamma * np.where(terminated, 0.0, next_values) - values)


def decayed_sums(errors: Floats, is_last: Flags, decay: float) -> Floats:
    """Add to each step's error the later ones of its episode, each `decay` times the one before."""
    sums = np.array(errors, dtype=float)
    for t in reversed(range(len(sums) - 1)):
        if not is_last[t]:
            sums[t] += decay * sums[t + 1]
    return sums


def gae(
    rewards: Floats,
    values: Floats,
    next_values: Floats,
    terminated: Flags,
    truncated: Flags,
    gamma: float,
    lam: float,
) -> Floats:
    """Return generalised advantage estimates (Schulman et al. 2016, eq. 16).

    A time limit ends the sum, but its step still bootstraps (Pardo et al. 2018, section 3).
    """
    errors = td_errors(rewards, values, next_values, terminated, gamma)
    return decayed_sums(errors, terminated | truncated, gamma * lam)

"""The targets and policies of TD3 and SAC. Actions have shape (batch, dimensions)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlreference.mdp import Floats


def td3_target(
    rewards: Floats, next_q1: Floats, next_q2: Floats, terminated: NDArray[Any], gamma: float
) -> Floats:
    """Bootstrap on the smaller of two critics (Fujimoto et al. 2018, eq. 10)."""
    return np.asarray(rewards + gamma * np.where(terminated, 0.0, np.minimum(next_q1, next_q2)))


def smoothed_actions(actions: Floats, noise: Floats, noise_clip: float, limit: float) -> Floats:
    """Add clipped noise (Fujimoto et al. 2018, eq. 14), and stay within the valid actions."""
    return np.clip(actions + np.clip(noise, -noise_clip, noise_clip), -limit, limit)


def sac_target(
    rewards: Floats,
    next_q1: Floats,
    next_q2: Floats,
    next_log_probs: Floats,
    terminated: NDArray[Any],
    gamma: float,
    alpha: float,
) -> Floats:
    """Bootstrap on the soft value (Haarnoja et al. 2018, "... and Applications", eq. 3 and 5)."""
    bonus = -alpha * next_log_probs
    return td3_target(rewards, next_q1 + bonus, next_q2 + bonus, terminated, gamma)


def normal_log_densities(mean: Floats, log_std: Floats, raw: Floats) -> Floats:
    return np.asarray(
        -0.5 * ((raw - mean) / np.exp(log_std)) ** 2 - log_std - np.log(2 * np.pi) / 2
    )


def log_tanh_slopes(raw: Floats) -> Floats:
    """Return log(1 - tanh(raw)**2), in a form that stays finite."""
    return np.asarray(2 * (np.log(2) - raw - np.logaddexp(0, -2 * raw)))


def squashed_log_prob(mean: Floats, log_std: Floats, raw: Floats, scale: float = 1.0) -> Floats:
    """Return each row's log density of `scale * tanh(raw)` (Haarnoja et al. 2018, appendix C)."""
    parts = normal_log_densities(mean, log_std, raw) - log_tanh_slopes(raw) - np.log(scale)
    return np.asarray(parts.sum(axis=-1))

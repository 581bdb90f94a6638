"""The updates of deep Q-networks, with the loss's gradient written out.

`q` and `next_q` are a network's outputs for a batch, with shape (rows, actions).
"""

import numpy as np
from numpy.typing import ArrayLike

from rlreference.mdp import Floats


def next_values(next_q: Floats, picking_q: Floats | None = None) -> Floats:
    """Return each row's largest value (Mnih et al., 2015, algorithm 1).

    For double DQN, `picking_q` picks the action instead (van Hasselt et al., 2016, section 4).
    """
    best = np.argmax(next_q if picking_q is None else picking_q, axis=1)
    return np.asarray(next_q[np.arange(len(next_q)), best])


def td_gradient(
    q: Floats,
    actions: ArrayLike,
    rewards: Floats,
    future: Floats,
    terminated: ArrayLike,
    gamma: float,
) -> Floats:
    """Return the gradient, with respect to `q`, of half the sum of the squared TD errors.

    `future` holds the next states' values, which count as fixed. A Huber loss clips the result.
    """
    taken = np.arange(len(q)), np.asarray(actions)
    gradient = np.zeros(q.shape)
    gradient[taken] = q[taken] - rewards - gamma * np.where(terminated, 0.0, future)
    return gradient


def soft_update(target: Floats, online: Floats, tau: float) -> Floats:
    """Return the target's weights, moved a fraction `tau` (Lillicrap et al., 2016, algorithm 1)."""
    return (1 - tau) * target + tau * online

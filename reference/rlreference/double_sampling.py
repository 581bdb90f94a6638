"""Why TD learning is not gradient descent on the squared TD error.

State s pays 0 and leads to u1 or u2 with equal chance. From u1 the one action pays 1 and ends;
from u2 it pays 0 and ends. Throughout, `q` is [Q(s), Q(u1), Q(u2)], and each pair weighs 1/3.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rlreference.mdp import MDP, Floats
from rlreference.schedules import Schedule


def fork() -> MDP:
    """Return the three-state MDP."""
    from_s = [(0.5, 1, 0.0, False), (0.5, 2, 0.0, False)]
    return MDP.from_table([[from_s], [[(1.0, 1, 1.0, True)]], [[(1.0, 2, 0.0, True)]]])


def q_star(gamma: float) -> Floats:
    """Return the true values."""
    return np.array([gamma / 2, 1.0, 0.0])


def td_errors(q: ArrayLike, gamma: float, successor: int) -> Floats:
    """Return the three pairs' TD errors, when s leads to `successor` (1 or 2)."""
    values = np.asarray(q, dtype=float)
    targets = np.array([gamma * values[successor], 1.0, 0.0])
    return np.asarray(targets - values)


def population_loss(q: Any, gamma: float) -> Any:
    """Return the expected squared TD error: `squared_residual` plus a variance term.

    The three entries of `q` may be grids of values, which give a grid of losses.
    """
    s, u1, u2 = q
    at_s = ((gamma * u1 - s) ** 2 + (gamma * u2 - s) ** 2) / 2
    return (at_s + (1 - u1) ** 2 + u2**2) / 3


def squared_residual(q: ArrayLike, gamma: float) -> float:
    """Return the squared Bellman residual, the square of the *expected* TD error. Q* makes it 0."""
    return float(np.mean(((td_errors(q, gamma, 1) + td_errors(q, gamma, 2)) / 2) ** 2))


def loss_minimizer(gamma: float) -> Floats:
    """Return the minimiser of `population_loss`, which draws u1 and u2 together to cut variance."""
    shift = gamma**2 / (4 + 2 * gamma**2)
    return np.array([gamma / 2, 1 - shift, shift])


def sample_td_errors(q: ArrayLike, gamma: float, rng: np.random.Generator) -> Floats:
    """Return the TD errors for one random successor of s."""
    return td_errors(q, gamma, 1 if rng.random() < 0.5 else 2)


def two_sample_residual(q: ArrayLike, gamma: float, rng: np.random.Generator) -> float:
    """Estimate `squared_residual` without bias, from two independent successors."""
    return float(np.mean(sample_td_errors(q, gamma, rng) * sample_td_errors(q, gamma, rng)))


def semi_gradient(
    gamma: float, num_sweeps: int, rng: np.random.Generator, alpha: Schedule | None = None
) -> Floats:
    """Return `q` after `num_sweeps` sampled updates of each pair, from zero. It tends to Q*.

    The target is held fixed, so no gradient flows into the successor. Sweep n steps by
    `alpha(n)`, by default 1 / n.
    """
    q = np.zeros(3)
    for n in range(1, num_sweeps + 1):
        q += (alpha(n) if alpha else 1 / n) * sample_td_errors(q, gamma, rng)
    return q

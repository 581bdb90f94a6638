"""From action values to actions."""

import numpy as np
from numpy.typing import ArrayLike

from rlreference.mdp import MDP, Floats


def argmax_random(rng: np.random.Generator, row: ArrayLike) -> int:
    """Return the index of a maximum, uniformly among exact ties."""
    values = np.asarray(row).tolist()  # on short rows, lists are several times quicker
    best = max(values)
    if values.count(best) == 1:
        return int(values.index(best))
    tied = [index for index, value in enumerate(values) if value == best]
    return tied[rng.integers(len(tied))]


def epsilon_greedy(
    q: ArrayLike, epsilon: float, rng: np.random.Generator, *, tie: str = "random"
) -> int:
    """With probability `epsilon` choose among all actions; otherwise choose a maximal one.

    `tie="first"` takes the lowest tied index: the pitfall of a plain `argmax`.
    """
    if tie not in ("random", "first"):
        raise ValueError(f"tie must be 'random' or 'first', got {tie!r}")
    values = np.asarray(q)
    if rng.random() < epsilon:
        return int(rng.integers(len(values)))
    return argmax_random(rng, values) if tie == "random" else int(values.argmax())


def greedy_policy(Q: ArrayLike, epsilon: float = 0.0, *, tol: float = 0.0) -> Floats:
    """Return the probabilities with which `epsilon_greedy` acts, for a row or a whole table.

    Values within `tol` of the best count as tied, for planned tables whose ties rounding broke.
    """
    values = np.asarray(Q, dtype=float)
    best = values >= values.max(axis=-1, keepdims=True) - tol
    greedy = best / best.sum(axis=-1, keepdims=True)
    return np.asarray((1.0 - epsilon) * greedy + epsilon / values.shape[-1])


def uniform_policy(mdp: MDP) -> Floats:
    """Return the policy that picks every action equally often."""
    return np.full(mdp.rewards.shape, 1 / mdp.num_actions)


def softmax(q: ArrayLike, temperature: float) -> Floats:
    """Return probabilities proportional to exp(q / temperature), finite for any finite values."""
    if not temperature > 0.0:
        raise ValueError(f"temperature must be positive, got {temperature}")
    values = np.asarray(q, dtype=float)
    with np.errstate(over="ignore", under="ignore"):  # a gap of -inf rightly weighs 0
        weights = np.exp((values - values.max(axis=-1, keepdims=True)) / temperature)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))

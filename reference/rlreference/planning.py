"""Exact answers about a known MDP. A policy is a (states, actions) array of probabilities."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from rlreference.mdp import MDP, Floats
from rlreference.policies import greedy_policy, uniform_policy


def action_values(mdp: MDP, V: ArrayLike, gamma: float) -> Floats:
    """Return Q(s, a) = r(s, a) + gamma E[V(s')]: one Bellman backup of every pair."""
    future: Floats = mdp.transitions @ np.asarray(V, dtype=float)
    return mdp.rewards + gamma * future


def lookahead(
    outcomes: Iterable[tuple[float, int, float, bool]], V: Floats, gamma: float, *, masked: bool
) -> float:
    """Return one pair's backup from its `(probability, s_next, reward, terminated)` outcomes.

    Unless `masked`, an ending counts the value of the state that it leads to, as if that were 0.
    """
    return sum(
        probability * (reward + (0.0 if masked and terminated else gamma * V[s_next]))
        for probability, s_next, reward, terminated in outcomes
    )


def value_iteration(mdp: MDP, gamma: float, tol: float = 1e-12) -> Floats:
    """Return Q*, sweeping until no value moves by more than `tol` (Sutton & Barto, eq. 4.10).

    The error left is at most `tol * gamma / (1 - gamma)`.
    """
    if not 0.0 <= gamma <= 1.0:
        raise ValueError(f"gamma must be between 0 and 1, got {gamma}")
    Q = np.zeros_like(mdp.rewards)
    for sweep in range(1_000_000):
        previous, Q = Q, action_values(mdp, Q.max(axis=1), gamma)
        # Once gamma**sweep is negligible only rounding moves Q, and it can do so for ever.
        if np.abs(Q - previous).max() <= tol or gamma**sweep < 1e-20:
            return Q
    raise ValueError(f"the values do not converge at gamma {gamma}")


def sweeps(
    mdp: MDP, gamma: float, in_place: str | None = None, tol: float = -1.0
) -> Iterator[Floats]:
    """Yield Q after each sweep of value iteration from zero, until none moves by more than `tol`.

    A sweep reads the table as it was before. In place, "by state" or "by pair", it reads what it
    has already changed (Sutton & Barto, section 4.5).
    """
    shape = mdp.rewards.shape
    parts = {None: [()], "by state": [*np.ndindex(shape[:1])], "by pair": [*np.ndindex(shape)]}
    Q, moved = np.zeros(shape), np.inf
    while moved > tol:
        previous, Q = Q, Q.copy()
        for part in parts[in_place]:
            Q[part] = mdp.rewards[part] + gamma * mdp.transitions[part] @ Q.max(axis=1)
        moved = np.abs(Q - previous).max()
        yield Q


def markov_chain(mdp: MDP, policy: ArrayLike) -> tuple[Floats, Floats]:
    """Return the state-to-state transitions and each state's expected reward under `policy`."""
    chances = np.asarray(policy, dtype=float)
    if chances.shape != mdp.rewards.shape:
        raise ValueError(f"the policy must have shape {mdp.rewards.shape}, got {chances.shape}")
    return np.einsum("sa,sat->st", chances, mdp.transitions), (chances * mdp.rewards).sum(axis=1)


def evaluate_policy(mdp: MDP, policy: ArrayLike, gamma: float) -> Floats:
    """Return the policy's state values, by solving V = r + gamma P V (Sutton & Barto, eq. 4.4).

    With `gamma=1` the policy must end its episode from every state.
    """
    transitions, rewards = markov_chain(mdp, policy)
    return np.linalg.solve(np.eye(mdp.num_states) - gamma * transitions, rewards).astype(float)


def improve_policy(mdp: MDP, V: ArrayLike, gamma: float, tol: float = 1e-9) -> Floats:
    """Return the policy that is greedy for `V` (Sutton & Barto, eq. 4.9).

    Actions within `tol` of the best share the weight equally.
    """
    return greedy_policy(action_values(mdp, V, gamma), tol=tol)


def policy_iteration(mdp: MDP, gamma: float) -> tuple[Floats, Floats]:
    """Return an optimal policy and its values (Sutton & Barto, section 4.3).

    It stops when no value rises, since rounding can switch between tied actions for ever.
    """
    V = evaluate_policy(mdp, uniform_policy(mdp), gamma)
    while True:
        policy = improve_policy(mdp, V, gamma)
        previous, V = V, evaluate_policy(mdp, policy, gamma)
        if not (V - previous > 1e-11 * (1 + np.abs(V).max())).any():
            return policy, V


def evaluate_within(mdp: MDP, policy: ArrayLike, steps: int, gamma: float = 1.0) -> Floats:
    """Return the expected return from each state when episodes are cut after `steps`.

    Where the only reward is 1 at the goal, as on the lake, that is the chance of success.
    """
    transitions, rewards = markov_chain(mdp, policy)
    V = np.zeros(mdp.num_states)
    for _ in range(steps):
        V = rewards + gamma * (transitions @ V)
    return V


def occupancy(mdp: MDP, policy: ArrayLike, start: int | Floats, gamma: float) -> Floats:
    """Return the share of the policy's discounted time that it spends acting in each state.

    `start` is a state, or the chance of starting in each.
    """
    transitions, _ = markov_chain(mdp, policy)
    identity = np.eye(mdp.num_states)
    starts = start if np.ndim(start) else identity[int(start)]
    visits = np.linalg.solve(identity - gamma * transitions.T, starts).clip(min=0.0)
    return np.asarray(visits / visits.sum())

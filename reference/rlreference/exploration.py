"""Hard exploration: a corridor that dithering cannot cross, a count bonus, and coverage."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlreference.episodes import Env, Transition, seeded
from rlreference.mdp import MDP, Floats, Outcome
from rlreference.schedules import Schedule, constant, default_step_size
from rlreference.td import Behaviour, Counts, move_towards, q_learning_target, train


def corridor(length: int, *, restart: bool = False) -> MDP:
    """Return states 0 to `length` - 1 in a row. Entering the last pays 1 and ends the episode.

    Action 1 moves right. Action 0 moves left, or with `restart` all the way back to state 0,
    which takes a random walk's crossing time from quadratic in the length to exponential.
    """
    if length < 2:
        raise ValueError(f"a corridor needs at least 2 states, got {length}")
    goal = length - 1

    def enter(state: int) -> list[Outcome]:
        return [(1.0, state, float(state == goal), state == goal)]

    table = [[enter(0 if restart else max(s - 1, 0)), enter(s + 1)] for s in range(goal)]
    return MDP.from_table([*table, [[(1.0, goal, 0.0, True)]] * 2])


def count_bonus(n: int, beta: float) -> float:
    """Return the bonus for a pair's n-th visit, beta / sqrt(n)."""
    return float(beta / n**0.5)


def count_bonus_q_learning(
    seed: int,
    Q: Floats,
    visits: Counts,
    env: Env,
    num_episodes: int,
    *,
    gamma: float,
    beta: float,
    alpha: Schedule = default_step_size,
    epsilon: Schedule | None = None,
) -> Iterator[float]:
    """Q-learning on the reward plus `count_bonus`. Epsilon defaults to 0; gamma must be below 1.

    An untried pair counts as beta / (1 - gamma), the first bonus for ever. Left at 0 it would
    lose to pairs that have collected bonuses, and the agent would keep to what it knows. The
    update carries this hope back, so the agent heads for novelty many steps away. The returns
    yielded are the world's own, without bonuses.
    """
    if not 0.0 <= gamma < 1.0:
        raise ValueError(f"gamma must be at least 0 and below 1, got {gamma}")

    def hopeful(state: int) -> Floats:
        return np.where(visits[state], Q[state], beta / (1 - gamma))

    def learn(act: Behaviour, transition: Transition) -> None:
        state, action, reward, next_state, terminated = transition
        reward += count_bonus(visits[state][action] + 1, beta)
        target = q_learning_target(reward, hopeful(next_state), gamma=gamma, terminated=terminated)
        move_towards(Q, visits, state, action, target, alpha)

    yield from train(seeded(seed, env), env, num_episodes, hopeful, learn, epsilon or constant(0))


def live_states(mdp: MDP, start: int = 0) -> NDArray[np.bool_]:
    """Mark the states in which an agent that begins at `start` can ever act."""
    leads_to = mdp.transitions.sum(axis=1) > 0
    live = np.zeros(mdp.num_states, dtype=bool)
    frontier = np.arange(mdp.num_states) == start
    while frontier.any():
        live |= frontier
        frontier = leads_to[frontier].any(axis=0) & ~live
    return live


def coverage(mdp: MDP, visits: ArrayLike, start: int = 0) -> float:
    """Return the share of the live states' (state, action) pairs that have been tried."""
    return float(np.mean(np.asarray(visits)[live_states(mdp, start)] > 0))

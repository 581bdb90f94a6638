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


def count_bonus(visits: ArrayLike, beta: float) -> Floats:
    """Return beta / sqrt(visits + 1): most for the pairs tried least."""
    return np.asarray(beta / np.sqrt(np.add(visits, 1)))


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
    """Q-learning that acts and bootstraps on Q + `count_bonus`. Epsilon defaults to 0.

    The target carries each bonus back, so the agent heads for novelty many steps away.
    The returns yielded are the world's own, without bonuses.
    """

    def hopeful(state: int) -> Floats:
        return np.asarray(Q[state] + count_bonus(visits[state], beta))

    def learn(act: Behaviour, transition: Transition) -> None:
        state, action, reward, next_state, terminated = transition
        target = q_learning_target(reward, hopeful(next_state), gamma=gamma, terminated=terminated)
        move_towards(Q, visits, state, action, target, alpha)

    yield from train(seeded(seed, env), env, num_episodes, hopeful, learn, epsilon or constant(0))


def live_states(mdp: MDP, start: int = 0) -> NDArray[np.bool_]:
    """Mark the states in which an agent that begins at `start` can ever act."""
    leads_to = mdp.transitions.any(axis=1)
    live = frontier = np.arange(mdp.num_states) == start
    while frontier.any():
        frontier = leads_to[frontier].any(axis=0) & ~live
        live = live | frontier
    return np.asarray(live)


def coverage(mdp: MDP, visits: ArrayLike, start: int = 0) -> float:
    """Return the share of the live states' (state, action) pairs that have been tried."""
    return float(np.mean(np.asarray(visits)[live_states(mdp, start)] > 0))

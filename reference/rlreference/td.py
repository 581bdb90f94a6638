"""Temporal-difference control. Equation numbers are Sutton & Barto's, 2nd edition.

Learners update their tables in place, from whatever values they hold, and yield each episode's
undiscounted return. `alpha` is a function of the pair's visits, this one included. `epsilon` is a
function of the episode's index; by default it falls from 1 to 0.05 over the first half.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlreference.episodes import Env, Transition, episode_return, run_episode
from rlreference.mdp import Floats
from rlreference.policies import epsilon_greedy
from rlreference.schedules import Schedule, default_step_size, linear_schedule

Counts = NDArray[Any]
Behaviour = Callable[[int], int]


def q_learning_target(reward: float, next_q: ArrayLike, *, gamma: float, terminated: bool) -> float:
    """Return the one-step Q-learning target (eq. 6.8), given the next state's action values.

    A time limit is not termination: pass `terminated=False` for it.
    """
    if terminated:
        return reward
    best: float = max(np.asarray(next_q).tolist())
    return reward + gamma * best


def move_towards(
    Q: Floats, visits: Counts, state: int, action: int, target: float, alpha: Schedule
) -> None:
    """Count the visit, then move Q[state, action] a step towards `target`."""
    visits[state][action] += 1
    Q[state][action] += alpha(visits[state][action]) * (target - Q[state][action])


def q_update(
    Q: Floats, visits: Counts, transition: Transition, gamma: float, alpha: Schedule
) -> None:
    """Apply Q-learning to one transition, whoever chose its action."""
    state, action, reward, next_state, terminated = transition
    target = q_learning_target(reward, Q[next_state], gamma=gamma, terminated=terminated)
    move_towards(Q, visits, state, action, target, alpha)


def train(
    rng: np.random.Generator,
    env: Env,
    num_episodes: int,
    values: Callable[[int], ArrayLike],
    learn: Callable[[Behaviour, Transition], int | None],
    epsilon: Schedule | None,
    tie: str = "random",
    discount: float = 1.0,
) -> Iterator[float]:
    """Act epsilon-greedily on `values(state)`, and `learn` from each transition. Yield returns."""
    schedule = epsilon or linear_schedule(1.0, 0.05, num_episodes // 2)

    def behave(rate: float, state: int) -> int:
        return epsilon_greedy(values(state), rate, rng, tie=tie)

    for index in range(num_episodes):
        act = partial(behave, schedule(index))
        yield episode_return(run_episode(env, act, partial(learn, act)), discount)


def seeded(seed: int, env: Env) -> np.random.Generator:
    """Seed the environment, once, and return the agent's own generator."""
    env.reset(seed=seed)
    return np.random.default_rng(seed)


def q_learning(
    seed: int,
    Q: Floats,
    visits: Counts,
    env: Env,
    num_episodes: int,
    *,
    gamma: float,
    alpha: Schedule = default_step_size,
    epsilon: Schedule | None = None,
    tie: str = "random",
) -> Iterator[float]:
    """Learn the greedy policy's values, by bootstrapping on the best next action (eq. 6.8)."""

    def learn(act: Behaviour, transition: Transition) -> None:
        q_update(Q, visits, transition, gamma, alpha)

    yield from train(seeded(seed, env), env, num_episodes, lambda s: Q[s], learn, epsilon, tie)


def sarsa(
    seed: int,
    Q: Floats,
    visits: Counts,
    env: Env,
    num_episodes: int,
    *,
    gamma: float,
    alpha: Schedule = default_step_size,
    epsilon: Schedule | None = None,
) -> Iterator[float]:
    """Learn the behaviour's values, by bootstrapping on the action taken next (eq. 6.7).

    At a time limit that action is drawn from the behaviour, though it is never taken.
    """

    def learn(act: Behaviour, transition: Transition) -> int | None:
        state, action, reward, next_state, terminated = transition
        next_action = None if terminated else act(next_state)
        future = 0.0 if next_action is None else Q[next_state][next_action]
        move_towards(Q, visits, state, action, reward + gamma * future, alpha)
        return next_action

    yield from train(seeded(seed, env), env, num_episodes, lambda s: Q[s], learn, epsilon)

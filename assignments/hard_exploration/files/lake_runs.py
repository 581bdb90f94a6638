"""The course's Q-learning on the slippery 8x8 lake, on plain lists so that a run takes a second.

The same arguments give the same run on every machine.
"""

from random import Random
from typing import NamedTuple

import gymnasium as gym
import numpy as np

GAMMA = 0.95
MAX_STEPS = 100
P = gym.make("FrozenLake-v1", map_name="8x8").unwrapped.P


class Run(NamedTuple):
    Q: np.ndarray
    returns: list  # of each episode
    steps: int  # in the environment, over all episodes
    success: float  # the exact chance that an episode of the final greedy policy succeeds


def lake_run(seed, epsilon, num_episodes):
    """Learn from a table of zeros. `epsilon` is a function of the episode's index."""
    draw = Random(seed).random
    Q, visits = ([[0.0] * 4 for _ in P] for _ in range(2))
    returns, steps = [], 0
    for episode in range(num_episodes):
        rate, s = float(epsilon(episode)), 0
        for _ in range(MAX_STEPS):
            row = Q[s]
            if draw() < rate:
                a = int(draw() * 4)
            elif (ties := row.count(best := max(row))) == 1:
                a = row.index(best)
            else:
                a = [b for b in range(4) if row[b] == best][int(draw() * ties)]
            _, s_next, reward, terminated = P[s][a][int(draw() * 3)]
            visits[s][a] = n = visits[s][a] + 1
            target = reward if terminated else reward + GAMMA * max(Q[s_next])
            row[a] += 1 / (1 + 0.1 * n) * (target - row[a])
            s, steps = s_next, steps + 1
            if terminated:
                break
        returns.append(reward)
    return Run(np.array(Q), returns, steps, _greedy_success(Q))


def _greedy_success(Q):
    moves = np.zeros((len(P), len(P)))  # holes and the goal lead to themselves
    for s, row in enumerate(Q):
        best = [a for a in range(4) if row[a] == max(row)]
        for a in best:
            for p, s_next, _, _ in P[s][a]:
                moves[s, s_next] += p / len(best)
    return float(np.linalg.matrix_power(moves, MAX_STEPS)[0, -1])

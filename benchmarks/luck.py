"""Fit the tails of `mountain_car`'s two statistics, for each kind of offsets that is right.

`rlgrade calibrate` would take hours, so many agents are trained here side by side.
"""

import argparse

import numpy as np

from rlgrade.authoring.margins import CHANCE, edge

TILINGS, TILES, ALPHA, EPISODES, LIMIT = 8, 8, 0.05, 60, 500
LOW, HIGH = np.array([-1.2, -0.07]), np.array([0.6, 0.07])
STEPS = np.arange(TILINGS)[:, None] / TILINGS
OFFSETS = {
    "diagonal": lambda runs, rng: STEPS * [1, 1],
    "asymmetric": lambda runs, rng: STEPS * [1, 3] % 1,
    "random": lambda runs, rng: rng.random((runs, TILINGS, 2)),
    "position only": lambda runs, rng: STEPS * [1, 0],
    "velocity only": lambda runs, rng: STEPS * [0, 1],
}


def episode_lengths(offsets, runs, rng):
    """Greedy semi-gradient SARSA with no discount, on Gymnasium's MountainCar dynamics."""
    each, side = np.arange(runs), TILES + 1
    first = (each[:, None] * TILINGS + np.arange(TILINGS)) * side**2
    w = np.zeros((runs * TILINGS * side**2, 3))

    def choose(position, velocity):
        point = (np.column_stack([position, velocity]) - LOW) / (HIGH - LOW) * TILES
        cells = (point[:, None] + offsets).astype(int)
        tiles = first + cells[..., 0] * side + cells[..., 1]
        q = np.einsum("rta->ra", w.take(tiles, axis=0))
        actions = (rng.random(q.shape) * (q == q.max(axis=1, keepdims=True))).argmax(axis=1)
        return tiles, actions, q[each, actions]

    lengths = np.zeros((runs, EPISODES))
    for episode in range(EPISODES):
        position, velocity = rng.uniform(-0.6, -0.4, runs), np.zeros(runs)
        tiles, actions, _ = choose(position, velocity)
        driving = np.ones(runs, bool)
        while driving.any() and lengths[:, episode].max() < LIMIT:
            push = 0.001 * (actions - 1) - 0.0025 * np.cos(3 * position)
            velocity = np.clip(velocity + push, LOW[1], HIGH[1])
            position = np.clip(position + velocity, LOW[0], HIGH[0])
            velocity[(position == LOW[0]) & (velocity < 0)] = 0
            arrived = (position >= 0.5) & (velocity >= 0)
            next_tiles, next_actions, ahead = choose(position, velocity)
            taken = tiles, actions[:, None]
            error = -1 + ahead * ~arrived - w[taken].sum(axis=1)
            w[taken] += (ALPHA * error * driving)[:, None]
            lengths[:, episode] += driving
            tiles, actions, driving = next_tiles, next_actions, driving & ~arrived
    return lengths


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="for each kind of offsets")
    runs, rng = parser.parse_args().runs, np.random.default_rng(1)
    for kind, offsets in OFFSETS.items():
        steps = episode_lengths(offsets(runs, rng), runs, rng)
        statistics = {"mean of the first 5": steps[:, :5].mean(axis=1)}
        statistics["best of the last 30"] = steps[:, -30:].min(axis=1)
        for name, values in statistics.items():
            seen = f"{values.min():g} to {values.max():g}"
            low, high = -edge(-values, CHANCE), edge(values, CHANCE)
            print(f"{kind:15}{name:21} seen {seen:14} fitted {low:g} to {high:g}", flush=True)


if __name__ == "__main__":
    main()

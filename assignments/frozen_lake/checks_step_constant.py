"""Try a student's step constant with the reference learner."""

from functools import cache

import gymnasium as gym
import numpy as np

from rlgrade.checks import Mismatch, Target, question
from rlgrade.checks.typed import typed_number
from rlreference.episodes import Simulator
from rlreference.schedules import harmonic
from rlreference.td import q_learning

LAKE = Target.from_env(gym.make("FrozenLake-v1"), 0.95)
# Three fresh runs would be mostly luck. These are fixed, and a constant has three decimals, so
# `benchmarks/lab_bands.py --only trial` can confirm that every constant which works is accepted.
SEEDS = (1, 5, 7)
ACCEPTED = 0.0195


class SameSlips(Simulator):
    """A pair's n-th try has the same outcome, whichever learner makes it and when."""

    def reset(self, *, seed=None):
        if seed is not None:
            self.streams = np.random.default_rng(seed).spawn(64)
        return super().reset()

    def step(self, action):
        self.rng = self.streams[4 * self.state + action]
        return super().step(action)


@cache
def late_error(c):
    traces = []
    for seed in SEEDS:
        Q, visits = np.zeros((2, 16, 4)).tolist()
        lake = SameSlips(LAKE.mdp, 100)
        run = q_learning(seed, Q, visits, lake, 2000, gamma=LAKE.gamma, alpha=harmonic(c))
        traces.append([Q[0][0] for _ in run])
    return float(np.abs(np.array(traces)[:, 1000:] - LAKE.optimal[0, 0]).mean())


@question("step_constant")
def test_step_constant(student):
    """With this c, the late error is clearly lower than with 0.1 and with 1."""
    c = round(typed_number(student, "step_constant"), 3)
    if not 0 < c < np.inf:
        raise Mismatch("wrong-value", "`step_constant` should be at least 0.001.", actual=c)
    if late_error(c) > ACCEPTED:
        message = f"With c = {c:g}, the grader's runs have a late error of {late_error(c):.3f}."
        hint = "Plot its trace for several seeds. Is the value slow to arrive, or there but noisy?"
        raise Mismatch("wrong-value", message, hint=hint)

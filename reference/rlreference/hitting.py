"""How long a policy takes to reach a goal state, exactly."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from rlreference.mdp import MDP, Floats
from rlreference.planning import evaluate_within, markov_chain


@dataclass(frozen=True)
class FirstSuccess:
    """The wait for a first success, over independent episodes."""

    probability: float  # that one episode succeeds
    episodes: float  # expected, the successful one included
    steps: float  # expected, over all those episodes


def with_goal(mdp: MDP, goal: int) -> MDP:
    """Return the same world, except that entering `goal` pays 1 and ends, and nothing else pays."""
    return MDP.from_table(
        [
            [[(p, s, s == goal, done or s == goal) for p, s, _, done in listed] for listed in row]
            for row in mdp.outcomes
        ]
    )


def first_success(
    mdp: MDP, policy: ArrayLike, goal: int, max_steps: int, start: int = 0
) -> FirstSuccess:
    """Return the wait until an episode of at most `max_steps` enters `goal`.

    The number of episodes is geometric, and Wald's identity turns it into steps.
    """
    world = with_goal(mdp, goal)
    clock = replace(world, rewards=np.ones_like(world.rewards))
    probability = float(evaluate_within(world, policy, max_steps)[start])
    length = float(evaluate_within(clock, policy, max_steps)[start])
    if probability == 0.0:
        return FirstSuccess(0.0, math.inf, math.inf)
    return FirstSuccess(probability, 1 / probability, length / probability)


def hitting_times(mdp: MDP, policy: ArrayLike, goal: int) -> Floats:
    """Return the expected steps from each state to `goal`, with no limit and no second episode.

    The time is infinite wherever the policy might never arrive.
    """
    world = with_goal(mdp, goal)
    transitions, arrives = markov_chain(world, policy)
    ends_elsewhere = transitions.sum(axis=1) + arrives < 1 - 1e-12
    stuck = evaluate_within(world, policy, mdp.num_states) == 0.0
    unsure = ends_elsewhere | stuck
    for _ in range(mdp.num_states):
        unsure = unsure | transitions[:, unsure].any(axis=1)
    among_sure = transitions[np.ix_(~unsure, ~unsure)]
    times = np.full(mdp.num_states, np.inf)
    times[~unsure] = np.linalg.solve(np.eye(len(among_sure)) - among_sure, np.ones(len(among_sure)))
    times[goal] = 0.0
    return times

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlreference.exploration import corridor
from rlreference.hitting import FirstSuccess, first_success, hitting_times
from rlreference.mdp import MDP, sample_outcome
from rlreference.planning import (
    evaluate_policy,
    evaluate_within,
    improve_policy,
    lookahead,
    occupancy,
    policy_iteration,
    sweeps,
    value_iteration,
)
from rlreference.policies import uniform_policy

# In state 0, wait for 1 a step or gamble; state 1 pays 4 and ends, though it names a successor.
TABLE = [
    [[(1.0, 0, 1.0, False)], [(0.25, 1, 0.0, False), (0.25, 1, 2.0, False), (0.5, 0, 0.0, True)]],
    [[(1.0, 0, 4.0, True)], [(1.0, 1, 0.0, True)]],
]
WORLD = MDP.from_table(TABLE)
WAIT, GAMBLE = [[1, 0], [1, 0]], [[0, 1], [1, 0]]


@pytest.mark.parametrize("table", [TABLE, {s: dict(enumerate(TABLE[s])) for s in (1, 0)}])
def test_duplicates_add_up_and_endings_lead_nowhere(table):
    mdp = MDP.from_table(table)
    assert mdp.transitions.tolist() == [[[1, 0], [0, 0.5]], [[0, 0], [0, 0]]]
    assert mdp.rewards.tolist() == [[1, 0.5], [4, 0]]


@pytest.mark.parametrize(
    ("outcomes", "cause"),
    [
        ([], "sum to 1"),
        ([(0.5, 0, 0, False)], "sum to 1"),
        ([(math.nan, 0, 0, False)], "sum to 1"),
        ([(1.5, 0, 0, False), (-0.5, 0, 0, False)], "non-negative"),
        ([(1.0, -1, 0, False)], "next states"),
    ],
)
def test_a_broken_table_is_refused(outcomes, cause):
    with pytest.raises(ValueError, match=cause):
        MDP.from_table([[outcomes]])


def test_outcomes_are_sampled_at_their_chances():
    rng = np.random.default_rng(0)
    draws = [sample_outcome(rng, TABLE[0][1]) for _ in range(4000)]
    for chance, *outcome in TABLE[0][1]:
        assert draws.count(tuple(outcome)) / 4000 == pytest.approx(chance, abs=0.03)


@pytest.mark.parametrize(("masked", "value"), [(True, 2.25), (False, 3.25)])
def test_lookahead(masked, value):
    outcomes = [(0.75, 0, 1.0, False), (0.25, 1, 0.0, True)]
    assert lookahead(outcomes, np.array([4.0, 8.0]), 0.5, masked=masked) == value


def test_value_iteration():
    assert_allclose(value_iteration(WORLD, 0.5), [[2, 1.5], [4, 0]])
    assert_allclose(value_iteration(WORLD, 0.0), WORLD.rewards)
    with pytest.raises(ValueError, match="gamma"):
        value_iteration(WORLD, 1.5)


@pytest.mark.parametrize(
    ("in_place", "first"),
    [(None, [[1, 0], [0, 0]]), ("by state", [[1, 0], [0.5, 0]]), ("by pair", [[1, 0.5], [0.5, 0]])],
)
def test_a_sweep_in_place_reads_what_it_has_changed(in_place, first):
    back, end = [(1.0, 0, 0.0, False)], [(1.0, 0, 0.0, True)]
    mdp = MDP.from_table([[[(1.0, 0, 1.0, False)], back], [back, end]])
    tables = list(sweeps(mdp, 0.5, in_place, tol=1e-9))
    assert_allclose(tables[0], first)
    assert_allclose(tables[-1], [[2, 1], [1, 0]])


def test_policy_evaluation():
    assert_allclose(evaluate_policy(WORLD, WAIT, 0.9), [10, 4])
    assert_allclose(evaluate_policy(WORLD, GAMBLE, 1.0), [2.5, 4])
    with pytest.raises(ValueError, match="shape"):
        evaluate_policy(WORLD, [0, 1], 0.9)


def test_evaluation_within_a_limit():
    assert_allclose(evaluate_within(WORLD, WAIT, 3), [3, 4])
    assert_allclose(evaluate_within(WORLD, WAIT, 3, gamma=0.5), [1.75, 4])
    assert_allclose(evaluate_within(WORLD, GAMBLE, 1), [0.5, 4])


def test_occupancy_discounts_later_visits():
    assert_allclose(occupancy(WORLD, GAMBLE, 0, 0.5), [0.8, 0.2])


def test_hitting_times_of_a_random_walk():
    plain, restarting = corridor(5), corridor(5, restart=True)
    assert_allclose(hitting_times(plain, uniform_policy(plain), 4), [20, 18, 14, 8, 0])
    assert_allclose(hitting_times(restarting, uniform_policy(plain), 4), [30, 28, 24, 16, 0])


def test_a_goal_that_may_be_missed_takes_for_ever():
    assert hitting_times(WORLD, GAMBLE, 1).tolist() == [math.inf, 0]
    trapped_at_0 = [[1, 0], [0.5, 0.5], [0, 1], [0, 1]]
    assert hitting_times(corridor(4), trapped_at_0, 3).tolist() == [math.inf, math.inf, 1, 0]


def test_the_wait_for_a_first_success():
    mdp = corridor(3)
    # Within three steps: right-right (1/4, two steps) or left-right-right (1/8).
    assert first_success(mdp, uniform_policy(mdp), 2, 3) == FirstSuccess(3 / 8, 8 / 3, 22 / 3)
    assert first_success(mdp, uniform_policy(mdp), 2, 1) == FirstSuccess(0, math.inf, math.inf)


@pytest.mark.parametrize("gamma", [0.5, 0.9, 0.99])
def test_value_iteration_ends_when_rounding_is_coarser_than_the_tolerance(gamma):
    seesaw = MDP.from_table([[[(1.0, 1, 1e6, False)]], [[(1.0, 0, -1e6, False)]]])
    assert_allclose(value_iteration(seesaw, gamma)[0], 1e6 / (1 + gamma))


def test_policy_iteration_takes_two_rounds_on_a_machine():
    running = [[(0.5, 0, 4.0, False), (0.5, 1, 2.0, False)], [(1.0, 0, 4.0, True)]]
    machine = MDP.from_table([running, [[(1.0, 1, -1.0, False)], [(1.0, 0, 2.0, True)]]])
    assert_allclose(improve_policy(machine, [10 / 3, -2], 0.5), [[0, 1], [0, 1]])
    policy, V = policy_iteration(machine, 0.5)
    assert_allclose(policy, [[1, 0], [0, 1]])
    assert_allclose(V, [14 / 3, 2])


def test_one_improvement_of_the_random_policy_is_optimal_on_the_4x4_grid():
    """Sutton & Barto, figure 4.1."""

    def move(s, down, right):
        to = 4 * np.clip(s // 4 + down, 0, 3) + np.clip(s % 4 + right, 0, 3)
        return [(1.0, s, 0.0, True)] if s in (0, 15) else [(1.0, to, -1.0, to in (0, 15))]

    moves = (-1, 0), (0, 1), (1, 0), (0, -1)
    grid = MDP.from_table([[move(s, *to) for to in moves] for s in range(16)])
    V = evaluate_policy(grid, uniform_policy(grid), 1.0)
    assert_allclose(V[:8], [0, -14, -20, -22, -14, -18, -20, -20])
    improved = evaluate_policy(grid, improve_policy(grid, V, 1.0), 1.0)
    assert_allclose(improved[:8], [0, -1, -2, -3, -1, -2, -3, -2])
    assert_allclose(policy_iteration(grid, 1.0)[1], improved)

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlreference import td
from rlreference.episodes import Simulator, collect
from rlreference.exploration import corridor, count_bonus_q_learning, coverage
from rlreference.mdp import MDP
from rlreference.monte_carlo import monte_carlo_q
from rlreference.planning import action_values, evaluate_policy, value_iteration
from rlreference.policies import greedy_policy, uniform_policy
from rlreference.schedules import constant, harmonic

HALL = corridor(4)
OPTIMAL = value_iteration(HALL, 0.8)
RANDOM = action_values(HALL, evaluate_policy(HALL, uniform_policy(HALL), 0.8), 0.8)


@pytest.mark.parametrize("learner", [td.q_learning, td.sarsa])
@pytest.mark.parametrize(("terminated", "target"), [(True, 1.0), (False, 1.0 + 0.5 * 8)])
def test_only_an_ending_stops_the_bootstrap(learner, terminated, target):
    env = Simulator(MDP.from_table([[[(1.0, 0, 1.0, terminated)]]]), max_steps=1)
    Q, visits = [[8.0]], [[2]]
    assert list(learner(0, Q, visits, env, 1, gamma=0.5, alpha=harmonic(1.0))) == [1.0]
    assert visits == [[3]]
    assert_allclose(Q, [[8 + (target - 8) / 4]])


@pytest.mark.parametrize(("learner", "expected"), [(td.q_learning, OPTIMAL), (td.sarsa, RANDOM)])
def test_whose_values_a_random_behaviour_teaches(learner, expected):
    Q, visits = np.zeros((2, 4, 2))
    list(learner(0, Q, visits, Simulator(HALL, 10), 2000, gamma=0.8, epsilon=constant(1.0)))
    assert_allclose(Q, expected, atol=0.05)


def test_sarsa_takes_the_action_that_it_bootstrapped_on():
    # The first update makes action 1 the greedy one, but action 0 was already drawn.
    env = Simulator(MDP.from_table([[[(1.0, 0, -9.0, False)]] * 2]), max_steps=2)
    visits = [[0, 0]]
    list(td.sarsa(0, [[1.0, 0.0]], visits, env, 1, gamma=0.5, epsilon=constant(0.0)))
    assert visits == [[2, 0]]


@pytest.mark.parametrize(("terminated", "expected"), [(False, 2.0), (True, 1.0)])
def test_one_table_picks_and_the_other_values(terminated, expected):
    Q1, Q2 = [[0.0, 0.0], [1.0, 2.0]], [[0.0, 0.0], [9.0, 4.0]]
    td.double_q_update(Q1, Q2, 0, 1, 2.0, 1, terminated, 0.5, 0.5)
    assert_allclose([Q1, Q2], [[[0, expected], [1, 2]], [[0, 0], [9, 4]]])


def test_a_second_estimator_removes_maximisation_bias():
    fair_bet = [(0.5, 1, 1.0, True), (0.5, 1, -1.0, True)]
    env = Simulator(MDP.from_table([[[(1.0, 1, 0.0, False)]] * 6, [fair_bet] * 6]), 2)
    settings = {"gamma": 1.0, "alpha": constant(0.3), "epsilon": constant(1.0)}
    single, double = np.zeros((20, 2, 6)), np.zeros((20, 2, 2, 6))
    for seed in range(20):
        list(td.q_learning(seed, single[seed], np.zeros((2, 6)), env, 200, **settings))
        list(td.double_q_learning(seed, double[seed], np.zeros((2, 2, 6)), env, 200, **settings))
    assert single[:, 0].mean() > 0.35
    assert abs(double[:, :, 0].mean()) < 0.12
    assert double.all()


def test_one_log_gives_the_behaviours_values_and_the_optimal_ones():
    episodes = collect(0, Simulator(HALL, 1000), uniform_policy(HALL), 1000)
    assert_allclose(monte_carlo_q(episodes, (4, 2), 0.8), RANDOM, atol=0.03)
    Q, visits = np.zeros((2, 4, 2))
    log = [transition for episode in episodes[:10] for transition in episode]
    td.learn_from_log(Q, visits, log, 20, gamma=0.8, alpha=constant(1.0))
    assert_allclose(Q, OPTIMAL)


def test_first_and_every_visit():
    episodes = [[(0, 0, 1.0, 0, False), (0, 0, 4.0, 0, True)]]
    assert monte_carlo_q(episodes, (1, 2), 0.5).tolist() == [[3.0, 0]]
    assert monte_carlo_q(episodes, (1, 2), 0.5, first_visit=False).tolist() == [[3.5, 0]]


def test_a_seed_fixes_the_simulator():
    env = Simulator(MDP.from_table([[[(0.8, 0, 0.0, False), (0.2, 0, 1.0, True)]]]), 50)
    first, other, again = (collect(seed, env, [[1.0]], 20) for seed in (1, 2, 1))
    assert first == again != other


@pytest.mark.parametrize("seed", range(3))
def test_a_bonus_crosses_the_corridor_and_dithering_does_not(seed):
    env = Simulator(corridor(20, restart=True), max_steps=30)
    assert not any(td.q_learning(seed, *np.zeros((2, 20, 2)), env, 100, gamma=0.95))
    Q, visits = np.zeros((2, 20, 2))
    assert set(count_bonus_q_learning(seed, Q, visits, env, 100, gamma=0.95, beta=0.02)) == {0, 1}
    assert evaluate_policy(env.mdp, greedy_policy(Q), 0.95)[0] == pytest.approx(0.95**18)


def test_coverage_counts_only_states_where_the_agent_can_act():
    assert coverage(HALL, [[5, 1], [0, 1], [0, 0], [7, 7]]) == 0.5

"""Numbers worked by hand. benchmarks/cross_check.py compares these references with libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlreference import continuous, policy_gradient, preferences

LOGITS, ACTIONS = np.log([[1, 3], [1, 1]]), np.array([1, 0])
ONES = np.ones(2)


def test_reinforce():
    loss, gradient = policy_gradient.reinforce_loss(LOGITS, ACTIONS, np.array([2, -1]))
    assert loss == pytest.approx((-2 * np.log(0.75) + np.log(0.5)) / 2)
    assert_allclose(gradient, [[0.25, -0.25], [0.25, -0.25]])


def test_actor_critic():
    case = LOGITS, ONES, ACTIONS, np.array([3, 0]), 0.5, 0.1
    loss, logits, values = policy_gradient.actor_critic_loss(*case)
    assert loss == pytest.approx(-0.059 + 0.5 * 2.5 - 0.1 * 0.628, abs=1e-3)
    assert_allclose(logits, [[0.2397, -0.2397], [0.25, -0.25]], atol=1e-4)
    assert_allclose(values, [-1, 0.5])


def test_a_value_that_has_moved_far_towards_its_target_stops():
    loss, gradient = policy_gradient.clipped_value_loss(ONES, 0 * ONES, np.array([2, -2]), 0.5)
    assert loss == (1.5**2 + 3**2) / 2
    assert_allclose(gradient, [0, 3])


def test_ppo_clips_only_moves_in_the_direction_of_the_advantage():
    new, advantages = np.log([0.6, 0.6, 0.2, 0.2, 0.44]), np.array([2, -2, 2, -2, 1])
    loss, gradient = policy_gradient.ppo_loss(new, np.log(0.4), advantages, 0.2)
    assert loss == pytest.approx(-(2.4 - 3 + 1 - 1.6 + 1.1) / 5)
    assert_allclose(5 * gradient, [0, 3, -1, 0, -1.1])


def test_gae_bootstraps_at_a_time_limit_but_does_not_sum_past_it():
    values, next_values, steps = np.array([1, 2, 3, 0]), np.array([2, 6, 8, 4]), np.arange(4)
    found = policy_gradient.gae(np.ones(4), values, next_values, steps == 2, steps == 1, 0.5, 0.5)
    assert_allclose(found, [1.5, 2, -2, 3])


def test_twin_targets():
    first, second, ended = np.array([2, 6, 9]), np.array([4, 4, 9]), np.array([0, 0, 1], bool)
    assert_allclose(continuous.td3_target(1, first, second, ended, 0.5), [2, 3, 1])
    assert_allclose(continuous.sac_target(1, first, second, -4, ended, 0.5, 0.25), [2.5, 3.5, 1])


def test_smoothing_clips_the_noise_and_then_the_action():
    found = continuous.smoothed_actions(np.array([0, 0.9]), np.array([-2, 0.3]), 0.5, 1)
    assert_allclose(found, [-0.5, 1])


def test_the_squashed_density_adds_up_to_one():
    actions = np.linspace(-2, 2, 20_001)[1:-1, None]
    density = np.exp(continuous.squashed_log_prob(0.3, -0.5, np.arctanh(actions / 2), 2))
    assert density.sum() * 2e-4 == pytest.approx(1, abs=1e-4)


def test_group_advantages():
    rewards = np.array([[0, 2, 4], [5, 5, 5]])
    assert_allclose(preferences.group_advantages(rewards), [[-1, 0, 1], [0, 0, 0]], atol=1e-5)
    assert_allclose(preferences.group_advantages(rewards, divided=False)[0], [-2, 0, 2])


def test_each_token_is_scored_by_the_logits_before_it():
    logits, tokens = np.log([[[1, 3], [1, 1], [1, 9]]]), np.array([[0, 1, 0]])
    found = preferences.sequence_log_probs(logits, tokens, np.array([[False, True, False]]))
    assert_allclose(found, np.log([0.75]))


def test_dpo():
    loss, chosen, rejected = preferences.dpo_loss(np.log([9.0]), -1, 0, -1, 0.5)
    assert loss == pytest.approx(-np.log(0.75))
    assert_allclose([chosen, rejected], [[-0.125], [0.125]])

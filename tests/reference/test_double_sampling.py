import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlreference import double_sampling as ds
from rlreference.planning import value_iteration


def test_the_closed_form_is_the_mdps_solution():
    assert_allclose(ds.q_star(0.7), value_iteration(ds.fork(), 0.7)[:, 0])


def test_the_loss_is_the_residual_plus_a_variance():
    # TD errors at s are 0.5 and -1.5; at u1 and u2, -2 and 1.
    assert ds.population_loss([1, 3, -1], 0.5) == pytest.approx((1.25 + 4 + 1) / 3)
    assert ds.squared_residual([1, 3, -1], 0.5) == pytest.approx((0.25 + 4 + 1) / 3)


@pytest.mark.parametrize("gamma", [0.0, 0.5, 1.0])
def test_no_nearby_point_beats_the_minimiser(gamma):
    best = ds.loss_minimizer(gamma)
    for nudge in np.vstack([np.eye(3), -np.eye(3)]) * 1e-4:
        assert ds.population_loss(best + nudge, gamma) > ds.population_loss(best, gamma)


def test_the_semi_gradient_reaches_the_true_values():
    q = ds.semi_gradient(0.95, 20_000, np.random.default_rng(0))
    assert_allclose(q, [0.475, 1, 0], atol=0.02)


def test_two_successors_estimate_the_residual_without_bias():
    rng = np.random.default_rng(0)
    estimates = [ds.two_sample_residual([1, 3, -1], 0.5, rng) for _ in range(4000)]
    assert np.mean(estimates) == pytest.approx(1.75, abs=0.03)

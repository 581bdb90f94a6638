import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlreference import schedules
from rlreference.policies import epsilon_greedy, greedy_policy, softmax


@pytest.mark.parametrize(
    ("epsilon", "tie", "expected"),
    [
        (0.0, "random", [0, 0.5, 0, 0.5]),
        (0.4, "random", [0.1, 0.4, 0.1, 0.4]),
        (0.4, "first", [0.1, 0.7, 0.1, 0.1]),
    ],
)
def test_epsilon_greedy_frequencies(epsilon, tie, expected):
    rng = np.random.default_rng(0)
    draws = [epsilon_greedy([-1, 2, 2 - 1e-12, 2], epsilon, rng, tie=tie) for _ in range(4000)]
    assert_allclose(np.bincount(draws) / 4000, expected, atol=0.03)


def test_greedy_policy_shares_ties():
    assert_allclose(
        greedy_policy([[1, 1, 0], [0, 0, 3]], 0.3), [[0.45, 0.45, 0.1], [0.1, 0.1, 0.8]]
    )
    assert_allclose(greedy_policy([1, 1 - 1e-12]), [1, 0])
    assert_allclose(greedy_policy([1, 1 - 1e-12], tol=1e-9), [0.5, 0.5])


@pytest.mark.filterwarnings("error")
def test_softmax_is_finite_for_any_finite_values():
    assert_allclose(softmax([0, 2 * np.log(3)], 2.0), [0.25, 0.75])
    assert_allclose(softmax([1e308, -1e308, 1e308], 1e-300), [0.5, 0, 0.5])


def test_bad_settings_are_refused():
    with pytest.raises(ValueError, match="temperature"):
        softmax([1, 2], 0.0)
    with pytest.raises(ValueError, match="tie"):
        epsilon_greedy([1, 2], 0.1, np.random.default_rng(0), tie="last")


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (schedules.linear_schedule(1.0, 0.2, 4), [1, 0.4, 0.2]),
        (schedules.linear_schedule(0.0, 1.0, 6), [0, 0.5, 1]),
        (schedules.linear_schedule(1.0, 0.2, 0), [0.2, 0.2, 0.2]),
        (schedules.inverse_sqrt(0.3), [1, 0.5, 0.3]),
        (schedules.harmonic(1.0), [1, 1 / 4, 1 / 16]),
        (schedules.default_step_size, [1, 1 / 1.3, 0.4]),
    ],
)
def test_schedules(schedule, expected):
    assert_allclose([schedule(step) for step in (0, 3, 15)], expected)


def test_contraction_modulus():
    assert schedules.contraction_modulus(0.9, 0.95) == pytest.approx(0.955)

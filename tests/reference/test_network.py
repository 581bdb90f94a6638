import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlreference.network import Network
from rlreference.td import network_q_learning


@pytest.mark.parametrize(
    ("host", "action", "expected"),
    [
        (1, 4, [(0.81, 4, -1, True), (0.09, 4, 0, False), (0.1, 1, 0, False)]),
        (6, 7, [(0.7, 7, 1, True), (0.3, 6, 0, False)]),
        (1, 0, [(1, 0, 0, False)]),
        (0, 7, [(1, 0, 0, False)]),
        (4, 4, [(1, 4, 0, False)]),
        (7, 6, [(1, 7, 0, True)]),
    ],
)
def test_outcomes(host, action, expected):
    assert_allclose(Network().outcomes(host, action), expected)


def test_step_samples_the_outcomes():
    rng = np.random.default_rng(0)
    draws = [Network(penalty=-5.0).step(rng, 1, 4) for _ in range(2000)]
    assert draws.count((4, -5.0, True)) / 2000 == pytest.approx(0.81, abs=0.03)


@pytest.mark.parametrize(
    ("choices", "path"),
    [
        ([1, 4, 0, 0, 7, 0, 0, 6], [0, 1, 4, 7]),
        ([1, 7, 0, 0, 0, 0, 0, 0], [0, 1]),
        ([1, 3, 0, 1, 0, 0, 0, 0], [0, 1, 3, 1]),
        ([0, 0, 0, 0, 0, 0, 0, 0], [0]),
    ],
)
def test_greedy_path_stops(choices, path):
    assert Network().greedy_path(np.eye(8)[choices].tolist()) == path


def test_optimism_cures_first_index_ties():
    settings = {"seed": 0, "episodes": 200, "tie": "first"}
    assert network_q_learning(Network(), **settings)[1][-50:].mean() < 0.05
    assert network_q_learning(Network(), **settings, initial=1.0)[1][-50:].mean() > 0.5

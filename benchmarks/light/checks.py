"""The same asserts as benchmarks/peers.py gives to nbgrader and Otter."""

import numpy as np

from rlgrade.checks import RNG, question


@question("value_iteration")
def test_value_iteration(student):
    P = {0: {0: [(1.0, 0, 1.0, False)], 1: [(1.0, 0, 1.5, True)]}}
    assert np.allclose(student.value_iteration(P, 0.5), [[2.0, 1.5]])


@question("epsilon_greedy")
def test_epsilon_greedy(student):
    assert student.epsilon_greedy(np.array([0.0, 2.0, 1.0]), 0.0, RNG) == 1
    assert set(student.draws("epsilon_greedy", [((np.zeros(3), 0.0, RNG), 100)])[0]) == {0, 1, 2}


@question("td_target")
def test_td_target(student):
    assert student.td_target(1.0, np.array([0.0, 4.0]), 0.5, False, True) == 3.0
    assert student.td_target(1.0, np.array([0.0, 4.0]), 0.5, True, False) == 1.0

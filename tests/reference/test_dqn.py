import numpy as np

from rlreference.dqn import next_values, soft_update, td_gradient

Q = np.array([[0.0, 2.0], [5.0, 1.0]])
NEXT_Q = np.array([[6.0, 4.0], [-3.0, -1.0]])


def test_the_next_value_is_the_best_or_the_one_that_another_network_picks():
    assert next_values(NEXT_Q).tolist() == [6, -1]
    assert next_values(NEXT_Q, picking_q=Q).tolist() == [4, -3]


def test_the_gradient_is_the_error_of_each_action_taken():
    gradient = td_gradient(Q, [1, 0], np.ones(2), next_values(NEXT_Q), [False, True], 0.5)
    assert gradient.tolist() == [[0, 2 - (1 + 3)], [5 - 1, 0]]


def test_a_soft_update_goes_a_fraction_of_the_way():
    assert soft_update(np.array([2.0]), np.array([10.0]), 0.25).tolist() == [4]

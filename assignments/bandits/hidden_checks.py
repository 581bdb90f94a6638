import numpy as np

from rlgrade.checks import check_choice, check_number, question
from rlreference.bandits import ARMS


@question("epsilon_cost")
def test_epsilon_cost(student):
    """The regret per pull is right."""
    check_number(student, "epsilon_cost", 0.1 * (max(ARMS) - np.mean(ARMS)), 0.0005)


@question("sublinear")
def test_sublinear(student):
    """The list holds the rules with sublinear regret, and no others."""
    spellings = [{"thompson"}, {"thompson sampling"}, {"thompson", "sampling"}]
    hint = "For each rule, what share of its pulls goes to worse arms after a million pulls?"
    check_choice(student, "sublinear", *({"ucb", *words} for words in spellings), hint=hint)


@question("riskiest_kappa")
def test_riskiest_kappa(student):
    """The constant is the one whose runs most often go very badly."""
    check_number(student, "riskiest_kappa", 0.15, 0.001)

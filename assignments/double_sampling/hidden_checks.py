from rlgrade.checks import check_choice, check_number, question
from rlreference.double_sampling import population_loss, q_star


@question("loss_at_truth")
def test_loss_at_truth(student):
    """The loss at the true values is right."""
    check_number(student, "loss_at_truth", population_loss(q_star(0.95), 0.95), 0.0005)


@question("removes_bias")
def test_removes_bias(student):
    """The list holds the changes that remove the bias, and no others."""
    hint = "For each change, is the variance of the successor's value still part of the loss?"
    check_choice(student, "removes_bias", {"b", "d"}, {"bd"}, {"db"}, hint=hint)

from rlgrade.checks import check_choice, check_number, question
from rlreference.schedules import contraction_modulus


@question("first_tie_states")
def test_first_tie_states(student):
    """The states are those that first-index ties can reach."""
    hint = "Which action does it take, and in which three directions can that move it?"
    check_choice(student, "first_tie_states", {0, 4, 8, 12}, hint=hint)


@question("robbins_monro")
def test_robbins_monro(student):
    """The schedules are those that meet both conditions."""
    hint = "For which powers p does the sum of 1 / n**p diverge?"
    check_choice(student, "robbins_monro", {"b", "c", "f"}, "bcf", hint=hint)


@question("modulus")
def test_modulus(student):
    """The contraction modulus is right."""
    check_number(student, "modulus", contraction_modulus(0.6, 0.95), 0.0005)

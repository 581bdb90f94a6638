from rlgrade.checks import check_choice, question


@question("harsher_penalty")
def test_harsher_penalty(student):
    """The prediction for a penalty of -5 is right."""
    hint = "Which outcomes can happen on the optimal route?"
    check_choice(student, "harsher_penalty", "unchanged", "same", "the same", hint=hint)


@question("richer_target")
def test_richer_target(student):
    """The prediction for a target reward of +10 is right."""
    hint = "Compare the learning curves in the test."
    check_choice(student, "richer_target", "rescaled", "merely rescaled", "scaled", hint=hint)


@question("smaller_step")
def test_smaller_step(student):
    """The prediction for a step size of 0.1 is right."""
    hint = "What does the step size do to the noise in each entry?"
    check_choice(student, "smaller_step", "smaller", hint=hint)

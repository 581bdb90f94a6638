from rlgrade.checks import check_choice, check_number, check_within, question


@question("expected_wait")
def test_expected_wait(student):
    """The expected number of episodes is right."""
    hint = "If each episode succeeds with the chance p, how many does a success take on average?"
    check_within(student, "expected_wait", 573, 575.1, hint)


@question("epsilon_matters")
def test_epsilon_matters(student):
    """The prediction is right."""
    hint = "Before any reward, which actions are greedy?"
    check_choice(student, "epsilon_matters", "no", hint=hint)


@question("dithering_steps")
def test_dithering_steps(student):
    """The expected number of steps is right."""
    check_number(student, "dithering_steps", 2**20 - 2, tolerance=0.01 * 2**20)

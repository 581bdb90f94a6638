from rlgrade.checks import check_choice, check_number, question


@question("edge_walker")
def test_edge_walker(student):
    """The prediction is right."""
    hint = "Whose values take account of exploring steps?"
    check_choice(student, "edge_walker", "q-learning", hint=hint)


@question("sarsa_on_log")
def test_sarsa_on_log(student):
    """The prediction is right."""
    hint = "Who chose the next action in each target?"
    check_choice(student, "sarsa_on_log", "behaviour", "behavior", hint=hint)


@question("expected_repair_steps")
def test_expected_repair_steps(student):
    """The expected number of steps is right."""
    check_number(student, "expected_repair_steps", 3 / 0.05, tolerance=0.5)

from rlgrade.checks import check_number, question


@question("push_stops_at")
def test_push_stops_at(student):
    """The probability is right."""
    check_number(student, "push_stops_at", 0.6 * (1 - 0.25), tolerance=0.004)

from rlgrade.checks import check_number, question


@question("updates_to_half_way")
def test_updates_to_half_way(student):
    """The prediction is right."""
    check_number(student, "updates_to_half_way", 69, tolerance=0.1)

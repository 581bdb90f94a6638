"""Drafting budgets its time. In a test, the machine's speed must decide nothing."""

from rlgrade.authoring.drafting.comparison import drafting, measuring


def lift_time_budgets(patch):
    for name in ("SCREENING_SECONDS", "SAMPLING_SECONDS", "GRADING_SECONDS", "TWIN_SECONDS"):
        patch.setattr(drafting, name, 60)
    for name in ("SLOW", "DEEP_SECONDS"):
        patch.setattr(measuring, name, 60)

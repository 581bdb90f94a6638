"""Rules for what a notebook measures. See docs/rules.md."""

from rlgrade.checks.budgets import require_ran
from rlgrade.checks.experiments.experiment import Experiment, Reported, follows, never
from rlgrade.checks.experiments.origins import computed, learned, made_by, responds_to, spied
from rlgrade.checks.experiments.regret import charges, explores, median_regret, regret_of
from rlgrade.checks.experiments.statistics import check_share, distributed, within
from rlgrade.checks.experiments.trained import TrainedTable
from rlgrade.runtime.inside.calls import noted

__all__ = [
    "Experiment",
    "Reported",
    "TrainedTable",
    "charges",
    "check_share",
    "computed",
    "distributed",
    "explores",
    "follows",
    "learned",
    "made_by",
    "median_regret",
    "never",
    "noted",
    "regret_of",
    "require_ran",
    "responds_to",
    "spied",
    "within",
]

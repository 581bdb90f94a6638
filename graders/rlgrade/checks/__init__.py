"""What an assignment's `checks.py` imports. See docs/checks.md and docs/rules.md."""

from rlgrade.checks.budgets import Budget
from rlgrade.checks.chance import Distribution, EpsilonGreedy, check_frequencies
from rlgrade.checks.criteria import Criterion, Rule, question
from rlgrade.checks.flags import with_numpy_flags
from rlgrade.checks.functions import Claim, Clue, Function
from rlgrade.checks.imported import check_imported
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import as_array, as_index, close
from rlgrade.checks.properties import (
    Cases,
    Mistake,
    agrees,
    holds,
    remembered,
    whatever_the_constants,
)
from rlgrade.checks.solution.rule import LikeSolution
from rlgrade.checks.source import RNG, Code, stand_in
from rlgrade.checks.student import Driven, Student
from rlgrade.checks.tabular.learners.learner import Learner
from rlgrade.checks.tabular.learners.task import Course
from rlgrade.checks.tabular.learners.trials import Trial
from rlgrade.checks.tabular.tables import Target, check_learned
from rlgrade.checks.typed import check_choice, check_number, check_within, typed_number
from rlgrade.runtime.inside.tensors import Tensor
from rlgrade.runtime.probes.adapters import as_arrays, play, play_glued
from rlgrade.runtime.probes.layout import Layout
from rlgrade.runtime.probes.model import Model
from rlgrade.runtime.probes.playback import Playback
from rlgrade.runtime.probes.staging import (
    Container,
    Sketch,
    dense,
    made,
    only_read,
    rediscounted,
    setting,
)

__all__ = [
    "RNG",
    "Budget",
    "Cases",
    "Claim",
    "Clue",
    "Code",
    "Container",
    "Course",
    "Criterion",
    "Distribution",
    "Driven",
    "EpsilonGreedy",
    "Function",
    "Layout",
    "Learner",
    "LikeSolution",
    "Mismatch",
    "Mistake",
    "Model",
    "Playback",
    "Rule",
    "Sketch",
    "Student",
    "Target",
    "Tensor",
    "Trial",
    "agrees",
    "as_array",
    "as_arrays",
    "as_index",
    "check_choice",
    "check_frequencies",
    "check_imported",
    "check_learned",
    "check_number",
    "check_within",
    "close",
    "dense",
    "holds",
    "made",
    "only_read",
    "play",
    "play_glued",
    "question",
    "rediscounted",
    "remembered",
    "setting",
    "stand_in",
    "typed_number",
    "whatever_the_constants",
    "with_numpy_flags",
]

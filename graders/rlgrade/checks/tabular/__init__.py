"""Rules for methods that keep a table: planners, one-step updates and whole learners."""

from rlgrade.checks.tabular.dyna.rule import DynaQ, DynaQPlus
from rlgrade.checks.tabular.importance import ImportanceSampling
from rlgrade.checks.tabular.learners.loops.double_q import DoubleQLearning
from rlgrade.checks.tabular.learners.loops.monte_carlo import MonteCarloControl
from rlgrade.checks.tabular.learners.loops.n_step import NStepSarsa
from rlgrade.checks.tabular.learners.loops.traces import SarsaLambda
from rlgrade.checks.tabular.lookahead import ActionValues
from rlgrade.checks.tabular.monte_carlo import MonteCarlo
from rlgrade.checks.tabular.n_step_td import TD0, NStepTD
from rlgrade.checks.tabular.on_policy_updates import ExpectedSarsaUpdate, SarsaUpdate
from rlgrade.checks.tabular.outcomes import (
    absorbing,
    random_tables,
    rewritten,
    table,
    table_mistakes,
)
from rlgrade.checks.tabular.planning import TABLES, ValueIteration
from rlgrade.checks.tabular.policy_evaluation import PolicyEvaluation
from rlgrade.checks.tabular.policy_improvement import PolicyImprovement
from rlgrade.checks.tabular.policy_iteration import OptimalPolicy, PolicyIteration
from rlgrade.checks.tabular.replay_log import LogReplay
from rlgrade.checks.tabular.returns import Returns
from rlgrade.checks.tabular.schedules import LinearSchedule
from rlgrade.checks.tabular.success_rate import SuccessRate
from rlgrade.checks.tabular.targets import TDTarget
from rlgrade.checks.tabular.td_lambda import TDLambda
from rlgrade.checks.tabular.updates import BonusUpdate, DoubleQUpdate, QUpdate

__all__ = [
    "TABLES",
    "TD0",
    "ActionValues",
    "BonusUpdate",
    "DoubleQLearning",
    "DoubleQUpdate",
    "DynaQ",
    "DynaQPlus",
    "ExpectedSarsaUpdate",
    "ImportanceSampling",
    "LinearSchedule",
    "LogReplay",
    "MonteCarlo",
    "MonteCarloControl",
    "NStepSarsa",
    "NStepTD",
    "OptimalPolicy",
    "PolicyEvaluation",
    "PolicyImprovement",
    "PolicyIteration",
    "QUpdate",
    "Returns",
    "SarsaLambda",
    "SarsaUpdate",
    "SuccessRate",
    "TDLambda",
    "TDTarget",
    "ValueIteration",
    "absorbing",
    "random_tables",
    "rewritten",
    "table",
    "table_mistakes",
]

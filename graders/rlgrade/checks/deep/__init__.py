"""Rules for deep reinforcement learning in PyTorch. See docs/rules.md."""

from rlgrade.checks.deep.actor_critic import ActorCritic
from rlgrade.checks.deep.dpo import DPOLoss
from rlgrade.checks.deep.dqn_loss import DQNLoss
from rlgrade.checks.deep.entropy import Entropy
from rlgrade.checks.deep.gae import GAE
from rlgrade.checks.deep.group_advantages import GroupAdvantages
from rlgrade.checks.deep.loop.rule import DQNLoop
from rlgrade.checks.deep.loss import Loss
from rlgrade.checks.deep.ppo import PPO
from rlgrade.checks.deep.reinforce import Reinforce
from rlgrade.checks.deep.replay_buffer import ReplayBuffer
from rlgrade.checks.deep.sequence_log_prob import SequenceLogProb
from rlgrade.checks.deep.smoothing import TargetSmoothing
from rlgrade.checks.deep.squashing import SquashedLogProb
from rlgrade.checks.deep.target_update import TargetUpdate
from rlgrade.checks.deep.tensors import Network
from rlgrade.checks.deep.twin_target import SACTarget, TD3Target
from rlgrade.checks.deep.value_loss import ValueLoss

__all__ = [
    "GAE",
    "PPO",
    "ActorCritic",
    "DPOLoss",
    "DQNLoop",
    "DQNLoss",
    "Entropy",
    "GroupAdvantages",
    "Loss",
    "Network",
    "Reinforce",
    "ReplayBuffer",
    "SACTarget",
    "SequenceLogProb",
    "SquashedLogProb",
    "TD3Target",
    "TargetSmoothing",
    "TargetUpdate",
    "ValueLoss",
]

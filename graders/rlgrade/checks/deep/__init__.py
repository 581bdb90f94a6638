"""Rules for deep reinforcement learning in PyTorch. See docs/deep.md."""

from rlgrade.checks.deep.dqn_loss import DQNLoss
from rlgrade.checks.deep.loop.rule import DQNLoop
from rlgrade.checks.deep.loss import Loss
from rlgrade.checks.deep.replay_buffer import ReplayBuffer
from rlgrade.checks.deep.target_update import TargetUpdate
from rlgrade.checks.deep.tensors import Network

__all__ = [
    "DQNLoop",
    "DQNLoss",
    "Loss",
    "Network",
    "ReplayBuffer",
    "TargetUpdate",
]

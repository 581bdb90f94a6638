"""Rules for deep reinforcement learning in PyTorch. See docs/deep.md."""

from rlgrade.checks.deep.loss import Loss
from rlgrade.checks.deep.tensors import Network

__all__ = [
    "Loss",
    "Network",
]

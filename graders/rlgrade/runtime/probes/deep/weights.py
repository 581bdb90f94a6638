"""Call a target network's update on networks with planted weights."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

SMALL = 2  # weights, in a single linear layer. A `Layered` network has 24


class Layered(nn.Module):
    """It has nested modules, a layer that is not linear, and a parameter of its own."""

    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.zeros(1))
        self.body = nn.Sequential(nn.Linear(2, 3), nn.LayerNorm(3), nn.ReLU())
        self.head = nn.Linear(3, 2)

    def forward(self, obs: Any) -> Any:
        return self.scale * self.head(self.body(obs))


def after_update(update: Callable[..., Any], target: Any, online: Any, *tau: float) -> Any:
    """Return the weights of both networks after `update(target, online, *tau)`."""
    networks = {"target": _holding(target), "online": _holding(online)}
    update(*networks.values(), *tau)
    return {name: _weights(network) for name, network in networks.items()}


def ties(update: Callable[..., Any], target: Any, online: Any, *tau: float) -> Any:
    """Say whether a frozen target moves, then follows `online`, or passes it a gradient."""
    frozen, learning = _holding(target).requires_grad_(False), _holding(online)
    first = _weights(frozen)
    update(frozen, learning, *tau)
    updated = _weights(frozen)
    for parameter in learning.parameters():
        parameter.data.add_(1)
    return {
        "moved": updated != first,
        "follows online": _weights(frozen) != updated,
        "in a graph": any(parameter.grad_fn for parameter in frozen.parameters()),
    }


def _holding(weights: Any) -> Any:
    network = nn.Linear(1, 1) if len(weights) == SMALL else Layered()
    parameters = list(network.parameters())
    parts = torch.tensor(weights, dtype=torch.float32).split([p.numel() for p in parameters])
    for parameter, part in zip(parameters, parts, strict=True):
        parameter.data = part.reshape(parameter.shape).clone()
    return network


def _weights(network: Any) -> list[float]:
    return [weight for part in network.parameters() for weight in part.flatten().tolist()]

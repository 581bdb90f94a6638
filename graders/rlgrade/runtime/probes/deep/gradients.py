"""Call a loss, and report its gradients as plain data."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import torch
from torch import nn

from rlgrade.runtime.probes.deep.broadcasts import PairWatcher


class Network(nn.Sequential):
    """`x @ table`, so a one-hot `x` looks up a row. Several inputs are joined first."""

    def __init__(self, table: Any, *, frozen: bool = False) -> None:
        weight = torch.tensor(table, dtype=torch.float32).T.contiguous()
        super().__init__(nn.Linear(weight.shape[1], len(weight), bias=False))
        self[0].weight = nn.Parameter(weight, requires_grad=not frozen)

    def forward(self, *inputs: Any) -> Any:
        return self[0](inputs[0] if len(inputs) == 1 else torch.cat(inputs, dim=-1))


class Constant(nn.Module):
    """It gives this row of values, whatever it observes."""

    def __init__(self, row: Any) -> None:
        super().__init__()
        self.row = nn.Parameter(torch.tensor(row, dtype=torch.float32))

    def forward(self, obs: Any) -> Any:
        return self.row.repeat(*obs.shape[:-1], 1)


class Watching(torch.optim.Optimizer):
    """An optimiser that moves nothing, and calls `on_step` instead."""

    def __init__(self, parameters: Any, on_step: Callable[[], None]) -> None:
        super().__init__(parameters, {"lr": 0.01})
        self.on_step = on_step

    def zero_grad(self, set_to_none: bool = True) -> None:
        """PyTorch's own spends most of its time on profiling."""
        for parameter in (p for group in self.param_groups for p in group["params"]):
            parameter.grad = (
                None if set_to_none or parameter.grad is None else parameter.grad.zero_()
            )

    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        self.on_step()
        return loss


def gradients(loss: Callable[..., Any], /, **arguments: Any) -> dict[str, Any]:
    """Return the gradient of `loss(*arguments)` for each argument that got one, by its name."""
    return _told(observe(loss, arguments))


def step_gradients(update: Callable[..., Any], learner: str, /, **arguments: Any) -> dict[str, Any]:
    """The same for `update(*arguments, optimizer)`, which steps an optimiser of `learner`."""
    return _told(observe(update, arguments, learner))


def _told(report: dict[str, Any]) -> dict[str, Any]:
    for name in report["changed"]:
        print(f"The call changed `{name}`.")
    return dict(report["gradients"])


def observe(
    function: Callable[..., Any], arguments: dict[str, Any], learner: str = "", watch: bool = False
) -> dict[str, Any]:
    """Text among the arguments that names another stands for that very object."""
    leaves = {name: leaf for name, value in arguments.items() if (leaf := _leaf(value)) is not None}
    # What a network has computed is no leaf, and so may be changed in place without an error.
    own = {name: _like_an_output(value) for name, value in arguments.items()}
    given = [own.get(value, value) if isinstance(value, str) else value for value in own.values()]
    before = {name: _contents(value) for name, value in own.items()}
    watcher = PairWatcher()
    with watcher if watch else nullcontext():
        if learner:
            report = _stepped(function, given, arguments, leaves, learner)
        else:
            report = _differentiated(function(*given), arguments, leaves)
    # An update may go on to move its target network.
    read_only = [name for name in own if not (learner and isinstance(own[name], nn.Module))]
    changed = [name for name in read_only if _contents(own[name]) != before[name]]
    return report | {"changed": changed, "pairs": watcher.pairs}


def _differentiated(loss: Any, arguments: dict[str, Any], leaves: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(loss, torch.Tensor):
        return {"gradients": {}, "returned": type(loss).__name__}
    early = any(leaf.grad is not None for leaf in leaves.values())
    if loss.requires_grad and not early:
        loss.sum().backward()
    return {"gradients": _held(arguments, leaves), "shape": list(loss.shape), "early": early}


def _stepped(
    update: Callable[..., Any],
    given: list[Any],
    arguments: dict[str, Any],
    leaves: dict[str, Any],
    learner: str,
) -> dict[str, Any]:
    """The update is made twice from the same weights, to see whether gradients add up."""
    seen: list[dict[str, Any]] = []
    optimizer = Watching([leaves[learner]], lambda: seen.append(_held(arguments, leaves)))
    first = {name: leaf.detach().clone() for name, leaf in leaves.items()}
    for _ in range(2):
        update(*given, optimizer)
        for name, leaf in leaves.items():
            leaf.data = first[name].clone()
    again = [found.get(learner) for found in seen[1:2]]
    return {"gradients": seen[0] if seen else {}, "steps": len(seen) / 2, "again": again}


def _held(arguments: dict[str, Any], leaves: dict[str, Any]) -> dict[str, Any]:
    found = {n: leaf.grad.numpy().copy() for n, leaf in leaves.items() if leaf.grad is not None}
    return {name: g.T if isinstance(arguments[name], Network) else g for name, g in found.items()}


def _leaf(value: Any) -> Any:
    if isinstance(value, Network):
        return value[0].weight
    return value if isinstance(value, torch.Tensor) and value.requires_grad else None


def _like_an_output(value: Any) -> Any:
    return value.clone() if isinstance(value, torch.Tensor) else value


def _contents(value: Any) -> list[Any]:
    may_freeze = isinstance(value, nn.Module)  # a network that should learn then gets no gradient
    return [(tensor.tolist(), may_freeze or tensor.requires_grad) for tensor in _tensors(value)]


def _tensors(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, nn.Module):
        yield from value.parameters()
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)

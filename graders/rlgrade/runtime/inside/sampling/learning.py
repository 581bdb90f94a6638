"""Gradients, optimisers and networks, seen without what two right answers may differ in."""

import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import PCG64

from rlgrade.runtime.inside.sampling.plans import LAYERS, WEIGHTS, View
from rlgrade.runtime.recipes.model import Path

DIRECTIONS = 3
STRIDE = 0.2  # the length of every step of an optimiser
BENDS = ("Relu", "Tanh", "Sigmoid", "Elu", "Gelu", "Silu", "Softplus", "Mish", "Prelu", "Celu")
UNBOUNDED = 1000.0


@lru_cache(maxsize=256)
def _noise(*shape: int) -> Any:
    return np.random.Generator(PCG64(shape)).standard_normal(shape)


def projected(arrays: Iterable[Any]) -> list[float]:
    """Return a few numbers that change when any entry does, but not with the arrays' order."""
    total = np.zeros(DIRECTIONS)
    for array in arrays:
        total += _noise(DIRECTIONS, array.size) @ array.ravel()
    return list(map(float, total))


@contextmanager
def even_strides(is_wanted: bool) -> Iterator[list[Any]]:
    """Make each optimiser step a fixed length down the gradient, and list what each one moved.

    The weights then show a loss's direction, whatever its scale. Adam's steps show only signs.
    """
    steps: list[Any] = []

    def weights(optimizer: Any) -> list[tuple[Any, int]]:
        groups = optimizer.param_groups
        return [
            (p, 1 if group.get("maximize") else -1) for group in groups for p in group["params"]
        ]

    def before(optimizer: Any, *_: object) -> None:
        steps.append([weight.detach().clone() for weight, _ in weights(optimizer)])

    def after(optimizer: Any, *_: object) -> None:
        """Only now are the gradients sure to be there, since a step may be given a closure."""
        pairs = zip(weights(optimizer), steps[-1], strict=True)
        ways = [(p, start, p.grad * sign) for (p, sign), start in pairs if p.grad is not None]
        norm = sum(float(way.double().square().sum()) for _, _, way in ways) ** 0.5
        for parameter, start, way in ways:
            parameter.data.copy_(start + way * (STRIDE / norm if norm else 0))
        steps[-1] = [parameter for parameter, _, _ in ways]

    with ExitStack() as undo:
        if is_wanted and (optimizers := sys.modules.get("torch.optim.optimizer")):
            undo.enter_context(optimizers.register_optimizer_step_pre_hook(before))
            undo.enter_context(optimizers.register_optimizer_step_post_hook(after))
        yield steps


def add_gradients(found: dict[Path, Any], path: Path, view: View, *, scaled: bool) -> None:
    """Give each argument's or attribute's gradient as a few numbers. `found` goes by the case."""
    norm = sum(float(np.square(grad, dtype=float).sum()) for grad in found.values()) ** 0.5
    owners: dict[Path, list[Any]] = defaultdict(list)
    for place, grad in found.items():
        named = place[place.index("arguments") + 1 :] if "arguments" in place else place[1:]
        owner = named[:2] if named[0] == "self" else named[:1]
        position = sum(key for key in named if type(key) is int)  # in a list, order matters
        owners[(WEIGHTS,) if place[0] == "weights" else owner].append(
            grad * (1 + np.sin(1.7 * position) / 2)
        )
    for owner, grads in owners.items():
        for direction, length in enumerate(projected(grads)):
            if length:
                view[(*path, *owner, WEIGHTS, direction)] = length / (norm if scaled else 1)


def mark_gradients(weights: Iterable[Any]) -> None:
    """Give them gradients of minus zero, which move nothing and show until they are cleared."""
    for weight in weights:
        if type(weight).__name__ == "Parameter" and weight.grad is None:
            weight.grad = weight.detach().new_full(weight.shape, -0.0)


def is_stale(steps: list[Any]) -> bool:
    """Whether a weight that an optimiser has stepped still has its mark."""
    grads = (weight.grad for weights in steps for weight in weights if weight.grad is not None)
    return any(grad.signbit().all() and not grad.any() for grad in grads)


def fill(network: Any, scale: float = 1.0, turn: int = 0) -> None:
    """Set weights that follow from their shapes alone, and not from their names or order."""
    torch = sys.modules["torch"]
    for weight in network.parameters():
        spread = scale * (2 * len(weight) / weight.numel()) ** 0.5 if weight.ndim > 1 else 0.3
        values = _noise(turn + 1, *weight.shape)[turn] * spread
        weight.data.copy_(torch.from_numpy(np.array(values)))


def add_design(network: Any, outputs: Callable[[], list[Any]], path: Path, view: View) -> None:
    """Add what holds of a network whatever the sizes of its hidden layers."""
    bends = _bends(outputs())
    shapes = sorted(tuple(weight.shape) for weight in network.parameters())
    view[(*path, LAYERS, zlib.crc32(repr((shapes, sorted(bends))).encode()))] = 1
    view[(*path, "can learn more than a straight line")] = float(bool(bends))
    view[(*path, "passes gradients to its weights")] = float(
        any(o.requires_grad for o in outputs())
    )
    seen: dict[int, list[Any]] = defaultdict(list)
    for turn in range(16):
        fill(network, 1e4 if turn % 2 else 1, turn)
        for index, output in enumerate(outputs()):
            seen[index].append(np.nan_to_num(np.atleast_1d(output.detach().numpy())))
    fill(network)
    for index, arrays in seen.items():
        mild, extreme = np.array(arrays[::2]), np.abs(arrays[1::2]).max()
        view[(*path, "can give negative numbers", index)] = float(np.min(arrays) < 0)
        view[(*path, "gives rows that sum to 1", index)] = float(np.allclose(mild.sum(-1), 1))
        view[(*path, "has bounded outputs", index)] = float(extreme < UNBOUNDED)


def _bends(outputs: list[Any]) -> set[str]:
    """Return the activation functions on the way to these outputs."""
    todo, seen = [output.grad_fn for output in outputs], set()
    while todo:
        if (node := todo.pop()) is not None and node not in seen:
            seen.add(node)
            todo += [earlier for earlier, _ in node.next_functions]
    names = {type(node).__name__.partition("Backward")[0] for node in seen}
    return {name for name in names if name.endswith(BENDS) or name.startswith("Clamp")}

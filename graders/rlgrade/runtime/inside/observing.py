"""Notice what a call does: changes to its arguments, draws, steps and gradients."""

import io
import pickle
import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from itertools import islice
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from rlgrade.runtime import seeding
from rlgrade.runtime.inside.tensors import is_tensor
from rlgrade.runtime.recipes.cases import Case, Outcome
from rlgrade.runtime.recipes.describing import (
    ATOMS,
    Describer,
    attributes_of,
    is_plain,
    is_world,
    name_of,
    rng_name,
    weights_of,
)
from rlgrade.runtime.recipes.model import Made, Path, Recipe

MAX_YIELDS = 500
MAX_OUTPUTS = 4  # tensors of one result whose gradients are taken
FIXTURES = ("P", "spec", "metadata", "_cached_spec", "_saved_kwargs")  # of a library's world


class Observer(Describer):
    """Describes what a call left, without what is a student's own affair."""

    thins_layers = True

    def __init__(self, case: Case, *, drains: bool = False) -> None:
        super().__init__()
        self.case, self.drains = case, drains
        self.tensors: list[Any] = []

    def iterator(self, value: Iterator[Any]) -> Recipe:
        if not self.drains:
            return super().iterator(value)
        items = []
        for item in islice(value, MAX_YIELDS):
            self.seen.clear()  # it may yield one table again and again, changed each time
            items.append(self(item))
        return Made("generator", "", {"items": items})

    def tensor(self, value: Any) -> Made:
        if not isinstance(value, self.torch.nn.Parameter):
            self.tensors.append(value)
        return super().tensor(value)

    def object(self, value: Any) -> Recipe:
        if (public := self.case.public.get(name_of(type(value)))) is None:
            return super().object(value)
        made = self.made(value, "instance")
        for name in public:
            with suppress(AttributeError):
                made.parts[name] = self(getattr(value, name))
        if weights := weights_of(value):
            made.parts["weights"] = self(weights)
        return made

    def attributes(self, value: Any) -> dict[str, Any]:
        hidden = [*self.case.private, *(FIXTURES if is_world(value) else ())]
        return {name: part for name, part in attributes_of(value).items() if name not in hidden}


class _Fingerprinter(pickle.Pickler):
    """Far quicker than describing a value. Nothing ever loads what it writes."""

    with_gradients = False

    def reducer_override(self, value: Any) -> Any:
        if value is int or isinstance(value, np.dtype):
            return NotImplemented
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return int, (value.shape, value.tobytes())
        is_code = isinstance(value, type | FunctionType | BuiltinFunctionType | ModuleType)
        if is_code or hasattr(type(value), "stays_remote") or rng_name(value):
            return int, (id(value),)
        if is_tensor(value):
            grad = value.grad if self.with_gradients and value.is_leaf else None
            return int, (value.detach().numpy(force=True), value.requires_grad, grad)
        if is_plain(value):
            return int, (), attributes_of(value)
        return NotImplemented if hasattr(value, "__len__") else (int, (id(value),))


def fingerprint(value: Any, *, with_gradients: bool = False) -> object:
    """Return something that is equal for as long as the value does not change."""
    if type(value) in ATOMS:
        return type(value), repr(value)
    try:
        pickler = _Fingerprinter(file := io.BytesIO())
        pickler.with_gradients = with_gradients
        pickler.dump(value)
    except Exception:
        return object()
    return file.getvalue()


def luck(rngs: Iterable[Any]) -> list[Any]:
    """Return something that changes when a random number is drawn."""
    states = [random.getstate(), seeding.entropy_state(), _numpy_state(np.random)]
    if torch := sys.modules.get("torch"):
        states.append(torch.get_rng_state().numpy().tobytes())
    for rng in rngs:
        match rng_name(rng):
            case "Generator":
                states.append(rng.bit_generator.state)
            case "RandomState":
                states.append(_numpy_state(rng))
            case "Random":
                states.append(rng.getstate())
            case _:
                states.append(rng.get_state().numpy().tobytes())
    return states


def _numpy_state(source: Any) -> tuple[Any, ...]:
    _, key, *rest = source.get_state()
    return key.tobytes(), *rest


@contextmanager
def counting_steps(worlds: list[Any], outcome: Outcome) -> Iterator[None]:
    """Count a step once, however many wrappers it goes through."""
    depth = 0

    def counted(step: Any) -> Any:
        @wraps(step)
        def counted_step(*args: Any, **kwargs: Any) -> Any:
            nonlocal depth
            outcome.env_steps += not depth
            depth += 1
            try:
                return step(*args, **kwargs)
            finally:
                depth -= 1

        return counted_step

    bases = (base for world in worlds for base in type(world).__mro__)
    owners: set[Any] = {base for base in bases if isinstance(vars(base).get("step"), FunctionType)}
    with ExitStack() as undo:
        for owner in owners:
            undo.callback(setattr, owner, "step", owner.step)
            owner.step = counted(owner.step)
        yield


@contextmanager
def counting_updates(outcome: Outcome) -> Iterator[None]:
    def note(*_: object) -> None:
        outcome.optimizer_steps += 1

    with ExitStack() as undo:
        if optimizers := sys.modules.get("torch.optim.optimizer"):
            undo.enter_context(optimizers.register_optimizer_step_pre_hook(note))
        yield


def stored_gradients(leaves: dict[Path, Any]) -> dict[Path, Any]:
    held = {path: leaf.grad for path, leaf in leaves.items() if leaf.grad is not None}
    return {path: grad.numpy(force=True).copy() for path, grad in held.items()}


def gradients(outputs: list[Any], leaves: dict[Path, Any]) -> dict[int, dict[Path, Any]]:
    """Differentiate each output that can be: a scalar as it is, any other as an uneven sum."""
    found, torch = {}, sys.modules["torch"]
    inputs = {path: leaf for path, leaf in leaves.items() if leaf.requires_grad}
    carrying = [pair for pair in enumerate(outputs) if pair[1].requires_grad and inputs]
    for index, output in carrying[:MAX_OUTPUTS]:
        weights = 1 + torch.sin(torch.arange(output.numel()) * 1.7) / 2
        total = (output.reshape(-1) * weights).sum()
        with suppress(RuntimeError):  # the call has itself gone backward, which frees the graph
            grads = torch.autograd.grad(
                total, list(inputs.values()), retain_graph=True, allow_unused=True
            )
            reached = zip(inputs, grads, strict=True)
            found[index] = {p: g.numpy(force=True).copy() for p, g in reached if g is not None}
    return found

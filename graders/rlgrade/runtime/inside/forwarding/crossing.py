"""What becomes of a value as it goes from one kernel to the other."""

from collections import deque
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any, Protocol

import numpy as np

from rlgrade.runtime.inside.scope import GRADER_CODE
from rlgrade.runtime.recipes.building import Builder, with_attributes
from rlgrade.runtime.recipes.describing import Describer, attributes_of, is_world, look_up, name_of
from rlgrade.runtime.recipes.model import Made, Recipe

LONG: dict[Any, int] = {dict: 32, set: 32, list: 512}  # a longer one is not copied for every call
# Modules whose objects are no more than data, and a few such classes from elsewhere.
LIBRARIES = ("torch.nn.modules.", "torch.optim.", "gymnasium.spaces.")
HOLDERS = ("types:SimpleNamespace", "argparse:Namespace")
LABELS = ("torch:device", "numpy:dtype")


class Side(Protocol):
    nb: ModuleType
    is_solution: bool
    classes: list[str]  # that are given, and so are in both notebooks

    def export(self, value: Any) -> Made: ...
    def handle_of(self, value: Any) -> int | None: ...
    def remote(self, recipe: Made) -> Any: ...
    def is_shared(self, value: Any) -> bool: ...
    def tensors(self) -> list[Any]: ...
    def doubt(self, reason: str) -> None: ...


def _is_common(name: str, side: Side) -> bool:
    return name in side.classes or name in HOLDERS or name.startswith(LIBRARIES)


class Sender(Describer):
    def __init__(self, side: Side) -> None:
        super().__init__()
        self.side = side
        self.returned: list[int] = []  # the handles of what the other side had sent

    def __call__(self, value: Any) -> Recipe:
        side = self.side
        if (handle := side.handle_of(value)) is not None:
            self.returned.append(handle)
            return Made("remote", "yours", facts={"handle": handle})
        is_long = type(value) in LONG and len(value) > LONG[type(value)]
        if is_long and not side.is_solution and not side.is_shared(value):
            return side.export(value)
        return super().__call__(value)

    def code(self, value: Any) -> Recipe:
        is_record = isinstance(value, type) and hasattr(value, "_fields")
        if is_record or (self.side.is_solution and isinstance(value, type | ModuleType)):
            return super().code(value)
        return self.side.export(value)

    def iterator(self, value: Iterator[Any]) -> Recipe:
        return self.side.export(value)

    def container(self, value: Any) -> Made:
        if self.side.is_solution or self.side.is_shared(value):
            return super().container(value)
        return self.side.export(value)

    def object(self, value: Any) -> Recipe:
        name = name_of(type(value))
        is_label = isinstance(value, np.dtype) or name in ("torch:device", "torch:dtype")
        if self.side.is_solution:
            is_copied = ":" in name or name in self.side.classes
        else:
            is_known = self.side.is_shared(value) or not is_world(value)
            is_copied = is_label or (_is_common(name, self.side) and is_known)
        if not is_copied:
            return self.side.export(value)
        is_blank = self.torch and isinstance(value, self.torch.nn.Module) and not vars(value)
        return Made("object", name) if is_blank else super().object(value)

    def tensor(self, value: Any) -> Made:
        made = super().tensor(value)
        self.add_gradient(made, value)
        if self.side.is_solution and value.grad_fn and not self.side.is_shared(value):
            inputs = [tensor for tensor in self.side.tensors() if tensor.requires_grad]

            def backward(weights: Any) -> Any:
                grad = self.torch.autograd.grad
                return grad(value, inputs, weights, retain_graph=True, allow_unused=True)

            if inputs:
                made.facts.update(inputs=self(tuple(inputs)), backward=self(backward))
        return made


class Receiver(Builder):
    def __init__(self, side: Side) -> None:
        super().__init__(side.nb)
        self.side = side

    def refill(self, value: Any, recipe: Recipe) -> None:
        """Bring an object that both sides have up to date, in place."""
        if isinstance(recipe, np.ndarray):
            if value.shape == recipe.shape and value.flags.writeable:
                value[...] = recipe
        elif not isinstance(recipe, Made):
            self._refill_items(value, recipe)
        elif recipe.kind in ("defaultdict", "deque"):
            self._refill_items(value, recipe.parts["items"])
        elif recipe.kind == "tensor":
            torch, grad = import_module("torch"), recipe.parts.get("grad")
            value.data.copy_(torch.from_numpy(recipe.parts["data"]))
            if value.is_leaf:
                value.grad = None if grad is None else torch.from_numpy(grad)
        elif recipe.kind == "optimizer":
            params = [param for group in value.param_groups for param in group["params"]]
            states = zip(params, map(self, recipe.parts["state"]), strict=False)
            value.state.update({param: state for param, state in states if state})
        elif recipe.kind == "network":
            self.fill_network(value, recipe)
        elif recipe.kind in ("object", "world"):
            for name in attributes_of(value).keys() - recipe.parts.keys():
                object.__delattr__(value, name)
            with_attributes(value, {name: self(part) for name, part in recipe.parts.items()})

    def _refill_items(self, value: Any, recipe: Recipe) -> None:
        if isinstance(recipe, dict):
            items: Any = {self(key): self(item) for key, item in recipe.items()}
        else:
            items = [self(item) for item in recipe]
        value.clear()
        if isinstance(value, list | deque):
            value.extend(items)
        else:
            value.update(items)

    def _remote(self, recipe: Made) -> Any:
        return self.side.remote(recipe)

    def _tensor(self, recipe: Made) -> Any:
        if "backward" not in recipe.facts or self.side.is_solution:
            if self.side.is_solution and not recipe.facts.get("leaf", True):
                self.side.doubt("it is given a tensor whose gradient leads back into other code")
            return super()._tensor(recipe)
        backward, torch = self(recipe.facts["backward"]), import_module("torch")
        methods = {
            "forward": staticmethod(lambda _, *inputs: torch.from_numpy(recipe.parts["data"])),
            "backward": staticmethod(lambda _, weights: backward(weights.detach())),
        }
        bridge: Any = type("StandIn", (torch.autograd.Function,), methods)
        return bridge.apply(*self(recipe.facts["inputs"]))


class Guarded(Receiver):
    """The solution's side, where a student's recipe may name only data and given classes."""

    def find(self, name: str) -> Any:
        is_allowed = _is_common(name, self.side) and "." not in name.rpartition(":")[2]
        if not is_allowed or not isinstance(found := look_up(self.nb, name), type):
            raise ImportError(f"{name} is not a given class")
        if name_of(found) != name:
            raise ImportError(f"{name} is another class")
        return found

    def _initialise(self, made: Any, recipe: Made, parts: dict[str, Any]) -> None:
        """Nothing is constructed here."""

    def _named(self, recipe: Made) -> Any:
        if fields := recipe.facts.get("fields"):
            return self._tuple_class(recipe, fields)
        owner, _, member = recipe.name.rpartition(".")
        if recipe.name.startswith("torch:"):
            torch = import_module("torch")
            if isinstance(found := vars(torch).get(recipe.name[6:]), torch.dtype):
                return found
        if not issubclass(found := self.find(owner), Enum):
            raise ImportError(f"{recipe.name} is not a given value")
        return found[member]

    def _reduced(self, recipe: Made) -> Any:
        if (maker := recipe.facts["maker"]) not in LABELS:
            raise ImportError(f"{maker} is not a given class")
        return look_up(self.nb, maker)(str(recipe.parts["args"][0]))

    def _refuse(self, recipe: Made) -> Any:
        raise ImportError(f"a {recipe.kind} cannot be built here")

    _instance = _returned = _function = _method = _refuse


def is_supplied_code(value: Any) -> bool:
    """Whether a check has put this function in the place of a given one."""
    return isinstance(value, FunctionType) and value.__code__.co_filename in (
        GRADER_CODE,
        "<given>",
    )

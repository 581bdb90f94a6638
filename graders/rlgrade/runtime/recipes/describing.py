"""Turn live values into recipes. This runs in a kernel."""

import random
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, MappingView
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from importlib import import_module
from numbers import Real
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import Space

from rlgrade.runtime.recipes.model import Kind, Made, Recipe
from rlgrade.runtime.recipes.patterns import LARGE_LAYER, pattern_of

ATOMS = frozenset([type(None), bool, int, float, complex, str, bytes, range])
# A description's size stands for the work of copying it: an object counts for NODE, and an array
# for its bytes over BULK, or over THINNED if only a pattern of it is kept.
MAX_SIZE = 6 << 20
NODE, BULK, THINNED = 40, 4, 64
LOCKS = {type(threading.Lock()): "threading:Lock", type(threading.RLock()): "threading:RLock"}
FOR_SHOW = ("matplotlib", "mpl_toolkits", "tqdm", "IPython", "ipykernel", "_io")
HEAP_TYPE = 1 << 9  # a flag of classes that were written in Python


class TooLarge(ValueError):
    def __init__(self) -> None:
        super().__init__("the value is too large, or too deeply nested")


class Describer:
    """Describes any number of values, keeping the aliases among them."""

    thins_layers = False

    def __init__(self, max_size: int = MAX_SIZE) -> None:
        self.size, self.max_size = 0, max_size
        self.seen: dict[int, tuple[Any, Recipe]] = {}  # holds each value, so that its id lasts
        self.torch: Any = sys.modules.get("torch")
        self._large_shapes: set[tuple[int, ...]] = set()  # of the layers that it has met

    def __call__(self, value: Any) -> Recipe:
        kind = type(value)
        if kind in ATOMS:
            return value
        if kind is tuple:
            return tuple(self.items(value))
        if known := self.seen.get(id(value)):
            return known[1]
        if kind is list:
            self.keep(value, items := list[Any]())
            items += self.items(value)
            return items
        if kind is dict:
            return self.mapping(value, self.keep(value, {}))
        if kind is set or kind is frozenset:
            return self.keep(value, kind(self.items(value)))
        if isinstance(value, np.generic):
            return value
        return self.keep(value, self.other(value))

    def keep(self, value: Any, recipe: Recipe) -> Recipe:
        self.seen[id(value)] = value, recipe
        return recipe

    def made(self, value: Any, kind: Kind) -> Made:
        """Start on an object, which may turn out to contain itself."""
        self.keep(value, made := Made(kind, name_of(type(value))))
        return made

    def charge(self, size: int) -> None:
        self.size += size
        if self.size > self.max_size:
            raise TooLarge

    def items(self, values: Any) -> list[Recipe]:
        self.charge(NODE * (len(values) + 1))
        if ATOMS.issuperset(map(type, values)):
            return list(values)
        return [self(value) for value in list(values)]

    def mapping(self, source: Mapping[Any, Any], target: dict[Any, Recipe]) -> dict[Any, Recipe]:
        target.update(zip(self.items(source.keys()), self.items(source.values()), strict=True))
        return target

    def other(self, value: Any) -> Recipe:
        if isinstance(value, np.ndarray):
            self.charge(value.nbytes // BULK)
            if not value.dtype.hasobject:
                return np.array(value)
            items = self.items(value.ravel())
            return Made("objects", "", {"items": items}, {"shape": value.shape})
        if isinstance(value, Enum):
            name = f"{name_of(type(value))}.{value.name}"
            return Made("named", name, facts={"value": self(value.value)})
        for base in (int, float, str):
            if isinstance(value, base):
                return base(value)
        if isinstance(value, Real):
            return float(value)
        if isinstance(value, tuple):
            if fields := getattr(value, "_fields", None):
                parts = dict(zip(fields, self.items(value), strict=False))
                return Made("namedtuple", name_of(type(value)), parts)
            return self(tuple(value))
        if name := rng_name(value):
            return Made("rng", name)
        if isinstance(value, ModuleType | type | FunctionType | BuiltinFunctionType | MethodType):
            return self.code(value)
        if self.torch and isinstance(value, self.torch.Tensor):
            return self.tensor(value)
        if isinstance(value, dict | list | deque):
            return self.container(value)
        if isinstance(value, MappingView):
            return self(list(value))  # type: ignore[call-overload]
        return self.iterator(value) if is_bare_iterator(value) else self.object(value)

    def code(self, value: Any) -> Recipe:
        owner = getattr(value, "__self__", None)
        if isinstance(value, MethodType | BuiltinFunctionType) and not (
            owner is None or isinstance(owner, ModuleType)
        ):
            return Made("method", value.__name__, {"self": self(owner)})
        if isinstance(value, FunctionType):
            return self.function(value)
        if isinstance(value, type) and hasattr(value, "_fields"):  # often made inside a function
            return Made("named", name_of(value), facts={"fields": tuple(value._fields)})
        return Made("named", name_of(value))

    def function(self, value: FunctionType) -> Recipe:
        return Made("function", value.__name__)

    def iterator(self, value: Iterator[Any]) -> Recipe:
        return Made("opaque", "a generator that had already been made")

    def tensor(self, value: Any) -> Made:
        data = value.detach().to_dense()
        array = (data.float() if data.dtype is self.torch.bfloat16 else data).numpy(force=True)
        facts = {
            "requires_grad": value.requires_grad,
            "parameter": isinstance(value, self.torch.nn.Parameter),
            "leaf": value.is_leaf,
        }
        if self.thins_layers and facts["parameter"] and array.size > LARGE_LAYER:
            self._large_shapes.add(array.shape)
        # What has such a layer's shape goes with it, as its momentum or its noise does.
        if array.shape in self._large_shapes and value.is_leaf and value.is_floating_point():
            self.charge(array.nbytes // THINNED)
            return Made("tensor", "", {"data": pattern_of(array)}, facts | {"shape": array.shape})
        self.charge(array.nbytes // BULK)
        return Made("tensor", "", {"data": array.copy()}, facts)

    def add_gradient(self, made: Made, tensor: Any) -> None:
        if tensor.is_leaf and tensor.grad is not None:
            grad = tensor.grad.detach().to_dense().numpy(force=True)
            made.parts["grad"] = pattern_of(grad) if "shape" in made.facts else grad.copy()

    def container(self, value: Any) -> Made:
        """A deque, or a class derived from a list or a dictionary."""
        made = self.made(value, "defaultdict" if isinstance(value, dict) else "deque")
        made.parts["items"] = (
            self.mapping(value, {}) if isinstance(value, dict) else self.items(value)
        )
        if isinstance(value, deque):
            made.facts["maxlen"] = value.maxlen
        if isinstance(value, defaultdict) and value.default_factory:
            made.parts["default"] = self.default(value)
        if (attributes := getattr(value, "__dict__", None)) and attributes is not value:
            made.facts["attributes"] = self.mapping(attributes, {})
        return made

    def default(self, table: Any) -> Recipe:
        """What a missing key would get. The factory itself may be the solution's code."""
        self.charge(1000)
        try:
            sample = table.default_factory()
        except Exception:
            return Made("opaque", "a dictionary's default")
        if isinstance(sample, defaultdict) and sample.default_factory is table.default_factory:
            return Made("opaque", "a dictionary that nests without end")
        return self(sample)

    def object(self, value: Any) -> Recipe:
        if self.torch and isinstance(value, self.torch.nn.Module):
            return self.network(value)
        if self.torch and isinstance(value, self.torch.optim.Optimizer):
            made = self.made(value, "optimizer")
            params = [param for group in value.param_groups for param in group["params"]]
            made.parts["groups"] = self(value.param_groups)
            made.parts["state"] = self.items([value.state.get(param, {}) for param in params])
            made.facts["defaults"] = self(value.defaults)
            return made
        if maker := LOCKS.get(type(value)):
            return Made("reduced", maker, {"args": (), "state": None}, {"maker": maker})
        if type(value).__module__.partition(".")[0] in FOR_SHOW:
            return Made("named", "rlgrade.runtime.inside.absent:INERT")
        if not is_plain(value) or _copies_itself(value):
            return self.reduced(value)
        kind: Kind = "space" if isinstance(value, Space) else "object"
        made = self.made(value, "world" if is_world(value) else kind)
        self.mapping(self.attributes(value), made.parts)
        return made

    def attributes(self, value: Any) -> dict[str, Any]:
        return attributes_of(value)

    def network(self, value: Any) -> Made:
        made, own = self.made(value, "network"), self.attributes(value)
        others = {name: own[name] for name in own if name not in _module_internals()}
        self.mapping(value._parameters | value._buffers | value._modules | others, made.parts)
        made.facts.update(
            parameters=list(value._parameters),
            buffers=list(value._buffers),
            training=value.training,
        )
        return made

    def reduced(self, value: Any) -> Made:
        opaque = Made("opaque", f"a {type(value).__name__}")
        try:
            steps = value.__reduce_ex__(4)
        except Exception:
            return opaque
        if isinstance(steps, str):
            module = getattr(value, "__module__", None) or type(value).__module__
            return Made("named", f"{module}:{steps}")
        maker, args, state = [*steps, None][:3]
        if any(steps[3:]) or "<" in (name := name_of(maker)):
            return opaque
        made = self.made(value, "reduced")
        made.facts["maker"] = name
        made.parts.update(args=self(args), state=self(state))
        return made


def name_of(thing: Any) -> str:
    """Return `Name` for what the notebook defines, and otherwise `module:Name`."""
    if isinstance(thing, ModuleType):
        return f"{thing.__name__}:"
    module, name = getattr(thing, "__module__", None), getattr(thing, "__qualname__", "<unnamed>")
    if isinstance(owner := getattr(thing, "__self__", None), type):
        return f"{name_of(owner)}.{thing.__name__}"
    return name if module == "__main__" else f"{module}:{name}"


def look_up(nb: ModuleType, name: str) -> Any:
    module, _, path = name.rpartition(":")
    found = import_module(module) if module else nb
    for part in filter(None, path.split(".")):
        found = getattr(found, part)
    return found


def rng_name(value: Any) -> str:
    for kind in (np.random.Generator, np.random.RandomState, random.Random):
        if isinstance(value, kind):
            return kind.__name__
    return "torch" if type(value).__name__ == "Generator" and hasattr(value, "manual_seed") else ""


def is_world(value: Any) -> bool:
    return all(callable(getattr(type(value), name, None)) for name in ("step", "reset"))


def is_bare_iterator(value: Any) -> bool:
    return isinstance(value, Iterator) and not hasattr(value, "__dict__")


def is_plain(value: Any) -> bool:
    """Whether an object is no more than its attributes."""
    kind: Any = type(value)
    return _is_plain_class(kind)


@cache
def _is_plain_class(kind: type) -> bool:
    bases = [base for base in kind.__mro__[:-1] if base is not SimpleNamespace]
    is_compiled = any(isinstance(vars(base).get("__new__"), BuiltinFunctionType) for base in bases)
    return not is_compiled and all(
        b.__flags__ & HEAP_TYPE or b.__name__ == "Generic" for b in bases
    )


def _copies_itself(value: Any) -> bool:
    """Whether its attributes alone would not do, as for a logger or SciPy's distributions."""
    kind: Any = type(value)
    if kind.__module__ == "__main__" or is_dataclass(kind):
        return "_ezpickle_args" in attributes_of(value)
    has_state = hasattr(kind, "__setstate__") and kind.__getstate__ is not object.__getstate__
    return has_state or kind.__reduce__ is not object.__reduce__


def attributes_of(value: Any) -> dict[str, Any]:
    state: Any = object.__getstate__(value) if is_plain(value) else None
    if isinstance(value, SimpleNamespace):
        return vars(value)
    return (state[0] or {}) | state[1] if isinstance(state, tuple) else state or {}


@cache
def _module_internals() -> set[str]:
    return set(vars(sys.modules["torch"].nn.Module()))


def weights_of(value: Any, depth: int = 3) -> dict[str, Any]:
    """Return the parameters of a network, or of those that an object holds, by name."""
    torch = sys.modules.get("torch")
    if torch is None or not depth or type(value) in ATOMS:
        return {}
    if isinstance(value, torch.nn.Module):
        return dict(value.named_parameters())
    if isinstance(value, torch.optim.Optimizer) or is_world(value):
        return {}
    found = {}
    for name, part in attributes_of(value).items():
        if isinstance(part, torch.Tensor) and part.requires_grad and part.is_leaf:
            found[name] = part
        found |= {f"{name}.{inner}": w for inner, w in weights_of(part, depth - 1).items()}
    return found

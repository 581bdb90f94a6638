"""In a kernel, turn recipes into live values, from the classes of the notebook at hand."""

import ast
import dis
import random
from collections import defaultdict, deque, namedtuple
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import lru_cache
from importlib import import_module
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from rlgrade.runtime.old_numpy import lenient
from rlgrade.runtime.recipes.cases import Call
from rlgrade.runtime.recipes.describing import ATOMS, look_up, weights_of
from rlgrade.runtime.recipes.model import Made, Recipe, walk
from rlgrade.runtime.recipes.packing import from_text
from rlgrade.runtime.recipes.patterns import entries_of, shape_of

FIXED = ATOMS | {np.float64, np.float32, np.int64, np.bool_}  # these need no building
TIED = 16  # entries of a weight


class Unbuilt:
    """In place of what could not be described. It does no harm until it is used."""

    def __init__(self, what: str) -> None:
        self._what = what

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(f"it needs {self._what}, which cannot be made again")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self()

    __iter__ = __next__ = __getitem__ = __call__


class Builder:
    """Builds any number of recipes, keeping the aliases among them."""

    def __init__(self, nb: ModuleType) -> None:
        self.nb = nb
        self.built: dict[int, Any] = {}
        self.leaves: dict[int, Any] = {}  # by recipe: the tensors in which gradients arrive
        self._recipes: list[Recipe] = []
        self._loose: list[tuple[Any, int | None]] = []  # tensors, each with the label of a weight
        self.rngs: list[Any] = []
        self.worlds: list[Any] = []

    def __call__(self, recipe: Recipe) -> Any:
        kind = type(recipe)
        if kind in FIXED:
            return recipe
        if kind is tuple or kind is frozenset:
            return recipe if FIXED.issuperset(map(type, recipe)) else kind(map(self, recipe))
        if id(recipe) in self.built:
            return self.built[id(recipe)]
        if kind is list:
            self.keep(recipe, items := list[Any]())
            items += recipe if FIXED.issuperset(map(type, recipe)) else map(self, recipe)
            return items
        if kind is dict:
            return self._fill(self.keep(recipe, {}), recipe)
        if kind is set:
            return self.keep(recipe, set(map(self, recipe)))
        if kind is Made:
            return self.keep(recipe, getattr(self, f"_{recipe.kind}")(recipe))
        return self.keep(recipe, recipe.copy()) if kind is np.ndarray else recipe

    def _fill(self, table: Any, items: dict[Any, Recipe]) -> Any:
        for key, item in items.items():
            is_number = type(item) in FIXED  # as most are, so a call for each would tell
            table[key if type(key) in FIXED else self(key)] = item if is_number else self(item)
        return table

    def find(self, name: str) -> Any:
        return look_up(self.nb, name)

    def keep(self, recipe: Recipe, value: Any) -> Any:
        self.built[id(recipe)] = value
        self._recipes.append(recipe)  # so that its id lasts
        return value

    def arguments(self, call: Call) -> dict[str, Any]:
        arguments = {name: self(recipe) for name, recipe in call.arguments.items()}
        if self._loose:
            self._tie_loose()
        return arguments

    def make(self, function: Callable[..., Any], call: Call) -> Any:
        return invoke(function, self.arguments(call), call.positional)

    def plant(self, owner: Any, weights: dict[str, Made]) -> None:
        """Give an object's parameters these values: by name, or else in order, by shape."""
        free = weights_of(owner)
        shapes = {name: shape_of(recipe) for name, recipe in weights.items()}
        by_name = shapes == {name: tuple(weight.shape) for name, weight in free.items()}
        for name, recipe in weights.items():
            fitting = (other for other, weight in free.items() if weight.shape == shapes[name])
            if (chosen := name if by_name else next(fitting, None)) is not None:
                weight = self.leaves[id(recipe)] = self.keep(recipe, free.pop(chosen))
                weight.data.copy_(import_module("torch").from_numpy(entries_of(recipe)))

    def _class(self, recipe: Made, otherwise: Any) -> Any:
        """A class of mere data need not be in the notebook, where another has the same fields."""
        with suppress(AttributeError, ImportError):
            if isinstance(found := self.find(recipe.name), type):
                return found
        return otherwise

    def _tensor(self, recipe: Made) -> Any:
        torch, facts, data = import_module("torch"), recipe.facts, recipe.parts["data"]
        tensor = torch.from_numpy(entries_of(recipe))
        wanted = bool(facts.get("requires_grad"))
        if facts.get("parameter"):
            tensor = torch.nn.Parameter(tensor, wanted)
        if wanted:
            self.leaves[id(recipe)] = tensor.requires_grad_()
        if (grad := recipe.parts.get("grad")) is not None and grad.shape == np.shape(data):
            tensor.grad = torch.as_tensor(entries_of(recipe, "grad"), dtype=tensor.dtype)
        if facts.get("leaf", True):
            return tensor
        self._loose.append((derived := tensor.clone(), facts.get("leads_to")))
        return derived

    def _tie_loose(self) -> None:
        """Let a network's recorded outputs pass gradients to one of its weights again."""
        labelled = (r for r in self._recipes if type(r) is Made and "label" in r.facts)
        weights = {recipe.facts["label"]: self.built[id(recipe)] for recipe in labelled}
        rng = np.random.Generator(np.random.PCG64(0))
        for tensor, label in self._loose:
            if label in weights:
                entries = weights[label].flatten()[:TIED]
                mixed = entries.new_tensor(rng.normal(size=(*tensor.shape, len(entries)))) @ entries
                tensor.add_(mixed - mixed.detach())
            if tensor.numel() and tensor.shape[-1:] > (1,) and tensor.is_floating_point():
                # No gradient that would change a distribution's total got past its softmax.
                old = tensor.clone()
                if ((total := old.sum(-1, keepdim=True)) - 1).abs().max() < 1e-5:
                    tensor.copy_(old / total * total.detach())
                elif (total := old.logsumexp(-1, keepdim=True)).abs().max() < 1e-5:
                    tensor.copy_(old - (total - total.detach()))
        self._loose.clear()

    def _defaultdict(self, recipe: Made) -> Any:
        kind = self._class(recipe, defaultdict)
        table = self.keep(recipe, kind.__new__(kind))
        if "default" in recipe.parts:
            table.default_factory = lambda: self._afresh(recipe.parts["default"])
        self._fill(table, recipe.parts["items"])
        return with_attributes(table, self(recipe.facts.get("attributes", {})))

    def _afresh(self, recipe: Recipe) -> Any:
        if type(recipe) in ATOMS:
            return recipe
        builder = copy(self)
        builder.built, builder._recipes = {}, []
        return builder(recipe)

    def _deque(self, recipe: Made) -> Any:
        kind = self._class(recipe, deque if "maxlen" in recipe.facts else list)
        items = self.keep(recipe, kind.__new__(kind))
        if isinstance(items, deque):
            deque.__init__(items, self(recipe.parts["items"]), recipe.facts.get("maxlen"))
        else:
            list.extend(items, self(recipe.parts["items"]))
        return with_attributes(items, self(recipe.facts.get("attributes", {})))

    def _objects(self, recipe: Made) -> Any:
        items = np.fromiter(map(self, recipe.parts["items"]), object)
        return items.reshape(recipe.facts["shape"])

    def _generator(self, recipe: Made) -> Any:
        return iter(self(recipe.parts["items"]))

    def _namedtuple(self, recipe: Made) -> Any:
        kind = self._tuple_class(recipe, tuple(recipe.parts))
        return kind._make(map(self, recipe.parts.values()))

    def _tuple_class(self, recipe: Made, fields: tuple[str, ...]) -> Any:
        kind = self._class(recipe, None)
        return kind if getattr(kind, "_fields", None) == fields else _tuple_class(fields)

    def _object(self, recipe: Made) -> Any:
        is_local = "<locals>" in recipe.name
        kind = SimpleNamespace if is_local else self.find(recipe.name)
        made = self.keep(recipe, SimpleNamespace() if is_local else _blank(kind))
        parts = {name: self(part) for name, part in recipe.parts.items()}
        self._initialise(made, recipe, parts)
        return with_attributes(made, parts)

    _space = _object

    def _world(self, recipe: Made) -> Any:
        P: Any = recipe.parts.get("P")
        if recipe.name.startswith(("gym.", "gymnasium.")) and id(P) not in self.built:
            with suppress(AttributeError):  # a library's table is long and plain, if it has one
                self.keep(P, {s: {a: o.copy() for a, o in row.items()} for s, row in P.items()})
        self.worlds.append(world := self._object(recipe))
        return world

    def _network(self, recipe: Made) -> Any:
        made = self.keep(recipe, _blank(self.find(recipe.name)))
        self.fill_network(made, recipe)
        return made

    def fill_network(self, made: Any, recipe: Made) -> None:
        if not vars(made):
            import_module("torch").nn.Module.__init__(made)
        parts = {name: self(part) for name, part in recipe.parts.items()}
        self._initialise(made, recipe, parts)
        for name, part in parts.items():
            if name in recipe.facts.get("parameters", ()):
                made._parameters[name] = part
            elif name in recipe.facts.get("buffers", ()):
                made._buffers[name] = part
            else:
                setattr(made, name, part)
        made.training = recipe.facts.get("training", True)

    def _initialise(self, made: Any, recipe: Made, parts: dict[str, Any]) -> None:
        """A student may have added to a given constructor, which then has to run."""
        call = recipe.facts.get("call")
        if call and not _stored_by(type(made).__init__) <= parts.keys():
            arguments = {k: parts[k] if k in parts else self(v) for k, v in call.arguments.items()}
            invoke(made.__init__, arguments, call.positional)

    def _optimizer(self, recipe: Made) -> Any:
        made, groups = _blank(self.find(recipe.name)), self(recipe.parts["groups"])
        params = [param for group in groups for param in group["params"]]
        pairs = zip(params, self(recipe.parts["state"]), strict=False)
        state = defaultdict(dict, {param: entry for param, entry in pairs if entry})
        defaults = self(recipe.facts["defaults"])
        made.__setstate__({"defaults": defaults, "state": state, "param_groups": groups})
        return made

    def _instance(self, recipe: Made) -> Any:
        self.keep(recipe, Unbuilt("an object that is among its own arguments"))
        made = self.keep(recipe, self.make(self.find(recipe.name), recipe.parts["call"]))
        for call in recipe.parts["then"]:
            self.make(getattr(made, call.method), call)
        self.plant(made, recipe.parts.get("weights", {}))
        return made

    def _returned(self, recipe: Made) -> Any:
        result = self.make(self.find(recipe.name), recipe.parts["call"])
        for key in recipe.facts["on"]:
            result = result[key]
        return result

    def _function(self, recipe: Made) -> Any:
        if "source" not in recipe.facts:
            return Unbuilt("a function")
        code = _code(recipe.facts["source"], tuple(recipe.parts))
        cells = tuple(CellType() for _ in code.co_freevars)
        home = vars(self.find(recipe.facts["home"]))
        function = self.keep(recipe, FunctionType(code, home, closure=cells))
        function.__defaults__, function.__kwdefaults__ = self(recipe.facts["defaults"])
        for name, cell in zip(code.co_freevars, cells, strict=True):
            cell.cell_contents = self(recipe.parts[name])
        return function

    def _method(self, recipe: Made) -> Any:
        return getattr(self(recipe.parts["self"]), recipe.name)

    def _named(self, recipe: Made) -> Any:
        if fields := recipe.facts.get("fields"):
            return self._tuple_class(recipe, fields)
        if ":" not in recipe.name and "<locals>" not in recipe.name:
            return self.find(recipe.name)
        try:
            return self.find(recipe.name)
        except (AttributeError, ImportError):
            return Unbuilt(f"`{recipe.name}`")

    def _rng(self, recipe: Made) -> Any:
        makers: dict[str, Callable[[], Any]] = {
            "RandomState": np.random.RandomState,
            "Random": random.Random,
            "torch": lambda: import_module("torch").Generator().manual_seed(random.getrandbits(60)),
        }
        self.rngs.append(rng := makers.get(recipe.name, np.random.default_rng)())
        return rng

    def _reduced(self, recipe: Made) -> Any:
        made = self.find(recipe.facts["maker"])(*self(recipe.parts["args"]))
        self.keep(recipe, made)
        if (state := self(recipe.parts["state"])) is None:
            return made
        if hasattr(made, "__setstate__"):
            made.__setstate__(state)
            return made
        for attributes in state if isinstance(state, tuple) else [state]:
            with_attributes(made, attributes or {})
        return made

    def _opaque(self, recipe: Made) -> Any:
        return Unbuilt(recipe.name)


def with_parameters(recipe: Recipe) -> list[Made]:
    """Return the instances to build first, since an optimiser may refer to their parameters."""
    nodes = (node for _, node in walk(recipe, lambda node: getattr(node, "kind", "") != "world"))
    return [n for n in nodes if getattr(n, "kind", "") == "instance" and n.parts.get("weights")]


def built(nb: ModuleType, text: str) -> Any:
    """Return a fresh value from `as_text(recipe)`."""
    builder, recipe = Builder(nb), _recipe(text)
    builder(with_parameters(recipe))
    return builder(recipe)


_recipe = lru_cache(maxsize=16)(from_text)


def invoke(function: Callable[..., Any], arguments: dict[str, Any], positional: int) -> Any:
    if positional >= len(arguments):
        return function(*arguments.values())
    pairs = list(arguments.items())
    return function(*(value for _, value in pairs[:positional]), **dict(pairs[positional:]))


def _blank(kind: Any) -> Any:
    return kind.__new__(kind) if issubclass(kind, SimpleNamespace) else object.__new__(kind)


def with_attributes(made: Any, attributes: dict[str, Any]) -> Any:
    for name, value in attributes.items():
        if hasattr(type(made), name) and not hasattr(made, "__dict__"):
            object.__setattr__(made, name, value)
        else:
            vars(made)[name] = value
    return made


@lru_cache(maxsize=256)
def _stored_by(function: Any) -> set[str]:
    steps = dis.get_instructions(function) if isinstance(function, FunctionType) else ()
    return {step.argval for step in steps if step.opname == "STORE_ATTR"}


@lru_cache(maxsize=256)
def _tuple_class(fields: tuple[str, ...]) -> Any:
    return namedtuple("Record", fields, rename=True)


@lru_cache(maxsize=256)
def _code(source: str, free: tuple[str, ...]) -> CodeType:
    """Compile a function as if inside another, whose variables these are."""
    tree = ast.parse(f"def outer({', '.join(free)}): pass")
    outer = tree.body[0]
    assert isinstance(outer, ast.FunctionDef)
    outer.body = ast.parse(source).body
    if isinstance(inner := outer.body[0], ast.FunctionDef) and inner.name not in free:
        outer.body.insert(0, ast.Global([inner.name]))
    code = compile(ast.fix_missing_locations(lenient(tree)), "<given>", "exec")
    for _ in range(2):
        code = [item for item in code.co_consts if isinstance(item, CodeType)][-1]
    return code

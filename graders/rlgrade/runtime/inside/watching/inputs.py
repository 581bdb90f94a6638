"""Describe a call's inputs so that they can be built again without any of the solution's code."""

import ast
import dis
import inspect
import linecache
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import cache
from itertools import islice
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from rlgrade.runtime.inside import sketches
from rlgrade.runtime.inside.watching.memory import Life, Memory, Passed
from rlgrade.runtime.recipes.cases import Call, Case
from rlgrade.runtime.recipes.describing import (
    ATOMS,
    Describer,
    TooLarge,
    is_world,
    look_up,
    name_of,
    weights_of,
)
from rlgrade.runtime.recipes.model import Made, Recipe
from rlgrade.runtime.recipes.patterns import shape_of

LONGEST_QUEUE = 300  # of a replay memory, only the newest entries are kept
LONGEST_ITERATOR = 1000
SMALL = 100_000  # a value that the solution does not read is kept only up to this size
MAX_GRAPH = 200  # operations between a tensor and a weight
UNSPOKEN = {"forward", "step", "reset"}  # methods that a library calls
CODE = (ModuleType, type, BuiltinFunctionType)


class Inputs(Describer):
    thins_layers = True

    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self.memory, self.nb, self.plan = memory, memory.nb, memory.plan
        self.functions: list[Any] = []  # that may run, and so read globals
        self.classes: set[type] = set()
        self.derived: list[tuple[Made, Any]] = []  # tensors that lead back to others
        self.drops_out = False

    def call(self, passed: Passed) -> Call:
        arguments = {name: self(value) for name, value in passed.arguments.items()}
        return Call(arguments, passed.positional, passed.method)

    def case(self, name: str, passed: Passed, life: Life | None = None) -> Case:
        self.drops_out = name.endswith(".forward")
        case = Case(name, self.call(passed), private=self.plan.private_attributes)
        self._follow(look_up(self.nb, name))
        if life:
            case.then = [self.call(later) for later in life.calls]
            case.weights = self(weights_of(life.instance))
        self._add_globals(case, {later.method for later in case.then})
        self._add_context(case)
        for number, (made, tensor) in enumerate(self.derived):
            known = (self.seen[id(leaf)][1] for leaf in _leaves(tensor) if id(leaf) in self.seen)
            weights = (leaf for leaf in known if leaf.facts["parameter"])
            if weight := next((w for w in weights if len(shape_of(w)) > 1), None):
                made.facts["leads_to"] = weight.facts.setdefault("label", number)
        return case

    @property
    def is_outdated(self) -> bool:
        """Whether it holds an object of a class that the notebook goes on to define again."""
        return not all(self.memory.is_final(name_of(kind)) for kind in self.classes)

    def _add_globals(self, case: Case, words: set[str]) -> None:
        """Follow what may run, through functions and methods, to the globals that it reads."""
        names, followed = vars(self.nb), set[Any]()
        while todo := set(self._runnable(words)) - followed:
            followed |= todo
            for function in todo:
                read, attributes = mentions(function.__code__)
                words |= attributes
                for name in sorted(read & names.keys()) if function.__globals__ is names else ():
                    if self._is_at_hand(name, names[name]):
                        self._follow(names[name])
                    elif name not in case.globals:
                        case.globals[name] = self(names[name])
        for name, value in names.items():  # a network, of which only the optimiser is in the case
            weights = (
                {id(weight) for weight in weights_of(value).values()}
                if _is_network(value)
                else set()
            )
            if weights and weights <= self.seen.keys() and id(value) not in self.seen:
                case.globals[name] = self(value)
        case.globals = dict(sorted(case.globals.items()))

    def _is_at_hand(self, name: str, value: Any) -> bool:
        """Whether any notebook has a version of its own, which is the one to use."""
        if isinstance(value, CODE) or name in self.plan.names or name.startswith("__"):
            return True
        if name in self.plan.from_libraries:
            return True
        if name in self.plan.private_names:
            return type(value) not in ATOMS
        if not inspect.isroutine(value) and not hasattr(value, "__wrapped__"):
            return callable(value) and not hasattr(value, "__dict__")  # such as a ufunc
        return self.memory.is_final(name)

    def _follow(self, value: Any) -> None:
        if isinstance(value, type):
            self.classes.add(value)
            return
        value = getattr(value, "fget", None) or getattr(value, "__func__", value)
        if callable(value) and isinstance(value := inspect.unwrap(value), FunctionType):
            self.functions.append(value)

    def _runnable(self, words: set[str]) -> Iterator[FunctionType]:
        for kind in {base for own in self.classes for base in own.__mro__}:
            if self.memory.is_own(kind):
                for name, method in vars(kind).items():
                    if name in words or name in UNSPOKEN or name.startswith("__"):
                        self._follow(method)
        return (f for f in self.functions if self.memory.is_own(f))

    def _add_context(self, case: Case) -> None:
        """A student may read other settings than the solution does, as they stood at the time."""
        for name in self.plan.settings:
            value = vars(self.nb).get(name, self)
            is_setting = type(value) in ATOMS or isinstance(value, tuple | np.generic)
            # Where a world is only sketched, a student's notebook will fail to set them.
            may_differ = sketches.used or not self.memory.is_final(name)
            if (is_setting or is_world(value)) and name not in case.globals and may_differ:
                self.max_size, seen = self.size + SMALL, self.seen.copy()
                try:
                    case.context[name] = self(value)
                except TooLarge:
                    self.seen = seen

    def function(self, value: FunctionType) -> Recipe:
        memory = self.memory
        if name := memory.graded.get(value):
            self._follow(value)
            return Made("named", name)
        if making := memory.makers.get(value):
            self._follow(look_up(self.nb, making.name))
            self.keep(value, made := Made("returned", making.name, facts={"on": making.on}))
            made.parts["call"] = self.call(making.passed)
            return made
        name = name_of(value)
        if not memory.is_own(inner := inspect.unwrap(value)):
            return Made("named", name)
        self._follow(value)
        with suppress(AttributeError, ImportError):
            is_settled = ":" in name or (
                memory.is_final(name) and name not in self.plan.private_names
            )
            if is_settled and look_up(self.nb, name) is value:
                return Made("named", name)
        return self._given_function(value, inner)

    def _given_function(self, value: FunctionType, inner: FunctionType) -> Made:
        code = inner.__code__
        node = _definition(self.memory, code)
        if node is None or self.memory.holds_solution(code.co_filename, node):
            is_final = self.memory.is_final(name := inner.__name__)
            what = "from the solution's own lines" if is_final else "that a later cell replaces"
            return Made("opaque", f"`{name}`, a function {what}")
        self.keep(value, made := Made("function", inner.__name__))
        for name, cell in zip(code.co_freevars, inner.__closure__ or (), strict=True):
            made.parts[name] = None
            with suppress(ValueError):  # it is not set yet
                made.parts[name] = self(cell.cell_contents)
        is_notebooks = inner.__globals__ is vars(self.nb)
        read = sorted(mentions(code)[0] & vars(self.nb).keys()) if is_notebooks else []
        made.facts = {
            "source": _bare_source(node),
            "home": "" if is_notebooks else f"{inner.__globals__['__name__']}:",
            "defaults": self((inner.__defaults__, inner.__kwdefaults__)),
            "reads": [name for name in read if self._is_at_hand(name, vars(self.nb)[name])],
        }
        return made

    def code(self, value: Any) -> Recipe:
        if isinstance(value, type):
            self.classes.add(value)
        elif inspect.ismethod(value):
            self._follow(value)
        return super().code(value)

    def iterator(self, value: Iterator[Any]) -> Recipe:
        """One such as `zip` or `count` can be copied, whereas a generator cannot."""
        with suppress(TypeError):
            items = self.items(list(islice(deepcopy(value), LONGEST_ITERATOR)))
            return Made("generator", "", {"items": items})
        return super().iterator(value)

    def tensor(self, value: Any) -> Made:
        made = super().tensor(value)
        self.add_gradient(made, value)
        if not value.is_leaf:
            self.derived.append((made, value))
        return made

    def network(self, value: Any) -> Made:
        """Dropout would hide small faults, and right answers differ in when they turn it off."""
        made = super().network(value)
        if re.fullmatch(r"torch\..*Dropout(\dd)?", made.name) and not self.drops_out:
            made.parts["p"] = 0.0
        return made

    def container(self, value: Any) -> Made:
        if type(value) is deque and len(value) > LONGEST_QUEUE:
            newest = deque(list(value)[-LONGEST_QUEUE:], value.maxlen)
            return super().container(newest)
        return super().container(value)

    def object(self, value: Any) -> Recipe:
        kind, name = type(value), name_of(type(value))
        if (arguments := _of_distribution(value)) is not None:
            made = self.made(value, "reduced")
            made.facts["maker"] = name
            made.parts.update(args=self(arguments), state=None)
            return made
        self.classes.add(kind)
        life = self.memory.life_of(value)
        if name in self.plan.private_names and not hasattr(kind, "__dataclass_fields__"):
            return Made("opaque", f"a `{name}`, a class from the solution's own lines")
        if not self.memory.is_by_calls(kind):
            made = super().object(value)
            if life and life.instance is value:
                with suppress(TooLarge):
                    made.facts["call"] = self.call(life.born)
            return made
        if life is None:
            return Made("opaque", f"a `{name}` that was made without its constructor")
        made = self.made(value, "instance")
        if weights := weights_of(value):
            made.parts["weights"] = self(weights)
        made.parts["call"] = self.call(life.born)
        made.parts["then"] = [self.call(later) for later in life.calls if life.instance is value]
        for later in made.parts["then"]:
            self._follow(inspect.getattr_static(kind, later.method, None))
        return made


def _is_network(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


def _leaves(tensor: Any) -> Iterator[Any]:
    """Yield the tensors that its gradient reaches, the nearest first."""
    nodes = [tensor.grad_fn]
    for node in islice(nodes, MAX_GRAPH):
        if hasattr(node, "variable"):
            yield node.variable
        nodes += [earlier for earlier, _ in node.next_functions if earlier]


def _of_distribution(value: Any) -> tuple[Any, ...] | None:
    """Return what makes it again. Copied apart, `probs` and `logits` would share no gradient."""
    if not type(value).__module__.startswith("torch.distributions."):
        return None
    parameters = inspect.signature(type(value)).parameters
    held = {name: part for name, part in vars(value).items() if name in parameters}
    # Of the forms that it can be made from, it stores first the one that it was given.
    for name in [name for name in held if parameters[name].default is None][1:]:
        del held[name]
    arguments = tuple(held.get(name, each.default) for name, each in parameters.items())
    return None if any(each is inspect.Parameter.empty for each in arguments) else arguments


@cache
def mentions(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """Return the globals that it reads or sets, and all the names in it."""
    steps = dis.get_instructions(code)
    read = frozenset(step.argval for step in steps if step.opname.endswith("_GLOBAL"))
    inner = [mentions(item) for item in code.co_consts if isinstance(item, CodeType)]
    words = frozenset(code.co_names).union(*(names for _, names in inner))
    return read.union(*(names for names, _ in inner)), words


def _definition(memory: Memory, code: CodeType) -> ast.FunctionDef | ast.Lambda | None:
    place = code.co_filename
    if place not in memory.trees:
        memory.trees[place] = [ast.parse("".join(linecache.getlines(place)))]
    # Where its instructions lie tells two lambdas on a line apart.
    spots = [(line, column) for line, _, column, end in code.co_positions() if line and end]
    found = []
    for node in (node for tree in memory.trees[place] for node in ast.walk(tree)):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if (
                min([node.lineno, *(item.lineno for item in node.decorator_list)])
                == code.co_firstlineno
            ):
                return node
        elif isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
            if all(start <= spot <= end for spot in spots):
                found.append(node)
    return found[-1] if found else None


def _bare_source(node: ast.FunctionDef | ast.Lambda) -> str:
    """Without what is evaluated when the function is defined."""
    bare = ast.parse(ast.unparse(node)).body[0]
    function = bare.value if isinstance(bare, ast.Expr) else bare
    assert isinstance(function, ast.FunctionDef | ast.Lambda)
    function.args.defaults = []
    function.args.kw_defaults = [None] * len(function.args.kwonlyargs)
    vars(function).update(decorator_list=[], returns=None)
    return ast.unparse(bare)

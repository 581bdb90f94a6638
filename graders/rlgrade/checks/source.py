"""Arguments and helper functions as source text: what a kernel runs, and a student can paste."""

import ast
import inspect
import math
import re
import sys
import textwrap
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np

from rlgrade.recording import withheld
from rlgrade.runtime.inside.messages import Override
from rlgrade.runtime.inside.tensors import Tensor
from rlgrade.runtime.probes.world import World

F = TypeVar("F", bound=Callable[..., Any])
OURS = re.compile(r"\b(stand_in|remembered|_recorded)\b")
# The modules of the library's own drivers that have been shipped, by name and parameters.
SHIPPED_FROM: dict[tuple[str, tuple[str, ...]], str] = {}


class Code(str):
    """An argument given as an expression, such as `Code("lambda n: 0.5")`."""

    setup: str  # code to run first, where it is the value of a given name

    def __new__(cls, expression: str, setup: str = "") -> "Code":
        code = super().__new__(cls, expression)
        code.setup = setup
        return code


class Printable:
    """An argument whose `repr` is the code that builds it in a kernel."""


RNG = Code("rng")  # a seeded numpy.random.Generator


def literal(value: Any) -> str:
    match value:
        case Code():
            return str(value)
        case Tensor():
            return _tensor_literal(value)
        case np.ndarray() if value.dtype.kind in "biuf" and np.isfinite(value).all():
            return f"np.array({value.tolist()!r})"  # the same text as below, far sooner
        case np.ndarray():
            return f"np.array({literal(value.tolist())})"
        case np.generic():
            return literal(value.item())
        case float() if not math.isfinite(value):
            return f"float('{value}')"
        case None | int() | float() | str() | bytes() | range() | World() | Printable():
            return repr(value)
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case tuple():
            return f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})"
        case set() | frozenset():
            return f"set({literal(list(value))})"
        case dict():
            return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    raise TypeError(
        f"a {type(value).__name__} cannot be sent to a kernel: pass plain data, or a Code(...)"
    )


def _tensor_literal(tensor: Tensor) -> str:
    parts = [literal(tensor.short()), f"dtype=torch.{tensor.torch_dtype}"]
    if not tensor.size:
        return f"torch.empty({tensor.shape}, {parts[1]})"
    if tensor.torch_dtype in ("int64", "bool"):  # the numbers say so themselves
        del parts[1]
    if tensor.requires_grad:
        parts.append("requires_grad=True")
    return f"torch.tensor({', '.join(parts)})"


def stand_in(
    name: str, *, forms: Sequence[str] = (), provisional: bool = False
) -> Callable[[F], F]:
    """Offer a function, whose first argument is the notebook, in place of a failed answer.

    Where the task accepts several `forms`, such as "mean" and "sum", it is told which to take by
    the keyword `form`: the one that the answer's rule saw, or else each in turn.

    A `provisional` one is only a quick first try. A caller that does not pass with it is judged
    with the master's own.
    """

    def register(function: F) -> F:
        vars(function).update(stands_in_for=name, forms=list(forms), provisional=provisional)
        return function

    return register


def override(name: str, value: Any) -> Override:
    if isinstance(value, FunctionType):
        # `nb` is looked up late: in pasted code, this expression comes before it is set.
        bound = f"lambda *args, **kwargs: {value.__name__}(nb, *args, **kwargs)"
        return Override(name, bound, shipped(value), tuple(sorted(names_used(shipped(value)))))
    text = literal(value)
    setup = value.setup if isinstance(value, Code) else ""
    return Override(name, text, setup or ("import torch" if "torch." in text else ""))


@cache
def shipped(function: FunctionType) -> str:
    """Return a top-level function's source, after that of all it refers to."""
    function = _bare(function)
    if function.__closure__ or function.__name__ == "<lambda>":
        raise TypeError(f"{function.__qualname__} runs in the kernel: make it a top-level function")
    parts: dict[str, str] = {}
    _ship(function.__name__, function, function.__globals__, parts)
    return "\n".join(parts.values())


@cache
def names_used(source: str) -> frozenset[str]:
    """Return the notebook's names that the source reads as `nb.name`."""
    return frozenset(
        node.attr
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "nb"
        if not isinstance(node.ctx, ast.Store)
    )


@cache
def names_set(source: str) -> frozenset[str]:
    """Return the notebook's names to which the source gives values of its own, by `setting`."""
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    settings = (call for call in calls if getattr(call.func, "id", "") == "setting")
    return frozenset(given.arg for call in settings for given in call.keywords if given.arg)


def _ship(name: str, value: Any, home: dict[str, Any], parts: dict[str, str]) -> None:
    if name in parts:
        return
    if (value := _bare(value)) is withheld:
        withheld()
    module = getattr(value, "__module__", None) or ""
    if isinstance(value, ModuleType):
        parts[name] = "" if name == "np" else f"import {value.__name__} as {name}"
    elif not isinstance(value, FunctionType | BuiltinFunctionType | type):
        text = literal(value)
        parts[name] = f"import torch\n{name} = {text}" if "torch." in text else f"{name} = {text}"
    elif not _beside(value, home) and not module.startswith("rlreference"):
        parts[name] = f"from {module} import {value.__name__} as {name}"
    else:
        parts[name] = ""  # so that recursion ends
        if module.startswith("rlgrade.") and isinstance(value, FunctionType):
            SHIPPED_FROM[name, value.__code__.co_varnames[: value.__code__.co_argcount]] = module
        tree = ast.parse(textwrap.dedent(inspect.getsource(value)))
        tree = ast.fix_missing_locations(_Bare().visit(tree))
        owner = getattr(value, "__globals__", None) or vars(sys.modules[module])
        nodes = list(ast.walk(tree))
        local = {n.arg for n in nodes if isinstance(n, ast.arg)}
        local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        for used in dict.fromkeys(n.id for n in nodes if isinstance(n, ast.Name)):
            if used in owner and used not in local:
                _ship(used, owner[used], owner, parts)
        del parts[name]
        alias = "" if name == value.__name__ else f"\n{name} = {value.__name__}"
        parts[name] = ast.unparse(tree) + alias


def _bare(value: Any) -> Any:
    return inspect.unwrap(value) if hasattr(value, "recorded_as") else value


def _beside(value: Any, home: dict[str, Any]) -> bool:
    """Whether it is from the same module, or from another of the assignment's own files."""
    own = getattr(value, "__globals__", {})
    if not own.get("__package__") and "__file__" in own and "__file__" in home:
        return Path(own["__file__"]).parent == Path(home["__file__"]).parent
    return bool(value.__module__ == home["__name__"])


class _Bare(ast.NodeTransformer):
    """Drop annotations and our own decorators, whose names the kernel need not know."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        node.decorator_list = [d for d in node.decorator_list if not OURS.search(ast.unparse(d))]
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.annotation = ast.Name("object", ast.Load())
        return self.generic_visit(node)

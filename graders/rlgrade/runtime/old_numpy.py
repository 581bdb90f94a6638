"""What NumPy has removed, and that older homework and libraries still use."""

import ast
import builtins
from typing import Any

import numpy as np

SINGLE = "__single__"
RENAMED = {
    "bool_": "bool8",
    "float64": "float_",
    "complex128": "complex_",
    "str_": "unicode_",
    "bytes_": "string_",
    "nan": "NaN NAN",
    "inf": "Inf Infinity infty PINF",
    "prod": "product",
    "cumprod": "cumproduct",
    "all": "alltrue",
    "any": "sometrue",
    "round": "round_",
    "asmatrix": "mat",
    "vstack": "row_stack",
    "trapezoid": "trapz",
}


def install() -> None:
    former: dict[str, Any] = {kind.__name__: kind for kind in (int, float, complex, object, str)}
    former |= {old: getattr(np, new) for new, names in RENAMED.items() for old in names.split()}
    former |= {
        "NINF": -np.inf,
        "asscalar": lambda array: array.item(),
        "asfarray": lambda values, dtype=float: np.asarray(values, dtype),
        "in1d": lambda values, *args, **kwargs: np.isin(np.ravel(values), *args, **kwargs),
    }
    vars(np).update(former | vars(np))


def _single(value: Any) -> Any:
    return value.item() if type(value) is np.ndarray and value.size == 1 else value


def lenient(tree: ast.Module) -> ast.Module:
    """Let `int` and `float` take an array of one entry, as they did before NumPy 2.4."""
    vars(builtins)[SINGLE] = _single  # here, since a pasted snippet installs nothing
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("int" | "float"), [value]) if type(value) is not ast.Starred:
                hook = ast.copy_location(ast.Name(SINGLE, ast.Load()), value)
                node.args = [ast.copy_location(ast.Call(hook, [value], []), value)]
    return tree

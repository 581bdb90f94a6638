"""A case's arrays as the source text of tensors and networks. The grader never imports torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rlgrade.checks.numbers import Floats
from rlgrade.checks.source import Printable, literal


@dataclass(frozen=True, eq=False)
class Network(Printable):
    """In a case: the network `x @ table`. With one-hot inputs, the table holds its outputs."""

    table: Floats
    frozen: bool = False  # its weights ask for no gradient

    def __repr__(self) -> str:
        return f"Network({self.table.tolist()}{', frozen=True' * self.frozen})"


def tensor_text(value: Any, *, carries: bool = False) -> str:
    """Arrays become float32, int64 or bool tensors, also within tuples, lists and dictionaries."""
    match value:
        case np.ndarray() if _is_one_hot(value) and not carries:
            return f"torch.eye({value.shape[1]})[{value.argmax(axis=1).tolist()}]"
        case np.ndarray():
            return f"torch.tensor({literal(value.tolist())}{', requires_grad=True' * carries})"
        case tuple():
            return f"({', '.join(map(tensor_text, value))}{',' * (len(value) == 1)})"
        case list():
            return f"[{', '.join(map(tensor_text, value))}]"
        case dict():
            return "{" + ", ".join(f"{k!r}: {tensor_text(v)}" for k, v in value.items()) + "}"
    return literal(value)


def _is_one_hot(array: np.ndarray[Any, Any]) -> bool:
    if array.ndim != 2 or array.dtype.kind != "f" or array.shape[1] < 3:
        return False
    return np.array_equal(array, np.eye(array.shape[1])[array.argmax(axis=1)])

"""Notice where two tensors with one number a row become a table of every pair of rows."""

import os
import sys
from itertools import islice
from types import FrameType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

ARITHMETIC = {"add", "sub", "rsub", "subtract", "mul", "multiply", "div", "truediv", "divide"}
ARITHMETIC |= {"where", "min", "max", "minimum", "maximum", "masked_fill", "addcmul", "lerp"}
NOT_THE_STUDENTS = ("<grader>", os.path.dirname(torch.__file__), os.path.dirname(__file__))


class PairWatcher(TorchFunctionMode):
    """`pairs` describes the first such operation, unless only a diagonal was then kept."""

    def __init__(self) -> None:
        super().__init__()
        self.pairs: dict[str, Any] | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "").strip("_")
        if name in ("diag", "diagonal", "trace"):
            self.pairs = None
        elif self.pairs is None and (found := _paired(name, args, result)):
            is_method = "Tensor" in getattr(func, "__qualname__", "")
            self.pairs = found | {"method": is_method, "at": _position(sys._getframe(1))}
        return result


def _paired(name: str, args: Any, result: Any) -> dict[str, Any] | None:
    if name == "getitem" and isinstance(args[1], tuple) and len(args[1]) == 2:
        rows, columns = args[1]
        is_square = result.numel() == len(args[0]) ** 2 > 1
        if isinstance(columns, torch.Tensor) and columns.ndim and is_square:
            is_listed = isinstance(rows, slice) or columns.ndim > 1
            return {"indexed": list(result.shape)} if is_listed else None
    if name not in ARITHMETIC and not name.endswith("_loss"):
        return None
    shapes = {i: arg.shape for i, arg in enumerate(args) if isinstance(arg, torch.Tensor)}
    for first in shapes:
        for second in (i for i in shapes if i > first):
            count = shapes[first].numel()
            is_table = torch.broadcast_shapes(shapes[first], shapes[second]).numel() == count**2
            if count > 1 and shapes[second].numel() == count and is_table:
                return {"operands": [(i, list(shapes[i])) for i in (first, second)]}
    return None


def _position(frame: FrameType | None) -> list[Any]:
    """Return the file, and the lines and columns, of the student's expression that is running."""
    while frame and frame.f_code.co_filename.startswith(NOT_THE_STUDENTS):
        frame = frame.f_back
    if frame is None:
        return []
    span = next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
    return [frame.f_code.co_filename, *span]

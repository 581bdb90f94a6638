"""A tensor outside PyTorch: a NumPy array that remembers the tensor's dtype."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

FLOATS = ("float16", "bfloat16", "float32", "float64")
INTEGERS = ("uint8", "int8", "int16", "int32", "int64")


class Tensor(np.ndarray[Any, Any]):
    """What a check gets for a student's tensor, and what it passes to give them one.

    `Tensor([0.5, 1.0])` is float32 and `Tensor([0, 1])` is int64, as in `torch.tensor`. The
    numbers are held as float64, int64 or bool. Indexing gives a `Tensor`, arithmetic an array.
    """

    torch_dtype: str  # such as "float32"
    requires_grad: bool

    def __new__(
        cls, values: ArrayLike, dtype: str | None = None, *, requires_grad: bool = False
    ) -> "Tensor":
        array = np.asarray(values)
        dtype = dtype or {"b": "bool", "f": "float32"}.get(array.dtype.kind, "int64")
        if dtype not in (*FLOATS, *INTEGERS, "bool"):
            raise ValueError(f"{dtype!r} is not the name of a tensor's dtype, such as 'float32'")
        wide = float if dtype in FLOATS else np.int64 if dtype in INTEGERS else bool
        with np.errstate(all="ignore"):  # a reference must see the numbers that the student does
            rounded = array if dtype == "bfloat16" else array.astype(dtype)
        tensor = rounded.astype(wide).view(cls)
        tensor.torch_dtype, tensor.requires_grad = dtype, requires_grad
        return tensor

    def __array_finalize__(self, source: object) -> None:
        self.torch_dtype = getattr(source, "torch_dtype", "float32")
        self.requires_grad = getattr(source, "requires_grad", False)

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False, /) -> Any:
        return np.asarray(array)[()] if scalar else np.asarray(array)

    def __reduce__(self) -> Any:
        return Tensor, (np.asarray(self), self.torch_dtype), self.requires_grad

    def __setstate__(self, requires_grad: Any, /) -> None:
        self.requires_grad = requires_grad

    def short(self) -> Any:
        """Return nested lists, with 0.1 for float32's 0.10000000149."""
        array = np.asarray(self)
        if self.torch_dtype in ("float16", "float32"):
            array = array.astype(self.torch_dtype).astype(str).astype(float)
        return array.tolist()


def is_tensor(value: object) -> bool:
    """Whether it is one of PyTorch's own, which this never imports."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def from_torch(tensor: Any) -> Any:
    """Return a `Tensor`, or a plain array for a dtype that it lacks, such as complex64."""
    dtype, dense = str(tensor.dtype).removeprefix("torch."), tensor.detach().to_dense()
    array = (dense.double() if dense.is_floating_point() else dense).numpy(force=True)
    if dtype not in (*FLOATS, *INTEGERS, "bool"):
        return array
    return Tensor(array, dtype, requires_grad=tensor.requires_grad)

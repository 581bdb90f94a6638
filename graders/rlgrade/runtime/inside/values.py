"""Students' values as plain data, and back. Decoding builds nothing that can run."""

from collections.abc import Iterator, Mapping, Set, Sized
from dataclasses import dataclass
from itertools import islice
from numbers import Number
from typing import Any

import msgspec
import numpy as np
from msgspec import msgpack

from rlgrade.runtime.inside.tensors import Tensor, from_torch, is_tensor

MAX_ITEMS = 200_000
MAX_DEPTH = 12
ARRAY, TUPLE, SET, OTHER, TENSOR = range(5)
DTYPES = {"b": "?", "i": "<i8", "u": "<i8", "f": "<f8"}


@dataclass(frozen=True)
class Other:
    """A value that is not plain data, such as a function."""

    kind: str

    def __repr__(self) -> str:
        return "..." if self.kind == "ellipsis" else f"<{self.kind}>"


class _Tagged:
    """Unlike `msgpack.Ext`, this can be a dictionary's key."""

    def __init__(self, code: int, content: object) -> None:
        self.ext = msgpack.Ext(code, _encoder.encode(content))


_encoder = msgpack.Encoder(enc_hook=lambda tagged: tagged.ext)


def encode(value: object) -> bytes:
    return _encoder.encode(_plain(value, MAX_DEPTH))


def joined(encoded: list[bytes]) -> bytes:
    """Return the encoding of a list, given those of its items."""
    return msgpack.encode([msgspec.Raw(item) for item in encoded])


def _plain(value: Any, depth: int) -> object:
    kind = type(value)
    if kind is float or kind is bool or value is None or (kind is int and abs(value) < 2**63):
        return value
    if depth > 0:  # the commonest containers, before the slow tests for abstract classes
        if kind is list or kind is tuple:
            items = [_plain(item, depth - 1) for item in value[:MAX_ITEMS]]
            return items if kind is list else _Tagged(TUPLE, items)
        if kind is np.ndarray:
            return _array(value, depth)
    if kind is np.int64:
        return int(value)
    if isinstance(value, np.generic):
        return float(value) if isinstance(value, np.floating) else _plain(value.item(), depth - 1)
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else float(min(max(value, -1e300), 1e300))
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, Number) and not isinstance(value, complex):
        return float(value)  # type: ignore[arg-type]
    if depth > 0:
        if isinstance(value, Mapping):
            return {_key(k, depth - 1): _plain(v, depth - 1) for k, v in value.items()}
        if is_tensor(value):
            return _array(from_torch(value), depth)
        if hasattr(kind, "__array__"):
            return _array(value if kind is Tensor else np.asarray(value), depth)
        if isinstance(value, Iterator) or (isinstance(value, Sized) and hasattr(kind, "__iter__")):
            plain = _key if isinstance(value, Set) else _plain
            items = [plain(item, depth - 1) for item in islice(value, MAX_ITEMS)]  # type: ignore[arg-type]
            if isinstance(value, tuple | Set):
                return _Tagged(TUPLE if isinstance(value, tuple) else SET, items)
            return items
    return _Tagged(OTHER, kind.__name__)


def _key(value: Any, depth: int) -> object:
    """A tensor can be a key or be in a set, but no array can."""
    if is_tensor(value) and value.ndim:
        return _plain(tuple(value.flatten().tolist()), depth)
    return _plain(value, depth)


def _array(array: np.ndarray[Any, Any], depth: int) -> object:
    if array.dtype.kind not in DTYPES or not array.ndim:
        return _plain(array.tolist(), depth - 1)
    dtype = DTYPES[array.dtype.kind]
    numbers = _Tagged(ARRAY, [dtype, array.shape, array.astype(dtype).tobytes()])
    if isinstance(array, Tensor):
        return _Tagged(TENSOR, [numbers, array.torch_dtype, array.requires_grad])
    return numbers


def decode(data: bytes, depth: int = MAX_DEPTH + 2) -> Any:
    """Raise ValueError for anything that `encode` could not have written."""

    def untag(code: int, body: memoryview) -> object:
        content = decode(bytes(body), depth - 1)
        if code == ARRAY and content[0] in DTYPES.values():
            if len(content[1]) > MAX_DEPTH or max(content[1]) > MAX_ITEMS:
                raise ValueError("the array is too large")
            return np.frombuffer(content[2], content[0]).reshape(content[1]).copy()
        if code == TENSOR and type(content[0]) is np.ndarray:
            return Tensor(content[0], str(content[1]), requires_grad=content[2] is True)
        if code == OTHER:
            return Other(str(content)[:80])
        return {TUPLE: tuple, SET: frozenset}[code](content)

    if depth < 0:
        raise ValueError("the value is nested too deeply")
    try:
        return msgpack.decode(data, ext_hook=untag)
    except (msgspec.DecodeError, TypeError, LookupError, RecursionError, OverflowError) as error:
        raise ValueError(f"not a plain value: {error}") from error

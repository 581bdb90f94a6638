"""Recipes as bytes, and back. Unpacking builds nothing that can run."""

import base64
import lzma
import math
import zlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import msgpack
from msgspec.structs import asdict
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from rlgrade.runtime.recipes.cases import Call, Case, Outcome
from rlgrade.runtime.recipes.model import Made, Recipe

MAX_BYTES = 64 << 20
MAX_NODES = 5_000_000  # counting an alias in full, as code that walks a tree would
LIST, TUPLE, DICT, SET, FROZEN, ARRAY, SCALAR, MADE, RECORD, ALIAS, BIG, COMPLEX, RANGE = range(13)
FLOAT64, INT64 = 13, 14
COMMON = {np.float64, np.int64}
ATOMS = {type(None), bool, float, str, bytes}
RECORDS: tuple[type[msgspec.Struct], ...] = (Call, Case, Outcome)


def pack(recipe: Recipe) -> bytes:
    numbers: dict[int, int] = {}

    def flat(node: Any) -> Any:
        kind = type(node)
        if kind in ATOMS:
            return node
        if kind is int:
            return node if abs(node) < 2**63 else [BIG, hex(node)]
        if kind is tuple or kind is frozenset:
            return [TUPLE if kind is tuple else FROZEN, *map(flat, node)]
        if kind in COMMON:
            return [FLOAT64 if kind is np.float64 else INT64, node.item()]
        if isinstance(node, np.generic):
            return [SCALAR, described(node.dtype), node.tobytes()]
        if kind is complex:
            return [COMPLEX, node.real, node.imag]
        if kind is range:
            return [RANGE, node.start, node.stop, node.step]
        if id(node) in numbers:
            return [ALIAS, numbers[id(node)]]
        numbers[id(node)] = len(numbers)
        if kind is list or kind is set:
            return [LIST if kind is list else SET, *map(flat, node)]
        if kind is dict:
            return [DICT, *pairs(node)]
        if kind is np.ndarray and not node.dtype.hasobject:
            return [ARRAY, described(node.dtype), node.shape, node.tobytes()]
        if kind is Made:
            return [MADE, node.kind, node.name, pairs(node.parts), pairs(node.facts)]
        if kind in RECORDS:
            return [RECORD, RECORDS.index(kind), *pairs(asdict(node))]
        raise TypeError(f"a {kind.__name__} is not a recipe")

    def described(dtype: np.dtype[Any]) -> Any:
        kept.append(descr := dtype_to_descr(dtype) if dtype.names else dtype.str)
        return flat(descr)

    def pairs(items: dict[Any, Any]) -> list[Any]:
        return [flat(side) for pair in items.items() for side in pair]

    kept: list[Any] = []  # so that no other object takes over an id
    return msgpack.encode(flat(recipe))


def unpack(data: bytes, max_nodes: float = MAX_NODES) -> Recipe:
    """Raise ValueError for anything that `pack` could not have written."""
    try:
        return _Unpacker(max_nodes).node(msgpack.decode(data))
    except (TypeError, LookupError, RecursionError, OverflowError, AttributeError) as error:
        raise ValueError(f"not a recipe: {error}") from error


class _Unpacker:
    def __init__(self, max_nodes: float) -> None:
        self.shared: list[Any] = []
        self.sizes: dict[int, int] = {}
        self.count, self.max_nodes = 0, max_nodes

    def node(self, flat: Any) -> Any:
        if type(flat) is not list:
            if type(flat) not in ATOMS and type(flat) is not int:
                raise TypeError(type(flat).__name__)
            return flat
        tag, *body = flat
        self.count += self.sizes.get(body[0], 1) if tag == ALIAS else len(flat)
        if self.count > self.max_nodes:
            raise ValueError("the value is too large")
        if tag in (TUPLE, FROZEN):
            return (tuple if tag == TUPLE else frozenset)(map(self.node, body))
        if tag in (FLOAT64, INT64):
            return np.float64(float(body[0])) if tag == FLOAT64 else np.int64(int(body[0]))
        if tag == ALIAS:
            return self.shared[body[0]]
        if tag == SCALAR:
            return self._array(body[0], [], body[1])[()]
        if tag == BIG:
            return int(body[0], 16)
        if tag in (COMPLEX, RANGE):
            return (complex if tag == COMPLEX else range)(*body)
        number, before = len(self.shared), self.count - len(flat)
        self.shared.append(None)
        self.shared[number] = self._mutable(tag, body, number)
        self.sizes[number] = self.count - before
        return self.shared[number]

    def _mutable(self, tag: int, body: list[Any], number: int) -> Any:
        """What may contain itself is registered before it is filled."""
        made: Any
        if tag == LIST:
            made = self.shared[number] = []
            made.extend(map(self.node, body))
        elif tag == DICT:
            made = self.shared[number] = {}
            made.update(self._pairs(body))
        elif tag == MADE:
            made = self.shared[number] = msgspec.convert({"kind": body[0], "name": body[1]}, Made)
            made.parts, made.facts = self._pairs(body[2]), self._pairs(body[3])
        elif tag == RECORD:
            made = msgspec.convert(self._pairs(body[1:]), RECORDS[body[0]])
        elif tag == SET:
            made = set(map(self.node, body))
        elif tag == ARRAY:
            made = self._array(*body)
        else:
            raise ValueError("unknown tag")
        return made

    def _pairs(self, body: list[Any]) -> dict[Any, Any]:
        sides = list(map(self.node, body))
        return dict(zip(sides[::2], sides[1::2], strict=True))

    def _array(self, descr: Any, shape: list[int], data: bytes) -> Any:
        dtype = descr_to_dtype(self.node(descr))
        if dtype.hasobject or math.prod(side or 1 for side in map(int, shape)) > MAX_BYTES:
            raise ValueError("not a plain array")
        self.count += len(data) // 256
        if not dtype.itemsize:
            return np.zeros(shape, dtype)
        return np.frombuffer(data, dtype).reshape(shape).copy()


def as_text(recipe: Recipe) -> str:
    """For an expression that goes into a kernel, or a value that comes out."""
    return base64.b64encode(zlib.compress(pack(recipe), 1)).decode()


def from_text(text: Any, max_nodes: float = MAX_NODES) -> Recipe:
    try:
        return unpack(zlib.decompressobj().decompress(base64.b64decode(text), MAX_BYTES), max_nodes)
    except (zlib.error, TypeError) as error:
        raise ValueError(f"not a recipe: {error}") from error


def stored(recipe: Recipe) -> bytes:
    """For a file. What many cases have in common takes room once."""
    if len(data := pack(recipe)) > MAX_BYTES:
        raise ValueError("the recorded cases are too large to store")
    return lzma.compress(data, preset=2)


def read_stored(path: Path) -> Recipe:
    try:
        return unpack(lzma.LZMADecompressor().decompress(path.read_bytes(), MAX_BYTES), np.inf)
    except (lzma.LZMAError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error

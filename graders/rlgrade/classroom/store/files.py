"""Versioned JSON records, and writes that either happen whole or not at all."""

import math
import os
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from rlgrade.errors import UsageError
from rlgrade.results import FORMAT

T = TypeVar("T")


class Damaged(UsageError):
    """A stored file that cannot be read."""


class _Versioned(msgspec.Struct):
    format: int = FORMAT


def read_bytes(path: Path, size: int = -1) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except FileNotFoundError:
        return None


def read(path: Path, kind: type[T]) -> T | None:
    """Return the record at `path`, or None if there is no such file."""
    data = read_bytes(path)
    if data is None:
        return None
    try:
        version = msgspec.json.decode(data, type=_Versioned).format
        if version > FORMAT:
            raise UsageError(
                f"{path} is in format {version}, and this rlgrade reads format {FORMAT}. "
                "Upgrade rlgrade, or use another output folder."
            )
        return decode(data, kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(
            f"{path} is damaged ({error}). Repair it, restore it from a backup or move it away."
        ) from None


def unless_damaged(path: Path, kind: type[T]) -> T | None:
    try:
        return read(path, kind)
    except Damaged:
        return None


def decode(data: bytes, kind: type[T]) -> T:
    return msgspec.json.decode(data, type=kind, strict=False)  # lax, to read "nan" and "inf"


def encode(record: msgspec.Struct) -> bytes:
    data = msgspec.json.encode(record)
    if b"null" in data.partition(b'"picture"')[2]:  # walking every record would slow each rerun
        data = msgspec.json.encode(_spelled_out(msgspec.to_builtins(record), in_picture=False))
    return msgspec.json.format(data, indent=0) + b"\n"


def _spelled_out(value: Any, in_picture: bool) -> Any:
    """JSON has no NaN or infinity, but a picture of a student's table may."""
    if isinstance(value, dict):
        return {k: _spelled_out(v, in_picture or k == "picture") for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [_spelled_out(item, in_picture) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return "nan" if value is None and in_picture else value


def write(path: Path, data: bytes, scratch: Path, *, durable: bool = False) -> None:
    """Put `data` at `path`, unless it is there already. The caller's lock guards `scratch`.

    `durable` also outlasts a power cut, for what grading again cannot bring back.
    """
    if read_bytes(path) == data:
        return
    path.parent.mkdir(exist_ok=True)
    try:
        with scratch.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        scratch.replace(path)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise

"""What a student's kit records about the parts of its assignment that it leaves out."""

from pathlib import Path

import msgspec
from msgspec import Struct

MANIFEST = "rlgrade-kit.json"


class Withheld(Struct, frozen=True):
    """A question's hidden checks."""

    count: int
    weight: float


class Manifest(Struct, frozen=True):
    withheld: dict[str, Withheld] = {}


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    return msgspec.json.decode(path.read_bytes(), type=Manifest) if path.is_file() else Manifest()

"""What intake hands to grading: one student's work, cleaned."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from rlgrade.origin import Origin


class Image(Struct, frozen=True, omit_defaults=True):
    """A plot that a code cell saved, or an image in a text cell."""

    file: str  # a digest of the bytes, with a suffix
    link: str = ""  # how the text refers to it; empty for a plot
    problem: str = ""  # why it cannot be shown
    data: bytes = b""  # only on the way from intake to the store


class Cell(Struct, frozen=True, omit_defaults=True):
    kind: Literal["code", "markdown", "raw"]
    source: str
    execution_count: int | None = None
    images: tuple[Image, ...] = ()
    file: str = ""  # its path, if it is a module of a folder
    interrupted: bool = False  # its author stopped it. Only the self-check sets this


class Submission(Struct, frozen=True):
    student: str  # unique in the class, and safe as a file name
    cells: list[Cell] = []  # messages count them from 1
    files: dict[str, bytes] = {}  # helpers and data, by path relative to the notebook
    origin: Origin = Origin()
    notes: list[str] = []
    problem: str = ""  # why it is unreadable, if it is


def without_data(cell: Cell) -> Cell:
    """Return the cell with only the names of its images."""
    return replace(cell, images=tuple(replace(image, data=b"") for image in cell.images))


def code_of(cells: list[Cell]) -> str:
    return "\n".join(cell.source for cell in cells if cell.kind == "code")

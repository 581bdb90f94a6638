"""What intake hands to grading: one student's work, cleaned."""

from datetime import datetime
from typing import Literal

from msgspec import Struct


class Cell(Struct, frozen=True):
    kind: Literal["code", "markdown", "raw"]
    source: str
    execution_count: int | None = None


class Origin(Struct, frozen=True, omit_defaults=True):
    """What the download says about a submission; `export` matches students by it."""

    file: str = ""  # the graded file's name, as it stood in the folder or zip
    lms: str = ""
    ids: dict[str, str] = {}  # the LMS's own identifiers
    name: str = ""
    submitted_at: datetime | None = None  # naive where the LMS gives no zone
    marked_late: bool = False


class Submission(Struct, frozen=True):
    student: str  # unique in the class, and safe as a file name
    cells: list[Cell] = []  # messages count them from 1
    files: dict[str, bytes] = {}  # helpers and data, by path relative to the notebook
    origin: Origin = Origin()
    notes: list[str] = []
    problem: str = ""  # why it is unreadable, if it is

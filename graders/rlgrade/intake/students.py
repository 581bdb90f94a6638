"""Student ids: unique in the class, the same on every run, and safe as file names anywhere."""

import hashlib
import re
import unicodedata
from collections import Counter

from msgspec.structs import replace

from rlgrade.intake.entry import Entry

DEVICE = re.compile(r"(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$))", re.IGNORECASE)
LONGEST = 120  # bytes


def told_apart(entries: list[Entry], sources: list[str]) -> list[Entry]:
    """Put the folder's or zip's name before any name that turns up in several of them."""
    pairs = list(zip(entries, sources, strict=True))
    counts = Counter(name for name, _ in {(entry.student, source) for entry, source in pairs})
    return [
        replace(entry, student=f"{source}-{entry.student}") if counts[entry.student] > 1 else entry
        for entry, source in pairs
    ]


def with_ids(entries: list[Entry]) -> list[Entry]:
    """Turn each entry's name into an id. Where names clash, the first one keeps its own."""
    named: dict[str, Entry] = {}
    for entry in sorted(entries, key=lambda entry: _safe(entry.student) != entry.student):
        student, notes = _safe(entry.student), entry.notes
        if student.casefold() in named:
            notes = [*notes, f"Another submission is also named {student}."]
        while student.casefold() in named:
            student = f"{_safe(entry.student)}-{_tag(student + entry.origin.file)}"
        origin = entry.origin
        if student != entry.student and not origin.lms:
            origin = replace(origin, ids={"name": entry.student})
        named[student.casefold()] = replace(entry, student=student, origin=origin, notes=notes)
    return [named[key] for key in sorted(named)]


def _safe(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    name = "".join(c if c.isprintable() and c not in '<>:"/\\|?*' else "_" for c in name)
    name = name.strip(". ")
    if len(name.encode()) > LONGEST:
        name = f"{name.encode()[: LONGEST - 7].decode(errors='ignore')}-{_tag(name)}"
    return f"_{name}" if not name or DEVICE.match(name) else name


def _tag(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]

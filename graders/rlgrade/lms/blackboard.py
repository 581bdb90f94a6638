"""Blackboard: the assignment download and the Grade Center's upload."""

import re
from datetime import datetime
from os.path import commonprefix

from msgspec.structs import replace

from rlgrade.lms.downloads import Read, Upload
from rlgrade.submission import Origin

ENTRY = re.compile(
    r"(?P<prefix>[^/]+?_[^/]+?)_[^\W\d_]+_(?P<time>\d{4}(?:-\d\d){5})(?:\.txt|_(?P<file>[^/]+))"
)
NAME_LINE = re.compile(r"[^:\n]*: *(?P<name>.*) \((?P<username>[^()\n]+)\)\s*$")


def uploads(names: list[str], read: Read) -> dict[str, Upload]:
    matches = [match for match in map(ENTRY.fullmatch, names) if match]
    sidecars = {
        match: read(match.string)[-100_000:].decode("utf-8-sig", "replace").splitlines()
        for match in matches
        if not match["file"]
    }
    people = {}
    for match, lines in sidecars.items():
        person = NAME_LINE.match(lines[0][:300]) if lines else None
        if person and match["prefix"].endswith(f"_{person['username']}"):
            people[match["prefix"]] = person
    if not people and not any("_attempt_" in match.string for match in matches):
        return {}
    title = commonprefix([match["prefix"] for match in matches]).rpartition("_")[0]
    found = {match.string: _upload(match, people.get(match["prefix"]), title) for match in matches}
    present = set(names)
    for match, lines in sidecars.items():
        sidecar = found[match.string]
        for original, stored in _attached(lines):
            if stored in present and found.get(stored, sidecar).owner == sidecar.owner:
                found[stored] = replace(sidecar, file=original)
    return found


def _upload(match: re.Match[str], person: re.Match[str] | None, title: str) -> Upload:
    try:
        time = datetime(*map(int, match["time"].split("-")))  # type: ignore[arg-type]
    except ValueError:
        time = None
    prefix = match["prefix"]
    # Titles and usernames both hold underscores: without a side-car, only a roster can split them.
    student = person["username"] if person else prefix.removeprefix(f"{title}_")
    ids = {"username": student} if person else {"prefix": prefix}
    origin = Origin(
        lms="blackboard", ids=ids, name=person["name"] if person else "", submitted_at=time
    )
    return Upload(prefix, student, match["file"] or "", origin, str(time or match["time"]))


def _attached(lines: list[str]) -> list[tuple[str, str]]:
    """Pair original and stored names, from the last block only: students write the ones above."""
    values: list[str] = []
    for line in reversed([line for line in lines if line.strip()]):
        if not line.startswith("\t"):
            break
        values.append(line.partition(":")[2].strip())
    return list(zip(values[1::2], values[::2], strict=False))

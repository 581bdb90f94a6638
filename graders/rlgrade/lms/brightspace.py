"""Brightspace: the assignment download, the grades import and the feedback zip."""

import re

from rlgrade.lms.downloads import Read, Upload, parse_time
from rlgrade.submission import Origin

DATE = r"(?:(?! - )[^/]){0,30}?\b20\d\d\b(?:(?! - )[^/]){1,25}"
ENTRY = re.compile(
    rf"(?P<folder>(?P<owner>(?P<number>\d+)-\d+) - (?P<name>[^/]+?) ?- (?P<date>{DATE}))"
    r"(?:/| - )(?P<file>.+)"
)


def uploads(names: list[str], read: Read) -> dict[str, Upload]:
    found = {}
    for match in filter(None, map(ENTRY.fullmatch, names)):
        origin = Origin(
            lms="brightspace",
            ids={"number": match["number"], "folder": match["folder"]},
            name=match["name"],
            submitted_at=parse_time(match["date"]),
        )
        student = f"{match['name']}_{match['number']}"
        found[match.string] = Upload(match["owner"], student, match["file"], origin, match["date"])
    return found

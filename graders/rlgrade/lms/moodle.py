"""Moodle: "Download all submissions", the offline grading worksheet and the feedback zip."""

import re

from rlgrade.lms.downloads import Read, Upload
from rlgrade.submission import Origin

ENTRY = re.compile(
    r"(?P<owner>(?P<name>[^/]+?)(?:_(?P<number>\d+))?)_assignsubmission_(?P<plugin>[a-z0-9]+)"
    r"(?:_?/|_)(?P<file>.+)"
)


def uploads(names: list[str], read: Read) -> dict[str, Upload]:
    found = {}
    for match in filter(None, map(ENTRY.fullmatch, names)):
        ids = {"number": match["number"]} if match["number"] else {}
        origin = Origin(lms="moodle", ids={**ids, "folder": match["owner"]}, name=match["name"])
        file = match["file"] if match["plugin"] == "file" else f"{match['plugin']}/{match['file']}"
        found[match.string] = Upload(match["owner"], match["owner"], file, origin)
    return found

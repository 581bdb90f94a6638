"""Canvas: "Download Submissions", the gradebook's import and "Re-Upload Submissions"."""

import re
from collections import defaultdict

from rlgrade.lms.downloads import Read, Upload
from rlgrade.submission import Origin

TAIL = r"_(?:(?P<attachment>[1-9]\d{2,})_(?P<file>[^/]+)|(?P<typed>text|link)\.html)"
ANONYMOUS = re.compile(r"(?P<late>LATE_)?(?P<name>anon)_(?P<user>[A-Za-z0-9]{5})" + TAIL)
NAMED = re.compile(r"(?P<name>[^A-Z/ ]*?)(?P<late>_LATE)?_(?P<user>[1-9]\d+)" + TAIL)
# A group's name may end in a number, as in team_12, just as a file's name may start with one.
NUMBERED = re.compile(r"(?P<name>[^A-Z/ ]*?_\d+)(?P<late>_LATE)?_(?P<user>[1-9]\d+)" + TAIL)


def _readings(name: str) -> list[re.Match[str]]:
    """Return the one or two ways in which an entry's name can be split."""
    first = ANONYMOUS.fullmatch(name) or NAMED.fullmatch(name)
    if not first:
        return []
    second = NUMBERED.fullmatch(name)
    both = second and second["name"] == f"{first['name']}_{first['user']}"
    return [first, second] if second and both else [first]


def uploads(names: list[str], read: Read) -> dict[str, Upload]:
    owners: dict[str, list[list[re.Match[str]]]] = defaultdict(list)
    for readings in filter(None, map(_readings, names)):
        owners[f"{readings[0]['name']}_{readings[0]['user']}"].append(readings)
    found, attachments = {}, []
    for owner, files in owners.items():
        # Attachment ids never repeat, so a number that all the files share is the user's.
        shared = len({readings[0]["attachment"] for readings in files}) == 1
        undecided = shared and all(len(readings) == 2 for readings in files)
        for readings in files:
            match = readings[-1] if undecided and len(files) > 1 else readings[0]
            ids = {"anonymous" if match.re is ANONYMOUS else "user": match["user"]}
            if undecided and len(files) == 1:
                ids["or_user"] = readings[1]["user"]
            origin = Origin(lms="canvas", ids=ids, marked_late=bool(match["late"]))
            file = match["file"] or f"{match['typed']}.html"
            found[match.string] = Upload(owner, owner, file, origin)
            attachments.append(match["attachment"] or match.string)
    others = {n.partition("/")[0] for n in names if n not in found and n.endswith(".ipynb")}
    # A plain folder can hold names such as ada_12_2026_final.ipynb.
    return found if len(set(attachments)) == len(found) > len(others) else {}

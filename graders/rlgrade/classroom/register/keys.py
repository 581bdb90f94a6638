"""What a submission is called: ids that settle whose it is, and names that only suggest it."""

import os
import time
import unicodedata
from datetime import UTC

from rlgrade.classroom.lms.people import id_key, words
from rlgrade.notebook.intake.files import File
from rlgrade.origin import Origin

SURE, LIKELY = "id ", "name "
UNDATED = 1980  # the year that a zip gives to a file without a date


def of(name: str, origin: Origin) -> set[str]:
    """Return the keys of a submission that discovery found under this name."""
    sure, likely = _of(unicodedata.normalize("NFC", name).casefold(), origin)
    return {f"{SURE}{origin.lms} {key}" for key in sure if key} | {
        f"{LIKELY}{origin.lms} {key}" for key in likely if key
    }


def _of(name: str, origin: Origin) -> tuple[list[str], list[str]]:
    ids = origin.ids
    match origin.lms:
        case "canvas" if "anonymous" in ids:
            return [ids["anonymous"]], []
        case "canvas":  # where the id is in doubt, it may be a group's number
            user = ids["user"]
            return [name] if "or_user" in ids else [name, user], [user]
        case "moodle" if "number" in ids:  # groups and people are numbered apart
            return [" ".join([ids["number"], *sorted(words(ids["name"]))])], [ids["number"]]
        case "blackboard":
            prefix = origin.file.rpartition("_attempt_")[0].rpartition("/")[2]
            return [ids.get("username", "").casefold(), ids.get("prefix", prefix)], [name]
        case "brightspace":
            return [ids["number"]], []
        case "gradescope":  # each new upload gets a new folder
            people = [(one.email or one.id).casefold() for one in origin.submitters]
            together = " ".join(sorted(people)) if all(people) else ""
            return [name, together], people
    return [], [name]


def logins(name: str, origin: Origin) -> set[str]:
    """Return the ids by which one person's work may arrive from different places."""
    if len(origin.logins) > 1 or len(origin.submitters) > 1:
        return set()
    found = [name, *(login for person in origin.logins for login in person)]
    found += [origin.ids.get(kind, "") for kind in ("user", "username")]
    for one in origin.submitters:
        found += [one.id, one.email, one.email.partition("@")[0]]
    return {id_key(text) for text in found if text}


def order(origin: Origin, files: list[File]) -> float | None:
    """Return a number that grows from attempt to attempt, if the download itself shows one."""
    if origin.submitted_at and origin.lms not in ("", "canvas", "moodle"):
        when = origin.submitted_at
        return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()
    return max((file.number for file in files), default=0) or None


def dated(origin: Origin, files: list[File]) -> float | None:
    """Return a time by which Moodle had this work. Its names show no order, but its files do.

    It may be the time of the download, so it can show that work is old, and never that it is new.
    """
    times = filter(None, map(_written, files)) if origin.lms == "moodle" else ()
    return max(times, default=None)


def _written(file: File) -> float | None:
    if file.member:
        stamp = file.member.date_time
        return time.mktime((*stamp, 0, 0, -1)) if stamp[0] > UNDATED else None
    is_on_disk = not file.offset and not file.fault and os.path.isfile(file.source)
    return os.path.getmtime(file.source) if is_on_disk else None

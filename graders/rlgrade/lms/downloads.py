"""What a file's name in an LMS's download says about it."""

import re
from collections.abc import Callable
from datetime import datetime

from msgspec import Struct

from rlgrade.submission import Origin

Read = Callable[[str], bytes]

# How each month's name starts in English, German, French, Spanish and Dutch.
MONTHS = (
    "jan|ene",
    "feb|fév",
    "mar|mär|mrz|maa|mrt",
    "apr|avr|abr",
    "may|mai|mei",
    "jun|juin",
    "jul|juil",
    "aug|aoû|ago",
    "sep",
    "oct|okt",
    "nov",
    "dec|dez|déc|dic",
)
DATE = re.compile(
    r"(?:(?P<day>\d\d?)(?:\.|er)? (?:de )?(?P<month>[^\W\d]+)"
    r"|(?P<month2>[^\W\d]+)\.? (?P<day2>\d\d?))"
    r"\.?,? (?:de )?(?P<year>\d{4}),? (?P<hour>\d\d?)[:.h]?(?P<minute>\d\d)(?::\d\d)?"
    r"(?: ?(?P<half>[ap])\.? ?m\.?| uhr)?$"
)


class Upload(Struct, frozen=True):
    owner: str  # the same for all of one student's files, and for nobody else's
    student: str
    file: str  # the name that the student gave it; empty for the LMS's own files
    origin: Origin
    attempt: str = ""


def parse_time(text: str) -> datetime | None:
    """Read an ISO date or one that names its month. Others are ambiguous, and give None."""
    text = " ".join(text.split())
    try:
        if re.match(r"\d{4}-\d\d-\d\d[ T]\d", text):
            return datetime.fromisoformat(text)
        if not (date := DATE.search(text.lower()[-60:])):
            return None
        name, hour = date["month"] or date["month2"], int(date["hour"])
        month = next((n for n, starts in enumerate(MONTHS, 1) if re.match(starts, name)), 0)
        if date["half"]:
            hour = hour % 12 + (12 if date["half"] == "p" else 0)
        day = int(date["day"] or date["day2"])
        return datetime(int(date["year"]), month, day, hour, int(date["minute"]))
    except ValueError:
        return None

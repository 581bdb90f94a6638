"""The late policy, as kept in the output folder, and what it does to a result."""

import math
from datetime import UTC, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from rlgrade.results import FORMAT, Adjustment, Result, totalled


class Policy(Struct, kw_only=True):
    format: int = FORMAT
    due: datetime | None = None
    time_zone: str = "UTC"
    grace_minutes: float = 0
    per_day: float = 0
    cap: float = 1
    share_of: Literal["maximum", "earned"] = "maximum"
    extensions: dict[str, datetime] = {}
    excused: list[str] = []


def local(moment: datetime, time_zone: str) -> datetime:
    """Return the moment on the course's clock. One without a zone is on that clock already."""
    zone = ZoneInfo(time_zone)
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def applied(result: Result, policy: Policy) -> Result:
    """Return a totalled result with its excusal or its line for lateness."""
    if result.student in policy.excused:
        return replace(result, excused=True)
    due = policy.extensions.get(result.student, policy.due)
    if due is None or result.origin.submitted_at is None or result.score is None:
        return result
    due, submitted = (local(t, policy.time_zone) for t in (due, result.origin.submitted_at))
    days = _days_late(submitted, due, timedelta(minutes=policy.grace_minutes))
    extended = result.student in policy.extensions
    if not days and not extended:
        return result
    deadline = f"{'extended to' if extended else 'due'} {due:%Y-%m-%d %H:%M %Z}"
    times = f"handed in {submitted:%Y-%m-%d %H:%M}, {deadline}"
    if not days:
        return replace(result, adjustments=[Adjustment(f"On time ({times})", 0.0)])
    share = min(days * policy.per_day, policy.cap)
    base = result.max_score if policy.share_of == "maximum" else result.score
    of = "the maximum" if policy.share_of == "maximum" else "the points earned"
    reason = f"{days} day{'s' * (days > 1)} late, {share * 100:g}% of {of} ({times})"
    lost = round(min(share * base, result.score), 4)
    return totalled(replace(result, adjustments=[Adjustment(reason, 0.0 - lost)]))


def _days_late(submitted: datetime, due: datetime, grace: timedelta) -> int:
    # A deadline of 23:59 includes the whole of that minute.
    submitted = submitted.replace(second=submitted.second if due.second else 0, microsecond=0)
    if submitted.astimezone(UTC) <= due.astimezone(UTC) + grace:
        return 0
    # Days are counted on the wall clock, so a change to or from summer time costs nobody a day.
    return max(1, math.ceil((submitted - due) / timedelta(days=1)))

"""Which of a student's submissions counts, and what it takes over from the one before."""

import shlex
from pathlib import Path

from msgspec.structs import replace

from rlgrade.classroom.lms.roster import Roll, completed
from rlgrade.classroom.register.identity import Offer
from rlgrade.classroom.register.members import Member
from rlgrade.errors import UsageError

ZIP_TICK = 2  # seconds, to which a zip rounds its files' dates


def newest(member: Member, offers: list[Offer]) -> Offer | None:
    """Return the work that counts; or None if the folder has newer work than all of these."""
    if told := [offer for offer in offers if offer.told]:
        return told[0]
    recent = {offer.source for offer in offers if offer.digest not in member.former}
    offers = [o for o in offers if o.digest not in member.former or o.source not in recent]
    fresh = [o for o in offers if o.digest != member.digest and not _is_older(o, member)]
    orders = {offer.digest: offer.order for offer in fresh}
    if len(orders) > 1 and (None in orders.values() or len({*orders.values()}) < len(orders)):
        places = " and ".join(str(Path(o.source, o.entry.origin.file)) for o in fresh)
        raise UsageError(
            f"Nothing was changed, because it is not clear which of {places} is newer. Grade "
            "one PATH after the other, the newest last. If they come from two students, add "
            f"--new {shlex.quote(fresh[-1].full_name)}."
        )
    same = (offer for offer in offers if offer.digest == member.digest)
    return max(fresh, key=lambda offer: offer.order or 0, default=next(same, None))


def _is_older(offer: Offer, member: Member) -> bool:
    if member.sources.get(offer.source) == offer.digest:
        return True  # it has not changed since other work took its place
    if offer.source == member.source and Path(offer.source).is_dir():
        return False  # the instructor has changed the files
    if offer.order and member.order and offer.order != member.order and not member.problem:
        return offer.order < member.order
    is_before = offer.dated and member.dated and offer.dated < member.dated - ZIP_TICK
    if is_before and not member.problem:
        return True
    return offer.digest in member.former and offer.source != member.source


def take_origin(member: Member, offer: Offer) -> None:
    """Keep what earlier runs knew and this one does not: the LMS's ids, a name and a time."""
    old, new = member.origin, offer.entry.origin
    if old.lms and not new.lms:
        new = replace(old, file=new.file, replaces=old.replaces or old.file, passed_over="")
        new = replace(new, submitted_at=None, days_late=None)
    elif not new.lms and offer.name != member.student:
        new = replace(new, ids={"name": offer.name})
    if not new.logins and new.ids == old.ids and new.submitters == old.submitters:
        new = replace(new, name=old.name or new.name, logins=old.logins)
    same_work = member.timed == offer.digest
    # An old worksheet must not give this work the time of the attempt before it.
    goes_back = old.submitted_at and str(new.submitted_at) < str(old.submitted_at)
    old_stands = same_work and (member.stated or (new.lms == "moodle" and goes_back))
    if new.timed and not old_stands:
        member.origin, member.timed, member.stated = new, offer.digest, False
        return
    had_time = old.submitted_at is not None or old.days_late is not None
    member.origin = replace(
        new,
        submitted_at=old.submitted_at,
        days_late=old.days_late,
        time_is_old=had_time and not same_work,
        marked_late=new.marked_late or (old.marked_late and new.lms != "canvas"),
    )


def take_time(member: Member, roster: Roll) -> None:
    """Give a worksheet's time to work that came earlier without one."""
    bare = replace(member.origin, submitted_at=None, days_late=None, time_is_old=False)
    origin = completed(member.student, bare, [roster])
    if origin.timed and not member.origin.timed and not origin.replaces:
        member.origin, member.timed, member.stated = origin, member.digest, False

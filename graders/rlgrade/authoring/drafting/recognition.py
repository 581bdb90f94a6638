"""Until the package of this name lands, which then deletes this file."""

from rlgrade.authoring.drafting.proposal import Proposal


def recognise(*_: object) -> Proposal | None:
    return None

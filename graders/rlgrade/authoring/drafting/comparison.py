"""Until the package of this name lands, which then deletes this file."""

from rlgrade.authoring.drafting.proposal import Proposal, Undraftable


def compare(*_: object) -> Proposal:
    raise Undraftable("It is no known rule.")

"""What `rlgrade import` tells the teacher of the checks that it has drafted."""

import textwrap
from collections.abc import Iterator

from rlgrade.authoring.drafting.homework import Asked, Homework
from rlgrade.reports.wording import count

WIDTH = 96
FAULTS = 3


def account(homework: Homework) -> Iterator[str]:
    for asked in homework.asked:
        yield from _question(asked)
    for item in homework.placed:
        is_code = homework.sheets[item.cell].cell.kind == "code"
        yield f"{item.id}: marked by hand"
        why = (
            "It is code outside any function, so no check can call it."
            if is_code
            else "It is text."
        )
        yield from _entry("Why", [why])
    yield ""
    notes = [f"The solution ran on after a fault: {fault}." for fault in homework.broken[:FAULTS]]
    if more := homework.broken[FAULTS:]:
        notes.append(f"It had {count(len(more), 'more fault')}.")
    notes += homework.notes
    if homework.given:
        notes.append(f"Students get {count(len(homework.given), 'given file')}, in files/.")
    if homework.requires:
        notes.append(f"Grading needs {', '.join(homework.requires)}.")
    for note in dict.fromkeys(notes):
        yield from textwrap.wrap(f"Note: {note}", WIDTH, subsequent_indent="  ")
    total = len(homework.asked) + len(homework.placed)
    checked = sum(bool(asked.proposal) for asked in homework.asked)
    by_hand = " Mark the rest in `rlgrade review`." * (checked < total)
    yield f"Checks were drafted for {checked} of {count(total, 'question')}.{by_hand}"


def _question(asked: Asked) -> Iterator[str]:
    proposal = asked.proposal
    yield f"{asked.id}: {proposal.recognised if proposal else 'marked by hand'}"
    if not proposal:
        yield from _entry("Why", [asked.reason])
    else:
        caught, planted = asked.faults or (0, 0)
        found = (
            f"{caught} of {count(planted, 'planted fault')}"
            if planted
            else "No fault could be planted"
        )
        yield from _entry("Catches", [f"{found}."])
        yield from _entry("Conventions", asked.held_to)
        yield from _entry("Not judged", proposal.unjudged)
    yield from _entry(
        "Warning", [*dict.fromkeys(asked.warnings + (proposal.warnings if proposal else []))]
    )


def _entry(heading: str, sentences: list[str]) -> Iterator[str]:
    for number, sentence in enumerate(sentences):
        start = f"  {'' if number else heading:13}"
        yield from textwrap.wrap(
            sentence, WIDTH, initial_indent=start, subsequent_indent=" " * len(start)
        )

"""Lay out the steps in a test world: as a drawing with a table, and as narrow lines of text."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from rlgrade.pictures import Stride, Walk

MAX_STATES = 13
RIM = 17  # a state's radius, with a gap
PATH_STEPS = 3  # in one line of text


def heading(walk: Walk) -> str:
    actions = f" and {walk.actions} actions" if walk.actions else ""
    settings = f" Here {', '.join(walk.settings)}." if walk.settings else ""
    return (
        f"This is a test world, not the course's. It has {walk.states} states{actions}.{settings}"
    )


def ending(step: Stride) -> str:
    return ", ".join(["terminated"] * step.terminated + ["time limit"] * step.truncated)


def legend(walk: Walk) -> list[str]:
    said = []
    if walk.steps and (walk.steps[0].episode, walk.steps[0].number) != (1, 1):
        said.append("Earlier steps are left out.")
    if any(step.entry and not step.actual for step in walk.steps):
        said.append("A dot stands for a value that is not known.")
    return said + walk.facts


def episodes(walk: Walk) -> list[tuple[int, list[Stride]]]:
    return [(number, list(steps)) for number, steps in groupby(walk.steps, lambda s: s.episode)]


def layout(walk: Walk) -> dict[str, Any] | None:
    """Put the states on a ring, with an arrow for each way that was taken."""
    met = {state for step in walk.steps for state in (step.state, step.next_state)}
    states = sorted(met | set(range(walk.states) if walk.states <= 4 else ()))
    if not walk.steps:
        return None
    radius = max(52, 15 * len(states))
    turns = {state: 2 * math.pi * i / len(states) - math.pi for i, state in enumerate(states)}
    spots = {s: (1.5 * radius * math.cos(t), radius * math.sin(t)) for s, t in turns.items()}
    ways: dict[tuple[int, int], list[Stride]] = {}
    for step in walk.steps:
        ways.setdefault((step.state, step.next_state), []).append(step)
    arrows = [
        _arrow(spots[start], spots[end], turns[start])
        | {"label": _label(walk, steps), "is_marked": any(step.is_marked for step in steps)}
        for (start, end), steps in ways.items()
    ]
    xs, ys = zip(*spots.values(), *(arrow["middle"] for arrow in arrows), strict=True)
    left, top = min(xs) - 34, min(ys) - 20
    return {
        "kind": "walk",
        "box": (left, top, max(xs) + 34 - left, max(ys) + 20 - top),
        "spots": spots if len(states) <= MAX_STATES else {},
        "arrows": arrows,
        "heading": heading(walk),
        "legend": legend(walk),
        "steps": [(step, ending(step)) for step in walk.steps],
        "has_updates": any(step.entry for step in walk.steps),
    }


def _label(walk: Walk, steps: list[Stride]) -> str:
    actions = sorted({step.action for step in steps})
    return f"a={','.join(map(str, actions))}" if walk.actions else ""


def _arrow(start: tuple[float, float], end: tuple[float, float], outwards: float) -> dict[str, Any]:
    """Bend each arrow to its left, so that two between the same states stay apart."""

    def off(spot: tuple[float, float], angle: float, by: float) -> tuple[float, float]:
        return round(spot[0] + by * math.cos(angle), 1), round(spot[1] + by * math.sin(angle), 1)

    if start == end:
        leaves, enters, reach = outwards - 0.55, outwards + 0.55, 52.0
        middle = off(start, outwards, 56)
    else:
        along, length = math.atan2(end[1] - start[1], end[0] - start[0]), math.dist(start, end)
        leaves, enters, reach = along - 0.35, along + math.pi + 0.35, max(length / 3, RIM + 5)
        aside = 12 + length / 10 + 14 * abs(math.sin(along))  # a label is wider than it is high
        # Off the middle, where the labels of a ring's inner arrows would meet.
        middle = off(off(start, along, 0.35 * length), along - math.pi / 2, aside)
    tip = off(end, enters, RIM)
    curve = off(start, leaves, RIM), off(start, leaves, reach), off(end, enters, reach), tip
    head = off(tip, enters - 0.45, 8), tip, off(tip, enters + 0.45, 8)
    points = [f"{x} {y}" for x, y in (*curve, *head)]
    path = "M{}C{} {} {}M{}L{}L{}".format(*points)
    return {"path": path, "middle": middle}


def lines(walk: Walk) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether it is the marked step's."""
    yield heading(walk), False
    has_updates = any(step.entry for step in walk.steps)
    titles = ["step", "reward", *["entry", "before", "expected", "yours"] * has_updates]
    cells = {id(step): _cells(step)[: len(titles)] for step in walk.steps}
    widths = [max(map(len, column)) for column in zip(titles, *cells.values(), strict=True)]

    def row(texts: list[str]) -> str:
        return " ".join(text.rjust(width) for text, width in zip(texts, widths, strict=True))

    for number, steps in episodes(walk):
        yield f"Episode {number}, {'as (state) -action->' if walk.actions else 'by state'}:", False
        yield from ((f"  {part}", False) for part in _path(walk, steps))
        yield f"  {row(titles)}", False
        for step in steps:
            yield f"{'>' if step.is_marked else ' '} {row(cells[id(step)])}", step.is_marked
    if has_updates and any(step.is_marked for step in walk.steps):
        yield "> marks the first difference.", False
    yield from ((sentence, False) for sentence in legend(walk))


def _cells(step: Stride) -> list[str]:
    values = [step.before or ".", step.expected or ".", step.actual or "."]
    return [str(step.number), f"{step.reward:g}", step.entry.replace(" ", ""), *values]


def _path(walk: Walk, steps: list[Stride]) -> Iterator[str]:
    for start in range(0, len(steps), PATH_STEPS):
        part, reached = "", None
        for step in steps[start : start + PATH_STEPS]:
            if step.state != reached:
                part += f"{' ' * bool(part)}({step.state})"
            part += f" -{step.action}->" if walk.actions else " ->"
            part += f" ({step.next_state}) {ending(step)}".rstrip()
            reached = step.next_state
        yield part

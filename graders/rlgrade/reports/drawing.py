"""Lay out a finding's picture; templates/pictures.html draws it.

The numbers come from students' code, so any of them may be NaN, None or huge, and lists may be
short. Coordinates are always finite.
"""

import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rlgrade.pictures import Band, Frequencies, Graph, Grid, Picture, Update, Values, Walk
from rlgrade.reports import walks

Layout = dict[str, Any]
MAX_BARS = 16
MAX_SIDE = 12
MAX_NODES = 16
MAX_POINTS = 120
NODE_WIDTH, NODE_HEIGHT = 76, 44


def draw(picture: Picture, yours: str = "Yours") -> Layout | None:
    """Return what the picture's macro needs, or None if it is empty or too large to read."""
    match picture:
        case Frequencies():
            return _frequencies(picture)
        case Grid():
            return _grid(picture, yours)
        case Graph():
            return _graph(picture, yours)
        case Update():
            return _update(picture, yours)
        case Walk():
            return walks.layout(picture)
        case Band():
            return _band(picture)


def compared(pairs: list[tuple[float, float]]) -> list[tuple[str, float, float, float]]:
    """Return each bar's label, value, start and width: an expected number, then the given one."""
    x = _scale(_extent([0.0, *(value for pair in pairs for value in pair)]), 126, 356)
    return [
        (label, value, min(x(0), x(value)), max(abs(x(value) - x(0)), 1))
        for pair in pairs
        for label, value in zip(("expected", "given"), pair, strict=True)
    ]


def figure(value: float | None, digits: int = 3) -> str:
    number = _number(value)
    if 10**digits <= abs(number) < 1e6:
        return f"{number:,.0f}"
    return f"{number + 0.0:.{digits}g}"


def _number(value: float | None) -> float:
    try:
        return math.nan if value is None else float(value)
    except OverflowError:
        return math.inf if value and value > 0 else -math.inf


def _at(values: Sequence[float], index: int) -> float:
    return _number(values[index]) if index < len(values) else math.nan


def _extent(values: Iterable[float]) -> tuple[float, float]:
    finite = [number for number in map(_number, values) if math.isfinite(number)]
    return min(finite, default=0.0), max(finite, default=0.0)


def _scale(extent: tuple[float, float], start: float, end: float) -> Callable[[float], float]:
    """Map the extent onto start..end. What lies outside it goes to an end, and NaN to the start."""
    low, high = extent[0] / 2, extent[1] / 2  # halved, so that their difference cannot overflow

    def position(value: float) -> float:
        share = (_number(value) / 2 - low) / (high - low or 1.0)
        return round(start + (end - start) * (min(share, 1.0) if share > 0 else 0.0), 2)

    return position


def _frequencies(picture: Frequencies) -> Layout | None:
    shares = [
        (label, _at(picture.observed, i), _at(picture.expected, i))
        for i, label in enumerate(picture.labels)
    ]
    furthest = sorted(range(len(shares)), key=lambda i: -abs(shares[i][1] - shares[i][2]))
    shown = [shares[i] for i in sorted(furthest[:MAX_BARS])]
    x = _scale((0.0, _extent(share for row in shown for share in row[1:])[1]), 0, 160)
    bars = [
        {"label": label, "seen": 100 * seen, "due": 100 * due, "width": x(seen), "tick": x(due)}
        for label, seen, due in shown
    ]
    layout = {"kind": "frequencies", "bars": bars, "left_out": len(shares) - len(shown)}
    return layout if bars else None


def _states(table: Values, optimal: Values, states: int, actions: int) -> list[Layout]:
    """Describe each state of a table; it is `wrong` where a greedy action is not optimal."""

    def greedy(of: Values, state: int) -> set[int]:
        listed = of.actions[state] if state < len(of.actions) else []
        return {action for action in listed if action in range(actions)}

    shade = _scale(_extent(optimal.values), 0, 0.3)
    return [
        {
            "value": _at(table.values, state),
            "shade": shade(_at(table.values, state)),
            "actions": sorted(greedy(table, state)),
            "wrong": greedy(table, state) - best if (best := greedy(optimal, state)) else (),
        }
        for state in range(states)
    ]


def _panels(
    picture: Grid | Graph, yours: str, states: int, actions: int
) -> list[tuple[str, list[Layout]]]:
    return [
        (title, _states(table, picture.optimal, states, actions))
        for title, table in ((yours, picture.theirs), ("Optimal (Q*)", picture.optimal))
    ]


def _grid(picture: Grid, yours: str) -> Layout | None:
    rows, columns = len(picture.tiles), max(map(len, picture.tiles), default=0)
    if not 0 < columns <= MAX_SIDE or rows > MAX_SIDE:
        return None
    tiles = "".join(row.ljust(columns) for row in picture.tiles)
    panels = _panels(picture, yours, len(tiles), len(picture.arrows))
    for _, states in panels:
        for index, (state, tile) in enumerate(zip(states, tiles, strict=True)):
            state["row"], state["column"] = divmod(index, columns)
            state["tile"] = tile
            state["arrows"] = "".join(picture.arrows[action] for action in state["actions"])
    return {"kind": "grid", "rows": rows, "columns": columns, "panels": panels}


def _graph(picture: Graph, yours: str) -> Layout | None:
    size = len(picture.names)
    if not 0 < size <= MAX_NODES:
        return None
    edges = [(a, b) for a, b in picture.edges if a != b and {a, b} <= set(range(size))]
    radius = max(120, 18 * size)
    spots = {}
    for place, node in enumerate(_ring(size, edges)):
        angle = 2 * math.pi * place / size
        spots[node] = radius * math.sin(angle), -radius * math.cos(angle)
    panels = _panels(picture, yours, size, size)
    for _, states in panels:
        for node, state in enumerate(states):
            moves = [] if len(state["actions"]) == size else state["actions"]  # all tied: no choice
            state.update(name=picture.names[node], spot=spots[node], moves=moves)
            state["label"] = textwrap.wrap(state["name"], 12, max_lines=2, placeholder="…")
            state["arrows"] = [
                (_arrow(spots[node], spots[to]), to in state["wrong"]) for to in moves if to != node
            ]
    links = [_arrow(spots[a], spots[b]) for a, b in edges]
    return {"kind": "graph", "radius": radius, "links": links, "panels": panels}


def _ring(size: int, edges: list[tuple[int, int]]) -> list[int]:
    """Order the nodes around a circle, moving one at a time while that shortens the edges."""

    def length(order: list[int]) -> int:
        place = {node: index for index, node in enumerate(order)}
        gaps = (abs(place[a] - place[b]) for a, b in edges)
        return sum(min(gap, size - gap) for gap in gaps)

    order = list(range(size))
    for node in list(range(1, size)) * 2:
        rest = [other for other in order if other != node]
        order = min(([*rest[:i], node, *rest[i:]] for i in range(1, size)), key=length)
    return order


def _arrow(start: tuple[float, float], end: tuple[float, float]) -> Layout:
    """Place an arrow between the rims of two nodes' boxes."""
    dx, dy = end[0] - start[0], end[1] - start[1]
    distance = math.hypot(dx, dy)
    rim = distance / max(abs(dx) / (NODE_WIDTH / 2 + 1), abs(dy) / (NODE_HEIGHT / 2 + 1))
    angle = math.degrees(math.atan2(dy, dx))
    return {"x": start[0], "y": start[1], "angle": angle, "tail": rim, "tip": distance - rim}


def _update(picture: Update, yours: str) -> Layout:
    values = {"Before": picture.before, "Textbook": picture.expected, yours: picture.actual}
    x = _scale(_extent(values.values()), 150, 320)
    # Enough digits to show that the two results differ.
    expected, actual = picture.expected, picture.actual
    digits = next((d for d in range(4, 10) if figure(expected, d) != figure(actual, d)), 4)
    ending = {
        (True, True): "The episode terminated, at the time limit.",
        (True, False): "The episode terminated.",
        (False, True): "The time limit cut the episode short (truncated).",
        (False, False): "The episode went on.",
    }[bool(picture.terminated), bool(picture.truncated)]
    rows = [(label, figure(value, digits), x(value)) for label, value in values.items()]
    return {"kind": "update", "rows": rows, "ending": ending}


def _band(picture: Band) -> Layout | None:
    usable = [i for i, x in enumerate(picture.x) if math.isfinite(_number(x))]
    if not usable:
        return None
    kept = [*usable[: -1 : math.ceil(len(usable) / MAX_POINTS)], usable[-1]]
    curves = picture.theirs, picture.low, picture.high
    across = _extent(picture.x)
    up = _extent(_at(curve, i) for curve in curves for i in kept)
    x, y = _scale(across, 52, 330), _scale(up, 180, 22)

    def line(curve: list[float]) -> list[str]:
        drawn = (i for i in kept if not math.isnan(_at(curve, i)))
        return [f"{x(picture.x[i]):g},{y(curve[i]):g}" for i in drawn]

    def ticks(extent: tuple[float, float], position: Callable[[float], float]) -> dict[float, str]:
        low, high = extent
        return {position(value): figure(value) for value in (low, low / 2 + high / 2, high)}

    return {
        "kind": "band",
        "curve": " ".join(line(picture.theirs)),
        "area": " ".join(line(picture.low) + line(picture.high)[::-1]),
        "x_ticks": ticks(across, x),
        "y_ticks": ticks(up, y),
        "last": [figure(_at(curve, kept[-1])) for curve in (picture.x, *curves)],
    }

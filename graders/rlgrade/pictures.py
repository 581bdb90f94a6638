"""The data behind a finding's picture. Reports draw it."""

from msgspec import Struct


class Frequencies(Struct, tag="frequencies"):
    """The share of draws that each label got, against the share that it should get."""

    labels: list[str]
    observed: list[float]
    expected: list[float]
    draws: int


class Values(Struct):
    """A table's value and greedy actions in each state."""

    values: list[float]
    actions: list[list[int]]


class Grid(Struct, tag="grid"):
    """A table beside Q* on a grid world. States count along the rows."""

    tiles: list[str]  # a string per row: S start, G goal, H hole, anything else plain
    arrows: str  # a character per action, such as "←↓→↑"
    theirs: Values
    optimal: Values


class Graph(Struct, tag="graph"):
    """A table beside Q* on a network, where action j moves to node j."""

    names: list[str]
    edges: list[tuple[int, int]]
    theirs: Values
    optimal: Values


class Update(Struct, tag="update"):
    """The transition at which a table left the textbook's."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool
    next_values: list[float]
    before: float
    expected: float
    actual: float


class Band(Struct, tag="band"):
    """A student's curve against the range that correct code gives."""

    x_label: str
    y_label: str
    x: list[float]
    theirs: list[float]
    low: list[float]
    high: list[float]


Picture = Frequencies | Grid | Graph | Update | Band

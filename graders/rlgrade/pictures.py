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
    """The transition at which a table left the textbook's. Only stored results hold one."""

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


class Stride(Struct, omit_defaults=True):
    """One step of a walk. Its update's values are text, and empty where they are not known."""

    episode: int  # from 1
    number: int  # from 1 in each episode
    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool
    entry: str = ""  # such as "Q[2, 1]"
    before: str = ""
    expected: str = ""
    actual: str = ""
    is_marked: bool = False  # the first that goes wrong


class Walk(Struct, tag="walk"):
    """A few steps in a test world, with the update that each should make and did make."""

    states: int
    actions: int  # 0 where they play no part
    settings: list[str]  # such as "gamma = 0.5"
    steps: list[Stride]
    facts: list[str] = []  # sentences about the marked step


class Band(Struct, tag="band"):
    """A student's curve against the range that correct code gives."""

    x_label: str
    y_label: str
    x: list[float]
    theirs: list[float]
    low: list[float]
    high: list[float]


Picture = Frequencies | Grid | Graph | Update | Walk | Band

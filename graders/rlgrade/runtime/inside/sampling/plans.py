"""What to run and what to look at, and the names of what is then seen."""

import re
from typing import Any, Literal

from msgspec import Struct

from rlgrade.runtime.recipes.cases import Case
from rlgrade.runtime.recipes.model import Path, Recipe

# A view maps paths to numbers, and leaves out those that are zero. So a table reads the same
# whatever holds it. A path starts with the number of the call, and then one of these:
RESULT = "result"
CHANGED = "changed"  # then a name. The number is the change, not the value
GRADIENT = "gradient"  # then the number of the tensor in the result, and a name
ACTS = "acts"  # then the number of a step in a scripted world, or of a third of a long run
NETWORK = "network"  # then a fact about one that the student designed
# And it may end in one of these:
LENGTH = "<length>"  # of a sequence, plus 1
TABLE = "<table>"  # a dictionary, which has no length
SYMBOL = "<is>"  # then the text of what is no finite number
WEIGHTS = "<weights>"  # then the number of a fixed direction, along which they are measured
LAYERS = "layers"
REPEATS = "repeats"
STALE = "left over"

SAMPLER = re.compile(r"sample(_\w+)?|(get|random|draw)_?(mini_?)?batch")  # a memory's method
FEWEST_RUNS = 16  # that a job makes of those asked for, however slow they are

View = dict[Path, float]
Ties = Literal["last", "random", "each"]


class Script(Struct):
    """What a world answers, whatever the actions. The episodes come round again."""

    where: Path | None  # in the case; None for a world that the code makes for itself
    resets: list[Recipe]
    steps: list[list[Recipe]]  # of each episode
    ends: list[str]  # "terminated", "truncated", or "" if the steps come round for ever


class Lens(Struct):
    """What is no part of the answer, so that all right answers look alike."""

    attributes: list[str] = []  # the only ones whose changes count
    echoes: dict[Path, str] = {}  # the parts of the result that are an argument, changed
    batches: dict[str, Literal["rows", "columns"]] = {}  # by method: see one row of its result
    chance_column: int | None = None  # in the result's lists of outcomes
    unordered: bool = False
    loss: bool = False  # a scalar counts only by the direction of its gradient
    steps_worlds: bool = False  # so that each run needs new ones
    changes_worlds: bool = False  # in another way, and so it does too
    history: int = 0  # the depth at which the result lists all sweeps, of which the last counts
    evens_strides: bool = True  # so that only the direction of an optimiser's step shows
    marks_gradients: bool = False  # to see them cleared, where a second call cannot show it
    reseeds: bool = False  # the code sets seeds, which must not make its runs alike


class Plan(Struct):
    case: Case
    script: Script | None = None
    twice: bool = False  # make the call again, to show what the first one left behind
    pure: bool = False  # the last call changes nothing, so one building serves for many runs
    batches: dict[Path, Recipe] = {}  # what `sample` gives, by a memory's place


class Request(Struct):
    bundle: str  # the key of the plans
    jobs: list[tuple[int, int, int]]  # which plan, how many runs, and the seed
    seconds: float  # for one run
    text: str = ""  # the lens and the plans, if the kernel does not have them yet
    patches: dict[str, str] = {}  # other code for these functions and methods
    ties: Ties = "last"  # which of the best actions a patched `argmax` takes
    slack: float = 0.0  # by which an action may miss the best, and still tie
    taping: bool = False  # report what the worlds and the memories answered


class Reply(Struct):
    """Of one job. Run i gave the view `rows[draws[i]]`, whose columns are the `paths`."""

    paths: list[Any] = []
    rows: Any = None
    draws: list[int] = []
    was: Any = None  # for each path that tells of a change, the value before it
    seconds: float = 0.0  # a run
    drew: bool = False
    met_nan: bool = False  # or an infinity, on the way to its result
    stepped: int = 0  # an optimiser, so many times in one run
    most_tied: int = 0
    tape: Any = None
    failure: Any = None

"""The files that hold a question's cases, with what the solution did on them."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from rlgrade.checks.solution.samples import Bundle, plan_as_recipe
from rlgrade.runtime.inside.sampling.plans import Lens, Plan, Reply, Script
from rlgrade.runtime.recipes.packing import read_stored, stored

FORMAT = 1
FOLDER = "cases"
VISIBLE = ".cases"  # `checks.py` names this file, so a kit gets it
COMPLETE = ".all"  # and grading reads this one, beside it


class Dial(Struct, frozen=True):
    """An input with a plain meaning, such as the discount, as one case sets it."""

    role: str
    value: float


class Trial(Struct, eq=False):
    """One case, and what is right on it."""

    plan: Plan
    given: dict[str, Any] = {}  # other values of the notebook's constants
    dials: dict[str, Dial] = {}
    rights: list[Reply] = []  # the solution's views, then those of its accepted variations
    runs: int = 0  # to begin with, if the solution draws at random
    accuracy: float = 0.0
    free: list[Any] = []  # paths at which more values are right than could be listed
    wrongs: dict[int, Any] = {}  # by slip: three numbers for each view that it gave
    twin: tuple[int, str] | None = None  # only to find a cause: that trial, with one dial moved
    is_varied: bool = True
    is_short: bool = False  # it asks for far fewer episodes or steps than the notebook does
    has_ties: bool = False
    call: str = ""  # for a student to paste


class Slip(Struct, frozen=True):
    """A fault that was planted in the solution, in words that give none of its code away."""

    code: str
    message: str


class Record(Struct, dict=True):
    name: str
    lens: Lens
    trials: list[Trial]
    slips: list[Slip] = []
    ignore: list[str] = []
    left_to_rules: list[str] = []  # what it ignores because another check judges that
    # Inputs that may follow from others, and whether the solution reads each.
    reads: dict[str, bool] = {}
    needed: list[str] = []  # the settings and flags that it reads, which follow from nothing
    topics: dict[str, str] = {}  # the code for a wrong value, by its label; "" is for a choice
    sources: dict[str, str] = {}  # a digest of each definition that the views came from

    @cached_property
    def bundle(self) -> Bundle:
        return Bundle(self.lens, [t.plan for t in self.trials], [t.given for t in self.trials])

    def part(self, numbers: list[int]) -> "Record":
        """Return the record of these trials, and of their twins."""
        twins = [n for n, t in enumerate(self.trials) if t.twin and t.twin[0] in numbers]
        trials = [self.trials[number] for number in numbers + twins]
        trials = [replace(t, twin=t.twin and (numbers.index(t.twin[0]), t.twin[1])) for t in trials]
        return replace(self, trials=trials)

    def as_bytes(self) -> bytes:
        trials = [
            asdict(trial)
            | {
                "plan": plan_as_recipe(trial.plan),
                "dials": {name: asdict(dial) for name, dial in trial.dials.items()},
                "rights": list(map(asdict, trial.rights)),
            }
            for trial in self.trials
        ]
        parts = {"lens": asdict(self.lens), "trials": trials, "slips": [*map(asdict, self.slips)]}
        return stored((FORMAT, asdict(self) | parts))


def read_record(path: Path) -> Record:
    """Raise ValueError or OSError if the file is not such a record."""
    status = path.stat()
    return _read(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=64)
def _read(path: Path, *_: int) -> Record:
    try:
        version, fields = read_stored(path)
        if version != FORMAT:
            raise ValueError(f"{path} was recorded by another version of rlgrade")
        record = Record(**fields)
        record.lens = Lens(**fields["lens"])
        record.slips = [Slip(**slip) for slip in fields["slips"]]
        record.trials = list(map(_trial, fields["trials"]))
    except (TypeError, LookupError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    return record


def _trial(fields: dict[str, Any]) -> Trial:
    script = fields["plan"]["script"]
    return replace(
        Trial(**fields),
        plan=Plan(**fields["plan"] | {"script": script and Script(**script)}),
        dials={name: Dial(**dial) for name, dial in fields["dials"].items()},
        rights=[Reply(**right) for right in fields["rights"]],
    )

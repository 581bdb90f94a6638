"""What the solved notebook showed of one graded name."""

from dataclasses import dataclass, field
from typing import Literal

from rlgrade.runtime.recipes.cases import Case, Outcome
from rlgrade.runtime.recipes.model import Path
from rlgrade.runtime.recipes.plan import Parameter


@dataclass
class Witnessed:
    name: str
    kind: Literal["function", "class", "method", "variable"]
    parameters: list[Parameter] = field(default_factory=list)  # a class's are its constructor's
    # Each case has been built again and made on the solution, with the outcome at the same index.
    cases: list[Case] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    too_slow: list[Case] = field(default_factory=list)  # even with their episodes cut short
    times_called: int = 0
    inferred: bool = False  # the notebook never makes these calls: they were put together
    problem: str = ""  # why there are no cases, or where inferred ones come from, for the teacher
    calls: set[str] = field(default_factory=set)  # other graded names that it was seen to call
    budgets: set[Path] = field(default_factory=set)  # counts of episodes or steps, made smaller
    methods: dict[str, list[Parameter]] = field(default_factory=dict)  # of a class
    public: list[str] = field(default_factory=list)  # attributes that the given code reads

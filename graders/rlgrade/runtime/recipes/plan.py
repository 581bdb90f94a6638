"""What the grader tells a kernel that records a solution, and what it hears back."""

from typing import Any, Literal

from msgspec import Struct

from rlgrade.runtime.recipes.budgets import Loops
from rlgrade.runtime.recipes.model import Recipe


class Plan(Struct):
    names: list[str]
    solution_lines: dict[str, set[int]]  # by place
    last_set: dict[str, int]  # each name's last statement
    settings: list[str]  # names that given lines assign to
    by_calls: list[str]  # classes whose attributes are the students' own affair
    private_attributes: list[str]
    private_names: list[str]  # that a student's notebook need not have
    from_libraries: list[str]  # names that are imported, and not from a given file


class Parameter(Struct, frozen=True):
    name: str
    required: bool = True
    default: Recipe = None
    annotation: str = ""
    keyword_only: bool = False


class Sample(Struct):
    case: Any
    origin: Literal["notebook", "earlier", "improvised"]
    seconds: float = 0.0  # that the call took, as estimated from the code that it went through
    loops: Loops = []
    is_lazy: bool = False  # it gave a generator, whose time is not known


class Account(Struct):
    """All that was seen of one graded name."""

    kind: Literal["function", "class", "method", "variable", "missing"]
    parameters: list[Parameter] = []
    methods: dict[str, list[Parameter]] = {}
    public: list[str] = []
    times_called: int = 0
    calls: set[str] = set()
    samples: int = 0  # each is fetched alone
    is_stuck: bool = False  # it is a method with no arguments that always chose the same
    obstacle: str = ""  # why a call could not be kept

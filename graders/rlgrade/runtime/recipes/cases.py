"""A call to make in a kernel, and what came of it."""

from typing import Any, ClassVar

from msgspec import Struct

from rlgrade.runtime.recipes.model import Made, Path, Recipe, walk

RESULT = "return"  # where a path into a call's result starts. No parameter can have this name
NAMELESS = ("opaque", "rng", "method", "function")  # their names are not the notebook's


class Call(Struct, eq=False):
    """`arguments` go by their parameters' names: the first few by position, the rest by keyword."""

    holds: ClassVar = ("arguments",)
    arguments: dict[str, Recipe] = {}
    positional: int = 0
    # For a later call: whose method it is. The path starts at RESULT or at an argument's name.
    method: str = "__call__"
    on: Path = (RESULT,)


class Case(Struct, eq=False):
    """One call of a function, class or `Class.method`, whose first argument is then `self`."""

    holds: ClassVar = ("call", "globals", "weights", "then")
    name: str
    call: Call
    globals: dict[str, Recipe] = {}  # that the solution reads. They hold during the case
    then: list[Call] = []  # made on the object or function that the call returns
    context: dict[str, Recipe] = {}  # other given names, which the notebook sets again later
    # The classes that students write, each with the attributes that the given code reads.
    public: dict[str, list[str]] = {}
    private: list[str] = []  # attributes that only the solution's own lines mention
    weights: dict[str, Recipe] = {}  # for the parameters of the object that the call returns
    seed: int | None = None  # for all chance, if it is not to go on from the case before
    # After so many steps its worlds truncate an episode. If it is negative, they terminate it.
    step_limit: int = 0


class Outcome(Struct, eq=False):
    """What one call did. Each value is a recipe."""

    result: Recipe = None
    changed: dict[str, Recipe] = {}  # arguments as they were left. For a later call, `self` too
    globals: dict[str, Recipe] = {}  # that it changed or set
    # Of a result that carries one, by the path in the case of each tensor that it reaches.
    gradients: dict[Path, Any] = {}
    optimizer_steps: int = 0
    env_steps: int = 0
    drew: bool = False  # random numbers, in a world or outside it
    seconds: float = 0.0
    then: list["Outcome"] = []  # of the later calls, up to the first that failed
    failure: Any = None  # a `Mismatch`, if this call or a later one did not return


def _may_hold_names(node: Recipe) -> bool:
    """A library's own world holds none, and its table of transitions is long."""
    is_world = isinstance(node, Made) and node.kind == "world"
    return not (is_world and ":" in node.name and "env" not in node.parts)


def names_in(recipe: Recipe) -> set[str]:
    """Return the notebook's names that it takes to build a recipe or a case."""
    names: set[str] = set()
    for _, node in walk(recipe, _may_hold_names):
        if isinstance(node, Case):
            names |= {node.name} | names_in(node.context)
        elif isinstance(node, Made):
            if node.name and ":" not in node.name and node.kind not in NAMELESS:
                names.add(node.name.partition(".")[0])
            names.update(node.facts.get("reads", ()))
    return names


def methods_in(case: Case | list[Case]) -> set[str]:
    """Return the methods that are called in building a case and in making its later calls."""
    return {node.method for _, node in walk(case, _may_hold_names) if isinstance(node, Call)}

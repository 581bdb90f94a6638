"""All that the search knows of one graded name: its slots, and the course's sizes."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from rlgrade.authoring.drafting.recognition.slots import (
    Slot,
    inputs,
    is_made,
    is_name,
    outputs,
    parts,
    tuples_in,
)
from rlgrade.authoring.drafting.witness import Witnessed
from rlgrade.checks.numbers import numeric
from rlgrade.notebook.notebook import DEFINITIONS, Notebook
from rlgrade.runtime.probes.model import Model
from rlgrade.runtime.recipes.cases import names_in
from rlgrade.runtime.recipes.model import Made, Path, Recipe, plain
from rlgrade.runtime.recipes.packing import pack

NAMED_STATES = 10  # that an adapter lists, where states are not numbers
GOAL = r"(goal|terminal|end)(_?(state|pos|position))?"


class Table(NamedTuple):
    """The arguments of a `Layout`."""

    states: int | list[Any]
    actions: int | list[Any]
    form: str = "array"
    grid: tuple[int, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        states, actions = (each if isinstance(each, int) else len(each) for each in self[:2])
        return states, actions

    @property
    def is_numbered(self) -> bool:
        return isinstance(self.states, int) and isinstance(self.actions, int) and not self.grid


class Mdp(NamedTuple):
    """A world that a planner meets through these members, which a `Model` can play."""

    model: Model  # with the course's names, but no outcomes
    source: str
    members: dict[Path, str]  # their source. The first gives the outcomes


def is_number(value: Recipe) -> bool:
    return isinstance(value, int | float | np.integer | np.floating) and type(value) is not bool


def is_count(value: Recipe) -> bool:
    return is_number(value) and isinstance(value, int | np.integer) and bool(value >= 0)


def _names(keys: Any, most: int | None = None) -> int | list[Any]:
    found = list(dict.fromkeys(keys))
    return max(found, default=-1) + 1 if all(map(is_count, found)) else found[:most]


def as_table(value: Recipe) -> Table | None:
    """Describe what may be a table of action values."""
    if isinstance(value, np.ndarray | list):
        array = numeric(value)
        if array is None or not 2 <= array.ndim <= 4 or not array.size:
            return None
        *grid, actions = array.shape
        form = "lists" if isinstance(value, list) else "array"
        return Table(int(np.prod(grid)), actions, form, tuple(grid) if grid[1:] else ())
    if not (isinstance(value, dict) or is_made(value, "defaultdict")):
        return None
    items = {key: row for key, row in plain(value).items() if key is not None}
    rows = [
        *items.values(),
        *([] if isinstance(value, dict) else [plain(value.parts.get("default", 0.0))]),
    ]
    states = _names(items, NAMED_STATES)
    if rows and all(isinstance(row, dict) and all(map(is_number, row.values())) for row in rows):
        return Table(states, _names(chain(*rows)), "dicts")
    if rows and all(map(is_number, rows)):
        if not all(isinstance(key, tuple) and len(key) == 2 for key in items):
            return None
        states = _names((key[0] for key in items), NAMED_STATES)
        return Table(states, _names(key[1] for key in items), "pairs")
    array = None if any(isinstance(row, tuple) for row in rows) else numeric(rows)
    return Table(states, array.shape[1], "rows") if array is not None and array.ndim == 2 else None


def outcomes_shape(value: Recipe) -> tuple[int, int] | None:
    """Return the sizes of a table `P[s][a] = [(probability, s_next, reward, terminated), ...]`.

    The flag may be left out.
    """
    try:
        is_table = isinstance(value, dict | list) and len(value[0][0][0]) in (3, 4)
        is_table = is_table and isinstance(value[0][0][0], tuple | list)
        is_table = is_table and bool(np.isclose(sum(outcome[0] for outcome in value[0][0]), 1))
        is_table = is_table and is_count(value[0][0][0][1])
        return (len(value), len(value[0])) if is_table and is_number(value[0][0][0][0]) else None
    except (LookupError, TypeError):
        return None


def _is_toy(table: Table) -> bool:
    return table.form == "array" and (table.shape[0] < 4 or table.shape[1] < 2)


def _is_dense(value: Recipe) -> bool:
    """Whether it holds the chance of each next state, by state and action or the other way."""
    is_cube = isinstance(value, np.ndarray) and value.ndim == 3 and value.dtype.kind == "f"
    return is_cube and value.shape[2] in value.shape[:2] and np.allclose(value.sum(axis=2), 1)


def space_size(world: Recipe, name: str) -> int | None:
    found = parts(world)
    space: Recipe = found.get(name) or found.get(f"_{name}")
    size: Recipe = space.parts.get("n") if is_made(space, "space") else None
    return int(size) if is_count(size) else None


def _spaces(world: Recipe) -> tuple[int | None, int | None]:
    return space_size(world, "observation_space"), space_size(world, "action_space")


@dataclass(eq=False)
class Scene:
    seen: Witnessed
    model: int  # the case that adapters are modelled on
    notebook: Notebook
    mdp: Mdp | None = None
    forms: dict[object, Sequence[str]] = field(default_factory=dict)  # that roles take in slots

    @cached_property
    def inputs(self) -> list[Slot]:
        found = inputs(self.seen, self.model)
        methods = self.mdp.members.keys() - {slot.path for slot in found} if self.mdp else ()
        return found + [Slot(path, Made("method")) for path in sorted(methods)]

    @cached_property
    def outputs(self) -> list[Slot]:
        found = outputs(self.seen, self.model, self.inputs)
        # A short run may happen to leave a table as it was.
        found += [s for s in self.inputs if not s.is_changed and as_table(s.value)]
        found += [slot for slot in self._public_tables() if not any(map(slot.overlaps, found))]
        return [slot for slot in found if not any(map(slot.overlaps, self.worlds))]

    def _public_tables(self) -> Iterator[Slot]:
        """Guess at the table of an agent that students write, if the run did not change it."""
        public = self.seen.cases[self.model].public
        for slot, world in product(self.inputs, self.worlds[:1]):
            states, actions = _spaces(world.value)
            if is_made(slot.value, "instance") and states and actions:
                for name in filter(is_name, public.get(slot.value.name, ())):
                    yield Slot((*slot.path, name), np.zeros((states, actions)))

    @cached_property
    def worlds(self) -> list[Slot]:
        return [slot for slot in self.inputs if is_made(slot.value, "world")]

    @cached_property
    def table(self) -> Table | None:
        """The course's states and actions, and how it keeps their values."""
        if self.mdp:
            return Table(list(self.mdp.model.states), list(self.mdp.model.actions), "dicts")
        slots = [s for s in self.outputs + self.inputs if not any(map(s.overlaps, self.worlds))]
        tables = [table for slot in slots if (table := as_table(slot.value))]
        tables.sort(key=lambda table: bool(table.grid))  # or a stack of tables would pass for one
        shapes = [shape for slot in self.inputs if (shape := outcomes_shape(slot.value))]
        dense = [s.value for s in self.inputs if _is_dense(s.value)]
        if dense:
            first, second, states = dense[0].shape
            return Table(states, second if first == states else first)
        spaces = [_spaces(world.value) for world in self.worlds]
        states, actions = next(chain(shapes, spaces), (None, None))
        table = tables[0] if tables else Table(0, 0)
        if table.form not in ("array", "lists") or not tables:  # a dictionary may lack entries
            if isinstance(table.states, int):
                table = table._replace(states=states or NAMED_STATES)
            if isinstance(table.actions, int):
                table = table._replace(actions=actions or table.actions)
        if isinstance(table.states, list) and isinstance(self._goal, type(table.states[0])):
            first, *rest = (state for state in table.states if state != self._goal)
            table = table._replace(states=[first, self._goal, *rest][:NAMED_STATES])
        if self.is_toy:
            return table._replace(states=NAMED_STATES, actions=4)
        return table if table.shape[1] > 1 else None

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(("states", "actions"), self.table.shape, strict=True)) if self.table else {}

    @cached_property
    def _goal(self) -> Any:
        named = (s for s in self.inputs if re.fullmatch(GOAL, s.name, re.I) and not s.varies)
        return next((plain(slot.value) for slot in named), None)

    @property
    def goal_number(self) -> int | None:
        """The state that a home-made world names as its goal, which an answer may test for."""
        if not self.table or self._goal is None:
            return None
        names = list(np.ndindex(self.table.grid)) if self.table.grid else self.table.states
        states: list[Any] = list(range(names)) if isinstance(names, int) else names
        is_state = isinstance(self._goal, int | tuple | str) and self._goal in states
        return states.index(self._goal) if is_state else None

    @cached_property
    def is_toy(self) -> bool:
        """Whether the only world that was seen is too small to judge a learner in."""
        tables = [table for slot in self.outputs if (table := as_table(slot.value))]
        return bool(self.worlds and tables) and all(map(_is_toy, tables))

    @cached_property
    def constants(self) -> list[float]:
        """The numbers typed in the solution's functions: guesses, for behaviour to test."""
        found: list[float] = []
        names = names_in(self.seen.cases[self.model])
        for index in sorted(self.notebook.needs(names).statements, reverse=True):
            tree = ast.parse(self.notebook.statements[index].source)
            bodies = [[*n.body, n.args] for n in ast.walk(tree) if isinstance(n, ast.FunctionDef)]
            nodes = [node for body in bodies for line in body for node in ast.walk(line)]
            found += [n.value for n in nodes if isinstance(n, ast.Constant) and is_number(n.value)]  # type: ignore[misc]
        return list(dict.fromkeys(found))

    def is_in_world(self, slot: Slot) -> bool:
        return any(
            slot.overlaps(world) and len(slot.path) > len(world.path) for world in self.worlds
        )

    @cached_property
    def code(self) -> str:
        found = self.notebook.code(self.seen.name)
        return found.source if found else ""

    @cached_property
    def uses_result(self) -> bool:
        """Whether the notebook never throws it away."""
        name = self.seen.name.rpartition(".")[2]
        nodes = (node for each in self.notebook.statements for node in ast.walk(each.node))
        alone = (ast.unparse(node) for node in nodes if isinstance(node, ast.Expr))
        return not any(re.match(rf"(\w+\.)*{name}\(", line) for line in alone)

    @cached_property
    def prose(self) -> str:
        """What students are told: the text cells and the docstrings."""
        nodes = (node for each in self.notebook.statements for node in ast.walk(each.node))
        texts = [ast.get_docstring(node) for node in nodes if isinstance(node, DEFINITIONS)]
        texts += [cell.source for cell in self.notebook.cells if cell.kind != "code"]
        return "\n".join(filter(None, texts))

    def mentions(self, *words: str) -> bool:
        text = " ".join(cell.source for cell in self.notebook.cells).lower()
        return any(word in text for word in words)


def scenes(seen: Witnessed, notebook: Notebook) -> Iterator[Scene]:
    """Yield the fullest call, and then one with other switches, such as `greedy=False`."""
    ranks = [(tuples_in(case), -len(pack(case))) for case in seen.cases]
    fullest = sorted(range(len(ranks)), key=ranks.__getitem__)
    by_switches: dict[tuple[bool, ...], int] = {}
    for index in fullest:
        arguments = seen.cases[index].call.arguments.values()
        by_switches.setdefault(tuple(each for each in arguments if type(each) is bool), index)
    for index in list(by_switches.values())[:2]:
        yield Scene(seen, index, notebook)

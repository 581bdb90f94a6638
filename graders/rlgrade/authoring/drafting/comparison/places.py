"""The inputs of a case that may be varied: single values, and whole tables of numbers."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from rlgrade.authoring.drafting.comparison.roles import role_of
from rlgrade.checks.numbers import Floats
from rlgrade.runtime.recipes.cases import Case
from rlgrade.runtime.recipes.model import Made, Path, Recipe, at, children, replaced, walk

NUMBER = int | float | np.integer | np.floating | np.bool_
WRAPPERS = {"tensor": "data", "defaultdict": "items", "deque": "items"}
CLOSED = ("world", "space", "network", "optimizer", "reduced", "rng", "opaque", "named", "method")
MAX_ITEMS = 40  # a longer container that is no table is not looked into


class Place(NamedTuple):
    path: Path
    name: str  # of the argument, attribute or column
    value: Recipe
    is_held: bool  # by an object, whose other attributes may follow from it
    role: str

    @property
    def slot(self) -> Path:
        """The same for the places of other cases and calls that hold the same kind of thing."""
        return (*(key for key in self.path if type(key) is str), self.name)

    @property
    def is_number(self) -> bool:
        return isinstance(self.value, NUMBER)

    @property
    def is_network(self) -> bool:
        """Whether it is the weights of an object that students write."""
        parts = self.value.values() if type(self.value) is dict else ()
        return self.name == "weights" and "tensor" in map(kind_of, parts)

    @property
    def is_global(self) -> bool:
        return self.path[0] == "globals" and len(self.path) == 2

    @property
    def is_passed(self) -> bool:
        """Whether it is an argument of the call itself, or a field of one."""
        return self.path[0] == "call" and not self.is_held and len(self.path) <= 4

    @property
    def is_in_sequence(self) -> bool:
        """Whether it belongs to one of several steps or calls, which may follow each other."""
        return any(type(key) is int for key in self.path[:-1])

    @property
    def label(self) -> str:
        return f"self.{self.name}" if self.path[2:3] == ("self",) else self.name


def kind_of(recipe: Recipe) -> str:
    return recipe.kind if isinstance(recipe, Made) else ""


def unwrapped(recipe: Recipe) -> Recipe:
    return recipe.parts[WRAPPERS[recipe.kind]] if kind_of(recipe) in WRAPPERS else recipe


def rewrapped(recipe: Recipe, inner: Recipe) -> Recipe:
    if kind_of(recipe) not in WRAPPERS:
        return inner
    return replace(recipe, parts=recipe.parts | {WRAPPERS[recipe.kind]: inner})


def transitions(recipe: Recipe) -> Any:
    """Return the `P[s][a] = [(chance, next state, reward, ended)]` that it is or holds, if any.

    The flag may be left out.
    """
    while isinstance(recipe, Made):
        recipe = recipe.parts.get("P", recipe.parts.get("env"))
    listed = outcome = recipe
    for _ in range(3):
        listed, outcome = outcome, next(iter(children(outcome).values()), None)
    if type(outcome) is not tuple or isinstance(recipe, tuple):
        return None
    has_flag = len(outcome) == 4 and isinstance(outcome[3], bool | np.bool_)
    is_bare = len(outcome) == 3 and 0 in chance_columns(listed) and isinstance(outcome[2], NUMBER)
    return recipe if has_flag or (is_bare and not isinstance(outcome[1], float)) else None


def chance_columns(recipe: Recipe) -> list[int]:
    """Return the columns of a list of tuples that hold their chances."""
    if type(recipe) is not list or not all(type(item) is tuple for item in recipe):
        return []
    return [
        number
        for number, column in enumerate(zip(*recipe, strict=False))
        if all(isinstance(chance, float) and chance > 0 for chance in column)
        and np.isclose(sum(column), 1)
    ]


def is_record(recipe: Recipe) -> bool:
    """Whether it is a tuple of unlike things, such as a state, an action and a reward."""
    return (
        type(recipe) is tuple
        and len({isinstance(part, float | np.floating) for part in recipe}) > 1
    )


def places(
    case: Case, columns: Mapping[str, list[str]], role: Callable[[str], str] = role_of
) -> list[Place]:
    """`columns` names the parts of tuples. A value that occurs twice is listed once."""
    found, seen = list[Place](), set[int]()

    def visit(node: Recipe, path: Path, name: str, is_held: bool) -> None:
        if isinstance(node, list | dict | np.ndarray | Made):
            if id(node) in seen:
                return
            seen.add(id(node))
        below, kind = children(node), kind_of(node)
        named = columns.get(name, ()) if type(node) is tuple else ()
        has_names = len(named) == len(below) > 0
        has_fields = type(node) is dict and all(
            type(k) is str and role_of(k) for k in list(node)[:1]
        )
        is_subject = path[-2:] == ("arguments", "self") and kind == "world"
        is_closed = (kind in CLOSED and not is_subject) or len(below) > MAX_ITEMS
        is_whole = role_of(name) == "memory" and isinstance(unwrapped(node), dict)
        is_whole |= (is_record(node) and not has_names) or (not kind and bool(transitions(node)))
        # Chances that were varied one by one would no longer sum to 1.
        is_whole |= bool(chance_columns(node))
        has_records = name in columns and type(node) is list and type(below.get(0)) is tuple
        is_apart = has_names or has_records or (has_fields and role_of(name) != "values")
        if not below or is_closed or is_whole or (is_table(node) and not is_apart):
            found.append(Place(path, name, node, is_held, role(name)))
            found.extend(_discounts(node, path) if kind == "world" else ())
            settings = below.items() if kind == "network" else ()
            for key, value in (pair for pair in settings if isinstance(pair[1], float | bool)):
                found.extend(
                    [Place((*path, key), key, value, True, role(key))] * (key != "training")
                )
            return
        for key, child in below.items():
            is_name = type(key) is str and kind not in WRAPPERS and key != "arguments"
            inner = named[key] if has_names else key if is_name else name
            visit(child, (*path, key), inner, is_held or kind in ("object", "world"))

    calls = {("call",): case.call} | {("then", i): call for i, call in enumerate(case.then)}
    for start, call in calls.items():
        for name, value in call.arguments.items():
            visit(value, (*start, "arguments", name), name, False)
    for name, value in case.globals.items():
        visit(value, ("globals", name), name, False)
    return found


def _discounts(world: Recipe, path: Path) -> Iterator[Place]:
    """Nothing else in a world follows from its discount, so that alone may be varied."""
    for way, value in walk(world, lambda node: kind_of(node) in ("world", "object")):
        if way and role_of(str(way[-1])) == "discount" and isinstance(value, NUMBER):
            yield Place((*path, *way), way[-1].lstrip("_"), value, True, "discount")


def changed(case: Case, found: list[Place], changes: Mapping[Path, Recipe]) -> Case:
    """Return a copy that shares with the case each table and world that stays as it is."""
    inner = {p: v for p, v in changes.items() if any(p[:end] in changes for end in range(len(p)))}
    if inner:
        case = changed(case, found, {p: v for p, v in changes.items() if p not in inner})
        found, changes = [place._replace(value=at(case, place.path)) for place in found], inner
    touched = {path[:end] for path in changes for end in range(len(path) + 1)}
    kept = {
        place.path: place.value
        for place in found
        if place.path not in touched
        and isinstance(place.value, list | dict | np.ndarray | Made)
        and kind_of(place.value) not in ("network", "optimizer", "method")
        and not place.is_network  # an optimiser must go on holding the very same weights
    }
    copy: Case = replaced(replace(case, context={}), kept | dict(changes))
    return replace(copy, context=case.context)


def is_table(recipe: Recipe, depth: int = 5) -> bool:
    """Whether it is numbers and nothing else, in rows of one kind."""
    if isinstance(inner := unwrapped(recipe), np.ndarray):
        return inner.dtype.kind in "biuf"
    if not isinstance(inner, list | tuple | dict) or not depth:
        return False
    items = list(children(inner).values())
    if all(isinstance(item, NUMBER) for item in items):
        return not is_record(inner)
    return type(inner) is not tuple and all(is_table(item, depth - 1) for item in items)


def rows_of(table: Recipe) -> Iterator[Floats]:
    """Yield its innermost rows, an array's all at once."""
    if isinstance(inner := unwrapped(table), np.ndarray):
        yield (
            inner.reshape(-1, inner.shape[-1] if inner.ndim else 1)
            if inner.size
            else np.zeros((0, 1))
        )
    elif all(isinstance(item, NUMBER) for item in children(inner).values()):
        yield from [np.array([list(children(inner).values())], dtype=float)] if inner else []
    else:
        for item in children(inner).values():
            yield from rows_of(item)


def numbers_in(value: Recipe) -> Floats:
    if isinstance(value, NUMBER):
        return np.array([float(value)])
    rows = [rows.ravel() for rows in rows_of(value)] if is_table(value) else []
    return np.concatenate([np.zeros(0), *rows]).astype(float)


def with_rows(table: Recipe, change: Callable[[Floats], Any]) -> Recipe:
    """Return a table of the same make, whose rows have been changed. They may get longer."""
    inner = unwrapped(table)
    if isinstance(inner, np.ndarray):
        if not inner.size or not inner.ndim:
            return table
        rows = np.asarray(change(inner.reshape(-1, inner.shape[-1]).astype(float)))
        rows = rows if inner.dtype.kind == "f" else rows.round()
        return rewrapped(table, rows.reshape(*inner.shape[:-1], -1).astype(inner.dtype))
    items = list(children(inner).values())
    if items and all(isinstance(item, NUMBER) for item in items):
        row = np.asarray(change(np.array([items], dtype=float)))[0].tolist()
        items = [like(items[0], number) for number in row]
    else:
        items = [with_rows(item, change) for item in items]
    made = dict(zip(inner, items, strict=False)) if type(inner) is dict else type(inner)(items)
    return rewrapped(table, made)


def like(old: Any, number: float) -> Any:
    """Return the number in the old one's type, if that can hold it."""
    is_whole = isinstance(old, int | np.integer | np.bool_)
    return float(number) if is_whole and number % 1 != 0 else type(old)(number)

"""What a recipe is, and how to look into one or change it.

A recipe is ordinary data: None, numbers, text, bytes, ranges, NumPy's arrays and scalars, and
lists, tuples, sets and dictionaries of recipes. Anything else is a `Made`. An object that occurs
twice in a recipe is built once, so aliases are kept, and a recipe may contain itself.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, Literal

import numpy as np
from msgspec import Struct

Recipe = Any
Path = tuple[Any, ...]  # keys, indices, and names of parts
Kind = Literal[
    "tensor",  # parts: data, and grad if it has one. Only patterns, if `shape` is a fact
    "defaultdict",  # or any other class derived from `dict`; parts: items, default
    "deque",  # parts: items
    "objects",  # an array of objects; parts: items, flattened
    "generator",  # any iterator; parts: items
    "namedtuple",  # parts: its fields
    "object",  # parts: its attributes
    "world",  # the same, for an object with `step` and `reset`
    "space",  # the same, for one of Gymnasium's spaces
    "network",  # parts: its layers, parameters, buffers and other attributes
    "optimizer",  # parts: groups (each with its params and lr), state
    "instance",  # of a class that students write. To build: call, then, weights. Observed: what
    # the notebook reads of it, and weights
    "returned",  # a function that a graded function made; parts: call
    "function",  # a given lambda or closure; parts: the variables that it closes over
    "method",  # a bound one; parts: self
    "named",  # a function, class or module, found by name
    "rng",  # a generator of chance, seeded afresh whenever it is built
    "reduced",  # a library's object, made as `copy` would make it
    "remote",  # an object that stays in another kernel
    "opaque",  # it cannot be built; the name says what it was
]


class Made(Struct, eq=False):
    """A value that is not plain data. Its `parts` may be varied, and its `facts` may not."""

    kind: Kind
    name: str = ""  # a class or function: `Agent` in the notebook, or `module:Name`
    parts: dict[str, Recipe] = {}
    facts: dict[str, Recipe] = {}

    def __deepcopy__(self, memo: dict[int, Any]) -> "Made":
        """It is known before its parts are copied, since it may be among them."""
        copy = memo[id(self)] = Made(self.kind, self.name)
        copy.parts, copy.facts = deepcopy(self.parts, memo), deepcopy(self.facts, memo)
        return copy


def children(recipe: Recipe) -> dict[Any, Recipe]:
    """Return what lies one step down, by key. A `Case` or `Call` has its fields."""
    if isinstance(recipe, Made):
        return recipe.parts
    if isinstance(recipe, dict):
        return recipe
    if isinstance(recipe, list | tuple):
        return dict(enumerate(recipe))
    if isinstance(recipe, Struct):
        return {field: getattr(recipe, field) for field in getattr(recipe, "holds", ())}
    return {}


def walk(
    recipe: Recipe, into: Callable[[Recipe], bool] = lambda _: True
) -> Iterator[tuple[Path, Recipe]]:
    """Yield each node with its path, parents first. An aliased node comes once."""
    seen: set[int] = set()
    todo: list[tuple[Path, Recipe]] = [((), recipe)]
    while todo:
        path, node = todo.pop()
        if isinstance(node, list | dict | set | np.ndarray | Struct):
            if id(node) in seen:
                continue
            seen.add(id(node))
        yield path, node
        if (below := children(node)) and into(node):
            todo += [((*path, key), child) for key, child in reversed(below.items())]


def at(recipe: Recipe, path: Path) -> Recipe:
    for key in path:
        recipe = recipe[key] if isinstance(recipe, list | tuple) else children(recipe)[key]
    return recipe


def replaced(recipe: Recipe, changes: dict[Path, Recipe]) -> Recipe:
    """Return a copy with other values at these paths, and at their aliases."""
    # A key keeps its identity, so that a path through it still leads somewhere.
    memo = {id(key): key for path in changes for key in path}
    for path, value in changes.items():
        if isinstance(old := at(recipe, path), list | dict | set | np.ndarray | Struct):
            memo[id(old)] = value
    copy = deepcopy(recipe, memo)
    for path, value in changes.items():
        copy = _with(copy, path, value)
    return copy


def _with(node: Recipe, path: Path, value: Recipe) -> Recipe:
    if not path:
        return value
    key, child = path[0], _with(at(node, path[:1]), path[1:], value)
    if isinstance(node, tuple):
        return (*node[:key], child, *node[key + 1 :])
    if isinstance(node, Made):
        node.parts[key] = child
    elif isinstance(node, Struct):
        setattr(node, key, child)
    else:
        node[key] = child
    return node


def attribute(recipe: Recipe, name: str, default: Any = None) -> Recipe:
    """Return an object's attribute, looking through the wrappers around a world."""
    for _ in range(20):
        if not isinstance(recipe, Made):
            break
        for key in (name, f"_{name}"):
            if recipe.parts.get(key) is not None:
                return recipe.parts[key]
        recipe = recipe.parts.get("env")
    return default


def plain(recipe: Recipe, _above: tuple[int, ...] = ()) -> Any:
    """Return just the data, as a tree: a tensor as an array, an object as its attributes."""
    if isinstance(recipe, np.generic):
        return recipe.item()
    if not isinstance(recipe, list | tuple | dict | set | frozenset | Made):
        return recipe
    if id(recipe) in _above:
        return "<itself>"
    above = (*_above, id(recipe))
    if isinstance(recipe, dict):
        return {_key(key): plain(value, above) for key, value in recipe.items()}
    if isinstance(recipe, set | frozenset):
        return frozenset(map(_key, recipe))
    if not isinstance(recipe, Made):
        return type(recipe)(plain(item, above) for item in recipe)
    match recipe.kind:
        case "tensor":
            return plain(recipe.parts.get("data"), above)
        case "defaultdict" | "deque" | "objects" | "generator":
            return plain(recipe.parts.get("items"), above)
        case "namedtuple":
            return tuple(plain(item, above) for item in recipe.parts.values())
        case "named":
            return plain(recipe.facts.get("value", f"<{recipe.name}>"), above)  # an enum has one
        case "function" | "returned" | "method":
            return "<function>"
        case "rng" | "opaque" | "remote":
            return f"<{recipe.kind}>"
    return plain(recipe.parts, above)


def _key(recipe: Recipe) -> Any:
    key = plain(recipe)
    try:
        hash(key)
    except TypeError:
        return repr(key)
    return key

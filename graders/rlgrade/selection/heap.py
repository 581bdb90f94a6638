"""The objects that a notebook's names may refer to, as far as reading its code can tell."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

ANY = ""  # the key of a part whose position is not known
COLLECTION = "<collection>"  # the name of what cannot itself be called, whatever it holds
CLASS = "__class__"  # the key of an instance's class, and of a class's bases

Kind = Literal[
    "data",  # may be an array, so that indexing it may give a view of itself
    "container",
    "plot",  # keeps nothing that it is given
    "iterator",
    "function",
    "method",  # of a library's object, such as `items.append`
    "class",
    "instance",
    "library",
    "stand-in",  # code that takes the place of the student's, and is not there to be read
]


@dataclass(eq=False, slots=True)
class Thing:
    kind: Kind = "data"
    parts: dict[str, set["Thing"]] = field(default_factory=dict)
    changers: set[int] = field(default_factory=set)  # statements that may have changed it
    name: str = ""  # a library object's dotted name
    code: "Code | None" = None
    frame: "Frame | None" = None  # where a function or generator was made
    bound: "list[Things]" = field(default_factory=list)  # a method's receiver
    pending: set["Thing"] = field(default_factory=set)  # what advancing an iterator changes


Things = set[Thing]


@dataclass(eq=False)
class Code:
    """The names that a function, lambda or generator expression uses."""

    node: ast.AST

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.node))

    @cached_property
    def declared(self) -> set[str]:
        return {name for n in self._nodes if isinstance(n, ast.Global) for name in n.names}

    @cached_property
    def words(self) -> set[str]:
        names = {n.id for n in self._nodes if isinstance(n, ast.Name)}
        return names | {n.attr for n in self._nodes if isinstance(n, ast.Attribute)}

    @cached_property
    def is_generator(self) -> bool:
        return any(isinstance(n, ast.Yield | ast.YieldFrom | ast.Await) for n in self._nodes)

    @cached_property
    def free(self) -> set[str]:
        return _free(self.node) | self.declared


SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def _free(scope: ast.AST) -> set[str]:
    used: set[str] = set()
    local: set[str] = set()
    outside: set[str] = set()
    todo = list(ast.iter_child_nodes(scope))
    if isinstance(scope, COMPREHENSIONS):
        outside = {n.id for n in ast.walk(scope.generators[0].iter) if isinstance(n, ast.Name)}
    while todo:
        node = todo.pop()
        if isinstance(node, ast.Name):
            (used if isinstance(node.ctx, ast.Load) else local).add(node.id)
        elif isinstance(node, ast.Nonlocal):
            outside.update(node.names)
        elif isinstance(node, ast.arg):
            local.add(node.arg)
        elif isinstance(node, SCOPES + COMPREHENSIONS):
            used |= _free(node)
        else:
            todo.extend(ast.iter_child_nodes(node))
    return outside | (used if isinstance(scope, ast.ClassDef) else used - local)


@dataclass(eq=False, slots=True)
class Frame:
    """The local names of one call, class body or comprehension."""

    parent: "Frame | None"
    declared: set[str] = field(default_factory=set)
    names: dict[str, Things] = field(default_factory=dict)
    returned: Things = field(default_factory=set)
    shared: set[str] = field(default_factory=set)  # declared nonlocal
    cells: Thing = field(default_factory=Thing)  # changes when a closure rebinds one of the names
    is_class: bool = False
    is_comprehension: bool = False

    def outside(self) -> "Frame | None":
        """Return the frame in which `:=` binds."""
        return (self.parent and self.parent.outside()) if self.is_comprehension else self

    def owner(self, name: str) -> "Frame | None":
        if name in self.declared:
            return None
        return self if name in self.names else self.parent and self.parent.owner(name)


def holding(contents: Things, kind: Kind = "container") -> Things:
    return {Thing(kind, {ANY: set(contents)})}


def collection(contents: Things, kind: Kind = "container") -> Things:
    return {Thing(kind, {ANY: set(contents)}, name=COLLECTION)}


def merged(values: Iterable[Things]) -> Things:
    return set().union(*values)


def parts(things: Things, key: str = ANY) -> Things:
    """Return what indexing, iterating or reading the attribute `key` may give."""
    found: Things = set()
    for thing in things:
        if key == ANY:
            found.update(*(group for name, group in thing.parts.items() if name != CLASS))
        else:
            found.update(thing.parts.get(key, ()), thing.parts.get(ANY, ()))
        if thing.kind in ("data", "plot", "library"):
            found.add(thing)
    return found


def contents(things: Things) -> Things:
    """Return what a shallow copy of these shares with them."""
    shared = merged(group for t in things for name, group in t.parts.items() if name != CLASS)
    return shared | {thing for thing in things if thing.kind == "library"}


def reachable(things: Things) -> Things:
    found, todo = set(things), list(things)
    while todo:
        thing = todo.pop()
        for group in (*thing.parts.values(), *thing.bound):
            todo.extend(group - found)
            found |= group
    return found


def values_in(things: Things) -> Things:
    """Return what these hold at any depth, without their classes and methods."""
    found, todo = set(things), list(things)
    while todo:
        thing = todo.pop()
        shared = {part for part in parts(lineage({thing})) if not part.code}
        todo.extend(new := merged([parts({thing}), shared, *thing.bound]) - found)
        found |= new
    return found


def methods(instance: Thing, name: str) -> Things:
    """Return the instance's methods of this name, bound to it."""
    members = merged(cls.parts.get(name, set()) for cls in lineage({instance}))
    return {replace(f, bound=[{instance}]) for f in members if f.kind == "function"}


def lineage(things: Things) -> Things:
    """Return the classes that attributes of these instances or classes may come from."""
    found: Things = set()
    while things := merged(thing.parts.get(CLASS, set()) for thing in things) - found:
        found |= things
    return found

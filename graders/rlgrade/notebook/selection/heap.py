"""A notebook's names and objects, as its text shows them, and what a statement does to them."""

import ast
import builtins
from collections import defaultdict
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from enum import IntEnum
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

from rlgrade.notebook.selection.libraries import FIXED

ANY = "*"  # as a key, any item or attribute; in a name, any text
CLASS = "<class>"  # the key of an instance's class, and of a class's bases
FUNCTION = "<function>"  # the key of the code that a method, or a foreign object, may run
CALLABLE = ("function", "method", "class")
CODE = (*CALLABLE, "library")
# Besides code there are frames, instances and containers, whose parts are known, and:
OPAQUE = ("array", "unknown")  # a part may be a view of the whole. An array holds no other objects
MAX_WORK = 5_000_000  # objects looked at for one notebook, which takes a few seconds

Things = Set["Thing"]
Task = Callable[[], object]  # reads one statement, at top level or in a function
Readers = defaultdict[str, set[Task]]  # by key or name
_no_readers: Callable[[], Readers] = partial(defaultdict, set)
NOTHING: frozenset["Thing"] = frozenset()


class TooLong(Exception):
    pass


class Link(IntEnum):
    """How an earlier statement bears on what a later one reads."""

    SETS, MAY_SET, CHANGES, MAY_CHANGE = range(4)
    MOVES, DRAWS = range(4, 6)  # it steps an environment, or advances a random generator


@dataclass(eq=False, slots=True)
class Thing:
    """All the objects that one place in the code makes during one statement."""

    kind: str
    born: int = -1
    name: str = ""  # of a library's member, or of a method
    code: ast.AST | None = None
    outer: "Thing | None" = None  # the frame around its code, or a method's owner
    parts: dict[str, frozenset["Thing"]] = field(default_factory=dict)
    owners: dict[str, "Thing"] = field(default_factory=dict)  # the frame of each local name
    resume: Callable[[], object] | None = None  # what iterating over it runs
    changes: set[tuple[int, str, Link]] = field(default_factory=set)  # by statement and key


class Edge(NamedTuple):
    statement: int
    link: Link
    subject: str | Thing  # the name that it set, or the object that it changed


@dataclass(eq=False)
class Effects:
    """What one statement does, or what checks may do with one name."""

    edges: set[Edge] = field(default_factory=set)
    names: set[str] = field(default_factory=set)  # that it reads; `*` if the text hides which
    read: dict[Thing, Readers] = field(default_factory=lambda: defaultdict(_no_readers))
    changed: set[tuple[Thing, str, Link]] = field(default_factory=set)
    bound: dict[str, Things] = field(default_factory=dict)
    busy: bool = False  # it loops, plots or calls code that is not a library's
    loops: bool = False
    acts: bool = False  # it draws at random, or steps an environment


class Heap:
    def __init__(self) -> None:
        # For each name, its values since the last statement that surely set it.
        self.bindings: dict[str, dict[Edge, Things]] = {}
        self.patterns: dict[Edge, Things] = {}  # as from `import *`, or `globals()[name] = value`
        self.rebinders: set[int] = set()  # statements that surely replace an earlier value
        self.lasting: dict[str, Thing] = {}  # libraries, and what lies outside the notebook
        self.files, self.settings, self.chance, self.namespace = map(Thing, ["container"] * 4)
        self.packages: set[str] = set()  # imported so far
        self.gradients = Thing("container")  # of all tensors
        self.work_left = MAX_WORK

    def spend(self, work: int) -> None:
        self.work_left -= work
        if self.work_left < 0:
            raise TooLong

    def settle(self, index: int, task: Task) -> None:
        """Read a statement, then repeat each task that read a place before its last value came."""
        self.index, self.effects = index, Effects()
        self.sites: dict[object, Thing] = {}
        self.surely_set = frozenset[str]()  # by this statement, up to the place being read
        self._started: set[object] = set()
        self._earlier: dict[str, Things] = {}  # what the statements above left in each name
        self._loaders = _no_readers()
        self._stale = {task}
        while self._stale:
            self._task = self._stale.pop()
            self._done: set[object] = set()
            if self._task is task:
                self.surely_set = frozenset()
            self.spend(1)
            self._task()
        read = {thing: keys.keys() for thing, keys in self.effects.read.items() if thing.changes}
        for thing, keys in [*read.items(), (self.settings, {ANY})]:
            self.work_left -= len(thing.changes)
            for earlier, key, link in thing.changes:
                if key in keys or ANY in keys or (key == ANY and not keys <= FIXED):
                    self.effects.edges.add(Edge(earlier, link, thing))

    def start(self, key: object, task: Task) -> None:
        """Run a task unless it has run. From then on, `settle` repeats it when that is needed."""
        if key not in self._started:
            self._started.add(key)
            outer, self._task = self._task, task
            task()
            self._task = outer

    def once(self, key: object) -> bool:
        """Guard against endless recursion, until the next task is repeated."""
        is_first = key not in self._done
        self._done.add(key)
        return is_first

    def commit(self, *, failed: bool) -> None:
        """A statement that `failed` may have stopped part of the way, so it hides no binding."""
        for thing, key, link in self.effects.changed:
            thing.changes.add((self.index, key, link))
        for name, things in self.effects.bound.items():
            if ANY not in name and name in self.surely_set and not failed:
                if self.setters(name):
                    self.rebinders.add(self.index)
                self.bindings[name] = {Edge(self.index, Link.SETS, name): things}
            else:
                known = self.patterns if ANY in name else self.bindings.setdefault(name, {})
                known[Edge(self.index, Link.MAY_SET, name)] = things

    def setters(self, name: str) -> dict[Edge, Things]:
        found = self.bindings.get(name, {})
        if not self.patterns:
            return found
        since = max((edge.statement for edge in found if edge.link is Link.SETS), default=-1)
        # After `from helpers import *`, `len` and `np` are taken to do what they did before.
        kinds = {thing.kind for things in found.values() for thing in things}
        is_library = "library" in kinds or hasattr(builtins, name)
        return found | {
            edge._replace(subject=name): {
                self._starred(thing, name) for thing in things if thing.born >= 0 or not is_library
            }
            for edge, things in self.patterns.items()
            if edge.statement > since and fnmatchcase(name, str(edge.subject))
        }

    def _starred(self, thing: Thing, name: str) -> Thing:
        return self.outside(thing.name[:-1] + name) if thing.name.endswith(ANY) else thing

    def load(self, name: str, *, is_fresh: bool = False) -> Things:
        """Read a global, which `is_fresh` if this very statement has surely set it."""
        self.effects.names.add(name)
        self._loaders[name].add(self._task)
        own = self.effects.bound.get(name, NOTHING)
        if is_fresh:
            return own
        if name not in self._earlier:
            setters = self.setters(name)
            self.spend(len(setters) + len(self.patterns))
            self.effects.edges.update(setters)
            is_known = name in self.bindings or name in self.effects.bound
            builtin = [] if is_known else [self.outside(f"builtins.{name}")]
            self._earlier[name] = NOTHING.union(builtin, *setters.values())
        return self._earlier[name] | own

    def bind(self, name: str, things: Things) -> None:
        if not things <= (old := self.effects.bound.setdefault(name, NOTHING)):
            self.effects.bound[name] = old | things
            self._stale |= self._loaders[name]

    def new(self, site: object, kind: str, holds: Things = NOTHING) -> Thing:
        if not (thing := self.sites.get((site, kind))):
            thing = self.sites[site, kind] = Thing(kind, self.index)
        if holds:
            self.put(thing, ANY, holds)
        return thing

    def outside(self, name: str, kind: str = "library") -> Thing:
        if name.count(".") > 4:  # so that a loop over attributes ends
            name = name.rpartition(".")[0]
        return self.lasting.get(name) or self.lasting.setdefault(name, Thing(kind, name=name))

    def put(self, thing: Thing, key: str, things: Things) -> None:
        self.work_left -= len(things)
        if thing.kind != "array" and not things <= (old := thing.parts.get(key, NOTHING)):
            thing.parts[key] = old.union(things)
            if readers := self.effects.read.get(thing):
                for other in readers if key == ANY else (key, ANY):
                    self._stale.update(readers.get(other, ()))

    def local(self, frame: Thing, name: str) -> Things:
        self.effects.read[frame][name].add(self._task)
        return frame.parts.get(name, NOTHING)

    def get(self, things: Things, key: str = ANY) -> Things:
        if not things:
            return NOTHING
        found: set[Thing] = set()
        part, work = ANY if ANY in key else key, 0
        for thing in things:
            self.effects.read[thing][part].add(self._task)
            work += 1 + len(thing.parts)
            if thing.kind in OPAQUE:
                found.add(thing)
            if thing is self.namespace:
                found |= self._globals(key)
            elif part != ANY:
                found.update(thing.parts.get(key, ()), thing.parts.get(ANY, ()))
            elif thing.kind not in CODE:
                if thing.resume and self.once(thing):
                    thing.resume()
                    if thing.kind == "container":  # an iterator is used up
                        self.change([thing])
                for name, held in thing.parts.items():
                    if name != FUNCTION:  # a class is read, but is no item either
                        found |= self.get(held) if name == CLASS else held
        self.spend(work + len(found))
        return found

    def _globals(self, key: str) -> Things:
        self.effects.names.add(key)
        names = [name for name in self.bindings if fnmatchcase(name, key)]
        values = (things for name in names for things in self.setters(name).values())
        return NOTHING.union(*(values if key == ANY else map(self.load, [*names, key])))

    def within(self, things: Things) -> Things:
        """Read the things, and all that they hold."""
        found, new = set(things), things
        while new := self.get(new) - found:
            found |= new
        return found

    def change(
        self,
        things: Iterable[Thing],
        link: Link = Link.CHANGES,
        key: str = ANY,
        stored: Things = NOTHING,
    ) -> None:
        part = ANY if ANY in key else key
        for thing in things:
            self.work_left -= 1
            if thing is self.namespace:
                self.bind(key, stored)
                continue
            if key == ANY and thing.kind in CALLABLE:  # it has no items
                continue
            if thing.born < self.index:
                is_setting = thing.name and thing.name.startswith(("sys.", "os.", "builtins"))
                self.effects.changed.add((self.settings if is_setting else thing, part, link))
            if stored:
                self.put(thing, part, stored)

    def may_change(self, things: Things) -> None:
        self.change((t for t in self.within(things) if t.kind not in CODE), Link.MAY_CHANGE)

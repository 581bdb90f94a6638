"""What a top-level statement reads, binds and changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import thread_time
from typing import NamedTuple

from rlgrade.selection.heap import ANY, Frame, Thing, Things, reachable
from rlgrade.selection.libraries import SEE_EVERYTHING, TOUCH_FILES

MAX_SECONDS = 1.0  # of CPU, after which every statement runs: that gives the same marks


class Binding(NamedTuple):
    binders: frozenset[int]
    things: Things


class Needs(NamedTuple):
    statements: set[int]
    names: set[str]


class Opaque(Exception):
    """The code can reach any name, as `exec` does, so that every statement is needed."""


@dataclass
class Effects:
    """The notebook's state, as the statements so far may have left it."""

    replaced: frozenset[str] = frozenset()  # names that a stand-in may take
    names: dict[str, Binding] = field(default_factory=dict)
    files: Thing = field(default_factory=Thing)
    settings: Thing = field(default_factory=Thing)  # the import path and the like
    stars: frozenset[int] = frozenset()  # `from x import *`, which may bind any name
    libraries: dict[str, Thing] = field(default_factory=dict)
    index: int = 0
    read: list[tuple[str, Binding]] = field(default_factory=list)
    changed: list[Thing] = field(default_factory=list)
    started: float = field(default_factory=thread_time)

    def check_time(self) -> None:
        if thread_time() - self.started > MAX_SECONDS:
            raise Opaque

    def library(self, name: str) -> Thing:
        if name not in self.libraries:
            thing = self.libraries[name] = Thing("library", name=name)
            package = name.partition(".")[0]
            if package in ("sys", "os", "site", "builtins"):
                thing.changers = self.settings.changers
            elif package != name:
                thing.changers = self.library(package).changers
        return self.libraries[name]

    def load(self, name: str, frame: Frame | None) -> Things:
        if owner := frame and frame.owner(name):
            return owner.names[name]
        if name in SEE_EVERYTHING and name not in self.names:
            raise Opaque
        binding = self.names.get(name) or Binding(frozenset(), set())
        self.read.append((name, binding))
        things = binding.things
        if name in self.replaced:
            things = things | {Thing("stand-in")}
        elif self.stars and (not binding.binders or max(self.stars) > min(binding.binders)):
            things = things | {self.library(f"*.{name}")}
        elif not binding.binders:
            return {self.library(f"builtins.{name}")}
        self._advance(things)
        return things

    def _advance(self, things: Things) -> None:
        """Whoever gets hold of an iterator may run it."""
        for thing in reachable(things):
            if thing.kind == "iterator":
                self.change({thing, *thing.pending})

    def bind(self, name: str, things: Things, frame: Frame | None, *, surely: bool = True) -> None:
        if frame and name in frame.shared and (owner := frame.owner(name)):
            self.change({owner.cells})
            frame = owner
        if frame and name not in frame.declared:
            frame.names[name] = frame.names.get(name, set()) | things
            return
        earlier = self.names.get(name)
        binders = frozenset([self.index])
        if earlier and (frame or not surely):
            binders |= earlier.binders
        if earlier and (earlier.binders & binders):
            things = things | earlier.things
        self.names[name] = Binding(binders, things)

    def change(self, things: Things, stored: Things | None = None, key: str = ANY) -> None:
        for thing in things:
            thing.changers.add(self.index)
            self.changed.append(thing)
            if stored and thing.kind != "plot":
                thing.parts.setdefault(key, set()).update(stored)

    def change_deeply(self, things: Things) -> None:
        code = ("function", "class", "library")
        self.change({thing for thing in reachable(things) if thing.kind not in code})

    def touch_files(self) -> None:
        self.read.append(("", Binding(frozenset(), {self.files})))
        self.change({self.files})

    @contextmanager
    def perhaps(self, frame: Frame | None) -> Iterator[None]:
        """Run a block that may be skipped, so that earlier bindings may outlast it."""
        before = {} if frame else dict(self.names)
        yield
        for name, earlier in before.items():
            if (later := self.names[name]) is not earlier:
                self.names[name] = Binding(
                    earlier.binders | later.binders, earlier.things | later.things
                )

    def needs(self, read: list[tuple[str, Binding]], *states: dict[str, Binding]) -> Needs:
        """Follow what was read to all that it holds, and to the globals that its code uses."""
        needs = Needs(set(self.settings.changers | self.stars), set())
        seen: Things = set()
        todo = list(read)
        while todo:
            name, binding = todo.pop()
            needs.names.add(name)
            needs.statements.update(binding.binders)
            found = set() if binding.things <= seen else reachable(binding.things) - seen
            seen |= found
            for thing in found:
                needs.statements.update(thing.changers)
                if thing.code:
                    needs.names.update(thing.code.free)
                    todo.extend(self._used_by(thing, states))
        return needs

    def _used_by(
        self, function: Thing, states: tuple[dict[str, Binding], ...]
    ) -> Iterator[tuple[str, Binding]]:
        assert function.code
        if function.code.free & SEE_EVERYTHING:
            raise Opaque
        if function.code.words & TOUCH_FILES:
            yield "", Binding(frozenset(), {self.files})
        for name in function.code.free:
            if owner := function.frame and function.frame.owner(name):
                yield "", Binding(frozenset(), {owner.cells, *owner.names[name]})
            yield from ((name, state[name]) for state in states if name in state)

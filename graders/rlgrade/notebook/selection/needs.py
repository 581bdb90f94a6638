"""Which statements a name plainly needs, and which others might bear on it."""

import ast
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from itertools import takewhile
from operator import itemgetter

from rlgrade.notebook.selection.calls import Arguments
from rlgrade.notebook.selection.flow import TOP, Flow
from rlgrade.notebook.selection.heap import (
    ANY,
    CALLABLE,
    CODE,
    FUNCTION,
    Edge,
    Effects,
    Heap,
    Link,
    Task,
    Thing,
    Things,
    TooLong,
)

RESERVE = 5_000  # of work, for each reading after the notebook's allowance has gone
BY_TEXT = {"exec", "eval", "globals", "vars", "setattr", "get_ipython"}
PLAIN = ast.Assign | ast.AugAssign | ast.Expr | ast.For | ast.While | ast.If | ast.With
LUCK = (Link.MOVES, Link.DRAWS)
Names = frozenset[str]


class Depth(IntEnum):
    LEAN = 0  # what the names plainly need
    CAREFUL = 1  # also whatever may change a value that they read
    FULL = 2  # also whatever shifts their random draws, or reads a graded variable


@dataclass(frozen=True)
class Request:
    names: Names
    depth: Depth
    edited: Names = frozenset()
    variables: Names = frozenset()  # graded, so that every change to them counts
    read: Names = frozenset()  # by code that is not the notebook's, and needed only as calls are


@dataclass
class Needs:
    names: set[str]
    statements: set[int] = field(default_factory=set)
    reasons: dict[int, tuple[str, str]] = field(default_factory=dict)  # who needs it, and for what
    spoils: set[int] = field(default_factory=set)  # made objects that a check may then change


class Graph:
    """Each statement's effects, and those of using a name once all have run."""

    def __init__(
        self, nodes: list[ast.stmt], failed: Collection[int], replaced: Names, stateful: Names
    ) -> None:
        self.heap, self._nodes = Heap(), nodes
        self.flow = Flow(self.heap, replaced, stateful)
        self.effects: list[Effects] = []
        self.experiments: set[int] = set()  # they act in a loop, or need the result of one
        self.slow: set[int] = set()  # they are busy, or need the result of one that is
        self._unread = 0  # the last statement that could not be followed
        self._uses: dict[str, tuple[Effects, Effects]] = {}
        for index, node in enumerate(nodes):
            effects = self._read(index, partial(self.flow.value, node, TOP))
            self.heap.commit(failed=index in failed)
            self.effects.append(effects)
            sources = {edge.statement for edge in effects.edges if edge.link is Link.SETS}
            if (effects.acts and effects.loops) or sources & self.experiments:
                self.experiments.add(index)
            if effects.busy or sources & self.slow:
                self.slow.add(index)

    def _read(self, index: int, read: Task, unknown: Link = Link.SETS) -> Effects:
        self.heap.work_left = max(self.heap.work_left, RESERVE)
        try:
            self.heap.settle(index, read)
        except (TooLong, RecursionError):  # assume that it needs all above
            start = self._unread if unknown is Link.SETS else 0  # which needs those above it
            edges = {Edge(earlier, unknown, "") for earlier in range(start, index)}
            data = set(filter(self._holds_data, list(self.heap.bindings)))  # it may change any
            bound: dict[str, Things] = {n: set() for n in data | _may_set(self._nodes, index)}
            self.heap.effects = Effects(edges, self.heap.effects.names, bound=bound)
            self._unread = max(len(self.effects) - 1, 0) if unknown is Link.SETS else self._unread
        return self.heap.effects

    def uses(self, name: str) -> tuple[Effects, Effects]:
        """Return what it takes to look at the name's value, and to call the code in it."""
        if name not in self._uses:
            heap, end = self.heap, len(self.effects)
            held = self._read(end, lambda: heap.within(heap.load(name)))
            self._uses[name] = held, self.calling(set(held.read))
        return self._uses[name]

    def calling(self, things: Things) -> Effects:
        def call_all() -> None:
            todo, done = things, set[Thing]()
            while todo := self.heap.within(todo) - done:
                done |= todo
                for thing in [thing for thing in todo if thing.kind in CALLABLE]:
                    todo |= self.flow.calls.call({thing}, Arguments(thing))
                todo |= self.flow.calls.members(todo) | self.heap.get(todo, FUNCTION)

        # If that cannot be followed, training is left for a deeper search.
        return self._read(len(self.effects), call_all, Link.MAY_CHANGE)

    def _holds_data(self, name: str) -> bool:
        kinds = {thing.kind for things in self.heap.setters(name).values() for thing in things}
        return kinds.isdisjoint({"function", "class", "library"})

    def is_code(self, name: str) -> bool:
        things = set[Thing]().union(*self.heap.setters(name).values())
        return any(thing.kind in ("function", "class") for thing in things)


def _may_set(nodes: list[ast.stmt], index: int) -> set[str]:
    """Return the names that a statement could set, going by the text alone."""
    everything = [part for node in nodes for part in ast.walk(node)]
    own = [part for node in nodes[index : index + 1] for part in ast.walk(node)]
    is_plain = all(isinstance(node, PLAIN) for node in own if isinstance(node, ast.stmt))
    if not own or not is_plain or _sets_by_text(everything):
        return {ANY}
    stored = (part for part in own if isinstance(getattr(part, "ctx", None), ast.Store | ast.Del))
    declared = (name for part in everything if isinstance(part, ast.Global) for name in part.names)
    return {
        *declared,
        *(n.id for part in stored for n in ast.walk(part) if isinstance(n, ast.Name)),
    }


def _sets_by_text(nodes: list[ast.AST]) -> bool:
    """`vars(args)` and `setattr(self, ...)` cannot, unless the notebook has hold of its module."""
    has_module = any(getattr(node, "attr", "") == "modules" for node in nodes) or any(
        isinstance(node, ast.alias) and node.name == "__main__" for node in nodes
    )
    calls = (node for node in nodes if isinstance(node, ast.Call) and node.args and not has_module)
    harmless = {call.func for call in calls if getattr(call.func, "id", "") in ("vars", "setattr")}
    return any(getattr(node, "id", "") in BY_TEXT and node not in harmless for node in nodes)


class Selection:
    """Gathers a request's statements. A variable needs all that may change it; a function less."""

    def __init__(
        self, graph: Graph, request: Request, demonstrations: set[int], seen: dict[int, list[str]]
    ) -> None:
        self.graph, self.request, self.demonstrations = graph, request, demonstrations
        self.seen = seen  # the names that a statement was seen to set, where its text hides them
        self.needs = Needs({*request.names, *request.read})
        self.code = set(filter(graph.is_code, self.needs.names))
        self.edited = {thing for name in request.edited for thing in graph.uses(name)[0].read}
        for name in sorted(request.names, key=lambda name: (name in self.code, name)):
            self._add(name)
        for name in sorted(request.read):
            self._add_reads(name, graph.uses(name)[0])
            self._add_calls(name)
        # A library may call code in ways that the text does not show, so add what all code reads.
        tried = set(self.code)
        while request.depth is Depth.FULL and (new := self.needs.names - tried):
            tried |= new
            for name in filter(graph.is_code, sorted(new)):
                self._add_calls(name)

    def _add(self, name: str) -> None:
        held, called = self.graph.uses(name)
        is_data, is_graded = name not in self.code, name in self.request.variables
        things = {thing for thing in held.read if thing.born >= 0 and thing.kind not in CODE}
        self.needs.spoils |= {thing.born for thing in things.union(t for t, *_ in called.changed)}
        edges = [
            edge._replace(link=Link.SETS)
            if edge.link is Link.MAY_SET or (is_graded and edge.link in LUCK)
            else edge
            for edge in self._edges(held)
        ]
        if is_graded and self.request.depth is Depth.FULL:  # in case a change went unnoticed
            readers = {
                i for i, other in enumerate(self.graph.effects) if things & other.read.keys()
            }
            edges += [Edge(index, Link.SETS, name) for index in readers - self.demonstrations]
        self._follow(name, edges, is_data=is_data)
        self._add_calls(name)

    def _add_calls(self, name: str) -> None:
        self._add_reads(name, self.graph.uses(name)[1])

    def _add_reads(self, name: str, called: Effects) -> None:
        """Add what a call reads. An experiment's result is left for a deeper search."""
        edges = [
            edge._replace(link=Link.MAY_SET) if edge.link is Link.SETS else edge
            for edge in self._edges(called)
            if edge.link is not Link.DRAWS
        ]
        self._follow(name, edges, is_data=False)
        self.needs.names |= called.names

    def _follow(self, name: str, todo: list[Edge], *, is_data: bool) -> None:
        needs = self.needs
        while todo:
            index, _, subject = edge = todo.pop()
            if index not in needs.statements and self._is_needed(edge, is_data):
                needs.statements.add(index)
                needs.reasons[index] = name, subject if isinstance(subject, str) else ""
                needs.names |= self.graph.effects[index].names
                todo += self._edges(self.graph.effects[index])

    def _edges(self, effects: Effects) -> list[Edge]:
        edges = [edge for edge in effects.edges if edge.statement not in self.needs.statements]
        if ANY in effects.names:  # it may read any name
            earlier = enumerate(takewhile(lambda other: other is not effects, self.graph.effects))
            edges += [Edge(i, Link.MAY_CHANGE, "") for i, e in earlier if e.bound or e.changed]
        # They are taken from the end, so a statement's reason is a name where it has one.
        named = sorted(edge for edge in edges if type(edge.subject) is str)
        return sorted((e for e in edges if type(e.subject) is not str), key=itemgetter(0)) + named

    def _is_needed(self, edge: Edge, is_data: bool) -> bool:
        (index, link, subject), (depth, edited) = edge, (self.request.depth, self.request.edited)
        effects = self.graph.effects[index]
        if link is Link.MAY_CHANGE and not (depth or is_data) and index in self.graph.slow:
            return False
        if not effects.busy and index not in self.graph.experiments:
            return True  # it is quick
        if isinstance(subject, str) and subject:
            was_not_set = subject not in (*self.seen.get(index, [subject]), *effects.bound)
            if was_not_set or subject in edited:
                return False
        if link is Link.SETS:
            return True
        if link in LUCK:
            return depth is Depth.FULL and (is_data or link is Link.MOVES)
        if is_data:
            return depth > 0 or link is not Link.MAY_CHANGE or index not in self.demonstrations
        tries_the_code = not self.code.isdisjoint(effects.names)
        if index not in self.graph.experiments and not tries_the_code:
            return True
        # After an edit, an experiment is not repeated just for its changes to what it ran on.
        was_there = isinstance(subject, Thing) or len(self.graph.heap.setters(subject)) > 1
        is_trace = subject in self.edited or (tries_the_code and was_there)
        return depth > 0 and not (edited and is_trace)

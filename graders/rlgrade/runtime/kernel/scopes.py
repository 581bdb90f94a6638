"""The namespaces in one kernel, and what a new one can take over from them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from rlgrade.notebook.members import root
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.selection.heap import ANY, CODE, Effects
from rlgrade.notebook.selection.libraries import HARMLESS
from rlgrade.runtime.inside.messages import Fault, Override, Trace

WORTH_TAKING = 0.05  # seconds


@dataclass(eq=False)
class Scope:
    number: int
    statements: set[int]
    overrides: tuple[Override, ...]
    counted: bool = False  # its traces hold the steps and draws, which slows code down
    faults: dict[int, Fault] = field(default_factory=dict)
    traces: dict[int, Trace] = field(default_factory=dict)
    spoiled: set[int] = field(default_factory=set)  # made objects that checks may have changed

    def covers(
        self, statements: set[int], overrides: tuple[Override, ...], *, counted: bool
    ) -> bool:
        is_alike = self.overrides == overrides and self.counted >= counted
        return is_alike and self.statements >= statements


def to_take(notebook: Notebook, scope: Scope, earlier: Iterable[Scope]) -> dict[int, Scope]:
    """Return the slow statements that an earlier scope has run just as this one would."""
    taken: dict[int, Scope] = {}
    for other in (other for other in earlier if other.counted >= scope.counted):
        shared = scope.statements & other.traces.keys()
        edited = {root(item.name) for item in set(scope.overrides) ^ set(other.overrides)}
        for index in sorted(shared):
            if other.traces[index].seconds > WORTH_TAKING and index not in taken:
                group = _sharing_objects(notebook, index, scope.statements | other.statements)
                is_whole = group <= shared - other.faults.keys() - other.spoiled - taken.keys()
                if is_whole and _is_unaffected(notebook, group, scope, other, edited):
                    taken |= dict.fromkeys(group, other)
    return taken


def _sharing_objects(notebook: Notebook, index: int, statements: set[int]) -> set[int]:
    """Return the statements that make or change its objects, or see them half-made."""
    effects, group = notebook.graph().effects, {index}
    while True:
        things = {thing for member in group for thing, _, _ in effects[member].changed}
        todo = {t for member in group for held in effects[member].bound.values() for t in held}
        while todo:
            things |= todo
            todo = {part for t in todo for held in t.parts.values() for part in held} - things
        things = {thing for thing in things if thing.kind not in CODE}
        makers = {thing.born for thing in things if thing.born >= 0}
        makers |= {changer for thing in things for changer, _, _ in thing.changes}
        last = max(makers & statements, default=0)
        early = {i for i in statements if i < last and not things.isdisjoint(effects[i].read)}
        if (more := (makers | early) & statements) <= group:
            return group
        group |= more


def _is_unaffected(
    notebook: Notebook, group: set[int], scope: Scope, other: Scope, edited: set[str]
) -> bool:
    """Whether all that the group rests on is the same in both scopes."""
    graph = notebook.graph()
    made = {
        thing for index in group for held in graph.effects[index].bound.values() for thing in held
    }
    # Code that the group holds goes on reading the other scope's names.
    todo: list[Effects] = [graph.calling(made), *(graph.effects[index] for index in group)]
    seen = set(group)
    while todo:
        effects = todo.pop()
        names = effects.names | effects.bound.keys()
        if any(thing.name.partition(".")[0] not in ("", *HARMLESS) for thing in effects.read):
            names |= notebook.words([])  # edits reach the submitted modules too
        sources = {edge.statement for edge in effects.edges}
        if names & edited or (edited and ANY in names):
            return False
        if sources & scope.statements - other.statements or sources & other.faults.keys():
            return False
        todo += [graph.effects[index] for index in sources & other.statements - seen]
        seen |= sources
    return True

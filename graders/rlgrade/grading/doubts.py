"""Which left-out statements may have caused a loss, so that it has to be judged again with them.

A drafted check brings its own inputs, and the solution passes it without the course's training.
So training is run again only for the sake of a global that the solution does not read.
"""

import ast
import re
from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cached_property

from rlgrade.checks.student import Attempt
from rlgrade.grading.stand_ins import StandIns
from rlgrade.notebook.members import called, root
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.selection.heap import Link
from rlgrade.notebook.selection.needs import Depth


def left_out(attempt: Attempt, depth: Depth, stand_ins: StandIns) -> set[int]:
    """Return the statements that a search of this depth would have run as well."""
    found: set[int] = set()
    for asked, ran in attempt.asked.items():
        names, edited, notebook = asked
        more = attempt.session.needs(names, edited, depth, notebook).statements - ran
        is_all_code = all(map(notebook.graph().is_code, map(root, names)))
        if more and (asked in attempt.supplied or (stand_ins.are_remote and is_all_code)):
            # Where nothing was raised, no name was read that only training would have set.
            unread = _set_by_training(notebook, ran) if depth < Depth.FULL else set()
            more &= _Call(attempt, stand_ins, notebook, names, edited, unread).rests_on(more)
        found |= more
    return found


def _set_by_training(notebook: Notebook, ran: Set[int]) -> set[str]:
    graph = notebook.graph()
    skipped = graph.experiments - ran
    bound = {name for index in skipped for name in graph.effects[index].bound}
    return {name for name in bound if skipped.issuperset(notebook.binders(name))}


def _only_logged(statements: list[ast.stmt]) -> set[str]:
    """Return the names that are set here and then only added to, as a history or a counter is."""
    nodes = [node for statement in statements for node in ast.walk(statement)]
    logs: set[ast.AST] = set()
    for node in nodes:
        match node:
            case ast.AugAssign(log) | ast.Expr(ast.Call(ast.Attribute(log, "append" | "extend"))):
                logs.add(log)
    names = [node for node in nodes if isinstance(node, ast.Name)]
    read = {name.id for name in names if isinstance(name.ctx, ast.Load) and name not in logs}
    top = (node for node in statements if isinstance(node, ast.Assign))
    started = {getattr(part, "id", "") for node in top for part in ast.walk(node)}
    return {name.id for name in names if name in logs} & started - read


@dataclass
class _Call:
    """A call of some names' code, which brings its own values of the `supplied` globals."""

    attempt: Attempt
    stand_ins: StandIns
    notebook: Notebook
    names: frozenset[str]
    supplied: frozenset[str]
    unread: set[str]

    def rests_on(self, candidates: set[int]) -> set[int]:
        graph = self.notebook.graph()
        data = (
            {name for name in self._read if not graph.is_code(name)} - self._imported - self.unread
        )
        lean = self._needs(self._code)
        data -= _only_logged([self.notebook.statements[index].node for index in lean])
        if any("." in name for name in self.attempt.names):  # the rest of its class may read more
            sent = "\n".join([*self.attempt.sent, *self.attempt.names])
            words = set(re.findall(r"[^\W\d]\w*", sent))
            data &= called((self.notebook.statements[index] for index in lean), words)
        outside = data | (self._read & self._imported)
        bearing = self._needs(outside | self._code, Depth.CAREFUL) & candidates
        # After an `import *`, even a built-in name seems to rest on whatever else came with it.
        unshared = filter(self.notebook.binders, outside - self._read_by_the_solution)
        own = self._needs(unshared, Depth.CAREFUL)
        return lean | own | self._behind(set(filter(self._prepares, bearing)))

    def _needs(self, names: Iterable[str], depth: Depth = Depth.LEAN) -> set[int]:
        return self.attempt.session.needs(names, depth=depth, notebook=self.notebook).statements

    @cached_property
    def _code(self) -> set[str]:
        reached = self.attempt.session.needs(self.names, depth=Depth.LEAN, notebook=self.notebook)
        return set(filter(self.notebook.graph().is_code, reached.names - self.unread))

    @cached_property
    def _read(self) -> set[str]:
        uses = self.notebook.graph().uses
        return set[str]().union(*(uses(name)[1].names for name in self._code)) - self.supplied

    @cached_property
    def _imported(self) -> set[str]:
        effects = self.notebook.graph().effects
        return {name for index in self.notebook.imports for name in effects[index].bound}

    @cached_property
    def _read_by_the_solution(self) -> set[str]:
        """Those that no training sets, for the solution would then need it too."""
        solved = self.stand_ins.solved
        graph = solved.graph()
        read = set[str]().union(*(graph.uses(root(name))[1].names for name in self.names))
        return {name for name in read if set(solved.binders(name)) - graph.experiments}

    def _prepares(self, index: int) -> bool:
        """Whether it is the student's own, and is no training or surely changes what is read."""
        if self.notebook.statements[index].source in self.stand_ins.given:
            return False
        graph, graded = self.notebook.graph(), set(map(root, self.stand_ins.graded))
        used = set[str]().union(*(graph.effects[i].names for i in self._behind({index})))
        if index not in graph.experiments and graded.isdisjoint(used):
            return True
        edges = (edge for name in self._code for use in graph.uses(name) for edge in use.edges)
        own = (edge for edge in edges if edge.statement == index)
        return any(edge.link <= Link.CHANGES and edge.subject not in self.unread for edge in own)

    def _behind(self, statements: set[int]) -> set[int]:
        """Return these statements, and those that set the names which they use."""
        graph, found, new = self.notebook.graph(), set[int](), statements
        while new := new - found:
            found |= new
            new = {
                source
                for index in new
                for source, link, _ in graph.effects[index].edges
                if link is Link.SETS or (link is Link.MAY_SET and source not in graph.experiments)
            }
        return found

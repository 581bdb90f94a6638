"""End a solved notebook's long loops early, as if their budgets had been smaller.

A loop ends between two rounds, so the code after it still gets the table or agent that it made.
"""

import ast
from collections.abc import Iterable, Iterator, Sized
from itertools import count, repeat
from typing import Any

from rlgrade.runtime.inside.watching.effort import Charging, Effort

LIMITED = "__limited__"  # a built-in name while the solution is recorded
FEW = 12  # a loop over so few settings is spared at first, since each shows other calls
NOTEWORTHY = 0.02  # seconds, like all times here as `Effort` estimates them
ROUND = 1e-6
FOR_SETUP = 8.0  # in the whole notebook
_sites = count()


class Cutter:
    def __init__(self, effort: Effort, running: list[str]) -> None:
        self.effort, self.running = effort, running  # the graded names whose calls are under way
        self.loops: list[tuple[int, int]] = []  # of long ones: the rounds planned and made
        self.has_cut = False
        self._allowance = self._started = 0.0
        self._spare = FOR_SETUP
        self._whole: set[int] = set()  # the loops that have run to their end in this statement
        self._cut_at: dict[tuple[int, int], int] = {}

    def allow(self, seconds: float) -> None:
        """Start on a statement. After so long its loops get less and less time."""
        self.effort.restart()
        self._allowance, self._started = seconds, self.effort.now()
        self.loops.clear()
        self._whole.clear()
        self._cut_at.clear()

    def limited(self, site: int, items: Iterable[Any] | None = None) -> Iterator[Any]:
        """With no items, go round as a `while` loop would."""
        planned = _length(items)
        return self._rounds(site, iter(repeat(None) if items is None else items), planned)

    def _rounds(self, site: int, items: Iterator[Any], planned: int) -> Iterator[Any]:
        effort, spare, origin = self.effort, self._spare, self._started
        started, events, done, age = effort.now(), effort.events, 0, 0.0
        # Runs of one loop are often stacked in an array, so they keep to one length.
        last = self._cut_at.get((site, planned)) if planned else None
        for item in items:
            yield item
            done += 1
            effort.seconds += ROUND
            age = effort.now() - started
            if done == last or (
                age > NOTEWORTHY
                and done != planned
                and (age > spare or not self._is_setup(events))
                and self._ends(site, planned, age)
            ):
                self._cut_at[site, planned], self.has_cut = done, True
                break
        else:
            self._whole.add(site)
        if age > self._allowance and self._is_setup(events):
            self._spare, self._started = spare - age, origin + age
        if age > NOTEWORTHY and len(self.loops) < 1000:
            self.loops.append((planned, done))

    def _is_setup(self, events: int) -> bool:
        """Such a loop may fill a world's table, and half of one is no use."""
        return events == self.effort.events and not self.running

    def _ends(self, site: int, planned: int, age: float) -> bool:
        spent = (self.effort.seconds - self._started) / self._allowance
        if 0 < planned <= FEW:
            return spent > 2
        if planned and (site in self._whole or (site, planned) in self._cut_at):
            return age > 2 * self._allowance
        return age > self._allowance / (1 if spent < 1 else 6 if spent < 2 else 25)


def _length(items: Any) -> int:
    try:
        return len(items) if isinstance(items, Sized) else 0
    except (TypeError, OverflowError):
        return 0


def instrumented(tree: ast.Module) -> ast.Module:
    changed: ast.Module = Limiting().visit(Charging().visit(tree))
    return changed


class Limiting(ast.NodeTransformer):
    """A generator's loops are left alone: they are as old as whatever consumes them."""

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        if not _yields(node):
            node.iter = _limited(node.iter, [node.iter])
        return node

    def visit_While(self, node: ast.While) -> ast.AST:
        self.generic_visit(node)
        if node.orelse or _yields(node):
            return node
        test = ast.If(ast.UnaryOp(ast.Not(), node.test), [ast.Break()], [])
        body = [ast.copy_location(test, node.test), *node.body]
        loop = ast.For(ast.Name("__round__", ast.Store()), _limited(node.test, []), body, [])
        return ast.fix_missing_locations(ast.copy_location(loop, node))

    def visit_ListComp(self, node: ast.ListComp | ast.DictComp) -> ast.AST:
        self.generic_visit(node)
        first = node.generators[0]
        if not first.is_async and any(isinstance(n, ast.Call) for n in ast.walk(node)):
            first.iter = _limited(first.iter, [first.iter])
        return node

    visit_DictComp = visit_ListComp


def _limited(place: ast.expr, args: list[ast.expr]) -> ast.expr:
    call = ast.Call(ast.Name(LIMITED, ast.Load()), [ast.Constant(next(_sites)), *args], [])
    return ast.fix_missing_locations(ast.copy_location(call, place))


def _yields(loop: ast.AST) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(loop))

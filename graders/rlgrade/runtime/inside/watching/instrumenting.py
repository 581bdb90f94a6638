"""Rewrite a solution's code, so that it reports its effort and can be cut short."""

import ast
import re
from copy import deepcopy
from itertools import count
from typing import Any

from rlgrade.runtime.inside.watching.effort import DRAWING, cost_of
from rlgrade.runtime.old_numpy import lenient
from rlgrade.runtime.recipes.budgets import CAPACITY

# Built-in names while the solution is recorded.
SPEND, LIMITED, WAS_CUT, CAPPED = "__spend__", "__limited__", "__was_cut__", "__capped__"
HEAR, UNDRAWN, EARLY, OFTEN = "__hear__", "__undrawn__", "__early__", "__often__"
# The steps for which a learner only gathers experience.
WARM_UP = re.compile(
    r"(?i)warm_?up|burn_?in|(learn|train|update|replay)(ing)?_?(start|after)|random_(time)?steps"
    r"|start_?(learn|train|(time)?step)|init(ial)?_(explor|collect|mem|buf)"
    r"|\bmin(imal|imum)?_?(replay|mem|buf|exp|size)"
)
FILL = re.compile(r"(?i)len\(.*(mem|buf|replay)|(mem|buf|replay).*(size|len|count|cntr)")
ORDERS = (ast.Gt, ast.GtE, ast.Lt, ast.LtE)
IMAGES = re.compile(r"show|scatter|pcolor|contour")  # a colour bar needs one of these
BLOCKS = (ast.For, ast.While, ast.If, ast.With, ast.Try, ast.FunctionDef)
_sites = count()


def instrumented(tree: ast.Module) -> ast.Module:
    changed: ast.Module = _Limiting().visit(_Charging().visit(_Hurrying().visit(lenient(tree))))
    return ast.fix_missing_locations(changed)


class _Hurrying(ast.NodeTransformer):
    """Get to the calls that matter: draw no figure, learn early, and do often what is rare."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        self.generic_visit(node)
        if isinstance(call := node.value, ast.Call):
            name = ast.unparse(call.func)
            if DRAWING.search(name) and (name.endswith(".show") or not IMAGES.search(name)):
                call.func = _through(UNDRAWN, call.func)
        return node

    def visit_If(self, node: ast.If) -> ast.AST:
        calls = (n for line in node.body for n in ast.walk(line) if isinstance(n, ast.Call))
        called = tuple(ast.unparse(call.func).rpartition(".")[2] for call in calls)
        for test in ast.walk(node.test) if called else ():
            match test:
                case ast.Compare(ast.BinOp(op=ast.Mod()) as beat, [ast.Eq()], [ast.Constant(0)]):
                    beat.right = _through(OFTEN, beat.right, called)
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        is_fill = isinstance(node.ops[0], ORDERS) and bool(FILL.search(ast.unparse(node)))
        node.left, *node.comparators = (
            _through(EARLY, side) if _is_warm_up(side, is_fill=is_fill) else side
            for side in (node.left, *node.comparators)
        )
        return node


def _is_warm_up(node: ast.expr, *, is_fill: bool) -> bool:
    if isinstance(node, ast.Constant):
        return is_fill
    is_setting = isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
    return is_setting and bool(WARM_UP.search(ast.unparse(node)))


def _through(hook: str, node: ast.expr, *constants: Any) -> ast.expr:
    args = [node, *map(ast.Constant, constants)]
    return ast.copy_location(ast.Call(ast.Name(hook, ast.Load()), args, []), node)


class _Charging(ast.NodeTransformer):
    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        if not isinstance(node, BLOCKS):
            return node
        for block in filter(None, [node.body, getattr(node, "orelse", None)]):
            _start_with(block, f"{SPEND}{cost_of(block)}")
        if isinstance(node, ast.FunctionDef):
            _start_with(node.body, f"{HEAR}()")
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            for name in filter(CAPACITY.fullmatch, (arg.arg for arg in node.args.args)):
                _start_with(node.body, f"{name} = {CAPPED}({name})")
        return node


def _start_with(block: list[ast.stmt], code: str) -> None:
    [statement] = ast.parse(code).body
    for node in ast.walk(statement):
        ast.copy_location(node, block[0])
    may_be_docstring = isinstance(getattr(block[0], "value", None), ast.Constant)
    block.insert(may_be_docstring and isinstance(block[0], ast.Expr), statement)


class _Limiting(ast.NodeTransformer):
    """A generator's loops are left alone: they are as old as whatever consumes them."""

    def visit_For(self, node: ast.For) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        if _holds(node, ast.Yield, ast.YieldFrom):
            return node
        node.iter = _hook(LIMITED, site := next(_sites), node.iter, [node.iter])
        return [node, *_way_out(node, site)]

    def visit_While(self, node: ast.While) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        if node.orelse or _holds(node, ast.Yield, ast.YieldFrom):
            return node
        test = ast.If(ast.UnaryOp(ast.Not(), node.test), [ast.Break()], [])
        body = [ast.copy_location(test, node.test), *node.body]
        rounds = _hook(LIMITED, site := next(_sites), node.test, [])
        loop = ast.For(ast.Name("__round__", ast.Store()), rounds, body, [])
        return [ast.copy_location(loop, node), *_way_out(node, site)]

    def visit_ListComp(self, node: ast.ListComp | ast.DictComp) -> ast.AST:
        self.generic_visit(node)
        first = node.generators[0]
        if not first.is_async and _holds(node, ast.Call):
            first.iter = _hook(LIMITED, next(_sites), first.iter, [first.iter])
        return node

    visit_DictComp = visit_ListComp


def _way_out(loop: ast.For | ast.While, site: int) -> list[ast.stmt]:
    """A loop that ends with `if settled: return V` returns that when it is cut, too."""
    tests = (statement for statement in loop.body if isinstance(statement, ast.If))
    exits = [test.body[-1] for test in tests if isinstance(test.body[-1], ast.Return)]
    was_cut = _hook(WAS_CUT, site, loop, [])
    return [ast.copy_location(ast.If(was_cut, [deepcopy(last)], []), loop) for last in exits[-1:]]


def _hook(name: str, site: int, place: ast.expr | ast.stmt, args: list[ast.expr]) -> ast.expr:
    call = ast.Call(ast.Name(name, ast.Load()), [ast.Constant(site), *args], [])
    return ast.copy_location(call, place)


def _holds(code: ast.AST, *kinds: type[ast.AST]) -> bool:
    return any(isinstance(node, kinds) for node in ast.walk(code))

"""Small faults, planted one at a time in Python source."""

import ast
from collections.abc import Collection, Iterator
from copy import copy
from itertools import pairwise
from typing import Any

OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Mult],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.MatMult: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
}
FUNCTIONS = {
    "max": ["min", "mean"],
    "min": ["max"],
    "mean": ["max", "sum"],
    "sum": ["mean"],
    "argmax": ["argmin"],
    "argmin": ["argmax"],
    "maximum": ["minimum"],
    "minimum": ["maximum"],
    "any": ["all"],
    "all": ["any"],
    "zeros": ["ones"],
    "ones": ["zeros"],
    "zeros_like": ["ones_like"],
    "log": ["log2"],
    "cumsum": ["array"],
}
DROPPED_CALLS = {"abs", "sqrt", "exp", "log", "copy", "reversed", "sorted"}
SYMMETRIC_CALLS = {"max", "min", "maximum", "minimum", "isclose", "allclose", "isinstance"}
NAME_PARTS = [("terminated", "truncated"), ("start", "end"), ("alpha", "gamma"), ("1", "2")]
DROPPED = ast.Assign | ast.AugAssign | ast.Expr | ast.Break | ast.Continue


def mutations(source: str, lines: Collection[int]) -> list[str]:
    """Return the source with each fault that fits on these lines, counted from 1."""
    tree = ast.parse(source)
    found = {ast.dump(tree): source}
    for node, changed in faults(tree, lines):
        text = _spliced(source, node, changed)
        found.setdefault(ast.dump(ast.parse(text)), text)
    return list(found.values())[1:]


def faults(tree: ast.AST, lines: Collection[int]) -> Iterator[tuple[ast.stmt | ast.expr, ast.AST]]:
    """Yield each node on these lines with each thing that a fault may put in its place."""
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    names |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    nodes = [node for node in _walk(tree) if node.lineno in lines]
    conditions = {node.test for node in nodes if isinstance(node, ast.If)}
    for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset)):
        forced = [ast.Constant(True), ast.Constant(False)] if node in conditions else []
        for changed in [*forced, *_changes(node, names)]:
            yield node, changed


def _walk(node: ast.AST) -> Iterator[ast.stmt | ast.expr]:
    """Leave out text, type hints and what only guards or prints."""
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.JoinedStr() | ast.arg() | ast.Assert() | ast.Raise() | ast.pattern():
                continue
            case ast.Expr(value=ast.Constant() | ast.Call(func=ast.Name(id="print"))):
                continue
            case ast.stmt() | ast.expr():
                yield child
        yield from _walk(child)


def _changes(node: ast.AST, names: set[str]) -> Iterator[ast.AST]:
    if isinstance(node, DROPPED):
        yield ast.Pass()
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign):
        yield from (_with(node, op=other()) for other in OPERATORS.get(type(node.op), []))
    match node:
        case ast.AugAssign(target=target, value=value):
            yield ast.Assign([target], value, lineno=0)
        case ast.BinOp(left=left, right=right):
            yield from (left, right)
        case ast.BoolOp(values=values):
            yield from values
        case ast.UnaryOp(op=ast.Not() | ast.USub() | ast.Invert(), operand=operand):
            yield operand
        case ast.Compare(ops=[first, *rest]):
            yield from (_with(node, ops=[op(), *rest]) for op in OPERATORS[type(first)])
        case ast.IfExp(body=body, orelse=orelse):
            yield from (body, orelse)
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield from map(ast.Constant, [2, 0] if value == 1 else [value + 1])
        case ast.Constant(value=float(value)):
            yield ast.Constant(1e-3 if 0 < value < 1e-5 else value / 2 if value else 1.0)
        case ast.Name(id=name, ctx=ast.Load()):
            yield from (ast.Name(other) for other in sorted(names) if _confusable(name, other))
        case ast.Subscript(slice=ast.Tuple(elts=[a, b])):
            yield _with(node, slice=ast.Tuple([b, a]))
        case ast.Call():
            yield from _calls(node)


def _calls(call: ast.Call) -> Iterator[ast.AST]:
    function = call.func
    name = getattr(function, "attr", None) or getattr(function, "id", "")
    for other in FUNCTIONS.get(name, []):
        if isinstance(function, ast.Attribute):
            yield _with(call, func=_with(function, attr=other))
        elif other != "mean":
            yield _with(call, func=ast.Name(other))
    if name in DROPPED_CALLS:
        yield call.args[0] if call.args else getattr(function, "value", call)
    if name not in SYMMETRIC_CALLS:
        for i, (first, second) in enumerate(pairwise(call.args)):
            yield _with(call, args=[*call.args[:i], second, first, *call.args[i + 2 :]])


def _confusable(name: str, other: str) -> bool:
    """As `s` is with `s_next`, or `terminated` with `truncated`."""
    short, long = sorted((name, other), key=len)
    if long in (f"{short}_next", f"next_{short}", f"{short}2", f"new_{short}", f"{short}_new"):
        return True
    return name != other and any(
        other in (name.replace(a, b), name.replace(b, a)) for a, b in NAME_PARTS
    )


def _with(node: ast.AST, **fields: Any) -> ast.AST:
    changed = copy(node)
    for name, value in fields.items():
        setattr(changed, name, value)
    return changed


def _spliced(source: str, node: ast.stmt | ast.expr, changed: ast.AST) -> str:
    """Rewrite only the node's own text, so that a diff shows only the fault."""
    lines = source.encode().split(b"\n")
    assert node.end_lineno
    before = b"\n".join([*lines[: node.lineno - 1], lines[node.lineno - 1][: node.col_offset]])
    after = b"\n".join(
        [lines[node.end_lineno - 1][node.end_col_offset :], *lines[node.end_lineno :]]
    )
    text = ast.unparse(changed)
    bare, bracketed = (before.decode() + form + after.decode() for form in (text, f"({text})"))
    if isinstance(node, ast.stmt):
        return bare if _shape(bare) else source
    if not (meant := _shape(bracketed)):
        return source
    return bare if _shape(bare) == meant else bracketed


def _shape(source: str) -> str:
    try:
        return ast.dump(ast.parse(source))
    except SyntaxError:
        return ""

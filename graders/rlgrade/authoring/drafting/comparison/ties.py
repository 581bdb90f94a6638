"""Find where a solution takes the first of the best, and let the kernel's `Chooser` pick there."""

import ast
import re
from collections.abc import Iterator

from rlgrade.authoring.drafting.comparison.code import last_name, mentioned
from rlgrade.authoring.drafting.comparison.study import Study
from rlgrade.authoring.drafting.comparison.variations import patches
from rlgrade.runtime.inside.sampling.patches import CHOOSER

FILTERS = ("where", "flatnonzero", "nonzero", "argwhere")
FIRST_PART = ast.parse("lambda pair: pair[0]", mode="eval").body
SPLIT = r"\b(ties?|tied|evenly|equally|split\w*|shar(e|es|ed|ing))\b"
NEAR = ast.parse("lambda a, b: (a == b) | (abs(a - b) < 1e-9)", mode="eval").body
BEST = re.compile(r"(?i)max|best|top")


def other_ties(study: Study) -> dict[str, str]:
    changes: dict[ast.AST, ast.AST] = {}
    for code in study.reached.values():
        nodes = list(ast.walk(code.node))
        changes |= {node: other for node in nodes if (other := _of_call(node, study))}
        changes |= dict(_running_bests(nodes)) | dict(_early_exits(nodes, study))
        changes |= {node: _chooser("order", node) for node in _searched(nodes, study)}
        changes |= {node: _chooser("one", node) for node in _shared(nodes, study)}
    return patches(study, changes.get)


def near_ties(study: Study) -> dict[str, str]:
    """Count as equal to the best whatever misses it only by rounding."""

    def change(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Compare(left, [ast.Eq()], [right]) if any(map(BEST.search, mentioned(node))):
                return ast.Call(NEAR, [left, right], [])
        return None

    return patches(study, change)


def _chooser(method: str, *args: ast.expr | str, like: ast.Call | None = None) -> ast.expr:
    passed = [ast.Constant(arg) if isinstance(arg, str) else arg for arg in args]
    return ast.Call(ast.Attribute(ast.Name(CHOOSER), method), passed, like.keywords if like else [])


def _of_call(node: ast.AST, study: Study) -> ast.AST | None:
    match node:
        case ast.Call(args=[values], keywords=[]) if _is_given_argmax(last_name(node), study):
            return _chooser("best", values)
        case ast.Call(func=ast.Attribute(attr="nanargmax" | "nanargmin" as name)):
            return _chooser("index", name.removeprefix("nan"), *node.args, like=node)
        case ast.Call(func=ast.Attribute(value=owner, attr="argmax" | "argmin" | "max" as name)):
            method, library = "pair" if name == "max" else "index", last_name(owner)
            if name == "max" and (library in ("np", "numpy") or not (node.args or node.keywords)):
                return None
            if library in ("np", "numpy", "torch"):
                return _chooser(method, name, *node.args, like=node)
            is_method = all(isinstance(arg, ast.Constant | ast.UnaryOp) for arg in node.args)
            if is_method and library != "self":
                return _chooser(method, name, owner, *node.args, like=node)
        case ast.Call(func=ast.Name(id="max" | "min" as name), keywords=[ast.keyword("key")]):
            return _chooser("item", name, *node.args, like=node) if len(node.args) == 1 else None
        case ast.Call(
            func=ast.Name(id="max" | "min" as name),
            args=[ast.GeneratorExp(elt=ast.Tuple()) | ast.ListComp(elt=ast.Tuple()) as pairs],
        ):
            return _chooser("item", name, pairs, FIRST_PART)
        case ast.Subscript(value=ast.Call() as order, slice=end) if last_name(order) == "argsort":
            which = {"0": "argmin", "-1": "argmax"}.get(ast.unparse(end), "")
            values = order.args[0] if order.args else getattr(order.func, "value", order)
            return _chooser("index", which, values) if which and not order.keywords else None
        case ast.Call(func=ast.Attribute(value=owner, attr="index"), args=[best]):
            if last_name(best) in ("max", "min"):
                return _chooser("index", f"arg{last_name(best)}", owner)
            if BEST.search(last_name(best)):
                return _chooser("index", "argmax", owner)
    return None


def _is_given_argmax(name: str, study: Study) -> bool:
    """Whether a file beside the notebook defines it, and it takes the best without a draw."""
    if "argmax" not in name.replace("_", "") or name == "argmax" or name in study.functions:
        return False
    found = [n for n in study.nodes if isinstance(n, ast.FunctionDef) and n.name == name]
    return bool(found) and not re.search("rand|choice|shuffle", " ".join(mentioned(found[-1])))


def _running_bests(nodes: list[ast.AST]) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Yield the tests by which a loop keeps the best item so far."""
    for loop in (node for node in nodes if isinstance(node, ast.For)):
        for branch in (node for node in loop.body if isinstance(node, ast.If) and not node.orelse):
            assignments = [node for node in branch.body if isinstance(node, ast.Assign)]
            kept = set[str]().union(*(mentioned(node.targets[0]) for node in assignments))
            parts = (part for node in assignments for part in _parts(node.value))
            if not any(getattr(part, "id", "") in mentioned(loop.target) for part in parts):
                continue
            for test in ast.walk(branch.test):
                match test:
                    case ast.Compare(left, [ast.Gt() | ast.GtE() | ast.Lt() | ast.LtE()], [right]):
                        if mentioned(test) & kept:
                            yield test, _chooser("beats", type(test.ops[0]).__name__, left, right)


def _early_exits(nodes: list[ast.AST], study: Study) -> Iterator[tuple[ast.AST, ast.AST]]:
    """A loop that scores the arms may stop at an untried one. Look for such arms beforehand."""
    for loop in (node for node in nodes if isinstance(node, ast.For) and study.is_optimistic):
        for end, statement in enumerate(loop.body[1:], start=2):
            match statement:
                case ast.If(_, [ast.Return(ast.Name(arm))]) if arm in mentioned(loop.target):
                    order = _chooser("order", loop.iter)
                    search = ast.For(loop.target, order, loop.body[:end], [], lineno=0)
                    yield loop, ast.If(ast.Constant(True), [search, loop], [])


def _parts(value: ast.expr) -> list[ast.expr]:
    return value.elts if isinstance(value, ast.Tuple) else [value]


def _shared(nodes: list[ast.AST], study: Study) -> Iterator[ast.expr]:
    """Yield the marks or lists of all the best actions, if it splits a chance unasked."""
    divides = any(isinstance(getattr(node, "op", None), ast.Div) for node in nodes)
    if not divides or study.says("rand|choice") or study.tells(SPLIT):
        return

    def is_mark(node: ast.AST) -> bool:
        is_equality = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq)
        is_close = isinstance(node, ast.Call) and last_name(node) == "isclose"
        return (is_equality or is_close) and any(map(BEST.search, mentioned(node)))

    for node in nodes:
        is_list = isinstance(node, ast.ListComp) and any(map(is_mark, node.generators[0].ifs))
        yield from [node] if isinstance(node, ast.expr) and (is_list or is_mark(node)) else []


def _searched(nodes: list[ast.AST], study: Study) -> Iterator[ast.expr]:
    """Yield the sequences of which it takes the first that is untried, or is among the best."""
    assignments = (node for node in nodes if isinstance(node, ast.Assign))
    values = {ast.unparse(node.targets[0]): node.value for node in assignments}

    def is_tie(test: ast.AST) -> bool:
        parts = list(ast.walk(test))
        is_equality = any(isinstance(p, ast.Eq | ast.Not | ast.NotIn) for p in parts)
        is_counted = "counts" in map(study.role, mentioned(test)) or study.is_optimistic
        is_best = any(map(BEST.search, mentioned(test)))
        return (is_equality or "isclose" in mentioned(test)) and (is_counted or is_best)

    def is_filtered(node: ast.AST) -> bool:
        node = values.get(ast.unparse(node), node)
        if isinstance(node, ast.ListComp):
            return any(map(is_tie, node.generators[0].ifs))
        return last_name(node) in FILTERS and is_tie(node)

    for node in nodes:
        match node:
            case ast.For(iter=items, body=[ast.If(test, [*_, ast.Return() | ast.Break()]), *_]):
                yield from [items] * is_tie(test)
            case ast.Call(func=ast.Name(id="next"), args=[ast.GeneratorExp(_, [search]), *_]):
                yield from [search.iter] * any(map(is_tie, search.ifs))
            case ast.Subscript(value=items, slice=ast.Constant(value=0), ctx=ast.Load()):
                is_axis = isinstance(items, ast.Call) and last_name(items) in ("where", "nonzero")
                yield from [items] * (not is_axis and is_filtered(items))

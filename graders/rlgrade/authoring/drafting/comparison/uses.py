"""The shapes of code that show what a name stands for."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any

from rlgrade.authoring.drafting.comparison.code import is_named, last_name, mentioned
from rlgrade.authoring.drafting.comparison.study import Study

Uses = Iterator[tuple[str, str]]  # each a name and a role
SHAPED = ("zeros", "ones", "full", "reshape", "permutation", "ravel_multi_index", "unravel_index")
LOOKUPS = ("max", "amax", "get", "dot", "sum")
DRAWS = ("random", "rand", "uniform", "random_sample")
POLICIES = ("target policy", "behaviour")
STEP = ("next state", "reward", "terminal", "truncated")


def uses(node: ast.AST, study: Study) -> Uses:
    for find in (
        _in_formulas,
        _in_call,
        _in_unpacking,
        _in_targets,
        _in_choices,
        _in_weights,
        _in_histories,
    ):
        yield from find(node, study)


def _in_formulas(node: ast.AST, study: Study) -> Uses:
    match node:
        case ast.AugAssign(target=old, op=ast.Add(), value=term):
            yield from _in_update(old, term)
        case ast.Assign(targets=[old], value=ast.BinOp(left=left, op=ast.Add(), right=term)):
            if ast.unparse(left) == ast.unparse(old):
                yield from _in_update(old, term)
            elif ast.unparse(old) in map(ast.unparse, factors := _factors(term)):
                yield from _named(factors, "discount")
        case ast.BinOp(op=ast.Add(), right=ast.BinOp(op=ast.Mult()) as term):
            factors = _factors(term)
            if any(map(_is_looked_up, factors)):
                yield from _named(factors[:1], "discount")
            masks = [f.right for f in factors if isinstance(f, ast.BinOp) and _is(f.left, 1)]
            yield from _named(masks, "terminal")
        case ast.BinOp(op=ast.Mult()) if "entropy" in map(last_name, _calls(node)):
            if "log_prob" not in mentioned(node):
                yield from _named(_factors(node), "entropy")
        case ast.Assign(value=ast.BinOp(left=one, op=ast.Sub(), right=flag)) if _is(one, 1):
            yield from _named([flag] * isinstance(flag, ast.Subscript), "terminal")
        case ast.IfExp(test=flag, body=nothing) if _is(nothing, 0):
            yield from _named([flag], "terminal")
        case ast.Call(args=[ast.GeneratorExp(elt=term) | ast.ListComp(elt=term)]):
            yield from _powers(term) if last_name(node.func) == "sum" else ()
        case ast.For(iter=ast.Call(func=ast.Name(id="range"), args=[count])):
            is_replay = study.replays or (study.draws and study.bootstraps)
            if is_replay and "step" not in mentioned(node) and not _is_indexed(node):
                yield from _named([count], "planning")
            elif study.bootstraps and not study.draws and not _is_indexed(node):
                yield from _named([count], "steps")
        case ast.BinOp(op=ast.Mod(), right=size) if {"len", "append"} <= study.words:
            yield from _named([size], "capacity")
        case ast.Compare(ast.Call(ast.Name("len")), _, [size]) if study.says("^(pop|popleft)$"):
            yield from _named([size] * ("append" in study.words), "capacity")
        case ast.keyword(arg="maxlen", value=size):
            yield from _named([size], "capacity")


def _in_targets(node: ast.AST, study: Study) -> Uses:
    """Once the discount is known, so is what stands around it."""
    match node:
        case ast.BinOp(left=reward, op=ast.Add(), right=ast.BinOp(op=ast.Mult()) as term):
            factors = _factors(term)
            if _has(study, map(last_name, factors), "discount"):
                yield from _named([reward] * isinstance(reward, ast.Name), "reward")
                flags = (f.operand for f in factors if isinstance(getattr(f, "op", None), ast.Not))  # type: ignore[attr-defined]
                yield from _named(list(flags), "terminal")
                for entry in filter(_is_looked_up, factors):
                    yield from _in_entry(entry, "next state")
        case ast.If(test, body, rest) | ast.IfExp(test, body, rest):
            sides = [ast.Module(s, []) if isinstance(s, list) else s for s in (body, rest)]
            is_negated = isinstance(getattr(test, "op", None), ast.Not)
            goes_on = [_has(study, mentioned(side), "discount") for side in sides]
            if goes_on == [is_negated, not is_negated]:
                yield from _named([getattr(test, "operand", test)], "terminal")
        case ast.BinOp(left=base, op=ast.Pow(), right=ast.Name() | ast.Attribute() as count):
            is_discount = study.role(last_name(base)) == "discount"
            yield from _named([count] * (is_discount and last_name(count) in ("n", "N")), "horizon")


def _in_unpacking(node: ast.AST, _: Study) -> Uses:
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=parts)], value=ast.Call(args=[*_, action]) as call):
            if last_name(call) == "step" and len(parts) > 3:
                yield from zip(map(last_name, parts[:-1]), STEP, strict=False)
                yield from _named([action], "action")
        case (
            ast.For(target=ast.Tuple(elts=[_, _, _, _] as parts), iter=ast.Subscript() as row)
            | ast.comprehension(
                target=ast.Tuple(elts=[_, _, _, _] as parts), iter=ast.Subscript() as row
            )
        ) if last_name(row) == "P":
            yield from zip(map(last_name, parts), ("chance", *STEP), strict=False)


def _in_choices(node: ast.AST, study: Study) -> Uses:
    match node:
        case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right]):
            is_stop = node in study.stops or study.says("^(f?abs|norm)$")
            if is_stop and not study.says("rand|uniform|choice|binomial"):
                yield from _named([left, right], "tolerance")
            if study.says("argmax|^max$|greedy") and {last_name(left), last_name(right)} & {*DRAWS}:
                yield from _named([left, right], "exploration")
        case ast.Compare(left, [ast.Eq()], [right]) if last_name(right) in ("max", "amax"):
            yield from _in_entry(left, "state")
        case ast.Call(func=ast.Attribute(value=owner, attr="argmax"), args=args):
            yield from _in_entry(args[0] if last_name(owner) == "np" else owner, "state")
        case ast.BinOp(left=ast.BinOp(left=one, op=ast.Sub(), right=share), op=ast.Mult()):
            if _is(one, 1) and study.says("^(parameters|state_dict)$"):
                yield from _named([share] * (not study.says("^backward$")), "mixing")


def _in_entry(node: ast.AST, role: str) -> Uses:
    """It is a table of values, or a row or an entry of one, or the best of such a row."""
    if isinstance(node, ast.Call) and last_name(node) in ("max", "amax"):
        node = node.args[0] if node.args else getattr(node.func, "value", node)
        node = getattr(node, "elt", node)
    keys: list[ast.expr] = []
    while isinstance(node, ast.Subscript):
        keys[:0] = getattr(node.slice, "elts", [node.slice])
        node = node.value
    yield from _named([node] * is_named(node), "values")
    for key, its in zip(keys, (role, role.replace("state", "action")), strict=False):
        yield from _named([key] * isinstance(key, ast.Name), its)


def _has(study: Study, names: Iterable[str], role: str) -> bool:
    return role in map(study.role, names)


def _is_indexed(loop: ast.For) -> bool:
    """Whether its rounds differ by their number, as those over states or time steps do."""
    return any(mentioned(statement) & mentioned(loop.target) - {"_"} for statement in loop.body)


def _in_call(call: ast.AST, _: Study) -> Uses:
    if not isinstance(call, ast.Call):
        return
    if (name := last_name(call.func)) in SHAPED:
        yield from _named(call.args[-1:] if name.endswith("index") else call.args[:1], "size")
    if name in ("sample", "choice", "choices") and "self" in mentioned(call):
        sizes = (passed.value for passed in call.keywords if passed.arg in ("k", "size"))
        yield from _named([*call.args[1:2], *sizes], "batch size")
    if name == "linspace":
        yield from ((word, "size") for count in call.args[2:3] for word in mentioned(count))
    match call.args[-2:] if name in ("clip", "clamp") else None:
        case [ast.BinOp(left=a, op=ast.Sub(), right=low), ast.BinOp(left=b, right=high)]:
            yield from _named([low, high] * (_is(a, 1) and _is(b, 1)), "clip")
        case [ast.UnaryOp(operand=low), high] if ast.unparse(low) == ast.unparse(high):
            yield from _named([high], "clip")


def _in_update(old: ast.expr, term: ast.expr) -> Uses:
    factors = _factors(term)
    errors = (f for f in factors if isinstance(f, ast.BinOp) and isinstance(f.op, ast.Sub))
    if any(ast.unparse(error.right) == ast.unparse(old) for error in errors):
        yield from _named(factors[:1], "step size")
        yield from _in_entry(old, "state") if isinstance(old, ast.Subscript) else ()
    yield from _powers(term)


def _in_histories(node: ast.AST, study: Study) -> Uses:
    match node:
        case ast.Slice(lower=ast.UnaryOp(ast.USub(), count), upper=None):
            yield from _named([count], "window")
        case ast.AugAssign(trace, ast.Mult(), factor) if _has(
            study, mentioned(factor), "trace decay"
        ):
            yield from _named([trace], "trace")


def _in_weights(node: ast.AST, study: Study) -> Uses:
    match node:
        case ast.AugAssign(op=ast.Add(), value=ast.BinOp(op=ast.Mult()) as term):
            learns = study.bootstraps or _has(study, study.words, "step size")
            yield from _named(_factors(term)[:learns], "small step")
        case ast.BinOp(
            left=ast.Subscript() as target, op=ast.Div(), right=ast.Subscript() as other
        ):
            if study.bootstraps and ast.unparse(target.slice) == ast.unparse(other.slice):
                yield from zip(map(last_name, (target, other)), POLICIES, strict=True)


def _powers(term: ast.expr) -> Uses:
    for factor in (factors := _factors(term)):
        match factor:
            case ast.BinOp(left=base, op=ast.Pow(), right=time) if factors[1:] and mentioned(time):
                yield from _named([base], "discount")


def _factors(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return _factors(node.left) + _factors(node.right)
    return [node]


def _calls(node: ast.AST) -> list[ast.AST]:
    return [part for part in ast.walk(node) if isinstance(part, ast.Call)]


def _is_looked_up(node: ast.expr) -> bool:
    is_entry = isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Constant)
    return is_entry or (isinstance(node, ast.Call) and last_name(node.func) in LOOKUPS)


def _is(node: ast.AST, number: int) -> bool:
    return isinstance(node, ast.Constant) and node.value == number


def _named(nodes: list[Any], role: str) -> Uses:
    names = (last_name(node) for node in nodes if not isinstance(node, ast.Call))
    return ((name, role) for name in names if name)

"""What a name means where it is not a usual one, from how the solution uses it."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlgrade.authoring.drafting.comparison.places import numbers_in, places, unwrapped
from rlgrade.authoring.drafting.comparison.roles import role_of
from rlgrade.authoring.drafting.comparison.sizes import with_defaults
from rlgrade.authoring.drafting.comparison.study import Study, last_name, mentioned
from rlgrade.authoring.drafting.witness import Witnessed
from rlgrade.runtime.recipes.cases import Case
from rlgrade.runtime.recipes.model import Recipe

SHAPED = ("zeros", "ones", "full", "reshape", "ravel_multi_index", "unravel_index")
LOOKUPS = ("max", "amax", "get", "dot", "sum")
# The role that a name may have by its letters, and that a use overrules.
WEAK = {"planning": "size", "capacity": "size", "clip": "bonus"}


def meanings(study: Study, seen: Witnessed) -> dict[str, str]:
    """A use counts only if every recorded value of the name fits it."""
    values: dict[str, list[Recipe]] = defaultdict(list)
    for case in seen.cases:
        explicit = Case(case.name, with_defaults(case.call, seen.parameters), case.globals)
        for place in places(explicit, study.columns):
            values[place.name].append(place.value)
    found = {} if study.says("^sqrt$") else {"c": "", "C": ""}
    nodes = [node for code in study.reached.values() for node in ast.walk(code.node)]
    uses = [*_passed(study, seen), *(use for node in nodes for use in _uses(node, study))]
    for name, role in uses:
        is_open = not found.get(name) and role_of(name) in ("", WEAK.get(role))
        if is_open and values[name] and all(_fits(role, value) for value in values[name]):
            found[name] = role
    return found


def _fits(role: str, value: Recipe) -> bool:
    numbers = numbers_in(value)
    if role in ("terminal", "truncated"):
        return bool(numbers.size and np.isin(numbers, (0, 1)).all())
    if role in ("size", "planning", "capacity"):
        return bool(numbers.size and (numbers >= 1).all() and not (numbers % 1).any())
    lowest = {"discount": 0.7}.get(role, 0)
    return isinstance(unwrapped(value), int | float) and bool(lowest <= numbers[0] <= 1)


def _passed(study: Study, seen: Witnessed) -> Iterator[tuple[str, str]]:
    """The notebook may pass a variable whose name says more than the parameter's."""
    names = [parameter.name for parameter in seen.parameters if parameter.name != "self"]
    for call in (node for node in study.nodes if isinstance(node, ast.Call)):
        if last_name(call.func) == study.name.rpartition(".")[2]:
            for name, argument in zip(names, call.args, strict=False):
                role = role_of(last_name(argument))
                if role in ("terminal", "truncated", "discount", "step size", "trace decay"):
                    yield name, role


def _uses(node: ast.AST, study: Study) -> Iterator[tuple[str, str]]:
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
            if study.replays and "step" not in mentioned(node):
                yield from _named([count], "planning")
        case ast.BinOp(op=ast.Mod(), right=size) if {"len", "append"} <= study.words:
            yield from _named([size], "capacity")
        case ast.keyword(arg="maxlen", value=size):
            yield from _named([size], "capacity")
    if isinstance(node, ast.Call):
        yield from _in_call(node)


def _in_call(call: ast.Call) -> Iterator[tuple[str, str]]:
    if (name := last_name(call.func)) in SHAPED:
        yield from _named(call.args[-1:] if name.endswith("index") else call.args[:1], "size")
    if name == "linspace":
        yield from ((word, "size") for count in call.args[2:3] for word in mentioned(count))
    match call.args[-2:] if name in ("clip", "clamp") else None:
        case [ast.BinOp(left=a, op=ast.Sub(), right=low), ast.BinOp(left=b, right=high)]:
            yield from _named([low, high] * (_is(a, 1) and _is(b, 1)), "clip")
        case [ast.UnaryOp(operand=low), high] if ast.unparse(low) == ast.unparse(high):
            yield from _named([high], "clip")


def _in_update(old: ast.expr, term: ast.expr) -> Iterator[tuple[str, str]]:
    factors = _factors(term)
    errors = (f for f in factors if isinstance(f, ast.BinOp) and isinstance(f.op, ast.Sub))
    if any(ast.unparse(error.right) == ast.unparse(old) for error in errors):
        yield from _named(factors[:1], "step size")
    yield from _powers(term)


def _powers(term: ast.expr) -> Iterator[tuple[str, str]]:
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


def _named(nodes: list[Any], role: str) -> Iterator[tuple[str, str]]:
    names = (last_name(node) for node in nodes if not isinstance(node, ast.Call))
    return ((name, role) for name in names if name)

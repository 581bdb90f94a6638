"""Faults to plant in the solution, each with the finding for an answer that behaves the same."""

import ast
import random
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from rlgrade.authoring.drafting.comparison.roles import topic_of
from rlgrade.authoring.drafting.comparison.study import Study, is_named, last_name, mentioned
from rlgrade.authoring.drafting.comparison.variations import rewritten
from rlgrade.authoring.mutations import faults
from rlgrade.checks.solution.records import Slip

Fault = tuple[ast.AST, ast.AST, Slip | None]
SLIPS = {
    "wrong-discount": "The discount is missing, or is applied in the wrong place.",
    "wrong-step-size": "The step size is missing, or is applied in the wrong way.",
    "missing-terminal-mask": "The end of an episode is not treated as one.",
    "truncation-masked": "A time limit and a real ending are mixed up.",
    "wrong-exploration-rate": "Epsilon enters in the wrong way.",
    "ignores-probabilities": "The outcomes are not weighted by their probabilities.",
    "mean-instead-of-max": "It takes the mean of the values where their maximum is due.",
    "not-greedy": "It takes a worst value where a best one is due.",
    "off-policy-target": "It bootstraps on the best next action, and not on the one taken.",
    "on-policy-target": "It bootstraps on one action's value, and not on the best one.",
    "wrong-sign": "One term has the wrong sign.",
    "state-not-advanced": "It stays with the old state where the new one is due.",
    "action-redrawn": "The action that is carried on is not the one that was chosen.",
    "final-update-lost": "The last step of an episode is left out.",
    "stops-early": "It stops before the values have settled.",
    "stale-gradients": "The gradients of an earlier update are still there.",
    "no-gradient": "The weights do not follow the loss.",
    "gradient-through-target": "A gradient flows through what should be held fixed.",
    "wrong-network": "One network is used in place of the other.",
    "wrong-broadcast": "A column meets a row, so that each entry is paired with every other.",
    "wrong-sync": "The target network is not refreshed as it should be.",
    "wrong-trace": "Lambda enters in the wrong way.",
    "wrong-planning-count": "It makes the wrong number of planning updates.",
    "wrong-horizon": "The steps are gone through in the wrong order, or not all of them.",
    "wrong-eviction": "A full memory does not make room as it should.",
    "wrong-visits": "A state that an episode comes back to is not counted as it should be.",
    "wrong-clip": "The clipped term does not enter as it should.",
    "wrong-ratio": "The ratio is not the new probability over the old one.",
    "wrong-entropy": "The entropy has the wrong sign or weight.",
    "leak-across-episodes": "What follows the end of an episode is carried back into it.",
    "wrong-visit-count": "A count is not kept or used as it should be.",
}
BY_ROLE = {
    "discount": "wrong-discount",
    "step size": "wrong-step-size",
    "terminal": "missing-terminal-mask",
    "truncated": "truncation-masked",
    "exploration": "wrong-exploration-rate",
    "chance": "ignores-probabilities",
    "trace decay": "wrong-trace",
    "mixing": "wrong-sync",
    "planning": "wrong-planning-count",
    "tolerance": "stops-early",
    "counts": "wrong-visit-count",
    "capacity": "wrong-eviction",
    "entropy": "wrong-entropy",
}
BY_DROPPED = {
    "zero_grad": "stale-gradients",
    "backward": "no-gradient",
    "optimizer": "no-gradient",
    "load_state_dict": "wrong-sync",
    "soft_update": "wrong-sync",
    "planning_step": "wrong-planning-count",
    "update_model": "wrong-model",
    "detach": "gradient-through-target",
    "reversed": "wrong-horizon",
}
MISREADINGS = {
    "discount": ["1"],
    "step size": ["1", "1 - {x}"],
    "mixing": ["1 - {x}"],
    "terminal": ["{x} * False"],
    "trace decay": ["1"],
    "exploration": ["0 * {x}"],
    "planning": ["{x} - 1", "{x} + 1", "1"],
}
CHANGES = {"abs", "delta", "diff", "max_diff", "change", "norm"}  # that a tolerance is held against
RESHAPES = ("view", "unsqueeze", "squeeze", "reshape")
UNNAMED = {"self", "np", "torch"}


class Mutant(NamedTuple):
    patches: dict[str, str]
    slip: Slip
    where: str  # for the teacher: the code, and what it became


def mutants(study: Study) -> list[Mutant]:
    """Each kind takes its turn, so that any first few are of many kinds."""
    found: dict[str, Mutant] = {}
    for name, code in study.own.items():
        lines, function = study.solution_lines(code), code.node
        statements = {
            part: node
            for node in ast.walk(function)
            if isinstance(node, ast.stmt)
            for part in ast.walk(node)
        }
        nodes = [node for node in ast.walk(function) if getattr(node, "lineno", 0) in lines]
        planted: list[Fault] = [fault for node in nodes for fault in _of_learning(node, study)]
        planted += [fault for node in nodes for fault in _of_formulas(node, statements, study)]
        planted += [(node, changed, None) for node, changed in faults(function, lines)]
        body = {part for node in getattr(function, "body", []) for part in ast.walk(node)}
        for node, changed, slip in planted:
            if node in body and not _only_reports(statement := statements[node]):
                source = rewritten(function, {node: changed}.get)
                where = _contrast(node, changed)
                slip = slip or _named(node, changed, statement, study)
                found.setdefault(source, Mutant({name: source}, slip, where))
        found |= {m.patches[name]: m for m in _misread(name, function, nodes, study)}
        found.pop(ast.unparse(function), None)
    listed = list(found.values())
    random.Random(0).shuffle(listed)
    turns = Counter[str]()

    def rank(mutant: Mutant) -> int:
        turns[mutant.slip.code] += 2 if mutant.slip.code == "wrong-value" else 1
        return turns[mutant.slip.code]

    return sorted(listed, key=rank)


def _misread(name: str, function: ast.stmt, nodes: list[ast.AST], study: Study) -> Iterator[Mutant]:
    """Leave a setting out wherever it is read, or take its complement."""
    uses: dict[str, list[ast.AST]] = {}
    for node in nodes:
        if is_named(node) and isinstance(getattr(node, "ctx", None), ast.Load):
            uses.setdefault(ast.unparse(node), []).append(node)
    for text, places in uses.items():
        for form in MISREADINGS.get(role := study.role(last_name(places[0])), ()):
            changed = _expression(form, x=places[0])
            source = rewritten(function, dict.fromkeys(places, changed).get)
            yield Mutant({name: source}, _slip(BY_ROLE[role]), f"`{text}` as `{_brief(changed)}`")


def _brief(node: ast.AST) -> str:
    text = ast.unparse(ast.fix_missing_locations(node)).split("\n")[0]
    return text if len(text) <= 40 else f"{text[:37]}..."


def _contrast(node: ast.AST, changed: ast.AST) -> str:
    """Long code is shown from just before the difference."""
    if _brief(node) != _brief(changed):
        return f"`{_brief(node)}` as `{_brief(changed)}`"
    texts = [" ".join(ast.unparse(side).split()) for side in (node, changed)]
    unlike = (i for i, (old, new) in enumerate(zip(*texts, strict=False)) if old != new)
    start = max(next(unlike, min(map(len, texts))) - 15, 0)
    cut = (text[start : start + 37] + "..." * (len(text) > start + 37) for text in texts)
    return " as ".join(f"`...{text}`" for text in cut)


def _only_reports(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If | ast.For):
        return all(map(_only_reports, statement.body + statement.orelse))
    shows = {"print", "plt", "stdout", "pbar", "clear_output", "render"}
    return isinstance(statement, ast.Expr) and bool(mentioned(statement) & shows)


def _slip(code: str) -> Slip:
    return Slip(code, SLIPS.get(code, ""))


def _expression(text: str, **parts: ast.AST) -> ast.AST:
    texts = {name: f"({ast.unparse(part)})" for name, part in parts.items()}
    return ast.parse(text.format(**texts), mode="eval").body


def _of_learning(node: ast.AST, study: Study) -> Iterator[Fault]:
    """Yield the usual mistakes of the field that no single small change makes."""
    match node:
        case ast.BinOp(op=ast.Add(), left=reward, right=ast.BinOp(ast.AST() as a, ast.Mult(), b)):
            for discount, rest in ((a, b), (b, a)):
                if study.role(last_name(discount)) == "discount":
                    parts = {"r": reward, "g": discount, "v": rest}
                    for form in ("{g} * ({r} + {v})", "{g} * {r} + {v}", "{r} + {g}**2 * {v}"):
                        yield node, _expression(form, **parts), _slip("wrong-discount")
        case ast.Subscript(ctx=ast.Load(), value=row, slice=index):
            if isinstance(index, ast.Tuple) and len(index.elts) == 2:
                row, index = ast.Subscript(row, index.elts[0]), index.elts[1]
            if study.role(last_name(index)) == "next action":
                yield node, _expression("max({row})", row=row), _slip("off-policy-target")
        case ast.Attribute(value=batch, attr=name, ctx=ast.Load()) if name.startswith("next_"):
            if study.role(name) == "next state":
                present = ast.Attribute(batch, name.removeprefix("next_"))
                yield node, present, _slip("state-not-advanced")
        case ast.Call(func=ast.Attribute(value=value, attr="detach")):
            yield node, value, _slip("gradient-through-target")
        case ast.Call(func=ast.Attribute(value=value, attr=name)) if name in RESHAPES:
            yield node, value, _slip("wrong-broadcast")
        case ast.Call(func=ast.Name(id="max"), args=[row], keywords=[]):
            mean = _expression("(lambda row: sum(row) / len(row))(list({row}))", row=row)
            yield node, mean, _slip("mean-instead-of-max")
        case ast.With(items=[item], body=body) if "no_grad" in mentioned(item):
            yield node, ast.If(ast.Constant(True), body, []), _slip("gradient-through-target")
        case ast.While(test=test, body=body) if study.tolerance or study.says("theta|^tol"):
            yield node, ast.While(test, [*body, ast.Break()], []), _slip("stops-early")
    if isinstance(node, ast.Assign) and study.role(name := last_name(node.value)) == "next action":
        for other in (part for code in study.own.values() for part in ast.walk(code.node)):
            if isinstance(other, ast.Assign) and last_name(other.targets[0]) == name:
                yield node.value, other.value, _slip("action-redrawn")
    if isinstance(node, ast.Assign) and last_name(node.value) == "step":
        for flag in sorted(mentioned(node.targets[0])):
            if study.role(flag) == "terminal":
                leaves = ast.If(ast.Name(flag), [ast.Break()], [])
                yield (
                    node,
                    ast.If(ast.Constant(True), [node, leaves], []),
                    _slip("final-update-lost"),
                )
    if isinstance(node, ast.Call) and last_name(node.func) in ("max", "amax", "dot"):
        rows = [*node.args[:1], getattr(node.func, "value", node)]
        values = next((part for part in rows if isinstance(part, ast.Subscript)), None)
        if values and last_name(node.func) == "dot":
            yield node, _expression("max({row})", row=values), _slip("off-policy-target")
        for name in sorted(study.own_words) if values else ():
            if study.role(name) == "action" and not name.endswith("s") and values:
                taken = _expression(f"{{row}}[{name}]", row=values)
                yield node, taken, _slip("on-policy-target")
    if isinstance(node, ast.Call) and topic_of(name := last_name(node.func)) == "wrong-sync":
        for twin in sorted(study.own_words - {name}):
            if set(twin.split("_")) - {"local", "online"} == set(name.split("_")) - {"target"}:
                owner = getattr(node.func, "value", None)
                function = ast.Attribute(owner, twin) if owner else ast.Name(twin)
                yield node, ast.Call(function, node.args, node.keywords), _slip("wrong-network")


def _of_formulas(node: ast.AST, around: dict[ast.AST, ast.stmt], study: Study) -> Iterator[Fault]:
    """Yield the usual mistakes in traces, masks and clipped losses."""
    match node:
        case ast.Assign(targets=[ast.Subscript() as entry], value=ast.Constant(value=1)):
            if topic_of(last_name(entry)) == "wrong-trace":
                form = "({t}.get({k}, 0) if isinstance({t}, dict) else {t}[{k}]) + 1"
                added = _expression(form, t=entry.value, k=entry.slice)
                yield node.value, added, Slip("wrong-trace", "A trace grows past 1 on a revisit.")
        case (
            ast.IfExp(body=ast.Constant(value=0), orelse=rest)
            | ast.IfExp(body=rest, orelse=ast.Constant(value=0))
        ):
            if "discount" in map(study.role, mentioned(around[node])):
                yield node, rest, _slip("missing-terminal-mask")
        case ast.Assign(targets=[ast.Name(id=total)], value=ast.BinOp(op=ast.Add(), right=term)):
            for part in ast.walk(term) if total in mentioned(term) else ():
                if isinstance(part, ast.BinOp) and last_name(part.right) in _masks(study):
                    yield part, part.left, _slip("leak-across-episodes")
        case ast.Call(args=[a, b]) if last_name(node.func) in ("min", "minimum"):
            if study.says("^cl(ip|amp)$") and study.says("^exp$"):
                yield from ((node, side, _slip("wrong-clip")) for side in (a, b))
        case ast.Call(func=ast.Attribute(attr="exp", value=owner)) if study.says("^cl(ip|amp)$"):
            gap = node.args[0] if node.args else owner
            if isinstance(gap, ast.BinOp) and isinstance(gap.op, ast.Sub):
                for form in ("{new} / {old}", "{new} - {old}", "2.718281828 ** ({old} - {new})"):
                    ratio = _expression(form, new=gap.left, old=gap.right)
                    yield node, ratio, _slip("wrong-ratio")
        case ast.BinOp(left=base, op=ast.Pow(), right=time):
            if study.role(last_name(base)) == "discount":
                yield node, _expression("{g} ** ({t} + 1)", g=base, t=time), _slip("wrong-discount")
        case ast.BinOp(left=ast.Name() as vector, op=ast.Mult() | ast.Sub()):
            is_setting = study.role(vector.id) in MISREADINGS or vector.id.isupper()
            if study.says("^(detach|no_grad|backward)$") and not is_setting:
                yield vector, _expression("{x}[:, None]", x=vector), _slip("wrong-broadcast")
        case ast.Compare(ops=[ast.NotIn()]) if "discount" in map(study.role, study.words):
            if study.says("^(add|append)$"):
                yield node, ast.Constant(True), _slip("wrong-visits")


def _masks(study: Study) -> set[str]:
    """Return the variables that are worked out from the flag of an ending alone."""
    nodes = (node for code in study.own.values() for node in ast.walk(code.node))
    return {
        last_name(node.targets[0])
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.BinOp)
        if study.role(last_name(node.value.right)) == "terminal"
    }


def _named(node: ast.AST, changed: ast.AST, statement: ast.stmt, study: Study) -> Slip:
    """Name a small change by what it touches."""
    lost = mentioned(node) - mentioned(changed) - UNNAMED
    gained = mentioned(changed) - mentioned(node)
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", node)]
    target = last_name(targets[0])
    if isinstance(changed, ast.Pass):
        if code := next((code for word, code in BY_DROPPED.items() if word in lost), ""):
            return _slip(code)
        roles = study.role(target), study.role(last_name(getattr(node, "value", node)))
        if roles == ("action", "next action"):
            return _slip("action-redrawn")
        if roles == ("state", "next state"):
            return _slip("state-not-advanced")
    elif code := _by_words(node, changed, lost, gained, study):
        return _slip(code)
    term = mentioned(getattr(node, "right", node))
    if "entropy" in term and "log_prob" not in term:
        return _slip("wrong-entropy")
    is_simple = not hasattr(statement, "body")
    for name in [target, *(mentioned(node) & {"clamp", "clip", "kappa"})] if is_simple else []:
        if (code := topic_of(name)) and code != "wrong-sync":
            return _slip(code)
    flipped = {type(getattr(side, "op", None)) for side in (node, changed)}
    tests = (part for part in ast.walk(statement) if isinstance(part, ast.Compare | ast.Subscript))
    is_term = not any(node in ast.walk(part) for part in tests)
    if is_term and (flipped == {ast.Add, ast.Sub} or ast.USub in flipped):
        return _slip("wrong-sign")
    return Slip("wrong-value", _described(node, changed))


def _by_words(
    node: ast.AST, changed: ast.AST, lost: set[str], gained: set[str], study: Study
) -> str:
    if lost == {"max"} and gained == {"mean"}:
        return "mean-instead-of-max"
    if (lost, gained) in (({"max"}, {"min"}), ({"argmax"}, {"argmin"})):
        return "not-greedy"
    if isinstance(node, ast.Compare) and "tolerance" in map(study.role, lost) and lost & CHANGES:
        return "stops-early"
    if isinstance(node, ast.Call) and lost == {"abs"} and study.tolerance:
        return "stops-early"
    if lost == {"reversed"}:
        return "wrong-horizon"
    if {*map(study.role, lost)} == {"next state"} and {*map(study.role, gained)} == {"state"}:
        return "state-not-advanced"
    if not lost and isinstance(node, ast.BinOp) and not isinstance(node.op, ast.Add):
        sides = [side for side in (node.left, node.right) if not isinstance(side, ast.BinOp)]
        lost = {name for side in sides if study.role(name := last_name(side)) in BY_ROLE}
        lost = {name for name in lost if study.role(name) != "chance"}  # it is still there
    elif not lost and isinstance(node, ast.UnaryOp | ast.Compare):
        lost = {name for name in mentioned(node) if study.role(name) in BY_ROLE}
    elif not lost and isinstance(node, ast.Call) and isinstance(changed, ast.Call):
        moved = (a for a, b in zip(node.args, changed.args, strict=False) if a is not b)
        lost = {*[name for name in map(last_name, moved) if study.role(name) in BY_ROLE][-1:]}
    roles = set(map(study.role, lost)) - (
        {"tolerance"} if not isinstance(node, ast.Compare) else set()
    )
    return BY_ROLE.get(roles.pop(), "") if len(roles) == 1 else ""


def _described(node: ast.AST, changed: ast.AST) -> str:
    if isinstance(changed, ast.Pass):
        return "One step of the work is missing."
    if isinstance(node, ast.AugAssign) and isinstance(changed, ast.Assign):
        return "It overwrites a value that it should add to."
    if isinstance(node, ast.BinOp) and changed in (node.left, node.right):
        return "A term or a factor is missing."
    if isinstance(node, ast.Compare):
        return "A comparison goes the wrong way, or is wrong where its two sides are equal."
    if isinstance(node, ast.Constant):
        return "A number or an index is off."
    if isinstance(node, ast.Name):
        return "One variable is used in place of a similar one."
    return ""

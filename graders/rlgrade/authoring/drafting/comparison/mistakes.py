"""The usual mistakes of the field, as changes to a solution's code, and the words for each."""

import ast
from collections.abc import Iterator

from rlgrade.authoring.drafting.comparison.code import last_name, mentioned
from rlgrade.authoring.drafting.comparison.roles import topic_of
from rlgrade.authoring.drafting.comparison.study import Study
from rlgrade.checks.solution.records import Slip

Fault = tuple[ast.AST, ast.AST, Slip | None]
SLIPS = {
    "wrong-discount": "The discount is missing, or is applied in the wrong place.",
    "wrong-step-size": "The step size is missing, or is applied in the wrong way.",
    "missing-terminal-mask": "The end of an episode is not treated as one.",
    "truncation-masked": "A time limit and a real ending are mixed up.",
    "wrong-exploration-rate": "Epsilon enters in the wrong way.",
    "ignores-probabilities": "The outcomes are not weighted by their probabilities.",
    "duplicate-successors": "Of two outcomes that lead to one state, only one is counted.",
    "wrong-bonus": "The bonus for exploring is not worked out as it should be.",
    "wrong-importance-ratio": "The two policies' chances do not weigh it as they should.",
    "wrong-return": "The rewards are not added up as they should be.",
    "mean-instead-of-max": "It takes the mean of the values where their maximum is due.",
    "not-greedy": "It takes a worst value where a best one is due.",
    "off-policy-target": "It bootstraps on the best next action, and not on the one taken.",
    "on-policy-target": "It bootstraps on one action's value, and not on the best one.",
    "coupled-estimators": "One table is used in place of the other.",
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
MISREADINGS = {
    "discount": ["1"],
    "step size": ["1", "1 - {x}"],
    "mixing": ["1 - {x}"],
    "terminal": ["{x} * False"],
    "trace decay": ["1"],
    "exploration": ["0 * {x}"],
    "planning": ["{x} - 1", "{x} + 1", "1"],
}
# What an input of one role may be mistaken for, or mixed with.
KIN = {
    "network": ("network", "{other}", "wrong-network"),
    "next state": ("state", "{other}", "state-not-advanced"),
    "next action": ("action", "{other}", "action-redrawn"),
    "discount": ("step size", "{other}", "wrong-discount"),
    "step size": ("discount", "{other}", "wrong-step-size"),
    "values": ("values", "{other}", "coupled-estimators"),
    "terminal": ("truncated", "({x} + {other} > 0) * 1", "truncation-masked"),
}
UNCLIPPED = Slip("wrong-clip", "A value is not kept within its bounds.")
UNBOUNDED = Slip("wrong-value", "A floor or a ceiling is missing.")
NEVER_NEGATIVE = Slip("wrong-value", "Its maximum is never below zero, even if every value is.")
ZERO_AS_NONE = Slip("wrong-value", "It takes 0 for None.")
FIRST_OUTCOME = Slip("wrong-model", "It keeps a pair's first outcome, and not its latest.")
OVER_ALL = Slip("wrong-broadcast", "It sums or averages over more than the one axis that is due.")
LIBRARIES = ("np", "numpy", "torch")
BOUNDS = ("min", "max", "minimum", "maximum")
RESHAPES = ("view", "unsqueeze", "squeeze", "reshape")


def slip_of(code: str) -> Slip:
    return Slip(code, SLIPS.get(code, ""))


def expression(text: str, **parts: ast.AST) -> ast.AST:
    texts = {name: f"({ast.unparse(part)})" for name, part in parts.items()}
    return ast.parse(text.format(**texts), mode="eval").body


def of_learning(node: ast.AST, study: Study) -> Iterator[Fault]:
    """Yield the usual mistakes of the field that no single small change makes."""
    match node:
        case ast.BinOp(op=ast.Add(), left=reward, right=ast.BinOp(ast.AST() as a, ast.Mult(), b)):
            for discount, rest in ((a, b), (b, a)):
                if study.role(last_name(discount)) == "discount":
                    parts = {"r": reward, "g": discount, "v": rest}
                    for form in ("{g} * ({r} + {v})", "{g} * {r} + {v}", "{r} + {g}**2 * {v}"):
                        yield node, expression(form, **parts), slip_of("wrong-discount")
        case ast.BinOp(ast.BinOp(reward, ast.Add(), ast.BinOp(a, ast.Mult(), b)), ast.Sub(), old):
            if study.role(last_name(a)) == "discount":
                error = expression("{r} + {g} * ({v} - {old})", r=reward, g=a, v=b, old=old)
                yield node, error, slip_of("wrong-discount")
        case ast.Subscript(ctx=ast.Load(), value=row, slice=index):
            if isinstance(index, ast.Tuple) and len(index.elts) == 2:
                row, index = ast.Subscript(row, index.elts[0]), index.elts[1]
            if study.role(last_name(index)) == "next action":
                yield node, expression("max({row})", row=row), slip_of("off-policy-target")
        case ast.Attribute(value=owner, attr=name, ctx=ast.Load()) if name.startswith("next_"):
            if study.role(name) == "next state":
                present = ast.Attribute(owner, name.removeprefix("next_"))
                yield node, present, slip_of("state-not-advanced")
        case ast.Call(func=ast.Attribute(value=value, attr="detach")):
            yield node, value, slip_of("gradient-through-target")
        case ast.Call(func=ast.Attribute(value=value, attr=name)) if name in RESHAPES:
            yield node, value, slip_of("wrong-broadcast")
        case ast.Call(func=ast.Name(id="max"), args=[row], keywords=[]):
            mean = expression("(lambda row: sum(row) / len(row))(list({row}))", row=row)
            yield node, mean, slip_of("mean-instead-of-max")
        case ast.With(items=[item], body=body) if "no_grad" in mentioned(item):
            yield node, ast.If(ast.Constant(True), body, []), slip_of("gradient-through-target")
        case ast.While(test=test, body=body) if study.iterates:
            yield node, ast.While(test, [*body, ast.Break()], []), slip_of("stops-early")
    if isinstance(node, ast.Subscript) and isinstance(getattr(node, "ctx", None), ast.Load):
        index = getattr(node.slice, "elts", [node.slice])[-1]
        if _is_chosen_by_another(index, node, study):
            is_pair = isinstance(node.slice, ast.Tuple)
            row = ast.Subscript(node.value, node.slice.elts[0]) if is_pair else node.value  # type: ignore[attr-defined]
            yield node, expression("max({row})", row=row), slip_of("coupled-estimators")
    if isinstance(node, ast.Assign) and study.role(name := last_name(node.value)) == "next action":
        for other in (part for code in study.own.values() for part in ast.walk(code.node)):
            if isinstance(other, ast.Assign) and last_name(other.targets[0]) == name:
                yield node.value, other.value, slip_of("action-redrawn")
    if isinstance(node, ast.Assign) and last_name(node.value) == "step":
        for flag in sorted(mentioned(node.targets[0])):
            if study.role(flag) == "terminal":
                leaves = ast.If(ast.Name(flag), [ast.Break()], [])
                yield (
                    node,
                    ast.If(ast.Constant(True), [node, leaves], []),
                    slip_of("final-update-lost"),
                )
    if isinstance(node, ast.Call) and last_name(node.func) in ("max", "amax", "dot"):
        rows = [*node.args[:1], getattr(node.func, "value", node)]
        values = next((part for part in rows if isinstance(part, ast.Subscript)), None)
        if values and last_name(node.func) == "dot":
            yield node, expression("max({row})", row=values), slip_of("off-policy-target")
        for name in sorted(study.own_words) if values else ():
            if study.role(name) == "action" and not name.endswith("s") and values:
                taken = expression(f"{{row}}[{name}]", row=values)
                yield node, taken, slip_of("on-policy-target")
    if isinstance(node, ast.Call) and topic_of(name := last_name(node.func)) == "wrong-sync":
        for twin in sorted(study.own_words - {name}):
            if set(twin.split("_")) - {"local", "online"} == set(name.split("_")) - {"target"}:
                holder = getattr(node.func, "value", None)
                function = ast.Attribute(holder, twin) if holder else ast.Name(twin)
                yield node, ast.Call(function, node.args, node.keywords), slip_of("wrong-network")


def of_formulas(node: ast.AST, around: dict[ast.AST, ast.stmt], study: Study) -> Iterator[Fault]:
    """Yield the usual mistakes in traces, masks and clipped losses."""
    match node:
        case ast.Assign(targets=[ast.Subscript() as entry], value=ast.Constant(value=1)):
            if topic_of(last_name(entry)) == "wrong-trace":
                form = "({t}.get({k}, 0) if isinstance({t}, dict) else {t}[{k}]) + 1"
                added = expression(form, t=entry.value, k=entry.slice)
                yield node.value, added, Slip("wrong-trace", "A trace grows past 1 on a revisit.")
        case (
            ast.IfExp(body=ast.Constant(value=0), orelse=rest)
            | ast.IfExp(body=rest, orelse=ast.Constant(value=0))
        ):
            if "discount" in map(study.role, mentioned(around[node])):
                yield node, rest, slip_of("missing-terminal-mask")
        case ast.Assign(targets=[ast.Name(id=total)], value=ast.BinOp(op=ast.Add(), right=term)):
            for part in ast.walk(term) if total in mentioned(term) else ():
                if isinstance(part, ast.BinOp) and last_name(part.right) in _masks(study):
                    yield part, part.left, slip_of("leak-across-episodes")
        case ast.Call(args=[a, b]) if last_name(node.func) in ("min", "minimum"):
            if study.says("^cl(ip|amp)$") and study.says("^exp$"):
                yield from ((node, side, slip_of("wrong-clip")) for side in (a, b))
        case ast.Call(func=ast.Attribute(attr="exp", value=owner)) if study.says(
            "^cl(ip|amp)$|old|ratio"
        ):
            gap = node.args[0] if node.args else owner
            if isinstance(gap, ast.BinOp) and isinstance(gap.op, ast.Sub):
                for form in ("{new} / {old}", "{new} - {old}", "2.718281828 ** ({old} - {new})"):
                    ratio = expression(form, new=gap.left, old=gap.right)
                    yield node, ratio, slip_of("wrong-ratio")
        case ast.BinOp(left=base, op=ast.Pow(), right=time):
            if study.role(last_name(base)) == "discount":
                yield (
                    node,
                    expression("{g} ** ({t} + 1)", g=base, t=time),
                    slip_of("wrong-discount"),
                )
        case ast.BinOp(
            left=ast.Name() | ast.Call() | ast.UnaryOp() as vector, op=ast.Mult() | ast.Sub()
        ):
            is_setting = study.role(name := last_name(vector)) in MISREADINGS or name.isupper()
            if study.says("^(detach|no_grad|backward|log_?p(rob)?s?)$") and not is_setting:
                yield vector, expression("{x}[:, None]", x=vector), slip_of("wrong-broadcast")
        case ast.Compare(ops=[ast.NotIn()]) if study.bootstraps:
            if study.says("^(add|append)$"):
                yield node, ast.Constant(True), slip_of("wrong-visits")


def of_limits(node: ast.AST, study: Study) -> Iterator[Fault]:
    """Yield the usual mistakes with bounds, chances and what is already stored."""
    match node:
        case ast.Call(func=function, args=[first, *_]) if last_name(node) in ("clip", "clamp"):
            owner = getattr(function, "value", first)
            is_method = last_name(owner) not in LIBRARIES
            yield node, owner if is_method else first, UNCLIPPED
        case ast.Call(args=[_, _] as sides) if last_name(node) in BOUNDS:
            is_change = study.iterates and "abs" in mentioned(node)
            slip = slip_of("stops-early") if is_change else UNBOUNDED
            yield from ((node, side, slip) for side in sides)
        case ast.Call(func=ast.Attribute(attr="mean" | "sum"), keywords=[_, *_]):
            over_all = ast.Call(node.func, node.args[: last_name(node.func.value) in LIBRARIES], [])  # type: ignore[attr-defined]
            yield node, over_all, OVER_ALL
        case ast.Call() if last_name(node) in ("max", "amax") and not node.keywords:
            yield node, expression("max({best}, 0)", best=node), NEVER_NEGATIVE
        case ast.Compare(left, [ast.Is() | ast.IsNot() as test], [ast.Constant(value=None)]):
            form = "not {x}" if isinstance(test, ast.Is) else "{x}"
            yield node, expression(form, x=left), ZERO_AS_NONE
        case ast.BinOp(left=chance, op=ast.Mult(), right=ast.BinOp(reward, ast.Add(), rest)):
            if study.role(last_name(chance)) == "chance":
                for form in ("{r} + {p} * {v}", "{p} * {r} + {v}"):
                    unweighted = expression(form, p=chance, r=reward, v=rest)
                    yield node, unweighted, slip_of("ignores-probabilities")
        case ast.Assign(targets=[ast.Subscript(value=table, slice=key)], value=ast.Tuple() as new):
            if "state" in map(study.role, mentioned(node.targets[0])):
                first_only = expression("{t}.setdefault({k}, {v})", t=table, k=key, v=new)
                yield node, ast.Expr(first_only), FIRST_OUTCOME  # type: ignore[arg-type]


def _is_chosen_by_another(index: ast.expr, entry: ast.AST, study: Study) -> bool:
    """Whether one table's entry is taken at the action that is best by another table."""
    nodes = (node for code in study.own.values() for node in ast.walk(code.node))
    values = [n.value for n in nodes if isinstance(n, ast.Assign) and _sets(n, index)] or [index]
    choices = (mentioned(value) for value in values if "argmax" in " ".join(mentioned(value)))
    return study.bootstraps and any(last_name(entry) not in choice for choice in choices)


def _sets(assignment: ast.Assign, name: ast.expr) -> bool:
    return ast.unparse(assignment.targets[0]) == ast.unparse(name)


def _masks(study: Study) -> set[str]:
    """Return the variables that are worked out from the flag of an ending alone."""
    nodes = (node for code in study.own.values() for node in ast.walk(code.node))
    return {"mask", "masks"} | {
        last_name(node.targets[0])
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.BinOp)
        if study.role(last_name(node.value.right)) == "terminal"
    }

"""Other versions of the solution that are just as right, as patches for its functions."""

import ast
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations

from rlgrade.authoring.drafting.comparison.code import last_name, mentioned, tolerances
from rlgrade.authoring.drafting.comparison.roles import role_of, topic_of
from rlgrade.authoring.drafting.comparison.study import Study
from rlgrade.notebook.members import FUNCTIONS

Change = Callable[[ast.AST], ast.AST | None]
TIGHTER = 0.01
MANY = 10  # sweeps
GUARDS = (1e-12, 1e-5)
DEVIATIONS = (("ddof", 1), ("correction", 0))  # NumPy's and PyTorch's, each as the other's default
WHICH_DEVIATION = re.compile(
    r"(?i)ddof|unbiased|correction|bessel|(population|sample) (st|var)|divid\w+ by \W*(n|len)[\W_]"
)
HUBER = "lambda error: (error * error).where(error.abs() < 1, 2 * error.abs() - 1)"
DETACH = "lambda x: x.detach() if hasattr(x, 'detach') else x"
FIXED = (
    ("discount",),
    ("log chances",),
    ("discount", "log chances"),
)  # by what they are multiplied
LOSSES = {
    "mse_loss": "smooth_l1_loss",
    "MSELoss": "SmoothL1Loss",
    "smooth_l1_loss": "mse_loss",
    "SmoothL1Loss": "MSELoss",
    "huber_loss": "mse_loss",
    "HuberLoss": "MSELoss",
}


def rewritten(function: ast.AST, change: Change) -> str:
    """Return its source with each node replaced for which `change` gives another."""

    def copied(node: object) -> object:
        if isinstance(node, list):
            return list(map(copied, node))
        if not isinstance(node, ast.AST):
            return node
        if (other := change(node)) is not None:
            return other
        copy = type(node)(**{name: copied(value) for name, value in ast.iter_fields(node)})
        return ast.copy_location(copy, node)

    tree = copied(function)
    assert isinstance(tree, ast.AST)
    return ast.unparse(ast.fix_missing_locations(tree))


def patches(study: Study, change: Change) -> dict[str, str]:
    sources = {name: rewritten(code.node, change) for name, code in study.reached.items()}
    return {n: text for n, text in sources.items() if text != ast.unparse(study.reached[n].node)}


def accepted(study: Study) -> list[dict[str, str]]:
    """Huber's loss, a target refreshed in another phase, and choices that the task leaves open."""

    def loss(node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.Attribute) and node.attr in LOSSES and study.says("gamma|discount"):
            return ast.Attribute(node.value, LOSSES[node.attr])
        if (error := _squared(node)) and study.says("gamma|discount") and study.says("^gather$"):
            return ast.Call(ast.parse(HUBER, mode="eval").body, [error], [])
        return None

    has_target = "wrong-sync" in map(topic_of, study.words - {"target"})

    def phase(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.BinOp(op=ast.Mod(), left=count, right=period):
                if role_of(last_name(period)) == "period" and last_name(count) and has_target:
                    later = ast.BinOp(count, ast.Add(), ast.Constant(1))
                    return ast.BinOp(later, ast.Mod(), period)
        return None

    changes: list[Change] = [loss, phase, lambda node: loss(node) or phase(node)]
    lowest = ast.parse('-float("inf")', mode="eval").body
    floors: dict[ast.AST, ast.AST] = dict.fromkeys(_floors(study), lowest)
    changes.append(floors.get)
    changes += [partial(_guarded, guard=guard) for guard in GUARDS]
    if study.backpropagates and not study.says("^(detach|no_grad)$"):
        changes += [partial(_held_fixed, study=study, roles=roles) for roles in FIXED]
    changes += [partial(_passed_on, study=study), _floored]
    changes += [_centred_by_row] * study.name.endswith("forward")
    if not WHICH_DEVIATION.search("\n".join(cell.source for cell in study.notebook.cells)):
        changes += [partial(_deviation, setting=setting) for setting in DEVIATIONS]
    found = [patches(study, change) for change in changes]
    return [each for i, each in enumerate(found) if each and each not in found[:i]]


def _floors(study: Study) -> Iterator[ast.expr]:
    """Yield the numbers from which a loop seeks a maximum. The course may hold nothing lower."""
    for code in study.reached.values():
        nodes, rising = list(ast.walk(code.node)), set[str]()
        for node in nodes:
            match node:
                case ast.If(
                    ast.Compare(new, [ast.Gt() | ast.GtE()], [ast.Name(best)]), body
                ) | ast.If(ast.Compare(ast.Name(best), [ast.Lt() | ast.LtE()], [new]), body):
                    rising |= (
                        {best}
                        if f"{best} = {ast.unparse(new)}" in map(ast.unparse, body)
                        else set()
                    )
                case ast.Assign([ast.Name(best)], ast.Call(ast.Name("max"), [_, _] as sides)):
                    rising |= {best} & {*map(ast.unparse, sides)}
        for node in (node for node in nodes if isinstance(node, ast.Assign)):
            if ast.unparse(node.targets[0]) in rising and not mentioned(node.value):
                yield node.value


def unguarded(study: Study) -> dict[str, str]:
    least = 1e-37 if study.backpropagates else 1e-300  # in single precision, and in double
    return patches(study, partial(_guarded, guard=least))


def _held_fixed(node: ast.AST, study: Study, roles: tuple[str, ...]) -> ast.AST | None:
    """A solution may let a gradient through a target or an advantage, and a student need not."""

    def has(part: ast.AST, role: str) -> bool:
        return role in roles and role in map(study.role, mentioned(part))

    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Mult):
        return None
    detach = ast.parse(DETACH, mode="eval").body
    for one, other in permutations((node.left, node.right)):
        if has(one, "log chances") and not has(other, "log chances"):
            return ast.BinOp(one, ast.Mult(), ast.Call(detach, [other], []))
    return ast.Call(detach, [node], []) if has(node, "discount") else None


def _passed_on(node: ast.AST, study: Study) -> ast.AST | None:
    """A solution may leave a helper at its default discount, which is the notebook's own."""
    helper = study.functions.get(last_name(node)) if isinstance(node, ast.Call) else None
    if not helper or not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
        return None
    own = [name for code in study.own.values() for name in _parameters(code.node)]
    left = set(_parameters(helper.node)[len(node.args) :]) - {each.arg for each in node.keywords}
    discounts = [[n for n in names if study.role(n) == "discount"] for names in (left, own)]
    if [*map(len, discounts)] != [1, 1] or discounts[1][0] in mentioned(node):
        return None
    passed = ast.keyword(discounts[0][0], ast.Name(discounts[1][0]))
    return ast.Call(node.func, node.args, [*node.keywords, passed])


def _parameters(function: ast.AST) -> list[str]:
    return [each.arg for each in function.args.args] if isinstance(function, FUNCTIONS) else []


def _floored(node: ast.AST) -> ast.AST | None:
    """A rate that is lowered only while it is above its floor may as well stop at the floor."""
    match node:
        case ast.If(ast.Compare(rate, [ast.Gt()], [floor]), [ast.AugAssign() as lowering], []):
            if (name := ast.unparse(rate)) == ast.unparse(lowering.target):
                stop = ast.parse(f"{name} = max({name}, {ast.unparse(floor)})").body
                return ast.If(ast.Constant(True), [lowering, *stop], [])
    return None


def _centred_by_row(node: ast.AST) -> ast.AST | None:
    """A duelling network that centres over the whole batch is right only for single rows."""
    match node:
        case ast.Call(func=ast.Attribute(value=owner, attr="mean"), keywords=[]):
            if len(rows := node.args or [owner]) == 1 and not isinstance(rows[0], ast.Constant):
                return ast.parse(f"({ast.unparse(rows[0])}).mean(-1, True)", mode="eval").body
    return None


def _guarded(node: ast.AST, guard: float) -> ast.AST | None:
    """Any tiny number will do to keep a divisor or a logarithm's argument from zero."""
    match node:
        case ast.BinOp(left=amount, op=ast.Add(), right=ast.Constant(value=float(typed))):
            if 0 < typed <= max(GUARDS):
                return ast.BinOp(amount, ast.Add(), ast.Constant(guard))
    return None


def _deviation(node: ast.AST, setting: tuple[str, int]) -> ast.AST | None:
    match node:
        case ast.Call(func=ast.Attribute(attr="std" | "var"), keywords=passed):
            return ast.Call(
                node.func, node.args, [*passed, ast.keyword(setting[0], ast.Constant(setting[1]))]
            )
    return None


def _squared(node: ast.AST) -> ast.expr | None:
    match node:
        case (
            ast.BinOp(left=error, op=ast.Pow(), right=ast.Constant(value=2))
            | ast.Call(func=ast.Attribute(value=error, attr="pow"), args=[ast.Constant(value=2)])
            | ast.Call(func=ast.Attribute(value=error, attr="square"), args=[])
            | ast.Call(func=ast.Attribute(attr="square"), args=[error])
        ):
            return error
    return None


def after_one_sweep(study: Study) -> dict[str, str]:
    def change(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.If(test, [*_, ast.Break() | ast.Return()]) if test in study.stops:
                return ast.If(ast.Constant(True), node.body, [])
            case ast.While(test, body) if not isinstance(test, ast.Constant):
                return ast.While(test, [*body, ast.Break()], node.orelse)
        return None

    return patches(study, change)


def refined(study: Study, *, counts: bool = False) -> dict[str, str]:
    """Tighten its typed tolerances and, with `counts`, make four times its typed rounds."""
    typed = set(tolerances(study.stops))

    def change(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Constant(value=float(tolerance)) if node in typed:
                return ast.Constant(tolerance * TIGHTER)
            case ast.Call(func=ast.Attribute(attr="allclose" | "isclose"), keywords=[]):
                relative = ast.keyword("rtol", ast.Constant(1e-5 * TIGHTER))
                is_numpy = node in study.stops and last_name(node.func.value) != "math"  # type: ignore[attr-defined]
                return ast.Call(node.func, node.args, [relative]) if is_numpy else None
            case ast.Call(func=ast.Name(id="range"), args=[ast.Constant(value=int(rounds))]):
                more = ast.Call(node.func, [ast.Constant(4 * rounds)], [])
                return more if counts and rounds >= MANY else None
        return None

    return patches(study, change)

"""Other versions of the solution that are just as right, as patches for its functions."""

import ast
from collections.abc import Callable
from copy import deepcopy

from rlgrade.authoring.drafting.comparison.roles import role_of, topic_of
from rlgrade.authoring.drafting.comparison.study import Study, last_name, tolerances
from rlgrade.runtime.inside.sampling.patches import CHOOSER

Change = Callable[[ast.AST], ast.AST | None]
TIGHTER = 100
HUBER = "lambda error: (error * error).where(error.abs() < 1, 2 * error.abs() - 1)"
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


def _patches(study: Study, change: Change) -> dict[str, str]:
    sources = {name: rewritten(code.node, change) for name, code in study.reached.items()}
    return {n: text for n, text in sources.items() if text != ast.unparse(study.reached[n].node)}


def other_ties(study: Study) -> dict[str, str]:
    """Let the kernel's `Chooser` pick wherever the code takes the first of the best."""

    def chooser(method: str, name: str, args: list[ast.expr], call: ast.Call) -> ast.AST:
        function = ast.Attribute(ast.Name(CHOOSER), method)
        return ast.Call(function, [ast.Constant(name), *args], call.keywords)

    def change(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Call(func=ast.Attribute(value=owner, attr="argmax" | "argmin" as name)):
                if last_name(owner) in ("np", "numpy"):
                    return chooser("index", name, node.args, node)
                is_method = all(isinstance(arg, ast.Constant | ast.UnaryOp) for arg in node.args)
                if is_method and last_name(owner) != "self":
                    return chooser("index", name, [owner, *node.args], node)
            case ast.Call(func=ast.Name(id="max" | "min" as name), keywords=[ast.keyword("key")]):
                return chooser("item", name, node.args, node) if len(node.args) == 1 else None
            case ast.Call(func=ast.Attribute(value=owner, attr="index"), args=[ast.Call() as best]):
                if last_name(best) in ("max", "min"):
                    return chooser("index", f"arg{last_name(best)}", [owner], node)
        return None

    return _patches(study, change)


def accepted(study: Study) -> list[dict[str, str]]:
    """Huber's loss for a squared TD error, and a target refreshed in another phase."""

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
    found = [_patches(study, change) for change in changes]
    return [patches for i, patches in enumerate(found) if patches and patches not in found[:i]]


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


def tighter(study: Study) -> dict[str, str]:
    """Iterate to a typed tolerance that is a hundred times smaller."""
    typed = {node for code in study.reached.values() for node in tolerances(code.node)}

    def change(node: ast.AST) -> ast.AST | None:
        if node not in typed:
            return None
        smaller = deepcopy(node)
        vars(smaller)["value"] /= TIGHTER
        return smaller

    return _patches(study, change)

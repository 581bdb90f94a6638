"""Name a small change to a solution by what it touches."""

import ast

from rlgrade.authoring.drafting.comparison.code import last_name, mentioned
from rlgrade.authoring.drafting.comparison.mistakes import slip_of
from rlgrade.authoring.drafting.comparison.roles import topic_of
from rlgrade.authoring.drafting.comparison.study import Study
from rlgrade.checks.solution.records import Slip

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
CHANGES = {"abs", "delta", "diff", "max_diff", "change", "norm"}  # that a tolerance is held against
UNNAMED = {"self", "np", "torch"}


def named(node: ast.AST, changed: ast.AST, statement: ast.stmt, study: Study) -> Slip:
    lost = mentioned(node) - mentioned(changed) - UNNAMED
    gained = mentioned(changed) - mentioned(node)
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", node)]
    target = last_name(targets[0])
    if isinstance(changed, ast.Pass):
        if code := next((code for word, code in BY_DROPPED.items() if word in lost), ""):
            return slip_of(code)
        roles = study.role(target), study.role(last_name(getattr(node, "value", node)))
        if roles == ("action", "next action"):
            return slip_of("action-redrawn")
        if roles == ("state", "next state"):
            return slip_of("state-not-advanced")
    elif code := _by_words(node, changed, lost, gained, study):
        return slip_of(code)
    if isinstance(node, ast.AugAssign) and isinstance(changed, ast.Assign):
        if "chance" in map(study.role, mentioned(node.value)):
            is_by_successor = "next state" in map(study.role, mentioned(node.target))
            return slip_of("duplicate-successors" if is_by_successor else "ignores-probabilities")
        if study.role(last_name(node.value)) == "reward" and isinstance(node.target, ast.Name):
            return slip_of("wrong-return")
    if code := _by_place(node, statement, study):
        return slip_of(code)
    term = mentioned(getattr(node, "right", node))
    if "entropy" in term and "log_prob" not in term:
        return slip_of("wrong-entropy")
    is_simple = not hasattr(statement, "body")
    for name in [target, *(mentioned(node) & {"clamp", "clip", "kappa"})] if is_simple else []:
        if (code := topic_of(name)) and code != "wrong-sync":
            return slip_of(code)
    flipped = {type(getattr(side, "op", None)) for side in (node, changed)}
    tests = (part for part in ast.walk(statement) if isinstance(part, ast.Compare | ast.Subscript))
    is_term = not any(node in ast.walk(part) for part in tests)
    if is_term and (flipped == {ast.Add, ast.Sub} or ast.USub in flipped):
        return slip_of("wrong-sign")
    return Slip("wrong-value", _described(node, changed))


def _by_place(node: ast.AST, statement: ast.stmt, study: Study) -> str:
    """Name it by the innermost expression around it that has a plain purpose."""
    around = [part for part in ast.walk(statement) if node in ast.walk(part)]
    for part in reversed(around):
        match part:
            case ast.BinOp(base, ast.Pow()) if study.role(last_name(base)) == "discount":
                return "wrong-discount"
            case ast.BinOp(factor, ast.Mult(), root) if last_name(root) == "sqrt":
                if study.role(last_name(factor)) == "bonus":
                    return "wrong-bonus"
            case ast.BinOp(_, ast.Div(), chance) if study.role(last_name(chance)) == "behaviour":
                return "wrong-importance-ratio"
            case ast.Call(func=ast.Name(id="range")) if study.bootstraps and not study.iterates:
                if {*map(study.role, mentioned(part))} & {"reward", "horizon", "time"}:
                    return "wrong-horizon"
    return ""


def _by_words(
    node: ast.AST, changed: ast.AST, lost: set[str], gained: set[str], study: Study
) -> str:
    if lost == {"max"} and gained == {"mean"}:
        return "mean-instead-of-max"
    is_bound = len(getattr(node, "args", ())) == 2
    if (lost, gained) in (({"max"}, {"min"}), ({"argmax"}, {"argmin"})) and not is_bound:
        return "not-greedy"
    if isinstance(node, ast.Compare) and "tolerance" in map(study.role, lost) and lost & CHANGES:
        return "stops-early"
    if isinstance(node, ast.Call) and lost - {"np"} == {"abs"} and study.iterates:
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

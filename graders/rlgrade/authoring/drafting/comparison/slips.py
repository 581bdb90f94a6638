"""Faults to plant in the solution, each with the finding for an answer that behaves the same."""

import ast
import random
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from rlgrade.authoring.drafting.comparison.mistakes import (
    MISREADINGS,
    Fault,
    expression,
    of_formulas,
    of_learning,
    slip_of,
)
from rlgrade.authoring.drafting.comparison.roles import topic_of
from rlgrade.authoring.drafting.comparison.study import Study, is_named, last_name, mentioned
from rlgrade.authoring.drafting.comparison.variations import rewritten
from rlgrade.authoring.mutations import faults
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
        planted: list[Fault] = [fault for node in nodes for fault in of_learning(node, study)]
        planted += [fault for node in nodes for fault in of_formulas(node, statements, study)]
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
            changed = expression(form, x=places[0])
            source = rewritten(function, dict.fromkeys(places, changed).get)
            yield Mutant({name: source}, slip_of(BY_ROLE[role]), f"`{text}` as `{_brief(changed)}`")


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


def _named(node: ast.AST, changed: ast.AST, statement: ast.stmt, study: Study) -> Slip:
    """Name a small change by what it touches."""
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

"""Faults to plant in the solution, each with the finding for an answer that behaves the same."""

import ast
import random
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from rlgrade.authoring.drafting.comparison.code import is_named, last_name, mentioned
from rlgrade.authoring.drafting.comparison.mistakes import (
    KIN,
    MISREADINGS,
    Fault,
    expression,
    of_formulas,
    of_learning,
    of_limits,
    slip_of,
)
from rlgrade.authoring.drafting.comparison.naming import BY_ROLE, named
from rlgrade.authoring.drafting.comparison.roles import topic_of
from rlgrade.authoring.drafting.comparison.study import Study
from rlgrade.authoring.drafting.comparison.variations import rewritten
from rlgrade.authoring.mutations import faults
from rlgrade.checks.solution.records import Slip


class Mutant(NamedTuple):
    patches: dict[str, str]
    slip: Slip
    where: str  # for the teacher: the code, and what it became
    is_own: bool = True  # or in a helper, and only to name the mistake of an answer that inlines it


def mutants(study: Study) -> list[Mutant]:
    """Each kind takes its turn, so that any first few are of many kinds."""
    found: dict[str, Mutant] = {}
    for name, code in study.reached.items():
        function, is_own = code.node, name in study.own
        everywhere = set(range(function.lineno, (function.end_lineno or 0) + 1))
        lines = study.solution_lines(code) if is_own else everywhere
        statements = {
            part: node
            for node in ast.walk(function)
            if isinstance(node, ast.stmt)
            for part in ast.walk(node)
        }
        nodes = [node for node in ast.walk(function) if getattr(node, "lineno", 0) in lines]
        planted: list[Fault] = [fault for node in nodes for fault in of_learning(node, study)]
        planted += [fault for node in nodes for fault in of_formulas(node, statements, study)]
        planted += [fault for node in nodes for fault in of_limits(node, study)]
        planted += _mistaken(function, nodes, study)
        planted += [(node, changed, None) for node, changed in faults(function, lines)]
        body = {part for node in getattr(function, "body", []) for part in ast.walk(node)}
        for node, changed, slip in planted:
            if node in body and not _only_reports(statement := statements[node]):
                source = rewritten(function, {node: changed}.get)
                where = _contrast(node, changed)
                slip = slip or named(node, changed, statement, study)
                found.setdefault(source, Mutant({name: source}, slip, where))
        found |= {m.patches[name]: m for m in _misread(name, function, nodes, study)}
        found |= {m.patches[name]: m for m in _reordered(name, function, nodes, study)}
        found.pop(ast.unparse(function), None)
    marked = (m._replace(is_own=m.patches.keys() <= study.own.keys()) for m in found.values())
    listed = [m for m in marked if m.is_own or m.slip.code not in ("wrong-value", "wrong-sign")]
    random.Random(0).shuffle(listed)
    turns = Counter[tuple[str, bool]]()

    def rank(mutant: Mutant) -> int:
        kind = mutant.slip.code, mutant.is_own
        turns[kind] += 2 if kind[0] == "wrong-value" or not mutant.is_own else 1
        return turns[kind]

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
            is_expectation = role == "exploration" and study.bootstraps and not study.draws
            slip = slip_of("off-policy-target" if is_expectation else BY_ROLE[role])
            yield Mutant({name: source}, slip, f"`{text}` as `{_brief(changed)}`")


def _mistaken(function: ast.stmt, nodes: list[ast.AST], study: Study) -> Iterator[Fault]:
    """Read, in one place, another input of a like kind."""
    parameters = (ast.Name(node.arg) for node in ast.walk(function) if isinstance(node, ast.arg))
    known = {ast.unparse(n): n for n in [*filter(is_named, ast.walk(function)), *parameters]}
    for node in nodes:
        is_read = is_named(node) and isinstance(getattr(node, "ctx", None), ast.Load)
        role, form, code = KIN.get(study.role(last_name(node)) * is_read, ("", "", ""))
        is_copying = study.says("^(parameters|state_dict)$") and not study.bootstraps
        code = "wrong-sync" if role == "network" and is_copying else code
        for text, other in known.items() if role else ():
            is_twin = role != "values" or _are_twins(node, other)
            if study.role(last_name(other)) == role and text != ast.unparse(node) and is_twin:
                yield node, expression(form, x=node, other=other), slip_of(code)


def _are_twins(*tables: ast.AST) -> bool:
    """Whether they are named as the two tables of double learning are."""
    return all(re.fullmatch(r"(?i)q\w*[12ab]", last_name(table)) for table in tables)


def _reordered(
    name: str, function: ast.stmt, nodes: list[ast.AST], study: Study
) -> Iterator[Mutant]:
    """Exchange two statements, of which one reads what the other updates."""
    blocks = (getattr(node, "body", None) for node in ast.walk(function))
    for pair in (pair for block in blocks if isinstance(block, list) for pair in pairwise(block)):
        if all(node in nodes and isinstance(node, ast.Assign | ast.AugAssign) for node in pair):
            first, second = pair
            shared = (_updated(first) & mentioned(second)) | (_updated(second) & mentioned(first))
            if shared:
                touched = min(shared)
                code = topic_of(touched) or BY_ROLE.get(study.role(touched), "wrong-value")
                source = rewritten(function, {first: second, second: first}.get)
                slip = Slip(code, "Two steps of the work are done in the wrong order.")
                yield Mutant({name: source}, slip, f"`{_brief(second)}` one line earlier")


def _updated(statement: ast.Assign | ast.AugAssign) -> set[str]:
    target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
    is_new = isinstance(statement, ast.Assign) and isinstance(target, ast.Name | ast.Tuple)
    return {last_name(target)} & mentioned(statement.value) if is_new else {last_name(target)}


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

"""Graded names of the form `Class.method`: where such a method is written, and what calls it."""

import ast
from collections.abc import Iterable

from rlgrade.notebook.statements import Statement

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
UNSPOKEN = {"forward"}  # like a dunder, it is called without being named


def root(name: str) -> str:
    """Return the top-level name: `Agent` for `Agent.update`."""
    return name.partition(".")[0]


def first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])


def written(statements: list[Statement], name: str) -> dict[int, Statement]:
    """Return each version of a method, by the top-level statement that holds it."""
    owner, _, attribute = name.partition(".")
    found, functions = {}, dict[str, int]()
    for index, statement in enumerate(statements):
        match node := statement.node:
            case ast.FunctionDef():
                functions[node.name] = index
            case ast.ClassDef(body=body) if node.name == owner:
                for part in body:
                    if attribute in _bound(part):
                        found[index] = _part(statement, part)
            case ast.Assign(targets=[ast.Attribute(value=ast.Name(id=target), attr=added)]):
                if (target, added) == (owner, attribute):  # as `%%add_to` does
                    at = functions.get(getattr(node.value, "id", ""), index)
                    found[at] = statements[at]
    return found


def called(statements: Iterable[Statement], words: set[str]) -> set[str]:
    """Return the names of the functions and methods that may run, once `words` are used."""
    functions: list[ast.FunctionDef | ast.AsyncFunctionDef] = []
    reached = words | UNSPOKEN
    for node in (statement.node for statement in statements):
        for part in node.body if isinstance(node, ast.ClassDef) else [node]:
            if isinstance(part, FUNCTIONS):
                functions.append(part)
            elif not _adds_a_method(part):
                reached |= _words(part)
    reached |= {function.name for function in functions if function.name.startswith("__")}
    while more := [function for function in functions if function.name in reached]:
        functions = [function for function in functions if function.name not in reached]
        reached = reached.union(*map(_words, more))
    return reached


def _adds_a_method(node: ast.stmt) -> bool:
    match node:
        case ast.Assign(targets=[ast.Attribute(attr=attribute)], value=ast.Name(id=function)):
            return attribute == function
    return False


def _words(node: ast.AST) -> set[str]:
    parts = (part for part in ast.walk(node) if isinstance(part, ast.Name | ast.Attribute))
    return {part.id if isinstance(part, ast.Name) else part.attr for part in parts}


def _bound(node: ast.stmt) -> list[str]:
    if isinstance(node, FUNCTIONS):
        return [node.name]
    return [getattr(target, "id", "") for target in getattr(node, "targets", [])]


def _part(statement: Statement, node: ast.stmt) -> Statement:
    """Counted from the end, since a statement's text may start a line above its node."""
    lines = statement.source.split("\n")
    assert statement.node.end_lineno and node.end_lineno
    skipped = len(lines) - statement.node.end_lineno
    start = max(first_line(node) - 1 + skipped, 0)
    source = "\n".join(lines[start : node.end_lineno + skipped])
    return Statement(statement.place, statement.line + start, source, node)

"""Find the line of a definition that a finding is about, where only one line can be meant."""

import ast
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from rlgrade.grading.suspects import SUSPECTS, Test, word
from rlgrade.notebook.members import root
from rlgrade.notebook.notebook import DEFINITIONS, Notebook
from rlgrade.notebook.statements import Statement
from rlgrade.results import Excerpt, Finding

NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?!\w)")
EDITED = re.compile(r"with other values of ([\w, ]+)|until (.*) changes")


def pointed(finding: Finding, names: Sequence[str], notebook: Notebook) -> Finding:
    """Mark a line of the quoted definition. For a variable, quote what fills it."""
    if not names or finding.excerpts != [notebook.definition(names[0])]:
        return finding  # a traceback says where, or nothing may be shown
    statement, (excerpt,) = notebook.code(names[0]), finding.excerpts
    if statement is None:
        return finding
    if not isinstance(statement.node, DEFINITIONS):
        return replace(finding, excerpts=_filling(names[0], statement, notebook) or [excerpt])
    start = min(node.lineno for node in [statement.node, *statement.node.decorator_list])
    line = _line(finding, statement.node, notebook)
    if line is None or line - start > excerpt.code.count("\n"):
        return finding
    return replace(finding, excerpts=[replace(excerpt, line=statement.line + line - start)])


def _line(finding: Finding, definition: ast.stmt, notebook: Notebook) -> int | None:
    """Use the first test that any line meets, unless several lines do."""
    for test in _tests(finding, definition, notebook):
        if lines := {node.lineno for node in _body(definition) if test(node)}:
            return lines.pop() if len(lines) == 1 else None
    return None


def _body(definition: ast.stmt) -> Iterator[ast.stmt | ast.expr]:
    nodes = (node for item in getattr(definition, "body", []) for node in ast.walk(item))
    return (node for node in nodes if isinstance(node, ast.stmt | ast.expr))


def _tests(finding: Finding, definition: ast.stmt, notebook: Notebook) -> Iterator[Test]:
    cause = first_sentence(finding)
    if finding.code == "hard-coded":
        typed = _typed_numbers(cause, notebook) - {0, 1, 2}
        yield lambda node: isinstance(node, ast.Constant) and node.value in typed
    if "in planning only" not in finding.message:
        for codes, said, tests in SUSPECTS:
            if re.fullmatch(codes, finding.code) and re.search(said, cause):
                yield from tests
    match getattr(definition, "body", []):
        case [ast.Return() as only] | [ast.Expr(ast.Constant()), ast.Return() as only]:
            yield lambda node: node is only and only.lineno == only.end_lineno


def first_sentence(finding: Finding) -> str:
    return re.split(r"(?<=\.) (?=[A-Z])", finding.message, maxsplit=1)[0]


def _typed_numbers(cause: str, notebook: Notebook) -> set[float]:
    """Return the numbers that a finding names, or the course's values of the names that it does."""
    if edited := EDITED.search(cause):
        setters = map(notebook.code, re.findall(r"\w+", edited[1] or edited[2]))
        values = (getattr(statement.node, "value", None) for statement in setters if statement)
        cause = " ".join(ast.unparse(v) for v in values if isinstance(v, ast.Constant))
    return set(map(float, NUMBER.findall(cause)))


def _filling(name: str, made: Statement, notebook: Notebook) -> list[Excerpt]:
    """Quote the statements that use a variable after it is made, and on which its value rests."""
    needed = [notebook.statements[i] for i in sorted(notebook.needs([name]).statements)]
    later = needed[needed.index(made) + 1 :] if made in needed else []
    users = [
        statement
        for statement in later
        if not isinstance(statement.node, DEFINITIONS)
        and root(name) in map(word, ast.walk(statement.node))
    ]
    last = users[-1] if users else made
    first = next(statement for statement in [made, *users] if statement.place == last.place)
    return [notebook.passage(first, last)] if users else []

"""Find the line of a definition that a finding is about, where only one line can be meant."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from rlgrade.notebook.members import root
from rlgrade.notebook.notebook import DEFINITIONS, Notebook
from rlgrade.notebook.statements import Statement
from rlgrade.pictures import Walk
from rlgrade.results import Excerpt, Finding

Test = Callable[[ast.AST], bool]  # whether this part of a line does the job in question
TYPED = re.compile(r"^[^.]*? (?:is|always|of) (\d+(?:\.\d+)?)(?:,| steps|\. |\.$)")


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
    line = _line(finding, statement.node)
    if line is None or line - start > excerpt.code.count("\n"):
        return finding
    return replace(finding, excerpts=[replace(excerpt, line=statement.line + line - start)])


def _line(finding: Finding, definition: ast.stmt) -> int | None:
    """Use the first test that any line meets, unless several lines do."""
    for test in _tests(finding, definition):
        if lines := {node.lineno for node in _body(definition) if test(node)}:
            return lines.pop() if len(lines) == 1 else None
    return None


def _body(definition: ast.stmt) -> Iterator[ast.stmt | ast.expr]:
    nodes = (node for item in getattr(definition, "body", []) for node in ast.walk(item))
    return (node for node in nodes if isinstance(node, ast.stmt | ast.expr))


def _tests(finding: Finding, definition: ast.stmt) -> Iterator[Test]:
    code, message = finding.code, finding.message
    if code == "hard-coded" and (typed := TYPED.match(message)) and float(typed[1]) not in (0, 1):
        yield lambda node: isinstance(node, ast.Constant) and node.value == float(typed[1])
    if code == "biased-ties" and "always takes the first" in message:
        yield _calls("argmax")
    elif code == "uneven-exploration" and message.startswith("An exploring step"):
        yield _calls("integers", "randint", "randrange", "choice", "sample")
    elif code == "wrong-discount":
        yield _multiplies_by("gamma|discount")
    elif code in ("on-policy-target", "off-policy-target", "mean-instead-of-max"):
        if code == "mean-instead-of-max":
            yield _calls("mean", "average")
        elif "best next action" in message:
            yield _calls("max", "amax", "argmax")
    elif code == "wrong-step-size" or (code == "wrong-sign" and "weights" in message):
        yield _multiplies_by("alpha|lr|step_size|learning_rate")
    elif code in ("missing-terminal-mask", "truncation-masked") and _is_update(finding):
        yield _multiplies_by("gamma|discount")
    elif code == "ignores-truncation":
        yield _reads("terminated|term")
    elif code == "overflow":
        yield _calls("exp")
    elif code in ("wrong-posterior", "wrong-bonus") and "count" not in message:
        yield _calls("beta", "betavariate") if code == "wrong-posterior" else _calls("sqrt")


def _is_update(finding: Finding) -> bool:
    return isinstance(finding.picture, Walk) or "target" in finding.message


def _word(node: ast.AST) -> str:
    return getattr(node, "id", "") or getattr(node, "attr", "")


def _calls(*names: str) -> Test:
    return lambda node: isinstance(node, ast.Call) and _word(node.func) in names


def _reads(pattern: str) -> Test:
    def test(node: ast.AST) -> bool:
        is_read = isinstance(getattr(node, "ctx", None), ast.Load)
        return is_read and bool(re.fullmatch(pattern, _word(node), re.IGNORECASE))

    return test


def _multiplies_by(pattern: str) -> Test:
    def test(node: ast.AST) -> bool:
        is_product = isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Mult)
        return is_product and any(map(_reads(pattern), ast.walk(node)))

    return test


def _filling(name: str, made: Statement, notebook: Notebook) -> list[Excerpt]:
    """Quote the statements that use a variable after it is made, and on which its value rests."""
    needed = [notebook.statements[i] for i in sorted(notebook.needs([name]).statements)]
    later = needed[needed.index(made) + 1 :] if made in needed else []
    users = [
        statement
        for statement in later
        if not isinstance(statement.node, DEFINITIONS)
        and root(name) in map(_word, ast.walk(statement.node))
    ]
    last = users[-1] if users else made
    first = next(statement for statement in [made, *users] if statement.place == last.place)
    return [notebook.passage(first, last)] if users else []

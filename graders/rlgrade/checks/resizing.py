"""Tell an answer that has typed the course's sizes from one that has looked them up."""

import ast
import symtable
from collections.abc import Callable, Iterator

from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.source import names_set
from rlgrade.checks.student import Student
from rlgrade.notebook.notebook import DEFINITIONS, Notebook
from rlgrade.recording import is_recording

Glance = Callable[[Student], None]
TYPED = "It works with the course's numbers of states and actions, but not with others."


def check_other_size(student: Student, usual: Glance, other: Glance) -> None:
    failure = _failure(other, student)
    if not failure and not is_recording():  # only a wrong answer needs the usual glance
        return
    if _failure(usual, student) or not failure or failure.finding.code in ("timeout", "crash"):
        return
    attempt = student.attempt
    staged = {name for source in attempt.sent for name in names_set(source)}
    if not _may_look_up(attempt.session.notebook, {*attempt.names, *attempt.consulted}, staged):
        failure.rename("hard-coded", f"{TYPED} {failure.finding.message}")
        failure.credit = 0.5
        raise failure


def _failure(glance: Glance, student: Student) -> Mismatch | None:
    try:
        glance(student)
    except Mismatch as mismatch:
        return mismatch
    return None


def _may_look_up(notebook: Notebook, names: set[str], staged: set[str]) -> bool:
    """Whether code that these names lead to reads a global which still has the course's size."""
    waiting, met = list(names - staged), names | staged
    own_modules = {file.split("/")[0].removesuffix(".py") for file in notebook.files}
    while waiting:
        name = waiting.pop()
        for index in {*notebook.binders(name), *notebook.setters(name)}:
            node = notebook.statements[index].node
            if index in notebook.imports:
                if notebook.imports[index].partition(".")[0] in own_modules:
                    return True
            elif isinstance(node, DEFINITIONS) or _is_alias(node):
                read = set(_globals_read(symtable.symtable(ast.unparse(node), "", "exec")))
                waiting += read - met
                met |= read
            elif not _holds_no_size(node):
                return True
    return False


def _is_alias(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) and isinstance(node.value, ast.Name | ast.Lambda)


def _holds_no_size(node: ast.stmt) -> bool:
    """Rates and generators do not."""
    match getattr(node, "value", None):
        case ast.Constant(value=float() | bool()):
            return True
        case ast.Tuple(elts=parts):
            return all(type(getattr(part, "value", None)) is float for part in parts)
        case ast.Call(func=function):
            return ast.unparse(function).endswith(("default_rng", "RandomState", "Random"))
    return False


def _globals_read(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_referenced() and (symbol.is_global() or table.get_type() != "function"):
            yield symbol.get_name()
    for inner in table.get_children():
        yield from _globals_read(inner)

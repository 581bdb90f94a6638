"""Tell what an answer takes from the course: sizes that it types, and names that it looks up."""

import ast
import re
import symtable
import textwrap
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import TypeGuard

from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.source import names_set
from rlgrade.checks.student import Student
from rlgrade.notebook.notebook import Notebook
from rlgrade.recording import is_recording

Glance = Callable[[Student], None]
TYPED = "It works with the course's numbers of states and actions, but not with others."
MOVES = {"reset", "step"}  # which a test world plays


def check_other_size(student: Student, usual: Glance, other: Glance) -> None:
    failure = _failure(other, student)
    if not failure and not is_recording():  # only a wrong answer needs the usual glance
        return
    if _failure(usual, student) or not failure or failure.finding.code in ("timeout", "crash"):
        return
    attempt = student.attempt
    staged = {name for source in attempt.sent for name in names_set(source)}
    if not _Sources(attempt.session.notebook, staged).mislead(attempt.names, attempt.consulted):
        failure.rename("hard-coded", f"{TYPED} {failure.finding.message}")
        failure.credit = 0.5
        raise failure


def names_read(notebook: Notebook, answer: str) -> set[str]:
    """Return its globals and whole numbers, and the attributes that it or its helpers read."""
    found: set[str] = set()
    owner, todo = answer.partition(".")[0], [answer]
    for name in todo:
        node = getattr(notebook.code(name), "node", None)
        if not isinstance(node, ast.stmt) or not (name == answer or type(node) is ast.FunctionDef):
            continue
        nodes = list(ast.walk(node))
        used = set(_globals_read(symtable.symtable(ast.unparse(node), "", "exec")))
        attributes = {each.attr for each in nodes if isinstance(each, ast.Attribute)}
        todo += (used | {f"{owner}.{each}" for each in attributes if "." in answer}) - set(todo)
        found |= attributes
        if name == answer:
            found |= used | {str(each.value) for each in nodes if _is_whole(each)}
    return found


def _is_whole(node: ast.AST) -> TypeGuard[ast.Constant]:
    return isinstance(node, ast.Constant) and type(node.value) is int


def _failure(glance: Glance, student: Student) -> Mismatch | None:
    try:
        glance(student)
    except Mismatch as mismatch:
        return mismatch
    return None


@dataclass
class _Sources:
    """The rest of a notebook, from which an answer may rightly have taken the course's size."""

    notebook: Notebook
    met: set[str]  # the adapter's own globals, and the names and `.members` looked at

    def mislead(self, answers: Collection[str], passed: Collection[str]) -> bool:
        """`passed` holds the names that the adapter uses."""
        self.met.update(answers, (f".{name.rpartition('.')[2]}" for name in answers))
        code = filter(None, map(self.notebook.code, answers))
        return any(self._reads_one(each.node) for each in code) or any(map(self._is_one, passed))

    def _reads_one(self, node: ast.stmt) -> bool:
        names = _globals_read(symtable.symtable(ast.unparse(node), "", "exec"))
        attributes = {each.attr for each in ast.walk(node) if isinstance(each, ast.Attribute)}
        return any(map(self._is_one, names)) or any(map(self._is_member, attributes - MOVES))

    def _is_one(self, name: str) -> bool:
        if name in self.met:
            return False
        self.met.add(name)
        notebook = self.notebook
        files = {file.split("/")[0].removesuffix(".py") for file in notebook.files}
        return any(
            notebook.imports[index].partition(".")[0] in files
            if index in notebook.imports
            else self._gives_one(notebook.statements[index].node)
            for index in {*notebook.binders(name), *notebook.setters(name)}
        )

    def _is_member(self, name: str) -> bool:
        if f".{name}" in self.met:
            return False
        self.met.add(f".{name}")
        defined = rf"(?m)^(    def {name}\(|    {name} *[:=])"
        files = (data.decode("latin-1") for data in self.notebook.files.values())
        nodes = (each.node for each in self.notebook.statements)
        members = (m for node in nodes if isinstance(node, ast.ClassDef) for m in node.body)
        own = (m for m in members if re.search(defined, textwrap.indent(ast.unparse(m), "    ")))
        return any(re.search(defined, text) for text in files) or any(map(self._gives_one, own))

    def _gives_one(self, node: ast.stmt) -> bool:
        if isinstance(node, ast.ClassDef):
            return False  # its members count when they are read
        if isinstance(node, ast.FunctionDef):
            return any(map(_may_be_size, ast.walk(node))) or self._reads_one(node)
        return not _holds_no_size(node)


def _may_be_size(node: ast.AST) -> bool:
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return sum(isinstance(each, ast.Constant | ast.Tuple) for each in node.elts) > 1
    return isinstance(node, ast.Constant) and type(node.value) is int and node.value > 1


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

"""Cut a module of checks down to what its visible tests use."""

import ast
from collections.abc import Iterable
from copy import deepcopy
from importlib.util import decode_source
from symtable import symtable

from rlgrade.notebook.notebook import DEFINITIONS


def unparsed(node: ast.AST, source: str) -> str:
    """Keep f-strings as written: Python 3.12 would quote them in a way that 3.11 cannot read.

    The tree is used up.
    """
    lines = source.encode().split(b"\n")  # `ast.get_source_segment` would split it for each one

    class AsWritten(ast.NodeTransformer):
        def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
            own = lines[node.lineno - 1 : node.end_lineno]
            own[-1] = own[-1][: node.end_col_offset]
            written = b"\n".join(own)[node.col_offset :]
            return ast.Name(f"({written.decode()})")

    return ast.unparse(AsWritten().visit(node))


class _Statement:
    """What a top-level statement binds and uses."""

    def __init__(self, node: ast.stmt, source: str) -> None:
        self.source, self.binds, self.always = source, _binds(node), _always_kept(node)
        nodes = list(ast.walk(node))
        constants = (n.value for n in nodes if isinstance(n, ast.Constant))
        self.strings = {value for value in constants if isinstance(value, str)}
        self.asks_for = self.strings | {n.arg for n in nodes if isinstance(n, ast.arg)}
        self.attributes = [n for n in nodes if isinstance(n, ast.Attribute)]
        self.imports = [n for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]
        self.may_be_fixture = isinstance(node, ast.ImportFrom) or _decorated(node, "fixture")
        tables = [symtable(self.source, "checks", "exec")]
        for table in tables:
            tables += table.get_children()
        self.reads = {s.get_name() for t in tables for s in t.get_symbols() if s.is_global()}


class Module:
    """Keeps nothing until names are wanted. Comments never survive: they may hold a key."""

    def __init__(self, source: bytes, hidden_tests: set[str]) -> None:
        text = decode_source(source)
        tree = _Without(hidden_tests).visit(ast.parse(text))
        parts = [part for node in tree.body for part in _one_import_each(node)]
        self.body = [_Statement(part, unparsed(deepcopy(part), text)) for part in parts]
        self.kept: list[_Statement] = []

    def want(self, names: Iterable[str]) -> bool:
        """Keep what these names need, and say whether that is more than before."""
        wanted, before = {*names, "pytestmark"}, len(self.kept)
        fixtures = {name for s in self.body if s.may_be_fixture for name in s.binds}
        while True:
            wanted = wanted.union(*(s.reads | (s.asks_for & fixtures) for s in self.kept))
            kept = [s for s in self.body if s.always or s.binds & wanted]
            if len(kept) <= len(self.kept):
                return len(self.kept) > before
            self.kept = kept

    def strings(self) -> set[str]:
        return {text for statement in self.kept for text in statement.strings}

    def borrowed(self) -> set[str]:
        """Return the names that it may take from other modules."""
        aliases = [alias for s in self.kept for node in s.imports for alias in node.names]
        modules = set().union(*map(_binds, aliases))
        names = {node.attr for s in self.kept for node in s.attributes if _root(node) & modules}
        names |= {alias.name for alias in aliases}
        return names.union(*(s.reads for s in self.kept)) if "*" in names else names

    def imports(self) -> set[str]:
        return {
            f"{getattr(node, 'module', '') or ''}.{alias.name}".strip(".")
            for statement in self.kept
            for node in statement.imports
            for alias in node.names
        }

    def source(self) -> bytes:
        return "".join(f"{statement.source}\n" for statement in self.kept).encode()


class _Without(ast.NodeTransformer):
    def __init__(self, tests: set[str]) -> None:
        self.tests = tests

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        return ast.Pass() if node.name in self.tests else node


def _one_import_each(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.ImportFrom):
        return [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
    if isinstance(node, ast.Import):
        return [ast.Import([alias]) for alias in node.names]
    return [node]


def _always_kept(node: ast.stmt) -> bool:
    match node:
        case ast.ImportFrom(module="__future__") | ast.ImportFrom(names=[ast.alias(name="*")]):
            return True
    return _decorated(node, "autouse")


def _decorated(node: ast.stmt, word: str) -> bool:
    return any(word in ast.unparse(item) for item in getattr(node, "decorator_list", []))


def _binds(node: ast.AST) -> set[str]:
    """Return the names that a statement binds or may change."""
    if isinstance(node, DEFINITIONS):
        return {node.name}
    match node:
        case ast.alias(name=name, asname=asname):
            return {asname or name.partition(".")[0]}
        case (
            ast.Name(ctx=ast.Store())
            | ast.Attribute(ctx=ast.Store())
            | ast.Subscript(ctx=ast.Store())
        ):
            return _root(node)
        case ast.Expr(value=ast.Call(func=func, args=args)):
            return _root(func).union(*map(_root, args))
    return set().union(*map(_binds, ast.iter_child_nodes(node)))


def _root(node: ast.AST) -> set[str]:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()

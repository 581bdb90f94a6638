"""Cut a module of checks down to what its visible tests use."""

import ast
from collections.abc import Iterable, Iterator
from symtable import symtable

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Module:
    """Keeps nothing until names are wanted. Comments never survive: they may hold a key."""

    def __init__(self, source: bytes, hidden_tests: set[str]) -> None:
        tree = _Without(hidden_tests).visit(ast.parse(source))
        self.body = [part for node in tree.body for part in _one_import_each(node)]
        self.kept: list[ast.stmt] = []

    def want(self, names: Iterable[str]) -> bool:
        """Keep what these names need, and say whether that is more than before."""
        wanted, before = {*names, "pytestmark"}, len(self.kept)
        while True:
            wanted |= self._globals_read()
            kept = [node for node in self.body if _is_wanted(node, wanted)]
            if len(kept) <= len(self.kept):
                return len(self.kept) > before
            self.kept = kept

    def nodes(self) -> Iterator[ast.AST]:
        return (node for statement in self.kept for node in ast.walk(statement))

    def strings(self) -> set[str]:
        constants = (node.value for node in self.nodes() if isinstance(node, ast.Constant))
        return {value for value in constants if isinstance(value, str)}

    def borrowed(self) -> set[str]:
        """Return the names that it may take from other modules."""
        aliases = [node for node in self.nodes() if isinstance(node, ast.alias)]
        modules = set().union(*map(_binds, aliases))
        attributes = (node for node in self.nodes() if isinstance(node, ast.Attribute))
        names = {a.name for a in aliases} | {n.attr for n in attributes if _root(n) & modules}
        return names | self._globals_read() if "*" in names else names

    def _globals_read(self) -> set[str]:
        tables, names = [symtable(self.source().decode(), "checks", "exec")], set()
        for table in tables:
            tables += table.get_children()
            names |= {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global()}
        # Fixtures are asked for by an argument's name or by a string.
        asked = self.strings() | {node.arg for node in self.nodes() if isinstance(node, ast.arg)}
        return names | {
            name for node in self.body if _is_fixture(node) for name in _binds(node) & asked
        }

    def imports(self) -> set[str]:
        found = set()
        for node in self.nodes():
            if isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                found |= {f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names}
        return found

    def source(self) -> bytes:
        return (ast.unparse(ast.Module(self.kept, [])) + "\n").encode()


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


def _is_fixture(node: ast.stmt) -> bool:
    """An imported name may be one."""
    decorators = getattr(node, "decorator_list", [])
    return isinstance(node, ast.ImportFrom) or any("fixture" in ast.unparse(d) for d in decorators)


def _is_wanted(node: ast.stmt, wanted: set[str]) -> bool:
    match node:
        case ast.Pass() | ast.Expr(value=ast.Constant()):
            return False
        case ast.ImportFrom(module="__future__") | ast.ImportFrom(names=[ast.alias(name="*")]):
            return True
        case ast.FunctionDef() if any("autouse" in ast.unparse(d) for d in node.decorator_list):
            return True
    return not wanted.isdisjoint(_binds(node))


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

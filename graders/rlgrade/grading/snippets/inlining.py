"""Replace the call of an adapter or a driver by what it does, as a student would write it."""

import ast
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")
Parameters = Callable[[ast.expr], list[str]]  # the names that a function gives its arguments
SCOPES = (ast.Lambda, ast.FunctionDef, ast.ClassDef, ast.comprehension)
MAX_LEVELS = 3
SHORT = 40  # characters of an argument that is written where it is used


def copied(node: T) -> T:
    """Several times as quick as `deepcopy`."""
    if isinstance(node, list):
        return type(node)(map(copied, node))
    if not isinstance(node, ast.AST):
        return node
    copy = ast.AST.__new__(type(node))
    # IPython's tracebacks give nodes a `parent`, even those that all trees share.
    own = (name for name in (*node._fields, *node._attributes) if hasattr(node, name))
    vars(copy).update({name: copied(getattr(node, name)) for name in own})
    return copy


def inlined(tree: ast.Module, parameters: Parameters) -> ast.Module:
    tree = copied(tree)
    for _ in range(MAX_LEVELS):
        for index, statement in reversed(list(enumerate(tree.body))):
            if (body := _opened(statement, tree, parameters)) is not None:
                tree.body[index : index + 1] = body
                break
        tree = without_unused(_Folder().visit(tree))
    return tree


def without_unused(tree: ast.Module) -> ast.Module:
    """Drop the definitions and imports that nothing reads."""
    reads = {statement: read(statement) for statement in tree.body}

    def is_unused(statement: ast.stmt) -> bool:
        if not isinstance(statement, ast.FunctionDef | ast.Import | ast.ImportFrom):
            return False
        others = (names for other, names in reads.items() if other is not statement)
        return bound(statement).isdisjoint({"*"}.union(*others))

    while unused := list(filter(is_unused, list(reads)[:-1])):
        reads = {statement: names for statement, names in reads.items() if statement not in unused}
    return ast.Module(list(reads), [])


def read(node: ast.AST) -> set[str]:
    names = (n for n in ast.walk(node) if isinstance(n, ast.Name))
    return {name.id for name in names if not isinstance(getattr(name, "ctx", None), ast.Store)}


def bound(node: ast.AST) -> set[str]:
    """Return the names that a statement sets in its own scope."""
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
            return {name}
        case ast.alias(name, asname):
            return {asname or name.partition(".")[0]}
        case ast.Lambda() | ast.comprehension():
            return set()
    return set[str]().union(*map(bound, ast.iter_child_nodes(node)))


def bound_anywhere(node: ast.AST) -> set[str]:
    nodes = list(ast.walk(node))
    binders = (
        n for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef | ast.Name | ast.alias)
    )
    return {n.arg for n in nodes if isinstance(n, ast.arg)}.union(*map(bound, binders))


def _opened(statement: ast.stmt, tree: ast.Module, parameters: Parameters) -> list[ast.stmt] | None:
    """Return statements that do the same as this one, without its call of a local function."""
    if not isinstance(statement, ast.Expr | ast.Assign):
        return None
    call = statement.value
    while isinstance(call, ast.Subscript | ast.Attribute):
        call = call.value
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        return None
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    function = copied(functions.get(call.func.id))
    if function is None or not _is_straight(function, call):
        return None
    first, values = _arguments(function, call, parameters)
    changed = set[str]().union(*map(bound, [*first, *function.body]))
    others = set[str]().union(*(bound(other) for other in tree.body if other is not statement))
    if changed & (others | read(call)) or "nb" in changed:
        return None
    *body, last = (_Substitution(values).visit(node) for node in function.body)
    if not isinstance(last, ast.Return):
        body, last = [*body, last], ast.Return(None)
    result = _Replacement(call, last.value or ast.Constant(None)).visit(statement)
    is_idle = isinstance(result, ast.Expr) and isinstance(result.value, ast.Constant)
    return [*first, *body, *[result] * (not is_idle or statement is tree.body[-1])]


def _is_straight(function: ast.FunctionDef, call: ast.Call) -> bool:
    """Whether it returns only at its end, and each argument plainly has its parameter."""
    taken, given = function.args, len(call.args)
    is_plain = not (function.decorator_list or taken.kwarg or taken.kwonlyargs or taken.posonlyargs)
    fits = given == len(taken.args) or (taken.vararg is not None and given > len(taken.args))
    if not (is_plain and fits) or call.keywords or ast.Starred in map(type, call.args):
        return False
    leaving = [n for n in _own(function) if isinstance(n, ast.Return | ast.Yield | ast.YieldFrom)]
    shares = any(isinstance(node, ast.Nonlocal | ast.Global) for node in ast.walk(function))
    return not shares and leaving in ([], [function.body[-1]])


def _own(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, SCOPES):
            yield child
            yield from _own(child)


def _arguments(
    function: ast.FunctionDef, call: ast.Call, parameters: Parameters
) -> tuple[list[ast.stmt], dict[str, ast.expr]]:
    """Return assignments of the arguments that need a name, and what each parameter stands for."""
    first: list[ast.stmt] = []
    body = ast.Module(function.body, [])
    inner = bound_anywhere(body)

    def value(name: str, given: ast.expr) -> ast.expr:
        if ast.unparse(given) == name or (_is_simple(given) and not inner & {name, *read(given)}):
            return given
        first.append(ast.Assign([ast.Name(name, ast.Store())], given, lineno=0))
        return ast.Name(name, ast.Load())

    names = [parameter.arg for parameter in function.args.args]
    values = {name: value(name, given) for name, given in zip(names, call.args, strict=False)}
    if rest := function.args.vararg:
        theirs = parameters(call.args[0]) if call.args else []
        extra = call.args[len(names) :]
        if len(theirs) < len(extra) or inner.intersection(theirs):
            theirs = [f"argument_{number + 1}" for number in range(len(extra))]
        values[rest.arg] = ast.Tuple(list(map(value, theirs, extra)), ast.Load())
    return first, values


def _is_simple(node: ast.expr) -> bool:
    """Whether it may be written twice: no call can change it."""
    match node:
        case ast.Constant() | ast.Name() | ast.Attribute(ast.Name()) | ast.UnaryOp():
            return True
        case ast.Lambda(ast.arguments(vararg=ast.arg())):
            return True
    return isinstance(node, ast.Lambda) and len(ast.unparse(node)) <= SHORT


class _Substitution(ast.NodeTransformer):
    def __init__(self, values: dict[str, ast.expr]) -> None:
        self.values = values

    def visit_Name(self, node: ast.Name) -> ast.AST:
        is_read = isinstance(node.ctx, ast.Load)
        return copied(self.values.get(node.id, node)) if is_read else node

    def visit_Lambda(self, node: ast.Lambda | ast.FunctionDef) -> ast.AST:
        own = bound_anywhere(node.args)
        outer = {name: value for name, value in self.values.items() if name not in own}
        return _Substitution(outer).generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return self.visit_Lambda(node)


class _Replacement(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self.old, self.new = old, new

    def visit(self, node: ast.AST) -> Any:
        return self.new if node is self.old else self.generic_visit(node)


class _Folder(ast.NodeTransformer):
    """Work out what the substitution has made plain, such as `(Q, 0)[1]` and `f(*(Q, 0))`."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.args = [item for arg in node.args for item in _spread(arg)]
        match node:
            case ast.Call(ast.Lambda(ast.arguments([], [], ast.arg(rest)), body), args, []):
                given = _Substitution({rest: ast.Tuple(args, ast.Load())})
                called: ast.AST = self.visit(given.visit(body))
                return called
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST | list[ast.stmt]:
        match self.generic_visit(node):
            case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) if len(names) == len(values):
                if not bound(node) & read(node):
                    pairs = zip(names, values, strict=True)
                    return [ast.Assign([name], value, lineno=0) for name, value in pairs]
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        match self.generic_visit(node):
            case ast.BinOp(ast.Constant(int(left)), ast.Add(), ast.Constant(int(right))):
                return ast.Constant(left + right)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        match self.generic_visit(node):
            case ast.Subscript(ast.Tuple(items), ast.Constant(int(at))) if 0 <= at < len(items):
                return items[at] if all(map(_is_simple, items)) else node
            case ast.Subscript(ast.Tuple(items), ast.Slice(None, ast.Constant(int(end)), None)):
                return ast.Tuple(items[:end], ast.Load()) if all(map(_is_simple, items)) else node
        return node


def _spread(argument: ast.expr) -> list[ast.expr]:
    match argument:
        case ast.Starred(ast.Tuple(items)):
            return items
    return [argument]

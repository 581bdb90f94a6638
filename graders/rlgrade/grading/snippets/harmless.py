"""Tell whether a call can be pasted as it stands, because it changes nothing in the notebook."""

import ast
import builtins

from rlgrade.grading.snippets.inlining import bound_anywhere, read
from rlgrade.notebook.notebook import Notebook

LIBRARIES = ("numpy", "math", "scipy", "collections", "itertools")
MUCH = 200  # a larger whole number may be a budget of work


def is_harmless(tree: ast.Module, notebook: Notebook) -> bool:
    match tree.body:
        case [ast.Expr(ast.Name(name) | ast.Attribute(ast.Name(name)))]:
            return name != "nb"
        case [ast.Expr(ast.Call()) as call]:
            numbers = (node.value for node in ast.walk(call) if isinstance(node, ast.Constant))
            if any(type(number) is int and number > MUCH for number in numbers):
                return False
            modules = {notebook.imports.get(index) for index in notebook.setters("np")}
            has_numpy = "np" not in read(call) or modules == {"numpy"}
            return has_numpy and _is_pure(call, notebook, set())
    return False


def _is_pure(code: ast.AST, notebook: Notebook, seen: set[str]) -> bool:
    """Whether it reads only constants and functions like itself, and no shared source of chance."""
    nodes = list(ast.walk(code))
    attributes = [ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)]
    shared = sum(text.endswith(".random") and text != "rng.random" for text in attributes)
    if shared > sum(text.endswith(".random.default_rng") for text in attributes):
        return False
    for node in nodes:
        if isinstance(node, ast.Global | ast.Import | ast.ImportFrom):
            return False
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            return False
        if isinstance(node, ast.arguments):
            defaults = filter(None, [*node.defaults, *node.kw_defaults])
            if not all(isinstance(d, ast.Lambda) or _is_constant(d) for d in defaults):
                return False
    names = read(code) - bound_anywhere(code) - seen
    seen |= names
    return all(_is_fixed(name, notebook, seen) for name in names)


def _is_fixed(name: str, notebook: Notebook, seen: set[str]) -> bool:
    def is_fixed_by(index: int) -> bool:
        match notebook.statements[index].node:
            case ast.FunctionDef(decorator_list=[]) as function:
                return _is_pure(function, notebook, seen)
            case ast.Assign(value=value):
                return _is_constant(value)
        module = notebook.imports.get(index, "")
        return module.partition(".")[0] in LIBRARIES and not {"random", "*"} & {*module.split(".")}

    setters = notebook.setters(name)
    return all(map(is_fixed_by, setters)) if setters else name in vars(builtins)


def _is_constant(node: ast.expr) -> bool:
    parts = ast.Constant | ast.Tuple | ast.UnaryOp | ast.unaryop | ast.Load
    return all(isinstance(part, parts) for part in ast.walk(node))

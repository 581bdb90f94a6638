"""Find an answer that only hands its job to something blank. A stand-in must not do it instead."""

import ast
import builtins
from collections.abc import Collection, Iterable, Sequence

from rlgrade.notebook.members import root
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.selection.scopes import FUNCTIONS

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
# These change a value's form, and do none of an answer's work.
CONVERTERS = {"list", "tuple", "iter", "next", "enumerate", "tqdm", "int", "float", "bool", "dict"}
CONVERTERS |= {"array", "asarray", "fromiter", "copy", "default_rng"}


def handed_to_blanks(notebook: Notebook, names: Iterable[str], given: Collection[str]) -> set[str]:
    """Return the chains of functions that pass these names' jobs on, and end in a blank."""
    found: set[str] = set()
    for name in names:
        chain = [name]
        while (heir := _heir(notebook, chain[-1])) and heir not in chain:
            chain.append(heir)
        if heir or is_blank(notebook, chain[-1], given):  # a circle does no work either
            found.update(chain[1:])
    return found


def _definition(notebook: Notebook, name: str) -> ast.AST | None:
    if not (statement := notebook.code(name)):
        return None
    return statement.node.value if isinstance(statement.node, ast.Assign) else statement.node


def is_blank(notebook: Notebook, name: str, given: Collection[str]) -> bool:
    """It is missing, as the handout left it, raises at once, or ignores all its arguments."""
    node = _definition(notebook, name)
    if node is None or isinstance(node, ast.Constant | ast.Delete):
        return node is not None or "." in name or not notebook.may_define(name)
    if (statement := notebook.code(name)) and statement.source in given:
        return True
    if not isinstance(node, FUNCTIONS):
        return False
    raises = isinstance(node.body, list) and any(isinstance(s, ast.Raise) for s in node.body)
    return raises or bool(_parameters(node) and not _parameters(node) & _read(node.body))


def _heir(notebook: Notebook, name: str) -> str | None:
    """Return the function to which this one passes its arguments, and whose result is its own."""
    match node := _definition(notebook, name):
        case ast.Name(id=heir):
            return heir
        case ast.Call(func=wrapper, args=[ast.Name(id=heir), *_]) if _last(wrapper) == "partial":
            return heir
        case ast.ClassDef(bases=[ast.Name(id=heir)], body=body) if not _read(body):
            return heir
    if not isinstance(node, FUNCTIONS):
        return None
    body = node.body if isinstance(node.body, list) else [ast.Return(node.body)]
    calls: dict[str, list[ast.Call]] = {}
    for call in _walk(body):
        match call:
            case ast.Call(func=ast.Name(id=heir)):
                calls.setdefault(heir, []).append(call)
            case ast.Call(func=ast.Attribute(value=ast.Name(id="self"), attr=heir)) if "." in name:
                calls.setdefault(f"{root(name)}.{heir}", []).append(call)
    read = _parameters(node) & _read(body)
    for heir in sorted(calls.keys() - CONVERTERS - vars(builtins).keys()):
        given = [a for call in calls[heir] for a in [*call.args, *(k.value for k in call.keywords)]]
        passed = _passed(given, body) | ({"self"} if "." in heir else set())
        if passed >= read and _relays(body, calls[heir]):
            return heir
    return None


def _unconverted(node: ast.AST) -> ast.AST:
    match node:
        case ast.Call(func=function, args=[inner, *_]) if _last(function) in CONVERTERS:
            return _unconverted(inner)
        case ast.Starred(value=inner):
            return _unconverted(inner)
    return node


def _passed(arguments: list[ast.expr], body: list[ast.stmt]) -> set[str]:
    """Return the names that go into a call as they are."""
    names = {node.id for node in map(_unconverted, arguments) if isinstance(node, ast.Name)}
    sources = [s.value for s in body if isinstance(s, ast.Assign) and names & _read(s.targets)]
    return names | _passed(sources, []) if sources else names


def _relays(body: list[ast.stmt], calls: list[ast.Call]) -> bool:
    """Whether no loop repeats the calls, and all that is returned or yielded comes from them."""
    results: set[str] = set()

    def is_relayed(node: ast.AST) -> bool:
        match node := _unconverted(node):
            case ast.Name(id=name):
                return name in results
            case ast.Tuple(elts=items):
                return all(is_relayed(getattr(item, "value", item)) for item in items)
            case ast.ListComp(elt=item, generators=[loop]) | ast.GeneratorExp(item, [loop]):
                return is_relayed(loop.iter) and is_relayed(item)
        return node in calls

    outputs = []
    for node in _walk(body) * 2:  # a second pass knows all the names that hold results
        match node:
            case ast.For(body=repeated) | ast.While(body=repeated) if _holds(repeated, calls):
                return False
            case ast.For(target, source) | ast.comprehension(target, source) if is_relayed(source):
                results |= _read(target)
            case ast.Assign(targets=targets, value=source) if is_relayed(source):
                results |= _read(targets)
            case ast.Call(ast.Attribute(owner, "append" | "extend"), [item]) if is_relayed(item):
                results |= _read(owner)
            case ast.Return(value=value) | ast.Yield(value=value) | ast.YieldFrom(value=value):
                outputs += [value] if value else []
    if outputs:
        return all(map(is_relayed, outputs))
    return isinstance(body[-1], ast.Expr) and is_relayed(body[-1].value)


def _holds(code: list[ast.stmt], calls: list[ast.Call]) -> bool:
    return not set(calls).isdisjoint(_walk(code))


def _last(function: ast.expr) -> str:
    return getattr(function, "attr", None) or getattr(function, "id", "")


def _parameters(function: Function) -> set[str]:
    return {node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)}


def _walk(code: Sequence[ast.AST] | ast.AST) -> list[ast.AST]:
    return [
        node for part in ([code] if isinstance(code, ast.AST) else code) for node in ast.walk(part)
    ]


def _read(code: Sequence[ast.AST] | ast.AST) -> set[str]:
    return {node.id for node in _walk(code) if isinstance(node, ast.Name)}

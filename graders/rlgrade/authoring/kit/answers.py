"""Take the code that would give an answer away out of the modules that go into a kit."""

import ast
from collections.abc import Collection, Iterator
from importlib import import_module
from importlib.util import decode_source
from inspect import signature
from itertools import chain, takewhile
from pkgutil import iter_modules

from rlgrade import checks
from rlgrade.authoring.kit.leaks import GIVEN
from rlgrade.authoring.kit.pruning import unparsed

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
IMPORTS = "from rlgrade.recording import recorded as _recorded, withheld as _withheld"
TOPICS = [
    import_module(f"rlgrade.checks.{m.name}") for m in iter_modules(checks.__path__) if m.ispkg
]
LIBRARY = {name: value for package in [*TOPICS, checks] for name, value in vars(package).items()}


def without_answers(sources: dict[str, bytes], *, bodies: bool = False) -> dict[str, bytes]:
    """Return these modules, which may share references, with their answers' results recorded.

    The copy from which a recording is made still has its `bodies`.
    """
    texts = {name: decode_source(source) for name, source in sources.items()}
    trees = {name: ast.parse(text) for name, text in texts.items()}
    references = {name: list(_passed(tree, "reference")) for name, tree in trees.items()}
    passed = chain(*references.values())
    names = {"reference"}.union(*(_mentioned(node, set(_functions(node))) for node in passed))
    changed = {}
    for name, tree in trees.items():
        if name.startswith("rlreference/"):
            lines = enumerate(texts[name].split("\n"), start=1)
            answers = set(_functions(tree, {n for n, line in lines if GIVEN.search(line)}))
        else:
            answers = {node for node in ast.walk(tree) if _is_answer(node, names)}
            answers.update(*map(_functions, references[name]))
        mistakes = set[ast.AST](_passed(tree, "gives"))
        if answers or mistakes:
            _rewrite(tree, answers, set() if bodies else mistakes, bodies)
            changed[name] = f"{unparsed(tree, texts[name])}\n".encode()
    return sources | changed


def _passed(tree: ast.Module, parameter: str) -> Iterator[ast.expr]:
    """Yield what the module passes as this parameter of one of the library's functions or rules."""
    for statement in tree.body:
        base = "".join(map(_name, getattr(statement, "bases", [])[:1]))
        for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
            is_super = _name(call) == "__init__"
            function = LIBRARY.get(base if is_super else _name(call))
            positions = signature(function).parameters if callable(function) else ()
            listed = takewhile(lambda arg: not isinstance(arg, ast.Starred), call.args)
            given = dict(zip(positions, listed, strict=False))
            given |= {keyword.arg or "": keyword.value for keyword in call.keywords}
            if parameter == "gives" and (function is not checks.Mistake or "fits" in given):
                continue
            # A rule's own method stays, since its judges may call it too.
            if parameter in given and not (
                is_super and isinstance(given[parameter], ast.Attribute)
            ):
                yield given[parameter]


def _is_answer(node: ast.AST, references: set[str]) -> bool:
    if not isinstance(node, ast.FunctionDef):
        return False
    decorators = set(map(_name, node.decorator_list))
    return node.name in references or not decorators.isdisjoint({"remembered", "stand_in"})


def _rewrite(tree: ast.Module, answers: set[ast.AST], mistakes: set[ast.AST], bodies: bool) -> None:
    emptied = set() if bodies else _with_helpers(tree, answers | mistakes)

    class Rewriter(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            if node in mistakes:
                return ast.Name("_withheld")
            if node in answers and isinstance(node, ast.FunctionDef):
                kept = [item for item in node.decorator_list if _name(item) != "stand_in"]
                added = [] if "remembered" in map(_name, kept) else [ast.Name("_recorded")]
                node.decorator_list = [*kept, *added]
            if node not in emptied or not isinstance(node, Function):
                return self.generic_visit(node)
            # It still holds the variables around it, under which its results are filed.
            held = sorted(_mentioned(node, (), ast.Name) & around - _bound(node))
            body = ast.parse(", ".join(["_withheld()", *held]), mode="eval").body
            vars(node)["body"] = body if isinstance(node, ast.Lambda) else [ast.Expr(body)]
            return node

    for statement in tree.body:
        around = _bound(statement)
        Rewriter().visit(statement)
    future = [s for s in tree.body if isinstance(s, ast.ImportFrom) and s.module == "__future__"]
    tree.body.insert(tree.body.index(future[-1]) + 1 if future else 0, ast.parse(IMPORTS).body[0])


def _with_helpers(tree: ast.Module, nodes: set[ast.AST]) -> set[ast.AST]:
    """Add the inner and the private functions that only these nodes use."""
    outermost = set(_functions(tree))
    unused = _mentioned(tree, ()) - _mentioned(tree, nodes)
    helpers = {
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef) and node.name in unused
        if node not in outermost or node.name.startswith("_")
    }
    return nodes if helpers <= nodes else _with_helpers(tree, nodes | helpers)


def _functions(node: ast.AST, given_lines: Collection[int] = ()) -> Iterator[ast.AST]:
    """Yield the outermost functions, but for those in what starts on a given line."""
    if getattr(node, "lineno", 0) in given_lines:
        return
    if isinstance(node, Function):
        yield node
    else:
        for child in ast.iter_child_nodes(node):
            yield from _functions(child, given_lines)


def _mentioned(node: ast.AST, skipped: Collection[ast.AST], kind: type = ast.expr) -> set[str]:
    if node in skipped:
        return set()
    own = {_name(node)} if isinstance(node, kind) else set()
    return own.union(*(_mentioned(child, skipped, kind) for child in ast.iter_child_nodes(node)))


def _bound(node: ast.AST) -> set[str]:
    inner = [part for child in ast.iter_child_nodes(node) for part in ast.walk(child)]
    names = {part.arg for part in inner if isinstance(part, ast.arg)}
    names |= {part.name for part in inner if isinstance(part, ast.FunctionDef)}
    return names | {_name(part) for part in inner if type(getattr(part, "ctx", 0)) is ast.Store}


def _name(node: ast.AST) -> str:
    """Return `f` for `f`, `a.f` and `a.f(x)`."""
    node = node.func if isinstance(node, ast.Call) else node
    return getattr(node, "attr", None) or getattr(node, "id", "")

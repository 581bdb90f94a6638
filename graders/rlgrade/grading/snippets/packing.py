"""Choose a snippet's form: a plain call, a call of `rlgrade.repeat`, or the self-check."""

import ast
import builtins
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from rlgrade.checks.source import SHIPPED_FROM
from rlgrade.grading.snippets.harmless import is_harmless
from rlgrade.grading.snippets.inlining import bound_anywhere, copied, inlined, read, without_unused
from rlgrade.grading.snippets.layout import WIDTH, laid_out
from rlgrade.notebook.folder.imports import dotted
from rlgrade.notebook.members import root
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.statements import UNPARSABLE, suffix
from rlgrade.results import Finding

MAX_LINES, MAX_WIDTH = 15, 84
MAX_SOURCE = 20_000  # characters
OURS = {"np", "torch", "nb", "given", "test_world", "test_step"}  # which `repeat` provides
STOPPING = ("exception", "timeout", "crash")


def with_snippet(finding: Finding, id: str, names: Sequence[str], notebook: Notebook) -> Finding:
    """Return the finding with its `call` fit for pasting. `names` are those of the question."""
    if not finding.call:
        return finding
    finding = _packed(finding, id, names, notebook)
    if not any(cell.file for cell in notebook.cells):
        return finding
    calls = (call and _as_script(call, notebook) for call in (finding.call, finding.long_call))
    return replace(finding, call=next(calls), long_call=next(calls))


def _as_script(code: str, notebook: Notebook) -> str:
    """Where the homework is a folder, the code has to import what it uses."""
    lines = ["# Save this as a new file in your folder, and run it."]
    own_names = re.findall(r"(\w+) ?=", code)
    words = re.findall(r"(?<![\w.])\w+", code.replace("nb.", ""))
    for name in dict.fromkeys(word for word in words if word not in own_names):
        found = notebook.code(name)
        if found and found.place.endswith(".py") and notebook.definitions(name):
            own = name.removesuffix(suffix(found.place))
            lines.append(f"from {dotted(found.place)} import {own}" + f" as {name}" * (own != name))
    with suppress(*UNPARSABLE):
        last = next(reversed(ast.parse(code).body), None)  # a described call is only comments
        if isinstance(last, ast.Expr) and "rlgrade.check" not in code:
            above = code.split("\n")[: last.lineno - 1]
            code = "\n".join([*above, f"print({ast.get_source_segment(code, last)})"])
    return "\n".join([*lines, code])


def _packed(finding: Finding, id: str, names: Sequence[str], notebook: Notebook) -> Finding:
    whole, check = "", ["import rlgrade", f'rlgrade.check("{id}")']
    if all(line.startswith("#") for line in finding.call.split("\n")):
        return _described(finding, check)
    stops = finding.code in STOPPING or any(excerpt.line for excerpt in finding.excerpts)
    # The repair of an argument that is not used may well give it another name.
    may_rename = finding.code == "hard-coded" and any(_ignores_one(n, notebook) for n in names)
    if len(finding.call) <= MAX_SOURCE:
        with suppress(*UNPARSABLE), warnings.catch_warnings(action="ignore"):
            call = ast.parse(finding.call)
            may_fit = _numbers_in(call.body[-1]) <= MAX_LINES * MAX_WIDTH / 3
            for tree, tight in _versions(call, notebook, not may_rename):
                lines = laid_out(tree, tight=tight)
                if stops or not is_harmless(tree, notebook):
                    lines = _repeated(lines, tree, names, notebook)
                if len(lines) <= MAX_LINES and max(map(len, lines)) <= MAX_WIDTH:
                    return replace(finding, call="\n".join(lines))
                whole = whole or "\n".join(lines)
                if not may_fit:
                    break  # each version costs time
    return replace(finding, call="\n".join(check), long_call=whole)


def _numbers_in(statement: ast.stmt) -> int:
    return sum(isinstance(node, ast.Constant) for node in ast.walk(statement))


def _described(finding: Finding, check: list[str]) -> Finding:
    """A call on objects that no code can spell is told in comments, above the self-check."""
    fold = partial(textwrap.wrap, width=WIDTH, subsequent_indent="#     ", break_on_hyphens=False)
    lines = [part for line in finding.call[:MAX_SOURCE].splitlines() for part in fold(line)]
    lines = [line if line.startswith("#") else f"# {line}" for line in lines]
    room = MAX_LINES - len(check)
    if len(lines) <= room:
        return replace(finding, call="\n".join([*lines, *check]))
    brief = ["# ...", *lines[1 - room :], *check]
    return replace(finding, call="\n".join(brief), long_call="\n".join(lines))


def _ignores_one(name: str, notebook: Notebook) -> bool:
    node = getattr(notebook.code(name), "node", None)
    return isinstance(node, ast.FunctionDef) and not bound_anywhere(node.args) <= read(node)


def _versions(
    tree: ast.Module, notebook: Notebook, by_name: bool
) -> Iterator[tuple[ast.Module, bool]]:
    """Yield code that does the same, the most readable first, and whether to lay it out tight."""
    tree = _Tidier().visit(tree)
    _use_rng_in_place(tree)
    opened = inlined(tree, partial(_parameters, tree, notebook))
    for version in (opened, tree, _imported(opened), _imported(tree)):
        version = _without_nb(without_unused(copied(version)))
        named = _with_keywords(copied(version), notebook) if by_name else version
        yield from [(named, False), (named, True), (version, True)]


def _repeated(
    lines: list[str], tree: ast.Module, names: Sequence[str], notebook: Notebook
) -> list[str]:
    """The code is text, so that pasting it sets no name and grading has nothing to run."""
    mentioned = read(tree) | {getattr(node, "attr", "") for node in ast.walk(tree)}
    plain = set(filter(notebook.definitions, mentioned))  # which `repeat` finds by itself
    needed = "".join(f', "{name}"' for name in sorted({*map(root, names)} - plain))
    text = "".join(lines)
    if '"""' in text:
        raise ValueError("this code cannot be quoted")
    raw = "r" if "\\" in text else ""
    return ["import rlgrade", f'rlgrade.repeat({raw}"""', *lines, f'"""{needed})']


class _Tidier(ast.NodeTransformer):
    def visit_Module(self, node: ast.Module) -> ast.AST:
        self.generic_visit(node)
        provided = "import numpy as np", "import torch"
        node.body = [item for item in node.body if ast.unparse(item) not in provided]
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.ClassDef) -> ast.AST:
        if ast.get_docstring(node) and len(node.body) > 1:
            del node.body[0]
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return self.visit_FunctionDef(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Attribute(_, "tensor"), [data], [ast.keyword("dtype", kind), *rest]):
                has_float = any(type(getattr(n, "value", 0)) is float for n in ast.walk(data))
                if has_float and ast.unparse(kind) == "torch.float32":  # as it is anyway
                    node.keywords = rest
        return self.generic_visit(node)

    def visit_alias(self, node: ast.alias) -> ast.AST:
        return ast.alias(node.name) if node.asname == node.name else node


def _use_rng_in_place(tree: ast.Module) -> None:
    """A generator that only one call takes needs no line of its own."""
    match tree.body:
        case [ast.Assign([ast.Name("rng")], made), ast.Expr(ast.Call(args=args)) as last]:
            uses = [node for node in ast.walk(last) if getattr(node, "id", "") == "rng"]
            if len(uses) == 1 and uses[0] in args:
                args[args.index(uses[0])] = made
                del tree.body[0]


def _imported(tree: ast.Module) -> ast.Module:
    """Name the library's own drivers instead of spelling them out."""

    def named(statement: ast.stmt) -> ast.stmt:
        if isinstance(statement, ast.FunctionDef):
            signature = statement.name, tuple(arg.arg for arg in statement.args.args)
            if module := SHIPPED_FROM.get(signature):
                return ast.ImportFrom(module, [ast.alias(statement.name)], 0)
        return statement

    return ast.Module(list(map(named, tree.body)), [])


def _without_nb(tree: ast.Module) -> ast.Module:
    """Call the student's names as they do, unless the code has a use of its own for them."""
    taken = bound_anywhere(tree) | OURS | vars(builtins).keys()

    class Stripper(ast.NodeTransformer):
        def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
            match node:
                case ast.Attribute(ast.Name("nb"), name, ast.Load()) if name not in taken:
                    return ast.Name(name, ast.Load())
            return self.generic_visit(node)

    stripped: ast.Module = Stripper().visit(tree)
    _drop_nb_parameters(stripped)
    return stripped


def _drop_nb_parameters(tree: ast.Module) -> None:
    """An adapter that is only ever called with `nb` can read it as a global."""
    nodes = list(ast.walk(tree))
    for function in (node for node in tree.body if isinstance(node, ast.FunctionDef)):
        uses = [node for node in nodes if getattr(node, "id", "") == function.name]
        calls = [node for node in nodes if isinstance(node, ast.Call) and node.func in uses]
        firsts: list[Sequence[ast.AST]] = [
            function.args.args[:1],
            *(call.args[:1] for call in calls),
        ]
        if len(calls) == len(uses) and all(list(map(ast.unparse, f)) == ["nb"] for f in firsts):
            del function.args.args[0]
            for call in calls:
                del call.args[0]


def _with_keywords(tree: ast.Module, notebook: Notebook) -> ast.Module:
    """`terminated=False, truncated=True` says more than `False, True`."""
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        args = call.args
        names = _parameters(tree, notebook, call.func) if len(args) > 1 else []
        is_open = ast.Starred in map(type, args) or not all(k.arg for k in call.keywords)
        if 1 < len(args) <= len(names) and not is_open:
            first = next((i for i, arg in enumerate(args) if not isinstance(arg, ast.Name)), None)
            if first is not None and "nb" not in names:
                call.keywords[:0] = map(ast.keyword, names[first:], args[first:])
                del args[first:]
    return tree


def _parameters(tree: ast.Module, notebook: Notebook, function: ast.expr) -> list[str]:
    """Return the names of a function's parameters, if it is a plain `def` or class."""
    found: ast.AST | None = None
    match function:
        case ast.Lambda(ast.arguments(vararg=ast.arg()), ast.Call(inner, args)):
            return _parameters(tree, notebook, inner)[len(args) - 1 :]
        case ast.Name(name) if name in bound_anywhere(tree):
            found = next((node for node in tree.body if getattr(node, "name", "") == name), None)
        case ast.Name(name) | ast.Attribute(ast.Name("nb"), name):
            setters = notebook.setters(name)
            found = notebook.statements[setters[0]].node if len(setters) == 1 else None
    skipped = 0
    if isinstance(found, ast.ClassDef) and not found.decorator_list:
        found = next((item for item in found.body if getattr(item, "name", "") == "__init__"), None)
        skipped = 1
    match found:
        case ast.FunctionDef(args=ast.arguments([], taken), decorator_list=[]):
            return [parameter.arg for parameter in taken[skipped:]]
    return []

"""Rewrite one module for the shared namespace. Every line stays where it is."""

import ast
import re
from collections.abc import Iterable
from itertools import accumulate

from rlgrade.notebook.folder.imports import Target, imports_in, parsed
from rlgrade.notebook.folder.namespace import Namespace
from rlgrade.notebook.selection.scopes import COMPREHENSIONS, FUNCTIONS, locals_of

Located = ast.stmt | ast.expr | ast.ExceptHandler
Scopes = tuple[ast.AST, ...]  # around a node, the innermost last


def rewritten(namespace: Namespace, path: str) -> str:
    return _Rewriter(namespace, path).text()


class _Rewriter:
    def __init__(self, namespace: Namespace, path: str) -> None:
        self.namespace, self.path = namespace, path
        self.source = namespace.modules.sources[path].encode()
        self.starts = [0, *accumulate(len(line) + 1 for line in self.source.split(b"\n"))]
        self.edits: list[tuple[int, int, str]] = []
        self.quoted: dict[str, str] | None = None  # within an f-string, whose places are unsure

    def text(self) -> str:
        self._each(parsed(self.namespace.modules.sources[self.path]).body, ())
        parts, done = [], 0
        for start, end, new in sorted(self.edits):
            parts += [self.source[done:start], new.encode()]
            done = end
        return b"".join([*parts, self.source[done:]]).decode(errors="replace")

    def _each(self, nodes: Iterable[ast.AST], scopes: Scopes) -> None:
        for node in nodes:
            self._visit(node, scopes)

    def _visit(self, node: ast.AST, scopes: Scopes) -> None:
        if isinstance(node, ast.Attribute) and (member := self._member(node, scopes)):
            is_plain = isinstance(node.ctx, ast.Load) and _is_global(member, scopes)
            return self._replace(node, member if is_plain or not scopes else _looked_up(member))
        match node:
            case ast.Name(id="__file__"):
                self._replace(node, _here(self.path, self.quoted is not None))
            case ast.Name(id=name) if self._name(name, scopes) != name:
                self._replace(node, self._name(name, scopes))
            case ast.Import() | ast.ImportFrom():
                self._import(node, scopes)
            case ast.Global(names=names):
                self._replace(node, f"global {', '.join(self._name(n, ()) for n in names)}")
            case ast.JoinedStr() if self.quoted is None:
                return self._formatted(node, scopes)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self._heading(node, "(?:def|class)", node.name, scopes)
            case ast.ExceptHandler(name=str(name)):
                self._heading(node, "as", name, scopes)
        inner: list[ast.AST] = []
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            inner = [*node.body] if isinstance(node.body, list) else [node.body]
        elif isinstance(node, COMPREHENSIONS):
            first = node.generators[0]
            self._visit(first.iter, scopes)
            rest = (child for child in ast.iter_child_nodes(node) if child is not first)
            return self._each([first.target, *first.ifs, *rest], (*scopes, node))
        self._each((child for child in ast.iter_child_nodes(node) if child not in inner), scopes)
        self._each(inner, (*scopes, node))

    def _name(self, name: str, scopes: Scopes) -> str:
        return self.namespace.name(self.path, name) if _is_global(name, scopes) else name

    def _member(self, node: ast.Attribute, scopes: Scopes) -> str:
        """Return the shared name for one such as `agents.dqn.Agent`, if its module is joined."""
        module = self._module(node.value, scopes)
        is_joined = module in self.namespace.joined and not node.attr.startswith("__")
        if not is_joined or self._module(node, scopes):
            return ""
        return self.namespace.name(module, node.attr)

    def _module(self, node: ast.expr, scopes: Scopes) -> str:
        namespace = self.namespace
        if isinstance(node, ast.Name):
            return self._imported(node.id, scopes)
        if not isinstance(node, ast.Attribute) or not (outer := self._module(node.value, scopes)):
            return ""
        if outer in namespace.joined and node.attr in namespace.bindings(outer):
            return _as_module(namespace.bindings(outer)[node.attr])
        return namespace.modules.inside(outer, node.attr)

    def _imported(self, name: str, scopes: Scopes) -> str:
        if _is_global(name, scopes):
            return _as_module(self.namespace.bindings(self.path).get(name))
        nodes = (node for node, _ in imports_in(scopes[0]))
        found = dict(pair for node in nodes for pair in self.namespace.imported(self.path, node))
        return _as_module(found.get(name))

    def _import(self, node: ast.Import | ast.ImportFrom, scopes: Scopes) -> None:
        namespace, texts = self.namespace, []
        found = list(namespace.imported(self.path, node))
        if all(not target.path and self._name(name, scopes) == name for name, target in found):
            return
        for index, (name, target) in enumerate(found):
            name = self._name(name, scopes)
            if target.member and target.path in namespace.joined:
                theirs = namespace.name(target.path, target.member)
                texts += [f"{name} = {theirs}"] * (name != theirs)
            elif target.member:
                renamed = f" as {name}" * (name != target.member)
                texts.append(f"from {target.module} import {target.member}{renamed}")
            elif isinstance(node, ast.Import) and not (alias := node.names[index]).asname:
                is_same = name == target.module
                texts.append(
                    f"import {alias.name}" if is_same else f"{name} = __import__({alias.name!r})"
                )
            else:
                texts.append(f"import {target.module} as {name}")
        self._replace(node, "; ".join(texts) or "pass")

    def _formatted(self, node: ast.JoinedStr, scopes: Scopes) -> None:
        self.quoted = renamed = dict[str, str]()
        self._visit(node, scopes)
        self.quoted = None
        if renamed:
            start, end = self._span(node)
            names = re.compile(rf"(?<![\w.])({'|'.join(map(re.escape, renamed))})\b(?!=\w)")

            def field(found: re.Match[str]) -> str:
                return names.sub(lambda name: renamed[name[0]], found[0])

            text = re.sub(r"\{[^{}]*", field, self.source[start:end].decode())
            self.edits.append((start, end, text))

    def _heading(self, node: Located, keyword: str, name: str, scopes: Scopes) -> None:
        pattern = re.compile(rf"\b{keyword}\s+({name})(?![A-Za-z0-9_])".encode())
        new = self._name(name, scopes)
        if new != name and (found := pattern.search(self.source, self._span(node)[0])):
            self.edits.append((*found.span(1), new))

    def _replace(self, node: Located, new: str) -> None:
        if self.quoted is not None:
            self.quoted[ast.unparse(node)] = new
            return
        start, end = self._span(node)
        if breaks := "\n" * self.source.count(b"\n", start, end):
            new = f"({new}{breaks})" if isinstance(node, ast.expr) else new + breaks
        self.edits.append((start, end, new))

    def _span(self, node: Located) -> tuple[int, int]:
        assert node.end_lineno and node.end_col_offset is not None
        last = self.starts[node.end_lineno - 1] + node.end_col_offset
        return self.starts[node.lineno - 1] + node.col_offset, last


def _is_global(name: str, scopes: Scopes) -> bool:
    for scope in reversed(scopes):
        if isinstance(scope, ast.ClassDef) and scope is not scopes[-1]:
            continue  # its names are not seen from its methods
        own, declared, _ = locals_of(scope)
        if name in own or name in declared:
            return name in declared
    return True


def _as_module(target: Target | None) -> str:
    return target.path if target and not target.member else ""


def _looked_up(name: str) -> str:
    return f"globals()[{name!r}]"


def _here(path: str, is_quoted: bool) -> str:
    return "__file__" if is_quoted else f'__import__("os").path.abspath({path!r})'

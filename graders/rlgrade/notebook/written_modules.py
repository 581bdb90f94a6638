"""A module that a notebook writes with `%%writefile` can share its namespace, as in a folder.

Its functions are then found by name, and can be replaced, whichever way they are imported.
"""

import ast
from copy import deepcopy

from rlgrade.notebook.selection.scopes import locals_of

QUIET = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)


def bound_by(nodes: list[ast.stmt]) -> set[str]:
    return locals_of(ast.Module(nodes, [])).own


def can_join(module: str, own: list[ast.stmt], others: list[ast.stmt]) -> bool:
    """Whether it only defines things, and no name means one thing there and another outside."""
    code = [node for node in own if not isinstance(getattr(node, "value", None), ast.Constant)]
    imports = {ast.dump(node) for node in own if isinstance(node, ast.Import | ast.ImportFrom)}
    rest = [node for node in others if ast.dump(node) not in imports]
    rest = [node for node in rest if getattr(node, "module", "") != module]
    parts = (part for node in rest for part in ast.walk(node) if isinstance(part, ast.Attribute))
    is_patched = any(_is_in(p, module) and not isinstance(p.ctx, ast.Load) for p in parts)
    is_quiet = all(isinstance(node, QUIET) for node in code)
    return is_quiet and not is_patched and bound_by(own).isdisjoint(bound_by(rest))


def as_joined(node: ast.stmt, module: str, names: set[str]) -> ast.stmt | None:
    """Return what a statement now amounts to. Its text still runs, through the module's file."""
    match node:
        case ast.ImportFrom(module=home, names=[alias]) if home == module:
            if alias.asname in (None, alias.name):
                return None if alias.name in {*names, "*"} else node
            return ast.copy_location(ast.parse(f"{alias.asname} = {alias.name}").body[0], node)

    class Unqualified(ast.NodeTransformer):
        def visit_Attribute(self, part: ast.Attribute) -> ast.AST:
            if _is_in(part, module) and part.attr in names:
                return ast.copy_location(ast.Name(part.attr, ast.Load()), part)
            return self.generic_visit(part)

    is_user = any(isinstance(part, ast.Name) and part.id == module for part in ast.walk(node))
    return Unqualified().visit(deepcopy(node)) if is_user else node


def _is_in(part: ast.Attribute, module: str) -> bool:
    return getattr(part.value, "id", "") == module

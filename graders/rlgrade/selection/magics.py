"""Turn IPython's magics into the plain Python that they would run, or into nothing."""

import ast
import re
from typing import NamedTuple

WRAPPING_CELL_MAGICS = {"time", "capture", "prun", "px", "snakeviz", "memit"}


class Magic(NamedTuple):
    name: str
    line: str
    body: str = ""


def to_python(source: str) -> str:
    """Return the cell with each magic spelt as a call, on the same lines."""
    from IPython.core.inputtransformer2 import TransformerManager

    blank = re.match(r"(?:[ \t]*\n)*", source)
    assert blank
    python: str = TransformerManager().transform_cell(source)
    return "\n" * blank[0].count("\n") + python


def magic_of(node: ast.AST) -> Magic | None:
    """Recognise a call that `to_python`, or a notebook's export as a script, has written."""
    match node:
        case ast.Expr(value=value):
            return magic_of(value)
        case ast.Call(
            func=ast.Attribute(value=ast.Call(func=ast.Name(id="get_ipython")), attr=method),
            args=args,
        ):
            texts = [str(arg.value) for arg in args if isinstance(arg, ast.Constant)]
            if method in ("run_line_magic", "run_cell_magic") and len(texts) in (2, 3):
                return Magic(*texts)
            if method in ("system", "getoutput", "magic", "run_line_magic"):
                return Magic("shell", "")
    return None


class NestedMagics(ast.NodeTransformer):
    """Unwrap `%time` and blank the other magics, inside blocks and assignments."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | list[ast.stmt]:
        magic = magic_of(node)
        if magic and magic.name == "time":
            return ast.parse(magic.line).body or ast.Pass()
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        magic = magic_of(node)
        if magic is None:
            return self.generic_visit(node)
        return ast.parse(magic.line if magic.name == "time" else "[]", mode="eval").body

"""Tell a broadcast in the student's own words: their expressions, and their line."""

import ast
from typing import Any

from rlgrade.checks.mismatch import Mismatch
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.statements import UNPARSABLE

LONGEST_QUOTE = 60


def broadcast_mismatch(notebook: Notebook, pairs: Any) -> Mismatch | None:
    """`pairs` is what a kernel's `PairWatcher` saw. Only the notebook's own text is quoted."""
    try:
        place, node = _found(notebook, *pairs["at"]) if pairs["at"] else ("", None)
        if "indexed" in pairs:
            message = (
                f"{_quoted(node) or 'An indexed tensor'} is {_shape(pairs['indexed'])}: it holds "
                "every row's value at every row's index, and not one value for each row."
            )
        else:
            parts = _operands(node, is_method=pairs["method"] is True)
            first, second = (
                f"{_quoted(dict(enumerate(parts)).get(i)) or unnamed} is {_shape(shape)}"
                for (i, shape), unnamed in zip(
                    pairs["operands"], ("One tensor", "the other"), strict=True
                )
            )
            message = f"{first} and {second}, so the loss compares every pair of rows."
    except (TypeError, ValueError, LookupError):
        return None
    mismatch = Mismatch("wrong-broadcast", message)
    mismatch.frames = [(place, node.lineno)] if node else []
    return mismatch


def _found(notebook: Notebook, file: str, *span: int) -> tuple[str, ast.expr | ast.stmt | None]:
    line, last_line, column, last_column = span
    sources: dict[str, str | bytes] = {**notebook.script.python, **notebook.files}
    place = next((name for name in sources if f"/{file}".endswith(f"/{name}")), "")
    try:
        nodes = list(ast.walk(ast.parse(sources.get(place, ""))))
    except UNPARSABLE:
        return "", None
    ending_there = [
        node
        for node in nodes
        if isinstance(node, ast.BinOp | ast.AugAssign | ast.Call | ast.Subscript)
        and (node.end_lineno, node.end_col_offset) == (last_line, last_column)
        and (node.lineno, node.col_offset) <= (line, column)  # a method's call starts at its name
    ]
    return place, ending_there[-1] if ending_there else None


def _operands(node: ast.AST | None, *, is_method: bool) -> list[ast.expr]:
    match node:
        case ast.BinOp(left=left, right=right) | ast.AugAssign(target=left, value=right):
            return [left, right]
        case ast.Call(func=function, args=args, keywords=keywords):
            owner = [function.value] if is_method and isinstance(function, ast.Attribute) else []
            return [*owner, *args, *(keyword.value for keyword in keywords)]
    return []


def _quoted(node: ast.AST | None) -> str:
    text = ast.unparse(node) if node else ""
    return f"`{text}`" if 0 < len(text) <= LONGEST_QUOTE else ""


def _shape(sizes: Any) -> str:
    return str(tuple(int(size) for size in sizes[:6]))

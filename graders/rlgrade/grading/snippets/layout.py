"""Write code in few lines, each of which is short."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np

WIDTH = 79
STEP = "    "
TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[()\[\]{}]|, | (?=for )""")


def laid_out(tree: ast.Module, *, tight: bool = False) -> list[str]:
    """A `tight` layout also fills the line that opens a bracket."""
    text = ast.unparse(ast.fix_missing_locations(_Patterns().visit(tree)))
    lines = (line for line in text.split("\n") if line.strip())
    return [part for line in lines for part in _wrapped(line.lstrip(), _margin(line), tight)]


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _wrapped(text: str, margin: str, tight: bool, taken: int = 0) -> list[str]:
    """Open the longest pair of brackets, and fill the lines below with its items."""
    groups = list(_groups(text))
    if len(margin + text) + taken <= WIDTH or not groups:
        return [margin + text]
    cuts = max(groups, key=lambda cuts: cuts[-1] - cuts[0])
    items = [text[start:end].strip() for start, end in pairwise(cuts[:-1])]
    items.append(text[cuts[-2] :].strip())
    head, inner = margin + text[: cuts[0]], margin + STEP
    if len(items) == 1 and items[0][0] in "[({":  # as in `np.array([`
        first, *rest = _wrapped(items[0], margin, tight, cuts[0] + taken)
        return [head + first.lstrip(), *rest]
    if items[-1].startswith("for ") and cuts[0] == 1:  # a comprehension
        first, *rest = (line for item in items for line in _wrapped(item, margin + " ", tight))
        return [head + first.lstrip(), *rest]
    lines, has_room = [head], tight
    for item in items:
        gap = "" if lines == [head] else " "
        if has_room and len(lines[-1] + gap + item) <= WIDTH - taken * (len(lines) == 1):
            lines[-1] += gap + item
        else:
            parts = _wrapped(item, inner, tight)
            lines, has_room = lines + parts, len(parts) == 1
    return lines


def _groups(text: str) -> Iterator[list[int]]:
    """For each outermost pair of brackets, yield where its items start, and where it closes."""
    depth, cuts = 0, list[int]()
    for token in TOKEN.finditer(text):
        if token[0] in ("(", "[", "{"):
            depth += 1
            cuts = [token.end()] if depth == 1 else cuts
        elif token[0] in (")", "]", "}"):
            depth -= 1
            if depth == 0 and token.start() > cuts[0]:
                yield [*cuts, token.start()]
        elif depth == 1 and token[0] in (", ", " "):
            cuts.append(token.end())


class _Patterns(ast.NodeTransformer):
    """Write a large array whose rows repeat by its pattern."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Attribute(ast.Name("np"), "array"), [ast.List() as rows], []):
                with suppress(ValueError, TypeError):
                    if short := _by_pattern(np.array(ast.literal_eval(rows))):
                        return ast.parse(short, mode="eval").body
        return self.generic_visit(node)


def _by_pattern(array: np.ndarray) -> str:
    if array.size < 8 or array.dtype.kind not in "if":
        return ""
    shape = array.shape if array.ndim > 1 else array.size
    if not np.ptp(array):
        value = array.flat[0].item()
        return f"np.zeros({shape})" if repr(value) == "0.0" else f"np.full({shape}, {value!r})"
    for period in range(1, len(array) // 2 + 1 if array.ndim > 1 else 0):
        if np.array_equal(np.resize(array[:period], shape), array):
            return f"np.resize({array[:period].tolist()}, {shape})"
    return ""

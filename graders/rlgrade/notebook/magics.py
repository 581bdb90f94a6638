"""Turn IPython's magics into the plain Python that they would run, or into nothing."""

import ast
import re
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from textwrap import indent
from typing import NamedTuple

WRAPPERS = {"time", "capture", "prun", "px", "snakeviz", "memit", "debug"}
# These cells hold another language, which could not have set a name.
NOT_PYTHON = {"bash", "sh", "shell", "script", "html", "HTML", "javascript", "js", "latex", "svg"}
# Courses' own magics, such as `%%execwritefile` and `%%write_and_run`, which also keep a copy.
WRITES_AND_RUNS = re.compile(r"(?=.*(exec|run)).*(write|save)")
RUNNERS = re.compile(r"\b(run_cell|ex|exec)$")
LONG_CELL = 500  # lines. IPython reads a whole cell again for each magic in it
MAGIC_LINE = re.compile(r"(?m)^([ \t]*+)((?:\w+ *= *)?(?:%\w|!(?!=))(?:.*\\\n)*.*)")
QUOTES = "\"' "
PYLAB = (
    "import numpy, matplotlib, numpy as np, matplotlib.pyplot as plt; "
    "from matplotlib import pylab, mlab, pyplot; from IPython.display import display; "
    "from IPython.core.pylabtools import figsize, getfigs"
)


class Magic(NamedTuple):
    name: str
    line: str
    body: str | None = None

    def as_python(self, classes: Container[str] = ()) -> str | None:
        """Return code that starts on the magic's own line, or None if there is none."""
        code = self.line if self.body is None else f"\n{self.body}"
        code = re.sub(r"\A(-[nrp] ?\d+ +|-\w+ +)+", "", code)
        if self.name in WRAPPERS or (self.body and WRITES_AND_RUNS.match(self.name)):
            return code
        if self.name == "timeit":  # what it sets does not last, but what it changes does
            return f"def _timed():{indent(code, ' ', bool)}\n_timed()"
        if self.name == "pylab":
            stars = "; from pylab import *; from numpy import *"
            return PYLAB if "--no-import-all" in self.line else PYLAB + stars
        if self.name == "add_to" and self.body:
            return _added(self.line.strip(), self.body, classes)
        if self.name == "cd":
            return f"__import__('os').chdir({self.line.strip(QUOTES)!r})"
        if self.name in ("env", "set_env") and (pair := re.match(r"(\w+)[= ]+(.*)", self.line)):
            return f"import os; os.environ[{pair[1]!r}] = {pair[2]!r}"
        return None


def always_runs_its_cell(name: str, sources: Iterable[str | bytes]) -> bool:
    """Whether one of these defines a cell magic of that name, which runs the cell come what may."""
    for source in sources:
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.FunctionDef) and node.name == name:
                    calls = (getattr(statement, "value", None) for statement in node.body)
                    called = (ast.unparse(c.func) for c in calls if isinstance(c, ast.Call))
                    leaves = any(isinstance(part, ast.Return) for part in _within(node.body[:-1]))
                    return not leaves and any(map(RUNNERS.search, called))
    return False


def _within(statements: list[ast.stmt]) -> Iterator[ast.AST]:
    return (part for statement in statements for part in ast.walk(statement))


def _added(owner: str, body: str, classes: Container[str]) -> str:
    """Add a cell's functions to an earlier class or instance, as the `jdc` package does."""
    lines = ["from types import MethodType as _bound", body]
    for name in re.findall(r"(?m)^def +(\w+)", body):
        method = f"{name} if isinstance({owner}, type) else _bound({name}, {owner})"
        lines.append(f"{owner}.{name} = {name if owner in classes else method}")
    return "\n".join(lines)


def to_python(source: str) -> str:
    """Return the cell with each magic spelt as a call, on the same lines."""
    from IPython.core.inputtransformer2 import TransformerManager

    transform: Callable[[str], str] = TransformerManager().transform_cell
    code = source.lstrip()
    start = source.rfind("\n", 0, len(source) - len(code)) + 1
    try:
        if code.count("\n") > LONG_CELL and not code.startswith("%%"):
            return MAGIC_LINE.sub(lambda line: line[1] + transform(line[2]).strip(), source)
        return "\n" * source.count("\n", 0, start) + transform(source[start:])
    except Exception:  # IPython's tokenizer fails in many ways on broken code
        return source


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
            if method == "magic" and len(texts) == 1:
                return Magic(*texts[0].lstrip("%").partition(" ")[::2])
            if method in ("system", "getoutput", "magic", "run_line_magic"):
                return Magic("shell", "")
    return None


class NestedMagics(ast.NodeTransformer):
    """Unwrap `%time` and blank the other magics, inside blocks and assignments."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | list[ast.stmt]:
        magic = magic_of(node)
        if magic and (code := magic.as_python()):
            return ast.parse(code).body or ast.Pass()
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        magic = magic_of(node)
        if magic is None:
            return self.generic_visit(node)
        return ast.parse(magic.line if magic.name == "time" else "[]", mode="eval").body

"""Whether some code holds all that an answer works out, so that a student could copy it."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

from rlgrade.authoring.drafting.sheet import Definition

# From so many characters, no other code has an answer's outline or text by chance.
OUTLINE, TEXT = 24, 36
WORKED_OUT = (ast.Call, ast.BinOp, ast.Compare, ast.IfExp, ast.ListComp, ast.DictComp)
FORMULA = re.compile(r"[-+*/@%<>]|max|min|sum|mean|dot|choice| if ")


class Expressions:
    """What some code evaluates: as written, and in outline, without its variables' names."""

    def __init__(self, nodes: Iterable[ast.expr]) -> None:
        texts = [ast.unparse(node) for node in nodes if isinstance(node, WORKED_OUT)]
        self.texts = {text.replace("self.", "") for text in texts}
        self.outlines = Counter(map(_outline, texts))

    @classmethod
    def hidden_in(cls, answer: Definition) -> "Expressions":
        return cls(n for n in _values(answer.node) if answer.numbered[n.lineno - 1].is_hidden)

    @classmethod
    def within(cls, code: Iterable[Definition]) -> "Expressions":
        nodes = (node for part in code for node in ast.walk(part.node))
        return cls(node for node in nodes if isinstance(node, ast.expr))

    @property
    def formulas(self) -> set[str]:
        return set(filter(FORMULA.search, self.texts))

    def is_all_of(self, function: Definition) -> bool:
        return bool(self.outlines) and self.outlines == Expressions(_values(function.node)).outlines

    def is_within(self, other: "Expressions") -> bool:
        """SARSA lacks a formula of Q-learning, and so stays a worked example beside it."""
        if not self.formulas:
            return False
        if self.outlines <= other.outlines and len("".join(self.outlines.elements())) >= OUTLINE:
            return True
        has_most = 3 * len(self.texts & other.texts) >= 2 * len(self.texts)
        helpers = {text for text in self.texts if re.match(r"\w+\(.*,", text)}
        has_most &= self.formulas | helpers <= other.texts
        return has_most and len("".join(self.texts)) >= TEXT

    def shares_a_formula(self, other: "Expressions") -> bool:
        return any(_outline(text) in other.outlines for text in self.formulas)


def _values(function: ast.AST) -> Iterator[ast.expr]:
    """Yield what each of its statements evaluates, but for what it only prints."""
    for statement in (node for node in ast.walk(function) if isinstance(node, ast.stmt)):
        parts = (getattr(statement, field, None) for field in ("value", "test", "iter"))
        yield from (part for part in parts if part and not ast.unparse(part).startswith("print("))


class _Nameless(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name("_")

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        is_own = getattr(node.value, "id", "") == "self"
        return ast.Name("_") if is_own else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function = node.func
        self.generic_visit(node)
        if isinstance(node.func, ast.Name):
            node.func = ast.Name(ast.unparse(function).removeprefix("self."))
        return node


@lru_cache(maxsize=4096)
def _outline(text: str) -> str:
    return ast.unparse(_Nameless().visit(ast.parse(f"({text})"))).replace(" ", "")

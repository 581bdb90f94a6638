"""Estimate how long a solution has run from the code that it has been through.

A measured time would differ from run to run, and with it the calls that are kept.
"""

import ast
import re
import time

SPEND = "__spend__"  # a built-in name while the solution is recorded
STATEMENT, CALL = 0.2e-6, 2e-6  # seconds
# Calls that take longer. Code that makes one is an experiment or a display, and so can be cut.
DEARER = {
    re.compile(r"^(plt|pyplot|pylab|sns|axe?s?\d?|fig)\b"): 5e-3,
    re.compile(r"\.backward$"): 1e-3,
    re.compile(r"Categorical|Normal|\.log_prob$"): 5e-5,
    re.compile(r"\.(step|reset|choice|sample)$|^print$"): 2e-5,
    re.compile(r"\brand|\brng\b"): CALL,
}
GRACE, SLOWER = 1.0, 5  # measured seconds count beyond the first, and as so many times fewer


class Effort:
    def __init__(self) -> None:
        self.seconds = 0.0
        self.events = 0  # of an experiment or a display
        self._read_at = self._origin = 0.0

    def spend(self, seconds: float, is_event: bool = False) -> None:
        self.seconds += seconds
        self.events += is_event

    def restart(self) -> None:
        self._origin = time.process_time() + GRACE - SLOWER * self.seconds

    def now(self) -> float:
        """The CPU time is a last guard, and too dear to ask for in every round."""
        if (wall := time.perf_counter()) - self._read_at > 0.002:
            self._read_at = wall
            self.seconds = max(self.seconds, (time.process_time() - self._origin) / SLOWER)
        return self.seconds


def charged(block: list[ast.stmt]) -> list[ast.stmt]:
    """Return it with a statement that spends what its own lines cost, without those they hold."""
    parts = (part for statement in block for part in ast.iter_child_nodes(statement))
    nodes = (node for part in parts if not isinstance(part, ast.stmt) for node in ast.walk(part))
    called = [ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)]
    dearer = [next((s for name, s in DEARER.items() if name.search(text)), 0) for text in called]
    seconds = STATEMENT * len(block) + sum(cost or CALL for cost in dearer)
    args: list[ast.expr] = [ast.Constant(seconds), ast.Constant(any(dearer))]
    spend = ast.Expr(ast.Call(ast.Name(SPEND, ast.Load()), args, []))
    start = isinstance(getattr(block[0], "value", None), ast.Constant)  # it may be a docstring
    ast.fix_missing_locations(ast.copy_location(spend, block[0]))
    return [*block[:start], spend, *block[start:]]


class Charging(ast.NodeTransformer):
    def visit_For(self, node: ast.For | ast.While | ast.If | ast.With | ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        node.body = charged(node.body)
        if isinstance(node, ast.If) and node.orelse:
            node.orelse = charged(node.orelse)
        return node

    visit_While = visit_If = visit_With = visit_FunctionDef = visit_For

"""Estimate how long a solution has run from the code that it has been through.

A measured time would differ from run to run, and with it the calls that are kept.
"""

import ast
import re
import time

STATEMENT, CALL = 0.5e-6, 3e-6  # seconds
# Calls that take longer. Code that makes one is an experiment or a display, and so can be cut.
DRAWING, A_DRAWING = re.compile(r"^(plt|pyplot|pylab|sns|axe?s?\d?|fig)\b"), 5e-3
DEARER = {
    DRAWING: A_DRAWING,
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


def cost_of(block: list[ast.stmt]) -> tuple[float, bool]:
    """Return what to `spend` on its own lines, without the blocks that they hold."""
    parts = (part for statement in block for part in ast.iter_child_nodes(statement))
    nodes = (node for part in parts if not isinstance(part, ast.stmt) for node in ast.walk(part))
    called = [ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)]
    dearer = [next((s for name, s in DEARER.items() if name.search(text)), 0) for text in called]
    return STATEMENT * len(block) + sum(cost or CALL for cost in dearer), any(dearer)

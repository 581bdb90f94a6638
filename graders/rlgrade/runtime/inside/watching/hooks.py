"""What a solution's rewritten code calls as it runs."""

import builtins
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

from rlgrade.runtime.inside.absent import INERT
from rlgrade.runtime.inside.watching import instrumenting
from rlgrade.runtime.inside.watching.effort import A_DRAWING
from rlgrade.runtime.inside.watching.lives import Lives
from rlgrade.runtime.inside.watching.memory import Memory
from rlgrade.runtime.recipes.budgets import capped

LONGEST_WARM_UP = 1100  # steps, which still fill a large batch
LONGEST_PERIOD = 20  # between the calls of a graded name
HEARD = {1, 2, 3, 5, 10, 20, 40, 80, 150, 300, 600, 1000}  # which of a function's calls
UNDRAWN_SECONDS = 1e-4


def install(memory: Memory, lives: Lives, is_scarce: Callable[[str], bool]) -> None:
    cutter, effort, counts = lives.cutter, lives.cutter.effort, Counter[Any]()

    def early(steps: Any) -> Any:
        is_long = type(steps) in (int, float) and steps > 2 * LONGEST_WARM_UP
        return LONGEST_WARM_UP if is_long else steps

    def often(period: Any, called: tuple[str, ...]) -> Any:
        is_long = type(period) is int and period > LONGEST_PERIOD
        return LONGEST_PERIOD if is_long and any(map(is_scarce, called)) else period

    def undrawn(function: Any) -> Any:
        """A graded name will draw when it is called again, so its time must count."""
        is_idle = "matplotlib" in str(getattr(function, "__module__", "")) and not cutter.running
        effort.spend(UNDRAWN_SECONDS if is_idle else A_DRAWING, is_event=True)
        return INERT if is_idle else function

    def hear() -> None:
        """Keep a few calls of every function, to borrow for a name that nothing calls."""
        if not lives.paused:
            code = (frame := sys._getframe(1)).f_code
            counts[code] += 1
            if counts[code] in HEARD:
                names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
                memory.heard.setdefault(code, []).append({n: frame.f_locals[n] for n in names})

    hooks = {
        instrumenting.LIMITED: cutter.limited,
        instrumenting.WAS_CUT: cutter.was_cut,
        instrumenting.SPEND: effort.spend,
        instrumenting.CAPPED: capped,
        instrumenting.EARLY: early,
        instrumenting.OFTEN: often,
        instrumenting.UNDRAWN: undrawn,
        instrumenting.HEAR: hear,
    }
    vars(builtins).update(hooks)

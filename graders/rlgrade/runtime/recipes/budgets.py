"""Counts of episodes, steps or entries among a call's inputs, and how far to lower them."""

import re
from typing import Any

from rlgrade.runtime.recipes.model import Path, Recipe, replaced, walk

Loops = list[tuple[int, int]]  # a call's long ones, as they ended: the rounds planned and made

QUICK = 0.04  # estimated seconds that a call should take
# The rounds that fit in a quick call, and the count to use. Few steps keep a draft repeatable.
LADDER = ((1500, 500), (250, 100), (15, 30), (5, 10), (1, 3), (0, 2))
BUDGET = re.compile(r"(?i)episod|step|iter|epoch|run|sweep|pull|sample|session|trial|^n$|^t$")
SIZE = re.compile(r"(?i)state|action|size|dim|row|col|width|height|arm|seed|^n_?[sa]$")
DISCOUNT = re.compile(r"(?i)gamma|discount")
BATCH = re.compile(r"(?i)batch|sample_?size|n(um)?_samples")
CAPACITY = re.compile(r"(?i)capacity|max_?(len|size)|(buf|mem|replay)\w*(size|len|length)")
HUGE, AMPLE = 10_000, 2_500  # of a replay memory, which may have to fill up for a while first
UNVARIED = ("world", "space", "network", "optimizer", "tensor", "reduced")


def budgets_in(recipe: Recipe, loops: Loops) -> list[Path]:
    """Whole numbers that a long loop counted to, the outermost first, or that are named so.

    A `while` loop does not say what it counts to, so any large number may be its end.
    """
    lengths = [length for length, _ in reversed(loops)]
    ranks = {}
    for path, value in _settings(recipe).items():
        if value > 3 and value % 1 == 0:
            counted = [rank for rank, length in enumerate(lengths) if abs(length - value) <= 1]
            is_named, is_end = bool(BUDGET.search(path[-1])), lengths[:1] == [0] and value >= 1000
            if is_named or ((counted or is_end) and not SIZE.search(path[-1])):
                ranks[path] = min(counted, default=len(lengths)), not is_named, -value
    return sorted(ranks, key=ranks.__getitem__)


def lowered(recipe: Recipe, counts: dict[Path, int]) -> Recipe:
    """One with no telling name may be a population, of which a smaller count picks some."""
    settings, changes = _settings(recipe), {}
    others = [n for p, n in settings.items() if type(n) is int and not BUDGET.search(p[-1])]
    for path, count in counts.items():
        smaller = [n for n in others if n < settings[path] and not BUDGET.search(path[-1])]
        changes[path] = int(min(settings[path], max(count, 2 * max(smaller, default=0))))
    return replaced(recipe, changes)


def far_sighted(recipe: Recipe) -> list[Path]:
    """Return the discounts with which a planner is slow to settle."""
    rates = (
        (path, value) for path, value in _settings(recipe).items() if DISCOUNT.search(path[-1])
    )
    return [path for path, value in rates if 0.9 <= value <= 1]


def batch_sizes(recipe: Recipe) -> list[Path]:
    return [path for path, size in _settings(recipe).items() if BATCH.search(path[-1]) and size > 4]


def _settings(recipe: Recipe) -> dict[Path, float]:
    nodes = walk(recipe, lambda node: getattr(node, "kind", "") not in UNVARIED)
    numbers = ((path, node) for path, node in nodes if type(node) in (int, float))
    return {path: node for path, node in numbers if isinstance(path[-1], str) and len(path) <= 6}


def capped(capacity: Any) -> Any:
    """The empty rows of a huge replay memory would be copied with every call."""
    is_huge = type(capacity) in (int, float) and HUGE <= capacity < 1e12
    return type(capacity)(AMPLE) if is_huge else capacity


def rounds_made(planned: int, loops: Loops) -> int:
    counted = [done for length, done in loops if abs(length - planned) <= 1]
    unsized = [done for length, done in loops[-1:] if not length]
    return next(iter(counted + unsized), planned)


def quick_count(seconds_a_round: float) -> int:
    return next(count for least, count in LADDER if least * seconds_a_round <= QUICK)

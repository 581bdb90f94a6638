"""Plain causes for choices that have already failed a test. Nothing here decides a mark."""

import math
from collections import defaultdict
from typing import NamedTuple

from rlgrade.checks.chance.situations import FIRST, Situation

Taken = dict[Situation, list[int]]
ENOUGH = 15  # draws that an action should have had, before its absence means something


class Cause(NamedTuple):
    message: str
    hint: str | None
    example: Situation


def fixed_tie(taken: Taken) -> Cause | None:
    """Name a tie that always goes to the first or to the last action, exploring aside."""
    tied = [s for s, actions in taken.items() if actions and len(s.best) > 1 and s.epsilon < 1]
    parts = {
        "": tied,
        " This is so on an episode's first step.": [s for s in tied if s.when == FIRST],
        " This is so after an episode's first step.": [s for s in tied if s.when != FIRST],
        " This is so where only some of the actions tie.": [s for s in tied if s.worse],
    }
    for where, pool in parts.items():
        for which, end in (("first", 0), ("last", -1)):
            if _only_takes(taken, pool, end):
                hint = (
                    "`np.argmax` and `max` settle a tie by position. Find all the actions that "
                    "share the best value and draw one of them, or use a function that does."
                )
                return Cause(
                    f"It always takes the {which} of the tied actions, not one at random.{where}",
                    hint,
                    max(pool, key=lambda s: len(taken[s]) * (1 - s.epsilon)),
                )
    return None


def _only_takes(taken: Taken, pool: list[Situation], end: int) -> bool:
    seen = by_exploring = if_uniform = 0.0
    for situation in pool:
        others, actions = set(situation.best) - {situation.best[end]}, taken[situation]
        seen += sum(action in others for action in actions)
        by_exploring += len(actions) * situation.epsilon * len(others) / len(situation.row)
        if_uniform += len(actions) * situation.chance_of(frozenset(others))
    most = by_exploring + 4 * math.sqrt(by_exploring)
    return seen <= most < if_uniform - ENOUGH


def missing_action(taken: Taken) -> Cause | None:
    """Name actions that exploring never reaches."""
    for situation, actions in sorted(taken.items(), key=lambda item: -item[0].epsilon):
        due = [len(actions) * chance for chance in situation.law]
        absent = [a for a in range(len(due)) if due[a] >= ENOUGH and a not in actions]
        if not absent or situation.epsilon < 0.3 or set(actions) <= set(situation.best):
            continue
        rest = (s for s in taken if s.best != situation.best and absent[0] in s.worse)
        if tuple(absent) == situation.best and any(absent[0] in taken[s] for s in rest):
            message = "An exploring step never takes the best action, though it should at times."
            return Cause(message, "Exploring chooses among all actions, the best too.", situation)
        named = f"action{'s' * (len(absent) > 1)} {', '.join(map(str, absent))}"
        hint = (
            f"The actions are numbered from 0 to {len(due) - 1}. Which can your exploring branch "
            "return? Each should be as likely as the others, whatever came before."
        )
        return Cause(f"An exploring step never takes {named}.", hint, situation)
    return None


def wrong_rate(taken: Taken, pool: list[Situation]) -> Cause:
    """Say which epsilon the choices fit, where they depart most clearly from the right one."""
    groups: dict[float, list[Situation]] = defaultdict(list)
    is_one_rate = len({situation.epsilon for situation in pool}) == 1
    for situation in pool if is_one_rate else taken:
        if taken[situation]:
            is_common = len(taken[situation]) > 50
            groups[round(situation.epsilon, 3 if is_common else 1)].append(situation)
    group = max(groups.values(), key=lambda group: abs(_surprise(taken, group)))
    example = max(group, key=lambda situation: abs(_surprise(taken, [situation])))
    seen, due, tries = _worse(taken, group)
    rate = sum(s.epsilon * len(taken[s]) for s in group) / tries
    counted = f"Of {tries} choices, {seen} were not a best action, and about {due:.0f} should be."
    firsts, others = ([s for s in taken if (s.when == FIRST) == side] for side in (True, False))
    for when, part, rest in (("on", firsts, others), ("after", others, firsts)):
        if _is_absent(taken, part) and _worse(taken, rest)[0] > ENOUGH:
            message = f"It does not explore {when} an episode's first step."
            hint = "Find each place where an action is chosen. Does each use the same epsilon?"
            return Cause(message, hint, max(part, key=lambda s: len(taken[s]) * s.epsilon))
    if not due:
        return Cause(f"It explores although epsilon should be 0. {counted}", None, example)
    if not seen:
        return Cause(f"It never explores where epsilon should be {rate:.3g}.", None, example)
    fitting = min(rate * seen / due, 1.0)
    how = "too often" if seen > due else "too seldom"
    where = f"where epsilon should be {rate:.3g}, it acts as if it were about {fitting:.2g}"
    return Cause(f"It explores {how}: {where}. {counted}", None, example)


def _worse(taken: Taken, pool: list[Situation]) -> tuple[int, float, int]:
    """Return how often a worse action was taken, how often one should be, and out of how many."""
    seen = sum(action in s.worse for s in pool for action in taken[s])
    due = sum(len(taken[s]) * s.chance_of(s.worse) for s in pool)
    return seen, due, sum(len(taken[s]) for s in pool)


def _surprise(taken: Taken, pool: list[Situation]) -> float:
    seen, due, _ = _worse(taken, pool)
    return (seen - due) / math.sqrt(due + 1)


def _is_absent(taken: Taken, pool: list[Situation]) -> bool:
    seen, due, _ = _worse(taken, pool)
    return due > ENOUGH and seen == 0

"""The steps of a lesson as a picture, up to the first after which the table is wrong."""

from collections.abc import Sequence

from rlgrade.checks.tabular.dyna.lessons import ACTIONS, STATES, Lesson
from rlgrade.checks.tabular.dyna.replay import Table, is_near
from rlgrade.checks.walks import figures, listed, walk
from rlgrade.pictures import Stride, Walk


def lesson_walk(lesson: Lesson, tables: Sequence[Table], right: Table | None) -> Walk:
    """`right` is what the last of the tables should be, if no draw has a say in that."""
    steps, episode, number = [], 1, 0
    for t, (move, after) in enumerate(zip(lesson.moves, tables, strict=False)):
        before = tables[t - 1] if t else (0.0,) * len(after)
        due = right if t == len(tables) - 1 else after
        own = move.s * ACTIONS + move.a
        wrong = (i for i in (own, *range(len(after))) if due and not is_near(due[i], after[i]))
        at, number = next(wrong, own), number + 1
        old, expected, actual = figures(before[at], (due or after)[at], after[at])
        update = f"Q{list(divmod(at, ACTIONS))}", old, expected if due else "", actual
        steps.append(Stride(episode, number, *move, False, *update))
        if move.terminated:
            episode, number = episode + 1, 0
    row = before[move.s_next * ACTIONS :][:ACTIONS]
    facts = [
        "Each step is one call of learn, with its planning.",
        f"Just before the marked step, Q[{move.s_next}] was {listed(row)}.",
    ]
    names = "gamma", "alpha", "planning_steps", *["kappa"] * bool(lesson.kappa)
    settings = {name: getattr(lesson, name) for name in names}
    return walk((STATES, ACTIONS), settings, steps, len(steps) - 1, facts)

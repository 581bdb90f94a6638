"""Probes in which the law of every action is known, whatever the learner's update gets wrong.

Each action pays its own value and the best are worth 0, so no discount, mask or step size can
change which actions are best.
"""

from collections import defaultdict

import numpy as np

from rlgrade.checks.choices import FIRST, LATER, Choices, Situation
from rlgrade.checks.learners.memory import Memory, require_new_luck
from rlgrade.checks.learners.trials import Run
from rlgrade.checks.mismatch import Mismatch

NEARING = "as epsilon nears its lowest value"


def rows(actions: int, *, tied: bool) -> tuple[tuple[float, ...], ...]:
    def row(best: set[int]) -> tuple[float, ...]:
        return tuple(0.0 if a in best else -1.0 - a / 4 for a in range(actions))

    if tied:
        level = (-1.0,) * (actions - 2) + (0.0, 0.0)  # the worse actions tie too
        return row({1, actions - 1}), row(set(range(actions))), row({0, 1, actions - 2}), level
    return row({1}), row({actions // 2})


def negative_rows(actions: int) -> tuple[tuple[float, ...], ...]:
    return (tuple(-1.0 if a == actions // 2 else -2.0 - a / 4 for a in range(actions)),)


def close_rows(actions: int) -> tuple[tuple[float, ...], ...]:
    """Negative values, whose runner-up is distinct even in single precision, but only just."""
    (row,) = negative_rows(actions)
    return ((-1.000004, *row[1:]),) if actions > 1 else (row,)


def observe(
    run: Run, choices: Choices, epsilons: list[float], *, memory: Memory, forgetful: bool = False
) -> bool:
    """Add the run's choices, unless its table shows that the best actions were other ones.

    A `forgetful` learner may lose an episode's last update, which leaves that entry in doubt.
    """
    require_new_luck(run)
    world, planted = run.trial.world, run.trial.table
    Q = np.zeros((world.states, world.actions)) if planted is None else planted
    table = [tuple(row) for row in Q.tolist()]
    seen = []
    later = NEARING if world.lasting and len(world.lasting) > 1 else LATER
    doubted: dict[int, set[int]] = defaultdict(set)
    just_changed = None  # the state whose row may have changed after this action was picked
    for move in run.moves:
        row = table[move.state]
        is_unsure = move.state == just_changed or (forgetful and doubted[move.state])
        just_changed = move.state if row[move.action] != move.reward else None
        if move.episode < len(epsilons) and not is_unsure:
            when = later if move.time else FIRST
            seen.append((move, Situation(row, epsilons[move.episode], when)))
        if forgetful and not (move.terminated or move.truncated):
            doubted[move.state].discard(move.action)
        elif forgetful and row[move.action] != move.reward:
            doubted[move.state].add(move.action)
        if row[move.action] != move.reward:
            table[move.state] = (*row[: move.action], move.reward, *row[move.action + 1 :])
    if run.finished and not forgetful:
        ours, theirs = np.array(table), np.array(run.table)
        same_best = np.array_equal(*(Q.max(axis=1, keepdims=True) == Q for Q in (ours, theirs)))
        robust = max(world.rewards[0]) == 0
        if not (same_best if robust else np.allclose(ours, theirs, atol=1e-4)):
            return False
    for move, situation in seen:
        choices.actions[situation].append(move.action)
    memory.add(seen, lambda: run.repeat(""))
    return bool(seen)


def require_first_index(choices: Choices) -> None:
    for situation, actions in choices.actions.items():
        if situation.epsilon == 0 and set(actions) != {situation.best[0]}:
            raise Mismatch(
                "biased-ties",
                f"Asked to take the lowest tied index, it took {sorted(set(actions))} "
                f"for the values {list(situation.row)}.",
                hint="Does the argument that sets the tie rule reach the line that chooses?",
                call=choices.repeat(situation),
            )

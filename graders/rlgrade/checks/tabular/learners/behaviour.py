"""Probes in which the law of every action is known, and the values that it was chosen from.

Each action pays its own value and the best are worth 0, so no discount, mask or step size can
change which actions are best. Where another slip does, the learner's own update is followed.
"""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from itertools import takewhile

import numpy as np

from rlgrade.checks.chance.choices import FIRST, LATER, Choices, Situation
from rlgrade.checks.chance.evidence import Events, Test
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.tabular.learners.diagnosis import Diagnosis
from rlgrade.checks.tabular.learners.memory import Memory, require_new_luck
from rlgrade.checks.tabular.learners.replay import Replay, UpdateRule, near
from rlgrade.checks.tabular.learners.trials import Move, Run

NEARING = "as epsilon nears its lowest value"
CLEAR = 7.0  # a log likelihood ratio, which a wrong rate reaches less than once in a thousand

Row = tuple[float, ...]
Epsilons = list[list[float | None]]  # by episode and time
View = Callable[[Run, Epsilons], list[tuple[Move, Row]]]


def observe(
    view: View, memory: Memory, run: Run, epsilons: Epsilons, *, spares_best: bool, tied: bool
) -> list[tuple[Situation, int]] | None:
    """Return the choices whose law is known, or None if the learner's values are not.

    An exploring step that `spares_best` has no one law where the best actions are `tied`.
    """
    require_new_luck(run)
    lasting, known = run.trial.world.lasting, view(run, epsilons)
    later = NEARING if lasting and lasting.start > 2 else LATER
    seen = [
        (move, _situation(row, epsilon, later if move.time else FIRST, spares_best))
        for move, row in known
        if (epsilon := epsilons[move.episode][move.time]) is not None
        and (tied or not spares_best or row.count(max(row)) == 1)
    ]
    memory.add(seen, lambda: run.repeat())
    return [(situation, move.action) for move, situation in seen] if known else None


@lru_cache(maxsize=4096)
def _situation(row: Row, epsilon: float, when: str, spares_best: bool) -> Situation:
    return Situation(row, epsilon, when, spares_best and min(row) < max(row))


def is_above_half(choices: Choices) -> bool:
    """Whether it is clear that the learner explores at the right rate, and not at half of it."""
    seen = due = 0.0
    for situation, actions in choices.actions.items():
        if situation.when != FIRST:  # those are mostly of the brief episodes, at other rates
            seen += sum(map(actions.count, situation.worse))
            due += len(actions) * situation.chance_of(situation.worse)
    return not due or seen * math.log(2) - due / 2 > CLEAR


def as_planned(run: Run, epsilons: Epsilons) -> list[tuple[Move, Row]]:
    """Each entry takes its action's reward, unless the table shows other actions to be best."""
    if run.trial.initial:  # then the best actions depend on how far each entry has come
        return _as_replayed(run, epsilons, rule=UpdateRule(), as_believed=True)
    table = _start(run)
    seen = _before_each(table, ((move, move.reward) for move in run.moves))
    if not run.finished or table == list(map(tuple, run.table)):
        return seen
    ours, theirs = np.array(table), np.array(run.table)
    same_best = np.array_equal(*(Q.max(axis=1, keepdims=True) == Q for Q in (ours, theirs)))
    robust = max(run.trial.world.rewards[0]) == 0
    return seen if (same_best if robust else np.allclose(ours, theirs, atol=1e-4)) else []


def views_despite(diagnosis: Diagnosis) -> list[View]:
    """Return the ways in which a learner with this wrong update may see its table."""
    untouched = partial(_untouched, starts_right=diagnosis.starts_right)
    if (rule := diagnosis.rule) is None:
        if not (diagnosis.starts_right and diagnosis.is_online):
            return [untouched]
        views: list[View] = [as_planned]
    else:
        # One that updates the wrong state may choose in that state too, or in the right one.
        sides = (True, False) if rule.state else (True,)
        views = [partial(_as_replayed, rule=rule, as_believed=side) for side in sides]
    return [partial(_either, view, untouched) for view in views]


def _either(first: View, second: View, run: Run, epsilons: Epsilons) -> list[tuple[Move, Row]]:
    return first(run, epsilons) or second(run, epsilons)


def _as_replayed(
    run: Run, epsilons: Epsilons, *, rule: UpdateRule, as_believed: bool
) -> list[tuple[Move, Row]]:
    if not run.finished:
        return []
    replay = Replay(run, rule)
    try:
        updates = replay.updates()
    except (ArithmeticError, ValueError):
        return []
    last = {written.move[:2]: written.after for written in updates}
    sure = list(takewhile(lambda written: written.is_sure, updates))
    if sure == updates and not all(near(last[s, a], run.table[s][a]) for s, a in last):
        return []
    table = [tuple(row) for row in replay.initial]
    places = None if as_believed else run.moves
    seen = _before_each(table, ((written.move, written.after) for written in sure), places)
    return [(move, row) for move, row in seen if _is_clear(row, run.trial.initial)]


@lru_cache(maxsize=4096)
def _is_clear(row: Row, initial: float) -> bool:
    """Whether rounding cannot have changed which actions are best."""
    best = max(row)
    rivals = [value for value in row if near(best, value)]
    return all(map(math.isfinite, row)) and (len(rivals) == 1 or set(rivals) in ({0}, {initial}))


def _untouched(run: Run, epsilons: Epsilons, *, starts_right: bool) -> list[tuple[Move, Row]]:
    """No update bears on a choice in a new state, or on one made with epsilon 1."""
    table, visited, seen = _start(run), set(), []
    for move in run.moves:
        is_new = starts_right and move.state not in visited
        if is_new or epsilons[move.episode][move.time] == 1:
            seen.append((move, table[move.state]))
        visited.add(move.state)
    return seen


def _start(run: Run) -> list[Row]:
    return list(map(tuple, run.trial.start.tolist()))


def _before_each(
    table: list[Row], updates: Iterable[tuple[Move, float]], places: list[Move] | None = None
) -> list[tuple[Move, Row]]:
    """Make the updates, and return the row of each choice: its own, or that of its `places`."""
    seen = []
    just_changed = None  # the state whose row may have changed after this action was picked
    for index, (move, value) in enumerate(updates):
        choice = places[index] if places else move
        if choice.state != just_changed:
            seen.append((choice, table[choice.state]))
        row, just_changed = table[move.state], None
        if row[move.action] != value:
            table[move.state] = (*row[: move.action], value, *row[move.action + 1 :])
            just_changed = move.state
    return seen


def first_index_tests(choices: Choices, spares_best: bool) -> list[Test]:
    """Where epsilon cannot be set to 0, a later tied action must be no likelier than exploring."""
    events = Events()
    for situation, actions in choices.actions.items():
        if situation.epsilon and (later := situation.best[1:]):
            chance = situation.epsilon * len(later) / (len(situation.row) - spares_best)
            events.add(sum(map(actions.count, later)), len(actions), chance)

    def report() -> Mismatch:
        return Mismatch(
            "biased-ties",
            "Asked to take the lowest tied index, it takes the others more often than exploring "
            "explains.",
            call=choices.repeat(next(s for s in choices.actions if len(s.best) > 1)),
            expected=f"about {events.expected:.0f} times in {events.tries}",
            actual=events.happened,
        )

    return [(events, report)] if events.happened > events.expected else []

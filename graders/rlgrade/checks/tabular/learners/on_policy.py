"""How SARSA chooses its next action: for which state, and at a time limit, where none is taken."""

from collections import Counter
from itertools import pairwise

from rlgrade.checks.chance.choices import Choices, Situation
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.tabular.learners.behaviour import Epsilons
from rlgrade.checks.tabular.learners.diagnosis import explanation
from rlgrade.checks.tabular.learners.replay import UpdateRule, any_next
from rlgrade.checks.tabular.learners.task import Task
from rlgrade.checks.tabular.learners.trials import Run

STALE = "the next action is chosen for the state that was left, not for the one that was reached."


def require_new_state(run: Run, epsilons: Epsilons) -> None:
    """Correct code makes each counted choice with a chance below 0.1, so fails below 1e-20."""
    if run.trial.table is None:
        return
    best = (run.trial.table == run.trial.table.max(axis=1, keepdims=True)).tolist()
    stale = [
        best[last.state][move.action] and not best[move.state][move.action]
        for last, move in pairwise(run.moves)
        if move.time
        and (epsilon := epsilons[move.episode][move.time]) is not None
        and epsilon <= 0.1
        and best[last.state] != best[move.state]
    ]
    if len(stale) >= 100 and sum(stale) > 0.55 * len(stale):
        raise Mismatch("state-not-advanced", f"After a step, {STALE}", call=run.repeat())


def observe_unseen(task: Task, run: Run, _: Epsilons) -> list[tuple[Situation, int]] | None:
    """Return the actions that SARSA drew for its targets, read off the values that it wrote."""
    updates = run.finished and explanation(run, UpdateRule(any_next))
    when, others = "at a time limit" if task.next_action == "taken" else "", task.explores != "all"
    return [
        (Situation(tuple(row), task.epsilon_at(run.trial, move.episode, 0), when, others), choice)
        for move, row, _, _, choice, *_ in (updates or [])[: run.trial.episodes]
        if not move.terminated and len(set(row)) == len(row)
    ] or None


def named(task: Task, failure: Mismatch, choices: Choices) -> Mismatch:
    """Say what is wrong with the actions drawn for the targets, which have failed a test."""
    drawn = Counter(action for actions in choices.actions.values() for action in actions)
    (best,), call = next(iter(choices.actions)).best, failure.finding.call
    is_always = task.next_action == "drawn"
    where = "In every update" if is_always else "At a time limit"
    if set(drawn) == {best}:
        message = f"{where}, the target uses the best next action."
        return Mismatch("off-policy-target", message, call=call, other_algorithm=is_always)
    if drawn[best - 1] > drawn.total() / 2:  # the best action of the states that were left
        return Mismatch("state-not-advanced", f"{where}, {STALE}", call=call)
    failure.finding.message = f"{where}, the target's action is drawn. {failure.finding.message}"
    return failure

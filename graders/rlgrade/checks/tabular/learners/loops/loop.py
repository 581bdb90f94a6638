"""What the checks of Monte Carlo control, double Q-learning, n-step returns and traces share."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np

from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.student import Student
from rlgrade.checks.tabular.learners.account import plain_walk
from rlgrade.checks.tabular.learners.behaviour import Epsilons, Row, View, views_despite
from rlgrade.checks.tabular.learners.diagnosis import (
    Diagnosis,
    MoreRuns,
    OneStep,
    diagnose,
)
from rlgrade.checks.tabular.learners.learner import Learner
from rlgrade.checks.tabular.learners.loops.trials import LoopPlanner
from rlgrade.checks.tabular.learners.on_policy import STALE
from rlgrade.checks.tabular.learners.plans import Planner
from rlgrade.checks.tabular.learners.replay import UpdateRule
from rlgrade.checks.tabular.learners.slips import right_updates
from rlgrade.checks.tabular.learners.slips.slip import Slip
from rlgrade.checks.tabular.learners.slips.steps import bookkeeping, step_sizes
from rlgrade.checks.tabular.learners.trials import Move, Run

SETTLED = 60  # visits to a state, by which any table has met each of its actions


@dataclass(eq=False)
class Loop(Learner):
    """A `Learner`, with its settings and criteria, that makes its own tables of zeros.

    `train` takes `env`, `episodes` and `gamma`, and never `Q`, `visits` or `initial`. Gamma is also
    tried at 0 and at 1, and `sizes="fixed"` leaves out the probes that need more states. The replay
    searches for the choices that the record does not show, and gives up on a run after 3,000 tries.

    A subclass gives its `update()` rule and its `slips()`. `extra` names further arguments with the
    values to try, and `delay` says how long an update waits.
    """

    method: Literal["sarsa"] = field(default="sarsa", init=False)

    planner: ClassVar[type[Planner]] = LoopPlanner
    needs: ClassVar[tuple[str, ...]] = ("env", "alpha", "gamma")
    stale_hint: ClassVar[str] = "Which table does the choice read, and when is it updated?"

    def __post_init__(self) -> None:
        super().__post_init__()
        if missing := {*self.needs, *self.extra} - self.varies:
            raise TypeError(f"train must take `{min(missing)}`, or `given` must name it")
        if refused := self.varies & {"Q", "visits", "initial"}:
            raise TypeError(f"{self.title} makes its own tables, so train cannot take {refused}")
        if self.initial:
            raise TypeError(f"{self.title} starts from zeros")

    @abstractmethod
    def update(self) -> UpdateRule:
        """Return the right rule, for which a time limit is not an ending."""

    def updates(self) -> list[UpdateRule]:
        """Return every rule that the course allows."""
        return right_updates(self, self.update())

    @abstractmethod
    def slips(self) -> list[Slip]:
        """Return the likelier mistakes first."""

    def delay(self, run: Run) -> float:
        """Return how many more steps an update waits for, if the episode lasts."""
        return 0

    def evident(self, student: Student, runs: list[Run]) -> Mismatch | None:
        """Name a fault that shows without a search among the slips."""
        apart = self._more(student, "apart")
        needs_rewards = apart and not np.any(apart[0].table)  # or else a value shows no leak
        faults = [*map(_not_finite, runs), *map(_leak, apart if needs_rewards else ())]
        return next(filter(None, faults), None)

    def common_slips(self) -> list[Slip]:
        """Return those in how far an entry moves, and in which entry it is."""
        is_counted = isinstance(self.course.alpha, str)
        sizes = [one for one in step_sizes(self) if is_counted or one.code != "wrong-visit-count"]
        return [*sizes, *bookkeeping(self)]

    def check_exploration(self, student: Student) -> None:
        try:
            super().check_exploration(student)
        except (Mismatch, ExceptionGroup):
            runs = self._more(student, "greedy")
            if runs and "epsilon" in self.varies and not self.diagnosis(student):
                self._name_wrong_values(runs)
                self._name_blindness(self._more(student, "blind"))
            raise

    def _name_wrong_values(self, runs: list[Run]) -> None:
        """Tell a greedy choice from the wrong values apart from exploring, which never stops."""
        does_settle = False
        for run in runs:
            rows, visits = dict(self._as_planned(run, [])), Counter[int]()
            worse, late = {m for m, row in rows.items() if row[m.action] < max(row)}, []
            for move in rows:
                visits[move.state] += 1
                if visits[move.state] > SETTLED:
                    late.append(move)
            does_settle |= bool(late) and worse.isdisjoint(late)
            if worse and does_settle:
                message = (
                    "With epsilon 0 it does not explore, yet it takes actions that its updates "
                    "should already have shown to be worse."
                )
                raise Mismatch("not-greedy", message, hint=self.stale_hint, call=run.repeat())
            before = [(rows[last], m) for last, m in pairwise(late) if m.time == last.time + 1]
            if worse and before and all(row[move.action] == max(row) for row, move in before):
                raise Mismatch("state-not-advanced", f"After a step, {STALE}", call=run.repeat())

    def _name_blindness(self, runs: list[Run]) -> None:
        def is_blind(run: Run) -> bool:
            paid_most = [move.reward == 0 for move in run.moves[len(run.moves) // 2 :]]
            return sum(paid_most) < len(paid_most) * (1 / run.trial.world.actions + 0.12)

        if runs and all(map(is_blind, runs)):
            raise Mismatch(
                "not-greedy",
                "Whatever epsilon is, it takes the best action no more often than chance does.",
                hint=self.stale_hint,
                call=runs[0].repeat(),
                other_algorithm=True,
            )

    @cached_property
    def _right(self) -> list[UpdateRule]:
        return self.updates()

    def _diagnose(self, student: Student, runs: list[Run]) -> Diagnosis:
        kind = _WholeRun(partial(self.evident, student))
        return diagnose(runs, self._right, self.slips, partial(self._more, student), kind)

    def _as_planned(self, run: Run, epsilons: Epsilons) -> list[tuple[Move, Row]]:
        """Each entry takes its action's reward when its update is due."""
        world, delay, seen = run.trial.world, self.delay(run), []
        table = [(0.0,) * world.actions] * world.states
        for moves in run.episodes:
            made, just_changed = 0, None  # an action may be picked before the latest update
            for move in moves:
                if move.state != just_changed:
                    seen.append((move, table[move.state]))
                just_changed = None
                while made < len(moves) and (made + delay <= move.time or move is moves[-1]):
                    (state, action, reward), made = moves[made][:3], made + 1
                    if (row := table[state])[action] != reward:
                        table[state] = (*row[:action], reward, *row[action + 1 :])
                        just_changed = state
        if not run.finished:
            return seen
        theirs = np.reshape(run.table, (world.states, -1, world.actions)).sum(axis=1)
        best = (Q.max(axis=1, keepdims=True) == Q for Q in (np.array(table), theirs))
        return seen if np.array_equal(*best) else []

    def _views_despite(self, diagnosis: Diagnosis) -> list[View]:
        """Without a discount, what a target bootstraps on changes no value."""
        rule, right = diagnosis.rule, self._right[0]
        if rule and replace(rule, ends=right.ends, future=right.future) == right:
            return [self._as_planned]
        starts_right = diagnosis.starts_right and not (rule and (rule.state or rule.start))
        return views_despite(Diagnosis(None, starts_right=starts_right, is_online=False))


@dataclass
class _WholeRun(OneStep):
    """No one step makes an entry, so the slips of other algorithms show in other ways."""

    find: Callable[[list[Run]], Mismatch | None]
    effort = 3000  # a loop that overruns its episodes may leave any number of tosses to try

    def evident(self, runs: list[Run]) -> Mismatch | None:
        return self.find(runs)

    def rival(self, runs: list[Run], more: MoreRuns) -> None:
        return None


def _not_finite(run: Run) -> Mismatch | None:
    for state, column in np.argwhere(~np.isfinite(run.table))[:1].tolist():
        name, call = run.entry(state, column), run.repeat()
        return Mismatch(
            "wrong-value",
            f"{name} is not a finite number after these steps.",
            hint="Can a count, or a power of gamma, be zero where you divide by it?",
            call=call,
            actual=run.table[state][column],
            picture=plain_walk(run),
        )
    return None


def _leak(run: Run) -> Mismatch | None:
    """Name a reward that reached an episode which shares no state with its own."""
    paid = [move for move in run.moves if move.reward]
    table, visited = np.array(run.table), [move.state for move in run.moves]
    if not paid or np.delete(table, visited, axis=0).any():
        return None  # one that writes where it has not been has another fault
    for move in run.moves:
        if move.episode != paid[0].episode and table[move.state].max() > 0:
            column = int(table[move.state].argmax())
            name, call = run.entry(move.state, column), run.repeat()
            return Mismatch(
                "leak-across-episodes",
                f"A reward of episode {paid[0].episode + 1} reached {name}, although state "
                f"{move.state} occurred only in episode {move.episode + 1}, which paid nothing.",
                call=call,
                expected=0.0,
                actual=run.table[move.state][column],
                picture=plain_walk(run, move),
            )
    return None

"""Trials for a learner that makes its own tables, and whose updates may wait or reach back."""

from dataclasses import replace
from functools import cached_property
from itertools import chain, count, cycle
from typing import Any

from rlgrade.checks.tabular.learners.plans import Planner, Rows
from rlgrade.checks.tabular.learners.trials import Trial
from rlgrade.runtime.probes.world import World

PRIMED = 24  # episodes for four actions, nearly always enough to try each


class LoopPlanner(Planner):
    limit, repeats = 6, 4  # of the episodes that show how far an update reaches, and their worlds

    def elsewhere(self) -> list[Trial]:
        """Pairs recur within an episode, and so do states with another action."""
        few = 3 + (self.task.terminal == "zero")  # of which the last is kept for filling a budget
        sizes = [(few, 2), (few + 1, 2), (few, 3)] * self.repeats
        worlds = [self._world(*size, self.limit, ending=0.15) for size in sizes]
        worlds = [replace(world, used=(world.used or world.states) - 1) for world in worlds]
        trials = [self._trial(world, 3, 0.75) for world in worlds]
        gammas = chain([1.0, 0.0], cycle([0.5, 0.75]))
        longer = [replace(trial, gamma=gamma) for trial, gamma in zip(trials, gammas, strict=False)]
        # Gymnasium's cliff and taxi pay integers, which an array made from them would keep to.
        whole = self._world(few + 1, 2, self.limit, ending=0.0, rewards=((1, 3), (-1, 5)))
        return [*super().elsewhere(), *longer, replace(self._trial(whole, 2), gamma=0.75)]

    def apart(self) -> list[Trial]:
        """Three episodes share no state, and only the second is paid. In the first run none is."""
        pays = [0.0] * 4 + [1.0] * 4 + [0.0] * 6
        rewards = tuple((reward, reward) for reward in pays)
        paid = [self._line(3, 3, rewards, final) for final in (False, True, False, True)]
        return [self._line(3, 3, ((0.0, 0.0),), False), *paid]

    def exploration(self) -> list[Trial]:
        untied = self.untied
        return [
            self._steady(untied, 2, limit=40),  # its choices rest on updates within the episode
            *(
                self._steady(untied, *rate)
                for rate in [(15, 0.0), (50, 1.0), (70, 0.5), (70, 0.15)]
            ),
            self._steady(untied, max(400, self.span), 0.98, ending=1.0),  # a decay shows here
            self._steady(self._hopeful(), 20),
            self._steady(self._below_zero(), 50, ending=1.0),
        ]

    def ties(self) -> list[Trial]:
        late = [self._steady(self.tied, self.span, limit=1)] * callable(self.task.epsilon)
        turned = self.tied[1:] + self.tied[:1]
        return [self._steady(self.tied, 70), self._steady(turned, 40), *late]

    def greedy(self) -> list[Trial]:
        """Long enough for a learner that never explores to settle, however late its updates."""
        worlds = self.untied, self._hopeful(), self._below_zero()
        return [self._steady(rewards, 24, limit=40) for rewards in worlds]

    def blind(self) -> list[Trial]:
        """A learner that heeds its table does so with one of these, however it reads epsilon."""
        return [self._steady(self.untied, 30, epsilon, limit=20) for epsilon in (0.0, 0.5, 1.0)]

    def unseen(self) -> list[Trial]:
        """Each cut episode writes down the value that it bootstraps on."""
        primed, (row,) = PRIMED * -(-self.course.actions // 4), self.negative
        return [self._funnel(primed, 100, len(row), 1.0, ending=0.0, rewards=(row,))]

    def _funnel(self, primed: int, more: int, actions: int, step: float, **rest: Any) -> Trial:
        """After `primed` steps in the last state, each episode enters it from a new state."""
        episodes = self.fit(primed + more)
        world = self._world(episodes + 1, actions, 1, sink=True, primed=primed, **rest)
        world = replace(world, used=0, goal=1 if world.absorbing else None)
        return replace(self._trial(world, episodes, step), gamma=0.5)

    def _hopeful(self) -> Rows:
        """One action pays, and must be preferred to the untried ones from then on."""
        actions = self.course.actions
        return (tuple(float(action == actions // 2) for action in range(actions)),)

    def _below_zero(self) -> Rows:
        """Single precision only just tells the second best from the best."""
        is_close = self.course.actions > 1 and self.task.close_values == "distinct"
        return ((-1.000004, *self.negative[0][1:]),) if is_close else self.negative

    def _line(self, episodes: int, limit: int, rewards: Rows, final: bool) -> Trial:
        states = episodes * (limit + 1) + 2  # one for a goal, and one for filling a budget
        world = self._world(states, 2, limit, ending=0.0, rewards=rewards, final=final, line=True)
        world = replace(world, used=0, goal=states - 2 if world.absorbing else None)
        return replace(self._trial(world, episodes, 0.5), gamma=0.5)

    @cached_property
    def _turns(self) -> "count[int]":
        return count()

    def _trial(
        self, world: World, episodes: int, step: float = 0.25, epsilon: float = 0.625
    ) -> Trial:
        turn, trial = next(self._turns), super()._trial(world, episodes, step, epsilon)
        extra = {name: values[turn % len(values)] for name, values in self.task.extra.items()}
        return replace(trial, tables=self.task.tables, extra=extra)

    def _varied(
        self, states: int, actions: int, limit: int, gamma: float = 0.0, episodes: int = 0
    ) -> Trial:
        """Hidden choices multiply with each episode, so there are few."""
        return super()._varied(states, actions, limit, gamma, episodes or 3)

    def _steady(self, *args: Any, **kwargs: Any) -> Trial:
        """With no discount, an entry's target is its own reward, whichever the method."""
        return replace(super()._steady(*args, **kwargs), gamma=0.0)

"""The trials that each check puts a learner through."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from rlgrade.checks.numbers import Floats
from rlgrade.checks.tabular.learners.memory import LEVEL_STEPS
from rlgrade.checks.tabular.learners.task import Task
from rlgrade.checks.tabular.learners.trials import Trial
from rlgrade.runtime.probes.world import World

LONG_EPISODE = 200  # the longest limit among Gymnasium's own tabular worlds
LATE_STEPS = 1100  # that show a schedule's last value to be twice or a fifth of what it should
FEW_STATES = 6
SPANS = 160, 600, 2000, 6000  # episodes, in which a schedule may come to act greedily

Rows = tuple[tuple[float, ...], ...]


@lru_cache(maxsize=4096)
def filled(trial: Trial, fit: Callable[[int], int]) -> Trial:
    """Hide the trial's episodes among brief ones, for a learner that needs a larger budget."""
    own, total, world = trial.episodes, fit(trial.episodes), trial.world
    if total > own and world.start is not None:
        world = replace(world, among=range(total - own, total))
    elif total > own:
        used = min(world.used or world.states, max(world.states - 1, 2))
        world = replace(world, among=range(0, total, total // own)[:own], used=used)
    return replace(trial, world=world, episodes=total)


def span(epsilon: object) -> int:
    """Return the episodes after which half of the choices are greedy, or 0 if that is too many."""
    if callable(epsilon):
        return next((count for count in SPANS if epsilon(count - 1, count) <= 0.5), 0)
    return SPANS[0] * (epsilon != 1)


def _in(trial: Trial, **changes: Any) -> Trial:
    return replace(trial, world=replace(trial.world, **changes))


def _paying(actions: int, best: set[int], top: float = 0.0) -> tuple[float, ...]:
    return tuple(top if a in best else top - 1 - a / 4 for a in range(actions))


class Planner:
    """`fit` gives the number of episodes to ask for, in place of a smaller one.

    A `myopic` plan looks no step ahead, so that a wrong target changes no value.
    """

    def __init__(
        self, task: Task, rng: np.random.Generator, fit: Callable[[int], int], myopic: bool
    ) -> None:
        self.task, self.rng, self.fit, self.myopic = task, rng, fit, myopic
        self.course, self.varies = task.course, task.varies
        self.span = span(task.epsilon) or SPANS[0]
        self.size = _, actions = self.course.states, self.course.actions
        self.untied = _paying(actions, {1}), _paying(actions, {actions // 2})
        self.negative = (_paying(actions, {actions // 2}, -1.0),)
        bests = {1, actions - 1}, set(range(actions)), {0, 1, actions - 2}
        level = (-1.0,) * (actions - 2) + (0.0, 0.0)  # the worse actions tie too
        self.tied = (*(_paying(actions, best) for best in bests), level)

    def usual(self) -> list[Trial]:
        """Worlds of the course's size and discount, with every kind of ending."""
        trials = [self._varied(*self.size, 3, episodes=n) for n in (2, 0, 0, 0, 0, 0, 0, 0)]
        return [*trials[:-1], self._with_tiny_steps(trials[-1])]

    def lengthy(self) -> list[Trial]:
        """One episode that outlasts any typed limit, and often stays in its state."""
        limit = (LONG_EPISODE if self.task.has_env else self.course.limit) + 7
        world = self._world(*self.size, limit, ending=0.0, sticky=True)
        # With so many unseen actions, the search for those that explain a table would not end.
        is_seen = self.task.next_action == "taken"
        return [self._lasting(self._trial(world, 2), range(1))] if is_seen else []

    def in_numpy(self) -> list[Trial]:
        """A world of a teacher's own may answer in NumPy's scalars."""
        return [_in(self._varied(*self.size, 3), numpy=True) for _ in range(3 * self.task.has_env)]

    def elsewhere(self) -> list[Trial]:
        """Small worlds magnify mistakes, and other sizes and discounts expose typed constants."""
        states, has_env = max(self.size) + 3, self.task.has_env
        small = (3 + (self.task.terminal == "zero"), 2) if has_env else (4, 4)
        return [
            *(self._varied(*small, 2, 0.5, episodes=n) for n in (2, 2, 2, 3, 3, 3, 4, 4)),
            *(self._varied(*small, 4, 0.75) for _ in range(6)),
            *(self._in_debt(self._varied(*small, 4, 0.75)) for _ in range(2)),
            self._varied(states, self.course.actions + 2 if has_env else states, 5, 0.6),
            *(self._with_ties() for _ in range(2 * (self.task.method == "expected-sarsa"))),
        ]

    def long(self) -> list[Trial]:
        """Episodes as long as the course's, which test both the loop and a schedule's end."""
        if not self.task.has_env:
            return []
        limit = max(LONG_EPISODE, self.course.limit)
        count = 1 if "epsilon" in self.varies else -(-LATE_STEPS // limit)
        trials = [self._steady(self.untied, 3, 0.15, limit) for _ in range(count)]
        trials[0] = self._resumed(trials[0])
        return [self._lasting(trial, range(1, 2)) for trial in trials]

    def sparse(self) -> list[Trial]:
        """One state in four pays, so that steps which pay nothing come before one that does."""
        rewards = tuple((reward,) * self.course.actions for reward in (0.0, 0.0, 1.0, 0.0))
        worlds = [self._world(*self.size, 4, ending=0.2, rewards=rewards) for _ in range(24)]
        return [] if self.task.initial else [self._trial(world, 2) for world in worlds]

    def bandit(self) -> list[Trial]:
        """Any learner soon finds the best action of episodes that end at once."""
        world = self._world(*self.size, 2, ending=1.0, rewards=self.untied[:1])
        return [self._trial(world, 1000, epsilon=0.1)]

    def ties(self) -> list[Trial]:
        tied = self.tied
        if "epsilon" in self.varies:
            trials = [self._steady(tied, 120, 0.0), self._steady(tied[1:] + tied[:1], 60, 0.0)]
            return [*trials, self._level()] if self.myopic else trials
        trials = [self._steady(tied, 3, limit=150), self._resumed(self._steady(tied, 3, limit=150))]
        if callable(self.task.epsilon) or "schedule" in self.varies:  # it starts by exploring
            trials = [self._lasting(trial, range(1, 3)) for trial in trials]
        return [*trials, self._steady(tied, self.span, limit=1), self._level()]

    def first_ties(self) -> list[Trial]:
        """A fixed rule shows at once; but the learner must still explore under it."""
        if "epsilon" not in self.varies:
            return self.ties()[:2]
        return [self._steady(self.tied, 30, 0.0), self._steady(self.untied, 40, 0.6, ending=0.0)]

    def exploration(self) -> list[Trial]:
        untied, close = self.untied, self.negative
        if self.course.actions > 1 and self.task.close_values == "distinct":
            close = ((-1.000004, *close[0][1:]),)  # single precision only just tells it from -1
        if "epsilon" in self.varies:
            rates = [(0.0, 25), (1.0, 70), (0.5, 130), (0.15, 100)]
            return [
                *(self._steady(untied, episodes, epsilon) for epsilon, episodes in rates),
                _in(self._steady(untied, 50, 1.0), sticky=True),
                # A slow decay shows here. No other trial has this epsilon, to dilute the count.
                self._steady(untied, 600, 0.98, ending=1.0),
                self._steady(close, 60, 0.0, ending=1.0),
                *self._learning(),
            ]
        # Few, long episodes magnify an error in the schedule; many short ones test first steps.
        shapes = [(3, 200), (3, 200), (3, 200), (5, 130), (9, 70), (self.span, 1)]
        steady = [self._steady(untied, episodes, limit=limit) for episodes, limit in shapes]
        steady[:3] = (self._lasting(trial, range(1)) for trial in steady[:3])
        steady[::2] = map(self._resumed, steady[::2])
        steady[1] = _in(steady[1], sticky=True)
        # In the second of two episodes, epsilon has just fallen and most states are new.
        sudden = [self._steady(untied, 2, limit=limit) for limit in (30, 30, 1, 1, 1, 1)]
        return [
            *steady,
            self._steady(close, 2, limit=150),
            *(self._lasting(trial, range(1, 2)) for trial in sudden),
            self._level(),
            *self._at_the_bend(),
            *self._learning(),
        ]

    def floor(self) -> list[Trial]:
        """A schedule that aims a little too low shows best at twice its lowest value."""
        schedule, episodes = self.task.epsilon, self.fit(200)
        if not callable(schedule) or not self.task.has_env or "Q" not in self.varies:
            return []
        epsilons = np.array([schedule(i, episodes) for i in range(episodes)])
        middle = int(np.abs(epsilons - 2 * epsilons.min()).argmin())
        trials = [self._steady(self.untied, episodes, limit=LONG_EPISODE) for _ in range(2)]
        return [self._lasting(trial, range(middle, middle + 1)) for trial in trials]

    def unseen(self) -> list[Trial]:
        """Each episode is cut after one step, and writes down the value that it bootstraps on."""
        episodes, (row,) = self.fit(120), self.negative
        world = self._world(episodes + 1, len(row), 1, ending=0.0, sink=True)
        table = np.array([np.roll(row, -1)] * episodes + [row])  # another action is best at the end
        trial = self._trial(replace(world, goal=None, absorbing=False), episodes, step=1.0)
        return [replace(trial, table=table)]

    def _level(self) -> Trial:
        return self._steady(((0.0,) * self.course.actions,), 4, limit=LEVEL_STEPS)

    def _at_the_bend(self) -> list[Trial]:
        """With no short run to magnify it, a schedule one episode out shows where it flattens."""
        schedule, episodes = self.task.epsilon, self.fit(2)
        if not callable(schedule) or not self.task.has_env or not 20 < episodes < 400:
            return []
        bend = int(np.argmin([schedule(i, episodes) for i in range(episodes)]))
        trials = [self._steady(self.untied, episodes, limit=LONG_EPISODE) for _ in range(16)]
        return [self._lasting(trial, range(bend - 1, bend + 1)) for trial in trials]

    def _learning(self) -> list[Trial]:
        """The best actions change within an episode. With gamma 0, no wrong target hides how."""
        if not {"Q", "gamma", "alpha"} <= self.varies:
            return []
        world = self._world(*self.size, 80, ending=0.0, rewards=self.negative, final=True)
        return [self._lasting(replace(self._trial(world, 2, 1.0, 0.1), gamma=0.0), range(1, 2))]

    def _lasting(self, trial: Trial, episodes: range) -> Trial:
        return _in(trial, lasting=episodes) if self.task.has_env else trial

    def _in_debt(self, trial: Trial) -> Trial:
        """Every step costs, or a table that starts at zero would never have a row below it."""
        rewards = (_paying(trial.world.actions, {trial.world.actions // 2}, -1.0),)
        return _in(trial, rewards=rewards, ending=0.1) if trial.table is None else trial

    def _with_ties(self) -> Trial:
        """Best values that tie above zero, which an expectation must not count twice."""
        world = self._world(5, 4, 3, ending=0.7, rewards=((1.0, 1.0, -0.5, 1.0),))
        world = replace(world, rewards=(tuple(np.resize(world.rewards, world.actions).tolist()),))
        return self._trial(world, 40, step=1.0)

    def _resumed(self, trial: Trial) -> Trial:
        return trial if trial.visits is None else replace(trial, visits=trial.visits + 40)

    def _with_tiny_steps(self, trial: Trial) -> Trial:
        """As late in a long run, where a floor under the step size or a narrow count shows."""
        if trial.visits is not None:
            trial = replace(trial, visits=trial.visits + 1000)
        is_free = "alpha" in self.varies and not isinstance(trial.alpha, str)
        return replace(trial, alpha=2.0**-8) if is_free else trial

    def _world(self, states: int, actions: int, limit: int, **rest: Any) -> World:
        """Return a world that keeps every promise of the task's conventions."""
        task, course = self.task, self.course
        used = states if "Q" in self.varies else FEW_STATES  # zeros show nothing until revisited
        used, limit = min(used, states), min(limit, task.longest or limit)
        if task.sizes == "fixed":
            needs_all = rest.get("line") or rest.get("sink")  # see `Runner`, if they are too many
            states, actions = max(states * bool(needs_all), course.states), course.actions
            rows = rest.get("rewards", ())
            rest["rewards"] = tuple((row * actions)[:actions] for row in rows)
        start, goal = (course.start, course.goal) if states == course.states else (2, 1)
        if task.has_env:
            rest |= {"used": used if used < states else 0, "gym": task.api == "gym"}
        else:
            rest |= {"start": start, "goal": goal, "final": False}
        if task.terminal == "zero":
            spare = int(rest.get("start") != 1)
            rest |= {"absorbing": True, "goal": spare if rest.get("goal") is None else goal}
        seed = int(self.rng.integers(100_000))
        return World(seed, states, actions, limit, cuts=task.time_limit != "none", **rest)

    def _trial(
        self, world: World, episodes: int, step: float = 0.25, epsilon: float = 0.625
    ) -> Trial:
        shape = world.states, world.actions
        alpha = str(step) if isinstance(self.course.alpha, str) else step
        return Trial(
            world,
            episodes,
            self.course.gamma,
            alpha if "alpha" in self.varies else self.course.alpha,
            epsilon,
            np.zeros(shape) if "Q" in self.varies else None,
            np.zeros(shape, int) if "visits" in self.varies else None,
            float(self.task.initial),
        )

    def _planted(self, trial: Trial, table: Floats) -> Trial:
        if trial.world.absorbing:
            table[trial.world.goal] = 0
        return replace(trial, table=table)

    def _varied(
        self, states: int, actions: int, limit: int, gamma: float = 0.0, episodes: int = 0
    ) -> Trial:
        is_short = self.task.method == "sarsa"  # its unseen actions multiply with each episode
        episodes = episodes or (3 if is_short else 4 if "Q" in self.varies else 12)
        trial = self._trial(self._world(states, actions, limit, ending=0.3), episodes)
        rng, shape, size = self.rng, trial.start.shape, trial.start.size
        if "alpha" in self.varies:
            step = float(rng.choice([0.25, 0.75]))
            trial = replace(trial, alpha="2 / (3 + n)" if isinstance(trial.alpha, str) else step)
        if "initial" in self.varies:
            trial = replace(trial, initial=float(rng.choice([1.0, -0.5, 2.5])))
        if "Q" in self.varies:
            distinct = rng.permutation(np.arange(size) % 61 - 30 + (size < 30) * 27)
            trial = self._planted(trial, distinct.reshape(shape) / 4 + 0.125)
        if "visits" in self.varies:
            kind = rng.choice(["int64", "float64"])
            trial = replace(trial, visits=rng.integers(4, size=shape).astype(kind))
        return replace(trial, gamma=gamma) if gamma and "gamma" in self.varies else trial

    def _steady(
        self, rewards: Rows, episodes: int, epsilon: float = 0, limit: int = 0, ending: float = 0.1
    ) -> Trial:
        """Return a trial in which each entry takes its action's reward. See behaviour.py."""
        ending, final = (0.0, True) if limit else (ending, False)
        world = self._world(*self.size, limit or 5, ending=ending, rewards=rewards, final=final)
        if "Q" in self.varies:
            table = np.resize(rewards, self.size)
            trial = self._planted(self._trial(world, episodes, 0.0, epsilon), table)
        else:  # a whole step would make some wrong updates swing between 0 and the reward
            trial = self._trial(world, episodes, 0.75 if self.myopic else 1.0, epsilon)
        # A next value that is not the best, or not 0, could change which actions are best.
        looks_ahead = self.task.method != "q-learning" or self.task.initial
        if not (self.myopic or (looks_ahead and "Q" not in self.varies)):
            return trial
        if "gamma" in self.varies:
            return replace(trial, gamma=0.0)
        if "Q" in self.varies:
            return trial
        return replace(_in(trial, ending=1.0), episodes=episodes * (limit or 4))

"""One run of a student's learner in a probe, and what the grader makes of its record."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats
from rlgrade.checks.source import Code
from rlgrade.runtime.probes.world import RESET, Play, World

SIZES = "states", "actions", "limit", "start", "goal"
SETTINGS = "episodes", "gamma", "epsilon", "visits", "initial"
FORGED = "Your code interfered with the record of its steps."


@dataclass(frozen=True, eq=False)
class Trial:
    world: World
    episodes: int
    gamma: float
    alpha: float | str
    epsilon: float
    table: Floats | None = None  # planted, or else the learner makes its own
    visits: Floats | None = None
    initial: float = 0.0  # of each entry in a table of its own
    tables: int = 1  # that the learner keeps. The grader lays them side by side, as one
    extra: dict[str, Any] = field(default_factory=dict)  # settings that only some methods have

    @cached_property
    def step_size(self) -> Callable[[float], float]:
        return formula(self.alpha)

    @cached_property
    def start(self) -> Floats:
        shape = self.world.states, self.world.actions * self.tables
        return np.full(shape, self.initial) if self.table is None else self.table

    @cached_property
    def offered(self) -> dict[str, Any]:
        """The values that an adapter may take, or that `given` may put in the notebook."""
        alpha = Code(f"lambda n: {self.alpha}") if isinstance(self.alpha, str) else self.alpha
        values = {name: getattr(self.world, name) for name in ("seed", *SIZES)}
        values |= {name: getattr(self, name) for name in SETTINGS}
        return values | self.extra | {"alpha": alpha, "Q": self.table}


@cache
def formula(rule: float | str) -> Callable[[float], float]:
    """Return a number, or an expression in `n`, as a function of `n`."""
    function: Callable[[float], float] = eval(f"lambda n: {rule}")
    return function


class Move(NamedTuple):
    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool
    time: int
    episode: int


@dataclass(eq=False)
class Run:
    trial: Trial
    output: dict[str, Any]
    repeat: Callable[..., str]  # gives code that makes it again, and shows a named part of it too
    matters: Collection[str] = ()  # the settings, besides gamma, that bear on an update
    bootstraps: bool = True
    earlier: "Run | None" = None  # the call just before it
    episodes: list[list[Move]] = field(default_factory=list)
    table: list[list[float]] = field(default_factory=list)  # as the learner left it
    misplaced: tuple[Move | None, int] | None = None  # the move before, and the state then claimed
    is_delimited: bool = True  # whether `episodes` are the ones that the learner meant

    @cached_property
    def moves(self) -> list[Move]:
        return [move for episode in self.episodes for move in episode]

    @property
    def finished(self) -> bool:
        return "stopped" not in self.output

    @property
    def is_planned(self) -> bool:
        return "planned" in self.output

    @property
    def settings(self) -> dict[str, Any]:
        """Those that bear on an update, for a student to read."""
        names = [
            "gamma",
            *(n for n in ("alpha", "epsilon", *self.trial.extra) if n in self.matters),
        ]
        return {name: self.trial.offered[name] for name in names}

    def entry(self, state: int, column: int) -> str:
        """Return the name of an entry of `table`."""
        side, action = divmod(column, self.trial.world.actions)
        return f"Q{side + 1 if self.trial.tables > 1 else ''}[{state}, {action}]"

    def relive(self) -> None:
        """Play the world again from the logged actions. Nothing else in the log is trusted."""
        world, log = self.trial.world, self.output.get("log")
        if not isinstance(log, np.ndarray) or log.ndim != 1 or log.dtype.kind != "i":
            raise Mismatch("crash", FORGED)
        if np.any((log < RESET) | (log >= world.states * world.actions)):
            raise Mismatch("crash", FORGED)
        self.episodes, self.misplaced = self._played(by_endings=False)
        if world.start is None and self.misplaced:
            raise Mismatch("crash", FORGED)
        # Without `reset`, only the start state shows a new episode, and a learner may lose that.
        if world.start is not None and self.finished and len(self.episodes) != self.trial.episodes:
            episodes, misplaced = self._played(by_endings=True)
            if len(episodes) == self.trial.episodes and misplaced:
                self.episodes, self.misplaced = episodes, misplaced
                return
        self.is_delimited = self.misplaced is None

    def _played(self, by_endings: bool) -> tuple[list[list[Move]], tuple[Move | None, int] | None]:
        world, outcome = self.trial.world, Play(self.trial.world).outcome
        start, actions, limit = world.start, world.actions, world.limit if world.cuts else np.inf
        episodes: list[list[Move]] = []
        last: Move | None = None
        misplaced: tuple[Move | None, int] | None = None
        is_new, is_over, time, episode = True, False, 0, -1
        for entry in self.output["log"].tolist():
            if entry == RESET:
                is_new = True
                continue
            claimed, action = divmod(entry, actions)
            if start is not None and (is_over if by_endings else claimed == start):
                is_new = True
                if time == 1 and not is_over:
                    misplaced = misplaced or (last, claimed)
            if is_new:
                is_new, time, episode = False, 0, episode + 1
                state, last_step = world.opening(episode)
                episodes.append([])
            if claimed != state:
                misplaced = misplaced or (last, claimed)
            time += 1
            state, reward, terminated = outcome(claimed, action, time >= last_step)
            is_over = terminated or time >= limit
            step = claimed, action, reward, state, terminated, time >= limit, time - 1, episode
            episodes[-1].append(last := Move._make(step))
        return episodes, misplaced


def told(move: Move) -> str:
    ending = {
        (True, True): ", ending the episode just as its time ran out",
        (True, False): ", ending the episode",
        (False, True): ", and the time limit cut the episode short",
        (False, False): "",
    }[move.terminated, move.truncated]
    return (
        f"In step {move.time + 1} of episode {move.episode + 1}, action {move.action} in state "
        f"{move.state} paid {move.reward:g} and led to state {move.next_state}{ending}."
    )

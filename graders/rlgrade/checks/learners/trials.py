"""One run of a student's learner in a probe, and what the grader makes of its record."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats
from rlgrade.checks.source import Code
from rlgrade.probes.world import RESET, Play, World


@dataclass(frozen=True)
class Course:
    """The values that students know, and so may have typed in."""

    states: int
    actions: int
    gamma: float
    limit: int = 100
    start: int = 0
    goal: int | None = None
    alpha: float | str = 0.5  # a number, or an expression in the visit count `n`

    @classmethod
    def from_env(cls, env: Any, gamma: float, alpha: float | str = 0.5) -> "Course":
        spaces = env.observation_space, env.action_space
        if not all(hasattr(space, "n") and space.shape == () for space in spaces):
            raise TypeError("the spaces must be Discrete; or write Course(states, actions, gamma)")
        limit = getattr(env.spec, "max_episode_steps", None) or cls.limit
        start = int(env.reset(seed=0)[0])
        return cls(int(spaces[0].n), int(spaces[1].n), gamma, limit, start, alpha=alpha)


@dataclass(frozen=True, eq=False)
class Trial:
    world: World
    episodes: int
    gamma: float
    alpha: float | str
    epsilon: float
    table: Floats | None = None  # zeros, where the learner makes its own
    visits: Floats | None = None

    @cached_property
    def step_size(self) -> Callable[[float], float]:
        return step_size(self.alpha)

    @property
    def offered(self) -> dict[str, Any]:
        """What the function that trains the student's learner may take."""
        return {
            "seed": self.world.seed,
            "episodes": self.episodes,
            "gamma": self.gamma,
            "alpha": Code(f"lambda n: {self.alpha}") if isinstance(self.alpha, str) else self.alpha,
            "epsilon": self.epsilon,
            "Q": self.table,
            "visits": self.visits,
        }


@cache
def step_size(alpha: float | str) -> Callable[[float], float]:
    function: Callable[[float], float] = eval(f"lambda n: {alpha}")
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
    pasteable: Callable[[str], str]  # given an expression in which `{}` stands for this run
    earlier: "Run | None" = None  # the call just before it
    episodes: list[list[Move]] = field(default_factory=list)
    table: list[list[float]] = field(default_factory=list)  # as the learner left it
    misplaced: tuple[Move | None, int] | None = None  # the move before, and the state then claimed

    @cached_property
    def moves(self) -> list[Move]:
        return [move for episode in self.episodes for move in episode]

    @property
    def finished(self) -> bool:
        return "stopped" not in self.output

    def repeat(self, pick: str) -> str:
        """Return code that makes this run again, and shows it or what `pick` takes from it."""
        return self.pasteable("traced({})" + pick if pick else "show({})")

    def relive(self, through_env: bool) -> None:
        """Play the world again from the logged actions. Nothing else in the log is trusted."""
        world, play = self.trial.world, Play(self.trial.world)
        log = self.output["log"].tolist()
        last: Move | None = None
        for entry in log:
            if entry == RESET:
                last = None
                continue
            if not 0 <= entry < world.states * world.actions:
                raise Mismatch("crash", "Your code interfered with the record of its steps.")
            claimed, action = divmod(entry, world.actions)
            if not through_env and claimed == world.start:
                if last and not (last.terminated or last.truncated) and last.time == 0:
                    self.misplaced = self.misplaced or (last, claimed)
                last = None
            state = last.next_state if last else play.first_state(len(self.episodes))
            if claimed != state:
                if through_env:
                    raise Mismatch("crash", "Your code interfered with the record of its steps.")
                self.misplaced = self.misplaced or (last, claimed)
            if last is None:
                self.episodes.append([])
            time = last.time + 1 if last else 0
            next_state, reward, terminated = play.outcome(claimed, action)
            truncated = time + 1 >= world.limit
            episode = len(self.episodes) - 1
            terminated |= world.forces_end(episode, truncated)
            last = Move(claimed, action, reward, next_state, terminated, truncated, time, episode)
            self.episodes[-1].append(last)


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

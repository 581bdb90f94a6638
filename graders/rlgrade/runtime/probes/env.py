"""A probe as a learner meets it: a Gymnasium environment, or a `step` function."""

import random
import sys
from collections.abc import Iterator
from itertools import islice
from operator import index
from traceback import walk_stack
from types import CodeType, ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Discrete

from rlgrade.runtime.probes.world import RESET, SCHEDULE, Play, World
from rlgrade.runtime.seeding import reseed

SPARE_EPISODES = 2
SPARE_STEPS = 110  # enough to see where a loop that misses the limit does stop
WATCHED_DRAWS = 40


class Stop(BaseException):
    """The learner has broken the rules of an episode; the record shows how."""


class Probe(gymnasium.Env[int, int]):
    def __init__(self, world: World, episodes: int, *, seeded: bool, shared: bool = False) -> None:
        """A learner that is `seeded` is told its seed. A `shared` probe is a notebook's global."""
        self.world, self._episodes, self._seeded, self._shared = world, episodes, seeded, shared
        self.observation_space = Discrete(world.states)  # type: ignore[assignment]
        self.action_space = Discrete(world.actions, seed=world.seed + 1)  # type: ignore[assignment]
        self.nS, self.nA = world.states, world.actions
        self._max_episode_steps = world.limit if world.cuts else None
        self.spec = EnvSpec("Probe-v0", max_episode_steps=self._max_episode_steps)
        self.output: dict[str, Any] = {}
        self._start()

    def _start(self) -> None:
        world, self._play = self.world, Play(self.world)
        long = self._episodes if world.among is None else len(world.among)
        spare = SPARE_EPISODES * world.limit + SPARE_STEPS
        self._steps_left = self._episodes - long + long * world.limit + spare
        self._episode, self._time, self._last_step = 0, 0, world.opening(0)[1]
        self._state: int | None = None
        self._seed: int | None = None
        self._stepper: CodeType | None = None  # the notebook's statement that made the log
        self.log: list[int] = []  # RESET, or state * actions + action
        self.seeds: list[int | None] = []  # with which each episode was reset
        self.luck: list[float] = []  # a draw from the generator that each early `step` was given
        self.events: set[str] = set()  # "stopped", "planned" or "scheduled"

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if seed is not None:
            super().reset(seed=seed)
        self._prepare()
        if self._time:
            self._episode, self._seed = self._episode + 1, None
        self._seed = self._seed if seed is None else seed
        self._time, (self._state, self._last_step) = 0, self.world.opening(self._episode)
        return self._state if self.world.gym else (self._state, {"prob": 1})

    def step(self, action: int) -> Any:
        world = self.world
        if self._state is None:
            raise gymnasium.error.ResetNeeded("Cannot call env.step() before calling env.reset()")
        if not self._time:
            self.log.append(RESET)
            self.seeds.append(self._seed)
            if self._episode >= self._episodes + SPARE_EPISODES:
                self._steps_left = 0
        self._state, reward, terminated = self._move(self._state, action)
        answer: Any = self._state, reward, terminated, world.cuts and self._time >= world.limit
        if world.numpy:
            answer = np.int64(self._state), np.float64(reward), *np.array(answer[2:])
        if world.gym:
            is_cut = answer[3] and not terminated
            return *answer[:2], answer[2] | answer[3], {"TimeLimit.truncated": is_cut}
        return *answer, {"prob": 0.5}

    def transition(self, rng: Any, s: int, a: int) -> tuple[int, float, bool]:
        """Stands in for a home-made `step(rng, s, a)`."""
        self._prepare()
        if len(self.luck) < WATCHED_DRAWS and hasattr(rng, "random"):
            self.luck.append(float(rng.random()))
        if s == self.world.start:
            self._time = 0
        return self._move(range(self.nS)[s], a)

    def schedule(self, episode: int) -> float:
        self.events.add("scheduled")
        return SCHEDULE[episode % len(SCHEDULE)]

    def seed(self, seed: int | None = None) -> None:
        """The old way to seed an environment. A probe's luck follows from its world."""

    def render(self, *args: Any, **kwargs: Any) -> None:
        """Nobody is watching."""

    @property
    def P(self) -> dict[int, dict[int, "_Blank"]]:
        """Code may take sizes from this, as from Gymnasium's own, but it holds no dynamics."""
        return {s: dict.fromkeys(range(self.nA), _Blank(self, s)) for s in range(self.nS)}

    @property
    def unwrapped(self) -> gymnasium.Env[int, int]:
        return self if self.world.gym else _Unlimited(self)

    def __deepcopy__(self, memo: object) -> "Probe":
        return self  # a learner that works on a copy must still be recorded

    def _prepare(self) -> None:
        if self._stepper and self._stepper is not _statement():
            self._start()  # an earlier statement has only tried the world out
        if not self.log and not self._seeded:
            self.action_space.seed(self.world.seed + 1)
            _stir(self.world.seed)

    def _move(self, state: int, action: int) -> tuple[int, float, bool]:
        action = index(action)
        if not 0 <= action < self.nA:
            raise IndexError(f"action {action} does not exist: this world has {self.nA}")
        if self._shared and not self._stepper:
            self._stepper = _statement()
        if self._steps_left <= 0:
            self.events.add("stopped")
            raise Stop
        self._steps_left, self._time = self._steps_left - 1, self._time + 1
        outcome = self._play.outcome(state, action, self._time >= self._last_step)
        self.log.append(state * self.nA + action)
        return outcome


class _Blank(list[tuple[float, int, float, bool]]):
    """The outcomes of a pair in `P`: nothing happens. Only a planner goes through them."""

    def __init__(self, probe: Probe, state: int) -> None:
        super().__init__([(1.0, state, 0.0, False)])
        self._events = probe.events

    def __iter__(self) -> Iterator[tuple[float, int, float, bool]]:
        self._events.add("planned")
        return super().__iter__()


class _Unlimited(gymnasium.Wrapper[int, int, int, int]):
    """In Gymnasium's own worlds the time limit is a wrapper, which `unwrapped` leaves behind."""

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "env"), name)

    def step(self, action: int) -> tuple[int, Any, bool, bool, dict[str, Any]]:
        state, reward, terminated, _, info = self.env.step(action)
        return state, reward, terminated, False, info


def _statement() -> CodeType:
    codes = (frame.f_code for frame, _ in walk_stack(sys._getframe()))
    return next(code for code in codes if code.co_name == "<module>")


def _stir(seed: int) -> None:
    """Seed the callers' generators anew. A typed seed would give every trial the same luck."""
    reseed(seed)
    for frame, _ in islice(walk_stack(sys._getframe(3)), 6):
        held = list(frame.f_locals.values())
        for owner in [value for value in held if not isinstance(value, ModuleType | type)]:
            held += getattr(owner, "__dict__", {}).values()
        # A kernel's `Generator` is slow to test an instance, so first drop what cannot draw.
        for rng in [value for value in held if hasattr(type(value), "random")]:
            if isinstance(rng, np.random.Generator):
                rng.bit_generator.state = type(rng.bit_generator)(random.getrandbits(32)).state
            elif isinstance(rng, random.Random | np.random.RandomState):
                rng.seed(random.getrandbits(32))

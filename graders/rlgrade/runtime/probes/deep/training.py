"""Lead a DQN training loop along an itinerary, and record its actions and its gradients."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from numbers import Real
from types import FrameType
from typing import Any, ClassVar

import gymnasium
import numpy as np
import torch
from torch import nn

from rlgrade.runtime.probes.deep.broadcasts import PairWatcher
from rlgrade.runtime.probes.deep.gradients import Watching
from rlgrade.runtime.probes.deep.itinerary import ACTIONS, Itinerary

MARK = 1e-20  # left in the gradient of a state that is never met, to see whether it is cleared


class Halt(BaseException):
    """Not an Exception, so that `except Exception` lets it through."""


class Values(nn.Linear):
    used: ClassVar[dict[int, Any]] = {}  # the weights of the copies that were called, by address

    def __init__(self, states: int, gain: float = 1.0) -> None:
        super().__init__(states, ACTIONS)
        self.gain = gain

    def forward(self, obs: Any) -> Any:
        self.used[self.weight.data_ptr()] = self.weight
        values = super().forward(obs)
        return values if self.gain == 1 else self.gain * values


class Recorder(gymnasium.Env[Any, Any]):
    def __init__(self, plan: Itinerary) -> None:
        self.plan, self.online = plan, Values(plan.states, plan.gain)
        self.observation_space = gymnasium.spaces.Box(0.0, 1.0, (plan.states,))
        self.action_space = gymnasium.spaces.Discrete(ACTIONS, seed=np.random.default_rng())
        self.optimizer = Watching(self.online.parameters(), self._update)
        self.online.weight.register_hook(self._reach)
        self.steps: list[tuple[int, int]] = []  # the state and the action
        self.updates: list[dict[str, Any]] = []
        self.resets: list[tuple[int, Any]] = []  # the steps so far, and the seed
        self.targets: dict[bytes, int] = {}  # the step at which each copy's weights were first used
        self.state: int | None = None
        self.reached = self.overwritten = self.overran = False
        self._plant()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self.resets.append((len(self.steps), seed))
        self.state = self.plan.steps[len(self.steps)].state
        return self._observation() if self.plan.gym else (self._observation(), {})

    def step(self, action: Any) -> Any:
        if self.state is None:
            raise gymnasium.error.ResetNeeded("Cannot call env.step() before calling env.reset()")
        if not (action in range(ACTIONS) if type(action) is int else action in self.action_space):
            wanted = f"a whole number from 0 to {ACTIONS - 1}, and not a tensor"
            raise ValueError(f"env.step takes {wanted}. It got {action!r}")
        if len(self.steps) == self.plan.num_steps:
            self.overran = True
            raise Halt
        _, reward, next_state, terminated, truncated, _ = self.plan.steps[len(self.steps)]
        self.steps.append((self.state, int(action)))
        self.state = next_state
        if self.plan.gym:
            info = {"TimeLimit.truncated": not terminated} if truncated else {}
            return self._observation(), reward, terminated or truncated, info
        return self._observation(), reward, terminated, truncated, {}

    def is_overwritten(self) -> bool:
        return self.overwritten or not torch.equal(self.online.weight, self._planted)

    def _observation(self) -> Any:
        obs = np.zeros(self.plan.states, np.float32)
        obs[self.state] = 1
        return obs

    def _reach(self, gradient: Any) -> None:
        self.reached = True

    def _update(self) -> None:
        weight, held = self.online.weight, self.online.weight.grad
        gradient = np.zeros((1, ACTIONS)) if held is None else held.numpy().T
        states, actions = np.nonzero(gradient[:-1])
        copies = [used for address, used in Values.used.items() if address != weight.data_ptr()]
        for copy in copies:
            self.targets.setdefault(copy.detach().numpy().tobytes(), len(self.steps))
        self.updates.append(
            {
                "after step": len(self.steps),
                "gradient": np.column_stack([states, actions, gradient[states, actions]]),
                "stale": bool(gradient[-1, 0] and not gradient[-1, 1]),
                "has a copy": bool(copies),
            }
        )
        Values.used.clear()
        if held is not None:  # so that a loop which never clears it can be judged on the rest
            held.zero_()[0, -1] = MARK
        self.overwritten = self.is_overwritten()
        if self.plan.moving:
            self._plant()

    def _plant(self) -> None:
        table, bias = self.plan.weights(len(self.updates))
        self._planted = torch.tensor(table.T / self.plan.gain, dtype=torch.float32)
        self.online.weight.data.copy_(self._planted)
        self.online.bias.data.copy_(torch.tensor(bias / self.plan.gain))


def record(
    train: Callable[..., Any], plan: Itinerary, buffer: str = "", watch: bool = False
) -> dict[str, Any]:
    """An update's gradient is a list of rows: a state, an action, and the entry for the two."""
    env, watcher = Recorder(plan), PairWatcher()
    settings = plan.asked or plan.num_steps, plan.gamma, plan.epsilon, plan.batch_size
    Values.used.clear()
    with suppress(Halt), _arguments_of(buffer) as made, watcher if watch else nullcontext():
        train(env, env.online, env.optimizer, *settings, plan.sync_every, np.random.default_rng())
    return {
        "steps": np.array(env.steps, int).reshape(-1, 2),
        "updates": env.updates,
        "steps with a new target": list(env.targets.values())[1:],
        "resets": env.resets,
        "overran": env.overran,
        "reached": env.reached,
        "overwritten": env.is_overwritten(),
        "buffers": made,
        "pairs": watcher.pairs,
    }


@contextmanager
def _arguments_of(name: str) -> Iterator[list[list[Any]]]:
    """Collect the numbers with which each instance of the class of this name is made."""
    made: list[list[Any]] = []

    def notice(frame: FrameType, event: str, _: Any) -> None:
        code = frame.f_code
        if event == "call" and code.co_name == "__init__" and code.co_argcount:
            own, *given = (frame.f_locals.get(n) for n in code.co_varnames[: code.co_argcount])
            if type(own).__name__ == name:
                made.append([value for value in given if isinstance(value, Real)])

    before = sys.getprofile()
    sys.setprofile(notice if name else before)
    try:
        yield made
    finally:
        sys.setprofile(before)

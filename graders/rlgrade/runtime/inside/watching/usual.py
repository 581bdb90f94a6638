"""The values that parameters of well-known names usually take, in one small made-up task."""

import random
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from rlgrade.runtime.inside.old_gym import registration as old_gym
from rlgrade.runtime.recipes.describing import is_world, weights_of

Maker = Callable[[], Any]
STEPS = 6
WORLDS = ("FrozenLake-v1", "CartPole-v1", "MountainCar-v0")
COUNT = r"(n|num|nb|number_of|max|total)_?"
NEXT = r"(next_?|n_|new_|old_|prev_|last_|current_)?"
LATER = r"(_?(next|prime|new|t|tp1|p|\d))?_?"
STATE = rf"{NEXT}(s|state|obs|observation|x){LATER}"


@dataclass
class Task:
    states: int = 5  # a state is an index below this, or as many numbers
    actions: int = 3
    has_vectors: bool = False  # for states


task = Task()


def start_task() -> None:
    vars(task).update(vars(Task()))


def suit(instance: Any) -> None:
    """Make the task one that this object can act in."""
    if layers := [weight.shape for weight in weights_of(instance).values() if weight.ndim == 2]:
        widths = [outputs for outputs, _ in layers if outputs > 1]
        task.states, task.actions, task.has_vectors = (
            layers[0][1],
            min([task.actions, *widths]),
            True,
        )


def _numbers(*shape: int) -> Any:
    return np.round(np.random.uniform(-2, 2, shape), 2)


def _corner(number: float) -> Any:
    """A box that is cut into tiles has few dimensions."""
    task.states, task.has_vectors = 2, True
    return np.full(2, number)


def _chances(*shape: int) -> Any:
    return np.random.dirichlet(np.ones(shape[-1]), shape[:-1] or None)


def _flags() -> Any:
    return np.random.random(STEPS) < 0.3


def _one_of(*values: Any) -> list[Maker]:
    return [lambda: random.choice(values)]


def _episode() -> list[tuple[int, int, float]]:
    return [
        (random.randrange(task.states), random.randrange(task.actions), float(r))
        for r in _numbers(STEPS)
    ]


def _moves() -> dict[int, dict[int, list[tuple[float, int, float, bool]]]]:
    """A world's table as Gymnasium has it."""

    def outcomes() -> list[tuple[float, int, float, bool]]:
        reached = random.sample(range(task.states), 2)
        return [
            (p, s, float(_numbers()), False) for p, s in zip((0.25, 0.75), reached, strict=True)
        ]

    return {s: {a: outcomes() for a in range(task.actions)} for s in range(task.states)}


def _network() -> Any:
    nn = sys.modules["torch"].nn
    return nn.Sequential(nn.Linear(task.states, 4), nn.Tanh(), nn.Linear(4, task.actions))


def _arrays(make: Maker, *, learnt: bool = False) -> list[Maker]:
    """As a tensor first, where the notebook has imported torch. `learnt` ones have a gradient."""

    def tensor() -> Any:
        made = sys.modules["torch"].as_tensor(make())
        return made.float().requires_grad_(learnt) if made.is_floating_point() else made

    return [make, tensor]


USUAL: dict[str, list[Maker]] = {
    r"T|P|transition_?(prob\w*|matrix|model|function)": [
        lambda: _chances(task.states, task.actions, task.states),
        lambda: _chances(task.actions, task.states, task.states),
        lambda: _chances(task.states, task.states),
        _moves,
        lambda: STEPS,
    ],
    r"R|reward_?(matrix|table|model|function)": [
        lambda: _numbers(task.states, task.actions),
        lambda: _numbers(task.actions, task.states),
        lambda: _numbers(task.states, task.actions, task.states),
        lambda: _numbers(task.states),
        lambda: float(_numbers()),
    ],
    r"gamma|discount\w*|lam\w*|\w*decay\w*": _one_of(0.5, 0.8, 0.9),
    r"(\w+_)?eps(ilon)?(_\w+)?": _one_of(0.1, 0.3),
    r"alpha|lr|tau|beta|learning_rate|step_?size|clip\w*|\w+_coef\w*": _one_of(0.1, 0.3),
    r"theta|tol\w*|threshold": _one_of(1e-8),
    r"temp\w*|c|kappa|sigma|scale": _one_of(0.5, 2.0),
    r"\w*seed": [lambda: random.randrange(1000)],
    r"rng|generator|rand_generator|random_state": [np.random.default_rng, np.random.RandomState],
    r"device": _one_of("cpu"),
    rf"{COUNT}(states?|s|obs\w*|inputs?|features?)|(state|s|obs\w*|input)_(size|dim)": [
        lambda: task.states
    ],
    rf"{COUNT}(actions?|a|arms?|outputs?)|(action|act|a|output)_(size|dim)|k": [
        lambda: task.actions
    ],
    r"batch_size|h_size|n": _one_of(4),
    r"hidden\w*": [lambda: 4, lambda: (4,)],
    r"(\w+_)?(lows?|lower(_bounds?)?)": [lambda: _corner(-2.0)],
    r"(\w+_)?(highs?|upper(_bounds?)?)": [lambda: _corner(2.0)],
    r"tile_(width|size)s?": [lambda: _corner(0.75)],
    rf"({COUNT})?(tilings|tiles|bins)": _one_of(4),
    r"act(ion)?_space": [lambda: Discrete(task.actions), lambda: task.actions],
    r"(obs|observation|state)_space": [
        lambda: Discrete(task.states),
        lambda: Box(-2, 2, (task.states,)),
        lambda: task.states,
    ],
    rf"{COUNT}_\w+|episodes|steps|iterations|capacity|\w+_size|\w+_steps": _one_of(20),
    r"t|step|time\w*|count|i_episode|iteration": [lambda: random.randint(1, 30)],
    STATE: [
        lambda: random.randrange(task.states),
        *_arrays(lambda: _numbers(task.states).astype(np.float32)),
        _arrays(lambda: _numbers(STEPS, task.states))[1],
    ],
    rf"{NEXT}(a|action|arm){LATER}": [lambda: random.randrange(task.actions)],
    rf"(r|reward|target|g){LATER}": [lambda: float(_numbers())],
    r"(is_)?(done|terminated|terminal|truncated)": _one_of(False, False, True),
    r"dones|terminals|terminateds": [*_arrays(lambda: _flags().astype(float)), *_arrays(_flags)],
    r"actions": _arrays(lambda: np.random.randint(task.actions, size=STEPS)),
    rf"{NEXT}(states|observations)": _arrays(lambda: _numbers(STEPS, task.states)),
    rf"{NEXT}(rewards|returns|advantages|targets|values)": _arrays(lambda: _numbers(STEPS)),
    r"logits": _arrays(lambda: _numbers(STEPS, task.actions), learnt=True)[::-1],
    r"log_?probs?": _arrays(lambda: np.log(_chances(STEPS)), learnt=True)[::-1],
    r"old_log_?probs?": _arrays(lambda: np.log(_chances(STEPS)))[::-1],
    r"q_?(values|vals|row|s|next)|next_q\w*|row|preferences": _arrays(
        lambda: _numbers(task.actions)
    ),
    r"q_?(table|\d)?|action_values": [
        lambda: _numbers(task.states, task.actions),
        lambda: _numbers(task.actions),
    ],
    r"v|state_values|value_?(table|func\w*)": [lambda: _numbers(task.states)],
    r"policy|pi": [
        lambda: _chances(task.states, task.actions),
        lambda: np.random.randint(task.actions, size=task.states),
    ],
    r"probs|probabilities": _arrays(lambda: _chances(task.actions)),
    r"episode|trajectory": [_episode],
    r"\w*(net|network|model)|online": [_network],
    r"env|environment": [
        partial(make, id) for id in WORLDS for make in (gymnasium.make, old_gym.make)
    ],
    r"env_?(name|id)": [partial(str, id) for id in WORLDS],
}
BY_ANNOTATION: dict[str, list[Maker]] = {
    "bool": _one_of(False, True),
    "int": _one_of(1, 2),
    "float": _one_of(0.25, 0.5),
}


def usual_values(name: str, annotation: str, notebook: dict[str, Any]) -> list[Maker]:
    """Return ways to make a value for this parameter, the likeliest first."""
    worlds = [value for value in notebook.values() if "env" in name.lower() and is_world(value)]
    usual = _named(name) or BY_ANNOTATION.get(annotation, [])
    singular = re.sub(r"(?<=s)es$|s$|_(list|batch)$|^batch_", "", name)
    lists: list[Maker] = [partial(_several, make) for make in _named(singular) if singular != name]
    usual = lists + usual if "list" in f"{annotation} {name}".lower() else usual + lists
    return [*_one_of(worlds[-1]), *usual] if worlds else usual


def _named(name: str) -> list[Maker]:
    """Capitals count first, since `T` is a table and `t` a time."""
    spellings = name, name.lower(), re.sub(r"^init(ial)?_?|_(init|0)$", "", name.lower())
    known = (USUAL[names] for word in spellings for names in USUAL if re.fullmatch(names, word))
    usual = next(known, [])
    return usual[1:] if task.has_vectors and usual is USUAL[STATE] else usual


def _several(make: Maker) -> list[Any]:
    return [make() for _ in range(STEPS)]

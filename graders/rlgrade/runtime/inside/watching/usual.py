"""The values that parameters of well-known names usually take, in one small made-up task."""

import random
import re
import sys
from copy import deepcopy
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from rlgrade.runtime.inside.old_gym import registration as old_gym
from rlgrade.runtime.inside.watching.task import ACTIONS, COUNT, STATES, Maker, task

STEPS = 6
WORLDS = ("FrozenLake-v1", "CartPole-v1", "MountainCar-v0", "Pendulum-v1")
NEXT = r"(next_?|n_|new_|old_|prev_|last_|current_|curr?_)?"
LATER = r"(_?(next|prime|new|t|tp1|p|\d|id|idx|index))?_?"
STATE = rf"{NEXT}(s|state|obs|observation|x){LATER}"
# These name all that there are, unless they come with the rest of a batch.
LISTS = r"(all_|possible_|legal_|valid_|available_)?(states|actions|arms)"
BATCH = re.compile(r"(rewards|returns|dones|advantages|targets|probs|logits|next_states)")
SUCCESSES = re.compile(r"(?i)bernoulli|thompson|\.beta\(|betavariate|binomial")


def _numbers(*shape: int) -> Any:
    return np.round(np.random.uniform(-2, 2, shape), 2)


def _corner(number: float) -> Any:
    """A box that is cut into tiles has few dimensions."""
    task.states, task.has_vectors = 2, True
    return np.full(2, number)


def _chances(*shape: int) -> Any:
    return np.random.dirichlet(np.ones(shape[-1]), shape[:-1] or None)


def _both_ways() -> Any:
    """For each action, chances along both the rows and the columns: either may be what is meant."""
    shifts = np.array([np.random.permutation(np.eye(task.states)) for _ in range(3)])
    return np.einsum("kst,ak->sta", shifts, _chances(task.actions, 3))


def _flags() -> Any:
    return np.random.random(STEPS) < 0.3


def _reward() -> float:
    """Code that counts successes is right only for these."""
    return random.randrange(2) if SUCCESSES.search(task.code) else float(_numbers())


def _world_ids() -> list[str]:
    usual = WORLDS[1:] + WORLDS[:1] if "torch" in task.code else WORLDS
    return list(dict.fromkeys([*re.findall(r"'([\w-]+-v\d)'", task.code)[:2], *usual]))


def _worlds() -> list[Maker]:
    make = old_gym.make if "gym" in sys.modules else gymnasium.make
    own = _one_of(task.world) if task.world else []
    return [*own, *(partial(make, id) for id in _world_ids())]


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


def _textbook_mdp() -> tuple[Any, ...]:
    """States, actions, a table of chances for each action, rewards or costs, and the discount."""
    states, actions = tuple(range(task.states)), tuple(range(task.actions))
    tables = tuple(_chances(task.actions, task.states, task.states))
    return states, actions, tables, abs(_numbers(task.states, task.actions)) / 2, 0.9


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
    r"T|P|t_?probs?|trans(itions?)?_?(prob\w*|mat\w*|model|function|table)": [
        lambda: _chances(task.states, task.actions, task.states),
        lambda: _chances(task.actions, task.states, task.states),
        lambda: _chances(task.states, task.states),
        _both_ways,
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
    STATES: [lambda: task.states],
    ACTIONS: [lambda: task.actions],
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
    rf"{COUNT}_\w+|episodes|steps|iterations|epochs|horizon": _one_of(20),
    r"capacity|max_?len|\w+_size|\w+_steps": _one_of(20),
    r"t|step|time\w*|count|i_episode|iteration": [lambda: random.randint(1, 30)],
    STATE: [
        lambda: deepcopy(random.choice(task.visited)),
        lambda: random.randrange(task.states),
        *_arrays(lambda: _numbers(task.states).astype(np.float32)),
        _arrays(lambda: _numbers(STEPS, task.states))[1],
    ],
    rf"{NEXT}(a|act|action|(chosen_|pulled_)?arm){LATER}": [
        lambda: deepcopy(random.choice(task.taken)),
        lambda: random.randrange(task.actions),
    ],
    rf"(r|rew|reward){LATER}": [_reward],
    rf"(target|g){LATER}": [lambda: float(_numbers())],
    r"(is_)?(done|terminated|terminal|truncated)": _one_of(False, False, True),
    r"dones|terminals|terminateds": [*_arrays(lambda: _flags().astype(float)), *_arrays(_flags)],
    r"actions": _arrays(lambda: np.random.randint(task.actions, size=STEPS)),
    rf"{NEXT}(states|observations)": _arrays(lambda: _numbers(STEPS, task.states)),
    rf"{NEXT}(rewards|returns|advantages|targets|values)": [
        *_arrays(lambda: _numbers(STEPS)),
        lambda: _numbers(task.states),
    ],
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
    r"v|u|utilit(y|ies)|state_values|value_?(table|func\w*)": [lambda: _numbers(task.states)],
    r"policy|pol|pi": [
        lambda: _chances(task.states, task.actions),
        lambda: np.random.randint(task.actions, size=task.states),
    ],
    r"probs|probabilities": _arrays(lambda: _chances(task.actions)),
    r"mdp|M": [_textbook_mdp],
    r"episode|trajectory": [_episode],
    r"\w*(net|network|model)|online": [_network],
}
BY_ANNOTATION: dict[str, list[Maker]] = {
    "bool": _one_of(False, True),
    "int": _one_of(1, 2),
    "float": _one_of(0.25, 0.5),
}


def usual_values(name: str, annotation: str, beside: list[str]) -> list[Maker]:
    """Return ways to make a value for this parameter, the likeliest first."""
    if re.search(r"(?i)env(ironment)?$", name):
        return _worlds()
    if re.fullmatch(r"(?i)env_?(name|id)", name):
        return [partial(str, id) for id in _world_ids()]
    if re.fullmatch(LISTS, name) and not task.has_vectors and not any(map(BATCH.search, beside)):
        return [partial(_all, name), *_named(name)]
    usual = _named(name) or BY_ANNOTATION.get(annotation, [])
    singular = re.sub(r"(?<=s)es$|s$|_(list|batch)$|^batch_", "", name)
    lists: list[Maker] = [partial(_several, make) for make in _named(singular) if singular != name]
    return lists + usual if "list" in f"{annotation} {name}".lower() else usual + lists


def _named(name: str) -> list[Maker]:
    """Capitals count first, since `T` is a table and `t` a time."""
    spellings = name, name.lower(), re.sub(r"^init(ial)?_?|_(init|0)$", "", name.lower())
    known = (USUAL[names] for word in spellings for names in USUAL if re.fullmatch(names, word))
    usual = next(known, [])
    return [usual[0], *usual[2:]] if task.has_vectors and usual is USUAL[STATE] else usual


def _all(name: str) -> list[int]:
    return list(range(task.states if "states" in name else task.actions))


def _several(make: Maker) -> list[Any]:
    return [make() for _ in range(STEPS)]

"""The values that parameters of well-known names usually take, in one small made-up task."""

import random
import re
import sys
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from rlgrade.runtime.recipes.describing import is_world

Maker = Callable[[], Any]
STATES, ACTIONS, STEPS = 5, 3, 6  # a state is an index below STATES, or as many numbers
COUNT = r"(n|num|nb|number_of|max|total)_?"
NEXT = r"(next_?|new_|old_|prev_|last_|current_)?"
LATER = r"(_?(next|prime|new|t|tp1|p|\d))?_?"
STATE = rf"{NEXT}(s|state|obs|observation|x){LATER}"


def _numbers(*shape: int) -> Any:
    return np.round(np.random.uniform(-2, 2, shape), 2)


def _chances(*shape: int) -> Any:
    return np.random.dirichlet(np.ones(shape[-1]), shape[:-1] or None)


def _flags() -> Any:
    return np.random.random(STEPS) < 0.3


def _one_of(*values: Any) -> list[Maker]:
    return [lambda: random.choice(values)]


def _episode() -> list[tuple[int, int, float]]:
    return [
        (random.randrange(STATES), random.randrange(ACTIONS), float(r)) for r in _numbers(STEPS)
    ]


def _network() -> Any:
    nn = sys.modules["torch"].nn
    return nn.Sequential(nn.Linear(STATES, 4), nn.Tanh(), nn.Linear(4, ACTIONS))


def _arrays(make: Maker, *, learnt: bool = False) -> list[Maker]:
    """As a tensor first, where the notebook has imported torch. `learnt` ones have a gradient."""

    def tensor() -> Any:
        made = sys.modules["torch"].as_tensor(make())
        return made.float().requires_grad_(learnt) if made.is_floating_point() else made

    return [make, tensor]


USUAL: dict[str, list[Maker]] = {
    r"gamma|discount\w*|lam\w*|\w*decay\w*": _one_of(0.5, 0.8, 0.9),
    r"(\w+_)?eps(ilon)?(_\w+)?": _one_of(0.1, 0.3),
    r"alpha|lr|tau|beta|learning_rate|step_?size|clip\w*|\w+_coef\w*": _one_of(0.1, 0.3),
    r"theta|tol\w*|threshold": _one_of(1e-8),
    r"temp\w*|c|kappa|sigma|scale": _one_of(0.5, 2.0),
    r"\w*seed": [lambda: random.randrange(1000)],
    r"rng|generator|rand_generator|random_state": [np.random.default_rng, np.random.RandomState],
    r"device": _one_of("cpu"),
    rf"{COUNT}(states?|s|obs\w*|inputs?|features?)|(state|s|obs\w*|input)_(size|dim)": _one_of(
        STATES
    ),
    rf"{COUNT}(actions?|a|arms?|outputs?)|(action|act|a|output)_(size|dim)|k": _one_of(ACTIONS),
    r"batch_size|hidden\w*|h_size|n": _one_of(4),
    rf"{COUNT}_\w+|episodes|steps|iterations|capacity|\w+_size|\w+_steps": _one_of(20),
    r"t|step|time\w*|count|i_episode|iteration": [lambda: random.randint(1, 30)],
    STATE: [
        lambda: random.randrange(STATES),
        *_arrays(lambda: _numbers(STATES).astype(np.float32)),
        _arrays(lambda: _numbers(STEPS, STATES))[1],
    ],
    rf"{NEXT}(a|action|arm){LATER}": [lambda: random.randrange(ACTIONS)],
    rf"(r|reward|target|g){LATER}": [lambda: float(_numbers())],
    r"(is_)?(done|terminated|terminal|truncated)": _one_of(False, False, True),
    r"dones|terminals|terminateds": [*_arrays(lambda: _flags().astype(float)), *_arrays(_flags)],
    r"actions": _arrays(lambda: np.random.randint(ACTIONS, size=STEPS)),
    rf"{NEXT}(states|observations)": _arrays(lambda: _numbers(STEPS, STATES)),
    rf"{NEXT}(rewards|returns|advantages|targets|values)": _arrays(lambda: _numbers(STEPS)),
    r"logits": _arrays(lambda: _numbers(STEPS, ACTIONS), learnt=True)[::-1],
    r"log_?probs?": _arrays(lambda: np.log(_chances(STEPS)), learnt=True)[::-1],
    r"old_log_?probs?": _arrays(lambda: np.log(_chances(STEPS)))[::-1],
    r"q_?(values|vals|row|s|next)|next_q\w*|row|preferences": _arrays(lambda: _numbers(ACTIONS)),
    r"q_?(table|\d)?|action_values": [lambda: _numbers(STATES, ACTIONS), lambda: _numbers(ACTIONS)],
    r"v|state_values|value_table": [lambda: _numbers(STATES)],
    r"policy|pi": [lambda: _chances(STATES, ACTIONS)],
    r"probs|probabilities": _arrays(lambda: _chances(ACTIONS)),
    r"episode|trajectory": [_episode],
    r"\w*(net|network|model)|online": [_network],
    r"env|environment": [
        lambda: gymnasium.make("FrozenLake-v1"),
        lambda: gymnasium.make("CartPole-v1"),
    ],
}
BY_ANNOTATION: dict[str, list[Maker]] = {
    "bool": _one_of(False, True),
    "int": _one_of(1, 2),
    "float": _one_of(0.25, 0.5),
}


def usual_values(
    name: str, annotation: str, notebook: dict[str, Any], *, is_deep: bool
) -> list[Maker]:
    """Return ways to make a value for this parameter, the likeliest first."""
    worlds = [value for value in notebook.values() if "env" in name.lower() and is_world(value)]
    known = (makers for names, makers in USUAL.items() if re.fullmatch(names, name.lower()))
    usual = next(known, BY_ANNOTATION.get(annotation, []))
    if is_deep and usual is USUAL[STATE]:
        return usual[1:]
    return [*_one_of(worlds[-1]), *usual] if worlds else usual

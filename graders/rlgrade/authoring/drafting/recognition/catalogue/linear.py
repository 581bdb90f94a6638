"""Linear features, and the methods that learn their weights."""

from collections.abc import Iterator, Sequence

import numpy as np

from rlgrade.authoring.drafting.recognition.catalogue.conventions import (
    EXPLORES,
    TERMINAL,
    TIES,
    always,
)
from rlgrade.authoring.drafting.recognition.catalogue.episode_roles import EPISODE
from rlgrade.authoring.drafting.recognition.catalogue.prediction import bootstrapped
from rlgrade.authoring.drafting.recognition.entries import Convention, Entry, Fit, Option, Role
from rlgrade.authoring.drafting.recognition.roles import (
    ALPHA,
    EPSILON,
    GAMMA,
    RNG,
    VECTOR,
    is_function,
    is_vector,
    row,
    vector,
    when,
)
from rlgrade.authoring.drafting.recognition.scene import Scene, is_count
from rlgrade.authoring.drafting.recognition.slots import Slot, is_made
from rlgrade.checks import Student
from rlgrade.runtime.recipes.cases import RESULT

_FEATURES = when(is_function, "features", "feat|phi")
_KINDS = Convention(
    "features",
    ("features",),
    [Option("'real'", "Features may be any real numbers."), Option("'binary'")],
)
_SHIFTS = Convention(
    "shifts",
    ("offsets",),
    [Option("'every axis'", "The tilings are shifted along every axis."), Option("'any'")],
)


def _is_matrix(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 2


def _indices(slot: Slot, _: Scene) -> list[str]:
    found = vector(slot.value)
    return ["{}"] * (slot.path[0] == RESULT and found is not None and not (found % 1).any())


def _methods(fit: Fit, _: Student) -> Iterator[Fit]:
    for api in "gymnasium", "gym":
        for method in "sarsa", "q-learning":
            yield fit.having(method=repr(method), api=repr(api), close_values="'tied'", limit=200)


def _looping(_: Fit) -> Sequence[Convention]:
    limits = [
        Option("'cut'", "A time limit is not an ending."),
        Option("'either'", "", "truncation-masked"),
    ]
    return [TERMINAL, Convention("time_limit", ("endings",), limits), _KINDS, EXPLORES, TIES]


def _axes(fit: Fit, _: Student) -> list[Fit]:
    return [fit.having(axes=len(vector(fit.value("x"))))]


ENTRIES = [
    Entry(
        "SemiGradientSarsa",
        "semi-gradient control with linear features",
        "semi|linear|approx",
        "env, features, w, num_episodes, alpha, gamma, epsilon, rng",
        [
            when(lambda value: is_made(value, "world"), "env", "env"),
            _FEATURES,
            when(_is_matrix, "w", "^w|theta"),
            when(is_count, "num_episodes", "epis"),
            *(ALPHA, GAMMA, EPSILON, RNG.optional),
        ],
        [when(_is_matrix, "weights", "^w|theta", "{}")],
        "w[:] = {weights}",
        variants=_methods,
        conventions=_looping,
        steps=True,
    ),
    Entry(
        "SemiGradientTD",
        "semi-gradient TD(0)",
        "semi|linear|approx",
        "w, episode, features, alpha, gamma",
        [when(is_vector, "w", "^w|theta"), EPISODE, _FEATURES, ALPHA, GAMMA],
        [VECTOR],
        "w[:] = {values}",
        conventions=lambda fit: [*bootstrapped(fit), _KINDS],
    ),
    Entry(
        "TileCoding",
        "tile coding",
        "til",
        "x, low, high, tilings, tiles",
        [
            row("x", "^x|obs|state|point"),
            row("low", "low"),
            row("high", "high"),
            when(is_count, "tilings", "tilings"),
            when(is_count, "tiles", "tiles|bins"),
        ],
        [Role("values", _indices)],
        "return {values}",
        variants=_axes,
        conventions=always(_SHIFTS),
        says="Any distinct offsets are right, and so is any numbering of the tiles.",
    ),
]

"""The parts of DQN, and the roles of tensors."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from rlgrade.authoring.drafting.recognition.entries import Cast, Entry, Fit, Role
from rlgrade.authoring.drafting.recognition.roles import (
    EPSILON,
    GAMMA,
    REWARD,
    RNG,
    TERMINATED,
    is_network,
    is_rate,
    when,
)
from rlgrade.authoring.drafting.recognition.scene import Scene, is_count
from rlgrade.authoring.drafting.recognition.slots import CALL, Slot, is_made
from rlgrade.checks import Student
from rlgrade.checks.numbers import numeric
from rlgrade.runtime.recipes.cases import RESULT
from rlgrade.runtime.recipes.model import Recipe, plain, walk

OBS, NEXT_OBS = r"^(?!.*(next|new|_$|2|p1)).*(obs|state|^s)", r"next|new|_$|2|p1|^ns"
ENDED = r"done|term|^d$|end|mask"


def numbers_in(value: Recipe) -> np.ndarray:
    is_listed = isinstance(value, np.ndarray | list | tuple) or is_made(value, "tensor")
    if not is_listed or numeric(found := plain(value)) is None:
        return np.array(0)
    return np.asarray(found)


def outputs_of(network: Recipe) -> int | None:
    """Return the width of a network's last layer."""
    weights = [numbers_in(node) for _, node in walk(network) if is_made(node, "tensor")]
    return next((len(each) for each in reversed(weights) if each.ndim == 2), None)


def batched(name: str, hint: str, kind: str, *forms: str) -> Role:
    """Return a role for one of the rule's tensors, in the solution's own shape, type and container.

    `kind` is "rows", "numbers", "indices" or "flags".
    """

    def listed(slot: Slot, _: Scene) -> list[str]:
        found = numbers_in(slot.value)
        is_column = found.ndim == 2 and found.shape[1] == 1
        is_kind = {
            "rows": found.ndim == 2 and found.dtype.kind == "f",
            "numbers": found.dtype.kind != "b",
            "indices": found.dtype.kind in "iu",
            "flags": np.isin(found, (0, 1)).all(),
        }[kind]
        if not is_kind or not (kind == "rows" or is_column or found.ndim == 1):
            return []
        tail = "[:, None]" * (is_column and kind != "rows")
        if kind == "flags":
            tail += {"b": "", "f": ".float()"}.get(found.dtype.kind, ".long()")
        if isinstance(slot.value, np.ndarray):
            tail += ".numpy()"
        elif not is_made(slot.value, "tensor"):
            tail += ".tolist()"
        return [form + tail for form in forms or (name,)]

    return Role(name, listed, hint)


def _loss_left(slot: Slot, _: Scene) -> list[str]:
    is_number = is_made(slot.value, "tensor") and not numbers_in(slot.value).ndim
    return ["{}"] * (slot.path[0] == RESULT and is_number)


def _dqn(fit: Fit, _: Student) -> Iterator[Fit]:
    """The rule's batches and networks have sizes of their own, and no copy falls due."""
    sizes = {
        r"batch_?size": "len(batch[0])",
        r"^(n_?|num_)?(obs|state|in)\w*_(dim|size)s?$|^n_?(in|obs)\w*$": "batch[0].shape[1]",
    }
    words = fit.scene.notebook.words(range(len(fit.scene.notebook.statements)))
    for pattern, size in sizes.items():
        slots = [s for s in fit.free if is_count(s.value) and re.search(pattern, s.name, re.I)]
        names = sorted(word for word in words if re.search(pattern, word, re.I))
        names = [name for name in names if fit.scene.notebook.binders(name)]
        fit = fit.adding(cast={str(s.path): Cast(s, size) for s in slots})
        fit = fit.adding(also_sets=dict.fromkeys(names, size))
    counters = [s for s in fit.free if is_count(s.value) and s.is_changed]
    fit = fit.adding(cast={str(slot.path): Cast(slot, "1") for slot in counters})
    is_shared = "target" not in fit.cast or fit.value("target") is fit.value("online")
    target = "online" if "target" not in fit.cast else "either" if is_shared else "fixed"
    fit = fit.having(actions=outputs_of(fit.value("online")), target=repr(target))
    fit = fit.having(result="'update'") if "optimizer" in fit.cast else fit
    yield fit
    yield replace(fit.having(double=True), entry=replace(fit.entry, title="a double DQN loss"))


def _buffers(fit: Fit, _: Student) -> Iterator[Fit]:
    for shape, flags in product(("vectors", "columns"), ("bool", "float", "int")):
        yield fit.having(shape=repr(shape), flags=repr(flags))
    for returns in "arrays", "steps":
        yield fit.having(returns=repr(returns))


def _loops(fit: Fit, _: Student) -> Iterator[Fit]:
    for sync in "steps", "updates", "episodes":
        says = f"The target network is copied every so many {sync}, in any phase."
        yield fit.having(buffer="''", sync=repr(sync)).adding(says=(says,))


def _moves(fit: Fit, _: Student) -> list[Fit]:
    if fit.cast["target"].slot.path[:-1] != (CALL,):
        ending = "vars(target).update(vars({target}))  # it may have been replaced"
        fit = replace(fit, entry=replace(fit.entry, ending=ending))
    if "tau" not in fit.cast:
        return [replace(fit.having(tau=None), entry=replace(fit.entry, takes="target, online"))]
    says = f"`{fit.cast['tau'].slot.name}` is the share of the target that stays."
    return [
        fit,
        fit.having(tau="'kept'").adding(says=(says,)),
    ]


_ONLINE = when(is_network, "online", r"^(?!.*target)")
_TARGET = when(is_network, "target", "target")
_OPTIMIZER = when(lambda value: is_made(value, "optimizer"), "optimizer", "opt")
LOSS = Role("loss", _loss_left)
_DQN = Entry(
    "DQNLoss",
    "a DQN loss",
    "dqn|td|loss",
    "online, target, batch, gamma",
    [
        _ONLINE,
        _TARGET.optional,
        batched("obs", OBS, "rows", "batch[0]"),
        batched("actions", "^a$|act", "indices", "batch[1]"),
        batched("rewards", "^r$|rew", "numbers", "batch[2]"),
        batched("next_obs", NEXT_OBS, "rows", "batch[3]"),
        batched("ended", ENDED, "flags", "batch[4]", "(~batch[4])"),
        GAMMA,
    ],
    [LOSS],
    "return {loss}",
    variants=_dqn,
    says="A squared or a Huber error is right, times any positive factor.",
    judges=("gradient",),
    quotes=("online", "target"),
    guards=False,
)
_OBSERVATION = when(lambda value: isinstance(value, np.ndarray), "obs", OBS)
ENTRIES = [
    _DQN,
    replace(
        _DQN,
        hint="update|learn|optimi|train",
        takes=f"{_DQN.takes}, optimizer",
        roles=[*_DQN.roles, _OPTIMIZER],
        gives=[],
        ending="",
        watches=("online",),
    ),
    Entry(
        "TargetUpdate",
        "the update of a target network",
        "soft|sync|polyak|target",
        "target, online, tau",
        [
            _TARGET._replace(
                forms=lambda slot, _: ["target"] * (is_network(slot.value) and slot.is_changed)
            ),
            _ONLINE._replace(
                forms=lambda slot, _: ["online"] * (is_network(slot.value) and not slot.is_changed)
            ),
            when(is_rate, "tau", "tau|polyak|rho").optional,
        ],
        [],
        "",
        variants=_moves,
        watches=("target",),
        quotes=("target", "online", "tau"),
    ),
    Entry(
        "ReplayBuffer",
        "a replay buffer",
        "buffer|memory|replay",
        "capacity, rng",
        [
            when(is_count, "capacity", "cap|size|max|len"),
            RNG.optional,
            _OBSERVATION.of("add"),
            when(is_count, "action", "^a$|act").of("add"),
            REWARD.of("add"),
            when(lambda value: isinstance(value, np.ndarray), "next_obs", NEXT_OBS).of("add"),
            TERMINATED.of("add"),
            when(is_count, "batch_size", "size|^n$|^k$").of("sample"),
        ],
        [],
        "return Container(add=add, sample=sample, size=size)",
        methods={
            "add": "obs, action, reward, next_obs, terminated",
            "sample": "batch_size",
            "size": "",
        },
        variants=_buffers,
        says="Draw uniformly, with or without replacement. A full buffer drops its oldest step.",
    ),
    Entry(
        "DQNLoop",
        "DQN's training loop",
        "train|dqn",
        "env, online, optimizer, num_steps, gamma, epsilon, batch_size, sync_every, rng",
        [
            when(lambda value: is_made(value, "world"), "env", "env"),
            *(_ONLINE, _OPTIMIZER),
            when(is_count, "num_steps", "steps|frames"),
            *(GAMMA, EPSILON),
            when(is_count, "batch_size", "batch"),
            when(is_count, "sync_every", "sync|target"),
            RNG.optional,
        ],
        [],
        "",
        variants=_loops,
        steps=True,
        watches=("online",),
    ),
]

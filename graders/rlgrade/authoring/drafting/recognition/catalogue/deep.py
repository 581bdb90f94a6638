"""The parts of DQN and of policy-gradient methods."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from rlgrade.authoring.drafting.recognition.entries import Cast, Entry, Fit, Role
from rlgrade.authoring.drafting.recognition.roles import (
    EPSILON,
    GAMMA,
    LAMBDA,
    REWARD,
    RNG,
    TERMINATED,
    is_network,
    is_rate,
    when,
)
from rlgrade.authoring.drafting.recognition.scene import Scene, is_count, is_number
from rlgrade.authoring.drafting.recognition.slots import CALL, Slot, is_made
from rlgrade.checks import Student
from rlgrade.checks.numbers import numeric
from rlgrade.runtime.recipes.cases import RESULT
from rlgrade.runtime.recipes.model import Recipe, plain, walk

OBS, NEXT_OBS = r"^(?!.*(next|new|_$|2|p1)).*(obs|state|^s)", r"next|new|_$|2|p1|^ns"
ENDED = r"done|term|^d$|end|mask"


def _numbers(value: Recipe) -> np.ndarray:
    is_listed = isinstance(value, np.ndarray | list | tuple) or is_made(value, "tensor")
    if not is_listed or numeric(found := plain(value)) is None:
        return np.array(0)
    return np.asarray(found)


def outputs_of(network: Recipe) -> int | None:
    """Return the width of a network's last layer."""
    weights = [_numbers(node) for _, node in walk(network) if is_made(node, "tensor")]
    return next((len(each) for each in reversed(weights) if each.ndim == 2), None)


def batched(name: str, hint: str, kind: str, *forms: str) -> Role:
    """Return a role for one of the rule's tensors, in the solution's own shape, type and container.

    `kind` is "rows", "numbers", "indices" or "flags".
    """

    def listed(slot: Slot, _: Scene) -> list[str]:
        found = _numbers(slot.value)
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


def _is_live(fit: Fit, role: str) -> bool:
    value = fit.value(role)
    return is_made(value, "tensor") and bool(value.facts.get("requires_grad"))  # type: ignore[attr-defined]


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


def _losses(fit: Fit, _: Student) -> Iterator[Fit]:
    if "logits" in fit.cast:  # an answer may read the number of actions where the solution does not
        width = _numbers(fit.value("logits")).shape[1]
        told = [slot for slot in fit.free if is_count(slot.value) and slot.value == width]
        fit = fit.adding(cast={str(slot.path): Cast(slot, "logits.shape[1]") for slot in told})
    if fit.entry.rule == "Reinforce":
        kind = (
            "none"
            if "baseline" not in fit.cast
            else "live"
            if _is_live(fit, "baseline")
            else "constant"
        )
        takes = fit.entry.takes.removesuffix(", baseline" * (kind == "none"))
        fit = replace(fit.having(baseline=repr(kind)), entry=replace(fit.entry, takes=takes))
    if fit.entry.rule == "PPO":
        live = [role for role in ("old_log_probs", "advantages") if _is_live(fit, role)]
        fit = fit.having(live=repr(" ".join(live))) if live else fit
    if fit.entry.rule == "ActorCritic":
        fit = fit.having(targets="'live'") if _is_live(fit, "targets") else fit
        other = fit.having(half=True).adding(says=("The critic's squared error is halved.",))
    else:
        other = fit.having(normalise=True).adding(says=("The advantages are standardised.",))
    for each in fit, other:
        yield each
        yield each.having(maximised=True).adding(says=("Return the objective, not its negative.",))


def _in_numpy(form: str) -> str:
    """A course without PyTorch must not need it for its checks."""
    form = form.replace("torch.cat", "np.concatenate").replace(".numpy()", "")
    return form.replace(".float()", ".astype(float)").replace(".long()", ".astype(int)")


def _advantages(fit: Fit, _: Student) -> Iterator[Fit]:
    has_last = "torch.cat" in fit.cast["values"].expression
    if len(_numbers(fit.value("values"))) != len(_numbers(fit.value("rewards"))) + has_last:
        return
    if not has_last and "next_values" not in fit.cast:
        fit = fit.having(last="'ending'").adding(says=("The last step always ends an episode.",))
    if not any(is_made(cast.slot.value, "tensor") for cast in fit.cast.values()):
        arrays = {role: Cast(slot, _in_numpy(form)) for role, (slot, form) in fit.cast.items()}
        fit = fit.having(inputs="'arrays'").adding(cast=arrays)
    if "truncated" not in fit.cast:
        takes = fit.entry.takes.replace(" truncated,", "")
        fit = replace(fit.having(flags="'one'"), entry=replace(fit.entry, takes=takes))
    yield fit
    yield fit.having(result="'normalised'").adding(says=("The advantages are standardised.",))
    yield fit.having(result="'targets'")


def _next_values(slot: Slot, scene: Scene) -> list[str]:
    if slot.path[:-1] != (CALL,) and "val" not in slot.name:
        return []
    whole = batched("next_values", "", "numbers").forms(slot, scene)
    is_last = is_number(plain(slot.value)) or _numbers(slot.value).shape == (1,)
    return [*whole, *["next_values[-1]" + ".item()" * is_number(slot.value)] * is_last]


_ONLINE = when(is_network, "online", r"^(?!.*target)")
_TARGET = when(is_network, "target", "target")
_OPTIMIZER = when(lambda value: is_made(value, "optimizer"), "optimizer", "opt")
_LOSS = Role(
    "loss",
    lambda s, _: (
        ["{}"] * (s.path[0] == RESULT and is_made(s.value, "tensor") and not _numbers(s.value).ndim)
    ),
)
_RESULT = Role(
    "values", lambda s, _: ["{}"] * (s.path[0] == RESULT and _numbers(s.value).ndim == 1), "adv"
)
_LOGITS = batched("logits", "logit", "rows")
_ACTIONS = batched("actions", "^a$|act", "indices")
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
    [_LOSS],
    "return {loss}",
    variants=_dqn,
    says="A squared or a Huber error is right, times any positive factor.",
    judges=("gradient",),
    quotes=("online", "target"),
    guards=False,
)
_POLICY_LOSS = Entry(
    "Reinforce",
    "the policy-gradient loss",
    "reinforce|pg|policy",
    "logits, actions, returns, baseline",
    [
        _LOGITS,
        _ACTIONS,
        batched("returns", "ret|^g|adv|weight", "numbers"),
        batched("baseline", "base|val", "numbers").optional,
    ],
    [_LOSS],
    "return {loss}",
    variants=_losses,
    says="The loss may be a mean or a sum.",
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
    Entry(
        "GAE",
        "generalised advantage estimates",
        "gae|advant",
        "rewards, values, next_values, terminated, truncated, gamma, lam",
        [
            batched("rewards", "^r$|rew", "numbers"),
            batched(
                "values",
                "^v(al|$|s$)",
                "numbers",
                "values",
                "torch.cat([values, next_values[-1:]])",
            ),
            Role("next_values", _next_values, "next|last|boot").optional,
            batched("terminated", ENDED, "flags", "terminated", "(~terminated)"),
            batched("truncated", "trunc|time", "flags").optional,
            *(GAMMA, LAMBDA),
        ],
        [_RESULT],
        "return {values}",
        variants=_advantages,
        guards=False,
    ),
    replace(
        _POLICY_LOSS,
        rule="ActorCritic",
        title="an actor-critic loss",
        hint="critic|a2c",
        takes="logits, values, actions, targets, value_coef, entropy_coef",
        roles=[
            _LOGITS,
            batched("values", "^v", "numbers"),
            _ACTIONS,
            batched("targets", "targ|ret", "numbers"),
            when(is_number, "value_coef", "val|vf|critic"),
            when(is_number, "entropy_coef", "ent"),
        ],
        says="Each of its three parts is a mean.",
    ),
    replace(
        _POLICY_LOSS,
        rule="PPO",
        title="PPO's clipped surrogate",
        hint="ppo|clip|surr",
        takes="log_probs, old_log_probs, advantages, clip",
        roles=[
            batched("log_probs", "^(?!.*old).*(log|lp)", "numbers"),
            batched("old_log_probs", "old", "numbers"),
            batched("advantages", "adv", "numbers"),
            when(is_rate, "clip", "clip|eps"),
        ],
    ),
    _POLICY_LOSS,
]

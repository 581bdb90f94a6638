"""The parts of policy-gradient methods."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rlgrade.authoring.drafting.recognition.catalogue.deep import ENDED, LOSS, batched, numbers_in
from rlgrade.authoring.drafting.recognition.entries import Cast, Entry, Fit, Role
from rlgrade.authoring.drafting.recognition.roles import (
    GAMMA,
    LAMBDA,
    is_rate,
    when,
)
from rlgrade.authoring.drafting.recognition.scene import Scene, is_count, is_number
from rlgrade.authoring.drafting.recognition.slots import CALL, Slot, is_made
from rlgrade.checks import Student
from rlgrade.runtime.recipes.cases import RESULT
from rlgrade.runtime.recipes.model import plain


def _is_live(fit: Fit, role: str) -> bool:
    value = fit.value(role)
    return is_made(value, "tensor") and bool(value.facts.get("requires_grad"))  # type: ignore[attr-defined]


def _losses(fit: Fit, _: Student) -> Iterator[Fit]:
    if "logits" in fit.cast:  # an answer may read the number of actions where the solution does not
        width = numbers_in(fit.value("logits")).shape[1]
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


def _groups(fit: Fit, _: Student) -> Iterator[Fit]:
    """A comparison, which a switch brings, knows only the solution's own deviation."""
    small = [slot for slot in fit.free if type(slot.value) is float and slot.value < 0.01]
    typed = [value for value in fit.scene.constants if value < 0.01]
    fit = fit.adding(cast={slot.name: Cast(slot, repr(slot.value)) for slot in small})
    divided = fit.having(epsilon=max(1e-6, 0, *typed, *(slot.value for slot in small)))
    is_set = re.search(r"(?i)bessel|biased|ddof|population|n ?- ?1", fit.scene.prose)
    if not is_set and not any(isinstance(slot.value, bool) for slot in fit.free):
        yield divided
    for ddof, size in enumerate(["the group's size", "one less than the group's size"]):
        yield divided.having(ddof=ddof).adding(says=(f"The variance divides by {size}.",))
    yield fit.having(divided=False)


def _in_numpy(form: str) -> str:
    """A course without PyTorch must not need it for its checks."""
    form = form.replace("torch.cat", "np.concatenate").replace(".numpy()", "")
    return form.replace(".float()", ".astype(float)").replace(".long()", ".astype(int)")


def _advantages(fit: Fit, _: Student) -> Iterator[Fit]:
    has_last = "torch.cat" in fit.cast["values"].expression
    if len(numbers_in(fit.value("values"))) != len(numbers_in(fit.value("rewards"))) + has_last:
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
    is_last = is_number(plain(slot.value)) or numbers_in(slot.value).shape == (1,)
    return [*whole, *["next_values[-1]" + ".item()" * is_number(slot.value)] * is_last]


_RESULT = Role(
    "values", lambda s, _: ["{}"] * (s.path[0] == RESULT and numbers_in(s.value).ndim == 1), "adv"
)
_LOGITS = batched("logits", "logit", "rows")
_ACTIONS = batched("actions", "^a$|act", "indices")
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
    [LOSS],
    "return {loss}",
    variants=_losses,
    says="The loss may be a mean or a sum.",
    guards=False,
)
ENTRIES = [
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
    replace(
        _POLICY_LOSS,
        rule="DPOLoss",
        title="DPO's loss",
        hint="dpo|pref",
        takes="chosen, rejected, ref_chosen, ref_rejected, beta",
        roles=[
            batched("chosen", r"^(?!.*ref).*(chosen|win|_w$)", "numbers"),
            batched("rejected", r"^(?!.*ref).*(reject|los|_l$)", "numbers"),
            batched("ref_chosen", r"(?=.*ref).*(chosen|win|_w$)", "numbers"),
            batched("ref_rejected", r"(?=.*ref).*(reject|los|_l$)", "numbers"),
            when(is_rate, "beta", "beta"),
        ],
        variants=lambda fit, _: [fit],
    ),
    Entry(
        "GroupAdvantages",
        "advantages within groups",
        "group|grpo",
        "rewards, group_size",
        [batched("rewards", "^r$|rew|score", "numbers"), when(is_count, "group_size", "group|^g$")],
        [_RESULT],
        "return {values}",
        variants=_groups,
        guards=False,
    ),
]

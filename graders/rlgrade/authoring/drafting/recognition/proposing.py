"""Tell what the fits that were found judge, and what they leave to a comparison."""

import re
from contextlib import suppress

from rlgrade.authoring.drafting.proposal import Proposal, other_values
from rlgrade.authoring.drafting.recognition import writing
from rlgrade.authoring.drafting.recognition.entries import Cast, Fit
from rlgrade.authoring.drafting.recognition.scene import Scene, is_count
from rlgrade.authoring.drafting.recognition.slots import CALL, GLOBALS, Slot
from rlgrade.authoring.drafting.recognition.trying import Bench, Unsuitable, imports
from rlgrade.runtime.recipes.cases import RESULT


def _heeded(bench: Bench, fit: Fit) -> list[Slot]:
    """Return settings that the rule holds still, though the solution's result follows them."""
    rates = [slot for slot in fit.free if type(slot.value) is float and slot.path[0] == CALL]
    rates = [slot for slot in rates if re.search(rf"\b{slot.name}\b", fit.scene.code)]
    moved = {str(s.path): Cast(s, repr(round(0.37 + s.value / 2, 3))) for s in rates}
    with suppress(Unsuitable):
        if moved and not (fit.entry.steps or fit.warnings) and bench.glance(fit.adding(cast=moved)):
            return rates
    return []


def proposed(bench: Bench, found: list[Fit], left: list[Slot]) -> Proposal:
    source = "\n\n".join(
        writing.checks(fit, f"_{number}" if number > 1 else "")
        for number, fit in enumerate(found, start=1)
    )
    first = found[0]
    unjudged = [text for fit in found for text in fit.unjudged + fit.remarks]
    unjudged += [f"{_spoken(slot)} is not judged." for slot in left]
    called = dict.fromkeys(call.method for case in first.scene.seen.cases for call in case.then)
    others = [
        name for name in list(called)[1:] if name not in (*first.methods.values(), "__setattr__")
    ]
    others *= bool(first.methods)
    unjudged += [f"The method `{name}` is not judged." for name in others]
    switches = _heeded(bench, first) + [
        slot
        for slot in first.free
        if slot.path[:-1] == (CALL,) and slot.varies
        if isinstance(slot.value, bool | str | None) or _is_read_count(slot, first.scene)
    ]
    optional = {(CALL, p.name) for p in first.scene.seen.parameters if not p.required}
    gaps = [*first.gaps] + [
        f"It is not judged with `{slot.name}=None`."
        for slot, form in first.cast.values()
        if slot.path in optional and "None" not in form and any(v is None for v in slot.values)
    ]
    unjudged += gaps
    unjudged += [f"It is judged only with `{slot.name}={slot.value!r}`." for slot in switches]
    says = [text for fit in found for text in (fit.entry.says, *fit.says) if text]
    if names := [
        c.slot.path[1] for f in found for c in f.cast.values() if c.slot.path[0] == GLOBALS
    ]:
        says.append(other_values(set(names)))
    is_partial, judged = bool(left or switches or others or gaps), [*first.entry.judges]
    if first.entry.steps:
        # A comparison would not grant what the rule does for a solution's mistakes.
        is_strict = all("`missing-terminal-mask`" in warning for warning in first.warnings)
        has_choices = first.weights.get("exploration") != 0
        is_partial = is_strict and bool(left or switches or not has_choices)
        judged += [_label(cast.slot) for cast in first.read.values()] * (not switches)
        judged += ["acts"] * (has_choices and not switches)
    return Proposal(
        source,
        imports(source),
        " and ".join(dict.fromkeys(fit.entry.title for fit in found)),
        conventions=list(dict.fromkeys(says)),
        warnings=list(
            {text.split(". ")[0]: text for fit in found for text in fit.warnings}.values()
        ),
        unjudged=unjudged,
        judged=judged,
        partial=is_partial,
    )


def _is_read_count(slot: Slot, scene: Scene) -> bool:
    is_size = slot.value in scene.sizes.values() if is_count(slot.value) else True
    return not is_size and len(re.findall(rf"\b{slot.name}\b", scene.code)) > 1


def _label(slot: Slot) -> str:
    keys = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in slot.path[1:])
    return f"result{keys}" if slot.path[0] == RESULT else keys[1:]


def _spoken(slot: Slot) -> str:
    return f"`{_label(slot)}`" if slot.path[0] == RESULT else f"Its change to `{_label(slot)}`"

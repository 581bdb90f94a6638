"""Tell what the fits that were found judge, and what they leave to a comparison."""

import re
from collections.abc import Iterator
from contextlib import suppress

from rlgrade.authoring.drafting.proposal import Proposal, other_values
from rlgrade.authoring.drafting.recognition import writing
from rlgrade.authoring.drafting.recognition.entries import Cast, Fit
from rlgrade.authoring.drafting.recognition.scene import Scene, is_count
from rlgrade.authoring.drafting.recognition.slots import CALL, GLOBALS, Slot
from rlgrade.authoring.drafting.recognition.trying import Bench, Unsuitable, imports
from rlgrade.authoring.drafting.recognition.untruths import untrue_names
from rlgrade.runtime.recipes.cases import RESULT


def proposed(bench: Bench, found: list[Fit], left: list[Slot]) -> Proposal:
    """`left` holds the outputs that no fit reads."""
    source = "\n\n".join(
        writing.checks(fit, f"_{number}" if number > 1 else "")
        for number, fit in enumerate(found, start=1)
    )
    first, gaps = found[0], list(_gaps(bench, found[0]))
    unjudged = [text for fit in found for text in fit.unjudged + fit.remarks]
    says = [text for fit in found for text in (fit.entry.says, *fit.says) if text]
    paths = [cast.slot.path for fit in found for cast in fit.cast.values()]
    if names := {path[1] for path in paths if path[0] == GLOBALS}:
        says.append(other_values(names))
    warnings = {text.split(". ")[0]: text for fit in found for text in fit.warnings}
    judged = [label for fit in found for label in fit.entry.judges]
    # A comparison that saw only a flag which is always false would see nothing.
    if not gaps and not any(isinstance(slot.value, bool) for slot in left):
        # A chosen action stays in, since what else changes may depend on it.
        judged += [_label(c.slot) for f in found for role, c in f.read.items() if role != "action"]
    is_partial = bool(left or gaps)
    if first.entry.steps:
        has_choices = first.weights.get("exploration") != 0
        judged += ["acts"] * (has_choices and not gaps)
        # A comparison would not grant what the rule does for a solution's other mistakes.
        is_strict = all("`missing-terminal-mask`" in warning for warning in first.warnings)
        is_partial = is_strict and (is_partial or not has_choices)
    return Proposal(
        source,
        imports(source),
        " and ".join(dict.fromkeys(fit.entry.title for fit in found)),
        conventions=list(dict.fromkeys(says)),
        warnings=list(warnings.values()),
        unjudged=[*unjudged, *(f"{_spoken(slot)} is not judged." for slot in left), *gaps],
        judged=judged,
        partial=is_partial,
        untrue=sorted({name for fit in found for name in untrue_names(fit)}),
    )


def _gaps(bench: Bench, fit: Fit) -> Iterator[str]:
    """Say which calls the notebook makes, or the solution heeds, that the rule never tries."""
    yield from fit.gaps
    seen = fit.scene.seen
    called = dict.fromkeys(call.method for case in seen.cases for call in case.then)
    for name in list(called)[1:] if fit.methods else ():
        if name not in (*fit.methods.values(), "__setattr__"):
            yield f"The method `{name}` is not judged."
    optional = {(CALL, each.name) for each in seen.parameters if not each.required}
    for slot, form in fit.cast.values():
        if slot.path in optional and "None" not in form and any(v is None for v in slot.values):
            yield f"It is not judged with `{slot.name}=None`."
    varying = [slot for slot in fit.free if slot.path[:-1] == (CALL,) and slot.varies]
    switches = [slot for slot in varying if isinstance(slot.value, bool | str | None)]
    counts = [slot for slot in varying if _is_read_count(slot, fit.scene)]
    for slot in dict.fromkeys([*switches, *counts, *_heeded(bench, fit)]):
        yield f"It is judged only with `{slot.name}={slot.value!r}`."


def _heeded(bench: Bench, fit: Fit) -> list[Slot]:
    """Return settings that the rule holds still, though the solution's result follows them."""

    def other(value: float) -> str:
        return repr(not value if isinstance(value, bool) else round(0.37 + value / 2, 3))

    held = [slot for slot in fit.free if type(slot.value) in (float, bool) and slot.path[0] == CALL]
    held = [slot for slot in held if re.search(rf"\b{slot.name}\b", fit.scene.code)]
    moved = {str(slot.path): Cast(slot, other(slot.value)) for slot in held}
    with suppress(Unsuitable):
        if moved and not (fit.entry.steps or fit.warnings) and bench.glance(fit.adding(cast=moved)):
            return held
    return []


def _is_read_count(slot: Slot, scene: Scene) -> bool:
    is_size = slot.value in scene.sizes.values() if is_count(slot.value) else True
    return not is_size and len(re.findall(rf"\b{slot.name}\b", scene.code)) > 1


def _label(slot: Slot) -> str:
    keys = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in slot.path[1:])
    return f"result{keys}" if slot.path[0] == RESULT else keys[1:]


def _spoken(slot: Slot) -> str:
    return f"`{_label(slot)}`" if slot.path[0] == RESULT else f"Its change to `{_label(slot)}`"

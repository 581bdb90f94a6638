"""The ways to give an entry's roles to a solution's slots, the likeliest first."""

import re
from collections.abc import Iterable, Iterator, Sequence
from heapq import nlargest
from itertools import permutations

from rlgrade.authoring.drafting.recognition.entries import Cast, Entry, Fit, Role
from rlgrade.authoring.drafting.recognition.scene import Scene, is_number
from rlgrade.authoring.drafting.recognition.slots import CALL, GLOBALS, Slot, same
from rlgrade.runtime.recipes.cases import RESULT

BEAM = 200
SURE, DOUBT = 6, 3  # past the first few, no casting is tried that its names speak clearly against
# Such a name is of a schedule's or a report's setting, whatever else it holds.
QUALIFIED = r"decay|anneal|(^|_)(min|max|start|end|final|init\w*)(_eps|$)|every|seed"

SPELT_OUT = {
    "gamma": r"gamma|discount(_factor|_rate)?",
    "alpha": r"alpha|lr|learning_rate|step_?size",
    "epsilon": r"epsilon",
}

Scored = tuple[float, dict[str, Cast]]


def fits(entry: Entry, scene: Scene, wanted: Sequence[Slot]) -> list[Fit]:
    """Return those that read only `wanted` outputs."""
    found: list[tuple[float, Fit]] = []
    for methods in _methods(entry, scene):
        readings = [
            (score + sum(_weight(cast.slot, scene) for cast in read.values()), read)
            for score, read in _castings(entry.gives, scene.outputs, scene, {})
            if all(_is_wanted([cast], wanted) for cast in read.values())
        ]
        for score, cast in _castings(entry.roles, scene.inputs, scene, methods) if readings else ():
            watched = [cast[role] for role in entry.watches if role in cast]
            if not (entry.gives or entry.methods or entry.steps or _is_wanted(watched, wanted)):
                continue
            cast = cast | _twins(entry, scene, cast)
            found += [
                (score + more, Fit(entry, scene, cast, read, methods)) for more, read in readings
            ]
    best = nlargest(BEAM, found, key=lambda pair: pair[0])
    return [fit for i, (score, fit) in enumerate(best) if i < SURE or score > best[0][0] - DOUBT]


def _weight(output: Slot, scene: Scene) -> float:
    """Where the notebook takes a table from the result, an answer may have worked on a copy."""
    if not output.is_changed:
        return -2.5
    is_argument = output.path[:-1] == (CALL,)
    results = (slot for slot in scene.outputs if slot.path[0] == RESULT)
    is_returned = is_argument and any(same(slot.value, output.value) for slot in results)
    return -2.5 * (is_returned and scene.uses_result)


def _is_wanted(casts: Iterable[Cast], wanted: Sequence[Slot]) -> bool:
    return any(cast.slot.overlaps(slot) for cast in casts for slot in wanted)


def _methods(entry: Entry, scene: Scene) -> Iterator[dict[str, str]]:
    if bool(entry.methods) != (scene.seen.kind == "class"):
        return
    calls = scene.seen.cases[scene.model].then
    called = dict.fromkeys(call.method for call in calls if call.method != "__setattr__")
    for chosen in permutations(called, len(entry.methods)):
        yield dict(zip(entry.methods, chosen, strict=True))


def _castings(
    roles: Sequence[Role], slots: list[Slot], scene: Scene, methods: dict[str, str]
) -> list[Scored]:
    beam: list[Scored] = [(0, {})]
    rivals = {slot: [role for role in roles if _forms(role, slot, scene)] for slot in slots}
    for role in roles:
        options = [
            (_promise(role, rivals[slot], slot) - order / 10, Cast(slot, form))
            for slot in slots
            if _is_within(role, slot, methods) and (role.in_world or not scene.is_in_world(slot))
            if role.suits(slot.name) or not (_is_taken(slot, roles) or _is_unread(slot, scene))
            for order, form in enumerate(_forms(role, slot, scene))
        ]
        key = f"{role.within} {role.name}".strip()
        grown = [
            (score + more + _in_order(cast, option, slots), cast | {key: option})
            for score, cast in beam
            for more, option in options
            if not any(option.slot.overlaps(other.slot) for other in cast.values())
        ]
        is_there = any(_is_spelt_out(role, option.slot) for _, option in options)
        may_lack = role.is_optional and not is_there
        beam = nlargest(BEAM, grown + beam * may_lack, key=lambda pair: pair[0])
    return beam


def _is_taken(slot: Slot, roles: Sequence[Role]) -> bool:
    is_size = re.fullmatch(r"(n|num|nb)_?(states|actions?|arms)", slot.name, re.I)
    return bool(is_size) or any(_is_spelt_out(role, slot) for role in roles)


def _is_unread(slot: Slot, scene: Scene) -> bool:
    """Any role fits a number that the solution ignores, but an answer may read it as it is."""
    if slot.path[0] != CALL or not is_number(slot.value) or not slot.name.isidentifier():
        return False
    owner = scene.seen.name.partition(".")[0]
    called = (scene.notebook.code(f"{owner}.{m}") for m in re.findall(r"self\.(\w+)\(", scene.code))
    code = "\n".join([scene.code, *(found.source for found in called if found)])
    return slot in scene.inputs and not re.search(rf"\b{slot.name}\b", code)


def _is_spelt_out(role: Role, slot: Slot) -> bool:
    """Such a name is believed: trying `gamma` as a reward would only cost time."""
    return bool(re.fullmatch(SPELT_OUT.get(role.name, ""), slot.name, re.I))


def _forms(role: Role, slot: Slot, scene: Scene) -> Sequence[str]:
    """Many entries share a role, and a long list is slow to look through."""
    if (role.forms, slot) not in scene.forms:
        scene.forms[role.forms, slot] = role.forms(slot, scene)
    return scene.forms[role.forms, slot]


def _is_within(role: Role, slot: Slot, methods: dict[str, str]) -> bool:
    if role.within:
        return bool(slot.path[0] == methods[role.within])
    return slot.path[0] not in methods.values() or list(methods) == ["train"]


def _promise(role: Role, rivals: Sequence[Role], slot: Slot) -> float:
    nearness = {RESULT: 0.5, CALL: 0.3, GLOBALS: 0.1}.get(slot.path[0], 0) - len(slot.path) / 50
    if role.name in SPELT_OUT and is_number(slot.value):  # only a discount tends to be near 1
        nearness += 0.4 * ((slot.value >= 0.8) == (role.name == "gamma"))
    is_qualified = re.search(QUALIFIED, slot.name, re.I)
    if role.suits(slot.name) and not (role.name in SPELT_OUT and is_qualified):
        return 3 + nearness
    is_other = is_qualified or any(other.suits(slot.name) for other in rivals)
    return (-1 if is_other else 1) + nearness


def _in_order(cast: dict[str, Cast], option: Cast, slots: list[Slot]) -> float:
    """Arguments tend to come in the textbook's order."""
    last = next(reversed(cast.values()), None)
    return 0.05 if last and slots.index(last.slot) < slots.index(option.slot) else 0


def _twins(entry: Entry, scene: Scene, cast: dict[str, Cast]) -> dict[str, Cast]:
    """An answer may read an attribute where the solution reads an argument of the same value."""
    used = [each.slot for each in cast.values()]
    return {
        f"{role.name} {slot.path}": Cast(slot, cast[role.name].expression)
        for role in entry.roles
        if role.name in SPELT_OUT and role.name in cast
        for slot in scene.inputs
        if slot not in used and is_number(slot.value) and _promise(role, [], slot) > 2
        if same(slot.values, cast[role.name].slot.values)
    }

"""Try a fit with other numbers of states and actions, where the solution itself copes."""

import ast
import re
from collections.abc import Iterator, Sized
from contextlib import suppress
from dataclasses import replace

from rlgrade.authoring.drafting.recognition import writing
from rlgrade.authoring.drafting.recognition.entries import Cast, Fit
from rlgrade.authoring.drafting.recognition.literals import sized
from rlgrade.authoring.drafting.recognition.scene import GOAL, Scene, as_table, is_count
from rlgrade.authoring.drafting.recognition.slots import CALL, GLOBALS, Slot, is_made, parts
from rlgrade.authoring.drafting.recognition.trying import Bench, Unsuitable
from rlgrade.checks.numbers import numeric
from rlgrade.runtime.recipes.model import plain

Sizes = dict[str, int]  # of "states" and "actions"
# By the setting that fixes a rule's sizes: how an adapter finds them among its arguments.
FOUND_AS = {
    "course": {"states": "env.nS", "actions": "env.nA"},
    "shape": {"states": "len(P)", "actions": "len(P[0])"},
    "actions": {"actions": "len(q)"},
}
OF_STATES = rf"row|col|width|height|shape|size|grid|map|start|{GOAL}"
NO_SIZE = r"step|plan|epis|iter|seed|total|every|batch|last|prev|past|^n$|^t$"
ANY_SIZE = r"any (number of|size)|arbitrary (number|size)|hard.?cod"
NUMBERING = r"(?m)^#.*|\d+\.\d+|\d+ (points?|marks?|pts)"
GRID = r"\d+ ?(x|\u00d7|by|\\times) ?\d+"
IN_WORDS = {2: "two both", 3: "three", 4: "four", 5: "five", 6: "six", 8: "eight", 10: "ten"}
ARITHMETIC = ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript
FEW = 7  # states


def resized(bench: Bench, fit: Fit) -> Fit:
    """Return the fit with a trial at other sizes, if no right answer can be misled by one."""
    setting = next((name for name in FOUND_AS if fit.settings.get(name, "None") != "None"), "")
    if not setting or fit.allowed or (fit.scene.is_toy and setting == "course"):
        return fit
    numbers = map(int, re.findall(r"\d+", fit.settings[setting]))
    sizes = dict(zip(FOUND_AS[setting], numbers, strict=False))
    axes = [axis for axis in sizes if _may_vary(fit, axis, sizes)]
    axes = [axis for axis in axes if not _is_fixed(fit.scene, axis, sizes[axis])]
    for chosen in dict.fromkeys([(*axes,), *((axis,) for axis in axes)] * bool(axes)):
        with suppress(Unsuitable):
            varied = _varied(fit, setting, sizes, chosen)
            # A student's constructor may keep what the solution's does not.
            made_with = " ".join(re.findall(r"\bdict\([^)]*", writing.adapter(varied, "adapter")))
            is_kept = {*map(int, re.findall(r"\b\d+", made_with))} & {sizes[a] for a in chosen}
            if not is_kept and not bench.glance(varied.adding(settings=varied.other_sizes)):
                return varied
    return fit


def _varied(fit: Fit, setting: str, sizes: Sizes, axes: tuple[str, ...]) -> Fit:
    found_as = {"actions": "len(Q[0])"} if fit.entry.takes.startswith("Q") else FOUND_AS[setting]
    others = iter([_other(axis, size) if axis in axes else size for axis, size in sizes.items()])
    other = re.sub(r"\d+", lambda _: str(next(others)), fit.settings[setting], count=len(sizes))
    fit = following(fit, {axis: sizes[axis] for axis in axes}, found_as)
    says = f"It is also tried with other numbers of {' and '.join(axes)}."
    return replace(fit, other_sizes={setting: other}).adding(says=(says,))


def following(fit: Fit, sizes: Sizes, found_as: dict[str, str]) -> Fit:
    """Return the fit with the rule's own sizes wherever the course had these."""
    forms = {slot: sized(slot.name, slot.value, sizes) for slot in fit.free}
    return fit.adding(
        cast={str(s.path): Cast(s, form) for s, form in forms.items() if form and _is_ours(s, fit)},
        blanks={axis: found_as[axis] for axis in sizes},
    )


def _other(axis: str, size: int) -> int:
    """A typed size shows best where it is too large."""
    if axis == "states":
        return FEW if size > FEW else size + 2
    return size - 1 if size > 2 else 3


def _is_ours(slot: Slot, fit: Fit) -> bool:
    """A world among the notebook's globals is left as it is."""
    return slot.path[0] != GLOBALS or not fit.scene.is_in_world(slot)


def _is_fixed(scene: Scene, axis: str, size: int) -> bool:
    """Whether the course's text or code says how many there are, and gives that no name."""
    counts = (s for s in scene.inputs if is_count(s.value) and not scene.is_in_world(s))
    if any(sized(s.name, s.value, {axis: size}) and s.name in scene.code for s in counts):
        return False
    code = (each.node for each in scene.notebook.statements if not isinstance(each.node, ast.Expr))
    holders = (n for node in code for n in ast.walk(node) if not isinstance(n, ARITHMETIC))
    typed = (getattr(n, "value", None) for each in holders for n in ast.iter_child_nodes(each))
    if any(type(value) is int and value == size for value in typed):
        return True
    told = [str(size), str(size - 1), *IN_WORDS.get(size, "").split(), *[GRID] * (axis == "states")]
    is_told = re.search(rf"\b({'|'.join(told)})\b", re.sub(NUMBERING, "", scene.prose), re.I)
    return bool(is_told and not re.search(ANY_SIZE, scene.prose, re.I))


def _may_vary(fit: Fit, axis: str, sizes: Sizes) -> bool:
    if table := fit.scene.table:
        size = table.states if axis == "states" else table.actions
        if size != sizes[axis] or (axis == "states" and (table.grid or fit.scene.goal_number)):
            return False
    return not any(_still_holds(slot, axis, sizes) for slot in _passed(fit))


def _passed(fit: Fit) -> Iterator[Slot]:
    """Yield the slots whose values from the course an answer gets from the adapter."""
    source = writing.adapter(fit, "adapter")
    own_worlds = [cast.slot for cast in fit.cast.values() if "layout.world" in cast.expression]
    tables = [cast.slot.value for cast in fit.cast.values() if as_table(cast.slot.value)]
    for slot in fit.scene.inputs:
        is_kept = slot in fit.free or any(map(slot.overlaps, own_worlds))
        is_kept = is_kept and not any(slot.value is table for table in tables)
        is_written = slot.path[:-1] == (CALL,) or re.search(rf"\b{slot.name}(=|':)", source)
        if is_kept and is_written and (not parts(slot.value) or isinstance(slot.value, tuple)):
            yield slot


def _still_holds(slot: Slot, axis: str, sizes: Sizes) -> bool:
    """Whether the course's size could be worked out from a value that would stay as it is."""
    value, size = slot.value, sizes[axis]
    if sized(slot.name, value, sizes) or re.search(NO_SIZE, slot.name, re.I):
        return False
    if re.search(OF_STATES, slot.name, re.I) and not re.search("act", slot.name, re.I):
        return axis == "states"
    if is_made(value, "space"):
        return ("act" in slot.name) == (axis == "actions")
    if is_count(value):
        return value in (size, size - 1) or (axis == "states" and value > 1 and size % value == 0)
    array = numeric(held := plain(value))
    if array is not None and array.size and array.max() == size - 1 > 1 and not (array % 1).any():
        return True  # it lists states or actions, as a policy does
    return size in getattr(array, "shape", ()) or (isinstance(held, Sized) and len(held) == size)

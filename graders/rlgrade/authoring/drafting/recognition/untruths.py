"""What a right answer may read of the course's objects, but an adapter cannot make true."""

import ast
import re
from collections.abc import Iterable, Iterator

from rlgrade.authoring.drafting.recognition import writing
from rlgrade.authoring.drafting.recognition.entries import Fit
from rlgrade.authoring.drafting.recognition.literals import SIZE_NAMES, sized
from rlgrade.authoring.drafting.recognition.scene import GOAL
from rlgrade.authoring.drafting.recognition.slots import GLOBALS, Slot, is_made, is_name, parts
from rlgrade.checks.resizing import names_read
from rlgrade.runtime.recipes.model import walk

PLAYED = r"\w*_space|n[SA]|reset|step|render\w*|metadata|\w*(rng|random)"  # by a test world


def untrue_names(fit: Fit) -> set[str]:
    """What the solution reads is true enough, since it passes."""
    scene, source = fit.scene, writing.adapter(fit, "adapter")
    found = {name for slot in scene.inputs for name in _attributes(fit, slot, source)}
    found = {name for name in found if is_name(name) and not name.startswith("_")}
    found |= set(_globals(fit))
    cast = {each.slot.name for each in fit.cast.values()}
    return found - cast - names_read(scene.notebook, scene.seen.name)


def _attributes(fit: Fit, slot: Slot, source: str) -> Iterable[str]:
    value, scene = slot.value, fit.scene
    is_cast = any(each.slot is slot for each in fit.cast.values())
    if is_made(value, "network") and is_cast:
        return [key for _, node in walk(value) if is_made(node, "network") for key in node.parts]
    if not is_made(value, "object", "world") or value.name.startswith(("gym.", "gymnasium.")):
        return []
    lacking = [key for key in parts(value) if f"{key}=" not in source]
    stale = [key for key, part in parts(value).items() if not sized(key, part, scene.sizes)]
    if scene.mdp and any(path[:-1] == slot.path for path in scene.mdp.members):
        return [*stale, *scene.notebook.methods(value.name)]
    if value.kind == "world" and is_cast:
        played = f"{PLAYED}|{GOAL}" if "goal=" in fit.settings.get("course", "") else PLAYED
        return [key for key in lacking + stale if not re.fullmatch(played, key, re.I)]
    return lacking if re.search(rf"made\(\s*(nb\.|'){re.escape(value.name)}\b", source) else []


def _globals(fit: Fit) -> Iterator[str]:
    """Yield the constants of a world made of functions, and a size that a planner cannot keep."""
    scene, notebook = fit.scene, fit.scene.notebook
    members = (
        [path[1] for path in scene.mdp.members if path[:-1] == (GLOBALS,)] if scene.mdp else []
    )
    names = set(notebook.needs(members).names) if members else set()
    if (
        scene.table
        and fit.entry.takes[:2] == "P,"
        and fit.settings["shape"] != str(scene.table.shape)
    ):
        yield str(scene.table.shape[0])
        words = notebook.words(range(len(notebook.statements)))
        names |= {word for word in words if re.fullmatch(SIZE_NAMES["states"], word, re.I)}
    for name in names:
        if (code := notebook.code(name)) and isinstance(code.node, ast.Assign):
            yield name

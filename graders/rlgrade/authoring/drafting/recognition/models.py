"""Find the world that a planner is given, where that is not Gymnasium's table."""

from typing import Any

import numpy as np

from rlgrade.authoring.drafting.recognition.literals import Unwritable, constant
from rlgrade.authoring.drafting.recognition.scene import Mdp, Scene, outcomes_shape
from rlgrade.authoring.drafting.recognition.slots import CALL, GLOBALS, Slot, is_made, is_name
from rlgrade.authoring.drafting.recognition.trying import Bench
from rlgrade.checks import Mismatch, Model
from rlgrade.runtime.probes.model import FIELDS
from rlgrade.runtime.recipes.cases import names_in
from rlgrade.runtime.recipes.model import Made, Path, Recipe
from rlgrade.runtime.recipes.packing import as_text

SETUP = """from rlgrade.runtime.probes.survey import survey
from rlgrade.runtime.recipes.building import built"""
FEWEST_STATES, MOST_NAMED, MOST_ACTIONS = 8, 12, 5
FUNCTIONS = "is_end", "actions_in", "chances", "chance", "reward", "mean_reward"


def modelled(bench: Bench, scene: Scene) -> Scene | None:
    """Return the scene with its world, if its values or the notebook's functions describe one."""
    outcomes = scene.seen.outcomes
    if scene.seen.kind == "class" or any(each.env_steps or each.drew for each in outcomes):
        return None
    if any(outcomes_shape(slot.value) and scene.is_in_world(slot) for slot in scene.inputs):
        return None
    asked = [(slot.path, slot.value) for slot in scene.inputs if _may_tell(slot, scene)]
    asked += [((GLOBALS, name), Made("named", name)) for name in _functions(scene)]
    if not any(isinstance(value, Made | dict) for _, value in asked):
        return None
    names = names_in(scene.seen.cases[scene.model]) | names_in(asked)
    try:
        with bench.student() as student:
            call = f"survey(built(nb, {as_text(asked)!r}))"
            [found] = student.evaluate([call], SETUP, names=names)
        mdp = _mdp(**found)
    except (Mismatch, Unwritable, TypeError, ValueError, LookupError):
        return None
    return Scene(scene.seen, scene.model, scene.notebook, mdp)


def _may_tell(slot: Slot, scene: Scene) -> bool:
    if any(each.path == slot.path[:-1] and isinstance(each.value, dict) for each in scene.inputs):
        return isinstance(slot.value, dict | list) and len(slot.path) == 3
    if is_made(slot.value, "object", "world"):
        return slot.path != (CALL, "self")  # whose methods are the planner's own
    is_data = isinstance(slot.value, dict | list | tuple | set | range | int | str)
    is_known = is_data or is_made(slot.value, "defaultdict", "named", "function", "method")
    return is_known and is_name(slot.path[-1]) and not slot.is_changed


def _functions(scene: Scene) -> list[str]:
    names = scene.notebook.needs([scene.seen.name]).names - {scene.seen.name}
    defined = {name: scene.notebook.code(name) for name in sorted(names)}
    return [name for name, code in defined.items() if code and code.source.startswith("def ")]


def _mdp(
    live: list[Any], ends: list[Any], actions: list[Any], ending: str, members: list[Any]
) -> Mdp:
    everything = {*live, *ends}
    states: int | list[Any] = len(everything)
    source = str(states)
    if isinstance(live[0], str):  # only as many names as a few lines hold
        spare = (f"state {number}" for number in range(len(live), FEWEST_STATES))
        source = constant(states := [*live[:MOST_NAMED], *spare, *ends])
    elif isinstance(live[0], tuple):  # all stay, since an answer may go through rows and columns
        grid = tuple(int(last) + 1 for last in np.max(list(everything), axis=0))
        cells = list(np.ndindex(grid)) if np.prod(grid) <= 2 * len(everything) else []
        walls = constant([cell for cell in cells if cell not in everything])
        source = f"[s for s in np.ndindex{grid} if s not in {walls}]".replace(" if s not in []", "")
        states = sorted(everything)
        source = source if everything <= set(cells) else constant(states)
    elif everything != set(range(len(everything))):
        source = constant(states := sorted(everything))
    rest: list[Any] = [actions[:MOST_ACTIONS], *[ends, ending] * bool(ends)]
    forms: dict[Path, str] = {tuple(path): _form(*rest) for path, *rest in members}
    if not all(is_name(key) for path in forms for key in path[1:]):
        raise ValueError
    source = f"Model(P, {', '.join([source, *map(constant, rest)])})"
    return Mdp(Model({}, states, *rest), source, forms)


def _form(meaning: str, keys: Recipe, access: str) -> str:
    """Return the source of a member that says the same of the rule's world."""
    if not keys:
        part = {name: name for name in ("all", "states", "actions")}[meaning.removeprefix("len ")]
        listed = f"{'len' if meaning.startswith('len') else 'list'}(layout.{part})"
        return f"lambda: {listed}" if access == "call" else listed
    if meaning not in FUNCTIONS and not set(meaning.split(" ")) <= set(FIELDS):
        raise ValueError
    function = f"layout.{meaning}" if meaning in FUNCTIONS else f"layout.listing({meaning!r})"
    if access == "call":
        return function
    return f"layout.tabled({function}, {int(keys)}{', nested=False' * (access == 'keyed')})"

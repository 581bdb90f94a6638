"""The places where a solution takes values, and where it leaves its results."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from keyword import iskeyword
from typing import Any

from rlgrade.authoring.drafting.witness import Witnessed
from rlgrade.runtime.probes.staging import contents
from rlgrade.runtime.recipes.cases import RESULT, Call, Case, Outcome
from rlgrade.runtime.recipes.model import Made, Path, Recipe, plain
from rlgrade.runtime.recipes.packing import pack

# A path starts with one of these, or with the name of a method that is called on the result.
CALL, GLOBALS = "<call>", "<globals>"
DEEPEST = 4
LONGEST_TUPLE = 6


@dataclass(eq=False)
class Slot:
    path: Path
    value: Recipe  # in the call that adapters are modelled on
    values: list[Recipe] = field(default_factory=list)  # in all calls
    is_changed: bool = False

    @property
    def varies(self) -> bool:
        return not all(same(value, self.value) for value in self.values)

    @property
    def name(self) -> str:
        return next(key for key in reversed(self.path) if isinstance(key, str))

    def overlaps(self, other: "Slot") -> bool:
        return all(a == b for a, b in zip(self.path, other.path, strict=False))


def is_name(key: object) -> bool:
    return isinstance(key, str) and key.isidentifier() and not iskeyword(key)


def is_made(value: Recipe, *kinds: str) -> bool:
    return isinstance(value, Made) and value.kind in kinds


def same(first: Recipe, second: Recipe) -> bool:
    return first is second or pack(first) == pack(second)


def _differs(first: Recipe, second: Recipe) -> bool:
    if is_made(first, "named") or same(first, second):
        return False
    return pack(contents(plain(first))) != pack(contents(plain(second)))


def parts(value: Recipe) -> dict[Any, Recipe]:
    """Return what an object, a dictionary of settings or a short tuple holds."""
    if is_made(value, "instance") and isinstance(call := value.parts.get("call"), Call):
        # Students write its class, so only its constructor is known.
        return {key: part for key, part in call.arguments.items() if is_name(key)}
    if is_made(value, "object", "world", "instance", "namedtuple"):
        found = {key: part for key, part in value.parts.items() if is_name(key)}
        if value.kind == "world" and is_made(inner := found.get("env"), "world"):
            return {key: found[key] for key in found if key != "env"} | parts(inner)
        return found
    if isinstance(value, dict) and all(map(is_name, value)):
        return value
    if isinstance(value, tuple) and len(value) <= LONGEST_TUPLE:
        return dict(enumerate(value))
    return {}


def _flattened(path: Path, value: Recipe) -> Iterator[tuple[Path, Recipe]]:
    yield path, value
    is_coordinates = isinstance(value, tuple) and len(path) > 2
    for key, part in parts(value).items() if len(path) < DEEPEST and not is_coordinates else ():
        yield from _flattened((*path, key), part)


def _below(roots: dict[str, dict[str, Recipe]]) -> dict[Path, Recipe]:
    return {
        path: node
        for root, values in roots.items()
        for name, value in values.items()
        if is_name(name)
        for path, node in _flattened((root, name), _as_object(value) if name == "self" else value)
    }


def _as_object(value: Recipe) -> Recipe:
    """An agent may be a PyTorch module, whose networks are then its attributes."""
    return Made("object", value.name, value.parts) if is_made(value, "network") else value


def _taken(seen: Witnessed, case: Case) -> dict[Path, Recipe]:
    defaults = {p.name: p.default for p in seen.parameters if not p.required}
    roots = {CALL: defaults | case.call.arguments, GLOBALS: case.globals}
    for call in case.then:
        roots.setdefault(call.method, call.arguments)
    return _below(roots)


def tuples_in(case: Case) -> bool:
    return any(isinstance(value, tuple) for value in case.call.arguments.values())


def inputs(seen: Witnessed, model: int) -> list[Slot]:
    """Return the arguments, the globals and their parts, as the case at `model` has them."""
    slots = {path: Slot(path, value) for path, value in _taken(seen, seen.cases[model]).items()}
    for case, outcome in zip(seen.cases, seen.outcomes, strict=True):
        if tuples_in(case) != tuples_in(seen.cases[model]):
            continue  # it is from another kind of world
        after = _below({CALL: outcome.changed, GLOBALS: outcome.globals})
        later = [pair for c in case.then for pair in _below({c.method: c.arguments}).items()]
        for path, value in [*_taken(seen, case).items(), *later]:
            if slot := slots.get(path):
                slot.values.append(value)
                is_whole = isinstance(value, dict) or not parts(value)  # states may have names
                if path in after and not slot.is_changed and is_whole:
                    slot.is_changed = _differs(after[path], value)
    return list(slots.values())


def outputs(seen: Witnessed, model: int, taken: list[Slot]) -> list[Slot]:
    """Return the result and its parts, and then the slots that a call changes."""

    def given(outcome: Outcome) -> dict[Path, Recipe]:
        left = [later.changed["self"] for later in outcome.then if "self" in later.changed]
        found = dict(_flattened((RESULT,), left[-1] if left else outcome.result))
        return found | _below({CALL: outcome.changed, GLOBALS: outcome.globals})

    changed = {slot.path: slot.value for slot in taken if slot.is_changed}
    all_given = list(map(given, seen.outcomes))
    built = [slot.path for slot in taken if is_made(slot.value, "instance")]
    results = {
        path: value
        for path, value in all_given[model].items()
        if path[0] == RESULT or (path[:-1] in built and path[-1] != "weights")
    }
    return [
        Slot(
            path, all_given[model].get(path, value), [g[path] for g in all_given if path in g], True
        )
        for path, value in (results | changed).items()
        if value is not None or path[0] != RESULT
    ]

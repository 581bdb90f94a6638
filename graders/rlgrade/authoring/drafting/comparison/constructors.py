"""Vary what an object was made with, and let its own constructor work out what follows."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from rlgrade.authoring.drafting.comparison.places import NUMBER, kind_of
from rlgrade.authoring.drafting.comparison.study import Study
from rlgrade.checks.solution.trials import perform
from rlgrade.checks.student import Student
from rlgrade.runtime.recipes.cases import Call, Case
from rlgrade.runtime.recipes.model import Made, Path, Recipe
from rlgrade.runtime.recipes.packing import pack

FACTORS = (1.3, 0.7, 1.6, 0.85, 1.45)
CONSTANTS = ("", "chance", "reward", "upper")

Attributes = dict[Path, Recipe]


class Rebuilt:
    """Other attributes for the objects that a call is given. Wild ones turn a payment's sign."""

    def __init__(self, student: Student, study: Study, cases: list[Case]) -> None:
        self.student, self.study, self.cases = student, study, cases
        self.tame: list[Attributes] = []
        self.wild: list[Attributes] = []
        for name, subject in cases[0].call.arguments.items():
            if name == "self" or kind_of(subject) == "object":
                self._add(name, subject)

    def changes(self, case: Case, turn: int, *, is_wild: bool) -> Attributes:
        """Every other turn has some, for an object that was made as the first case's was."""
        choices = self.wild if is_wild and self.wild and turn % 4 == 1 else self.tame
        if not choices or not turn % 2:
            return {}
        chosen = choices[turn // 2 % len(choices)]
        is_alike = all(_held(case, path) == _held(self.cases[0], path) for path in chosen)
        return chosen if is_alike else {}

    def _add(self, name: str, subject: Recipe) -> None:
        if not isinstance(subject, Made):
            return
        defaults = _defaults(self.study, subject.name)
        # Where its making was not seen, it may have kept its arguments under their own names.
        kept = {key: subject.parts[key] for key in defaults if key in subject.parts}
        call = subject.facts.get("call") or Call(kept, 0)
        kinds = NUMBER if name == "self" else float
        numbers = {k: v for k, v in (defaults | call.arguments).items() if isinstance(v, kinds)}
        numbers = {k: v for k, v in numbers.items() if type(v) is not bool}
        numbers = {k: v for k, v in numbers.items() if k in self.study.words or k not in kept}
        constants = {k: v for k, v in numbers.items() if self.study.role(k) in CONSTANTS}
        sizes = [key for key in numbers if self.study.role(key) == "size"]
        changes: list[dict[str, Any]] = [
            {key: _other(value, i) for i, (key, value) in enumerate(constants.items())},
            {key: numbers[key] + 1 + i for i, key in enumerate(sizes)},
            {k: -v for k, v in constants.items() if isinstance(v, float) and v > 1},
        ]
        if not any(changes):
            return
        case = self.cases[0]
        calls = [Call(call.arguments | change, call.positional) for change in [{}, *changes]]
        cases = [Case(subject.name, c, case.globals, context=case.context, seed=1) for c in calls]
        usual, *others = (
            getattr(outcome.result, "parts", {})
            for outcome in perform(self.student, cases, seconds=0.5)
        )
        state = dict(self._state(name, usual))
        # What it has gathered since it was made may not fit another size.
        is_filled = any(isinstance(value, list) or kind_of(value) for value in state.values())
        for other, found in zip(others, (self.tame, self.tame, self.wild), strict=True):
            moved = {k: v for k, v in other.items() if k in usual and pack(v) != pack(usual[k])}
            is_safe = all(isinstance(value, NUMBER) for value in moved.values())
            is_safe &= not is_filled or all(isinstance(value, float) for value in moved.values())
            paths = {("call", "arguments", name, k): v for k, v in moved.items() if k not in state}
            found += [paths] if paths and is_safe else []

    def _state(self, name: str, fresh: dict[str, Recipe]) -> Iterator[tuple[str, Recipe]]:
        """Yield the attributes that have changed since the object was made. They stay."""
        for case in self.cases:
            for key, value in getattr(case.call.arguments.get(name), "parts", {}).items():
                is_plain = isinstance(value, NUMBER | list) or kind_of(value) == "deque"
                if (is_plain or case is self.cases[0]) and pack(value) != pack(fresh.get(key)):
                    yield key, value


def _held(case: Case, path: Path) -> bytes:
    return pack(getattr(case.call.arguments.get(str(path[2])), "parts", {}).get(path[3]))


def _other(value: Any, turn: int) -> Any:
    """A whole number grows, so that what counts up to it is within it. A chance stays one."""
    if not isinstance(value, float):
        return value + (1 + turn) * (1 if value > 1 else -1 if value < 0 else 0)
    factor = FACTORS[turn % len(FACTORS)]
    return round(value * (0.8 if 0 < value <= 1 <= value * factor else factor), 6)


def _defaults(study: Study, owner: str) -> dict[str, Any]:
    """Return its constructor's parameters, or a dataclass's fields, with any plain default."""
    written: dict[str, Any] = {}
    if (code := study.functions.get(f"{owner}.__init__")) and isinstance(
        code.node, ast.FunctionDef
    ):
        args = code.node.args
        written = {a.arg: d for a, d in zip_longest(args.args[:0:-1], args.defaults[::-1]) if a}
    elif (code := study.notebook.code(owner)) and getattr(code.node, "decorator_list", None):
        for field in getattr(code.node, "body", []):
            if isinstance(field, ast.AnnAssign):
                written[ast.unparse(field.target)] = field.value
    found = dict.fromkeys(written)
    for name, default in written.items():
        with suppress(ValueError):
            found[name] = ast.literal_eval(default)
    return found

"""Requirements on how a variable was made: really run, and with the task's settings."""

import ast
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rlgrade.checks.experiments.experiment import Reported, Requirement
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, close
from rlgrade.checks.tabular.tables import check_learned

Settings = dict[str, Any]
Spies = dict[str, Callable[..., Any]]
WORK = (ast.For, ast.While, ast.comprehension, ast.FunctionDef, ast.Lambda)


def computed(found: Reported) -> None:
    """Require that a function or a loop, perhaps in a helper file, stands behind the variable."""
    notebook = found.student.attempt.session.notebook
    needed = found.student.rests_on([found.experiment.root]).statements
    nodes = (node for index in needed for node in ast.walk(notebook.statements[index].node))
    helped = bool(notebook.files) and not needed.isdisjoint(notebook.imports)
    if not helped and not any(isinstance(node, WORK) for node in nodes):
        hint = "Assign the result of the code that measures it."
        raise Mismatch("hard-coded", f"`{found.name}` was typed in, not measured.", hint=hint)


def learned(*learners: str, planner: str | None = None) -> Requirement:
    """Require experience in a world. The `learners` have questions of their own, and so count."""

    def check(found: Reported) -> None:
        if _used(found).isdisjoint(learners):
            check_learned(found.student, found.experiment.variable, planner)

    return check


def responds_to(**edits: Any) -> Requirement:
    """Require that the variable changes, or fails, when these given names are edited."""

    def check(found: Reported) -> None:
        if (seen := _rerun(found, edits)) and close(seen[0], found.value):
            message = f"`{found.name}` stays the same after an edit of {' and '.join(edits)}."
            raise Mismatch("hard-coded", message, actual=found.value)

    return check


def spied(found: Reported, spies: Spies) -> tuple[Floats, list[tuple[float, Settings]]] | None:
    """Make the variable again with spies for these functions. Return it, and each noted call.

    Return None if the student works in another way, which the other requirements then judge alone.
    """
    used = {name: spy for name, spy in spies.items() if name in _used(found)}
    seen = _rerun(found, used, "vars(nb)['_noted_calls']") if used else None
    return (seen[0], seen[1]) if seen else None


def made_by(spies: Spies, *runs: Settings) -> Requirement:
    """Require these settings of the calls behind the runs, which a band cannot tell from luck.

    The cell runs again with an instant spy in each function's place. A spy passes its settings to
    `noted`, and returns the tag that it gets as the run's first number. A wanted setting is a
    value, or a function that says whether it is right.

    Example, for two runs:

        def spy(nb, seed, episodes=500, epsilon=0.1):
            return np.full(episodes, noted(nb, epsilon=epsilon))

        settings = made_by({"train": spy}, {"epsilon": 0.1}, {"epsilon": 0.5})
    """

    def check(found: Reported) -> None:
        if not (seen := spied(found, spies)):
            return
        value, calls = seen
        behind = [
            next((settings for tag, settings in calls if abs(tag - first) < 1e-3), None)
            for first in value.reshape(len(runs), -1)[:, 0]
        ]
        for theirs, ours in zip(behind, runs, strict=True):
            if theirs and None not in behind:
                _require_settings(found.name, theirs, ours)

    return check


def _require_settings(name: str, theirs: Settings, ours: Settings) -> None:
    for key, wanted in ours.items():
        if not (wanted(theirs[key]) if callable(wanted) else close(theirs[key], wanted)):
            raise Mismatch(
                "wrong-value",
                f"`{name}` comes from a run whose {key} is not the task's.",
                hint="Print the arguments of each call that your cell makes.",
                expected="" if callable(wanted) else wanted,
                actual=theirs[key],
            )


def _used(found: Reported) -> set[str]:
    """Return the names that the question's variables rest on."""
    return found.student.rests_on(found.student.attempt.names).names


def _rerun(found: Reported, edits: Settings, *also: str) -> list[Any]:
    """Return the variable and the values of `also`, or nothing if the edits break them."""
    edited, experiment = found.student.given(**edits), found.experiment
    with suppress(Mismatch):
        value, *others = edited.evaluate([f"nb.{experiment.variable}", *also])
        return [experiment.read(value), *others]
    return []

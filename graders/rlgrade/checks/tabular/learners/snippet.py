"""Code with which a student makes one trial again, in a world that says what happens."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.source import Code, literal
from rlgrade.checks.student import Student
from rlgrade.checks.tabular.learners.task import Task
from rlgrade.checks.tabular.learners.trials import Run, Trial

SMALL = 20  # entries
MAX_STEPS = 8  # a longer run in a large table is told by its first steps
IN_THE_WORLD = {"env": "env", "step": "env.transition", "schedule": "env.schedule"}
ONE_PART = re.compile(r"(?m)^(    return )\{'(?:yields|table)': ([^{}:]*)\}$")


@dataclass
class Snippet:
    task: Task
    trial: Trial
    log: Any  # of the run, if it finished

    def written(self, student: Student, edits: dict[str, Any], also: str, times: int) -> str:
        """`edits` are those of the trial itself. `also` names a part of the record to print."""
        task, trial = self.task, self.trial
        settings = f"{repr(trial.world).removeprefix('World(')[:-1]}, episodes={trial.episodes}"
        if task.is_top_level:
            made = f"env = test_world({settings}, shared=True)"
            edits = edits | {n: Code("env", made) for s, n in task.names.items() if s == "env"}
            step, lines = Code("env.transition", made), self._training(also)
        else:
            made = f"env = test_world({settings}{', seeded=True' * ('seed' in task.takes)})"
            step, lines = Code("test_step"), [made, *self._training(also)]
        if times > 1:
            lines = [f"for _ in range({times}):", *(f"    {line}" for line in lines)]
        view = student.given(**edits | ({task.step: step} if task.step else {}))
        return view.snippet("\n".join(lines), ONE_PART.sub(r"\1\2", task.source))

    def _training(self, also: str) -> list[str]:
        task, trial = self.task, self.trial
        tables = [name for name in ("Q", "visits") if name in task.takes]
        values = IN_THE_WORLD | {name: name for name in tables}
        given = [values.get(name) or literal(trial.offered[name]) for name in task.parameters]
        shown = ["result", *(name if "Q" in tables else f"{name}={name}" for name in tables)]
        shown += [f"also={also!r}"] * bool(also)
        shown += [f"initial={trial.initial}"] * bool(trial.initial)
        return [
            *(line for name in tables for line in self._table(name)),
            f"result = {task.name}({', '.join(['nb', *given])})",
            f"env.show({', '.join(shown)})",
        ]

    def _table(self, name: str) -> list[str]:
        """Of a large table, spell out only the rows that the run reads."""
        table = self.trial.offered[name]
        rows, counts = np.unique(table, axis=0, return_counts=True)
        if table.size <= SMALL or (len(rows) <= 4 and counts.min() > 1):
            return [f"{name} = {literal(table)}"]
        is_usual = counts.max() > len(table) / 2
        usual = rows[counts.argmax()] * is_usual + 0
        met = range(len(table)) if is_usual else self._states(reached=name == "Q")
        states = [state for state in met if (table[state] != usual).any()]
        first = f"{name} = {literal(np.resize(usual, table.shape))}"
        return [first, *[f"{name}[{states}] = {table[states].tolist()}"] * bool(states)]

    def _states(self, *, reached: bool) -> list[int]:
        world = self.trial.world
        run = Run(self.trial, {"log": self.log}, str)
        with suppress(Mismatch):
            run.relive()
        moves = run.moves[:MAX_STEPS]
        met = {move.state for move in moves} | {move.next_state for move in moves if reached}
        return sorted(met or {world.opening(0)[0]})

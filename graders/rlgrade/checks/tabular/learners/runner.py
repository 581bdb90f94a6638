"""Run a student's learner in planned trials, and read what it did."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import groupby
from typing import Any
from zlib import crc32

import numpy as np

from rlgrade.checks.budgets import Budget
from rlgrade.checks.faults import failed_statement, root_cause
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import as_array
from rlgrade.checks.source import Code, literal, names_used
from rlgrade.checks.student import Student
from rlgrade.checks.tabular.learners.plans import Planner, filled
from rlgrade.checks.tabular.learners.snippet import Snippet
from rlgrade.checks.tabular.learners.task import Task
from rlgrade.checks.tabular.learners.trials import Run, Trial

FROM = "from rlgrade.runtime.probes.record import"
IMPORTS = f"{FROM} World, record"
PROBE_STEP = Code("probe_step", f"{FROM} step as probe_step")
EPISODES_A_CALL = 10_000  # that one call's time limit allows for

Outcome = tuple[list[Run], Mismatch | None]  # the runs up to the first that failed, and why


class Runner:
    def __init__(self, task: Task, planner: Callable[..., Planner] = Planner) -> None:
        self._planned = partial(_planned, planner, task)
        self.task, self.budget = task, Budget("episodes", task.course.episodes)
        self._matters = task.varies - ({"epsilon"} if task.method != "expected-sarsa" else set())
        self._setup = f"{IMPORTS}\n{task.source}"

    def attempt(self, student: Student, plan: str, turn: int = 0, myopic: bool = False) -> Outcome:
        """Run a plan's trials, with more episodes if the learner cannot manage so few."""

        def fitted() -> Outcome:
            while True:
                fit = self.budget.fit(student)
                trials = self._planned(plan, student.seed(f"{plan} {turn}"), myopic, fit)
                runs, failure = self._run(student, [filled(trial, fit) for trial in trials])
                if not failure or failure.finding.code != "exception":
                    return runs, failure
                try:
                    self.budget.excuse(student, failure, partial(alone, trials[len(runs)]))
                except Mismatch as real:
                    return runs, real

        def alone(trial: Trial, fit: Callable[[int], int]) -> None:
            if failure := self._run(student, [filled(trial, fit)])[1]:
                raise failure

        return student.once((self, plan, turn, myopic), fitted)

    def run(self, student: Student, plan: str, turn: int = 0, myopic: bool = False) -> list[Run]:
        runs, failure = self.attempt(student, plan, turn, myopic)
        if failure:
            raise failure
        return runs

    def _run(self, student: Student, trials: list[Trial]) -> Outcome:
        runs: list[Run] = []
        for edits, group in groupby(trials, self._edits):
            view, batch = student.given(**edits), list(group)
            calls = [_call(self.task, trial) for trial in batch]
            share = max(1, sum(trial.episodes for trial in batch) / EPISODES_A_CALL)
            seconds = share * student.attempt.session.budget.call_seconds
            label = f"{batch[0].world.seed}"
            outputs, failure = view.try_evaluate(calls, self._setup, label=label, seconds=seconds)
            if self.task.is_top_level and (stumble := self._stumble(view)):
                stumble.finding.call = self._snippet(student, batch[0])
                return runs, stumble
            run = None
            for trial, output in zip(batch, outputs, strict=False):
                output = output if type(output) is dict else {}
                repeat = partial(self._snippet, student, trial, output.get("log"))
                run = Run(trial, output, repeat, self._matters, self.task.bootstraps, run)
                try:
                    self._read(run)
                except Mismatch as mismatch:
                    mismatch.finding.call = run.repeat()
                    return runs, mismatch
                runs.append(run)
            if failure:
                failure.finding.call = self._snippet(student, batch[len(outputs)])
                return runs, failure
        return runs, None

    def _edits(self, trial: Trial) -> dict[str, Any]:
        task, values, step = self.task, trial.offered, PROBE_STEP
        if task.is_top_level:
            probe = f"shared({_key(task, trial)}, {trial.world!r}, {trial.episodes})"
            values = values | {"env": Code(probe, f"{FROM} World, shared")}
            step = Code(f"{probe}.transition", values["env"].setup)
        edits = {name: values[setting] for setting, name in task.names.items()}
        edits |= task.given(trial) if callable(task.given) else {}
        return edits | ({task.step: step} if task.step else {})

    def _stumble(self, student: Student) -> Mismatch | None:
        """Return why the notebook's own loop failed, which leaves its table half made."""
        session = student.attempt.session
        scope = student.scope({*student.attempt.names, *names_used(self._setup)})
        loops = scope.faults.keys() & session.notebook.graph().experiments
        if not loops or scope.faults[max(loops)].kind == "Stop":
            return None
        index = root_cause(max(loops), session, scope)
        return failed_statement(session, index, scope.faults[index])

    def _read(self, run: Run) -> None:
        run.relive()
        if not run.episodes and run.output.get("returns", ()) is None:
            raise Mismatch("wrong-shape", "The learner takes no step, and returns nothing.")
        if not run.episodes:
            name = self.task.step or self.task.names.get("env")
            way = f"`{name}`" if name else "the world that it is given"
            code = "not-learned" if name or run.is_planned else "hard-coded"
            message = f"The learner never took a step through {way}."
            raise Mismatch(code, message, hint=f"Act through {way}.")
        if run.finished:
            count, table = run.trial.tables, run.output.get("table")
            shape = run.trial.world.states, run.trial.world.actions
            if count == 1:
                run.table = as_array(table, shape, "The table").tolist()
            else:
                stack = as_array(table, (count, *shape), f"The {count} tables together")
                run.table = np.hstack(list(stack)).tolist()

    def _snippet(
        self, student: Student, trial: Trial, log: Any = None, also: str = "", times: int = 1
    ) -> str:
        return Snippet(self.task, trial, log).written(student, self._edits(trial), also, times)


@lru_cache(maxsize=1024)  # these two are the same for a whole class
def _planned(
    planner: Callable[..., Planner],
    task: Task,
    plan: str,
    seed: int,
    myopic: bool,
    fit: Callable[[int], int],
) -> list[Trial]:
    trials: list[Trial] = getattr(planner(task, np.random.default_rng(seed), fit, myopic), plan)()
    return [t for t in trials if task.sizes == "any" or t.world.states == task.course.states]


@lru_cache(maxsize=4096)
def _call(task: Task, trial: Trial) -> str:
    wanted = sorted((task.takes | {"episodes", "initial"}) & trial.offered.keys())
    settings = literal({name: trial.offered[name] for name in wanted})
    key = f", {_key(task, trial)}" if task.is_top_level else ""
    return f"record({task.name}, nb, {trial.world!r}, {settings}{key})"


def _key(task: Task, trial: Trial) -> int:
    """Return a number that ties a call to the probe which its scope was loaded with."""
    return crc32(f"{task.source} {task.names} {trial.world} {trial.offered}".encode())

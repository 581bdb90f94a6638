"""The solved notebook, alive in a confined kernel."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rlgrade.checks.student import Attempt, Student
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.notebook.notebook import Notebook
from rlgrade.runtime.confinement import Limits
from rlgrade.runtime.kernel.launchers import Launcher, make_launcher
from rlgrade.runtime.kernel.session import Budget, Session
from rlgrade.submission import Cell

TOTAL_SECONDS = 3600


class Solution:
    """A launcher has one kernel at a time, so whoever lends one must leave it alone meanwhile."""

    def __init__(self, assignment: Assignment, launcher: Launcher | None = None) -> None:
        self.assignment, self.master = assignment, Master(assignment)
        self.notebook = Notebook(self.master.solved, assignment.given_files())
        self.failures: list[str] = []  # of statements, as it ran from top to bottom
        self.sketched: list[str] = []  # worlds whose simulators are not installed
        self._owns_launcher = launcher is None
        self.launcher = launcher or make_launcher(confine=True, hidden=[assignment.folder])
        limits = assignment.settings.limits
        room = Limits(limits.memory_mb, limits.disk_mb, cpu_seconds=TOTAL_SECONDS)
        budget = Budget(limits.call_seconds, limits.statement_seconds, TOTAL_SECONDS, room)
        self.session = Session(self.launcher, self.notebook, 0, budget)
        self.session.expect(range(len(self.notebook.statements)))

    def student(self, name: str, check: str = "") -> Student:
        """Return the solution as a check of this name would meet it. `check` sets its luck."""
        return Student(Attempt(self.session, [name], check, self.assignment.folder))

    @contextmanager
    def variant(self, name: str, cells: list[Cell], check: str = "") -> Iterator[Student]:
        """Provide another notebook, such as a mutant, in the same kernel."""
        with self.session.visited_by(Notebook(cells, self.assignment.given_files())):
            yield self.student(name, check)

    def close(self) -> None:
        self.session.close()
        if self._owns_launcher:
            self.launcher.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

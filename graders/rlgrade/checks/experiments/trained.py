"""The rule for a table that the notebook trained."""

from typing import Any

import numpy as np

from rlgrade.checks.criteria import Criterion
from rlgrade.checks.experiments.bands import band
from rlgrade.checks.experiments.experiment import Experiment, Requirement, Shape
from rlgrade.checks.experiments.origins import learned
from rlgrade.checks.settings import is_within, require
from rlgrade.checks.student import Student
from rlgrade.checks.tabular.tables import Target


class TrainedTable(Experiment):
    """An array, a dictionary or a stack of tables, which must be learned and near the `Target`'s.

    `within`, `loss` and `noise` are the bounds of the target's `check_values`, `check_policy` and
    `check_sampled`. The first two are calibrated unless given. `learners` and `planner` are as in
    `learned`. Criteria: `values` 2, `policy` 1.
    """

    def __init__(
        self,
        variable: str,
        target: Target,
        *requirements: Requirement,
        shape: Shape | None = None,
        noise: float = 0,
        learners: tuple[str, ...] = (),
        planner: str | None = None,
        within: float | None = None,
        loss: float | None = None,
    ) -> None:
        for name, bound in {"noise": noise, "within": within, "loss": loss}.items():
            require(name, bound, bound is None or is_within(bound, 0), "a number of 0 or more")
        require("learners", learners, not isinstance(learners, str), "a tuple of names")
        super().__init__(
            variable,
            shape or (lambda value, _: target.tables(value)),
            lambda found: target.check_sampled(found.value, noise),
            learned(*learners, planner=planner),
            *requirements,
        )
        self.target, self.within, self.loss = target, within, loss

    def criteria(self) -> dict[str, Criterion]:
        values = "The table was learned, and its state values are near the optimal ones."
        return {
            "values": Criterion(values, 2, self.check_values),
            "policy": Criterion("Its greedy policy is a good one.", 1, self.check_policy),
        }

    def check_values(self, student: Student) -> None:
        within = self._bound(student, self.within, "value error", self.target.value_error)
        self.target.check_values(self.check(student), within)

    def check_policy(self, student: Student) -> None:
        loss = self._bound(student, self.loss, "policy loss", self.target.policy_loss)
        self.target.check_policy(self.check(student), loss)

    def _bound(self, student: Student, given: float | None, label: str, measure: Any) -> float:
        if given is not None:
            return given
        rows = np.array([measure(Q) for Q in self.target.tables(self.check(student))])
        return float(band(student, f"{self.name}: {label}", rows, one_sided=True)[1])

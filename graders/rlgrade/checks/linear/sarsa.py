"""Semi-gradient SARSA as a whole loop.

With one-hot features it is tabular SARSA, which `Learner` judges. A few greedy runs with dense
features, replayed here, then show what a table cannot.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rlgrade.checks.criteria import Criterion
from rlgrade.checks.linear.slips import RESIDUAL, RIGHT, SLIPS, FeatureSlip, Spread
from rlgrade.checks.mismatch import Mismatch, raise_all
from rlgrade.checks.numbers import Floats
from rlgrade.checks.settings import require, require_one_of
from rlgrade.checks.student import Callee, Driven, Student
from rlgrade.checks.tabular.learners.diagnosis import Diagnosis
from rlgrade.checks.tabular.learners.learner import Learner
from rlgrade.checks.tabular.learners.replay import (
    TOLERANCE,
    Replay,
    Step,
    UpdateRule,
    near,
    next_taken,
)
from rlgrade.checks.tabular.learners.runner import Runner
from rlgrade.checks.tabular.learners.slips import right_updates
from rlgrade.checks.tabular.learners.task import Course, Task
from rlgrade.checks.tabular.learners.trials import Move, Run, told
from rlgrade.runtime.probes.features import feature_rows, first_weights, in_a_box

CONVENTIONS = {"method", "api", "terminal", "time_limit", "ties", "close_values", "explores"}
AS_A_TABLE = "(In this test the features are one-hot, so `w[a, s]` is a table's Q[s, a].)"
MOST_PATHS = 100  # the right update has at most 27, one for each choice of its unseen actions
ROW_SLIPS = [
    FeatureSlip("wrong-features", "Every action's row moves.", lambda s: {"row": s.row**0}),
    FeatureSlip("wrong-features", "The next action's row moves.", lambda s: {"row": s.row_next}),
    *(
        FeatureSlip("gradient-through-target", RESIDUAL, parts)
        for parts in (
            lambda s: {"through": s.gamma * (not s.ends), "row_next": s.row},
            lambda s: {"through": s.gamma, "row_next": s.row},
        )
    ),
]
UNNAMED = FeatureSlip("wrong-features", "With features that are not one-hot, the update is wrong.")


def one_hot(
    learn: Any, env: Any, Q: Any, episodes: int, alpha: Any, gamma: Any, epsilon: Any
) -> Any:
    return in_a_box(learn, "one-hot", env, Q, episodes, alpha, gamma, epsilon)


def dense(
    learn: Any, kind: str, env: Any, Q: Any, episodes: int, alpha: float, gamma: float
) -> Any:
    return in_a_box(learn, kind, env, Q, episodes, alpha, gamma, 0.0)


class SemiGradientSarsa(Learner):
    """`callee(env, features, w, num_episodes, alpha, gamma, epsilon, rng)` updates `w` in place.

    `w` has a row for each action. `features` are "real", or "binary" with one or two active.
    `limit` is the longest test episode, and `episodes` the course's budget. It takes `Learner`'s
    `terminal`, `time_limit`, `api`, `ties`, `close_values` and `explores`. With
    `method="q-learning"`, it judges semi-gradient Q-learning.

    Criteria: those of `Learner`, and `features` 2.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        features: str = "real",
        limit: int = 1000,
        episodes: int = 500,
        **conventions: Any,
    ) -> None:
        require_one_of("features", features, "real", "binary")
        for name in conventions:
            require("a setting", name, name in CONVENTIONS, f"one of {sorted(CONVENTIONS)}")
        course = Course(6, 3, 0.9, limit, alpha=0.1, episodes=episodes)
        conventions = {"method": "sarsa"} | conventions
        super().__init__(Driven(one_hot, callee), course, **conventions)
        self.features = features
        self._dense = Runner(
            Task(Driven(dense, callee, features), course, epsilon=0.0, **conventions)
        )

    def criteria(self) -> dict[str, Criterion]:
        tabular = {
            name: criterion._replace(check=partial(_as_a_table, criterion.check))
            for name, criterion in super().criteria().items()
        }
        title = f"It works with {self.features} features that states share."
        return tabular | {"features": Criterion(title, 2, self.check_features)}

    def check_features(self, student: Student) -> None:
        """A mistake that one-hot features show too has cost already, and is allowed for."""
        diagnosis, runs = self._diagnosed(student), self._dense_runs(student)
        if diagnosis.rule is None:
            raise_all([mismatch for mismatch, _ in diagnosis.found])
            return
        for run in (run for run in runs if run.output.get("changed") is not False):
            message = "It changed an array that `features` returned."
            raise Mismatch("mutates-argument", message, call=run.repeat("changed"))
        paths = {run: _explanations(run, diagnosis.rule, RIGHT, self.features) for run in runs}
        if wrong := [run for run in runs if not paths[run]]:
            named = _named(wrong, runs, diagnosis.rule, self.features)
            if named or not diagnosis.found:
                raise named or _report(wrong, diagnosis.rule, UNNAMED, self.features)
        elif not diagnosis.found:
            self._check_greedy(student, paths)

    def _check_greedy(self, student: Student, paths: dict[Run, list["_Path"]]) -> None:
        run = next((run for run in paths if all(path.worse for path in paths[run])), None)
        if run is None or not (move := paths[run][0].worse):
            return
        try:
            self.check_exploration(student)
        except (Mismatch, ExceptionGroup):
            return  # that has cost already
        message = (
            "With features that are not one-hot, and epsilon 0, it takes an action whose value "
            f"`w[a] @ features(obs)` is not the best. {told(move)}"
        )
        hint = "How does your choice of action turn the features into values?"
        raise Mismatch("not-greedy", message, hint=hint, call=run.repeat())

    def _dense_runs(self, student: Student) -> list[Run]:
        return [run for run in self._dense.run(student, "usual") if run.finished]

    def _diagnose(self, student: Student, runs: list[Run]) -> Diagnosis:
        """What no tabular slip explains may be one in how the features are used."""
        diagnosis = super()._diagnose(student, runs)
        codes = [mismatch.finding.code for mismatch, _ in diagnosis.found]
        is_open = diagnosis.rule is None or codes == ["wrong-step-size"]  # perhaps a wrong sign
        for rule in right_updates(self) if is_open else ():
            wrong = [run for run in runs if Replay(run, rule).leading_to(run.table) is None]
            short = [run for run in runs if len(run.moves) <= 20] or runs[:1]
            if named := _named(wrong, short, rule, "one-hot"):
                diagnosis.found = [(named, ("updates",))]
        return diagnosis


def _as_a_table(check: Callable[[Student], None], student: Student) -> None:
    try:
        check(student)
    except* Mismatch as group:
        mismatches = [error for error in group.exceptions if isinstance(error, Mismatch)]
    else:
        return
    for finding in (mismatch.finding for mismatch in mismatches):
        is_tabular = "Q[" in finding.message or "table" in finding.message
        if is_tabular and AS_A_TABLE not in finding.message:
            finding.message += f" {AS_A_TABLE}"
    raise_all(mismatches)


class _Path(NamedTuple):
    """One way in which a run may have gone, as some actions are drawn and never seen."""

    w: Floats
    before: Floats  # the last update
    first: Floats  # as the episode began
    worse: Move | None = None  # the first action that was not greedy


class _LinearReplay(Replay):
    """The tabular rule says how far a value should move, and the features spread that change."""

    def ends(self, slip: FeatureSlip, kind: str) -> list[_Path]:
        self.rows = feature_rows(self.run.trial.world, kind)
        self.read = np.array([slip.read(row) for row in self.rows])
        w = first_weights(self.run.trial.world, self.initial, kind)
        paths = [_Path(w, w, w)]
        with np.errstate(all="ignore"):
            for index in range(len(self.moves)):
                after = (new for path in paths for new in self._after(path, index, slip))
                paths = list({new.w.tobytes(): new for new in after}.values())[:MOST_PATHS]
        return paths

    def _after(self, path: _Path, index: int, slip: FeatureSlip) -> Iterator[_Path]:
        move, taken, w = self.moves[index], self.next_actions[index], path.w
        before, first = (path.before, path.first) if move.time else (w, w)
        Q = {
            "present": self.read @ w.T,
            "before": self.read @ before.T,
            "first": self.read @ first.T,
        }
        (s, a, _, s_next), rows = move[:4], np.eye(len(w))
        is_greedy = any(near(Q[when][s].max(), Q[when][s, a]) for when in ("before", "present"))
        worse = path.worse or (None if is_greedy else move)
        step = Step(move, taken, Q[slip.target].tolist(), self.visits, 1, index, self.run)
        options, gamma = self.rule.options(step), self.run.trial.gamma
        lag = (Q[slip.target][s, a] - Q[slip.value][s, a]) * self.rule.rate(step)
        spread = Spread(w, self.rows[s], self.rows[s_next], gamma, move.terminated, rows[a])
        is_by_action = len(options) > 1 and self.rule.future is next_taken
        for written in options:
            unseen = [written.choice] if is_by_action else range(len(rows))
            for a_next in unseen if taken is None else [taken]:
                change = written.after - written.before + lag
                after = spread._replace(row_next=rows[a_next]).moved(change, slip)
                yield _Path(after, w, first, worse)


def _explanations(run: Run, rule: UpdateRule, slip: FeatureSlip, kind: str) -> list[_Path]:
    try:
        paths = _LinearReplay(run, rule).ends(slip, kind)
    except (ArithmeticError, ValueError):
        return []
    return [path for path in paths if _gap(path, run) <= TOLERANCE]


def _gap(path: _Path, run: Run) -> float:
    """An error in one weight spreads to the rest, so all are held to the largest's precision."""
    with np.errstate(all="ignore"):
        return float(np.abs(path.w.T - run.table).max() / (1 + np.abs(path.w).max()))


def _named(wrong: list[Run], runs: list[Run], rule: UpdateRule, kind: str) -> Mismatch | None:
    for slip in [*SLIPS, *ROW_SLIPS] if wrong else ():
        if all(_explanations(run, rule, slip, kind) for run in [wrong[0], *runs]):
            return _report(wrong, rule, slip, kind)
    return None


def _report(wrong: list[Run], rule: UpdateRule, slip: FeatureSlip, kind: str) -> Mismatch:
    run = min(wrong, key=lambda run: len(run.moves))
    nearest = min(_LinearReplay(run, rule).ends(RIGHT, kind), key=partial(_gap, run=run))
    return Mismatch(
        slip.code,
        f"{slip.message} These are the weights after a run of {len(run.moves)} steps.",
        call=run.repeat(),
        expected=nearest.w,
        actual=np.transpose(run.table),
        other_algorithm=slip.other_algorithm,
    )

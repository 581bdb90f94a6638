"""A trained table against Q*."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, as_array, numeric
from rlgrade.checks.source import Code
from rlgrade.checks.student import Student
from rlgrade.pictures import Graph, Grid, Values
from rlgrade.runtime.probes.table import as_table
from rlreference.mdp import MDP
from rlreference.planning import value_iteration

MIN_EXPERIENCE = 100  # steps or random draws
MANY_DRAWS = 10_000


@dataclass(eq=False)
class Target:
    """A world's optimal values. `tiles` and `arrows`, or `names` and `edges`, draw it."""

    mdp: MDP
    gamma: float
    start: int | Floats = 0  # a state, or the chance of each
    tiles: Sequence[str] = ()
    arrows: str = "←↓→↑"
    names: Sequence[str] = ()
    edges: Sequence[tuple[int, int]] = ()

    @classmethod
    def from_env(cls, env: Any, gamma: float, **drawing: Any) -> "Target":
        """Read any discrete Gymnasium environment that has a table `P`."""
        if (rows := getattr(env.unwrapped, "desc", None)) is not None and rows.size == len(
            env.unwrapped.P
        ):
            drawing.setdefault("tiles", [b"".join(row).decode() for row in rows])
        elif (cliff := getattr(env.unwrapped, "_cliff", None)) is not None:
            *above, edge = ["".join(row) for row in np.where(cliff, "H", "F")]
            drawing = {"tiles": [*above, f"S{edge[1:-1]}G"], "arrows": "↑→↓←"} | drawing
        if not hasattr(env.unwrapped, "P"):
            raise TypeError(
                "the environment has no table `P`: use Target(MDP.from_table(P), gamma)"
            )
        start = getattr(env.unwrapped, "initial_state_distrib", int(env.reset(seed=0)[0]))
        return cls(MDP.from_env(env), gamma, start, **drawing)

    @property
    def _starts(self) -> Floats:
        states = np.arange(self.mdp.num_states)
        return np.asarray(self.start if np.ndim(self.start) else states == self.start, float)

    @property
    def _discount(self) -> float:
        """A policy that never ends its episode needs a finite value too."""
        return min(self.gamma, 1 - 1e-9)

    @cached_property
    def optimal(self) -> Floats:
        return value_iteration(self.mdp, self.gamma)

    @cached_property
    def weights(self) -> Floats:
        """Where an optimal agent goes. Elsewhere, correct learners know little."""
        time, _ = self._followed(_greedy(self.optimal, tol=1e-9))
        return np.asarray(time.clip(min=0) / time.sum())

    def _followed(self, policy: Floats, steps: int | None = None) -> tuple[Floats, float]:
        """Return the time spent in each state, and its earnings: discounted, or over `steps`."""
        moves = np.einsum("sa,sat->ts", policy, self.mdp.transitions)
        if steps is None:
            time = np.linalg.solve(np.eye(len(moves)) - self._discount * moves, self._starts)
        else:
            time = np.zeros(len(moves))
            for _ in range(steps):
                time = self._starts + moves @ time
        return time, float(time @ (policy * self.mdp.rewards).sum(axis=1))

    def expected_return(self, Q: Floats, epsilon: float = 0.0, steps: int | None = None) -> float:
        """Of acting epsilon-greedily on `Q`: discounted, or else the plain sum over `steps`."""
        return self._followed((1 - epsilon) * _greedy(Q) + epsilon / Q.shape[1], steps)[1]

    def value_error(self, Q: Floats) -> float:
        return float(self.weights @ np.abs(Q.max(axis=1) - self.optimal.max(axis=1)))

    def policy_loss(self, Q: Floats) -> float:
        return float(self._starts @ self.optimal.max(axis=1)) - self.expected_return(Q)

    def tables(self, value: Any) -> Floats:
        """Return a table, a dictionary of its entries or a stack of tables, as a stack."""
        shape = self.optimal.shape
        if isinstance(value, dict):
            value = _filled(value, shape)
        array = numeric(value)
        if array is not None and array.shape[1:] == shape and len(array):
            stack = array
        else:
            stack = as_array(value, shape, "The table")[None]
        if not np.isfinite(stack).all():
            raise Mismatch("wrong-value", "The table holds NaN or an infinite value.")
        return stack

    def check_values(self, table: Any, within: float) -> None:
        """Require state values near V*, on average over where an optimal agent goes."""
        for Q in self.tables(table):
            if (error := self.value_error(Q)) > within:
                message = (
                    f"On the optimal route, the table's values are off by {error:.3g} on average"
                )
                raise self._far(f"{message}; correct training stays within {within:g}.", Q)

    def check_policy(self, table: Any, loss: float) -> None:
        """Require a greedy policy whose exact value at the start is at most `loss` below V*."""
        best = float(self._starts @ self.optimal.max(axis=1))
        for Q in self.tables(table):
            if (value := self.expected_return(Q)) < best - loss - 1e-5 * abs(best):
                message = f"The table's greedy policy is worth {value:.3g} at the start"
                raise self._far(f"{message}; the optimal policy is worth {best:.3g}.", Q)

    def check_sampled(self, table: Any, noise: float) -> None:
        """Require an error above `noise` somewhere: in a random world, samples leave one.

        Use it where the world is random, or has states that no agent reaches.
        """
        for Q in self.tables(table):
            if np.abs(Q - self.optimal).max() < noise:
                message = "The table matches Q* more exactly than sampled experience allows."
                raise Mismatch("not-learned", message)

    def _far(self, message: str, Q: Floats) -> Mismatch:
        theirs, optimal = _values(Q), _values(self.optimal)
        picture: Grid | Graph | None = None
        if self.tiles:
            picture = Grid(list(self.tiles), self.arrows, theirs, optimal)
        elif self.names:
            picture = Graph(list(self.names), list(self.edges), theirs, optimal)
        return Mismatch("far-from-optimal", message, picture=picture)


def _greedy(Q: Floats, tol: float = 0.0) -> Floats:
    best = Q.max(axis=1, keepdims=True) - tol <= Q
    return np.asarray(best / best.sum(axis=1, keepdims=True))


def _values(Q: Floats) -> Values:
    best = _greedy(Q, tol=1e-9)
    return Values(Q.max(axis=1).tolist(), [np.flatnonzero(row).tolist() for row in best])


def _filled(entries: dict[Any, Any], shape: tuple[int, ...]) -> Any:
    try:
        return as_table(entries, *shape)
    except (LookupError, ValueError, TypeError):
        return None


def check_learned(student: Student, name: str, planner: str | None = None) -> None:
    """Require that a variable comes from experience, not from typing or from the `planner`."""
    root = name.partition(".")[0]
    traces, needs = student.scope([root], counted=True).traces, student.rests_on([root])
    behind = [traces[index] for index in needs.statements & traces.keys()]
    if sum(trace.env_steps + trace.own_steps for trace in behind) < MIN_EXPERIENCE:
        table = numeric(student.value(name))
        if table is not None and not table.any():
            message = f"`{name}` is still all zeros: no episode was played with it."
            hint = "Calling a function that yields runs none of it. Loop over it, to its end."
            raise Mismatch("not-learned", message, hint=hint)
        # A world of the notebook's own shows in its draws: more than noise on each entry takes.
        noise = 0 if table is None else min(3 * table.size, MANY_DRAWS)
        if sum(trace.draws for trace in behind) <= max(MIN_EXPERIENCE, noise):
            message = f"`{name}` was made without acting in the world: it was planned or typed in."
            raise Mismatch("not-learned", message)
    if planner and planner in needs.names and student.attempt.session.notebook.may_define(planner):
        # Training may consult the planner, say for a plot. Only a copy follows it anywhere.
        own = numeric(student.value(name))
        size = () if own is None else own.shape[-2:]
        absurd = student.given(**{planner: Code(f"lambda *args, **options: np.full({size}, 1e9)")})
        tables, failure = absurd.try_evaluate([f"nb.{name}"])
        table = None if failure else numeric(tables[0])
        if table is not None and table.size and np.median(table) > 1e7:
            raise Mismatch("not-learned", f"`{name}` is made from the result of `{planner}`.")

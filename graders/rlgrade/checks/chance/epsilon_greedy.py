"""A function that picks an action from a row of values: epsilon-greedy, and its greedy half."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from statistics import mode
from types import FunctionType
from typing import Any, Literal

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.chance.choices import Choices, Situation
from rlgrade.checks.chance.distribution import COUNTS, SEVERAL, as_indices
from rlgrade.checks.chance.evidence import judge_sequentially
from rlgrade.checks.criteria import Criterion, Rule
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, as_index, numeric
from rlgrade.checks.properties import Args, Cases, holds
from rlgrade.checks.settings import is_within, require, require_one_of
from rlgrade.checks.source import RNG
from rlgrade.checks.student import Callee, Student, arguments

ROWS = Cases(
    st.tuples(st.lists(st.integers(-12, 12).map(lambda n: n / 4), min_size=1, max_size=9)),
    examples=[
        ([0.0, 1.0],),
        ([1.0, 0.0],),
        ([-2.0, -1.0, -3.0],),
        ([-1.0, 0.0, -2.0],),
        ([0.25, 0.75, 0.5],),
        ([5.0, 9.0, 7.0, -20.0],),
        ([1.0, 1.000004, 1.0],),  # close, yet distinct in single precision
        ([0.0] * 11 + [0.5],),
        ([-2000.0, -1500.0],),
        ([3.0],),
        ([1, 4, -2],),
    ],
    count=19,
)
TIED_ROWS = [
    (0.0, 0.0, 0.0, 0.0),
    (0.5, 2.0, -1.0, 2.0),
    (-1.0, -3.0, -1.0, -2.0, -1.0),
    (1, 1, 1, 1, 3, 3),  # in integers; and a scan must forget the ties that it has left behind
]
EXPLORING = [
    (Situation((0.0, 1.0, 0.5, -1.0), 1.0), 200),
    (Situation((2.0, 0.0, 1.0, -1.0, 0.5, 0.0), 1.0), 250),
    (Situation((0.0, 1.0), 0.6), 300),
    (Situation((0.5, 0.0, 1.0, -1.0), 0.4), 250),
    (Situation((1, 0, 1), 0.8), 200),  # in integers
    (Situation((1.0, 0.0) * 4, 0.5), 250),  # the rate must not depend on how many tie
    (Situation((0.0, 0.5, 0.0, 2.0, 1.0), 0.05), 500),
]


def sized(row: Args, actions: int | None) -> tuple[float, ...]:
    return (*row, *[min(row) - 1] * (actions or 0))[:actions]


@dataclass(eq=False)
class EpsilonGreedy(Rule):
    """`callee(q, epsilon, rng)` picks an action. For another call, `args(q, epsilon)` gives it.

    `ties` is "random", "first" or "any". With `explores="others"`, exploring never takes the greedy
    action. `actions` fixes their number, for code that samples a global `env`. With
    `close_values="tied"`, a tolerance among the best values is allowed.

    Criteria: `greedy`, `ties`, `exploration`. Each is also a method, such as `check_ties(student)`.

    Example:

        ACT = EpsilonGreedy("act", lambda q, epsilon: ([q], 0, epsilon), ties="first")
        test_act = ACT.checks("act")
    """

    callee: Callee
    args: Callable[[Floats, float], Args] = lambda q, epsilon: (q, epsilon, RNG)
    _: KW_ONLY
    ties: Literal["random", "first", "any"] = "random"
    explores: Literal["all", "others"] = "all"
    actions: int | None = None  # for code that takes their number from the course's world
    close_values: Literal["distinct", "tied"] = "distinct"  # "tied" allows a tolerance

    def __post_init__(self) -> None:
        is_callee = isinstance(self.callee, str | FunctionType)
        require("callee", self.callee, is_callee, "a name in the notebook, or a function of `nb`")
        given = self.args(np.array([0.25, 0.75]), 0.0) if callable(self.args) else None
        rows = [numeric(arg) for arg in given] if isinstance(given, list | tuple) else []
        is_row = [row is not None and row.ravel().tolist() == [0.25, 0.75] for row in rows]
        wanted = "a function of (row, epsilon) whose result lists the row among the arguments"
        require("args", self.args, any(is_row), wanted)
        self._row_at = is_row.index(True)
        require_one_of("ties", self.ties, "random", "first", "any")
        require_one_of("explores", self.explores, "all", "others")
        require_one_of("close_values", self.close_values, "distinct", "tied")
        is_size = self.actions is None or is_within(self.actions, 2, kind=int)
        require("actions", self.actions, is_size, "2 or more")

        def called(case: Args) -> Args:
            return self.args(np.array(self._sized(case[0])), 0.0)

        assert ROWS.strategy is not None
        self._rows = Cases(ROWS.strategy.map(called), list(map(called, ROWS.examples)), ROWS.count)

    def criteria(self) -> dict[str, Criterion]:
        ties = "are equally likely" if self.ties == "random" else "go to the lowest index"
        among = "all actions" if self.explores == "all" else "the other actions"
        exploring = f"With probability epsilon, the action is uniform over {among}."
        criteria = {
            "greedy": Criterion("With epsilon 0, the action is a best one.", 1, self.check_greedy),
            "ties": Criterion(f"Tied best actions {ties}.", 1, self.check_ties),
            "exploration": Criterion(exploring, 1, self.check_exploration),
        }
        if self.ties == "any":
            del criteria["ties"]
        return criteria

    def glance(self, student: Student) -> None:
        self.check_examples(student)
        row = self._sized((1.0, 0.0, 0.5))
        situation = Situation(row, 1.0)
        choices, draw = self._sampler(student, [(situation, 40 * len(row))])
        draw(0)
        if missed := situation.worse.difference(choices.actions[situation]):
            message = f"An exploring step never takes action {min(missed)}."
            call = student.pasteable(self.callee, arguments(self.args(np.array(row), 1.0)), SEVERAL)
            raise Mismatch("uneven-exploration", message, call=call)

    def check_examples(self, student: Student) -> None:
        holds(student, self.callee, Cases(examples=self._rows.examples), self._judge_greedy)

    def _judge_greedy(self, action: Any, *args: Any) -> None:
        row = np.ravel(args[self._row_at])  # it may be the only row of a table
        best = np.flatnonzero(row == row.max()).tolist()
        if as_index(action, len(row)) not in best:
            message = "The chosen action does not have the highest value."
            raise Mismatch("not-greedy", message, expected=f"one of {best}", actual=action)

    def check_greedy(self, student: Student) -> None:
        try:
            holds(student, self.callee, self._rows, self._judge_greedy)
        except Mismatch as mismatch:
            if mismatch.finding.code == "not-greedy" and self._still_explores(student):
                mismatch.rename("wrong-exploration-rate", "It still explores when epsilon is 0.")
            raise
        plan = [(Situation(self._sized(row), 0.0), 25) for (row,) in ROWS.examples]
        # Enough draws to show code that still explores once in a hundred.
        plan.append((Situation(self._sized((0.0, 0.5, *[-1.0] * 6)), 0.0), 1000))
        choices, draw = self._sampler(student, plan)
        draw(0)
        choices.require_greedy()

    def _still_explores(self, student: Student) -> bool:
        """A wrong idea of the best action would not vary where no two values are equal."""
        situation = Situation(tuple(np.roll(range(self.actions or 4), 2).tolist()), 0.0)
        choices, draw = self._sampler(student, [(situation, 300)])
        draw(0)
        taken = choices.actions[situation]
        has_epsilon = arguments(self.args(np.ones(2), 0.0)) != arguments(self.args(np.ones(2), 1.0))
        return has_epsilon and taken.count(mode(taken)) < 290 and situation.best[0] in taken

    def check_ties(self, student: Student) -> None:
        plan = [(Situation(self._sized(row), 0.0), 300) for row in TIED_ROWS]
        choices, draw = self._sampler(student, plan)
        if self.ties == "random":
            judge_sequentially(draw, choices.tie_tests)
        elif self.ties == "first":
            draw(0)
            choices.require_first_index()

    def check_exploration(self, student: Student) -> None:
        others = self.explores == "others"
        plan = [
            (situation._replace(row=self._sized(situation.row), spares_best=others), count)
            for situation, count in EXPLORING
        ]
        # Where actions tie, it is open whether the rest of the best are among the others.
        plan = [(each, count) for each, count in plan if not others or len(each.best) == 1]
        choices, draw = self._sampler(student, plan)
        choices.judge_as_the_whole_task(draw)

    def _sized(self, row: Args) -> tuple[float, ...]:
        if self.close_values == "tied":
            row = [round(value, 3) for value in row]
        return sized(row, self.actions)

    def _sampler(
        self, student: Student, plan: list[tuple[Situation, int]]
    ) -> tuple[Choices, Callable[[int], None]]:
        def args(situation: Situation) -> Args:
            return self.args(np.array(situation.row), situation.epsilon)

        def call(situation: Situation, wrapper: str) -> str:
            return student.pasteable(self.callee, arguments(args(situation)), wrapper)

        def draw(turn: int) -> None:
            results = student.draws(self.callee, [(args(each), n) for each, n in plan], turn)
            for (situation, count), drawn in zip(plan, results, strict=True):
                try:
                    choices.actions[situation] += as_indices(drawn, count, len(situation.row))
                except Mismatch as mismatch:
                    if _ignores_size(results, [len(each.row) for each, _ in plan]):
                        mismatch.as_hard_coded("with another number of actions")
                    mismatch.finding.call = call(situation, SEVERAL)
                    raise

        choices = Choices(lambda situation: call(situation, COUNTS % len(situation.row)))
        return choices, draw


class RandomArgmax(Rule):
    """`callee(q, rng)` picks a largest entry. For another call, `args(q)` gives the arguments.

    Settings are those of `EpsilonGreedy`. Criteria: `greedy` 1, `ties` 1.5.
    """

    def __init__(
        self, callee: Callee, args: Callable[[Floats], Args] = lambda q: (q, RNG), **settings: Any
    ) -> None:
        require("args", args, callable(args), "a function of the row")
        self._choice = EpsilonGreedy(callee, lambda row, _: args(row), **settings)

    def criteria(self) -> dict[str, Criterion]:
        choice = self._choice
        ties = Criterion("Tied entries are equally likely.", 1.5, choice.check_ties)
        greedy = Criterion("The index is that of a largest entry.", 1, choice.check_greedy)
        return {"greedy": greedy} | ({"ties": ties} if choice.ties == "random" else {})

    def glance(self, student: Student) -> None:
        self._choice.check_examples(student)


def _ignores_size(results: list[Any], sizes: list[int]) -> bool:
    """Whether the same highest index comes up for rows that are too short and too long for it."""
    if not all(type(drawn) is list and set(map(type, drawn)) == {int} for drawn in results):
        return False
    tops = [(max(drawn), size) for drawn, size in zip(results, sizes, strict=True)]
    too_high = {top for top, size in tops if top >= size}
    return any(top in too_high for top, size in tops if top < size - 1)

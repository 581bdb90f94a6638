"""Updates of one entry of a table, in place: plain, with two tables, and with a count bonus."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.criteria import Criterion
from rlgrade.checks.functions import Claim, Function, adapted
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, as_array, close
from rlgrade.checks.properties import WRONG, Args, Cases, Mistake, holds
from rlgrade.checks.settings import is_within, require, require_one_of
from rlgrade.checks.student import Callee, Driven, Student, arguments
from rlgrade.checks.tabular import targets
from rlgrade.checks.tabular.targets import DISCOUNTS, QUARTERS, RATES, Slip, Step, slipping
from rlreference.exploration import count_bonus

VALUES = np.array([[1.0, 0.5, -1.0], [2.0, 6.0, 3.0], [-3.0, -2.0, -1.5]])
SECOND = np.array([[-2.0, 4.0, 7.0, 0.5, -3.0], [9.0, 4.0, -5.0, 1.0, 6.0], [-1, -8, -6, 2, 0]])
VISITS = np.array([[3, 0, 1, 0, 15], [8, 0, 0, 2, 5], [1, 24, 0, 3, 0]])
# Each moves its entry. The last two stay in their state, and change which action is best there.
MOVES = [(0, 0, 1.0, 1), (1, 2, 0.0, 2), (2, 1, -1.5, 0), (0, 0, -8.0, 0), (1, 2, 20.0, 1)]


@st.composite
def _updates(draw: st.DrawFn, terminated: bool) -> Args:
    """No two entries of the table tie."""
    states, actions = draw(st.integers(1, 3)), draw(st.integers(1, 5))
    size, state = states * actions, st.integers(0, states - 1)
    Q = np.reshape(
        draw(st.lists(QUARTERS, min_size=size, max_size=size, unique=True)), (states, -1)
    )
    move = draw(state), draw(st.integers(0, actions - 1)), draw(QUARTERS), draw(state), terminated
    return Q, move, draw(RATES), draw(st.sampled_from([1.0, 0.1, 0.0])), draw(DISCOUNTS)


def _widened(table: Floats, actions: int) -> Floats:
    """Drop the last columns, or repeat them all with slightly lower values."""
    repeats, columns = np.divmod(np.arange(actions), table.shape[1])
    return table[:, columns] - repeats / (4 * actions)


def tables_after(update: Callable[..., Any], tables: int, *args: Any) -> Any:
    update(*args)
    return args[:tables]


def entry_after(update: Callable[..., Any], tables: int, *args: Any) -> Any:
    update(*args)
    return args[0][args[tables], args[tables + 1]]


class QUpdate(Function):
    """`callee(Q, s, a, reward, s_next, terminated, alpha, gamma)` updates `Q[s, a]`.

    `terminal` is "masked", "zero", or "always" for a function that only an episode's last step
    calls. `actions` fixes their number. Criteria: `changes` 1, `target` 3, `endings` 1.
    """

    tables: tuple[str, ...] = ("Q",)
    changes = "No other entry changes."
    target = "The target is the reward and the discounted best next value."
    ending = "The target of a terminated step has no next value."

    def __init__(
        self, callee: Callee, *, terminal: str = "masked", actions: int | None = None
    ) -> None:
        """With `terminal="always"`, it is called only for the step that ends an episode."""
        require_one_of("terminal", terminal, "masked", "zero", "always")
        require("actions", actions, actions is None or is_within(actions, 2, kind=int), "2 or more")

        def case(Q: Floats, move: Args, *settings: float) -> Args:
            if actions:
                Q, move = _widened(Q, actions), (move[0], move[1] % actions, *move[2:])
            if move[4] and terminal == "zero":
                Q = Q * (np.arange(len(Q)) != move[3])[:, None]
            return self.arranged(Q, move, *settings)

        def cases(terminated: bool) -> Cases:
            terminated = terminated or terminal == "always"
            examples = [(VALUES, (*move, terminated), 0.75, 2.0, 0.5) for move in MOVES]
            return adapted(Cases(_updates(terminated), examples, count=12), case)

        endings, self.update, self.actions = cases(True), callee, actions
        known = [*self.own_mistakes(), *slipping(self.entry, targets.UPDATE_SLIPS)]
        super().__init__(
            Driven(entry_after, callee, len(self.tables)),
            self.entry,
            sorted(known, key=lambda mistake: mistake.code == "on-policy-target"),
            target=Claim(self.target, cases(False), 3),
            endings=Claim(self.ending, endings, flagged=endings.examples[0]),
        )
        if terminal == "always":
            self.claims = {"target": replace(self.claims["endings"], weight=4)}

    def arranged(self, Q: Floats, move: Args, alpha: float, beta: float, gamma: float) -> Args:
        return Q, *move, alpha, gamma

    def entry(self, *args: Any, slip: Slip | None = None) -> float:
        Q, s, a, reward, s_next, *rest = args
        return Step(Q[s, a], reward, Q[s_next], *rest).result(slip)

    def own_mistakes(self) -> list[Mistake]:
        message = "The target uses the value of one next action, which need not be the best."
        return [Mistake("on-policy-target", message, fits=self._is_sampled)]

    def _is_sampled(self, actual: Any, Q: Floats, s: int, a: int, *rest: Any) -> bool:
        reward, s_next, *settings = rest[:5]
        steps = (Step(Q[s, a], reward, [value], *settings) for value in Q[s_next])
        return any(close(actual, step.result(None)) for step in steps)

    def criteria(self) -> dict[str, Criterion]:
        return {"changes": Criterion(self.changes, 1, self.check_changes), **super().criteria()}

    def check(self, student: Student, claim: Claim) -> None:
        if claim is self.claims.get("endings"):
            # Only ordinary steps tell a lost ending from a table that does not change anyway.
            ordinary, at = self.claims["target"].cases.examples, len(self.tables)
            entries, _ = student.try_each(self.callee, [*map(arguments, ordinary)])
            before = (case[0][case[at], case[at + 1]] for case in ordinary)
            if not any(map(close, entries, before)):
                claim = replace(claim, mistakes=slipping(self.entry, [targets.LOST_ENDING]))
        super().check(student, claim)

    def explain(self, student: Student, claim: Claim, failure: Mismatch) -> None:
        super().explain(student, claim, failure)
        is_vague = failure.finding.message.startswith(WRONG["wrong-value"])
        is_ending = claim.title == self.ending and "endings" in self.claims
        ordinary = self.claims["target"].cases.examples
        if is_vague and is_ending and all(self._passes(student, case) for case in ordinary):
            failure.rename("missing-terminal-mask", "It is wrong only where an episode ends.")

    def check_changes(self, student: Student) -> None:
        for claim in self.claims.values():
            after = Driven(tables_after, self.update, len(self.tables))
            holds(student, after, claim.cases, self._judge_changes)

    def _judge_changes(self, after: Any, *args: Any) -> None:
        expected, (s, a, *_) = np.array(args[: len(self.tables)]), args[len(self.tables) :]
        after = as_array(after, expected.shape, "The tables")
        expected[:, s, a] += [name == "visits" for name in self.tables]
        expected[0, s, a] = after[0, s, a]
        if len(wrong := np.argwhere(np.nan_to_num(after - expected) != 0)):
            table, state, action = place = tuple(wrong[0])
            name = self.tables[table]
            raise Mismatch(
                "wrong-visit-count" if name == "visits" else "mutates-argument",
                f"After the update of state {s} and action {a}, {name}[{state}, {action}] is "
                "wrong.",
                hint=f"{self.changes} Which entries does your code write to?",
                expected=expected[place],
                actual=after[place],
            )


class DoubleQUpdate(QUpdate):
    """`callee(Q1, Q2, s, a, reward, s_next, terminated, alpha, gamma)` updates `Q1[s, a]`.

    `Q1` picks any of its best next actions. Settings and criteria are those of `QUpdate`.
    """

    tables = "Q1", "Q2"
    changes = "Q2 and the rest of Q1 stay as they are."
    target = "Q1 picks the next action, and Q2 values it."

    def arranged(self, Q: Floats, move: Args, alpha: float, beta: float, gamma: float) -> Args:
        is_live = Q.any(axis=1, keepdims=True)
        second = _widened(SECOND[: len(Q)], Q.shape[1]) * is_live
        return Q, second + 0.0, *move, alpha, gamma

    def entry(self, *args: Any, slip: Slip | None = None, future: Any = None) -> float:
        """`future` values the next state from Q1's row there, Q2's, and Q1's in the state left."""
        Q1, Q2, s, a, reward, s_next, *rest = args
        value = future(Q1[s_next], Q2[s_next], Q1[s]) if future else Q2[s_next, Q1[s_next].argmax()]
        return Step(Q1[s, a], reward, [value], *rest).result(slip)

    def own_mistakes(self) -> list[Mistake]:
        coupled = {
            "Q1 both picks the next action and values it.": lambda one, two, _: one.max(),
            "Q2 both picks the next action and values it.": lambda one, two, _: two.max(),
            "Q2 picks the next action and Q1 values it.": lambda one, two, _: one[two.argmax()],
            "Both tables pick the next action.": lambda one, two, _: two[(one + two).argmax()],
        }
        entries = {message: partial(self.entry, future=f) for message, f in coupled.items()}
        behind = partial(self.entry, future=lambda _, two, left: two[left.argmax()])
        return [
            *(Mistake("coupled-estimators", *pair) for pair in entries.items()),
            *(m for entry in entries.values() for m in slipping(entry, [targets.UNMASKED])),
            Mistake("state-not-advanced", "The next action is picked in the state left.", behind),
        ]

    def check(self, student: Student, claim: Claim) -> None:
        super().check(student, claim)
        if claim is self.claims["target"] and self.actions in (None, 3):
            holds(student, self.callee, _TIED, self._judge_tie)

    def _judge_tie(self, actual: Any, Q1: Floats, Q2: Floats, *rest: Any) -> None:
        tied = Q2[1, Q1[1] == Q1[1].max()]
        allowed = [self.entry(Q1, np.full(Q2.shape, value), *rest) for value in tied]
        if not any(close(actual, value) for value in allowed):
            message = "Where Q1 ties, the target is not Q2's value of one of the tied actions."
            raise Mismatch("wrong-value", message, expected=f"one of {allowed}", actual=actual)


_TIED = Cases(
    examples=[
        (np.array([[0.0, 0.0, 0.0], row]), SECOND[:2, :3], 0, 0, 1.0, 1, False, 0.75, 0.5)
        for row in ([0, 0, 0], [-1, 2, 2], [1, 0, 1])
    ]
)


class Visit(NamedTuple):
    beta: float
    n: np.float64  # the pair's visits, this one included
    in_state: int
    alpha: float


class BonusUpdate(QUpdate):
    """`callee(Q, visits, s, a, reward, s_next, terminated, alpha, beta, gamma)` updates both.

    It counts the visit, and then adds beta / sqrt(visits[s, a]) to the reward. Settings and
    criteria are those of `QUpdate`.
    """

    tables = "Q", "visits"
    changes = "It counts the visit, and changes no other entry."
    target = "The target is the reward, the bonus and the discounted best next value."
    ending = "A terminated step gets its bonus, but no next value."

    def arranged(self, Q: Floats, move: Args, alpha: float, beta: float, gamma: float) -> Args:
        return (
            Q,
            VISITS[: len(Q), np.arange(Q.shape[1]) % VISITS.shape[1]],
            *move,
            alpha,
            beta,
            gamma,
        )

    def entry(self, *args: Any, slip: Slip | None = None, bonus: Any = None) -> float:
        Q, visits, s, a, reward, s_next, terminated, alpha, beta, gamma = args
        visit = Visit(beta, np.float64(visits[s, a] + 1), visits[s].sum() + 1, alpha)
        reward += bonus(visit) if bonus else count_bonus(visits[s, a] + 1, beta)
        return Step(Q[s, a], reward, Q[s_next], terminated, alpha, gamma).result(slip)

    def own_mistakes(self) -> list[Mistake]:
        def counts_late(actual: Any, *args: Any) -> bool:
            late = self.entry(*args, bonus=lambda v: v.beta / (v.n - 1) ** 0.5)
            return not np.isfinite(late) or close(actual, late)

        return [
            *(Mistake(code, text, partial(self.entry, bonus=b)) for code, text, b in _BONUSES),
            Mistake("wrong-visit-count", f"{_LATE} That is 0 at first.", fits=counts_late),
        ]


_LATE = "The bonus uses the count from before this visit."
_BONUSES: list[tuple[str, str, Callable[[Visit], Any]]] = [
    ("hard-coded", "The bonus always has a beta of 0.1.", lambda v: 0.1 / v.n**0.5),
    ("wrong-bonus", "It gives this step no bonus.", lambda v: 0),
    ("wrong-bonus", "Its bonus falls as 1 / n, which is too fast.", lambda v: v.beta / v.n),
    ("wrong-bonus", "The bonus grows with n.", lambda v: v.beta * v.n**0.5),
    ("wrong-bonus", "The bonus is subtracted.", lambda v: -v.beta / v.n**0.5),
    ("wrong-bonus", "Beta is under the root.", lambda v: (v.beta / v.n) ** 0.5),
    ("wrong-bonus", "The bonus is outside the target.", lambda v: v.beta / v.n**0.5 / v.alpha),
    ("wrong-visit-count", "The count is one too high.", lambda v: v.beta / (v.n + 1) ** 0.5),
    ("wrong-visit-count", _LATE, lambda v: v.beta / max(v.n - 1, 1) ** 0.5),
    ("wrong-visit-count", "It counts by state, not by pair.", lambda v: v.beta / v.in_state**0.5),
]

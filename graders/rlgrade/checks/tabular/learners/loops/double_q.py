"""Double Q-learning (Sutton & Barto, section 6.7). Its coin is inferred from the two tables."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise, product
from typing import Literal

import numpy as np

from rlgrade.checks.chance.evidence import Events, Test, judge_sequentially
from rlgrade.checks.criteria import Criterion
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.student import Student
from rlgrade.checks.tabular.learners.loops.loop import Loop
from rlgrade.checks.tabular.learners.loops.trials import LoopPlanner
from rlgrade.checks.tabular.learners.plans import Rows
from rlgrade.checks.tabular.learners.replay import Entry, Future, Step, UpdateRule, Written, near
from rlgrade.checks.tabular.learners.slips.endings import UNMASKED, endings
from rlgrade.checks.tabular.learners.slips.slip import Slip, slip
from rlgrade.checks.tabular.learners.slips.targets import LEFT, discounts
from rlgrade.checks.tabular.learners.trials import Move, Run, Trial

OWN, OTHER = 0, 1
SMALL_STEP = 1 / 128  # so that an entry still shows how many updates it has had


def _side(step: Step) -> int:
    """Return which table is updated. The move's action is a column of the two, side by side."""
    return step.move.action // step.trial.world.actions


def _rows(step: Step, state: int) -> tuple[list[float], list[float]]:
    """Return the state's row in the table that is updated, and in the other."""
    row, actions = step.Q[state], step.trial.world.actions
    return (row[actions:], row[:actions]) if _side(step) else (row[:actions], row[actions:])


def _at_best(picks: list[float], values: list[float]) -> list[float]:
    """Rounding may decide between values that are nearly equal, so each of them is allowed."""
    best = max(picks)
    return [value for pick, value in zip(picks, values, strict=True) if near(best, pick)]


def _roles(*sides: tuple[int, int]) -> Future:
    """Give the table that picks and the one that values, on each side of the coin."""

    def future(step: Step) -> Iterable[float]:
        rows, (picks, values) = _rows(step, step.move.next_state), sides[_side(step)]
        return _at_best(rows[picks], rows[values])

    return future


@dataclass(frozen=True)
class Tossed(UpdateRule):
    def last_writes(self, moves: list[Move], run: Run) -> dict[Entry, int]:
        first, actions = super().last_writes(moves, run), run.trial.world.actions
        return first | {(s, a + actions): index for (s, a), index in first.items()}

    def options(self, step: Step) -> list[Written]:
        move, heads = step.move, super().options(step)
        step.move = Move(move.state, move.action + step.trial.world.actions, *move[2:])
        tails = super().options(step)
        is_idle = any(one.after == one.before for one in heads)  # then either side gives that
        return heads + [one for one in tails if not is_idle or one.after != one.before]


class _Planner(LoopPlanner):
    limit, repeats = 3, 1

    def elsewhere(self) -> list[Trial]:
        """Only the tosses that fill one row are in doubt, and each later step shows its own."""
        funnels = [self._funnel(7, 12, 2, 0.75, ending=0.4) for _ in range(14)]
        return [*super().elsewhere(), *funnels]

    def lengthy(self) -> list[Trial]:
        return []  # its tosses are too many to search

    def coin(self) -> list[Trial]:
        """The first two visit each state once. In the last, an entry counts its updates."""
        paid = ((1.0, 1.0),)
        world = self._world(5, 2, 130, ending=0.0, rewards=((1.0, -1.0),))
        counting = self._trial(replace(world, used=4), 3, SMALL_STEP, 0.5)
        return [
            self._line(10, 8, paid, False),
            self._line(25, 2, paid, True),
            replace(counting, gamma=0.0),
        ]

    def _below_zero(self) -> Rows:
        """The best stays best, whether one table holds its reward or both do."""
        return (tuple(reward if reward == -1 else 3 * reward for reward in self.negative[0]),)


@dataclass(eq=False)
class DoubleQLearning(Loop):
    """A `Learner` whose `train` takes `alpha`, and returns two tables that started at zero.

    It acts on their sum. A fair coin picks the one to update, which picks any of its best next
    actions. `updates` weighs 4, and the further criterion `coin` 1.
    """

    method: Literal["q-learning"] = field(default="q-learning", init=False)  # type: ignore[assignment]

    title = "double Q-learning"
    tables = 2
    planner = _Planner
    stale_hint = "Which values does the choice of action read: those of both tables?"

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.course.alpha, str):
            raise TypeError("double Q-learning is judged with a constant step size")

    def criteria(self) -> dict[str, Criterion]:
        found = super().criteria()
        coin = Criterion("A fair coin picks the table to update.", 1, self.check_coin)
        return found | {"updates": found["updates"]._replace(weight=4), "coin": coin}

    def update(self) -> Tossed:
        return Tossed(_roles((OWN, OTHER), (OWN, OTHER)))

    def evident(self, student: Student, runs: list[Run]) -> Mismatch | None:
        halves = [np.hsplit(np.array(run.table), 2) for run in runs]
        if any(Q1.any() for Q1, _ in halves) and all(np.array_equal(Q1, Q2) for Q1, Q2 in halves):
            return Mismatch(
                "coupled-estimators",
                "The two tables are always equal, so neither is a second opinion.",
                hint="Are they two arrays, and does each step update only one?",
                call=runs[0].repeat(),
            )
        lines = self._more(student, "apart")[1:]
        if lines and all(_updates_both(run) for run in lines):
            message = "Each step updates both tables."
            return Mismatch("coupled-estimators", message, call=lines[0].repeat())
        return super().evident(student, runs)

    def slips(self) -> list[Slip]:
        return [
            *endings(self),
            *_targets(),
            *discounts(self),
            *_on_one_side(),
            *self.common_slips(),
        ]

    def check_coin(self, student: Student) -> None:
        self._finished(student)
        events: dict[str, Events] = defaultdict(Events)
        examples: dict[str, Run] = {}

        def draw(turn: int) -> None:
            for run in self._runner.run(student, "coin", turn):
                if run.finished and (run.trial.world.line or not self.diagnosis(student)):
                    for what, happened, tries in (_tosses if run.trial.world.line else _counts)(
                        run
                    ):
                        events[what].add(happened, tries, 0.5)
                        examples.setdefault(what, run)

        def report(what: str) -> Mismatch:
            seen = events[what]
            return Mismatch(
                "biased-sample",
                f"The table to update is not picked by a fair coin: {what.format(seen.tries)}.",
                hint="What decides which table a step updates, and how often is that drawn?",
                call=examples[what].repeat(),
                expected=f"about {seen.expected:.0f} of them",
                actual=seen.happened,
                other_algorithm=what == HEADS and seen.happened in (0, seen.tries),
            )

        def tests() -> list[Test]:
            return [(seen, partial(report, what)) for what, seen in events.items()]

        judge_sequentially(draw, tests)


HEADS = "of {} steps, too many or too few updated Q1"
REPEATS = "of {} steps, too many or too few updated the same table as the step before"
AMONG = "of {{}} steps {}, too many or too few updated Q1"


def _entries(run: Run, move: Move) -> list[float]:
    return run.table[move.state][move.action :: run.trial.world.actions]


def _updates_both(run: Run) -> bool:
    paid = [move for move in run.moves if move.reward and move.state < run.trial.world.states - 1]
    return bool(paid) and all(all(_entries(run, move)) for move in paid)


def _tosses(run: Run) -> Iterator[tuple[str, int, int]]:
    """Each step was the only one in its state, so the entry that changed shows its coin."""
    own = [move for move in run.moves if move.state < run.trial.world.states - 1]
    heads = {m: bool(Q[0]) for m in own if bool((Q := _entries(run, m))[0]) != bool(Q[1])}
    groups = {
        HEADS: list(heads.values()),
        REPEATS: [first == second for first, second in pairwise(heads.values())],
        AMONG.format("that began an episode"): [heads[m] for m in heads if not m.time],
        AMONG.format("that ended an episode"): [heads[m] for m in heads if m.terminated],
        AMONG.format("at a time limit"): [heads[m] for m in heads if m.truncated and not m[4]],
        AMONG.format("with action 0"): [heads[m] for m in heads if not m.action],
    }
    return ((what, sum(found), len(found)) for what, found in groups.items())


def _counts(run: Run) -> Iterator[tuple[str, int, int]]:
    """After k updates towards its reward, an entry has come 1 - (1 - alpha) ** k of the way."""
    visits: dict[Entry, list[Move]] = defaultdict(list)
    for move in run.moves:
        if move.state < run.trial.world.used:
            visits[move.state, move.action].append(move)
    for move, *later in visits.values():
        left = [1 - value / move.reward for value in _entries(run, move)]
        counts = [math.log(share, 1 - SMALL_STEP) if share > 0 else math.inf for share in left]
        if not abs(sum(counts) - len(later) - 1) < 0.1:
            message = "Over many steps, the two tables do not share one update a step between them."
            raise Mismatch("wrong-value", message, call=run.repeat())
        kind = "with the better action" if move.reward > 0 else "with the worse action"
        for what in (HEADS, AMONG.format(kind)):
            yield what, round(counts[0]), len(later) + 1


def _targets() -> list[Slip]:
    def coupled(message: str, future: Future, common: bool = False) -> Slip:
        return slip(
            "coupled-estimators", message, common=common, other_algorithm=True, future=future
        )

    def of(value: Callable[[list[float], list[float], list[float]], list[float]]) -> Future:
        """`value` takes the next state's row in the updated table, in the other, and their sum."""

        def future(s: Step) -> Iterable[float]:
            own, other = _rows(s, s.move.next_state)
            return value(own, other, [x + y for x, y in zip(own, other, strict=True)])

        return future

    def behind(s: Step) -> Iterable[float]:
        return _at_best(_rows(s, s.move.state)[OWN], _rows(s, s.move.next_state)[OTHER])

    def taken(s: Step) -> Iterable[float]:
        other = _rows(s, s.move.next_state)[OTHER]
        return other if s.next_action is None else [other[s.next_action]]

    roles = {
        (OWN, OWN): "the updated table both picks the next action and values it",
        (OTHER, OTHER): "the other table both picks the next action and values it",
        (OTHER, OWN): "the other table picks the next action, and the updated one values it",
    }
    right, both = (OWN, OTHER), "Both tables value the next action."
    follows = "The next action in the target is the behaviour's, not the updated table's best."
    return [
        *(coupled(f"In the target, {m}.", _roles(pair, pair), True) for pair, m in roles.items()),
        *(
            coupled(
                f"When Q{side + 1} is updated, {message}.", _roles(*(pair, right)[:: 1 - 2 * side])
            )
            for (pair, message), side in product(roles.items(), (0, 1))
        ),
        coupled(
            "Q1 always picks the next action and values it.", _roles((OWN, OWN), (OTHER, OTHER))
        ),
        coupled("Both tables pick the next action.", of(lambda _, other, s: _at_best(s, other))),
        coupled(both, of(lambda own, other, s: [max(s)])),
        coupled(both, of(lambda own, other, s: [max(s) / 2])),
        coupled(both, of(lambda own, other, s: [value / 2 for value in _at_best(own, s)])),
        coupled(both, of(lambda own, other, s: _at_best(own, s))),
        coupled(both, of(lambda own, other, s: [min(max(own), max(other))])),
        coupled(both, of(lambda own, other, s: _at_best(own, list(map(min, own, other))))),
        slip("state-not-advanced", f"The target's action is picked in {LEFT}.", future=behind),
        slip("on-policy-target", follows, other_algorithm=True, future=taken),
        slip(
            "wrong-value",
            "The target's action is the updated table's worst.",
            future=of(lambda own, other, s: _at_best([-value for value in own], other)),
        ),
        slip(
            "wrong-value",
            "The target uses the index of the best next action, not its value.",
            future=of(lambda own, other, s: _at_best(own, list(map(float, range(len(own)))))),
        ),
        slip(
            "wrong-value",
            "The target uses the same action in the next state.",
            future=lambda s: [
                _rows(s, s.move.next_state)[OTHER][s.move.action % (len(s.next_row) // 2)]
            ],
        ),
        slip(
            "on-policy-target", follows, other_algorithm=True, future=of(lambda _, other, s: other)
        ),
    ]


def _on_one_side() -> list[Slip]:
    """One branch is a copy of the other, and was not changed everywhere."""

    def slips(sides: tuple[int, ...], when: str) -> list[Slip]:
        def from_the_other(s: Step, old: float, new: float) -> float:
            other = _rows(s, s.move.state)[OTHER][s.move.action % s.trial.world.actions]
            return new + s.trial.step_size(s.count) * (old - other) * (_side(s) in sides)

        return [
            slip(
                "coupled-estimators",
                f"{when}, the error subtracts the other table's entry.",
                last=from_the_other,
            ),
            slip(
                UNMASKED,
                f"{when}, the target adds the next state's value after an ending.",
                ends=lambda s: s.move.terminated and _side(s) not in sides,
            ),
            slip(
                "truncation-masked",
                f"{when}, the target drops the next state's value at a time limit.",
                ends=lambda s: s.move.terminated or (s.move.truncated and _side(s) in sides),
            ),
            slip(
                "wrong-discount",
                f"{when}, the next state's value is not discounted.",
                discount=lambda s: 1.0 if _side(s) in sides else s.trial.gamma,
            ),
        ]

    return [
        *slips((0,), "When Q1 is updated"),
        *slips((1,), "When Q2 is updated"),
        *slips((0, 1), "In each update")[:1],
    ]

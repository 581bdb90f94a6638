"""Random choices against the law that they should follow."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.evidence import Events, Test, judge_sequentially
from rlgrade.checks.mismatch import Mismatch, Words
from rlgrade.checks.numbers import as_index
from rlgrade.checks.properties import Cases, holds
from rlgrade.checks.source import RNG
from rlgrade.checks.student import Callee, Student, arguments
from rlgrade.pictures import Frequencies

UNEVEN = "An exploring step does not choose uniformly among all the actions."
FIRST, LATER = "on an episode's first step", "after an episode's first step"
COUNTS = "np.bincount([{} for _ in range(2000)], minlength=%d) / 2000"


@lru_cache(maxsize=4096)
def _below_top(row: tuple[float, ...]) -> frozenset[int]:
    return frozenset(action for action, value in enumerate(row) if value != max(row))


class Situation(NamedTuple):
    row: tuple[float, ...]
    epsilon: float
    when: str = ""  # such as "on an episode's first step"

    @property
    def best(self) -> tuple[int, ...]:
        return tuple(action for action in range(len(self.row)) if action not in self.worse)

    @property
    def worse(self) -> frozenset[int]:
        return _below_top(self.row)

    def chance_of(self, actions: frozenset[int]) -> float:
        size, worse = len(self.row), self.worse
        greedy = len(actions - worse) / (size - len(worse))
        return self.epsilon * len(actions) / size + (1 - self.epsilon) * greedy

    @property
    def law(self) -> list[float]:
        return [self.chance_of(frozenset([action])) for action in range(len(self.row))]


class Choices:
    """The actions taken in known situations, and the tests that epsilon-greedy must pass."""

    def __init__(self, repeat: Callable[[Situation], str]) -> None:
        self.actions: dict[Situation, list[int]] = defaultdict(list)
        self.repeat = repeat

    def tie_tests(self) -> list[Test]:
        message = "Equally good actions are not chosen uniformly at random."
        return [
            *self._uniform("biased-ties", message, among_best=True),
            *self._uniform("biased-ties", message, among_best=True, when=FIRST),
        ]

    def first_step_tests(self) -> list[Test]:
        """First steps are few among the rest, and often have a line of code to themselves."""
        return list(self._uniform("uneven-exploration", UNEVEN, among_best=False, when=FIRST))

    def exploration_tests(self) -> list[Test]:
        tests = list(self._uniform("uneven-exploration", UNEVEN, among_best=False))
        pools: dict[object, list[Situation]] = defaultdict(list)
        # A long schedule meets most of its epsilons on a first step or two: alone they are noise.
        dwelt_on = {situation.epsilon for situation in self.actions if situation.when != FIRST}
        for situation, actions in self.actions.items():
            never_best = len(actions) > 100 and set(actions).isdisjoint(situation.best)
            if situation.epsilon == 1 and never_best:
                report = partial(self._report, "uneven-exploration", UNEVEN, [situation])
                tests.append((self._worse([situation]), report))
            exact = situation.epsilon in dwelt_on
            pools[exact, situation.epsilon if exact else round(situation.epsilon, 1)].append(
                situation
            )
            pools["when", situation.when].append(situation)
        return tests + [(self._worse(pool), partial(self._rate, pool)) for pool in pools.values()]

    def require_greedy(self) -> None:
        for situation, actions in self.actions.items():
            if situation.epsilon == 0 and not set(actions) <= set(situation.best):
                raise self._report(
                    "not-greedy",
                    "A worse action was chosen, though nothing is to be explored.",
                    [situation],
                )

    def _uniform(
        self, code: str, message: str, *, among_best: bool, when: str = ""
    ) -> Iterator[Test]:
        """Given that a choice fell among the best actions, or among the rest, it is uniform."""
        message += f" This is so {when}." if when else ""
        pools: dict[tuple[int, ...], list[Situation]] = defaultdict(list)
        for situation in self.actions:
            if when in ("", situation.when):
                group = situation.best if among_best else tuple(sorted(situation.worse))
                pools[group].append(situation)
        for group, pool in pools.items():
            runs = [[a for a in self.actions[situation] if a in group] for situation in pool]
            counts = Counter(action for run in runs for action in run)
            if len(group) < 2 or counts.total() < 10:
                continue
            report = partial(self._report, code, message, pool)
            for action in group:
                yield Events().add(counts[action], counts.total(), 1 / len(group)), report
            # Taking turns is even, but not random.
            pairs = [first == second for run in runs for first, second in pairwise(run)]
            yield Events().add(sum(pairs), len(pairs), 1 / len(group)), report

    def _worse(self, pool: list[Situation]) -> Events:
        events = Events()
        for situation in pool:
            best, actions = situation.best, self.actions[situation]
            worse = len(actions) - sum(map(actions.count, best))
            events.add(worse, len(actions), situation.chance_of(situation.worse))
        return events

    def _rate(self, pool: list[Situation]) -> Mismatch:
        def departure(situation: Situation) -> float:
            alone = self._worse([situation])
            return (alone.happened - alone.expected) ** 2 / alone.tries

        events, example = self._worse(pool), max(pool, key=departure)
        seen, due = events.happened / events.tries, events.expected / events.tries
        taken = self.actions[example]
        usual, times = Counter(taken).most_common(1)[0]
        if example.epsilon < 0.5 and usual not in example.best and times > max(0.7 * len(taken), 9):
            return self._report("not-greedy", "The usual choice is not a best action.", [example])
        errors = [action for action in taken if action in example.worse]
        # Exploring would spread over the worse actions.
        is_one_error = len(example.worse) > 2 and len(errors) > 9 and len(set(errors)) == 1
        if example.epsilon < 0.1 and is_one_error:
            return self._report(
                "not-greedy", "One worse action is taken for a best one.", [example]
            )
        alone = self._worse([example])
        if example.epsilon == 1 and alone.happened > alone.expected:  # no rate is higher than 1
            return self._report("uneven-exploration", UNEVEN, [example])
        one_rate = len({situation.epsilon for situation in pool}) == 1
        where = f"where epsilon should be {example.epsilon:.3g}" if one_rate else example.when
        message = f"A worse action was taken in {seen:.1%} of {events.tries} choices {where}; "
        message += f"that should be {due:.1%}."
        return self._report("wrong-exploration-rate", message, [example])

    def _example(self, pool: list[Situation]) -> Situation:
        """Return the situation that departs most clearly from its law."""

        def departure(situation: Situation) -> float:
            counts, total = Counter(self.actions[situation]), len(self.actions[situation])
            gaps = (counts[action] - total * p for action, p in enumerate(situation.law))
            return sum(gap * gap for gap in gaps) / total

        return max(pool, key=departure)

    def _report(self, code: str, message: str, pool: list[Situation]) -> Mismatch:
        situation = self._example(pool)
        rate = f", with epsilon {situation.epsilon:.3g}" if situation.epsilon else ""
        context = f"The shares below are for the values {list(situation.row)}{rate}"
        return frequency_mismatch(
            code,
            f"{message} {context}.",
            self.actions[situation],
            situation.law,
            self.repeat(situation),
        )


def frequency_mismatch(
    code: str, message: str, actions: list[int], law: Sequence[float], call: str
) -> Mismatch:
    seen = np.bincount(actions, minlength=len(law)) / len(actions)
    labels = [str(action) for action in range(len(law))]
    return Mismatch(
        code,
        message,
        call=call,
        expected=f"shares of about {np.round(law, 3).tolist()}",
        actual=Words(f"shares of {seen.round(3).tolist()}"),
        picture=Frequencies(labels, seen.tolist(), [float(p) for p in law], len(actions)),
    )


def _drawn(student: Student, callee: Callee, cases: list[tuple[Any, int, int]], turn: int) -> Any:
    """For each (arguments, count, size), return that many indices below `size`."""
    results = student.draws(callee, [(args, count) for args, count, _ in cases], turn)
    for (args, count, size), drawn in zip(cases, results, strict=True):
        try:
            if type(drawn) is not list or len(drawn) != count:
                raise Mismatch("crash", "Your code interfered with the grader's connection.")
            if set(map(type, drawn)) != {int} or not set(drawn) <= set(range(size)):
                for value in drawn:
                    as_index(value, size)
        except Mismatch as mismatch:
            if _ignores_size(results, [size for *_, size in cases]):
                mismatch.as_hard_coded("with another number of actions")
            mismatch.finding.call = student.pasteable(
                callee, arguments(args), "[{} for _ in range(20)]"
            )
            raise
    return results


def _ignores_size(results: list[Any], sizes: list[int]) -> bool:
    """Whether the same highest index comes up for rows that are too short and too long for it."""
    if not all(type(drawn) is list and set(map(type, drawn)) == {int} for drawn in results):
        return False
    tops = [(max(drawn), size) for drawn, size in zip(results, sizes, strict=True)]
    too_high = {top for top, size in tops if top >= size}
    return any(top in too_high for top, size in tops if top < size - 1)


def check_frequencies(
    student: Student,
    callee: Callee,
    args: Sequence[Any],
    law: Sequence[float],
    name: Callable[[np.ndarray[Any, Any]], tuple[str, str]] | tuple[str, str],
    draws: int = 400,
) -> None:
    """Require that `callee(*args)` returns index i with chance `law[i]`.

    `name` is the finding's (code, message), or makes them from the observed shares.
    """
    seen: list[int] = []

    def draw(turn: int) -> None:
        seen.extend(_drawn(student, callee, [(args, draws, len(law))], turn)[0])
        if any(law[action] == 0 for action in set(seen)):
            raise report()

    def report() -> Mismatch:
        shares = np.bincount(seen, minlength=len(law)) / len(seen)
        call = student.pasteable(callee, arguments(args), COUNTS % len(law))
        return frequency_mismatch(*(name(shares) if callable(name) else name), seen, law, call)

    def tests() -> list[Test]:
        repeats = Events()
        for (first, second), count in Counter(pairwise(seen)).items():
            repeats.add(count * (first == second), count, law[first])
        each = [Events().add(seen.count(a), len(seen), chance) for a, chance in enumerate(law)]
        return [(events, report) for events in [*each, repeats]]

    judge_sequentially(draw, tests)


ROWS = Cases(
    st.tuples(st.lists(st.integers(-12, 12).map(lambda n: n / 4), min_size=1, max_size=9)),
    examples=[
        ([0.0, 1.0],),
        ([1.0, 0.0],),
        ([-2.0, -1.0, -3.0],),
        ([0.25, 0.75, 0.5],),
        ([5.0, 9.0, 7.0, -20.0],),
        ([1.0, 1.000004, 1.0],),  # close, yet distinct in single precision
        ([0.0] * 11 + [0.5],),
        ([-2000.0, -1500.0],),
        ([3.0],),
    ],
    count=20,
)
TIED_ROWS = [
    (0.0, 0.0, 0.0, 0.0),
    (0.5, 2.0, -1.0, 2.0),
    (-1.0, -3.0, -1.0, -2.0, -1.0),
    (1.0, 1.0, 1.0, 1.0, 3.0, 3.0),  # a scan must forget the ties that it has left behind
]
EXPLORING = [
    (Situation((0.0, 1.0, 0.5, -1.0), 1.0), 200),
    (Situation((2.0, 0.0, 1.0, -1.0, 0.5, 0.0), 1.0), 250),
    (Situation((0.0, 1.0), 0.6), 300),
    (Situation((0.5, 0.0, 1.0, -1.0), 0.4), 250),
    (Situation((1.0, 0.0, 1.0), 0.8), 200),
    (Situation((1.0, 0.0) * 4, 0.5), 250),  # the rate must not depend on how many tie
    (Situation((0.0, 0.5, 0.0, 2.0, 1.0), 0.05), 500),
]


@dataclass
class EpsilonGreedy:
    """Checks for a function that picks an action. `args(row, epsilon)` are its arguments."""

    callee: Callee
    args: Callable[[np.ndarray[Any, Any], float], Sequence[Any]] = lambda q, epsilon: (
        q,
        epsilon,
        RNG,
    )

    def __post_init__(self) -> None:
        def called(case: Sequence[Any]) -> Sequence[Any]:
            return self.args(np.array(case[0]), 0.0)

        assert ROWS.strategy is not None
        self._rows = Cases(ROWS.strategy.map(called), list(map(called, ROWS.examples)), ROWS.count)

    def check_greedy(self, student: Student) -> None:
        """With epsilon 0, the action has the highest value."""

        def judge(action: Any, *args: Any) -> None:
            row = next(arg for arg in args if isinstance(arg, np.ndarray))
            best = np.flatnonzero(row == row.max()).tolist()
            if as_index(action, len(row)) not in best:
                message = "The chosen action does not have the highest value."
                raise Mismatch("not-greedy", message, expected=f"one of {best}", actual=action)

        holds(student, self.callee, self._rows, judge)
        rows = [Situation(tuple(case[0]), 0.0) for case in ROWS.examples]
        choices, draw = self._sampler(student, [(situation, 25) for situation in rows])
        draw(0)
        choices.require_greedy()

    def check_ties(self, student: Student) -> None:
        """With epsilon 0, tied best actions are equally likely."""
        choices, draw = self._sampler(student, [(Situation(row, 0.0), 300) for row in TIED_ROWS])
        judge_sequentially(draw, choices.tie_tests)

    def check_exploration(self, student: Student) -> None:
        """With chance epsilon, the action is uniform over all actions."""
        choices, draw = self._sampler(student, EXPLORING)
        judge_sequentially(draw, choices.exploration_tests)

    def _sampler(
        self, student: Student, plan: list[tuple[Situation, int]]
    ) -> tuple[Choices, Callable[[int], None]]:
        def args(situation: Situation) -> Sequence[Any]:
            return self.args(np.array(situation.row), situation.epsilon)

        def repeat(situation: Situation) -> str:
            return student.pasteable(
                self.callee, arguments(args(situation)), COUNTS % len(situation.row)
            )

        def draw(turn: int) -> None:
            cases = [(args(situation), count, len(situation.row)) for situation, count in plan]
            for (situation, _), drawn in zip(
                plan, _drawn(student, self.callee, cases, turn), strict=True
            ):
                choices.actions[situation] += drawn

        choices = Choices(repeat)
        return choices, draw

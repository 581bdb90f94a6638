"""Apply an update rule, the textbook's or a mistaken one, to a recorded run."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from rlgrade.checks.tabular.learners.trials import Move, Run, Trial

TOLERANCE = 1e-4  # single precision, after many updates

Entry = tuple[int, int]


@dataclass(slots=True)
class Step:
    """All that a rule may look at, at one move."""

    move: Move
    next_action: int | None  # the one then taken, if the episode went on
    Q: list[list[float]]
    visits: list[list[float]]  # with this visit counted
    count: float  # of the visits to its pair
    index: int
    run: Run
    previous: "Written | None" = None

    @property
    def next_row(self) -> list[float]:
        return self.Q[self.move.next_state]

    @property
    def trial(self) -> Trial:
        return self.run.trial


class Terms(NamedTuple):
    """What a target is made from."""

    reward: float
    gamma: float
    future: float  # 0 if it `ends`
    old: float
    ends: bool


Future = Callable[[Step], Iterable[float]]  # the values that a target may bootstrap on


def best_next(step: Step) -> Iterable[float]:
    return (max(step.next_row),)


def next_taken(step: Step) -> Iterable[float]:
    """At a time limit the action is drawn but never seen, so any of them may be the one."""
    return step.next_row if step.next_action is None else (step.next_row[step.next_action],)


def any_next(step: Step) -> Iterable[float]:
    return step.next_row


def stops(step: Step) -> bool:
    return step.move.terminated or step.move.truncated


def expected_next(epsilon: Callable[[Step], float], *, spares_best: bool) -> Future:
    """Return the next row's mean under an epsilon-greedy policy."""

    def future(step: Step) -> Iterable[float]:
        row, best = step.next_row, max(step.next_row)
        mean = (sum(row) - spares_best * best) / max(len(row) - spares_best, 1)
        return (best + epsilon(step) * (mean - best),)

    return future


@dataclass(frozen=True)
class UpdateRule:
    """Q-learning, in parts that a mistake can replace one at a time."""

    future: Future = best_next
    ends: Callable[[Step], bool] = lambda step: step.move.terminated
    discount: Callable[[Step], float] = lambda step: step.trial.gamma
    rate: Callable[[Step], float] = lambda step: step.trial.step_size(step.count)
    target: Callable[[Terms], float] = lambda t: t.reward + t.gamma * t.future
    blend: Callable[[float, float, float], float] = lambda old, target, rate: (
        old + rate * (target - old)
    )
    last: Callable[[Step, float, float], float] = lambda step, old, new: new
    stored: Callable[[float], float] = float
    counts: Callable[[Move], bool] = lambda move: True
    state: Callable[[Move, Run], int] | None = None  # where the learner takes itself to be
    counts_there: bool = True  # or else where it really is
    start: Callable[[float], float] | None = None  # what it makes of each first value

    def updated(self, moves: list[Move], run: Run) -> list[Move]:
        """Return the moves that make an update, in the order of their updates."""
        return moves

    def last_writes(self, moves: list[Move], run: Run) -> dict[Entry, int]:
        """Return the last of these updates that may change each entry."""
        return {(move.state, move.action): index for index, move in enumerate(moves)}

    def options(self, step: Step) -> list["Written"]:
        """Return each update that the rule allows here."""
        return list({one.after: one for one in self.written(step, self.discount(step))}.values())

    def written(self, step: Step, gamma: float) -> list["Written"]:
        """Return an update for each value that the target may bootstrap on."""
        move, rate, ends = step.move, self.rate(step), self.ends(step)
        old, row, found = step.Q[move.state][move.action], step.next_row[:], []
        for choice, future in enumerate((0.0,) if ends else self.future(step)):
            target = self.target(Terms(move.reward, gamma, future, old, ends))
            new = self.stored(self.last(step, old, self.blend(old, target, rate)))
            found.append(Written(move, row, old, new, choice))
        return found


class Written(NamedTuple):
    move: Move
    next_row: list[float]
    before: float
    after: float
    choice: int  # which of the rule's possible futures
    is_sure: bool = True  # whether the rule allows no other value
    also: Mapping[Entry, float] = {}  # other entries that it sets
    kept: Any = None  # for the rule's next update

    def value(self, entry: Entry, Q: list[list[float]]) -> float:
        """Return an entry of `Q` as this update would leave it."""
        return self.after if entry == self.move[:2] else self.also.get(entry, Q[entry[0]][entry[1]])

    def apply(self, Q: list[list[float]]) -> None:
        for (state, action), value in self.also.items():
            Q[state][action] = value
        Q[self.move.state][self.move.action] = self.after


def near(first: float, second: float) -> bool:
    return abs(first - second) <= TOLERANCE * (1 + abs(first))


def believed(run: Run, rule: UpdateRule) -> list[Move]:
    """Return the moves, each from the state to which the rule credits it."""
    if rule.state is None:
        return run.moves
    return [move._replace(state=rule.state(move, run)) for move in run.moves]


class Replay:
    def __init__(self, run: Run, rule: UpdateRule, effort: float = float("inf")) -> None:
        self.run, self.rule, self.effort = run, rule, effort
        trial, world = run.trial, run.trial.world
        self.initial = trial.start.tolist()
        if rule.start:
            self.initial = [list(map(rule.start, row)) for row in self.initial]
        zeros = [[0.0] * world.actions] * world.states
        self.visits = zeros if trial.visits is None else trial.visits.tolist()
        self.moves = rule.updated(believed(run, rule), run)
        self.counted = self.moves if rule.counts_there else run.moves
        self.next_actions = [
            following.action if following and following.time else None
            for _, following in pairwise([*self.moves, None])
        ]
        self._idle = world.states - 1 if world.among and world.start is None else None
        self._is_idle_unknown = False
        self.last_write = rule.last_writes(self.moves, run)
        self._settled: dict[int, list[Entry]] = {}
        for entry, index in self.last_write.items():
            self._settled.setdefault(index, []).append(entry)

    def leading_to(self, table: list[list[float]]) -> list[Written] | None:
        """Return the updates that give `table`, if the rule can give it."""
        found = next(self._search([], self.initial, self.visits, table), None)
        is_rest_untouched = found is not None and all(
            near(value, table[state][action])
            for state, row in enumerate(self.initial)
            if row != table[state]
            for action, value in enumerate(row)
            if (state, action) not in self.last_write
        )
        return found if is_rest_untouched else None

    def updates(self, made: Sequence[Written] = ()) -> list[Written]:
        """Return the updates. Of several possible, the nearest to those `made`, or to the table."""
        self._made = {(one.move.episode, one.move.time): one for one in made}
        return next(self._search([], self.initial, self.visits, None))

    def _search(
        self,
        done: list[Written],
        Q: list[list[float]],
        visits: list[list[float]],
        table: list[list[float]] | None,
    ) -> Iterator[list[Written]]:
        Q, visits, done = [row[:] for row in Q], [row[:] for row in visits], done[:]
        if done:
            done[-1].apply(Q)
        for index in range(len(done), len(self.moves)):
            self.effort -= 1
            move = self.moves[index]
            state, action = move.state, move.action
            counts = visits[self.counted[index].state]
            counts[action] += self.rule.counts(move)
            step = Step(move, self.next_actions[index], Q, visits, counts[action], index, self.run)
            step.previous = done[-1] if done else None
            options = self.rule.options(step)
            if table is None:
                nearest = min(options, key=self._distance)
                options = [nearest._replace(is_sure=len(options) == 1)]
            elif state == self._idle and (self._is_idle_unknown or len(options) > 1):
                # Nothing rests on this state, and its many episodes are too many to search.
                options, self._is_idle_unknown = options[:1], True
            else:
                for s, a in self._settled.get(index, ()):
                    options = [item for item in options if near(item.value((s, a), Q), table[s][a])]
            if not options or self.effort < 0:
                return
            for other in options[:-1]:
                yield from self._search([*done, other], Q, visits, table)
            options[-1].apply(Q)
            done.append(options[-1])
        yield done

    def _distance(self, option: Written) -> tuple[bool, float]:
        move = option.move
        if made := self._made.get((move.episode, move.time)):
            return made.move.action != move.action, abs(option.after - made.after)
        return False, abs(option.after - self.run.table[move.state][move.action])

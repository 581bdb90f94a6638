"""Choices that are right on average, but depend on the past in a way that epsilon-greedy does not.

Each test picks out choices by what came before them alone, so their chances are still known.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from rlgrade.checks.chance.choices import Situation
from rlgrade.checks.chance.evidence import Events, Test
from rlgrade.checks.mismatch import Mismatch, Words
from rlgrade.checks.tabular.learners.trials import Move, Run

LEVEL_STEPS = 50
STEEP = 0.4  # a change of epsilon between episodes that a few choices can show


class Habit(NamedTuple):
    code: str
    message: str
    counted: str
    hint: str | None = None


Occasion = tuple[Habit, Move, Situation, frozenset[int]]

STALE = Habit(
    "not-greedy",
    "Actions are chosen from values that are out of date.",
    "choices of an action that had stopped being best during the episode",
    "Which table does the choice read, and when is that table brought up to date?",
)
SAME_LUCK = Habit(
    "uneven-exploration",
    "Each episode repeats the random choices of the one before.",
    "repeats of the last episode's first, exploring action",
    "A generator that is made again from one seed repeats itself. How often is yours made?",
)
STREAKS = Habit(
    "wrong-exploration-rate",
    "Whether a step explores depends on whether the step before it did.",
    "worse actions straight after a worse action",
    "Each step needs a draw of its own to decide whether it explores. How often do you draw?",
)
NEW_STATE = Habit(
    "not-greedy",
    "In a state that it has not been in before, it is not epsilon-greedy on the table's values.",
    "worse actions on a first visit",
    "A new state needs no rule of its own: choose there as you do anywhere else.",
)
LATE_EPSILON = Habit(
    "wrong-exploration-rate",
    "An episode's first action does not use that episode's epsilon.",
    "worse first actions just after epsilon had changed",
    "Which comes first: setting epsilon, or choosing the action?",
)

LEFT_OVER = Habit(
    "not-greedy",
    "An episode's first action is chosen for the state in which the last episode ended.",
    "worse first actions that were best in that state",
    "Which comes first: the reset, or choosing the action?",
)
UNMOVED = Habit(
    "not-greedy",
    "After a step that stays in its state, the next action is not chosen afresh.",
    "repeats of a worse action that had just left the state as it was",
    "Every step needs a new choice, also when the state has stayed the same.",
)
TURNS = Habit(
    "biased-ties",
    "The choice among equally good actions depends on which was taken in that state before.",
    "repeats of the action last taken in the state",
    "Draw afresh among the tied actions each time, with no regard to counts or earlier choices.",
)
HABITS = {  # by the plan of trials that looks for them
    "exploration": [STALE, LEFT_OVER, SAME_LUCK, UNMOVED, STREAKS, NEW_STATE, LATE_EPSILON],
    "ties": [TURNS],
}


class Memory:
    def __init__(self, habits: Sequence[Habit]) -> None:
        self._habits = habits
        self.plainer: Callable[[], Mismatch | None] = lambda: None  # a cause of TURNS
        self._events: dict[Habit, Events] = defaultdict(Events)
        self._examples: dict[Habit, tuple[float, Callable[[], str]]] = {}

    def add(self, seen: list[tuple[Move, Situation]], repeat: Callable[[], str]) -> None:
        """Count one run's choices. `repeat` gives the code that makes the run again."""
        if not self._habits:
            return
        occasions = Counter(
            (habit, situation, suspects, move.action in suspects)
            for habit, move, situation, suspects in (
                _turns if TURNS in self._habits else _occasions
            )(seen)
        )
        excess: dict[Habit, float] = defaultdict(float)
        for (habit, situation, suspects, happened), times in occasions.items():
            # Among the best actions the chance is the same at any epsilon, right or wrong.
            chance = 1 / len(situation.best) if habit is TURNS else situation.chance_of(suspects)
            if habit in self._habits and 0 < chance < 1:
                self._events[habit].add(happened * times, times, chance)
                excess[habit] += (happened - chance) * times
        for habit, size in excess.items():
            if abs(size) >= self._examples.get(habit, (0.0,))[0]:
                self._examples[habit] = abs(size), repeat

    def tests(self) -> list[Test]:
        return [(self._events[habit], partial(self._report, habit)) for habit in self._habits]

    def _report(self, habit: Habit) -> Mismatch:
        if habit is TURNS and (plain := self.plainer()):
            return plain
        events = self._events[habit]
        return Mismatch(
            habit.code,
            habit.message,
            hint=habit.hint,
            call=self._examples[habit][1](),
            expected=f"about {events.expected:.0f} {habit.counted}, in {events.tries} chances",
            actual=Words(str(events.happened)),
        )


def require_new_luck(run: Run) -> None:
    """Where all actions tie, two long episodes are the same with a chance of 2**-LEVEL_STEPS."""
    if not run.trial.world.rewards or any(map(any, run.trial.world.rewards)):
        return
    played = Counter(tuple(move.action for move in episode) for episode in run.episodes)
    for actions, times in played.items():
        # A fixed rule for ties repeats itself too, but never so irregularly.
        repeats = sum(first == second for first, second in pairwise(actions))
        if times > 1 and len(actions) >= LEVEL_STEPS and 0 < repeats < 0.8 * len(actions):
            code, message, _, hint = SAME_LUCK
            raise Mismatch(code, message, hint=hint, call=run.repeat())


def _turns(seen: list[tuple[Move, Situation]]) -> Iterator[Occasion]:
    """Yield the choices of a best action in a state where the last one was best too."""
    last: dict[int, Move] = {}
    for move, situation in seen:
        before, last[move.state] = last.get(move.state), move
        if before is None or (before.episode, before.time + 1) == (move.episode, move.time):
            continue
        if situation.worse.isdisjoint((before.action, move.action)):
            yield TURNS, move, situation, frozenset([before.action])


def _occasions(seen: list[tuple[Move, Situation]]) -> Iterator[Occasion]:
    """Yield the choices at which each habit would show, with the actions that it would favour."""
    last: dict[int, Move] = {}  # in each state
    at_first: dict[int, Situation] = {}  # each state, as this episode first found it
    opening: tuple[Move, Situation] | None = None
    known: dict[int, Situation] = {}
    explored, reached = False, -1
    for move, situation in seen:
        worse = situation.worse
        if not move.time:
            at_first, explored = {}, False
            if opening and opening[0].action in opening[1].worse:
                yield SAME_LUCK, move, situation, worse & {opening[0].action}
            if opening and abs(opening[1].epsilon - situation.epsilon) > STEEP:
                yield LATE_EPSILON, move, situation, worse
            if reached in known:
                yield LEFT_OVER, move, situation, worse - known[reached].worse
            opening = move, situation
        if explored:
            yield STREAKS, move, situation, worse
        if (before := last.get(move.state)) is None:
            if situation.epsilon < STEEP:  # a high rate would hide it
                yield NEW_STATE, move, situation, worse
        elif (before.episode, before.time + 1) == (move.episode, move.time):
            yield UNMOVED, move, situation, worse & {before.action}
        last[move.state], known[move.state], reached = move, situation, move.next_state
        if (earlier := at_first.setdefault(move.state, situation)).row != situation.row:
            yield STALE, move, situation, worse - earlier.worse
        explored = move.action in worse and situation.epsilon < 1

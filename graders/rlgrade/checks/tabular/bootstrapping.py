"""What the rules for TD(0), n-step TD and TD(lambda) share.

A case is `(V, episode, reach, alpha, gamma)`, where `reach` is n or lambda, and TD(0) has none.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.budgets import Budget
from rlgrade.checks.functions import Claim, Clue, adapted
from rlgrade.checks.mismatch import GENERIC, Mismatch
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import WRONG, Args, Cases, Mistake
from rlgrade.checks.settings import is_within, require, require_one_of
from rlgrade.checks.student import Callee, Student
from rlgrade.checks.tabular.episodes import (
    NAN,
    UNDISCOUNTED,
    Fit,
    Prediction,
    chain,
    finishing,
    without_repeats,
)
from rlgrade.checks.tabular.targets import DISCOUNTS, QUARTERS, RATES, wrong_discounts
from rlgrade.checks.walks import episode_walk
from rlreference.episodes import Episode

Method = Callable[..., None]  # takes a case, and works in place
MASK = "missing-terminal-mask"
UNCHANGED = "It does not change the table that it is given, though it should do so in place."
FROZEN = "Its targets read the table as it was before the episode, not as it then stands."
OFFLINE = "Every error reads the values that the episode began with, not the latest ones."
NO_OLD_VALUE = "The update adds the target, and takes nothing of the old value away."
SWALLOWED = "At an ending, the old value is dropped from the error along with the next one."

_VALUES = np.array([1.0, -2.0, 4.0, 0.5, 8.0, -3.0, 2.5, 6.0])
_LOOP = chain((0, 0, 1.0), (1, 1, -2.0), (0, 1, 0.0), (2, 0, 3.0), (2, 0, 0.5), (1, 0, 4.0), last=2)
_LINE = chain((0, 0, 1.0), (1, 0, 4.0), (3, 1, -2.0), last=4)
# Integers as rewards, and the very same step three times.
_WHOLE = chain((2, 0, -1), (1, 1, 0), (2, 0, -1), (1, 0, 3), (2, 0, -1), last=1)
# From a table of zeros, its first errors are 0. Its last step stays where it is.
_QUIET = chain((1, 0, 0.0), (0, 0, 0.0), (1, 1, 0.0), (2, 1, 1.0), (2, 0, 0.0), last=2)
# The faintest trace matters when the only reward comes.
_LATE = chain(*((state, 1, 8.0 * (state == 13)) for state in range(14)), last=14)


def _flagged(episode: Episode, flag: Callable[[bool], bool]) -> Episode:
    return [(*step[:4], flag(step[4])) for step in episode]


def _last_reward_lost(episode: Episode) -> Episode:
    return [(s, a, 0 if ends else reward, to, ends) for s, a, reward, to, ends in episode]


_MISREADINGS: list[tuple[str, str, Callable[[Episode], Episode]]] = [
    (
        MASK,
        "It adds the next state's value although the episode has terminated.",
        partial(_flagged, flag=lambda _: False),
    ),
    (MASK, "The test for an ending is upside down.", partial(_flagged, flag=lambda ends: not ends)),
    (
        "truncation-masked",
        "It treats an episode that a time limit cut as if it had terminated.",
        finishing,
    ),
    ("final-update-lost", "The episode's last step is left out.", lambda e: e[:-1]),
    ("final-update-lost", "An ending makes no update.", lambda e: [s for s in e if not s[4]]),
    ("final-update-lost", "The reward of an ending is lost.", _last_reward_lost),
    (
        "state-not-advanced",
        "Every step is taken to start in the episode's first state.",
        lambda e: [(e[0][0], *step[1:]) for step in e],
    ),
    (
        "wrong-horizon",
        "It bootstraps on the state where a step starts, not on the one that it reaches.",
        lambda e: [(s, a, reward, s, ends) for s, a, reward, _, ends in e],
    ),
]
_STEP_SIZES: list[tuple[str, str, Callable[[float], float]]] = [
    ("wrong-value", UNCHANGED, lambda alpha: 0),
    ("wrong-step-size", "The step size is left out.", lambda alpha: 1),
    ("wrong-step-size", "The weights of old and new are swapped.", lambda alpha: 1 - alpha),
    ("wrong-step-size", "The update moves away from the target.", lambda alpha: -alpha),
    ("hard-coded", "The step size is always 0.5.", lambda alpha: 0.5),
    ("hard-coded", "The step size is always 0.1.", lambda alpha: 0.1),
]


def _misread(method: Method, change: Callable[[Episode], Episode], *case: Any) -> None:
    method(case[0], change(case[1]), *case[2:])


def _mistuned(method: Method, position: int, change: Callable[[float], float], *case: Any) -> None:
    args = list(case)
    args[position] = change(args[position])
    method(*args)


def _rewards_discounted(method: Method, V: Floats, episode: Episode, *rest: Any) -> None:
    method(V, [(s, a, rest[-1] * r, to, ends) for s, a, r, to, ends in episode], *rest)


def _ending_zeroed(method: Method, is_first: bool, V: Floats, episode: Episode, *rest: Any) -> None:
    *_, last, ends = episode[-1]
    V[last] *= not (ends and is_first)
    method(V, episode, *rest)
    V[last] *= not (ends and not is_first)


def _ending_at_the_sides(method: Method, states: int | None, *case: Any) -> None:
    V, episode, *rest = case
    method(V, [(*step[:4], step[3] in (0, (states or len(V)) - 1)) for step in episode], *rest)


def _common_mistakes(method: Method, states: int | None) -> list[Mistake]:
    sides = "It takes the first and the last state for endings, instead of reading the flag."
    zeroed = "It overwrites the value of the state that an ending leads to, instead of ignoring it."
    return [
        *(Mistake(c, text, partial(_mistuned, method, -2, f)) for c, text, f in _STEP_SIZES),
        *(Mistake(c, text, partial(_misread, method, f)) for c, text, f in _MISREADINGS),
        *(Mistake(c, text, partial(_mistuned, method, -1, f)) for c, text, f in wrong_discounts()),
        Mistake(
            "wrong-discount", "The reward is discounted too.", partial(_rewards_discounted, method)
        ),
        *(Mistake(MASK, zeroed, partial(_ending_zeroed, method, first)) for first in (True, False)),
        *(
            Mistake("hard-coded", sides, partial(_ending_at_the_sides, method, n))
            for n in (states, None)
        ),
    ]


def _ending_in_zero(V: Floats, episode: Episode, *rest: Any) -> Args:
    """An ending leads to a state of its own, which is worth nothing."""
    if not episode[-1][4]:
        return V, episode, *rest
    return np.append(V, 0.0), finishing(episode, len(V)), *rest


def _cut(V: Floats, episode: Episode, *rest: Any) -> Args:
    return V, finishing(episode, ends=False), *rest


_FIRST_CLUES = [
    Clue(MASK, "It is right only if an ending leads to an unused state worth 0.", _ending_in_zero),
    Clue(
        "truncation-masked",
        "It is right for a complete episode, but not for one that was cut.",
        lambda V, episode, *rest: _ending_in_zero(V, finishing(episode), *rest),
    ),
]
_FULL_STEP = Clue(
    "wrong-step-size",
    "It is right when alpha is 1, but not with a smaller step size.",
    lambda *case: (*case[:-2], 1.0, case[-1]),
)
_NO_REPEATS = Clue(
    "wrong-visits",
    "It is right until the episode comes back to a state.",
    lambda V, episode, *rest: _ending_in_zero(V, without_repeats(episode), *rest),
)
COMMON_CLUES = [UNDISCOUNTED, _NO_REPEATS, _FULL_STEP]


@st.composite
def _random_cases(draw: st.DrawFn, reaches: Sequence[Args]) -> Args:
    V = np.array(draw(st.lists(QUARTERS, min_size=1, max_size=4)))
    states = st.integers(0, len(V) - 1)
    steps = draw(st.lists(st.tuples(states, st.integers(0, 1), QUARTERS), min_size=1, max_size=6))
    settings = *draw(st.sampled_from(reaches)), draw(RATES), draw(DISCOUNTS)
    return V, chain(*steps, last=draw(states)), *settings


class Bootstrapping(Prediction):
    """`reaches` are the values of n or lambda to try: the usual one first, and a long one last."""

    def __init__(
        self,
        callee: Callee,
        method: Method,
        mistakes: Sequence[Mistake],
        clues: Sequence[Clue],
        reaches: Sequence[Args],
        title: str,
        /,
        *,
        terminal: str = "masked",
        time_limit: str = "cut",
        initial: str = "any",
        gamma: float | None = None,
        episodes: int | None = None,
        longest: int = 120,
        states: int | None = None,
    ) -> None:
        require_one_of("terminal", terminal, "masked", "zero")
        require_one_of("time_limit", time_limit, "cut", "none")
        require_one_of("initial", initial, "any", "zero")
        require("gamma", gamma, gamma is None or is_within(gamma, 0, 1), "from 0 to 1")
        require("longest", longest, is_within(longest, 6, kind=int), "6 or more")
        require("states", states, states is None or is_within(states, 1, kind=int), "1 or more")
        budget = None if episodes is None else Budget("episodes", episodes)

        def arranged(V: Floats, episode: Episode, *rest: Any) -> Args:
            """Apply the conventions. Several episodes show what a table of zeros hides."""
            V = np.zeros(len(V)) if initial == "zero" else V
            rest = rest if gamma is None else (*rest[:-1], gamma)
            return V, [episode, episode[1:] or episode, episode] if budget else episode, *rest

        usual = reaches[0]
        telling = _VALUES, _LOOP, *usual, 0.25, 0.75
        examples = [
            (_VALUES[:2], chain((0, 0, 3.0), last=1), *usual, 0.25, 0.5),
            (_VALUES[:5], _LINE, *usual, 0.25, 0.5),
            *((_VALUES[:5], _LOOP, *reach, 0.25, 0.75) for reach in reaches),
            (_VALUES[:5], _WHOLE, *usual, 0.75, 0.5),
            (np.zeros(5), _QUIET, *usual, 0.5, 1.0),
        ]
        wander = chain(*((t * t % 23, t % 2, t % 5 / 2 - 0.75) for t in range(longest)))
        edges = [
            (_VALUES[:5], _LOOP, *usual, 1.0, 1.0),
            (_VALUES[:5], _LOOP, *usual, 0.5, 0.0),
            (np.zeros(15), _LATE, *usual, 1.0, 0.75),
            (np.linspace(-2, 3, 23), wander, *reaches[-1], 0.125, 0.99),
        ]

        def claim(title: str, weight: float, change: Callable[..., Args], more: Args = ()) -> Claim:
            def case(*args: Any) -> Args:
                return arranged(*change(*args))

            cases = adapted(Cases(_random_cases(reaches), [*examples, *more], count=5), case)
            return Claim(title, cases, weight, telling=case(*telling))

        claims = {"updates": claim(title, 3, _ending_in_zero, edges)}
        if terminal == "masked":
            ending = claim("Nothing is earned after an ending.", 1, lambda *case: case)
            claims["endings"] = replace(ending, flagged=ending.cases.examples[1])
        if time_limit == "cut":
            claims["limits"] = claim("A cut episode bootstraps where it stopped.", 1, _cut)
        clues = [*_FIRST_CLUES, *clues]
        if states and states >= 4:
            message = f"It works only for {states} states, as in the course's world."
            clues.insert(0, Clue("hard-coded", message, partial(_resized_table, states)))
        known = [*_common_mistakes(method, states), *mistakes]
        if budget:
            known = [replace(m, gives=partial(_in_turn, m.gives)) for m in known]
            joined = "One episode runs on into the next."
            known.append(Mistake("leak-across-episodes", joined, partial(_as_one, method)))
            method = partial(_in_turn, method)
            clues = [replace(c, without=partial(_each, c.without, arranged)) for c in clues]
            alone = "It is right for one episode, but not for several."
            clues.append(Clue("leak-across-episodes", alone, lambda V, e, *r: (V, e[:1], *r)))
        super().__init__(
            callee,
            method,
            [*known, NAN],
            in_place=0,
            budget=budget,
            resized=_more_episodes if budget else None,
            clues=clues,
            **claims,  # type: ignore[arg-type]
        )

    def explain(self, student: Student, claim: Claim, failure: Mismatch) -> None:
        """Two mistakes may look alike on one claim. The one that explains all claims is surer."""
        examples = [case for each in self.claims.values() for case in each.cases.examples[:3]]
        if failure.finding.code not in GENERIC:
            try:
                student.once(
                    "named", partial(self._agree, student, Cases(examples=examples), self.mistakes)
                )
            except Mismatch as surer:
                if surer.finding.code not in GENERIC:
                    failure.rename(surer.finding.code, surer.finding.message, surer.finding.hint)
                    failure.other_algorithm = surer.other_algorithm
        super().explain(student, claim, failure)
        if failure.compared and not self.budget:
            (V, episode, *_, alpha, gamma), expected, actual = failure.compared
            settings = {"gamma": gamma, "alpha": alpha}
            failure.finding.picture = episode_walk(V, episode, settings, expected, actual)

    def check(self, student: Student, claim: Claim) -> None:
        """A known slip in the update spoils every result, and costs only that criterion."""
        updates = self.claims["updates"]
        check_updates = partial(
            student.once, updates.title, partial(super().check, student, updates)
        )
        if claim is updates:
            check_updates()
            return
        try:
            super().check(student, claim)
            if claim is self.claims.get("limits") and not self.budget:
                self._only_reads(student, claim.cases)  # no episode of the first claim is cut
        except Mismatch as failure:
            if not _is_the_same_slip(failure, check_updates):
                raise


def _is_the_same_slip(failure: Mismatch, check: Callable[[], None]) -> bool:
    finding = failure.finding
    no_slip = finding.message.startswith((WRONG["wrong-value"], UNCHANGED, NAN.message))
    is_broken = no_slip if finding.code == "wrong-value" else finding.code in GENERIC
    if is_broken or failure.misses_the_point:
        return False
    try:
        check()
    except Mismatch as earlier:
        return earlier.finding.message == finding.message
    return False


def _resized_table(states: int, V: Floats, episode: Episode, *rest: Any) -> Args:
    """The telling episode keeps to the first three states, unless it ends in the last."""
    *_, last, ends = episode[-1]
    table = np.append(np.resize(V, states - 1), V[-1])
    return table, finishing(episode, last if last < 3 else states - 1, ends), *rest


def _as_one(learn: Method, V: Floats, episodes: list[Episode], *rest: Any) -> None:
    learn(V, [step for episode in episodes for step in episode], *rest)


def _in_turn(learn: Any, V: Floats, episodes: list[Episode], *rest: Any) -> None:
    for episode in episodes:
        learn(V, episode, *rest)


def _each(change: Callable[..., Args], arranged: Callable[..., Args], *case: Any) -> Args:
    return arranged(*change(case[0], case[1][0], *case[2:]))


def _more_episodes(fit: Fit, V: Floats, episodes: list[Episode], *rest: Any) -> Args:
    """The added ones keep to two states of their own."""
    added = [chain((len(V), 0, 1.0), last=len(V) + 1)] * (fit(len(episodes)) - len(episodes))
    return np.append(V, [0.0, 0.0] if added else []), episodes + added, *rest

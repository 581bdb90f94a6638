"""Monte Carlo prediction: each entry is the mean of the returns that followed its visits."""

from typing import Any

from rlgrade.checks.budgets import Budget
from rlgrade.checks.functions import Claim, Clue, adapted
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Args, Cases
from rlgrade.checks.settings import is_within, require, require_one_of
from rlgrade.checks.student import Callee
from rlgrade.checks.tabular.averages import (
    CLUES,
    EVERY,
    FIRST,
    ROOM,
    Averages,
    Averaging,
    Named,
    averaging_mistakes,
)
from rlgrade.checks.tabular.episodes import Fit, chain, finishing, random_episodes
from rlreference.episodes import Episode
from rlreference.monte_carlo import monte_carlo_q, monte_carlo_v

_ROUTES = [
    chain((0, 0, 1.0), (2, 1, 2.0), (1, 0, 8.0), last=2),
    chain((2, 1, -1.0), (0, 0, 3.0)),
    chain((1, 0, 0.0), (0, 0, -4.0), last=3),
]
LOOPS = [
    chain((0, 0, 1.0), (1, 1, 2.0), (0, 0, -3.0), (1, 0, 8.0), (0, 0, 0.5), last=1),
    chain((1, 1, -1.0), (1, 1, 3.0), (0, 0, 2.0), last=2),
]
_WITHOUT_REPEATS = [
    ([chain((0, 0, 1.0), (1, 0, 4.0))], (2, 1), 0.5),
    ([chain((0, 1, reward)) for reward in (1.0, 1.0, 0.0, -7.0)], (1, 2), 0.5),
    ([chain((0, 0, 1.0), last=1, ends=False), chain((1, 0, 4.0))], (2, 1), 0.5),
    *((_ROUTES, (4, 2), gamma) for gamma in (0.5, 0.0, 1.0)),
    ([chain((17, 4, -1), (1, 0, -3))], (18, 5), 0.5),  # some worlds pay integers
    ([chain((0, 0, 1.0))] * 260, (1, 1), 0.5),  # more than a byte can count
]
_WITH_REPEATS = [
    ([chain((0, 0, 1.0), (0, 0, 4.0))], (1, 1), 0.5),
    ([chain((0, 0, 1.0), (0, 1, 4.0))], (1, 2), 0.5),
    ([chain((0, 0, 1.0), (1, 0, 2.0), (0, 0, 1.0), (1, 0, 2.0))] * 2, (2, 1), 0.5),
    ([chain((0, 0, 1.0), (0, 0, 4.0)), chain((0, 0, -2.0)), chain((1, 0, 3.0))], (3, 1), 0.5),
    (LOOPS, (3, 2), 0.75),
    (
        [chain((1, 0, -2.0), (1, 0, 4.0)), chain((1, 0, 4.0), (1, 0, 0.0))],
        (2, 1),
        0.5,
    ),  # returns of 0
]
_OWN: list[Named] = [
    (
        "wrong-visit-count",
        "The sum is divided by all visits, also those whose returns are not in it.",
        {"mean": lambda s: s.over(s.visits)},
    ),
    (
        "wrong-visit-count",
        "A return of 0 is not counted.",
        {"mean": lambda s: s.over((s.returns != 0).sum())},
    ),
]


class MonteCarlo(Averages):
    """`callee(episodes, shape, gamma)` returns the mean return of each pair, or of each state.

    An episode is a list of `(s, a, reward, s_next, terminated)`. An entry with no returns is 0.
    For code that plays its own episodes, see `Playback`. Criteria: `returns` 2, `visits` 1.

    Settings, with the default first:
        visits      "first" or "every".
        values      "Q", or "V", for which `shape` is `(states,)`.
        size        "shape", or with "V" the "count" of states in its place.
        time_limit  "cut": a cut episode counts as far as it goes. "none": all are complete.
        gamma       The discount, if the course has only one.
        longest     The most steps in an episode.
        states      The course's number, so that code which needs it is named `hard-coded`.
        episodes    The course's budget.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        visits: str = "first",
        values: str = "Q",
        size: str = "shape",
        time_limit: str = "cut",
        gamma: float | None = None,
        longest: int = 120,
        states: int | None = None,
        episodes: int = 1000,
    ) -> None:
        require_one_of("visits", visits, "first", "every")
        require_one_of("values", values, "Q", "V")
        require_one_of("size", size, "shape", *(["count"] if values == "V" else []))
        require_one_of("time_limit", time_limit, "cut", "none")
        require("gamma", gamma, gamma is None or is_within(gamma, 0, 1), "from 0 to 1")
        require("longest", longest, is_within(longest, 6, kind=int), "6 or more")
        require("states", states, states is None or is_within(states, 1, kind=int), "1 or more")
        first_visit = visits == "first"
        right = Averaging(FIRST if first_visit else EVERY)

        def case(played: list[Episode], shape: Args, discount: float) -> Args:
            played = played if time_limit == "cut" else [*map(finishing, played)]
            told = shape[0] if size == "count" else shape[: 1 + (values == "Q")]
            return played, told, discount if gamma is None else gamma

        def reference(played: list[Episode], shape: Any, gamma: float) -> Floats:
            if values == "V":
                return monte_carlo_v(played, _shape(shape)[0], gamma, first_visit=first_visit)
            return monte_carlo_q(played, shape, gamma, first_visit=first_visit)

        def claim(title: str, weight: float, repeats: bool, examples: Args) -> Claim:
            cases = adapted(Cases(random_episodes(repeats), examples, count=12), case)
            telling = case(LOOPS if repeats else _ROUTES, (ROOM + (states == ROOM), 2), 0.5)
            return Claim(title, cases, weight, telling=telling)

        clues = list(CLUES)
        if states and states >= 3:
            message = f"It works only for {states} states, as in the course's world."
            clues.insert(0, Clue("hard-coded", message, lambda e, s, g: (e, _with(s, states), g)))
        long = [chain(*((state, 0, 1.0) for state in range(longest)))], (longest, 1), 1.0
        title = "Each entry is the mean of the discounted returns that followed it."
        super().__init__(
            callee,
            reference,
            averaging_mistakes(right, lambda how, e, s, g: how.table(e, _shape(s), g), _OWN),
            budget=Budget("episodes", episodes),
            resized=_more_episodes,
            clues=clues,
            returns=claim(title, 2, False, [*_WITHOUT_REPEATS, long]),
            visits=claim(f"In each episode, {right.counted} counts.", 1, True, _WITH_REPEATS),
        )


def _shape(size: Any) -> Args:
    return size if isinstance(size, tuple) else (size,)


def _with(size: Any, states: int) -> Any:
    return (states, *size[1:]) if isinstance(size, tuple) else states


def _more_episodes(fit: Fit, episodes: list[Episode], size: Any, gamma: float) -> Args:
    """The added ones keep to a state of their own."""
    states = _shape(size)[0]
    added = [chain((states, 0, 1.0))] * (fit(len(episodes)) - len(episodes))
    return episodes + added, _with(size, states + bool(added)), gamma

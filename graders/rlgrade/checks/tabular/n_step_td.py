"""n-step TD prediction, and TD(0), which is the same with n = 1."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from rlgrade.checks.functions import Clue
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Mistake
from rlgrade.checks.student import Callee
from rlgrade.checks.tabular.bootstrapping import (
    COMMON_CLUES,
    FROZEN,
    MASK,
    NO_OLD_VALUE,
    OFFLINE,
    SWALLOWED,
    Bootstrapping,
)
from rlreference.episodes import Episode, episode_return
from rlreference.prediction import n_step_td, td0


class Update(NamedTuple):
    """All that one update reads. A slip gives the parts that it gets wrong."""

    V: Floats
    before: Floats  # the table at the episode's start
    episode: Episode
    t: int
    n: int
    gamma: float
    state: int
    old: float
    steps: Episode  # whose rewards count
    reached: int
    ends: bool
    power: int  # of the discount on the value of `reached`
    rate: float = 1  # a factor on the step size
    kept: float = 1  # and one on the entry that the step is added to

    @property
    def is_short(self) -> bool:
        return len(self.steps) < self.n

    @property
    def is_last(self) -> bool:
        return self.t + self.n >= len(self.episode)


Slip = Callable[[Update], dict[str, Any]]


def _window(steps: Episode) -> dict[str, Any]:
    return {"steps": steps, "reached": steps[-1][3], "ends": steps[-1][4], "power": len(steps)}


def _swept(slip: Slip, *case: Any, order: int = 1) -> None:
    V, episode, *reach, alpha, gamma = case
    before, (n,) = V.copy(), reach or [1]
    for t, (s, *_) in list(enumerate(episode))[::order]:
        u = Update(V, before, episode, t, n, gamma, s, V[s], **_window(episode[t : t + n]))
        u = u._replace(**slip(u))
        rest = 0.0 if u.ends else gamma**u.power * u.V[u.reached]
        error = episode_return(u.steps, u.gamma) + rest - u.old
        V[u.state] = u.kept * V[u.state] + u.rate * alpha * error


def _mistakes(*slips: tuple[str, str, Slip], other: bool | None = None) -> list[Mistake]:
    return [Mistake(c, text, partial(_swept, f), other_algorithm=other) for c, text, f in slips]


_HORIZON, _DISCOUNT = "wrong-horizon", "wrong-discount"
_OF_BOTH = [
    *_mistakes(
        ("wrong-value", FROZEN, lambda u: {"V": u.before}),
        ("wrong-value", OFFLINE, lambda u: {"V": u.before, "old": u.before[u.state]}),
        ("wrong-step-size", NO_OLD_VALUE, lambda u: {"old": 0}),
        ("wrong-value", SWALLOWED, lambda u: {"old": 0} if u.ends else {}),
        ("wrong-step-size", "The step replaces the old value.", lambda u: {"kept": 0}),
        (
            "wrong-visits",
            "Only a state's first visit makes an update.",
            lambda u: {"rate": all(step[0] != u.state for step in u.episode[: u.t])},
        ),
        (
            "wrong-value",
            "The update goes to the state that is reached, not to the one that was left.",
            lambda u: {"state": u.steps[0][3], "old": u.V[u.steps[0][3]]},
        ),
    ),
    *_mistakes(
        (_HORIZON, "Each target is the whole return.", lambda u: _window(u.episode[u.t :])),
        (
            _HORIZON,
            "Each target is the sum of all later rewards, as in Monte Carlo.",
            lambda u: {"steps": u.episode[u.t :], "ends": True},
        ),
        (
            _HORIZON,
            "It never adds the value of the state where the rewards stop.",
            lambda u: {"ends": True},
        ),
        other=True,
    ),
    Mistake(
        "wrong-value",
        "It goes through the steps backwards, not in the order in which they happened.",
        partial(_swept, lambda u: {}, order=-1),
    ),
]
_OF_N_STEPS = [
    *_mistakes(
        (_HORIZON, "It looks one step ahead, whatever n.", lambda u: _window(u.steps[:1])),
        other=True,
    ),
    *_mistakes(
        (_HORIZON, "It looks n + 1 steps ahead.", lambda u: _window(u.episode[u.t :][: u.n + 1])),
        (_HORIZON, "It looks n - 1 steps ahead.", lambda u: _window(u.steps[: max(u.n - 1, 1)])),
        (_HORIZON, "A return has one reward too few.", lambda u: {"steps": u.steps[: u.n - 1]}),
        (
            _HORIZON,
            "A return has one reward too many.",
            lambda u: {"steps": u.episode[u.t :][: u.n + 1]},
        ),
        (
            _HORIZON,
            "The rewards are those of one step later.",
            lambda u: {"steps": u.episode[u.t + 1 :][: u.n]},
        ),
        (
            _HORIZON,
            "It bootstraps on the state after the first step, not after the last.",
            lambda u: {"reached": u.steps[0][3]},
        ),
        (_DISCOUNT, "The last state's value is discounted only once.", lambda u: {"power": 1}),
        (_DISCOUNT, "The last state's value is not discounted.", lambda u: {"power": 0}),
        (_DISCOUNT, "The rewards are not discounted.", lambda u: {"gamma": 1}),
        (
            _DISCOUNT,
            "The last state's value is discounted n times, even when fewer steps were left.",
            lambda u: {"power": u.n},
        ),
        (
            "final-update-lost",
            "The last states, with fewer than n steps left, get no update.",
            lambda u: {"rate": not u.is_short},
        ),
        (
            "final-update-lost",
            "A state whose return reaches the episode's end gets no update.",
            lambda u: {"rate": not u.is_last},
        ),
        (
            "final-update-lost",
            "After a cut, the states with fewer than n steps left get no update.",
            lambda u: {"rate": u.ends or not u.is_short},
        ),
        (
            "truncation-masked",
            "After a cut, a return of fewer than n steps does not bootstrap.",
            lambda u: {"ends": u.ends or u.is_short},
        ),
        (
            MASK,
            "A return of exactly n steps bootstraps after an ending.",
            lambda u: {"ends": u.is_short},
        ),
        (MASK, "It reads the flag of a return's first step.", lambda u: {"ends": u.steps[0][4]}),
        (
            _HORIZON,
            "In a complete episode no return bootstraps, however early it stops.",
            lambda u: {"ends": u.episode[-1][4]},
        ),
    ),
]
_ONE_STEP = Clue(
    _HORIZON,
    "It is right when n is 1, but not when it looks further.",
    lambda V, episode, n, *rest: (V, episode, 1, *rest),
)


class TD0(Bootstrapping):
    """`callee(V, episode, alpha, gamma)` updates `V` in place, reading it as it then stands.

    An episode is a list of `(s, a, reward, s_next, terminated)`. If its last flag is false, a time
    limit cut it. Criteria: `updates` 3, `endings` 1, `limits` 1.

    Settings, with the default first:
        terminal    "masked", or "zero" if an ending leads to a state worth 0.
        time_limit  "cut", where it bootstraps, or "none" if all episodes are complete.
        initial     "any", or "zero" for code that makes its own `V`.
        episodes    None, or the course's budget; `callee` then gets a list of episodes.

    `gamma`, `longest` and `states` are as in `MonteCarlo`.
    """

    def __init__(self, callee: Callee, **settings: Any) -> None:
        title = "Each step moves its state towards the reward and the discounted next value."
        super().__init__(callee, td0, _OF_BOTH, COMMON_CLUES, [()], title, **settings)


class NStepTD(Bootstrapping):
    """`callee(V, episode, n, alpha, gamma)` updates `V` in place, in time order.

    Settings and criteria are those of `TD0`.
    """

    def __init__(self, callee: Callee, **settings: Any) -> None:
        title = "In time order, each state moves towards its n-step return."
        reaches = [(n,) for n in (3, 1, 5, 6, 40)]
        clues = [*COMMON_CLUES, _ONE_STEP]
        super().__init__(
            callee, n_step_td, _OF_N_STEPS + _OF_BOTH, clues, reaches, title, **settings
        )

"""Off-policy Monte Carlo prediction, by ordinary or weighted importance sampling."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.budgets import Budget
from rlgrade.checks.functions import Claim, Clue, adapted
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Args, Cases, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee
from rlgrade.checks.tabular.averages import (
    CLUES,
    EVERY,
    FIRST,
    ROOM,
    Averages,
    Averaging,
    Named,
    Samples,
    apart,
    averaging_mistakes,
)
from rlgrade.checks.tabular.episodes import Fit, chain, finishing, random_episodes
from rlgrade.checks.tabular.monte_carlo import LOOPS
from rlreference.episodes import Episode
from rlreference.importance import importance_sampling, importance_weights

RATIO = "wrong-importance-ratio"
# From each step's chances under the two policies, and the right way to multiply ratios.
Weighing = Callable[[Floats, Floats, Callable[[Floats], Floats]], Any]


@st.composite
def _logs(draw: st.DrawFn, least: int) -> Args:
    """With `least` 0, the target never takes some actions."""
    episodes, shape, gamma = draw(random_episodes())

    def policy(low: int) -> Floats:
        odds = np.reshape([draw(st.integers(low, 4)) for _ in np.ndindex(shape)], shape)
        odds[:, 0] += ~odds.any(axis=1)
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    return [*map(finishing, episodes)], policy(least), policy(1), gamma


# Nine rows, as a telling case needs.
_TARGET = np.tile([[0.75, 0.25], [0.125, 0.875], [0.375, 0.625]], (3, 1))
_BEHAVIOUR = np.tile([[0.4, 0.6], [0.75, 0.25], [0.5, 0.5]], (3, 1))
_GREEDY = np.tile([[1.0, 0.0], [0.0, 1.0], [1.0, 0.0]], (3, 1))
_PAIR = [chain((0, 0, 1.0), (1, 1, 4.0)), chain((0, 0, -2.0), (1, 0, 1.0))]
_WEIGHTS = [
    (_PAIR, _TARGET[:2], _BEHAVIOUR[:2], 0.5),
    *((LOOPS, _TARGET[:3], _BEHAVIOUR[:3], gamma) for gamma in (0.5, 0.0, 1.0)),
    ([chain((2, 1, -1), (1, 0, -3), (2, 1, 2))] * 2 + _PAIR, _TARGET[:4], _BEHAVIOUR[:4], 0.75),
]
_UNCOVERED = np.array([[0.5, 0.5, 0], [0, 1, 0]]), np.array([[0.25, 0.75, 0], [0.5, 0.5, 0]])
_ZEROS = [
    ([chain((0, 0, 1.0), (1, 0, 4.0))], _GREEDY[:2], _BEHAVIOUR[:2], 0.5),
    (LOOPS, _GREEDY[:3], _BEHAVIOUR[:3], 0.5),
    ([*LOOPS[::-1], *_PAIR, chain((0, 1, 2.0), (1, 1, 1.0))], _GREEDY[:3], _BEHAVIOUR[:3], 0.75),
    (_PAIR, *_UNCOVERED, 0.5),
    # Over the length of an ordinary episode, a weight falls to 1e-14 or grows to 1e9.
    ([chain((0, 0, 3.0), *[(1, 0, 1.0)] * 18)], _TARGET[:2], _BEHAVIOUR[:2], 0.5),
    ([chain((0, 0, 3.0), *[(1, 1, 1.0)] * 17), *_PAIR], _TARGET[:2], _BEHAVIOUR[:2], 1.0),
]
_WEIGHINGS: dict[str, Weighing] = {
    "The ratio is upside down.": lambda p, b, product: product(b / p),
    "The ratio leaves out the target's chances.": lambda p, b, product: product(1 / b),
    "The ratio leaves out the behaviour's chances.": lambda p, b, product: product(p),
    "Every step gets the ratio of the whole episode.": lambda p, b, _: np.prod(p / b) + 0 * p,
    "The weights come from the earlier actions.": lambda p, b, product: product((p / b)[::-1])[
        ::-1
    ],
    "A weight is one ratio, not a product.": lambda p, b, _: np.append((p / b)[1:], 1),
}


def _ordinary(samples: Samples) -> float:
    return samples.over(len(samples.returns))


_DIVISORS: list[Named] = [
    (RATIO, "It divides by the number of returns, not by their weights.", {"mean": _ordinary}),
    (RATIO, "It divides by the weights, not by the number of returns.", {"mean": Samples.mean}),
    (
        RATIO,
        "A divisor below 1 is raised to 1.",
        {"mean": lambda s: s.over(max(s.weights.sum(), 1))},
    ),
    (
        RATIO,
        "Very small weights are lost, to a threshold or to a constant in the divisor.",
        {"mean": lambda s: s.over(s.weights.sum() + 1e-9)},
    ),
    (
        "wrong-visit-count",
        "A return whose weight is 0 is not counted.",
        {"mean": lambda s: s.over((s.weights > 0).sum())},
    ),
]


def _one_action(episodes: list[Episode], target: Floats, _: Floats, gamma: float) -> Args:
    sure = np.zeros(target.shape) + np.eye(target.shape[1])[0]
    return [[(s, 0, *rest) for s, _, *rest in steps] for steps in episodes], sure, sure, gamma


def _no_weight_matters(episodes: list[Episode], *rest: Any) -> Args:
    """A weighted mean of one return is that return. Only one-step episodes share an entry."""
    return [
        *apart(episodes)[0],
        *(chain((ROOM - 1, 0, reward)) for reward in (1.0, 4.0, -8.0)),
    ], *rest


class ImportanceSampling(Averages):
    """`callee(episodes, target, behaviour, gamma)` returns the values of `target`.

    Episodes are complete, and both policies are (states, actions) arrays. The `average` is
    "weighted", or "ordinary" to divide by the number of returns. With `values="V"`, a weight
    includes its own step's ratio. `visits` and `episodes` are as in `MonteCarlo`.

    Criteria: `weights` 3, `returns` 1, `zeros` 1. An entry with nothing to average is 0.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        average: str = "weighted",
        visits: str = "every",
        values: str = "Q",
        episodes: int = 1000,
    ) -> None:
        require_one_of("average", average, "weighted", "ordinary")
        require_one_of("visits", visits, "every", "first")
        require_one_of("values", values, "Q", "V")
        weighted, first_visit, of_states = average == "weighted", visits == "first", values == "V"
        right = Averaging(FIRST if first_visit else EVERY, Samples.mean if weighted else _ordinary)
        estimate = partial(_estimate, of_states)
        own = (
            "leaves out its own action's ratio" if of_states else "includes its own action's ratio"
        )
        weighings: dict[str, Weighing] = {
            f"A step's weight {own}.": lambda p, b, _: importance_weights(
                p / b, own_action=not of_states
            ),
            **_WEIGHINGS,
        }
        unweighted = partial(estimate, right, weigh=lambda p, b, product: product(b / b))
        carried = partial(estimate, right, carried=True)
        mistakes = [
            *(Mistake(RATIO, m, partial(estimate, right, weigh=w)) for m, w in weighings.items()),
            Mistake(RATIO, "No return is weighted.", unweighted, other_algorithm=True),
            Mistake("leak-across-episodes", "A weight runs on into the next episode.", carried),
            *averaging_mistakes(right, estimate, _DIVISORS),
        ]

        def on_policy(played: list[Episode], _: Floats, behaviour: Floats, gamma: float) -> Args:
            return played, behaviour, behaviour, gamma

        one_action = "It is right when both policies always take one action, but not otherwise."
        super().__init__(
            callee,
            partial(
                importance_sampling, weighted=weighted, first_visit=first_visit, of_states=of_states
            ),
            mistakes,
            budget=Budget("episodes", episodes),
            resized=_more_episodes,
            clues=[
                Clue(RATIO, one_action, _one_action),
                Clue(RATIO, "Its returns are right, but not their weights.", _no_weight_matters),
                *CLUES,
            ],
            weights=Claim(
                f"Each entry is the {average} importance-sampling mean of its returns.",
                Cases(_logs(1), _WEIGHTS, count=6),
                3,
                telling=(LOOPS, _TARGET, _BEHAVIOUR, 0.5),
            ),
            returns=Claim(
                f"With equal policies it is the mean return, and {right.counted} counts.",
                adapted(Cases(examples=_WEIGHTS), on_policy),
                telling=(LOOPS, _BEHAVIOUR, _BEHAVIOUR, 0.5),
            ),
            zeros=Claim(
                "Weights may be 0, tiny or huge.",
                Cases(_logs(0), _ZEROS, count=6),
                telling=(LOOPS, _GREEDY, _BEHAVIOUR, 0.5),
            ),
        )


def _estimate(
    of_states: bool,
    how: Averaging,
    *case: Any,
    weigh: Weighing = lambda p, b, product: product(p / b),
    carried: bool = False,
) -> Floats:
    episodes, target, behaviour, gamma = case
    weights, start = [], 1.0
    with np.errstate(all="ignore"):
        for episode in episodes:
            taken = tuple(np.transpose([step[:2] for step in episode]))
            p, b = target[taken], behaviour[taken]
            weights.append(start * weigh(p, b, partial(importance_weights, own_action=of_states)))
            start *= np.prod(p / b) if carried else 1
        return how.table(episodes, target.shape[: 1 if of_states else 2], gamma, weights)


def _more_episodes(fit: Fit, episodes: list[Episode], *rest: Any) -> Args:
    """The added ones keep to a state of their own."""
    *policies, gamma = rest
    states, actions = policies[0].shape
    added = [chain((states, 0, 1.0))] * (fit(len(episodes)) - len(episodes))
    rows = np.full((int(bool(added)), actions), 1 / actions)
    return episodes + added, *(np.vstack([policy, rows]) for policy in policies), gamma

"""The return from each step of an episode, and the slips that any method built on it can make."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.functions import Claim, Clue, adapted
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Cases, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee
from rlgrade.checks.tabular.episodes import NAN, UNDISCOUNTED, Prediction
from rlgrade.checks.tabular.targets import DISCOUNTS, QUARTERS, wrong_discounts
from rlreference.monte_carlo import returns_to_go

Summing = Callable[[Any, float], Floats]  # from the rewards and the discount


def _discounting(used: Callable[[float], float]) -> Summing:
    return lambda r, g: returns_to_go(r, used(g))


def _rounded(r: Any, g: float) -> Floats:
    """Each return is built on the next one, which an array of integers has already cut."""
    kept = [0]
    for reward in r[::-1]:
        kept.append(int(returns_to_go([reward, kept[-1]], g)[0]))
    return np.array(kept[:0:-1], dtype=float)


_WHOLE = "The returns are cut to whole numbers, as an array of integers does."
_NOT_OWN = "A return leaves out its own step's reward."
_SUMS: list[tuple[str, str, Summing]] = [
    (
        "wrong-discount",
        "A step's own reward is discounted too.",
        lambda r, g: g * returns_to_go(r, g),
    ),
    (
        "wrong-discount",
        "Discounting begins at the episode's start, not at the step.",
        lambda r, g: g ** np.arange(len(r)) * returns_to_go(r, g),
    ),
    ("wrong-horizon", "Later rewards are left out.", lambda r, g: returns_to_go(r, 0)),
    ("wrong-horizon", _NOT_OWN, lambda r, g: returns_to_go([*r[1:], 0], g)),
    ("wrong-horizon", _NOT_OWN, lambda r, g: returns_to_go(r, g) - r),
    ("wrong-horizon", "The last reward is left out.", lambda r, g: returns_to_go([*r[:-1], 0], g)),
    (
        "wrong-horizon",
        "Every step gets the return of the whole episode.",
        lambda r, g: np.full(len(r), returns_to_go(r, g)[0]),
    ),
    (
        "wrong-horizon",
        "A return adds up the rewards before its step, not those after it.",
        lambda r, g: returns_to_go(r[::-1], g)[::-1],
    ),
    (
        "wrong-horizon",
        "The first step's return is never worked out, and stays 0.",
        lambda r, g: returns_to_go(r, g) * (np.arange(len(r)) > 0),
    ),
    ("wrong-value", "The returns are in reverse order.", lambda r, g: returns_to_go(r, g)[::-1]),
]
RETURN_SLIPS = [*((c, text, _discounting(used)) for c, text, used in wrong_discounts()), *_SUMS]
_TELLING = [1.5, -2.0, 0.0, 4.0, 0.25], 0.75
_FRACTIONS = [
    ([1.0, 4.0], 0.5),
    _TELLING,
    ([-2.5], 0.5),
    ([0.0, 0.0, 1.0, 0.0], 0.9),
    *((_TELLING[0], gamma) for gamma in (0.0, 1.0)),
    ([(t % 7 - 2) / 4 for t in range(300)], 0.99),
]
_INTEGERS = [([1, 0, 3], 0.5), ([-1, -1, 7, -1, 2], 0.9), ([2, 5], 1)]


class Returns(Prediction):
    """`callee(rewards, gamma)` gives the discounted return from each step.

    `rewards` is an "array" or a "list". Criteria: `returns` 3, `integers` 1.
    """

    def __init__(self, callee: Callee, *, rewards: str = "array") -> None:
        require_one_of("rewards", rewards, "array", "list")
        held: Any = np.array if rewards == "array" else list

        def cases(drawn: Any, examples: Any) -> Cases:
            plain = Cases(drawn, examples, count=10)
            return adapted(plain, lambda values, gamma: (held(values), gamma))

        def on_integers(slip: Summing, r: Any, g: float) -> Floats:
            return slip(r, g) if np.asarray(r).dtype.kind == "i" else returns_to_go(r, g)

        fractions = cases(st.tuples(st.lists(QUARTERS, min_size=1), DISCOUNTS), _FRACTIONS)
        cuts: list[Summing] = [_rounded, lambda r, g: np.trunc(returns_to_go(r, g))]
        last = "It is right for one reward, but not for several."
        super().__init__(
            callee,
            returns_to_go,
            [*(Mistake(*slip) for slip in RETURN_SLIPS), NAN],
            clues=[UNDISCOUNTED, Clue("wrong-horizon", last, lambda r, g: (r[:1], g))],
            returns=Claim(
                "Each return is the discounted sum of the rewards from its step on.",
                fractions,
                3,
                telling=fractions.examples[1],
            ),
            integers=Claim(
                "Rewards may be integers.",
                cases(None, _INTEGERS),
                mistakes=[Mistake("wrong-value", _WHOLE, partial(on_integers, c)) for c in cuts],
            ),
        )

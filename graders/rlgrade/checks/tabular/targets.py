"""Q-learning's target, and the slips that every update towards it can make."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.functions import Claim, Function, adapted
from rlgrade.checks.properties import Args, Cases, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee
from rlreference.td import updated_value

QUARTERS = st.integers(-12, 12).map(lambda n: n / 4)
DISCOUNTS = st.sampled_from([0.5, 0.9, 1.0, 0.0])
RATES = st.sampled_from([0.5, 1.0, 0.1])


class Step(NamedTuple):
    """All that one update reads. A slip gives the parts that it gets wrong."""

    value: float
    reward: float
    row: Any  # the next state's values
    terminated: bool
    alpha: float
    gamma: float

    def result(self, slip: "Slip | None") -> float:
        return updated_value(*self._replace(**slip(self) if slip else {}))


Slip = Callable[[Step], dict[str, Any]]
Named = tuple[str, str, Slip]  # with its code and message


def wrong_discounts(course: float | None = None) -> list[tuple[str, str, Callable[[float], float]]]:
    """Return each code and message, with the discount that is used in place of the right one."""
    typed = dict.fromkeys((0.9, 0.95, 0.99), "wrong-discount" if course else "hard-coded")
    typed |= {course: "hard-coded"} if course else {}
    return [
        *((code, f"The discount is always {g}.", partial(_typed, g)) for g, code in typed.items()),
        ("wrong-discount", "Nothing is discounted.", partial(_typed, 1.0)),
        ("wrong-discount", "The discount is applied twice.", np.square),
    ]


def _typed(constant: float, _: float) -> float:
    return constant


def _discounting(discount: Callable[[float], float]) -> Slip:
    return lambda s: {"gamma": discount(s.gamma)}


UNMASKED: Named = (
    "missing-terminal-mask",
    "The target adds the next state's value although the episode has terminated.",
    lambda s: {"terminated": False},
)
LOST_ENDING: Named = (
    "final-update-lost",
    "An ending makes no update.",
    lambda s: {"alpha": 0} if s.terminated else {},
)
TARGET_SLIPS: list[Named] = [
    UNMASKED,
    *((code, message, _discounting(used)) for code, message, used in wrong_discounts()),
    ("wrong-discount", "The reward is discounted too.", lambda s: {"reward": s.gamma * s.reward}),
    ("mean-instead-of-max", "The next row's mean is used.", lambda s: {"row": [np.mean(s.row)]}),
    (
        "wrong-value",
        "It never lets the best next value fall below 0, though that can be negative.",
        lambda s: {"row": [0, *s.row]},
    ),
    (
        "final-update-lost",
        "The last reward is lost.",
        lambda s: {"reward": 0} if s.terminated else {},
    ),
]
UPDATE_SLIPS: list[Named] = [
    (
        "wrong-value",
        "It does not change the table that it is given, though it should do so in place.",
        lambda s: {"alpha": 0},
    ),
    LOST_ENDING,
    ("wrong-step-size", "The entry jumps to its target.", lambda s: {"alpha": 1}),
    ("wrong-step-size", "The weights are swapped.", lambda s: {"alpha": 1 - s.alpha}),
    ("hard-coded", "The step size is always 0.5.", lambda s: {"alpha": 0.5}),
    ("hard-coded", "The step size is always 0.1.", lambda s: {"alpha": 0.1}),
    *TARGET_SLIPS,
    (
        "wrong-discount",
        "The discount also multiplies the old value.",
        lambda s: {"reward": s.reward + (1 - s.gamma) * s.value},
    ),
]


def slipping(reference: Callable[..., Any], slips: list[Named]) -> list[Mistake]:
    return [Mistake(code, message, partial(reference, slip=slip)) for code, message, slip in slips]


class TDTarget(Function):
    """`callee(reward, q_next, gamma, terminated, truncated)` returns Q-learning's target.

    `terminal` is "masked" or "zero". Criteria: `ordinary`, `endings` and `limits`, 1 each.
    """

    def __init__(self, callee: Callee, *, terminal: str = "masked") -> None:
        require_one_of("terminal", terminal, "masked", "zero")

        def claim(title: str, terminated: bool, *truncated: bool) -> Claim:
            def case(reward: float, row: list[float], gamma: float, cut: bool) -> Args:
                is_zero = terminated and terminal == "zero"
                return reward, np.array(row) * (not is_zero), gamma, terminated, cut

            rows = st.lists(QUARTERS, min_size=1, max_size=6)
            drawn = st.tuples(QUARTERS, rows, DISCOUNTS, st.sampled_from(truncated))
            examples = [(reward, row, 0.5, cut) for cut in truncated for reward, row in _EXAMPLES]
            cases = adapted(Cases(drawn, examples, count=11), case)
            return Claim(title, cases, flagged=cases.examples[0])

        cut = Mistake(
            "truncation-masked",
            "It treats a time limit as an ending, and so drops the next state's value.",
            _cut_short,
        )
        super().__init__(
            callee,
            _target,
            [cut, *slipping(_target, TARGET_SLIPS)],
            ordinary=claim("It is the reward plus the discounted best next value.", False, False),
            endings=claim("When the episode has ended, it is the reward.", True, False, True),
            limits=claim("A time limit is not an ending.", False, True),
        )


_EXAMPLES = [
    (1.0, [0.0, 4.0]),
    (0.0, [4.0, 2.0]),
    (-0.5, [-3.0, -1.0, -2.0]),
    (0.1, [0, 0, 0, 0, 0.0123]),
    (-1, [1, -2]),
]


def _target(reward: float, row: Any, gamma: float, *flags: bool, slip: Slip | None = None) -> float:
    return Step(0.0, reward, row, flags[0], 1.0, gamma).result(slip)


def _cut_short(reward: float, row: Any, gamma: float, *flags: bool) -> float:
    return _target(reward, row, gamma, any(flags))

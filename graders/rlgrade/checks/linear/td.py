"""Semi-gradient TD(0) on one episode, whose steps are (s, a, reward, s_next, terminated)."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.functions import Claim, Function, adapted
from rlgrade.checks.linear.slips import RIGHT, SLIPS, FeatureSlip, Spread
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Args, Cases, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee, Driven
from rlgrade.checks.tabular.targets import DISCOUNTS, QUARTERS, UPDATE_SLIPS, Slip, Step, slipping
from rlreference.episodes import Episode
from rlreference.linear import semi_gradient_td

W = np.array([1.0, -2.0, 4.0])
BINARY = np.array([[1.0, 0, 0], [1, 1, 0], [0, 1, 1], [1, 0, 1]])
REAL = np.array([[1.0, 0.5, 0], [-0.5, 0, 1.5], [0.25, -1, -0.25], [-0.75, 0.001, -0.5]])


def _case(
    rows: Floats, path: list[int], ends: bool, alpha: float = 0.25, gamma: float = 0.5
) -> Args:
    steps = [(s, t % 2, (2 + t) % 4 - 1.0, to, False) for t, (s, to) in enumerate(pairwise(path))]
    return W, [*steps[:-1], (*steps[-1][:4], ends)], rows, alpha, gamma


@st.composite
def _cases(draw: st.DrawFn, rows: Floats, ends: bool) -> Args:
    path = draw(st.lists(st.integers(0, 3), min_size=2, max_size=5))
    _, steps, *rest = _case(rows, path, ends, draw(st.sampled_from([0.25, 0.1])), draw(DISCOUNTS))
    w = np.array([draw(QUARTERS) for _ in W])
    return w, [(s, a, draw(QUARTERS), to, flag) for s, a, _, to, flag in steps], *rest


def _of(rows: Floats, ends: bool) -> Cases:
    paths = [0, 2], [1, 2, 3], [3, 3, 0, 1], [2, 1, 2, 1, 0]
    examples = [_case(rows, path, ends) for path in paths]
    examples.append(_case(rows, [0, 1, 3] * 4, ends, 0.05, 0.75))
    examples.append((W * 300, *_case(rows, [2, 0], ends)[1:]))  # no error is too large to count
    return Cases(_cases(rows, ends), examples, count=5)


def _coming_to_rest(w: Floats, episode: Episode, rows: Floats, *rest: Any) -> Args:
    """Add steps into and within a worthless state, so that no slip at the end shows."""
    idle, rows = len(rows), np.pad(rows, (0, 1))
    rows[-1, -1] = 1
    last = [(episode[-1][3], 0, 1.0, idle, False), (idle, 0, 0.0, idle, True)]
    return np.pad(w, (0, 1)), [*episode, *last], rows, *rest


def _ending_in_zeros(w: Floats, episode: Episode, rows: Floats, *rest: Any) -> Args:
    last = *episode[-1][:3], len(rows), True
    return w, [*episode[:-1], last], np.pad(rows, [(0, 1), (0, 0)]), *rest


def with_features(learn: Callable[..., Any], w: Any, episode: Any, rows: Any, *rest: Any) -> None:
    learn(w, episode, lambda s: rows[s], *rest)


class SemiGradientTD(Function):
    """`callee(w, episode, features, alpha, gamma)` updates `w` in place, step by step.

    `features(state)` returns a dense array, which must not be changed. Its entries are "real", or
    "binary", so that code may sum and move the active weights. `terminal` is "masked" or "zero",
    and `time_limit` "cut" or "none". Criteria: `updates` 2, `features` 1, `endings` 1, `limits` 1.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        features: str = "real",
        terminal: str = "masked",
        time_limit: str = "cut",
    ) -> None:
        require_one_of("features", features, "real", "binary")
        require_one_of("terminal", terminal, "masked", "zero")
        require_one_of("time_limit", time_limit, "cut", "none")
        updates, real = (adapted(_of(rows, False), _coming_to_rest) for rows in (BINARY, REAL))
        rows = REAL if features == "real" else BINARY
        endings, limits = _of(rows, True), _of(rows, False)
        endings = adapted(endings, _ending_in_zeros) if terminal == "zero" else endings
        ending = "The target of a terminated step is its reward."
        claims = {
            "updates": Claim("Each step moves the weights along its features.", updates, 2),
            "features": Claim("Features may be any real numbers.", real, int(features == "real")),
            "endings": Claim(ending, endings, flagged=endings.examples[1]),
            "limits": Claim("A time limit is not an ending.", limits, int(time_limit == "cut")),
        }
        callee = Driven(with_features, callee)
        super().__init__(callee, _reference, _mistakes(), in_place=0, **claims)  # type: ignore[arg-type]


def _reference(*case: Any) -> None:
    with_features(semi_gradient_td, *case)


def _mistakes() -> list[Mistake]:
    def on(code: str, message: str, change: Callable[[Episode], Episode]) -> Mistake:
        return Mistake(code, message, lambda w, steps, *rest: _slipped(w, change(steps), *rest))

    def ended(steps: Episode) -> Episode:
        return [*steps[:-1], (*steps[-1][:4], True)]

    def other(code: str, message: str, gives: Callable[..., Floats]) -> Mistake:
        return Mistake(code, message, gives, other_algorithm=True)

    return [
        Mistake("wrong-value", "`w` is not updated in place.", lambda w, *_: w),
        Mistake("wrong-value", "`w` is cleared first.", lambda w, *rest: _slipped(0 * w, *rest)),
        *slipping(_slipped, UPDATE_SLIPS),
        *slipping(_slipped, ERROR_SLIPS),
        on("truncation-masked", "The last step counts as an ending, even at a time limit.", ended),
        on("final-update-lost", "The last step makes no update.", lambda steps: steps[:-1]),
        on("wrong-value", "It goes through the episode backwards.", lambda steps: steps[::-1]),
        on("wrong-value", "Only the first step makes an update.", lambda steps: steps[:1]),
        on("wrong-value", "Only the last step makes an update.", lambda steps: steps[-1:]),
        on(
            "state-not-advanced",
            "Every step uses the features of the episode's first state.",
            lambda steps: [(steps[0][0], *step[1:]) for step in steps],
        ),
        on(
            "state-not-advanced",
            "The target uses the features of the state that was left.",
            lambda steps: [(s, a, reward, s, ends) for s, a, reward, _, ends in steps],
        ),
        Mistake("wrong-discount", "The discount shrinks with time.", partial(_shrinking, 0)),
        Mistake("wrong-discount", "The discount shrinks with time.", partial(_shrinking, 1)),
        *(
            Mistake(
                s.code, s.message, partial(_slipped, using=s), other_algorithm=s.other_algorithm
            )
            for s in SLIPS
        ),
        other("wrong-horizon", "The target is the whole return, as in Monte Carlo.", _monte_carlo),
        other(
            "wrong-discount",
            "The next state's value is never used.",
            partial(_slipped, slip=lambda s: {"gamma": 0}),
        ),
    ]


ERROR_SLIPS: list[tuple[str, str, Slip]] = [
    ("wrong-sign", "The target subtracts the next value.", lambda s: {"gamma": -s.gamma}),
    (
        "wrong-step-size",
        "The step follows the target, without taking the old value away.",
        lambda s: {"reward": s.reward + s.value},
    ),
    (
        "wrong-discount",
        "The discount also multiplies the old value.",
        lambda s: {"reward": s.reward + (1 - s.gamma) * s.value * (not s.terminated)},
    ),
    (
        "wrong-discount",
        "The discount also multiplies the old value.",
        lambda s: {"reward": s.reward + (1 - s.gamma) * s.value},
    ),
    (
        "wrong-discount",
        "The reward is discounted too.",
        lambda s: {"reward": s.reward * (1 if s.terminated else s.gamma)},
    ),
    (
        "missing-terminal-mask",
        "The mask for an ending also covers the old value.",
        lambda s: {"reward": s.reward + s.value * bool(s.terminated)},
    ),
    (
        "missing-terminal-mask",
        "The target bootstraps when the episode has ended, and not when it goes on.",
        lambda s: {"terminated": not s.terminated},
    ),
]


def _slipped(*case: Any, slip: Slip | None = None, using: FeatureSlip = RIGHT) -> Any:
    w, episode, rows, alpha, gamma = case
    weights = {"first": w, "present": w}
    for s, _, reward, s_next, ends in episode:
        weights |= {"before": weights["present"], "present": w}
        value = weights[using.value] @ using.read(rows[s])
        ahead = weights[using.target] @ using.read(rows[s_next])
        change = Step(value, reward, [ahead], ends, alpha, gamma).result(slip) - value
        w = Spread(w, rows[s], rows[s_next], gamma, ends).moved(change, using)
    return w


def _shrinking(first: int, w: Floats, episode: Episode, *rest: Any) -> Floats:
    rows, alpha, gamma = rest
    for t, step in enumerate(episode, first):
        w = _slipped(w, [step], rows, alpha, gamma**t)
    return w


def _monte_carlo(w: Floats, episode: Episode, rows: Floats, alpha: float, gamma: float) -> Any:
    returns = [
        (s, a, sum(gamma**k * later[2] for k, later in enumerate(episode[t:])), to, True)
        for t, (s, a, _, to, _) in enumerate(episode)
    ]
    return _slipped(w, returns, rows, alpha, gamma)

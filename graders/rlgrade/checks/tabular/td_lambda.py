"""TD(lambda) prediction, with accumulating or replacing traces."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rlgrade.checks.functions import Clue
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee
from rlgrade.checks.tabular.bootstrapping import (
    COMMON_CLUES,
    FROZEN,
    NO_OLD_VALUE,
    OFFLINE,
    SWALLOWED,
    Bootstrapping,
)
from rlreference.episodes import Transition
from rlreference.prediction import marked, td_error, td_lambda

TRACE = "wrong-trace"


class Moment(NamedTuple):
    """All that one step reads. A slip gives the parts that it gets wrong."""

    V: Floats
    before: Floats  # the table at the episode's start
    step: Transition
    lam: float
    gamma: float
    earlier: Floats  # the traces before the step
    replacing: bool
    traces: Floats
    error: float
    shares: Any = 1  # factors on the traces, for this update alone

    def marking(self, decay: float, state: int | None = None) -> dict[str, Any]:
        state = self.step[0] if state is None else state
        return {"traces": marked(self.earlier, state, decay, replacing=self.replacing)}

    @property
    def here(self) -> Any:
        return np.arange(len(self.V)) == self.step[0]

    @property
    def decay(self) -> float:
        return self.gamma * self.lam


Slip = Callable[[Moment], dict[str, Any]]


def _traced(replacing: bool, slip: Slip, *case: Any, start: float = 0.0) -> None:
    V, episode, lam, alpha, gamma = case
    before, z = V.copy(), np.full(len(V), start)
    for step in episode:
        now = marked(z, step[0], gamma * lam, replacing=replacing)
        m = Moment(V, before, step, lam, gamma, z, replacing, now, td_error(V, step, gamma))
        m = m._replace(**slip(m))
        z = m.traces
        V += alpha * m.error * m.shares * z


def _error_drifts(replacing: bool, *case: Any) -> None:
    V, episode, lam, alpha, gamma = case
    z: Floats = np.zeros(len(V))
    for step in episode:
        z = marked(z, step[0], gamma * lam, replacing=replacing)
        target = td_error(V, step, gamma) + V[step[0]]
        for state in np.flatnonzero(z):
            V[state] += alpha * (target - V[step[0]]) * z[state]


_TRACES: dict[str, Slip] = {
    "The traces decay by lambda alone, without the discount.": lambda m: m.marking(m.lam),
    "The traces decay by the discount alone, without lambda.": lambda m: m.marking(m.gamma),
    "The traces never decay.": lambda m: m.marking(1),
    "The traces decay by 1 - lambda.": lambda m: m.marking(m.gamma * (1 - m.lam)),
    "The trace marks the state that is reached.": lambda m: m.marking(m.decay, m.step[3]),
    "A visit's own mark decays before it is used.": lambda m: {
        "traces": m.decay * m.marking(1)["traces"]
    },
    "The update uses the traces from before the visit.": lambda m: {
        "shares": np.divide(m.traces - m.here, m.traces, out=0 * m.V, where=m.traces != 0)
    },
    "A step whose error is 0 leaves the traces as they were.": lambda m: (
        {} if m.error else {"traces": m.earlier}
    ),
    "Only the visited state's trace decays.": lambda m: {
        "traces": np.where(m.here, m.traces, m.earlier)
    },
    "Only the current state is updated, and not all that have a trace.": lambda m: {
        "shares": m.here
    },
}
_ERRORS: list[tuple[str, str, Slip]] = [
    ("wrong-value", OFFLINE, lambda m: {"error": td_error(m.before, m.step, m.gamma)}),
    (
        "wrong-value",
        FROZEN,
        lambda m: {"error": td_error(m.before, m.step, m.gamma) + (m.before - m.V)[m.step[0]]},
    ),
    ("wrong-value", SWALLOWED, lambda m: {"error": m.step[2]} if m.step[4] else {}),
    ("wrong-step-size", NO_OLD_VALUE, lambda m: {"error": m.error + m.V[m.step[0]]}),
    (
        "wrong-discount",
        "The TD error discounts by lambda too.",
        lambda m: {"error": td_error(m.V, m.step, m.decay)},
    ),
    (
        "wrong-discount",
        "The TD error does not discount.",
        lambda m: {"error": td_error(m.V, m.step, 1)},
    ),
    (
        TRACE,
        "An ending clears the traces before its own update.",
        lambda m: m.marking(0) if m.step[4] else {},
    ),
]
_NO_TRACES = Clue(
    TRACE,
    "It is right when lambda is 0, but not when the traces last.",
    lambda V, episode, lam, *rest: (V, episode, 0.0, *rest),
)


class TDLambda(Bootstrapping):
    """`callee(V, episode, lam, alpha, gamma)` updates `V` in place, after every step.

    `traces` are "accumulating" or "replacing"; true online TD(lambda) is a `wrong-trace`. Other
    settings, and the criteria, are those of `TD0`.
    """

    def __init__(self, callee: Callee, *, traces: str = "accumulating", **settings: Any) -> None:
        require_one_of("traces", traces, "accumulating", "replacing")
        replacing = traces == "replacing"
        slipping = partial(partial, _traced, replacing)
        other_kind = "adds 1 to its trace" if replacing else "sets its trace to 1"
        mistakes = [
            Mistake(
                TRACE,
                "No trace outlasts its step, so this is TD(0).",
                slipping(lambda m: m.marking(0)),
                other_algorithm=True,
            ),
            Mistake(TRACE, f"A visit {other_kind}.", partial(td_lambda, replacing=not replacing)),
            Mistake(
                "wrong-value",
                "The error is worked out again for each state, while the table changes.",
                partial(_error_drifts, replacing),
            ),
            Mistake(TRACE, "The traces start at 1.", slipping(lambda m: {}, start=1.0)),
            *(Mistake(TRACE, message, slipping(slip)) for message, slip in _TRACES.items()),
            *(Mistake(code, message, slipping(slip)) for code, message, slip in _ERRORS),
        ]
        super().__init__(
            callee,
            partial(td_lambda, replacing=replacing),
            mistakes,
            [_NO_TRACES, *COMMON_CLUES],
            [(lam,) for lam in (0.625, 0.0, 1.0, 0.9)],
            f"Each TD error moves every state by its {traces} trace.",
            **settings,
        )

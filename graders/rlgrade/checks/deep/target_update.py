"""Moving a target network to the online one: by a fraction, or all the way."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.criteria import Criterion
from rlgrade.checks.functions import Claim, Function
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, close
from rlgrade.checks.properties import Args, Cases, Mistake, holds
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee, Driven, Student
from rlreference.dqn import soft_update

PROBE = "rlgrade.runtime.probes.deep.weights"
SMALL = np.array([2.0, -4.0]), np.array([10.0, 4.0])
APART = "Afterwards the two networks are still separate."
Move = Callable[[Floats, Floats, float], tuple[Floats, Floats]]

# fmt: off
SLIPS: list[tuple[str, str, Move]] = [
    ("wrong-sync", "`target` does not change. Does your code only give a name a new value?",
     lambda t, o, tau: (t, o)),
    ("wrong-network", "`online` moves towards `target`, not the other way round.",
     lambda t, o, tau: (t, o + tau * (t - o))),
    ("wrong-network", "The result is written to `online`, not to `target`.",
     lambda t, o, tau: (t, t + tau * (o - t))),
    ("wrong-step-size", "The weights `tau` and 1 - `tau` are swapped.",
     lambda t, o, tau: (o + tau * (t - o), o)),
    ("wrong-step-size", "`target` becomes a full copy, whatever `tau` is.",
     lambda t, o, tau: (o, o)),
    ("wrong-step-size", "A share of `online` is added, but `target`'s own weight does not shrink.",
     lambda t, o, tau: (t + tau * o, o)),
    ("wrong-step-size", "`target` keeps nothing of its own weights.",
     lambda t, o, tau: (tau * o, o)),
    ("wrong-step-size", "`target` shrinks, but all of `online` is added.",
     lambda t, o, tau: (t - tau * t + o, o)),
    ("wrong-sign", "`target` moves away from `online`.", lambda t, o, tau: (t - tau * (o - t), o)),
]
# fmt: on


def _large(seed: int) -> tuple[Floats, Floats]:
    numbers = np.random.default_rng(seed).permutation([*range(-24, 0), *range(1, 25)]) / 4
    return numbers[:24], numbers[24:]


def _after(move: Move | None, kept: bool, target: Floats, online: Floats, tau: float = 1) -> Any:
    step = 1 - tau if kept else tau
    moved = move(target, online, step) if move else (soft_update(target, online, step), online)
    return dict(zip(("target", "online"), moved, strict=True))


def _changes_online(result: Any, target: Floats, online: Floats, *_: float) -> bool:
    return not close(result["online"], online)


def _shares(result: Any, target: Floats, online: Floats) -> Floats:
    """Return how far each weight has come on its way."""
    return np.asarray((result["target"] - target) / (online - target))


def _skips_some(result: Any, target: Floats, online: Floats, *_: float) -> bool:
    stays = _shares(result, target, online) == 0
    return bool(stays.any() and (not stays.all() or len(target) == 2))


def _moves_evenly(result: Any, target: Floats, online: Floats, *_: float) -> bool:
    return bool(np.ptp(_shares(result, target, online)) < 1e-4)


class TargetUpdate(Function):
    """`callee(target, online, tau)` moves each parameter of `target` towards `online`, in place.

    `tau` is the "step" that it moves, or the share of the target that is "kept". With `tau=None`
    the call is `callee(target, online)`, and makes a full copy.
    """

    partly = False

    def __init__(self, callee: Callee, *, tau: str | None = "step") -> None:
        if tau is not None:
            require_one_of("tau", tau, "step", "kept")
        kept, length = tau == "kept", 3 if tau else 2

        def cases(*taus: float) -> list[Args]:
            return [(*weights, t)[:length] for t in taus for weights in (SMALL, _large(0))]

        drawn = st.builds(lambda s, t: (*_large(s), t / 100), st.integers(0), st.integers(1, 99))
        between = Cases(drawn.map(lambda case: case[:length]), cases(0.25, 0.001, 0.9), count=3)
        claims: dict[str, Any] = {
            "moves": Claim("Every weight of `target` moves as far as it should.", between, 3)
        }
        if tau:
            claims["ends"] = Claim(
                "It is right for `tau` 0 and 1.", Cases(None, cases(0.0, 1.0, 1))
            )
        self.tied = Cases(examples=cases(0.25, *[float(not kept)] * bool(tau)))
        self.update = callee
        super().__init__(
            Driven(f"{PROBE}.after_update", callee),
            partial(_after, None, kept),
            [
                *(Mistake(code, text, partial(_after, move, kept)) for code, text, move in SLIPS),
                Mistake("mutates-argument", "It changes `online`.", fits=_changes_online),
                Mistake("wrong-sync", "Some of the parameters do not move.", fits=_skips_some),
                Mistake("wrong-step-size", "It moves by the wrong fraction.", fits=_moves_evenly),
            ],
            **claims,
        )

    def criteria(self) -> dict[str, Criterion]:
        return super().criteria() | {"apart": Criterion(APART, 2, self.check_apart)}

    def check_apart(self, student: Student) -> None:
        results = []

        def judge(found: Any, *_: Any) -> None:
            results.append(found)
            _require_apart(found)

        holds(student, Driven(f"{PROBE}.ties", self.update), self.tied, judge)
        if not any(found["moved"] for found in results):
            self.check(student, self.claims["moves"])
            raise Mismatch("wrong-sync", "A `target` that asks for no gradient does not change.")


def _require_apart(found: Any) -> None:
    if found["follows online"]:
        message = "Afterwards the networks share memory: a change to `online` changes `target` too."
        raise Mismatch("shared-parameters", message, actual=found)
    if found["in a graph"]:
        message = "The update is recorded by autograd, so gradients would flow through `target`."
        hint = "Is this arithmetic part of a loss? If not, PyTorch should not record it."
        raise Mismatch("gradient-through-target", message, hint=hint, actual=found)

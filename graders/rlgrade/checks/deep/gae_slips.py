"""The ways in which advantage estimates go wrong, most of them where an episode stops."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Mistake
from rlreference.policy_gradient import decayed_sums, td_errors

LEAK, TRACE, HORIZON = "leak-across-episodes", "wrong-trace", "wrong-horizon"
UNMASKED, MASKED = "missing-terminal-mask", "truncation-masked"


class Rollout(NamedTuple):
    rewards: Floats
    values: Floats
    next_values: Floats
    terminated: Any
    truncated: Any
    gamma: float
    lam: float

    @property
    def stops(self) -> Any:
        return self.terminated | self.truncated

    @property
    def is_last(self) -> Any:
        return np.arange(len(self.rewards)) == len(self.rewards) - 1


Slip = Callable[[Rollout], dict[str, Any]]  # gives the parts that it gets wrong
Named = tuple[str, str, Slip]


def _ahead(array: Any, last: Any = False) -> Any:
    return np.append(array[1:], last)


def _behind(array: Any) -> Any:
    return np.append(False, array[:-1])


def _reading_ahead(last: Callable[[Rollout], float], r: Rollout) -> dict[str, Any]:
    return {"next_values": _ahead(r.values, last(r))}


def _shifting(parts: str, shift: Callable[[Any], Any], r: Rollout) -> dict[str, Any]:
    flags = {"terminated": r.terminated, "cuts": r.stops}
    return {part: shift(flags[part]) for part in parts.split()}


def _typed(gamma: float | None, lam: float | None, r: Rollout) -> dict[str, Any]:
    return {"gamma": gamma or r.gamma, "decay": (gamma or r.gamma) * (lam or r.lam)}


def _subtracting(flips: Any, errors: Floats, cuts: Any, decay: float) -> Floats:
    signs = (-1.0) ** np.cumsum(_behind(flips))
    return np.asarray(signs * decayed_sums(signs * errors, cuts & ~flips, decay))


_BOOTSTRAPS: list[Named] = [
    (UNMASKED, "An ending's error counts the next value.", lambda r: {"terminated": False}),
    (MASKED, "A time limit's error leaves out the next value.", lambda r: {"terminated": r.stops}),
    (
        UNMASKED,
        "A step with both flags counts the next value.",
        lambda r: {"terminated": r.terminated & ~r.truncated},
    ),
    (
        UNMASKED,
        "The next value is left out at a time limit, and counted at an ending.",
        lambda r: {"terminated": r.truncated},
    ),
    (
        UNMASKED,
        "The next value counts at an ending, and nowhere else.",
        lambda r: {"terminated": ~r.terminated},
    ),
    *(
        (
            LEAK,
            "At a time limit it reads `values[t + 1]`, which belongs to the next episode.",
            partial(_reading_ahead, last),
        )
        for last in (lambda r: r.next_values[-1], lambda r: 0, lambda r: r.values[-1])
    ),
    *(
        (UNMASKED, "An error reads the flag of another step.", partial(_shifting, "terminated", s))
        for s in (_ahead, _behind)
    ),
]
_CUTS: list[Named] = [
    (LEAK, "The sum runs on past a time limit.", lambda r: {"cuts": r.terminated}),
    (LEAK, "The sum runs on past an ending.", lambda r: {"cuts": r.truncated}),
    (LEAK, "The sum runs on into the next episode.", lambda r: {"cuts": r.stops & False}),
    (LEAK, "The sum stops only at both flags.", lambda r: {"cuts": r.terminated & r.truncated}),
    (LEAK, "The sum runs on past both flags.", lambda r: {"cuts": r.terminated ^ r.truncated}),
    (LEAK, "The sum is cut one step too early.", lambda r: {"cuts": _ahead(r.stops)}),
    (LEAK, "The sum is cut one step too late.", lambda r: {"cuts": _behind(r.stops)}),
    (LEAK, "The sum goes on only where an episode stops.", lambda r: {"cuts": ~r.stops}),
    (
        HORIZON,
        "The error of an episode's last step never reaches the steps before it.",
        lambda r: {"cuts": r.stops | _ahead(r.stops)},
    ),
]
_OTHERS: list[Named] = [
    *(
        (LEAK, "The flags are read one step off.", partial(_shifting, "terminated cuts", shift))
        for shift in (_ahead, _behind)
    ),
    (
        LEAK,
        "With both flags, the next episode is subtracted: do the two flags add up to 2?",
        lambda r: {"sums": partial(_subtracting, r.terminated & r.truncated)},
    ),
    (
        MASKED,
        "The rollout's last step is given its own value as the next one.",
        lambda r: {"next_values": np.where(r.is_last, r.values, r.next_values)},
    ),
    (
        HORIZON,
        "The sum starts from the last next value, which the last error has already counted.",
        lambda r: {"start": r.next_values[-1] * ~r.stops[-1]},
    ),
    (
        HORIZON,
        "Each step adds the errors before it, and not those after it.",
        lambda r: {"sums": lambda e, cuts, d: decayed_sums(e[::-1], cuts[::-1], d)[::-1]},
    ),
    (
        HORIZON,
        "Each step adds the next error alone, and not the next advantage.",
        lambda r: {"sums": lambda e, cuts, d: e + d * ~cuts * _ahead(e, 0)},
    ),
    (
        HORIZON,
        "The first step's advantage is never worked out.",
        lambda r: {"then": lambda a: np.append(0, a[1:])},
    ),
    (
        "wrong-discount",
        "The decay counts from the rollout's start, and not from the step.",
        lambda r: {"then": lambda a: a * (r.gamma * r.lam) ** np.arange(len(a))},
    ),
    (
        "wrong-advantage",
        "The values are added back, which gives returns and not advantages.",
        lambda r: {"then": lambda a: a + r.values},
    ),
    ("final-update-lost", "An ending's whole error is dropped.", lambda r: {"kept": ~r.terminated}),
    (
        MASKED,
        "The rollout's last step counts as an ending.",
        lambda r: {"terminated": r.terminated | r.is_last},
    ),
    (
        "final-update-lost",
        "The rollout's last step is left out.",
        lambda r: {"kept": ~r.is_last},
    ),
    ("final-update-lost", "An episode's last step is left out.", lambda r: {"kept": ~r.stops}),
    (
        "final-update-lost",
        "An ending's reward is lost.",
        lambda r: {"rewards": r.rewards * ~r.terminated},
    ),
    (
        "wrong-advantage",
        "An ending's error is its reward alone, without its own state's value.",
        lambda r: {"values": r.values * ~r.terminated},
    ),
    (TRACE, "The sum decays by lambda alone, without the discount.", lambda r: {"decay": r.lam}),
    (TRACE, "The sum decays by the discount alone, without lambda.", lambda r: {"decay": r.gamma}),
    (TRACE, "The sum never decays.", lambda r: {"decay": 1}),
    (TRACE, "The sum decays by 1 - lambda.", lambda r: {"decay": r.gamma * (1 - r.lam)}),
    (
        TRACE,
        "Each advantage is scaled by 1 - lambda.",
        lambda r: {"then": lambda a: (1 - r.lam) * a},
    ),
    (
        TRACE,
        "A step's own error decays too.",
        lambda r: {"then": lambda a: r.gamma * r.lam * a},
    ),
    (HORIZON, "It gives the TD errors, and adds no later ones.", lambda r: {"decay": 0}),
    ("wrong-discount", "The next value is not discounted.", lambda r: {"gamma": 1}),
    (
        "wrong-discount",
        "Lambda discounts the next value too.",
        lambda r: {"gamma": r.gamma * r.lam},
    ),
    ("wrong-discount", "The discount and lambda are swapped.", lambda r: {"gamma": r.lam}),
    ("wrong-discount", "The reward is discounted too.", lambda r: {"rewards": r.gamma * r.rewards}),
    (
        "wrong-discount",
        "The step's own value is discounted too.",
        lambda r: {"values": r.gamma * r.values},
    ),
    *(("hard-coded", f"Lambda is always {n}.", partial(_typed, None, n)) for n in (0.95, 0.9, 0.5)),
    *(
        ("hard-coded", f"The discount is always {n}.", partial(_typed, n, None))
        for n in (0.99, 0.9, 0.5)
    ),
    (
        "hard-coded",
        "The discount is always 0.99, and lambda 0.95.",
        partial(_typed, 0.99, 0.95),
    ),
    ("wrong-sign", "The advantages have the wrong sign.", lambda r: {"then": np.negative}),
    ("wrong-advantage", "The step's own value is not subtracted.", lambda r: {"values": 0}),
    (
        "wrong-advantage",
        "The values and the next values are swapped.",
        lambda r: {"values": r.next_values, "next_values": r.values},
    ),
    ("wrong-advantage", "The advantages are in reverse order.", lambda r: {"then": np.flip}),
    ("wrong-advantage", "The advantages are cut to whole numbers.", lambda r: {"then": np.trunc}),
]


def gae_mistakes(finish: Callable[[Floats, Rollout], Floats]) -> list[Mistake]:
    """Return mistakes that take a `Rollout`'s parts. `finish` makes the result of advantages."""
    alone = [(code, text, [slip]) for code, text, slip in [*_CUTS, *_BOOTSTRAPS, *_OTHERS]]
    pairs = [
        (code, f"{text} {more}", [slip, cut])
        for (code, text, slip), (_, more, cut) in product(_BOOTSTRAPS, _CUTS[:3])
    ]
    return [Mistake(c, text, partial(_slipped, finish, slips)) for c, text, slips in alone + pairs]


def _slipped(finish: Callable[[Floats, Rollout], Floats], slips: list[Slip], *case: Any) -> Floats:
    r = Rollout(*case)
    parts: dict[str, Any] = {"cuts": r.stops, "decay": r.gamma * r.lam, "kept": 1, "start": 0}
    parts |= {"sums": decayed_sums, "then": np.positive, **r._asdict()}
    for slip in slips:
        parts |= slip(r)
    errors = td_errors(*(parts[name] for name in (*r._fields[:4], "gamma"))) * parts["kept"]
    errors[-1] += parts["decay"] * parts["start"]
    return finish(parts["then"](parts["sums"](errors, parts["cuts"], parts["decay"])), r)

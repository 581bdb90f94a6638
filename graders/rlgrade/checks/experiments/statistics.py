"""Requirements on what chance may give: a measured band, or a law that is known exactly."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlgrade.checks.chance.evidence import Events, judge_sequentially
from rlgrade.checks.experiments.bands import band
from rlgrade.checks.experiments.experiment import Reported, Requirement
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats
from rlgrade.checks.settings import require


def within(
    label: str,
    statistic: Callable[[Floats], Any],
    *,
    bounds: tuple[Any, Any] | None = None,
    hint: str | None = None,
) -> Requirement:
    """Hold a statistic within its calibrated band, or within `bounds` that you have worked out.

    The statistic is a number or a flat list, and `bounds` is `(low, high)`.
    """
    require("bounds", bounds, not bounds or np.less_equal(*bounds).all(), "(low, high)")

    def check(found: Reported) -> None:
        value = np.asarray(statistic(found.value), dtype=float)
        low, high = bounds or band(found.student, f"{found.name}: {label}", value[None])
        if not np.all((low <= value) & (value <= high)):
            raise Mismatch(
                "wrong-value",
                f"In `{found.name}`, the {label} is not what correct runs give.",
                hint=hint,
                expected=f"from {low} to {high}",
                actual=value[()],
            )

    return check


def distributed(law: dict[float, float], hint: str | None = None) -> Requirement:
    """Require independent draws, each at most `level` with the chance `law[level]`."""
    require("law", law, bool(law) and all(0 <= p <= 1 for p in law.values()), "{level: chance}")

    def check(found: Reported) -> None:
        for level, chance in law.items():
            what = f"The share of `{found.name}` that is at most {level:.3g}"
            check_share(what, np.mean(found.value <= level), found.value.size, chance, hint)

    return check


def check_share(what: str, share: Any, tries: int, chance: float, hint: str | None = None) -> None:
    """Require a share of successes that so many tries, each with this chance, can give."""
    message = f"{what} is further from the true chance than luck in {tries} tries explains."
    expected, share = f"about {chance:.3g}", float(share)
    mismatch = Mismatch("wrong-value", message, hint=hint, expected=expected, actual=share)
    if not 0 <= share <= 1:
        raise mismatch
    events = Events().add(round(share * tries), tries, min(chance, 1.0))
    judge_sequentially(lambda _: None, lambda: [(events, lambda: mismatch)])

"""TD3's target smoothing: clipped normal noise on every entry of the next actions."""

from statistics import NormalDist
from typing import Any

import numpy as np

from rlgrade.checks.chance.distribution import judge_frequencies
from rlgrade.checks.criteria import Criterion, Rule
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, as_array
from rlgrade.checks.settings import is_within, require
from rlgrade.checks.source import Code
from rlgrade.checks.student import Callee, Student, arguments

SHAPE = 300, 2
ROUNDING = 1e-5
HINT = "Each entry needs its own normal draw, which is scaled, then clipped, then added."


class TargetSmoothing(Rule):
    """`callee(actions, noise_std, noise_clip)` gives noisy actions, from `-limit` to `limit`.

    The noise is in the actions' own units, or with `scaled` in units of `limit`.
    """

    def __init__(self, callee: Callee, *, limit: float = 1.0, scaled: bool = False) -> None:
        require("limit", limit, is_within(limit, 0) and limit > 0, "above 0")
        self.callee, self.limit, self.unit = callee, limit, limit if scaled else 1.0

    def criteria(self) -> dict[str, Criterion]:
        return {
            "noise": Criterion(
                "Each entry gets its own clipped normal noise.", 3, self.check_noise
            ),
            "limits": Criterion("The actions stay valid.", 1, self.check_limits),
        }

    def check_limits(self, student: Student) -> None:
        for side in 1, -1:
            args = self._args(0.9 * side, 0.4, 0.5)
            if (furthest := np.abs(self._drawn(student, args, 0)).max()) > self.limit + ROUNDING:
                message = f"A noisy action lies beyond the limit of {self.limit:g}."
                raise self._failure(student, args, "wrong-clip", message, furthest)

    def check_noise(self, student: Student) -> None:
        self._check_law(student, 0.3, 0.25, 0.4)
        self._check_law(student, -0.6, 0.1, 0.25)

    def _check_law(self, student: Student, action: float, std: float, clip: float) -> None:
        args = self._args(action, std, clip)
        edges = np.array([-clip + ROUNDING, -std, -std / 2, 0, std / 2, std, clip - ROUNDING])
        law = np.diff([0, *map(NormalDist(0, std).cdf, edges), 1])

        def draw(turn: int) -> list[int]:
            noise = self._drawn(student, args, turn) / self.limit - action
            self._check_batch(student, args, noise, clip)
            bins: list[int] = np.digitize(noise.ravel(), edges).tolist()
            return bins

        message = "The noise is not normal with deviation `noise_std`, clipped at `noise_clip`."
        other_law = self._failure(student, args, "biased-sample", message)
        judge_frequencies(draw, law.tolist(), lambda _: other_law)

    def _check_batch(self, student: Student, args: Any, noise: Floats, clip: float) -> None:
        if (largest := np.abs(noise).max()) > clip + ROUNDING:
            message = "The noise goes beyond `noise_clip`."
            raise self._failure(student, args, "wrong-clip", message, largest * self.limit)
        for axis, shared in (0, "Every row gets"), (1, "All entries of a row get"):
            if not np.ptp(noise, axis=axis).any():
                raise self._failure(student, args, "biased-sample", f"{shared} the same noise.")

    def _args(self, action: float, std: float, clip: float) -> tuple[Any, ...]:
        """All three are shares of the limit."""
        actions = Code(f"torch.full({SHAPE}, {action * self.limit:g})")
        return actions, std * self.limit / self.unit, clip * self.limit / self.unit

    def _drawn(self, student: Student, args: Any, turn: int) -> Floats:
        ((result,),) = student.draws(self.callee, [(args, 1)], turn)
        if not np.isfinite(actions := as_array(result, SHAPE)).all():
            raise self._failure(student, args, "overflow", "The actions hold NaN or infinity.")
        return actions

    def _failure(
        self, student: Student, args: Any, code: str, message: str, *actual: float
    ) -> Mismatch:
        shown: dict[str, Any] = {"actual": actual[0]} if actual else {}
        call = student.pasteable(self.callee, arguments(args))
        return Mismatch(code, message, hint=HINT, call=call, **shown)

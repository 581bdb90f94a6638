"""SAC's policy: a normal draw that tanh squashes, and the log probability of the result."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rlgrade.checks.chance.distribution import judge_frequencies
from rlgrade.checks.criteria import Criterion
from rlgrade.checks.deep.policy_loss import Random, drawn, spread
from rlgrade.checks.functions import Claim, Function, adapted
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, as_array
from rlgrade.checks.properties import Args, Mistake
from rlgrade.checks.settings import is_within, require
from rlgrade.checks.student import Callee, Student, arguments
from rlgrade.runtime.inside.tensors import Tensor
from rlreference.continuous import log_tanh_slopes, normal_log_densities, squashed_log_prob

CODE = "wrong-log-probability"
# It allows for the usual 1e-6 inside the logarithm, on draws up to eight deviations out.
ACCURACY = 0.01
QUARTILES = -0.6744897501960817, 0.0, 0.6744897501960817
ROWS = 200
# From the unsquashed draw and the action's scale, what is subtracted from the normal's density.
_CORRECTIONS: dict[str, Callable[[Floats, float], Any]] = {
    "The density is not corrected for the squashing.": lambda u, k: 0 * u,
    "The correction for the squashing has the wrong sign.": lambda u, k: -log_tanh_slopes(u),
    "The correction leaves out the action's scale.": lambda u, k: log_tanh_slopes(u),
    "The correction counts the action's scale.": lambda u, k: log_tanh_slopes(u) + np.log(k),
    "The correction applies tanh twice.": lambda u, k: log_tanh_slopes(np.tanh(u)),
    "The correction does not square the tanh.": lambda u, k: np.log(1 - np.tanh(u)),
    "The correction has no logarithm.": lambda u, k: np.exp(log_tanh_slopes(u)),
    "The correction uses the scaled action, and not the tanh.": lambda u, k: np.log(
        1 - (k * np.tanh(u)) ** 2
    ),
    "The correction uses the draw, and not its tanh.": lambda u, k: np.log(1 - u**2),
}
# From the mean, the log deviation and the draw, the arguments of the normal's density.
_DENSITIES: dict[str, Callable[[Floats, Floats, Floats], Any]] = {
    "The normal's density is taken at the squashed action.": lambda m, s, u: (m, s, np.tanh(u)),
    "The variance is used as the deviation.": lambda m, s, u: (m, 2 * s, u),
    "The deviation is used as the variance.": lambda m, s, u: (m, s / 2, u),
}


def _corrected(used: Callable[..., Floats], scale: float, *case: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.asarray((normal_log_densities(*case) - used(case[2], scale)).sum(axis=1))


def _misplaced(used: Callable[..., Any], right: Callable[..., Floats], *case: Floats) -> Floats:
    change = normal_log_densities(*used(*case)) - normal_log_densities(*case)
    return np.asarray(right(*case) + change.sum(axis=1))


def _case(random: Random, size: int) -> Args:
    shape = size, {1: 2, 2: 3, 3: 3}.get(size, 1)
    mean, log_std = spread(random, 0.5, *shape), -random.uniform(0.8, 1.6, shape).round(2)
    return mean, log_std, (mean + np.exp(log_std) * spread(random, 3, *shape)).round(2)


class SquashedLogProb(Function):
    """`callee(mean, log_std, raw)` gives each row's log density of `scale * tanh(raw)`.

    Unless it `counts_scale`, the density is that of the tanh alone. If it `draws`, the call is
    `callee(mean, log_std)`, which returns the actions and their log densities, both with gradients.
    """

    def __init__(
        self, callee: Callee, *, scale: float = 1.0, counts_scale: bool = True, draws: bool = False
    ) -> None:
        require("scale", scale, is_within(scale, 0) and scale > 0, "above 0")
        self.scale, self.draws = scale, draws

        def reference(mean: Floats, log_std: Floats, raw: Floats) -> Floats:
            return squashed_log_prob(mean, log_std, raw, scale if counts_scale else 1.0)

        averaged = "It takes the mean over the action's entries, and not their sum."
        mistakes = [
            *(Mistake(CODE, t, partial(_corrected, u, scale)) for t, u in _CORRECTIONS.items()),
            *(Mistake(CODE, t, partial(_misplaced, u, reference)) for t, u in _DENSITIES.items()),
            Mistake(CODE, averaged, lambda *case: reference(*case) / case[0].shape[1]),
            Mistake("wrong-sign", "It has the wrong sign.", lambda *case: -reference(*case)),
        ]
        cases = adapted(drawn(_case, [2, 3, 4, 1]), self._laid_out)
        density = Claim("It is the log density of the squashed action.", cases, 3)
        super().__init__(callee, reference, mistakes, accuracy=ACCURACY, density=density)

    def _laid_out(self, mean: Any, log_std: Any, raw: Any) -> Args:
        policy = Tensor(mean, requires_grad=True), Tensor(log_std, requires_grad=True)
        return policy if self.draws else (*policy, Tensor(raw))

    def observed(self, result: Any, args: Args) -> tuple[Any, Args]:
        if not self.draws:
            return result, args
        try:
            return result[1], (*args, self._raw(result, args[0].shape))
        except (Mismatch, TypeError, LookupError):
            return None, (*args, args[0])  # which is of the wrong shape

    def _raw(self, result: Any, shape: tuple[int, ...]) -> Floats:
        if not isinstance(result, tuple | list) or len(result) != 2:
            message = "It should return the actions and their log probabilities."
            raise Mismatch("wrong-shape", message, actual=result)
        squashed = as_array(result[0], shape, "The actions") / self.scale
        if not (np.abs(squashed) < 1).all():
            raise Mismatch("wrong-clip", f"An action is not squashed to within {self.scale:g}.")
        return np.arctanh(squashed)

    def criteria(self) -> dict[str, Criterion]:
        title = "The actions are squashed normal draws, through which a gradient flows."
        return super().criteria() | (
            {"draws": Criterion(title, 2, self.check_draws)} if self.draws else {}
        )

    def check_draws(self, student: Student) -> None:
        mean, log_std = np.full((ROWS, 2), 0.5), np.full((ROWS, 2), -0.8)
        args = self._laid_out(mean, log_std, None)
        call = student.pasteable(
            self.callee, arguments(self._laid_out(mean[:2], log_std[:2], None))
        )

        def draw(turn: int) -> list[int]:
            ((result,),) = student.draws(self.callee, [(args, 1)], turn)
            errors = (self._raw(result, mean.shape) - mean) / np.exp(log_std)
            if not all(getattr(part, "requires_grad", False) for part in result):
                message = "The actions or their log probabilities carry no gradient."
                hint = "The actor learns through its action. How do `sample` and `rsample` differ?"
                raise Mismatch("no-gradient", message, hint=hint, call=call)
            bins: list[int] = np.digitize(errors.ravel(), QUARTILES).tolist()
            return bins

        message = "Before the squashing, each entry should be its own draw from the given normal."
        judge_frequencies(draw, [0.25] * 4, lambda _: Mismatch("biased-sample", message, call=call))

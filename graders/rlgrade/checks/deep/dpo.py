"""The loss of direct preference optimisation, from the log probabilities of whole answers."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from rlgrade.checks.deep.observations import Gradients
from rlgrade.checks.deep.policy_loss import PolicyLoss, Random, drawn, single_step, spread
from rlgrade.checks.functions import Claim
from rlgrade.checks.numbers import Floats
from rlgrade.checks.properties import Args, Mistake
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee
from rlreference.preferences import dpo_loss

RATIO = "wrong-ratio"
HELD = "The reference policy stays as it is."


class Pairs(NamedTuple):
    chosen: Floats
    rejected: Floats
    ref_chosen: Floats
    ref_rejected: Floats
    beta: float


Slip = Callable[[Pairs], dict[str, Any]]  # gives the parts that it gets wrong


def _typed(beta: float, _: Pairs) -> dict[str, Any]:
    return {"beta": beta}


_SLIPS: list[tuple[str, str, Slip]] = [
    ("wrong-sign", "It prefers the rejected answer.", lambda p: {"beta": -p.beta}),
    (RATIO, "The reference policy is left out.", lambda p: {"ref_chosen": 0, "ref_rejected": 0}),
    (
        RATIO,
        "The reference's preference is added, and not subtracted.",
        lambda p: {"ref_chosen": p.ref_rejected, "ref_rejected": p.ref_chosen},
    ),
    (
        RATIO,
        "One of the reference's terms has the wrong sign: are brackets missing?",
        lambda p: {"ref_rejected": -p.ref_rejected},
    ),
    ("wrong-weight", "Beta is not used inside the sigmoid.", partial(_typed, 1.0)),
    ("wrong-weight", "It divides by beta.", lambda p: {"beta": 1 / p.beta}),
    *(("hard-coded", f"Beta is always {n}.", partial(_typed, n)) for n in (0.1, 0.5)),
]


def _slipped(slip: Slip, *case: Any) -> Gradients:
    pairs = Pairs(*case)
    _, chosen, rejected = dpo_loss(*pairs._replace(**slip(pairs)))
    return {"chosen": chosen, "rejected": rejected}


def _scaled(factor: Callable[[Floats], Any], *case: Any) -> Gradients:
    """`factor` takes the chance that the policy's implied reward gives to the preferred answer."""
    right, beta = _slipped(lambda _: {}, *case), case[-1]
    chances = 1 - right["rejected"] * len(case[0]) / beta
    return {name: factor(chances) * part for name, part in right.items()}


def _beta_outside(*case: Any) -> Gradients:
    return {name: case[-1] * part for name, part in _slipped(partial(_typed, 1), *case).items()}


def _case(random: Random, size: int) -> Args:
    references = -random.uniform(6, 12, (2, size)).round(2)
    chosen, rejected = (references + spread(random, 2, 2, size)).round(2)
    return chosen, rejected, *references, int(random.randint(12, 48)) / 100


class DPOLoss(PolicyLoss):
    """`callee(chosen, rejected, ref_chosen, ref_rejected, beta)` gives the loss.

    The reference's log probabilities are "constant", or "live" if they carry a gradient that the
    loss must stop. See `PolicyLoss` for `reduction`.
    """

    def __init__(
        self, callee: Callee, *, references: str = "constant", reduction: str = "either"
    ) -> None:
        require_one_of("references", references, "constant", "live")
        no_log = "It uses the sigmoid, and not its logarithm."
        title = "It raises the chosen answer against the rejected one, the more the further behind."
        super().__init__(
            callee,
            lambda *case: _slipped(lambda _: {}, *case),
            [
                *(Mistake(code, text, partial(_slipped, slip)) for code, text, slip in _SLIPS),
                Mistake("wrong-weight", "Beta stands outside the sigmoid.", _beta_outside),
                Mistake("wrong-log-probability", no_log, partial(_scaled, lambda p: p)),
                Mistake(
                    "wrong-log-probability",
                    "It has no sigmoid, so it never stops pushing.",
                    partial(_scaled, lambda p: 1 / (1 - p)),
                ),
            ],
            arguments=" ".join(Pairs._fields),
            carrying=" ".join(Pairs._fields[: 4 if references == "live" else 2]),
            held=dict.fromkeys(Pairs._fields[2:4], HELD),
            reduction=reduction,
            pairs=Claim(title, drawn(_case, [3, 3, 3, 2, 8]), 3),
            single=single_step(_case),
        )

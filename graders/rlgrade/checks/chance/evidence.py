"""One test of randomness, whose chance of a false alarm is bounded by proof.

For events with known chances p_i and any tilt λ, the product of exp(λ x_i) / (1 - p_i + p_i e^λ)
is a martingale with mean 1, and so is its average over several tilts. By Ville's inequality, it
ever reaches 1 / FALSE_ALARM with probability at most FALSE_ALARM. That holds although the chances
depend on earlier draws, and however often we look and then draw more.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rlgrade.checks.mismatch import Mismatch, raise_all

FALSE_ALARM = 1e-10  # so that a notebook may face 10,000 tests
SUSPICIOUS = 3.5  # a log likelihood ratio, near three standard errors, that calls for more draws
GATHERING = 0.5  # more for each further batch: a fault that gathers less never reaches a verdict
GROWTH = (1, 1, 2, 4, 8, 16)  # batches of draws in each turn
TILTS = np.outer([-1, 1], 0.04 * 1.7 ** np.arange(11)).ravel()


@dataclass
class Events:
    """How often something happened, and how often it had each chance of happening."""

    happened: int = 0
    chances: Counter[float] = field(default_factory=Counter)

    def add(self, happened: int, tries: int, chance: float) -> "Events":
        self.happened += happened
        self.chances[chance] += tries
        return self

    @property
    def tries(self) -> int:
        return self.chances.total()

    @property
    def expected(self) -> float:
        return sum(chance * tries for chance, tries in self.chances.items())

    def log_ratios(self) -> list[float]:
        chances, tries = np.array(list(self.chances)), np.array(list(self.chances.values()))
        normaliser = np.log1p(np.outer(np.expm1(TILTS), chances)) @ tries
        ratios: list[float] = (TILTS * self.happened - normaliser).tolist()
        return ratios


Test = tuple[Events, Callable[[], Mismatch]]


def judge_sequentially(draw: Callable[[int], None], *tiers: Callable[[], list[Test]]) -> None:
    """Call `draw(batch number)` until no test is suspicious, or raise those that have failed.

    One fault may fail several tiers of tests, so only the tier with the most evidence is reported.

    A tier is a function that pairs each `Events` with a function that makes its finding.
    """
    threshold = math.log(len(TILTS) / FALSE_ALARM)  # the largest term alone bounds the average
    drawn = 0
    for batches in GROWTH:
        for batch in range(drawn, drawn := drawn + batches):
            draw(batch)
        scores = [
            [(max(events.log_ratios()), report) for events, report in tests() if events.tries]
            for tests in tiers
        ]
        highest = [max((score for score, _ in tier), default=0.0) for tier in scores]
        failed: dict[str, Mismatch] = {}
        for score, report in scores[int(np.argmax(highest))]:
            if score > threshold:
                mismatch = report()
                failed.setdefault(mismatch.finding.code, mismatch)
        raise_all(list(failed.values()))
        if max(highest) < SUSPICIOUS + GATHERING * (drawn - 1):
            return

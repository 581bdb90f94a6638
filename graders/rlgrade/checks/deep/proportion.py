"""Decide whether gradients are the expected ones, up to a factor that only the sizes may change."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rlgrade.checks.numbers import Floats


class Pair(NamedTuple):
    actual: Floats
    expected: Floats
    sizes: Hashable  # cases with the same sizes must have the same factor


@dataclass(frozen=True)
class Proportion:
    """With `least_clip`, every entry may be clipped to one threshold, as a Huber loss does."""

    exact: bool = False
    noise: float = 1e-6  # in the expected gradient, which rounding may leave where it is 0
    least_clip: float | None = None
    tolerance: float = 2e-4  # of a case's largest gradient, which suits single precision

    def misses(self, pairs: Sequence[Pair]) -> list[int]:
        """Return the positions of the pairs that do not agree, under the kindest threshold."""
        best = list(range(len(pairs)))
        for clip in self._thresholds(pairs):
            clipped = [pair._replace(expected=pair.expected.clip(-clip, clip)) for pair in pairs]
            # Some ways to write a Huber loss add the threshold to an error, and take it off again.
            noisy = self if clip == np.inf else replace(self, noise=self.noise + 3e-7 * clip)
            if not (best := min(best, noisy._misses(clipped), key=len)):
                break
        return best

    def agree(self, pairs: Iterable[Pair]) -> bool:
        """Most candidates fail on their first few cases, so the rest are not worked out."""
        listed = []
        for pair in pairs:
            listed.append(pair)
            if len(listed) in (1, 2, 4, 8) and self.misses(listed):
                return False
        return not self.misses(listed)

    def _factor(self, pair: Pair) -> float | None:
        """Return the factor that this pair suggests, unless it has no gradient to tell by."""
        if self.exact:
            return 1.0
        if np.abs(pair.expected).max(initial=0) <= 2 * self.noise:
            return None
        return float(pair.actual @ pair.expected / (pair.expected @ pair.expected))

    def _misses(self, pairs: Sequence[Pair]) -> list[int]:
        factors: dict[Hashable, float] = {}
        for pair in sorted(pairs, key=lambda pair: -np.abs(pair.expected).max(initial=0)):
            if (factor := self._factor(pair)) and self._agrees(pair, factor):
                factors.setdefault(pair.sizes, factor)
        return [i for i, p in enumerate(pairs) if not self._agrees(p, factors.get(p.sizes, 1.0))]

    def _agrees(self, pair: Pair, factor: float) -> bool:
        if not 0 < factor < np.inf:
            return False
        allowed = self.tolerance * np.abs(pair.expected).max(initial=0) + self.noise
        return bool((np.abs(pair.actual / factor - pair.expected) <= allowed).all())

    def _thresholds(self, pairs: Sequence[Pair]) -> Iterator[float]:
        """The small errors give the factor, and the largest gradient then gives the threshold."""
        yield np.inf
        if self.least_clip is None:
            return
        clips = set()
        for pair in pairs:
            if (factor := _steepest(pair)) > 0:
                alike = (other.actual for other in pairs if other.sizes == pair.sizes)
                clip = max(np.abs(actual).max() for actual in alike) / factor
                clips.add(max(float(f"{clip:.5g}"), self.least_clip))
        largest = max(np.abs(pair.expected).max(initial=0) for pair in pairs)
        yield from sorted(clip for clip in clips if clip < (1 - self.tolerance / 2) * largest)


def _steepest(pair: Pair) -> float:
    sizes = np.abs(pair.expected)
    used = sizes > 1e-3 * sizes.max(initial=0)
    return float((pair.actual[used] / pair.expected[used]).max(initial=0))

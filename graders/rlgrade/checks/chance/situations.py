"""A row of values and an epsilon, which settle the chance of each action."""

from functools import lru_cache
from typing import NamedTuple

FIRST, LATER = "on an episode's first step", "after an episode's first step"


@lru_cache(maxsize=4096)
def _below_top(row: tuple[float, ...]) -> frozenset[int]:
    return frozenset(action for action, value in enumerate(row) if value != max(row))


@lru_cache(maxsize=4096)
def _at_top(row: tuple[float, ...]) -> tuple[int, ...]:
    return tuple(action for action, value in enumerate(row) if value == max(row))


class Situation(NamedTuple):
    row: tuple[float, ...]
    epsilon: float
    when: str = ""  # such as "on an episode's first step"
    spares_best: bool = False  # exploring never takes a best action

    @property
    def best(self) -> tuple[int, ...]:
        return _at_top(self.row)

    @property
    def worse(self) -> frozenset[int]:
        return _below_top(self.row)

    def chance_of(self, actions: frozenset[int]) -> float:
        size, worse = len(self.row), self.worse
        greedy = len(actions - worse) / (size - len(worse))
        exploring = len(actions & worse) / len(worse) if self.spares_best else len(actions) / size
        return self.epsilon * exploring + (1 - self.epsilon) * greedy

    @property
    def law(self) -> list[float]:
        return [self.chance_of(frozenset([action])) for action in range(len(self.row))]

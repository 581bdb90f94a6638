"""Other values for single numbers whose meaning is plain from their names."""

import re

import numpy as np

from rlgrade.authoring.drafting.comparison.places import Place
from rlgrade.authoring.drafting.comparison.roles import words

RANGES = {
    "discount": (0.55, 0.92),
    "step size": (0.15, 0.8),
    "exploration": (0.3, 0.7),
    "trace decay": (0.3, 0.9),
    "mixing": (0.1, 0.4),
    "clip": (0.08, 0.3),
    "entropy": (0.1, 0.6),
    "bonus": (0.4, 2.5),
    "decay": (0.55, 0.9),
}
COUNTS = {
    "planning": (1, 2, 3, 2),
    "period": (2, 1, 3, 1),
    "window": (2, 3, 2, 4),
    "horizon": (2, 3, 1, 4, 2),
    "capacity": (4, 5),
    "batch size": (3, 2),
    "percentile": (50, 25, 70, 40, 75),
}
RATES = (None, 0.0, 0.0, None, 1.0, None, 0.0, None, None)  # of exploration, by turn; None is any
APART = 0.025


def is_dial(place: Place) -> bool:
    if not place.is_number or isinstance(place.value, bool | np.bool_):
        return False
    if place.role in COUNTS:
        return float(place.value).is_integer() and (place.value > 0 or place.role == "planning")
    if place.role == "exploration":  # a tiny one guards a division
        return bool(place.value == 0 or 2e-5 < place.value <= 1)
    return place.role in RANGES and bool(0 <= place.value <= (100 if place.role == "bonus" else 1))


class Dials:
    """The values for one case, no two of them alike. One name with one value stays one."""

    def __init__(self, rng: np.random.Generator, turn: int, *, has_edges: bool) -> None:
        self.rng, self.turn, self.has_edges = rng, turn, has_edges
        self.drawn: dict[tuple[str, float], float] = {}

    def __call__(self, place: Place) -> float:
        if (key := (words(place.name), place.value)) not in self.drawn:
            self.drawn[key] = self._drawn(place)
        return self.drawn[key]

    def _drawn(self, place: Place) -> float:
        role, name = place.role, words(place.name)
        if role in COUNTS:
            return COUNTS[role][self.turn % len(COUNTS[role])]
        low, high = RANGES[role]
        if role != "decay" and re.search(r"\b(min|end|final|last)\b", name):
            low, high = 0.05, 0.28
        elif role != "decay" and re.search(r"\b(max|start|init|initial|first)\b", name):
            low, high = 0.72, 0.97
        elif role == "decay" and place.value < 0.5:  # a rate, and not a factor
            low, high = 0.05, 0.3
        elif role == "exploration" and not self.has_edges:
            low, high = RANGES["clip"]
        elif role == "exploration" and (rate := RATES[self.turn % len(RATES)]) is not None:
            return rate
        taken = np.array([0.5, place.value, *self.drawn.values()])
        for _ in range(20):
            value = round(float(self.rng.uniform(low, high)), 2)
            if np.abs(np.append(taken, 1 - taken) - value).min() > APART:
                break
        return value

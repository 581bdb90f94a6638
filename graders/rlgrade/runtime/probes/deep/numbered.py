"""Steps that carry their number in every part, and a replay buffer that is filled with them."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

ACTIONS = 97


class Filling(NamedTuple):
    capacity: int
    stops: tuple[
        tuple[int, int, int], ...
    ]  # steps added so far, a batch size, and how many batches
    width: int = 2  # of an observation
    types: str = "float32"  # or "float64", or "whole" for rewards that are Python integers


def numbered(number: int, width: int = 2, types: str = "float32") -> tuple[Any, ...]:
    """Return `(obs, action, reward, next_obs, terminated)`. No step starts where another ended."""
    obs = np.array(
        [number + 1.1, -0.3, 0.7][:width], "float64" if types == "float64" else "float32"
    )
    action, reward = (number + 1) % ACTIONS, (-1) ** number * (number + 0.25 * bool(number))
    if types == "float64":
        action, reward = np.int64(action), np.float64(reward)  # type: ignore[assignment]
    return obs, action, int(reward) if types == "whole" else reward, obs + 0.5, number % 3 == 1


def add(buffer: Any, *step: Any) -> None:
    buffer.add(*step)


def sample(buffer: Any, batch_size: int) -> Any:
    return buffer.sample(batch_size)


def fill(
    make: Callable[..., Any],
    filling: Filling,
    add: Callable[..., Any] = add,
    sample: Callable[..., Any] = sample,
    size: Callable[[Any], int] = len,
    by_rows: bool = False,
) -> list[dict[str, Any]]:
    """At each stop, report the length, a batch, each row's first number, and the length again."""
    buffer = make(filling.capacity, np.random.default_rng())
    added, reports, is_new = 0, [], not size(buffer)
    for steps, batch_size, batches in filling.stops:
        for number in range(added, added := steps):
            add(buffer, *numbered(number, filling.width, filling.types))
        report: dict[str, Any] = {"added": added, "len": size(buffer), "firsts": []}
        for _ in range(batches if is_new and report["len"] >= batch_size else 0):
            batch = sample(buffer, batch_size)
            if by_rows:
                batch = [np.array(part) for part in zip(*batch, strict=True)]
            batch = list(batch) if hasattr(batch, "__next__") else batch
            if not report["firsts"]:
                report["batch"] = _copied(batch)
            report["firsts"].append(_firsts(batch))
        reports.append(report | {"len after": size(buffer)})
    return reports


def _copied(batch: Any) -> Any:
    """A batch may be a view of memory that later steps overwrite."""
    if not isinstance(batch, tuple | list):
        return batch
    return [part.clone() if hasattr(part, "clone") else deepcopy(part) for part in batch]


def _firsts(batch: Any) -> Any:
    try:
        obs = np.asarray(batch[0], float)
        return obs.reshape(len(obs), -1)[:, 0].tolist()
    except (TypeError, ValueError, LookupError, RuntimeError):
        return None

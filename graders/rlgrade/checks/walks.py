"""Build the picture of a few steps in a test world, with the updates that they should make."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from rlgrade.checks.numbers import Floats, close, numeric
from rlgrade.pictures import Stride, Walk

MAX_STEPS = 12
UNCHANGED = "no change"


def figures(*values: float) -> list[str]:
    """Write numbers briefly, but with enough digits that different ones look different."""
    for digits in range(4, 10):
        texts = [f"{value + 0.0:.{digits}g}" for value in values]
        if len(set(texts)) >= len({f"{value + 0.0:.7g}" for value in values}):
            break
    return texts


def listed(values: Iterable[float]) -> str:
    return f"[{', '.join(f'{value + 0.0:.4g}' for value in values)}]"


def walk(
    size: tuple[int, int],
    settings: dict[str, Any],
    steps: Sequence[Stride],
    marked: int | None,
    facts: Sequence[str] = (),
) -> Walk:
    """Keep the steps up to the end of the marked one's episode, or as many as fit."""
    end = len(steps)
    if marked is not None:
        last = max(i for i, step in enumerate(steps) if step.episode == steps[marked].episode)
        end = min(last + 1, marked + MAX_STEPS // 2)
    start = 0 if marked is None else max(end - MAX_STEPS, 0)
    shown = [replace(steps[i], is_marked=i == marked) for i in range(start, end)[:MAX_STEPS]]
    named = [f"{name} = {value}" for name, value in settings.items()]
    return Walk(*size, named, shown, list(facts))


def episode_walk(
    table: Floats,
    episode: Sequence[Any],
    settings: dict[str, Any],
    expected: Any,
    actual: Any,
    *,
    cuts: bool = True,
) -> Walk | None:
    """For an update of V or Q from given steps, of which only the table at the end is seen.

    With `cuts`, a last step that is not terminated has met a time limit.
    """
    ours, theirs = numeric(expected), numeric(actual)
    if ours is None or theirs is None or not ours.shape == theirs.shape == table.shape:
        return None
    entries = [tuple(map(int, step[: table.ndim])) for step in episode]
    strides, marked = [], None
    for t, (step, entry) in enumerate(zip(episode, entries, strict=True)):
        state, action, reward, next_state, ends = step
        is_cut = cuts and t == len(episode) - 1 and not ends
        move = int(state), int(action), float(reward), int(next_state), bool(ends), is_cut
        stride = Stride(1, t + 1, *move, entry=f"{'VQ'[table.ndim - 1]}{list(entry)}")
        if entry not in entries[t + 1 :]:
            differs = not close(theirs[entry], ours[entry])
            values = table[entry], ours[entry], (theirs if differs else ours)[entry]
            stride.before, stride.expected, stride.actual = figures(*values)
            marked = t if differs and marked is None else marked
        strides.append(stride)
    if marked is None:
        return None
    fact = "Each entry's values before and after the whole call stand beside its last visit."
    size = len(table), table.shape[1] if table.ndim > 1 else 0
    return walk(size, settings, strides, marked, [fact])

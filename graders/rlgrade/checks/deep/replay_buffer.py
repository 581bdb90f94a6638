"""A replay buffer. Every step that it gets carries its number, so a batch shows what it has."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from rlgrade.checks.chance.evidence import Events, Test, judge_sequentially
from rlgrade.checks.criteria import Criterion, Rule
from rlgrade.checks.mismatch import Mismatch, Words
from rlgrade.checks.numbers import Floats, close, numeric
from rlgrade.checks.settings import require_one_of
from rlgrade.checks.student import Callee, Student, as_function
from rlgrade.runtime.probes.deep.numbered import Filling, numbered

PARTS = ("obs", "actions", "rewards", "next_obs", "terminated")
FROM = "from rlgrade.runtime.probes.deep.numbered import"
SETUP = f"{FROM} Filling, fill"
FEW_BATCHES = 20  # a fault that takes more to show is one of chances
NUMBERED = "Step number n, from 0, has an `obs` that starts with n + 1.1."
STEP_BY_STEP = [
    Filling(3, ((0, 0, 0), *((n, min(n, 3), 3) for n in range(1, 11)))),
    Filling(4, ((0, 0, 0), (4, 1, 1), (4, 4, 1), (5, 2, 4)), width=1, types="float64"),
    Filling(1, ((1, 1, 1), (2, 1, 1), (3, 1, 1)), width=3, types="whole"),
    Filling(300, ((150, 150, 1), (450, 260, 2)), width=3),
]
AT_RANDOM = [
    Filling(8, ((4, 1, 60), (8, 2, 90), (19, 3, 50))),
    Filling(300, ((200, 50, 8), (450, 50, 8))),
]


@dataclass(eq=False)
class Stop:
    """What a buffer showed after some number of steps."""

    filling: Filling
    position: int
    report: dict[str, Any]

    @cached_property
    def held(self) -> range:
        added = self.filling.stops[self.position][0]
        return range(max(added - self.filling.capacity, 0), added)

    @property
    def batch_size(self) -> int:
        return self.filling.stops[self.position][1]

    @property
    def when(self) -> str:
        steps = "1 step" if self.held.stop == 1 else f"{self.held.stop} steps"
        return f"With capacity {self.filling.capacity}, after {steps} added,"

    @cached_property
    def drawn(self) -> list[list[int]]:
        """Return the numbers of each batch's steps. A row that is no step has -1."""
        batches: list[list[Any]] = [
            b if isinstance(b, list) else [b] for b in self.report["firsts"]
        ]
        if any(type(first) is not float for batch in batches for first in batch):
            raise Mismatch("wrong-shape", "A batch should start with the observations.")
        return [[int(x) - 1 if 1 <= x < self.held.stop + 1 else -1 for x in b] for b in batches]


class ReplayBuffer(Rule):
    """`callee(capacity, rng)` makes a buffer, with `add`, `sample(batch_size)` and `len()`.

    `add` takes `(obs, action, reward, next_obs, terminated)`, and `sample` returns those five as
    "tensors" of the usual types, as "arrays" of any type, or as a list of "steps". `shape` and
    `flags` are as in `DQNLoss`. For another interface, pass adapters: `add(nb, buffer, *step)`,
    `sample(nb, buffer, batch_size)` and `size(nb, buffer)`.

    It may draw with or without replacement. Criteria: `batches`, `rows`, `memory`, `uniform`.
    """

    def __init__(
        self,
        callee: Callee,
        *,
        returns: str = "tensors",
        shape: str = "vectors",
        flags: str = "bool",
        **adapters: Callee,
    ) -> None:
        require_one_of("returns", returns, "tensors", "arrays", "steps")
        require_one_of("shape", shape, "vectors", "columns")
        require_one_of("flags", flags, "bool", "float", "int")
        for name in adapters:
            require_one_of("a setting", name, "add", "sample", "size")
        self.callee, self.adapters, self.returns, self.shape = callee, adapters, returns, shape
        last = {"bool": "bool", "float": "float32", "int": "int64"}[flags]
        self.types = dict(zip(PARTS, ("float32", "int64", "float32", "float32", last), strict=True))

    def criteria(self) -> dict[str, Criterion]:
        return {
            "batches": Criterion("A batch has the right shapes and types.", 1, self.check_batches),
            "rows": Criterion("Each row is one step, as it was added.", 1, self.check_rows),
            "memory": Criterion("It holds the newest steps that fit.", 1, self.check_memory),
            "uniform": Criterion("Rows are drawn uniformly and afresh.", 1, self.check_uniform),
        }

    def check_batches(self, student: Student) -> None:
        for stop in self._sampled(student):
            blame = partial(self._blame, student, stop, "wrong-shape", part='["batch"]')
            column = (1,) if self.shape == "columns" else ()
            for name, part in self._parts(student, stop).items():
                wanted = (stop.batch_size, *((stop.filling.width,) if "obs" in name else column))
                found = getattr(part, "torch_dtype", None)
                if self.returns == "tensors" and found is None:
                    raise blame(f"`{name}` should be a tensor.")
                if np.shape(part) != wanted:
                    raise blame(f"`{name}` should have shape {wanted}, not {np.shape(part)}.")
                if self.returns == "tensors" and found != self.types[name]:
                    raise blame(
                        f"`{name}` should be torch.{self.types[name]}, whatever types were added.",
                        actual=Words(f"torch.{found}"),
                        hint="PyTorch guesses a type from the data, unless it is given `dtype=`.",
                    )

    def check_rows(self, student: Student) -> None:
        """A row that is no step at all is the fault of the memory."""
        stops = self._sampled(student)
        for stop in sorted(stops, key=lambda stop: not 3 <= len(stop.held) <= 8):
            numbers = np.array(stop.drawn[0], dtype=int)
            if not (real := numbers >= 0).any():
                continue
            steps = [numbered(int(n), *stop.filling[2:]) for n in numbers[real]]
            parts = self._parts(student, stop)
            for name, added in zip(PARTS, zip(*steps, strict=True), strict=True):
                expected, actual = np.array(added, float), np.array(parts[name], float)
                if actual.shape[:1] != real.shape or actual[real].size != expected.size:
                    continue  # that has cost already
                actual = actual[real].reshape(expected.shape)
                if not close(actual, expected):
                    code, message = _misplaced(name, actual, expected)
                    blame = partial(self._blame, student, stop, part='["batch"]')
                    raise blame(code, f"{message} {NUMBERED}", expected=expected, actual=actual)
        if not any(number >= 0 for stop in stops for number in stop.drawn[0]):
            raise self._blame(student, stops[0], "wrong-value", "no row is a step that was added.")

    def check_memory(self, student: Student) -> None:
        for stop in [*self._stops(student, STEP_BY_STEP), *self._stops(student, AT_RANDOM)]:
            blame, held, length = partial(self._blame, student, stop), stop.held, stop.report["len"]
            if not close(length, len(held)):
                hint = "Does it count the steps that this buffer holds now, and nothing else?"
                shown = {"expected": len(held), "actual": length, "part": '["len"]', "hint": hint}
                raise blame("wrong-eviction", "its length is wrong.", **shown)
            if not close(stop.report["len after"], len(held)):
                hint = "A step should stay until it is the oldest in a full buffer."
                raise blame("wrong-eviction", "sampling changes its length.", hint=hint)
            drawn = sorted({number for batch in stop.drawn for number in batch})
            shown = {"expected": f"steps {held.start} to {held.stop - 1}", "actual": drawn}
            if -1 in drawn:
                hint = "Which places have been filled so far, and which can be drawn?"
                raise blame("biased-sample", "it draws a row that was never added.", hint=hint)
            if drawn and drawn[0] < held.start:
                message = f"it still holds a step that it should have dropped. {NUMBERED}"
                raise blame("wrong-eviction", message, **shown)

    def check_uniform(self, student: Student) -> None:
        """Drawing without replacement varies less, so the same bound on luck holds for it."""
        drawn: dict[tuple[Filling, int], tuple[Stop, list[list[int]]]] = {}

        def draw(turn: int) -> None:
            for stop in self._stops(student, AT_RANDOM, turn):
                # A buffer that holds the wrong steps is judged while it holds the right ones.
                numbers = {number for batch in stop.drawn for number in batch}
                if numbers <= set(stop.held) and close(stop.report["len"], len(stop.held)):
                    drawn.setdefault((stop.filling, stop.position), (stop, []))[1].extend(
                        stop.drawn
                    )

        def tests() -> list[Test]:
            return [
                (events, partial(self._blame, student, stop, "biased-sample", message))
                for stop, batches in drawn.values()
                for events, message in _laws(stop, batches)
            ]

        judge_sequentially(draw, tests)
        if not any(any(batches) for _, batches in drawn.values()):
            self.check_memory(student)
            self.check_batches(student)

    def _parts(self, student: Student, stop: Stop) -> dict[str, Any]:
        batch: Any = stop.report.get("batch")
        is_five = isinstance(batch, list | tuple) and len(batch) == len(PARTS)
        if not is_five or any(numeric(part) is None for part in batch):
            message = f"`sample` should return five blocks of numbers: {', '.join(PARTS)}."
            raise self._blame(student, stop, "wrong-shape", message, actual=batch, part='["batch"]')
        return dict(zip(PARTS, batch, strict=True))

    def _sampled(self, student: Student) -> list[Stop]:
        stops = [stop for stop in self._stops(student, STEP_BY_STEP) if stop.report["firsts"]]
        if not stops:
            self.check_memory(student)
        self._parts(student, stops[0])
        return stops

    def _stops(self, student: Student, fillings: list[Filling], turn: int = 0) -> list[Stop]:
        def ask() -> list[Stop]:
            calls, setups = zip(*map(self._call, fillings), strict=True)
            runs = student.evaluate(list(calls), setups[0], label=f"buffer {fillings} {turn}")
            return [
                Stop(filling, position, report)
                for filling, run in zip(fillings, runs, strict=True)
                for position, report in enumerate(run)
            ]

        return student.once((self, *fillings, turn), ask)

    def _call(self, filling: Filling) -> tuple[str, str]:
        make, setup = as_function(self.callee, SETUP)
        given = [make, repr(filling), *["by_rows=True"] * (self.returns == "steps")]
        for name, adapter in self.adapters.items():
            function, setup = as_function(adapter, setup)
            given.append(f"{name}={function}")
        return f"fill({', '.join(given)})", setup

    def _by_hand(self, student: Student, filling: Filling) -> str:
        ((steps, size, batches),) = filling.stops
        make, setup = as_function(self.callee, f"{FROM} numbered")
        lines = [
            f"buffer = ({make})({filling.capacity}, rng)",
            f"for n in range({steps}):",
            f"    buffer.add(*numbered(n, {filling.width}, {filling.types!r}))",
            "print('length:', len(buffer))",
        ]
        if batches:
            lines += ["for _ in range(3):", f"    print('batch:', buffer.sample({size}))"]
        return student.snippet("\n".join(lines), setup)

    def _blame(
        self, student: Student, stop: Stop, code: str, message: str, part: str = "", **shown: Any
    ) -> Mismatch:
        filling = stop.filling._replace(stops=(stop.filling.stops[stop.position],))
        call, setup = self._call(filling)
        is_plain = not self.adapters and filling.stops[0][2] <= FEW_BATCHES
        call = (
            self._by_hand(student, filling)
            if is_plain
            else student.snippet(f"{call}[0]{part}", setup)
        )
        return Mismatch(code, f"{stop.when} {message}", call=call, **shown)


def _misplaced(name: str, actual: Floats, expected: Floats) -> tuple[str, str]:
    is_flipped = len(actual) > 2 and close(actual, 1 - expected)
    if name == "terminated" and (is_flipped or not actual.any()):
        return "missing-terminal-mask", "the flags in `terminated` are not those that were added."
    if name == "obs" and close(actual, expected + 0.5):
        return "misaligned-batch", "`obs` holds the steps' `next_obs`."
    if close(actual, np.trunc(expected)):
        return "lost-precision", f"`{name}` has been cut to whole numbers."
    if name != "actions" and np.allclose(actual, expected, rtol=0.01):
        return "lost-precision", f"`{name}` has lost digits."
    return "misaligned-batch", f"`{name}` does not hold what was added with each row's `obs`."


def _laws(stop: Stop, batches: list[list[int]]) -> Iterator[tuple[Events, str]]:
    held, rows = stop.held, [number for batch in batches for number in batch]
    size = len(held)
    counts = np.bincount(np.array(rows, dtype=int) - held.start, minlength=size)
    for group in np.array_split(np.arange(size), min(size, 8)):
        first, last, count = held[group[0]], held[group[-1]], int(counts[group].sum())
        which = f"step {first} is" if first == last else f"steps {first} to {last} are"
        message = (
            f"{which} drawn in {count / max(len(rows), 1):.0%} of the rows, and should be in "
            f"{len(group) / size:.0%}. Steps are numbered from 0."
        )
        yield Events().add(count, len(rows), len(group) / size), message
    if stop.batch_size == 1:
        again = [first == second for first, second in pairwise(batches)]
        yield Events().add(sum(again), len(again), 1 / size), "a draw depends on the one before."
    if stop.batch_size == 2:
        gaps = [(batch[0] - batch[1]) % size for batch in batches if len(batch) == 2]
        near, apart = gaps.count(1) + gaps.count(size - 1), len(gaps) - gaps.count(0)
        together = "the rows of a batch are not drawn independently of each other."
        yield Events().add(near, apart, 2 / (size - 1)), together
        # Without replacement no row comes twice, so only too many repeats count.
        yield Events().add(max(gaps.count(0), len(gaps) // size), len(gaps), 1 / size), together

"""Call a loss on its cases in a kernel, and read what comes back."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rlgrade.checks.deep.tensors import Network, tensor_text
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, numeric
from rlgrade.checks.properties import Args, Cases
from rlgrade.checks.student import Callee, Student, as_function

Gradients = dict[str, Floats]
PROBE = "from rlgrade.runtime.probes.deep.gradients import"
NUMBERS = ("float", "int", "float32", "float64", "ndarray")


@dataclass(eq=False)
class Seen:
    """One case, and the kernel's report of it, which is not to be trusted."""

    args: Args
    names: list[str]
    text: str
    report: dict[str, Any]
    # Kept for the many mistakes that are tried: the reference's shapes, and the answer in a row.
    reference: object = None
    wanted: dict[str, tuple[int, ...]] = field(default_factory=dict)
    compared: Floats | None = None

    @cached_property
    def gradients(self) -> Gradients:
        given = self.report.get("gradients")
        found = {}
        for name, arg in zip(self.names, self.args, strict=True):
            array = numeric(given.get(name)) if isinstance(given, dict) else None
            if array is not None and array.shape == _sizes(arg):
                found[name] = array
        return found

    @cached_property
    def sizes(self) -> Hashable:
        return _sizes(tuple(self.args))

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(part).all() for part in self.gradients.values())

    def moves(self, name: str) -> bool:
        """What cancels out leaves only rounding errors, far below the other gradients."""
        sizes = {key: np.abs(part).max(initial=0) for key, part in self.gradients.items()}
        return name in sizes and not sizes[name] <= 1e-5 * max(sizes.values())

    @property
    def fatal(self) -> tuple[str, str] | None:
        """Return the code and the message of what leaves no gradient at all."""
        if self.report.get("returned") in NUMBERS:
            return "no-gradient", "It returns a plain number, which has no gradient, not a tensor."
        if "returned" in self.report:
            return "wrong-shape", "It should return the loss, as a tensor that holds one number."
        if self.report.get("steps") == 0:
            return "no-gradient", "It never steps the optimiser."
        return None

    def faults(self) -> Iterator[Mismatch]:
        """Yield what is wrong with the call, whatever its gradients are."""
        report, shape = self.report, numeric(self.report.get("shape"))
        if shape is not None and shape.prod() != 1:
            message = f"The loss should be one number, but has shape {tuple(map(int, shape[:6]))}."
            yield Mismatch("wrong-shape", message, hint="Which step turns the rows into a number?")
        if report.get("early") is True:
            message = "It calls `backward` itself. That is left to the code that asks for the loss."
            yield Mismatch("stale-gradients", message, hint="A loss only computes, and returns.")
        if report.get("steps", 1) not in (0, 1):
            yield Mismatch("wrong-step-size", "It should step the optimiser once in each call.")
        if self._adds_up():
            yield Mismatch("stale-gradients", "A second update still holds the first's gradient.")
        changed = report.get("changed")
        for name in (n for n in self.names if isinstance(changed, list) and n in changed):
            yield Mismatch("mutates-argument", f"It changed `{name}`, which it should only read.")

    def _adds_up(self) -> bool:
        again = numeric(self.report.get("again"))
        if again is None or not again.any():
            return False
        return any(
            again.shape[1:] == first.shape and np.allclose(again[0], 2 * first, 1e-3, 0)
            for first in self.gradients.values()
        )


def first_alike(student: Student, failure: Mismatch) -> Mismatch:
    """One broken line is reported once, though its error's text differs from case to case."""
    return student.once((failure.finding.code, *failure.frames), lambda: [failure])[0]


def _sizes(value: Any) -> Hashable:
    match value:
        case Network(table):
            return table.shape
        case np.ndarray():
            return np.shape(value)
        case tuple() | list():
            return tuple(map(_sizes, value))
    return value if isinstance(value, str) else None


@dataclass(frozen=True, eq=False)
class Calls:
    callee: Callee
    names: list[str]  # of the arguments
    carrying: list[str]
    steps: str

    def seen(self, student: Student, cases: Cases) -> list[Seen]:
        def ask() -> list[Seen]:
            made = cases.made(student.seed("cases")).values()
            seen = [Seen(args, self.names, self._text(args), {}) for args in made]
            reports, failure = self._observed(student, seen, watch=False)
            if failure:
                failure.finding.call = self.pasteable(student, seen[len(reports)])
                raise first_alike(student, failure)
            for case, report in zip(seen, reports, strict=True):
                case.report = report if isinstance(report, dict) else {}
            return seen

        return student.once((self, cases), ask)

    def pairs(self, student: Student, wrong: list[Seen]) -> Any:
        """Return the first broadcast on a case of middling length, which has several rows."""
        case = sorted(wrong, key=lambda case: len(case.text))[len(wrong) // 2]
        reports, _ = self._observed(student, [case], watch=True)
        return reports[0].get("pairs") if reports and isinstance(reports[0], dict) else None

    def pasteable(self, student: Student, case: Seen) -> str:
        function, setup = as_function(self.callee)
        name, first = ("step_gradients", f"{self.steps!r}, ") if self.steps else ("gradients", "")
        names = f"Network, {name}" if "Network(" in case.text else name
        setup = f"import torch\n{PROBE} {names}\n{setup}"
        return student.snippet(f"{name}({function}, {first}{case.text})", setup)

    def _text(self, args: Args) -> str:
        return ", ".join(
            f"{name}={tensor_text(arg, carries=name in self.carrying)}"
            for name, arg in zip(self.names, args, strict=True)
        )

    def _observed(
        self, student: Student, seen: list[Seen], *, watch: bool
    ) -> tuple[list[Any], Mismatch | None]:
        function, setup = as_function(self.callee)
        calls = [f"observe({function}, dict({c.text}), {self.steps!r}, {watch})" for c in seen]
        return student.try_evaluate(calls, f"import torch\n{PROBE} Network, observe\n{setup}")

"""The rule for a variable that the notebook computes: a shape, then requirements in order."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlgrade.checks.criteria import Criterion, Rule
from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.numbers import Floats, as_array, close
from rlgrade.checks.properties import Mistake
from rlgrade.checks.settings import require
from rlgrade.checks.student import Student

Shape = tuple[int | None, ...] | Callable[[Any, str], Any]  # or a reader of (value, name)


class Reported(NamedTuple):
    """What a requirement gets. A requirement is any function of this that may raise a Mismatch."""

    student: Student
    experiment: "Experiment"
    name: str  # as feedback writes it, with any key
    value: Floats

    def env_steps(self) -> int:
        """Return how many steps in Gymnasium's own worlds went into the variable."""
        roots = [self.experiment.root]
        traces = self.student.scope(roots, counted=True).traces
        needed = self.student.rests_on(roots).statements
        return sum(traces[index].env_steps for index in needed & traces.keys())


Requirement = Callable[[Reported], None]  # raises a Mismatch


class Experiment(Rule):
    """A variable that must meet the requirements. The first that fails is the finding.

    `shape` is a tuple, with `None` for any length, or a function of `(value, name)` that returns an
    array. `key` picks an entry of a dictionary: text in any case, or a number, perhaps as text or
    2% off. After a failure, the first of the `mistakes` that `fits` the array names it. The one
    criterion is `result`. In a test of your own, `check(student)` also returns the array.
    """

    def __init__(
        self,
        variable: str,
        shape: Shape,
        *requirements: Requirement,
        key: str | float | None = None,
        mistakes: Sequence[Mistake] = (),
        title: str = "",
    ) -> None:
        self.root = variable.partition(".")[0]
        require("variable", variable, self.root.isidentifier(), "a name in the notebook")
        require("shape", shape, isinstance(shape, tuple) or callable(shape), "a tuple or a reader")
        require("requirements", requirements, all(map(callable, requirements)), "functions")
        require("mistakes", mistakes, all(m.fits for m in mistakes), "made with `fits=`")
        self.variable, self.shape, self.requirements = variable, shape, requirements
        self.key, self.mistakes = key, mistakes
        self.name = variable if key is None else f"{variable}[{key!r}]"
        self.title = title or f"`{self.name}` is what the experiment gives."

    def criteria(self) -> dict[str, Criterion]:
        return {"result": Criterion(self.title, 1, self.check)}

    def check(self, student: Student) -> Any:
        """Return the variable as an array, if it meets every requirement."""
        return student.once(self, lambda: self._judged(student))

    def read(self, value: Any) -> Floats:
        if self.key is not None:
            value = _entry(value, self.variable, self.key)
        if callable(self.shape):
            return np.asarray(self.shape(value, self.name))
        return as_array(value, self.shape, f"`{self.name}`")

    def _judged(self, student: Student) -> Floats:
        value = self.read(_fetched(student, self.variable))
        try:
            for requirement in self.requirements:
                if requirement(Reported(student, self, self.name, value)) is not None:
                    raise TypeError(f"a requirement of `{self.name}` must raise, not return")
        except Mismatch:
            if known := next((m for m in self.mistakes if m.fits and m.fits(value)), None):
                raise known.found() from None
            raise
        return value


def never(
    test: Callable[[Floats], Any], message: str, code: str = "wrong-value", hint: str | None = None
) -> Requirement:
    """Refuse a value for which `test` holds anywhere."""

    def check(found: Reported) -> None:
        if np.any(test(found.value)):
            raise Mismatch(code, message, hint=hint)

    return check


def follows(
    compute: Callable[..., Any], *sources: str | Experiment, at: Any = (), rounded: bool = True
) -> Requirement:
    """Require what `compute` makes of the notebook's other variables, perhaps `rounded`.

    A source is a variable's name or an `Experiment`. `at` picks one entry, and `rounded` allows
    3 or 4 places.
    """
    listed = " and ".join(f"`{s if isinstance(s, str) else s.name}`" for s in sources)

    def check(found: Reported) -> None:
        student, actual = found.student, found.value[at]
        given = [_fetched(student, s) if isinstance(s, str) else s.check(student) for s in sources]
        expected = compute(*given)
        allowed = [expected, *(np.round(expected, places) for places in (4, 3) if rounded)]
        if not any(close(actual, value) for value in allowed):
            name = found.name if at == () else f"{found.name}[{at}]"
            message = f"`{name}` is not what the task defines, for your own {listed}."
            raise Mismatch("wrong-value", message, expected=expected, actual=actual)

    return check


def _fetched(student: Student, variable: str) -> Any:
    return student.once(("variable", variable), lambda: student.value(variable))


def _entry(table: Any, name: str, wanted: str | float) -> Any:
    """A key may be in another case, or be a number that is rounded or written as text."""
    if not isinstance(table, dict):
        raise Mismatch("wrong-shape", f"`{name}` should be a dictionary.", actual=table)
    if isinstance(wanted, str):
        keys = [key for key in table if str(key).strip().casefold() == wanted.casefold()]
    else:
        gaps = {key: abs(_number(key) - wanted) for key in table}
        keys = sorted(
            (key for key in table if gaps[key] <= 0.02 * abs(wanted)), key=gaps.__getitem__
        )
    if not keys:
        raise Mismatch("wrong-shape", f"`{name}` has no key {wanted!r}.", actual=list(table))
    return table[keys[0]]


def _number(key: Any) -> float:
    try:
        return float(key)
    except (TypeError, ValueError):
        return np.nan

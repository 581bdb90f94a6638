"""Put a solution through the rule that a fit describes."""

import linecache
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from itertools import count
from typing import Any

import numpy as np
from msgspec.structs import replace

from rlgrade.authoring.drafting.recognition import writing
from rlgrade.authoring.drafting.recognition.entries import Fit
from rlgrade.authoring.drafting.recognition.literals import Unwritable
from rlgrade.authoring.drafting.witness import Solution
from rlgrade.checks import Mismatch, Rule, Student
from rlgrade.checks.criteria import mismatches

PACKAGES = "", ".tabular", ".chance", ".bandits", ".linear", ".deep"
SPACES = "Discrete", "MultiDiscrete", "Tuple"
FOREIGN = dict.fromkeys(SPACES, "gymnasium.spaces")
FOREIGN |= {"Random": "random", "defaultdict": "collections"}
FOREIGN |= dict.fromkeys(
    ["argmax_random", "epsilon_greedy", "greedy_policy"], "rlreference.policies"
)
FOREIGN |= {"updated_value": "rlreference.td", "lookahead": "rlreference.planning"}
GLANCE_SECONDS, TRIAL_SECONDS = 0.7, 4.0  # a miscast solution may never stop

_numbers = count()


class Unsuitable(Exception):
    """The rule refuses these settings, or no adapter can be written."""


@cache
def _homes() -> dict[str, str]:
    homes = dict(FOREIGN)
    for package in reversed(PACKAGES):
        module = import_module(f"rlgrade.checks{package}")
        homes |= dict.fromkeys(module.__all__, module.__name__)
    return homes


def imports(source: str) -> list[str]:
    """Return the lines that import what the source calls."""
    homes = _homes()
    used = sorted(homes.keys() & re.findall(r"(?<![\w.])(\w+)\(", source))
    return ["import numpy as np"] * ("np." in source) + [
        f"from {homes[name]} import {name}" for name in used
    ]


def loaded(fit: Fit) -> tuple[Callable[..., Any], Rule]:
    """Return the adapter and the rule. The source is all ours, but for names and plain values."""
    try:
        source = f"{writing.adapter(fit, 'adapter')}\nrule = {writing.rule(fit, 'adapter')}\n"
    except Unwritable:
        raise Unsuitable from None
    try:
        namespace = defined(source)
    except (TypeError, ValueError) as refusal:
        raise Unsuitable(refusal) from None
    return namespace["adapter"], namespace["rule"]


def defined(source: str) -> dict[str, Any]:
    source, place = "\n".join([*imports(source), source]), f"<draft {next(_numbers)}>"
    # An adapter travels to the kernel as source, which `inspect` looks for here.
    linecache.cache[place] = len(source), None, source.splitlines(keepends=True), place
    namespace: dict[str, Any] = {"__name__": place}
    exec(compile(source, place, "exec"), namespace)
    return namespace


@dataclass
class Bench:
    solution: Solution
    name: str
    edits: dict[str, Any] = field(default_factory=dict)  # in the place of the solution's own
    has_glanced: bool = False

    @contextmanager
    def student(self, seconds: float = TRIAL_SECONDS, seed: int = 0) -> Iterator[Student]:
        session = self.solution.session
        before = session.budget, session.seed
        session.budget, session.seed = replace(session.budget, call_seconds=seconds), seed
        try:
            with np.errstate(all="ignore"):
                yield self.solution.student(self.name).given(**self.edits)
        finally:
            session.budget, session.seed = before

    def glance(self, fit: Fit) -> Mismatch | None:
        """The likeliest casting comes first, and a slow machine must not cost it its turn."""
        _, rule = loaded(fit)
        seconds, self.has_glanced = GLANCE_SECONDS if self.has_glanced else TRIAL_SECONDS, True
        with self.student(seconds) as student:
            return next(iter(mismatches(rule.glance, student)), None)

    def failures(
        self, fit: Fit, only: Iterable[str] | None = None, seed: int = 0
    ) -> dict[str, list[Mismatch]]:
        """Return what is wrong, by criterion."""
        _, rule = loaded(fit)
        found = {}
        with self.student(seed=seed) as student:
            for name, criterion in rule.criteria().items():
                if name in only if only is not None else fit.weights.get(name, criterion.weight):
                    student.attempt.check = name
                    found[name] = mismatches(criterion.check, student)
                    if student.attempt.timeouts:
                        break
            found["arguments"] = list(filter(None, [student.attempt.mutation]))
        return {name: wrong for name, wrong in found.items() if wrong}

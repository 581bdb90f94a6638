"""Make up calls for a graded name that the notebook never calls.

Each parameter gets what other calls or the notebook hold under its name, or else a usual value for
such a name. The solution decides: a guess on which it raises is dropped.
"""

import inspect
import random
import re
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np

from rlgrade.runtime.inside.watching.recorder import Recorder
from rlgrade.runtime.inside.watching.usual import start_task, suit, usual_values
from rlgrade.runtime.recipes.building import invoke
from rlgrade.runtime.recipes.describing import ATOMS, look_up

Maker = Callable[[], Any]
MAX_GUESSES, MAX_KNOWN = 40, 3
CALLS = 12
ROUNDS = 400  # of an object's other methods, which may call this one once its memory has filled
SECONDS = 1.0
NEXT = re.compile(r"^(next|new)_|_(next|prime)$")
UNSAFE = re.compile(r"(?i)^_|save|load|plot|render|show|print|close|reset|clear|cleanup")


def improvise(recorder: Recorder, name: str) -> None:
    recorder.origin = "improvised"
    with recorder.statement(recorder.memory.statement + 1, SECONDS / 4):
        _Improviser(recorder).call(name)


class _Improviser:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.making: set[type] = set()  # classes whose objects are being made for a parameter
        self.deadline = recorder.effort.now() + 3 * SECONDS

    def call(self, name: str) -> None:
        owner, _, method = name.partition(".")
        value = look_up(self.recorder.nb, owner)
        start_task()
        if not isinstance(value, type):
            self._repeat([self._working(value)], CALLS, follow=True)
            return
        life = self.recorder.memory.newest.get(value)
        construct = None if life and method else self._working(value)
        if (instance := construct() if construct else life and life.instance) is None:
            return
        suit(instance)
        others = [
            self._working(getattr(instance, other))
            for other, function in inspect.getmembers(value, inspect.isfunction)
            if other != method and self.recorder.memory.is_own(inspect.unwrap(function))
            if not UNSAFE.search(other) or other == "__len__"
        ]
        self._repeat(others, ROUNDS if method else 5 * CALLS)
        if method and name in self.recorder.unseen():
            self._repeat([self._working(getattr(instance, method)), *others], CALLS)

    def _repeat(self, calls: list[Maker | None], rounds: int, *, follow: bool = False) -> None:
        end = self.recorder.effort.now() + SECONDS
        for call in list(filter(None, calls)) * rounds:
            if self.recorder.effort.now() > end:
                return
            with suppress(Exception):
                result = call()
                if follow and inspect.isfunction(result):
                    self._repeat([self._working(result)], 3)

    def _working(self, function: Any) -> Maker | None:
        """Return a way to call it, with fresh values each time, on which it does not raise."""
        try:
            wanted, positional = _required(function)
        except (TypeError, ValueError):
            return None
        guesses = product(*(enumerate(self._makers(parameter)) for parameter in wanted))
        likeliest = sorted(islice(guesses, 5000), key=lambda guess: sum(n for n, _ in guess))
        for guess in likeliest[:MAX_GUESSES]:
            makers = {p.name: maker for p, (_, maker) in zip(wanted, guess, strict=True)}
            call = partial(_call, function, makers, positional)
            if self.recorder.effort.now() < self.deadline:
                with suppress(Exception), self.recorder.paused():
                    call()
                    return call
        return None

    def _makers(self, parameter: inspect.Parameter) -> list[Maker]:
        name, recorder = parameter.name, self.recorder
        settings = [value for value in vars(recorder.nb).values() if type(value) is dict]
        sibling = getattr(recorder.last_passed.get("self"), "__dict__", {})
        groups = recorder.last_passed, vars(recorder.nb), sibling, *settings
        names = [name, NEXT.sub("", name)]
        known = [group[n] for n in dict.fromkeys(names) for group in groups if n in group]
        makers: list[Maker] = [partial(_like, value) for value in known[:MAX_KNOWN]]
        annotation = str(parameter.annotation)
        kinds = [kind for kind in vars(recorder.nb).values() if isinstance(kind, type)]
        kinds = [kind for kind in kinds if recorder.memory.is_own(kind) and kind not in self.making]
        if meant := [kind for kind in kinds if kind.__name__ == annotation]:
            makers = [make for make in makers if isinstance(make(), meant[0])]
        elif not makers:
            meant = [kind for kind in kinds if _is_called(kind, name)][-MAX_KNOWN:]
        for kind in meant:
            self.making.add(kind)
            makers += filter(None, [self._working(kind)])
            self.making.remove(kind)
        return makers + usual_values(name, annotation, vars(recorder.nb))


def _is_called(kind: type, name: str) -> bool:
    """Whether an object of this class may go by this name, as a `ReplayBuffer` by `buffer`."""
    if name in ("env", "environment"):
        return hasattr(kind, "reset") and hasattr(kind, "step")
    word = name.rpartition("_")[2].lower().replace("cfg", "config")
    return len(word) > 2 and kind.__name__.lower().endswith(word)


def _required(function: Any) -> tuple[list[inspect.Parameter], int]:
    """Return the parameters with no default, and how many of them go by position.

    A constructor that takes `**kwargs` hands them on to its parent's.
    """
    parameters = inspect.signature(function).parameters.values()
    variable = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    own = {p.name: p for p in parameters if p.default is p.empty and p.kind not in variable}
    positional = sum(p.kind is not p.KEYWORD_ONLY for p in own.values())
    if isinstance(function, type) and any(p.kind is p.VAR_KEYWORD for p in parameters):
        with suppress(TypeError, ValueError):
            own |= {p.name: p for p in _required(function.__mro__[1])[0] if p.name not in own}
    return list(own.values()), positional


def _call(function: Any, makers: dict[str, Maker], positional: int) -> Any:
    return invoke(function, {name: make() for name, make in makers.items()}, positional)


def _like(value: Any) -> Any:
    """Data is copied, since the call may change it, and a flag is tried both ways."""
    if isinstance(value, bool):
        return random.random() < 0.3
    is_data = type(value) in ATOMS or isinstance(value, np.ndarray | list | dict)
    return deepcopy(value) if is_data else value

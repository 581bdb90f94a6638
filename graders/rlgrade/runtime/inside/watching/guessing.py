"""Find values for a function's parameters. The solution decides: a guess that raises is dropped.

Each gets what other calls or the notebook hold under its name, an object of a class that fits, or
else a usual value for such a name.
"""

import dis
import inspect
import random
import re
from contextlib import suppress
from copy import deepcopy
from functools import partial
from itertools import islice, pairwise, product
from numbers import Integral
from types import FunctionType
from typing import Any

import numpy as np

from rlgrade.runtime.inside.watching.inputs import mentions
from rlgrade.runtime.inside.watching.memory import Memory
from rlgrade.runtime.inside.watching.recorder import Recorder
from rlgrade.runtime.inside.watching.task import WORLD, Maker, suit
from rlgrade.runtime.inside.watching.usual import usual_values
from rlgrade.runtime.recipes.building import invoke
from rlgrade.runtime.recipes.describing import ATOMS

SECONDS = 1.0
MAX_GUESSES, MAX_KNOWN = 80, 3
NEXT = re.compile(r"^(next|new)_|_(next|prime)$")
LEARNER = re.compile(r"(?i)agent|learner|algo|policy|solver|player|strategy")
OF_DATA = {*dir(np.ndarray), *dir(dict), *dir(list), *dir(str)}


class Guesser:
    def __init__(self, recorder: Recorder, subject: Any) -> None:
        self.recorder, self.memory, self.names = recorder, recorder.memory, vars(recorder.nb)
        self.subject = subject  # the graded function or class
        self.making: set[type] = set()  # classes whose objects are being made for a parameter
        self.deadline = recorder.effort.now() + 2 * SECONDS

    def works(self, call: Maker) -> bool:
        if self.recorder.effort.now() < self.deadline:
            with suppress(Exception, SystemExit), self.recorder.paused():
                if inspect.isgenerator(result := call()):
                    next(result)
                return True
        return False

    def working(self, function: Any) -> Maker | None:
        """Return a way to call it, with fresh values each time, on which it does not raise."""
        names = required(function)
        lent = self._similar_calls(function, set(names))
        lendable = {name for call in lent for name in call}
        # Calls that all have one action show little. Take others, with each outcome as often.
        if stuck := {name for name in names if _is_one_action(name, lent)}:
            lent = list({repr([call.get(name) for name in names]): call for call in lent}.values())
        choices = [[None] * (n in lendable - stuck) + self._makers(function, n) for n in names]
        guesses = islice(product(*map(enumerate, choices)), 5000)
        for guess in sorted(guesses, key=lambda guess: sum(n for n, _ in guess))[:MAX_GUESSES]:
            makers = {name: maker for name, (_, maker) in zip(names, guess, strict=True)}
            if self.works(call := partial(_call, function, makers, lent)):
                return call
        return None

    def _similar_calls(self, function: Any, names: set[str]) -> list[dict[str, Any]]:
        """Return the calls of a namesake in another class, or of what shares most parameters."""
        own = "__init__" if isinstance(function, type) else getattr(function, "__name__", "")
        best, found = 1.5, []
        for code, calls in self.memory.heard.items():
            shared = names & calls[0].keys()
            score = sum(1 if len(n) > 1 else 0.8 for n in shared) + (code.co_name == own)
            if score + (shared == names) * 0.6 >= best:
                best, found = score + (shared == names) * 0.6, calls
        return found

    def _makers(self, function: Any, name: str) -> list[Maker | None]:
        last = self.recorder.last_passed
        settings = [value for value in self.names.values() if type(value) is dict]
        groups = last, self.names, getattr(last.get("self"), "__dict__", {}), *settings
        spellings = dict.fromkeys([name, NEXT.sub("", name), name.upper()])
        known = [group[n] for n in spellings for group in groups if n in group]
        annotation = str(_parameters(function)[name].annotation)
        kinds = [kind for kind in self.names.values() if isinstance(kind, type)]
        kinds = [kind for kind in kinds if self.memory.is_own(kind) and kind not in self.making]
        if meant := [k for k in kinds if annotation in (base.__name__ for base in k.__mro__)]:
            known = [value for value in known if isinstance(value, tuple(meant))]
        else:
            used = _attributes_read(function, name)
            meant = [kind for kind in kinds if self._fits(kind, name, used)]
        if self.subject in meant or (self.subject in kinds and LEARNER.search(name)):
            known, meant = [], [self.subject]
        known += [value for value in self.names.values() if type(value) in meant]
        makers: list[Maker | None] = [partial(_like, value) for value in known[:MAX_KNOWN]]
        for kind in meant[::-1][:MAX_KNOWN]:
            self.making.add(kind)
            makers += filter(None, [self.working(kind)])
            self.making.remove(kind)
        return [*makers, *usual_values(name, annotation, required(function))]

    def _fits(self, kind: type, name: str, used: set[str]) -> bool:
        """Whether it has what is read of it, or else goes by the name, as a `ReplayBuffer` may."""
        if used - OF_DATA:
            methods = own_methods(self.memory, kind).values()
            has = {*dir(kind), *getattr(kind, "__annotations__", ())}
            return used <= has.union(*(mentions(method.__code__)[1] for method in methods))
        if WORLD.search(name):
            return hasattr(kind, "step") or bool(WORLD.search(kind.__name__))
        word = name.rpartition("_")[2].lower().replace("cfg", "config")
        return len(word) > 2 and kind.__name__.lower().endswith(word)


def _is_one_action(name: str, calls: list[dict[str, Any]]) -> bool:
    values = [call[name] for call in calls if isinstance(call.get(name), Integral)]
    return name in ("a", "action", "arm") and len(values) > 5 and len(set(values)) == 1


def own_methods(memory: Memory, kind: type) -> dict[str, FunctionType]:
    """In the order in which they are written."""
    members = {name: value for base in kind.__mro__[::-1] for name, value in vars(base).items()}
    found = {n: inspect.unwrap(m) for n, m in members.items() if isinstance(m, FunctionType)}
    return {name: f for name, f in found.items() if inspect.isfunction(f) and memory.is_own(f)}


def required(function: Any) -> list[str]:
    return [name for name, each in _parameters(function).items() if each.default is each.empty]


def _parameters(function: Any) -> dict[str, inspect.Parameter]:
    """A constructor that takes `**kwargs` hands them on to its parent's."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return {}
    own = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    if isinstance(function, type) and any(p.kind is p.VAR_KEYWORD for p in parameters):
        inherited = _parameters(function.__mro__[1]).items()
        own |= {n: p.replace(kind=p.KEYWORD_ONLY) for n, p in inherited if n not in own}
    return own


def _attributes_read(function: Any, name: str) -> set[str]:
    function = inspect.unwrap(
        vars(function).get("__init__", id) if isinstance(function, type) else function
    )
    steps = dis.get_instructions(function) if hasattr(function, "__code__") else ()
    return {
        second.argval
        for first, second in pairwise(steps)
        if second.opname in ("LOAD_ATTR", "LOAD_METHOD") and re.search("FAST|DEREF", first.opname)
        if name == (first.argval[-1] if type(first.argval) is tuple else first.argval)
    }


def _call(function: Any, makers: dict[str, Maker | None], lent: list[dict[str, Any]]) -> Any:
    """Those with no maker come from one of the `lent` calls. A world sets the others' sizes."""
    borrowed, values = random.choice(lent or [{}]), {}
    for name in sorted(makers, key=lambda name: not WORLD.search(name)):
        values[name] = make() if (make := makers[name]) else _like(borrowed[name])
        suit(values[name], name)
    parameters = _parameters(function)
    positional = sum(parameters[name].kind is not inspect.Parameter.KEYWORD_ONLY for name in makers)
    return invoke(function, {name: values[name] for name in makers}, positional)


def _like(value: Any) -> Any:
    """Data is copied, since the call may change it, and a flag is tried both ways."""
    if isinstance(value, bool):
        return random.random() < 0.3
    is_data = type(value) in ATOMS or isinstance(value, np.ndarray | list | dict)
    return deepcopy(value) if is_data else value

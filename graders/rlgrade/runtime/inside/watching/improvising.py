"""Make up calls for a graded name that the notebook never calls.

Inputs that the notebook's own code makes are the likeliest to be valid. So it tries in turn: a
driver that ran something similar, the code that would call the name, and only then the name itself.
"""

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from types import FunctionType
from typing import Any

from rlgrade.runtime.inside.watching.guessing import SECONDS, Guesser, own_methods, required
from rlgrade.runtime.inside.watching.inputs import mentions
from rlgrade.runtime.inside.watching.recorder import Recorder
from rlgrade.runtime.inside.watching.task import Maker, start_task, suit
from rlgrade.runtime.recipes.describing import is_world, look_up

CALLS = 12
ROUNDS = 400  # of an object's other methods, which may call this one once its memory has filled
MAX_TRIED = 3  # drivers, and callers
UNSAFE = re.compile(r"(?i)^_(?!_len__)|save|load|plot|render|show|print|close|clear|cleanup")
CHOOSES = re.compile(r"(?i)\.(\w+_)?(act|action|arm|choose|select|pull)$")
PREPARES = re.compile(r"(?i)(^|_)(reset|init|initiali[sz]e|setup)$")


def improvise(recorder: Recorder, name: str) -> None:
    recorder.origin = "improvised"
    for way in (_Improviser.drive, _Improviser.call_callers, _Improviser.call):
        if name in recorder.unseen() or (way is _Improviser.call and is_stuck(recorder, name)):
            with recorder.statement(recorder.memory.statement + 1, SECONDS / 4):
                start_task(recorder.memory)
                way(_Improviser(recorder, name), name)


def is_stuck(recorder: Recorder, name: str) -> bool:
    """Whether an agent has chosen one action all along, as a greedy one may."""
    watched = recorder.watched[name][-1]
    choices = watched.sampler.choices
    return len(choices) == 1 and None not in choices and _chooses(name, watched.original)


def _chooses(name: str, function: Any) -> bool:
    return bool(CHOOSES.search(name)) and required(function) == ["self"]


class _Improviser:
    def __init__(self, recorder: Recorder, name: str) -> None:
        self.recorder, self.memory, self.names = recorder, recorder.memory, vars(recorder.nb)
        self.subject = look_up(recorder.nb, name.partition(".")[0])
        self.guesser = Guesser(recorder, self.subject)
        self.world: Any = None  # the object whose methods are being called, if it is one

    def drive(self, _: str) -> None:
        """Make a call again, the innermost first, with the name in the place of one like it."""
        drivers = (
            partial(self._again, function, calls[-1], parameter, maker)
            for code, calls in reversed(list(self.memory.heard.items()))
            if (function := self.names.get(code.co_qualname))
            if not UNSAFE.search(code.co_name)
            for parameter, value in calls[-1].items()
            if (maker := self._in_place_of(value))
        )
        for driver in islice(drivers, MAX_TRIED):
            if self.guesser.works(driver):
                return self._repeat([driver], 3)

    def _again(self, function: Any, arguments: dict[str, Any], parameter: str, make: Maker) -> None:
        function(**arguments | {parameter: make()})

    def _in_place_of(self, value: Any) -> Maker | None:
        subject = self.subject
        if not isinstance(subject, type):
            is_alike = isinstance(value, FunctionType) and required(value) == required(subject)
            return (lambda: subject) if is_alike else None
        ours = {n for n in own_methods(self.memory, subject) if not n.startswith("_")}
        theirs = own_methods(self.memory, value if isinstance(value, type) else type(value))
        if len(ours & theirs.keys()) * 2 <= len(ours):
            return None
        return (lambda: subject) if isinstance(value, type) else self.guesser.working(subject)

    def call_callers(self, name: str) -> None:
        """Those that no other code calls come first, since they hold most that must fit."""
        words, callers = {name.rpartition(".")[2]}, list[str]()
        for _ in range(2):
            found = [n for n, code in self._functions(name) if words & mentions(code)[1]]
            callers = [*(n for n in found if n not in callers), *callers]
            words = {caller.rpartition(".")[2] for caller in found}
        for caller in sorted(callers, key=lambda caller: "." in caller)[: 2 * MAX_TRIED]:
            if not self.recorder.has_seen(name):
                self.call(caller)

    def _functions(self, name: str) -> Iterator[tuple[str, Any]]:
        """Yield the code that might call it. Its own object's methods have their turn later."""
        for other, value in self.names.items():
            if isinstance(value, type) and not isinstance(self.subject, type):
                methods = own_methods(self.memory, value).items()
                yield from ((f"{other}.{n}", f.__code__) for n, f in methods if n != "__init__")
            elif isinstance(value, FunctionType) and other != name and not UNSAFE.search(other):
                inner = inspect.unwrap(value)
                yield from [(other, inner.__code__)] if self.memory.is_own(inner) else []

    def call(self, name: str) -> None:
        owner, _, method = name.partition(".")
        value, working = self.names[owner], self.guesser.working
        if not isinstance(value, type):
            return self._repeat([working(value)], CALLS, follow=True)
        chooses = _chooses(name, getattr(value, method, None))
        life = self.memory.newest.get(value)
        construct = None if life and method and not chooses else working(value)
        if (instance := construct() if construct else life and life.instance) is None:
            return
        others = [n for n in own_methods(self.memory, value) if not UNSAFE.search(n)]
        for first in dict.fromkeys(
            [*filter(PREPARES.search, others), *["reset"] * is_world(instance)]
        ):
            self._repeat([working(getattr(instance, first))], 1)
        suit(instance)
        self.world = instance if is_world(instance) else None
        others = [n for n in others if n != method and not PREPARES.search(n)]
        # One that only chooses takes turns with the rest, so that it meets untried actions too.
        others = [method] * chooses + others
        calls = {other: working(getattr(instance, other)) for other in others}
        self._repeat([*calls.values()], ROUNDS if method else 2 * CALLS)
        # Some work only once the others have been called, as a memory's `sample` does.
        late = [other for other, call in calls.items() if not call]
        late += [method] if method and not self.recorder.has_seen(name) else []
        if late or not method:
            calls |= {other: working(getattr(instance, other)) for other in late}
            self._repeat([*calls.values()], CALLS if method else 3 * CALLS)

    def _repeat(self, calls: list[Maker | None], rounds: int, *, follow: bool = False) -> None:
        end = self.recorder.effort.now() + SECONDS
        for call in list(filter(None, calls)) * rounds:
            if self.recorder.effort.now() > end:
                return
            with suppress(Exception, SystemExit):
                result = call()
                if follow and inspect.isfunction(result):
                    self._repeat([self.guesser.working(result)], 3)
                elif inspect.isgenerator(result):
                    next(result)
                elif self.world and type(result) is tuple and True in result[2:4]:
                    self.world.reset()  # no step may follow an ending

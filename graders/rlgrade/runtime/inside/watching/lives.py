"""Follow objects of the graded classes: the calls made on them, and the attributes read."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any

from rlgrade.runtime.inside.observing import fingerprint
from rlgrade.runtime.inside.watching.cutting import Cutter
from rlgrade.runtime.inside.watching.memory import Life, Memory, Passed, frozen, passed
from rlgrade.runtime.inside.watching.sampling import is_due
from rlgrade.runtime.recipes.budgets import (
    CAPACITY,
    QUICK,
    Loops,
    budgets_in,
    capped,
    quick_count,
    rounds_made,
)
from rlgrade.runtime.recipes.describing import name_of

ROOM = 120_000  # for the arguments of one method's calls in one life
SECONDS = 0.25  # that those calls may take
LEAST_COST = 400  # of one call, so that the room holds 300 at most
UNFOLLOWED = {"__getattr__", "__getattribute__", "__setattr__", "__del__", "__repr__", "__str__"}
UNFOLLOWED |= {"__hash__", "__eq__", "__getstate__", "__setstate__", "__deepcopy__"}


class Lives:
    def __init__(self, memory: Memory, cutter: Cutter) -> None:
        self.memory, self.cutter, self.running = memory, cutter, cutter.running
        self.paused = False
        self.touched: dict[int, Life] = {}
        self.on_entry: Callable[[str], None] = lambda name: None
        self._ours: set[Any] = set()

    def follow(self, kind: type) -> None:
        """May be called again, since `%%add_to` gives a class more methods later."""
        self._wrap(kind, "__init__", self._constructor)
        if not self.memory.is_by_calls(kind):
            return
        bases = [base for base in kind.__mro__ if self.memory.is_own(base)]
        for name in {name for base in bases for name in vars(base)} - UNFOLLOWED - {"__init__"}:
            if isinstance(inspect.getattr_static(kind, name), FunctionType):
                self._wrap(kind, name, self._method)
        self._wrap(kind, "__getattribute__", self._reader)
        self._wrap(kind, "__setattr__", self._writer)

    def _wrap(self, kind: type, name: str, wrapper: Callable[[Any, str], Any]) -> None:
        if (method := inspect.getattr_static(kind, name)) not in self._ours:
            self._ours.add(wrapped := wraps(method)(wrapper(method, name)))
            setattr(kind, name, wrapped)

    def _constructor(self, method: Any, _: str) -> Any:
        def construct(instance: Any, /, *args: Any, **kwargs: Any) -> None:
            if id(instance) in self.memory.lives:
                method(instance, *args, **kwargs)
                return
            born = passed(method, args, kwargs, skip=1)
            for name in filter(CAPACITY.fullmatch, born.arguments):
                born.arguments[name] = capped(born.arguments[name])
            if self.memory.is_by_calls(type(instance)):
                born.arguments = frozen(born.arguments, [0])
            life = self.memory.lives[id(instance)] = Life(instance, born)
            self._within(life, method, args, kwargs)
            self.memory.newest[type(instance)] = life
            self.touched |= {} if self.paused else {id(instance): life}

        return construct

    def _method(self, method: Any, name: str) -> Any:
        def call(instance: Any, /, *args: Any, **kwargs: Any) -> Any:
            life = self.memory.lives.get(id(instance))
            if life is None or life.depth or self.paused:
                return method(instance, *args, **kwargs)
            life.seen[name] += 1
            # A method that only reads is kept now and then, and one that changes it every time.
            is_reader = name not in life.room
            if not (is_due(life.seen[name]) if is_reader else life.room[name] > 0):
                return self._within(life, method, args, kwargs)
            later, size = passed(method, args, kwargs, skip=1), [0]
            later.arguments, later.method = frozen(later.arguments, size), name
            before = is_reader and fingerprint(instance)
            with self.cutter.timing() as took:
                result = self._within(life, method, args, kwargs)
            seconds = _shortened(method, later, took.seconds, took.loops)
            life.seconds, life.loops = life.seconds + seconds, life.loops + took.loops
            cost = max(size[0], LEAST_COST, round(seconds / SECONDS * ROOM))
            if not is_reader or seconds > QUICK or fingerprint(instance) != before:
                life.room[name] = life.room.get(name, ROOM) - cost
            life.calls.append(later)
            self.touched[id(instance)] = life
            return result

        return call

    def _within(self, life: Life, method: Any, args: Any, kwargs: Any) -> Any:
        self.on_entry(name := name_of(type(life.instance)))
        self.running.append(name)
        life.depth += 1
        try:
            return method(life.instance, *args, **kwargs)
        finally:
            life.depth -= 1
            self.running.pop()

    def _reader(self, method: Any, _: str) -> Any:
        def read(instance: Any, name: str) -> Any:
            frame = sys._getframe(1)
            if self.memory.is_given(frame.f_code.co_filename, frame.f_lineno):
                self.memory.public.setdefault(name_of(type(instance)), set()).add(name)
            return method(instance, name)

        return read

    def _writer(self, method: Any, _: str) -> Any:
        def write(instance: Any, name: str, value: Any) -> None:
            method(instance, name, value)
            life, frame = self.memory.lives.get(id(instance)), sys._getframe(1)
            is_given = self.memory.is_given(frame.f_code.co_filename, frame.f_lineno)
            if life and is_given and not life.depth and life.room.setdefault(f"={name}", 50):
                life.room[f"={name}"] -= 1
                arguments = {"name": name, "value": frozen(value, [0])}
                life.calls.append(Passed(arguments, 2, "__setattr__"))

        return write


def _shortened(method: Any, call: Passed, seconds: float, loops: Loops) -> float:
    """Give a method that trains fewer rounds, and return the seconds that it then takes."""
    if not loops:
        return seconds
    defaults = {name: p.default for name, p in inspect.signature(method).parameters.items()}
    numbers = {k: value for k, value in (defaults | call.arguments).items() if type(value) is int}
    if not (budgets := budgets_in(numbers, loops)):
        return seconds
    [name] = budgets[0]
    each = seconds / rounds_made(numbers[name], loops)
    count = call.arguments[name] = min(quick_count(each), numbers[name])
    return count * each


def public_attributes(memory: Memory) -> dict[str, list[str]]:
    """For each class that students write, the data that given lines read of its objects."""
    found = {}
    for kind in filter(memory.is_by_calls, memory.newest):
        read = memory.public.get(name_of(kind), set())
        data = (n for n in read if not inspect.isroutine(inspect.getattr_static(kind, n, None)))
        found[name_of(kind)] = sorted(name for name in data if not name.startswith("__"))
    return found

"""One end of the conversation between a student's kernel and the solution's."""

import builtins
import inspect
import operator
import signal
import sys
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from types import ModuleType
from typing import Any

import numpy as np

from rlgrade.runtime.inside.agent import Agent
from rlgrade.runtime.inside.forwarding.crossing import Guarded, Receiver, Sender
from rlgrade.runtime.inside.forwarding.proxy import Container, Proxy
from rlgrade.runtime.inside.forwarding.shared import Shared
from rlgrade.runtime.inside.messages import MAX_REPLY_BYTES, Relayed
from rlgrade.runtime.inside.tensors import is_tensor
from rlgrade.runtime.recipes.describing import TooLarge
from rlgrade.runtime.recipes.model import Made
from rlgrade.runtime.recipes.packing import pack, unpack

PLAIN = (list, dict, set, np.ndarray)
FAILED = pack((("raise", "RuntimeError"), [], 0, [], []))
READING: dict[str, Callable[..., Any]] = {
    "getattr": getattr,
    "getitem": operator.getitem,
    "contains": operator.contains,
    "len": len,
    "tuple": tuple,
}
RUNNING: dict[str, Callable[..., Any]] = {"call": operator.call, "next": next}
WRITING: dict[str, Callable[..., Any]] = {
    "setattr": setattr,
    "setitem": operator.setitem,
    "delitem": operator.delitem,
}


class Link:
    is_solution = False

    def __init__(self, nb: ModuleType, classes: list[str]) -> None:
        self.nb, self.classes, self.shared = nb, classes, Shared()
        self.exported: dict[int, Any] = {}  # by handle
        self.imported: dict[int, Any] = {}
        self.handles: dict[int, int] = {}  # of the imported, by id
        self.origins: dict[int, Shared] = {}  # of the solution's handles
        self.depth, self.trouble, self.is_intricate = 0, "", False
        self._numbers = count(1 + self.is_solution, 2)
        self._read: dict[Any, Any] = {}  # what the other side said, since it last ran any code

    def export(self, value: Any) -> Made:
        handle = -id(value) if self.is_solution else id(value)
        self.exported[handle] = value
        if self.is_solution:
            self.origins.setdefault(handle, self.shared)
        kind = "container" if isinstance(value, Sized) else "object"
        kind = "routine" if inspect.isroutine(value) else kind
        kind = "iterator" if isinstance(value, Iterator) else kind
        return Made("remote", kind, facts={"handle": handle})

    def handle_of(self, value: Any) -> int | None:
        return self.handles.get(id(value))

    def is_shared(self, value: Any) -> bool:
        return id(value) in self.shared.numbers

    def tensors(self) -> list[Any]:
        return list(filter(is_tensor, self.shared.objects.values()))

    def doubt(self, reason: str) -> None:
        self.trouble = self.trouble or reason

    def remote(self, recipe: Made) -> Any:
        handle = recipe.facts["handle"]
        if recipe.name == "yours":
            return self.exported[handle]
        if handle not in self.imported:
            made = self.imported[handle] = _stand_for(recipe.name, partial(self._use, handle))
            self.handles[id(made)] = handle
            if not self.is_solution:
                self.origins[handle] = self.shared
        return self.imported[handle]

    def _use(self, handle: int, method: str, /, *args: Any, **kwargs: Any) -> Any:
        key = (handle, method, args) if self.is_solution and _is_hashable(args) else None
        if key in self._read:
            if id(found := self._read[key]) not in self.shared.recent:
                self.shared.watch(found)
                self.shared.start_watching()
            return found
        result = self.ask(("use", handle, method, list(kwargs)), [*args, *kwargs.values()])
        if method not in READING:
            self._read = {k: v for k, v in self._read.items() if inspect.isroutine(v)}
        elif key:
            self._read[key] = result
        return result

    def ask(self, head: tuple[Any, ...], values: list[Any]) -> Any:
        """Send a request, and answer the other side's own until the reply comes."""
        with self._call() as is_outermost:
            data = self._encode(head, values, pin=is_outermost)
            while True:
                data = Agent.running.exchange(self.message(data))
                head, values = self._decode(unpack(data))
                if head[0] == "return":
                    return self._returned(head, values)
                if head[0] == "raise":
                    raise _exception(head[1])
                data = self.answer(head, values)

    def message(self, data: bytes) -> Relayed:
        trouble, self.trouble = self.trouble, ""
        return Relayed(data, trouble)

    def _returned(self, head: tuple[Any, ...], values: list[Any]) -> Any:
        if not self.is_solution:  # the globals that the solution has set
            vars(self.nb).update(zip(head[1], values[1:], strict=True))
        return values[0]

    @contextmanager
    def _call(self) -> Iterator[bool]:
        """Yield whether the call is an outermost one, which starts with nothing shared."""
        if not self.depth:
            self.shared = Shared()
            self._read.clear()
        self.depth += 1
        try:
            with _uninterrupted(self.depth == 1):
                yield self.depth == 1
        finally:
            self.depth -= 1
            if self.depth or self.origins:  # or else nothing that has crossed is used again
                self.shared.start_watching()

    def answer(self, head: tuple[Any, ...], values: list[Any]) -> bytes:
        self.shared.start_watching()
        try:
            result, set_globals = self._perform(head, values)
        except Exception as error:
            if self.is_solution and self.is_intricate and not isinstance(error, StopIteration):
                self.doubt("it did not work on the objects that it was given")
            kind = next(k for k in type(error).__mro__ if k.__module__ == "builtins")
            return self._encode(("raise", kind.__name__), [])  # its text might quote the solution
        return self._encode(("return", list(set_globals)), [result, *set_globals.values()])

    def _perform(self, head: tuple[Any, ...], values: list[Any]) -> tuple[Any, dict[str, Any]]:
        _, handle, method, keywords = head
        allowed = RUNNING if self.is_solution else RUNNING | READING | WRITING
        args, kwargs = split(values, keywords)
        return allowed[method](self.exported[handle], *args, **kwargs), {}

    def _encode(self, head: tuple[Any, ...], values: list[Any], *, pin: bool = False) -> bytes:
        sender, shared = Sender(self), self.shared
        try:
            recipes = [sender(value) for value in values]
            used = [*sender.returned, *([head[1]] if head[0] == "use" else [])]
            self._resume(used)
            changed = shared.changed()
            recipes += map(sender, changed)
            numbered = []
            for value, recipe in sender.seen.values():
                if isinstance(recipe, PLAIN) or getattr(recipe, "kind", "remote") != "remote":
                    shared.add(shared.numbers.get(id(value)) or next(self._numbers), value)
                    numbered.append((shared.numbers[id(value)], recipe))
            data = pack((head, used, len(values), recipes, numbered))
            if len(data) > MAX_REPLY_BYTES - 10_000:
                raise TooLarge
        except Exception:
            self.doubt("what passes between them is too large, or cannot be copied")
            return FAILED
        for index, value in enumerate([*values, *changed]):
            shared.watch(value, pin=pin and index < len(values))
        return data

    def _resume(self, handles: list[int]) -> None:
        for handle in handles:
            if self.origins.get(handle, self.shared) is not self.shared:
                self.shared.include(self.origins[handle])

    def _decode(self, message: Any, *, pin: bool = False) -> tuple[tuple[Any, ...], list[Any]]:
        head, used, length, recipes, numbered = message
        self._resume(used)
        receiver, shared = (Guarded if self.is_solution else Receiver)(self), self.shared
        known = [(shared.objects[n], recipe) for n, recipe in numbered if n in shared.objects]
        for value, recipe in known:
            receiver.keep(recipe, value)
        for value, recipe in known:
            receiver.refill(value, recipe)
        values = [receiver(recipe) for recipe in recipes]
        for number, recipe in numbered:
            if id(recipe) in receiver.built:
                shared.add(number, receiver.built[id(recipe)])
        for index, value in enumerate(values):
            shared.watch(value, pin=pin and index < length)
        self.is_intricate |= any(not isinstance(value, PLAIN) for value in receiver.built.values())
        return head, values[:length]


def split(values: list[Any], keywords: list[str]) -> tuple[list[Any], dict[str, Any]]:
    """The last values are those of the keywords."""
    count = len(values) - len(keywords)
    return values[:count], dict(zip(keywords, values[count:], strict=True))


def _is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _stand_for(kind: str, use: Callable[..., Any]) -> Any:
    def function(*args: Any, **kwargs: Any) -> Any:
        return use("call", *args, **kwargs)

    def generator() -> Iterator[Any]:
        with suppress(StopIteration):
            while True:
                yield use("next")

    if kind == "iterator":
        return generator()
    return function if kind == "routine" else (Container if kind == "container" else Proxy)(use)


def _exception(name: str) -> Exception:
    kind = getattr(builtins, name, None)
    with suppress(TypeError):
        if isinstance(kind, type) and issubclass(kind, Exception):
            return kind("raised in the correct version of a helper")
    return RuntimeError(name)


@contextmanager
def _uninterrupted(wanted: bool) -> Iterator[None]:
    """Forwarding is not the student's time, and an interruption would garble the channel."""
    timers = (
        [signal.ITIMER_PROF, signal.ITIMER_VIRTUAL] if wanted and sys.platform != "win32" else []
    )
    paused = [(timer, signal.setitimer(timer, 0)) for timer in timers]
    try:
        yield
    finally:
        for timer, (left, interval) in paused:
            signal.setitimer(timer, left, interval)

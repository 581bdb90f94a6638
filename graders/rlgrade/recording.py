"""Recorded results, which a kit holds in place of code that would give an answer away.

A result is filed under all that its call was given. A call that differs in any way, as it may with
other versions of the libraries, therefore finds nothing, and never another call's result.
"""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from functools import partial, wraps
from hashlib import sha256
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any, NoReturn

import numpy as np

RECORDING = "rlgrade-kit.pickle"
KIT_SEED = 1_618_033
A_FUNCTION = b""  # in place of a result that is a function, whose calls are recorded in turn


class NotRecorded(BaseException):
    """Not an `Exception`, which a check might catch and take for the student's mistake."""


def withheld(*_: object, **__: object) -> NoReturn:
    """What is left in a kit of a function's body."""
    raise NotRecorded("the kit holds no result for this call")


class Recording:
    """That of an assignment's folder. Only a kit has one; an empty file asks for it to be made."""

    def __init__(self, folder: Path) -> None:
        path = folder / RECORDING
        data = path.read_bytes() if path.is_file() else None
        self.exists, self.is_open = data is not None, data == b""
        self.results: dict[bytes, bytes | None] = pickle.loads(data) if data else {}
        self.check = ""
        self.gaps: set[str] = set()  # the checks that, when last run, needed what it lacks
        self.asked: dict[str, set[bytes | None]] = {}  # by each check, while it is being made

    @contextmanager
    def during(self, check: str) -> Iterator[None]:
        self.check, token = check, current.set(self if self.exists else None)
        self.gaps.discard(check)
        try:
            yield
        except NotRecorded:
            self.gaps.add(check)
        finally:
            current.reset(token)

    def result(self, call: Callable[[], str], compute: Callable[[], Any]) -> Any:
        """`call()` describes the call, and tells afterwards whether it changed an argument."""
        try:
            before = call()
        except (NotRecorded, RecursionError, ValueError):  # the last is for an unset variable
            self._note(None)
            return compute()
        key = sha256(before.encode()).digest()[:12]
        self._note(key)
        if self.is_open:
            result = compute()
            with suppress(NotRecorded, pickle.PicklingError, AttributeError, TypeError):
                self._keep(key, result, is_pure=call() == before)
        elif (data := self.results.get(key)) is None:
            return compute()
        else:
            result = pickle.loads(data) if data else withheld
        return recorded(result, key) if callable(result) else result

    def holds_all_of(self, check: str) -> bool:
        """Whether every result that the check asked for could be recorded."""
        return all(key and self.results.get(key) is not None for key in self.asked.get(check, ()))

    def _note(self, key: bytes | None) -> None:
        if self.is_open:
            self.asked.setdefault(self.check, set()).add(key)

    def _keep(self, key: bytes, result: Any, *, is_pure: bool) -> None:
        """A call that works in place, or that has given two results, is marked as unknown."""
        data = A_FUNCTION if callable(result) else pickle.dumps(result, protocol=4)
        earlier = self.results.setdefault(key, data)
        differs = (
            earlier and earlier != data and described(pickle.loads(earlier)) != described(result)
        )
        if differs or not is_pure:
            self.results[key] = None


current: ContextVar[Recording | None] = ContextVar("recording", default=None)


def is_recording() -> bool:
    """Whether a kit is being made, for which a check also asks what only wrong answers need."""
    return bool((recording := current.get()) and recording.is_open)


def recorded(
    function: Callable[..., Any], label: object = None, other: Callable[[Any], str] = withheld
) -> Callable[..., Any]:
    """Return the function, with its results filed under `label`, by default itself."""
    label = label or function

    @wraps(function)
    def replayed(*args: Any, **kwargs: Any) -> Any:
        recording, compute = current.get(), partial(function, *args, **kwargs)
        # What an algorithm calls on its way is never asked for in a kit.
        if recording is None or _is_reference(sys._getframe(1).f_globals):
            return compute()
        return recording.result(lambda: described([label, args, kwargs], other), compute)

    vars(replayed)["recorded_as"] = label
    return replayed


def described(value: Any, other: Callable[[Any], str] = withheld) -> str:
    """Return the same text on any machine, whose last digits may differ. `other` does the rest."""
    parts: Any
    match value:
        case float():
            return f"{value + 0.0:.12g}"
        case None | int() | str() | bytes() | range():
            return repr(value)
        case np.ndarray() | np.generic():
            return f"np {described(value.tolist(), other)}"
        case set() | frozenset():
            return str(sorted(described(item, other) for item in value))
        case list() | tuple():
            parts = value
        case dict():
            parts = value.items()
        case partial():
            parts = value.func, value.args, value.keywords
        case MethodType():
            parts = value.__func__, value.__self__
        case FunctionType() if hasattr(value, "recorded_as"):
            return described(value.recorded_as, other)
        case FunctionType():
            is_known = value.__name__ != "<lambda>" or _is_reference(value.__globals__)
            name = f"{value.__module__.split('.')[-1]}.{value.__qualname__}"
            held = [cell.cell_contents for cell in value.__closure__ or ()]
            parts = name if is_known else other(value), held, value.__defaults__
        case _ if is_dataclass(value) and not isinstance(value, type):
            parts = [
                type(value).__name__,
                *(getattr(value, f.name) for f in fields(value) if f.repr),
            ]
        case _:
            return other(value)
    return f"({', '.join([described(part, other) for part in parts])})"


def _is_reference(namespace: dict[str, Any]) -> bool:
    return str(namespace.get("__name__")).startswith("rlreference.")

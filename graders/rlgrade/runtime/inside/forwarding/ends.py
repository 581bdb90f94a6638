"""What the grader sets up in each of the two kernels."""

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from rlgrade.runtime.inside.agent import Agent
from rlgrade.runtime.inside.forwarding.crossing import is_supplied_code
from rlgrade.runtime.inside.forwarding.link import FAILED, Link, split
from rlgrade.runtime.inside.messages import Relayed
from rlgrade.runtime.recipes.describing import look_up
from rlgrade.runtime.recipes.packing import unpack

_student: Link | None = None


def forwarded(
    nb: ModuleType, name: str, reads: list[str], classes: list[str]
) -> Callable[..., Any]:
    """Return a stand-in. Each call takes along the student's values of the given names it reads."""
    global _student
    link = _student = _student or Link(nb, classes)

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        link.nb, names = nb, vars(nb)
        given = [n for n in reads if n in names and _is_data(names[n])]
        values = [*args, *kwargs.values(), *(names[n] for n in given)]
        return link.ask(("stand in", name, list(kwargs), given), values)

    return stand_in


def _is_data(value: Any) -> bool:
    is_code = inspect.isroutine(value) or isinstance(value, type | ModuleType)
    return not is_code or is_supplied_code(value)


class _Solution(Link):
    is_solution = True

    def __init__(self, nb: ModuleType, classes: list[str], offered: dict[str, list[str]]) -> None:
        super().__init__(nb, classes)
        self.offered = offered  # each name, with the given names that it reads

    def serve(self, data: bytes) -> Relayed:
        try:
            message = unpack(data)
            with self._call():
                self.is_intricate = message[0][0] == "use"
                head, values = self._decode(message, pin=True)
                reply = self.answer(head, values)
        except Exception:
            self.doubt("what it was given could not be copied")
            reply = FAILED
        return self.message(reply)

    def _perform(self, head: tuple[Any, ...], values: list[Any]) -> tuple[Any, dict[str, Any]]:
        if head[0] != "stand in":
            return super()._perform(head, values)
        _, name, keywords, given = head
        values, theirs = split(values, given)
        theirs = {key: theirs[key] for key in self.offered[name] if key in theirs}
        args, kwargs = split(values, keywords)
        function, names = look_up(self.nb, name), vars(self.nb)
        names.update(theirs)
        result = getattr(function, "fget", function)(*args, **kwargs)
        return result, {key: names[key] for key in theirs if names[key] is not theirs[key]}


def offer(nb: ModuleType, classes: list[str], offered: dict[str, list[str]]) -> None:
    Agent.running.on_relay = _Solution(nb, classes, offered).serve

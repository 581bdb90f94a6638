"""Listen to a real world, or make it answer from a script so that only the actions vary."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import ModuleType
from typing import Any

from rlgrade.runtime.inside.sampling.plans import ACTS, REPEATS, SAMPLER, Script, View
from rlgrade.runtime.inside.sampling.views import flatten
from rlgrade.runtime.recipes.building import Builder
from rlgrade.runtime.recipes.describing import Describer
from rlgrade.runtime.recipes.model import Made, Path, Recipe

MAX_TRACE = 12  # steps that are listed one by one
MAX_TAPE = 1500


class SteppedPastTheEnd(Exception):
    pass


class Playing:
    """One run through a script."""

    def __init__(self, nb: ModuleType, script: Script) -> None:
        self.nb, self.script = nb, script
        self.episode = self.time = 0
        self.log: list[tuple[tuple[int, int], Any]] = []  # where it stood, and what it did

    def take_over(self, world: Any) -> None:
        vars(world).update(reset=self.reset, step=self.step, render=lambda *_, **__: None)

    def reset(self, *_: object, **__: object) -> Any:
        if self.time:  # a second reset in a row changes nothing
            self.episode, self.time = (self.episode + 1) % len(self.script.steps), 0
        return Builder(self.nb)(self.script.resets[self.episode])

    def step(self, *args: Any, **kwargs: Any) -> Any:
        steps = self.script.steps[self.episode]
        if self.time >= len(steps) and self.script.ends[self.episode]:
            raise SteppedPastTheEnd(self.script.ends[self.episode])
        self.log.append(((self.episode, self.time), [*args, *kwargs.values()][-1]))
        self.time += 1
        return Builder(self.nb)(steps[(self.time - 1) % len(steps)])

    def add_acts(self, snapshot: Callable[[Any], Any], view: View) -> None:
        """A long run shows only how often an action was the one last taken at that point."""
        view[0, ACTS] = len(self.log)
        if len(self.log) <= MAX_TRACE:
            for time, (_, action) in enumerate(self.log):
                flatten(snapshot(action), (0, ACTS, time), view, sized=False)
            return
        last: dict[tuple[int, int], View] = {}
        for time, (point, action) in enumerate(self.log):
            flatten(snapshot(action), (), taken := View(), sized=False)
            third = 0, ACTS, REPEATS, 3 * time // len(self.log)
            view[third] = view.get(third, 0) + (last.get(point) == taken)
            last[point] = taken


def deal(nb: ModuleType, memory: Any, batch: Recipe) -> None:
    """Have a memory always give this batch, so that an update from it is certain."""
    vars(memory).update(dict.fromkeys(samplers(memory), lambda *_, **__: Builder(nb)(batch)))


def samplers(memory: Any) -> list[str]:
    kind = type(memory)
    return [name for name in filter(SAMPLER.fullmatch, dir(kind)) if callable(getattr(kind, name))]


class Tape:
    """What the first world that the code itself turns to has answered."""

    def __init__(self) -> None:
        self.answers: dict[Path | None, list[tuple[str, Any]]] = {}
        self._inside = False

    def listen(
        self, world: Any, where: Path | None = None, names: Iterable[str] = ("reset", "step")
    ) -> None:
        for name in names:
            vars(world)[name] = partial(self._heard, where, name, getattr(world, name))

    def _heard(self, where: Path | None, name: str, method: Any, /, *args: Any, **kw: Any) -> Any:
        if self._inside:  # a wrapper is passing the call on
            return method(*args, **kw)
        self._inside = True
        try:
            answer = method(*args, **kw)
        finally:
            self._inside = False
        if len(answers := self.answers.setdefault(where, [])) < MAX_TAPE:
            is_lazy = isinstance(answer, zip | map)  # as a batch's columns often are
            recipe = Describer()(answer := list(answer) if is_lazy else answer)
            answers.append((name, Made("generator", "", {"items": recipe}) if is_lazy else recipe))
        return answer


@contextmanager
def making(prepare: Callable[[Any], None], worlds: dict[str, Any]) -> Iterator[None]:
    """Pass each world that the code makes to `prepare`. `worlds` keeps them for other runs."""

    def make(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (key := repr((id(original), args, kwargs))) not in worlds:
            worlds[key] = original(*args, **kwargs)
        prepare(worlds[key])
        return worlds[key]

    with ExitStack() as undo:
        for library in filter(None, map(sys.modules.get, ("gym", "gymnasium"))):
            undo.callback(setattr, library, "make", library.make)
            vars(library)["make"] = partial(make, library.make)
        yield

"""The objects of which both kernels have a copy, and which of them have changed."""

from dataclasses import dataclass, field
from typing import Any

from rlgrade.runtime.inside.observing import fingerprint
from rlgrade.runtime.recipes.describing import ATOMS

RECENT = 8  # values that are watched for changes, besides the arguments of the outermost call


@dataclass
class Watch:
    value: Any
    when_it_crossed: object = None  # or None, as long as no code has run that could change it

    def now(self) -> object:
        return fingerprint(self.value, with_gradients=True)


@dataclass
class Shared:
    objects: dict[int, Any] = field(default_factory=dict)  # by a number that both sides know
    numbers: dict[int, int] = field(default_factory=dict)  # by id, like the two below
    pinned: dict[int, Watch] = field(default_factory=dict)
    recent: dict[int, Watch] = field(default_factory=dict)

    def include(self, origin: "Shared") -> None:
        """A closure or generator that is used again still holds its maker's arguments."""
        self.objects |= origin.objects
        self.numbers |= origin.numbers
        self.pinned |= origin.pinned

    def add(self, number: int, value: Any) -> None:
        self.objects[number], self.numbers[id(value)] = value, number

    def watch(self, value: Any, *, pin: bool = False) -> None:
        may_hold_one = type(value) is tuple and not ATOMS.issuperset(map(type, value))
        if id(value) in self.numbers or may_hold_one:
            group = self.pinned if pin or id(value) in self.pinned else self.recent
            group.setdefault(id(value), Watch(value)).when_it_crossed = None
            if len(self.recent) > RECENT:
                del self.recent[next(iter(self.recent))]

    def start_watching(self) -> None:
        """Call this before the notebook's code runs again."""
        for watch in (*self.pinned.values(), *self.recent.values()):
            watch.when_it_crossed = watch.when_it_crossed or watch.now()

    def changed(self) -> list[Any]:
        watches = [w for w in (*self.pinned.values(), *self.recent.values()) if w.when_it_crossed]
        return [watch.value for watch in watches if watch.now() != watch.when_it_crossed]

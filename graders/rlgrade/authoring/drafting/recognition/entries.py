"""What the catalogue says of one rule, and one way to cast its roles."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rlgrade.authoring.drafting.recognition.scene import Scene
from rlgrade.authoring.drafting.recognition.slots import Slot
from rlgrade.checks.student import Student

Settings = dict[str, str]  # a rule's keywords, with their values as source


class Role(NamedTuple):
    """A value that a rule gives or asks for.

    `forms` lists the expressions that could stand in a slot, or none if it holds another kind of
    value. Those of an output have `{}` for the slot.
    """

    name: str
    forms: Callable[[Slot, Scene], Sequence[str]]
    hint: str = "$^"  # names that are tried first
    is_optional: bool = False
    within: str = ""  # the entry's method that takes it, if any
    in_world: bool = False  # it may be an attribute of a world

    @property
    def optional(self) -> "Role":
        return self._replace(is_optional=True)

    @property
    def if_named(self) -> "Role":
        """Return the role as one that only a slot with a suitable name is tried in, if any."""
        return self.optional._replace(
            forms=lambda slot, scene: self.forms(slot, scene) if self.suits(slot.name) else ()
        )

    def of(self, method: str) -> "Role":
        return self._replace(within=method)

    def given_as(self, expression: str) -> "Role":
        """Return the role with this expression in place of its name."""

        def forms(slot: Slot, scene: Scene) -> list[str]:
            word = rf"(?<![\w.]){self.name}\b(?!=)"
            return [re.sub(word, expression, form) for form in self.forms(slot, scene)]

        return self._replace(forms=forms)

    def suits(self, name: str) -> bool:
        return bool(re.search(self.hint, name, re.IGNORECASE))


class Option(NamedTuple):
    value: str
    says: str = ""  # to students
    mistake: str = ""  # the code of a known mistake for which a solution needs this option
    unless: str = ""  # where that mistake does no harm
    proof: str = ""  # a stricter value that the solution must meet, to leave students a margin


class Convention(NamedTuple):
    """A setting. Its first option under which the solution passes `criteria` is taken."""

    setting: str
    criteria: tuple[str, ...]
    options: Sequence[Option]
    start: int = -1  # the option in force until then


class Cast(NamedTuple):
    slot: Slot
    expression: str


@dataclass(frozen=True)
class Entry:
    rule: str  # its class
    title: str
    hint: str  # names of questions for which it is tried first
    takes: str  # the adapter's arguments
    roles: Sequence[Role]
    gives: Sequence[Role]
    ending: str  # the adapter's last lines, with each of `gives` in braces
    opening: str = ""
    call: str = "result = {}"
    each: str = ""  # a loop, if the adapter makes many calls and lists their results
    varying: tuple[str, ...] = ()  # roles whose values differ from one of those calls to the next
    methods: dict[str, str] = field(default_factory=dict)  # of an object, with their arguments
    # Further outputs that a criterion of the same name can judge.
    extras: Sequence[Role] = ()
    # The rule's settings that cannot be settled one at a time. Each is tried in turn.
    variants: Callable[["Fit", Student], Iterable["Fit"]] = lambda fit, _: [fit]
    conventions: Callable[["Fit"], Sequence[Convention]] = lambda _: ()
    says: str = ""  # to students
    spare: tuple[str, ...] = ()  # criteria that a solution need not meet
    slips: tuple[str, ...] = ()  # findings of further mistakes that a solution may have
    judges: tuple[str, ...] = ()  # what a comparison of the rest must leave to the rule
    guards: bool = True  # the adapter must see to it that arguments come back unchanged
    draws: bool = False  # it cannot do without random numbers
    steps: bool = False  # it acts in a world that it is given
    picks_arguments: bool = False  # the rule passes only those that the adapter names
    watches: tuple[str, ...] = ()  # roles whose changes the rule sees, though no output is read
    quotes: tuple[str, ...] = ()  # roles whose names its findings quote
    given: tuple[str, ...] = ()  # roles for which the rule itself can edit a global


@dataclass(frozen=True)
class Fit:
    entry: Entry
    scene: Scene
    cast: dict[str, Cast]  # by role
    read: dict[str, Cast]  # the outputs, by role
    methods: dict[str, str] = field(default_factory=dict)  # the course's name for each
    settings: Settings = field(default_factory=dict)
    other_sizes: Settings = field(default_factory=dict)  # at which it is also tried
    weights: dict[str, float] = field(default_factory=dict)
    blanks: dict[str, str] = field(default_factory=dict)  # text for `$name` in the adapter
    opening: tuple[str, ...] = ()  # the adapter's first lines
    also_sets: dict[str, str] = field(default_factory=dict)  # globals that only an answer may read
    allowed: tuple[str, ...] = ()  # mistakes that cost nothing
    says: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    unjudged: tuple[str, ...] = ()  # criteria that were dropped
    remarks: tuple[str, ...] = ()  # what no criterion could judge
    gaps: tuple[str, ...] = ()  # the same, where a comparison with the solution can

    def having(self, **settings: object) -> "Fit":
        """Return a copy with these settings too. Text is source, so a string needs its quotes."""
        return self.adding(settings={name: str(value) for name, value in settings.items()})

    def adding(self, **more: object) -> "Fit":
        """Return a copy with more in these fields."""
        fields = dict(vars(self))
        for name, value in more.items():
            fields[name] = fields[name] | value if isinstance(value, dict) else fields[name] + value
        return Fit(**fields)

    def value(self, role: str, default: object = None) -> object:
        return self.cast[role].slot.value if role in self.cast else default

    @property
    def free(self) -> list[Slot]:
        """The slots that keep the course's own values."""
        used = [cast.slot for cast in self.cast.values()]
        return [slot for slot in self.scene.inputs if not any(map(slot.overlaps, used))]

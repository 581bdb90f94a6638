"""A solution on its way to becoming an assignment."""

import ast
from dataclasses import dataclass, field

from rlgrade.authoring.drafting.proposal import Proposal
from rlgrade.authoring.drafting.sheet import Definition, Sheet
from rlgrade.authoring.importing.draft import Item
from rlgrade.notebook.statements import suffix


@dataclass(eq=False)
class Asked:
    """A question whose answer is a name."""

    id: str
    written_as: str  # in its own cell or file
    file: str = ""
    name: str = ""  # by which checks reach it; another only if two files clash
    points: float = 1
    proposal: Proposal | None = None
    all_or_nothing: bool = False
    faults: tuple[int, int] | None = None
    reason: str = ""  # why it is marked by hand
    conventions: list[str] = field(default_factory=list)  # besides the draft's own
    warnings: list[str] = field(default_factory=list)

    @property
    def held_to(self) -> list[str]:
        said = [*self.proposal.conventions, *self.conventions] if self.proposal else []
        return [text.replace(suffix(self.file), "") for text in said] if self.file else said


@dataclass
class Homework:
    title: str
    sheets: list[Sheet]
    asked: list[Asked] = field(default_factory=list)
    placed: list[Item] = field(default_factory=list)  # answers that are found by their place
    given: dict[str, bytes] = field(default_factory=dict)
    scripts: list[str] = field(default_factory=list)  # given files that show a folder's calls
    commands: list[str] = field(default_factory=list)  # for those that need arguments
    helpers: list[str] = field(default_factory=list)  # marked, but no questions
    package: str = ""  # the folder's own name and a slash, if its files' paths start with that
    requires: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)  # each place that does not run, with why

    @property
    def modules(self) -> list[str]:
        return [sheet.cell.file for sheet in self.sheets if sheet.cell.file]

    @property
    def definitions(self) -> list[Definition]:
        return [found for sheet in self.sheets for found in sheet.definitions]

    def versions(self, name: str, file: str = "") -> list[Definition]:
        """Return each definition of a name. For `Agent.act = act`, it is that of `act`."""
        found: list[Definition] = []
        above: dict[str, Definition] = {}
        for definition in self.definitions:
            if definition.sheet.cell.file == file:
                value = getattr(definition.node, "value", None)
                if definition.name == name:
                    alias = above.get(value.id) if isinstance(value, ast.Name) else None
                    found.append(alias or definition)
                above[definition.name] = definition
        return found

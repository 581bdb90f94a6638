"""What an output folder says about its class, to recognise a part that is given by itself."""

from msgspec import Struct

from rlgrade.classroom.ids import first_name_of, is_impersonal
from rlgrade.notebook.intake.choice import stem
from rlgrade.notebook.intake.files import ARCHIVE, GRADABLE, NOTEBOOK, File
from rlgrade.notebook.intake.project import homes


class Known(Struct, frozen=True):
    assignment: str = ""
    names: frozenset[str] = frozenset()  # of the students, in lower case
    holders: frozenset[str] = frozenset()  # of those whose work came in a folder or an archive
    systems: frozenset[str] = frozenset()
    modules: tuple[str, ...] = ()  # that students edit, if the homework is a folder

    def has(self, name: str) -> bool:
        return first_name_of(name).casefold() in self.names

    def home(self, files: list[File]) -> str | None:
        """Return where the homework starts, if it is a folder and these are just one copy of it."""
        names = [file.name for file in files if GRADABLE.search(file.name)]
        found = homes(names, self.modules) if self.modules else set()
        if len(found) != 1 or any(map(ARCHIVE.search, names)):
            return None
        top = "".join(min(found).partition("/")[:2])
        return min(found) if all(name.startswith(top) for name in names) else None

    def is_one_folder(self, name: str, files: list[File]) -> bool:
        """In cy.zip, agent.py and hw1/agent.py are cy's, but di/agent.py is di's."""
        if (home := self.home(files)) is None:
            return False
        top = home.partition("/")[0]
        return top in ("", name) or is_impersonal(top, self.assignment)

    def is_one_students(self, name: str, files: list[File]) -> bool:
        """Whether a folder or an archive of this name is a student's own, and not a class."""
        works = [file.name for file in files if GRADABLE.search(file.name)]
        inside = {stem(part).casefold() for work in works for part in work.split("/")}
        if not self.names or any(map(self.has, inside - {name.casefold()})):
            return False
        if first_name_of(name).casefold() in self.holders:
            return True
        notebooks = [work for work in works if NOTEBOOK.search(work)]
        if len(notebooks) != 1:
            return False
        # In cy.zip, cy/hw.ipynb and hw1/final.ipynb are cy's, but di/hw.ipynb is di's.
        top = notebooks[0].removeprefix(f"{name}/").partition("/")[0]
        return self.has(name) or is_impersonal(stem(top), self.assignment)

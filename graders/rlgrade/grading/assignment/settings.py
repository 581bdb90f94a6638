"""`assignment.toml`, and finding an assignment by name or path."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal

import rlassignments
from msgspec import Meta, Struct
from msgspec.structs import replace

from rlgrade.errors import UsageError
from rlgrade.grading.assignment import requirements
from rlgrade.grading.assignment.toml import mistake, parse_toml, read_toml

SETTINGS = "assignment.toml"
CHECKS = ("checks*.py", "hidden*.py")
MASTERS = ("master.py", "master.ipynb")
MASTER_FOLDER = "master"  # holds the solved modules, where the homework is a folder
BANKS = "bank*.toml"
GIVEN_FILES = "files"  # a folder of helpers and data that lie beside every notebook
BUNDLED = Path(rlassignments.__file__).parent
# The default limits where torch is required: a network trains for minutes, not seconds.
WITH_TORCH = {"statement_seconds": 300, "submission_seconds": 1200, "memory_mb": 3072}

Positive = Annotated[float, Meta(gt=0, le=1e6)]
Id = Annotated[str, Meta(pattern=r"^[\w-]+(\.\w+)*$")]
NAME = r"^[^\W\d]\w*(\.[^\W\d]\w*)?$"  # such as `train` or `Agent.update`
Name = Annotated[str, Meta(pattern=NAME)]
Module = Annotated[str, Meta(pattern=r"^([^/\\.][^/\\]*/)*[^/\\]+\.py$")]


class Place(Struct, frozen=True, forbid_unknown_fields=True):
    """Where a written answer stands in a notebook that has no label for it, by whole lines."""

    after: str  # is in the cell above
    before: list[str] = []  # any of them is in the cell below
    given: list[str] = []  # are there before a student answers


class Item(Struct, frozen=True, forbid_unknown_fields=True):
    """A rubric item, which a marker applies to an answer with one key."""

    points: Annotated[float, Meta(ge=-1e6, le=1e6)]
    comment: Annotated[str, Meta(min_length=1, max_length=10_000)]


class Question(Struct, frozen=True, forbid_unknown_fields=True):
    points: Annotated[float, Meta(ge=0, le=1e6)]
    title: str = ""
    names: list[Name] | None = None  # what the notebook must define; by default, the id
    written: bool = False  # marked by hand. With `names`, the answer is their code
    rubric: str = ""
    items: dict[Id, Item] = {}
    place: Place | None = None
    all_or_nothing: bool = False  # no marks unless every check passes

    @property
    def is_prose(self) -> bool:
        """Whether the answer is found by its label or its place, and not by a name."""
        return self.written and not self.names


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    call_seconds: Positive = 5
    statement_seconds: Positive = 60
    submission_seconds: Positive = 600
    memory_mb: Annotated[int, Meta(ge=256)] = 2048
    disk_mb: Annotated[int, Meta(ge=1)] = 128


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    questions: Annotated[dict[Id, Question], Meta(min_length=1)]
    name: Annotated[str, Meta(pattern=r"^\w[\w .-]*$")] | None = None  # by default, the folder's
    requires: tuple[str, ...] = ()  # packages, as pip takes them: "torch>=2.2"
    modules: tuple[Module, ...] = ()  # the files that students edit, if the homework is a folder
    scripts: tuple[str, ...] = ()  # given files that use those, and that nothing imports
    commands: tuple[str, ...] = ()  # how those that need arguments are run: "train.py --seed 1"
    helpers: tuple[Name, ...] = ()  # students write these too, but their mistakes cost nothing
    limits: Limits = Limits()
    # Judge a caller again with correct helpers, so that a mistake costs once. "remote" ones run in
    # the solution's own kernel, so that their code never reaches a student's.
    stand_ins: bool | Literal["remote"] = True


@dataclass(frozen=True)
class Assignment:
    folder: Path
    settings: Settings

    @property
    def name(self) -> str:
        return self.settings.name or self.folder.name.replace("_", "-")

    @property
    def questions(self) -> dict[str, Question]:
        return self.settings.questions

    @property
    def check_files(self) -> list[Path]:
        return [path for pattern in CHECKS for path in sorted(self.folder.glob(pattern))]

    @property
    def bank_files(self) -> list[Path]:
        return sorted(self.folder.glob(BANKS))

    @property
    def master_file(self) -> Path | None:
        if self.settings.modules:
            return path if (path := self.folder / MASTER_FOLDER).is_dir() else None
        return next((path for name in MASTERS if (path := self.folder / name).is_file()), None)

    @property
    def core_files(self) -> list[Path]:
        master = None if self.settings.modules else self.master_file  # a folder is among the others
        return list(filter(None, [self.folder / SETTINGS, master, *self.check_files]))

    @property
    def uses_torch(self) -> bool:
        return "torch" in requirements.names(self.settings.requires)

    def require_packages(self) -> None:
        requirements.require(self.name, self.settings.requires)

    def names(self, id: str) -> list[str]:
        question = self.questions[id]
        return [id] if question.names is None and not question.written else question.names or []

    @property
    def graded_names(self) -> list[str]:
        return [name for id in self.questions for name in self.names(id)]

    def given_files(self) -> dict[str, bytes]:
        root = self.folder / GIVEN_FILES
        return {path.relative_to(root).as_posix(): path.read_bytes() for path in files_in(root)}

    def chosen(self, listed: str | None) -> list[str]:
        """Return the ids in a list such as "a,b", in the assignment's order; or else all."""
        if listed is None:
            return list(self.questions)
        wanted = set(re.findall(r"[^,;\s]+", listed)) or {listed}
        if unknown := wanted - self.questions.keys():
            known = ", ".join(self.questions)
            raise UsageError(f"{self.name} has no question {min(unknown)!r}. It has: {known}.")
        return [id for id in self.questions if id in wanted]


def files_in(folder: Path) -> list[Path]:
    """Return a folder's files, without caches and hidden folders."""
    if not folder.is_dir():
        return []
    kept = (p for p in sorted(folder.iterdir()) if p.name[0] != "." and p.name != "__pycache__")
    return [file for path in kept for file in (files_in(path) if path.is_dir() else [path])]


def bundled() -> list[Assignment]:
    return [load(path.parent) for path in sorted(BUNDLED.glob(f"*/{SETTINGS}"))]


def find(name: str) -> Assignment:
    """A folder that holds an assignment wins over a bundled name."""
    path = Path(name).parent if Path(name).name == SETTINGS else Path(name)
    for folder in (path, BUNDLED / name.lower().replace("-", "_")):
        if name and (folder / SETTINGS).is_file():
            return load(folder)
    names = [assignment.name for assignment in bundled()]
    guess = "".join(f" Did you mean {close}?" for close in get_close_matches(name, names, 1))
    raise UsageError(
        f"{name} is neither a folder with an {SETTINGS} nor one of: {', '.join(names)}.{guess}"
    )


def load(folder: Path) -> Assignment:
    assignment = Assignment(folder.resolve(), _settings(folder / SETTINGS))
    for id, question in assignment.questions.items():
        if not question.written and question.names is None and not re.match(NAME, id):
            problem = f"`{id}` is no Python name, so list what it grades in `names`."
            raise mistake(folder / SETTINGS, ("questions", id), problem)
        _check_items(folder / SETTINGS, id, question)
    return assignment


def _settings(path: Path) -> Settings:
    settings = read_toml(path, Settings)
    for text in settings.requires:
        if not requirements.is_valid(text):
            problem = f'{text!r} is not a requirement. Write one such as "torch" or "torch>=2.2".'
            raise mistake(path, ("requires",), problem)
    if "torch" not in requirements.names(settings.requires):
        return settings
    chosen = parse_toml(path).get("limits", {})
    defaults = {key: value for key, value in WITH_TORCH.items() if key not in chosen}
    return replace(settings, limits=replace(settings.limits, **defaults))


def _check_items(path: Path, id: str, question: Question) -> None:
    if question.items and not question.written:
        problem = f"only a written answer has rubric items. Add `written = true` to `{id}`."
        raise mistake(path, ("questions", id, "items"), problem)
    for name, item in question.items.items():
        if abs(item.points) > question.points:
            problem = f"`{name}` is worth more than the {question.points:g} points of `{id}`."
            raise mistake(path, ("questions", id, "items", name), problem)

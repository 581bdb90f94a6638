"""The files of an assignment that go into a wheel, by path within its folder."""

import json
import re
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from msgspec.structs import replace

from rlgrade.authoring.kit.answers import without_answers
from rlgrade.authoring.kit.leaks import refuse_secret_parts
from rlgrade.authoring.kit.pruning import Module
from rlgrade.checks.experiments.bands import BANDS
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.copies import write_files
from rlgrade.grading.assignment.manifest import MANIFEST, Manifest, Withheld
from rlgrade.grading.assignment.master import layout_of
from rlgrade.grading.assignment.settings import (
    GIVEN_FILES,
    SETTINGS,
    Assignment,
    Question,
    Settings,
    files_in,
    load,
)
from rlgrade.grading.assignment.vocabulary import blank_vocabulary

SECRET = ("master.*", "master/*", "bank*.toml", "hidden*")
MISNAMED = re.compile(r"(?i)checks.*(hidden|secret|private)\.py")
# Of a question. Listed, so that a new setting, like the rubric, stays with the instructor.
PUBLIC_FIELDS = ("points", "title", "names", "written", "place", "all_or_nothing")


def whole(assignment: Assignment, apart: Path) -> dict[str, bytes]:
    """Return everything but earlier builds, which may lie in the assignment's own folder."""
    folder = assignment.folder
    inside = apart != folder and apart.is_relative_to(folder)
    files = {
        name: path.read_bytes()
        for name, path in _paths(folder).items()
        if path.suffix != ".whl" and not (inside and path.is_relative_to(apart))
    }
    return files | {SETTINGS: _toml(assignment, assignment.settings)}


def public(assignment: Assignment) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """Return only what the visible checks use: first with their references, then without."""
    from rlgrade.grading.stand_ins import StandIns
    from rlgrade.grading.suite import Suite

    suite = Suite(assignment)
    suite.require_checks(list(assignment.questions))
    checks = [check for listed in suite.checks.values() for check in listed]
    # One hidden case withholds its whole function, whose decorators hold that case's values.
    hidden = {(c.item.path, c.item.originalname) for c in checks if c.hidden}
    roots: set[str] = set()
    withheld = {}
    for id, listed in suite.checks.items():
        kept = [c for c in listed if (c.item.path, c.item.originalname) not in hidden]
        roots |= {c.item.cls.__name__ if c.item.cls else c.item.originalname for c in kept}
        if weights := [check.weight for check in listed if check not in kept]:
            withheld[id] = Withheld(len(weights), sum(weights))
    questions = {id: _without_secrets(asked) for id, asked in assignment.questions.items()}
    graded = [name for id in assignment.questions for name in assignment.names(id)]
    stand_ins = list(filter(StandIns(suite).__contains__, graded))
    used = _used_by_checks(assignment, roots, hidden, {})
    code = {name: data for name, data in used.items() if name.endswith(".py")}
    rest = {
        **{f"{GIVEN_FILES}/{name}": data for name, data in handed_out(assignment).items()},
        SETTINGS: _toml(assignment, replace(assignment.settings, questions=questions)),
        MANIFEST: msgspec.json.encode(Manifest(withheld, blank_vocabulary(assignment), stand_ins)),
    }
    files = used | without_answers(code, bodies=True) | rest
    for name in sorted(files.keys() - {SETTINGS, MANIFEST}):
        if files[name] and MISNAMED.fullmatch(name):
            raise UsageError(
                f"{assignment.folder / name}: students would get these checks. "
                "Only a file whose name starts with `hidden` is withheld, so rename it."
            )
        if (assignment.folder / name).exists():  # a blank module is made from the master
            refuse_secret_parts(assignment.folder / name)
    with TemporaryDirectory() as folder:
        try:
            Suite(load(write_files(Path(folder), files)))
        except UsageError as error:
            raise UsageError(
                f"{assignment.folder}: the checks do not load from a student's kit, which holds "
                f"only the files that visible checks import or name in full. {error}"
            ) from None
    return files, _used_by_checks(assignment, roots, hidden, without_answers(code)) | rest


def handed_out(assignment: Assignment) -> dict[str, bytes]:
    """Return the given files, with a folder's blank modules."""
    blank = layout.blank if (layout := layout_of(assignment)) else {}
    return assignment.given_files() | {name: text.encode() for name, text in blank.items()}


def _without_secrets(asked: Question) -> Question:
    return Question(**{field: getattr(asked, field) for field in PUBLIC_FIELDS})


def _paths(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in files_in(folder)}


def _used_by_checks(
    assignment: Assignment,
    roots: set[str],
    hidden: set[tuple[Path, str]],
    changed: dict[str, bytes],
) -> dict[str, bytes]:
    def read(name: str) -> bytes:
        return changed[name] if name in changed else paths[name].read_bytes()

    paths = _paths(assignment.folder)
    names = {path.name for path in assignment.check_files if not _is_secret(path.name)}
    modules: dict[str, Module] = {}
    growing = True
    while growing:
        for name in names - modules.keys():
            tests = {test for path, test in hidden if path == paths[name]}
            modules[name] = Module(read(name), tests)
        wanted = roots.union(*(module.borrowed() for module in modules.values()))
        growing = any([module.want(wanted) for module in modules.values()])  # noqa: C419
        imports = {name for module in modules.values() for name in module.imports()}
        names |= {name for name in paths if _is_imported(name, imports)}
        _refuse_secrets(assignment, names)
    strings = {BANDS, *(text for module in modules.values() for text in module.strings())}
    named = {name for name in paths if {name, PurePosixPath(name).name} & strings} - names
    _refuse_secrets(assignment, named)
    sources = {name: module.source() for name, module in modules.items()}
    return sources | {name: read(name) for name in named}


def _is_imported(name: str, imports: set[str]) -> bool:
    module = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return name.endswith(".py") and any(f"{found}.".startswith(f"{module}.") for found in imports)


def _is_secret(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in SECRET)


def _refuse_secrets(assignment: Assignment, names: set[str]) -> None:
    if name := min(filter(_is_secret, names), default=None):
        raise UsageError(
            f"{assignment.folder}: a check that students get uses {name}, which they never get. "
            "Move that check to hidden_checks.py, or what it needs to checks.py."
        )


def _toml(assignment: Assignment, settings: Settings) -> bytes:
    """Written afresh, without comments, and named, since the folder's name may change."""
    fields = msgspec.to_builtins(replace(settings, name=assignment.name))
    try:
        msgspec.convert(fields, Settings)
    except msgspec.ValidationError:
        raise UsageError(
            f"{assignment.name!r} cannot name a package. Put a line such as "
            f'name = "lab-1" at the top of {assignment.folder / SETTINGS}.'
        ) from None
    return "\n".join([*_pairs(fields), ""]).encode()


def _pairs(table: dict[str, Any]) -> list[str]:
    return [f"{_value(key)} = {_value(value)}" for key, value in table.items() if value is not None]


def _value(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}"
    return json.dumps(value, ensure_ascii=False)

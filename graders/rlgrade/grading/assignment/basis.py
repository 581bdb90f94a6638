"""Digests of all that a verdict rests on, so that a rerun repeats only what a change affects."""

import ast
import sys
from collections.abc import Iterable
from hashlib import sha256
from itertools import chain
from pathlib import Path

import rlgrade
import rlreference
from rlgrade.errors import UsageError
from rlgrade.fingerprints import fingerprint
from rlgrade.grading.assignment import requirements
from rlgrade.grading.assignment.settings import GIVEN_FILES, Assignment, files_in

VERDICT_CODE = "notebook runtime checks grading"
LIBRARIES = ("numpy", "scipy", "gymnasium", "hypothesis")
NOT_READ_BY_CHECKS = (".html", ".ipynb", ".zip", ".md")


def digests(assignment: Assignment, options: object, apart: Iterable[Path] = ()) -> dict[str, str]:
    """Return a digest under each key that a question's `basis` may list."""
    ours = Path(rlgrade.__file__).parent
    code = [path for name in VERDICT_CODE.split() for path in files_in(ours / name)]
    code += files_in(Path(rlreference.__file__).parent)
    libraries = [*LIBRARIES, *requirements.names(assignment.settings.requires)]
    versions = sys.version_info[:2], list(map(requirements.installed, libraries))
    master = assignment.master_file
    automatic = [id for id, question in assignment.questions.items() if not question.written]
    found = {
        "grader": _digest(versions, *(path.read_bytes() for path in code)),
        "options": _digest(options, assignment.settings.limits, assignment.settings.stand_ins),
        "files": _digest(*chain(*other_files(assignment, apart).items())),
        "master": _digest(master and master.is_file() and master.read_bytes()),
        "names": _digest([assignment.names(id) for id in automatic], *assignment.settings.helpers),
    }
    shapes = [_Shape(node, path.name) for path in assignment.check_files for node in _parsed(path)]
    for id, question in assignment.questions.items():
        found[f"names of {id}"] = _digest(
            assignment.names(id), question.written, question.place, question.all_or_nothing
        )
        found[f"checks of {id}"] = _digest(_checks_of(id, shapes))
    return found


def _digest(*parts: object) -> str:
    encoded = (part if isinstance(part, bytes) else repr(part).encode() for part in parts)
    return fingerprint(b"".join(sha256(data).digest() for data in encoded))


def other_files(assignment: Assignment, apart: Iterable[Path]) -> dict[str, bytes]:
    """Return the given files, and whatever else in the folder a check may import or read."""
    folder = assignment.folder
    known = {*assignment.core_files, *assignment.bank_files}
    inside = [other for other in map(Path.resolve, apart) if folder in other.parents]
    found = {}
    for path in files_in(folder):
        ignored = path in known or path.suffix in NOT_READ_BY_CHECKS
        ignored |= any(path.is_relative_to(other) for other in inside)
        if path.is_relative_to(folder / GIVEN_FILES) or not ignored:
            found[path.relative_to(folder).as_posix()] = path.read_bytes()
    return found


def _parsed(path: Path) -> list[ast.stmt]:
    try:
        return ast.parse(path.read_bytes()).body
    except SyntaxError as error:
        raise UsageError(f"{path}, line {error.lineno}: {error.msg}. Fix the Python.") from None


class _Shape:
    """A top-level statement of a checks file: what it is for, what it binds and what it uses."""

    def __init__(self, node: ast.stmt, file: str) -> None:
        self.text = f"{file} {ast.dump(node)}"
        nodes = list(ast.walk(node))
        self.uses = {n.id for n in nodes if isinstance(n, ast.Name)}
        self.uses |= {n.arg for n in nodes if isinstance(n, ast.arg)}
        self.question: object = None
        self.binds: set[str] = set()  # empty if it may affect any check
        match node:
            case ast.FunctionDef(
                decorator_list=[ast.Call(func=func, args=[ast.Constant(id)]), *_]
            ) if ast.unparse(func).endswith("question"):
                self.question, self.binds = id, {node.name}
            case ast.Assign(
                targets=[ast.Name(id=name)],
                value=ast.Call(func=ast.Attribute(attr="checks"), args=[ast.Constant(id)]),
            ):
                self.question, self.binds = id, {name}
            case ast.FunctionDef(decorator_list=[] | [ast.Name(id="remembered")]) if (
                not node.name.startswith("test")
            ):
                self.binds = {node.name}
            case ast.Assign(targets=[ast.Name(id=name)]) if not name.startswith(("pytest", "test")):
                self.binds = {name}


def _checks_of(id: str, shapes: list[_Shape]) -> list[str]:
    chosen = [shape for shape in shapes if shape.question == id or not shape.binds]
    used: set[str] = set()
    while more := {name for shape in chosen for name in shape.uses | shape.binds} - used:
        used |= more
        chosen = [s for s in shapes if s.question == id or not s.binds or s.binds & used]
    return [shape.text for shape in chosen]

"""Find the installed assignment that a notebook belongs to."""

import re
from collections.abc import Iterable
from pathlib import Path

from rlgrade.errors import UsageError
from rlgrade.grading.assignment.manifest import kit_name
from rlgrade.grading.assignment.settings import Assignment, bundled
from rlgrade.grading.assignment.vocabulary import blank_vocabulary, vocabulary
from rlgrade.notebook.intake.project import homes
from rlgrade.notebook.members import root
from rlgrade.submission import Cell, code_of

INSTALL_CALL = re.compile(r"""(?m)^rlgrade\.install\(["']([\w .-]+)["']\)""")
HOW_TO_NAME = 'Name it with --assignment NAME, or in a notebook rlgrade.check(assignment="NAME").'


def recognise(cells: list[Cell], stated: str = "", helpers: Iterable[str] = ()) -> Assignment:
    """Go by what the notebook states; or else by the names that it and its helpers define."""
    code = code_of(cells)
    if stated := stated or "".join(INSTALL_CALL.findall(code)[-1:]):
        return installed(stated)
    words = vocabulary("\n".join([code, *helpers]))
    fits = [(_fit(assignment, words), assignment) for assignment in bundled()]
    most = max((fit for fit, _ in fits), default=0)
    best = [assignment for fit, assignment in fits if fit == most]
    if len(best) == 1 and (most or len(fits) == 1):
        return best[0]
    names = ", ".join(assignment.name for assignment in best)
    problem = "fits each of" if most else "defines no graded name of"
    raise UsageError(f"The notebook {problem} these assignments: {names}. {HOW_TO_NAME}")


def recognise_folder(path: Path) -> Assignment | None:
    """Return the installed assignment that is a folder, and of which this is a copy or a part."""
    fitting = [a for a in bundled() if a.settings.modules and path.suffix != ".ipynb"]
    if path.suffix == ".py":
        fitting = [a for a in fitting if homes([path.name], a.settings.modules)]
    elif len(fitting) > 1:
        fitting = [a for a in fitting if all((path / m).exists() for m in a.settings.modules)]
    if len(fitting) > 1:
        names = ", ".join(assignment.name for assignment in fitting)
        raise UsageError(f"{path} fits each of these assignments: {names}. {HOW_TO_NAME}")
    return next(iter(fitting), None)


def installed(name: str) -> Assignment:
    """Never a folder, which a notebook could point at code of its own choosing."""
    for assignment in bundled():
        if kit_name(assignment.name) == kit_name(name):
            return assignment
    raise UsageError(
        f"The notebook belongs to {name[:100]!r}, whose kit is not installed. Run `pip install` on "
        "the .whl file from its handout. If you wrote the assignment, give its folder as "
        "`--assignment`, or in a notebook as `rlgrade.check(assignment=...)`."
    )


def _fit(assignment: Assignment, words: set[str]) -> int:
    graded = set(map(root, assignment.graded_names))
    return len(words & graded.union(blank_vocabulary(assignment))) if words & graded else 0

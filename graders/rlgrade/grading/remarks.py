"""Notes: advice about a notebook that costs no marks."""

from collections.abc import Collection
from difflib import get_close_matches

from rlgrade.checks.faults import advice, described
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.statements import defines
from rlgrade.runtime.kernel.session import Session

MAX_NOTES = 8
SLOW = 1.0  # CPU seconds


def about_notebook(session: Session, too_new: Collection[str]) -> list[str]:
    notebook = session.notebook
    notes = []
    for index, fault in sorted(session.faults.items()):
        if fault.kind != "NotImplementedError":
            statement = notebook.statements[index]
            what = described(fault, quiet=False)
            notes.append(
                f"The statement in {statement.place}, line {statement.line}, {what}. "
                f"The rest was graded without it. {advice(fault)}".strip()
            )
    notes += [
        f"The statement in {bad.place}, line {bad.line}, is not valid Python "
        f"({bad.reason}), and was left out."
        for bad in notebook.script.unparsed
        if bad.place not in too_new
    ]
    notes += [f"Some code in {place} needs a newer Python than the grader's." for place in too_new]
    notes += [
        f"{name} is named like a library, so it was not used. Rename it."
        for name in notebook.shadowing
    ]
    more = len(notes) - MAX_NOTES
    return notes[:MAX_NOTES] + ([f"There are {more} more such problems."] if more > 0 else [])


def about_slowness(session: Session, reasons: dict[int, tuple[str, str]]) -> list[str]:
    """Say which name needed the slowest statement that had to run."""
    index = max(reasons, key=lambda index: session.seconds.get(index, 0.0), default=-1)
    if session.seconds.get(index, 0.0) < SLOW:
        return []
    statement, (name, used) = session.notebook.statements[index], reasons[index]
    need = f"`{name}` needs " + (f"its `{used}`" if used not in ("", name) else "it")
    return [f"The slow statement in {statement.place}, line {statement.line}, was run: {need}."]


def about_redefinition(notebook: Notebook, name: str) -> list[str]:
    found = [notebook.statements[index].place for index in notebook.definitions(name)]
    if "." in name:  # a placeholder in the class, or in an earlier class, is no rival
        found = found[-len(notebook.binders(name)) :][1:]
    if len(found) < 2:
        return []
    return [f"`{name}` is defined {len(found)} times. The last one, in {found[-1]}, counts."]


def about_missing(notebook: Notebook, name: str) -> str:
    for bad in notebook.script.unparsed:
        if bad.may_define(name):
            where = f"{bad.place}, line {bad.line}"
            return f"`{name}` is not defined: {where}, is not valid Python ({bad.reason})."
    for number, cell in enumerate(notebook.cells, start=1):
        if cell.kind != "code" and defines(cell.source, name):
            return (
                f"`{name}` is not defined. Cell {number} seems to hold it, but is not a code cell."
            )
    owner, _, method = name.partition(".")
    if method and not notebook.may_define(owner):
        return about_missing(notebook, owner)
    if method:
        return f"`{owner}` has no method `{method}`."
    if notebook.may_define(name):
        return f"`{name}` has no value yet."
    others = {other.lower(): other for other in notebook.graph().heap.bindings}
    if close := get_close_matches(name.lower(), others, 1, cutoff=0.85):
        return f"`{name}` is not defined. Is `{others[close[0]]}` meant to be it?"
    return f"`{name}` is not defined."

"""`rlgrade.install` and `rlgrade.check`, inside a student's running notebook."""

import atexit
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import FrameType

from rlgrade import progress
from rlgrade.errors import GraderError, UsageError
from rlgrade.grading.assignment.settings import Assignment, find
from rlgrade.selfcheck import editing, history
from rlgrade.selfcheck.installation import install_requirements, update_kit
from rlgrade.selfcheck.neighbours import Neighbours
from rlgrade.selfcheck.recognition import installed, recognise
from rlgrade.selfcheck.work import Work, folder_work
from rlgrade.selfcheck.worker import Shown, Worker
from rlgrade.submission import Submission, code_of

_worker: Worker | None = None


def install(name: str) -> None:
    if editing.is_rerunning():
        return
    with _without_traceback():
        if shell := history.running_shell():
            history.record(shell)
        update_kit(name)
        assignment = installed(name)
        install_requirements(assignment)
        _warm(assignment)
        print(f"The self-check for {assignment.name} is ready.")


def check(caller: FrameType, questions: Iterable[object], named: str | None) -> None:
    if editing.is_rerunning():
        return
    with _without_traceback():
        if (live := history.code_behind(caller)) is None:
            raise UsageError("No code has been run here. Use `rlgrade check NOTEBOOK` in a shell.")
        beside = Neighbours(Path(), code_of(live.cells))
        assignment = find(str(named)) if named else recognise(live.cells, "", beside.sources)
        listed = ",".join(_ids(questions)) or None
        submission = Submission("self-check", live.cells, beside.files, notes=live.notes)
        work = Work(submission, assignment.chosen(listed), live.as_run, beside.named, live=True)
        if assignment.settings.modules:
            work = folder_work(Path(), assignment, listed)
        (_display if history.running_shell() else _print)(partial(_warm(assignment).check, work))


def _ids(questions: Iterable[object]) -> Iterator[str]:
    """Students also pass a list, or the function itself."""
    for question in questions:
        if isinstance(question, list | tuple):
            yield from _ids(question)
        else:
            name = getattr(question, "__name__", None) or str(question)
            full = getattr(question, "__qualname__", name)
            yield name if "<" in full else full


def _warm(assignment: Assignment) -> Worker:
    global _worker
    if _worker is None or not _worker.serves(assignment):
        close()
        _worker = Worker(assignment)
    return _worker


@atexit.register
def close() -> None:
    if _worker:
        _worker.close()


def _display(check: Callable[[], Shown]) -> None:
    """The result takes the place of the line that tells how far the check has come."""
    from IPython.display import display

    output = display({"text/plain": "Checking ..."}, raw=True, display_id=True)
    shown = Shown("The check was stopped.")
    try:
        with progress.heard_by(lambda doing: output.update({"text/plain": doing}, raw=True)):
            shown = check()
    finally:
        page = {"text/html": shown.html} if shown.html else {}
        output.update({"text/plain": shown.text} | page, raw=True)


def _print(check: Callable[[], Shown]) -> None:
    with progress.status_line():
        shown = check()
    print(shown.text, end="")


@contextmanager
def _without_traceback() -> Iterator[None]:
    """The message says it all, and the rest of the notebook can still run."""
    try:
        yield
    except (UsageError, GraderError) as error:
        print(f"rlgrade: {error}", file=sys.stderr)

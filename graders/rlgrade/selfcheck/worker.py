"""A process that keeps a Checker warm for a live notebook.

Checks seed the global generators and run an event loop, so they cannot share the student's process.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from rlgrade.errors import GraderError, UsageError
from rlgrade.grading.assignment.settings import Assignment, files_in, load
from rlgrade.grading.children import Child, Died
from rlgrade.results import Result
from rlgrade.selfcheck.work import Work

REDEFINED = re.compile(r"`\w+` is defined \d+ times")
# JupyterLab's own rules for output would otherwise win.
IN_JUPYTER = """<style>
.rlgrade :is(dt, dd) { float: none !important; width: auto !important; }
.rlgrade pre { padding: var(--inset) !important; background: var(--wash) !important; }
.rlgrade pre { font-size: var(--code) !important; word-break: normal !important; }
</style>"""


class Shown(Struct):
    text: str
    html: str = ""


class Worker:
    def __init__(self, assignment: Assignment) -> None:
        self.stamp = _stamp(assignment)
        self.child = Child(_checking, assignment.folder)
        self.close = self.child.close

    def serves(self, assignment: Assignment) -> bool:
        return self.child.process.poll() is None and self.stamp == _stamp(assignment)

    def check(self, work: Work) -> Shown:
        try:
            shown: Shown = self.child.ask(work)
        except Died:
            raise GraderError("The checker stopped unexpectedly. Run the cell again.") from None
        except (UsageError, GraderError) as error:
            return Shown(f"rlgrade: {error}\n")
        return shown


def _stamp(assignment: Assignment) -> list[tuple[Path, int]]:
    return [(path, path.stat().st_mtime_ns) for path in files_in(assignment.folder)]


@contextmanager
def _checking(_: Path, folder: Path) -> Iterator[Callable[[Work], Shown]]:
    from rlgrade.reports.html import feedback_fragment
    from rlgrade.reports.text import feedback_text
    from rlgrade.selfcheck.checker import Checker

    def check(work: Work) -> Shown:
        result = _in_live_terms(checker.check(work), work)
        return Shown(feedback_text(result), feedback_fragment(result) + IN_JUPYTER)

    with closing(Checker(load(folder))) as checker:
        yield check


def _in_live_terms(result: Result, work: Work) -> Result:
    """Call each cell by the number that the notebook shows beside it."""
    cells = enumerate(work.submission.cells, start=1)
    counts = {str(n): f"[{cell.execution_count}]" for n, cell in cells if cell.execution_count}

    def renamed(text: str) -> str:
        return re.sub(r"(?<=\bcell )(?<!, cell )\d+", lambda n: counts.get(n[0], n[0]), text)

    result.notes = list(map(renamed, result.notes))
    for question in result.questions:
        # Running a cell again is no second definition.
        question.notes = [renamed(note) for note in question.notes if not REDEFINED.match(note)]
        for finding in question.findings:
            finding.message = renamed(finding.message)
            finding.excerpts = [replace(e, place=renamed(e.place)) for e in finding.excerpts]
    return result

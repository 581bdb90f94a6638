"""`rlgrade check`."""

import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import closing, suppress
from pathlib import Path

from rlgrade import progress
from rlgrade.errors import UsageError
from rlgrade.reports.terminal import print_feedback
from rlgrade.selfcheck.checker import Checker, passed
from rlgrade.selfcheck.work import Work, saved_work

POLL_SECONDS = 0.2


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("notebook", metavar="NOTEBOOK", type=Path, help="your saved notebook, script or folder")
    add("--assignment", metavar="ASSIGNMENT", help="a name or a folder (default: found by itself)")
    add("--questions", metavar="a,b", help="check only these")
    add("--watch", action="store_true", help="check again on every save, until Ctrl-C")
    add("--html", metavar="FILE", type=Path, help="also write the feedback as a web page")
    parser.epilog = (
        "The exit code is 0 if every check that ran passed, 1 if not, and 2 for a wrong call or a "
        "file that cannot be read."
    )


def run(args: Namespace) -> int:
    if args.html and args.html.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--html would overwrite {args.html}. Give a name that ends in .html.")
    stamp = _stamp(args.notebook, [])
    assignment, work = saved_work(args.notebook, args.assignment, args.questions)
    with closing(Checker(assignment)) as checker:
        if args.watch:
            return _watch(
                checker, work, stamp + _stamp(args.notebook, work.helpers + work.watched)[1:], args
            )
        return _check(checker, work, args.html)


def _check(checker: Checker, work: Work, page: Path | None) -> int:
    with progress.status_line():
        progress.say(f"Checking {work.submission.student}")
        result = checker.check(work)
    print_feedback(result)
    if page:
        from rlgrade.reports.html import feedback_page

        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(feedback_page(result), encoding="utf-8")
    return 0 if passed(result) else 1


def _watch(checker: Checker, work: Work, stamp: list[object], args: Namespace) -> int:
    """Return the last check's exit code. A save that comes during a check is not missed."""
    code = 1
    with suppress(KeyboardInterrupt):
        while True:
            code = _check(checker, work, args.html)
            print(f"\nWatching {args.notebook}. Save it to check again; Ctrl-C stops.", flush=True)
            work, stamp = _next_save(work, stamp, str(checker.assignment.folder), args)
            print(f"\n{' ' + time.strftime('%H:%M:%S') + ' ':-^72}\n")
    return code


def _next_save(
    work: Work, stamp: list[object], assignment: str, args: Namespace
) -> tuple[Work, list[object]]:
    while True:
        before = _stamp(args.notebook, work.helpers + work.watched)
        time.sleep(POLL_SECONDS)
        # An editor may write in several steps, so wait until the files are at rest.
        if stamp != before == _stamp(args.notebook, work.helpers + work.watched):
            stamp = before
            try:
                _, work = saved_work(args.notebook, assignment, args.questions)
                return work, stamp[:1] + _stamp(args.notebook, work.helpers + work.watched)[1:]
            except UsageError as error:
                print(f"rlgrade: {error}", file=sys.stderr, flush=True)


def _stamp(notebook: Path, helpers: list[str]) -> list[object]:
    return [_version(path) for path in [notebook, *(notebook.parent / name for name in helpers)]]


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None

"""Arguments that several commands take."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction


def add_assignment(parser: ArgumentParser) -> None:
    about = "a bundled name, or an assignment's folder"
    parser.add_argument("assignment", metavar="ASSIGNMENT", help=about)


def add_jobs(parser: ArgumentParser) -> None:
    from rlgrade.grading.workers import cores  # `export` has no need of the grader

    about = "workers (default: one a core)"
    parser.add_argument("--jobs", metavar="N", type=positive, default=cores(), help=about)


def add_release(parser: ArgumentParser) -> None:
    about = "after the deadline, show students what hidden checks found; DIR remembers this"
    parser.add_argument("--release-hidden", action=BooleanOptionalAction, help=about)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)

"""The `rlgrade` command. Only the chosen command is imported, so that start-up stays quick."""

import argparse
import atexit
import gc
import io
import os
import sys
from importlib import import_module
from importlib.util import find_spec

from rlgrade.errors import GraderError, UsageError

COMMANDS = {
    "list": "show the bundled assignments and their questions",
    "demo": "write a sample class and grade it",
    "sample": "write a solved notebook and a few answers, to try import and grade on",
    "grade": "grade notebooks, folders or zips",
    "review": "mark written answers and override scores in a browser",
    "export": "fill in an LMS's gradebook and write its feedback zip",
    "handout": "write everything that a student gets",
    "check": "check your own notebook before you submit it",
    "new": "start an assignment",
    "import": "make an assignment from a solved notebook or folder",
    "record": "record an imported assignment's cases again, after its master is edited",
    "calibrate": "measure the bands that an assignment's experiments must keep within",
    "verify": "test an assignment's grader",
    "package": "build an autograder for Gradescope, PrairieLearn or VPL",
    "reproduce": "recompute the course's figures and draw its plots",
}


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin on every core
    atexit.register(gc.freeze)  # collecting at exit costs as much as a submission
    parser = argparse.ArgumentParser(
        prog="rlgrade", description="Grade reinforcement-learning notebooks by behaviour."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        source = f"rlgrade.commands.{'import_' if name == 'import' else name}"
        if not find_spec(source):
            continue  # a student's kit holds only a student's commands
        sentence = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=sentence)
        if argv[:1] == [name]:
            module = import_module(source)
            module.configure(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(args.run(args))
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        return 141
    except (UsageError, GraderError, OSError) as error:
        print(f"rlgrade: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print("rlgrade: interrupted", file=sys.stderr)
        return 130

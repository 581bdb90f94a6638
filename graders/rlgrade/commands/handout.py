"""`rlgrade handout`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rlgrade.authoring.kit.handout import write_handout
from rlgrade.commands.arguments import add_assignment
from rlgrade.grading.assignment.settings import files_in, find
from rlgrade.notebook.intake.choice import listed


def configure(parser: ArgumentParser) -> None:
    add_assignment(parser)
    about = "where the handout goes"
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help=about)


def run(args: Namespace) -> int:
    written = write_handout(find(args.assignment), args.out)
    print("Give students these files:", *written, sep="\n  ")
    if others := [str(path) for path in files_in(args.out) if path not in written]:
        print(f"Also in that folder, but no part of the handout: {listed(others)}.")
    return 0

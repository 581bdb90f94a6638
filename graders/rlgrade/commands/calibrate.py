"""`rlgrade calibrate`."""

from argparse import ArgumentParser, Namespace

from rlgrade.authoring.calibration import measure, write_bands
from rlgrade.authoring.folders import verify_command
from rlgrade.checks.experiments.bands import BANDS, read_bands
from rlgrade.commands.arguments import add_assignment, add_jobs, positive
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.settings import find

LEAST_RUNS = 30


def configure(parser: ArgumentParser) -> None:
    add_assignment(parser)
    add = parser.add_argument
    add("--questions", metavar="a,b", help="measure only these, and keep the other bands")
    add("--runs", metavar="N", type=positive, default=500, help="of each question (default: 500)")
    add("--seed", metavar="N", type=int, default=1, help="of all the runs (default: 1)")
    add_jobs(parser)


def run(args: Namespace) -> int:
    if args.runs < LEAST_RUNS:
        raise UsageError(f"--runs must be at least {LEAST_RUNS}, or no tail can be fitted.")
    assignment = find(args.assignment)
    assignment.require_packages()
    old = read_bands(assignment.folder)
    new = measure(assignment, assignment.chosen(args.questions), args.runs, args.seed, args.jobs)
    if not new:
        print("No check asks for a band, so nothing was written. See docs/rules.md.")
        return 0
    write_bands(assignment.folder, old | new if args.questions else new)
    for key, band in new.items():
        before = f", was {old[key].low} to {old[key].high}" if key in old else ""
        print(f"{key}: {band.low} to {band.high}{before}")
    print(f"Wrote {assignment.folder / BANDS}. Now run: {verify_command(assignment.folder)}")
    return 0

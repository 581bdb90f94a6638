"""`rlgrade record`."""

from argparse import ArgumentParser, Namespace

from rlgrade.authoring.drafting.comparison.again import record_again
from rlgrade.authoring.folders import verify_command
from rlgrade.grading.assignment.settings import find


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("assignment", metavar="ASSIGNMENT", help="an assignment's folder")
    add("--questions", metavar="a,b", help="record only these, and keep the other cases")


def run(args: Namespace) -> int:
    assignment = find(args.assignment)
    assignment.require_packages()
    if not (drafts := record_again(assignment, assignment.chosen(args.questions))):
        print("No check is a LikeSolution, so nothing was recorded.")
        return 0
    for id, proposal in drafts.items():
        caught, planted = proposal.faults or (0, 0)
        print(f"{id}: {proposal.recognised}, which catches {caught} of {planted} planted faults.")
        for convention in proposal.conventions:
            print(f"  Students must be told: {convention}")
    print(f"Now run: {verify_command(assignment.folder)}")
    return 0

"""`rlgrade verify`."""

from argparse import ArgumentParser, Namespace

from rlgrade.authoring.summary import summary
from rlgrade.authoring.verification import Verification
from rlgrade.commands.arguments import add_assignment, add_jobs, positive
from rlgrade.grading.assignment.settings import find
from rlgrade.grading.job import Job
from rlgrade.reports.wording import visible


def configure(parser: ArgumentParser) -> None:
    add_assignment(parser)
    add = parser.add_argument
    add("--questions", metavar="a,b", help="verify only these")
    add("--mutants", action="store_true", help="plant faults in the solution; show those missed")
    about = "grade each answer under N seeds, or at most 5 if it takes over a CPU second"
    add("--seeds", metavar="N", type=positive, default=1, help=about)
    add("--seed", metavar="N", type=int, default=1, help="the first seed (default: 1)")
    add_jobs(parser)


def run(args: Namespace) -> int:
    assignment = find(args.assignment)
    assignment.require_packages()
    job = Job(assignment, args.seed, confinement="preferred")
    verification = Verification(job, assignment.chosen(args.questions), args.jobs)
    verification.run(seeds=args.seeds, mutate=args.mutants)
    print(visible("\n".join(summary(verification, args.seeds))))
    return int(any(verdict.problem for verdict in verification.verdicts))

"""`rlgrade package`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile, is_zipfile

from msgspec.structs import replace

from rlgrade.authoring.kit.wheel import build_wheel
from rlgrade.classroom.batch import fresh_seed
from rlgrade.classroom.platforms.packages import EDITABLE, SIGNATURE, WHEEL, Package
from rlgrade.classroom.platforms.plan import (
    CONTAINERS,
    GRADER_MB,
    LEAST_KERNEL_MB,
    TORCH_MB,
    WITH_TORCH,
    Container,
    Plan,
)
from rlgrade.classroom.store.policy import Policy
from rlgrade.classroom.store.policy_file import read_policy
from rlgrade.classroom.zips import mode, zipped
from rlgrade.commands.arguments import add_assignment, positive
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.copies import needed_files, write_files
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import Assignment, find
from rlgrade.grading.grader import Grader
from rlgrade.grading.job import Job
from rlgrade.submission import Submission

NEXT_STEPS = {
    "gradescope": "Upload it under Configure Autograder, and set the autograder's points.",
    "prairielearn": "Build and publish image/, and put that image's name in info.json.",
    "vpl": "Have setup.sh run on the jail server, and make vpl_evaluate.sh an execution file.",
}


def configure(parser: ArgumentParser) -> None:
    add_assignment(parser)
    add = parser.add_argument
    add("--for", dest="platform", choices=list(CONTAINERS), type=str.lower, required=True)
    add("--out", metavar="PATH", type=Path, required=True, help="Gradescope's zip, or a folder")
    add("--questions", metavar="a,b", help="default: all but the written ones")
    add("--seed", metavar="N", type=int, help="for every submission (default: a random one)")
    add("--memory-mb", metavar="N", type=positive, help="the memory that the platform allows")
    add("--minutes", metavar="N", type=positive, help="the time that the platform allows")
    add("--policy", metavar="FILE", type=Path, help="a late policy (Gradescope only)")


def run(args: Namespace) -> int:
    assignment = find(args.assignment)
    assignment.require_packages()
    seed = fresh_seed() if args.seed is None else args.seed
    ids, container = _ids(assignment, args), _container(assignment, args)
    plan = Plan(args.platform, ids, seed, container, _policy(args))
    as_zip = plan.platform == "gradescope"
    out = args.out / "autograder.zip" if as_zip and args.out.is_dir() else args.out
    with TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve() / "copy" / assignment.folder.name
        copy = Assignment(write_files(folder, needed_files(assignment, [out])), assignment.settings)
        wheel = build_wheel(copy, Path(scratch), for_students=False).read_bytes()
    files = Package(plan, assignment, wheel).files()
    _refuse_to_overwrite(out, files, as_zip)
    job = plan.job(assignment)
    _try_the_solution(job, plan.ids)
    if as_zip:
        write_files(out.parent, {out.name: zipped(files)})
    else:
        _write_folder(out, files)
    _describe(out, plan, job)
    return 0


def _ids(assignment: Assignment, args: Namespace) -> list[str]:
    """A written answer never reaches `rlgrade review` from there, so it could earn nothing."""
    ids = assignment.chosen(args.questions)
    ids = [id for id in ids if args.questions or not assignment.questions[id].written]
    if all(assignment.questions[id].written for id in ids):
        raise UsageError("These are all written questions, which an autograder cannot mark.")
    return ids


def _container(assignment: Assignment, args: Namespace) -> Container:
    usual = (WITH_TORCH if assignment.uses_torch else CONTAINERS)[args.platform]
    chosen = Container(
        args.memory_mb or usual.memory_mb, args.minutes or usual.minutes, usual.cores
    )
    least = GRADER_MB + LEAST_KERNEL_MB + (TORCH_MB if assignment.uses_torch else 0)
    if chosen.memory_mb < least:
        raise UsageError(f"Grading needs --memory-mb {least} or more.")
    if chosen.minutes > (most := {"gradescope": 40, "prairielearn": 10}.get(args.platform, 1440)):
        raise UsageError(f"For {args.platform}, --minutes can be at most {most}.")
    return chosen


def _policy(args: Namespace) -> Policy | None:
    if not args.policy:
        return None
    if args.platform != "gradescope":
        raise UsageError(f"--policy is for Gradescope. Set late penalties in {args.platform}.")
    try:
        policy = read_policy(args.policy, students=[])
    except UsageError as error:
        if "no student" not in str(error):
            raise
        advice = "A package knows no students, so give extensions in Gradescope."
        raise UsageError(f"{error} {advice}") from None
    return policy if policy.due else None


def _try_the_solution(job: Job, ids: list[str]) -> None:
    """If the platform's limits are too tight for the master, right answers would lose marks."""
    with Grader(replace(job, confinement="preferred")) as grader:
        grader.examiner.suite.require_checks(ids)
        if not job.assignment.master_file:
            return
        result = grader.grade(Submission("master", Master(job.assignment).solved), ids)
    lost = [q for q in result.questions if not q.written and q.status != "passed"]
    if lost or result.problem:
        why = [f"{q.id}: {q.findings[0].message if q.findings else q.fault}" for q in lost]
        raise UsageError(
            "The master does not earn full marks within the platform's limits.\n  "
            + "\n  ".join(why or [result.problem])
            + "\nRun `rlgrade verify`. If that passes, allow more with --memory-mb or --minutes."
        )


def _refuse_to_overwrite(out: Path, files: dict[str, bytes], as_zip: bool) -> None:
    if not out.exists():
        return
    if as_zip:
        ours = is_zipfile(out)
        if ours:
            with ZipFile(out) as archive:
                ours = WHEEL in archive.namelist()
    else:
        taken = [out / name for name in files if (out / name).exists()]
        scripts = [path.read_bytes() for path in taken if path.suffix == ".sh"]
        signed = bool(scripts) and all(text.startswith(SIGNATURE.encode()) for text in scripts)
        ours = out.is_dir() and (signed or not taken)
    if not ours:
        raise UsageError(f"{out} holds something that is not such a package. Choose another --out.")


def _write_folder(out: Path, files: dict[str, bytes]) -> None:
    for name, data in files.items():
        if name in EDITABLE and (out / name).exists():
            print(f"Kept your {name}.")
        else:
            write_files(out, {name: data})
            (out / name).chmod(mode(data))


def _describe(out: Path, plan: Plan, job: Job) -> None:
    questions, limits = job.assignment.questions, job.assignment.settings.limits
    points = sum(questions[id].points for id in plan.ids)
    print(f"Wrote {out}: {points:g} points, with seed {plan.seed}. It holds the solutions.")
    if left_out := [id for id in questions if id not in plan.ids]:
        print(f"Left out: {', '.join(left_out)}.")
    print(
        f"It needs {plan.container.memory_mb} MB and {plan.container.minutes} minutes, of which a "
        f"submission may use {limits.memory_mb} MB and {limits.submission_seconds:g} CPU seconds."
    )
    print(NEXT_STEPS[plan.platform])

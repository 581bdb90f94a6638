"""`rlgrade grade`."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing, redirect_stdout
from pathlib import Path

from rlgrade import progress
from rlgrade.classroom.batch import Batch, Change, fresh_seed
from rlgrade.classroom.discovery.entries import Found
from rlgrade.classroom.discovery.finder import gather
from rlgrade.classroom.lms.roster import read_roster
from rlgrade.classroom.platforms.formats import FORMATS
from rlgrade.classroom.register.lateness import state_times
from rlgrade.classroom.register.members import Register
from rlgrade.classroom.register.update import Update, Wishes
from rlgrade.classroom.store import Store
from rlgrade.classroom.store.policy import Policy, doubts
from rlgrade.classroom.store.policy_file import read_policy
from rlgrade.commands.arguments import add_assignment, add_jobs, add_release
from rlgrade.errors import UsageError
from rlgrade.grading.assignment.description import describe
from rlgrade.grading.assignment.settings import Assignment, find
from rlgrade.grading.job import Confinement, Job, cannot_confine
from rlgrade.grading.workers import run_tasks
from rlgrade.notebook.intake.files import GRADABLE, in_folder
from rlgrade.reports.terminal import print_class
from rlgrade.results import Result
from rlgrade.run import ClassRun

MAX_CHANGES_SHOWN = 50


def configure(parser: ArgumentParser) -> None:
    add_assignment(parser)
    add = parser.add_argument
    about = "notebooks, folders or archives; with none, the class in DIR is graded again"
    # With nargs="*", a PATH could not follow an option.
    add("paths", metavar="PATH", nargs="+", type=Path, default=[], help=about).required = False
    add("--out", metavar="DIR", type=Path, required=True, help="where the results go")
    add_jobs(parser)
    add("--seed", metavar="N", type=int, help="default: the one saved in DIR, or a random one")
    about = "grade only these, for the whole class; the maximum and any export cover only them"
    add("--questions", metavar="a,b", help=about)
    add("--run-all", action="store_true", help="run every statement, not only the needed ones")
    add("--roster", metavar="FILE", type=Path, help="a gradebook export, or a list of students")
    add("--policy", metavar="FILE", type=Path, help="late penalties, extensions and excusals")
    add("--times", metavar="FILE", type=Path, help="when each student handed in, or days late")
    for option, value, about in [
        ("--same", "NAME=STUDENT", "this submission comes from that student in DIR"),
        ("--new", "NAME", "this submission comes from nobody in DIR"),
        ("--remove", "STUDENT", "take this student out of the class in DIR"),
    ]:
        add(option, metavar=value, action="append", default=[], help=f"{about}; may be repeated")
    add("--remove-others", action="store_true", help="take out everyone who is not in the PATHs")
    parser.epilog = (
        "STUDENT is as in grades.csv. NAME is what a submission would be called in an empty DIR; "
        "if two have it, put the folder's name first, as in late-ada. With --same, it counts even "
        "if it is older. A removed student's marks stay on disk, and come back with new work, with "
        "their file given by itself, or with --same. DIR may be the class's folder or lie in it, "
        "but may not be a student's own."
    )
    about = "take all the PATHs as one student's upload, and print its result in this format"
    add("--format", choices=list(FORMATS), help=about)
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster of this scheduler")
    add("--trust-submissions", action="store_true", help="run student code without confinement")
    add_release(parser)


def run(args: Namespace) -> int:
    confinement: Confinement = "off" if args.trust_submissions else "required"
    if confinement == "required" and sys.platform != "linux" and not args.scheduler:
        raise cannot_confine("confinement needs Linux")
    with redirect_stdout(sys.stderr if args.format else sys.stdout):
        results = grade(args, confinement)
    if args.format:
        print(FORMATS[args.format](results[0]), end="")
    return int(any(result.status == "grader-error" for result in results))


def grade(args: Namespace, confinement: Confinement) -> list[Result]:
    """Return the results of the class or, with --format, that of the one upload."""
    assignment = find(args.assignment)
    assignment.require_packages()
    ids, store = assignment.chosen(args.questions), Store(args.out)
    _check_call(args, store, assignment)
    roster = read_roster(args.roster) if args.roster else None
    found = _gather(args, store, assignment)
    with store.locked():
        earlier, register = store.run(), Register(store)
        seed = args.seed if args.seed is not None else earlier.seed if earlier else fresh_seed()
        wishes = Wishes(args.same, args.new, args.remove, args.remove_others, bool(args.format))
        update = Update(register, assignment, wishes)
        update.take(found.entries, roster)
        if args.times:
            state_times(register, args.times)
        entries = update.entries()
        run = ClassRun(
            assignment=assignment.name,
            title=assignment.settings.title,
            seed=seed,
            questions=describe(assignment, ids),
            students=[entry.student for entry in entries],
        )
        update.list_the_rest(run, earlier, found.skipped)
        policy = read_policy(args.policy, update.names(run)) if args.policy else None
        job = Job(assignment, seed, args.run_all, confinement, _hidden(args, assignment, register))
        digests = {member.student: member.digest for member in register.present}
        batch = Batch(job, ids, store, digests, register.is_intact)
        batch.plan(entries, update.given)
        update.save()
        _carry_out(batch, run, policy, update.withdrawn, args)
    results = store.results()
    print_class(run, results, _notices(update, batch, results, earlier))
    _print_changes(batch.changes)
    print(f"Ran {len(batch.tasks)} of {len(entries)} submissions, with seed {seed}.")
    print(f"Report: {args.out / 'index.html'}")
    return [r for r in results if r.student in update.given] if args.format else results


def _check_call(args: Namespace, store: Store, assignment: Assignment) -> None:
    earlier, out = store.run(), args.out.resolve()
    store.require_for(assignment.name)
    if not args.paths and (not earlier or args.format or args.remove_others):
        raise UsageError("Give the notebooks, folders or archives to grade.")
    if args.seed is not None and abs(args.seed) >= 2**62:
        raise UsageError("The seed is too large. Use one of at most 18 digits.")
    inside = any(path.resolve() in out.parents for path in args.paths)
    if inside and out.is_dir() and out not in [path.resolve() for path in args.paths]:
        for file in in_folder(out):
            if GRADABLE.search(file.name) and not file.name.endswith("feedback.zip"):
                raise UsageError(
                    f"{args.out} lies in the class's folder and holds {file.name}, which would "
                    "not be graded. Move that, or use another --out."
                )


def _gather(args: Namespace, store: Store, assignment: Assignment) -> Found:
    known = Register(store).known(assignment)
    apart = [args.out, assignment.folder, *filter(None, [args.roster, args.policy, args.times])]
    found = gather(args.paths, exclude=apart, single=bool(args.format), known=known)
    if args.paths and not found.entries:
        skipped = "".join(f"\n  {reason}" for reason in found.skipped[:10])
        raise UsageError(f"There is no submission in {', '.join(map(str, args.paths))}.{skipped}")
    return found


def _hidden(args: Namespace, assignment: Assignment, register: Register) -> tuple[Path, ...]:
    """Return the results and submissions, with earlier runs' that lie in the assignment."""
    sources = sorted({source for member in register.members.values() for source in member.sources})
    inside = [path for path in map(Path, sources) if assignment.folder in path.parents]
    return tuple(path.resolve() for path in [args.out, *args.paths, *inside])


def _carry_out(
    batch: Batch, run: ClassRun, policy: Policy | None, withdrawn: list[str], args: Namespace
) -> None:
    """First record which results will change, so that an interrupted run exports none of them."""
    store = batch.store
    run.outdated = batch.outdated
    store.save_run(run)
    if policy:
        store.save_policy(policy)
    store.release(args.release_hidden)
    for student in withdrawn:
        store.withdraw(student)
    batch.save_ready()
    if batch.tasks:
        if run.outdated:
            store.publish()
        _run_with_progress(batch, args)
    run.outdated = {s: stamp for s, stamp in run.outdated.items() if s in batch.stranded}
    store.save_run(run)
    store.publish()


def _notices(
    update: Update, batch: Batch, results: list[Result], earlier: ClassRun | None
) -> dict[str, list[str]]:
    notices = {
        "added": update.added if earlier else [],
        "removed": update.removed,
        "left out by an earlier rlgrade; to bring them back, give their files": update.left_out,
        "under another name": update.renamed,
        "not graded, and no mark is exported until their files are given again": batch.stranded,
        "marked by an earlier rlgrade; to grade them again, give their files": batch.unchecked,
    }
    policy = batch.store.policy()
    for result in results:
        for doubt in doubts(result, policy):
            notices.setdefault(doubt, []).append(result.student)
    return notices


def _run_with_progress(batch: Batch, args: Namespace) -> None:
    if args.scheduler:
        from rlgrade.grading.cluster import run_on_cluster

        done = run_on_cluster(batch.job, batch.tasks, args.scheduler)
    else:
        done = run_tasks(batch.job, batch.tasks, args.jobs)
    with closing(done):  # type: ignore[type-var]
        batch.run(progress.counted(done, "Grading", len(batch.tasks), quiet=60))


def _print_changes(changes: list[Change]) -> None:
    def mark(score: float | None) -> str:
        return "none" if score is None else f"{score:g}"

    if changes:
        print(f"Changed marks: {len(changes)}")
    for student, before, after, reasons in sorted(changes)[:MAX_CHANGES_SHOWN]:
        print(f"  {student}: {mark(before)} -> {mark(after)} ({'; '.join(reasons)})")
    if len(changes) > MAX_CHANGES_SHOWN:
        print(f"  and {len(changes) - MAX_CHANGES_SHOWN} more")

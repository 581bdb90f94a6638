"""`rlgrade import`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rlgrade import progress
from rlgrade.authoring.folders import refuse_used, verify_command, write_folder
from rlgrade.authoring.importing.conversion import convert, located, read_notebook
from rlgrade.authoring.importing.draft import Draft
from rlgrade.errors import UsageError
from rlgrade.reports.wording import count, visible

OFFER = (
    "Its tests are kept. They run beside a student's code, which can read and forge them, and they "
    "name no mistake. To have checks drafted from the solution in their place, import it again "
    "with --draft."
)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "solved", metavar="SOLVED", type=Path, help="a solved notebook, or a folder of Python files"
    )
    add("--out", metavar="DIR", type=Path, required=True, help="a new folder for the assignment")
    about = "the functions, classes or Class.methods to grade (default: those with markers)"
    add("--questions", metavar="a,b", help=about)
    about = "for a folder, a script with the arguments that it needs: 'train.py --seed 1'"
    add("--run", metavar="COMMAND", dest="runs", action="append", default=[], help=about)
    add("--draft", action="store_true", help="draft checks in place of nbgrader's or Otter's tests")


def run(args: Namespace) -> int:
    path = args.solved
    if not path.exists():
        raise UsageError(f"{path} does not exist. Give the solved notebook or folder.")
    if args.runs and path.suffix == ".ipynb":
        raise UsageError("--run is for a folder's scripts. A notebook is run from top to bottom.")
    refuse_used(args.out)
    with located(path):
        is_code = path.is_dir() or path.suffix == ".py"
        drafting = args.draft or bool(args.questions)
        read = None if is_code else read_notebook(path, drafting=drafting)
        if read and not args.draft and read.keeps(args.questions):
            _keep_tests(read, path, args.out)
        else:
            _draft_checks(read, path, args)
    print(f"Next, run: {verify_command(args.out)}")
    return 0


def _keep_tests(draft: Draft, path: Path, out: Path) -> None:
    write_folder(out, convert(draft, path))
    items, tests = draft.items, [test for item in draft.items for test in item.tests]
    print(
        f"From {draft.tool}: {count(len(items), 'question')} "
        f"({sum(item.written for item in items)} written), "
        f"{sum(item.points for item in items):g} points, "
        f"{count(len(tests), 'test')} ({sum(test.hidden for test in tests)} hidden)."
    )
    for note in draft.notes + [OFFER] * bool(tests):
        print(visible(f"Note: {note}"))


def _draft_checks(read: Draft | None, path: Path, args: Namespace) -> None:
    from rlgrade.authoring.drafting.account import account
    from rlgrade.authoring.drafting.folder import from_folder
    from rlgrade.authoring.drafting.pipeline import draft_checks
    from rlgrade.authoring.drafting.sources import from_notebook
    from rlgrade.authoring.drafting.writing import assignment_files

    listed = args.questions
    homework = from_notebook(path, read, listed) if read else from_folder(path, listed, args.runs)
    if read and any(item.tests for item in read.items):
        homework.notes.append(f"The tests from {read.tool} are not kept as checks.")
    with progress.line() as show:
        draft_checks(homework, lambda step: show(f"{visible(step)}..."))
    print(visible("\n".join(account(homework))))
    write_folder(args.out, assignment_files(homework, final=True))

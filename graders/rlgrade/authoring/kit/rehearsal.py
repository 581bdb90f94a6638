"""Run a kit's checks on the master: once to record their results, and once as a student would.

Each run is a process of its own, which imports the kit's copy of the library. The second
leaves out an experiment whose results were all recorded, since it would only train again.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rlgrade import progress
from rlgrade.errors import GraderError, UsageError
from rlgrade.grading.assignment.copies import write_files
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import Assignment, load
from rlgrade.grading.grader import Grader
from rlgrade.grading.job import Job
from rlgrade.notebook.notebook import Notebook
from rlgrade.recording import KIT_SEED, RECORDING
from rlgrade.submission import Submission

SETTLED = "settled.txt"  # the questions that the first run spares the second


def record(
    assignment: Assignment, home: str, full: dict[str, bytes], kit: dict[str, bytes]
) -> bytes:
    """Return the recording for `kit`, made from its `full` copy. `home` holds their checks."""
    with TemporaryDirectory() as site:
        runs = full | {f"{home}/{RECORDING}": b""}, kit
        for files in progress.counted(runs, "Running the master", len(runs), quiet=10):
            write_files(Path(site), files)
            command = [sys.executable, "-BP", __file__, str(assignment.folder), f"{site}/{home}"]
            paths = os.pathsep.join(filter(None, [site, os.environ.get("PYTHONPATH")]))
            environment = os.environ | {"PYTHONPATH": paths}
            done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
            if done.returncode:
                raise UsageError(f"{assignment.folder}: its kit would not work. {done.stderr}")
        print(done.stderr, end="", file=sys.stderr)
        return Path(site, home, RECORDING).read_bytes()


def _rehearse(assignment: Assignment, kit: Assignment) -> None:
    master, path = Master(assignment), kit.folder / SETTLED
    settled = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    with Grader(Job(kit, KIT_SEED, confinement="preferred")) as grader:
        suite = grader.examiner.suite
        ids = [id for id, checks in suite.checks.items() if any(c.weight for c in checks)]
        ids = [id for id in ids if id not in settled]
        result = grader.grade(Submission("master", master.solved), ids)
    if failed := [question.id for question in result.questions if question.status != "passed"]:
        raise UsageError(f"The solution does not pass {', '.join(failed)}. Run `rlgrade verify`.")
    if result.problem:
        raise GraderError(result.problem)
    if suite.recording.is_open:
        results = dict(sorted(suite.recording.results.items()))
        (kit.folder / RECORDING).write_bytes(pickle.dumps(results, protocol=4))
        is_code = Notebook(master.solved).graph().is_code
        for id in ids:
            is_experiment = any("." not in n and not is_code(n) for n in assignment.names(id))
            is_recorded = all(suite.recording.holds_all_of(c.name) for c in suite.checks[id])
            if is_experiment and is_recorded:
                settled.append(id)
        path.write_text("\n".join(settled), encoding="utf-8")
    for id in ids:
        for check in suite.unjudged(id):
            print(f"The self-check will not be able to judge {id}: {check.title}", file=sys.stderr)


if __name__ == "__main__":
    try:
        _rehearse(load(Path(sys.argv[1])), load(Path(sys.argv[2])))
    except (UsageError, GraderError) as error:
        sys.exit(str(error))

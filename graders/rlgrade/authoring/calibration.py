"""Run an assignment's right answers under many seeds, and write the bands that they keep within."""

import ast
import json
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import msgspec

from rlgrade import progress
from rlgrade.authoring.margins import fitted
from rlgrade.authoring.specimens import Specimen, banked
from rlgrade.checks.experiments.bands import BANDS, SAMPLES, Band, Sample
from rlgrade.errors import GraderError
from rlgrade.grading.assignment.copies import needed_files, write_files
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import Assignment, load
from rlgrade.grading.job import Job
from rlgrade.grading.workers import Task, run_tasks
from rlgrade.notebook.notebook import DEFINITIONS, Notebook
from rlgrade.notebook.statements import IMPORTS
from rlgrade.submission import Cell, Submission

HEADING = "# The range of each statistic in correct runs, for `rlgrade calibrate` to write."


def measure(
    assignment: Assignment, ids: list[str], runs: int, seed: int, workers: int
) -> dict[str, Band]:
    """Return the bands that these questions ask for. The bank's right answers take turns."""
    master, luck = Master(assignment), Random(seed)
    given = {statement.source for statement in Notebook(master.blank).statements}
    ids = [id for id in ids if not assignment.questions[id].written]
    styles = {id: [Specimen("solution", "The solution", [id], master.solved)] for id in ids}
    for specimen in banked(assignment, ids):
        if not specimen.expect:
            styles[specimen.ids[0]].append(specimen)
    with TemporaryDirectory() as temporary:
        folder = write_files(Path(temporary), needed_files(assignment, apart=()))
        (folder / SAMPLES).mkdir()
        job = Job(load(folder), seed, confinement="preferred")

        def sampled(title: str, specimens: list[Specimen]) -> list[Sample]:
            tasks = []
            for specimen in specimens:
                cells = _with_other_luck(specimen.cells, given, turn := luck.getrandbits(31))
                tasks.append(Task(Submission(specimen.name, cells), specimen.ids, turn))
            _grade(title, job, tasks, workers)
            lines = b"".join(path.read_bytes() for path in (folder / SAMPLES).iterdir())
            return msgspec.json.Decoder(Sample).decode_lines(lines)

        banded = [sample.names for sample in sampled("Finding", [styles[id][0] for id in ids])]
        ids = [id for id in ids if assignment.names(id) in banded]
        turns = [style for id in ids for style in islice(cycle(styles[id]), 1, runs)]
        by_key = defaultdict(list)
        for sample in sampled("Measuring", turns):
            by_key[sample.key].append(sample)
    counts = {tuple(assignment.names(id)): len(styles[id]) for id in ids}
    return {key: fitted(s, counts[tuple(s[0].names)]) for key, s in sorted(by_key.items())}


def write_bands(folder: Path, bands: dict[str, Band]) -> None:
    lines = [HEADING]
    for key, band in bands.items():
        lines += ["", f"[{json.dumps(key, ensure_ascii=False)}]"]
        lines += [f"{name} = {value}" for name, value in msgspec.to_builtins(band).items()]
    with TemporaryDirectory(prefix=".", dir=folder) as temporary:
        (written := Path(temporary, BANDS)).write_text("\n".join([*lines, ""]), encoding="utf-8")
        written.replace(folder / BANDS)


def _grade(title: str, job: Job, tasks: list[Task], workers: int) -> None:
    for _, result, _ in progress.counted(run_tasks(job, tasks, workers), title, len(tasks)):
        failed = [question for question in result.questions if question.status != "passed"]
        if failed or result.status != "graded":
            reasons = [q.fault or f"{q.id}: {q.status}." for q in failed]
            reasons += [finding.message for q in failed for finding in q.findings]
            raise GraderError(
                f"{result.student} failed under new seeds, so no band was written. "
                + " ".join(reasons or [result.problem])
            )


def _with_other_luck(cells: list[Cell], given: set[str], shift: int) -> list[Cell]:
    """Leave alone what is the same for the whole class, such as a world made from a given seed."""
    sources, theirs = ["from rlgrade.runtime.inside.luck import other_luck"], set[str]()
    for statement in Notebook(cells).statements:
        source, node = statement.source, statement.node
        names = [name for name in ast.walk(node) if isinstance(name, ast.Name)]
        if source not in given or any(name.id in theirs for name in names):
            if isinstance(node, DEFINITIONS + IMPORTS):
                theirs.add(getattr(node, "name", ""))
            else:
                theirs |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
                block = ast.With([ast.withitem(ast.Name(f"other_luck({shift})"))], [node], lineno=1)
                source = ast.unparse(block)
        sources.append(source)
    return [Cell("code", source) for source in sources]

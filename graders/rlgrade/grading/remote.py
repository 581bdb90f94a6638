"""Grading on a machine that shares no files with the one that asks for it."""

import pickle
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NamedTuple, Self

from msgspec.structs import replace

import rlgrade
import rlreference
from rlgrade.errors import GraderError, UsageError
from rlgrade.grading.assignment import requirements
from rlgrade.grading.assignment.basis import LIBRARIES
from rlgrade.grading.assignment.copies import needed_files, write_files
from rlgrade.grading.assignment.settings import Assignment, files_in
from rlgrade.grading.job import Job
from rlgrade.grading.workers import grading

# What runs or judges a submission, or carries it.
PACKAGES = (
    *LIBRARIES,
    *("matplotlib", "tqdm", "ipykernel", "ipython", "nbclient", "pytest"),
    *("rlgrade", "msgspec", "dask", "distributed"),
)


def software(declared: Iterable[str] = ()) -> dict[str, str]:
    found = {"Python": "{}.{}".format(*sys.version_info)}
    for name in PACKAGES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    code = [
        sha256(path.read_text(encoding="utf-8").encode()).digest()  # whatever the line ends
        for package in (rlgrade, rlreference)
        for path in files_in(Path(package.__path__[0]))
        if path.suffix == ".py"
    ]
    found |= requirements.releases(declared)
    return found | {"rlgrade code": sha256(b"".join(sorted(code))).hexdigest()[:12]}


def differences(wanted: dict[str, str]) -> str:
    declared = wanted.keys() - {"Python", "rlgrade code", *PACKAGES}
    found = software(declared)
    other = {name: value for name, value in wanted.items() if found.get(name) != value}
    said = [f"{name} is {found.get(name, 'missing')}, not {value}" for name, value in other.items()]
    if pins := [f"{name}=={other[name]}" for name in sorted(declared & other.keys())]:
        said.append(f"run there: {shlex.join(requirements.pip_command(pins))}")
    return "; ".join(said)


class Parcel(NamedTuple):
    """A job with its assignment's files. Paths travel as text, since systems may differ."""

    job: Job
    name: str
    files: dict[str, bytes]
    hidden: list[str]
    software: dict[str, str]

    @classmethod
    def of(cls, job: Job) -> Self:
        assignment, folder = job.assignment, job.assignment.folder
        files = needed_files(assignment, job.hidden)
        nowhere: Any = None
        pathless = replace(job, assignment=Assignment(nowhere, assignment.settings), hidden=())
        hidden = list(map(str, [folder, *job.hidden]))
        return cls(pathless, folder.name, files, hidden, software(assignment.settings.requires))

    def unpacked(self, root: Path) -> Job:
        if problem := differences(self.software):
            raise UsageError(f"It has other software than this machine: {problem}.")
        assignment = Assignment(
            write_files(root / self.name, self.files), self.job.assignment.settings
        )
        # The sender's folders stay hidden too, in case they can be reached from here after all.
        hidden = root, *(path for path in map(Path, self.hidden) if path.is_absolute())
        return replace(self.job, assignment=assignment, hidden=hidden)


@contextmanager
def grading_remotely(root: Path, packed: bytes) -> Iterator[Callable[[bytes], bytes]]:
    """Serve as a `Child`. Messages stay pickled on their way, or Dask would take them apart."""
    parcel: Parcel = pickle.loads(packed)
    try:
        with grading(root, parcel.unpacked(root)) as grade:
            yield lambda task: pickle.dumps(grade(pickle.loads(task)))
    except UsageError as error:
        raise UsageError(str(error).replace(str(root / parcel.name), parcel.hidden[0])) from None
    except OSError as error:
        raise GraderError(str(error)) from None

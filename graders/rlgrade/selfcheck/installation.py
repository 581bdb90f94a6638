"""Install what an assignment requires, and keep its kit in step with the wheel beside it."""

import importlib
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from rlgrade.errors import UsageError
from rlgrade.grading.assignment import requirements
from rlgrade.grading.assignment.manifest import kit_name
from rlgrade.grading.assignment.settings import BUNDLED, Assignment


def install_requirements(assignment: Assignment) -> None:
    """An installed torch is never replaced, since it may have been chosen for a GPU."""
    lacking = list(requirements.unmet(assignment.settings.requires))
    if requirements.installed("torch"):
        lacking = [text for text in lacking if requirements.names([text]) != ["torch"]]
    if lacking:
        print(f"Installing {', '.join(lacking)}. This can take some minutes.", flush=True)
        for commands in requirements.ways_to_install(lacking):
            if not (problem := next(filter(None, map(_failure, commands)), "")):
                break
        else:
            print(problem, file=sys.stderr)
        importlib.invalidate_caches()
    assignment.require_packages()


def update_kit(assignment: str) -> None:
    if find_spec("rlgrade.authoring"):
        return  # an instructor's whole rlgrade, which a kit would overwrite
    name, site = kit_name(assignment), BUNDLED.parent
    wheel = max(Path().glob(f"{name}-*.whl"), key=_time, default=None)
    if wheel is None:
        return
    present = {info.stem: _time(info) for info in site.glob(f"{name}-*.dist-info")}
    if "-".join(wheel.name.split("-")[:2]) not in present:
        if _time(wheel) > max(present.values(), default=0):
            _pip(wheel)
    elif _is_overwritten(wheel, site):
        _pip(wheel, "--force-reinstall", "--no-deps")


def _time(path: Path) -> float:
    """When it came to this disk: unpacking a zip keeps a file's older time of modification."""
    status = path.stat()
    return max(status.st_mtime, status.st_ctime)


def _is_overwritten(wheel: Path, site: Path) -> bool:
    """All kits share the library's files, and another kit may have brought other ones."""
    try:
        with ZipFile(wheel) as archive:
            names = [name for name in archive.namelist() if ".dist-info/" not in name]
            return any((site / name).read_bytes() != archive.read(name) for name in names)
    except (OSError, BadZipFile):
        return True


def _pip(wheel: Path, *options: str) -> None:
    if not wheel.name.endswith("-py3-none-any.whl"):
        raise UsageError(f"pip needs the name that {wheel} had in the handout. Rename it.")
    command = [sys.executable, "-m", "pip", "install", "--quiet", *options, str(wheel)]
    if problem := _failure(command):
        raise UsageError(f"pip could not install {wheel}:\n{problem}")


def _failure(command: list[str]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    except OSError as error:
        return str(error)
    return (done.stderr[-2000:] or "It gave no reason.") if done.returncode else ""

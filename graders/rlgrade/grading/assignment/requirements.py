"""The packages that an assignment declares: are they here, and what installs them.

Every command loads this, so the libraries that read versions are imported only on use.
"""

import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterable
from importlib.util import find_spec

from rlgrade.errors import UsageError

CPU_BUILD = ("--torch-backend", "cpu")  # uv's. pip takes gigabytes of GPU libraries on Linux.


def is_valid(text: str) -> bool:
    if text.isascii() and text.isalnum():
        return True
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        return bool(Requirement(text))
    except InvalidRequirement:
        return False


def names(requires: Iterable[str]) -> list[str]:
    written = (re.split(r"[^\w.-]", text.strip())[0] for text in requires)
    return [re.sub(r"[-_.]+", "-", name).lower() for name in written]


def installed(name: str) -> str | None:
    """Return a package's version, without importing it."""
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version(name)
    except PackageNotFoundError:
        return None


def unmet(requires: Iterable[str]) -> dict[str, str]:
    """Return each requirement that this Python does not meet, with what it has instead."""
    found = {}
    for text in requires:
        from packaging.requirements import Requirement

        wanted = Requirement(text)
        if wanted.marker and not wanted.marker.evaluate():
            continue
        if (present := installed(wanted.name)) is None:
            found[text] = "which is not installed"
        elif not wanted.specifier.contains(present, prereleases=True):
            found[text] = f"but version {present} is installed"
    return found


def releases(requires: Iterable[str]) -> dict[str, str]:
    """Return the installed versions without their builds: 2.13.0 for 2.13.0+cpu."""
    found = {name: installed(name) for name in names(requires)}
    return {name: present.partition("+")[0] for name, present in found.items() if present}


def pip_command(requires: Collection[str]) -> list[str]:
    return [sys.executable, "-m", "pip", "install", *requires]


def ways_to_install(requires: Collection[str]) -> list[list[list[str]]]:
    """Return the commands of each way, the best first."""
    build = CPU_BUILD if "torch" in names(requires) and sys.platform == "linux" else ()
    by_uv = ["uv", "pip", "install", "--python", sys.executable, *build, *requires]
    by_pip = [pip_command(requires)]
    if not find_spec("pip"):
        return [[by_uv]]
    if not build:
        return [by_pip]
    if shutil.which("uv"):
        return [[by_uv], by_pip]
    return [[pip_command(["uv>=0.8"]), [sys.executable, "-m", *by_uv]], by_pip]


def require(assignment: str, requires: Iterable[str]) -> None:
    """Stop before any grading, since every student would otherwise fail for our lack."""
    if not (lacking := unmet(requires)):
        return
    needs = ", and ".join(f"{text}, {why}" for text, why in lacking.items())
    ways = ("\n".join(f"  {_typed(words)}" for words in way) for way in ways_to_install(lacking))
    choice = "\nor, for PyTorch's GPU build, which is gigabytes larger:\n".join(ways)
    raise UsageError(f"{assignment} needs {needs}. Run:\n{choice}")


def _typed(words: list[str]) -> str:
    if sys.platform == "win32":  # its shells know only double quotes
        return " ".join(f'"{word}"' if re.search("[<>;, ]", word) else word for word in words)
    return shlex.join(words)

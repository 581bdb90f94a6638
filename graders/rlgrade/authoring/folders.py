"""Write a new assignment's folder."""

import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from rlgrade.errors import UsageError
from rlgrade.grading.assignment.copies import write_files


def verify_command(folder: Path) -> str:
    return typed("verify", folder)


def typed(*arguments: object) -> str:
    """Return a command as the user's shell takes it: single quotes mean nothing to Windows."""
    words = ["rlgrade", *map(str, arguments)]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def refuse_used(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. Give the name of a new folder.")
    if out.exists() and any(not path.name.startswith(".") for path in out.iterdir()):
        raise UsageError(f"{out} is not empty. Give the name of a new folder.")


def write_folder(out: Path, files: dict[str, bytes]) -> None:
    """If not all of it can be written, none of it stays."""
    refuse_used(out)
    tops = dict.fromkeys("".join(name.partition("/")[:2]) for name in files)
    is_new = not out.exists()
    try:
        write_files(out, files)
    except BaseException:
        for path in [out] if is_new else [out / top for top in tops]:
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                path.unlink()
        raise
    print(f"Wrote {out}: {', '.join(tops)}")

"""How an output folder is claimed, locked and written, since several programs may have it open."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

from filelock import BaseFileLock, FileLock, Timeout

from rlgrade.classroom.store import files
from rlgrade.errors import UsageError
from rlgrade.reports import html

T = TypeVar("T")
OUTPUTS = ("grades.csv", "index.html", "feedback", "results")


class Disk:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.own = folder / "_rlgrade"
        self._settings: dict[str, tuple[object, Any]] = {}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other `grade` runs out. The system releases the lock of a killed run."""
        try:
            held = self._lock("grade").acquire(blocking=False)
        except Timeout:
            raise UsageError(
                f"Another rlgrade is grading into {self.folder}. Wait for it, or use another --out."
            ) from None
        with held:
            yield

    def _page(
        self, path: Path, sources: Iterable[bytes], render: Callable[[], str], lock: str = "write"
    ) -> None:
        """Write a page, unless its first line shows that it was made from the same sources."""
        digest = sha256(html.edition())
        for source in sources:
            digest.update(source)
        first_line = f"{html.DOCTYPE}<!-- {digest.hexdigest()[:32]} -->".encode()
        if files.read_bytes(path, len(first_line)) != first_line:
            page = render().removeprefix(html.DOCTYPE).encode("utf-8")
            self._write(path, first_line + page, lock=lock)

    def _setting(self, name: str, kind: type[T]) -> T | None:
        """Read a file that every save needs, again only once another process has changed it."""
        path = self.own / name
        if not path.is_file():
            return None
        stamp = stamp_of(path)
        known = self._settings.get(name)  # read once, since another thread may drop it
        if known is None or known[0] != stamp:
            known = self._settings[name] = stamp, files.read(path, kind)
        record: T | None = known[1]
        return record

    def _write(self, path: Path, data: bytes, lock: str = "write", durable: bool = False) -> None:
        files.write(path, data, self.own / f"{lock}.partial", durable=durable)
        self._settings.pop(path.name, None)

    @cached_property
    def _writing(self) -> BaseFileLock:
        return self._lock("write")

    def _lock(self, name: str) -> BaseFileLock:
        self._claim()
        return FileLock(self.own / f"{name}.lock")

    def _claim(self) -> None:
        """Make the folder ours, unless that would put someone else's files at risk."""
        if self.own.is_dir():
            return
        if self.folder.exists() and not self.folder.is_dir():
            raise UsageError(f"{self.folder} is a file. Give a folder for the results.")
        paths = [self.folder / name for name in OUTPUTS]
        taken = [path for path in paths if path.is_file() or any(path.glob("*"))]
        if taken and not self.own.is_dir():
            raise UsageError(
                f"{taken[0]} was not written by rlgrade, and would be overwritten. "
                "Move it, or use another --out."
            )
        self.own.mkdir(parents=True, exist_ok=True)


def stamp_of(path: Path | str) -> object:
    stat = os.stat(path)
    return stat.st_ino, stat.st_mtime_ns, stat.st_size

"""Show that long work is going on: in one changing line on a terminal, and sparsely in a log."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from time import monotonic
from typing import TypeVar

T = TypeVar("T")
LOG_SECONDS = 5  # between two lines of a log
Listener = Callable[[str], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def say(doing: str) -> None:
    if listener := _listener.get():
        listener(doing)


@contextmanager
def heard_by(listener: Listener) -> Iterator[None]:
    token = _listener.set(lru_cache(maxsize=1)(listener))  # so that nothing is said twice in a row
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def line() -> Iterator[Listener]:
    """Provide a function that shows on stderr what is being done."""
    if not sys.stderr.isatty():
        yield _log(first_after=0)
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        yield lambda doing: status.update(Text(doing))


@contextmanager
def status_line() -> Iterator[None]:
    """Show whatever is said."""
    with line() as show, heard_by(show):
        yield


def counted(items: Iterable[T], title: str, total: int, quiet: float = 0) -> Iterator[T]:
    """A log gets nothing for the first `quiet` seconds."""
    if sys.stderr.isatty():
        from tqdm import tqdm

        yield from tqdm(items, title, total, leave=False)
        return
    log = _log(first_after=quiet)
    for done, item in enumerate(items, 1):
        yield item
        log(f"{title}: {done:,} of {total:,}")


def _log(first_after: float) -> Listener:
    due = monotonic() + first_after

    def write(text: str) -> None:
        nonlocal due
        if monotonic() >= due:
            print(text, file=sys.stderr, flush=True)
            due = monotonic() + LOG_SECONDS

    return write

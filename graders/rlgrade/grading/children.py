"""Warm processes that answer requests: for `--jobs`, on a cluster, and behind a live notebook.

A grader needs a process of its own, because checks seed and change what threads share. Both ends
are ours, so messages are pickled. A child ends with its parent, even in the middle of a request.
"""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

from rlgrade import progress
from rlgrade.errors import GraderError, UsageError

TRIES = 3
# Takes the child's private folder and one setting, and provides the function that answers.
Server = Callable[[Path, Any], AbstractContextManager[Callable[[Any], Any]]]


class Died(Exception):
    pass


class _Said(str):
    """A word of progress, before the reply."""


class Child:
    """Starts at once, and warms up in the background. It ends when it is closed or dropped."""

    def __init__(self, server: Server, setting: object) -> None:
        folder = tempfile.mkdtemp(prefix="rlgrade-worker-")
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # so that it outlives a signal to our group, and cleans up
        )
        self._idle = threading.Event()
        self.close = weakref.finalize(self, _end, self.process, self._idle, folder)
        with suppress(OSError):  # a dead child shows when it is asked
            _send(self.process.stdin, (server, setting))

    def ask(self, request: object) -> Any:
        """Return the reply, or raise the child's error. After any exception it is closed."""
        assert self.process.stdout
        self._idle.clear()
        try:
            with suppress(OSError):  # it may have left an error to read
                _send(self.process.stdin, request)
            while isinstance(reply := pickle.load(self.process.stdout), _Said):
                progress.say(reply)
        except BaseException as error:
            self.close()
            if isinstance(error, EOFError | OSError | ValueError | pickle.UnpicklingError):
                raise Died from error
            raise
        if isinstance(reply, Exception):
            self.close()
            raise reply
        self._idle.set()
        return reply


class Pool:
    """One child for each thread that asks. A child that dies costs only another try."""

    def __init__(self, server: Server, setting: object) -> None:
        self._recipe = server, setting
        self._free: list[Child] = []
        self._all = weakref.WeakSet[Child]()
        self._lock, self._is_closed = threading.Lock(), False

    def __reduce__(self) -> tuple[type, tuple[Server, object]]:
        return Pool, self._recipe

    def ask(self, request: object) -> Any:
        """Return the reply, or None if the children keep dying or the pool is closed."""
        for _ in range(TRIES):
            with self._lock:
                if self._is_closed:
                    break
                child = self._free.pop() if self._free else Child(*self._recipe)
                self._all.add(child)
            with suppress(Died):
                reply = child.ask(request)
                self._free.append(child)
                return reply
        return None

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for child in list(self._all):
            child.close()


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _end(process: "subprocess.Popen[bytes]", idle: threading.Event, folder: str) -> None:
    with suppress(OSError), process:
        if idle.is_set():
            _send(process.stdin, None)
        else:
            process.kill()  # its template then ends the kernel
        process.wait()
    shutil.rmtree(folder, ignore_errors=True)


def serve() -> None:
    folder, inbox = Path(sys.argv[1]).resolve(), SimpleQueue[Any]()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a check may print
    threading.Thread(target=_listen, args=(inbox, folder), daemon=True).start()
    server, setting = inbox.get()
    try:
        relayed = progress.heard_by(lambda doing: _send(replies, _Said(doing)))
        with server(folder, setting) as answer, relayed:
            while (request := inbox.get()) is not None:
                _send(replies, answer(request))
    except (UsageError, GraderError) as error:
        _send(replies, error)
    except BrokenPipeError:
        pass
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _listen(inbox: SimpleQueue[Any], folder: Path) -> None:
    try:
        with open(0, "rb", closefd=False) as requests:
            while True:
                inbox.put(pickle.load(requests))
    finally:  # the parent has gone
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

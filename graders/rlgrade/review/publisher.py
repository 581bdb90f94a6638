"""Keep grades.csv and the class report up with the marks, without holding up the marker."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from threading import Lock

from rlgrade.store import Store

PATIENCE = 0.5  # seconds; only a class of thousands takes longer


class Publisher:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._worker = ThreadPoolExecutor(max_workers=1)  # Python lets it finish before it exits
        self._lock = Lock()
        self._latest: Future[None] | None = None

    def publish(self) -> None:
        """Publish, or join a publication that has yet to start and so will see every mark."""
        with self._lock:
            if self._latest is None or self._latest.running() or self._latest.done():
                self._latest = self._worker.submit(self._publish)
            latest = self._latest
        with suppress(TimeoutError):
            latest.result(PATIENCE)

    def _publish(self) -> None:
        try:
            self._store.publish()
        except Exception as error:  # the request may no longer be waiting to hear of it
            logging.error("grades.csv or index.html is out of date: %s", error)
            raise

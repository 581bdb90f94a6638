"""The time that student code is charged for."""

import time
from contextlib import suppress

import psutil

TICK = 0.05
FRESH = 0.01  # seconds for which a reading stands, as the system counts no finer


class Clock:
    """Counts CPU time, and time spent asleep or blocked, but not time spent waiting for a core.

    So a busy machine changes no mark, and code that waits for ever still runs out of time.
    """

    def __init__(self, pid: int) -> None:
        self.process = psutil.Process(pid)
        self.cpu = self.idle = self.excused = self._read_at = 0.0
        self.sampled_at = time.monotonic()

    @property
    def seconds(self) -> float:
        return self.cpu + self.idle - self.excused

    def resume(self) -> float:
        """Return the seconds so far. The kernel is not charged for having waited for the grader."""
        self.sampled_at = time.monotonic()
        if self.sampled_at - self._read_at > FRESH:
            self._read_cpu()
        return self.seconds

    def tick(self) -> bool:
        """Take a sample, if one is due."""
        now, cpu_before = time.monotonic(), self.cpu
        if now - self.sampled_at < TICK:
            return False
        self.sampled_at = now
        self._read_cpu()
        if not self._wants_a_core():
            self.idle += max(0.0, TICK - (self.cpu - cpu_before))
        return True

    def _read_cpu(self) -> None:
        self._read_at = time.monotonic()
        with suppress(psutil.Error):
            self.cpu = sum(self.process.cpu_times()[:2])

    def _wants_a_core(self) -> bool:
        if not psutil.LINUX:
            return False  # elsewhere a sleeping process also counts as running
        busy = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        try:
            return any(psutil.Process(task.id).status() in busy for task in self.process.threads())
        except psutil.Error:
            return False

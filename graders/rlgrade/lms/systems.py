"""The supported systems, and what each one's module provides."""

from typing import Protocol

from rlgrade.lms import blackboard, brightspace, canvas, moodle
from rlgrade.lms.downloads import Read, Upload


class System(Protocol):
    def uploads(self, names: list[str], read: Read) -> dict[str, Upload]:
        """Return those of a folder's files that are named as in this system's download."""


SYSTEMS: dict[str, System] = {
    "canvas": canvas,
    "moodle": moodle,
    "blackboard": blackboard,
    "brightspace": brightspace,
}

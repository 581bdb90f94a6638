"""Confine a forked kernel: what it may read, write, call and use. See docs/security.md."""

from rlgrade.confinement.cage import Cage
from rlgrade.confinement.limits import Limits
from rlgrade.confinement.scratch import remove_scratch
from rlgrade.confinement.usage import overuse

__all__ = ["Cage", "Limits", "overuse", "remove_scratch"]

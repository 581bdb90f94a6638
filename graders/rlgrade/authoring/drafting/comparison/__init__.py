"""Draft a check that holds an answer to what the solution does, for code that no rule knows."""

from rlgrade.authoring.drafting.comparison.drafting import compare

__all__ = ["compare"]

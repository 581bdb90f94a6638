"""Run a solved notebook once, and keep what the calls of its graded names show."""

from rlgrade.authoring.drafting.witness.record import Parameter, Witnessed
from rlgrade.authoring.drafting.witness.solution import Solution

__all__ = ["Parameter", "Solution", "Witnessed"]

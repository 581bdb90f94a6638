"""Run a solved notebook once, and keep what the calls of its graded names show."""

from rlgrade.authoring.drafting.witness.record import Witnessed
from rlgrade.authoring.drafting.witness.solution import Solution
from rlgrade.authoring.drafting.witness.witnessing import witness
from rlgrade.runtime.recipes.plan import Parameter

__all__ = ["Parameter", "Solution", "Witnessed", "witness"]

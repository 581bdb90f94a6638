"""Find the library's rule that a solution follows, whatever its names and containers.

A *slot* is a place where the solution takes or leaves a value, and a *role* is what a rule would
put or find there. The catalogue lists each rule's roles. The search tries the ways to cast them,
and keeps one under which the solution passes the rule.
"""

from rlgrade.authoring.drafting.recognition.search import recognise

__all__ = ["recognise"]

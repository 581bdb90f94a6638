"""Find the top-level statements that a graded name needs.

A question is judged on its lean statements first, and a pass stands. A loss is judged again if a
deeper search finds more to run, in one run that serves all such losses; see `needs.Depth`. Sources
of chance that the notebook has not seeded are reseeded before each statement, so leaving one out
shifts no other's draws.
"""

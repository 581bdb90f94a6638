"""Record and replay: a learner acts in a probe, and the grader applies the textbook to its record."""

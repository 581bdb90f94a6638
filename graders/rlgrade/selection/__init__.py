"""From cells to the top-level statements that a graded name needs."""

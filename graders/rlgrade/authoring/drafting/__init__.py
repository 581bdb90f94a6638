"""Draft checks from a solution that has none."""

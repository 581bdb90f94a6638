"""Whole loops whose update is more than one step in one table."""

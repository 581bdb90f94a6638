"""Run a solved notebook in its kernel, and keep a sample of the calls of its graded names."""

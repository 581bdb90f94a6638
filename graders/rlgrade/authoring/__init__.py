"""Start, import and verify assignments."""

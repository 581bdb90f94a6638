"""Turn the code of a failed call into a short snippet that is safe to paste."""

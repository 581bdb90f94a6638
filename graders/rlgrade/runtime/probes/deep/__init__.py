"""Probes for PyTorch code. A kernel loads each only when a check asks for it."""

"""Probes that import torch. Only a kernel loads them, and only when a check asks for one."""

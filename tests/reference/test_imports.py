import subprocess
import sys

IMPORT_ALL = """
import importlib, pkgutil, sys, rlreference
for module in pkgutil.iter_modules(rlreference.__path__):
    importlib.import_module(f"rlreference.{module.name}")
print(*sys.modules)
"""


def test_the_reference_needs_only_numpy():
    loaded = subprocess.check_output([sys.executable, "-c", IMPORT_ALL], encoding="utf-8").split()
    assert "rlreference.td" in loaded
    assert not {"gymnasium", "scipy", "matplotlib", "rlgrade"} & set(loaded)

"""Marks for tests that need a package which rlgrade does not depend on."""

from importlib.util import find_spec

import pytest

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="torch is not installed")

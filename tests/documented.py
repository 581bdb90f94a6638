"""The examples that the manual and the docstrings show, so that tests can run them."""

import inspect
import re
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[1]


def example(documented):
    """Return the indented code under "Example" in a docstring."""
    return dedent(re.split(r"(?m)^Example.*\n", inspect.getdoc(documented))[1])


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def python_blocks(name):
    return re.findall(r"(?s)```python(.*?)```", page(name))

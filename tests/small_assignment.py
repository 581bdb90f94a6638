"""A tiny assignment with short time limits, for tests of the machinery."""

import json

DOUBLE = "def double(x):\n    return 2 * x"
CLAMP = "def clamp(x):\n    return min(x, 10)"
RIGHT = [DOUBLE, CLAMP, "total = clamp(double(21))"]

FILES = {
    "assignment.toml": """\
title = "Small"

[limits]
call_seconds = 0.5
statement_seconds = 1
disk_mb = 20

[questions]
double = { points = 1 }
clamp = { points = 1 }
total = { points = 1 }
""",
    "master.py": "\n".join(f"# %%\n### BEGIN SOLUTION\n{s}\n### END SOLUTION" for s in RIGHT),
    "checks.py": """\
from rlgrade.checks import question


@question("double")
def test_double(student):
    assert student.double(4) == 8


@question("clamp")
def test_clamp(student):
    assert student.call_each("clamp", [(3,), (30,)]) == [3, 10]


@question("total")
def test_total(student):
    assert student.value("total") == 10
""",
}


def write_assignment(folder):
    folder.mkdir(parents=True)
    for name, text in FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def notebook(sources):
    code = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [code | {"source": source} for source in sources]
    document = {"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}
    return json.dumps(document, indent=1)

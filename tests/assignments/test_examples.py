"""The worked examples in the bundled handouts."""

import ast
import re

import numpy as np
import pytest

from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import bundled
from rlgrade.notebook.notebook import Notebook

CLAIM = re.compile(r"`(\w+\([^`]*\))`\s+is\s+`([-\d[(][^`]*)`")
MASTERS = {assignment.name: (assignment, Master(assignment).solved) for assignment in bundled()}


def numbers(value):
    parts = value if isinstance(value, list | tuple) else [value]
    return np.concatenate([np.ravel(part).astype(float) for part in parts])


@pytest.mark.parametrize("name", MASTERS)
def test_each_function_follows_an_example(name):
    assignment, cells = MASTERS[name]
    text = ""
    for cell in cells:
        if cell.kind == "markdown":
            text = cell.source
        for defined in re.findall(r"(?m)^(?:def|class) (\w+)", cell.source):
            assert defined not in assignment.questions or "Example" in text, defined


def test_what_an_example_says_of_a_call_is_true():
    tried = 0
    for assignment, cells in MASTERS.values():
        notebook = Notebook(cells)
        text = "\n".join(cell.source for cell in cells if cell.kind == "markdown")
        for call, value in CLAIM.findall(text):
            names = {node.id for node in ast.walk(ast.parse(call)) if isinstance(node, ast.Name)}
            if "torch" in names or not names & assignment.questions.keys():
                continue
            namespace = {}
            for index in sorted(notebook.needs(names).statements):
                exec(notebook.statements[index].source, namespace)
            expected = numbers(eval(value.replace("...", "")))
            assert numbers(eval(call, namespace)) == pytest.approx(expected, abs=1e-3), call
            tried += 1
    assert tried > 20

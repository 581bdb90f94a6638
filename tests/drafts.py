"""Write a solved script as an assignment, and judge edits of it by a recorded comparison."""

import ast
from contextlib import contextmanager

import pytest

from rlgrade.authoring.drafting.comparison import compare, drafting, measuring
from rlgrade.authoring.drafting.witness import Solution, witness
from rlgrade.checks import LikeSolution, Mismatch
from rlgrade.grading.assignment.copies import write_files
from rlgrade.grading.assignment.settings import load
from rlgrade.submission import Cell
from untimed import lift_time_budgets


def lab(folder, source, names):
    lines, own = source.split("\n"), [name.rpartition(".")[2] for name in names]
    tops = [node for node in ast.walk(ast.parse(source)) if getattr(node, "name", "") in own]
    parts = (f for top in tops for f in (top.body if isinstance(top, ast.ClassDef) else [top]))
    functions = {part for part in parts if isinstance(part, ast.FunctionDef)}
    for function in sorted(functions, key=lambda node: -node.lineno):
        margin = " " * function.body[0].col_offset
        lines.insert(function.end_lineno, f"{margin}### END SOLUTION")
        lines.insert(function.lineno, f"{margin}### BEGIN SOLUTION")
    (folder / "master.py").write_text("# %%" + "\n".join(lines))
    questions = "".join(f'[questions."{name}"]\npoints = 1\n' for name in names)
    (folder / "assignment.toml").write_text(f'title = "Lab"\n{questions}')
    return load(folder)


@contextmanager
def compared(folder, template, source, names):
    """Provide the solution, with a comparison on record for each name."""
    with (
        pytest.MonkeyPatch.context() as patch,
        Solution(lab(folder, source, names), template) as solution,
    ):
        lift_time_budgets(patch)
        patch.setattr(measuring, "SECONDS", 60)
        patch.setattr(measuring, "DEEP_RUNS", 300)
        patch.setattr(drafting, "MOST", 16)
        patch.setattr(drafting, "MOST_RANDOM", 8)
        for seen in witness(solution, list(names)).values():
            write_files(folder, compare(solution, seen).files)
        yield solution


def edited(solution, source, name, old, new, **settings):
    """Return the finding for the solution with this edit, or None if it passes."""
    assert old in source
    with solution.variant(name, [Cell("code", source.replace(old, new))], new) as student:
        try:
            LikeSolution(f"cases/{name}.cases", **settings)(student)
        except Mismatch as mismatch:
            return mismatch.finding
    return None

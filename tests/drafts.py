"""Write a solved script as an assignment, and judge edits of it by a recorded comparison."""

import ast

from rlgrade.checks import LikeSolution, Mismatch
from rlgrade.grading.assignment.settings import load
from rlgrade.submission import Cell


def lab(folder, source, names):
    lines, own = source.split("\n"), [name.rpartition(".")[2] for name in names]
    tops = [node for node in ast.walk(ast.parse(source)) if getattr(node, "name", "") in own]
    functions = {f for top in tops for f in ast.walk(top) if isinstance(f, ast.FunctionDef)}
    for function in sorted(functions, key=lambda node: -node.lineno):
        margin = " " * function.body[0].col_offset
        lines.insert(function.end_lineno, f"{margin}### END SOLUTION")
        lines.insert(function.lineno, f"{margin}### BEGIN SOLUTION")
    (folder / "master.py").write_text("# %%" + "\n".join(lines))
    questions = "".join(f'[questions."{name}"]\npoints = 1\n' for name in names)
    (folder / "assignment.toml").write_text(f'title = "Lab"\n{questions}')
    return load(folder)


def edited(solution, source, name, old, new, **settings):
    """Return the finding for the solution with this edit, or None if it passes."""
    assert old in source
    with solution.variant(name, [Cell("code", source.replace(old, new))], new) as student:
        try:
            LikeSolution(f"cases/{name}.cases", **settings)(student)
        except Mismatch as mismatch:
            return mismatch.finding
    return None

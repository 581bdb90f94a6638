"""Notice that the master has been edited since a question's cases were recorded from it."""

import ast
from collections.abc import Iterable

from rlgrade.checks.solution.records import read_record
from rlgrade.checks.solution.rule import LikeSolution
from rlgrade.errors import UsageError
from rlgrade.fingerprints import fingerprint
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import Assignment
from rlgrade.notebook.notebook import Notebook

Rules = list[tuple[str, LikeSolution]]  # each with its question's id


def digests(notebook: Notebook, names: Iterable[str]) -> dict[str, str]:
    """Return a digest of each definition, which its comments, docstrings and layout leave alone."""
    return {n: fingerprint(repr(_bare(code.node))) for n in names if (code := notebook.code(n))}


def _bare(node: object) -> object:
    """Unlike `ast.dump`, this is the same under every version of Python."""
    if isinstance(node, list):
        is_text = (isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant) for n in node)
        return [_bare(item) for item, skipped in zip(node, is_text, strict=True) if not skipped]
    if isinstance(node, ast.AST):
        fields = (value for _, value in ast.iter_fields(node) if value is not None and value != [])
        return [type(node).__name__, *map(_bare, fields)]
    return node


def require_fresh(assignment: Assignment, rules: Rules, *, in_kit: bool) -> None:
    remedy = f"Run: rlgrade record {assignment.folder}"
    has_master = bool(rules and assignment.master_file)
    notebook = Notebook(Master(assignment).solved, assignment.given_files()) if has_master else None
    for id, rule in rules:
        try:
            sources = read_record(rule.path(assignment.folder, in_kit=in_kit)).sources
        except (OSError, ValueError) as error:
            raise UsageError(f"The cases of {id} cannot be read: {error}. {remedy}") from None
        now = digests(notebook, sources) if notebook else sources
        if edited := [name for name in sources if now.get(name) != sources[name]]:
            raise UsageError(
                f"`{edited[0]}` has been edited in the master since the cases of {id} were "
                f"recorded from it. {remedy} --questions {id}"
            )

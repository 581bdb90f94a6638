"""Read from the master's text what its kernel must know: which code and data are the solution's."""

import ast
import re

from rlgrade.authoring.drafting.witness.solution import Solution
from rlgrade.notebook.members import root
from rlgrade.notebook.selection.libraries import INSTALLED
from rlgrade.notebook.statements import Statement
from rlgrade.runtime.recipes.plan import Plan
from rlgrade.submission import code_of


def plan_for(solution: Solution, names: list[str]) -> Plan:
    notebook, master = solution.notebook, solution.master
    lines = {
        place: master.solution_lines[n - 1] - _comments(master.solved[n - 1].source)
        for place, n in notebook.script.numbers.items()
    }
    binders = {name: notebook.binders(name) for name in notebook.graph().heap.bindings}
    binders = {name: indices for name, indices in binders.items() if indices}
    is_given = [item.node.lineno not in lines.get(item.place, ()) for item in notebook.statements]
    assigns = [isinstance(item.node, ast.Assign | ast.AnnAssign) for item in notebook.statements]
    graded = {*names, *solution.assignment.graded_names}
    answers = {notebook.statements[i].place for name in graded for i in notebook.binders(name)}

    given_code = (s.source for i, s in enumerate(notebook.statements) if is_given[i] and assigns[i])
    called_by_given = set(re.findall(r"= *(\w+)\(", "\n".join(given_code)))

    def is_private(name: str, indices: list[int]) -> bool:
        """What the solution's top-level training makes is not: its calls bring it along."""
        if name in notebook.script.classes and name in called_by_given:  # all must write it
            return False
        statements = [notebook.statements[index] for index in indices]
        is_helper = notebook.definitions(name) or all(s.place in answers for s in statements)
        return bool(is_helper) and not any(is_given[index] for index in indices)

    given_text = code_of(master.blank) + "".join(
        data.decode(errors="replace") for n, data in notebook.files.items() if n.endswith(".py")
    )
    given_words = set(re.findall(r"\w+", given_text))
    by_calls, private = {name for name in names if name in notebook.script.classes}, set[str]()
    for owner in notebook.script.classes:
        methods = list(notebook.methods(owner).values())
        own = set().union(*(_attributes(m.node, ast.Store) for m in methods)) - given_words
        private |= own if any(_has_solution(method, lines) for method in methods) else set()
        if any(_is_students_own(method, methods, own, lines) for method in methods):
            by_calls.add(owner)
    libraries = {i for i, module in notebook.imports.items() if root(module) in INSTALLED}
    return Plan(
        names,
        lines,
        {name: indices[-1] for name, indices in binders.items()},
        sorted(n for n, at in binders.items() if any(is_given[i] and assigns[i] for i in at)),
        sorted(by_calls),
        sorted(private),
        sorted(n for n, at in binders.items() if n not in map(root, graded) and is_private(n, at)),
        sorted(n for n, at in binders.items() if libraries.issuperset(at)),
    )


def _comments(source: str) -> set[int]:
    """One that is hidden for quoting an answer leaves the code around it given."""
    return {n for n, text in enumerate(source.split("\n"), 1) if text.lstrip().startswith("#")}


def _has_solution(method: Statement, lines: dict[str, set[int]]) -> bool:
    own = range(method.line, method.line + method.source.count("\n") + 1)
    return not lines.get(method.place, set()).isdisjoint(own)


def _is_students_own(
    method: Statement, methods: list[Statement], private: set[str], lines: dict[str, set[int]]
) -> bool:
    """Whether it lays down state under names that a student is free to choose."""
    if not _has_solution(method, lines):
        return False
    if getattr(method.node, "name", "") == "__init__":
        return True
    read = set().union(*(_attributes(m.node, ast.Load) for m in methods if m is not method))
    return bool(_attributes(method.node, ast.Store) & private & read)


def _attributes(node: ast.AST, use: type[ast.expr_context]) -> set[str]:
    found = (part for part in ast.walk(node) if isinstance(part, ast.Attribute))
    return {
        a.attr for a in found if isinstance(a.ctx, use) and getattr(a.value, "id", "") == "self"
    }

"""Paste a kit's functions into the master in place of its answers, and grade them."""

import ast
import re
from functools import cache

import pytest

from course import ALL, names
from graded import grade
from rlgrade.authoring.kit import contents
from rlgrade.authoring.kit.pruning import Module
from rlgrade.authoring.kit.wheel import students_library
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.assignment.settings import find
from rlgrade.notebook.notebook import Notebook

OWNERS = ("nb", "self", "cls")
# It has no body, or calls the student's own code.
NO_WORK_OF_ITS_OWN = re.compile(r"_withheld\(\)|\bstudent\b|\bnb\.\w+\(")


def modules(files):
    """Return the sources by their names in an import."""
    code = {name: data for name, data in files.items() if name.endswith(".py")}
    return {n[:-3].removesuffix("/__init__").replace("/", "."): data for n, data in code.items()}


def parameters(function):
    listed = [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]
    return [arg.arg for arg in listed if arg.arg not in OWNERS]


@cache
def functions(source):
    """Inner functions, methods and lambdas count too."""
    return [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.FunctionDef | ast.Lambda)]


def could_answer(function, task):
    """Trying every function would take an hour, so it must take much the same arguments."""
    theirs, ours = parameters(function), parameters(task)
    shared = len(set(theirs) & set(ours))
    is_alike = shared > len(ours) / 2 and len(theirs) - len(function.args.defaults) <= len(ours)
    is_named = getattr(function, "name", "") == task.name
    return (is_alike or is_named) and not NO_WORK_OF_ITS_OWN.search(ast.unparse(function))


@cache
def statements_behind(source, name):
    kept = Module(source, set())
    kept.want([name])
    return ast.parse(kept.source()).body


def with_all_it_uses(kit, module, name, extra=""):
    """Return the name's statements, with the kit's own imports replaced by what they bring."""
    parts = []
    for node in statements_behind(kit[module] + extra.encode(), name):
        if isinstance(node, ast.ImportFrom) and node.module in kit:
            (alias,) = node.names
            parts += [with_all_it_uses(kit, node.module, alias.name)]
            parts += [f"{alias.asname or alias.name} = {alias.name}"]
        else:
            parts += [ast.unparse(node)]
    return "\n".join(parts)


def pasted(kit, module, function, task):
    """The student keeps the task's first line, and passes on the arguments that have its names."""
    text, name = ast.unparse(function), getattr(function, "name", None)
    extra = f"{text}\ncopied = {name}" if name else f"copied = {text}"
    spare = [name for name in parameters(task) if name not in parameters(function)]
    owner = [arg.arg for arg in function.args.args if arg.arg in OWNERS]
    given = [f"{name}=__import__('__main__')" for name in owner]
    for name in parameters(function):
        if name in parameters(task) or spare:
            given += [f"{name}={name if name in parameters(task) else spare.pop(0)}"]
    source = with_all_it_uses(kit, module, "copied", f"\n{extra}")
    answer = f"def {task.name}({ast.unparse(task.args)}): return kit['copied']({', '.join(given)})"
    return [f"kit = {{}}\nexec({source!r}, kit)", answer]


def classes_like(task, kit):
    """Yield the classes that have working methods of all the task's names."""

    def methods(node):
        found = [one for one in node.body if isinstance(one, ast.FunctionDef)]
        return {one.name for one in found if not NO_WORK_OF_ITS_OWN.search(ast.unparse(one))}

    for module, source in kit.items():
        for node in ast.parse(source).body:
            if isinstance(node, ast.ClassDef) and methods(task) <= methods(node):
                yield f"{module}: {node.name}"


def earnings(assignment, files, ids):
    """Yield each function that earns marks, with its question and its score."""
    kit, cells = modules(files), Master(assignment).solved
    solved = Notebook(cells)
    for id in ids:
        for index in solved.definitions(id)[-1:]:
            task = solved.statements[index].node
            if isinstance(task, ast.ClassDef):
                yield from ((id, name, "has its methods") for name in classes_like(task, kit))
                continue
            needed = [solved.statements[i].source for i in sorted(solved.needs([id]).statements)]
            for module, source in kit.items():
                for function in (f for f in functions(source) if could_answer(f, task)):
                    notebook = [*needed, *pasted(kit, module, function, task)]
                    result = grade(assignment.name, notebook, [id])
                    if result.score != 0:
                        name = getattr(function, "name", ast.unparse(function))
                        yield id, f"{module}: {name}", result.problem or result.score


@pytest.mark.parametrize("name", names(long=ALL - {"double-sampling", "linear", "policy-gradient"}))
def test_no_function_in_a_kit_earns_marks(name):
    assignment = find(name)
    files = students_library(bodies=False) | contents.public(assignment)[1]
    assert list(earnings(assignment, files, assignment.questions)) == []


def test_the_same_functions_earn_marks_while_they_have_their_bodies():
    earned = earnings(find("double-sampling"), students_library(bodies=True), ["q_star"])
    assert ("q_star", "rlreference.double_sampling: q_star") in [e[:2] for e in earned]


def test_a_class_is_found_while_it_has_its_bodies():
    earned = earnings(find("control"), students_library(bodies=True), ["DynaQ"])
    assert ("DynaQ", "rlreference.dyna: DynaQ") in [e[:2] for e in earned]

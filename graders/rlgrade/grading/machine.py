"""Losses that this machine may have caused. They are held, and the next run tries them again."""

import ast
import re
import sys
from collections.abc import Callable, Collection, Iterator
from functools import cached_property

from rlgrade.grading import versions
from rlgrade.grading.marking import Verdict
from rlgrade.grading.stand_ins import StandIns
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.selection.needs import Depth, Request
from rlgrade.runtime.inside.messages import Fault
from rlgrade.runtime.inside.sketches import SIZES

# What the standard library has gained since the oldest Python that a grader may have.
NEWER_NAMES = """itertools.batched math.sumprod math.fma random.binomialvariate statistics.kde
    copy.replace typing.override typing.ReadOnly typing.TypeIs warnings.deprecated
    functools.Placeholder heapq.heappush_max heapq.heappop_max heapq.heapify_max"""
NEVER_LACKING = {"numpy", "gymnasium", "rlgrade", "rlreference", "google", *sys.stdlib_module_names}


class Packages:
    """The imports that students may count on, each tried in a kernel when a loss involves it."""

    def __init__(self, stand_ins: StandIns, given: Collection[str]) -> None:
        self.stand_ins, self.given = stand_ins, given
        self._faults: dict[str, Fault | None] = {}

    @cached_property
    def _promised(self) -> dict[str, str]:
        nodes = (statement.node for statement in self.stand_ins.solved.statements)
        found = {text: package for node in nodes for text, package in _imports(node)}
        paths = [*self.stand_ins.solved.files, *self.given]
        own = {part.removesuffix(".py") for path in paths for part in path.split("/")}
        # An import of the assignment's own files may work only after the lines above it.
        at_hand = (NEVER_LACKING | own) - {path.removesuffix(".py") for path in self.given}
        return {text: package for text, package in found.items() if package not in at_hand}

    def lacking(
        self, words: set[str], attempt: Callable[[str], Fault | None], spared: Collection[str] = ()
    ) -> str:
        packages = words.difference(spared)
        for text in (text for text, package in self._promised.items() if package in packages):
            if text not in self._faults:
                self._faults[text] = attempt(text)
            if fault := self._faults[text]:
                return (
                    f"The master notebook has `{text}`, which fails on this machine ({fault.kind}: "
                    f"{fault.text}). Install what it needs beside rlgrade, and grade again."
                )
        return ""


def no_simulator(verdict: Verdict, solved: Notebook) -> str:
    """Return why the question is held, if a world of the master's cannot be made here."""
    said = (finding.message for outcome in verdict.best.outcomes for finding in outcome.findings)
    found = re.search(r"DependencyNotInstalled: (Box2D|MuJoCo) is not installed", " ".join(said))
    worlds = SIZES.get(found[1], SIZES["mujoco"]) if found else ()
    if found and not solved.words(range(len(solved.statements))).isdisjoint(worlds):
        return f"It needs {found[1]}. Install that beside rlgrade, and grade again."
    return ""


def newer_name(notebook: Notebook, verdict: Verdict) -> str:
    """Return why the question is held, if it uses what only a newer standard library has."""
    words = notebook.words(verdict.best.reasons)
    sources = [statement.source for statement in notebook.statements]
    sources += [data.decode("latin-1") for n, data in notebook.files.items() if n.endswith(".py")]
    code = "\n".join(sources)
    for module, name in (dotted.split(".") for dotted in NEWER_NAMES.split()):
        if name in words and not hasattr(__import__(module), name):
            aliases = "|".join([module, *re.findall(rf"\b{module} +as +(\w+)", code)])
            imported = rf"from +{module} +import *(\*|(\([^)]*|.*)\b{name}\b)"
            if re.search(rf"(?<![\w.])({aliases})\.{name}\b|{imported}", code):
                return versions.held_for("this answer", f"It uses `{module}.{name}`.")
    return ""


def _imports(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield each import with its package, unless the master can do without it."""
    if isinstance(node, ast.Import):
        yield from ((f"import {a.name}", a.name.partition(".")[0]) for a in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module:
        yield ast.unparse(node), node.module.partition(".")[0]
    elif not isinstance(node, ast.Try | ast.If | ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child)


def involved(notebook: Notebook, verdict: Verdict, stand_ins: StandIns) -> set[str]:
    """Return the words in the code that was judged, that of its stand-ins included."""
    words = notebook.words(verdict.best.reasons)
    for name in verdict.replaced:
        for override in stand_ins.overrides(name, notebook):
            words.update(re.findall(r"\w+", override.expression))
    return words


def relied_on(notebook: Notebook, verdict: Verdict, solved: Notebook) -> set[str]:
    """Return the words that may explain a loss, where the master passes on this machine.

    A package that is only there for plots is as absent for the master as for the answer.
    """
    names = verdict.best.attempt.names
    read = frozenset({*names, *verdict.best.attempt.consulted})
    # Given code that might change what the answer reads has failed for the master too.
    given = {statement.source for statement in solved.statements}
    own = (i for i in notebook.needs(read).statements if notebook.statements[i].source not in given)
    plainly = notebook.select(Request(read, Depth.LEAN, variables=read)).statements
    words = notebook.words({*own, *plainly})
    # A variable's statements may have stopped halfway, with nothing to show for it.
    if all(map(notebook.definitions, names)):
        words = words - solved.words(solved.needs(names).statements)
    said = (finding.message for outcome in verdict.best.outcomes for finding in outcome.findings)
    return words | set(re.findall(r"\w+", " ".join(said)))


def newer_syntax(notebook: Notebook, verdict: Verdict, too_new: dict[str, str]) -> str:
    """Return why the question is held, if code that could not be read may bear on it."""
    names, is_lost = verdict.best.attempt.names, not verdict.best.clean
    needs = notebook.needs({*names, *verdict.best.attempt.consulted})
    imported = {name for i in notebook.imports for name in notebook.graph().effects[i].bound}
    data = {
        n for n in needs.names - imported if notebook.binders(n) and not notebook.definitions(n)
    }
    for bad in notebook.script.unparsed:
        if bad.place not in too_new:
            continue
        words = re.findall(r"\w+", bad.source)
        is_used = any(map(bad.may_define, needs.names)) or not data.isdisjoint(words)
        if any(map(bad.may_define, names)) or (is_lost and is_used):
            return versions.held_for(bad.place, too_new[bad.place])
    if not is_lost:
        return ""
    for file in sorted(too_new.keys() & notebook.files):
        if file.removesuffix(".py").rpartition("/")[2] in notebook.words(needs.statements):
            return versions.held_for(file, too_new[file])
    return ""

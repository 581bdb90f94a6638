"""Correct helpers, with which a caller is judged again so that a mistake costs once."""

import ast
from functools import cached_property
from inspect import signature

from rlgrade.checks.source import override
from rlgrade.grading.assignment.manifest import read_manifest
from rlgrade.grading.assignment.master import Master
from rlgrade.grading.forwarding import Stubs
from rlgrade.grading.suite import Suite
from rlgrade.notebook.members import root
from rlgrade.notebook.notebook import Notebook
from rlgrade.notebook.selection.needs import Depth, Request
from rlgrade.notebook.selection.scopes import locals_of
from rlgrade.runtime.inside.messages import Override

PROVISIONAL = "<provisional>"  # as a form


class StandIns:
    """Those that the checks offer with `@stand_in`; for other functions, the master's own."""

    def __init__(self, suite: Suite) -> None:
        self.functions = {n: f for n, f in suite.stand_ins.items() if not f.provisional}
        self.offered = {name: override(name, function) for name, function in self.functions.items()}
        self.provisional = {n: override(n, f) for n, f in suite.stand_ins.items() if f.provisional}
        self.graded = suite.assignment.graded_names
        self.master = Master(suite.assignment) if suite.assignment.master_file else None
        self.withheld = read_manifest(suite.assignment.folder).stand_ins  # a kit has only the names
        self.are_remote = suite.assignment.settings.stand_ins == "remote"
        self._helpers = suite.assignment.settings.helpers
        self._files = suite.assignment.given_files

    @cached_property
    def stubs(self) -> Stubs:
        return Stubs(self.solved, self.handout, self._files(), [*self.graded, *self._helpers])

    @cached_property
    def solved(self) -> Notebook:
        return Notebook(self.master.solved if self.master else [])

    @cached_property
    def handout(self) -> Notebook:
        return Notebook(self.master.blank if self.master else [])

    @cached_property
    def given(self) -> set[str]:
        """The statements of the handout, and its graded methods."""
        methods = filter(None, map(self.handout.code, self.graded))
        return {item.source for item in [*self.handout.statements, *methods]}

    def __contains__(self, name: str) -> bool:
        return name in self.offered or name in self.withheld or bool(self.solved.definitions(name))

    def forms(self, name: str, seen: str) -> list[str]:
        """Return the forms in which to try it: the student's own, if that is known."""
        offered: list[str] = getattr(self.functions.get(name), "forms", [])
        return [seen] if seen in offered else offered or [""]

    def overrides(self, name: str, notebook: Notebook, form: str = "") -> list[Override]:
        if form == PROVISIONAL:
            return [self.fitted(name, notebook, form)]
        if self.are_remote and root(name) in self.solved.script.classes - self.functions.keys():
            return self.stubs.overrides(name, notebook)
        return [self.fitted(name, notebook, form)]

    def fitted(self, name: str, notebook: Notebook, form: str = "") -> Override:
        """Return the stand-in, made to suit the way in which this notebook calls it."""
        if "." in name:  # without its class, a method has nothing to stand in
            has_class = notebook.may_define(name) or root(name) not in self
            return self._plain(name, form) if has_class else self._plain(root(name))
        if name in self.functions:
            ours = list(signature(self.functions[name]).parameters)[1:]
        else:
            ours = _parameters(self.solved, name)
        pairs = zip(_parameters(notebook, name), ours, strict=False)
        renamed = {theirs: our for theirs, our in pairs if theirs not in ours}
        rng = ours.index("rng") if "rng" in ours else None
        plain = self._plain(name, form)
        if form and form != PROVISIONAL:
            bound = f"lambda *args, **kwargs: ({plain.expression})(*args, form={form!r}, **kwargs)"
            plain = Override(name, bound, plain.setup, plain.reads)
        if not renamed and rng is None:
            return plain
        setup = f"from rlgrade.runtime.inside.calls import adapted\n{plain.setup}"
        return Override(name, f"adapted({plain.expression}, {renamed}, {rng})", setup, plain.reads)

    def _plain(self, name: str, form: str = "") -> Override:
        if form == PROVISIONAL:
            return self.provisional[name]
        if name not in self.offered and self.are_remote:
            return self.stubs.overrides(name, self.solved)[0]
        if name not in self.offered:
            self.offered[name] = (self._method if "." in name else self._from_master)(name)
        return self.offered[name]

    def _from_master(self, name: str) -> Override:
        return self._borrowed(name, {name})

    def _method(self, name: str) -> Override:
        """It comes in a class of its own, with the methods that only the solution has."""
        owner, _, method = name.partition(".")
        whole = self.solved.code(owner)
        own = [
            f"{owner}.{getattr(n, 'name', '')}" for n in getattr(whole and whole.node, "body", [])
        ]
        private = [n for n in own if n not in self.graded and not self.handout.code(n)]
        body = [found.node for found in map(self.solved.code, [*private, name]) if found]
        nodes = [node for part in body for node in ast.walk(part)]
        local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        read = {node.id for node in nodes if isinstance(node, ast.Name)} - local - {owner}
        read -= {n for part in body for n in locals_of(part).own}
        shell = ast.parse(f"class {owner}: pass\n_methods = dict(vars({owner}))\ndel {owner}")
        vars(shell.body[0])["body"] = body
        plain = self._borrowed("_methods", read, ast.unparse(shell))
        setup = f"{plain.setup}, Grafted"
        return Override(name, f"Grafted({plain.expression}, {method!r})", setup, plain.reads)

    def _borrowed(self, name: str, wanted: set[str], last: str = "") -> Override:
        """The student's own given names count, perhaps edited. The master's fill any gaps."""
        needs = self.solved.select(Request(frozenset(wanted), Depth.CAREFUL))
        statements = self.solved.statements
        given = {i for i in needs.statements if statements[i].source in self.given}
        given -= self.solved.imports.keys()
        reads = sorted(n for n in needs.names if given & set(self.solved.binders(n)))
        own, whole = (
            "\n".join(statements[index].source for index in sorted(indices))
            for indices in (needs.statements - given, self.solved.needs(reads).statements)
        )
        own = f"{own}\n{last}".rstrip()
        setup = "from rlgrade.runtime.inside.calls import borrowed"
        return Override(
            name, f"borrowed(nb, {own!r}, {name!r}, {whole!r}, {reads})", setup, (*reads,)
        )


def _parameters(notebook: Notebook, name: str) -> list[str]:
    for index in notebook.definitions(name)[-1:]:
        if isinstance(node := notebook.statements[index].node, ast.FunctionDef):
            return [arg.arg for arg in node.args.posonlyargs + node.args.args]
    return []

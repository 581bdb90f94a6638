"""Tests that were written for nbgrader or Otter. They run beside the student's code."""

import ast
import re
from collections.abc import Sequence
from keyword import iskeyword
from typing import Any, Literal, get_args

from rlgrade.checks.faults import from_fault
from rlgrade.checks.mismatch import Mismatch, Words
from rlgrade.checks.student import Attempt, Student
from rlgrade.notebook.notebook import DEFINITIONS, Notebook
from rlgrade.notebook.selection.heap import ANY
from rlgrade.runtime.kernel.scopes import Scope
from rlgrade.submission import Cell

Kind = Literal["cell", "doctest", "function"]
Landmark = str | tuple[str, int]  # a line of the notebook, or this many cells above it
SETUP = "from rlgrade.runtime.inside.imported import run_test"
SEEDS = re.compile(r"(random\.|import )seed\b")
INERT = (*DEFINITIONS, ast.Import, ast.ImportFrom)


def check_imported(
    student: Student,
    source: str,
    *,
    kind: Kind = "cell",
    at: Sequence[Landmark] = (),
    earlier: Sequence[str] = (),
    points: float | None = None,
    hint: str | None = None,
) -> None:
    """Run `earlier`, then `source`, on the notebook above the first of the lines `at` that it has.

    With `points`, a cell that ends in a number earns that many of them.

    `kind` is "cell", "doctest" or "function". In `at`, `(line, n)` means n cells above that line. A
    test whose place is not found sees every cell. `hint` is Otter's failure message.
    """
    if kind not in get_args(Kind):
        raise ValueError(f"kind is one of {', '.join(get_args(Kind))}, not {kind!r}")
    if isinstance(at, str) or isinstance(earlier, str):
        raise TypeError("`at` and `earlier` are lists of texts")
    attempt, session = student.attempt, student.attempt.session
    attempt.consulted.add("")  # the verdict rests on this check, even if it names nothing
    code = "\n".join(as_python(kind, text) for text in [*earlier, source])
    moment = _Moment(attempt, at, code)
    call = f"run_test(nb, {kind!r}, {source!r}, {list(earlier)!r})"
    seed = None if moment.follows_a_seed else student.seed()
    reports, fault = session.evaluate(moment.scope, seed, SETUP, [call])
    if fault:
        failure = from_fault(fault, session, "Your code")
        failure.finding.call = as_python(kind, source)
        raise failure
    _judge(reports[0] if type(reports[0]) is dict else {}, points, hint)


def _judge(report: dict[str, Any], points: float | None, hint: str | None) -> None:
    if report.get("passed") is not True:
        texts: dict[str, Any] = {
            key: Words(str(report[key])[:1000].strip())
            for key in ("expected", "actual")
            if key in report
        }
        call = str(report.get("call", ""))[:1000].strip()
        raise Mismatch("wrong-value", "The test does not pass.", hint=hint, call=call, **texts)
    earned = report.get("points")
    if points and type(earned) is float and 0 <= earned < points:
        message = f"The test gives {earned:g} of {points:g} points."
        raise Mismatch("wrong-value", message, credit=earned / points)


def as_python(kind: Kind, source: str) -> str:
    """Return statements that do to the notebook what the test does."""
    if kind == "doctest":
        return "\n".join(re.findall(r"(?m)^(?:>>>|\.\.\.) (.*)", source))
    if kind == "cell":
        return source
    (function,) = ast.parse(source).body
    assert isinstance(function, ast.FunctionDef)
    names = [arg.arg for arg in function.args.args + function.args.kwonlyargs]
    passed = (f"{name}={'globals()' if name == 'env' else name}" for name in names)
    return f"{source.rstrip()}\n{function.name}({', '.join(passed)})"


def names_in(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}


def may_change(cells: list[Cell], code: str, names: set[str]) -> bool:
    """Whether code that runs after these cells may change what the names then hold."""
    held = Cell("code", f"_held = [{', '.join(sorted(names))}]")
    own = f"cell {len(cells) + 2}"
    notebook = Notebook([*cells, held, Cell("code", code)])
    return any(notebook.statements[i].place == own for i in notebook.needs(["_held"]).statements)


class _Moment:
    """The notebook as it is when a test runs."""

    def __init__(self, attempt: Attempt, at: Sequence[Landmark], code: str) -> None:
        self.attempt, self.session = attempt, attempt.session
        # It may also reach names through `globals()`, by their text or all at once.
        reached = {n for e in Notebook([Cell("code", code)]).graph().effects for n in e.names}
        self.names = names_in(code) | {n for n in reached if n.isidentifier() and not iskeyword(n)}
        whole = self.session.notebook
        cells = whole.cells[: _position(whole.cells, at)]
        self.notebook = whole if cells == whole.cells else Notebook(cells, whole.script.files)
        self.follows_a_seed = self._follows_a_seed(code)
        self.takes_all = self.follows_a_seed or any(ANY in name for name in reached)
        self.is_private = may_change(cells, code, self.names)

    def _follows_a_seed(self, code: str) -> bool:
        """Such a test counts on each draw that the notebook has made since it set a global seed."""
        statements = self.notebook.statements
        needed = [statements[index] for index in self.notebook.needs(self.names).statements]
        draws = "random" in code or any("random" in statement.source for statement in needed)
        on_its_own = SEEDS.search(code) and all(isinstance(s.node, INERT) for s in needed)
        return draws and not on_its_own and any(SEEDS.search(s.source) for s in statements)

    def _needed(self) -> set[int]:
        return self.session.needs(self.names, notebook=self.notebook).statements

    def scope(self) -> Scope:
        scope = self._scope()
        self.attempt.asked[frozenset(self.names), frozenset(), self.notebook] = scope.statements
        return scope

    def _scope(self) -> Scope:
        session, everything = self.session, set(range(len(self.notebook.statements)))
        if self.takes_all:
            return session.private_scope(everything)
        while True:  # a statement that fails may leave an earlier one needed
            needed = self._needed()
            scope = session.private_scope(needed) if self.is_private else session.scope_of(needed)
            self.notebook.learn(scope.faults, {})
            if self._needed() <= needed:
                return scope


def _position(cells: list[Cell], at: Sequence[Landmark]) -> int:
    """A student may have copied a test higher up, so its last place counts."""
    for landmark in at:
        line, above = (landmark, 0) if isinstance(landmark, str) else landmark
        for index, cell in reversed(list(enumerate(cells))):
            if line in map(str.strip, cell.source.split("\n")):
                return max(index - above, 0)
    return len(cells)

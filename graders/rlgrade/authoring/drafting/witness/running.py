"""Take the solved notebook through its kernel, a statement at a time, and fetch what was seen."""

import ast
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

import msgspec

from rlgrade.authoring.drafting.witness.solution import Solution
from rlgrade.errors import GraderError
from rlgrade.notebook.members import called, root
from rlgrade.runtime.inside.messages import Fault
from rlgrade.runtime.inside.watching.effort import SLOWER
from rlgrade.runtime.kernel.scopes import Scope
from rlgrade.runtime.recipes.packing import from_text
from rlgrade.runtime.recipes.plan import Account, Plan, Sample

SETUP = "from rlgrade.runtime.inside.watching import report"
# The estimated seconds that a statement's loops get: if it may show a name that nothing has called
# yet, if it may show more of another, and otherwise.
WAITING, SHOWING, IDLE = 0.8, 0.25, 0.15
# On a second run: for those that may call a name late, or whose cut may have made one of them fail.
PATIENT, SUSPECTS = 2.0, 4
STATEMENT_SECONDS = 20  # for one that has no loop to cut
MAX_LOST = 5
PLOTTING = re.compile(r"(plt|pyplot|sns)\.\w+\(")


class Lost(Exception):
    """A statement ended the kernel, or would not stop."""


class Run:
    def __init__(self, solution: Solution, plan: Plan, say: Callable[[str], None]) -> None:
        self.session, self.notebook = solution.session, solution.notebook
        self.plan, self.say = plan, say
        self.faults: dict[int, Fault] = {}
        self.cut: list[int] = []  # the statements in which a loop was cut short
        self._lost: dict[int, Fault] = {}
        self._scope: Scope | None = None

    @cached_property
    def may_call(self) -> list[set[str]]:
        """The graded names that each statement may reach, going by the words in the code."""
        statements = self.notebook.statements
        definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        code = [item for item in statements if isinstance(item.node, definitions)]
        files = self.notebook.words([])
        found: list[set[str]] = []
        for item in statements:
            words = set[str]()
            if item not in code and any(isinstance(n, ast.Call) for n in ast.walk(item.node)):
                words = called([*code, item], set())
                words = called(code, words | files) if words & files else words
            found.append({n for n in self.plan.names if self._is_among(n, words)})
        return found

    def _is_among(self, name: str, words: set[str]) -> bool:
        is_class = name in self.notebook.script.classes
        is_named = name.rpartition(".")[2] in words or (is_class and bool(words))
        return is_named and root(name) in self._used

    @cached_property
    def _used(self) -> set[str]:
        """No method is worth waiting for, if nothing so much as names its class."""
        nodes = (node for item in self.notebook.statements for node in ast.walk(item.node))
        return self.notebook.words([]) | {n.id for n in nodes if isinstance(n, ast.Name)}

    def is_sure(self, index: int) -> bool:
        """Whether a fault here is the notebook's, and cannot have come of a cut."""
        return not self.cut or index < self.cut[0]

    def run(self) -> set[str]:
        """Return the names that were defined and never called, even with more patience."""
        unseen = self._surviving(set())
        wanting = {i for i, names in enumerate(self.may_call) if names & unseen}
        patient = wanting.intersection(self.cut)
        for failed in sorted(wanting & self.faults.keys())[:1]:
            patient.update([index for index in self.cut if index < failed][-SUSPECTS:])
        return self._surviving(patient) if patient else unseen

    def _surviving(self, patient: set[int]) -> set[str]:
        while True:
            try:
                return self._from_the_top(patient)
            except Lost:
                self.session.close()

    def _from_the_top(self, patient: set[int]) -> set[str]:
        self.session.close()
        self.cut = []
        self._scope, self.faults = self.session.private_scope(set()), dict(self._lost)
        self._ask(f"report.start(nb, {msgspec.json.encode(self.plan).decode()!r})")
        unseen: set[str] = set()
        place = ""
        defining = [index for name in self.plan.names for index in self.notebook.setters(name)]
        defining += [index + 1 for name in self.plan.names for index in self.notebook.binders(name)]
        last = max([*defining, *(i for i, names in enumerate(self.may_call) if names)], default=0)
        for index, item in enumerate(self.notebook.statements):
            if index > last and not unseen:
                break
            is_idle = not self.may_call[index] and PLOTTING.match(item.source)
            if is_idle or index in self._lost or len(self._lost) > MAX_LOST:
                continue
            if item.place != place and self.may_call[index]:
                among = f" of {len(self.notebook.cells)}" * item.place.startswith("cell ")
                self.say(f"Running the solution: {(place := item.place)}{among}")
            waiting = unseen & self.may_call[index]
            seconds = WAITING if waiting else SHOWING if self.may_call[index] else IDLE
            seconds = PATIENT if index in patient else seconds
            request = (
                f"report.run({index}, {item.place!r}, {item.line}, {item.source!r}, {seconds})"
            )
            if fault := self._try(request, STATEMENT_SECONDS + 2 * SLOWER * seconds)[1]:
                if fault.kind != "SystemExit" or fault.text not in ("", "0", "None", "False"):
                    self.faults[index] = fault  # whereas a script may well end with `sys.exit()`
                if self._is_lost():
                    self._lost[index] = fault
                    raise Lost
            names, was_cut = self._ask("report.progress()")
            self.cut += [index] * was_cut
            unseen = set(names)
        return unseen

    def sketched(self) -> list[str]:
        """Return the worlds that had to be replaced."""
        return list(map(str, self._ask("report.sketched()")))

    def make_up_calls(self, name: str) -> None:
        self.say(f"Making up calls of {name}")
        self._try(f"report.make_up_calls({name!r})", STATEMENT_SECONDS)
        if self._is_lost():
            raise Lost

    def account(self, name: str) -> tuple[Account, list[Sample]]:
        account = msgspec.convert(from_text(self._ask(f"report.account({name!r})")), Account)
        samples = []
        for number in range(account.samples):
            texts, fault = self._try(f"report.sample({name!r}, {number})", STATEMENT_SECONDS)
            if fault:
                account.obstacle = "what it is given is too large to keep"
            else:
                samples.append(msgspec.convert(from_text(texts[0]), Sample))
        return account, samples

    def _is_lost(self) -> bool:
        return self._try("None", STATEMENT_SECONDS)[1] is not None

    def _try(self, expression: str, seconds: float) -> tuple[list[Any], Fault | None]:
        assert self._scope
        return self.session.evaluate_once(self._scope, SETUP, [expression], seconds)

    def _ask(self, expression: str) -> Any:
        results, fault = self._try(expression, STATEMENT_SECONDS)
        if fault:
            raise GraderError(f"The solution could not be recorded: {fault.kind} {fault.text}")
        return results[0]

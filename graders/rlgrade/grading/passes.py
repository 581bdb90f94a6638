"""Put questions through their checks: on as few statements as will do, and a loss on more."""

import ast
import builtins
from itertools import chain

from rlgrade import progress
from rlgrade.checks.student import Attempt
from rlgrade.grading.doubts import left_out
from rlgrade.grading.forwarding import Relay
from rlgrade.grading.outcomes import Outcome, Pass, run_checks
from rlgrade.grading.stand_ins import StandIns
from rlgrade.grading.suite import Suite
from rlgrade.notebook.intake.outline import is_installed
from rlgrade.notebook.selection.needs import Depth
from rlgrade.runtime.kernel.session import OutOfPatience, Session


class Passes:
    def __init__(
        self, suite: Suite, stand_ins: StandIns, session: Session, relay: Relay | None = None
    ) -> None:
        self.relay = session.relay = relay
        self.suite, self.stand_ins, self.session = suite, stand_ins, session
        self.assignment, self.notebook = suite.assignment, session.notebook
        self.everything = set(range(len(self.notebook.statements)))
        self.hasty = False  # each pass stops at its first loss
        self.forms: dict[str, str] = {}  # that the stand-ins take
        self.met: dict[str, list[Outcome]] = {}  # as written, so that no stand-in can add to them

    def is_variable(self, id: str) -> bool:
        return bool(self._variables([id]))

    def _names(self, ids: list[str]) -> list[str]:
        return [name for id in ids for name in self.assignment.names(id)]

    def _variables(self, ids: list[str]) -> frozenset[str]:
        is_code = self.notebook.graph().is_code
        names = (name for name in self._names(ids) if "." not in name)
        return frozenset(n for n in names if n not in self.stand_ins and not is_code(n))

    def prepare(self, ids: list[str], *, everything: bool) -> None:
        """Load all the functions at once, with any import that the student should hear fails."""
        self.session.expects_variables = any(n not in self.stand_ins for n in self._names(ids))
        doomed = {i for i, module in self.notebook.imports.items() if self._unavailable(module)}
        # An imported test may use any name, and lists none.
        if everything or not all(map(self.assignment.names, ids)):
            self.session.expect(self.everything)
        self.session.expect(self.session.needs(self._names(ids)).statements | doomed)
        functions = self._names([id for id in ids if not self.is_variable(id)])
        if doomed or any(map(self.notebook.may_define, functions)):
            self.session.scope(functions, also=doomed)

    def _unavailable(self, module: str) -> bool:
        package = module.partition(".")[0]
        own = any(name.split("/")[0].removesuffix(".py") == package for name in self.notebook.files)
        return not own and (package in ("google", "rlreference") or not is_installed(package))

    def run_everything(self, ids: list[str]) -> None:
        """Run the notebook from top to bottom, for its errors and for these questions."""
        self._enter(ids, [])
        self.session.run_broadly(self.everything, self.session.needs(self._names(ids)).statements)

    def judged(self, ids: list[str], replaced: list[str], *, again: bool) -> dict[str, Pass]:
        """A variable that is being judged `again` is not trained twice more."""
        if again and self._variables(ids):
            self._enter(ids, replaced)
            lean = self.session.needs(self._names(ids), depth=Depth.LEAN)
            full = self.session.needs(self._names(ids), depth=Depth.FULL)
            if (doubts := full.statements - lean.statements) and (done := self._fully(ids, doubts)):
                return done
        return self.confirmed(self.lean(ids, replaced), replaced)

    def lean(self, ids: list[str], replaced: list[str]) -> dict[str, Pass]:
        if ids:
            self._enter(ids, replaced)
        return {id: self._pass(id) for id in ids}

    def confirmed(self, passes: dict[str, Pass], replaced: list[str]) -> dict[str, Pass]:
        """Judge again, all in one run, each loss that a left-out statement may have caused."""
        lost = [id for id, done in passes.items() if not done.clean]
        if not lost:
            return passes
        self._enter(lost, replaced)
        doubts = {id: left for id in lost if (left := self._doubts(id, passes[id]))}
        if not doubts:
            return passes
        self._enter(list(doubts), replaced)
        again = self._fully(list(doubts), set().union(*doubts.values()))
        self.session.doubts = None
        return passes | again

    def _doubts(self, id: str, done: Pass) -> set[int]:
        """Where an environment was left can matter to a function only if that makes it raise."""
        is_exact = self.is_variable(id) or not done.attempt.names or "exception" in done.codes
        found = left_out(done.attempt, Depth.FULL if is_exact else Depth.CAREFUL, self.stand_ins)
        return found if is_exact or not all(map(self._is_new_function, found)) else set()

    def _is_new_function(self, index: int) -> bool:
        """Code that needed such a statement would have raised without it."""
        match self.notebook.statements[index].node:
            case ast.FunctionDef(name, decorator_list=[]):
                is_first = index not in self.notebook.graph().heap.rebinders
                return is_first and not hasattr(builtins, name)
        return False

    def _fully(self, ids: list[str], doubts: set[int]) -> dict[str, Pass]:
        """Return nothing if the run does not get as far as the names."""
        session, names = self.session, self._names(ids)
        is_drafted = self.stand_ins.are_remote and not session.variables
        session.doubts = doubts if is_drafted else None
        statements = session.needs(names, (), Depth.FULL).statements | doubts
        if session.variables:
            statements |= set(range(max(statements))) - self.notebook.demonstrations
        try:
            if not session.run_broadly(statements, session.needs(names).statements):
                return {}
        except OutOfPatience:
            return {}
        session.depth = Depth.FULL
        # Variables go first, since calling a function may change one.
        done = {id: self._pass(id) for id in sorted(ids, key=self.is_variable, reverse=True)}
        session.depth = Depth.LEAN
        return {id: again for id, again in done.items() if not again.is_cut}

    def _enter(self, ids: list[str], replaced: list[str]) -> None:
        made = (self.stand_ins.overrides(n, self.notebook, self.forms.get(n, "")) for n in replaced)
        self.session.use_stand_ins(overrides := tuple(dict.fromkeys(chain(*made))))
        if self.relay:
            self.relay.names = [override.name for override in overrides]
        self.session.variables = self._variables(ids)

    def _pass(self, id: str) -> Pass:
        progress.say(f"Checking {id}")
        while True:
            if self.relay:
                self.relay.start_question()
            could_tell = self.session.knows_secrets
            attempt = Attempt(self.session, self.assignment.names(id))
            try:
                checks, met = self.suite.checks[id], self.met.get(id, [])
                done = run_checks(self.suite, checks, attempt, met, hasty=self.hasty)
            except OutOfPatience:
                return Pass([], attempt, is_cut=True)
            if self.relay and not done.clean:
                done.hindrance = self.relay.hindrance(done.codes)
            if "timeout" in {*done.codes, *(cause.code for cause in done.causes)}:
                self.session.lose_patience()
            for names, edited, notebook in attempt.asked:
                done.reasons |= self.session.needs(names, edited, None, notebook).reasons
            if not done.clean:
                self.session.require_room()
            shown = done.causes or any(o.findings and not o.check.hidden for o in done.outcomes)
            if not (could_tell and shown):
                return done
            self.session.close()  # feedback must come from a kernel with nothing to leak

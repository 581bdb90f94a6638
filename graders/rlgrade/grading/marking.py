"""One submission's verdicts, question by question, with each mistake costing once."""

from functools import cache
from importlib.util import find_spec

from rlgrade.assignment.written import label, written_answer
from rlgrade.checks.mismatch import GENERIC
from rlgrade.checks.student import Attempt
from rlgrade.grading import remarks
from rlgrade.grading.outcomes import Outcome, Pass, run_checks
from rlgrade.grading.stand_ins import StandIns
from rlgrade.grading.suite import Suite
from rlgrade.kernel.session import Session
from rlgrade.results import Criterion, Finding, QuestionResult


class Marking:
    def __init__(self, suite: Suite, stand_ins: StandIns, session: Session, ids: list[str]) -> None:
        self.suite, self.stand_ins, self.session, self.ids = suite, stand_ins, session, ids
        self.assignment, self.notebook = suite.assignment, session.notebook
        self.variables = [
            name
            for id in ids
            for name in self.assignment.names(id)
            if name not in stand_ins and not self.notebook.definitions(name)
        ]
        self.passes: dict[str, Pass | None] = {}
        self.tried: dict[tuple[str, tuple[str, ...]], Pass] = {}  # by question and stand-ins
        self.helpers: dict[str, set[str]] = {}  # the other questions whose verdicts were consulted
        self.replaced: dict[str, list[str]] = {}

    def run(self, *, run_all: bool) -> None:
        ids = [id for id in self.ids if not self.assignment.questions[id].written]
        functions = [id for id in ids if not self._is_variable(id)]
        doomed = [i for i, module in self.notebook.imports.items() if self._unavailable(module)]
        names = [name for id in functions for name in self.assignment.names(id)]
        names = list(filter(self.notebook.may_define, names))
        extra = range(len(self.notebook.statements)) if run_all else doomed
        needed = self.notebook.needs([*names, *self.variables]).statements
        # An imported test may use any name, and lists none.
        unknown = not all(map(self.assignment.names, ids))
        self.session.expect(range(len(self.notebook.statements)) if unknown else {*needed, *extra})
        if extra or names:
            self.session.scope(names, also=extra)
        self._try_as_written(functions)
        for id in functions:
            self.judge(id)
        # Those that need the same stand-ins share one run of the notebook's experiments.
        for id in sorted(ids, key=lambda id: self._broken(id, known_only=True)):
            self.judge(id)

    def _try_as_written(self, ids: list[str]) -> None:
        """Use the first kernel for all that it can do, before any stand-in replaces it."""
        hanging: set[str] = set()
        for id in ids:
            names = self.assignment.names(id)
            if hanging.isdisjoint(self.notebook.needs(names).names):
                outcomes = self._pass(id, []).outcomes
                if any(f.code in ("timeout", "crash") for o in outcomes for f in o.findings):
                    hanging.update(names)

    def _unavailable(self, module: str) -> bool:
        """Such an import is run even if nothing needs it, so that the student hears of it."""
        package = module.partition(".")[0]
        own = any(name.split("/")[0].removesuffix(".py") == package for name in self.notebook.files)
        return not own and (package in ("google", "rlreference") or not _installed(package))

    def judge(self, id: str) -> Pass | None:
        """Return the question's best pass; None while it is being judged, so that cycles end."""
        if id not in self.passes:
            self.passes[id] = None
            self.passes[id] = self._best(id)
        return self.passes[id]

    def _best(self, id: str) -> Pass:
        if (tried := self.tried.get((id, ()))) and tried.clean:
            return tried
        # A helper that is known to be broken may hang, so its stand-in goes first.
        known = self._broken(id, known_only=True)
        aided = self._pass(id, known) if known else None
        if aided and aided.clean:
            self.replaced[id] = known
            return aided
        own = self._pass(id, [])
        broken = [] if own.clean else self._broken(id, known_only=False, attempt=own.attempt)
        if not broken:
            return own
        aided = self._pass(id, broken)
        if not aided.outcomes:
            return own
        self.replaced[id] = broken
        if own.outcomes:
            aided.outcomes = list(map(_better, own.outcomes, aided.outcomes))
        return aided

    def _broken(self, id: str, *, known_only: bool, attempt: Attempt | None = None) -> list[str]:
        """Return the names that this question uses, and that have failed their own questions."""
        if not self.assignment.settings.stand_ins:
            return []
        own = self.assignment.names(id)
        # A blank learner leaves a table alone, so that the table seems not to depend on it.
        doubted = [] if known_only or not self._is_variable(id) else self._doubted()
        used = self.notebook.needs([*own, *(attempt.consulted if attempt else ())], doubted).names
        broken = []
        for other in self.assignment.questions:
            names = [n for n in self.assignment.names(other) if n in used and n not in own]
            names = [name for name in names if name in self.stand_ins]
            if names and self.suite.checks[other] and (other in self.passes or not known_only):
                verdict = self.judge(other)
                self.helpers.setdefault(id, set()).update({other}, self.helpers.get(other, ()))
                broken += names if verdict and not verdict.clean else []
        return sorted(set(broken))

    def _is_variable(self, id: str) -> bool:
        return not set(self.assignment.names(id)).isdisjoint(self.variables)

    def _doubted(self) -> list[str]:
        """Return the names that have a stand-in and are not known to be right."""
        sound = {id for id, best in self.passes.items() if best and best.clean}
        names = (self.assignment.names(id) for id in self.assignment.questions.keys() - sound)
        return [name for group in names for name in group if name in self.stand_ins]

    def _pass(self, id: str, replaced: list[str]) -> Pass:
        key = id, tuple(replaced)
        while key not in self.tried:
            fitted = (self.stand_ins.fitted(name, self.notebook) for name in replaced)
            self.session.use_stand_ins(tuple(fitted))
            self.notebook.replaced = frozenset(replaced if self._is_variable(id) else ())
            could_tell = self.session.knows_secrets
            attempt = Attempt(self.session, self.assignment.names(id), self.variables)
            done = run_checks(self.suite, self.suite.checks[id], attempt)
            shown = done.causes or any(o.findings and not o.check.hidden for o in done.outcomes)
            if could_tell and shown:
                self.session.close()  # feedback must come from a kernel with nothing to leak
            else:
                self.tried[key] = done
        return self.tried[key]

    def result(self, id: str) -> QuestionResult:
        """Return the question's record, still without its points."""
        result = QuestionResult(id, "missing", 0.0, 0.0)
        basis = ["grader", f"names of {id}"]
        if self.assignment.questions[id].written:
            place = self.assignment.questions[id].place
            result.written, result.answer = True, written_answer(self.notebook.cells, id, place)
            if not result.answer:
                result.notes = [f"No answer was found. Write it under a line `{label(id)}`."]
        elif best := self.passes[id]:
            self._fill(result, best)
            if best.attempt.consulted:
                basis += ["options", "files", f"checks of {id}"]
            if best.attempt.consulted and (id in self.replaced or not best.clean):
                basis += ["names", "master"]
                basis += [f"checks of {other}" for other in sorted(self.helpers.get(id, ()))]
        result.basis = dict.fromkeys(basis, "")
        return result

    def _fill(self, result: QuestionResult, best: Pass) -> None:
        names, outcomes = self.assignment.names(result.id), best.outcomes
        binders = sorted({index for name in names for index in self.notebook.binders(name)})
        result.answer = "\n".join(self.notebook.statements[i].source for i in binders)[:20_000]
        result.criteria = [
            Criterion(o.check.title, o.check.weight, o.credit, o.check.hidden) for o in outcomes
        ]
        if outcomes and self.assignment.questions[result.id].all_or_nothing:
            weight, hidden = (
                sum(o.check.weight for o in outcomes),
                any(o.check.hidden for o in outcomes),
            )
            result.criteria = [Criterion("Every check passes.", weight, float(best.clean), hidden)]
        result.fault = "\n".join(outcome.fault for outcome in outcomes if outcome.fault)
        if not outcomes:
            result.notes = [remarks.about_missing(self.notebook, name) for name in names]
        if not best.clean:
            found = [finding for outcome in outcomes for finding in outcome.findings]
            ranked = sorted(found, key=lambda finding: finding.code in GENERIC)
            result.findings = _distinct(best.causes[:1] + ranked)
        for name in names:
            result.notes += remarks.about_redefinition(self.notebook, name)
        result.notes += dict.fromkeys(best.attempt.notes)
        if replaced := self.replaced.get(result.id):
            helpers = ", ".join(f"`{name}`" for name in replaced)
            result.notes.append(
                f"Judged with a correct {helpers}, so that a mistake costs only once."
            )


def _better(own: Outcome, aided: Outcome) -> Outcome:
    """Where both show the same mistake, the student's own run has more to say about it."""
    same = [finding.code for finding in own.findings] == [
        finding.code for finding in aided.findings
    ]
    specific = same and all(finding.code not in GENERIC for finding in own.findings)
    return own if own.credit > aided.credit or (own.credit == aided.credit and specific) else aided


def _distinct(findings: list[Finding]) -> list[Finding]:
    """One fault often fails several checks alike."""
    first: dict[tuple[str, str], Finding] = {}
    for finding in findings:
        first.setdefault((finding.code, finding.message), finding)
    return list(first.values())


@cache
def _installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except (ImportError, ValueError):
        return False

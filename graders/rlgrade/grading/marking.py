"""Decide which passes over its checks each question gets, so that each mistake costs once.

The notebook is first judged as it was written. Whatever uses a helper that failed is then judged
with stand-ins. Each change of stand-ins takes a new kernel, so questions go in groups.
"""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import chain, product

from rlgrade.checks.mismatch import GENERIC
from rlgrade.grading.blanks import handed_to_blanks, is_blank
from rlgrade.grading.outcomes import Outcome, Pass
from rlgrade.grading.passes import Passes
from rlgrade.grading.staleness import digests
from rlgrade.grading.stand_ins import PROVISIONAL, StandIns
from rlgrade.grading.uses import as_run, with_methods
from rlgrade.notebook.members import root

STOPPED = {"timeout", "crash"}
UNGRADED = ""  # in the place of an id, for the helpers that are no question


@dataclass
class Verdict:
    best: Pass
    replaced: list[str] = field(default_factory=list)  # names that had a stand-in
    helpers: set[str] = field(default_factory=set)  # other questions that it rests on
    blank_heirs: list[str] = field(default_factory=list)  # what it only hands its job to
    waits_for: list[str] = field(default_factory=list)  # failed helpers that a kit cannot replace
    hindrance: str = ""  # why it cannot be judged apart from a helper that failed


class Marking:
    def __init__(self, passes: Passes, stand_ins: StandIns) -> None:
        self.passes, self.stand_ins = passes, stand_ins
        self.assignment, self.notebook = passes.suite.assignment, passes.session.notebook
        self._forwards = stand_ins.are_remote and not stand_ins.withheld
        self.own: dict[str, Pass] = {}
        self.aided: dict[str, Pass] = {}
        self.replaced: dict[str, list[str]] = {}
        self.helpers: dict[str, set[str]] = {}
        # Nothing shows whether these are right, so a caller that fails is also tried without them.
        self.by_hand = {id for id, asked in self.assignment.questions.items() if asked.written}
        self.by_hand.add(UNGRADED)
        self.names = {id: self.assignment.names(id) for id in self.assignment.questions}
        self.names[UNGRADED] = list(self.assignment.settings.helpers)

    def run(self, ids: list[str], *, run_all: bool) -> dict[str, Verdict]:
        self.passes.prepare(ids, everything=run_all)
        self._as_written(ids, run_all=run_all)
        tried = list(ids)
        while more := sorted(
            {helper for id in tried for helper in self._suspects(id)} - {*tried, *self.by_hand}
        ):
            self._as_written(more)
            tried += more
        variables = [id for id in ids if self.passes.is_variable(id)]
        functions = [id for id in tried if id not in variables and not self._is_right(id)]
        blamed = {}
        for id in sorted(functions, key=lambda id: len(self._uses(id))):  # helpers first
            blamed[id] = self._broken(id)
            self._aid(id, blamed[id])
        for id in functions:  # two may use each other, and the other has since been cleared
            if self._is_hindered(id) and self._broken(id) != blamed[id]:
                del self.aided[id]
                self._aid(id, self._broken(id))
        self._with_stand_ins({id: self._broken(id) for id in variables})
        late = [id for id in ids if id not in self.own and not self._is_right(id)]
        self.own |= self.passes.judged(late, [], again=any(id in self.aided for id in late))
        return {id: self._verdict(id) for id in ids}

    def _as_written(self, ids: list[str], *, run_all: bool = False) -> None:
        """Put off what would hang or train for the sake of a helper that has failed."""
        variables = [id for id in ids if self.passes.is_variable(id)]
        hanging, failed = set[str](), set[str]()
        done: dict[str, Pass] = {}
        for id in ids:
            used = self._uses(id) if failed else set()
            if id in variables or used & hanging:
                continue
            is_hurried = bool(used & failed) and self._forwards
            with self.passes.session.hurried() if is_hurried else nullcontext():
                tried = self.passes.lean([id], [])[id]
            if not (is_hurried and (tried.attempt.timeouts or tried.codes & STOPPED)):
                done[id] = tried
                failed.update(() if tried.clean else self.assignment.names(id))
                hanging.update(self.assignment.names(id) if tried.codes & STOPPED else ())
        self.own |= done
        ready = [id for id in variables if not self._broken(id)]
        if run_all:
            self.passes.run_everything(ready)
        self.own |= self.passes.confirmed(done | self.passes.lean(ready, []), [])

    def _aid(self, id: str, broken: list[str]) -> None:
        """Replace first what is known to be wrong, and then also what only may be.

        A student's methods may share attributes of their own, so a class is then replaced whole.
        """
        if not self._forwards:
            self._with_stand_ins({id: broken})
            return
        if own := self.own.get(id):
            self.passes.met[id] = [outcome for outcome in own.outcomes if outcome.credit == 1]
        failed = [name for name in broken if not self._is_unjudged(name)]
        self._with_stand_ins({id: failed})
        doubted = [n for n in broken if n not in failed and not self._is_vouched_for(n, id)]
        is_misfit = id in self.aided and (self._is_hindered(id) or not _ran(self.aided[id]))
        if is_misfit or (doubted and not self._is_right(id)):
            classes = {root(name) for name in broken if "." in name}
            classes -= set(map(root, self.names[id]))
            whole = (n for n in chain(*self.names.values()) if "." in n and root(n) in classes)
            if (wider := sorted({*broken, *filter(self.stand_ins.__contains__, whole)})) != failed:
                self._with_stand_ins({id: wider})

    def _is_vouched_for(self, name: str, id: str) -> bool:
        """Whether this question's code runs with the helper, and another's passes with it."""
        passed = (other for other, done in self.own.items() if done.clean)
        done = self.aided.get(id) or self.own.get(id)
        return _ran(done) and any(name in self._uses(other) for other in passed)

    def _with_stand_ins(self, wanted: dict[str, list[str]]) -> None:
        broken = {id: names for id, names in wanted.items() if names and not self._is_right(id)}
        replaced = sorted({name for names in broken.values() for name in names})
        again = any(id in self.own for id in broken)
        if self.stand_ins.withheld:
            return
        quick = self._provisionally(
            [id for id in broken if not self.passes.is_variable(id)], replaced
        )
        for id, done in quick.items():
            self.aided[id], self.replaced[id] = done, broken[id]
        seen = {
            name: done.attempt.form for done in self.own.values() for name in done.attempt.names
        }
        for forms in product(*(self.stand_ins.forms(n, seen.get(n, "")) for n in replaced)):
            self.passes.forms = dict(zip(replaced, forms, strict=True))
            failing = [id for id in broken if not self._is_right(id)]
            for id, done in self.passes.judged(failing, replaced, again=again).items():
                if max(self.aided.get(id, done), done, key=_worth) is done:
                    self.aided[id], self.replaced[id] = done, broken[id]

    def _provisionally(self, ids: list[str], replaced: list[str]) -> dict[str, Pass]:
        """Only a clean pass counts."""
        quick = self.stand_ins.provisional.keys() & filter(self.notebook.may_define, replaced)
        if not quick or any(self.stand_ins.forms(name, "")[0] for name in replaced):
            return {}
        self.passes.forms = dict.fromkeys(quick, PROVISIONAL)
        return {id: done for id, done in self.passes.lean(ids, replaced).items() if done.clean}

    def _is_right(self, id: str) -> bool:
        return any(passes[id].clean for passes in (self.own, self.aided) if id in passes)

    def _uses(self, id: str) -> set[str]:
        own, done = list(self.assignment.names(id)), self.own.get(id)
        names = {*own, *(done.attempt.consulted if done else ())}
        if self.stand_ins.are_remote and not self.passes.is_variable(id):
            needs = as_run(self.notebook, names, done)
        else:
            needs = self.notebook.needs(names, self._doubted(id))
        return with_methods(self.notebook, needs, own, done, chain(*self.names.values()))

    def _doubted(self, id: str) -> list[str]:
        """A variable may need a function that seems not to touch it, such as a blank learner."""
        if not self.passes.is_variable(id):
            return []
        return [
            name
            for other in self.assignment.questions
            if not self._is_right(other) and (id in self.own or other in self.own)
            for name in self.assignment.names(other)
            if name in self.stand_ins
        ]

    def _suspects(self, id: str) -> dict[str, list[str]]:
        """Return the other questions that this one uses, with their names that have a stand-in."""
        if not self.assignment.settings.stand_ins or self._is_right(id):
            return {}
        own = self.assignment.names(id)
        used = self._uses(id) - set(own) - self._blank_heirs(id)
        found = {
            other: [name for name in names if name in used and name in self.stand_ins]
            for other, names in self.names.items()
            if other in self.by_hand or self.passes.suite.checks[other]
        }
        found = {other: names for other, names in found.items() if names}
        self.helpers.setdefault(id, set()).update(found)
        return found

    def _blank_heirs(self, id: str) -> set[str]:
        names = () if self.passes.is_variable(id) else self.assignment.names(id)
        return handed_to_blanks(self.notebook, names, self.stand_ins.given)

    def _broken(self, id: str) -> list[str]:
        """Return the names that this question uses, and that have failed their own questions."""
        judged = self.own.keys() | self.aided.keys() | self.by_hand
        suspects = self._suspects(id)
        failed = [other for other in suspects if other in judged and not self._is_right(other)]
        names = {name for other in failed for name in suspects[other]}
        return sorted(name for name in names if not self._is_ours(name))

    def _is_unjudged(self, name: str) -> bool:
        return any(name in self.names[id] for id in self.by_hand)

    def _is_ours(self, name: str) -> bool:
        """Whether a helper that no check has failed is the master's own, and so not to blame."""
        theirs = digests(self.notebook, [name]) if self._is_unjudged(name) else {}
        return bool(theirs) and theirs == digests(self.stand_ins.solved, [name])

    def _is_hindered(self, id: str) -> bool:
        """Whether a stand-in did not work, and there is reason to blame what it stood in for."""
        own, aided = self.own.get(id), self.aided.get(id)
        if self._is_right(id) or not (aided and aided.hindrance):
            return False
        return not _ran(own) or any(
            not self._is_unjudged(name) or is_blank(self.notebook, name, self.stand_ins.given)
            for name in self._broken(id) or self.replaced[id]
        )

    def _why_unjudged(self, id: str, aided: Pass) -> str:
        helpers = ", ".join(f"`{name}`" for name in self.replaced[id])
        return (
            f"A person will mark this. It fails with your {helpers}, and a correct version could "
            f"not take that place: {aided.hindrance}."
        )

    def _verdict(self, id: str) -> Verdict:
        own, aided, helpers = self.own.get(id), self.aided.get(id), self.helpers.get(id, set())
        helpers = helpers - {UNGRADED}
        if own and not (aided and aided.outcomes):
            heirs = set() if own.clean else self._blank_heirs(id)
            verdict = Verdict(own, [], helpers, sorted(n for n in heirs if n in self.stand_ins))
            if self.stand_ins.withheld and own.outcomes and not own.clean:
                cut = {other for other, done in self.own.items() if done.is_cut}
                failed = (h for h in helpers - self.by_hand - cut if not self._is_right(h))
                verdict.waits_for = sorted(h for h in failed if id not in self.helpers.get(h, ()))
            return verdict
        assert aided
        if self._is_hindered(id):
            return Verdict(own or aided, [], helpers, hindrance=self._why_unjudged(id, aided))
        if own and aided.hindrance:
            return Verdict(own, [], helpers)
        if own and own.outcomes:
            is_no_better = all(map(_as_good, own.outcomes, aided.outcomes))
            is_no_better |= self._forwards and _ran(own) and _earned(aided) <= _earned(own)
            if is_no_better and all(self._is_right(h) for h in helpers - self.by_hand):
                return Verdict(own, [], helpers)
            aided = replace(aided, outcomes=list(map(_better, own.outcomes, aided.outcomes)))
        return Verdict(aided, self.replaced[id], helpers)


def _earned(done: Pass) -> float:
    return sum(outcome.credit * outcome.check.weight for outcome in done.outcomes)


def _worth(done: Pass) -> tuple[float, bool]:
    return _earned(done), not done.hindrance


def _ran(done: Pass | None) -> bool:
    """Whether the code gave results, right or wrong."""
    return bool(done and done.outcomes and done.codes.isdisjoint({"exception", *STOPPED}))


def _as_good(own: Outcome, aided: Outcome) -> bool:
    same = [f.code for f in own.findings] == [f.code for f in aided.findings]
    return same and own.credit >= aided.credit


def _better(own: Outcome, aided: Outcome) -> Outcome:
    """Where both show the same mistake, the student's own run has more to say about it."""
    codes = [finding.code for finding in own.findings]
    is_same = codes == [finding.code for finding in aided.findings]
    is_specific = is_same and all(code not in GENERIC for code in codes)
    return (
        own if own.credit > aided.credit or (own.credit == aided.credit and is_specific) else aided
    )

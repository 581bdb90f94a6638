"""Decide which passes over its checks each question gets, so that each mistake costs once.

The notebook is first judged as it was written. Whatever uses a helper that failed is then judged
with stand-ins. Each change of stand-ins takes a new kernel, so questions go in groups.
"""

import re
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import chain, product

from rlgrade.checks.mismatch import GENERIC
from rlgrade.grading.blanks import handed_to_blanks, is_blank
from rlgrade.grading.outcomes import Outcome, Pass
from rlgrade.grading.passes import Passes
from rlgrade.grading.staleness import digests
from rlgrade.grading.stand_ins import PROVISIONAL, StandIns
from rlgrade.notebook.members import called, root
from rlgrade.notebook.selection.needs import Depth, Needs, Request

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
        functions = [id for id in tried if id not in variables]
        functions = [id for id in functions if not self._is_right(id)]
        for id in sorted(functions, key=lambda id: len(self._uses(id))):  # helpers first
            self._with_stand_ins([id])
        for id in functions:  # two may use each other, and the other has since been cleared
            if self._is_hindered(id) and self._broken(id) != self.replaced[id]:
                del self.aided[id]
                self._with_stand_ins([id])
        self._with_stand_ins(variables)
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
            is_hurried = bool(used & failed) and self._can_hurry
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

    @property
    def _can_hurry(self) -> bool:
        return self.stand_ins.are_remote and not self.stand_ins.withheld

    def _with_stand_ins(self, ids: list[str]) -> None:
        broken = {id: names for id in ids if not self._is_right(id) and (names := self._broken(id))}
        replaced = sorted({name for names in broken.values() for name in names})
        again = any(id in self.own for id in broken)
        self.replaced |= broken
        if self.stand_ins.withheld:
            return
        for id in broken.keys() & self.own.keys() if self.stand_ins.are_remote else ():
            self.passes.met[id] = [each for each in self.own[id].outcomes if each.credit == 1]
        self._provisionally([id for id in broken if not self.passes.is_variable(id)], replaced)
        seen = {
            name: done.attempt.form for done in self.own.values() for name in done.attempt.names
        }
        for forms in product(*(self.stand_ins.forms(n, seen.get(n, "")) for n in replaced)):
            self.passes.forms = dict(zip(replaced, forms, strict=True))
            failing = [id for id in broken if not self._is_right(id)]
            for id, done in self.passes.judged(failing, replaced, again=again).items():
                self.aided[id] = max(self.aided.get(id, done), done, key=_earned)

    def _provisionally(self, ids: list[str], replaced: list[str]) -> None:
        """Only a clean pass counts."""
        quick = self.stand_ins.provisional.keys() & filter(self.notebook.may_define, replaced)
        if quick and not any(self.stand_ins.forms(name, "")[0] for name in replaced):
            self.passes.forms = dict.fromkeys(quick, PROVISIONAL)
            tried = self.passes.lean(ids, replaced)
            self.aided |= {id: done for id, done in tried.items() if done.clean}

    def _is_right(self, id: str) -> bool:
        return any(passes[id].clean for passes in (self.own, self.aided) if id in passes)

    def _uses(self, id: str) -> set[str]:
        names = set(self.assignment.names(id))
        names |= self.own[id].attempt.consulted if id in self.own else set()
        needs = self._needs(id, names)
        methods = [n for n in chain(*self.names.values()) if "." in n and root(n) in needs.names]
        if not methods:
            return needs.names
        code = [*(self.own[id].attempt.sent if id in self.own else ()), *self.assignment.names(id)]
        words = set(re.findall(r"[^\W\d]\w*", "\n".join(code)))
        is_method = "." in "".join(self.assignment.names(id))
        if not is_method:
            words |= self.notebook.words([])  # a given module may drive the object
        reached = called(map(self.notebook.statements.__getitem__, needs.statements), words)
        # Of all that its class needs, a method uses only the functions that it may call.
        used = (
            needs.names & {*reached, *names, *self.notebook.script.classes}
            if is_method
            else needs.names
        )
        return used | {name for name in methods if name.partition(".")[2] in reached}

    def _needs(self, id: str, names: set[str]) -> Needs:
        """A drafted function's check brings its own inputs, so it rests only on what was run."""
        if not self.stand_ins.are_remote or self.passes.is_variable(id):
            return self.notebook.needs(names, self._doubted(id))
        graph, code = self.notebook.graph(), set(map(root, names))
        lean = self.notebook.select(Request(frozenset(filter(graph.is_code, code)), Depth.LEAN))
        ran = {*lean.statements, *(self.own[id].reasons if id in self.own else ())}
        used = [*(graph.effects[index] for index in ran), *(graph.uses(n)[1] for n in code)]
        return Needs(names.union(code, *(effects.names for effects in used)), ran)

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
        is_sound = own and own.outcomes and own.codes.isdisjoint({"exception", *STOPPED})
        return not is_sound or any(
            not self._is_unjudged(name) or is_blank(self.notebook, name, self.stand_ins.given)
            for name in self.replaced[id]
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
            if is_no_better and all(self._is_right(h) for h in helpers - self.by_hand):
                return Verdict(own, [], helpers)
            aided = replace(aided, outcomes=list(map(_better, own.outcomes, aided.outcomes)))
        return Verdict(aided, self.replaced[id], helpers)


def _earned(done: Pass) -> float:
    return sum(outcome.credit * outcome.check.weight for outcome in done.outcomes)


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

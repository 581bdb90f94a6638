"""Search the catalogue for the rules that a solution follows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from rlgrade.authoring.drafting.proposal import Proposal
from rlgrade.authoring.drafting.recognition import textbook
from rlgrade.authoring.drafting.recognition.casting import fits
from rlgrade.authoring.drafting.recognition.catalogue import ENTRIES
from rlgrade.authoring.drafting.recognition.entries import Cast, Entry, Fit
from rlgrade.authoring.drafting.recognition.models import modelled
from rlgrade.authoring.drafting.recognition.proposing import proposed
from rlgrade.authoring.drafting.recognition.scene import Scene, scenes
from rlgrade.authoring.drafting.recognition.settling import only_slips, settled, started
from rlgrade.authoring.drafting.recognition.sizes import resized
from rlgrade.authoring.drafting.recognition.slots import CALL, Slot, is_made, parts, same
from rlgrade.authoring.drafting.recognition.trying import Bench, Unsuitable, imports
from rlgrade.authoring.drafting.witness import Solution, Witnessed

# The search is bounded by counts, not by time, so that every machine drafts the same checks.
GLANCES = 4, 12, 60  # at each entry: first a few at all of them, and then more
FURTHER_GLANCES = (6,)  # for a second rule
MOST_GLANCES = 160  # at all of them, for one rule
HOPELESS = 12  # glances at one entry that all fail without giving a result
SETTLINGS = 3  # for each entry
TIMEOUTS = 3
NEAR_MISSES = 3


def recognise(solution: Solution, seen: Witnessed, *, is_helper: bool = False) -> Proposal | None:
    """Return checks by the library's rules, if the solution follows any."""
    bench = Bench(solution, seen.name)
    for scene in _scenes(bench, seen):
        search, found = _Search(bench, scene), list[Fit]()
        wanted = scene.outputs
        while (wanted or not found) and (fit := search.find(wanted, found)):
            found.append(fit if found else resized(bench, fit))
            wanted = _unjudged(scene, found)
        if found:
            found += _when_not_exploring(bench, found[0])
            proposal = proposed(bench, found, wanted)
            is_whole = len(found) == 1 and not proposal.partial
            if is_helper and is_whole and (stand_in := textbook.stand_in(bench, found[0])):
                source = f"{proposal.checks}\n\n{stand_in}"
                return replace(proposal, checks=source, imports=imports(source))
            return proposal
    return None


def _when_not_exploring(bench: Bench, fit: Fit) -> list[Fit]:
    """A switch such as `explore=False` may turn an epsilon-greedy choice into a greedy one."""
    if fit.entry.rule != "EpsilonGreedy":
        return []
    greedy = (entry for entry in ENTRIES if entry.rule == "RandomArgmax")
    entry = next(entry for entry in greedy if entry.roles[0] is fit.entry.roles[0])
    kept = {name: fit.settings[name] for name in ("actions", "close_values")}
    entry = replace(entry, conventions=lambda _: ())  # the first rule has judged ties
    bare = Fit(entry, fit.scene, fit.cast, fit.read, settings=kept | {"ties": "'any'"})
    for slot in (s for s in fit.free if type(s.value) is bool and s.path[0] == CALL):
        cast = {"epsilon": Cast(fit.cast["epsilon"].slot, "0.9")}
        other = bare.adding(cast=cast | {slot.name: Cast(slot, repr(not slot.value))})
        with suppress(Unsuitable):
            if not bench.glance(other) and (found := settled(bench, other)):
                return [found]
    return []


def _scenes(bench: Bench, seen: Witnessed) -> Iterator[Scene]:
    plain = list(scenes(seen, bench.solution.notebook))
    yield from plain
    yield from filter(None, (modelled(bench, scene) for scene in plain[:1]))


@dataclass
class _Search:
    bench: Bench
    scene: Scene
    timeouts: int = 0
    api: str = ""  # how its world answers, once a call has worked

    def find(self, wanted: list[Slot], found: list[Fit]) -> Fit | None:
        steps = any(outcome.env_steps for outcome in self.scene.seen.outcomes)
        entries = [e for e in ENTRIES if e.steps == (steps and not e.methods)]
        if self.scene.mdp:
            entries = [entry for entry in entries if entry.takes.startswith("P,")]
        if not any(each.drew for o in self.scene.seen.outcomes for each in [o, *o.then]):
            entries = [entry for entry in entries if not entry.draws]
        if any(fit.entry.steps for fit in found):
            return None  # a loop is one algorithm
        near: list[Fit] = []
        castings = [(entry, fits(entry, self.scene, wanted)) for entry in entries]
        castings.sort(key=lambda pair: self._doubt(*pair))
        queues = [self._glances(casts, near) for _, casts in castings]
        budget = iter(range(MOST_GLANCES))
        # A fit that had to drop a criterion stands only if no other meets them all.
        lesser: list[Fit] = []
        settlings = dict.fromkeys(queues, SETTLINGS)
        for count in GLANCES if not found else FURTHER_GLANCES:
            if lesser and count == GLANCES[-1]:
                break
            for queue in queues:
                for promising, _ in zip(islice(queue, count), budget, strict=False):
                    if promising and settlings[queue]:
                        settlings[queue] -= 1
                        if (fit := settled(self.bench, promising)) and _is_flawless(fit, promising):
                            return fit
                        if fit and (scheduled := self._with_schedule(fit, promising)):
                            return scheduled
                        lesser += filter(None, [fit])
        if lesser:
            return min(lesser, key=lambda fit: len(fit.unjudged) + len(fit.allowed))
        if found or self.timeouts >= TIMEOUTS:
            return None
        slipping = (fit for fit in near[:NEAR_MISSES] if only_slips(self.bench, fit))
        return next(filter(None, (settled(self.bench, fit) for fit in slipping)), None)

    def _doubt(self, entry: Entry, casts: list[Fit]) -> tuple[bool, int]:
        """An entry comes early if the question's name suits it. Among loops, the slots' do too."""
        cast = casts[0].cast if casts and entry.steps else {}
        unnamed = (r for r in entry.roles if r.name in cast and not r.suits(cast[r.name].slot.name))
        return not re.search(entry.hint, self.scene.seen.name, re.I), len(list(unnamed))

    def _with_schedule(self, fit: Fit, unsettled: Fit) -> Fit | None:
        """What was taken for epsilon may be one of the settings of its schedule."""
        if fit.weights.get("exploration") != 0 or "epsilon" not in fit.cast:
            return None
        cast = {role: c for role, c in unsettled.cast.items() if not role.startswith("epsilon")}
        with self.bench.student() as student:
            bare = Fit(fit.entry, self.scene, cast, unsettled.read, fit.methods)
            variants = list(fit.entry.variants(bare, student))
        for each in map(started, variants):
            with suppress(Unsuitable):
                is_alike = each.entry.title == fit.entry.title and not each.unjudged
                if is_alike and not self.bench.glance(each):
                    found = settled(self.bench, each)
                    if found and len(found.unjudged) < len(fit.unjudged):
                        return found
        return None

    def _glances(self, casts: list[Fit], near: list[Fit]) -> Iterator[Fit | None]:
        """Yield each fit that looks right, and None for each other. Keep the first near miss."""
        has_missed, broken = False, 0
        for cast in casts:
            with self.bench.student() as student:
                variants = list(cast.entry.variants(cast, student))
            for fit in map(started, variants):
                if self.timeouts >= TIMEOUTS or (broken >= HOPELESS and not has_missed):
                    return
                api = fit.settings.get("api", "") + fit.blanks.get("answers", "").split("reset")[0]
                if api and self.api not in ("", api):
                    continue
                try:
                    failure = self.bench.glance(fit)
                except Unsuitable:
                    continue
                code = failure and failure.finding.code
                self.api = self.api or api * (code in (None, "wrong-value"))
                self.timeouts += code == "timeout"
                broken += code in ("exception", "wrong-shape", "mutates-argument")
                if code == "wrong-value" and not has_missed:
                    near.append(fit)
                    has_missed = True
                yield None if failure else fit


def _is_flawless(fit: Fit, unsettled: Fit) -> bool:
    return not fit.unjudged and fit.allowed == unsettled.allowed


def _unjudged(scene: Scene, found: list[Fit]) -> list[Slot]:
    """Return the outputs that no fit reads. A function need not change what it also returns."""
    read = [cast.slot for fit in found for cast in fit.read.values()]
    read += [slot for fit in found for slot in scene.inputs if _is_handed_over(fit, slot)]
    read += [s for s in scene.inputs if is_made(s.value, "world", "rng", "space", "optimizer")]
    if any(fit.entry.methods for fit in found):
        return []  # an object is judged through its methods
    return [
        slot
        for slot in scene.outputs
        if slot.is_changed and not parts(slot.value) and not any(map(slot.overlaps, read))
        if scene.seen.kind == "method" or not any(same(slot.value, s.value) for s in read)
    ]


def _is_handed_over(fit: Fit, slot: Slot) -> bool:
    """Whether the rule looks at the slot, or at an alias of it, by itself."""
    watched = [fit.cast[role].slot for role in fit.entry.watches if role in fit.cast]
    return any(each.value is slot.value for each in watched)

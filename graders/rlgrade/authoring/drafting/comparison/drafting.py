"""From a question's recorded calls to the files and the line of `checks.py` that judge it."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from statistics import median

from msgspec.structs import replace

from rlgrade.authoring.drafting.comparison import calls, measuring, notes, slips, worlds
from rlgrade.authoring.drafting.comparison.assumptions import find_assumptions
from rlgrade.authoring.drafting.comparison.brinks import at_brinks
from rlgrade.authoring.drafting.comparison.candidates import Candidate, Candidates
from rlgrade.authoring.drafting.comparison.constructors import Rebuilt
from rlgrade.authoring.drafting.comparison.lens import all_outcomes, ignored, lens_for, topics
from rlgrade.authoring.drafting.comparison.meanings import find_meanings
from rlgrade.authoring.drafting.comparison.screening import Screen
from rlgrade.authoring.drafting.comparison.study import Study
from rlgrade.authoring.drafting.comparison.trials import twins
from rlgrade.authoring.drafting.comparison.varying import Varier
from rlgrade.authoring.drafting.proposal import Proposal, Undraftable, plain
from rlgrade.authoring.drafting.witness import Solution, Witnessed
from rlgrade.checks.solution.records import COMPLETE, FOLDER, VISIBLE, Record, Trial
from rlgrade.checks.solution.rule import inputs_read
from rlgrade.checks.solution.sides import HOW_WEIGHTS_MOVE, is_ignored
from rlgrade.grading.staleness import digests
from rlgrade.runtime.inside.sampling.plans import GRADIENT, Plan
from rlgrade.runtime.recipes.packing import pack

MOST = 48  # trials
MOST_RANDOM = 24
FEWEST = 4
DUE = 8  # of a slow question, unless that takes far too long
BATCH = 8
WILD = 12
LISTENING = 8  # runs, in which a world shows several of its states
SCREENING_SECONDS = 1.0
SAMPLING_SECONDS = 0.7
GRADING_SECONDS = 0.15  # that the trials may take the solution, beyond the fewest
MAX_BYTES = 3_000_000
TWINNED = 4  # trials
TWIN_SECONDS = 0.2  # that all the runs of one may take


def compare(
    solution: Solution, seen: Witnessed, ignore: Sequence[str] = (), stem: str = ""
) -> Proposal:
    """Raise Undraftable if the solution shows nothing that an answer could be held to.

    `ignore` holds the labels of what a rule judges already.
    """
    comparison = Comparison(solution, seen, ignore)
    record, measure = comparison.recorded()
    record.left_to_rules = list(ignore)
    stem = stem or f"{FOLDER}/{seen.name}"
    rule = f'LikeSolution("{stem}{VISIBLE}").checks("{seen.name}")'
    judged = sum(not trial.twin for trial in record.trials)
    return Proposal(
        checks=f"test_{plain(seen.name)} = {rule}",
        imports=["from rlgrade.checks import LikeSolution"],
        recognised=f"a comparison with the solution on {judged} case{'s' * (judged > 1)}",
        files=files(stem, record),
        conventions=list(notes.conventions(record, comparison.ends_alive)),
        unjudged=list(notes.unjudged(record, measure.survivors)),
        faults=(measure.caught, measure.caught + len(measure.survivors)),
    )


def files(stem: str, record: Record) -> dict[str, bytes]:
    """A kit gets two trials in three, so an answer that remembers those still fails."""
    judged = [number for number, trial in enumerate(record.trials) if not trial.twin]
    visible = [number for place, number in enumerate(judged) if place % 3 != 2 - (len(judged) == 2)]
    return {stem + VISIBLE: record.part(visible).as_bytes(), stem + COMPLETE: record.as_bytes()}


class Comparison:
    def __init__(self, solution: Solution, seen: Witnessed, judged: Sequence[str]) -> None:
        if not seen.cases:
            raise Undraftable(seen.problem)
        self.solution, self.seen, self.study = solution, seen, Study(solution, seen)
        find_meanings(self.study, seen)
        self.lens = lens_for(self.study, seen)
        steps = any(outcome.optimizer_steps for outcome in all_outcomes(seen))
        self.varier = Varier(self.study, seen, learns=steps or self.lens.loss)
        student, ignore = solution.student(seen.name), ignored(self.study, seen, self.lens)
        ignore += [*judged, *[HOW_WEIGHTS_MOVE] * (GRADIENT in judged)]
        self.screen = Screen(student, self.varier, self.lens, ignore)
        self.screen.settling.set_aside_sweeps()
        twice = steps and not (
            self.lens.steps_worlds or self.lens.marks_gradients or seen.cases[0].then
        )
        rebuilt = Rebuilt(student, self.study, seen.cases)
        self.candidates = Candidates(self.varier, self._recording(), rebuilt, twice=twice)
        self.ends_alive = False

    def recorded(self) -> tuple[Record, measuring.Measure]:
        screen = self.screen
        chosen = self._chosen()
        if not chosen and self.candidates.recording:  # it needs more of its world than a script has
            self.candidates.recording = None
            chosen = self._chosen()
        if not chosen:
            raise Undraftable("The solution gives no steady result on any input that was tried.")
        brinks = filter(self.candidates.is_valid, at_brinks(screen, [c.trial for c in chosen]))
        chosen += [candidate for candidate in screen.kept([*brinks]) if not candidate.trial.runs]
        paths = (path for c in chosen for path in c.trial.rights[0].paths)
        if all(is_ignored(path, screen.ignore) for path in paths):
            raise Undraftable("It returns nothing and changes nothing that a check could see.")
        record = Record(self.seen.name, self.lens, [c.trial for c in chosen], ignore=screen.ignore)
        measure = measuring.measure(screen, record, slips.mutants(self.study))
        # With a table of millions of entries, each further case costs seconds.
        is_bulky = len(pack(self.seen.cases[0])) > 2 * MAX_BYTES
        if measure.survivors and not is_bulky and (added := self._wild(measure.survivors)):
            chosen, before = chosen + added, len(record.trials)
            record = replace(record, trials=[candidate.trial for candidate in chosen])
            again = measuring.measure(screen, record, measure.survivors, range(before, len(chosen)))
            measure = measuring.Measure(measure.caught + again.caught, again.survivors)
            self.ends_alive |= self.study.reads_endings and not self.lens.steps_worlds
        self.ends_alive |= any(candidate.ends_alive for candidate in chosen)
        trials = record.trials + ([] if is_bulky else self._twins(record.trials))
        for trial in record.trials:
            found = self.varier.places(trial.plan.case)
            trial.call = calls.pasteable(trial, found, self.study.words)
        record = replace(record, trials=trials, topics=topics(self.study, trials, self.lens))
        read = inputs_read(self.solution.notebook, self.seen.name)
        record.reads = {name: name in read for name in self.varier.telling}
        dials = {name.removeprefix("self.") for trial in trials for name in trial.dials}
        record.needed = sorted(dials & read)
        record.sources = digests(self.solution.notebook, self.study.reached)
        return record, measure

    def _recording(self) -> worlds.Recording | None:
        """Listen to the world in which the solution acts, unless that is the question itself."""
        makes_one = "make" in self.study.words
        if not (self.lens.steps_worlds or makes_one) or self.study.places_itself:
            return None
        trials = [Trial(Plan(case)) for case in self.seen.cases[:6]]
        tapes: dict[object, list[tuple[str, object]]] = {}
        runs = LISTENING if self.screen.seconds < 0.3 else 1
        for reply in self.screen.run(trials, lambda _: runs, taping=True):
            for where, answers in (reply.tape or {}).items():
                tapes.setdefault(where, []).extend(answers)
        tapes.pop(("call", "arguments", "self"), None)
        recordings = [worlds.Recording(where, answers) for where, answers in tapes.items()]  # type: ignore[arg-type]
        usable = [recording for recording in recordings if recording.is_usable]
        self.lens.steps_worlds |= bool(usable)
        return usable[0] if len(usable) == 1 and self.seen.kind != "class" else None

    def _offered(self) -> Iterator[Candidate]:
        """Yield three varied cases to each recorded one, the first of which comes early."""
        recorded = self.candidates.recorded()
        for number in range(2 * MOST):
            yield from filter(self.candidates.is_valid, [self.candidates.varied(number)])
            yield from islice(recorded, number % 3 == 2)

    def _chosen(self) -> list[Candidate]:
        screen, offered, seen = self.screen, self._offered(), set[bytes]()
        kept: list[Candidate] = []
        # The time that the notebook takes to load is not the cases' fault.
        screen.student.supplying(self.candidates.bases[0].globals).scope(screen.recorded.names)
        find_assumptions(screen, self.candidates)
        started = screen.spent
        size = BATCH if screen.seconds < 0.4 or self.candidates.recording else FEWEST
        while batch := list(islice(offered, size)):
            fresh = {pack([c.trial.plan.case, c.trial.given, _steps(c)]): c for c in batch}
            kept += screen.kept([c for key, c in fresh.items() if key not in seen])
            seen |= fresh.keys()
            is_full = len(kept) >= (MOST_RANDOM if any(c.trial.runs for c in kept) else MOST)
            is_heavy = (
                len(kept) >= BATCH and len(pack([c.trial.plan.case for c in kept])) > MAX_BYTES
            )
            is_late = screen.spent - started > SCREENING_SECONDS * (1 if len(kept) >= DUE else 4)
            if is_full or is_heavy or is_late or len(kept) > len(_affordable(kept)) + BATCH:
                break
        kept = list(filter(self.candidates.is_valid, kept))  # by what the screening has shown
        moving = [c for c in kept if not (c.trial.runs and self.candidates.stays_in_place(c.trial))]
        return measuring.sample(screen, _affordable(moving or kept), deep=True)

    def _wild(self, survivors: list[slips.Mutant]) -> list[Candidate]:
        count = WILD if self.screen.seconds < 0.3 else 2
        varied = [self.candidates.varied(number, is_wild=True) for number in range(count)]
        edges = (self.candidates.at_thresholds(), self.candidates.at_extremes())
        wild = self.screen.kept(
            [
                *chain(*(islice(each, count) for each in edges)),
                *filter(self.candidates.is_valid, varied),
            ]
        )
        return measuring.sample(self.screen, measuring.killers(self.screen, wild, survivors))

    def _twins(self, trials: list[Trial]) -> list[Trial]:
        """They only help to name a mistake, so a slow question or a loop does without."""
        bases = [
            (number, trial)
            for number, trial in enumerate(trials)
            if trial.is_varied and not (trial.has_ties or trial.given or trial.plan.script)
            if trial.rights[0].seconds * (measuring.RUNS if trial.runs else 1) < TWIN_SECONDS
            if not any(dial.role == "terminal" and dial.value for dial in trial.dials.values())
        ]
        is_quick = all(trial.rights[0].seconds < measuring.SLOW for _, trial in bases)
        count = 1 if any(trial.runs for trial in trials) else TWINNED // (2 - is_quick)
        moved = chain(*(twins(self.varier, trial, number) for number, trial in bases[:count]))
        made = self.screen.kept([Candidate(twin) for twin in moved])
        telling = [
            candidate
            for candidate in made
            if (twin := candidate.trial.twin)
            and not self.screen.agree(candidate.trial, trials[twin[0]].rights[0])
        ]
        sampled = [candidate.trial for candidate in measuring.sample(self.screen, telling)]
        # That a twin comes out right must mean something.
        return [replace(trial, runs=trial.runs and measuring.RUNS) for trial in sampled]


def _steps(candidate: Candidate) -> object:
    return candidate.trial.plan.script and candidate.trial.plan.script.steps


def _affordable(candidates: list[Candidate]) -> list[Candidate]:
    """Keep, in their order, as many as recording and grading have time for."""

    def to_sample(candidate: Candidate) -> float:
        trial = candidate.trial
        return candidate.seconds * measuring.RUNS * len(trial.rights) * bool(trial.runs)

    kept: list[Candidate] = []
    sampling = grading = 0.0
    for candidate in candidates:
        to_grade = candidate.seconds * (measuring.FIRST_RUNS if candidate.trial.runs else 1)
        # No one case may crowd out the others.
        room = min(SAMPLING_SECONDS - sampling, SAMPLING_SECONDS / FEWEST)
        if to_sample(candidate) < room and to_grade < min(
            GRADING_SECONDS - grading, GRADING_SECONDS / FEWEST
        ):
            kept.append(candidate)
            sampling, grading = sampling + to_sample(candidate), grading + to_grade
    usual = 2 * median([candidate.seconds for candidate in candidates] or [0])
    left = (candidate for candidate in candidates if candidate not in kept)
    for candidate in sorted(left, key=lambda each: max(each.seconds, usual)):
        is_only_long = not candidate.trial.is_short and all(each.trial.is_short for each in kept)
        is_due = len(kept) < DUE or is_only_long
        if not kept or (is_due and sampling + to_sample(candidate) < DUE * SAMPLING_SECONDS):
            kept.append(candidate)
            sampling += to_sample(candidate)
    return [candidate for candidate in candidates if candidate in kept]

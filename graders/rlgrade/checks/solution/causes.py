"""Name the simplest mistake that fits what an answer did on the trials."""

import re
from collections.abc import Iterator

import numpy as np

from rlgrade.checks.solution import choices
from rlgrade.checks.solution.judging import Verdict
from rlgrade.checks.solution.patterns import Patterns
from rlgrade.checks.solution.records import Slip
from rlgrade.runtime.inside.sampling.plans import (
    ACTS,
    CHANGED,
    GRADIENT,
    LENGTH,
    NETWORK,
    RESULT,
    SYMBOL,
    WEIGHTS,
)
from rlgrade.runtime.recipes.model import Path


class Causes(Patterns):
    def likeliest(self) -> tuple[Slip, list[Verdict]]:
        """Return the cause, and the verdicts that show it."""
        for find in (self._form, self._batch, self._choice, self._certainty, self._lockstep):
            for slip, shown in find():
                return slip, shown
        fault = self._planted
        is_named = fault and fault.code != "wrong-value"
        ordered = [
            self._constants,
            lambda: iter([fault] if fault and is_named else []),
            self._learning,
            self._flags,
            self._exploring,
            self._dials,
            self._proportion,
        ]
        cause = next((slip for find in ordered for slip in find() if self._may_be(slip)), fault)
        if not cause or cause.code == "wrong-value":
            cause = Slip(self._topic(), cause.message if cause else "")
        if cause.code == "wrong-value" and all(verdict.trial.runs for verdict in self.wrong):
            cause = self._law() or cause
        return cause, self.departed or self.wrong

    def _may_be(self, slip: Slip) -> bool:
        """A value is not typed in if its name is used."""
        names = [re.findall(r"\w+", quoted)[-1] for quoted in slip.message.split("`")[1::2]]
        return slip.code != "hard-coded" or not names or not set(names) <= set(self.read)

    def _law(self) -> Slip | None:
        """It works out no wrong amount, but its draws do not come as they should."""
        if not self.record.lens.steps_worlds and not any(v.is_update for v in self.departed):
            return Slip("biased-sample", "")
        if self.departed:
            return None
        columns = ((v.sides, v.evidence.column) for v in self.wrong if v.evidence)
        paths = [
            sides.paths[c]
            for sides, c in columns
            if sides and c is not None and c < len(sides.paths)
        ]
        is_acting = all(path[1] == ACTS and len(path) > 2 for path in paths)
        return choices.WRONG_RATE if is_acting and self.record.topics.get("") else None

    def _form(self) -> Iterator[tuple[Slip, list[Verdict]]]:
        """A changed argument, a wrong shape, or a network of another kind."""
        changed = {p[2] for t in self.record.trials for p in t.rights[0].paths if p[1] == CHANGED}
        for verdict in self.departed:
            for path in self._paths(verdict):
                if path[1] == CHANGED and len(path) > 2 and path[2] not in {*changed, "self"}:
                    yield (
                        Slip("mutates-argument", "It changes what it should only read."),
                        [verdict],
                    )
                if path[1] == NETWORK:
                    yield Slip("wrong-network", "The network is not of the right kind."), [verdict]
        misshapen = [v for v in self.departed if any(map(_is_shape, self._paths(v)))]
        if not misshapen or len(misshapen) < len(self.verdicts):
            return
        # An axis that is merely missing has paired nothing with anything.
        has_grown = any(len(v.answer.paths) > len(v.trial.rights[0].paths) for v in misshapen)
        if not (slip := self._planted) or (slip.code == "wrong-broadcast" and not has_grown):
            yield Slip("wrong-shape", "The result does not have the right shape."), misshapen

    def _batch(self) -> Iterator[tuple[Slip, list[Verdict]]]:
        """Rows whose every number could have been drawn, but not together."""
        for verdict in self.departed if self.record.lens.batches else ():
            assert verdict.sides and verdict.departure
            sides, theirs = verdict.sides, verdict.departure.theirs
            if (np.abs(sides.possible - theirs) <= sides.tolerance).any(axis=0).all():
                continue
            return
        if self.record.lens.batches and self.departed:
            yield (
                Slip("misaligned-batch", "A row mixes the parts of different steps."),
                self.departed,
            )

    def _certainty(self) -> Iterator[tuple[Slip, list[Verdict]]]:
        """It always gives one and the same of the views among which it should draw."""
        for verdict in self.wrong:
            assert verdict.sides
            theirs = verdict.sides.theirs
            if np.ptp(theirs, axis=0).any() or verdict.sides.nearest(theirs[0]).columns:
                return
        is_posterior = self.record.topics.get("") == "wrong-posterior"
        code = "posterior-not-sampled" if is_posterior else "biased-sample"
        yield Slip(code, "It always does the same, where it should draw at random."), self.wrong

    def _lockstep(self) -> Iterator[tuple[Slip, list[Verdict]]]:
        if shown := [v for v in self.wrong if v.evidence and v.evidence.is_lockstep]:
            yield Slip("biased-sample", "Its entries share one random draw."), shown

    def _choice(self) -> Iterator[tuple[Slip, list[Verdict]]]:
        """Only if all else is right, since a wrong update may change which action is best."""
        found = {id(v): choices.chosen(v) for v in self.wrong}
        topic = self.record.topics.get("")
        if not topic or any(not found[id(v)] and v.is_update for v in self.departed):
            return
        chose = [(v, shares) for v in self.wrong if (shares := found[id(v)])]
        if topic == "not-greedy":
            names = [(choices.named(v, shares), v) for v, shares in chose]
            first = [choices.WRONG_RATE] * self._explores_needlessly(names)
            for slip in first + choices.PRIORITY:
                if shown := [verdict for name, verdict in names if name is slip]:
                    yield slip, shown
            if chose and self.departed and not self._planted and not any(self._dials()):
                yield choices.NOT_GREEDY, [verdict for verdict, _ in chose]
        elif topic == "wrong-posterior" and chose and all(s.theirs.max() == 1 for _, s in chose):
            yield Slip("posterior-not-sampled", "Its choice is not drawn at random."), self.wrong

    def _explores_needlessly(self, names: list[tuple[Slip | None, Verdict]]) -> bool:
        rates = [
            dial.value
            for name, verdict in names
            for dial in verdict.trial.dials.values()
            if name is choices.WRONG_RATE and dial.role == "exploration"
        ]
        return 0 in rates

    def _learning(self) -> Iterator[Slip]:
        for verdict in self.departed[:1]:
            assert verdict.sides and verdict.departure
            theirs, ours, columns = verdict.departure
            paths = verdict.sides.paths
            moved = [c for c in columns if WEIGHTS in paths[c]]
            if moved and not theirs[moved].any():
                is_copy = "wrong-sync" in (self._topic_of(paths[c]) for c in moved)
                is_copy = is_copy and self._topic() == "wrong-sync"
                weights = (c for c, p in enumerate(paths) if WEIGHTS in p and p[1] == CHANGED)
                if not is_copy and any(theirs[c] for c in weights):
                    yield Slip("wrong-network", "Some weights move, but not all that should.")
                code = "wrong-sync" if is_copy else "no-gradient"
                yield Slip(code, "Weights that should learn or move are left as they were.")
            if any(paths[c][1] == GRADIENT and not ours[c] for c in moved):
                yield Slip("gradient-through-target", "A gradient reaches what should stay fixed.")
            if verdict.trial.plan.twice and moved and all(paths[c][0] for c in columns):
                yield Slip("stale-gradients", "The first update is right, but not the next one.")


def _is_shape(path: Path) -> bool:
    return path[1] == RESULT and (path[-1] == LENGTH or path[-2:] == (SYMBOL, "None"))

"""Name the simplest mistake that fits what an answer did on the trials."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import cached_property

import numpy as np

from rlgrade.checks.solution import choices
from rlgrade.checks.solution.judging import Verdict
from rlgrade.checks.solution.likeness import FEW, planted, sketched
from rlgrade.checks.solution.records import Dial, Record, Slip
from rlgrade.checks.solution.sides import label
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

# What it means if an input of this role is misused, and the value at which it has no effect.
DIALS = {
    "discount": ("wrong-discount", 1),
    "step size": ("wrong-step-size", 1),
    "exploration": ("wrong-exploration-rate", 0),
    "trace decay": ("wrong-trace", 1),
    "mixing": ("wrong-sync", 1),
    "bonus": ("wrong-bonus", 0),
    "entropy": ("wrong-entropy", 0),
    "clip": ("wrong-clip", None),
    "capacity": ("wrong-eviction", None),
    "horizon": ("wrong-horizon", 1),
    "planning": ("wrong-planning-count", None),
}
FLAGS = {
    "terminal": Slip("missing-terminal-mask", "It is wrong only where an episode ends."),
    "truncated": Slip("truncation-masked", "It is wrong only where an episode is cut short."),
    "untried": Slip("untried-arm-skipped", "It is wrong only where an arm has never been pulled."),
    "revisit": Slip("wrong-visits", "It is wrong only where an episode comes back to a state."),
}
SHORT_SIGHTED = 0.02  # a discount under which a few sweeps are enough


class Causes:
    """`twins` runs the trials that differ from a wrong one in a single dial."""

    def __init__(
        self,
        record: Record,
        verdicts: dict[int, Verdict],
        twins: Callable[[list[int]], dict[int, Verdict]],
        read: Collection[str] = (),
    ) -> None:
        self.read = read  # the names that the answer's own code uses
        self.record, self.verdicts, self.twins = record, verdicts, twins
        self.wrong = [v for v in verdicts.values() if v.is_wrong and not v.failure]
        self.right = [v for v in verdicts.values() if not v.is_wrong and not v.is_doubtful]
        self.departed = [v for v in self.wrong if v.departure]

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

    def _paths(self, verdict: Verdict) -> list[Path]:
        assert verdict.sides
        columns = verdict.departure.columns if verdict.departure else []
        return [verdict.sides.paths[column] for column in columns]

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

    @cached_property
    def _planted(self) -> Slip | None:
        return planted(self.record, self.departed, self.right)

    def _constants(self) -> Iterator[Slip]:
        def attributes(verdict: Verdict) -> list[str]:
            return [name for name, dial in verdict.trial.dials.items() if dial.role == "constant"]

        changed = [list(verdict.trial.given) for verdict in self.wrong]
        if not all(changed) and len(self.wrong) >= FEW:
            changed = list(map(attributes, self.wrong))
        if all(changed) and len(self.right) > FEW:
            names = " or ".join(f"`{name}`" for name in changed[0])
            yield Slip("hard-coded", f"It is right until the notebook's {names} is changed.")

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

    def _flags(self) -> Iterator[Slip]:
        def is_set(verdict: Verdict, role: str) -> bool:
            return any(dial.role == role and dial.value for dial in verdict.trial.dials.values())

        for role, slip in FLAGS.items():
            spared = sum(not is_set(verdict, role) for verdict in self.right)
            is_usual = len(self.wrong) >= min(len(self.right) - spared, 2 * FEW)
            if spared >= FEW and is_usual and all(is_set(verdict, role) for verdict in self.wrong):
                is_model = self._topic() == "wrong-model"
                yield Slip("wrong-model", slip.message) if is_model else slip

    def _exploring(self) -> Iterator[Slip]:
        """A value that is right for a greedy policy, or for one without ties."""
        code = self.record.topics.get("exploration")
        dials = [[d for d in v.trial.dials.values() if d.role == "exploration"] for v in self.wrong]
        greedy = [v for v in self.right if Dial("exploration", 0) in v.trial.dials.values()]
        is_loop = any(verdict.trial.plan.script for verdict in self.wrong)
        if len(greedy) > 1 and not is_loop and all(rates and rates[0].value for rates in dials):
            message = "It is right when it does not explore, but not otherwise."
            yield Slip(code or "wrong-exploration-rate", message)
        untied = sum(not verdict.trial.has_ties for verdict in self.right)
        if all(v.trial.has_ties for v in self.wrong) and len(self.wrong) > 1 and untied > 2 * FEW:
            yield Slip(code or "wrong-value", "It is wrong only where values are equal.")

    def _dials(self) -> Iterator[Slip]:
        """Move one dial of a wrong trial: does that set the answer right, or not change it?"""
        trials = self.record.trials
        bases = {number for number, verdict in self.verdicts.items() if verdict.is_wrong}
        numbers = [n for n, trial in enumerate(trials) if trial.twin and trial.twin[0] in bases]
        votes, tried = Counter[tuple[int, Slip]](), Counter[tuple[int, Slip]]()
        for verdict in self.twins(numbers).values():
            twin = verdict.trial.twin
            assert twin
            name, dial, base = twin[1], verdict.trial.dials[twin[1]], self.verdicts[twin[0]]
            code, neutral = DIALS.get(dial.role, ("hard-coded", None))
            if verdict.failure or base.failure:
                continue
            if dial.value == neutral:
                key = 1, Slip(code, f"It is right when `{name}` is {neutral}, but not otherwise.")
            elif dial == Dial("discount", SHORT_SIGHTED):
                key = 1, Slip("stops-early", "It is right only where a few sweeps are enough.")
            elif any(not each.trial.is_varied for each in self.wrong) and dial.role != "capacity":
                continue  # it is wrong on the notebook's own calls too
            elif verdict.trial.runs and dial.role not in DIALS:
                continue  # a few runs may just not show the fault
            elif dial.role == "capacity":
                key = 0, Slip(code, "It is right until it is full.")
            else:
                key = 0, Slip("hard-coded", f"It is right only for the notebook's own `{name}`.")
            tried[key] += 1
            votes[key] += not verdict.is_wrong and not verdict.is_doubtful
            if not verdict.trial.runs and base.sides and verdict.sides and not self._planted:
                deaf = 2, Slip(code, f"Changing `{name}` changes nothing, though it should.")
                tried[deaf] += 1
                votes[deaf] += np.array_equal(sketched(base.answer), sketched(verdict.answer))
        for key in sorted(votes, key=lambda key: key[0]):
            if votes[key] == tried[key] and (key[0] < 2 or all(v.is_update for v in self.departed)):
                yield key[1]

    def _proportion(self) -> Iterator[Slip]:
        ratios, sizes, is_change = [], [], True
        for verdict in self.departed:
            assert verdict.sides and verdict.departure
            theirs, ours, columns = verdict.departure
            ratios += list(theirs[columns] / np.where(ours[columns], ours[columns], np.nan))
            sizes += list(ours[columns])
            is_change &= all(verdict.sides.was[columns]) or all(
                path[1] == CHANGED for path in self._paths(verdict)
            )
        if len(ratios) >= FEW and np.allclose(ratios, ratio := ratios[0], rtol=2e-3):
            if ratio < 0 and (len(set(np.abs(sizes))) > 1 or np.isclose(ratio, -1)):
                yield Slip("wrong-sign", "It has the wrong sign.")
            elif ratio < 0:
                return
            elif ratio and is_change:
                yield Slip(
                    "wrong-step-size", f"Each change is {ratio:.3g} times what it should be."
                )
            elif ratio:
                yield Slip("wrong-value", f"Each result is {ratio:.3g} times what it should be.")
            elif is_change:
                yield Slip("wrong-value", "It leaves something unchanged that it should update.")
        elif self._iterates() and ratios and 0 <= np.nanmin(ratios) <= np.nanmax(ratios) < 1:
            yield Slip("stops-early", "The values are on their way, but have not settled.")
        elif is_change and len(self.departed) >= 3 * FEW and np.min(ratios) > 0:
            rates = (d for v in self.departed for d in v.trial.dials.values())
            if not any(dial.role in ("step size", "discount") for dial in rates):
                yield Slip(
                    "wrong-step-size", "Each change goes the right way, but not the right distance."
                )

    def _iterates(self) -> bool:
        return all(v.trial.accuracy and not v.trial.rights[0].stepped for v in self.departed)

    def _topic_of(self, path: Path) -> str:
        text = "" if path[1] == ACTS else label(path)
        found = (
            code for start, code in self.record.topics.items() if start and text.startswith(start)
        )
        return next(found, "")

    def _topic(self) -> str:
        """Return the code that goes with the part that is wrong, if all wrong parts share one."""
        codes = {self._topic_of(path) for v in self.departed for path in self._paths(v)}
        of_choice = {self.record.topics.get("", "")} - {"not-greedy", ""}
        if all(map(choices.chosen, self.wrong)):
            codes = of_choice or codes
        elif not any(v.is_update for v in self.departed):
            codes = (codes - {""}) or of_choice
        if any(
            SYMBOL in path and path[-1] in ("nan", "inf")
            for v in self.departed
            for path in self._paths(v)
        ):
            codes = {self.record.topics.get("overflow", "")} - {""} or codes
        return codes.pop() or "wrong-value" if len(codes) == 1 else "wrong-value"


def _is_shape(path: Path) -> bool:
    return path[1] == RESULT and (path[-1] == LENGTH or path[-2:] == (SYMBOL, "None"))

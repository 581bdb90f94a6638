"""What the trials on which an answer is wrong have in common."""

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
    SYMBOL,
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
    "clip": ("wrong-clip", 100),
    "ratio": ("wrong-importance-ratio", 1),
    "chances": ("ignores-probabilities", 1),
    "capacity": ("wrong-eviction", None),
    "horizon": ("wrong-horizon", 1),
    "planning": ("wrong-planning-count", None),
}
FLAGS = {
    "terminal": Slip("missing-terminal-mask", "It is wrong only where an episode ends."),
    "truncated": Slip("truncation-masked", "It is wrong only where an episode is cut short."),
    "untried": Slip("untried-arm-skipped", "It is wrong only where an arm has never been pulled."),
    "full": Slip("wrong-eviction", "It is wrong only once it is full."),
    "revisit": Slip("wrong-visits", "It is wrong only where an episode comes back to a state."),
}
SHORT_SIGHTED = 0.02  # a discount under which a few sweeps are enough


class Patterns:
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

    def _paths(self, verdict: Verdict) -> list[Path]:
        assert verdict.sides
        columns = verdict.departure.columns if verdict.departure else []
        return [verdict.sides.paths[column] for column in columns]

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
                shown = name if " " in name else f"`{name}`"
                key = 1, Slip(code, f"It is right when {shown} is {neutral}, but not otherwise.")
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

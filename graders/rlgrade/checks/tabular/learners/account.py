"""Tell a run step by step: the update that each step should make, and the one that it made."""

from typing import NamedTuple

from msgspec.structs import replace

from rlgrade.checks.tabular.learners.replay import Replay, UpdateRule, Written, near, next_taken
from rlgrade.checks.tabular.learners.trials import Move, Run, told
from rlgrade.checks.walks import UNCHANGED, figures, listed, walk
from rlgrade.pictures import Stride, Walk


class Change(NamedTuple):
    """What one step does to one entry. None is for a value that nothing shows."""

    state: int
    column: int
    before: float
    expected: float
    actual: float | None
    right: Written | None
    made: Written | None

    @property
    def differs(self) -> bool:
        return self.actual is not None and not near(self.expected, self.actual)


def plain_walk(run: Run, marked: Move | None = None) -> Walk:
    """Return the steps alone, for a fault that is not in the updates."""
    at = None if marked is None else run.moves.index(marked)
    strides = _strides(run) if at is None else _strides(run)[: at + 2]
    return walk(_size(run), {"the time limit": run.trial.world.limit}, strides, at)


def simplest_first(runs: list[Run]) -> list[Run]:
    """A short run in a small world, with steps that are large enough to see."""

    def effort(run: Run) -> tuple[bool, int]:
        trial = run.trial
        is_faint = trial.step_size(1 if trial.visits is None else trial.visits.max() + 1) < 0.05
        return is_faint, len(run.moves) + 4 * (trial.world.states > 4)

    return sorted(runs, key=effort)


class Account:
    """`made` are the learner's own updates, if a mistaken rule explains them."""

    def __init__(self, run: Run, rule: UpdateRule, made: list[Written] | None) -> None:
        self.run, self.rule, self.made = run, rule, made
        replay = Replay(run, rule)
        self.table = [row[:] for row in replay.initial]  # in the end, as the rule leaves it
        self.changes: dict[tuple[int, int], Change] = {}
        theirs = {_when(written.move): written for written in made or ()}
        updates = replay.updates(made or ())
        last = {written.move[:2]: written for written in updates}
        for right in updates:
            is_last = last[right.move[:2]] is right
            change = self._change(right, theirs.pop(_when(right.move), None), is_last)
            self.changes[_when(right.move)] = change
            right.apply(self.table)
        for when, extra in theirs.items():
            values = extra.before, extra.before, extra.after
            self.changes[when] = Change(*extra.move[:2], *values, None, extra)
        wrong = (move for move in run.moves if (c := self.changes.get(_when(move))) and c.differs)
        self.move = next(wrong, None)  # the first whose update differs
        self.first = self.move and self.changes[_when(self.move)]

    def _change(self, right: Written, made: Written | None, is_last: bool) -> Change:
        def of(entry: tuple[int, int]) -> Change:
            state, column = entry
            before, actual = self.table[state][column], None
            if self.made is not None:
                actual = made.value(entry, self.table) if made else before
            elif is_last and not right.also:
                actual = self.run.table[state][column]
            return Change(*entry, before, right.value(entry, self.table), actual, right, made)

        own = of(right.move[:2])
        others = map(of, [*right.also, *(made.also if made else ())])
        return next((change for change in [own, *others] if change.differs), own)

    def story(self, aside: str = "") -> str:
        if not (self.move and self.first):
            return ""
        change, name = self.first, self.run.entry(*self.first[:2])
        before, expected, actual = figures(change.before, change.expected, change.actual or 0.0)
        should = f"stay at {before}" if before == expected else f"go from {before} to {expected}"
        did = "did not change" if actual == before else f"became {actual}"
        return f"{told(self.move)} {aside}{name} should {should}, but {did}."

    def picture(self) -> Walk:
        strides = map(self._with_update, _strides(self.run), self.run.moves)
        at = self.move and self.run.moves.index(self.move)
        return walk(_size(self.run), self.run.settings, list(strides), at, self._facts())

    def _with_update(self, stride: Stride, move: Move) -> Stride:
        if (change := self.changes.get(_when(move))) is None:
            actual = "" if self.made is None else UNCHANGED
            return replace(
                stride, entry=self.run.entry(*move[:2]), expected=UNCHANGED, actual=actual
            )
        values = [change.before, change.expected, *[change.actual or 0.0]]
        before, expected, actual = figures(*values[:2], values[2] if change.differs else values[1])
        return replace(
            stride,
            entry=self.run.entry(*change[:2]),
            before=before,
            expected=expected if change.right else UNCHANGED,
            actual="" if change.actual is None else actual,
        )

    def _facts(self) -> list[str]:
        """Return what else it takes to work the marked update out by hand."""
        if not (self.move and self.first):
            return []
        run, move, right, made = self.run, self.move, self.first.right, self.first.made
        facts = []
        if right and any(right.next_row) and run.bootstraps:
            state, size = right.move.next_state, run.trial.world.actions
            names = ["Q"] if run.trial.tables == 1 else ["Q1", "Q2"]
            rows = (right.next_row[side * size :][:size] for side in range(len(names)))
            pairs = (f"{n}[{state}] was {listed(row)}" for n, row in zip(names, rows, strict=True))
            facts.append(f"Just before the marked update, {' and '.join(pairs)}.")
        if run.trial.visits is not None:
            earlier = [other[:2] for other in run.moves[: run.moves.index(move)]]
            count = run.trial.visits[move[:2]] + earlier.count(move[:2]) + 1
            size_ = run.trial.step_size(count)
            facts.append(f"It is visit {count:g} of that pair, so the step size is {size_:.4g}.")
        if self.rule.future is next_taken and right and right.move[2:] == move[2:]:
            if following := run.episodes[move.episode][move.time + 1 :]:
                facts.append(f"Action {following[0].action} was taken next.")
            elif not move.terminated:
                facts.append("No action that could have been drawn next comes nearer to yours.")
        if made and right and made.move[:2] != right.move[:2]:
            facts.append(f"Your code changed {run.entry(*made.move[:2])} instead.")
        return facts


def _when(move: Move) -> tuple[int, int]:
    return move.episode, move.time


def _size(run: Run) -> tuple[int, int]:
    return run.trial.world.states, run.trial.world.actions


def _strides(run: Run) -> list[Stride]:
    return [Stride(move.episode + 1, move.time + 1, *move[:6]) for move in run.moves]

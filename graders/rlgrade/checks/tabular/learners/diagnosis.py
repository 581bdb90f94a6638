"""Compare each recorded table with the textbook's, and find the mistakes that explain a gap."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, product

import numpy as np

from rlgrade.checks.mismatch import HINTS, Mismatch, Words
from rlgrade.checks.tabular.learners.account import Account, simplest_first
from rlgrade.checks.tabular.learners.replay import Replay, UpdateRule, Written, near
from rlgrade.checks.tabular.learners.rivals import never_learns, rival
from rlgrade.checks.tabular.learners.slips.slip import BOTH, Slip
from rlgrade.checks.tabular.learners.slips.steps import BLANK, UNTOUCHED
from rlgrade.checks.tabular.learners.trials import Run
from rlgrade.checks.walks import figures

EFFORT = 1000  # updates that one mistaken rule may try on one run, beyond the run's length
UNNAMED = Slip("wrong-value", "The table does not follow the update rule.", {}, BOTH)
BY_HAND = (
    "Work the marked step out by hand from the task's formula. Then print the old value, the "
    "target and the step size in your loop, and see which of them differs."
)

MoreRuns = Callable[[str], list[Run]]  # of a further plan, which only a wrong learner needs


@dataclass
class Diagnosis:
    rule: UpdateRule | None  # the one that the learner follows, if it was found
    found: list[tuple[Mismatch, tuple[str, ...]]] = field(default_factory=list)  # and what it costs
    starts_right: bool = True  # an entry holds its first value until its state is visited
    is_online: bool = True  # as far as is known, each step makes one update

    def costing(self, criterion: str) -> list[Mismatch]:
        return [mismatch for mismatch, costs in self.found if criterion in costs]


class OneStep:
    """How the mistakes of a learner that should make one update a step are told."""

    effort = float("inf")  # updates that the right rule may try on one run, beyond its length

    def evident(self, runs: list[Run]) -> Mismatch | None:
        """Name a fault that shows without a search among the slips."""
        return None

    def rival(self, runs: list[Run], more: MoreRuns) -> Mismatch | None:
        return rival(runs, lambda: more("sparse"))


def diagnose(
    runs: list[Run],
    right: list[UpdateRule],
    slips: Callable[[], list[Slip]],
    more: MoreRuns,
    kind: OneStep,
) -> Diagnosis:
    """Where several rules are `right`, the learner is held to the one that it comes nearest."""
    wrong = []
    for rule in right:
        wrong.append([run for run in runs if _refutes(run, rule, kind.effort)])
        if not wrong[-1]:
            return Diagnosis(rule)
    found = [
        _explained(runs, *pair, slips(), more, kind) for pair in zip(wrong, right, strict=True)
    ]
    return min(found, key=lambda diagnosis: (diagnosis.rule is None, len(diagnosis.found)))


def _refutes(run: Run, rule: UpdateRule, effort: float) -> bool:
    """A search that gives up shows nothing."""
    replay = Replay(run, rule, len(run.moves) + effort)
    return replay.leading_to(run.table) is None and replay.effort >= 0


def _explained(
    runs: list[Run],
    wrong: list[Run],
    rule: UpdateRule,
    slips: list[Slip],
    more: MoreRuns,
    kind: OneStep,
) -> Diagnosis:
    wrong.sort(key=lambda run: len(run.moves))
    if wrong[0].is_planned:
        message = "The table was planned from the world's rules, not learned from its steps."
        planned = Mismatch("not-learned", message, call=wrong[0].repeat(), other_algorithm=True)
        return Diagnosis(None, [(planned, BOTH)], starts_right=False)
    if carried := _carried_over(wrong, rule):
        return Diagnosis(None, [(carried, BOTH)], starts_right=False)
    if evident := kind.evident(runs):
        return Diagnosis(None, [(evident, BOTH)], is_online=False)
    ordered = wrong + [run for run in runs if run not in wrong]
    is_blank = all(r.trial.table is None and np.all(r.trial.start == r.table) for r in runs)
    for found in [(BLANK,)] if is_blank else _candidates(slips):
        theirs = slipping(rule, *found)
        if _explains(ordered, theirs):
            reports = [
                _report(wrong, [other for other in found if other is not slip], theirs, slip, rule)
                for slip in found
            ]
            if found == (UNTOUCHED,):  # it may learn well, in a copy
                reports[0].other_algorithm = any(map(never_learns, more("bandit")))
            costs = [slip.costs for slip in found]
            return Diagnosis(theirs, list(zip(reports, costs, strict=True)))
    stray = next(filter(None, map(_stray_entry, wrong)), None)
    other = kind.rival(runs, more)
    mismatch = other or stray or _report(wrong, [], None, UNNAMED, rule)
    return Diagnosis(None, [(mismatch, BOTH)], starts_right=not stray, is_online=not other)


def _stray_entry(run: Run) -> Mismatch | None:
    """Name a table that differs from its start in a state where the learner has never been."""
    start = run.trial.start
    differs = ~np.isclose(run.table, start, atol=1e-7)
    differs[[move.state for move in run.moves]] = False
    for state, action in np.argwhere(differs)[:1].tolist():
        name, call = run.entry(state, action), run.repeat()
        return Mismatch(
            "wrong-value",
            f"No step was taken from state {state}, yet {name} is not the value "
            "that it should start with.",
            hint="What does your table start from, and which entry does a step change?",
            call=call,
            expected=start[state, action],
            actual=run.table[state][action],
        )
    return None


def _carried_over(wrong: list[Run], rule: UpdateRule) -> Mismatch | None:
    """Name a learner that should make its own table, but goes on with that of its last call."""
    for run in wrong:
        before = np.array(run.earlier.table if run.earlier else [])
        # A table of equal values may as well have been typed.
        if run.trial.table is None and before.shape == np.shape(run.table) and np.ptp(before):
            continued = replace(run, trial=replace(run.trial, table=before))
            if explanation(continued, rule) is not None:
                return Mismatch(
                    "wrong-value",
                    "The table does not start afresh: a call goes on where the last one stopped.",
                    hint="Where is the table made, and how often does that line run?",
                    call=run.repeat(times=2),
                    expected="the same table twice",
                )
    return None


def _candidates(slips: list[Slip]) -> Iterator[tuple[Slip, ...]]:
    """Yield each slip, then each beside a common one, and then likely pairs and threes."""
    places = range(len(slips))
    common = [i for i in places if slips[i].is_common]
    likely = [i for i in places if sum(s.code == slips[i].code for s in slips[:i]) < 3]
    groups = chain(
        zip(places), product(common, places), combinations(likely, 2), combinations(common, 3)
    )
    for group in dict.fromkeys(tuple(sorted(group)) for group in groups):
        parts = [part for i in group for part in slips[i].parts]
        if len(parts) == len(set(parts)):
            yield tuple(slips[i] for i in group)


def slipping(rule: UpdateRule, *slips: Slip) -> UpdateRule:
    return replace(rule, **{name: part for slip in slips for name, part in slip.parts.items()})


def _explains(runs: list[Run], rule: UpdateRule) -> bool:
    explained = 0
    for run in runs:
        replay = Replay(run, rule, len(run.moves) + EFFORT)
        try:
            found = replay.leading_to(run.table)
        except (ZeroDivisionError, OverflowError, ValueError):
            return False
        if found is None and (replay.effort >= 0 or run is runs[0]):
            return False
        explained += found is not None
    return explained > len(runs) / 4


def explanation(run: Run, rule: UpdateRule, effort: float = EFFORT) -> list[Written] | None:
    return Replay(run, rule, len(run.moves) + effort).leading_to(run.table)


def _report(
    wrong: list[Run], others: list[Slip], theirs: UpdateRule | None, slip: Slip, rule: UpdateRule
) -> Mismatch:
    """Show the first update that this slip changes, in the simplest run where it does."""
    rule = slipping(rule, *others)
    runs = (run for run in simplest_first(wrong) if not others or explanation(run, rule) is None)
    accounts = (Account(run, rule, explanation(run, theirs) if theirs else None) for run in runs)
    account = next((a for a in accounts if a.first), None) or Account(wrong[0], rule, None)
    run, first = account.run, account.first
    gaps = np.nan_to_num(np.abs(np.subtract(account.table, run.table)), nan=np.inf)
    state, column = divmod(int(gaps.argmax()), gaps.shape[1])
    if first and not near(
        account.table[first.state][first.column], run.table[first.state][first.column]
    ):
        state, column = first[:2]
    name = run.entry(state, column)
    expected, actual = figures(account.table[state][column], run.table[state][column])
    story = account.story("Your other mistake aside, " if others else "")
    return Mismatch(
        slip.code,
        f"{slip.message} {story or f'No step should have left {name} as it is in the end.'}",
        hint=HINTS[slip.code] if slip.code in HINTS and slip.code != "wrong-value" else BY_HAND,
        call=run.repeat(),
        expected=f"{name} = {expected} at the end of the run",
        actual=Words(f"{name} = {actual}"),
        picture=account.picture(),
        other_algorithm=slip.other_algorithm,
    )

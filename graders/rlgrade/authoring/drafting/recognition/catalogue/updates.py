"""Updates and targets of one step."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rlgrade.authoring.drafting.recognition.catalogue.conventions import TERMINAL
from rlgrade.authoring.drafting.recognition.entries import Cast, Convention, Entry, Fit, Role
from rlgrade.authoring.drafting.recognition.roles import (
    ACTION,
    ALPHA,
    EPSILON,
    GAMMA,
    LEGAL,
    NEXT_ACTION,
    NEXT_STATE,
    NUMBER,
    REWARD,
    STATE,
    TERMINATED,
    TRUNCATED,
    is_rate,
    row,
    table,
    table_left,
)
from rlgrade.authoring.drafting.recognition.scene import is_count
from rlgrade.authoring.drafting.recognition.slots import CALL
from rlgrade.checks import Student

STEP = "s, a, reward, s_next, terminated, alpha, gamma"
_ROLES = [STATE, ACTION, REWARD, NEXT_STATE, TERMINATED.optional, ALPHA, GAMMA, LEGAL]
_LEFT = table_left("table", "layout.array({}, len(Q))")


def _switched_on(fit: Fit) -> Fit:
    """With the course's own epsilon or planning, often 0, another algorithm could pass for this."""
    for slot in fit.free:
        if is_rate(slot.value) and EPSILON.suits(slot.name):
            fit = fit.adding(cast={slot.name: Cast(slot, "0.5")})
        elif is_count(slot.value) and "plan" in slot.name:
            fit = fit.adding(cast={slot.name: Cast(slot, "3")})
    return fit


def is_told_of_endings(fit: Fit) -> bool:
    return any("terminated" in cast.expression for cast in fit.cast.values())


def _sized(fit: Fit, _: Student) -> list[Fit]:
    assert fit.scene.table
    fit = _switched_on(fit).having(actions=fit.scene.table.shape[1])
    if "s_next" not in fit.cast:
        has_next = any(s.path[:-1] == (CALL,) and NEXT_STATE.suits(s.name) for s in fit.free)
        return [] if has_next else [fit.having(terminal="'always'")]
    return [
        fit
        if is_told_of_endings(fit)
        else fit.having(terminal="'zero'").adding(weights={"endings": 0})
    ]


def _terminal(fit: Fit) -> Sequence[Convention]:
    return [TERMINAL] * is_told_of_endings(fit)


def _updates(rule: str, title: str, hint: str, *more: Role) -> Iterator[Entry]:
    """Yield an entry for code that updates its table, and one for code that returns the value."""
    takes = ", ".join(["Q", STEP, *(role.name for role in more)])
    roles = [table("Q"), *_ROLES, *more]
    entry = Entry(
        rule,
        title,
        hint,
        takes,
        roles,
        [_LEFT],
        "Q[:] = {table}",
        variants=_sized,
        conventions=_terminal,
    )
    yield entry
    yield replace(entry, gives=[NUMBER], ending="Q[s, a] = {value}")


def _flags(fit: Fit, _: Student) -> list[Fit]:
    return [fit if "truncated" in fit.cast else fit.adding(weights={"limits": 0})]


_Q_UPDATE, _ = _Q_UPDATES = list(
    _updates("QUpdate", "a Q-learning update", "q_?learn|max|update|step")
)
ENTRIES = [
    Entry(
        "DoubleQUpdate",
        "a double Q-learning update",
        "double",
        f"Q, Q2, {STEP}",
        [table("Q"), table("Q2"), *_ROLES],
        [_LEFT],
        "Q[:] = {table}",
        variants=_sized,
        conventions=_terminal,
    ),
    *_updates("ExpectedSarsaUpdate", "an Expected SARSA update", "exp|ev_?sarsa", EPSILON),
    *_updates("SarsaUpdate", "a SARSA update", "sarsa", NEXT_ACTION),
    *_Q_UPDATES,
    replace(
        _Q_UPDATE,
        title="the update at an episode's end",
        hint="end",
        roles=[table("Q"), STATE, ACTION, REWARD, ALPHA],
    ),
    Entry(
        "TDTarget",
        "Q-learning's target",
        "target",
        "reward, q_next, gamma, terminated, truncated",
        [REWARD, row("q_next", "q|next"), GAMMA, TERMINATED, TRUNCATED.optional],
        [NUMBER],
        "return {value}",
        variants=_flags,
        conventions=_terminal,
    ),
]

"""Agents that have no loop of their own: whole classes, and Dyna's method that learns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from rlgrade.authoring.drafting.recognition import roles
from rlgrade.authoring.drafting.recognition.catalogue import learners
from rlgrade.authoring.drafting.recognition.catalogue.conventions import TERMINAL, TIES
from rlgrade.authoring.drafting.recognition.catalogue.updates import is_told_of_endings
from rlgrade.authoring.drafting.recognition.entries import Convention, Entry, Fit, Role
from rlgrade.authoring.drafting.recognition.roles import (
    ACTION,
    ALPHA,
    EPSILON,
    GAMMA,
    LEGAL,
    NEXT_ACTION,
    NEXT_STATE,
    REWARD,
    RNG,
    STATE,
    TERMINATED,
    TRUNCATED,
    when,
)
from rlgrade.authoring.drafting.recognition.scene import Scene, is_count, is_number
from rlgrade.authoring.drafting.recognition.slots import Slot
from rlgrade.checks import Student
from rlgrade.runtime.recipes.model import plain

STEP = "s, a, reward, s_next, terminated"
_STEP = [STATE, ACTION, REWARD, NEXT_STATE, TERMINATED.optional]
_PLANNING = when(is_count, "planning_steps", "plan|^[nk]$|steps")
_KAPPA = when(lambda value: is_number(value) and 0 < value < 1, "kappa", "kappa|bonus")


def _size(name: str, axis: int, hint: str) -> Role:
    def forms(slot: Slot, scene: Scene) -> list[str]:
        is_size = scene.table and is_count(slot.value) and slot.value == scene.table.shape[axis]
        return [name] if is_size else []

    return Role(name, forms, hint)


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 2


def _dyna(fit: Fit, _: Student) -> Iterator[Fit]:
    fit = fit if is_told_of_endings(fit) else fit.having(terminal="'zero'")
    if not fit.entry.methods:
        fit = fit.adding(weights={"exploration": 0}).having(ties="'any'")
    yield fit
    if fit.entry.rule == "DynaQPlus":
        yield fit.having(untried="'ignored'")


def _dyna_conventions(fit: Fit) -> Sequence[Convention]:
    terminal = TERMINAL._replace(criteria=("updates", "planning"))
    return [terminal] * is_told_of_endings(fit) + [TIES] * bool(fit.entry.methods)


def _played(fit: Fit, student: Student) -> Iterator[Fit]:
    """An agent that takes one flag may be given either ending in it."""
    ahead = ", next_action=True" * ("update a_next" in fit.cast)
    for each in learners.variants(fit.adding(blanks={"ahead": ahead}), student):
        if "update a_next" not in fit.cast or "'sarsa'" in each.settings["method"]:
            yield each


def _remembered(slot: Slot, _: Scene) -> list[str]:
    """Return the ways in which a dictionary may hold the outcomes in `known`."""
    if slot.is_changed or not isinstance(held := plain(slot.value), dict):
        return []
    is_nested = all(isinstance(row, dict) for row in held.values())
    # An ending may show in only one of the notebook's calls.
    rows = [row for each in map(plain, slot.values) if type(each) is dict for row in each.values()]
    outcomes = [o for row in rows for o in (row.values() if isinstance(row, dict) else [row])]
    if not outcomes or not all(
        isinstance(each, tuple) and len(each) in (2, 3) for each in outcomes
    ):
        return []
    forms = []
    for order in permutations(["r", "t", "done"][: len(outcomes[0])]):
        columns = dict(zip(order, zip(*outcomes, strict=False), strict=False))
        if not any(isinstance(t, bool | float | np.ndarray) for t in columns["t"]):
            end = next((t for t in columns["t"] if t is None or t == -1), "t")
            fields = ", ".join(order).replace("t", f"{end} if done else t" if end != "t" else end)
            entries = f"({fields}) for (u, b), (r, t, done) in known.items()"
            nested = f"{{x: {{b: {entries} if u == x}} for x, _ in known}}"
            forms.append(nested if is_nested else f"{{(u, b): {entries}}}")
    return forms


def _planning(fit: Fit, _: Student) -> Iterator[Fit]:
    has_endings = fit.cast["model"].expression.count("done") > 1
    fit = fit.adding(weights={"exploration": 0}).having(ties="'any'")
    yield fit if has_endings else fit.having(terminal="'zero'")


_TABLE = Role("table", lambda s, scene: roles.table_left("", "{}").forms(s, scene), r"^_?q|table")
_ACTIONS = _size("num_actions", 1, "action|^n_?a")
_DYNA = Entry(
    "DynaQ",
    "Dyna-Q",
    "dyna",
    "num_states, num_actions, alpha, gamma, epsilon, planning_steps, rng",
    [
        _size("num_states", 0, "state|^n_?s"),
        _ACTIONS,
        *(ALPHA, GAMMA, EPSILON, _PLANNING, RNG.optional),
        STATE.of("act"),
        *(role.of("learn") for role in _STEP),
    ],
    [_TABLE],
    "return Sketch(Q={table}, act=act, learn=learn)",
    methods={"act": "s", "learn": STEP},
    variants=_dyna,
    conventions=_dyna_conventions,
    says="Planning draws each remembered pair afresh and uniformly, and uses its latest outcome.",
)
_MEMORY = Role(
    "memory", lambda s, _: ["{}"] * (s.is_changed and isinstance(s.value, dict)), "model"
)
_DYNA_METHOD = replace(
    _DYNA,
    roles=[
        when(_is_array, "Q", "^_?q|table", "np.zeros((num_states, num_actions))"),
        _ACTIONS.optional,
        *(ALPHA, GAMMA, _PLANNING, _MEMORY, *_STEP),
    ],
    methods={},
    call=f"def learn({STEP}):\n    {{}}",
    ending="return Sketch(Q={table}, learn=learn)",
    watches=("memory",),
    draws=True,
)
# One round of planning on the newest step alone stands for the update that the step itself makes.
_DYNA_PLANNING = replace(
    _DYNA,
    title="Dyna's planning",
    hint="plan|dyna|replay|rehears",
    roles=[
        when(_is_array, "Q", "^_?q|table|val"),
        Role("model", _remembered, "model|mem"),
        _PLANNING.given_as("rounds"),
        *(ALPHA, GAMMA, RNG.optional),
    ],
    gives=[_TABLE],
    opening="Q, memory = np.zeros((num_states, num_actions)), {}",
    call=(
        f"def learn({STEP}):\n"
        "    memory[s, a] = reward, s_next, terminated\n"
        "    for known, rounds in ({{(s, a): memory[s, a]}}, 1), (memory, planning_steps):\n"
        "        result = {}"
    ),
    ending="        Q[:] = {table}\nreturn Sketch(Q=Q, learn=learn)",
    varying=("model", "planning_steps"),
    methods={},
    variants=_planning,
    conventions=lambda _: (),
    says="Each round draws a remembered pair afresh and uniformly.",
    draws=True,
)
_SETTINGS = [ALPHA.optional, GAMMA.optional, EPSILON, LEGAL]
_AGENT = Entry(
    "Learner",
    "",
    "agent|q_?learn|sarsa",
    learners.TAKES,
    [
        *_SETTINGS,
        STATE.of("act"),
        *(role.of("update") for role in [*_STEP, TRUNCATED.optional, NEXT_ACTION.optional]),
    ],
    [learners.TABLE],
    "play(env, episodes, act, update$ahead)\nreturn {table}",
    methods={"act": "s", "update": f"{STEP}, truncated, a_next=None"},
    variants=_played,
    conventions=learners.conventions,
    spare=("exploration", "ties"),
    picks_arguments=True,
    given=("gamma", "alpha", "epsilon"),
)
ENTRIES = [
    _DYNA,
    replace(
        _DYNA,
        rule="DynaQPlus",
        title="Dyna-Q+",
        hint="plus",
        takes=f"{_DYNA.takes}, kappa",
        roles=[*_DYNA.roles, _KAPPA],
    ),
    _DYNA_METHOD,
    _DYNA_PLANNING,
    replace(
        _AGENT,
        roles=[*learners.SETTINGS, ALPHA.optional],
        methods={"train": ""},
        ending="train()\nreturn {table}",
        variants=learners.variants,
    ),
    _AGENT,
    replace(
        _AGENT,
        roles=[
            *_SETTINGS,
            STATE.of("start"),
            REWARD.of("step"),
            STATE.of("step"),
            REWARD.of("end"),
        ],
        methods={"start": "s", "step": "reward, s", "end": "reward"},
        ending="play_glued(env, episodes, start, step, end)\nreturn {table}",
    ),
]

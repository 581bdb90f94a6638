"""Find the formula that a learner's own epsilon follows."""

import re
from collections.abc import Iterator
from itertools import product

import numpy as np

from rlgrade.authoring.drafting.recognition.entries import Cast, Fit
from rlgrade.authoring.drafting.recognition.roles import MOST_STATES, is_function
from rlgrade.authoring.drafting.recognition.scene import is_count, is_number
from rlgrade.authoring.drafting.recognition.slots import Slot
from rlgrade.authoring.drafting.recognition.trying import Unsuitable, loaded
from rlgrade.checks import Code, Learner, Mismatch, Student
from rlgrade.checks.numbers import Floats, numeric
from rlgrade.checks.source import literal
from rlgrade.runtime.probes.world import World

RUNS = 700, 100  # episodes. Two lengths tell a share of the run from a number of episodes
# In the episode's index `i` and their number `n`, with a first value, a last value and a pace.
FORMULAS = [
    "{first}",
    "{first} / (i + 1)",
    "{first} / (i + 1) ** 0.5",
    "{first} / (i + 1) ** {pace}",
    "{first} * {pace} ** i",
    "{first} * {pace} ** (i + 1)",
    "{first} / (1 + {pace} * i)",
    "{first} * np.exp(-{pace} * i)",
    "max({last}, {first} / (i + 1))",
    "max({last}, {first} - i / n)",
    *(
        formula.replace("I", index)
        for index in ("i", "(i + 1)")
        for formula in (
            "max({last}, {first} * {pace} ** I)",
            "max({last}, {first} * 0.5 ** (I / {pace}))",
            "max({last}, {first} - {pace} * I)",
            "max({last}, {first} * np.exp(-{pace} * I))",
            "{last} + ({first} - {last}) * np.exp(-{pace} * I)",
            "{last} + ({first} - {last}) * np.exp(-I / {pace})",
            "max({last}, {first} - ({first} - {last}) * I / n)",
            "max({last}, {first} - ({first} - {last}) * I / (n - 1))",
            "max({last}, {first} - ({first} - {last}) * I / (n // 2))",
            "max({last}, {first} - ({first} - {last}) * I / {pace})",
            "max({last}, {first} - ({first} - {last}) * I / ({pace} * n))",
            "max({last}, {first} - ({first} - {last}) * I / int({pace} * n))",
        )
    ),
]
SETUP = "from rlgrade.runtime.probes.rates import World, rates"


def scheduled(fits: list[Fit], student: Student) -> Iterator[Fit]:
    """Yield the fits with each epsilon that they may follow, and then with none to judge."""
    for fit in fits:
        if {"epsilon", "schedule"} & fit.cast.keys():
            yield fit
            continue
        brisk = fit.adding(cast=_brisk(fit))
        if (series := _traced(brisk, student)) is None:
            continue
        for formula in _formulas(brisk, series)[:2]:
            yield _following(brisk, formula, series)
        if "exploration" not in fit.entry.spare:
            continue
        has_policy = any(is_function(slot.value) for slot in fit.free)
        if has_policy and not any(_is_falling(values) for _, values in series):
            yield fit.having(epsilon=1).adding(says=("It acts uniformly at random.",))
        unknown = "Its choice of actions is not judged: no known schedule of epsilon explains it."
        yield fit.having(epsilon=0.1).adding(
            weights={"exploration": 0, "ties": 0}, unjudged=(unknown,)
        )


def _is_falling(values: Floats) -> bool:
    steps = np.diff(values[: RUNS[0]])
    return bool(steps.any() and (steps <= 0).all())


def _brisk(fit: Fit) -> dict[str, Cast]:
    """Return settings under which a slow schedule shows within a short run.

    They stay slow enough for a decay before or after the episode to make no difference.
    """

    def value(slot: Slot) -> float | None:
        if not is_number(slot.value) or any(map(slot.overlaps, fit.scene.worlds)):
            return None
        if is_count(slot.value):
            return 100 if slot.value > 100 and "decay" in slot.name.lower() else None
        if 0.5 < slot.value < 1 and (slot.value > 0.99 or "decay" in slot.name.lower()):
            return 0.99
        if slot.value < 0.25 and any(w in slot.name.lower() for w in ("min", "end", "final")):
            return 0.25
        return 0.01 if 0 < slot.value < 0.01 else None

    found = {slot: value(slot) for slot in fit.free}
    return {str(slot.path): Cast(slot, str(new)) for slot, new in found.items() if new}


def _traced(fit: Fit, student: Student) -> list[tuple[str, Floats]] | None:
    """Return each variable that holds a chance in every episode, or None if the loop fails."""
    assert fit.scene.table
    states, actions = fit.scene.table.shape
    states = min(states, MOST_STATES)
    try:
        rule = loaded(fit.having(course=f"Course({states}, {actions}, 1)", epsilon=0.1))[1]
    except Unsuitable:
        return None
    assert isinstance(rule, Learner)
    world = World(1, states, actions, 1, ending=1.0, gym=rule.api == "gym")
    values = {"alpha": 0.375, "gamma": 0.875, "n": 2, "lam": 0.625, "seed": 1, "limit": 1}
    values["states"] = states
    is_counted = is_function(fit.value("alpha"))
    settings = literal(values | ({"alpha": Code("lambda n: 0.375")} if is_counted else {}))
    calls = [f"rates(adapter, nb, {world!r}, {count}, {settings})" for count in RUNS]
    try:
        runs = student.evaluate(calls, f"{SETUP}\n{rule.source}")
    except Mismatch:
        return None
    found = [(name, numeric([*runs[0][name], *runs[1].get(name, [])])) for name in runs[0]]
    return [
        (name, each)
        for name, each in found
        if each is not None and len(each) == sum(RUNS) and each.min() < 1 and each.any()
    ]


def _formulas(fit: Fit, series: list[tuple[str, Floats]]) -> list[str]:
    """Return those that give a series, first the changing ones and those with epsilon's name."""
    known = list(dict.fromkeys([1.0, *_settings(fit).values(), *fit.scene.constants]))
    index = np.concatenate([np.arange(count) for count in RUNS])
    names = {"i": index, "n": np.repeat(RUNS, RUNS), "np": np, "max": np.maximum, "int": np.floor}
    found = []
    for _, values in sorted(series, key=lambda s: ("eps" not in s[0].lower(), not np.ptp(s[1]))):
        firsts = [c for c in known if values[0] <= c + 1e-9 and c <= 1]
        lasts = [c for c in known if 0 <= c <= values.min() + 1e-9][::-1] or [0.0]
        for formula in FORMULAS if np.ptp(values) else FORMULAS[:1]:
            paces = [c for c in known if c > 0] if "pace" in formula else [0]
            code = compile(formula.format(first="a", last="b", pace="c"), "", "eval")
            for a, b, c in product(firsts, lasts if "last" in formula else [0], paces):
                if np.abs(eval(code, names | {"a": a, "b": b, "c": c}) - values).max() < 1e-9:
                    found.append(
                        formula.format(first=f"{a:.12g}", last=f"{b:.12g}", pace=f"{c:.12g}")
                    )
                    break
            else:
                continue
            break
    return list(dict.fromkeys(found))


def _settings(fit: Fit) -> dict[str, float]:
    """Return the numbers that the loop is given, by the course's names."""
    found = {slot.name: float(slot.values[0]) for slot in fit.free if is_number(slot.values[0])}
    changed = (cast for cast in fit.cast.values() if cast.expression[0].isdigit())
    return found | {cast.slot.name: float(cast.expression) for cast in changed}


def _following(fit: Fit, formula: str, series: list[tuple[str, Floats]]) -> Fit:
    """The handout has the course's names in the formula, and gives away no helper's own."""

    def named(number: re.Match[str]) -> str:
        names = [name for name, value in _settings(fit).items() if value == float(number[0])]
        is_changed = any(cast.expression == number[0] for cast in fit.cast.values())
        is_own = number[0] not in ("1", "2") and len(names) == 1
        return names[-1] if names and (is_own or is_changed) else number[0]

    told = re.sub(r"[\d.]*\d(e-?\d+)?", named, re.sub(r"(?<![\d.])1 \* ", "", formula))
    if "i" not in formula:
        return fit.having(epsilon=formula).adding(says=(f"Epsilon is `{told}`.",))
    says = f"Epsilon is `{told}` in episode `i` of `n`, counted from 0."
    for function, variable in (name.split() for name, values in series if _is_falling(values)):
        if variable == "result" and function.isidentifier():
            says = f"In each episode, epsilon is what `{function}` gives."
    return fit.having(epsilon=f"lambda i, n: {formula}").adding(says=(says,))

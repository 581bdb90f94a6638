"""Returns, and estimates of a policy's values from episodes."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rlgrade.authoring.drafting.recognition.catalogue.conventions import TERMINAL, visits
from rlgrade.authoring.drafting.recognition.entries import Convention, Entry, Fit, Option, Role
from rlgrade.authoring.drafting.recognition.roles import (
    ALPHA,
    GAMMA,
    LAMBDA,
    NEXT_STATE,
    REWARD,
    STATE,
    TERMINATED,
    VECTOR,
    acting,
    is_function,
    is_vector,
    when,
)
from rlgrade.authoring.drafting.recognition.scene import Scene, as_table, is_count, is_number
from rlgrade.authoring.drafting.recognition.slots import CALL, Slot, is_made
from rlgrade.checks import Student
from rlgrade.checks.numbers import numeric
from rlgrade.runtime.recipes.cases import RESULT
from rlgrade.runtime.recipes.model import Recipe, plain

# What a step may hold, by its length.
_STEPS = {
    2: ["s, r"],
    3: ["s, a, r", "s, r, s_next"],
    4: ["s, a, r, s_next", "s, r, s_next, done"],
    5: ["s, a, r, s_next, done"],
}
FIRST_ONLY = "It counts only the first visit."


def _named(state: Recipe, number: str) -> str:
    """Return source for a state of this kind."""
    if isinstance(state, tuple):
        rest = ("True" if isinstance(part, bool) else "1" for part in state[1:])
        return f"({number}, {', '.join(rest)})"
    return f"str({number})" if isinstance(state, str) else number


def _steps(value: Recipe, name: str) -> list[str]:
    if not (isinstance(value, list) and value and isinstance(step := value[0], tuple | list)):
        return []
    if not all(np.isscalar(part) or isinstance(part, tuple) for part in step):
        return []
    whole, (left, right) = _STEPS[5][0], ("(", ")") if isinstance(step, tuple) else ("[", "]")
    forms = (
        re.sub(r"\bs(_next)?\b", lambda number: _named(step[0], number[0]), form)
        for form in _STEPS.get(len(step), [])
    )
    return [
        name if left + form == f"({whole}" else f"[{left}{form}{right} for {whole} in {name}]"
        for form in forms
    ]


def _episodes(slot: Slot, _: Scene) -> list[str]:
    forms = _steps(slot.value[0], "steps") if isinstance(slot.value, list) and slot.value else []
    return ["episodes" if form == "steps" else f"[{form} for steps in episodes]" for form in forms]


def _column(name: str, hint: str, at: int, test: Callable[[Recipe], Any]) -> Role:
    """Return the role of a list that holds one part of each step."""

    def forms(slot: Slot, _: Scene) -> list[str]:
        is_listed = isinstance(slot.value, list | tuple | np.ndarray) and len(slot.path) == 2
        if not (is_listed and len(slot.value) and all(map(test, slot.value))):
            return []
        form = f"[{_named(slot.value[0], f'step[{at}]')} for step in episode]"
        return [f"np.array({form})" if isinstance(slot.value, np.ndarray) else form]

    return Role(name, forms, hint)


def _empty(slot: Slot, _: Scene) -> list[str]:
    """Return a table of the slot's kind, as it is before any episode."""
    value = plain(slot.value)
    if not slot.is_changed:
        return []
    if isinstance(value, np.ndarray):
        return [f"np.zeros(shape, {'float' if value.dtype.kind == 'f' else 'int'})"]
    if not isinstance(value, dict):
        return []
    is_default = is_made(slot.value, "defaultdict")
    entry = plain(slot.value.parts["default"]) if is_default else next(iter(value.values()), None)
    makers = {np.ndarray: "lambda: np.zeros(shape[1])", dict: "lambda: defaultdict(float)"}
    return [f"defaultdict({(makers | {list: 'list', int: 'int'}).get(type(entry), 'float')})"]


def _state_values(slot: Slot, _: Scene) -> list[str]:
    value = plain(slot.value)
    if isinstance(value, dict) and value and all(map(is_number, value.values())):
        entries = f"{{{_named(next(iter(value)), 's')}: v for s, v in enumerate(V.tolist())}}"
        return [entries if isinstance(slot.value, dict) else f"defaultdict(float, {entries})"]
    return ["V.tolist()" if isinstance(slot.value, list) else "V"] * is_vector(slot.value)


def _state_values_left(slot: Slot, scene: Scene) -> list[str]:
    forms, value = _state_values(slot, scene), plain(slot.value)
    if forms and isinstance(value, dict):
        return [f"[{{}}[{_named(next(iter(value)), 's')}] for s in range(len(V))]"]
    return ["{}"] * len(forms)


def _is_values(value: Recipe) -> bool:
    found = plain(value)
    is_by_state = isinstance(found, dict) and found and all(map(is_number, found.values()))
    return bool(is_by_state or is_vector(value) or as_table(value))


def _kinds(fit: Fit) -> list[Fit]:
    """Return the fit for state values or for action values. Pairs may be either."""
    table = as_table(fit.read["values"].slot.value)
    kinds = "V" if not table else "QV" if table.form == "pairs" or table.grid else "Q"
    return [fit.having(values=repr(kind)) for kind in kinds]


def _label(fit: Fit) -> str:
    """Return the argument that gives `Playback` states of the course's kind."""
    values = plain(fit.read["values"].slot.value)
    state: Recipe = next(iter(values), 0) if isinstance(values, dict) else 0
    is_pair = isinstance(state, tuple) and len(state) == 2 and fit.settings.get("values") == "'Q'"
    table = as_table(fit.read["values"].slot.value)
    named = _named(state[0] if is_pair and table and table.form == "pairs" else state, "s")
    return "" if named == "s" else f", label=lambda s: {named}"


def _played(fit: Fit) -> list[Fit]:
    apis = ["gymnasium", "gym"][:: 1 if fit.scene.mentions("gymnasium") else -1]
    fit = fit.having(longest=50)
    return [fit.adding(blanks={"world": f"api={api!r}{_label(fit)}"}) for api in apis]


def _averages(fit: Fit, _: Student) -> Iterator[Fit]:
    for kind in _kinds(fit):
        named = kind.adding(blanks={"label": _label(kind)})
        for each in _played(kind) if fit.entry.steps else [named]:
            yield from visits(each.having(time_limit="'none'"), "visits", FIRST_ONLY)


def bootstrapped(fit: Fit) -> Sequence[Convention]:
    cut = "An episode that a time limit has cut bootstraps where it stopped."
    limits = [Option("'cut'", cut), Option("'none'")]
    return [TERMINAL, Convention("time_limit", ("limits",), limits)]


def _traces(fit: Fit, _: Student) -> list[Fit]:
    kinds = "accumulating", "replacing"
    return [fit.having(traces=repr(k)).adding(says=(f"Traces are {k}.",)) for k in kinds]


def _ratios(fit: Fit, _: Student) -> Iterator[Fit]:
    for kind in _kinds(fit):
        for average in "weighted", "ordinary":
            says = f"Importance sampling is {average}."
            blanks = {"label": _label(kind), "axes": "2" if "Q" in kind.settings["values"] else "1"}
            each = kind.having(average=repr(average)).adding(says=(says,), blanks=blanks)
            yield from reversed(visits(each, "visits", FIRST_ONLY))


def _passed(role: Role) -> Role:
    """Return the role for an argument that is a state's number."""
    return role._replace(
        forms=lambda s, _: [role.name] * (is_count(s.value) and s.path[:-1] == (CALL,))
    )


def _is_policy(value: Recipe) -> bool:
    return (
        (found := numeric(value)) is not None and found.ndim == 2 and np.allclose(found.sum(1), 1)
    )


def _policy(name: str, hint: str) -> Role:
    return Role(name, lambda s, scene: acting(s, scene, name) or [name] * _is_policy(s.value), hint)


def _one_episode(slot: Slot, _: Scene) -> list[str]:
    """A function of many episodes is given a list of one."""
    is_listed = isinstance(slot.value, list) and slot.value
    several = [f"[{form}]" for form in _steps(slot.value[0], "episode")] if is_listed else []
    return _steps(slot.value, "episode") or several


EPISODE = Role("episode", _one_episode, "epis|traj")
_EPISODES = Role("episodes", _episodes, "episodes|data|traj")
_VALUES = when(_is_values, "values", r"^[vq]|val", "{}")
_SIZES = [
    when(is_count, "states", "state|^_?n_?s", "shape[0]").optional,
    when(is_count, "actions", "action|^_?n_?a", "shape[-1]").optional,
    when(lambda v: isinstance(v, tuple) and all(map(is_count, v)), "shape", "shape").optional,
]
_PLAYING = [
    when(lambda value: is_made(value, "world"), "env", "env"),
    when(is_count, "count", "epis|^n", "len(episodes)"),
    when(is_function, "policy", "pol|^pi|gener", "env.policy", "lambda _: env.episode()").optional,
    GAMMA,
]
_LEARNT = _VALUES._replace(forms=lambda s, _: ["{}"] * (s.is_changed and _is_values(s.value)))
_V = Role("V", _state_values, r"^v|val")
_COLUMNS = [
    _column("visited", "^s|obs", 0, lambda s: is_count(s) or isinstance(s, tuple | str)),
    _column("taken", "^a", 1, is_count).optional,
    _column("rewards", "^r", 2, is_number),
]
_SUMS = [
    Role("table", _empty, r"^[vq]|val"),
    Role("counts", _empty, r"^n|count|visit").optional,
    Role("sums", _empty, r"sum|total|ret").optional,
]
_MONTE_CARLO = Entry(
    "MonteCarlo",
    "Monte Carlo prediction",
    "mc|monte",
    "episodes, shape, gamma",
    [_EPISODES, *_SIZES, GAMMA],
    [_VALUES],
    "return Playback(episodes, shape$label).table({values})",
    variants=_averages,
)
_TD0 = Entry(
    "TD0",
    "TD(0)",
    "td_?(0|zero)|td$",
    "V, episode, alpha, gamma",
    [
        _V,
        EPISODE,
        ALPHA,
        GAMMA,
        when(is_count, "states", "state|^_?n_?s$", "len(V)").if_named,
    ],
    [Role("values", _state_values_left, _V.hint)],
    "V[:] = {values}",
    conventions=bootstrapped,
)
ENTRIES = [
    Entry(
        "Returns",
        "discounted returns",
        "return|reward|cum",
        "rewards, gamma",
        [when(is_vector, "rewards", "^r"), GAMMA],
        [Role("values", lambda s, _: ["{}"] * (s.path[0] == RESULT and is_vector(s.value)))],
        "return {values}",
        variants=lambda fit, _: [
            fit.having(rewards="'list'" if isinstance(fit.value("rewards"), list) else "'array'")
        ],
        spare=("integers",),
    ),
    Entry(
        "ImportanceSampling",
        "off-policy Monte Carlo",
        "off|import",
        "episodes, target, behaviour, gamma",
        [
            _EPISODES,
            _policy("target", "targ|^pi"),
            _policy("behaviour", "^b|mu"),
            GAMMA,
            *(role.if_named for role in [*_SIZES[:2], _SUMS[0]._replace(hint="init|^[vq]$")]),
        ],
        [_VALUES],
        "return Playback(episodes, shape[:$axes]$label).table({values})",
        opening="shape = target.shape",
        variants=_ratios,
    ),
    _MONTE_CARLO,
    # A function that adds one episode to tables which it is given.
    *(
        replace(
            _MONTE_CARLO,
            roles=[*_SUMS, *episode, GAMMA],
            gives=[_LEARNT],
            call="for episode in episodes:\n    result = {}",
            varying=tuple(role.name for role in episode),
            watches=("counts", "sums"),
        )
        for episode in ([EPISODE], _COLUMNS)
    ),
    Entry(
        "MonteCarlo",
        "Monte Carlo prediction",
        "pred|eval",
        "episodes, shape, gamma",
        _PLAYING,
        [_VALUES],
        "return env.report({values})",
        opening="env = Playback(episodes, shape, $world)",
        variants=_averages,
        steps=True,
    ),
    replace(
        _TD0,
        rule="NStepTD",
        title="n-step TD",
        hint="n_?step",
        takes="V, episode, n, alpha, gamma",
        roles=[*_TD0.roles, when(is_count, "n", "^n$|step")],
    ),
    replace(
        _TD0,
        rule="TDLambda",
        title="TD(λ)",
        hint="lam|trace",
        takes="V, episode, lam, alpha, gamma",
        roles=[*_TD0.roles, LAMBDA],
        variants=_traces,
    ),
    _TD0,
    replace(
        _TD0,
        roles=[
            when(is_vector, "V", r"^v|val"),
            *map(_passed, (STATE, NEXT_STATE)),
            *(REWARD, TERMINATED.optional, ALPHA, GAMMA),
        ],
        gives=[
            VECTOR._replace(
                forms=lambda s, _: ["{}"] * (s.path[0] != RESULT and is_vector(s.value))
            )
        ],
        call="for s, a, reward, s_next, terminated in episode:\n    {}",
    ),
    replace(
        _TD0,
        takes="V, episodes, alpha, gamma",
        roles=[*_PLAYING, ALPHA],
        gives=[_VALUES],
        opening="env = Playback(episodes, V.shape, $world)",
        ending="V[:] = env.table({values})",
        variants=lambda fit, _: _played(fit.having(initial="'zero'", episodes=5000)),
        steps=True,
    ),
]

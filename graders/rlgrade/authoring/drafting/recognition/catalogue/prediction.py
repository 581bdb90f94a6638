"""Returns, and estimates of a policy's values from episodes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rlgrade.authoring.drafting.recognition.catalogue.conventions import TERMINAL, visits
from rlgrade.authoring.drafting.recognition.catalogue.episode_roles import (
    COLUMNS,
    EPISODE,
    EPISODES,
    GIVEN_VALUES,
    LEARNT,
    PLAYING,
    SIZES,
    SUMS,
    VALUES,
    given_policy,
    named,
    passed,
    state_values_left,
)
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
    is_vector,
    when,
)
from rlgrade.authoring.drafting.recognition.scene import as_table, is_count
from rlgrade.checks import Student
from rlgrade.runtime.recipes.cases import RESULT
from rlgrade.runtime.recipes.model import Recipe, plain

FIRST_ONLY = "It counts only the first visit."


def _rewards(fit: Fit, _: Student) -> list[Fit]:
    """Integers are tried only if the course has had some."""
    slot = fit.cast["rewards"].slot
    fit = fit.having(rewards="'list'" if isinstance(slot.value, list) else "'array'")
    has_whole = any(np.asarray(plain(each)).dtype.kind in "iu" for each in slot.values)
    return [fit if has_whole else fit.adding(weights={"integers": 0})]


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
    name = named(state[0] if is_pair and table and table.form == "pairs" else state, "s")
    return "" if name == "s" else f", label=lambda s: {name}"


def _played(fit: Fit) -> list[Fit]:
    apis = ["gymnasium", "gym"][:: 1 if fit.scene.mentions("gymnasium") else -1]
    fit = fit.having(longest=50)
    return [fit.adding(blanks={"world": f"api={api!r}{_label(fit)}"}) for api in apis]


def _averages(fit: Fit, _: Student) -> Iterator[Fit]:
    for kind in _kinds(fit):
        labelled = kind.adding(blanks={"label": _label(kind)})
        for each in _played(kind) if fit.entry.steps else [labelled]:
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


_MONTE_CARLO = Entry(
    "MonteCarlo",
    "Monte Carlo prediction",
    "mc|monte",
    "episodes, shape, gamma",
    [EPISODES, *SIZES, GAMMA],
    [VALUES],
    "return Playback(episodes, shape$label).table({values})",
    variants=_averages,
)
_TD0 = Entry(
    "TD0",
    "TD(0)",
    "td_?(0|zero)|td$",
    "V, episode, alpha, gamma",
    [
        GIVEN_VALUES,
        EPISODE,
        ALPHA,
        GAMMA,
        when(is_count, "states", "state|^_?n_?s$", "len(V)").if_named,
    ],
    [Role("values", state_values_left, GIVEN_VALUES.hint)],
    "V[:] = {values}",
    conventions=bootstrapped,
)
_N_STEP = replace(
    _TD0,
    rule="NStepTD",
    title="n-step TD",
    hint="n_?step",
    takes="V, episode, n, alpha, gamma",
    roles=[*_TD0.roles, when(is_count, "n", "^n$|step")],
)
_TD_LAMBDA = replace(
    _TD0,
    rule="TDLambda",
    title="TD(λ)",
    hint="lam|trace",
    takes="V, episode, lam, alpha, gamma",
    roles=[*_TD0.roles, LAMBDA],
    variants=_traces,
)


def _playing(entry: Entry) -> Entry:
    """Return the entry for code that plays its own episodes, from a table of zeros."""

    def variants(fit: Fit, student: Student) -> Iterator[Fit]:
        for each in entry.variants(fit.having(initial="'zero'", episodes=5000), student):
            yield from _played(each)

    return replace(
        entry,
        takes=entry.takes.replace("episode", "episodes"),
        roles=[*PLAYING, ALPHA, *entry.roles[len(_TD0.roles) :]],
        gives=[VALUES],
        opening="env = Playback(episodes, V.shape, $world)",
        ending="V[:] = env.table({values})",
        variants=variants,
        steps=True,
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
        variants=_rewards,
        spare=("integers",),
    ),
    Entry(
        "ImportanceSampling",
        "off-policy Monte Carlo",
        "off|import",
        "episodes, target, behaviour, gamma",
        [
            EPISODES,
            given_policy("target", "targ|^pi"),
            given_policy("behaviour", "^b|mu"),
            GAMMA,
            *(role.if_named for role in [*SIZES[:2], SUMS[0]._replace(hint="init|^[vq]$")]),
        ],
        [VALUES],
        "return Playback(episodes, shape[:$axes]$label).table({values})",
        opening="shape = target.shape",
        variants=_ratios,
    ),
    _MONTE_CARLO,
    # A function that adds one episode to tables which it is given.
    *(
        replace(
            _MONTE_CARLO,
            roles=[*SUMS, *episode, GAMMA],
            gives=[LEARNT],
            call="for episode in episodes:\n    result = {}",
            varying=tuple(role.name for role in episode),
            watches=("counts", "sums"),
        )
        for episode in ([EPISODE], COLUMNS)
    ),
    Entry(
        "MonteCarlo",
        "Monte Carlo prediction",
        "pred|eval",
        "episodes, shape, gamma",
        PLAYING,
        [VALUES],
        "return env.report({values})",
        opening="env = Playback(episodes, shape, $world)",
        variants=_averages,
        steps=True,
    ),
    _N_STEP,
    _TD_LAMBDA,
    _TD0,
    replace(
        _TD0,
        roles=[
            when(is_vector, "V", r"^v|val"),
            *map(passed, (STATE, NEXT_STATE)),
            *(REWARD, TERMINATED.optional, ALPHA, GAMMA),
        ],
        gives=[
            VECTOR._replace(
                forms=lambda s, _: ["{}"] * (s.path[0] != RESULT and is_vector(s.value))
            )
        ],
        call="for s, a, reward, s_next, terminated in episode:\n    {}",
    ),
    *map(_playing, (_N_STEP, _TD_LAMBDA, _TD0)),
]

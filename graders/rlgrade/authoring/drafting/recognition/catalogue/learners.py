"""Whole learning loops, and agents that one can be built around."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

from rlgrade.authoring.drafting.recognition import roles
from rlgrade.authoring.drafting.recognition.catalogue.conventions import (
    EXPLORES,
    TERMINAL,
    TIES,
    visits,
)
from rlgrade.authoring.drafting.recognition.entries import Convention, Entry, Fit, Option, Role
from rlgrade.authoring.drafting.recognition.literals import Unwritable, constant, container, sized
from rlgrade.authoring.drafting.recognition.roles import (
    ALPHA,
    EPSILON,
    GAMMA,
    LAMBDA,
    LEGAL,
    POLICY,
    is_function,
    is_vector,
    when,
)
from rlgrade.authoring.drafting.recognition.scene import Scene, is_count, is_number, space_size
from rlgrade.authoring.drafting.recognition.schedules import scheduled
from rlgrade.authoring.drafting.recognition.slots import Slot, is_made, is_name, parts
from rlgrade.authoring.drafting.recognition.trying import defined
from rlgrade.checks import Student
from rlgrade.checks.tabular.learners.plans import span
from rlgrade.runtime.recipes.model import Recipe, attribute

TAKES = (
    "env, episodes, states, limit, alpha, gamma, epsilon, schedule, n, lam, seed, initial, "
    "Q, visits"
)
METHODS = {"q-learning": "q_?learn|max", "sarsa": "^(?!.*exp).*sarsa", "expected-sarsa": "exp"}
FIRST_ONLY = "Only a pair's first visit in an episode gives it a return."
SHORT = 200  # steps. A longer cap on an episode is never met


def _world(slot: Slot, scene: Scene) -> list[str]:
    """A library's world is replaced outright. A home-made one keeps all but its moves."""
    world = slot.value
    if not (is_made(world, "world") and scene.table):
        return []
    is_usual = space_size(world, "observation_space") and space_size(world, "action_space")
    if scene.is_toy or (is_usual and scene.table.is_numbered and not is_name(world.name)):
        return ["env"]
    found, sizes = parts(world), scene.sizes

    def write(key: str) -> str:
        if key == "action_space":
            return "env.action_space"
        if key in ("step", "reset", "P"):
            raise Unwritable
        return sized(key, found[key], sizes) or constant(found[key])

    with suppress(Unwritable):
        return [f"layout.world(env, {container(world, write, (), sizes)}$answers)"]
    return []


def _apis(fit: Fit) -> list[Fit]:
    """Return the fit for each way in which its world may answer."""
    old = fit.having(api="'gym'")
    if "$answers" not in fit.cast["env"].expression:
        return [fit, old] if fit.scene.mentions("gymnasium") else [old, fit]
    return [
        (fit if step == 5 else old).adding(blanks={"answers": f", step={step}, reset={reset}"})
        for step, reset in [(3, 1), (4, 1), (5, 2), (5, 1), (4, 2)]
    ]


def _courses(fit: Fit) -> Iterator[Fit]:
    """Yield the fit with the course's values. Those that no slot holds are among the typed ones."""
    assert fit.scene.table
    typed = [c for c in fit.scene.constants if 0 < c < 1]
    gammas = [fit.value("gamma")] if "gamma" in fit.cast else [1.0, *(c for c in typed if c >= 0.5)]
    alphas = [fit.value("alpha")] if "alpha" in fit.cast else [*typed, "1 / n"]
    if fit.entry.rule == "MonteCarloControl" or is_function(alphas[0]):
        alphas = [alphas[0] if is_number(fit.value("alpha")) else "1 / n"]
    states, actions = fit.scene.table.shape
    states = min(states, roles.MOST_STATES)
    for gamma, alpha in product(gammas, alphas):
        rates = f"{constant(gamma)}, alpha={constant(alpha or 0.5)}"
        if (goal := fit.scene.goal_number) is not None and 0 < goal < states:
            rates += f", goal={goal}"
        each = fit.having(course=f"Course({states}, {actions}, {rates})", sizes="'fixed'")
        each = each.having(sizes="'any'") if fit.scene.is_toy else each
        says = [f"The discount is {gamma:g}."] * ("gamma" not in fit.cast)
        if "alpha" not in fit.cast and fit.entry.rule == "MonteCarloControl":
            says.append("Each entry is the mean of its returns.")
        elif "alpha" not in fit.cast:
            says.append(
                f"The step size is {alpha}{', at the nth update' * isinstance(alpha, str)}."
            )
        yield each.adding(says=tuple(says))


def _capped(fit: Fit) -> Fit:
    """An answer may stop an episode where the solution or the course's world does."""
    limits = [attribute(world.value, "max_episode_steps") for world in fit.scene.worlds]
    limits += [slot.value for slot in fit.free if _LIMIT.suits(slot.name)]
    limits += [c for c in fit.scene.constants if c >= 50]
    caps = [int(limit) for limit in limits if is_count(limit) and 10 <= limit <= SHORT]
    return fit.having(longest=min(caps)) if caps else fit


def _methods(fit: Fit) -> list[Fit]:
    if fit.entry.rule == "MonteCarloControl":
        return visits(fit, "visit", FIRST_ONLY)
    if fit.entry.rule == "SarsaLambda":
        kinds = "accumulating", "replacing", "clearing"
        return [fit.having(trace=repr(k)).adding(says=(f"Traces are {k}.",)) for k in kinds]
    if fit.entry.rule != "Learner":
        return [fit]
    order = sorted(
        METHODS, key=lambda m: not Role(m, POLICY.forms, METHODS[m]).suits(fit.scene.seen.name)
    )
    titles = {"q-learning": "Q-learning", "sarsa": "SARSA", "expected-sarsa": "Expected SARSA"}
    return [
        replace(fit.having(method=repr(m)), entry=replace(fit.entry, title=titles[m]))
        for m in order
    ]


def variants(fit: Fit, student: Student) -> Iterator[Fit]:
    fit = _capped(fit).having(close_values="'tied'")
    if "limit" in fit.cast:
        name = fit.cast["limit"].slot.name
        fit = fit.adding(remarks=(f"Whether `{name}` alone ends an episode is not judged.",))
    for answering in scheduled(_apis(fit) if "env" in fit.cast else [fit], student):
        for course in _courses(answering):
            yield from _methods(course)


def conventions(fit: Fit) -> Sequence[Convention]:
    cut = "A time limit is not an ending: there the update still counts the next state's value."
    either = "A time limit ends the episode, and you may treat it as an ending or not."
    limits = [
        Option("'cut'", cut),
        Option("'either'", either, "truncation-masked", "no episode reaches a time limit"),
        Option("'none'", "", "ignores-truncation", "the world has no time limit"),
    ]
    is_whole = fit.entry.rule == "MonteCarloControl"
    is_old = fit.settings.get("api") == "'gym'"
    if is_whole or is_old:
        limits = [Option("'either'"), limits[-1]]
    if is_old and fit.blanks.get("answers"):
        limits = [Option("'none'")]  # a home-made world's one flag may always mean its goal
    if "env" not in fit.cast and "update truncated" not in fit.cast:
        limits = [Option("'either'")]
    found = [TERMINAL] * (not is_whole)
    if "initial" in fit.cast:  # then an ending's state has a value
        found = [TERMINAL._replace(options=TERMINAL.options[:1])]
    found.append(Convention("time_limit", ("episodes", "updates", "endings"), limits))
    # Where hardly any choice is greedy, a solution passes for random ties that it does not have.
    is_greedy = span(defined(f"epsilon = {fit.settings.get('epsilon')}")["epsilon"])
    ties = TIES if is_greedy else TIES._replace(options=[Option("'any'")])
    return found + [EXPLORES, ties] * (fit.weights.get("exploration") != 0)


_INITIAL = r"^q_?(0|init|start)|init\w*_?(q|val)|^init(ial)?$|optim"
_CAP = r"max_?(step|len|t$|iter)|t_?max|horizon|steps_per|^t$"
_LIMIT = when(is_count, "limit", _CAP, "limit + 1").if_named
_ALPHA = ALPHA._replace(
    forms=lambda s, scene: (
        ALPHA.forms(s, scene) or ["alpha"] * (is_function(s.value) and ALPHA.suits(s.name))
    )
)
SETTINGS = [
    Role("env", _world, "env|world|mdp"),
    when(lambda v: is_count(v) and v > 0, "episodes", "epis|^n$|^n_ep|iter"),
    _LIMIT,
    GAMMA.optional,
    EPSILON.optional,
    when(is_function, "schedule", "sched|decay|anneal|eps(?!.*(greedy|pol))").if_named,
    when(is_count, "seed", "seed").if_named,
    LEGAL,
]
TABLE = Role(
    "table",
    lambda slot, scene: roles.table_left(
        "", "{}" if roles.is_plain(scene) else "layout.array({}, states)"
    ).forms(slot, scene),
    r"^_?q|table|values",
)
_ZEROS = (
    roles.whole_table("Q").given_as("np.zeros((len(layout.states), len(layout.actions)))").optional
)


def _is_series(value: Recipe) -> bool:
    return is_vector(list(value) if isinstance(value, tuple) else value)


_EXTRAS = [
    when(_is_series, "returns", "ret|rew|score", "list({})"),
    when(_is_series, "lengths", "len|step", "list({})"),
    POLICY._replace(forms=lambda s, scene: [f"{form}[:states]" for form in POLICY.forms(s, scene)]),
]
_LEARNER = Entry(
    "Learner",
    "",
    "q_?learn|sarsa|train|learn",
    TAKES,
    [
        *SETTINGS,
        _ALPHA.optional,
        roles.whole_table("Q").optional,
        roles.whole_table("visits", "visit|count|^n").optional,
        when(is_number, "initial", _INITIAL).if_named,
    ],
    [TABLE],
    "return {{'table': {table}{extras}}}",
    extras=_EXTRAS,
    variants=variants,
    conventions=conventions,
    spare=("exploration", "ties", "visits"),
    steps=True,
    picks_arguments=True,
    watches=("visits",),
    given=("gamma", "alpha", "epsilon"),
)


def _loop(rule: str, title: str, hint: str, *more: Role) -> Entry:
    return replace(_LEARNER, rule=rule, title=title, hint=hint, roles=[*SETTINGS, _ZEROS, *more])


ENTRIES = [
    _loop("NStepSarsa", "n-step SARSA", "n_?step", ALPHA, when(is_count, "n", "^n$|n_?step")),
    _loop("SarsaLambda", "SARSA(λ)", "lam|trace", ALPHA, LAMBDA),
    replace(
        _loop("DoubleQLearning", "double Q-learning", "double", ALPHA),
        gives=[TABLE, TABLE._replace(name="second")],
        ending="return {{'table': ({table}, {second}){extras}}}",
    ),
    _LEARNER,
    # Unless it improves its own choices, it is prediction.
    replace(_loop("MonteCarloControl", "Monte Carlo control", "control", ALPHA.optional), spare=()),
    # A function that plays one episode, with a table that it is given.
    replace(
        _LEARNER,
        hint="episode|play|session",
        roles=[SETTINGS[0], *SETTINGS[2:5], LEGAL, ALPHA.optional, roles.whole_table("Q").optional],
        each="for _ in range(episodes)",
        extras=[
            Role(
                "returns",
                lambda s, _: ["{}"] * is_number(s.value) + ["sum({})"] * is_vector(s.value),
            ),
            when(is_count, "lengths", "len|step", "{}"),
        ],
    ),
]

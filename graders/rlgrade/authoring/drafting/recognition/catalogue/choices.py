"""Ways to pick an action or an arm."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from rlgrade.authoring.drafting.recognition.catalogue.conventions import EXPLORES, TIES, always
from rlgrade.authoring.drafting.recognition.catalogue.deep import outputs_of
from rlgrade.authoring.drafting.recognition.entries import Convention, Entry, Fit, Option, Role
from rlgrade.authoring.drafting.recognition.roles import (
    CHOSEN,
    EPSILON,
    LEGAL,
    RNG,
    STATE,
    is_function,
    is_network,
    is_vector,
    row,
    table,
    vector,
    when,
)
from rlgrade.authoring.drafting.recognition.scene import Scene, is_count, is_number
from rlgrade.authoring.drafting.recognition.slots import GLOBALS, Slot
from rlgrade.checks import Student

OVERFLOW = r"(?i)stab|overflow|berlauf|[dD][eé]s?bord|finite|\b(nan|inf)\b|large|subtract"
UNTRIED = r"== ?0|< ?1|> ?0|\bnot\b|inf\b|\.(all|any)\(|min\(|len\(\w+\):\n *return"
_ROW = [row("q", r"^q|val|row|estim|mean")]
# The rows around it tempt code that reads the wrong state, or the whole table.
_TABLE = [table("q").given_as("[-q, 9 - q, q]"), STATE.given_as("2"), LEGAL]
_NETWORK = [
    when(is_network, "q", r"^(?!.*target)", "Constant(q)"),
    when(is_network, "other", "target", "Constant(-q)").optional,
]
_CLOSURE = when(is_function, "policy", "$^", "{}")


def _size(fit: Fit) -> int | None:
    """Return the number of actions, unless the notebook itself uses several."""
    slot = next(cast.slot for cast in fit.cast.values())
    if is_network(slot.value):
        return outputs_of(slot.value)
    if not is_vector(slot.value):
        return fit.scene.table and fit.scene.table.shape[1]
    size = len(vector(slot.value))
    is_told = any(is_count(other.value) and other.value == size for other in fit.free)
    return (
        size if is_told or {len(vector(v)) for v in slot.values if is_vector(v)} == {size} else None
    )


def _drawing(fit: Fit, _: Student) -> list[Fit]:
    values = fit.cast["q"].slot
    is_told = any(len(slot.path) == 2 and is_number(slot.value) for slot in fit.free)
    if values.is_changed and is_vector(values.value) and is_told:
        return []  # it may learn from a reward first, and then choose from another row
    return [fit.having(actions=_size(fit), close_values="'tied'")]


def _listing(fit: Fit, _: Student) -> list[Fit]:
    fit = fit if "epsilon" in fit.cast else fit.having(explores=False)
    return [fit.having(actions=_size(fit))]


def _in_each_form(entry: Entry) -> Iterator[Entry]:
    for values in _TABLE, _NETWORK, _ROW:
        yield replace(entry, roles=[*values, *entry.roles])


def _arms(fit: Fit) -> int:
    return len(vector(next(iter(fit.cast.values())).slot.value))


def _bounds(fit: Fit, _: Student) -> Iterator[Fit]:
    if "t" in fit.cast:  # it counts from 0 or from 1, as in the notebook
        counted = ["count", *["means"] * ("wins" in fit.cast["count"].expression)]
        ahead = fit.cast["t"].slot.value - sum(vector(fit.value(role)).sum() for role in counted)
        if ahead in (0, 1) and fit.cast["t"].expression != ("t", "t + 1")[int(ahead)]:
            return
    was_untried = any(is_vector(v) and not vector(v).all() for v in fit.cast["count"].slot.values)
    if not was_untried and not re.search(UNTRIED, fit.scene.code):
        fit = fit.adding(weights={"untried": 0})  # NumPy's division by 0 may pass by accident
    roots = [c**0.5 for c in fit.scene.constants if 0 < c < 10]
    kappas = [1.0] if "kappa" in fit.cast else [2**0.5, 1.0, *fit.scene.constants, *roots, 0.5**0.5]
    if (own := fit.cast.get("kappa")) and own.expression == "kappa" and own.slot.path[0] == GLOBALS:
        kappas = [float(own.slot.value), *kappas]  # until a check edits it, the notebook's holds
    for kappa, log_of, untried in product(
        dict.fromkeys(k for k in kappas if 0 < k < 10), ("t", "t + 1"), ("in order", "padded")
    ):
        each = fit.having(arms=_arms(fit), kappa=kappa, log_of=repr(log_of), untried=repr(untried))
        yield replace(each, weights={}) if untried == "padded" else each


def _empirical(fit: Fit, _: Student) -> list[Fit]:
    untried = {"0.0": "has a mean of 0", "np.inf": "comes first"}
    return [
        fit.having(arms=_arms(fit), untried=mean).adding(says=(f"An untried arm {text}.",))
        for mean, text in untried.items()
    ]


def _untried(fit: Fit) -> list[Convention]:
    options = [
        Option("'first'", "An arm that has never been pulled comes first."),
        Option("'in order'", "Each arm is pulled once before any is pulled twice."),
    ]
    return [Convention("untried", ("untried",), options)] * (
        "padded" not in fit.settings["untried"] and "untried" not in fit.weights
    )


def _shares(fit: Fit, _: Student) -> list[Fit]:
    """Values that overflow are tried only if the course has them, or speaks of them."""
    rows = filter(is_vector, fit.cast["q"].slot.values)
    is_asked = re.search(OVERFLOW, fit.scene.prose) or any((vector(r) > 700).any() for r in rows)
    return [fit if is_asked else fit.adding(weights={"extremes": 0})]


def _counts(slot: Slot, scene: Scene) -> Sequence[str]:
    is_losses = re.search("fail|loss", slot.name, re.I)
    return row("count", "", "count - wins" if is_losses else "count").forms(slot, scene)


def _means(slot: Slot, scene: Scene) -> Sequence[str]:
    is_whole = all(is_vector(v) and not (vector(v) % 1).any() for v in slot.values)
    return row("means", "", *("means", "wins")[:: -1 if is_whole else 1]).forms(slot, scene)


_COUNT = Role("count", _counts, r"^n|count|pull|tri|fail|loss")
_MEANS = Role("means", _means, r"^q|mean|est|val|win|succ|rew|sum")
_TIME = when(is_count, "t", r"^t$|step|time|total|round", "t", "t + 1")
_KAPPAS = "kappa", "kappa / 2**0.5", "kappa * 2**0.5", "kappa**2", "kappa**2 / 2"
_SHARES = when(lambda v: is_vector(v) and abs(vector(v).sum() - 1) < 1e-4, "values", "prob", "{}")
_CHANCES = Entry(
    "EpsilonGreedyChances",
    "the chances of an epsilon-greedy policy",
    "prob|policy",
    "q, epsilon",
    [EPSILON.optional],
    [_SHARES],
    "return {values}",
    variants=_listing,
    conventions=always(TIES),
)
_SOFTMAX = Entry(
    "Softmax",
    "softmax",
    "softmax|boltz",
    "q, temperature",
    [
        *_ROW,
        when(is_number, "temperature", "temp|tau|beta|^t$", "temperature", "1 / temperature"),
    ],
    [_SHARES],
    "return {values}",
    variants=_shares,
    spare=("extremes",),
)
_BANDIT = "wins, count, means, t, kappa, epsilon, rng"
ENTRIES = [
    Entry(
        "UCB",
        "an upper confidence bound",
        "ucb|upper|confid",
        _BANDIT,
        [
            _MEANS,
            _COUNT,
            _TIME.optional,
            when(is_number, "kappa", r"^c$|kappa|coef|conf|explor", *_KAPPAS).optional,
            RNG.optional,
        ],
        [CHOSEN],
        "return {action}",
        variants=_bounds,
        conventions=_untried,
        spare=("untried",),
        picks_arguments=True,
        given=("kappa",),
    ),
    Entry(
        "ThompsonSampling",
        "Thompson sampling",
        "thomp|^ts$|poster",
        _BANDIT,
        [
            row("wins", r"^_?a$|alpha|win|succ", "wins", "wins + 1"),
            row("count", r"^_?b$|beta|fail|loss|^n", "count", "count - wins", "count - wins + 1"),
            RNG.optional,
        ],
        [CHOSEN],
        "return {action}",
        variants=lambda fit, _: [fit.having(arms=_arms(fit))],
        draws=True,
        picks_arguments=True,
    ),
    Entry(
        "EpsilonGreedyBandit",
        "an epsilon-greedy choice of arm",
        "bandit|arm",
        _BANDIT,
        [row("wins", r"win|succ|rew|sum"), _COUNT, EPSILON, RNG.optional],
        [CHOSEN],
        "return {action}",
        variants=_empirical,
        conventions=always(EXPLORES),
        draws=True,
        picks_arguments=True,
    ),
    *_in_each_form(
        Entry(
            "EpsilonGreedy",
            "an epsilon-greedy choice",
            "eps|greedy|action|act$|choose|policy",
            "q, epsilon, rng",
            [EPSILON, RNG.optional],
            [CHOSEN],
            "return {action}",
            variants=_drawing,
            conventions=always(EXPLORES, TIES),
            draws=True,
        )
    ),
    *_in_each_form(
        Entry(
            "RandomArgmax",
            "a greedy choice",
            "argmax|best",
            "q, rng",
            [RNG.optional],
            [CHOSEN],
            "return {action}",
            variants=_drawing,
            conventions=always(TIES),
        )
    ),
    *_in_each_form(_CHANCES),
    replace(
        _CHANCES,
        roles=[table("Q").given_as("np.zeros((3, len(q)))"), EPSILON.optional],
        gives=[_CLOSURE],
        ending="{Q}[layout.state(2)] = q\nreturn {policy}(layout.state(2))",
        says="The policy follows later changes to its table.",
        guards=False,
    ),
    replace(
        _CHANCES,
        roles=[_TABLE[0], EPSILON.optional],
        gives=[_CLOSURE],
        ending="return {policy}(layout.state(2))",
    ),
    _SOFTMAX,
    replace(_SOFTMAX, roles=[row("q", r"^q|val|pref|logit", "q / temperature")]),
]

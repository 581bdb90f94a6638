import numpy as np
from hypothesis import strategies as st

from rlgrade.checks import RNG, Cases, Claim, Function, Mistake, close, remembered
from rlgrade.checks.chance import Distribution
from rlreference.double_sampling import (
    loss_minimizer,
    population_loss,
    q_star,
    squared_residual,
    td_errors,
)

GAMMA, TYPED = 0.95, "The `gamma` passed in is not used."
VALUES = st.tuples(*[st.integers(-12, 12).map(lambda n: n / 4)] * 3).map(np.array)
GAMMAS = st.sampled_from([0.5, 0.9, 0.0, 1.0])
QS = np.array([[0.25, 2, -1], [1, 1, 0], [0, 0, 0], [0.5, 1, 0], [0.123, 0.877, 0.311]])
EXAMPLES = [(q, gamma) for gamma in (GAMMA, 0.5) for q in QS] + [(np.array([1, 2, -1]), 0.75)]


def gammas(*values):
    return Cases(examples=[(gamma,) for gamma in values])


@remembered
def squares(q, gamma):
    """The squared errors of the four possible transitions."""
    return np.square([*td_errors(q, gamma, 1), td_errors(q, gamma, 2)[0]])


@remembered
def estimates(q, gamma, rng):
    """Each estimate with its chance: for u1 twice, one of each, and u2 twice."""
    one, two = td_errors(q, gamma, 1), td_errors(q, gamma, 2)
    return [(one @ one / 3, 0.25), (one @ two / 3, 0.5), (two @ two / 3, 0.25)]


def coupled(shares, *_):
    return shares[1] in (0, 1) or abs(shares[0] - shares[2]) < 0.1 < abs(shares[1] - 0.5)


mistakes = [
    Mistake("hard-coded", TYPED, lambda _: q_star(GAMMA)),
    Mistake("wrong-discount", "Nothing is discounted.", lambda _: q_star(1.0)),
    Mistake("wrong-discount", "Every reward is discounted once more.", lambda g: g * q_star(g)),
    Mistake("wrong-discount", "Q(s) is discounted twice.", lambda g: q_star(g * g)),
    Mistake("ignores-probabilities", "Q(s) counts on reaching u1.", lambda g: q_star(2 * g)),
]
values = Claim("They are the true values, for any gamma.", gammas(0.5, GAMMA, 0.123, 0.0, 1.0))
test_truth = Function("q_star", q_star, mistakes, values=values).checks("q_star")

mistakes = [
    Mistake(
        "wrong-value",
        "It averages the errors and then squares, instead of averaging the squared errors.",
        squared_residual,
    ),
    Mistake(
        "wrong-value",
        "It sums over the states, instead of averaging.",
        lambda *args: 3 * population_loss(*args),
    ),
    Mistake(
        "wrong-value",
        "It has a factor 1/2, which the task's loss does not.",
        lambda *args: population_loss(*args) / 2,
    ),
    Mistake("wrong-value", "The four transitions weigh the same.", lambda *a: squares(*a).mean()),
    Mistake("ignores-probabilities", "u1 and u2 count in full.", lambda *a: sum(squares(*a)) / 3),
    Mistake("hard-coded", TYPED, lambda q, _: population_loss(q, GAMMA)),
    Mistake("wrong-discount", "Nothing is discounted.", lambda q, _: population_loss(q, 1.0)),
]
losses = Cases(st.tuples(VALUES, GAMMAS), EXAMPLES, 14)
values = Claim("It is the expected squared TD error, with each state weighted 1/3.", losses)
test_loss = Function("population_loss", population_loss, mistakes, values=values).checks(
    "population_loss"
)

test_minimizer = Function(
    "loss_minimizer",
    loss_minimizer,
    [
        Mistake(
            "wrong-value",
            "These are the true values, which do not minimise this loss.",
            fits=lambda q, gamma: close(q, q_star(gamma), 0.0101),
            hint="Try moving Q(u1) and Q(u2) a little towards each other.",
        ),
        Mistake("hard-coded", TYPED, fits=lambda q, _: close(q, loss_minimizer(GAMMA), 0.0101)),
    ],
    accuracy=0.01001,
    course=Claim("It minimises the loss when gamma is 0.95.", gammas(GAMMA)),
    others=Claim("It does so for other gammas too.", gammas(0.6, 0.32)),
).checks("loss_minimizer")

mistakes = [
    Mistake(
        "not-learned",
        "It gives the exact expectation, and draws no sample.",
        lambda q, g, _: {squared_residual(q, g): 1},
    ),
    Mistake("hard-coded", TYPED, lambda q, _, rng: estimates(q, GAMMA, rng)),
    Mistake(
        "coupled-estimators",
        "The two successors are not independent.",
        fits=coupled,
        hint="Each of the two transitions needs a fair draw of its own, at every call.",
    ),
]
cases = Cases(st.tuples(VALUES, GAMMAS, st.just(RNG)), [(*args, RNG) for args in EXAMPLES], 14)
test_estimate = Distribution(
    "two_sample_residual", estimates, cases, mistakes, counted=1, draws=800
).checks("two_sample_residual")

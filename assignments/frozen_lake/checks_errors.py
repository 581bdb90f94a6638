"""Value iteration's error against Q* after each sweep."""

from itertools import cycle, islice

import numpy as np

from checks import LAKE
from rlgrade.checks import Budget, Cases, Claim, Function, Mistake, remembered
from rlgrade.checks.tabular import TABLES, table, table_mistakes
from rlreference.mdp import MDP
from rlreference.planning import sweeps, value_iteration


@remembered
def errors(P, gamma, Q_star, num_sweeps, first=1, all_actions=False):
    mdp = MDP.from_table(P, checked=False)
    tables = np.array([0 * Q_star, *islice(sweeps(mdp, gamma), num_sweeps)][first:][:num_sweeps])
    gaps = tables - Q_star if all_actions else tables.max(axis=2) - Q_star.max(axis=1)
    return np.abs(gaps).reshape(num_sweeps, -1).max(axis=1)


PROBLEMS = [
    # Value flows from one state to the other, which a sweep in place would see too soon.
    (table([[(1.0, 0, 1.0, True)]], [0]), 0.5),
    (table([1], [[(1.0, 1, 1.0, True)]]), 0.5),
    # Here the action that looks best after one sweep is not the optimal one.
    (table([[(1.0, 0, 1.0, True)], [(1.0, 0, 0.75, False)]]), 0.5),
    *TABLES.examples,
    (table(*LAKE.mdp.outcomes), 0.9),
]
SWEPT = [
    (P, gamma, value_iteration(MDP.from_table(P), gamma), count)
    for (P, gamma), count in [*zip(PROBLEMS, cycle([3, 2, 4])), (PROBLEMS[0], 1)]
]
test_planning_errors = Function(
    "planning_errors",
    errors,
    [
        Mistake(
            "wrong-value",
            "It takes the error before each sweep, not after it.",
            lambda *c: errors(*c, 0),
        ),
        Mistake(
            "wrong-value",
            "It compares all actions' values, not only each state's best one.",
            lambda *c: errors(*c, 1, True),
        ),
        *table_mistakes(errors),
    ],
    budget=Budget("sweeps", 100),
    resized=lambda fit, P, gamma, Q_star, count: (P, gamma, Q_star, fit(count)),
    errors=Claim("Each number is the value error after one more sweep.", Cases(examples=SWEPT)),
).checks("planning_errors")

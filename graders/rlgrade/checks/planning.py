"""Known wrong value iterations."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rlgrade.checks.numbers import Floats, numeric
from rlgrade.checks.properties import Mistake
from rlreference.mdp import MDP, Outcome
from rlreference.planning import action_values, evaluate_policy, value_iteration
from rlreference.policies import uniform_policy

Change = Callable[[list[Outcome]], Iterable[Outcome]]
SWEEPS = 3000


def planning_mistakes(
    problem: Callable[..., tuple[Any, float]], usual_gamma: float
) -> list[Mistake]:
    """`problem(*args)` gives the table `P` and the discount of a call to the student's planner."""

    def solving(
        change: Change = list, gamma: Callable[[float], float] = float
    ) -> Callable[..., Floats]:
        def solve(*args: Any) -> Floats:
            P, discount = problem(*args)
            return _solve(P, change, gamma(discount))

        return solve

    def averaged(*args: Any) -> Floats:
        P, gamma = problem(*args)
        mdp = MDP.from_table(P)
        return action_values(mdp, evaluate_policy(mdp, uniform_policy(mdp), gamma), gamma)

    def unfinished(actual: Any, *args: Any) -> bool:
        """Whether the table lies between the first sweep and the last, with the same next sweep."""
        P, gamma = problem(*args)
        mdp, Q = MDP.from_table(P), numeric(actual)
        if Q is None or Q.shape != mdp.rewards.shape:
            return False
        best = value_iteration(mdp, gamma)
        if np.abs(Q - best).max() <= 0.01 * np.abs(best).max():
            return True
        backup = action_values(mdp, Q.max(axis=1), gamma)
        signs = [sign for sign in (1, -1) if np.all(sign * (best - mdp.rewards) > -1e-6)]
        ladder = [(mdp.rewards, Q), (Q, backup), (backup, best)]
        return any(all(np.all(sign * (b - a) > -1e-6) for a, b in ladder) for sign in signs)

    def scaled(*args: Any) -> Floats:
        return solving()(*args) * problem(*args)[1]

    return [
        Mistake(
            "missing-terminal-mask",
            "The backup adds the next state's value after an outcome that ends the episode.",
            solving(lambda outcomes: [(p, s, r, False) for p, s, r, _ in outcomes]),
        ),
        Mistake(
            "hard-coded",
            f"The discount is always {usual_gamma}.",
            solving(gamma=lambda _: usual_gamma),
        ),
        Mistake("mean-instead-of-max", "These are the values of acting at random.", averaged),
        *(
            Mistake(
                "ignores-probabilities",
                "Outcomes are not weighted by their chances.",
                solving(change),
            )
            for change in _UNWEIGHTED
        ),
        *(
            Mistake(
                "duplicate-successors",
                "Outcomes with the same next state overwrite each other.",
                solving(change),
            )
            for change in _OVERWRITTEN
        ),
        Mistake("wrong-discount", "Nothing is discounted.", solving(gamma=lambda _: 1.0)),
        Mistake("wrong-discount", "The discount is applied twice.", solving(gamma=lambda g: g * g)),
        Mistake("wrong-discount", "The discount also multiplies the reward.", scaled),
        *(
            Mistake(
                "wrong-discount",
                f"The discount is always {typed}.",
                solving(gamma=lambda _, g=typed: g),
            )  # type: ignore[misc]
            for typed in (0.9, 0.99)
        ),
        Mistake(
            "final-update-lost",
            "The reward of an outcome that ends the episode is lost.",
            solving(
                lambda outcomes: [(p, s, 0.0 if done else r, done) for p, s, r, done in outcomes]
            ),
        ),
        Mistake("stops-early", "The sweeps stop before the values have settled.", fits=unfinished),
    ]


_UNWEIGHTED: list[Change] = [
    lambda outcomes: [(1 / len(outcomes), *outcome[1:]) for outcome in outcomes],
    lambda outcomes: [(1.0, *outcome[1:]) for outcome in outcomes],
    lambda outcomes: [(1.0, *outcomes[0][1:])],
    lambda outcomes: [(1.0, *outcomes[-1][1:])],
    lambda outcomes: [(1.0, *max(outcomes)[1:])],
    lambda outcomes: [(p, s, r / p if p else 0.0, done) for p, s, r, done in outcomes],
    lambda outcomes: outcomes[-1:],
    lambda outcomes: outcomes[:1],
]


def _chances_overwritten(outcomes: list[Outcome], *, only_live: bool) -> list[Outcome]:
    """The expected reward is added up, but the chance of each next state is assigned."""
    kept = [outcome for outcome in outcomes if not (only_live and outcome[3])]
    chances = {s: (p, s, 0.0, done) for p, s, _, done in kept}
    return [*chances.values(), (1.0, 0, sum(p * r for p, _, r, _ in outcomes), True)]


_OVERWRITTEN: list[Change] = [
    lambda outcomes: {outcome[1]: outcome for outcome in outcomes}.values(),
    lambda outcomes: {outcome[1]: outcome for outcome in reversed(outcomes)}.values(),
    lambda outcomes: {outcome[1:]: outcome for outcome in outcomes}.values(),
    lambda outcomes: dict.fromkeys(outcomes),
    lambda outcomes: _chances_overwritten(outcomes, only_live=True),
    lambda outcomes: _chances_overwritten(outcomes, only_live=False),
]


def _solve(P: Any, change: Change, gamma: float) -> Floats:
    """Value iteration on a table that need not be a distribution, and so need not converge."""
    shape = len(P), len(P[0])
    transitions, rewards = np.zeros((*shape, len(P))), np.zeros(shape)
    for state, action in np.ndindex(shape):
        for chance, next_state, reward, terminated in change(P[state][action]):
            rewards[state, action] += chance * reward
            transitions[state, action, next_state] += chance * (not terminated)
    mdp, Q = MDP([], transitions, rewards), np.zeros(shape)
    for _ in range(SWEEPS):
        Q, before = action_values(mdp, Q.max(axis=1), gamma), Q
        if not 1e-8 < np.abs(Q - before).max() < 1e9:
            break
    return Q

"""Tables of the course's own size, for planners that may count on its states and actions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from rlgrade.checks.functions import Claim, Function, adapted
from rlgrade.checks.properties import Args, Cases
from rlgrade.checks.settings import is_within, require
from rlgrade.checks.student import Driven
from rlgrade.checks.tabular.outcomes import Table, table

Shape = tuple[int, int] | None
FEWEST_STATES = 4


def keep_to(shape: Shape, rule: Function) -> None:
    """Give each of the rule's tables so many states and actions."""
    if shape is None:
        return
    is_pair = isinstance(shape, tuple) and len(shape) == 2
    is_shape = is_pair and is_within(shape[0], FEWEST_STATES) and is_within(shape[1], 2)
    require("shape", shape, is_shape, f"{FEWEST_STATES} or more states, and 2 or more actions")
    states, actions = shape

    def fitted(claim: Claim) -> Claim:
        examples = [case for case in claim.cases.examples if len(case[0]) <= states]
        cases = Cases(claim.cases.strategy, examples, claim.cases.count)
        flagged = claim.flagged and _with_actions(actions, *claim.flagged)
        cases = adapted(cases, lambda *case: _with_actions(actions, *case))
        return replace(claim, cases=cases, flagged=flagged)

    rule.claims = {name: fitted(claim) for name, claim in rule.claims.items()}
    rule.callee = Driven(with_states, rule.callee, states)


def _with_actions(actions: int, P: Table, *rest: Any) -> Args:
    """Drop the last actions, or repeat them all. A policy keeps rows that add up to 1."""
    kept = np.arange(actions) % len(P[0])

    def resized(policy: Any) -> Any:
        is_sure = np.isin(policy, (0, 1)).all()
        weights = policy[:, kept] * (np.arange(actions) < len(P[0]) if is_sure else 1.0) + 0.0
        weights[weights.sum(axis=1) == 0, 0] = 1
        return weights / weights.sum(axis=1, keepdims=True)

    rows = ([list(P[state][action]) for action in kept.tolist()] for state in P)
    return table(*rows), *(resized(each) if np.ndim(each) == 2 else each for each in rest)


def with_states(plan: Callable[..., Any], states: int, P: Table, *rest: Any) -> Any:
    """Add states that nothing leads to and that pay nothing, and leave them out of the result."""
    added = range(len(P), states)

    def grown(each: Any) -> Any:
        filler = each[:1] if np.ndim(each) == 2 else [0]
        return np.concatenate([each, np.repeat(filler, len(added), axis=0)])

    def cut(result: Any) -> Any:
        if isinstance(result, dict) and result.keys() == set(range(states)):
            result = [result[state] for state in range(states)]
        if isinstance(result, tuple) and len(result) != states:
            return tuple(map(cut, result))
        is_whole = isinstance(result, list | tuple | np.ndarray) and np.shape(result)[:1] == (
            states,
        )
        return result[: len(P)] if is_whole else result

    whole = P | {s: {a: [(1.0, s, 0.0, True)] for a in P[0]} for s in added}
    return cut(plan(whole, *(grown(each) if np.ndim(each) else each for each in rest)))

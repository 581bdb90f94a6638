"""A table of outcomes, in the forms in which a course hands a planner its world."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from rlgrade.runtime.probes.layout import Layout

FIELDS = "p", "s_next", "reward", "done"
ENDINGS = "no actions", "no outcomes", "stays", "goes on"


class Model(Layout):
    """The world `P`, whose numbered states are the course's `states` that are not `ends`.

    Every ending leads to the first of the `ends`. Such a state has "no actions" or "no outcomes",
    or it "stays" and pays nothing, or it "goes on" paying unless the planner stops there.
    """

    def __init__(
        self,
        P: Any,
        states: int | Sequence[Hashable],
        actions: Sequence[Hashable],
        ends: Sequence[Hashable] = (),
        ending: str = "stays",
    ) -> None:
        if ending not in ENDINGS:
            raise ValueError(f"`ending` must be one of {ENDINGS}, not {ending!r}")
        self.all = list(range(states)) if isinstance(states, int) else list(states)
        super().__init__([state for state in self.all if state not in ends], actions, "dicts")
        self._live, self._ending = set(self.states), ending
        self._outcomes = {
            (self.states[s], actions[a]): [
                (p, ends[0] if done and ends else self.states[to], reward, done)
                for p, to, reward, done in P[s][a]
            ]
            for s in P
            for a in P[s]
        }

    def is_end(self, s: Any) -> bool:
        return s not in self._live

    def actions_in(self, s: Any) -> list[Any]:
        return [] if self._ending == "no actions" and self.is_end(s) else list(self.actions)

    def outcomes(self, s: Any, a: Any) -> list[tuple[Any, ...]]:
        if s in self._live:
            return self._outcomes[s, a]
        at_ends = {"stays": [(1.0, s, 0.0, True)], "goes on": [(1.0, s, 1.0, False)]}
        return list(at_ends.get(self._ending, []))

    def listing(self, fields: str) -> Callable[[Any, Any], list[tuple[Any, ...]]]:
        """Return a function that lists a pair's outcomes with these fields, such as "s_next p"."""
        order = list(map(FIELDS.index, fields.split()))
        if "reward" not in fields:  # which is then asked for by the next state, so none may recur
            way = 1 if fields.startswith("s_next") else -1
            return lambda s, a: [each[::way] for each in self.chances(s, a).items()]
        return lambda s, a: [tuple([each[at] for at in order]) for each in self.outcomes(s, a)]

    def chances(self, s: Any, a: Any) -> dict[Any, float]:
        found: dict[Any, float] = {}
        for p, reached, _, _ in self.outcomes(s, a):
            found[reached] = found.get(reached, 0.0) + p
        return found

    def chance(self, s: Any, a: Any, s_next: Any) -> float:
        return self.chances(s, a).get(s_next, 0.0)

    def reward(self, s: Any, a: Any, s_next: Any) -> float:
        paid = sum(p * reward for p, to, reward, _ in self.outcomes(s, a) if to == s_next)
        return float(paid and paid / self.chance(s, a, s_next))

    def mean_reward(self, s: Any, a: Any) -> float:
        return float(sum(p * reward for p, _, reward, _ in self.outcomes(s, a)))

    def tabled(self, function: Callable[..., Any], keys: int, *, nested: bool = True) -> Any:
        """Return a dictionary of its results, by so many of state, action and next state."""
        pairs = [(s, a) for s in self.all for a in self.actions_in(s)]
        triples = [(*pair, reached) for pair in pairs for reached in self.chances(*pair)]
        if keys > 1 and not nested:
            return {key: function(*key) for key in (pairs, triples)[keys - 2]}
        found: dict[Any, Any] = {s: function(s) if keys == 1 else {} for s in self.all}
        for s, a in pairs if keys > 1 else ():
            below = {to: function(s, a, to) for to in self.chances(s, a)} if keys == 3 else None
            found[s][a] = function(s, a) if below is None else below
        return found

    def by_state(self, rows: Any, at_ends: Any = 0.0, shape: tuple[int, ...] = ()) -> Any:
        """Return a dictionary with one of these for each state, or an array of this shape."""
        found = dict.fromkeys(self.all, at_ends) | dict(zip(self.states, rows, strict=True))
        if not shape:
            return found
        array = np.zeros(shape, np.asarray(rows).dtype)
        for state, row in found.items():
            array[state] = row
        return array

    def values(self, table: Any) -> Any:
        """Return state values or action values as numbered ones. A dictionary's gaps are 0."""
        if isinstance(table, Mapping):
            is_by_state = any(np.isscalar(table.get(state)) for state in self.states)
            return [table.get(s, 0) for s in self.states] if is_by_state else self.array(table)
        return [np.asarray(table)[state] for state in self.states]

    def policy(self, policy: Any) -> Any:
        rows = []
        for state in self.states:
            choice = policy(state) if callable(policy) else policy[state]
            if isinstance(choice, Mapping):
                choice = [choice.get(action, 0) for action in self.actions]
            elif isinstance(choice, Hashable):
                choice = [float(choice == action) for action in self.actions]
            rows.append(choice)
        return rows

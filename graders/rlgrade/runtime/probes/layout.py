"""A course's own names for states and actions, and the form in which it keeps a table."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

FORMS = "array", "lists", "rows", "dicts", "pairs"

_cells = cache(lambda grid: list(np.ndindex(grid)))  # an adapter makes a layout for every call


class Layout:
    """Translates between the checks' numbered states and actions, and the course's.

    `states` and `actions` are each a count or a list of names. `grid` is the shape of an array
    that states index by their coordinates. A table is an `"array"`, `"lists"`, or a dictionary
    of `"rows"`, of `"dicts"` or of `"pairs"`. `sparse` pairs leave out the entries that are 0.
    """

    def __init__(
        self,
        states: int | Sequence[Hashable] = 0,
        actions: int | Sequence[Hashable] = 0,
        form: str = "array",
        *,
        grid: tuple[int, ...] = (),
        sparse: bool = False,
    ) -> None:
        if form not in FORMS:
            raise ValueError(f"`form` must be one of {FORMS}, not {form!r}")
        states = _cells(tuple(grid)) if grid else states
        self.states: Sequence[Any] = range(states) if isinstance(states, int) else states
        self.actions: Sequence[Any] = range(actions) if isinstance(actions, int) else actions
        self.form, self.grid, self.sparse = form, grid, sparse

    def state(self, number: int) -> Any:
        """Beyond the course's own states, names of the same kind are made up."""
        if number < len(self.states):
            return self.states[number]
        first = self.states[0] if self.states else 0
        if isinstance(first, tuple):
            return 1000 + number, *first[1:]
        return f"{first} {number}" if isinstance(first, str) else number

    def action(self, number: int) -> Any:
        return self.actions[number]

    def number(self, action: Any) -> Any:
        """Return an action's number. What is no action stays as it is, for the check to report."""
        is_named = not isinstance(self.actions, range) and action in self.actions
        return self.actions.index(action) if is_named else action

    def table(self, Q: Any) -> Any:
        """Return an array of action values in the course's form, with zeros for further states."""
        array = np.array(Q, dtype=float, order="C")
        if self.form in ("array", "lists"):
            array.resize((max(len(Q), len(self.states)), len(Q[0])), refcheck=False)
            array = array.reshape(*self.grid, -1) if self.grid else array
            return array if self.form == "array" else array.tolist()
        rows = {self.state(number): row for number, row in enumerate(array)}
        if self.form == "rows":
            return defaultdict(lambda: np.zeros(len(Q[0])), rows)
        dicts = {s: dict(zip(self.actions, row.tolist(), strict=True)) for s, row in rows.items()}
        if self.form == "pairs":
            pairs = {(s, a): dicts[s][a] for s in dicts for a in self.actions}
            return defaultdict(float, {k: v for k, v in pairs.items() if v or not self.sparse})
        blank = dict.fromkeys(self.actions, 0.0)
        filled = {state: defaultdict(float, row) for state, row in dicts.items()}
        return defaultdict(lambda: defaultdict(float, blank), filled)

    def array(self, table: Any, states: int = 0) -> Any:
        """Return the first states' rows of a table in any form. What a dictionary lacks is 0."""
        states = states or len(self.states)
        if not isinstance(table, Mapping):
            with suppress(TypeError, ValueError):
                array = np.array(table, dtype=float)
                return (array.reshape(len(self.states), -1) if self.grid else array)[:states]
            return table
        array = np.zeros((states, len(self.actions)))
        for number, state in enumerate(map(self.state, range(states))):
            row: Any = table.get(state, {a: table.get((state, a), 0) for a in self.actions})
            if isinstance(row, Mapping):
                row = [row.get(action, 0) for action in self.actions]
            array[number] = row
        return array

    def policy(self, policy: Any) -> Any:
        """Return each action's chance in each state, from actions, chances or a function."""
        rows = np.full((len(self.states), len(self.actions)), 1 / len(self.actions))
        for number, state in enumerate(self.states):
            if isinstance(policy, Mapping) and state not in policy:
                continue
            index = number if isinstance(policy, list) and not self.grid else state
            choice = policy(state) if callable(policy) else policy[index]
            if isinstance(choice, Mapping):
                choice = [choice.get(action, 0) for action in self.actions]
            choice = self.number(choice) if isinstance(choice, str | tuple) else choice
            rows[number] = choice if np.ndim(choice) else np.eye(rows.shape[1])[int(choice)]
        return rows

    def world(self, env: Any, like: Any, *, step: int = 5, reset: int = 2) -> Any:
        """Return `like`, with the moves of `env`. `step` and `reset` give so many values."""

        def start(*args: Any, **kwargs: Any) -> Any:
            found = env.reset(seed=kwargs.get("seed"))
            state = self.state(found[0] if isinstance(found, tuple) else found)
            return (state, {}) if reset == 2 else state

        def move(action: Any) -> Any:
            state, *rest = env.step(self.number(action))
            return (self.state(state), *rest)[:step]

        vars(like).update(reset=start, step=move, seed=env.seed, render=env.render, close=env.close)
        if isinstance(self.actions, range):
            vars(like).setdefault("action_space", env.action_space)
        return like

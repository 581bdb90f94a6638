"""Gymnasium's tables, `P[s][a] = [(probability, s_next, reward, terminated), ...]`, misread."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rlgrade.checks.properties import Mistake, remembered
from rlreference.mdp import Outcome

Table = dict[int, dict[int, list[Outcome]]]
Change = Callable[[list[Outcome]], Iterable[Outcome]]


def table(*states: Iterable[Any]) -> Table:
    """Each state lists its actions' outcomes. A number is a sure move there that pays nothing."""
    return {
        s: {a: [(1.0, to, 0.0, False)] if type(to) is int else to for a, to in enumerate(actions)}
        for s, actions in enumerate(states)
    }


@st.composite
def random_tables(draw: st.DrawFn, rewards: st.SearchStrategy[float], most: int = 3) -> Table:
    """Generate tables of at most so many states."""
    states, actions = draw(st.integers(1, most)), draw(st.integers(1, 3))
    rest = st.tuples(st.integers(0, states - 1), rewards, st.booleans())
    chances = st.sampled_from([(1.0,), (0.25, 0.75), (0.5, 0.25, 0.25)])
    return table(
        *(
            [[(p, *draw(rest)) for p in draw(chances)] for _ in range(actions)]
            for _ in range(states)
        )
    )


def drawn_table(seed: int, states: int, actions: int, *, is_finite: bool = False) -> Table:
    """Return a table on which mistakes differ. If `is_finite`, no state is ever reached twice."""
    rng = np.random.default_rng(seed)

    def outcome(s: int, chance: float) -> Outcome:
        first = s + 1 if is_finite else 0
        ends = first == states or bool(rng.random() < 0.25)
        s_next = rng.integers(states) if ends else rng.integers(first, states)
        return chance, int(s_next), round(rng.uniform(-3, 3), 1), ends

    def outcomes(s: int) -> list[Outcome]:
        rows = [outcome(s, chance) for chance in rng.permutation([0.125, 0.25, 0.625]).tolist()]
        if rng.random() < 0.3:  # the same next state, with another reward
            rows[2] = rows[2][0], rows[0][1], rows[2][2], rows[0][3]
        return rows

    return table(*([outcomes(s) for _ in range(actions)] for s in range(states)))


def rewritten(P: Any, change: Change) -> Table:
    """Return the table with `change` applied to each action's list of outcomes."""
    return table(*([list(change(P[s][a])) for a in range(len(P[0]))] for s in range(len(P))))


def absorbing(P: Any) -> Table:
    """Let every ending lead to one more state, which pays nothing for ever."""
    end = len(P)
    moved = rewritten(P, lambda rows: [(p, end if done else s, r, done) for p, s, r, done in rows])
    return moved | {end: {action: [(1.0, end, 0.0, True)] for action in moved[0]}}


def needing_no_mask(P: Any, *rest: Any) -> tuple[Any, ...]:
    """Return a case whose table needs no mask. A policy or a vector of values grows with it."""
    more = [np.insert(x, len(P), x[0] if x.ndim == 2 else 0, 0) if np.ndim(x) else x for x in rest]
    return absorbing(P), *more


def table_mistakes(reference: Callable[..., Any], *codes: str) -> list[Mistake]:
    """Return the ways to misread the table `P` in `reference(P, ...)`.

    With `codes`, only the commonest of each: a result of one number can fit a rare one by chance.

    The reference must accept misread tables, as `MDP.from_table(P, checked=False)` does.
    """

    def gives(change: Change, P: Any, *rest: Any) -> Any:
        return reference(rewritten(P, change), *rest)

    mistakes = [
        Mistake(code, message, remembered(partial(gives, change)))
        for (code, message), changes in _MISREADINGS.items()
        for change in changes
    ]
    commonest = {mistake.code: mistake for mistake in reversed(mistakes)}
    return [commonest[code] for code in codes] or mistakes


def _chances_overwritten(rows: list[Outcome], *, only_live: bool) -> list[Outcome]:
    """The expected reward is added up, but the chance of each next state is assigned."""
    chances = {s: (p, s, 0.0, done) for p, s, _, done in rows if not (only_live and done)}
    return [*chances.values(), (1.0, 0, sum(p * r for p, _, r, _ in rows), True)]


_MISREADINGS: dict[tuple[str, str], list[Change]] = {
    (
        "missing-terminal-mask",
        "It goes on to the next state after an outcome whose `terminated` is true.",
    ): [lambda rows: [(*o[:3], False) for o in rows]],
    ("missing-terminal-mask", "An ending is inferred from the reward, instead of from the flag."): [
        lambda rows: [(*o[:3], o[2] > 0) for o in rows],
        lambda rows: [(*o[:3], o[2] == 1) for o in rows],
        lambda rows: [(*o[:3], o[2] != 0) for o in rows],
    ],
    ("ignores-probabilities", "Outcomes are not weighted by their chances."): [
        lambda rows: [(1 / len(rows), *row[1:]) for row in rows],
        lambda rows: [(1.0, *row[1:]) for row in rows],
        lambda rows: [(1.0, *rows[0][1:])],
        lambda rows: [(1.0, *rows[-1][1:])],
        lambda rows: [(1.0, *max(rows)[1:])],
        lambda rows: [part for p, s, r, d in rows for part in ((p, s, 0.0, d), (1.0, s, r, True))],
        lambda rows: rows[-1:],
        lambda rows: rows[:1],
        lambda rows: [part for p, s, r, d in rows for part in ((1.0, s, 0.0, d), (p, s, r, True))],
        lambda rows: [(p, s, float(np.mean([row[2] for row in rows])), d) for p, s, _, d in rows],
    ],
    ("ignores-probabilities", "The outcomes that are listed after an ending are skipped."): [
        lambda rows: [row for i, row in enumerate(rows) if not any(o[3] for o in rows[:i])]
    ],
    ("missing-terminal-mask", "The flag `terminated` is read the wrong way round."): [
        lambda rows: [(*o[:3], not o[3]) for o in rows]
    ],
    ("duplicate-successors", "Outcomes with the same next state overwrite each other."): [
        lambda rows: {row[1]: row for row in rows}.values(),
        lambda rows: {row[1]: row for row in reversed(rows)}.values(),
        lambda rows: {row[1:]: row for row in rows}.values(),
        lambda rows: dict.fromkeys(rows),
        partial(_chances_overwritten, only_live=True),
        partial(_chances_overwritten, only_live=False),
    ],
    ("final-update-lost", "The reward of an outcome that ends the episode is lost."): [
        lambda rows: [(p, s, 0.0 if done else r, done) for p, s, r, done in rows]
    ],
}

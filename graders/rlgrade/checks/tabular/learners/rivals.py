"""Other algorithms than one-step TD, for tables that no slip in its update explains."""

from collections.abc import Callable
from itertools import product

import numpy as np

from rlgrade.checks.mismatch import Mismatch
from rlgrade.checks.tabular.learners.account import plain_walk
from rlgrade.checks.tabular.learners.replay import near
from rlgrade.checks.tabular.learners.trials import Move, Run

SHORT = 10  # steps, whose coin tosses can all be tried
MASKS: list[Callable[[Move], bool]] = [
    lambda move: move.terminated,
    lambda move: False,
    lambda move: move.terminated or move.truncated,
]


def rival(runs: list[Run], sparse: Callable[[], list[Run]]) -> Mismatch | None:
    """`sparse()` gives short runs from zeros, in a world where few steps pay."""
    if _has_two_tables(runs):
        message = "This is double Q-learning: each step updates one of two tables."
        return Mismatch("wrong-value", message, call=runs[0].repeat(), other_algorithm=True)
    tried = sparse()
    if any(_changed(run) - _rewarded(run) for run in tried):
        return None  # it writes where it has not been, or without any reward: another fault
    return next(filter(None, map(_looks_back, tried)), None)


def _rewarded(run: Run) -> set[int]:
    """Return the states that were visited, if anything was paid at all."""
    return {move.state for move in run.moves} if any(m.reward for m in run.moves) else set()


def _changed(run: Run) -> set[int]:
    return {state for state, row in enumerate(run.table) if any(row)}


def _looks_back(run: Run) -> Mismatch | None:
    """With one update a step, however wrong, a reward cannot reach a state that was left before."""
    first = next((i for i, move in enumerate(run.moves) if move.reward), len(run.moves))
    later = {state for move in run.moves[first:] for state in (move.state, move.next_state)}
    # A learner that never moves on credits everything to an episode's first state.
    later |= {moves[0].state for moves in run.episodes}
    unpaid = [m for m in run.moves[:first] if m.state not in later]
    reached = [move for move in unpaid if run.table[move.state][move.action] > 0]
    if not reached:
        return None
    state, action = reached[-1][:2]
    return Mismatch(
        "wrong-value",
        f"A reward reached Q[{state}, {action}], although state {state} was last visited before "
        "anything was paid. Monte Carlo, n-step returns, traces and replay do that, but not the "
        "one-step update that the task asks for.",
        hint="Which one entry should a step change, and from what?",
        call=run.repeat(),
        expected=0.0,
        actual=run.table[state][action],
        picture=plain_walk(run, run.moves[first]),
        other_algorithm=True,
    )


def _has_two_tables(runs: list[Run]) -> bool:
    short = [run for run in runs if len(_own_moves(run)) <= SHORT]
    weights = [(0.5, 0.5), (1.0, 1.0), (1.0, 0.0)]  # the mean, the sum, or one of them
    ways = product(weights, (1.0, 0.0), (True, False), MASKS)
    return len(short) > 3 and any(all(_by_coins(run, *way) for run in short) for way in ways)


def _own_moves(run: Run) -> list[Move]:
    among = run.trial.world.among
    return [move for move in run.moves if among is None or move.episode in among]


def _by_coins(
    run: Run,
    weights: tuple[float, float],
    copied: float,
    shares_counts: bool,
    ends: Callable[[Move], bool],
) -> bool:
    """Whether some tosses give the entries that the run visited."""
    trial, moves, start = run.trial, _own_moves(run), run.trial.start
    counts = np.zeros(start.shape) if trial.visits is None else trial.visits
    last_write = {move[:2]: index for index, move in enumerate(moves)}

    def goes_on(index: int, Q: np.ndarray, visits: np.ndarray) -> bool:
        if index == len(moves):
            return True
        s, a, reward, s_next = moves[index][:4]
        for side in (0, 1):
            counted = visits.copy()
            counted[slice(None) if shares_counts else side, s, a] += 1
            best = Q[side, s_next] == Q[side, s_next].max()
            for future in {0.0} if ends(moves[index]) else set(Q[1 - side, s_next, best]):
                new = Q.copy()
                error = reward + trial.gamma * future - Q[side, s, a]
                new[side, s, a] += trial.step_size(counted[side, s, a]) * error
                fits = last_write[s, a] > index or near(new[:, s, a] @ weights, run.table[s][a])
                if fits and goes_on(index + 1, new, counted):
                    return True
        return False

    return goes_on(0, np.array([start, copied * start]), np.array([counts, counts]))


def never_learns(run: Run) -> bool:
    """Whether choices stay blind to the rewards of one-step episodes, as if no table were kept."""
    (row,) = run.trial.world.rewards
    late = run.moves[len(run.moves) // 2 :]
    return sum(row[move.action] == max(row) for move in late) < len(late) * (1 / len(row) + 0.1)

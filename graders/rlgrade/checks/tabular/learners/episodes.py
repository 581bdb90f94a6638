"""Does the loop start, advance, stop and report its episodes as it should?"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from rlgrade.checks.mismatch import HINTS, Mismatch
from rlgrade.checks.numbers import as_array, close, numeric
from rlgrade.checks.tabular.learners.account import plain_walk, simplest_first
from rlgrade.checks.tabular.learners.replay import UpdateRule, believed, near
from rlgrade.checks.tabular.learners.task import Course
from rlgrade.checks.tabular.learners.trials import Run, told
from rlgrade.checks.walks import figures, listed

Check = Callable[[Run, Course], None]

OWN_CAP = 20  # an episode abandoned this late has met a typed limit
LEFT_EARLY = "How many steps does your loop allow, and what else makes it leave an episode?"
IS_TEST = "This world's flags are NumPy's booleans. Do you compare one by `is`?"


def check_loop(runs: list[Run], course: Course) -> None:
    # With a limit of 2, stopping a step early looks like losing the state, so those runs wait.
    for group in ([run for run in runs if run.trial.world.limit > 2], runs):
        for check, run in product((_check_states, _check_lengths), group):
            _apply(check, run, course, group)
    for check, run in product((_check_count, _check_seeds, _check_luck), runs):
        _apply(check, run, course, runs)


def _apply(check: Check, run: Run, course: Course, others: list[Run]) -> None:
    """Tell a fault by the simplest of the runs that show it."""
    if found := _fault(check, run, course):
        faults = filter(None, (_fault(check, other, course) for other in simplest_first(others)))
        kind = found.finding.code, found.finding.hint
        raise next(fault for fault in faults if (fault.finding.code, fault.finding.hint) == kind)


def _fault(check: Check, run: Run, course: Course) -> Mismatch | None:
    try:
        check(run, course)
    except Mismatch as mismatch:
        mismatch.finding.call = mismatch.finding.call or run.repeat()
        return mismatch
    return None


def check_states(runs: list[Run], course: Course) -> None:
    """A learner that loses its place within an episode learns the wrong entries."""
    for run in runs:
        last = run.misplaced and run.misplaced[0]
        if not run.is_delimited or (last and not (last.terminated or last.truncated)):
            check_loop(runs, course)


def _check_states(run: Run, course: Course) -> None:
    if run.misplaced is None:
        return
    last, claimed = run.misplaced
    ended = last is None or last.terminated or last.truncated
    if ended and claimed == course.start:
        message = f"An episode started in state {claimed}, not in {run.trial.world.start}."
        raise Mismatch("hard-coded", message)
    if last and ended and claimed in (last.state, last.next_state):
        message = f"An episode started in state {claimed}, where the last one ended."
        raise Mismatch("state-not-advanced", message, hint="Where is the state set to the start?")
    if last is None or ended:
        raise Mismatch("wrong-value", f"An episode started in state {claimed}, not at the start.")
    code = "state-not-advanced" if claimed in (last.state, last.action) else "wrong-value"
    message = f"The loop loses track of where the agent is. {told(last)} Yet the next step"
    raise Mismatch(
        code,
        f"{message} was taken from state {claimed}.",
        hint=HINTS["state-not-advanced"],
        picture=plain_walk(run, last),
    )


def _check_lengths(run: Run, course: Course) -> None:
    limit = run.trial.world.limit
    for episode in run.episodes:
        first_end = next((m for m in episode if m.terminated or m.truncated), None)
        if first_end is None and (run.finished or episode is not run.episodes[-1]):
            is_typed = len(episode) >= OWN_CAP and len(episode) != limit - 1
            allowed = f", with a limit of {limit}" if run.trial.world.cuts else ""
            raise Mismatch(
                "hard-coded" if is_typed else "wrong-value",
                f"Your loop left an episode that was not over, after {len(episode)} "
                f"steps{allowed}. "
                f"{told(episode[-1])}",
                hint=IS_TEST if run.trial.world.numpy else LEFT_EARLY,
                picture=plain_walk(run, episode[-1]),
            )
        if first_end is None or first_end is episode[-1]:
            continue
        picture, step = plain_walk(run, first_end), told(first_end)
        if first_end.terminated:
            message = f"Your loop goes on stepping after the episode has ended. {step}"
            hint = "When should the loop over steps stop?"
            raise Mismatch("wrong-value", message, hint=hint, picture=picture)
        message = f"Your loop goes on stepping after the time limit. {step}"
        raise Mismatch("ignores-truncation", message, picture=picture)


def check_typed_limit(runs: list[Run], course: Course) -> None:
    """A loop that stops at the course's limit, whatever it is told, has that limit typed in."""
    for run in runs:
        limit = run.trial.world.limit
        for episode in run.episodes[:-1]:
            if len(episode) == course.limit != limit and not episode[-1].terminated:
                message = f"An episode was cut after {course.limit} steps, with a limit of {limit}."
                raise Mismatch("hard-coded", message, call=run.repeat())


def _check_count(run: Run, course: Course) -> None:
    asked, played = run.trial.episodes, len(run.episodes)
    if not run.finished:
        raise Mismatch("hard-coded", f"Asked for {asked} episodes, it played more and was stopped.")
    if played != asked:
        raise Mismatch("wrong-value", f"Asked for {asked} episodes, it played {played}.")


def _check_seeds(run: Run, course: Course) -> None:
    seeds = run.output.get("seeds")
    seeds = seeds if type(seeds) is list else []
    if len(seeds) > 2 and all(type(seed) is int and seed == seeds[0] for seed in seeds):
        raise Mismatch(
            "wrong-value",
            "Every episode resets the environment with the same seed, so each has the same luck.",
            hint="How often does an environment need to be seeded?",
            call=run.repeat("seeds"),
        )


def _check_luck(run: Run, course: Course) -> None:
    draws = numeric(run.output.get("luck"))
    if draws is not None and draws.size >= 10 and len(np.unique(draws)) <= draws.size / 2:
        raise Mismatch(
            "wrong-value",
            "The generator that each step is given keeps repeating its numbers.",
            hint="How many generators does one run need?",
            call=run.repeat("luck"),
        )


def check_returns(runs: list[Run], course: Course, *, discounted: bool) -> None:
    if not all(run.is_delimited for run in runs):
        check_loop(runs, course)
    for run in runs:
        _apply(partial(_check_returns, discounted=discounted), run, course, runs)


def _check_returns(run: Run, course: Course, *, discounted: bool) -> None:
    expected = _returns(run, run.trial.gamma if discounted else 1.0)
    actual, code = run.output.get("returns"), "wrong-return"
    if run.output.get("generator", True) is not True:
        message = "The function should be a generator, which yields after each episode."
        call = run.repeat("generator")
        raise Mismatch(code, message, call=call, expected=True, actual=False)
    if close(actual, expected):
        return
    if getattr(numeric(actual), "shape", None) != (len(expected),):
        message = f"There should be one number for each of {len(expected)} episodes."
    elif discounted and close(actual, _returns(run, course.gamma)):
        code, message = "hard-coded", f"The returns are always discounted by {course.gamma}."
    else:
        kind = "discounted" if discounted else "undiscounted"
        message = f"The returns are not the episodes' {kind} sums of rewards."
        message += _first_return(run, expected, actual)
    call = run.repeat("returns")
    raise Mismatch(code, message, call=call, expected=np.array(expected), actual=actual)


def _first_return(run: Run, expected: list[float], actual: Any) -> str:
    """Spell out the first episode whose return is wrong."""
    pairs = zip(run.episodes, expected, np.asarray(numeric(actual)).tolist(), strict=True)
    for moves, due, given in pairs:
        if not close(given, due) and len(moves) <= 12:
            rewards, (right, theirs) = listed(m.reward for m in moves), figures(due, given)
            return (
                f" In a test world with gamma = {run.trial.gamma:g}, episode {moves[0].episode + 1}"
                f" paid {rewards}. Its return is {right}, but you report {theirs}."
            )
    return ""


def _returns(run: Run, gamma: float) -> list[float]:
    return [sum(gamma**move.time * move.reward for move in moves) for moves in run.episodes]


def check_reported_lengths(runs: list[Run], may_be_index: bool) -> None:
    """Courses count an episode's steps, or give the index of its last."""
    for run in runs:
        steps, actual = np.array(list(map(len, run.episodes))), run.output.get("lengths")
        if not (close(actual, steps) or (may_be_index and close(actual, steps - 1))):
            message, call = "The lengths are not the episodes' own.", run.repeat("lengths")
            raise Mismatch("wrong-return", message, call=call, expected=steps, actual=actual)


def check_policy(runs: list[Run]) -> None:
    """Where the learner has been, a likeliest action is a best one by its own table."""
    for run in runs:
        shape = run.trial.world.states, run.trial.world.actions
        policy = as_array(run.output.get("policy"), shape, "The policy")
        values = np.reshape(run.table, (shape[0], -1, shape[1])).sum(axis=1)
        for state in sorted({move.state for move in run.moves}):
            row, chances = values[state], policy[state]
            preferred = row[chances >= chances.max()]
            if np.isfinite(row).all() and not all(near(row.max(), value) for value in preferred):
                message = f"In state {state}, the policy prefers an action that is not a best one."
                call = run.repeat(f'["policy"][{state}]')
                raise Mismatch("not-greedy", message, call=call, actual=chances)


def check_yields(runs: list[Run]) -> None:
    """A generator's caller reads the tables between episodes, so they must be up to date."""
    for run in runs:
        yields = run.output.get("yields")
        for index, then in enumerate(yields[: len(run.episodes)] if type(yields) is list else []):
            if fault := _out_of_step(run, index + 1, then if type(then) is dict else {}):
                raise Mismatch(
                    "wrong-return",
                    f"At yield {index + 1}, {fault}.",
                    hint="The caller reads the tables between episodes. What do they hold then?",
                    call=run.repeat("yields"),
                )


def _out_of_step(run: Run, episodes: int, then: dict[str, Any]) -> str:
    played = sum(map(len, run.episodes[:episodes]))
    if type(then.get("steps")) is not int or then["steps"] != played:
        return f"it has not played exactly {episodes} of its episodes"
    settled = {move[:2] for move in run.moves[:played]} - {move[:2] for move in run.moves[played:]}
    for name, key in [("Q", "table"), ("visits", "visits")]:
        early, final = numeric(then.get(key)), numeric(run.output.get(key))
        if early is None or final is None or {early.shape, final.shape} != {run.trial.start.shape}:
            continue
        if not all(near(final[pair], early[pair]) for pair in settled):
            return f"`{name}` does not yet hold what that episode changed"
    return ""


def check_visits(runs: list[Run], rule: UpdateRule | None) -> None:
    """Counts may follow the learner's `rule`, whose wrong state or lost step has cost already."""
    try:
        _check_counts(runs, UpdateRule())
    except Mismatch:
        if rule is None:
            raise
        _check_counts(runs, rule)


def _check_counts(runs: list[Run], rule: UpdateRule) -> None:
    for run in runs:
        assert run.trial.visits is not None
        expected = run.trial.visits.astype(float)
        for move in believed(run, rule) if rule.counts_there else run.moves:
            expected[move.state, move.action] += rule.counts(move)
        actual = as_array(run.output.get("visits"), expected.shape, "`visits`")
        for state, action in np.argwhere(actual != expected)[:1].tolist():
            before = run.trial.visits[state, action]
            raise Mismatch(
                "wrong-visit-count",
                "The counts in the caller's `visits` are wrong at the end of a run. "
                f"visits[{state}, "
                f"{action}] began at {before:g}, and the number of times that action {action} was "
                f"then taken in state {state} is {expected[state, action] - before:g}.",
                hint="Count each step once, in the array that was passed in, from what it holds.",
                call=run.repeat("visits"),
                expected=expected[state, action],
                actual=actual[state, action],
            )

"""Known wrong updates. The one that reproduces a student's tables names the mistake."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rlgrade.checks.learners.replay import Step, best_next, next_taken
from rlgrade.checks.learners.trials import Course, Move, step_size

ENDINGS = ("missing-terminal-mask", "truncation-masked", "final-update-lost")


class Slip(NamedTuple):
    code: str
    message: str
    parts: dict[str, Any]  # of a Rule


def _slip(code: str, message: str, **parts: Any) -> Slip:
    return Slip(code, message, parts)


def slips(course: Course, *, on_policy: bool, schedule: Callable[[Step], float]) -> list[Slip]:
    """Return the likelier mistakes first."""
    return [
        *_endings(course),
        *_discounts(course),
        *_step_sizes(course),
        *_bookkeeping(course),
        *_targets(on_policy, schedule),
    ]


def _endings(course: Course) -> list[Slip]:
    bootstraps = "The update adds the next state's value after the episode has ended."
    masks = "The update drops the next state's value at a time limit, which is not an ending."
    found = [
        _slip("missing-terminal-mask", bootstraps, ends=lambda s: False),
        _slip("truncation-masked", masks, ends=lambda s: s.move.terminated or s.move.truncated),
        _slip("missing-terminal-mask", f"{bootstraps} {masks}", ends=lambda s: s.move.truncated),
        _slip(
            "missing-terminal-mask",
            "If an episode ends on its last allowed step, the update treats it as only cut short.",
            ends=lambda s: s.move.terminated and not s.move.truncated,
        ),
        _slip(
            "missing-terminal-mask",
            "The next state's value is dropped only when both flags are set.",
            ends=lambda s: s.move.terminated and s.move.truncated,
        ),
        _slip(
            "missing-terminal-mask",
            "The update bootstraps when the episode has ended, and not when it goes on.",
            ends=lambda s: not s.move.terminated,
        ),
    ]
    guesses: list[Callable[[Step], bool]] = [
        lambda s: s.move.next_state == s.trial.world.goal,
        lambda s: s.move.next_state == s.trial.world.states - 1,
        lambda s: s.move.reward != 0,
        lambda s: s.move.reward > 0,
        lambda s: s.move.terminated and s.move.reward > 0,
        lambda s: s.move.terminated and s.move.reward != 0,
    ]
    guessed = "The update infers an ending from the state or the reward, instead of from the flag."
    found += [_slip("missing-terminal-mask", guessed, ends=guess) for guess in guesses]
    lasts: dict[str, Callable[[Move], bool]] = {
        "that ends an episode": lambda m: m.terminated,
        "at which an episode stops": lambda m: m.terminated or m.truncated,
        "at a time limit": lambda m: m.truncated and not m.terminated,
        "on which time runs out": lambda m: m.truncated,
    }
    for which, is_last in lasts.items():
        found += _lost(f"The step {which}", is_last)
    return found


def _lost(step: str, is_last: Callable[[Move], bool]) -> list[Slip]:
    def instead(value: Callable[[Step, float], float]) -> Callable[[Step, float, float], float]:
        return lambda s, old, new: value(s, old) if is_last(s.move) else new

    code, kept = "final-update-lost", instead(lambda s, old: old)
    decayed = instead(lambda s, old: old - s.trial.step_size(s.count) * old)
    return [
        _slip(code, f"{step} makes no update.", last=kept),
        _slip(code, f"{step} makes no update.", last=kept, counts=lambda m: not is_last(m)),
        _slip(
            code, f"{step} sets its entry to 0, losing the reward.", last=instead(lambda s, old: 0)
        ),
        _slip(code, f"{step} has a target of 0, losing the reward.", last=decayed),
        _slip(
            "wrong-step-size",
            f"{step} jumps straight to the reward, instead of moving a step towards it.",
            last=instead(lambda s, old: s.move.reward),
        ),
    ]


def _discounts(course: Course) -> list[Slip]:
    def typed(code: str, value: float) -> Slip:
        return _slip(
            code, f"The discount is {value:g}, whatever gamma is.", discount=lambda s: value
        )

    code = "wrong-discount"
    return [
        typed("hard-coded", course.gamma),
        _slip(code, "The next state's value is not discounted.", discount=lambda s: 1.0),
        _slip(code, "The next state's value is never used.", discount=lambda s: 0.0),
        _slip(code, "The discount is applied twice.", discount=lambda s: s.trial.gamma**2),
        _slip(
            code, "The discount shrinks with time.", discount=lambda s: s.trial.gamma**s.move.time
        ),
        _slip(
            code,
            "The discount shrinks with time.",
            discount=lambda s: s.trial.gamma ** (s.move.time + 1),
        ),
        _slip(
            code,
            "The step size stands where gamma should.",
            discount=lambda s: s.trial.step_size(s.count),
        ),
        _slip(
            code,
            "The discount also multiplies the old value.",
            blend=lambda old, r, future, gamma, rate: old + rate * (r + gamma * (future - old)),
        ),
        _slip(
            code,
            "The discount also multiplies the reward.",
            blend=lambda old, r, future, gamma, rate: old + rate * (gamma * (r + future) - old),
        ),
        _slip(
            code,
            "The discount multiplies the whole error.",
            blend=lambda old, r, future, gamma, rate: old + rate * gamma * (r + future - old),
        ),
        *(typed(code, value) for value in (0.9, 0.95, 0.99, 0.8) if value != course.gamma),
    ]


def _step_sizes(course: Course) -> list[Slip]:
    def by(message: str, count: Callable[[Step], float], code: str = "wrong-visit-count") -> Slip:
        return _slip(code, message, rate=lambda s: s.trial.step_size(count(s)))

    def fixed(formula: float | str, code: str = "wrong-step-size") -> Slip:
        message = f"The step size is {formula}, whatever `alpha` is."
        return _slip(code, message, rate=lambda s: step_size(formula)(s.count))

    def floored(least: float) -> Slip:
        message = f"The step size never falls below {least}, whatever `alpha` gives."
        return _slip(code, message, rate=lambda s: max(s.trial.step_size(s.count), least))

    def earlier(s: Step, same_episode: bool) -> int:
        start = s.index - s.move.time if same_episode else 0
        return sum(move[:2] == s.move[:2] for move in s.run.moves[start : s.index + 1])

    code, other = (
        "wrong-step-size",
        "The step size follows {}, not the visits to this state and action.",
    )
    return [
        fixed(course.alpha, "hard-coded"),
        by("The step size uses the count from before this visit.", lambda s: s.count - 1),
        by("The step size uses a count that is one too high.", lambda s: s.count + 1),
        by("The counts start again in every episode.", lambda s: earlier(s, True)),
        by("The counts start from 0, not from what `visits` held.", lambda s: earlier(s, False)),
        by("The counts never go up.", lambda s: s.count - earlier(s, False)),
        by("Each visit is counted twice.", lambda s: s.count + earlier(s, False)),
        by(other.format("the state's visits"), lambda s: sum(s.visits[s.move.state])),
        by(other.format("all visits"), lambda s: sum(map(sum, s.visits))),
        by(other.format("the steps so far"), lambda s: s.index + 1),
        by(other.format("the steps so far"), lambda s: s.index),
        by(other.format("the time"), lambda s: s.move.time + 1),
        by(other.format("the time"), lambda s: s.move.time),
        by(other.format("the episode"), lambda s: s.move.episode + 1, code),
        by(other.format("the episode"), lambda s: s.move.episode, code),
        by("The step size never changes.", lambda s: 1, code),
        by("The step size never changes.", lambda s: 0, code),
        _slip(code, "The two weights are swapped.", rate=lambda s: 1 - s.trial.step_size(s.count)),
        _slip(
            code, "The step size is applied twice.", rate=lambda s: s.trial.step_size(s.count) ** 2
        ),
        *(floored(least) for least in (0.01, 0.05, 0.1)),
        _slip(code, "Epsilon stands where the step size should.", rate=lambda s: s.trial.epsilon),
        *(
            fixed(formula)
            for formula in (1.0, 0.1, 0.5, 0.9, 0.01, 0.05, 0.2, "1 / n", "1 / (1 + n)")
        ),
        _slip(
            code,
            "The update adds a share of the target, but takes nothing of the old value away.",
            blend=lambda old, r, future, gamma, rate: old + rate * (r + gamma * future),
        ),
        _slip(
            code,
            "The update replaces the old value by the step, instead of adding the step to it.",
            blend=lambda old, r, future, gamma, rate: rate * (r + gamma * future - old),
        ),
        _slip(
            code,
            "The step size multiplies only part of the error.",
            blend=lambda old, r, future, gamma, rate: rate * (r + gamma * future),
        ),
        _slip(
            code,
            "The update moves away from the target.",
            blend=lambda old, r, future, gamma, rate: old - rate * (r + gamma * future - old),
        ),
    ]


def _bookkeeping(course: Course) -> list[Slip]:
    return [
        _slip(
            "state-not-advanced",
            "Every update goes to the episode's first state.",
            state=lambda move, run: run.episodes[move.episode][0].state,
        ),
        _slip(
            "hard-coded",
            f"Each episode is taken to start in state {course.start}, whatever `reset` returns.",
            state=lambda move, run: (
                move.state if move.time else min(course.start, run.trial.world.states - 1)
            ),
        ),
        _slip(
            "state-not-advanced",
            "Each episode is taken to start where the first did, whatever `reset` returns.",
            state=lambda move, run: move.state if move.time else run.moves[0].state,
        ),
        _slip(
            "state-not-advanced",
            "Each episode is taken to start where the last one ended, whatever `reset` returns.",
            state=lambda move, run: (
                run.episodes[move.episode - 1][-1].next_state
                if move.episode and not move.time
                else move.state
            ),
        ),
        _slip(
            "wrong-value",
            "The update goes to the state that was reached, not to the one that was left.",
            state=lambda move, run: move.next_state,
        ),
        _slip("wrong-value", "The table is cleared, not continued.", start=lambda value: 0.0),
        _slip("wrong-value", "The table is never updated in place.", last=lambda s, old, new: old),
        _slip(
            "wrong-value", "The table holds whole numbers only.", last=lambda s, old, new: int(new)
        ),
    ]


def _targets(on_policy: bool, schedule: Callable[[Step], float]) -> list[Slip]:
    def mean(s: Step) -> float:
        return sum(s.next_row) / len(s.next_row)

    def expected(s: Step) -> tuple[float]:
        return (schedule(s) * mean(s) + (1 - schedule(s)) * max(s.next_row),)

    def at_limit(future: Callable[[Step], Any]) -> Callable[[Step], Any]:
        return lambda s: future(s) if s.next_action is None else next_taken(s)

    averages = "The target averages over the behaviour's next actions"
    common = [
        _slip(
            "mean-instead-of-max",
            "The target uses the next row's mean.",
            future=lambda s: [mean(s)],
        ),
        _slip(
            "wrong-value",
            "The target uses the worst next action.",
            future=lambda s: [min(s.next_row)],
        ),
        _slip(
            "wrong-value",
            "The target takes the best next value to be at least 0.",
            future=lambda s: [max(0.0, *s.next_row)],
        ),
        _slip(
            "wrong-value",
            "The target uses the index of the best next action, not its value.",
            future=lambda s: [s.next_row.index(max(s.next_row))],
        ),
        _slip(
            "state-not-advanced",
            "The target looks at the state that was left, not at the next one.",
            future=lambda s: [max(s.Q[s.move.state])],
        ),
        _slip(
            "wrong-value",
            "The target uses the same action again in the next state.",
            future=lambda s: [s.next_row[s.move.action]],
        ),
        _slip(
            "wrong-value",
            "Some updates drop the next state's value, although the episode has not ended.",
            future=lambda s: [0.0, *(next_taken if on_policy else best_next)(s)],
        ),
    ]
    if on_policy:
        return [
            _slip("off-policy-target", "The target uses the best next action.", future=best_next),
            _slip("wrong-value", f"{averages}, instead of using one.", future=expected),
            _slip("wrong-value", f"{averages} at a time limit.", future=at_limit(expected)),
            *common,
            _slip(
                "action-redrawn",
                "The action in the target is not the one that is taken next.",
                future=lambda s: s.next_row,
            ),
        ]
    any_next = "The target uses the value of a next action that is not always the best one."
    taken = "The target uses the behaviour's next action, not the best one."
    return [
        _slip("on-policy-target", taken, future=next_taken),
        _slip("on-policy-target", f"{averages}, instead of taking the best.", future=expected),
        *common,
        _slip("on-policy-target", any_next, future=lambda s: s.next_row),
    ]
